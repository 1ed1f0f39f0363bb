"""The master problem: a flow LP in which each transcript supplies one unit, and states conserve flow."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from splicewood.array_types import NO_INDEX, Floats, Ints
from splicewood.jobs import Job
from splicewood.parsimony.exact.edges import CHANGES, DEATHS, LEFT, OUT, ROWS, SIGNS, sort_topologically
from splicewood.parsimony.exact.integer_costs import IntegerCosts
from splicewood.parsimony.exact.linear_program import Simplex
from splicewood.pyx.flow_decomposition import FlowDecomposition
from splicewood.pyx.network import Network

INTEGRALITY_TOLERANCE = 1e-6  # maximum distance of an integral flow from an integer


def bound_rounding_error(value: float) -> float:
    """Return an upper bound on the floating-point error of a sum of magnitude `value`."""
    return 1e-7 + 1e-14 * abs(value)


def round_duals(duals: Floats) -> Floats:
    """Round `duals` to multiples of 1/1024, so that their sums are exact."""
    return np.round(duals * 1024) / 1024


@dataclass(frozen=True)
class Vertex:
    """An LP solution. `bound` is recomputed from the duals, so it is valid regardless of HiGHS's tolerances."""

    flow: Floats
    duals: Floats
    reduced_costs: Floats
    bound: float

    @cached_property
    def fractional_edges(self) -> Ints:
        """The indices of the edges with fractional flow."""
        return np.flatnonzero(np.abs(self.flow - self.flow.round()) > INTEGRALITY_TOLERANCE).astype(np.int32)

    @cached_property
    def integral_flow(self) -> Ints:
        """The flow as integers; valid if `fractional_edges` is empty."""
        return self.flow.round().astype(np.int32)


class FlowLP:
    """The restricted master problem. `lower` and `upper` bound the edges, and `supply` is the right-hand side."""

    def __init__(
        self, network: Network, event_costs: IntegerCosts, link: bool, job: Job, initial_duals: Floats | None = None
    ):
        """Build the LP of `network`. Costs are shifted so that the simplex method starts at `initial_duals`."""
        self.network, self.event_costs, self.job = network, event_costs, job
        self.transcript_count = network.encoding.transcript_count
        self.link_rows = slice(self.transcript_count, self.transcript_count + network.encoding.link_count)
        self.simplex = Simplex(job)
        self.supply = np.ones(self.link_rows.stop)
        self.supply[self.link_rows] = link
        row_upper = self.supply.copy()
        row_upper[self.link_rows] = math.inf
        self.simplex.add_rows(self.supply, row_upper)
        self.edges = network.get_edges(len(network))
        self.costs, self.lower, self.upper = np.zeros(0), np.zeros(0), np.zeros(0)
        # Subtracting multiples of equality rows from the costs gives an equivalent LP. Link rows are inequalities.
        self._shift = np.zeros(self.link_rows.stop) if initial_duals is None else initial_duals.copy()
        self._shift[self.link_rows] = 0
        self.add_new_columns()

    @property
    def links_required(self) -> bool:
        """Whether the link rule is enforced."""
        return bool(self.supply[self.link_rows].any())

    def add_new_columns(self) -> bool:
        """Add the network's new states and edges to the LP. Return False if there are none."""
        edges = self.network.get_edges(len(self.edges))
        if not len(edges):
            return False
        state_supply = np.zeros(self.network.row_count - len(self.supply))
        birth, death, change = map(float, self.event_costs.as_tuple)
        costs = birth * (edges[:, OUT] == NO_INDEX) + death * edges[:, DEATHS] + change * edges[:, CHANGES]
        lower, upper = np.zeros(len(edges)), np.full(len(edges), math.inf)
        self.simplex.add_rows(state_supply, state_supply)
        self._shift = np.append(self._shift, np.zeros(self.network.row_count - len(self._shift)))
        self.simplex.add_columns(costs - _sum_edge_duals(edges, self._shift), lower, upper, edges[:, ROWS], SIGNS)
        self.supply = np.append(self.supply, state_supply)
        self.edges = np.concatenate([self.edges, edges])
        self.costs = np.append(self.costs, costs)
        self.lower, self.upper = np.append(self.lower, lower), np.append(self.upper, upper)
        return True

    def set_edge_bounds(self, edge: int, lower: float, upper: float) -> None:
        """Set the bounds of `edge`."""
        self.lower[edge], self.upper[edge] = lower, upper
        self.simplex.set_column_bounds(edge, lower, upper)

    def require_links(self, links: Iterable[int], required: bool) -> None:
        """Enable or disable the link rule for `links`."""
        for link in links:
            self.supply[self.link_rows.start + link] = required
            self.simplex.set_row_bounds(self.link_rows.start + link, float(required), math.inf)

    def solve(self, cutoff: float = math.inf) -> Vertex | None:
        """Return the optimal vertex, or None if no feasible flow costs at most `cutoff`."""
        for limit in (cutoff + 0.01 - self._shift[: self.transcript_count].sum(), math.inf):
            if (solution := self.simplex.solve(limit)) is None:
                return None
            vertex = self._build_vertex(solution.values, solution.duals + self._shift)
            if solution.optimal or vertex.bound > cutoff:
                break
        return vertex if vertex.bound <= cutoff else None

    def _build_vertex(self, flow: Floats, duals: Floats) -> Vertex:
        duals[self.link_rows] = np.maximum(duals[self.link_rows], 0)
        reduced_costs = self.costs - _sum_edge_duals(self.edges, duals)
        minimising_flow = np.where(reduced_costs > 0, self.lower, np.minimum(self.upper, self.transcript_count))
        bound = float((duals * self.supply).sum() + (reduced_costs * minimising_flow).sum())
        return Vertex(flow, duals, reduced_costs, bound - bound_rounding_error(bound))

    def compute_cost(self, flow: Ints) -> int:
        """Return the cost of the integral `flow`."""
        return round(float((self.costs * flow).sum()))

    def decompose_flow(self, flow: Ints) -> Ints:
        """Return one forest of the integral `flow`, as the first transcript of each transcript's tree."""
        used_edges = np.flatnonzero(flow)
        used_edges = used_edges[sort_topologically(self.edges[used_edges], self.network.get_steps())]
        forest: Ints = FlowDecomposition(
            self.edges[used_edges], self.transcript_count, len(self.supply)
        ).sample_forests(flow[None, used_edges], 0)[0]
        return forest


