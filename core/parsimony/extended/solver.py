"""The extended model's solver: primal heuristics, column generation, and branch and bound."""

import contextlib
import math
from functools import partial

import numpy as np
from numpy.typing import NDArray

from splicewood.family import Family
from splicewood.jobs import Halt, Job, StopReason, get_stop_reason
from splicewood.parsimony.exact.branch_and_bound import BranchAndBound
from splicewood.parsimony.exact.initialisation import initialise_optimum
from splicewood.parsimony.exact.integer_costs import IntegerCosts
from splicewood.parsimony.extended.candidates import Candidates, list_candidates
from splicewood.parsimony.extended.forest import LabelledForest, Lineages, VariableExons, assemble_extended_result
from splicewood.parsimony.extended.initialisation import assign_sources, list_neighbouring_candidates
from splicewood.parsimony.extended.master import MasterProblem
from splicewood.parsimony.extended.program import ExtendedLP
from splicewood.parsimony.result import Proof, Result
from splicewood.parsimony.settings import Settings

CANDIDATE_LIMITS = (2000, 24_000, 100_000)  # in one gene
MAX_CANDIDATE_CELLS = 100_000_000  # candidates times exons, over all genes
MAX_CHILDREN = 6  # a node has a column for each set of child genes
MAX_NEIGHBOURING_CANDIDATES = 1500
MAX_DIVE_NODES = 80


class ExtendedSolver:
    """`forest`, `cost` and `bound` are valid at any time, also after a stop."""

    def __init__(self, exons: VariableExons, initial_forest: Lineages, event_costs: IntegerCosts, link: bool, job: Job):
        self._exons, self.event_costs, self._link, self._job = exons, event_costs, link, job
        self._forests: list[LabelledForest] = []  # the incumbent first
        self.cost, self.bound = math.inf, event_costs.birth
        self._add_forest(initial_forest)

    @property
    def forest(self) -> Lineages:
        """The incumbent."""
        return self._forests[0].lineages

    @property
    def cutoff(self) -> float:
        """The maximum cost of a forest that improves on the incumbent."""
        return min(self.cost - 1, self.event_costs.max_feasible_cost)

    def solve(self) -> None:
        """Close the gap. With too many candidates, exons are relaxed, which still gives bounds and forests."""
        exons = self._exons
        if not exons.tree.root:
            self.bound = int(self.cost)
            return
        self._job.raise_if_stopped()
        if max(map(len, exons.tree.children)) > MAX_CHILDREN:
            raise Halt("size limit")
        self.event_costs.report_progress(self._job, "solving", self.cost, self.bound)
        self._run_neighbourhood_search()
        max_candidate_count = MAX_CANDIDATE_CELLS // max(1, exons.statuses.size)
        for limit in sorted({min(limit, max_candidate_count) for limit in CANDIDATE_LIMITS}):
            candidates = list_candidates(exons, limit, self._job)
            program = self._build_lp(candidates, is_exact=True)
            if candidates.is_counted.all():
                self._run_branch_and_bound(program)
            else:
                for max_cut_rounds in (0, 2):
                    self._run_diving_heuristic(program, max_cut_rounds)
                    self._run_neighbourhood_search()
            if self.bound > self.cutoff:
                return
        self._run_diving_heuristic(program, math.inf)
        raise Halt("size limit")

    def _run_neighbourhood_search(self) -> None:
        previous_cost = math.inf
        while self.cost < previous_cost:
            previous_cost = self.cost
            self._run_diving_heuristic(
                self._build_lp(
                    list_neighbouring_candidates(self._exons, self._forests, MAX_NEIGHBOURING_CANDIDATES, self._job),
                    is_exact=False,
                ),
                0,
            )

    def _build_lp(self, candidates: Candidates, *, is_exact: bool) -> ExtendedLP:
        def on_round(bound: float) -> None:
            if is_exact and not program.lower.any() and not (program.upper < math.inf).any():
                self.bound = max(self.bound, min(math.ceil(bound), int(self.cost)))
            self.event_costs.report_progress(self._job, "solving", self.cost, self.bound)

        program = ExtendedLP(
            MasterProblem(self._exons, candidates, self.event_costs, self._link, self._job), candidates, on_round
        )
        program.add_forest(self._forests[0])
        return program

    def _run_diving_heuristic(self, program: ExtendedLP, max_cut_rounds: float) -> None:
        program.max_cut_rounds = max_cut_rounds
        if program.solve(self.cutoff):
            program.frozen, nodes = True, iter(range(MAX_DIVE_NODES))
            search = BranchAndBound(
                program,
                self.cutoff,
                lambda: next(nodes, None) is not None,
                partial(program.select_branching_column, greedy=True),
            )
            for vertex in search.iterate_leaves():
                self._add_forest(program.decode_lineages(vertex.integral_flow))
                search.cutoff = min(self.cutoff, program.compute_cost(vertex.integral_flow) - 1)
            program.frozen = False

    def _run_branch_and_bound(self, program: ExtendedLP) -> None:
        for max_cut_rounds in (0, 3, 3, math.inf):  # a better incumbent avoids the last, expensive cuts
            self._run_diving_heuristic(program, max_cut_rounds)
        program.max_cut_rounds = 2
        search = BranchAndBound(
            program, self.cutoff, lambda: self.bound <= self.cutoff, program.select_branching_column
        )
        for vertex in search.iterate_leaves():
            self._add_forest(program.decode_lineages(vertex.integral_flow))
            search.cutoff = self.cutoff
        self.bound = int(self.cutoff) + 1

    def _add_forest(self, lineages: Lineages) -> None:
        forest, tree = self._exons.reconstruct_ancestors(lineages), self._exons.tree
        events = (lineages.genes == tree.root).sum(), lineages.count_deaths(tree).sum(), forest.changes.sum()
        cost = sum(unit_cost * int(count) for unit_cost, count in zip(self.event_costs.as_tuple, events, strict=True))
        self._forests.insert(0 if cost < self.cost else 1, forest)
        self.cost = min(self.cost, cost)


MAX_BASIC_WORK = 2_000_000  # in the job's work units: the basic forest is only the initial solution


def infer_extended(family: Family, settings: Settings, statuses: NDArray[np.uint8], job: Job) -> Result:
    """Return one forest of the extended model. Ties are not enumerated: zero-cost births make them too many."""
    event_costs, exons = IntegerCosts.from_settings(settings, family), VariableExons(family, statuses)

    def check_work_limit(*_: int) -> None:
        if job.work_units > MAX_BASIC_WORK:
            raise Halt("size limit")

    basic = initialise_optimum(exons.arrays, statuses, event_costs, settings.link, job, check_work_limit)
    with contextlib.suppress(Halt, MemoryError):
        basic.prove_optimality()
    forest = basic.forest
    del basic  # frees its LP
    solver = ExtendedSolver(exons, assign_sources(family, exons, forest), event_costs, settings.link, job)
    stopped: StopReason | None = None
    try:
        solver.solve()
    except (Halt, MemoryError) as error:
        stopped = get_stop_reason(error)
    event_costs.require_forest(solver.cost, solver.bound, stopped)
    optimal, forced_links = solver.bound == solver.cost, None if settings.link else frozenset[int]()
    proof = Proof(event_costs.to_cost(solver.bound), optimal, False, None, forced_links, None if optimal else stopped)
    return assemble_extended_result(
        family, settings, statuses, solver.forest, proof, {"solve": job.seconds, "ties": 0.0}
    )
