"""The loop that solves a family over a grid of costs."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from splicewood.array_types import Ints
from splicewood.errors import NoForestError, StoppedError
from splicewood.family import Family
from splicewood.forests.arrays import FamilyArrays, infer_statuses, validate_statuses
from splicewood.jobs import Job
from splicewood.parsimony.exact.forced_links import REDUNDANT, LinkCheck
from splicewood.parsimony.exact.integer_costs import IntegerCosts
from splicewood.parsimony.inference import AncestorEstimator, solve_family
from splicewood.parsimony.settings import Settings
from splicewood.parsimony.sweeps.budget import TimeBudget
from splicewood.parsimony.sweeps.concavity import (
    Counts,
    GridIndex,
    Outcome,
    deduce_link_check,
    find_superset,
    order_grid_cells,
)
from splicewood.parsimony.sweeps.grid import Costs, Grid
from splicewood.parsimony.sweeps.result import Cell, Span, Sweep, compute_common_refinement, find_stable_groups
from splicewood.parsimony.sweeps.warm_start import WarmSolver


def run_sweep(
    family: Family,
    grid: Grid,
    settings: Settings,
    job: Job,
    statuses: ArrayLike | None,
    estimate_ancestors: AncestorEstimator,
) -> Sweep:
    """Return the sweep that `splicewood.sweep` documents."""
    settings = replace(settings, method="exact")
    budget, points = TimeBudget(job, settings.time_limit), grid.points
    cells = [Cell(costs, "not solved") for costs in points]
    solve = _make_solver(family, settings, _get_statuses(family, settings, statuses, estimate_ancestors, job), job)
    refinements: dict[int, Ints] = {}
    outcomes: dict[GridIndex, Outcome] = {}
    proven_cells: dict[tuple[tuple[int, int, int], float], tuple[GridIndex, int]] = {}  # by the ratio of the costs
    solve_count, is_feasible, stopped = 0, True, None
    for done_count, grid_index in enumerate(order_grid_cells(grid)):
        if budget.stop_reason:
            break
        job.report_progress(f"sweeping: {done_count:,} of {len(points):,} cells")
        index = (grid_index[0] * len(grid.death) + grid_index[1]) * len(grid.change) + grid_index[2]
        costs = points[index]
        cell_settings = costs.apply_to(settings)
        integer_costs = IntegerCosts.from_settings(cell_settings, family)
        if costs.change == math.inf and not is_feasible:
            cells[index] = Cell(costs, "no forest")
        elif equivalent := proven_cells.get((integer_costs.as_tuple, integer_costs.max_feasible_cost)):
            outcomes[grid_index], refinements[index] = outcomes[equivalent[0]], refinements[equivalent[1]]
            cost = cell_settings.compute_cost(*outcomes[grid_index].events[0].tolist())
            cells[index] = replace(cells[equivalent[1]], costs=costs, cost=cost, lower_bound=cost)
        else:
            try:
                # In the extended model, the events of one partition depend on the costs.
                link_check = superset = None
                if settings.model == "basic":
                    link_check = deduce_link_check(grid_index, grid, outcomes) if settings.link else REDUNDANT
                    superset = link_check and find_superset(grid_index, grid, outcomes)
                if link_check and superset:
                    outcome = replace(superset.select_cheapest(integer_costs), link_check=link_check)
                else:
                    solve_count += 1
                    outcome = solve(budget.start_next_solve(cell_settings, len(points) - done_count), link_check)
            except NoForestError:
                cells[index], is_feasible = Cell(costs, "no forest"), False
            except StoppedError:
                continue
            else:
                cells[index], refinements[index] = (
                    _make_cell(costs, cell_settings, outcome),
                    compute_common_refinement(outcome.forests),
                )
                outcomes[grid_index] = outcome.compact()
                if outcome.lower_bound is None:
                    proven_cells[integer_costs.as_tuple, integer_costs.max_feasible_cost] = grid_index, index
    if any(cell.status in ("not solved", "not proven") for cell in cells):
        stopped = budget.truncation_reason
    return Sweep(
        family, settings, grid, tuple(cells), find_stable_groups(refinements), solve_count, stopped, budget.seconds
    )


def _make_solver(
    family: Family, settings: Settings, statuses: NDArray[np.uint8], job: Job
) -> Callable[[Settings, LinkCheck | None], Outcome]:
    if settings.model == "basic":
        return WarmSolver(family, statuses, job).solve

    def solve(cell_settings: Settings, _: LinkCheck | None) -> Outcome:
        with job.suppress_progress():
            return Outcome.from_result(solve_family(family, cell_settings, job, statuses))

    return solve


def _get_statuses(
    family: Family, settings: Settings, given: ArrayLike | None, estimate_ancestors: AncestorEstimator, job: Job
) -> NDArray[np.uint8]:
    if given is None and settings.ancestors == "dollo":
        given, _ = estimate_ancestors(family, settings.seconds_allowed, job)
    if given is not None:
        return validate_statuses(FamilyArrays(family), given)
    return infer_statuses(FamilyArrays(family))


def _make_cell(costs: Costs, settings: Settings, outcome: Outcome) -> Cell:
    def compute_span(counts: Counts) -> Span:
        return Span(int(counts.min()), int(counts.max()))

    cost, bound = settings.compute_cost(*outcome.events[0].tolist()), outcome.lower_bound
    fields = (
        outcome.forest_count,
        len(outcome.forests),
        compute_span(outcome.tree_counts),
        compute_span(outcome.ancestral_counts),
    )
    forced_links = outcome.link_check.forced_links
    if bound is None:
        return Cell(costs, "optimal", cost, cost, *fields, forced_links)
    return Cell(costs, "not proven", cost, bound, *fields, forced_links)
