"""Drawing primitives (marks). Units are pixels at 96 dpi, and y increases downwards."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from splicewood.array_types import Floats
from splicewood.text import escape_control_characters

type Ints = NDArray[np.intp]
type Mask = NDArray[np.bool_]
type Shape = Literal["dot", "star", "cross", "square", "up", "down", "ring", "dash"]

MAX_NAME_LENGTH = 80
MAX_VECTOR_CELLS = 7000  # on screen; a larger grid is rasterised or subsampled
MIN_TEXT_PIXELS = 5.0  # screen pixels; smaller text is illegible and is not drawn


class Box(NamedTuple):
    """An axis-aligned rectangle."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def add_margin(self, margin: float) -> Box:
        """Return this box expanded by `margin` on every side."""
        return Box(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def intersects_boxes(self, left: Floats, top: Floats, right: Floats, bottom: Floats) -> Mask:
        """Return a mask of the boxes, given as arrays of edges, that intersect this one."""
        return (left <= self.right) & (right >= self.left) & (top <= self.bottom) & (bottom >= self.top)


class Font(NamedTuple):
    """A size in pixels, a style, and a font family; an empty `family` is the default typeface."""

    size: int
    bold: bool = False
    italic: bool = False
    family: str = ""


TITLE_FONT, GENE_FONT, TEXT_FONT, SMALL_FONT, BADGE_FONT = (
    Font(14, True),
    Font(10, True),
    Font(10),
    Font(9),
    Font(9, True),
)

type TextMeasurer = Callable[[str, Font], float]  # returns the text width in pixels


class Viewport(NamedTuple):
    """The visible region of a figure, and its scale in screen pixels per unit. Infinite `scale` gives full detail."""

    box: Box
    scale: float = math.inf

    def is_legible(self, font: Font) -> bool:
        """Return whether text in `font` is legible at this scale."""
        return font.size * self.scale >= MIN_TEXT_PIXELS


class Label(NamedTuple):
    """A line of text, left-aligned at `x` and vertically centred on `y`."""

    x: float
    y: float
    text: str


@dataclass(frozen=True, slots=True)
class Rects:
    """Filled rectangles: rows of left, top, right, bottom."""

    boxes: Floats
    colour: str
    radius: float = 0


@dataclass(frozen=True, slots=True)
class Elbows:
    """Orthogonal connectors, vertical from (x0, y0) to y1 and then horizontal to x1: rows of x0, y0, x1, y1."""

    endpoints: Floats
    colour: str
    width: float
    dashed: bool = False
    radius: float = 0


@dataclass(frozen=True, slots=True)
class Symbols:
    """Instances of one shape: rows of x, y."""

    centres: Floats
    shape: Shape
    colour: str
    radius: float


@dataclass(frozen=True, slots=True)
class Texts:
    """Labels in one font. If `vertical`, each reads upwards from `y` and is centred on `x`."""

    labels: Sequence[Label]
    font: Font
    colour: str
    vertical: bool = False


@dataclass(frozen=True, slots=True)
class Raster:
    """An image of 0xAARRGGBB pixels, scaled to `box`. It is used only on screen."""

    pixels: NDArray[np.uint32]
    box: Box


type Mark = Rects | Elbows | Symbols | Texts | Raster


class ExportablePage(Protocol):
    """The interface of an exportable page."""

    box: Box
    background: str
    title: str
    description: str

    def generate_marks(self, scale: float = math.inf) -> Iterator[Mark]:
        """Yield the marks of the page at the level of detail visible at `scale`."""


def stack_columns(*columns: ArrayLike) -> Floats:
    """Broadcast the scalars and arrays in `columns`, and stack them as the columns of a float array."""
    array = np.empty((np.broadcast(*columns).size, len(columns)))
    for index, column in enumerate(columns):
        array[:, index] = column
    return array


def apply_font_family(marks: Iterable[Mark], family: str) -> Iterator[Mark]:
    """Yield `marks`, with all text in the font `family`."""
    for mark in marks:
        yield replace(mark, font=mark.font._replace(family=family)) if family and isinstance(mark, Texts) else mark


def format_display_name(name: str) -> str:
    """Return `name` elided to `MAX_NAME_LENGTH` characters, with control characters escaped."""
    if len(name) > MAX_NAME_LENGTH:
        name = f"{name[: MAX_NAME_LENGTH // 2]}…{name[1 - MAX_NAME_LENGTH // 2 :]}"
    return escape_control_characters(name)
