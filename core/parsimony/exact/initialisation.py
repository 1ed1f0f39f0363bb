"""The start of the exact solver, which depends on the family's shape.

Many transcripts per gene, a wide polytomy or a costly birth make pricing slow. Rematching and the dense bound then run
first, in rounds of increasing length. Their limits count work, never time, so a finished run is reproducible.
"""

import contextlib
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from splicewood.array_types import Floats, Ints
from splicewood.forests.arrays import FamilyArrays
from splicewood.jobs import Job
from splicewood.parsimony.exact.column_generation import build_greedy_network, initialise_master_problem
from splicewood.parsimony.exact.integer_costs import IntegerCosts
from splicewood.parsimony.exact.optimum import Optimum
from splicewood.parsimony.exact.state_space import StateSpace, build_state_space
from splicewood.pyx.dense_bound import DenseBound
from splicewood.pyx.encoding import Encoding
from splicewood.pyx.rematching import Rematching

# A family needs the rounds if it reaches any threshold. No proven cost depends on these parameters.
MIN_TRANSCRIPTS_PER_GENE, MIN_TRANSCRIPTS_IF_COSTLY_DEATH = 50, 20  # on average; the second if a death exceeds a change
MIN_POLYTOMY_WIDTH, MIN_POLYTOMY_TRANSCRIPTS = 5, 60  # children, and that times the transcripts per gene
MIN_BIRTH_RATIO, MIN_TRANSCRIPTS_IF_COSTLY_BIRTH = 15, 200  # of a birth to a change, and transcripts in all
MAX_GENE_COUNT = 1000  # with ancestors; it bounds the recursion depth of `DenseBound`
MAX_TABLE_CELLS = 10_000_000  # transcripts times exons, for `build_state_space`
MAX_PROFILE_WORDS = 20_000_000  # of rematching, in the worst case

MAX_STATES = 12_600_000  # over all genes, at up to 24 bytes each
MAX_OMITTED_FRACTION = 0.15  # above it the bound is weak, so it gets `WEAK_BOUND_STATES`, and its duals are not reused
WEAK_BOUND_STATES = 1_000_000
TEMPERATURES = 0.25, 0.15, 0.08, 0.04, 0.02, 0.012  # of each round, relative to `IntegerCosts.scale`
STATE_UPDATES, MIN_PASSES, MAX_PASSES = 3_000_000, 12, 200  # per round, after a first round of one pass

MAX_NOISE, MIN_NOISE = 0.55, 0.07  # within each round, relative to `IntegerCosts.scale`
SWEEP_COUNT, MIN_WORK, MAX_WORK = 2, 500_000, 100_000_000  # of the first round; each round doubles them
EXTRA_ROUND_COUNT, EXTRA_ROUND_WIDTH = 4, 10  # of rematching alone, for polytomies that pricing rarely finishes


def initialise_optimum(
    arrays: FamilyArrays,
    statuses: NDArray[np.uint8],
    costs: IntegerCosts,
    link: bool,
    job: Job,
    on_progress: Callable[[int, int], object] = lambda *_: None,
    encoding: Encoding | None = None,
) -> Optimum:
    """Return an `Optimum` that is ready to prove. `on_progress` receives each cost and lower bound."""
    encoding = encoding or arrays.encode(statuses, with_exons=costs.change > 0)
    network, forest = build_greedy_network(encoding, costs)
    bound, duals = 0, None
    if needs_heuristics(arrays, encoding, costs) and not job.stop_reason:
        heuristics = _Heuristics(arrays, encoding, costs, link, forest, job)
        with contextlib.suppress(MemoryError):
            heuristics.run_rounds(statuses, on_progress)
        forest, bound, duals = heuristics.forest, heuristics.bound, heuristics.duals
    master = initialise_master_problem(network, costs, link, job, duals, enumerate_trees=_get_max_width(arrays) <= 3)
    return Optimum(master, forest, lambda optimum: on_progress(optimum.cost, optimum.bound), bound)