def _sum_edge_duals(edges: Ints, duals: Floats) -> Floats:
    sums: Floats = np.einsum("ij,j->i", np.concatenate([duals, [0]])[edges[:, ROWS]], SIGNS)
    return sums


def compute_flow(network: Network, forest: Ints) -> Ints:
    """Return the flow of `forest` in `network`, which must contain all its trees."""
    edges, transcript_count = network.get_edges(0), network.encoding.transcript_count
    # For each row, and each tree that reaches it: the maximum leaf count, and the edge that attains it.
    best_edges: list[dict[int, tuple[int, int]]] = [{tree: (1, NO_INDEX)} for tree in forest.tolist()]
    best_edges += [{} for _ in range(network.row_count + 1 - len(best_edges))]  # NO_INDEX: terminated trees
    endpoints = edges[:, LEFT : OUT + 1].tolist()
    for edge in sort_topologically(edges, network.get_steps()).tolist():
        left, right, out = endpoints[edge]
        first, out_edges = best_edges[max(left, right)], best_edges[out]
        second = None if left == NO_INDEX or right == NO_INDEX else best_edges[min(left, right)]
        for tree in first if second is None else first.keys() & second.keys():
            leaf_count = first[tree][0] + (second[tree][0] if second else 0)
            if tree not in out_edges or leaf_count > out_edges[tree][0]:
                out_edges[tree] = leaf_count, edge

    flow = np.zeros(len(endpoints), np.int32)
    pending = [(tree, edge) for tree, (_, edge) in best_edges[NO_INDEX].items()]
    for tree, edge in pending:
        flow[edge] += 1
        pending += [(tree, best_edges[row][tree][1]) for row in endpoints[edge][:OUT] if row >= transcript_count]
    return flow
