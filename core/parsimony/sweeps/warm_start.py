"""Repeated solves of one family, each warm-started from the previous network and duals."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from splicewood.array_types import Ints
from splicewood.family import Family
from splicewood.forests.arrays import FamilyArrays
from splicewood.forests.branches import GENE
from splicewood.jobs import Job
from splicewood.parsimony.exact.flow_lp import FlowLP, round_duals
from splicewood.parsimony.exact.forced_links import LinkCheck
from splicewood.parsimony.exact.initialisation import initialise_optimum
from splicewood.parsimony.exact.integer_costs import IntegerCosts
from splicewood.parsimony.exact.optimum import Optimum
from splicewood.parsimony.inference import solve_exactly
from splicewood.parsimony.settings import Settings
from splicewood.parsimony.sweeps.concavity import Outcome
from splicewood.pyx.histories import Histories

# Beyond either limit, a cold start is faster.
MAX_GROWTH = 1.6  # of the network
MAX_STEP, MAX_STEP_IF_SMALL = 0.3, 0.6  # L1 distance between two cost vectors, each normalised to sum to 1
SMALL_TRANSCRIPT_COUNT = 200  # transcripts


class WarmSolver:
    """Solves the basic model, without ranking the forests or reconstructing their histories."""

    def __init__(self, family: Family, statuses: NDArray[np.uint8], job: Job):
        self._family, self._job = family, job
        self._arrays, self._statuses = FamilyArrays(family), statuses
        self._encoding, self._encoding_without_exons = (
            self._arrays.encode(statuses, with_exons=flag) for flag in (True, False)
        )
        self._previous: Optimum | None = None
        self._max_edge_count = 0.0  # edges
        self._max_step = MAX_STEP_IF_SMALL if len(family.transcripts) <= SMALL_TRANSCRIPT_COUNT else MAX_STEP

    def solve(self, settings: Settings, link_check: LinkCheck | None) -> Outcome:
        """Return the outcome at `settings`, checking its links unless `link_check` is given. Raise as `infer` does."""
        integer_costs = IntegerCosts.from_settings(settings, self._family)
        optimum = self._initialise(integer_costs, settings.link)
        max_forest_count = settings.get_max_forest_count(len(self._family.transcripts))
        solution = solve_exactly(optimum, max_forest_count, link_check is None)
        self._previous, bound = (optimum, None) if optimum.proven else (None, integer_costs.to_cost(optimum.bound))
        return replace(
            self._make_outcome(solution.forests, bound, solution.forest_count),
            link_check=link_check or solution.link_check,
        )

    def _initialise(self, integer_costs: IntegerCosts, link: bool) -> Optimum:
        previous, self._previous = self._previous, None
        if (
            previous
            and _compute_cost_distance(integer_costs, previous.master.event_costs) <= self._max_step
            and len(previous.master.edges) < self._max_edge_count
        ):
            initial_duals = (
                previous.certificate.duals * previous.master.event_costs.thousandths / integer_costs.thousandths
            )
            master = FlowLP(previous.master.network, integer_costs, link, self._job, round_duals(initial_duals))
            return Optimum(master, previous.forest, lambda _: None)
        encoding = self._encoding if integer_costs.change else self._encoding_without_exons
        optimum = initialise_optimum(self._arrays, self._statuses, integer_costs, link, self._job, encoding=encoding)
        self._max_edge_count = MAX_GROWTH * len(optimum.master.edges)
        return optimum

    def _make_outcome(self, forests: Ints, bound: float | None, forest_count: int | None) -> Outcome:
        histories = Histories(self._encoding)
        forest_roots = [histories.add_forest(forest)[0] for forest in forests]
        roots, tree_counts = np.concatenate(forest_roots), np.array(list(map(len, forest_roots)))
        is_at_root = histories.get_clades()[roots, GENE] == self._family.tree.root
        sums = np.add.reduceat(
            np.column_stack([histories.count_events(roots), is_at_root]), np.cumsum(tree_counts) - tree_counts
        )
        return Outcome(
            forests, np.column_stack([tree_counts, sums[:, :2]]), tree_counts, sums[:, 2], bound, forest_count
        )


def _compute_cost_distance(first: IntegerCosts, second: IntegerCosts) -> float:
    """Return the L1 distance of the normalised costs, or infinity if a change is free or forbidden."""
    if not all(
        integer_costs.change > 0 and integer_costs.max_feasible_cost == math.inf for integer_costs in (first, second)
    ):
        return math.inf
    pairs = zip(first.as_tuple, second.as_tuple, strict=True)
    return sum(abs(a / sum(first.as_tuple) - b / sum(second.as_tuple)) for a, b in pairs)
