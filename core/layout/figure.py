"""The layout of one solution."""

import math
from functools import cached_property
from string import ascii_lowercase

import numpy as np

from splicewood.layout.cache import LayoutCache
from splicewood.layout.cells import Cells
from splicewood.layout.columns import Columns
from splicewood.layout.heading import Heading
from splicewood.layout.lanes import Lanes
from splicewood.layout.marks import BADGE_FONT, GENE_FONT, SMALL_FONT, Box, Mask
from splicewood.layout.options import SCREEN_DENSITY, Density, FigureOptions
from splicewood.layout.posterior_marks import PosteriorRows
from splicewood.layout.rich_text import RichText, join_rich_texts
from splicewood.layout.routes import Routes
from splicewood.layout.theme import Theme, customise_theme
from splicewood.layout.tubes import DUPLICATION_WIDTH, EventLabel, Tubes, build_event_labels
from splicewood.text import format_count
from splicewood.tree import GeneTree

MARGIN = 12.0
SCALE_BAR_HEIGHT = 20.0
BADGE_LEFT = 4.0
ANCESTRAL_ROW_LABEL = "inferred ancestor"


class Frame:
    """The layout shared by solutions with equal extents: the gene tree, gene names and grid columns."""

    def __init__(self, cache: LayoutCache, options: FigureOptions, tubes: Tubes, rows: Mask | None):
        self.cache, self.options, self.tubes = cache, options, tubes
        tree, density = cache.family.tree, tubes.density
        self.copy_tags = build_copy_tags(tree)
        hidden_leaf_counts = np.bincount(tubes.representative[list(tree.leaves)])
        self.gene_names: dict[int, RichText] = {}
        for gene in tubes.tips.tolist():
            suffix = f" ({format_count(int(hidden_leaf_counts[gene]), 'gene')})" if tubes.collapsed[gene] else ""
            name = join_rich_texts([cache.labels.genes[gene], suffix, self.copy_tags[gene]])
            self.gene_names[gene] = name.elide_text(density.max_text_width / 2, GENE_FONT, cache.measure_text)
        max_tree_count = max(len(forest.trees) for forest in cache.result.solutions)
        self.badge_width = max(cache.measure_text(str(max_tree_count), BADGE_FONT) + 4, 10)
        self.names_left = BADGE_LEFT + self.badge_width + 3
        name_width = max(
            cache.name_widths[slice(None) if rows is None else rows].max(),
            cache.measure_text(ANCESTRAL_ROW_LABEL, SMALL_FONT) * bool(tubes.collapsed.any()),
        )
        gene_name_width = max(name.measure_width(GENE_FONT, cache.measure_text) for name in self.gene_names.values())
        cells = (
            None
            if rows is None or tubes.collapsed.any()
            else Cells(cache.cells.states[rows], cache.cells.variants[rows])
        )
        # A gene name has its own line, so a long one may extend above the grid.
        self.columns = Columns(
            cache,
            self.names_left + name_width + 6,
            options.fold,
            options.exon_lengths,
            density,
            cells,
        )
        self.right = max(self.columns.right + 10, BADGE_LEFT + gene_name_width)
        self._event_labels: dict[int, list[EventLabel]] = {}

    def get_event_labels(self, gene: int) -> list[EventLabel]:
        """Return the exon gain and loss labels above the tube of `gene`."""
        if gene not in self._event_labels:
            available_width = self.tubes.fork[gene] - self.tubes.start[gene] - 3
            available_width -= DUPLICATION_WIDTH * self.cache.family.tree.duplications[gene]
            self._event_labels[gene] = build_event_labels(self.cache, gene, available_width)
        return self._event_labels[gene]


