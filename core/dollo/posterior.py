"""The posterior of a model's rates and heights."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from splicewood.dollo.branch_target import BranchTarget
from splicewood.dollo.chains import Trace, describe_nonconvergence, find_posterior_mode, run_branch_chains, run_chains
from splicewood.dollo.dataset import Dataset
from splicewood.dollo.parameters import Quantity
from splicewood.dollo.predictive import PredictiveCheck, check_predictions
from splicewood.dollo.profile import ProfileLikelihood, describe_unbounded_intervals
from splicewood.dollo.selection import Selection, select_model
from splicewood.dollo.settings import DEFAULT_MODEL, DEFAULT_SAMPLING, Model, Sampling
from splicewood.dollo.target import Target
from splicewood.errors import StoppedError
from splicewood.jobs import Job, StopReason
from splicewood.mcmc.diagnostics import compute_quantiles
from splicewood.mcmc.low_rank import LowRankSampler
from splicewood.mcmc.optimise import OptimisationResult, find_local_maximum
from splicewood.text import format_items, quote_name

_DIFFUSE_RATIO = 30  # the ratio of the median to the lower bound, above which a posterior is diffuse

type TraceCallback = Callable[[str | None, Trace], None]  # the group (None for all characters), and its current trace


@dataclass(frozen=True, slots=True)
class Summary:
    """The posterior median and central 95% credible interval of one quantity."""

    quantity: Quantity
    median: float
    low: float
    high: float
    ess: float  # the minimum of the bulk and tail ESS
    r_hat: float
    identified: bool  # False if the likelihood alone does not bound it on both sides


@dataclass(frozen=True, eq=False)
class Posterior:
    """The posterior given all characters, and in `groups` a separate one for each group."""

    characters: int
    parameters: Mapping[str, Summary]
    trace: Trace
    converged: bool
    stopped: StopReason | None
    method: str
    evaluations: int
    seconds: float
    notes: tuple[str, ...]
    groups: Mapping[str, Posterior] = field(default_factory=dict)
    selection: Selection | None = None  # the model that was sampled; None in a group's posterior
    check: PredictiveCheck | None = None

    @property
    def traces(self) -> dict[str | None, Trace]:
        """The draws given all characters, under None, and each group's."""
        return {None: self.trace, **{name: group.trace for name, group in self.groups.items()}}

    def compute_probability_greater(self, other: Posterior, name: str) -> float:
        """Return the probability that quantity `name` is greater in this posterior than in the independent `other`."""
        draws, other_draws = (
            posterior.trace.draws[list(posterior.parameters).index(name)].ravel() for posterior in (self, other)
        )
        return float(np.searchsorted(np.sort(other_draws), np.sort(draws)).mean() / len(other_draws))


def sample(
    data: Dataset,
    model: Model = DEFAULT_MODEL,
    sampling: Sampling = DEFAULT_SAMPLING,
    *,
    job: Job | None = None,
    on_trace: TraceCallback | None = None,
) -> Posterior:
    """Sample the posterior of the rates by MCMC, and of the node heights if the model has a clock.

    Parameters
    ----------
    data : Dataset
        The tree and the character matrix. Each group of characters is also sampled separately.
    model : Model
        The observation rule and the free parameters.
    sampling : Sampling
        The seed, the convergence criteria and the limits.
    job : Job, optional
        Receives progress, and can cancel the call.
    on_trace : callable, optional
        Called on the worker thread with the group name (None for all characters) and the current trace.

    Returns
    -------
    Posterior
        The medians, 95% credible intervals, diagnostics and draws.

    Examples
    --------
    >>> from splicewood import dollo
    >>> from splicewood.dollo.reading import example_files
    >>> matrix, trees = example_files()
    >>> dollo.sample(dollo.read_dataset(trees[0], matrix), sampling=dollo.Sampling(ess=400)).converged
    True
    """
    job = job or Job()
    job.start(sampling.time_limit)
    return sample_selected_model(data, select_model(data, model, job, follows_tests=False), sampling, job, on_trace)


