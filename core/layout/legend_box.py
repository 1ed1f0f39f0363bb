"""The arrangement of legend entries in wrapped sections, and the symbols that they draw."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from splicewood.layout.cache import LayoutCache
from splicewood.layout.cells import Cell
from splicewood.layout.columns import COLUMN_WIDTH
from splicewood.layout.grid_marks import generate_cell_marks
from splicewood.layout.marks import (
    BADGE_FONT,
    SMALL_FONT,
    Elbows,
    Label,
    Mark,
    Rects,
    Shape,
    Symbols,
    Texts,
    apply_font_family,
    stack_columns,
)
from splicewood.layout.rich_text import RichText
from splicewood.layout.theme import Theme
from splicewood.layout.tree_marks import (
    LINE_WIDTH,
    STAR_RADIUS,
    THIN_LINE_WIDTH,
)

_LINE_HEIGHT, _GAP = 13.5, 11.0
_SECTION_FONT = SMALL_FONT._replace(bold=True)


class LegendEntry(NamedTuple):
    """A legend entry. `draw_symbol` takes the left x and the centre y, and returns the marks of the symbol."""

    width: float
    draw_symbol: Callable[[float, float], Iterable[Mark]]
    text: str


class LegendBox:
    """A legend. It is empty until `arrange_sections` is called."""

    def __init__(self, cache: LayoutCache, theme: Theme):
        self._theme, self._measure_text, self._font_family = theme, cache.measure_text, cache.font_family
        self._positioned_entries: list[tuple[float, float, LegendEntry]] = []
        self._titles: list[Label] = []
        self.width = self.height = 0.0

    def arrange_sections(self, sections: Mapping[str, Iterable[LegendEntry]], width: float) -> None:
        """Position the entries of `sections` in lines of at most `width`."""
        x, y, wrapped = width, -_LINE_HEIGHT / 2, False
        indent = self._measure_text("Transcripts", _SECTION_FONT) + _GAP
        for title, unfitted_section in sections.items():
            section = [
                entry._replace(
                    text=RichText(entry.text)
                    .elide_text(width - indent - entry.width - 4, SMALL_FONT, self._measure_text)
                    .text
                )
                for entry in unfitted_section
            ]
            entries = [(entry, entry.width + 4 + self._measure_text(entry.text, SMALL_FONT)) for entry in section]
            if not entries:
                continue
            # A section continues the current line only if it fits entirely.
            start = x + _GAP + self._measure_text(title, _SECTION_FONT) + _GAP
            if not wrapped and start + sum(entry_width + _GAP for _, entry_width in entries) <= width + _GAP:
                self._titles.append(Label(x + _GAP, y, title))
                x = start
            else:
                x, y, wrapped = indent, y + _LINE_HEIGHT, False
                self._titles.append(Label(0, y, title))
            for entry, entry_width in entries:
                if x > indent and x + entry_width > width:
                    x, y, wrapped = indent, y + _LINE_HEIGHT, True
                self._positioned_entries.append((x, y, entry))
                self.width, x = max(self.width, x + entry_width), x + entry_width + _GAP
        self.height = y + _LINE_HEIGHT / 2

    def generate_marks(self, left: float, top: float) -> Iterator[Mark]:
        """Yield the marks of the legend, with its top left corner at `left`, `top`."""
        return apply_font_family(self._generate_default_font_marks(left, top), self._font_family)

    def _generate_default_font_marks(self, left: float, top: float) -> Iterator[Mark]:
        yield Texts([Label(left + x, top + y, text) for x, y, text in self._titles], _SECTION_FONT, self._theme.muted)
        for x, y, entry in self._positioned_entries:
            yield from entry.draw_symbol(left + x, top + y)
        labels = [Label(left + x + entry.width + 4, top + y, entry.text) for x, y, entry in self._positioned_entries]
        yield Texts(labels, SMALL_FONT, self._theme.foreground)

    def make_symbol_entry(self, text: str, shape: Shape, colour: str, radius: float) -> LegendEntry:
        """Return an entry that explains one symbol of `shape`."""
        return LegendEntry(
            2 * radius, lambda x, y: [Symbols(stack_columns(x + radius, y), shape, colour, radius)], text
        )

    def make_line_entry(self, text: str, colour: str, width: float = LINE_WIDTH, dashed: bool = False) -> LegendEntry:
        """Return an entry that explains a lineage line."""
        return LegendEntry(17, lambda x, y: [Elbows(stack_columns(x, y, x + 17, y), colour, width, dashed)], text)

    def make_link_entry(self, text: str) -> LegendEntry:
        """Return an entry that explains the link from a source to a birth."""

        def draw_symbol(x: float, y: float) -> Iterator[Mark]:
            yield Elbows(stack_columns(x, y, x + 14, y), self._theme.lineage_hues[0], THIN_LINE_WIDTH)
            yield Symbols(stack_columns(x + 14, y), "star", self._theme.lineage_hues[1], STAR_RADIUS)

        return LegendEntry(14 + STAR_RADIUS, draw_symbol, text)

    def make_text_entry(self, symbol_text: str, text: str) -> LegendEntry:
        """Return an entry that explains the notation `symbol_text`."""

        def draw_symbol(x: float, y: float) -> Iterator[Mark]:
            yield Texts([Label(x, y, symbol_text)], _SECTION_FONT, self._theme.foreground)

        return LegendEntry(self._measure_text(symbol_text, _SECTION_FONT), draw_symbol, text)

    def make_badge_entry(self, text: str, colour: str, number: str = "1") -> LegendEntry:
        """Return an entry that explains the badge of the lineage `number`."""
        number_width = self._measure_text(number, BADGE_FONT)

        def draw_symbol(x: float, y: float) -> Iterator[Mark]:
            yield Elbows(stack_columns(x, y, x + 10, y), colour, LINE_WIDTH)
            yield Rects(stack_columns(x + 9, y - 5, x + 14 + number_width, y + 5), colour, 3)
            yield Texts([Label(x + 11.5, y, number)], BADGE_FONT, self._theme.choose_text_colour(colour))

        return LegendEntry(14 + number_width, draw_symbol, text)

    def make_cell_entry(self, text: str, state: Cell, width: float = COLUMN_WIDTH, letter: str = "") -> LegendEntry:
        """Return an entry that explains a grid cell in `state`."""

        def draw_symbol(x: float, y: float) -> Iterator[Mark]:
            yield Rects(stack_columns(x, y - 0.3, x + width + 4, y + 0.3), self._theme.separator)
            states, colour_indices = np.array([state], np.uint8), np.zeros(1, np.intp)
            yield from generate_cell_marks(
                states, stack_columns(x + 2, x + 2 + width), np.array([y]), colour_indices, self._theme
            )
            if letter:
                text_colour = (
                    self._theme.choose_text_colour(self._theme.lineage_hues[0])
                    if state == Cell.INCLUDED
                    else self._theme.foreground
                )
                yield Texts(
                    [Label(x + 2 + (width - self._measure_text(letter, BADGE_FONT)) / 2, y, letter)],
                    BADGE_FONT,
                    text_colour,
                )

        return LegendEntry(width + 4, draw_symbol, text)


def make_swatch_entry(colour: str, text: str) -> LegendEntry:
    """Return an entry that explains a rectangle in `colour`."""
    return LegendEntry(16, lambda x, y: [Rects(stack_columns(x, y - 4.5, x + 16, y + 4.5), colour, 2)], text)
