"""An incremental, warm-started and cancellable LP, solved by HiGHS's dual simplex (Huangfu & Hall 2018)."""

import math
from typing import NamedTuple

import highspy
import numpy as np
from numpy.typing import ArrayLike

from splicewood.array_types import NO_INDEX, Floats, Ints
from splicewood.jobs import Halt, Job

_Status = highspy.HighsModelStatus
_CONCLUSIVE_STATUSES = (_Status.kOptimal, _Status.kInfeasible, _Status.kObjectiveBound)
_NO_ENTRIES = np.zeros(0, np.int32), np.zeros(0)


class Solution(NamedTuple):
    """Primal and dual values. Only `duals` is valid unless `optimal`."""

    values: Floats
    duals: Floats
    optimal: bool


class Simplex:
    """A minimisation LP that adds its work units to those of `job`."""

    def __init__(self, job: Job, *, presolve: bool = False):
        self._job, self._has_basis = job, False
        self._highs = highspy.Highs()  # type: ignore[no-untyped-call]
        self._highs.setOptionValue("output_flag", False)
        # HiGHS's worker threads can deadlock at exit on Windows, and the serial simplex does not need them.
        self._highs.setOptionValue("threads", 1)
        self._highs.setOptionValue("presolve", "on" if presolve else "off")

    def add_rows(self, lower: Floats, upper: Floats, columns: Ints | None = None, signs: ArrayLike = 1.0) -> None:
        """Append rows. Row i has coefficients `signs` in `columns[i]`, skipping NO_INDEX."""
        entries = (
            (0, np.zeros(len(lower), np.int32), *_NO_ENTRIES)
            if columns is None
            else _to_compressed_sparse(columns, signs)
        )
        self._highs.addRows(len(lower), lower, upper, *entries)

    def add_columns(self, costs: Floats, lower: Floats, upper: Floats, rows: Ints, signs: ArrayLike) -> None:
        """Append columns. Column j has coefficients `signs` in `rows[j]`, skipping NO_INDEX."""
        self._highs.addCols(len(costs), costs, lower, upper, *_to_compressed_sparse(rows, signs))

    def set_column_bounds(self, column: int, lower: float, upper: float) -> None:
        """Set the bounds of `column`."""
        self._highs.changeColBounds(column, lower, upper)

    def set_row_bounds(self, row: int, lower: float, upper: float) -> None:
        """Set the bounds of `row`."""
        self._highs.changeRowBounds(row, lower, upper)

    def solve(self, objective_bound: float = math.inf) -> Solution | None:
        """Return the solution, or None if infeasible. May stop early once the dual bound exceeds `objective_bound`."""
        self._highs.setOptionValue("objective_bound", objective_bound)
        # Cost perturbation moves the duals across their optimal face, so a warm start first runs without it.
        status = self._run_simplex(perturbed=False) if self._has_basis else _Status.kIterationLimit
        self._has_basis = True
        if status == _Status.kIterationLimit:
            status = self._run_simplex(perturbed=True)
        if status not in _CONCLUSIVE_STATUSES:  # numerical failure: retry with a cold start
            self._highs.clearSolver()
            status = self._run_simplex(perturbed=True)
        if status not in _CONCLUSIVE_STATUSES:
            raise Halt("precision limit")
        if status == _Status.kInfeasible:
            return None
        solution = self._highs.getSolution()
        return Solution(np.array(solution.col_value), np.array(solution.row_dual), status == _Status.kOptimal)

    def _run_simplex(self, *, perturbed: bool) -> highspy.HighsModelStatus:
        highs = self._highs
        highs.setOptionValue("dual_simplex_cost_perturbation_multiplier", float(perturbed))
        highs.setOptionValue("simplex_iteration_limit", highspy.kHighsIInf if perturbed else 500 + highs.getNumRow())
        # Cancel through the time limit, which HiGHS checks each iteration; its callback would acquire the GIL.
        highs.setOptionValue("time_limit", highs.getRunTime() + self._job.seconds_left)
        with self._job.register_interrupt(lambda: highs.setOptionValue("time_limit", 0.0)):
            if highs.run() == highspy.HighsStatus.kError and highs.getModelStatus() == _Status.kNotset:
                # The calling program already started HiGHS's scheduler with another thread count; 0 accepts any.
                highs.setOptionValue("threads", 0)
                highs.run()
        status = highs.getModelStatus()
        if status == _Status.kTimeLimit:
            raise Halt(self._job.stop_reason or "time limit")
        if status == _Status.kMemoryLimit:
            raise Halt("size limit")
        iteration_count = max(0, highs.getInfo().simplex_iteration_count)
        self._job.work_units += (highs.getNumRow() + 300) * (50 + iteration_count) // 50
        return status


def _to_compressed_sparse(indices: Ints, signs: ArrayLike) -> tuple[int, Ints, Ints, Floats]:
    is_nonzero = indices != NO_INDEX
    major_indices = is_nonzero.nonzero()[0]
    starts = major_indices.searchsorted(np.arange(len(indices))).astype(np.int32)
    return (
        len(major_indices),
        starts,
        indices[is_nonzero].astype(np.int32),
        (is_nonzero * np.asarray(signs, float))[is_nonzero],
    )
