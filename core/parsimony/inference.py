"""The inference of a family's most parsimonious forests."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from splicewood.array_types import Ints
from splicewood.family import Family
from splicewood.forests.arrays import FamilyArrays, infer_statuses, validate_statuses
from splicewood.forests.forest_set import ExonAncestry
from splicewood.jobs import Halt, Job, StopReason, get_stop_reason
from splicewood.parsimony.exact.forced_links import REDUNDANT, UNCHECKED, LinkCheck, check_links
from splicewood.parsimony.exact.initialisation import initialise_optimum
from splicewood.parsimony.exact.integer_costs import IntegerCosts
from splicewood.parsimony.exact.optimum import Optimum
from splicewood.parsimony.exact.ties import Ties
from splicewood.parsimony.result import Proof, Result, assemble_result
from splicewood.parsimony.settings import Settings
from splicewood.parsimony.topology import search_topologies
lazy from splicewood.parsimony.extended.solver import infer_extended

# From a family, a time limit and a job to ancestral exon statuses, for `Settings(ancestors="dollo")`.
type AncestorEstimator = Callable[[Family, float | None, Job], tuple[NDArray[np.uint8], ExonAncestry]]


class ExactSolution(NamedTuple):
    """What the exact solver established before it finished or stopped."""

    forests: Ints  # (forests, transcripts) of tree labels
    forest_count: int | None
    link_check: LinkCheck
    stopped: StopReason | None
    solve_seconds: float  # until the optimum was proven


def solve_family(
    family: Family,
    settings: Settings,
    job: Job,
    statuses: ArrayLike | None = None,
    estimate_ancestors: AncestorEstimator | None = None,
) -> Result:
    """Return the forests of minimum cost. The time limit also covers `estimate_ancestors`, if it is needed."""
    start_time, time_limit, ancestry = time.monotonic(), settings.seconds_allowed, None
    if settings.ancestors == "dollo" and statuses is None:
        assert estimate_ancestors is not None
        statuses, ancestry = estimate_ancestors(family, time_limit, job)
    job.start(time_limit and time_limit - (time.monotonic() - start_time))
    return replace(_run_solver(family, settings, statuses, job), ancestry=ancestry)


def _run_solver(family: Family, settings: Settings, statuses: ArrayLike | None, job: Job) -> Result:
    arrays = FamilyArrays(family)
    exon_statuses = infer_statuses(arrays) if statuses is None else validate_statuses(arrays, statuses)
    if settings.model == "extended":
        return infer_extended(family, settings, exon_statuses, job)
    max_forest_count = settings.get_max_forest_count(len(family.transcripts))
    if settings.method == "topology":
        return search_topologies(family, settings, exon_statuses, max_forest_count, job)
    costs = IntegerCosts.from_settings(settings, family)
    report_progress = partial(costs.report_progress, job, "solving")
    optimum = initialise_optimum(arrays, exon_statuses, costs, settings.link, job, report_progress)
    forests, forest_count, link_check, stopped, solve_seconds = solve_exactly(
        optimum, max_forest_count, settings.link, _report_progress
    )
    is_complete, bound = forest_count == len(forests), costs.to_cost(optimum.bound)
    proof = Proof(bound, optimum.proven, is_complete, forest_count, link_check.forced_links, stopped)
    seconds = {"solve": solve_seconds}
    result = assemble_result(family, settings, exon_statuses, forests, proof, seconds, job)
    seconds["ties"] = job.seconds - solve_seconds
    return result


def solve_exactly(
    optimum: Optimum, max_forest_count: int, link: bool, on_stage: Callable[[str, Optimum], None] | None = None
) -> ExactSolution:
    """Prove `optimum`, list its ties and check its links, keeping what is established if the job stops."""
    job, costs, ties = optimum.master.job, optimum.master.event_costs, Ties(optimum, max_forest_count)
    link_check, solve_seconds, forests, stopped = UNCHECKED if link else REDUNDANT, math.inf, None, None
    try:
        optimum.prove_optimality()
        solve_seconds = job.seconds
        if optimum.cost <= costs.max_feasible_cost:
            if on_stage:
                on_stage("listing ties", optimum)
            ties.find_regions()
            forests = ties.select_forests()
            job.raise_if_stopped()
            if link:
                if on_stage:
                    on_stage("checking links", optimum)
                link_check = check_links(optimum)
    except (Halt, MemoryError) as error:
        stopped, solve_seconds = get_stop_reason(error), min(solve_seconds, job.seconds)
    costs.require_forest(optimum.cost, optimum.bound, stopped)
    forests = optimum.forest[None] if forests is None else forests
    return ExactSolution(forests, ties.count, link_check, stopped, solve_seconds)


def _report_progress(stage: str, optimum: Optimum) -> None:
    optimum.master.event_costs.report_progress(optimum.master.job, stage, optimum.cost, optimum.bound)
