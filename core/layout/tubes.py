"""Layout of the gene tree as tubes that contain the lanes. Leaves end at x = 0, and the first gene starts at y = 0."""

import math
from typing import NamedTuple

import numpy as np

from splicewood.array_types import Floats
from splicewood.layout.cache import LANE_HEIGHT, BranchExtents, LayoutCache
from splicewood.layout.marks import SMALL_FONT, Mask, Shape
from splicewood.layout.options import SCREEN_DENSITY, Density, FigureOptions, find_ancestors, order_children
from splicewood.tree import GeneTree

ROW_HEIGHT = SCREEN_DENSITY.row_height
HEADER_HEIGHT = 13.0  # for the gene name above its rows
_TUBE_PADDING = 3.5  # between the edge of a tube and its lanes
COLLAPSED_WIDTH = 26.0
DUPLICATION_WIDTH = 9.0
_LEAF_PADDING, _CLEARANCE, _LABEL_MARGIN = 1.5, 3.0, 8.0
_MIN_BRANCH_WIDTH, _SMALL_TREE_BRANCH_WIDTH = 10.0, 54.0
SYMBOL_WIDTH, _LABEL_SPACING = 8.0, 4.0
_SHAPES: tuple[Shape, Shape] = "up", "down"
_MAX_NAMED_EXONS = 8
_MAX_CLADE_NAME_LENGTH = 16  # a name such as Euarchontoglires is unreadable if elided
TIMES = "\N{MULTIPLICATION SIGN}"
_MAX_EVENT_WIDTH, _MAX_EVENT_WIDTH_SMALL_TREE = 66.0, 90.0  # maximum branch width reserved for exon names


def has_lengths(tree: GeneTree) -> bool:
    """Return whether any non-root branch of `tree` has a positive length."""
    return any(length and length > 0 for length in tree.lengths[:-1])


