"""The interval bounds, convergence criteria and Bayes factor statistics that the analyses report."""

import math
from dataclasses import replace
from functools import partial

import dollo_oracle as oracle
import numpy as np
import pytest
from scipy import optimize, special, stats

from splicewood import Job, dollo
from splicewood.dollo import Model, Process, Sampling, chains, comparison
from splicewood.dollo.profile import ProfileLikelihood
from splicewood.dollo.target import Target
from splicewood.mcmc.diagnostics import Diagnostics
from splicewood.mcmc.optimise import run_multistart


def simulate_dataset(character_count):
    process = Process.of(0.8, kappa=1.7, pi=(0.3, 0.7))
    return dollo.simulate(oracle.parse_tree(oracle.FIVE_TAXON_NEWICK), process, characters=character_count).data


@pytest.mark.parametrize("character_count", [40, 3000])  # a skewed and a nearly quadratic likelihood
def test_profile_bounds_match_constrained_scipy_optimum(character_count):
    data = simulate_dataset(character_count)
    fit, likelihood = dollo.fit(data), dollo.Likelihood(data)

    def compute_deviance(coordinates, mu):
        pi2 = special.expit(coordinates[1])
        process = Process.of(mu, kappa=math.exp(coordinates[0]), pi=(1 - pi2, pi2))
        return 2 * (fit.log_likelihood - likelihood.log_likelihood(process))

    for bound in fit.parameters["mu"].low, fit.parameters["mu"].high:
        deviance = optimize.minimize(compute_deviance, [0.5, 0.8], (bound,), "Nelder-Mead").fun
        assert deviance == pytest.approx(stats.chi2.ppf(0.95, 1), abs=0.02)


def test_profile_penalty_is_a_gaussian_log_density_with_matching_gradient():
    target = Target([simulate_dataset(100)], Model(), Job())
    objective = partial(target.evaluate_with_gradient, posterior=False)
    optimum = run_multistart(objective, target.find_initial_points())
    profile = ProfileLikelihood(target, optimum)
    evaluate = partial(profile._evaluate_penalised, 0, profile.estimates[0] + 0.3, 0.1)
    values, gradients = evaluate(optimum.point[None])
    assert optimum.value - values[0] == pytest.approx((0.3 / 0.1) ** 2 / 2)
    expected = optimize.approx_fprime(optimum.point, lambda point: evaluate(point[None])[0][0], 1e-6)
    assert gradients[0] == pytest.approx(expected, abs=1e-3)


def test_birth_rate_interval_matches_posterior_on_large_data_set():
    data = simulate_dataset(3000)
    estimate, summary = (analyse(data).parameters["lambda"] for analyse in (dollo.fit, dollo.sample))
    assert estimate.high - estimate.low == pytest.approx(summary.high - summary.low, rel=0.06)


@pytest.mark.parametrize(
    ("diagnostics", "expected_note"),
    [
        (Diagnostics(2000, 2000, 1.01), None),
        (Diagnostics(1999, 9000, 1.0), "mu has 1,999 effective draws"),
        (Diagnostics(9000, 1999, 1.0), "mu has 1,999 effective draws"),
        (Diagnostics(9000, 9000, 1.011), "disagree on mu (R-hat 1.011"),
    ],
)
def test_convergence_requires_every_criterion_for_every_quantity(diagnostics, expected_note, monkeypatch):
    overrides = [diagnostics]  # for the first quantity only
    monkeypatch.setattr(
        chains, "compute_diagnostics", lambda _: overrides.pop() if overrides else Diagnostics(9000, 9000, 1.0)
    )
    posterior = dollo.sample(simulate_dataset(200), sampling=Sampling(max_draws=30))
    assert posterior.converged == (expected_note is None)
    assert expected_note is None or expected_note in posterior.notes[0]
    summary = posterior.parameters["mu"]
    assert (summary.ess, summary.r_hat) == (min(diagnostics[:2]), diagnostics.r_hat)


def test_credible_intervals_are_central_95_percent_of_the_draws():
    posterior = dollo.sample(simulate_dataset(200), sampling=Sampling(ess=200))
    for summary, draws in zip(posterior.parameters.values(), posterior.trace.draws, strict=True):
        assert [summary.low, summary.median, summary.high] == pytest.approx(np.quantile(draws, [0.025, 0.5, 0.975]))


@pytest.mark.parametrize(("repeat_count", "proposal_count"), [(1, 200), (1, 4000), (8, 1000)])
def test_bridge_estimate_is_unbiased_and_its_standard_error_is_calibrated(repeat_count, proposal_count):
    """The posterior is N(0, 1) with log mass 3, and the proposal is N(1, 1). Repeated draws are autocorrelated."""
    rng, z_scores = np.random.default_rng(0), []
    for _ in range(300):
        posterior_draws = rng.normal(size=(4, 200)).repeat(repeat_count, axis=1)
        proposal_draws = rng.normal(1, 1, proposal_count)
        estimate, standard_error = comparison._solve_bridge_estimator(3.5 - posterior_draws, 3.5 - proposal_draws)
        z_scores.append((estimate - 3) / standard_error)
    assert np.mean(z_scores) == pytest.approx(0, abs=0.2)
    assert np.std(z_scores) == pytest.approx(1, abs=0.12)


def test_comparison_reports_tree_probabilities_and_combined_errors():
    data = oracle.build_dataset("((A:1,B:1):1,C:2);", ["111", "110", "011", "100", "001"], [5, 3, 2, 4, 4])
    rival = replace(data, tree=oracle.parse_tree("((B:1,C:1):1,A:2);"))
    trees = dollo.compare([data, rival], Model(observed="any"), Sampling(ess=200)).trees
    assert [tree.probability for tree in trees] == pytest.approx(special.softmax([tree.log_marginal for tree in trees]))
    expected_error = math.hypot(*(tree.standard_error for tree in trees)) / math.log(10)
    assert {tree.rank: tree.log10_error for tree in trees} == pytest.approx({1: 0, 2: expected_error})


@pytest.mark.parametrize(
    ("threshold", "expected_below", "expected_above"),
    [(0.5, "barely worth mentioning", "substantial"), (1, "substantial", "strong"), (2, "strong", "decisive")],
)
def test_evidence_categories_follow_kass_and_raftery(threshold, expected_below, expected_above):
    marginal = comparison.MarginalLikelihood(None, 0, 0, 0, {}, True, (), rank=2)
    actual = [replace(marginal, log10_bayes_factor=threshold + offset).evidence for offset in (-0.01, 0.01)]
    assert actual == [expected_below, expected_above]


def test_monte_carlo_error_lowers_the_evidence_category():
    marginal = comparison.MarginalLikelihood(
        None, 0, 0, 0, {}, True, (), rank=2, log10_bayes_factor=2.5, log10_error=0.6
    )
    assert marginal.evidence == "strong"
