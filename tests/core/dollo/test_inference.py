import json
import math
from dataclasses import replace

import dollo_oracle as oracle
import numpy as np
import pytest
from shared_data import SHARED_DATA_DIRECTORY, requires_shared_data

from splicewood import InputError, Job, StoppedError, dollo
from splicewood.dollo import Likelihood, Model, Process, Sampling
from splicewood.dollo.process import ParameterBatch
from splicewood.dollo.target import Target
from splicewood.mcmc import samplers

TRUE_PROCESS = Process.of(0.8, kappa=1.7, pi=(0.3, 0.7))
CLOCK = Model(clock=True)
THREE_TAXA = ["111", "110", "101", "011", "100", "010", "001"], [30, 21, 4, 6, 12, 9, 25]


def simulate_dataset(character_count, process=TRUE_PROCESS, **options):
    return dollo.simulate(
        oracle.parse_tree(oracle.FIVE_TAXON_NEWICK), process, characters=character_count, **options
    ).data


def compute_grid_quantiles(values, log_weights):
    order = np.argsort(values)
    weights = np.exp(log_weights - log_weights.max())[order]
    return np.interp([0.025, 0.5, 0.975], (np.cumsum(weights) - weights / 2) / weights.sum(), values[order])


def compute_two_state_likelihood(data, deaths, kappa, pi2):
    equilibrium = np.column_stack([1 - pi2, pi2])
    rates = np.repeat((kappa[:, None] * equilibrium)[:, None], 2, axis=1)
    return Likelihood(data).evaluate(ParameterBatch(data.lengths[None], rates, deaths, equilibrium)).log_likelihood


def test_posterior_matches_quadrature_with_published_priors():
    data = simulate_dataset(40)
    axes = np.linspace(-2, 1, 45), np.linspace(-3.5, 2.2, 55), np.linspace(0.2, 0.98, 45)
    log_mu, log_kappa, pi2 = (axis.ravel() for axis in np.meshgrid(*axes))
    mu, kappa = np.exp(log_mu), np.exp(log_kappa)
    priors = 0.001 * (log_mu - mu) + 0.5 * log_kappa - data.lengths.sum() * kappa
    density = compute_two_state_likelihood(data, np.column_stack([mu, mu]), kappa, pi2) + priors
    posterior = dollo.sample(data, sampling=Sampling(ess=20_000))
    assert posterior.converged
    for name, values in ("q12", kappa * pi2), ("q21", kappa * (1 - pi2)):
        actual = posterior.parameters[name]
        assert [actual.low, actual.median, actual.high] == pytest.approx(
            compute_grid_quantiles(values, density), rel=0.03
        )
    means = np.exp(density - np.logaddexp.reduce(density)) @ np.column_stack([mu, kappa, pi2])
    assert posterior.trace.draws[:3].mean(axis=(1, 2)) == pytest.approx(means, rel=0.01)


def test_likelihood_plateau_receives_its_posterior_mass():
    """The likelihood has a plateau as either death rate tends to zero, and the prior is flat in its log."""
    data = simulate_dataset(60, Process.of([1.5, 0.5], kappa=1.7, pi=(0.3, 0.7)), seed=2)
    rng, count = np.random.default_rng(0), 250_000
    log_deaths = rng.uniform(math.log(1e-8 / data.lengths.sum()), 3, (count, 2))
    is_retained = log_deaths.max(axis=1) > -1.5  # at least one death rate must be substantial
    log_deaths, kappa = log_deaths[is_retained], rng.gamma(0.5, 1 / data.lengths.sum(), count)[is_retained]
    density = compute_two_state_likelihood(data, np.exp(log_deaths), kappa, rng.uniform(0.35, 0.98, len(kappa)))
    density += 0.001 * (log_deaths - np.exp(log_deaths)).sum(axis=1)
    plateau_mass = np.exp(density - np.logaddexp.reduce(density)) @ (log_deaths < -4)
    posterior = dollo.sample(data, Model(death="by_state"))
    assert posterior.converged
    assert plateau_mass.max() > 0.2
    assert (posterior.trace.draws[:2] < math.exp(-4)).mean(axis=(1, 2)) == pytest.approx(plateau_mass, abs=0.08)
    assert any("do not identify mu" in note for note in posterior.notes)


@pytest.fixture(scope="module")
def three_taxon_grid():
    """Return the data, a grid of heights, and the log of likelihood times prior times cell area."""
    data, step = oracle.build_dataset("((A,B),C);", *THREE_TAXA), 0.004
    inner_height, height_difference = (
        axis.ravel() for axis in np.meshgrid(np.arange(step / 2, 0.7, step), np.arange(step / 2, 0.8, step))
    )
    root_height = inner_height + height_difference
    by_name = {
        "A": inner_height,
        "B": inner_height,
        "C": root_height,
        "A+B": height_difference,
        "A+C": 0 * height_difference,
    }
    lengths, ones = np.column_stack([by_name[name] for name in data.tree.names]), np.ones((len(height_difference), 1))
    values = Likelihood(data).evaluate(ParameterBatch(lengths, 0 * ones[:, :, None], ones, ones)).log_likelihood
    return (
        data,
        inner_height,
        root_height,
        values + math.lgamma(4) - 4 * np.log(lengths.sum(axis=1)) + 2 * math.log(step),
    )


