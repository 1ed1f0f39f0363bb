"""The branches of a set of forests, decoded from bit planes on first access."""

from collections.abc import Sequence
from copy import copy
from itertools import pairwise
from typing import NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from splicewood.array_types import NO_INDEX
from splicewood.family import Family
from splicewood.forests.arrays import Status
from splicewood.forests.forest_set import Branch, ExonChange
from splicewood.pyx.encoding import Encoding
from splicewood.pyx.histories import Histories

GENE, _, PREVIOUS, CHILD, CHILD_COUNT, _, _, INHERITED_COUNT, BIRTH_COUNT = range(
    9
)  # the columns of Histories.get_clades

type State = tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...]]  # exons, variants, undetermined exons
type Changes = tuple[ExonChange, ...]
_ABSENT, _CONSTITUTIVE = int(Status.ABSENT), int(Status.CONSTITUTIVE)  # NumPy is slow to compare with an enum
_NO_CHANGES: tuple[Changes, Changes] = (), ()
_BATCH_CELL_COUNT = 500_000


class BranchSummary(NamedTuple):
    """The properties of all branches that are available without decoding them."""

    gene: NDArray[np.int32]
    transcript: NDArray[np.int32]  # NO_INDEX at an ancestor
    born: NDArray[np.bool_]
    support: NDArray[np.float64]
    has_changes: NDArray[np.bool_]
    has_deaths: NDArray[np.bool_]


