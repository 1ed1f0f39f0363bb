"""BFGS maximisation of a smooth function that is evaluated in batches of points (Nocedal & Wright 2006)."""

# scipy.optimize takes too long to import (0.5 s) for a 0.2 s command. The tests compare this module with it.
from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from splicewood.array_types import Floats

type Objective = Callable[[Floats], tuple[Floats, Floats]]  # values and gradients at (points, dimension)

_MAX_STEP = 3.0
_FINITE_DIFFERENCE_STEP = 2e-3
_MAX_RESTARTS = 30
_MEMORY = 12  # the curvature pairs that L-BFGS keeps
_PROGRESS_WINDOW = 5  # the iterations over which L-BFGS compares its gain with the tolerance


class OptimisationResult(NamedTuple):
    """The best point that an optimiser found."""

    point: Floats
    value: float
    covariance: Floats  # the inverse of the negative Hessian at `point`
    converged: bool


def run_multistart(objective: Objective, starts: Iterable[Floats]) -> OptimisationResult:
    """Return the best of the local maxima of `objective` that are reached from `starts`."""
    return max((find_local_maximum(objective, start) for start in starts), key=lambda result: result.value)


def find_local_maximum(objective: Objective, start: Floats, tolerance: float = 1e-6) -> OptimisationResult:
    """Restart BFGS from a finite-difference Hessian until the predicted gain is below `tolerance`."""
    point = start
    shifts = _FINITE_DIFFERENCE_STEP * np.eye(len(point))
    for _ in range(_MAX_RESTARTS):
        values, gradients = objective(np.vstack([point, point + shifts, point - shifts]))
        value, gradient = float(values[0]), gradients[0]
        forward_gradients, backward_gradients = np.split(gradients[1:], 2)
        hessian = (backward_gradients - forward_gradients) / (2 * _FINITE_DIFFERENCE_STEP)
        curvatures, eigenvectors = np.linalg.eigh((hessian + hessian.T) / 2)
        # Bounding the eigenvalues keeps the step an ascent direction of limited length where the function is not
        # concave.
        curvatures = np.maximum(abs(curvatures), abs(gradient @ eigenvectors) / _MAX_STEP).clip(1e-6)
        covariance = (eigenvectors / curvatures) @ eigenvectors.T
        predicted_gain = float(gradient @ covariance @ gradient) / 2
        if predicted_gain < tolerance:
            return OptimisationResult(point, value, covariance, np.isfinite(value).item())
        result = run_bfgs(objective, point, covariance, tolerance / 10, (value, gradient))
        if result.value - value < tolerance / 10:  # any remaining gain is below the rounding error
            return OptimisationResult(result.point, result.value, covariance, predicted_gain < 1e-3)
        point = result.point
    return result._replace(converged=False)


def run_bfgs(
    objective: Objective,
    point: Floats,
    covariance: Floats,
    tolerance: float,
    initial_evaluation: tuple[float, Floats] | None = None,
) -> OptimisationResult:
    """Run BFGS with a backtracking line search from `point`, with `covariance` as the initial inverse Hessian."""

    def evaluate_point(position: Floats) -> tuple[float, Floats]:
        values, gradients = objective(position[None])
        return float(values[0]), gradients[0]

    value, gradient = initial_evaluation or evaluate_point(point)
    for _ in range(30 + 3 * len(point)):
        step = covariance @ gradient
        if gradient @ step < 2 * tolerance:
            return OptimisationResult(point, value, covariance, True)
        step *= min(1, _MAX_STEP / abs(step).max())
        for _ in range(12):
            new_value, new_gradient = evaluate_point(point + step)
            if new_value > value + 1e-4 * (gradient @ step):
                break
            step /= 3
        else:
            break
        gradient_change = gradient - new_gradient
        if (curvature := gradient_change @ step) > 1e-12:
            scaled_change = covariance @ gradient_change
            cross_term = np.outer(scaled_change, step)
            covariance = (
                covariance
                + ((1 + gradient_change @ scaled_change / curvature) * np.outer(step, step) - cross_term - cross_term.T)
                / curvature
            )
        point, value, gradient = point + step, new_value, new_gradient
    return OptimisationResult(point, value, covariance, False)


def run_lbfgs(
    evaluate_point: Callable[[Floats], tuple[float, Floats]],
    point: Floats,
    variances: Floats,
    tolerance: float,
    max_iterations: int,
) -> tuple[Floats, float, bool]:
    """Run limited-memory BFGS, whose iterations are linear in the dimension. Return the point, value and convergence.

    `variances` is the initial diagonal of the inverse Hessian. A coordinate whose variance is 0 stays fixed.
    """
    value, gradient = evaluate_point(point)
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
    recent_values, scale = deque([-np.inf], maxlen=_PROGRESS_WINDOW), 1.0
    for _ in range(max_iterations):
        step, coefficients = gradient.copy(), []
        for past_step, gradient_change, curvature in reversed(history):
            coefficients.append(past_step @ step / curvature)
            step -= coefficients[-1] * gradient_change
        step *= scale * variances
        for past_step, gradient_change, curvature in history:
            step += (coefficients.pop() - gradient_change @ step / curvature) * past_step
        if value - recent_values[0] < tolerance and gradient @ step < tolerance:
            return point, value, True
        step /= max(1, abs(step).max())
        for _ in range(12):
            new_value, new_gradient = evaluate_point(point + step)
            if new_value > value + 1e-4 * (gradient @ step):
                break
            step /= 3
        else:  # any remaining gain is below the rounding error
            return point, value, bool(np.isfinite(value) and gradient**2 @ variances < 0.1)
        gradient_change = gradient - new_gradient
        if (curvature := float(gradient_change @ step)) > 1e-12:
            history.append((step, gradient_change, curvature))
            scale = curvature / (gradient_change**2 @ variances)
        recent_values.append(value)
        point, value, gradient = point + step, new_value, new_gradient
    return point, value, False
