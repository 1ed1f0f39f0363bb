"""The topology search of Christinat & Moret (2012): random starts, then branch and bound by number of trees."""

import math

import numpy as np
from numpy.typing import NDArray

from splicewood.errors import InputError
from splicewood.family import Family
from splicewood.forests.arrays import FamilyArrays
from splicewood.jobs import Halt, Job, StopReason, get_stop_reason
from splicewood.parsimony.exact.integer_costs import IntegerCosts
from splicewood.parsimony.result import Proof, Result, TopologyCounts, assemble_result
from splicewood.parsimony.settings import Settings
from splicewood.pyx.encoding import Encoding
from splicewood.pyx.topology_search import TopologySearch

MAX_TRANSCRIPTS = 10_000
REPORT_INTERVAL_SECONDS = 0.1
MOVE_BATCH_SIZE = 10


def search_topologies(
    family: Family, settings: Settings, statuses: NDArray[np.uint8], max_forest_count: int, job: Job
) -> Result:
    """Return up to `max_forest_count` of the best forests found. `job` must have been started."""
    if len(family.transcripts) > MAX_TRANSCRIPTS:
        raise InputError(
            f"the topology search takes at most {MAX_TRANSCRIPTS:,} transcripts, and this family has "
            f"{len(family.transcripts):,}. Use the exact method"
        )
    costs = IntegerCosts.from_settings(settings, family)
    encoding = FamilyArrays(family).encode(statuses, with_exons=costs.change > 0)
    driver = _SearchDriver(
        encoding, costs, settings.link, max_forest_count + 1, job
    )  # an extra forest shows that the list is incomplete
    search = driver.search
    stopped: StopReason | None = None
    try:
        driver.run()
    except (Halt, MemoryError) as error:
        stopped = get_stop_reason(error)
    if not stopped and search.discarded_bound <= search.cutoff:
        stopped = "size limit"
    costs.require_forest(search.cost, driver.bound, stopped)

    forests = search.get_forests()
    optimal, complete = driver.bound == search.cost, not stopped and len(forests) <= max_forest_count
    forest_count, forced_links = len(forests) if complete else None, None if settings.link else frozenset[int]()
    proof = Proof(costs.to_cost(driver.bound), optimal, complete, forest_count, forced_links, stopped, driver.counts)
    solve_seconds = job.seconds
    seconds = {"solve": solve_seconds}
    result = assemble_result(family, settings, statuses, forests[:max_forest_count], proof, seconds, job)
    seconds["ties"] = job.seconds - solve_seconds
    return result


class _SearchDriver:
    """`search` and `bound` are valid at any time, also after a stop."""

    def __init__(self, encoding: Encoding, costs: IntegerCosts, link: bool, max_forest_count: int, job: Job):
        self.search = TopologySearch(encoding, costs.as_tuple, costs.max_feasible_cost, link, max_forest_count, job)
        self._encoding, self._costs, self._job = encoding, costs, job
        # Transcripts of one gene are in different trees.
        self._tree_counts = range(np.bincount(encoding.get_transcript_genes()).max(), encoding.transcript_count + 1)
        # a lower bound on the topologies not yet enumerated
        self._remaining_bound: float = costs.birth * self._tree_counts[0]
        self._next_report_time = 0.0

    @property
    def bound(self) -> int:
        return int(min(self.search.cost, self.search.discarded_bound, self._remaining_bound))

    @property
    def counts(self) -> TopologyCounts:
        return TopologyCounts(
            self.search.topologies.pruned_count, self.search.refined_count, self.search.rechecked_count
        )

    def run(self) -> None:
        for run_stage in self._run_random_start, self._enumerate_topologies:
            for tree_count in self._tree_counts:
                if self._costs.birth * tree_count > self.search.cutoff and self.search.cost < math.inf:
                    break
                run_stage(tree_count)
        self._remaining_bound = math.inf

    def _run_random_start(self, tree_count: int) -> None:
        """Improve one random topology by local search, until genes times transcripts consecutive moves fail."""
        self.search.draw_start(tree_count)
        failure_count = 0
        while failure_count < self._encoding.gene_count * self._encoding.transcript_count:
            self._poll_job(is_sampling=True)
            failure_count = 0 if self.search.run_local_search(MOVE_BATCH_SIZE) else failure_count + MOVE_BATCH_SIZE

    def _enumerate_topologies(self, tree_count: int) -> None:
        birth, death, _ = self._costs.as_tuple
        death_count = 0
        while not death_count or self.search.topologies.has_more_deaths:
            self._remaining_bound = birth * tree_count + min(death * death_count, birth)
            self.search.topologies.reset(tree_count, death_count)
            while self.search.advance():
                self._poll_job()
            self._poll_job()
            death_count += 1

    def _poll_job(self, is_sampling: bool = False) -> None:
        job = self._job
        if job.seconds >= self._next_report_time:
            self._next_report_time = job.seconds + REPORT_INTERVAL_SECONDS
            self._costs.report_progress(
                job, "random starts" if is_sampling else str(self.counts), self.search.cost, self.bound
            )
        job.raise_if_stopped()
