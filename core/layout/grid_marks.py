"""Marks for the exon grid and its row and column labels."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from splicewood.array_types import Floats
from splicewood.layout.cells import Cell, Cells, build_ancestral_cells
from splicewood.layout.columns import COLUMN_WIDTH, Columns
from splicewood.layout.emphasis import Emphasis
from splicewood.layout.figure import ANCESTRAL_ROW_LABEL, BADGE_LEFT, Figure
from splicewood.layout.marks import (
    BADGE_FONT,
    GENE_FONT,
    MAX_VECTOR_CELLS,
    SMALL_FONT,
    Box,
    Font,
    Ints,
    Label,
    Mark,
    Raster,
    Rects,
    TextMeasurer,
    Texts,
    Viewport,
    stack_columns,
)
from splicewood.layout.rich_text import generate_rich_text_marks
from splicewood.layout.theme import FADED_OFFSET, SINGLETON_INDEX, Theme, mix_colours
from splicewood.layout.tree_marks import group_by_colour
from splicewood.layout.tubes import HEADER_HEIGHT, ROW_HEIGHT

_CELL_HALF_HEIGHT, _CONSTITUTIVE_HALF_HEIGHT, _BORDER_WIDTH, _CELL_MARGIN = 4.5, 2.6, 0.7, 1.0
_MIN_CELL_PIXELS = 4  # smaller cells are rasterised
_MIN_GENE_FONT_PIXELS = 9


def generate_cell_marks(
    states: NDArray[np.uint8], spans: Floats, y: Floats, colour_indices: Ints, theme: Theme
) -> Iterator[Mark]:
    """Yield cells with the left and right edges in `spans`. Height and fill encode `states` independently of colour."""

    def build_boxes(mask: NDArray[np.bool_], half_height: float, inset: float = 0) -> Floats:
        widths = spans[mask, 1] - spans[mask, 0]
        margin, half_height = np.minimum(_CELL_MARGIN, widths / 10) + np.minimum(inset, widths / 8), half_height - inset
        return stack_columns(
            spans[mask, 0] + margin, y[mask] - half_height, spans[mask, 1] - margin, y[mask] + half_height
        )

    for is_faded, fade_fraction in (False, 0), (True, 0.6):
        mask = (colour_indices >= FADED_OFFSET) == is_faded
        grey = mix_colours(theme.constitutive, theme.background, fade_fraction)
        yield Rects(build_boxes(mask & (states == Cell.CONSTITUTIVE), _CONSTITUTIVE_HALF_HEIGHT), grey)
        yield Rects(build_boxes(mask & (states == Cell.SKIPPED), _CELL_HALF_HEIGHT), grey)
    yield Rects(build_boxes(states == Cell.SKIPPED, _CELL_HALF_HEIGHT, _BORDER_WIDTH), theme.background)
    for colour_index, mask in group_by_colour(colour_indices):
        yield Rects(build_boxes(mask & (states == Cell.INCLUDED), _CELL_HALF_HEIGHT), theme.palette[colour_index])
    yield Rects(build_boxes(states == Cell.UNDETERMINED, _CELL_HALF_HEIGHT), theme.tube)


def generate_letter_marks(
    columns: Columns,
    cells: Cells,
    exons: Ints,
    x: Floats,
    y: Floats,
    colour_indices: Ints,
    theme: Theme,
    measure_text: TextMeasurer,
) -> Iterator[Mark]:
    """Yield the variant letters of `cells`, and a question mark for each undetermined exon."""
    labels_by_colour = defaultdict(list)
    has_letter = (cells.states == Cell.UNDETERMINED) | (cells.variants >= 0) & columns.has_variant_letters[exons]
    is_wide = np.diff(columns.edges)[np.maximum(np.searchsorted(columns.first_exons, exons, "right") - 1, 0)] > 6
    for row, column in np.argwhere(has_letter & is_wide).tolist():
        variant, is_filled = cells.variants[row, column], cells.states[row, column] == Cell.INCLUDED
        if letter := "?" if variant < 0 else columns.letters[exons[column]][variant]:
            text_colour = (
                theme.choose_text_colour(theme.palette[colour_indices[row]]) if is_filled else theme.foreground
            )
            labels_by_colour[text_colour].append(
                Label(x[column] - measure_text(letter, BADGE_FONT) / 2, y[row], letter)
            )
    for text_colour, labels in labels_by_colour.items():
        yield Texts(labels, BADGE_FONT, text_colour)


def generate_highlight_marks(figure: Figure, view: Viewport, theme: Theme, emphasis: Emphasis) -> Iterator[Mark]:
    """Yield the background rectangles of the highlighted rows and column."""
    routes, columns = figure.routes, figure.columns
    rows = routes.find_rows(view.box.top, view.box.bottom)
    half_height = max(ROW_HEIGHT / 2, 1 / view.scale)

    def build_row_boxes(lanes: Ints) -> Floats:
        return stack_columns(0, routes.y1[lanes] - half_height, columns.right + 2, routes.y1[lanes] + half_height)

    if emphasis.changed is not None:
        yield Rects(build_row_boxes(rows[emphasis.changed[rows]]), theme.changed)
    if emphasis.lane is not None:
        yield Rects(build_row_boxes(rows[rows == emphasis.lane]), theme.focus)
    if emphasis.exon is not None:
        column = columns.find_column(emphasis.exon)
        yield Rects(
            stack_columns(columns.edges[column], 0, columns.edges[column + 1], figure.tubes.height), theme.focus
        )


def generate_grid_marks(figure: Figure, view: Viewport, theme: Theme, emphasis: Emphasis) -> Iterator[Mark]:
    """Yield a row of cells for each transcript in `view`."""
    columns = figure.columns
    rows, column_range = (
        figure.routes.find_rows(view.box.top, view.box.bottom),
        columns.find_range(view.box.left, view.box.right),
    )
    if not len(rows) or column_range.start >= column_range.stop:
        return
    if COLUMN_WIDTH * view.scale < _MIN_CELL_PIXELS:
        yield _rasterise_grid(figure, view, theme, emphasis)
        return
    cells = _get_cells(figure, rows, columns.first_exons[column_range])
    states = cells.states
    if math.isfinite(view.scale) and np.count_nonzero(states) > MAX_VECTOR_CELLS:
        yield _rasterise_grid(figure, view, theme, emphasis)
    else:
        y, edges = figure.routes.y1[rows], columns.edges[column_range.start : column_range.stop + 1]
        yield Rects(stack_columns(edges[0], y - 0.3, edges[-1], y + 0.3), theme.separator)
        row, column = np.nonzero(states)
        spans = stack_columns(edges[column], edges[column + 1])
        yield from generate_cell_marks(states[row, column], spans, y[row], emphasis.colour_indices[rows][row], theme)
    if view.is_legible(BADGE_FONT):
        coordinates = columns.first_exons[column_range], columns.centres[column_range], figure.routes.y1[rows]
        yield from generate_letter_marks(
            columns, cells, *coordinates, emphasis.colour_indices[rows], theme, figure.cache.measure_text
        )


def _get_cells(figure: Figure, rows: Ints, exons: Ints) -> Cells:
    transcripts, result = figure.lanes.transcript[rows], figure.cache.result
    states, variants = figure.cache.cells
    cells = Cells(states[transcripts], variants[transcripts]).select_exons(exons)
    if (is_ancestral := transcripts < 0).any():
        branches = result.branches.decode_many(figure.lanes.branch[rows[is_ancestral]].tolist())
        cells.states[is_ancestral], cells.variants[is_ancestral] = build_ancestral_cells(result, branches).select_exons(
            exons
        )
    return cells


def _rasterise_grid(figure: Figure, view: Viewport, theme: Theme, emphasis: Emphasis) -> Raster:
    """Rasterise the cells in `view`, with one sample per screen pixel."""
    columns, routes, pixel_size = figure.columns, figure.routes, 1 / view.scale
    x = np.arange(view.box.left + pixel_size / 2, view.box.right + pixel_size, pixel_size)
    y = np.arange(view.box.top + pixel_size / 2, view.box.bottom + pixel_size, pixel_size)
    x = x[slice(*np.searchsorted(x, [columns.left - pixel_size, columns.right]))]
    if not len(x):
        x = np.array([columns.left])
    column = np.clip(np.searchsorted(columns.edges, x) - 1, 0, len(columns.first_exons) - 1)
    row = np.minimum(np.searchsorted(routes.row_y + ROW_HEIGHT / 2, y), len(routes.rows) - 1)
    lanes, row_of_y = np.unique(routes.rows[row], return_inverse=True)
    sampled_columns, column_of_x = np.unique(column, return_inverse=True)
    states = _get_cells(figure, lanes, columns.first_exons[sampled_columns]).states

    def to_argb(colour: str) -> int:
        return 0xFF000000 | int(colour[1:], 16)

    # Each row has two scanlines: one through its centre, and one outside the height of the constitutive cells.
    palette = np.zeros((2, len(lanes), len(Cell)), np.uint32)
    colour_indices = emphasis.colour_indices[lanes]
    greys = np.array(
        [to_argb(mix_colours(theme.constitutive, theme.background, fade_fraction)) for fade_fraction in (0, 0.6)]
    )
    palette[0, :, Cell.CONSTITUTIVE] = greys[(colour_indices >= FADED_OFFSET).astype(int)]
    palette[:, :, [Cell.SKIPPED, Cell.UNDETERMINED]] = to_argb(theme.tube)
    palette[:, :, Cell.INCLUDED] = np.array([to_argb(colour) for colour in theme.palette])[colour_indices]
    scanlines = palette.reshape(2, -1)[:, states + len(Cell) * np.arange(len(lanes))[:, None]].reshape(
        2 * len(lanes), -1
    )
    scanlines = np.vstack([scanlines, np.zeros_like(scanlines[:1])]).take(column_of_x, axis=1)
    if COLUMN_WIDTH * view.scale >= _MIN_CELL_PIXELS:
        scanlines[:, 1:][:, np.diff(column) > 0] = 0
    distance = np.abs(y - routes.row_y[row])
    scanline_indices = np.where(distance > max(_CONSTITUTIVE_HALF_HEIGHT, pixel_size), row_of_y + len(lanes), row_of_y)
    scanline_indices[distance > max(_CELL_HALF_HEIGHT, pixel_size)] = -1
    return Raster(scanlines[scanline_indices], Box(x[0], y[0], x[-1], y[-1]).add_margin(pixel_size / 2))


def generate_name_marks(figure: Figure, view: Viewport, theme: Theme, emphasis: Emphasis) -> Iterator[Mark]:
    """Yield the gene names, and the name and tree number of each transcript."""
    tubes, frame, lanes, cache = figure.tubes, figure.frame, figure.lanes, figure.cache
    if view.box.right < 0 or view.box.left > frame.right:
        return
    genes = tubes.tips[
        (tubes.bottom[tubes.tips] >= view.box.top) & (tubes.top[tubes.tips] - HEADER_HEIGHT <= view.box.bottom)
    ]
    if not view.is_legible(SMALL_FONT):
        yield from _generate_overview_names(figure, genes, view, theme)
        return
    y = (tubes.top[genes] - HEADER_HEIGHT / 2 + 1).tolist()
    names = [(BADGE_LEFT, y, frame.gene_names[gene]) for gene, y in zip(genes.tolist(), y, strict=True)]
    yield from generate_rich_text_marks(names, GENE_FONT, theme.foreground, cache.measure_text)

    rows = figure.routes.find_rows(view.box.top, view.box.bottom)
    for colour_index, mask in group_by_colour(emphasis.colour_indices[rows]):
        colour, y = theme.palette[colour_index], figure.routes.y1[rows[mask]].tolist()
        if colour_index % FADED_OFFSET == SINGLETON_INDEX:
            colour = theme.tube
        yield Rects(
            stack_columns(BADGE_LEFT, np.subtract(y, 4.8), BADGE_LEFT + frame.badge_width, np.add(y, 4.8)), colour, 3
        )
        numbers = [str(tree_index + 1) for tree_index in lanes.tree_index[rows[mask]].tolist()]
        x = [BADGE_LEFT + (frame.badge_width - cache.measure_text(number, BADGE_FONT)) / 2 for number in numbers]
        is_highlighted = colour_index < SINGLETON_INDEX
        yield Texts(
            list(map(Label, x, y, numbers, strict=True)),
            BADGE_FONT,
            theme.choose_text_colour(colour) if is_highlighted else theme.muted,
        )
        texts = [
            cache.names[index] if index >= 0 else ANCESTRAL_ROW_LABEL for index in lanes.transcript[rows[mask]].tolist()
        ]
        text_colour = (
            theme.foreground if colour_index < FADED_OFFSET else mix_colours(theme.muted, theme.background, 0.35)
        )
        yield Texts(
            [Label(frame.names_left, y, text) for y, text in zip(y, texts, strict=True)], SMALL_FONT, text_colour
        )


def _generate_overview_names(figure: Figure, genes: Ints, view: Viewport, theme: Theme) -> Iterator[Mark]:
    """Yield enlarged gene names, for scales at which transcript names are illegible."""
    available_width = figure.columns.left - 2 * BADGE_LEFT
    max_name_width = max(
        (figure.cache.measure_text(figure.frame.gene_names[gene].text, SMALL_FONT) for gene in genes.tolist()),
        default=1,
    )
    font = Font(
        int(min(_MIN_GENE_FONT_PIXELS / view.scale, 2 * ROW_HEIGHT, SMALL_FONT.size * available_width / max_name_width))
    )
    if view.is_legible(font):
        centre_ys = ((figure.tubes.top + figure.tubes.bottom)[genes] / 2).tolist()
        names = (figure.frame.gene_names[gene] for gene in genes.tolist())
        items = [(BADGE_LEFT, y, name) for y, name in zip(centre_ys, names, strict=True)]
        yield from generate_rich_text_marks(items, font, theme.foreground, figure.cache.measure_text)


def compute_header_bottom(figure: Figure, view: Viewport) -> float:
    """Return the y coordinate of the bottom of the exon header, which is sticky on screen."""
    if math.isinf(view.scale) or not view.is_legible(SMALL_FONT):
        return 0
    return max(0, min(view.box.top + figure.columns.name_height, figure.tubes.height - ROW_HEIGHT))


def generate_exon_name_marks(figure: Figure, view: Viewport, theme: Theme, emphasis: Emphasis) -> Iterator[Mark]:
    """Yield the exon names above their columns."""
    if not view.is_legible(SMALL_FONT):
        return
    columns, header_bottom = figure.columns, compute_header_bottom(figure, view)
    top = header_bottom - columns.name_height
    if header_bottom:
        yield Rects(stack_columns(columns.left - 1, top - 1, columns.right + 3, header_bottom), theme.background)
    if emphasis.exon is not None:
        column = columns.find_column(emphasis.exon)
        yield Rects(stack_columns(columns.edges[column], top, columns.edges[column + 1], header_bottom), theme.focus)
    yield from generate_column_header(
        columns, columns.find_range(view.box.left, view.box.right), header_bottom, theme, not header_bottom
    )


def generate_column_header(
    columns: Columns, column_range: slice, bottom: float, theme: Theme, with_ends: bool = True
) -> Iterator[Mark]:
    """Yield the names of the columns in `column_range` above the y coordinate `bottom`, and the 5' and 3' labels."""
    yield Rects(stack_columns(columns.left, bottom - 1, columns.right, bottom - 0.4), theme.separator)
    if columns.has_vertical_labels:
        x, y = columns.centres[column_range].tolist(), bottom - 4
    else:
        x, y = (columns.centres - columns.name_widths / 2)[column_range].tolist(), bottom - 7
    labels = [Label(x, y, name) for x, name in zip(x, columns.names[column_range], strict=True) if name]
    yield Texts(labels, SMALL_FONT, theme.foreground, columns.has_vertical_labels)
    if columns.is_thinned:
        tick_x = columns.centres[[bool(name) for name in columns.names]]
        yield Rects(stack_columns(tick_x - 0.3, bottom - 3, tick_x + 0.3, bottom + 1.5), theme.muted)
    if with_ends:
        ends = [Label(columns.left - 13, bottom - 7, "5\N{PRIME}"), Label(columns.right + 4, bottom - 7, "3\N{PRIME}")]
        yield Texts(ends, SMALL_FONT, theme.muted)
