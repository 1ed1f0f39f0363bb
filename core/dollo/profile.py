"""Profile-likelihood confidence intervals, which also detect unidentified parameters."""

import math
from collections.abc import Iterable
from functools import partial

import numpy as np

from splicewood.array_types import Floats
from splicewood.dollo.parameters import Quantity
from splicewood.dollo.target import Target
from splicewood.mcmc.optimise import OptimisationResult, find_local_maximum, run_bfgs

Z_95 = 1.959963984540054
_MAX_QUADRATIC_ERROR = 0.15  # below this standard error on the link scale, the log-likelihood is nearly quadratic
_MAX_LINK_DISTANCE = math.log(1e6)  # an interval that extends this far from the centre of the range is unbounded
_MAX_PROFILED_HEIGHTS = 30
_FINITE_DIFFERENCE_STEP = 1e-5


class ProfileLikelihood:
    """The profile likelihood around a maximum. All values are on the link (log or logit) scale."""

    def __init__(self, target: Target, optimum: OptimisationResult):
        self._target, self._optimum = target, optimum
        self.estimates, link_gradients = self._compute_links(optimum.point)
        self._link_gradients = link_gradients.T
        self.standard_errors: Floats = np.sqrt(
            (self._link_gradients @ optimum.covariance * self._link_gradients).sum(axis=1)
        )

    def is_nearly_quadratic(self, index: int) -> bool:
        """Return whether quantity `index` has a small standard error and an estimate far from its bounds."""
        centre = self._target.space.quantities[index].centre
        return bool(
            self.standard_errors[index] < _MAX_QUADRATIC_ERROR
            and abs(self.estimates[index] - centre) < _MAX_LINK_DISTANCE
        )

    def compute_interval(self, index: int) -> tuple[float, float]:
        """Return the 95% interval of quantity `index`; an unbounded end is infinite."""
        space, estimate = self._target.space, float(self.estimates[index])
        quantity = space.quantities[index]
        if quantity.node is not None and space.dimension - space.rate_dimension >= _MAX_PROFILED_HEIGHTS:
            low, high = estimate - Z_95 * self.standard_errors[index], estimate + Z_95 * self.standard_errors[index]
            return low if low > -_MAX_LINK_DISTANCE else -math.inf, high if high < _MAX_LINK_DISTANCE else math.inf
        return self._find_bound(index, -1), self._find_bound(index, 1)

    def _compute_links(self, point: Floats) -> tuple[Floats, Floats]:
        links = self._target.space.unpack(
            np.vstack([point, point + _FINITE_DIFFERENCE_STEP * np.eye(len(point))])
        ).links
        return links[0], (links[1:] - links[0]) / _FINITE_DIFFERENCE_STEP

    def _evaluate_penalised(
        self, index: int, target_value: float, penalty_scale: float, points: Floats
    ) -> tuple[Floats, Floats]:
        """Return the log-likelihood and gradient at `points`, with a quadratic penalty on quantity `index`.

        The penalty has centre `target_value` and scale `penalty_scale`. The penalised maximum lies on the profile.
        """
        values, gradients = self._target.evaluate_with_gradient(points, posterior=False)
        shifts = _FINITE_DIFFERENCE_STEP * np.eye(points.shape[1] + 1, points.shape[1], -1)
        shifted_points = (points[:, None] + shifts).reshape(-1, points.shape[1])
        links = self._target.space.unpack(shifted_points).links[:, index].reshape(len(points), -1)
        residuals, link_gradients = (
            (links[:, :1] - target_value) / penalty_scale,
            (links[:, 1:] - links[:, :1]) / _FINITE_DIFFERENCE_STEP,
        )
        return values - residuals[:, 0] ** 2 / 2, gradients - residuals * link_gradients / penalty_scale

    def _find_bound(self, index: int, direction: int) -> float:
        """Return the bound of quantity `index` in `direction` (-1 or 1), where the root deviance is 1.96."""
        optimum, estimate, standard_error = (
            self._optimum,
            float(self.estimates[index]),
            float(self.standard_errors[index]),
        )
        max_distance = _MAX_LINK_DISTANCE - direction * (estimate - self._target.space.quantities[index].centre)
        if max_distance <= 0:
            return direction * math.inf
        is_quadratic = self.is_nearly_quadratic(index)
        step_scale = standard_error if is_quadratic else 0.5
        penalty_scale, link_covariance = step_scale / 20, optimum.covariance @ self._link_gradients[index]
        covariance = optimum.covariance - np.outer(link_covariance, link_covariance) / (
            standard_error**2 + penalty_scale**2
        )
        distance, point, inner_bracket, outer_bracket = Z_95 * step_scale, optimum.point, (0.0, 0.0), None
        for attempt in range(60):
            objective = partial(self._evaluate_penalised, index, estimate + direction * distance, penalty_scale)
            if is_quadratic:
                penalised_optimum = run_bfgs(
                    objective,
                    point + link_covariance * direction * (distance - inner_bracket[0]) / standard_error**2,
                    covariance,
                    1e-4,
                )
            if not is_quadratic or not penalised_optimum.converged:
                penalised_optimum = find_local_maximum(objective, point, 1e-4)
            actual_distance = direction * (float(self._compute_links(penalised_optimum.point)[0][index]) - estimate)
            value = penalised_optimum.value + ((actual_distance - distance) / penalty_scale) ** 2 / 2
            root_deviance = math.sqrt(2 * max(0, optimum.value - value))
            if abs(root_deviance - Z_95) < (0.02 if is_quadratic else 0.003):
                return estimate + direction * (
                    actual_distance * Z_95 / root_deviance if is_quadratic else actual_distance
                )
            if root_deviance < Z_95:
                if distance >= max_distance:
                    return direction * math.inf
                inner_bracket, point = (distance, root_deviance), penalised_optimum.point
            else:
                outer_bracket = distance, min(root_deviance, 1e3)
            if outer_bracket is None:
                distance = min(max_distance, distance + 3, distance * min(2, 1.001 * Z_95 / max(root_deviance, 0.1)))
            else:
                fraction = (
                    0.5 if attempt % 3 == 2 else (Z_95 - inner_bracket[1]) / (outer_bracket[1] - inner_bracket[1])
                )
                distance = inner_bracket[0] + fraction * (outer_bracket[0] - inner_bracket[0])
        return estimate + direction * actual_distance


def describe_unbounded_intervals(
    intervals: Iterable[tuple[Quantity, tuple[float, float]]], consequence: str
) -> list[str]:
    """Return notes on the quantities with unbounded `intervals`, each followed by `consequence`."""
    names_by_reason: dict[str, list[str]] = {}
    for quantity, (low, high) in intervals:
        upper_description = "close to 1" if quantity.is_proportion else "however large"
        if math.isinf(low) and math.isinf(high):
            names_by_reason.setdefault("every value fits about as well", []).append(quantity.name)
        elif math.isinf(low) or math.isinf(high):
            names_by_reason.setdefault(
                f"values {'close to 0' if math.isinf(low) else upper_description} fit about as well", []
            ).append(quantity.name)
    return [
        f"The data do not identify {', '.join(group)}: {reason}. {consequence}".strip()
        for reason, group in names_by_reason.items()
    ]
