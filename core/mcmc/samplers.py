"""Markov chains on a posterior: an independence sampler if a proposal fits it, else Hamiltonian Monte Carlo."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from splicewood.array_types import Floats
from splicewood.jobs import Job
from splicewood.mcmc.optimise import OptimisationResult
from splicewood.mcmc.proposal import Proposal

_PILOT_DRAWS = 300
_RESAMPLE_COUNT = 10_000  # points resampled to fit a proposal
_TARGET_RELATIVE_ESS = 0.7  # the relative importance ESS at which adaptation stops
_MIN_RELATIVE_ESS = 0.35
_MAX_MIXTURE_DIMENSION = 10
_DIFFUSE_THRESHOLD = 0.1  # the standard deviation of a log rate
_BURN_IN = 25
_RANDOM_WALK_INTERVAL = 12
_TARGET_ACCEPTANCE = 0.8
_MAX_LEAPFROG_STEPS = 48


class TargetValues(NamedTuple):
    """The log densities and the birth rate estimate at each point."""

    log_density: Floats  # of the posterior, in the coordinates
    log_likelihood: Floats
    log_prior: Floats
    birth_rate: Floats


class Target(Protocol):
    """A posterior density over unconstrained coordinates, evaluated at many points at once."""

    job: Job
    dimension: int
    vanishing_axes: range  # coordinates that the data may leave unconstrained

    def evaluate(self, coordinates: Floats) -> TargetValues:
        """Return the values at (points, dimension) `coordinates`."""

    def evaluate_with_gradient(self, coordinates: Floats, *, posterior: bool) -> tuple[Floats, Floats]:
        """Return the log density and its gradient at (points, dimension) `coordinates`."""


class Draws(NamedTuple):
    """States of all the chains."""

    points: Floats  # (chains, draws, dimension)
    values: Floats  # (chains, draws, the fields of TargetValues)


class IndependenceSampler:
    """Metropolis-Hastings whose proposals do not depend on the state, so that they are all evaluated in one batch.

    If the proposal fits poorly, interleaved random-walk steps move a chain out of rarely proposed regions.
    """

    name = "independence Metropolis-Hastings"
    cost = 1  # evaluations for one draw

    def __init__(
        self, target: Target, proposal: Proposal, chains: int, random: np.random.Generator, uses_random_walk: bool
    ):
        self._target, self.proposal, self._random, self._uses_random_walk = target, proposal, random, uses_random_walk
        self._scales = np.sqrt(proposal.covariance.diagonal())
        self._states = np.zeros((chains, target.dimension + len(TargetValues._fields) + 1))
        self._states[:, -1] = -math.inf
        self.draw_samples(_BURN_IN)

    def draw_samples(self, count: int) -> Draws:
        """Return the next `count` draws of every chain."""
        chains, dimension = len(self._states), self._target.dimension
        proposals = self._evaluate_proposals(self.proposal.draw_points(chains * count, self._random)).reshape(
            chains, count, -1
        )
        thresholds = proposals[:, :, -1] + self._random.standard_exponential((chains, count))
        parts, chunk_size = [], _RANDOM_WALK_INTERVAL if self._uses_random_walk else count
        for start in range(0, count, chunk_size):
            rows = np.hstack([self._states[:, None], proposals[:, start : start + chunk_size]])
            visited = list(
                map(
                    _run_acceptance_tests,
                    rows[:, :, -1].tolist(),
                    thresholds[:, start : start + chunk_size].tolist(),
                    strict=True,
                )
            )
            parts.append(rows[np.arange(chains)[:, None], np.array(visited)])
            self._states = parts[-1][:, -1]
            if self._uses_random_walk:
                self._step_random_walk()
        states = np.hstack(parts)
        return Draws(states[:, :, :dimension], states[:, :, dimension:-1])

    def _evaluate_proposals(self, points: Floats) -> Floats:
        """Return one row for each point: its coordinates, its values and its log importance weight."""
        values = self._target.evaluate(points)
        return np.column_stack([points, *values, values.log_density - self.proposal.compute_log_density(points)])

    def _step_random_walk(self) -> None:
        random, chains, dimension = self._random, len(self._states), len(self._scales)
        axes = random.integers(dimension, size=chains)
        steps = self._scales[axes] * np.exp(random.uniform(-2, 2, chains)) * random.standard_normal(chains)
        rows = self._evaluate_proposals(self._states[:, :dimension] + np.eye(dimension)[axes] * steps[:, None])
        is_accepted = rows[:, dimension] + random.standard_exponential(chains) > self._states[:, dimension]
        self._states = np.where(is_accepted[:, None], rows, self._states)


def _run_acceptance_tests(weights: list[float], thresholds: list[float]) -> list[int]:
    """Return the state index after each proposal. Index 0 is the initial state, whose weight comes first."""
    state, visited = 0, []
    for proposal_index, threshold in enumerate(thresholds, 1):
        if threshold > weights[state]:
            state = proposal_index
        visited.append(state)
    return visited


class HamiltonianSampler:
    """Hamiltonian Monte Carlo on all chains at once. The dense metric and step size adapt during warm-up only."""

    name = "Hamiltonian Monte Carlo"
    cost = 50

    def __init__(
        self, target: Target, mode: OptimisationResult, proposal: Proposal, chains: int, random: np.random.Generator
    ):
        self._target, self._random = target, random
        self._cholesky_factor = np.linalg.cholesky(proposal.covariance)
        self._step_size = 0.8 * target.dimension**-0.25
        offsets = random.standard_normal((chains, len(mode.point))) @ self._cholesky_factor.T
        self._points = mode.point + 1.5 * offsets.clip(-2, 2)
        self._densities, self._gradients = target.evaluate_with_gradient(self._points, posterior=True)
        self._adapt_step_size(30)
        for trajectory_count in 60, 150:
            visited = self._adapt_step_size(trajectory_count)
            proposal = proposal.fit_mixture(visited, np.full(len(visited), 1 / len(visited)), 1, random)
            self._cholesky_factor = np.linalg.cholesky(proposal.covariance)
        self._adapt_step_size(50)
        self.proposal = proposal

    def draw_samples(self, count: int) -> Draws:
        """Return the next `count` draws of every chain."""
        visited = []
        for _ in range(count):
            self._run_trajectory()
            visited.append(self._points)
        points = np.stack(visited, axis=1)
        values = self._target.evaluate(points.reshape(-1, points.shape[2]))
        return Draws(points, np.column_stack(values).reshape(len(points), count, -1))

    def _adapt_step_size(self, trajectory_count: int) -> Floats:
        visited = []
        for iteration in range(trajectory_count):
            self._target.job.report_progress("tuning the sampler")
            self._step_size = min(
                1.2,
                self._step_size * math.exp(2 * (self._run_trajectory() - _TARGET_ACCEPTANCE) / (iteration + 3) ** 0.75),
            )
            visited.append(self._points)
        return np.vstack(visited)

    def _run_trajectory(self) -> float:
        """Run one trajectory of each chain, and return the mean acceptance probability."""
        random, points, gradients = self._random, self._points, self._gradients
        momenta = random.standard_normal(points.shape)
        initial_log_joint = self._densities - (momenta**2).sum(axis=1) / 2
        # Jittered step sizes let a chain leave regions of high curvature.
        steps = self._step_size * random.uniform(0.5, 1.3, (len(points), 1))
        densities = self._densities
        for _ in range(min(_MAX_LEAPFROG_STEPS, math.ceil(random.uniform(1, 2.2) / self._step_size))):
            momenta = (momenta + steps / 2 * (gradients @ self._cholesky_factor)).clip(-1e4, 1e4)
            points = points + steps * (momenta @ self._cholesky_factor.T)
            densities, gradients = self._target.evaluate_with_gradient(points, posterior=True)
            momenta = (momenta + steps / 2 * (gradients @ self._cholesky_factor)).clip(-1e4, 1e4)
        with np.errstate(invalid="ignore"):
            log_ratios = np.nan_to_num(densities - (momenta**2).sum(axis=1) / 2 - initial_log_joint, nan=-np.inf)
        is_accepted = log_ratios > -random.standard_exponential(len(points))
        self._points = np.where(is_accepted[:, None], points, self._points)
        self._gradients = np.where(is_accepted[:, None], gradients, self._gradients)
        self._densities = np.where(is_accepted, densities, self._densities)
        return float(np.exp(np.minimum(log_ratios, 0)).mean())


type Sampler = IndependenceSampler | HamiltonianSampler


def start_sampler(
    target: Target, mode: OptimisationResult, chains: int, random: np.random.Generator, sample_multiplier: int = 1
) -> Sampler:
    """Fit a proposal by adaptive importance sampling, and choose the sampler by its importance ESS."""
    dimension = target.dimension
    is_low_dimensional = dimension <= _MAX_MIXTURE_DIMENSION
    diffuse_axes = [
        axis
        for axis in target.vanishing_axes
        if is_low_dimensional and mode.covariance[axis, axis] > _DIFFUSE_THRESHOLD**2
    ]
    proposal = Proposal.from_mode(mode, diffuse_axes)
    best_ess, best_proposal = 0.0, proposal
    past_proposals: list[tuple[Proposal, int]] = []
    points, log_density = np.zeros((0, dimension)), np.zeros(0)
    for attempt, component_count in enumerate((1, 3, 6, 8, 0) if is_low_dimensional else (1, 1, 1, 0)):
        target.job.report_progress("tuning the sampler")
        count = sample_multiplier * (max(2000, 40 * dimension) if attempt else _PILOT_DRAWS)
        points = np.vstack([points, proposal.draw_points(count, random)])
        log_density = np.append(log_density, target.evaluate(points[-count:]).log_density)
        past_proposals.append((proposal, count))
        # Every point is weighted as a draw from the mixture of all proposals so far.
        proposed = [past_proposal.compute_log_density(points) for past_proposal, _ in past_proposals]
        log_weights = log_density - np.logaddexp.reduce(
            np.log([[draw_count] for _, draw_count in past_proposals]) + proposed
        )
        log_weights -= (log_total := np.logaddexp.reduce(log_weights))
        relative_ess = math.exp(log_total - np.logaddexp.reduce(log_weights + log_density - proposed[-1]))
        if (
            relative_ess > _TARGET_RELATIVE_ESS
            and (attempt or not diffuse_axes)
            and (sample_multiplier == 1 or attempt > 2)
        ):
            return IndependenceSampler(target, proposal, chains, random, uses_random_walk=sample_multiplier > 1)
        # The small pilot sample can overestimate the ESS by missing the tails.
        if attempt and relative_ess > best_ess:
            best_ess, best_proposal = relative_ess, proposal
        if not component_count or (attempt and relative_ess < 0.02 and not is_low_dimensional):
            break
        # Capping the largest weights keeps the fit from collapsing onto a few points.
        weights = np.exp(np.minimum(log_weights, np.sort(log_weights)[-min(dimension + 2, count // 2)]).clip(-600))
        resampled, copy_counts = np.unique(
            random.choice(len(points), _RESAMPLE_COUNT, p=weights / weights.sum()), return_counts=True
        )
        proposal = proposal.fit_mixture(points[resampled], copy_counts / _RESAMPLE_COUNT, component_count, random)
    if is_low_dimensional or best_ess > _MIN_RELATIVE_ESS:
        return IndependenceSampler(target, best_proposal, chains, random, uses_random_walk=True)
    return HamiltonianSampler(target, mode, Proposal.from_mode(mode), chains, random)
