"""Layout data shared by all figures of a result. It is slow to compute, so the window builds it in a worker thread."""

import copy
import time
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from splicewood.array_types import Floats
from splicewood.forests.evidence import format_percent
from splicewood.forests.forest_set import ForestSet
from splicewood.forests.tables import iterate_gene_events
from splicewood.jobs import Job
from splicewood.layout.captions import format_branch_changes
from splicewood.layout.cells import build_leaf_cells
from splicewood.layout.colours import ColourAssigner
from splicewood.layout.labels import Labels
from splicewood.layout.marks import SMALL_FONT, Font, Ints, TextMeasurer
from splicewood.layout.options import SCREEN_DENSITY, Density, FigureOptions, index_transcripts

LANE_HEIGHT, BIRTH_LANE_HEIGHT, LABELLED_LANE_HEIGHT = 6.0, 9.0, 11.0  # lane heights in an ancestral branch
BIRTH_WIDTH, LINK_WIDTH = 12.0, 5.0  # widths of the birth symbol and of the visible part of its link

# Extents are precomputed for at most this many lanes. A later solution with larger extents shifts the genes.
_MAX_PRECOMPUTED_LANES = 2_000_000
_DECODE_BATCH_SIZE = 200


class BranchExtents(NamedTuple):
    """The lane count, total lane height and label width of each gene's branch."""

    lane_count: Floats
    thickness: Floats
    label_width: Floats

    def compute_union(self, other: BranchExtents | None) -> BranchExtents:
        """Return the element-wise maximum of these extents and `other`."""
        return self if other is None else BranchExtents(*map(np.maximum, self, other, strict=True))