@pytest.mark.parametrize("hamiltonian", [False, True])
def test_heights_and_marginal_agree_with_quadrature(three_taxon_grid, hamiltonian, monkeypatch):
    data, inner_height, root_height, density = three_taxon_grid
    if hamiltonian:
        for name, value in ("_TARGET_RELATIVE_ESS", 2), ("_MIN_RELATIVE_ESS", 2), ("_MAX_MIXTURE_DIMENSION", 0):
            monkeypatch.setattr(samplers, name, value)
        assert "Hamiltonian" in dollo.sample(data, Model(clock=True), Sampling(max_draws=20)).method
    (actual,) = dollo.compare([data], CLOCK).trees
    assert actual.converged
    assert abs(actual.log_marginal - np.logaddexp.reduce(density)) < 4 * actual.standard_error < 0.05
    for name, values in ("height(A+B)", inner_height), ("height(root)", root_height):
        median, low, high = actual.parameters[name]
        assert [low, median, high] == pytest.approx(compute_grid_quantiles(values, density), rel=0.05)


@pytest.mark.parametrize("posterior", [False, True])
def test_clock_gradient_matches_finite_differences(posterior):
    rng = np.random.default_rng(1)
    data = dollo.simulate(oracle.make_random_tree(rng, 9), oracle.make_random_process(rng, 3), characters=50).data
    target = Target([data], Model(clock=True, death="by_state", changes="free", states=3), Job())
    point, direction = rng.normal(size=(2, target.space.dimension))
    forward_value, backward_value = target.evaluate(point + np.outer([1e-5, -1e-5], direction))[0 if posterior else 1]
    derivative = target.evaluate_with_gradient(point[None], posterior=posterior)[1][0] @ direction
    assert derivative == pytest.approx((forward_value - backward_value) / 2e-5, rel=1e-5)


def test_interval_bounds_match_profile_likelihood():
    data = simulate_dataset(150)
    fit = dollo.fit(data)
    assert fit.converged
    axes = np.meshgrid(np.linspace(0.5, 1.2, 50), np.linspace(0.5, 0.9, 80))
    mu, pi2 = (axis.ravel() for axis in axes)
    for gain in fit.parameters["q12"].low, fit.parameters["q12"].high:
        profile_value = compute_two_state_likelihood(data, np.column_stack([mu, mu]), gain / pi2, pi2).max()
        assert fit.log_likelihood - profile_value == pytest.approx(1.92, abs=0.03)


@pytest.mark.parametrize(
    ("process", "model", "hidden", "true_values"),
    [
        (
            Process.of([3, 0.3], kappa=1.7, pi=(0.3, 0.7)),
            Model(death="by_state"),
            0,
            {"mu1": 3, "mu2": 0.3, "pi2": 0.7},
        ),
        (TRUE_PROCESS, Model(), 0.3, {"mu": 0.8, "kappa": 1.7}),
        (TRUE_PROCESS, Model(unknown="per_tip", observed="min:2"), 0.3, {"mu": 0.8, "lambda": 20_000}),
        (TRUE_PROCESS, Model(unknown="ignore"), 0.3, {"mu": 0.68}),  # the bias that the default corrects
        (Process.of(0.8, kappa=1.7, pi=(0.3, 0.7), births=(1, 0)), Model(births=(1, 0)), 0, {"pi2": 0.7}),
        (Process.of(0.5, kappa=1, pi=(0.2, 0.3, 0.5)), Model(observed="taxon:B"), 0, {"pi1": 0.2, "kappa": 1}),
        (Process.of(0.5, rates=[[0, 1, 2], [1, 0, 1], [0.5, 0.7, 0]]), Model(changes="free"), 0, {"q3_2": 0.7}),
    ],
)
def test_fit_recovers_true_parameters_from_large_data_set(process, model, hidden, true_values):
    data = simulate_dataset(None, process, birth_rate=20_000, hidden=hidden, observed=model.rule)
    fit = dollo.fit(data, model)
    assert fit.converged
    assert bool(fit.notes) == (model.unknown == "ignore")
    for name, value in true_values.items():
        actual = fit.parameters[name]
        assert abs(actual.estimate - value) < actual.high - actual.low < value / 2


def test_unidentified_parameters_are_reported():
    data = oracle.build_dataset(oracle.FIVE_TAXON_NEWICK, ["11111", "22222"], [30, 10])
    for result in dollo.fit(data), dollo.sample(data):
        assert [result.parameters[name].identified for name in ("mu", "kappa", "pi2")] == [False, False, True]
        assert "do not identify mu, kappa, q12, q21: values close to 0" in " ".join(result.notes)
    assert dollo.fit(data).parameters["mu"].low == 0


