"""The immutable result of a sweep, and the groups of transcripts that are stable across its grid."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from splicewood.array_types import Ints
from splicewood.family import Family
from splicewood.jobs import StopReason
from splicewood.parsimony.settings import Settings
from splicewood.parsimony.sweeps.grid import Costs, Grid


def compute_common_refinement(partitions: Ints) -> Ints:
    """Return, for each transcript, the first transcript that shares its tree in all `partitions`."""
    first_indices: dict[bytes, int] = {}
    columns = np.ascontiguousarray(partitions.T).view(f"V{partitions.itemsize * len(partitions)}").ravel().tolist()
    return np.array([first_indices.setdefault(column, index) for index, column in enumerate(columns)], np.int32)


def find_stable_groups(refinements: Mapping[int, Ints]) -> tuple[Group, ...]:
    """Return the groups of each cell's common refinement, and those common to all cells."""
    partition_cells = defaultdict(list)
    for cell, labels in refinements.items():
        partition_cells[labels.tobytes()].append(cell)
    if not partition_cells:
        return ()
    partitions = np.array([refinements[cells[0]] for cells in partition_cells.values()])
    groups = sorted(
        {group for labels in (*partitions, compute_common_refinement(partitions)) for group in _list_blocks(labels)}
    )
    if not groups:
        return ()
    leaves, sizes = np.fromiter(chain.from_iterable(groups), np.int32), np.array(list(map(len, groups)))
    starts = np.cumsum(sizes) - sizes
    first_leaves = np.repeat(leaves[starts], sizes)
    is_intact = np.zeros((len(groups), max(refinements) + 1), bool)
    for labels, cells in zip(partitions, partition_cells.values(), strict=True):
        is_intact[:, cells] = np.logical_and.reduceat(labels[leaves] == labels[first_leaves], starts)[:, None]
    unsorted_groups = (
        Group(group, tuple(np.flatnonzero(row).tolist())) for group, row in zip(groups, is_intact, strict=True)
    )
    return tuple(sorted(unsorted_groups, key=lambda group: (-len(group.holds_in), -len(group.leaves))))


def _list_blocks(labels: Ints) -> list[tuple[int, ...]]:
    members = defaultdict(list)
    for transcript, label in enumerate(labels.tolist()):
        members[label].append(transcript)
    return [tuple(block) for block in members.values() if len(block) > 1]


CellStatus = Literal["optimal", "not proven", "no forest", "not solved"]


class Span(NamedTuple):
    """The minimum and maximum over the forests of a cell."""

    least: int
    most: int


@dataclass(frozen=True, slots=True)
class Cell:
    """The forests of minimum cost at one grid point. Fields after `status` are None or 0 if there is no forest."""

    costs: Costs
    status: CellStatus
    cost: float | None = None
    lower_bound: float | None = None
    forest_count: int | None = None  # the number of optimal forests, where it is known
    listed: int = 0  # the number of forests from which the spans and groups are computed
    trees: Span | None = None
    ancestral: Span | None = None  # transcripts of the root gene
    forced_links: frozenset[int] | None = None  # as in Proof

    @property
    def complete(self) -> bool:
        """Whether every optimal forest was enumerated."""
        return self.forest_count == self.listed


@dataclass(frozen=True, slots=True)
class Group:
    """Transcripts that, in some cell, share a tree in every listed forest."""

    leaves: tuple[int, ...]  # ascending
    holds_in: tuple[int, ...]  # all such cells; their tree may have more leaves there


@dataclass(frozen=True)
class Sweep:
    """`cells` are in the order of `grid.points`. The costs in `settings` are unused."""

    family: Family
    settings: Settings
    grid: Grid
    cells: tuple[Cell, ...]
    groups: tuple[Group, ...]  # by descending cell count, then by descending size
    solves: int  # the number of solved cells; concavity determined the others
    stopped: StopReason | None
    seconds: float

    @cached_property
    def cells_with_forests(self) -> int:
        """The number of cells with a forest."""
        return sum(cell.listed > 0 for cell in self.cells)

    def get_forced_cells(self, group: Group) -> list[int]:
        """Return the cells of `group.holds_in` in which a forced link joins its transcripts."""
        candidates = [cell for cell in group.holds_in if self.cells[cell].forced_links]
        if not candidates:
            return []
        parents, genes = self.family.tree.parents, set[int]()
        for leaf in group.leaves:
            gene = self.family.transcripts[leaf].gene
            while gene >= 0 and gene not in genes:
                genes.add(gene)
                gene = parents[gene]
        child_counts = Counter(map(parents.__getitem__, genes))
        linked_genes = {gene for gene in genes if child_counts[parents[gene]] > 1}
        return [cell for cell in candidates if not linked_genes.isdisjoint(self.cells[cell].forced_links or ())]
