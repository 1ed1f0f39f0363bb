"""The cost of a gene tree: that of its best forest, plus the exons that whole genes gain and lose."""

import contextlib
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from splicewood.errors import NoForestError, StoppedError
from splicewood.family import Family
from splicewood.forests.arrays import FamilyArrays, Status, infer_statuses
from splicewood.jobs import Halt, Job
from splicewood.parsimony.exact.column_generation import build_greedy_network
from splicewood.parsimony.exact.initialisation import initialise_optimum
from splicewood.parsimony.exact.integer_costs import IntegerCosts
from splicewood.parsimony.exact.optimum import compute_forest_cost
from splicewood.parsimony.inference import AncestorEstimator, solve_family
from splicewood.parsimony.settings import COST_SCALE, Settings


class Bounds(NamedTuple):
    """Bounds on the minimum cost. Both are infinite if no forest exists."""

    lower_bound: float
    cost: float  # with the best forest found

    @property
    def optimal(self) -> bool:
        """Whether the minimum cost is known."""
        return self.lower_bound == self.cost


UNKNOWN = Bounds(0, math.inf)


def get_gene_event_cost(settings: Settings) -> float:
    """Return the cost of a gene's exon gain or loss: a change, or a birth plus a death if changes are forbidden."""
    return settings.change if settings.change < math.inf else settings.compute_cost(1, 1, 0)


class ScoredTree:
    """A family with its ancestral exon `statuses`, which default to those of parsimony."""

    def __init__(self, family: Family, statuses: NDArray[np.uint8] | None = None):
        self.family, self._arrays = family, FamilyArrays(family)
        self.statuses = infer_statuses(self._arrays) if statuses is None else statuses
        is_present = self.statuses != Status.ABSENT
        # An exon that some gene lacks counts as gained even at the root; otherwise an earlier origin would be free.
        root_gain_count = np.count_nonzero(is_present[-1] & ~is_present.all(axis=0))
        self.gene_event_count = int(np.count_nonzero(is_present[:-1] != is_present[self._arrays.parents[:-1]]))
        self.gene_event_count += int(root_gain_count)

    @classmethod
    def from_settings(
        cls, family: Family, settings: Settings, job: Job, estimate_ancestors: AncestorEstimator
    ) -> ScoredTree | None:
        """Return `family` with the ancestors that `settings` selects, or None if `job` stops their estimation."""
        if settings.ancestors == "parsimony":
            return cls(family)
        with contextlib.suppress(StoppedError, Halt), job.suppress_progress():
            return cls(family, estimate_ancestors(family, settings.seconds_allowed, job)[0])
        return None

    def bound_cost(self, settings: Settings, job: Job, threshold: float = math.inf) -> Bounds:
        """Return bounds on the cost. The solve ends when `job` stops, or the lower bound exceeds `threshold`."""
        event_cost = self.gene_event_count * round(get_gene_event_cost(settings) * COST_SCALE)

        def add_event_cost(cost: float) -> float:
            return (round(cost * COST_SCALE) + event_cost) / COST_SCALE if cost < math.inf else cost

        try:
            if settings.model == "basic":
                bounds = self._solve_basic_model(settings, job, threshold - (event_cost - 0.5) / COST_SCALE)
            else:
                with job.suppress_progress():
                    remaining = replace(settings, max_solutions=1, time_limit=max(job.seconds_left, 1e-9))
                    result = solve_family(self.family, remaining, job, self.statuses)
                bounds = Bounds(result.lower_bound, result.cost)
        except NoForestError:
            bounds = Bounds(math.inf, math.inf)
        except StoppedError, Halt:
            bounds = UNKNOWN
        return Bounds(*map(add_event_cost, bounds))

    def _solve_basic_model(self, settings: Settings, job: Job, threshold: float) -> Bounds:
        costs = IntegerCosts.from_settings(settings, self.family)
        encoding = self._arrays.encode(self.statuses, with_exons=costs.change > 0)

        def stop_above_threshold(cost: int, bound: int) -> None:
            if costs.to_cost(bound) > threshold:
                raise _ThresholdError(bound, cost)

        try:
            min_cost = costs.birth * int(np.bincount(self._arrays.transcript_genes).max())
            if costs.to_cost(min_cost) > threshold:
                forest = build_greedy_network(encoding, costs)[1]
                raise _ThresholdError(min_cost, compute_forest_cost(encoding, costs, forest))
            optimum = initialise_optimum(
                self._arrays, self.statuses, costs, settings.link, job, stop_above_threshold, encoding
            )
            with contextlib.suppress(Halt, MemoryError):
                optimum.prove_optimality()
            units: tuple[int, ...] = optimum.bound, optimum.cost
        except _ThresholdError as error:
            units = error.args
        return Bounds(*(costs.to_cost(value) if value <= costs.max_feasible_cost else math.inf for value in units))


class _ThresholdError(Exception):
    """Ends a solve whose lower bound exceeds the threshold. The arguments are that bound and the incumbent's cost."""
