"""The BFGS optimiser, compared with SciPy."""

import numpy as np
import pytest
from scipy import optimize, special

from splicewood.mcmc.optimise import find_local_maximum, run_bfgs, run_multistart


def evaluate_negative_rosenbrock(points):
    return -optimize.rosen(points.T), -np.array([optimize.rosen_der(point) for point in points])


def make_logistic_regression(seed, dimension):
    """Return the log-likelihood function of a simulated logistic regression, and its design matrix."""
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(300, dimension)) * np.geomspace(0.2, 2, dimension)
    outcomes = rng.random(300) < special.expit(design @ rng.normal(0, 0.5, dimension))

    def evaluate(points):
        logits = points @ design.T
        return (outcomes * logits - np.logaddexp(0, logits)).sum(axis=1), (outcomes - special.expit(logits)) @ design

    return evaluate, design


def maximise_with_scipy(objective, start):
    return optimize.minimize(lambda point: [-array[0] for array in objective(point[None])], start, jac=True)


@pytest.mark.parametrize(("seed", "dimension"), list(enumerate([1, 2, 5, 12])))
def test_maximum_matches_scipy_and_covariance_inverts_the_hessian(seed, dimension):
    objective, design = make_logistic_regression(seed, dimension)
    start = np.full(dimension, 3.0)
    actual, expected = find_local_maximum(objective, start), maximise_with_scipy(objective, start)
    assert actual.converged
    assert actual.value == pytest.approx(-expected.fun, abs=1e-6)
    assert actual.point == pytest.approx(expected.x, abs=2e-3)
    probabilities = special.expit(design @ expected.x)
    information = (design.T * probabilities * (1 - probabilities)) @ design
    assert actual.covariance @ information == pytest.approx(np.eye(dimension), abs=0.01)


@pytest.mark.parametrize("start", [[-1.2, 1], [0, 3], [2, -1, 0.5], [1.3, 0.7, 0.8, 1.9, 1.2]])
def test_rosenbrock_maximum_matches_scipy(start):
    actual = find_local_maximum(evaluate_negative_rosenbrock, np.array(start, float))
    assert actual.converged
    assert actual.point == pytest.approx(maximise_with_scipy(evaluate_negative_rosenbrock, start).x, abs=5e-3)


def test_bfgs_converges_from_identity_covariance():
    objective, _ = make_logistic_regression(0, 6)
    actual = run_bfgs(objective, np.zeros(6), np.eye(6), 1e-9)
    assert actual.converged
    assert actual.point == pytest.approx(maximise_with_scipy(objective, np.zeros(6)).x, abs=1e-3)


def test_multistart_returns_the_highest_local_maximum():
    def evaluate_bimodal(points):
        return (points - 4 * (points**2 - 1) ** 2)[:, 0], 1 - 16 * points * (points**2 - 1)

    starts = np.array([[-1.1], [1.1], [-0.9]])
    expected_values = [-maximise_with_scipy(evaluate_bimodal, start).fun for start in starts]
    assert expected_values[1] > expected_values[0] + 1
    assert run_multistart(evaluate_bimodal, starts).value == pytest.approx(expected_values[1], abs=1e-6)


def test_unbounded_objective_does_not_converge():
    assert not find_local_maximum(lambda points: (points[:, 0], np.ones_like(points)), np.zeros(1)).converged


def test_objective_without_finite_values_does_not_converge():
    assert not find_local_maximum(lambda points: (points[:, 0] - np.inf, np.zeros_like(points)), np.zeros(1)).converged