def test_influential_prior_is_reported():
    tree = oracle.make_random_tree(np.random.default_rng(3), 80)
    data = dollo.simulate(tree, Process.of(0.1, kappa=3, pi=(0.5, 0.5)), characters=30).data
    assert any("The prior moves kappa" in note for note in dollo.sample(data).notes)


def test_groups_are_analysed_independently():
    data = oracle.build_dataset(
        "((A:1,B:1):1,C:2);", THREE_TAXA[0] * 2, [*THREE_TAXA[1], 2, 5, 1, 1, 30, 30, 60], "x" * 7 + "y" * 7
    )
    single_group = oracle.build_dataset(data.tree, *THREE_TAXA)
    assert dollo.fit(data).groups["x"].parameters == dollo.fit(single_group).parameters
    groups = dollo.sample(data).groups
    assert groups["y"].compute_probability_greater(groups["x"], "mu") > 0.999
    assert groups["x"].compute_probability_greater(groups["x"], "mu") == pytest.approx(0.5, abs=0.01)


def test_seed_determines_draws():
    data = simulate_dataset(200)
    first, repeated, other_seed = (
        dollo.sample(data, sampling=Sampling(seed=seed, ess=200)).trace.draws for seed in (5, 5, 6)
    )
    assert np.array_equal(first, repeated)
    assert first[0, 0, 0] != other_seed[0, 0, 0]


def test_short_chains_report_nonconvergence():
    posterior = dollo.sample(simulate_dataset(200), sampling=Sampling(max_draws=30))
    assert not posterior.converged
    assert posterior.notes[0].startswith("Not converged")
    assert "short of 2,000" in posterior.notes[0]


def test_cancellation_returns_partial_draws():
    job = Job()
    posterior = dollo.sample(
        simulate_dataset(200), sampling=Sampling(ess=10**6), job=job, on_trace=lambda *_: job.cancel()
    )
    assert (posterior.converged, posterior.stopped) == (False, "cancelled")
    assert "cancelled" in posterior.notes[0]
    with pytest.raises(StoppedError):
        dollo.fit(simulate_dataset(200), job=job)


def test_true_tree_ranks_first_and_polytomies_are_not_ranked():
    data = oracle.build_dataset("((A,B),C);", *THREE_TAXA)
    incorrect_tree, star = (replace(data, tree=oracle.parse_tree(newick)) for newick in ("((A,C),B);", "(A,B,C);"))
    second, first = dollo.compare([incorrect_tree, data], CLOCK).trees
    assert (first.rank, second.rank, second.evidence) == (1, 2, "decisive")
    assert second.log10_bayes_factor == pytest.approx((first.log_marginal - second.log_marginal) / math.log(10))
    mixed_comparison = dollo.compare([data, star], CLOCK)
    assert [tree.log10_bayes_factor for tree in mixed_comparison.trees] == [None, None]
    assert "different numbers of ancestors" in mixed_comparison.notes[0]
    with pytest.raises(InputError, match="same characters"):
        dollo.compare([data, oracle.build_dataset(data.tree, ["111"])])


@requires_shared_data
def test_intron_marginal_likelihoods_match_references():
    directory, names = SHARED_DATA_DIRECTORY / "dollo", ("ecdysozoa", "coelomata", "third")
    references = json.loads((directory / "references.json").read_text())
    rivals = dollo.read_rivals(
        directory / "data/rogozin5.tsv", [directory / f"data/rogozin5_{name}.nwk" for name in names]
    )
    trees = dollo.compare(rivals, CLOCK).trees
    for name, data, tree in zip(names, rivals, trees, strict=True):
        expected = references["rogozin5_fits_oracle"][name]
        assert tree.log_marginal == pytest.approx(expected["log_marginal"], abs=0.1)
        assert dollo.fit(data, Model(clock=True)).log_likelihood == pytest.approx(
            expected["max_log_likelihood"], abs=1e-4
        )
    assert trees[1].log10_bayes_factor == pytest.approx(28.04, abs=0.05)
    beast = references["beast_speed"]["rogozin5_ecdysozoa"]["posterior"].values()
    for actual, beast_summary in zip(trees[0].parameters.values(), beast, strict=False):
        assert actual == pytest.approx([beast_summary["median"], *beast_summary["ci95"]], abs=0.003)


@requires_shared_data
def test_posterior_rates_match_beast():
    directory = SHARED_DATA_DIRECTORY / "dollo"
    beast = json.loads((directory / "references.json").read_text())["beast_speed"]["vert17"]["posterior"]
    data = dollo.read_dataset(directory / "data/vert17.nwk", directory / "data/sim_vert17_20000.tsv")
    parameters = dollo.sample(data, Model(observed="taxon:human")).parameters
    for name, expected in beast.items():
        actual, (low, high) = parameters[name], expected["ci95"]
        assert [actual.median, actual.low, actual.high] == pytest.approx(
            [expected["median"], low, high], abs=(high - low) / 10
        )
