"""Enumeration and sampling of the optimal forests."""

from functools import cache

import numpy as np

from splicewood.array_types import Ints
from splicewood.parsimony.exact.branch_and_bound import BranchAndBound, select_guided, select_most_fractional
from splicewood.parsimony.exact.column_generation import build_gap_lp, enumerate_columns
from splicewood.parsimony.exact.edges import ROWS, compute_row_sums, sort_topologically
from splicewood.parsimony.exact.flow_lp import Vertex, bound_rounding_error, compute_flow
from splicewood.parsimony.exact.optimal_face import Face, Region, compute_optimal_face, normalise_weights
from splicewood.parsimony.exact.optimum import Optimum
from splicewood.pyx.lattice import Lattice

MAX_EDGES = 400  # limit of the fast path; affects only the running time
_GAP_TOLERANCE = 1e-5  # summed over MAX_EDGES edges, this is below one cost unit


def find_single_region(optimum: Optimum, max_forest_count: int) -> Region | None:
    """Return the single region of ties if the LP is small and has no duality gap, or else None.

    By complementary slackness, ties use only trees of zero reduced cost, and each link with a positive dual once.
    """
    master, certificate = optimum.master, optimum.certificate
    gap = optimum.cost - certificate.bound + 2 * certificate.violation_bound
    if gap > _GAP_TOLERANCE or master.transcript_count > MAX_EDGES // 2:
        return None
    network = enumerate_columns(master, certificate, optimum.cost)
    if len(network) > MAX_EDGES:
        return None
    edges = network.get_edges(0)
    order = sort_topologically(edges, network.get_steps())
    edges, flow = edges[order], compute_flow(network, optimum.forest)[order]
    slack, may_increase = np.zeros(network.row_count, np.int32), np.zeros(network.row_count, bool)
    slack[master.link_rows] = compute_row_sums(edges, flow, network.row_count)[master.link_rows] - master.links_required
    may_increase[master.link_rows] = certificate.duals[master.link_rows] <= gap
    upper = np.full(len(edges), master.transcript_count)
    # Every network contains the singleton edges, regardless of their reduced costs.
    upper[: master.transcript_count][master.event_costs.birth - certificate.duals[: master.transcript_count] > gap] = 0
    bounds = [0] * len(edges), upper[order].tolist()
    lattice = Lattice(edges[:, ROWS], flow.tolist(), *bounds, slack.tolist(), may_increase.tolist(), master.job)
    return Region(Face(edges, flow, lattice), master.transcript_count, network.row_count, max_forest_count)


ENUMERATION_WORK_LIMIT = 5_000_000  # in the job's work units
SAMPLING_WORK_LIMIT = 150_000  # once the ties are known to be too many to enumerate
MAX_DRAWS = 8  # per requested forest, since samples may repeat
BATCH_TRANSCRIPTS = 300_000  # per batch of samples
WALK_MOVES = 1200  # per sampled forest


class Ties:
    """The optimal forests, partitioned by branching into regions, each the optimal face of a node's LP."""

    def __init__(self, optimum: Optimum, max_forest_count: int):
        self._optimum, self._max_forest_count = optimum, max_forest_count
        self._regions: list[Region] = []
        self._exhausted = False

    @property
    def count(self) -> int | None:
        """The number of optimal forests, or None if unknown."""
        return self._known_count if self._exhausted and self._is_count_exact else None

    @property
    def _is_count_exact(self) -> bool:
        return all(region.is_count_exact for region in self._regions)

    @property
    def _known_count(self) -> int:
        return sum(region.count for region in self._regions)

    def find_regions(self) -> None:
        """Find the regions. Those found before a `Halt` are retained."""
        if (region := find_single_region(self._optimum, self._max_forest_count)) and region.is_count_exact:
            self._regions, self._exhausted = [region], True
        else:
            self._run_branch_and_bound()

    def _run_branch_and_bound(self) -> None:
        optimum, cost = self._optimum, self._optimum.cost
        program = build_gap_lp(optimum.master, optimum.certificate, cost)
        job, initial_work = program.job, program.job.work_units
        get_incumbent_flow = cache(lambda: compute_flow(program.network, optimum.forest))

        def should_continue() -> bool:
            work_limit = (
                ENUMERATION_WORK_LIMIT
                if self._is_count_exact and self._known_count <= self._max_forest_count
                else SAMPLING_WORK_LIMIT
            )
            return not self._regions or job.work_units - initial_work < work_limit

        def is_tight(vertex: Vertex) -> bool:
            return cost - vertex.bound < 1e-4 + 2 * bound_rounding_error(cost)

        def select_edge(vertex: Vertex) -> int:
            # Finding an optimal forest can dominate the running time, so branch towards the incumbent first.
            return select_most_fractional(vertex) if self._regions else select_guided(get_incumbent_flow(), vertex)

        search = BranchAndBound(program, cost, should_continue, select_edge)
        for vertex in search.iterate_leaves(is_tight):
            if not len(vertex.fractional_edges):
                flow = vertex.integral_flow
            elif ((program.lower <= get_incumbent_flow()) & (get_incumbent_flow() <= program.upper)).all():
                flow = get_incumbent_flow()
            elif leaf := (dive := BranchAndBound(program, cost, should_continue)).find_first_leaf():
                flow = leaf.integral_flow
            elif dive.exhausted:
                continue
            else:
                return
            face = compute_optimal_face(program, vertex, flow)
            self._regions.append(Region(face, program.transcript_count, len(program.supply), self._max_forest_count))
            job.raise_if_stopped()
        self._exhausted = search.exhausted

    def select_forests(self) -> Ints:
        """Return up to `max_forest_count` distinct optimal forests, as (forests, transcripts)."""
        if not self._regions:
            return self._optimum.forest[None]
        if not self._is_count_exact or self._known_count > 3 * self._max_forest_count:
            return self._sample_forests()
        forests = np.concatenate([region.enumerate_forests() for region in self._regions])
        if len(forests) > self._max_forest_count:
            forests = forests[np.random.default_rng(0).permutation(len(forests))[: self._max_forest_count]]
        return forests

    def _sample_forests(self) -> Ints:
        master, rng, distinct = self._optimum.master, np.random.default_rng(0), dict[bytes, None]()
        probabilities = normalise_weights([region.count for region in self._regions])
        batch_size = min(self._max_forest_count, 1 + BATCH_TRANSCRIPTS // master.transcript_count)
        for sampled_count in range(0, MAX_DRAWS * self._max_forest_count, batch_size):
            region_counts = zip(self._regions, rng.multinomial(batch_size, probabilities).tolist(), strict=True)
            move_count = WALK_MOVES if sampled_count < self._max_forest_count else WALK_MOVES // MAX_DRAWS
            samples = np.concatenate(
                [
                    region.sample_forests(sample_count, move_count, rng)
                    for region, sample_count in region_counts
                    if sample_count
                ]
            )
            distinct.update(dict.fromkeys(samples[row].tobytes() for row in rng.permutation(batch_size)))
            if len(distinct) >= self._max_forest_count or master.job.stop_reason:
                break
        selected = list(distinct)[: self._max_forest_count]
        return np.frombuffer(b"".join(selected), np.int32).reshape(len(selected), -1)
