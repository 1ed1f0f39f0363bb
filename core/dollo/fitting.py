"""Maximum-likelihood estimates, with 95% intervals."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from splicewood.array_types import Floats
from splicewood.dollo.branch_target import SPREADS, BranchTarget
from splicewood.dollo.dataset import Dataset
from splicewood.dollo.estimates import Values
from splicewood.dollo.parameters import BIRTH_RATE, Quantity
from splicewood.dollo.predictive import PredictiveCheck, check_predictions
from splicewood.dollo.profile import Z_95, ProfileLikelihood, describe_unbounded_intervals
from splicewood.dollo.selection import Selection, select_model
from splicewood.dollo.settings import DEFAULT_MODEL, Model
from splicewood.dollo.target import Target
from splicewood.jobs import Job
from splicewood.mcmc.optimise import OptimisationResult

_NONCONVERGENCE_NOTE = "The search for the maximum did not converge, so these are only the best values found."
_HESSIAN_STEP = 1e-5
_MAX_SPREAD_UPDATES = 8
_SPREAD_TOLERANCE = 0.03  # in the log


@dataclass(frozen=True, slots=True)
class Estimate:
    """A maximum-likelihood estimate. If it is not identified, its interval extends to a bound of its range."""

    quantity: Quantity
    estimate: float
    low: float
    high: float
    identified: bool


@dataclass(frozen=True)
class Fit:
    """The fit to all characters, and in `groups` a separate one to each group."""

    characters: int
    log_likelihood: float  # with the birth rate integrated out
    parameters: Mapping[str, Estimate]
    converged: bool
    notes: tuple[str, ...]
    groups: Mapping[str, Fit] = field(default_factory=dict)
    selection: Selection | None = None  # the model that was fitted; None in a group's fit
    check: PredictiveCheck | None = None  # at the estimates

    def repeat_estimates(self, count: int) -> list[Values]:
        """Return `count` copies of the estimates by name."""
        return [{name: parameter.estimate for name, parameter in self.parameters.items()}] * count


def fit(data: Dataset, model: Model = DEFAULT_MODEL, *, job: Job | None = None) -> Fit:
    """Estimate the rates by maximum likelihood, and the node heights if the model has a clock.

    Branch rates maximise the likelihood times their hierarchical prior, whose spreads are estimated by empirical Bayes.

    Parameters
    ----------
    data : Dataset
        The tree and the character matrix. Each group of characters is also fitted separately.
    model : Model
        The observation rule and the free parameters.
    job : Job, optional
        Receives progress, and can cancel the call.

    Returns
    -------
    Fit
        The estimates by name, with 95% confidence intervals.

    Examples
    --------
    >>> from splicewood import dollo
    >>> from splicewood.dollo.reading import example_files
    >>> matrix, trees = example_files()
    >>> mu = dollo.fit(dollo.read_dataset(trees[0], matrix)).parameters["mu"]
    >>> mu.low < mu.estimate < mu.high
    True
    """
    job = job or Job()
    selection = select_model(data, model, job, follows_tests=False)
    model, groups = selection.model, {}
    job.report_progress("fitting")
    overall_fit = _fit_dataset(data, model, job)
    for name in data.matrix.group_names:
        job.report_progress(f"fitting group {name}")
        groups[name] = _fit_dataset(data.select_group(name), model, job)
    fits: dict[str | None, Fit] = {None: overall_fit}
    fits.update(groups.items())
    check = check_predictions(data, model, {name: result.repeat_estimates for name, result in fits.items()}, 1, job)
    notes = (*selection.notes, *(check.notes if check else ()), *overall_fit.notes)
    return replace(overall_fit, groups=groups, notes=notes, selection=selection, check=check)


def _fit_dataset(data: Dataset, model: Model, job: Job) -> Fit:
    if model.branch_rates:
        return _fit_branch_rates(BranchTarget(data, model, job))
    target = Target([data], model, job)
    optimum = target.find_maximum()
    profile, quantities = ProfileLikelihood(target, optimum), target.space.quantities
    intervals = [profile.compute_interval(index) for index in range(len(quantities))]
    estimates = [
        Estimate(quantity, *_invert_links(quantity, link, *bounds), identified=math.isfinite(bounds[1] - bounds[0]))
        for quantity, link, bounds in zip(quantities, profile.estimates, intervals, strict=True)
    ]
    notes = describe_unbounded_intervals(zip(quantities, intervals, strict=True), "")
    if not optimum.converged:
        notes.insert(0, _NONCONVERGENCE_NOTE)
    estimates.append(_estimate_birth_rate(target, optimum))
    parameters = {estimate.quantity.name: estimate for estimate in estimates}
    return Fit(target.character_count, optimum.value, parameters, optimum.converged, tuple(notes))


def _fit_branch_rates(target: BranchTarget) -> Fit:
    """Alternate between the mode and MacKay's (1992) update of the spreads. The intervals are Laplace's."""
    mode, spread_axes = target.find_mode(), target.spread_axes
    shifts = _HESSIAN_STEP * np.eye(target.dimension + 1, target.dimension, -1)
    prior_shapes, prior_scales = target.priors[3:5].T
    for updates_left in reversed(range(_MAX_SPREAD_UPDATES)):
        points, gradients = mode.point + shifts, np.zeros_like(shifts)
        birth_rates = target.evaluate_with_gradients(points, gradients)[:, 3]
        hessian = (gradients[0] - gradients[1:]) / _HESSIAN_STEP
        hessian[spread_axes], hessian[:, spread_axes] = 0, 0
        hessian[spread_axes, spread_axes] = np.eye(2)
        curvatures, eigenvectors = np.linalg.eigh((hessian + hessian.T) / 2)
        factor = eigenvectors / np.sqrt(abs(curvatures).clip(0.01))
        factor[spread_axes] = 0
        residuals, log_spreads = target.compute_residuals(points), mode.point[spread_axes]
        residual_variances = _propagate_variances(residuals.reshape(len(points), -1), factor).reshape(2, -1)
        degrees_of_freedom = 2 * prior_shapes + (1 - residual_variances * np.exp(-2 * log_spreads)[:, None]).sum(
            axis=1
        ).clip(0)
        new_log_spreads = np.log((2 * prior_scales + (residuals[0] ** 2).sum(axis=1)) / degrees_of_freedom) / 2
        converged = bool(abs(new_log_spreads - log_spreads).max() < _SPREAD_TOLERANCE)
        if converged or not updates_left:
            break
        start = mode.point.copy()
        start[spread_axes] = new_log_spreads
        mode = target.find_mode(start)
    links = target.compute_links(points, birth_rates)
    variances = _propagate_variances(links, factor)
    variances[target.gain_indices] += 1 / target.character_count
    variances[list(map(target.quantities.index, SPREADS))] = 1 / (2 * degrees_of_freedom)
    unidentified, notes = target.assess_identifiability()
    parameters = {
        quantity.name: Estimate(
            quantity, *_invert_links(quantity, link, link - margin, link + margin), quantity.name not in unidentified
        )
        for quantity, link, margin in zip(target.quantities, links[0], Z_95 * np.sqrt(variances), strict=True)
    }
    converged = converged and mode.converged
    notes = [_NONCONVERGENCE_NOTE] * (not converged) + notes
    return Fit(target.character_count, mode.log_likelihood, parameters, converged, tuple(notes))


def _propagate_variances(values: Floats, factor: Floats) -> Floats:
    """Apply the delta method to `values` at a point and at its shifts, given a `factor` of the covariance."""
    return np.asarray((((values[1:] - values[0]).T @ factor / _HESSIAN_STEP) ** 2).sum(axis=1))


def _estimate_birth_rate(target: Target, optimum: OptimisationResult) -> Estimate:
    """Estimate the birth rate as count / mass, with the count's Poisson error and the mass's delta-method error."""
    shifts = 1e-4 * np.eye(len(optimum.point) + 1, len(optimum.point), -1)
    log_rates = np.log(target.evaluate(optimum.point + shifts).birth_rate)
    gradient = (log_rates[1:] - log_rates[0]) / 1e-4
    margin = Z_95 * math.sqrt(1 / target.character_count + gradient @ optimum.covariance @ gradient)
    margin = margin if margin < 10 else math.inf
    return Estimate(
        BIRTH_RATE,
        *_invert_links(BIRTH_RATE, log_rates[0], log_rates[0] - margin, log_rates[0] + margin),
        margin < math.inf,
    )


def _invert_links(quantity: Quantity, *links: float) -> tuple[float, float, float]:
    estimate, low, high = quantity.invert_link(np.array(links)).tolist()
    return estimate, low, high