class LayoutCache:
    """The branches of a result as arrays, with labels computed on demand for each solution."""

    def __init__(self, result: ForestSet, measure_text: TextMeasurer):
        self.result, self.family = result, result.family
        self._measure_in_font = measure_text
        self.cells = build_leaf_cells(result)
        self.transcript_indices = index_transcripts(self.family)
        self.parents = np.array(self.family.tree.parents)
        self.transcript_genes = np.array([transcript.gene for transcript in self.family.transcripts])

        self.colours = ColourAssigner(result, self.transcript_genes)
        self.reserved_extents: BranchExtents | None = None  # set by `precompute_extents`
        self.gene_events = {gene: (gained, lost) for gene, gained, lost in iterate_gene_events(result)}

        branch_arrays = result.branches.summarise()
        self.gene, self.transcript = branch_arrays.gene.astype(np.intp), branch_arrays.transcript.astype(np.intp)
        self.born, self.support = branch_arrays.born, branch_arrays.support
        self.has_changes, self.has_deaths = branch_arrays.has_changes, branch_arrays.has_deaths
        # An ancestor with one descendant branch repeats its probability, so only that branch is labelled.
        child_counts = np.array([len(children) for children in self.family.tree.children])
        self._repeats_support = (
            self.has_deaths & ~self.born & (child_counts[self.gene] == 2) & result.evidence.is_probabilistic
        )
        self._set_style(FigureOptions(), SCREEN_DENSITY)

    def restyle_labels(self, options: FigureOptions, density: Density) -> LayoutCache:
        """Return this cache if its labels match `options` and `density`, or else a copy with labels that do."""
        if self._style_key == _get_style_key(options, density):
            return self
        restyled = copy.copy(self)
        restyled._set_style(options, density)
        return restyled

    def measure_text(self, text: str, font: Font) -> float:
        """Return the width of `text` in `font`, in the font family of the figure."""
        return self._measure_in_font(text, font._replace(family=self.font_family) if self.font_family else font)

    def _set_style(self, options: FigureOptions, density: Density) -> None:
        self._style_key, self.font_family = _get_style_key(options, density), options.font
        self._max_named_changes = density.max_named_changes
        self._max_labelled_support = density.max_labelled_probability if self.result.evidence.is_probabilistic else 1
        self.labels = Labels(self.family, options, density.max_name_length)
        self.names = [self.labels.format_row(index) for index in range(len(self.family.transcripts))]
        self.name_widths = np.array([self.measure_text(name, SMALL_FONT) for name in self.names])
        self._change_labels: dict[int, str] = {}
        self._unlabelled = self.has_changes.copy()
        self._plain_widths = np.zeros(len(self.gene))
        self._supported_widths = np.full(len(self.gene), np.nan)  # computed only for the branches of the consensus

    def get_branches(self, solution: int) -> Ints:
        """Return the branch indices of `solution`, ordered by tree, and compute their labels."""
        trees = self.result.trees
        branches = np.concatenate([trees[tree].branches for tree in self.result.solutions[solution].trees])
        self._compute_labels(branches[self._unlabelled[branches]].tolist())
        return branches.astype(np.intp)

    def format_label(self, branch: int, with_support: bool) -> str:
        """Return the exon changes of `branch` as text, and its support if `with_support` is set and it is uncertain."""
        label = self._change_labels.get(branch, "")
        if with_support and self.support[branch] < self._max_labelled_support and not self._repeats_support[branch]:
            support_text = format_percent(self.support[branch])
            return f"{label} ({support_text})" if label else support_text
        return label

    def get_label_widths(self, branches: Ints, with_support: bool) -> Floats:
        """Return the label width of each of `branches`."""
        if not with_support:
            return np.take(self._plain_widths, branches)
        for index in _iterate_releasing_gil(branches[np.isnan(self._supported_widths[branches])].tolist()):
            self._supported_widths[index] = self.measure_text(self.format_label(index, True), SMALL_FONT)
        widths: Floats = np.take(self._supported_widths, branches)
        return widths

    def compute_lane_heights(self, branches: Ints, with_support: bool) -> Floats:
        """Return the lane height of each of `branches`."""
        unlabelled_heights = np.where(self.born[branches], BIRTH_LANE_HEIGHT, LANE_HEIGHT)
        return np.where(self.get_label_widths(branches, with_support) > 0, LABELLED_LANE_HEIGHT, unlabelled_heights)

    def compute_extents(self, branches: Ints, with_support: bool = False) -> BranchExtents:
        """Return the per-gene extents of `branches`, the branches of one solution."""
        genes, gene_count = self.gene[branches], len(self.parents)
        max_label_widths = np.zeros(gene_count)
        birth_width = BIRTH_WIDTH + LINK_WIDTH * self.result.evidence.has_sources
        np.maximum.at(
            max_label_widths, genes, self.get_label_widths(branches, with_support) + birth_width * self.born[branches]
        )
        thickness = np.bincount(genes, self.compute_lane_heights(branches, with_support), gene_count)
        return BranchExtents(
            np.bincount(genes, minlength=gene_count).astype(float), thickness.astype(float), max_label_widths
        )

    @cached_property
    def consensus(self) -> int:
        """The index of the consensus solution."""
        return find_consensus(self.result)

    def precompute_extents(self, job: Job) -> None:
        """Precompute colours, labels and the maximum extents over all solutions, so that gene positions are stable."""
        lane_count = 0
        for solution in _iterate_releasing_gil(range(len(self.result.solutions)), 2):
            if job.cancel_flag[0]:
                return
            self.colours.assign_colours(solution)
            if lane_count <= _MAX_PRECOMPUTED_LANES:
                branches = self.get_branches(solution)
                self.reserved_extents, lane_count = (
                    self.compute_extents(branches, self.result.evidence.is_probabilistic).compute_union(
                        self.reserved_extents
                    ),
                    lane_count + max(len(branches), 500),
                )
        self.get_label_widths(self.get_branches(self.consensus), with_support=True)
        first_branches = self.get_branches(0).tolist()  # the tables decode these; other solutions share most
        for start in _iterate_releasing_gil(range(0, len(first_branches), _DECODE_BATCH_SIZE), 1):
            if job.cancel_flag[0]:
                return
            self.result.branches.decode_many(first_branches[start : start + _DECODE_BATCH_SIZE])

    def _compute_labels(self, branches: list[int]) -> None:
        for index, branch in zip(
            _iterate_releasing_gil(branches), self.result.branches.decode_many(branches), strict=True
        ):
            self._change_labels[index] = format_branch_changes(self.labels, branch, self._max_named_changes)
            self._plain_widths[index] = self.measure_text(self._change_labels[index], SMALL_FONT)
            self._unlabelled[index] = False  # set last: other threads test this flag before reading the label


def find_consensus(result: ForestSet) -> int:
    """Return the index of the listed solution with the highest product of branch supports, or of the summary forest."""
    if not result.evidence.has_support or result.evidence.is_probabilistic:
        return 0
    negative_log_support = -np.log(np.maximum(result.branches.support, 1e-12))
    tree_scores = [float(negative_log_support[tree.branches].sum()) for tree in result.trees]
    forest_scores = [round(sum(map(tree_scores.__getitem__, forest.trees)), 9) for forest in result.solutions]
    return forest_scores.index(min(forest_scores))


def _get_style_key(options: FigureOptions, density: Density) -> tuple[object, ...]:
    """Return the values that determine the text and the width of labels."""
    names = options.gene_names, options.transcript_names, options.exon_names, options.reference_gene
    return *names, options.font, density.max_name_length, density.max_named_changes, density.max_labelled_probability


def _iterate_releasing_gil(items: Iterable[int], interval: int = 50) -> Iterator[int]:
    """Yield `items`, sleeping every `interval` items. Short NumPy calls otherwise starve the GUI thread of the GIL."""
    for count, item in enumerate(items, 1):
        yield item
        if count % interval == 0:
            time.sleep(1e-4)
