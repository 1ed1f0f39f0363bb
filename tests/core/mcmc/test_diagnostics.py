"""R-hat and the effective sample sizes, compared with ArviZ."""

import math

import numpy as np
import pytest
from arviz_stats.base import array_stats

from splicewood.mcmc.diagnostics import compute_diagnostics, compute_ess, compute_quantiles

SHAPE = (4, 2000)


def simulate_autoregression(rng, correlation, shape=SHAPE):
    draws = rng.normal(size=shape)
    for index in range(1, shape[1]):
        draws[:, index] = correlation * draws[:, index - 1] + math.sqrt(1 - correlation**2) * draws[:, index]
    return draws


def simulate_autocorrelated_upper_tail(rng):
    """Return chains whose draws above the 93% quantile are autocorrelated, and whose other draws are not."""
    draws = simulate_autoregression(rng, 0.95)
    return np.where(draws > 1.5, draws, rng.uniform(size=SHAPE))


CHAIN_GENERATORS = {
    "independent": lambda rng: rng.normal(size=SHAPE),
    "autocorrelated": lambda rng: simulate_autoregression(rng, 0.8),
    "antithetic": lambda rng: simulate_autoregression(rng, -0.3),
    "odd_length": lambda rng: simulate_autoregression(rng, 0.5, (2, 3001)),
    "heavy_tailed": lambda rng: np.exp(5 * simulate_autoregression(rng, 0.6)),
    "tied": lambda rng: simulate_autoregression(rng, 0.5).round(1),
    "upper_tail": simulate_autocorrelated_upper_tail,
    "lower_tail": lambda rng: -simulate_autocorrelated_upper_tail(rng),
    "unequal_means": lambda rng: rng.normal(size=SHAPE) + np.array([[0.5], [0], [0], [0]]),
    "unequal_scales": lambda rng: rng.normal(size=SHAPE) * np.array([[3], [1], [1], [1]]),
    "trend": lambda rng: rng.normal(size=SHAPE) + np.linspace(0, 1, SHAPE[1]),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("case", CHAIN_GENERATORS)
def test_diagnostics_match_arviz(case, seed):
    draws = CHAIN_GENERATORS[case](np.random.default_rng(seed))
    actual = compute_diagnostics(draws)
    assert actual.r_hat == pytest.approx(array_stats.rhat(draws), rel=1e-9)
    # ArviZ adds one more autocorrelation after truncating Geyer's sequence.
    assert actual.bulk_ess == pytest.approx(array_stats.ess(draws, method="bulk"), rel=0.02)
    assert actual.tail_ess == pytest.approx(array_stats.ess(draws, method="tail", prob=(0.05, 0.95)), rel=0.02)


@pytest.mark.parametrize("correlation", [-0.3, 0, 0.8])
def test_ess_matches_autoregression_theory(correlation):
    draws = simulate_autoregression(np.random.default_rng(0), correlation, (4, 100_000))
    assert compute_ess(draws) == pytest.approx(draws.size * (1 - correlation) / (1 + correlation), rel=0.1)


def test_ess_of_strongly_antithetic_chains_is_capped_as_in_arviz():
    draws = simulate_autoregression(np.random.default_rng(0), -0.9)
    assert compute_diagnostics(draws).bulk_ess == pytest.approx(array_stats.ess(draws, method="bulk"))


def test_constant_chains_fail_every_diagnostic():
    assert compute_diagnostics(np.ones((4, 100))) == (1, 1, math.inf)


def test_quantiles_match_numpy():
    draws, probabilities = np.random.default_rng(0).normal(size=(3, 37)), (0, 0.025, 0.5, 0.975, 1)
    assert compute_quantiles(draws, *probabilities) == pytest.approx(np.quantile(draws, probabilities))
