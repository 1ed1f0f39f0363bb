"""Runs MCMC chains until the convergence criteria or a limit are reached."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from splicewood.array_types import Floats
from splicewood.dollo.branch_target import BranchTarget
from splicewood.dollo.parameters import Quantity
from splicewood.dollo.settings import Sampling
from splicewood.dollo.target import Target
from splicewood.errors import StoppedError
from splicewood.jobs import StopReason
from splicewood.mcmc.diagnostics import Diagnostics, compute_diagnostics
from splicewood.mcmc.low_rank import LowRankSampler
from splicewood.mcmc.optimise import OptimisationResult, run_multistart
from splicewood.mcmc.samplers import Draws, Sampler, TargetValues, start_sampler

_CHUNK_WORK = 200_000_000  # between deadline checks; fixed, so that a seed gives the same draws on any machine
_MIN_DRAWS = 20
_MIN_DRAWS_TO_ABORT = 2000  # draws needed to estimate a slow sampler's ESS per draw
_REPORT_INTERVAL_SECONDS = 0.2


@dataclass(frozen=True, eq=False)
class Trace:
    """The draws after warm-up."""

    quantities: tuple[Quantity, ...]
    draws: Floats  # (quantities, chains, draws)
    log_likelihood: Floats  # (chains, draws)
    log_prior: Floats

    def thin_draws(self, count: int) -> list[dict[str, float]]:
        """Return `count` evenly spaced draws, each as values by name. They repeat if there are fewer."""
        pooled, names = self.draws.reshape(len(self.draws), -1), [quantity.name for quantity in self.quantities]
        indices = ((np.arange(count) + 0.5) * pooled.shape[1] / count).astype(int)
        return [dict(zip(names, values, strict=True)) for values in pooled[:, indices].T.tolist()]


@dataclass(frozen=True, eq=False)
class McmcRun:
    """The draws and diagnostics of finished chains."""

    trace: Trace
    draws: Draws
    diagnostics: tuple[Diagnostics, ...]  # of each quantity
    sampler: Sampler | LowRankSampler
    converged: bool
    stopped: StopReason | None


def find_posterior_mode(target: Target) -> OptimisationResult:
    """Return the posterior mode of `target`, in unconstrained coordinates."""
    target.job.report_progress("finding the posterior mode")
    return run_multistart(partial(target.evaluate_with_gradient, posterior=True), target.find_initial_points())


def run_chains(
    target: Target,
    mode: OptimisationResult,
    sampling: Sampling,
    rng: np.random.Generator,
    stage: str,
    on_trace: Callable[[Trace], None] | None = None,
    soft_deadline: float = math.inf,
) -> McmcRun:
    """Sample until the criteria or limits in `sampling` are reached. After poor mixing, restart with more tuning.

    After `soft_deadline`, a `time.monotonic` value, chains stop as soon as they have enough draws to summarise.
    """
    run = None
    for tuning_factor in 1, 4, 16:
        try:
            sampler = start_sampler(target, mode, sampling.chains, rng, tuning_factor)
            is_last_attempt = tuning_factor == 16 or sampler.cost > 1
            draw_limit = (
                sampling.max_draws
                if is_last_attempt
                else min(sampling.max_draws, 15 * tuning_factor * sampling.ess // sampling.chains)
            )
            run = _run_sampler(target, sampler, sampling, draw_limit, rng, stage, on_trace, soft_deadline)
        except StoppedError:
            if run is None:
                raise
            return McmcRun(run.trace, run.draws, run.diagnostics, run.sampler, False, target.job.stop_reason)
        if run.converged or run.stopped or draw_limit == sampling.max_draws:
            break
    assert run is not None
    return run


def run_branch_chains(
    target: BranchTarget,
    sampling: Sampling,
    rng: np.random.Generator,
    stage: str,
    on_trace: Callable[[Trace], None] | None = None,
    soft_deadline: float = math.inf,
) -> McmcRun:
    """Sample the rates of every branch, as `run_chains` samples those of the whole tree."""
    target.job.report_progress("finding the posterior mode")
    sampler = target.start_sampler(target.find_mode(), sampling.chains, rng)
    return _run_sampler(target, sampler, sampling, sampling.max_draws, rng, stage, on_trace, soft_deadline)


def _run_sampler(
    target: Target | BranchTarget,
    sampler: Sampler | LowRankSampler,
    sampling: Sampling,
    draw_limit: int,
    rng: np.random.Generator,
    stage: str,
    on_trace: Callable[[Trace], None] | None,
    soft_deadline: float,
) -> McmcRun:
    chunk_size = max(2, min(500 // sampler.cost**0.5, _CHUNK_WORK // (target.work * sampler.cost * sampling.chains)))
    next_check_count = min(draw_limit, max(250, math.ceil(1.8 * sampling.ess / sampling.chains)))
    chunks: list[Draws] = []
    traces: list[Trace] = []
    stop_reason: StopReason | None = None
    draw_count, last_report_time = 0, 0.0
    while True:
        try:
            while draw_count < next_check_count:
                if draw_count >= _MIN_DRAWS and time.monotonic() > soft_deadline:
                    stop_reason = "time limit"
                    break
                chunks.append(sampler.draw_samples(int(min(chunk_size, next_check_count - draw_count))))
                traces.append(_build_trace(target, chunks[-1], rng))
                draw_count += chunks[-1].points.shape[1]
                if time.monotonic() > last_report_time + _REPORT_INTERVAL_SECONDS:
                    target.job.report_progress(f"{stage}: {draw_count:,} draws in each of {sampling.chains} chains")
                    if on_trace:
                        on_trace(_concatenate_traces(traces))
                    last_report_time = time.monotonic()
        except StoppedError:
            if draw_count < _MIN_DRAWS:
                raise
            stop_reason = target.job.stop_reason
        trace = _concatenate_traces(traces)
        diagnostics = tuple(map(compute_diagnostics, trace.draws))
        ess = min(min(diagnostic.bulk_ess, diagnostic.tail_ess) for diagnostic in diagnostics)
        converged = ess >= sampling.ess and max(diagnostic.r_hat for diagnostic in diagnostics) <= sampling.r_hat
        is_ess_unreachable = (
            sampler.cost > 1 and draw_count >= _MIN_DRAWS_TO_ABORT and ess / draw_count * draw_limit < sampling.ess
        )
        if converged or stop_reason or is_ess_unreachable or draw_count >= draw_limit:
            draws = Draws(np.hstack([chunk.points for chunk in chunks]), np.hstack([chunk.values for chunk in chunks]))
            return McmcRun(trace, draws, diagnostics, sampler, converged, None if converged else stop_reason)
        next_check_count = min(draw_limit, math.ceil(draw_count * min(2.5, max(1.25, 1.1 * sampling.ess / ess))))


def _build_trace(target: Target | BranchTarget, draws: Draws, rng: np.random.Generator) -> Trace:
    values = TargetValues(*draws.values.transpose(2, 0, 1))
    return Trace(*target.compute_quantities(draws, rng), values.log_likelihood, values.log_prior)


def _concatenate_traces(traces: list[Trace]) -> Trace:
    return Trace(
        traces[0].quantities,
        np.concatenate([trace.draws for trace in traces], axis=2),
        np.hstack([trace.log_likelihood for trace in traces]),
        np.hstack([trace.log_prior for trace in traces]),
    )


def describe_nonconvergence(run: McmcRun, sampling: Sampling) -> list[str]:
    """Return a warning that names the unmet convergence criteria, or an empty list if `run` converged."""
    if run.converged:
        return []
    named_diagnostics = list(zip((quantity.name for quantity in run.trace.quantities), run.diagnostics, strict=True))
    ess, min_ess_name = min(
        (min(diagnostic.bulk_ess, diagnostic.tail_ess), name) for name, diagnostic in named_diagnostics
    )
    r_hat, max_r_hat_name = max((diagnostic.r_hat, name) for name, diagnostic in named_diagnostics)
    problems = []
    if r_hat > sampling.r_hat:
        problems.append(f"the chains disagree on {max_r_hat_name} (R-hat {r_hat:.3f}, above {sampling.r_hat})")
    if ess < sampling.ess:
        problems.append(f"{min_ess_name} has {ess:,.0f} effective draws, short of {sampling.ess:,}")
    cause, remedy = {
        "cancelled": ("the run was cancelled", "Let it run longer"),
        "time limit": ("time ran out", "Allow more time"),
    }.get(
        run.stopped or "",
        ("the limit of draws is too low for chains this slow", "Allow more draws, or free fewer parameters"),
    )
    return [f"Not converged: {' and '.join(problems)}; {cause}. {remedy} before you rely on these figures."]
