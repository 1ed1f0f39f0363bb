"""The optimal face of the flow LP, and its integral points as a product of independent components."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from splicewood.array_types import NO_INDEX, Floats, Ints
from splicewood.parsimony.exact.edges import OUT, ROWS, SIGNS, compute_row_sums, sort_topologically
from splicewood.parsimony.exact.flow_lp import FlowLP, Vertex
from splicewood.parsimony.exact.linear_program import Simplex
from splicewood.pyx.flow_decomposition import FlowDecomposition
from splicewood.pyx.lattice import Lattice

PRESOLVE_EDGES = 300  # presolve is slower than a direct solve below this size


@dataclass(frozen=True, slots=True)
class Face:
    """The support of a face in topological order, with one integral flow on it."""

    edges: Ints
    flow: Ints
    lattice: Lattice


def compute_optimal_face(program: FlowLP, vertex: Vertex, flow: Ints) -> Face:
    """Return the face of the feasible flows that cost as much as `flow`, which `vertex` must prove optimal."""
    gap = program.compute_cost(flow) - vertex.bound
    slack = compute_row_sums(program.edges, flow, len(program.supply)) - program.supply.astype(np.int32)
    may_increase = np.zeros(len(slack), bool)
    may_increase[program.link_rows] = vertex.duals[program.link_rows] <= gap
    is_free = (np.abs(vertex.reduced_costs) <= gap) & (program.lower < program.upper)
    simplex = Simplex(program.job, presolve=bool(is_free.sum() > PRESOLVE_EDGES))
    simplex.add_rows(np.where(slack > 0, -math.inf, 0), np.where(may_increase, math.inf, 0))
    is_free[_find_fixed_edges(simplex, program, flow, is_free)] = False

    support = np.flatnonzero(is_free | (flow > 0))
    support = support[sort_topologically(program.edges[support], program.network.get_steps())]
    lower = np.where(is_free, program.lower, flow)[support].astype(np.int32)
    upper = np.where(is_free, np.minimum(program.upper, program.transcript_count), flow)[support].astype(np.int32)
    edges, flow = program.edges[support], flow[support]
    lattice = Lattice(
        edges[:, ROWS],
        flow.tolist(),
        lower.tolist(),
        upper.tolist(),
        slack.tolist(),
        may_increase.tolist(),
        program.job,
    )
    return Face(edges, flow, lattice)


def _find_fixed_edges(simplex: Simplex, program: FlowLP, flow: Ints, is_free: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Return the edges fixed at their lower bound on the whole face.

    Feasible directions form a cone, so a single direction increases every other such edge by at least 1.
    """
    columns, at_lower_bound = np.flatnonzero(is_free), np.flatnonzero(is_free & (flow == program.lower))
    if not len(at_lower_bound):
        return at_lower_bound
    direction_lower = np.where(flow > program.lower, -math.inf, 0)[columns]
    direction_upper = np.where(flow < program.upper, math.inf, 0)[columns]
    ones = np.ones(len(at_lower_bound))
    simplex.add_columns(-ones, 0 * ones, ones, program.edges[at_lower_bound, ROWS], SIGNS)
    simplex.add_columns(np.zeros(len(columns)), direction_lower, direction_upper, program.edges[columns, ROWS], SIGNS)
    solution = simplex.solve()
    assert solution is not None, "the zero direction is always feasible"
    return at_lower_bound[solution.values[: len(at_lower_bound)] < 0.5]


MIN_POINTS = 2000  # a component with at most this many flows is enumerated, and so sampled uniformly
ENUMERATION_MOVES = 500  # per point of a component
SAMPLING_MOVES = 20  # per point, once the forests are too many to enumerate; affects only the uniformity of samples
MOVES_PER_COLUMN = 3  # thinning of a random walk, if the budget allows
BURN_IN = 30  # initial points of a random walk that are discarded


@dataclass(frozen=True, slots=True)
class Component:
    """A connected component of non-fixed edges, with its flows and their relative numbers of forests."""

    columns: Ints
    flows: Ints
    weights: list[int]
    is_complete: bool  # `flows` holds every flow of the component


