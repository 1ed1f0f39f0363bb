"""The likelihood of a data set, evaluated in batches of parameter points."""

import math
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from splicewood.array_types import Floats
from splicewood.dollo.dataset import Dataset
from splicewood.dollo.matrix import build_allowed_states, find_distinct_rows
from splicewood.dollo.observation import build_masks
from splicewood.dollo.process import ParameterBatch, Process
from splicewood.dollo.settings import DEFAULT_MODEL, Model
from splicewood.errors import InputError, StoppedError
from splicewood.jobs import Job
from splicewood.pyx.dollo_branches import Branches
from splicewood.pyx.dollo_mass import Masses
from splicewood.pyx.dollo_plan import Plan
from splicewood.pyx.dollo_pruning import add_log_intensities, count_events
from splicewood.text import quote_name

# Patterns are pruned in blocks that fit a processor's cache, which keeps the time per pattern constant.
_BLOCK_ROWS = 8192
_BLOCK_CELLS = 1 << 20
# Work is an approximate count of multiplications.
_TASK_WORK = 4_000_000  # the minimum that justifies a thread pool task
_BRANCH_WORK = 40  # the cost of one branch's transition matrix, in plan entries


class Evaluation(NamedTuple):
    """The likelihood and its by-products at each parameter point."""

    log_likelihood: Floats  # with the birth rate integrated out
    birth_rate: Floats  # the maximum-likelihood estimate: the character count divided by the observation mass
    length_gradients: Floats | None  # (points, categories * nodes): of the log-likelihood, in the branch lengths


class _Block(NamedTuple):
    plan: Plan
    is_mask_block: bool
    work: int