class Tubes:
    """Tube geometry as arrays indexed by gene. A tube spans `start` to `end`; an ancestor's ends in a vertical fork.

    An ancestor's tube is placed between those of its two middle children, so that no lane entering a fork has the same
    y as one leaving it.
    """

    def __init__(self, cache: LayoutCache, extents: BranchExtents, options: FigureOptions, density: Density):
        tree = self._tree = cache.family.tree
        self.extents, self.density = extents, density
        self.shows_events = options.gene_events and density.max_event_width >= 0
        self._children = order_children(cache.family, options)
        self.collapsed: Mask = np.isin(np.arange(len(tree)), find_ancestors(cache.family, options.collapsed))
        hidden = self.collapsed.tolist()
        self.representative = np.arange(len(tree))  # the collapsed ancestor that hides a gene, or the gene itself
        for gene in range(tree.root - 1, -1, -1) if options.collapsed else ():
            if hidden[tree.parents[gene]]:
                hidden[gene], self.representative[gene] = True, self.representative[tree.parents[gene]]
        self.visible: Mask = self.representative == np.arange(len(tree))
        self.collapsed &= self.visible
        self.is_tip: Mask = self.visible & (self.collapsed | np.array([not children for children in tree.children]))
        self.forks = np.flatnonzero(self.visible & ~self.is_tip)
        self.tips = np.flatnonzero(self.is_tip)

        max_name_width = math.inf if math.isinf(density.max_text_width) else 30 + 3.5 * density.max_name_length
        self.ancestor_names = {
            gene: name
            if len((name := cache.labels.genes[gene]).text) <= _MAX_CLADE_NAME_LENGTH
            else name.elide_text(max_name_width, SMALL_FONT, cache.measure_text)
            for gene in (self.forks.tolist() if options.ancestor_names else ())
        }

        self.top, self.bottom, self.height = self._compute_vertical_layout()
        self.fork_top = self.top[[children[0] if children else 0 for children in self._children]]
        self.fork_bottom = self.bottom[[children[-1] if children else 0 for children in self._children]]
        self.first_row: Floats = self.top + _LEAF_PADDING + density.row_height / 2

        fork_width = np.where(
            self.is_tip,
            COLLAPSED_WIDTH * self.collapsed,
            (np.maximum(extents.lane_count, 1) - 1) * density.lane_pitch + 2 * _TUBE_PADDING + 4,
        )
        self.pixels_per_length: float | None = None  # None for a cladogram
        self.is_stretched = False  # whether any branch is drawn longer than its scaled length
        spans = self._compute_branch_widths(cache) + fork_width
        self.end = self._compute_cladogram_ends(spans)
        if density.extra_tree_width and not options.branch_lengths:
            level_count = 1 - self._compute_cladogram_ends(np.ones(len(tree)))[-1]
            spans[: -1 if len(self.forks) else None] += density.extra_tree_width / max(level_count - 1, 1)
            self.end = self._compute_cladogram_ends(spans)
        if options.branch_lengths and has_lengths(tree) and len(self.forks):
            self.end = self._compute_phylogram_ends(spans, -float(self.end[-1]))
        self.fork: Floats = self.end - fork_width
        self.start: Floats = self.end[cache.parents]
        self.start[-1] = self.end[-1] - spans[-1]
        self.left = float(self.start[-1])

    def _compute_vertical_layout(self) -> tuple[Floats, Floats, float]:
        """Return the top and bottom of each tube, and the total height."""
        tree = self._tree
        leaf_heights = np.maximum(self.extents.lane_count, 1) * self.density.row_height + 2 * _LEAF_PADDING
        thickness = np.where(
            self.is_tip, leaf_heights, np.maximum(self.extents.thickness, LANE_HEIGHT) + 2 * _TUBE_PADDING - 2
        ).tolist()
        # In postorder, compute each position relative to the top of its clade.
        top = [HEADER_HEIGHT] * len(tree)
        height = [HEADER_HEIGHT + size for size in thickness]
        offset = [0.0] * len(tree)
        for gene in self.forks.tolist():
            children = self._children[gene]
            upper, lower = children[len(children) // 2 - 1], children[len(children) // 2]
            y = gap_top = 0.0
            for child in children:
                if child == lower:
                    gap_top = offset[upper] + top[upper] + thickness[upper] + _CLEARANCE
                    y = max(y, gap_top + thickness[gene] + _CLEARANCE - top[child])
                offset[child] = y
                y += height[child] + self.density.gene_gap
            gap_bottom = offset[lower] + top[lower] - _CLEARANCE
            top[gene], height[gene] = (gap_top + gap_bottom - thickness[gene]) / 2, y - self.density.gene_gap
        for gene in range(tree.root - 1, -1, -1):
            offset[gene] += offset[tree.parents[gene]]
        tops = np.add(top, offset)
        return tops, tops + thickness, height[-1]

    def _compute_branch_widths(self, cache: LayoutCache) -> Floats:
        """Return the minimum width of each tube before its fork that fits its labels."""
        min_width = max(_MIN_BRANCH_WIDTH, _SMALL_TREE_BRANCH_WIDTH - _SMALL_TREE_BRANCH_WIDTH * len(self.tips) / 12)
        min_width = min(min_width, self.density.max_branch_padding)
        widths: Floats = np.maximum(self.extents.label_width + min(_LABEL_MARGIN, max(min_width, 5)), min_width)
        event_widths = np.where(self._tree.duplications, DUPLICATION_WIDTH, 0.0)
        for gene in cache.gene_events if self.shows_events else ():
            event_widths[gene] += _measure_event_labels(cache, gene, self.density.max_event_width)
        for gene, name in self.ancestor_names.items():
            widths[gene] = max(widths[gene], name.measure_width(SMALL_FONT, cache.measure_text) + 6)
        np.maximum(widths, event_widths + 3, out=widths)
        return widths

    def _compute_cladogram_ends(self, spans: Floats) -> Floats:
        """Return the end x of each tube in a cladogram."""
        end, span = [0.0] * len(spans), spans.tolist()
        for gene in self.forks.tolist():
            end[gene] = min(end[child] - span[child] for child in self._tree.children[gene])
        return np.array(end)

    def _compute_phylogram_ends(self, spans: Floats, min_width: float) -> Floats:
        """Return the end x of each tube in a phylogram, increased where its lanes and labels need more width."""
        tree, genes = self._tree, np.flatnonzero(self.visible)[-2::-1].tolist()
        depth, end = np.zeros((2, len(tree)))
        for gene in genes:
            depth[gene] = depth[tree.parents[gene]] + max(tree.lengths[gene] or 0, 0)
        pixels_per_length = (
            (max(1.6 * min_width, 320) if self.density == SCREEN_DENSITY else min_width + self.density.extra_tree_width)
            / float(depth.max())
            if depth.any()
            else math.inf
        )
        if 0 < pixels_per_length < math.inf:
            self.pixels_per_length, depth = pixels_per_length, depth * pixels_per_length
        for gene in genes:
            end[gene] = max(depth[gene], end[tree.parents[gene]] + spans[gene])
        self.is_stretched = bool((end > depth + 0.5).any())
        ends: Floats = end - end.max()
        return ends


class EventLabel(NamedTuple):
    """The label of the exon gains, or of the losses, of one gene."""

    shape: Shape
    text: str
    width: float


def build_event_labels(cache: LayoutCache, gene: int, available_width: float) -> list[EventLabel]:
    """Return the gain and loss labels of `gene`, with as many exon names as fit `available_width`, or else counts."""
    events = zip(_SHAPES, cache.gene_events.get(gene, ([], [])), strict=True)
    names_by_shape = [(shape, [cache.labels.exons[exon] for exon in exons]) for shape, exons in events if exons]
    labels: list[EventLabel] = []
    for max_names in range(min(_MAX_NAMED_EXONS, max((len(names) for _, names in names_by_shape), default=0)), -2, -1):
        texts = [(shape, _abbreviate_names(names, max_names)) for shape, names in names_by_shape]
        labels = [
            EventLabel(shape, text, SYMBOL_WIDTH + cache.measure_text(text, SMALL_FONT) + _LABEL_SPACING)
            for shape, text in texts
        ]
        if sum(label.width for label in labels) <= available_width:
            break
    return labels


def _measure_event_labels(cache: LayoutCache, gene: int, max_width: float) -> float:
    """Return the minimum branch width for the gain and loss labels of `gene`."""
    available_width = _MAX_EVENT_WIDTH_SMALL_TREE if len(cache.parents) < 16 else _MAX_EVENT_WIDTH
    return sum(label.width for label in build_event_labels(cache, gene, min(available_width, max_width))) + 0.01


def _abbreviate_names(names: list[str], max_names: int) -> str:
    if max_names < 0:
        return f"{TIMES}{len(names)}"
    if len(names) <= max(max_names, 1):
        return ", ".join(names)
    return (
        f"{', '.join(names[:max_names])} and {len(names) - max_names} more" if max_names > 1 else f"{len(names)} exons"
    )
