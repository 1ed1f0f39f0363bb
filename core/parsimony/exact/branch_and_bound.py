"""LP-based branch and bound (Land & Doig 1960), with diving and best-bound node selection."""

import heapq
import itertools
from collections.abc import Callable, Generator
from typing import Protocol

import numpy as np

from splicewood.array_types import Floats, Ints
from splicewood.jobs import Halt
from splicewood.parsimony.exact.flow_lp import Vertex

type Bounds = dict[int, tuple[float, float]]  # (lower, upper) by edge
type BranchingRule = Callable[[Vertex], int]  # returns the fractional edge to branch on


def select_most_fractional(vertex: Vertex) -> int:
    """Return the edge whose fractional part is closest to 0.5, so that both branches raise the bound."""
    return int(vertex.fractional_edges[np.argmin(np.abs(vertex.flow[vertex.fractional_edges] % 1 - 0.5))])


def select_largest_fraction(vertex: Vertex) -> int:
    """Return the edge with the largest fractional part, which favours finding an incumbent over a proof."""
    return int(vertex.fractional_edges[np.argmax(vertex.flow[vertex.fractional_edges] % 1)])


def select_guided(flow: Ints, vertex: Vertex) -> int:
    """Return the fractional edge furthest below `flow`, so that a dive keeps `flow` feasible where it can."""
    return int(vertex.fractional_edges[np.argmax((flow - vertex.flow)[vertex.fractional_edges])])


class Branchable(Protocol):
    """An LP whose columns (edges) must be integral."""

    lower: Floats
    upper: Floats

    def set_edge_bounds(self, edge: int, lower: float, upper: float) -> None: ...
    def solve(self, cutoff: float) -> Vertex | None: ...
    def compute_cost(self, flow: Ints) -> int: ...


class BranchAndBound:
    """A search over the flows that cost at most `cutoff`, which the caller may lower during iteration.

    It dives by rounding edges up, then resumes at the open node with the lowest bound.
    """

    def __init__(
        self,
        program: Branchable,
        cutoff: float,
        on_node: Callable[[], bool],
        branching_rule: BranchingRule = select_most_fractional,
    ):
        """Initialise the search. `on_node` is called before each LP solve, and returns False to stop."""
        self.program, self.cutoff, self._on_node, self._branching_rule = program, cutoff, on_node, branching_rule
        self.exhausted = False
        self._root_bounds: Bounds = {}

    def iterate_leaves(self, is_leaf: Callable[[Vertex], bool] = lambda _: False) -> Generator[Vertex]:
        """Yield the vertices that are integral or satisfy `is_leaf`, while `program` has their node's bounds."""
        program, sequence_numbers = self.program, itertools.count()
        node: Bounds = {}
        open_nodes: list[tuple[float, int, Bounds]] = []
        try:
            while self._on_node():
                self._apply_bounds(node)
                if vertex := program.solve(self.cutoff):
                    if len(vertex.fractional_edges) and not is_leaf(vertex):
                        edge = self._branching_rule(vertex)
                        floor = vertex.flow[edge] // 1
                        rounded_down = node | {edge: (program.lower[edge], floor)}
                        heapq.heappush(open_nodes, (vertex.bound, next(sequence_numbers), rounded_down))
                        node = node | {edge: (floor + 1, program.upper[edge])}
                        continue
                    if (
                        not len(vertex.fractional_edges)
                        and program.compute_cost(vertex.integral_flow) - vertex.bound > 0.5
                    ):
                        raise Halt("precision limit")
                    yield vertex
                if not open_nodes or open_nodes[0][0] > self.cutoff:
                    self.exhausted = True
                    return
                _, _, node = heapq.heappop(open_nodes)
        finally:
            self._apply_bounds({})

    def find_first_leaf(self) -> Vertex | None:
        """Return the first integral vertex within `cutoff`, or None."""
        leaves = self.iterate_leaves()
        try:
            return next(leaves, None)
        finally:
            leaves.close()

    def _apply_bounds(self, node: Bounds) -> None:
        program = self.program
        for edge in node.keys() - self._root_bounds.keys():
            self._root_bounds[edge] = program.lower[edge], program.upper[edge]
        for edge, bounds in (self._root_bounds | node).items():
            if bounds != (program.lower[edge], program.upper[edge]):
                program.set_edge_bounds(edge, *bounds)
