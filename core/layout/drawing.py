"""Composition of a figure's marks in painting order."""

import math
from collections.abc import Iterator

from splicewood.layout.emphasis import Emphasis
from splicewood.layout.figure import MARGIN, Figure
from splicewood.layout.grid_marks import (
    generate_exon_name_marks,
    generate_grid_marks,
    generate_highlight_marks,
    generate_name_marks,
)
from splicewood.layout.legend import Legend
from splicewood.layout.marks import Box, Mark, Rects, Viewport, apply_font_family, stack_columns
from splicewood.layout.posterior_marks import generate_posterior_marks
from splicewood.layout.theme import Theme
from splicewood.layout.tree_marks import generate_lineage_marks, generate_tube_marks

_LEGEND_GAP, _MIN_LEGEND_WIDTH = 8.0, 290.0


def generate_figure_marks(figure: Figure, view: Viewport, theme: Theme, emphasis: Emphasis) -> Iterator[Mark]:
    """Yield the marks of `figure` that intersect `view`, excluding the legend."""
    theme, font_family = figure.customise_theme(theme), figure.options.font
    for generate_layer in (
        generate_highlight_marks,
        generate_tube_marks,
        generate_lineage_marks,
        generate_grid_marks,
        generate_name_marks,
        generate_posterior_marks,
        generate_exon_name_marks,
    ):
        yield from apply_font_family(generate_layer(figure, view, theme, emphasis), font_family)
    heading_marks = figure.heading.generate_marks(figure.box.left + MARGIN, figure.box.top + MARGIN, theme)
    yield from apply_font_family(heading_marks, font_family)


class Page:
    """A figure for export, with a background and the legend below it. `width` is its minimum width."""

    def __init__(self, figure: Figure, theme: Theme, width: float = 0):
        self.figure, self.background, self._theme = figure, theme.background, theme
        self.title, self.description = figure.title, f"{'. '.join(figure.caption)}."
        self.cell_count = len(figure.routes.rows) * len(figure.columns.first_exons)
        self.notes: list[str] = []  # what was simplified to fit the width
        box = figure.box
        right, bottom = max(box.right, box.left + width), box.bottom
        legend_width = right - box.left - 2 * MARGIN
        self._legend = Legend(figure, theme, legend_width if width else max(legend_width, _MIN_LEGEND_WIDTH))
        if figure.options.legend:
            right = max(right, box.left + self._legend.width + 2 * MARGIN)
            bottom += _LEGEND_GAP + self._legend.height + MARGIN
        self.box = Box(box.left, box.top, right, bottom)

    def generate_marks(self, scale: float = math.inf) -> Iterator[Mark]:
        """Yield the marks of the page at the level of detail visible at `scale`."""
        figure, box, separator_y = self.figure, self.box, self.figure.box.bottom
        yield Rects(stack_columns(*box.add_margin(1)), self._theme.background)
        yield from generate_figure_marks(figure, Viewport(box, scale), self._theme, Emphasis(figure.lanes.colour_index))
        if figure.options.legend:
            separator = stack_columns(box.left + MARGIN, separator_y, box.right - MARGIN, separator_y + 0.6)
            yield Rects(separator, self._theme.separator)
            yield from self._legend.generate_marks(box.left + MARGIN, separator_y + _LEGEND_GAP)
