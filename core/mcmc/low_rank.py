"""Hamiltonian Monte Carlo on a compiled density, with a diagonal plus low-rank metric.

The metric minimises the Fisher divergence from a normal distribution (as in the nutpie sampler). That uses
the gradients as well as the draws, so a short warm-up suffices in many dimensions.
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import cached_property
from typing import NamedTuple

import numpy as np

from splicewood.array_types import Floats
from splicewood.mcmc.proposal import Proposal
from splicewood.mcmc.samplers import Draws
from splicewood.pyx.hamiltonian import Density, run_trajectories

_WINDOWS = 40, 60, 120, 400  # the trajectories of all chains between updates of the metric
_FINAL_WINDOW = 80
_REGULARISATION = 0.003
_MAX_RANK = 48
_MIN_LOG_FACTOR = 0.15
_TARGET_ACCEPTANCE = 0.82
_MAX_STEPS = 200


class Metric(NamedTuple):
    """Whitened coordinates are multiplied by `factors` along the orthonormal `directions`, and then by `scales`."""

    scales: Floats
    directions: Floats  # (rank, dimension), by decreasing distance of the log factor from 0
    factors: Floats

    @classmethod
    def from_draws(cls, points: Floats, gradients: Floats) -> Metric:
        """Return the geometric mean of the covariance of `points` and the inverse covariance of `gradients`."""
        scales = np.sqrt(points.std(axis=0) / gradients.std(axis=0))
        samples = (points - points.mean(axis=0)) / scales, (gradients - gradients.mean(axis=0)) * scales
        is_wide = 2 * len(points) < len(scales)
        basis = np.linalg.qr(np.vstack(samples).T)[0] if is_wide else np.eye(len(scales))
        point_covariance, gradient_covariance = (
            projected.T @ projected / len(points) + _REGULARISATION * np.eye(basis.shape[1])
            for projected in (sample @ basis for sample in samples)
        )
        root = np.linalg.cholesky(gradient_covariance)
        eigenvalues, eigenvectors = np.linalg.eigh(root.T @ point_covariance @ root)
        half = np.linalg.solve(root.T, eigenvectors * eigenvalues.clip(1e-12) ** 0.25)
        variances, directions = np.linalg.eigh(half @ half.T)
        factors = np.sqrt(variances.clip(1e-12))
        order = np.argsort(-abs(np.log(factors)))
        return cls(scales, np.ascontiguousarray((basis @ directions).T[order]), factors[order])

    def truncate_rank(self) -> Metric:
        """Return the metric with only its strongest directions, so that a step costs O(dimension)."""
        rank = min(_MAX_RANK, int((abs(np.log(self.factors)) > _MIN_LOG_FACTOR).sum()))
        return Metric(self.scales, self.directions[:rank], self.factors[:rank])

    def compute_variances(self) -> Floats:
        """Return the diagonal of the covariance."""
        return np.asarray(self.scales**2 * (1 + (self.factors**2 - 1) @ self.directions**2))

    def compute_covariance(self) -> Floats:
        """Return the dense covariance."""
        whitened = np.eye(len(self.scales)) + (self.directions.T * (self.factors**2 - 1)) @ self.directions
        return np.asarray(whitened * np.outer(self.scales, self.scales))


class LowRankSampler:
    """One chain for each of `densities`, from near `start`. The metric and the step size adapt during warm-up only.

    `scales` are rough standard deviations. `on_progress` is called between trajectories, and may raise.
    """

    name = "Hamiltonian Monte Carlo"

    def __init__(
        self,
        densities: Sequence[Density],
        start: Floats,
        scales: Floats,
        random: np.random.Generator,
        on_progress: Callable[[], object],
        executor: Executor | None = None,
    ):
        self._densities, self._random, self._on_progress, self._executor = densities, random, on_progress, executor
        dimension = len(start)
        self._metric = Metric(scales, np.zeros((0, dimension)), np.zeros(0))
        self._step_size, self._duration, self.evaluation_count = 0.3 * dimension**-0.25, math.pi / 2, 0
        points = start + 0.5 * scales * random.standard_normal((len(densities), dimension))
        gradients = np.zeros_like(points)
        values = densities[0].evaluate(points, gradients)
        self._states = np.hstack([points, gradients, values])
        for trajectory_count in _WINDOWS:
            states = self._adapt_step_size(trajectory_count)
            points, gradients = states[:, :dimension], states[:, dimension : 2 * dimension]
            self._fitted = points.mean(axis=0), self._metric
            if len(np.unique(points[:, 0])) > len(densities) + 5:
                self._fitted = points.mean(axis=0), Metric.from_draws(points, gradients)
                self._metric = self._fitted[1].truncate_rank()
                # A trajectory must cross the widest coordinate, which a skewed or curved posterior makes wider.
                widest = float((points.var(axis=0) / self._metric.compute_variances()).max())
                self._duration = math.pi / 2 * min(4, max(1, math.sqrt(widest)))
                self._step_size = max(self._step_size, 0.4 * dimension**-0.25)
        self._adapt_step_size(_FINAL_WINDOW)
        self.cost = 2 + min(_MAX_STEPS, round(2 * self._duration / self._step_size))  # evaluations for one draw

    @cached_property
    def proposal(self) -> Proposal:
        """An approximation of the posterior that is independent of the draws."""
        mean, metric = self._fitted
        return Proposal.from_components(np.ones(1), mean[None], metric.compute_covariance()[None], ())

    def draw_samples(self, count: int) -> Draws:
        """Return the next `count` draws of every chain."""
        states, dimension = self._run_chains(count)[0], len(self._metric.scales)
        return Draws(states[:, :, :dimension].copy(), states[:, :, 2 * dimension :].copy())

    def _adapt_step_size(self, trajectory_count: int) -> Floats:
        """Run about `trajectory_count` trajectories in all. Return the states after the first tenth."""
        visited, log_steps = [], []
        for iteration in range(max(8, trajectory_count // len(self._states))):
            states, acceptance = self._run_chains(1)
            self._step_size *= math.exp(2 * (acceptance - _TARGET_ACCEPTANCE) / (iteration + 2) ** 0.6)
            self._step_size = min(1.2, self._step_size)
            visited.append(states[:, 0])
            log_steps.append(math.log(self._step_size))
        self._step_size = math.exp(np.mean(log_steps[len(log_steps) // 2 :]))
        return np.vstack(visited[1 + len(visited) // 10 :])

    def _run_chains(self, count: int) -> tuple[Floats, float]:
        """Return the (chains, count, ...) states after each trajectory, and the mean acceptance probability."""
        self._on_progress()
        random, shape = self._random, (len(self._states), count)
        momenta = random.standard_normal((*shape, len(self._metric.scales)))
        # Jittered step sizes let a chain leave regions of high curvature.
        step_sizes = self._step_size * np.exp(random.uniform(-0.7, 0.3, shape))
        step_counts = np.ceil(self._duration * random.uniform(0.6, 1.4, shape) / step_sizes)
        step_counts, thresholds = step_counts.clip(1, _MAX_STEPS).astype(np.int64), random.standard_exponential(shape)
        self.evaluation_count += int(step_counts.sum())

        def run_chain(chain: int) -> tuple[Floats, Floats]:
            variates = momenta[chain], step_sizes[chain], step_counts[chain], thresholds[chain]
            return run_trajectories(self._densities[chain], self._states[chain], *self._metric, *variates)

        results = list((self._executor.map if self._executor else map)(run_chain, range(shape[0])))
        states = np.array([chain_states for chain_states, _ in results])
        self._states = states[:, -1].copy()
        return states, float(np.mean([probabilities for _, probabilities in results]))