def build_copy_tags(tree: GeneTree) -> list[str]:
    """Return, for each gene, the tag of its copy at the latest duplication above it, such as ` [a]` or ` [2b]`."""
    tags, is_numbered, number = [""] * len(tree), sum(tree.duplications) > 1, 0
    for gene in reversed(range(len(tree))):
        number += tree.duplications[gene]
        for index, child in enumerate(tree.children[gene]):
            letter = ascii_lowercase[index % 26] * (1 + index // 26)
            tags[child] = f" [{number if is_numbered else ''}{letter}]" if tree.duplications[gene] else tags[gene]
    return tags


class Figure:
    """The layout of `solution`, or of the consensus if it is None. Unchanged parts of `previous` are reused.

    Unless `standalone` is set, space is reserved for all solutions so that gene positions are stable.
    """

    def __init__(
        self,
        cache: LayoutCache,
        solution: int | None,
        options: FigureOptions,
        previous: Figure | None = None,
        standalone: bool = False,
        density: Density = SCREEN_DENSITY,
    ):
        cache = cache.restyle_labels(options, density)
        self.cache, self.options, self.density, self.labels = cache, options, density, cache.labels
        evidence = cache.result.evidence
        self.consensus = solution is None and evidence.has_support
        self.shows_support = self.consensus or evidence.is_probabilistic
        self.solution = cache.consensus if solution is None else solution
        previous = (
            previous if previous and previous.cache.result is cache.result and previous.options == options else None
        )
        self.lanes: Lanes = (
            previous.lanes if previous and previous.solution == self.solution else Lanes(cache, self.solution, options)
        )
        lanes = self.lanes
        extents = cache.compute_extents(cache.get_branches(self.solution)[lanes.shown], self.shows_support)
        is_filtered = not lanes.is_tree_shown.all()
        if not (standalone or self.consensus or is_filtered):
            extents = extents.compute_union(cache.reserved_extents)
        if (
            previous
            and previous.density == density
            and not options.filters_lineages
            and all(map(np.array_equal, extents, previous.tubes.extents, strict=True))
        ):
            self.frame: Frame = previous.frame
        else:
            rows = lanes.shown[lanes.transcript_lanes] if is_filtered else None
            self.frame = Frame(cache, options, Tubes(cache, extents, options, density), rows)
        self.tubes: Tubes = self.frame.tubes
        self.columns = self.frame.columns
        self.routes = Routes(cache, lanes, self.tubes, self.shows_support)

        self.caption = [*evidence.format_heading(self.solution, self.consensus), *describe_hidden_lineages(lanes)]
        self.heading = Heading(cache, options, self.caption, density.max_text_width)
        self.title = self.heading.title

    def customise_theme(self, theme: Theme) -> Theme:
        """Return `theme` with the palette and the custom colours of the options."""
        return customise_theme(theme, self.lanes.custom_colours, self.options.palette == "grey")

    @cached_property
    def box(self) -> Box:
        """The bounding box, including the margin and excluding the legend."""
        left, heading, name_height = self.tubes.left, self.heading, self.columns.name_height
        width = heading.width
        if self.density == SCREEN_DENSITY:
            # The width of the caption varies by solution, and the position of the heading must not.
            last_caption = self.cache.result.evidence.format_heading(len(self.cache.result.solutions) - 1, False)
            width = max(width, 1.15 * Heading(self.cache, self.options, last_caption, math.inf).width)
        fits_beside = left + width + 14 < self.columns.left
        top = max(heading.height, name_height) if fits_beside else heading.height + name_height
        right = max(left + heading.width, self.frame.right)
        return Box(left, -top, right, self.posterior_rows.bottom).add_margin(MARGIN)

    @cached_property
    def posterior_rows(self) -> PosteriorRows:
        """The posterior rows, below the tree and its scale bar."""
        return PosteriorRows(self, self.tubes.height + SCALE_BAR_HEIGHT * (self.tubes.pixels_per_length is not None))


def describe_hidden_lineages(lanes: Lanes) -> list[str]:
    """Return a caption line with the numbers of hidden lineages and lone transcripts, if there are any."""
    hidden_sizes = lanes.leaf_counts[~lanes.is_tree_shown]
    counts = (int((hidden_sizes > 1).sum()), "lineage"), (int((hidden_sizes == 1).sum()), "lone transcript")
    parts = [format_count(count, noun) for count, noun in counts if count]
    return [f"Not shown: {' and '.join(parts)}"] if parts else []