def needs_heuristics(arrays: FamilyArrays, encoding: Encoding, costs: IntegerCosts) -> bool:
    """Return whether the family's shape and `costs` call for rematching and the dense bound, within their limits."""
    gene_count, transcript_count = len(arrays.parents), len(arrays.transcript_genes)
    if (
        gene_count == 1
        or gene_count * transcript_count * (2 + np.asarray(encoding.charged).shape[-1]) > MAX_PROFILE_WORDS
    ):
        return False
    mean_count, width = transcript_count / len(np.unique(arrays.transcript_genes)), _get_max_width(arrays)
    return (
        mean_count >= (MIN_TRANSCRIPTS_IF_COSTLY_DEATH if costs.death > costs.change else MIN_TRANSCRIPTS_PER_GENE)
        or (width >= MIN_POLYTOMY_WIDTH and width * mean_count >= MIN_POLYTOMY_TRANSCRIPTS)
        or (0 < MIN_BIRTH_RATIO * costs.change <= costs.birth and transcript_count >= MIN_TRANSCRIPTS_IF_COSTLY_BIRTH)
    )


def _get_max_width(arrays: FamilyArrays) -> int:
    return int(np.bincount(arrays.parents + 1).max())


class _Heuristics:
    """The best `forest` and `bound` of the rounds, with the bound's `duals` if they are close to optimal."""

    def __init__(
        self, arrays: FamilyArrays, encoding: Encoding, costs: IntegerCosts, link: bool, forest: Ints, job: Job
    ):
        self._arrays, self._encoding, self._costs, self._link, self._job = arrays, encoding, costs, link, job
        self.forest, self.bound = forest, costs.birth * int(np.bincount(arrays.transcript_genes).max())
        self.duals: Floats | None = None

    def run_rounds(self, statuses: NDArray[np.uint8], on_progress: Callable[[int, int], object]) -> None:
        """Alternate between both methods until their schedule ends, the bounds meet, or the job stops."""
        costs, width = self._costs, _get_max_width(self._arrays)
        search = Rematching(self._encoding, costs.as_tuple, self._link, self.forest, self._job)
        search.anneal(0, MAX_NOISE * costs.scale, 1)
        sweep_work, space = search.work, self._select_state_space(statuses)
        dense = space and DenseBound(self._encoding, space, costs.as_tuple, self._link, self._job)
        # Below this temperature, the weights of births and deaths leave the range of a float.
        min_temperature = max((costs.birth + 2 * costs.death) / 200, (costs.birth + width * costs.death) / 350)
        for index in range(len(TEMPERATURES) + EXTRA_ROUND_COUNT * (width >= EXTRA_ROUND_WIDTH)):
            work = min(max(SWEEP_COUNT * sweep_work, MIN_WORK) << index, MAX_WORK << min(index, 4))
            search.anneal(MAX_NOISE * costs.scale, MIN_NOISE * costs.scale, max(1, work // sweep_work))
            self.forest, cost = search.get_best_forest(), round(search.best_cost)
            on_progress(cost, self.bound)
            if space and dense and index < len(TEMPERATURES):
                pass_count = min(max(STATE_UPDATES // sum(space.sizes), MIN_PASSES), MAX_PASSES) if index else 1
                dense.run_sinkhorn(max(TEMPERATURES[index] * costs.scale, min_temperature), pass_count)
                self._record_duals(dense.compute_feasible_duals(min(2, pass_count)), space)
                on_progress(cost, self.bound)
            if self._job.stop_reason or self.bound > min(cost - 1, costs.max_feasible_cost):
                break

    def _select_state_space(self, statuses: NDArray[np.uint8]) -> StateSpace | None:
        gene_count = len(self._arrays.parents)
        if gene_count > MAX_GENE_COUNT or len(self._arrays.transcript_genes) * statuses.shape[1] > MAX_TABLE_CELLS:
            return None
        space = build_state_space(self._arrays, statuses, MAX_STATES // gene_count if self._costs.change else 1)
        if space.omitted_fraction > MAX_OMITTED_FRACTION and self._costs.change:
            return build_state_space(self._arrays, statuses, WEAK_BOUND_STATES // gene_count)
        return space

    def _record_duals(self, duals: Floats | None, space: StateSpace) -> None:
        # Within this range, all sums of multiples of 1/1024 are exact.
        if duals is not None and np.abs(duals).sum() < 2**42 and math.ceil(duals.sum()) >= self.bound:
            self.bound = math.ceil(duals.sum())
            self.duals = duals if space.omitted_fraction <= MAX_OMITTED_FRACTION else None