class Likelihood:
    """A data set, compressed to patterns and validated against the observation rule, for repeated evaluation.

    `unknown_probabilities` gives each taxon's probability of an unknown cell under `per_tip`; by default it is
    estimated from the matrix.
    """

    def __init__(
        self,
        data: Dataset,
        model: Model = DEFAULT_MODEL,
        *,
        unknown_probabilities: Mapping[str, float] | None = None,
        job: Job | None = None,
    ):
        self.data, self.model, self.job = data, model, job or Job()
        self.state_count = model.states or data.matrix.states
        if self.state_count < data.matrix.states:
            raise data.matrix.make_error(
                f"the matrix has cells in state {data.matrix.states}, but the model has only {self.state_count} live "
                f"state{'s' * (self.state_count > 1)}; two states need kappa and pi2, and more need pi or a rate matrix"
            )
        if model.states is None and self.state_count > len(data.matrix.named_states) + 1:
            raise data.matrix.make_error(
                f"a cell is in state {self.state_count}, but several lower states are in no cell; "
                "correct it, or give the "
                "number of live states (--states)"
            )
        self.character_count = data.matrix.characters
        self._masks = build_masks(data, model, self.state_count, unknown_probabilities)
        allowed = build_allowed_states(data.matrix.symbols, self.state_count)
        self.allowed = allowed[:, 1:].astype(float)

        first_rows, pattern_indices = find_distinct_rows(data.cells)
        counts = np.bincount(pattern_indices, data.matrix.counts).astype(float)
        order = np.argsort(counts, kind="stable")
        self._pattern_indices = np.argsort(order)[pattern_indices]
        self.pattern_count = len(first_rows)
        self._blocks = [
            *self._build_blocks(data.cells[first_rows[order]], ~allowed[:, 0], counts[order], is_mask_block=False),
            *self._build_blocks(
                self._masks.cells, np.zeros(len(self._masks.detection), bool), self._masks.counts, is_mask_block=True
            ),
        ]
        self.plans = [block.plan for block in self._blocks if not block.is_mask_block]
        self.log_constant = self._masks.log_constant - math.log(self.character_count)
        self.work = sum(block.work for block in self._blocks)

    def log_likelihood(self, process: Process | ParameterBatch, birth_rate: float | None = None) -> float:
        """Return the log-likelihood of `process`. The birth rate is integrated out if `birth_rate` is None."""
        point = process.to_batch(self.data.lengths) if isinstance(process, Process) else process
        result = self.evaluate(point)
        value, character_count = float(result.log_likelihood[0]), self.character_count
        if not math.isfinite(value):
            raise self.make_zero_likelihood_error(point)
        if birth_rate is None:
            return value
        if not 0 < birth_rate < math.inf:
            raise InputError(f"birth_rate must be a positive number, got {birth_rate}")
        if self.model.unknown == "by_mask" and not self._masks.detection.all() and len(self._masks.counts) > 1:
            raise InputError("birth_rate is undefined with unknown=by_mask; use unknown=per_tip")
        expected_count = birth_rate * character_count / float(result.birth_rate[0])
        return value + character_count * math.log(expected_count) - expected_count - math.lgamma(character_count)

    def compute_log_intensities(self, process: Process | ParameterBatch) -> Floats:
        """Return, for each row, the log expected count of its pattern per unit of birth rate."""
        branches = Branches(*(process.to_batch(self.data.lengths) if isinstance(process, Process) else process))
        by_pattern = np.empty(self.pattern_count)
        for block, rows in zip(self._blocks, self._split_rows(self.pattern_count), strict=False):
            add_log_intensities(block.plan, self.allowed, branches, np.zeros(1), None, by_pattern[rows])
        by_row: Floats = by_pattern[self._pattern_indices]
        return by_row

    def make_zero_likelihood_error(self, point: ParameterBatch) -> InputError:
        """Return the error that explains why the likelihood at `point` is zero."""
        rows = np.flatnonzero(~np.isfinite(self.compute_log_intensities(point))).tolist()
        if not rows:
            return InputError("at these rates, the probability of observing a character is too small to compute")
        cause = "it has probability zero under the rates and the birth states"
        if not point.lengths[0, : len(self.data.tree) - 1].all():
            cause = "taxa that differ in it are joined by branches of length zero; give those a small positive length"
        name = quote_name(self.data.matrix.get_row_name(rows[0]))
        return self.data.matrix.make_error(f"character {name} cannot arise on this tree: {cause}", rows[0])

    def evaluate(self, points: ParameterBatch, *, with_gradients: bool = False) -> Evaluation:
        """Evaluate the likelihood at `points`; its log is -inf where it is zero. Raise StoppedError if stopped."""
        point_count = len(points.deaths)
        tasks = [
            (block, slice(start, start + step))
            for block in self._blocks
            for step in [max(1, _TASK_WORK // block.work)]
            for start in range(0, point_count, step)
        ]
        evaluate_task = partial(self._evaluate_task, points, with_gradients)
        totals = np.full(point_count, self.log_constant)
        birth_rates, length_gradients = (
            np.zeros(point_count),
            np.zeros((point_count, points.lengths.shape[1])) if with_gradients else None,
        )
        thread_pool = get_thread_pool() if self.work * point_count > 2 * _TASK_WORK else None
        # Results are summed in a fixed order, so the total does not depend on the number of threads.
        for (_, rows), result in zip(
            tasks, (thread_pool.map if thread_pool else map)(evaluate_task, tasks), strict=True
        ):
            totals[rows] += result.log_likelihood
            birth_rates[rows] += result.birth_rate
            if length_gradients is not None and result.length_gradients is not None:
                length_gradients[rows] += result.length_gradients
        totals[~np.isfinite(totals)] = -math.inf
        return Evaluation(totals, birth_rates, length_gradients)

    def count_events(self, points: ParameterBatch, rng: np.random.Generator | None = None) -> Floats:
        """Return (points, nodes, K * (K + 2)): the survivals (K, K), deaths (K) and births (K) on each branch.

        These are expectations over the characters' histories or, with `rng`, the totals of one draw of them.
        """
        counts = np.zeros((len(points.deaths), len(self.data.tree), self.state_count * (self.state_count + 2)))
        step = max(1, _TASK_WORK // self.work)
        for start in range(0, len(counts), step):
            rows = slice(start, start + step)
            for plan in self.plans:
                raise_if_stopped(self.job)
                seed = None if rng is None else int(rng.integers(2**63))
                count_events(plan, self.allowed, Branches(*points.select_points(rows)), counts[rows], seed)
        return counts

    def build_masses(self, category_count: int) -> list[Masses]:
        """Return new evaluators of the observation masses."""
        return [self._build_block_masses(block, category_count) for block in self._blocks if block.is_mask_block]

    def _build_block_masses(self, block: _Block, category_count: int) -> Masses:
        masks = self._masks
        return Masses(
            block.plan,
            masks.detection,
            masks.min_tip_weight,
            category_count,
            masks.tip_weights,
            masks.absence_detection,
        )

    def _evaluate_task(self, points: ParameterBatch, with_gradients: bool, task: tuple[_Block, slice]) -> Evaluation:
        raise_if_stopped(self.job)
        block, rows = task
        task_points = points.select_points(rows)
        totals, birth_rates = np.zeros((2, len(task_points.deaths)))
        length_gradients = np.zeros((len(totals), points.lengths.shape[1])) if with_gradients else None
        if block.is_mask_block:
            masses = self._build_block_masses(block, points.categories)
            masses.subtract_logs(Branches(*task_points), totals, birth_rates, length_gradients)
        else:
            add_log_intensities(block.plan, self.allowed, Branches(*task_points), totals, length_gradients)
        return Evaluation(totals, birth_rates, length_gradients)

    def _split_rows(self, row_count: int) -> list[slice]:
        block_size = max(64, min(_BLOCK_ROWS, _BLOCK_CELLS // len(self.data.matrix.taxa)))
        return [slice(start, start + block_size) for start in range(0, row_count, block_size)]

    def _build_blocks(
        self,
        cells: NDArray[np.int32] | NDArray[np.uint8],
        live: NDArray[np.bool_],
        counts: Floats,
        *,
        is_mask_block: bool,
    ) -> Iterator[_Block]:
        parents = np.array(self.data.tree.parents, np.int32)
        work_per_entry = (self.state_count + 1) ** 2 * (self._masks.min_tip_weight**2 if is_mask_block else 1)
        for rows in self._split_rows(len(counts)):
            raise_if_stopped(self.job)
            plan = Plan(parents, np.ascontiguousarray(cells[rows].T, np.int32), live.astype(np.uint8), counts[rows])
            yield _Block(plan, is_mask_block, (plan.entries + _BRANCH_WORK * len(parents)) * work_per_entry)


def raise_if_stopped(job: Job) -> None:
    """Raise StoppedError if `job` was cancelled or reached its time limit."""
    if reason := job.stop_reason:
        cause = "it was cancelled" if reason == "cancelled" else "it reached its time limit"
        raise StoppedError(f"the analysis has no result: {cause} too early")


@cache
def get_thread_pool() -> ThreadPoolExecutor | None:
    """Return the thread pool of the Dollo kernels, or None if there is one core."""
    core_count = os.process_cpu_count() or 1
    return ThreadPoolExecutor(min(core_count, 8), "dollo") if core_count > 1 else None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=get_thread_pool.cache_clear)  # a child inherits the pool, but not its threads