def sample_selected_model(
    data: Dataset, selection: Selection, sampling: Sampling, job: Job, on_trace: TraceCallback | None = None
) -> Posterior:
    """Sample all characters and each group under `selection.model`, and run the predictive check."""
    model = selection.model
    overall = sample_jointly([data], model, sampling, job, on_trace=on_trace)
    groups, names = {}, data.matrix.group_names
    for name in names:
        try:
            groups[name] = sample_jointly(
                [data.select_group(name)], model, sampling, job, on_trace=on_trace, group=name
            )
        except StoppedError:
            skipped_names = format_items([quote_name(name) for name in names[len(groups) :]])
            note = f"The run stopped before these groups were sampled: {skipped_names}."
            overall = replace(overall, stopped=job.stop_reason, notes=(*overall.notes, note))
            break
    overall = replace(overall, groups=groups, selection=selection)
    sources = {name: trace.thin_draws for name, trace in overall.traces.items()}
    check = check_predictions(data, model, sources, sampling.seed, job)
    return replace(overall, check=check, notes=(*overall.notes, *selection.notes, *(check.notes if check else ())))


def sample_jointly(
    datasets: Sequence[Dataset],
    model: Model,
    sampling: Sampling,
    job: Job,
    *,
    on_trace: TraceCallback | None = None,
    group: str | None = None,
) -> Posterior:
    """Sample the posterior of the rates that all `datasets` share."""
    start_time, rng = time.monotonic(), np.random.default_rng([sampling.seed, *(group or "").encode()])
    stage, on_group_trace = (
        "sampling" if group is None else f"sampling group {group}",
        partial(on_trace, group) if on_trace else None,
    )
    target: Target | BranchTarget
    if model.branch_rates:
        (data,) = datasets
        target = BranchTarget(data, model, job)
        unidentified, notes = target.assess_identifiability()
        run = run_branch_chains(target, sampling, rng, stage, on_group_trace)
        assert isinstance(run.sampler, LowRankSampler)
        evaluation_count = run.sampler.evaluation_count
    else:
        target = Target(datasets, model, job)
        mode = find_posterior_mode(target)
        unidentified, notes = _assess_identifiability(target, mode)
        run = run_chains(target, mode, sampling, rng, stage, on_group_trace)
        evaluation_count = target.evaluation_count
    parameters = {}
    for quantity, draws, diagnostics in zip(run.trace.quantities, run.trace.draws, run.diagnostics, strict=True):
        median, low, high = compute_quantiles(draws, 0.5, 0.025, 0.975)
        ess = min(diagnostics.bulk_ess, diagnostics.tail_ess)
        parameters[quantity.name] = Summary(
            quantity, median, low, high, ess, diagnostics.r_hat, quantity.name not in unidentified
        )
    # A death rate's prior is flat in its log, so a likelihood plateau can hold much of the posterior mass.
    if not model.branch_rates and (
        diffuse_names := [name for name, summary in parameters.items() if _is_diffuse(summary)]
    ):
        notes.append(
            f"The posterior of {format_items(diffuse_names)} reaches towards 0, "
            "where the prior, not the data, sets the interval."
        )
    return Posterior(
        target.character_count,
        parameters,
        run.trace,
        run.converged,
        run.stopped,
        run.sampler.name,
        evaluation_count,
        time.monotonic() - start_time,
        (*describe_nonconvergence(run, sampling), *notes),
    )


def _is_diffuse(summary: Summary) -> bool:
    return summary.identified and summary.quantity.node is None and summary.low < summary.median / _DIFFUSE_RATIO


def _assess_identifiability(target: Target, mode: OptimisationResult) -> tuple[set[str], list[str]]:
    """Return the names that the likelihood does not identify, and notes on the influence of the prior."""
    quantities = target.space.quantities
    profile = ProfileLikelihood(
        target, find_local_maximum(partial(target.evaluate_with_gradient, posterior=False), mode.point, 1e-4)
    )
    intervals = {
        quantity: profile.compute_interval(index)
        for index, quantity in enumerate(quantities)
        if not profile.is_nearly_quadratic(index) and quantity.node in (None, quantities[-1].node)
    }
    unidentified = {quantity.name for quantity, (low, high) in intervals.items() if math.isinf(high - low)}
    notes = describe_unbounded_intervals(intervals.items(), "There the prior, not the data, sets the interval.")
    shifts = abs(target.space.unpack(mode.point[None]).links[0] - profile.estimates) / profile.standard_errors.clip(
        1e-12
    )
    shifted_names = [
        quantity.name
        for quantity, shift in zip(quantities, shifts, strict=True)
        if shift > 1 and quantity.node is None and quantity.name not in unidentified
    ]
    if shifted_names:
        notes.append(
            f"The prior moves {format_items(shifted_names)} by more than a standard error; "
            "compare the maximum-likelihood fit."
        )
    return unidentified, notes