class Region:
    """The forests of a face. `count` is their number if `is_count_exact`, and otherwise a lower bound."""

    def __init__(self, face: Face, transcript_count: int, row_count: int, max_forest_count: int):
        self._face = face
        self._decomposition = FlowDecomposition(face.edges, transcript_count, row_count)
        self._inflow = np.bincount(face.edges[:, OUT] + 1, face.flow, row_count + 1)[1:].astype(np.int64)
        self.count = _multiply_factorials(self._inflow[None])[0] // _multiply_factorials(face.flow[None])[0]
        self._components: list[Component] = []
        self.is_count_exact, self._burn_in = True, BURN_IN
        max_points = max(MIN_POINTS, max_forest_count + 1)
        for columns in face.lattice.find_components():
            moves_per_point = (
                ENUMERATION_MOVES if self.is_count_exact and self.count <= max_forest_count else SAMPLING_MOVES
            )
            flows, is_complete = face.lattice.enumerate_points(columns, max_points, max_points * moves_per_point)
            if len(flows) > 1 or not is_complete:
                self._components.append(
                    component := Component(columns, flows, self._compute_weights(columns, flows), is_complete)
                )
                self.count = self.count * sum(component.weights) // component.weights[0]
                self.is_count_exact &= is_complete

    def enumerate_forests(self) -> Ints:
        """Return all `count` forests."""
        sizes = [len(component.flows) for component in self._components]
        flows = np.tile(self._face.flow, (math.prod(sizes), 1))
        for component, flow_indices in zip(
            self._components, np.indices(sizes).reshape(len(sizes), len(flows)), strict=True
        ):
            flows[:, component.columns] = component.flows[flow_indices]
        return self._decomposition.enumerate_forests(flows, self.count)

    def sample_forests(self, sample_count: int, move_count: int, rng: np.random.Generator) -> Ints:
        """Sample `sample_count` forests with replacement, using about `move_count` random-walk moves for each.

        Complete components are sampled uniformly, and the others by a random walk.
        """
        burn_in, self._burn_in = self._burn_in, 0
        walk_column_count = sum(len(component.columns) for component in self._components if not component.is_complete)
        flows = np.tile(self._face.flow, (sample_count, 1))
        for component in self._components:
            if component.is_complete:
                flows[:, component.columns] = component.flows[
                    rng.choice(len(component.flows), sample_count, p=normalise_weights(component.weights))
                ]
            else:
                thinning = math.ceil(len(component.columns) * min(MOVES_PER_COLUMN, move_count / walk_column_count))
                points = self._face.lattice.sample_points(
                    component.columns, burn_in + sample_count, thinning, int(rng.integers(2**63))
                )
                flows[:, component.columns] = points[burn_in:]
        return self._decomposition.sample_forests(flows, int(rng.integers(2**63)))

    def _compute_weights(self, columns: Ints, flows: Ints) -> list[int]:
        out_rows = self._face.edges[columns, OUT]
        in_edges = np.flatnonzero(out_rows != NO_INDEX)
        in_edges = in_edges[np.argsort(out_rows[in_edges], kind="stable")]
        states, starts = np.unique(out_rows[in_edges], return_index=True)
        inflows = self._inflow[states] + np.add.reduceat((flows - flows[0])[:, in_edges], starts, axis=1)
        state_permutations, edge_permutations = _multiply_factorials(inflows), _multiply_factorials(flows)
        scale = math.lcm(*set(edge_permutations))
        return [
            numerator * (scale // denominator)
            for numerator, denominator in zip(state_permutations, edge_permutations, strict=True)
        ]


def normalise_weights(weights: list[int]) -> Floats:
    """Return probabilities proportional to `weights`, which may exceed the range of a float."""
    total = sum(weights)
    return np.array([weight / total for weight in weights])


def _multiply_factorials(table: NDArray[np.integer]) -> list[int]:
    """Return the product of the factorials of each row of `table`."""
    products = [1] * len(table)
    for value in range(2, int(table.max(initial=0)) + 1):
        powers = (table >= value).sum(axis=1).tolist()
        products = [product * value**power for product, power in zip(products, powers, strict=True)]
    return products
