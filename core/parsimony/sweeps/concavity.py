"""The outcome of one grid cell, and the cells that concavity determines without a solve.

The least cost is concave in the three costs. So if a forest is optimal at two points, the optimal forests between them
are exactly those that are optimal at both. That holds with and without the link rule.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle

import numpy as np
from numpy.typing import NDArray

from splicewood.array_types import Ints
from splicewood.parsimony.exact.forced_links import UNCHECKED, LinkCheck, Witness
from splicewood.parsimony.exact.integer_costs import IntegerCosts
from splicewood.parsimony.result import Result
from splicewood.parsimony.settings import COST_SCALE
from splicewood.parsimony.sweeps.grid import Grid

type Counts = NDArray[np.int64]
_MAX_RETAINED_TRANSCRIPTS = 50_000  # transcripts, over the forests of one cell


@dataclass(frozen=True)
class Outcome:
    """Forests of one cost."""

    forests: Ints  # (forests, transcripts) of tree labels
    events: Counts  # (forests, 3): the charged births, deaths and changes
    tree_counts: Counts
    ancestral_counts: Counts  # transcripts of the root gene
    lower_bound: float | None  # None if the forests are proven optimal
    forest_count: int | None  # of optimal forests, if it is known
    link_check: LinkCheck = UNCHECKED

    @classmethod
    def from_result(cls, result: Result) -> Outcome:
        """Return the outcome of a full inference."""
        solutions, root = result.solutions, result.family.tree.root
        return cls(
            np.array([result.tree_of(solution) for solution in range(len(solutions))]),
            np.array([(forest.births, forest.deaths, forest.changes) for forest in solutions]),
            np.array([len(forest.trees) for forest in solutions]),
            np.array([sum(result.trees[tree].root == root for tree in forest.trees) for forest in solutions]),
            None if result.optimal else result.lower_bound,
            result.proof.forest_count,
            LinkCheck(result.proof.forced_links, not result.settings.link),
        )

    @property
    def complete(self) -> bool:
        """Whether `forests` has every optimal forest."""
        return self.forest_count == len(self.forests)

    @cached_property
    def event_counts(self) -> frozenset[tuple[int, ...]]:
        """The distinct rows of `events`."""
        return frozenset(map(tuple, self.events.tolist()))

    @cached_property
    def witnesses(self) -> tuple[Witness, ...]:
        """Some optimal forests without the link rule."""
        if self.link_check.is_redundant:
            return tuple(Witness(events, frozenset()) for events in self.event_counts)
        return self.link_check.witnesses

    def compact(self) -> Outcome:
        """Return a copy to retain, without its forests unless they are few and can determine other cells."""
        if self.complete and self.forests.size <= _MAX_RETAINED_TRANSCRIPTS:
            return self
        return replace(self, forests=self.forests[:0].copy(), forest_count=None)

    def select_cheapest(self, integer_costs: IntegerCosts) -> Outcome:
        """Return the subset of forests with minimum cost at `integer_costs`, as a complete outcome."""
        costs = self.events @ integer_costs.as_tuple
        if (is_cheapest := costs == costs.min()).all():
            return self
        columns = {
            name: getattr(self, name)[is_cheapest] for name in ("forests", "events", "tree_counts", "ancestral_counts")
        }
        return replace(self, **columns, forest_count=int(is_cheapest.sum()))


type GridIndex = tuple[int, ...]  # along the three axes
_DIAGONALS = (1, 1, 0), (1, -1, 0), (1, 0, 1), (1, 0, -1), (0, 1, 1), (0, 1, -1)


def order_grid_cells(grid: Grid) -> list[GridIndex]:
    """Return an order in which consecutive cells are close, and most cells follow a neighbour on each side."""
    grid_indices: list[GridIndex] = [()]
    for axis in grid.axes:
        last = len(axis) - 1
        steps = sorted(range(len(axis)), key=lambda step: step + 1.5 * (step % 2 and step < last))
        directions = cycle([steps, [last - step for step in steps]])
        grid_indices = [
            (*grid_index, step)
            for grid_index, direction in zip(grid_indices, directions, strict=False)
            for step in direction
        ]
    return grid_indices


def find_superset(grid_index: GridIndex, grid: Grid, solved: Mapping[GridIndex, Outcome]) -> Outcome | None:
    """Return an outcome that provably contains every optimal forest at `grid_index`, or None."""
    for ends, event in _iterate_segments(grid_index, grid, solved):
        outcomes = [solved[end] for end in ends]
        common_counts = frozenset.intersection(*(outcome.event_counts for outcome in outcomes))
        if any(event is None or counts[event] == 0 for counts in common_counts):
            for outcome in outcomes:
                if outcome.complete:
                    return outcome
    return None


def deduce_link_check(grid_index: GridIndex, grid: Grid, solved: Mapping[GridIndex, Outcome]) -> LinkCheck | None:
    """Return the link check at `grid_index` if its neighbours determine it, or else None.

    A link that is forced at an end of a segment is forced within it. Every other link needs a witness.
    """
    for ends, event in _iterate_segments(grid_index, grid, solved):
        outcomes = [solved[end] for end in ends]
        points = [[axis[position] for axis, position in zip(grid.axes, end, strict=True)] for end in ends]
        # Changes are not counted where they are free.
        if not all(
            outcome.witnesses and 0 < point[2] < math.inf for outcome, point in zip(outcomes, points, strict=True)
        ):
            continue
        witnesses = {w for outcome in outcomes for w in outcome.witnesses if event is None or w.events[event] == 0}
        for outcome, point in zip(outcomes, points, strict=True):
            minimum = _compute_scaled_cost(outcome.witnesses[0], point)
            witnesses = {witness for witness in witnesses if _compute_scaled_cost(witness, point) == minimum}
        forced_links = frozenset[int]().union(*(outcome.link_check.forced_links or () for outcome in outcomes))
        unlinked_sets = [witness.unlinked_genes for witness in witnesses]
        if witnesses and frozenset.intersection(*unlinked_sets) == forced_links:
            return LinkCheck(forced_links, not all(unlinked_sets), tuple(witnesses))
    return None


def _compute_scaled_cost(witness: Witness, costs: Sequence[float]) -> int:
    return sum(count * round(cost * COST_SCALE) for count, cost in zip(witness.events, costs, strict=True))


def _iterate_segments(
    grid_index: GridIndex, grid: Grid, solved: Mapping[GridIndex, Outcome]
) -> Iterator[tuple[Sequence[GridIndex], int | None]]:
    """Yield (ends, None) for segments through `grid_index` whose ends are proven, and ([start], event) for rays.

    Along a ray, the cost of `event` rises. A forest without that event keeps its cost, and the minimum cannot decrease.
    """

    def is_proven(index: GridIndex) -> bool:
        return index in solved and solved[index].lower_bound is None

    def find_nearest(event: int, steps: range) -> GridIndex | None:
        return next(filter(is_proven, ((*grid_index[:event], step, *grid_index[event + 1 :]) for step in steps)), None)

    for event, axis in enumerate(grid.axes):
        if start := find_nearest(event, range(grid_index[event] - 1, -1, -1)):
            if axis[grid_index[event]] < math.inf:
                yield [start], event
            if end := find_nearest(event, range(grid_index[event] + 1, len(axis))):
                yield [start, end], None
    for step in _DIAGONALS:
        ends = [
            tuple(position + sign * offset for position, offset in zip(grid_index, step, strict=True))
            for sign in (1, -1)
        ]
        if all(map(is_proven, ends)) and _is_midpoint(grid_index, ends, grid):
            yield ends, None


def _is_midpoint(grid_index: GridIndex, ends: Sequence[GridIndex], grid: Grid) -> bool:
    """Return whether the costs at `grid_index` are the midpoint of those at `ends`; exact for three decimals."""
    triples = (
        [axis[position] for position in steps] for axis, *steps in zip(grid.axes, grid_index, *ends, strict=True)
    )
    return all(
        middle == first == second or abs(first + second - 2 * middle) < 1e-4 for middle, first, second in triples
    )
