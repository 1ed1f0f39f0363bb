"""Marks for the Dollo posterior probabilities of ancestral exon statuses, below the exon grid."""

import math
from collections.abc import Iterator

import numpy as np

from splicewood.forests.arrays import Status
from splicewood.forests.evidence import format_percent
from splicewood.layout.marks import (
    GENE_FONT,
    MAX_VECTOR_CELLS,
    SMALL_FONT,
    Label,
    Mark,
    Rects,
    Texts,
    Viewport,
    stack_columns,
)
from splicewood.layout.rich_text import generate_rich_text_marks
from splicewood.layout.theme import Theme, mix_colours
lazy from splicewood.layout.emphasis import Emphasis
lazy from splicewood.layout.figure import Figure

_HEADER_HEIGHT, _ROW_HEIGHT, _BAR_HEIGHT, _CELL_MARGIN = 24.0, 13.0, 11.0, 1.0
_TITLE = "Ancestral exons: posterior"


class PosteriorRows:
    """One row for each visible ancestor, root first. There are no rows without a Dollo model."""

    def __init__(self, figure: Figure, top: float):
        tree, ancestry = figure.cache.family.tree, figure.cache.result.ancestry
        ancestors = [gene for gene in reversed(range(len(tree))) if tree.children[gene]] if ancestry else []
        self.genes = [gene for gene in ancestors if figure.tubes.visible[gene]]
        self.top = top + _HEADER_HEIGHT
        self.bottom = self.top + _ROW_HEIGHT * len(self.genes) if self.genes else top

    def find_gene(self, y: float) -> int | None:
        """Return the ancestor whose row contains `y`, if any."""
        return self.genes[int((y - self.top) / _ROW_HEIGHT)] if self.top <= y < self.bottom else None


def get_posterior_colours(theme: Theme) -> dict[Status, str]:
    """Return the colour of each segment of a stacked bar, from bottom to top."""
    return {
        Status.CONSTITUTIVE: theme.muted,
        Status.ALTERNATIVE: theme.hues[4],
        Status.ABSENT: mix_colours(theme.tube, theme.background, 0.2),
    }


def format_posterior(figure: Figure, gene: int, exon: int) -> list[str]:
    """Format the posterior probabilities of the statuses of `exon` in the ancestor `gene`."""
    ancestry, tree = figure.cache.result.ancestry, figure.cache.family.tree
    if ancestry is None or not tree.children[gene]:
        return []
    probabilities = ", ".join(
        f"{status.name.lower()} {format_percent(ancestry.posterior[gene, exon, status])}" for status in Status
    )
    return [f"In {figure.labels.genes[gene].text}: {probabilities}"]


def generate_posterior_marks(figure: Figure, view: Viewport, theme: Theme, emphasis: Emphasis) -> Iterator[Mark]:
    """Yield a stacked bar of the three status probabilities for each cell in `view`."""
    rows, columns, ancestry = figure.posterior_rows, figure.columns, figure.cache.result.ancestry
    tops = rows.top + _ROW_HEIGHT * np.arange(len(rows.genes))
    visible_rows = np.flatnonzero((tops + _ROW_HEIGHT >= view.box.top) & (tops - _HEADER_HEIGHT <= view.box.bottom))
    if ancestry is None or not len(visible_rows):
        return
    if view.is_legible(SMALL_FONT):
        measure_text = figure.cache.measure_text
        yield Texts(
            [Label(min(columns.left, columns.right - measure_text(_TITLE, GENE_FONT)), rows.top - 8, _TITLE)],
            GENE_FONT,
            theme.foreground,
        )
        labels = []
        for row_index in visible_rows.tolist():
            max_width = columns.left - 5 - figure.tubes.left
            name = figure.labels.genes[rows.genes[row_index]].elide_text(max_width, SMALL_FONT, measure_text)
            x = columns.left - 5 - name.measure_width(SMALL_FONT, measure_text)
            labels.append((x, tops[row_index] + _BAR_HEIGHT / 2, name))
        yield from generate_rich_text_marks(labels, SMALL_FONT, theme.foreground, measure_text)

    visible_columns = np.arange(len(columns.first_exons))[columns.find_range(view.box.left, view.box.right)]
    # Subsample the rows at small scales.
    step = 1 if math.isinf(view.scale) else 1 + len(visible_rows) * len(visible_columns) // MAX_VECTOR_CELLS
    row, column = (index.ravel() for index in np.meshgrid(visible_rows[::step], visible_columns))
    probabilities = ancestry.posterior[np.array(rows.genes)[row], columns.first_exons[column]]
    height = np.minimum(_ROW_HEIGHT * step, rows.bottom - tops[row]) - (_ROW_HEIGHT - _BAR_HEIGHT)
    segment_bottom = tops[row] + height
    for status, colour in get_posterior_colours(theme).items():
        segment_top = segment_bottom - height * probabilities[:, status]
        boxes = stack_columns(
            columns.edges[column] + _CELL_MARGIN, segment_top, columns.edges[column + 1] - _CELL_MARGIN, segment_bottom
        )
        yield Rects(boxes[probabilities[:, status] > 0.005], colour)
        segment_bottom = segment_top
