"""A family as the binary characters that the sampler takes, and the chains that start from them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from splicewood.array_types import NO_INDEX, Floats, Ints
from splicewood.family import Family
from splicewood.forests.arrays import FamilyArrays
from splicewood.forests.forest_set import find_twins
from splicewood.io.limits import check_limit
from splicewood.posterior.prior import INCLUSION_LEVELS, TWIN_BONUS, Prior
from splicewood.pyx.posterior_chain import Chain

UNKNOWN = -1  # the state of an exon in a truncated end, or of a variant in a transcript that lacks the exon
MAX_MESSAGE_CELLS = 20_000_000  # transcripts times their depth in the gene tree times columns; 32 bytes each a chain
_MIN_RELATIVE_LENGTH = 0.02  # of a branch, to the mean: genes of identical sequence may still differ in transcripts
_EVEN_LEVEL = 2


class ExonColumns:
    """One column for each exon that varies, and one for each of an exon's variants but the commonest.

    Columns with equal or complementary states are one event, such as mutually exclusive exons, and are merged.
    A truncated end is one event too: only its first missing exon counts as absent, and the rest as unknown.
    """

    def __init__(self, family: Family):
        arrays = FamilyArrays(family)
        self.family, self.parents, self.transcript_genes = family, arrays.parents, arrays.transcript_genes
        variants = np.full((len(family.exons), len(family.transcripts)), UNKNOWN, np.int16)
        variants[arrays.exons, np.repeat(np.arange(variants.shape[1]), np.diff(arrays.starts))] = arrays.variants
        self._column_indices: dict[bytes, tuple[int, bool]] = {}
        self._columns: list[NDArray[np.int8]] = []
        # For each exon, its (column, is_complemented), or None if every transcript has it; then the same by variant.
        self._presence: list[tuple[int, bool] | None] = []
        self._variants: list[dict[int, tuple[int, bool] | None]] = []
        self._is_truncated = _find_truncations(variants != UNKNOWN)
        for row, is_truncated in zip(variants, self._is_truncated, strict=True):
            is_present = row != UNKNOWN
            states = np.where(is_truncated, UNKNOWN, is_present).astype(np.int8)
            self._presence.append(None if states.all() else self._add_column(states))
            commonest, *others = np.argsort(-np.bincount(row[is_present]), kind="stable").tolist()
            self._variants.append({commonest: None})
            for variant in others:
                states = np.where(is_present, row == variant, UNKNOWN).astype(np.int8)
                self._variants[-1][variant] = self._add_column(states)
        self.states = np.array(self._columns, np.int8).reshape(-1, variants.shape[1]).T  # (transcripts, columns)
        self.constant_count = self._presence.count(None)
        self.twin_groups = np.full(len(family.transcripts), NO_INDEX, np.int32)
        for group, members in enumerate(find_twins(family)):
            self.twin_groups[list(members)] = group
        depths = np.ones(len(self.parents), int)
        for gene in reversed(range(family.tree.root)):
            depths[gene] += depths[self.parents[gene]]
        cell_count = int(depths[self.transcript_genes].sum()) * len(self._columns)
        check_limit(cell_count, MAX_MESSAGE_CELLS, "transcripts times tree depth times varying exons", None)

    def decode_transcript(
        self, probabilities: Floats, members: NDArray[np.intp]
    ) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Return the most probable exons and variants, from each column's probability of state 1.

        Exons that are truncated in most of the lineage's `members` are left out.
        """

        def get_probability(column: tuple[int, bool]) -> float:
            return float(1 - probabilities[column[0]] if column[1] else probabilities[column[0]])

        exons = [exon for exon, column in enumerate(self._presence) if column is None or get_probability(column) > 0.5]
        is_truncated = self._is_truncated[:, members].mean(axis=1) > 0.5
        exons, variants = [exon for exon in exons if not is_truncated[exon]], []
        for exon in exons:
            columns = self._variants[exon]
            scores = {variant: get_probability(column) for variant, column in columns.items() if column}
            scores[next(iter(columns))] = 1 - sum(scores.values())
            variants.append(max(scores, key=scores.__getitem__))
        return tuple(exons), tuple(variants)

    def get_offsets(self, prior: Prior, species: Sequence[str] | None) -> Floats:
        """Return (genes, 2): the offsets of `prior` for the `species` of the leaves, or else for their names."""
        tree, known = self.family.tree, {name: values for name, *values in prior.species_offsets}
        offsets = np.zeros((len(tree), 2))
        for leaf, name in zip(tree.leaves, species or [tree.names[leaf] for leaf in tree.leaves], strict=True):
            offsets[leaf] = known.get(name, 0)
        return offsets

    def start_chain(
        self,
        prior: Prior,
        offsets: Floats,
        rng: np.random.Generator,
        start_index: int = 0,
        twin_bonus: float = TWIN_BONUS,
    ) -> Chain:
        """Return a chain. By `start_index`, it starts from identical transcripts joined, or from none or any joined."""
        tree = self.family.tree
        lengths = np.array([*tree.lengths[:-1], 0], float) if tree.has_lengths else np.ones(len(tree))
        lengths /= lengths.max()
        log_lengths = np.log(np.maximum(lengths / lengths.sum() * max(tree.root, 1), _MIN_RELATIVE_LENGTH))
        chain = Chain(
            tree.parents,
            self.transcript_genes,
            self.states,
            INCLUSION_LEVELS,
            self.twin_groups,
            twin_bonus,
            int(rng.integers(2**63)),
            log_lengths,
            self.constant_count,
            offsets,
        )
        chain.set_levels(self._find_initial_levels())
        chain.set_labels(self._draw_initial_labels(start_index, rng))
        chain.set_prior(prior.means, prior.deviations)
        chain.set_parameters(rng.normal(prior.means, np.array(prior.deviations) / 2))
        return chain

    def _add_column(self, states: NDArray[np.int8]) -> tuple[int, bool]:
        if (key := states.tobytes()) not in self._column_indices:
            complement = np.where(states == UNKNOWN, states, 1 - states)
            self._column_indices[complement.tobytes()] = len(self._columns), True
            self._column_indices[key] = len(self._columns), False
            self._columns.append(states)
        return self._column_indices[key]

    def _find_initial_levels(self) -> NDArray[np.uint8]:
        """Return an even level on the subtree that spans the genes with state 1 in a column, and 0 elsewhere."""
        counts = np.zeros((len(self.parents), self.states.shape[1]), int)
        np.add.at(counts, self.transcript_genes, self.states == 1)
        totals = counts.sum(axis=0)
        for gene, parent in enumerate(self.parents[:-1].tolist()):
            counts[parent] += counts[gene] * (counts[gene] < totals)
        return np.where(counts > 0, _EVEN_LEVEL, 0).astype(np.uint8)

    def _draw_initial_labels(self, start_index: int, rng: np.random.Generator) -> Ints:
        labels = np.arange(len(self.transcript_genes), dtype=np.int32)
        if start_index % 4 == 0:
            for members in find_twins(self.family):
                labels[list(members)] = members[0]
        elif start_index % 4 == 2:
            labels[np.lexsort((rng.random(len(labels)), self.transcript_genes))] = labels - np.searchsorted(
                self.transcript_genes, self.transcript_genes
            )
        return labels


def _find_truncations(is_present: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return (exons, transcripts): the exons of most transcripts that lie beyond this one's ends, but the nearest."""
    is_common, is_truncated = is_present.mean(axis=1, keepdims=True) > 0.5, np.zeros(is_present.shape, bool)
    for direction in slice(None), slice(None, None, -1):
        is_beyond = ~np.logical_or.accumulate(is_present[direction][::-1])[::-1] & is_common[direction]
        is_truncated[direction] |= is_beyond & (is_beyond.cumsum(axis=0) > 1)
    return is_truncated
