"""Runs the chains of the probabilistic model in rounds, until they agree."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np

from splicewood.family import Family
from splicewood.jobs import Job
from splicewood.posterior.columns import ExonColumns
from splicewood.posterior.prior import DEFAULT_PRIOR, PARAMETER_NAMES, Prior
from splicewood.posterior.sample import LevelDraw, PosteriorSample, Trace
from splicewood.pyx.posterior_chain import Chain

CHAIN_COUNT = 4
WORK_PER_SECOND = 1.3e9  # of `Chain.work`, on one core of the benchmark machine
_ROUND_ENDS = (20, 80, 200, 320, 420, 520, 640)  # draws of each chain; then every second draw is dropped
_INITIAL_THINNING = 2
_LEVEL_DRAWS = 32
_ANNEALING_SWEEPS, _INITIAL_LOG_REDRAW = 40, -1.0


def sample_posterior(
    family: Family,
    job: Job,
    *,
    seed: int = 1,
    prior: Prior = DEFAULT_PRIOR,
    species: Sequence[str] | None = None,
    max_work: float = math.inf,
    thread_count: int | None = None,
    on_round: Callable[[PosteriorSample], None] | None = None,
) -> PosteriorSample:
    """Sample until the chains agree, `max_work` (about CPU seconds) is spent, or the started `job` stops.

    `species` names the species of each leaf, for the offsets of `prior`. `on_round` receives provisional samples.
    Unless `job` stops, the result depends only on the family, `seed`, `prior` and `max_work`.
    """
    columns = ExonColumns(family)
    offsets = columns.get_offsets(prior, species)
    rngs = np.random.default_rng(seed).spawn(CHAIN_COUNT)
    recorders = [_Recorder(columns.start_chain(prior, offsets, rng, index), prior) for index, rng in enumerate(rngs)]
    thread_count = min(CHAIN_COUNT, thread_count or os.process_cpu_count() or 1)
    with ThreadPoolExecutor(thread_count) if thread_count > 1 else nullcontext() as executor:
        while True:
            list((executor.map if executor else map)(lambda recorder: recorder.run_round(job), recorders))
            work = sum(recorder.chain.work for recorder in recorders) / WORK_PER_SECOND
            stopped = job.stop_reason or ("size limit" if work >= max_work else None)
            sample = _collect_sample(columns, recorders, prior, seed)
            if sample.converged or stopped:
                sample.stopped = None if sample.converged else stopped
                return sample
            job.report_progress(f"sampling: {sample.sweep_count:,} sweeps, largest error {sample.pair_error:.2f}")
            if on_round:
                on_round(sample)


class _Recorder:
    """A chain with evenly spaced draws of its whole run, in bounded memory."""

    def __init__(self, chain: Chain, prior: Prior):
        self._prior = prior
        self.chain, self.draw_count, self._thinning = chain, 0, _INITIAL_THINNING
        self.trace = Trace(
            np.empty((_ROUND_ENDS[-1], chain.transcript_count), np.int32),
            np.empty((_ROUND_ENDS[-1], len(PARAMETER_NAMES))),
            np.empty((_ROUND_ENDS[-1], 4, chain.gene_count), np.float32),
        )
        self.levels: list[LevelDraw] = []

    def run_round(self, job: Job) -> None:
        if self.draw_count == _ROUND_ENDS[-1]:
            self.draw_count, self._thinning = self.draw_count // 2, 2 * self._thinning
            for array in self.trace:
                array[: self.draw_count] = array[1::2].copy()
        end = next(end for end in _ROUND_ENDS if end > self.draw_count)
        if not self.draw_count:
            self._anneal(job)
        for stop in np.linspace(self.draw_count, end, _LEVEL_DRAWS // CHAIN_COUNT + 1).astype(int)[1:]:
            self.draw_count += self.chain.run(job, self._thinning, *self.trace.select_draws(self.draw_count, stop))
            _, parameters, values = self.trace.select_draws(self.draw_count - 1, self.draw_count)
            state = LevelDraw(self.chain.get_levels(), parameters[0].copy(), values[0, 3].copy())
            self.levels = [*self.levels[1 - _LEVEL_DRAWS // CHAIN_COUNT :], state]

    def _anneal(self, job: Job) -> None:
        """Lower the redraw rate from a value at which lineages exchange transcripts freely, and record one draw.

        This keeps a chain out of the local modes near its start. The draw exists even if `job` has already stopped.
        """
        index, deviations = PARAMETER_NAMES.index("redraw"), np.array(self._prior.deviations)
        log_rates = np.linspace(_INITIAL_LOG_REDRAW, self._prior.means[index], _ANNEALING_SWEEPS)
        deviations[index] = 0
        self.chain.set_prior(self._prior.means, deviations)
        for log_rate in log_rates:
            parameters = self.chain.get_parameters()
            parameters[index] = log_rate
            self.chain.set_parameters(parameters)
            self.chain.run(job, 1, *self.trace.select_draws(0, 1))
        self.chain.set_prior(self._prior.means, self._prior.deviations)
        self.draw_count = 1


def _collect_sample(columns: ExonColumns, recorders: list[_Recorder], prior: Prior, seed: int) -> PosteriorSample:
    """Return the last four fifths of each chain. After a stop, chains that fell far behind are left out."""
    longest = max(recorder.draw_count for recorder in recorders)
    active = [recorder for recorder in recorders if 2 * recorder.draw_count > longest]
    shortest = min(recorder.draw_count for recorder in active)
    kept_count = max(1, shortest * 2 // 5 * 2)
    traces = [recorder.trace.select_draws(recorder.draw_count - kept_count, recorder.draw_count) for recorder in active]
    levels = [state for recorder in active for state in recorder.levels]
    sweep_count = sum(recorder.chain.sweep_count for recorder in recorders)
    trace = Trace(*map(np.stack, zip(*traces, strict=True)))
    return PosteriorSample(columns, trace, levels, prior, sweep_count, seed)
