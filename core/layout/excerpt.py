"""A small exon grid of selected extant or ancestral transcripts, wrapped to a given width."""

from collections.abc import Iterator, Sequence

import numpy as np

from splicewood.layout.cells import build_ancestral_cells
from splicewood.layout.columns import COLUMN_WIDTH
from splicewood.layout.figure import Figure
from splicewood.layout.grid_marks import generate_cell_marks, generate_letter_marks
from splicewood.layout.marks import SMALL_FONT, Label, Mark, Rects, Texts, format_display_name, stack_columns
from splicewood.layout.rich_text import RichText
from splicewood.layout.theme import Theme
from splicewood.layout.tubes import ROW_HEIGHT

_MAX_ROWS, _MAX_BLOCKS, _GAP = 60, 12, 8.0


class Excerpt:
    """An exon grid of `rows`, without exons absent from all their genes. `is_complete` is false if truncated."""

    def __init__(self, figure: Figure, rows: Sequence[tuple[int, str]], theme: Theme, width: float):
        self._figure, self._theme, self._measure_text = figure, figure.customise_theme(theme), figure.cache.measure_text
        lanes = [lane for lane, _ in rows[:_MAX_ROWS]]
        result = figure.cache.result
        self._cells = build_ancestral_cells(result, result.branches.decode_many(figure.lanes.branch[lanes].tolist()))
        self._colour_indices = figure.lanes.colour_index[lanes]
        self._names = [self._elide_name(name, 0.42 * width) for _, name in rows[:_MAX_ROWS]]
        self._left = max(self._measure_text(name, SMALL_FONT) for name in self._names) + 6

        exons = np.flatnonzero(self._cells.states.any(axis=0))
        columns_per_block = max(int((width - self._left) // COLUMN_WIDTH), 1)
        self._blocks = np.array_split(exons, -(-len(exons) // columns_per_block))[:_MAX_BLOCKS] if len(exons) else []
        self._labels = [[self._elide_name(figure.labels.exons[exon], 90) for exon in block] for block in self._blocks]
        self._header_heights = [
            max(self._measure_text(label, SMALL_FONT) for label in labels) + 4 for labels in self._labels
        ]
        self.height = sum(self._header_heights) + len(self._blocks) * (len(lanes) * ROW_HEIGHT + _GAP)
        self.is_complete = len(lanes) == len(rows) and sum(map(len, self._blocks)) == len(exons)

    def generate_marks(self) -> Iterator[Mark]:
        """Yield the marks of the wrapped blocks, stacked downwards from the origin."""
        theme, top = self._theme, 0.0
        for exons, labels, header_height in zip(self._blocks, self._labels, self._header_heights, strict=True):
            top += header_height
            x, y = (
                self._left + (np.arange(len(exons)) + 0.5) * COLUMN_WIDTH,
                top + (np.arange(len(self._names)) + 0.5) * ROW_HEIGHT,
            )
            names = [Label(centre, top - 3, label) for centre, label in zip(x.tolist(), labels, strict=True)]
            yield Texts(names, SMALL_FONT, theme.foreground, vertical=True)
            yield Texts(
                [Label(0, row_y, name) for row_y, name in zip(y, self._names, strict=True)],
                SMALL_FONT,
                theme.foreground,
            )
            yield Rects(stack_columns(self._left, y - 0.3, x[-1] + COLUMN_WIDTH / 2, y + 0.3), theme.separator)
            cells = self._cells.select_exons(exons)
            row, column = np.nonzero(cells.states)
            spans = stack_columns(x[column] - COLUMN_WIDTH / 2, x[column] + COLUMN_WIDTH / 2)
            yield from generate_cell_marks(cells.states[row, column], spans, y[row], self._colour_indices[row], theme)
            yield from generate_letter_marks(
                self._figure.columns, cells, exons, x, y, self._colour_indices, theme, self._measure_text
            )
            top += len(self._names) * ROW_HEIGHT + _GAP

    def _elide_name(self, name: str, available_width: float) -> str:
        return RichText(format_display_name(name)).elide_text(available_width, SMALL_FONT, self._measure_text).text