class Branches(Sequence[Branch]):
    """A lazy sequence: 1,000 forests can hold a million branches, and a figure needs those of one forest."""

    def __init__(
        self, family: Family, statuses: NDArray[np.uint8], encoding: Encoding, histories: Histories, forest_count: int
    ):
        self._tree, self._statuses, self._slots = family.tree, statuses, encoding.slots
        self._branches, self._clades, self._planes = (
            histories.get_branches(),
            histories.get_clades(),
            histories.get_states(),
        )
        # `born` and `support` are overwritten for an extended forest, whose trees are cut from larger ones.
        clade, parent_state, _ = self._branches.T
        self.born = parent_state == NO_INDEX
        self.support = (
            np.where(self.born, self._clades[clade, BIRTH_COUNT], self._clades[clade, INHERITED_COUNT]) / forest_count
        )
        self._charged = np.asarray(encoding.charged).reshape(encoding.gene_count, *self._planes.shape[2:])
        self._batch_size = 1 + _BATCH_CELL_COUNT // (
            1 + statuses.shape[1] + self._slots.shape[1] * self._planes.shape[2]
        )
        self._decoded: dict[int, Branch] = {}
        self._states: dict[tuple[int, int], State] = {}
        self._changes: dict[tuple[int, int, int], tuple[Changes, Changes]] = {}

    def __len__(self) -> int:
        return len(self._branches)

    @overload
    def __getitem__(self, index: int) -> Branch: ...
    @overload
    def __getitem__(self, index: slice) -> list[Branch]: ...
    def __getitem__(self, index: int | slice) -> Branch | list[Branch]:
        if isinstance(index, slice):
            return self.decode_many(range(len(self))[index])
        if index not in self._decoded:
            self._decode([index])
        return self._decoded[index]

    def select(self, indices: NDArray[np.integer], support: NDArray[np.float64]) -> Branches:
        """Return the branches at `indices`, which may repeat, each with its value of `support`."""
        selection = copy(self)
        selection._branches, selection.born, selection.support = self._branches[indices], self.born[indices], support
        selection._decoded = {}
        return selection

    def get_genes(self, indices: NDArray[np.int32]) -> list[int]:
        """Return the genes of the branches at `indices`, without decoding them."""
        genes: list[int] = self._clades[self._branches[indices, 0], GENE].tolist()
        return genes

    def summarise(self) -> BranchSummary:
        """Return the summary of all branches."""
        clade, parent_state, state = self._branches.T
        gene, transcript = self._clades[clade, :2].T
        changed = np.zeros(len(gene), bool)
        for word in range(self._charged.shape[2]):
            selected, charged = self._planes[:, 0, :, word], self._charged[:, :, word]
            # Where the parent gene allows only one state, its slot may hold another exon and must not be read.
            cumulative = np.bitwise_or.accumulate(charged, axis=1)
            has_choice = np.bitwise_or.reduce(charged[:, 1:] & cumulative[:, :-1], axis=1, keepdims=True)
            before = charged[gene] & (selected[parent_state] | ~has_choice[gene])
            changed |= (before & ~selected[state]).any(axis=1)
        has_deaths = (
            self._count_reached_genes()[clade] < np.array([len(children) for children in self._tree.children])[gene]
        )
        return BranchSummary(
            gene, transcript, self.born, self.support, changed & (parent_state != NO_INDEX), has_deaths
        )

    def _count_reached_genes(self) -> NDArray[np.int32]:
        """Return the number of child genes that each clade reaches. A clade's children are sorted by gene."""
        previous, child, reached = (
            self._clades[:, PREVIOUS],
            self._clades[:, CHILD],
            self._clades[:, CHILD_COUNT].copy(),
        )
        repeats = (previous != NO_INDEX) & (self._clades[child, GENE] == self._clades[child[previous], GENE])
        if repeats.any():
            for clade in np.flatnonzero(previous != NO_INDEX).tolist():
                reached[clade] = reached[previous[clade]] + (not repeats[clade])
        return reached

    def decode_many(self, indices: Sequence[int]) -> list[Branch]:
        """Return the branches at `indices`, decoded in batches, which is several times faster than one by one."""
        missing = [index for index in indices if index not in self._decoded]
        for start in range(0, len(missing), self._batch_size):
            self._decode(missing[start : start + self._batch_size])
        return list(map(self._decoded.__getitem__, indices))

    def _decode(self, indices: list[int]) -> None:
        selected, parents, states = np.array(indices), self._tree.parents, self._states
        clades, parent_states, state_indices = self._branches[selected].T.tolist()
        genes, transcripts = self._clades[clades, :2].T.tolist()
        state_keys = {
            (parents[gene], parent_state)
            for gene, parent_state in zip(genes, parent_states, strict=True)
            if parent_state != NO_INDEX
        }
        if missing_keys := [
            key for key in state_keys.union(zip(genes, state_indices, strict=True)) if key not in states
        ]:
            self._decode_states(missing_keys)
        columns = (
            genes,
            transcripts,
            clades,
            parent_states,
            state_indices,
            self.born[selected].tolist(),
            self.support[selected].tolist(),
        )
        for index, gene, transcript, clade, parent_state, state, born, support in zip(indices, *columns, strict=True):
            changes = _NO_CHANGES if parent_state == NO_INDEX else self._find_changes(gene, parent_state, state)
            leaf, deaths = (None, self._find_deaths(gene, clade)) if transcript == NO_INDEX else (transcript, ())
            self._decoded[index] = Branch(gene, born, leaf, *states[gene, state], *changes, deaths, support)

    def _find_deaths(self, gene: int, clade: int) -> tuple[int, ...]:
        reached, item = set(), self._clades.item
        for _ in range(item(clade, CHILD_COUNT)):
            reached.add(item(item(clade, CHILD), GENE))
            clade = item(clade, PREVIOUS)
        children = self._tree.children[gene]
        return () if len(reached) == len(children) else tuple(child for child in children if child not in reached)

    def _decode_states(self, keys: list[tuple[int, int]]) -> None:
        genes, states = np.array(keys).T
        planes = np.unpackbits(self._planes[states].view(np.uint8), axis=-1, bitorder="little")
        # For each exon: its variant from 1, and whether it is undetermined. Empty slots map to a spare column.
        table = np.zeros((len(keys), 2, self._statuses.shape[1] + 1), np.int32)
        # Exons without a slot are constitutive wherever they are present, and have one variant.
        table[:, 0, :-1] = self._statuses[genes] == _CONSTITUTIVE
        rows, slots = np.arange(len(keys))[:, None], self._slots[genes]
        table[rows, 0, slots] = planes[:, 0].argmax(axis=1)
        table[rows, 1, slots] = planes[:, 1].sum(axis=1, dtype=np.int32) > 1
        variants, undetermined = table[:, 0, :-1], table[:, 1, :-1]
        (row_indices, exons), (undetermined_rows, undetermined_exons) = variants.nonzero(), undetermined.nonzero()
        columns = (
            _split_by_row(exons, row_indices, rows),
            _split_by_row(variants[row_indices, exons] - 1, row_indices, rows),
        )
        self._states.update(
            zip(
                keys,
                zip(*columns, _split_by_row(undetermined_exons, undetermined_rows, rows), strict=True),
                strict=True,
            )
        )

    def _find_changes(self, gene: int, parent_state: int, state: int) -> tuple[Changes, Changes]:
        parent = self._tree.parents[gene]
        exons_before, variants_before, undetermined_before = self._states[parent, parent_state]
        exons_after, variants_after, undetermined_after = self._states[gene, state]
        if exons_before == exons_after and variants_before == variants_after:
            return _NO_CHANGES
        if (gene, parent_state, state) not in self._changes:
            before = dict(zip(exons_before, variants_before, strict=True))
            after = dict(zip(exons_after, variants_after, strict=True))
            charged_changes: list[ExonChange] = []
            free_changes: list[ExonChange] = []
            for exon in sorted({exon for exon, _ in before.items() ^ after.items()}):
                parent_status, status = self._statuses.item(parent, exon), self._statuses.item(gene, exon)
                is_free = status == _ABSENT or (parent_status == _ABSENT and status == _CONSTITUTIVE)
                certain = exon not in undetermined_before and exon not in undetermined_after
                (free_changes if is_free else charged_changes).append(
                    ExonChange(exon, before.get(exon), after.get(exon), certain)
                )
            self._changes[gene, parent_state, state] = tuple(charged_changes), tuple(free_changes)
        return self._changes[gene, parent_state, state]


def _split_by_row(
    values: NDArray[np.integer], row_indices: NDArray[np.intp], rows: NDArray[np.intp]
) -> list[tuple[int, ...]]:
    """Split `values` into one tuple for each of `rows`, by the sorted `row_indices`."""
    flat, offsets = tuple(values.tolist()), row_indices.searchsorted(rows.ravel(), "right").tolist()
    return [flat[start:stop] for start, stop in pairwise([0, *offsets])]
