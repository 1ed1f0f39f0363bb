"""A mixture of multivariate Student t distributions, fitted to a posterior, for independence proposals."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from splicewood.array_types import Floats
from splicewood.mcmc.optimise import OptimisationResult

_MAX_STANDARD_DEVIATION = 8.0  # the largest standard deviation of a coordinate; comparable to the range of the prior
_DEFENSIVE_WEIGHT, _DEFENSIVE_SCALE = 0.04, 3.0
_AXIS_COMPONENTS_WEIGHT = 0.12


@dataclass(frozen=True, eq=False)
class Proposal:
    """Components fitted to the posterior, followed by wide defensive components (Hesterberg 1995)."""

    mixture_weights: Floats  # (components)
    means: Floats  # (components, dimension)
    factors: Floats  # (components, dimension, dimension): Cholesky factors of the scale matrices
    degrees_of_freedom: Floats  # (components)
    covariance: Floats  # of the mixture of the fitted components
    axis_components: tuple[tuple[Floats, Floats], ...]  # (mean, covariance) of components that are wide on one axis

    @classmethod
    def from_components(
        cls,
        mixture_weights: Floats,
        means: Floats,
        covariances: Floats,
        axis_components: tuple[tuple[Floats, Floats], ...],
    ) -> Proposal:
        """Build a proposal from fitted components, adding the defensive component and `axis_components`."""
        centre = mixture_weights @ means
        overall_covariance = np.tensordot(mixture_weights, covariances, 1) + (mixture_weights * (means - centre).T) @ (
            means - centre
        )
        wide_components = [(centre, overall_covariance * _DEFENSIVE_SCALE**2), *axis_components]
        wide_weights = [_DEFENSIVE_WEIGHT, *(_AXIS_COMPONENTS_WEIGHT / len(axis_components) for _ in axis_components)]
        return cls(
            np.append(mixture_weights * (1 - sum(wide_weights)), wide_weights),
            np.vstack([means, [mean for mean, _ in wide_components]]),
            np.linalg.cholesky(np.vstack([covariances, [covariance for _, covariance in wide_components]])),
            np.array(
                [8 + 2 * len(centre) if len(mixture_weights) == 1 else 6] * len(mixture_weights)
                + [3] * len(wide_components),
                float,
            ),
            overall_covariance,
            axis_components,
        )

    @classmethod
    def from_mode(cls, mode: OptimisationResult, plateau_axes: Iterable[int] = ()) -> Proposal:
        """Build the Laplace approximation at `mode`, with a wide component along each of `plateau_axes`."""
        variances, eigenvectors = np.linalg.eigh(mode.covariance)
        covariance = (eigenvectors * variances.clip(1e-18, _MAX_STANDARD_DEVIATION**2)) @ eigenvectors.T
        axis_components = []
        for axis in plateau_axes:
            unit_vector = np.eye(len(covariance))[axis]
            # Shift the other coordinates to their conditional mean at one standard deviation below the mode.
            mean = (
                mode.point
                - (1 - unit_vector) * covariance[axis] / math.sqrt(covariance[axis, axis])
                - _MAX_STANDARD_DEVIATION * unit_vector
            )
            axis_components.append(
                (
                    mean,
                    1.5 * covariance * np.outer(1 - unit_vector, 1 - unit_vector)
                    + _MAX_STANDARD_DEVIATION**2 * np.diag(unit_vector),
                )
            )
        return cls.from_components(np.ones(1), mode.point[None], covariance[None], tuple(axis_components))

    def draw_points(self, count: int, rng: np.random.Generator) -> Floats:
        """Return `count` independent points, as (count, dimension)."""
        component_indices = rng.choice(len(self.mixture_weights), count, p=self.mixture_weights)
        degrees_of_freedom = self.degrees_of_freedom[component_indices]
        points = rng.standard_normal((count, self.means.shape[1]))
        points *= np.sqrt(degrees_of_freedom / rng.chisquare(degrees_of_freedom))[:, None]
        for component, (mean, factor) in enumerate(zip(self.means, self.factors, strict=True)):
            points[component_indices == component] = mean + points[component_indices == component] @ factor.T
        return points

    def compute_log_density(self, points: Floats) -> Floats:
        """Return the log density at (points, dimension) `points`."""
        return np.asarray(np.logaddexp.reduce(self._compute_component_log_densities(points)))

    def fit_mixture(self, points: Floats, weights: Floats, component_count: int, rng: np.random.Generator) -> Proposal:
        """Return a mixture of `component_count` components, fitted to the weighted `points` by the EM algorithm."""
        dimension, effective_size = points.shape[1], 1 / float(weights @ weights)
        whitened = np.linalg.solve(np.linalg.cholesky(self.covariance), points.T).T
        initial_centres = whitened[rng.choice(len(points), component_count, p=weights)]
        nearest = ((whitened - initial_centres[:, None]) ** 2).sum(axis=2).argmin(axis=0)
        responsibilities = (nearest == np.arange(component_count)[:, None]).astype(float)
        for _ in range(12 if component_count > 1 else 1):
            masses = (responsibilities * weights)[responsibilities @ weights > 1e-4]
            mixture_weights = masses.sum(axis=1)
            means = masses @ points / mixture_weights[:, None]
            covariances = []
            for mass, weight, mean in zip(masses, mixture_weights, means, strict=True):
                # Shrink the covariance of a component with few effective points towards the previous covariance.
                sample_weight = weight * effective_size / (weight * effective_size + dimension)
                sample_covariance = (mass * (points - mean).T) @ (points - mean) / weight
                covariances.append(sample_weight * sample_covariance + (1 - sample_weight) * self.covariance)
            fitted = Proposal.from_components(
                mixture_weights / mixture_weights.sum(), means, np.array(covariances), self.axis_components
            )
            log_densities = fitted._compute_component_log_densities(points)[: len(mixture_weights)]
            responsibilities = np.exp(log_densities - np.logaddexp.reduce(log_densities))
        return fitted

    def _compute_component_log_densities(self, points: Floats) -> Floats:
        dimension, log_densities = points.shape[1], []
        for weight, mean, factor, degrees_of_freedom in zip(
            self.mixture_weights, self.means, self.factors, self.degrees_of_freedom, strict=True
        ):
            exponent = (degrees_of_freedom + dimension) / 2
            log_constant = (
                math.lgamma(exponent)
                - math.lgamma(degrees_of_freedom / 2)
                - dimension / 2 * math.log(degrees_of_freedom * math.pi)
            )
            squared_distances = (((points - mean) @ np.linalg.inv(factor).T) ** 2).sum(axis=1)
            log_densities.append(
                math.log(weight)
                + log_constant
                - np.log(factor.diagonal()).sum()
                - exponent * np.log1p(squared_distances / degrees_of_freedom)
            )
        return np.array(log_densities)
