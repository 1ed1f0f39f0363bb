import math
from dataclasses import replace

import dollo_oracle as oracle
import numpy as np
import pytest
from scipy import stats

from splicewood import InputError, Job, dollo
from splicewood.dollo import Likelihood, Model, Process, Rates, Sampling
from splicewood.dollo.branch_target import BranchTarget
from splicewood.dollo.estimates import build_batch, build_process
from splicewood.dollo.parameters import format_branch_names
from splicewood.dollo.settings import parse_tip_ages
from splicewood.dollo.target import Target
from splicewood.mcmc.samplers import Draws
from splicewood.pyx.dollo_gamma import compute_gamma_rates

QUICK = Sampling(ess=200, r_hat=1.05)
LONG_BRANCHES = "((a:3,b:0.3):0.3,(c:3,d:0.3):0.3);"
MODELS = [
    Model(),
    Model(gamma=True),
    Model(observed="min:2", states=2),
    Model(observed="taxon:t00001", states=2, death="by_state", gamma=True),
    Model(observed="variable", states=2, births=(0.9, 0.1), gamma=True),
    Model(observed="variable,min:2", states=3, changes="free", death="by_state"),
    Model(unknown="per_tip", states=3),
]


def compute_oracle_gamma_rates(shape):
    return 4 * np.diff(stats.gamma.cdf(stats.gamma.ppf(np.linspace(0, 1, 5), shape), shape + 1))


def enumerate_mixture_histories(tree, values, births=None):
    """Return every history of every rate category, with intensities from the one-rate oracle."""
    process, histories = build_process(values, births), []
    losses, gains = (np.array([values[name] for name in format_branch_names(tree, kind)]) for kind in ("loss", "gain"))
    for rate in compute_oracle_gamma_rates(values["shape"]) if "shape" in values else [1]:
        speeds = rate * losses / process.deaths[0]
        scaled_tree = replace(tree, lengths=(*(speeds * tree.lengths[:-1]), None))
        root_factor = values["lambda"] * values["root_ratio"] * rate ** -values.get("root_equilibration", 1)
        factors = [*(gains / speeds), root_factor]
        histories += [
            (states, node, intensity * factors[node])
            for states, node, intensity in oracle.enumerate_histories(scaled_tree, process)
        ]
    return histories


def make_random_target(seed, model, taxon_count):
    rng = np.random.default_rng(seed)
    tree, process = oracle.make_random_tree(rng, taxon_count), oracle.make_random_process(rng, model.states or 1)
    data = dollo.simulate(tree, process, characters=12, observed=model.rule, hidden=0.15, seed=seed).data
    target = BranchTarget(data, replace(model, branch_rates=True), Job())
    point = rng.normal(0, 0.7, (1, target.dimension))
    draws = Draws(point[None], target.density.evaluate(point)[None])
    quantities, values = target.compute_quantities(draws, rng)
    return target, point, dict(zip((quantity.name for quantity in quantities), values.ravel().tolist(), strict=True))


def list_rows(data):
    columns = np.argsort(data.matrix.taxa)
    return [[data.matrix.symbols[cell] for cell in row[columns]] for row in data.matrix.cells]


@pytest.mark.parametrize("shape", [0.05, 0.3, 1, 1.01, 4, 900])
def test_gamma_rates_match_scipy(shape):
    assert compute_gamma_rates(np.array([shape], float))[0] == pytest.approx(
        compute_oracle_gamma_rates(shape), rel=1e-8
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("model", [*MODELS[:4], Model(states=3, changes="free")])
def test_likelihood_matches_exhaustive_enumeration(seed, model):
    target, point, values = make_random_target(seed, model, 4 if (model.states or 1) < 3 else 3)
    tree, expected = target.data.tree, -math.log(12)
    histories = enumerate_mixture_histories(tree, values)
    for row in list_rows(target.data):
        unknown_taxa = [taxon for taxon, cell in zip(oracle.list_taxa(tree), row, strict=True) if cell == "?"]
        intensity = sum(entry[2] for entry in oracle.filter_histories(tree, histories, row))
        expected += math.log(intensity / oracle.compute_mass(tree, histories, model.rule, unknown_taxa))
    assert target.evaluate(point).log_likelihood[0] == pytest.approx(expected, abs=1e-6)
    batch = build_batch(tree, model, [values])
    assert Likelihood(target.data, model).log_likelihood(batch) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("model", MODELS)
def test_gradient_matches_finite_differences(seed, model):
    target, point, _ = make_random_target(seed, model, 7)
    gradient, shifts = np.zeros_like(point), 1e-5 * np.eye(target.dimension)
    target.density.evaluate(point, gradient)
    differences = target.evaluate(point + shifts).log_density - target.evaluate(point - shifts).log_density
    assert gradient[0] == pytest.approx(differences / 2e-5, rel=1e-4, abs=1e-4)


def test_gradient_survives_underflow():
    target, point, _ = make_random_target(0, Model(gamma=True), 7)
    point[0, : target.branch_count] += 7
    gradient, direction = np.zeros_like(point), np.random.default_rng(0).normal(size=target.dimension)
    assert target.density.evaluate(point, gradient)[0, 1] < -1000
    forward_value, backward_value = target.evaluate(point + np.outer([1e-6, -1e-6], direction)).log_density
    assert gradient[0] @ direction == pytest.approx((forward_value - backward_value) / 2e-6, rel=1e-4)


@pytest.mark.parametrize("model", [Model(gamma=True), Model(states=2)])
def test_ancestors_and_their_draws_match_exhaustive_enumeration(model):
    target, _, values = make_random_target(1, model, 4)
    data = replace(target.data, matrix=replace(target.data.matrix, counts=np.array([1, 30, 500] * 4)))
    histories, probabilities = enumerate_mixture_histories(data.tree, values), []
    for row in list_rows(data):
        states, _, intensities = zip(*oracle.filter_histories(data.tree, histories, row), strict=True)
        probabilities.append(np.array(intensities) @ (np.array(states) > 0) / sum(intensities))
    probabilities, counts = np.array(probabilities), data.matrix.counts
    result = dollo.ancestors(data, model, rates=Rates(build_process(values, None), values=values))
    assert 1 - result.characters.states[:, :, 0] == pytest.approx(probabilities, abs=1e-7)
    assert result.live.sum(axis=1) == pytest.approx(counts @ probabilities, abs=1e-4)
    margins = 1.96 * np.sqrt(counts @ (probabilities * (1 - probabilities)).clip(0))
    expected = (counts @ probabilities)[:, None] + np.outer(margins, [-1, 1])
    assert result.intervals.live == pytest.approx(expected, abs=1.5 + 0.1 * margins.max())
    assert margins.max() > 5


def test_marginal_likelihood_matches_prior_simulation():
    """This checks the prior's constant, the Jacobians, the sampler and the bridge together."""
    data, rng, count = (
        oracle.build_dataset("((A,B),C);", ["111", "110", "001"], [2, 1, 1]),
        np.random.default_rng(0),
        10**5,
    )
    loss_spread, gain_spread = (
        np.sqrt(scale / rng.gamma(shape, size=(count, 1))) for shape, scale in ((2, 1), (1.5, 0.15))
    )
    residuals = loss_spread * rng.normal(size=(count, 5))
    lengths = np.exp((rng.normal(math.log(0.2), 2, (count, 1)) + residuals).clip(max=20))
    log_gains = rng.normal(0, 0.25, (count, 1)) * residuals + gain_spread * rng.normal(size=(count, 5))
    log_gains[:, -1] = rng.normal(0, 1.5, count)
    batch = Process.of(1).to_batch(lengths[0]).repeat_point(count)._replace(lengths=lengths, gains=np.exp(log_gains))
    expected = np.logaddexp.reduce(Likelihood(data).evaluate(batch).log_likelihood) - math.log(count)
    (actual,) = dollo.compare([data], Model(observed="any", gamma=False)).trees
    assert actual.log_marginal == pytest.approx(expected, abs=0.08)
    assert actual.cumulative[-1].log_marginal == actual.log_marginal


@pytest.fixture(scope="module")
def long_branch_simulation():
    return dollo.simulate(oracle.parse_tree(LONG_BRANCHES), Process.of(1), characters=3000)


def test_default_comparison_resists_long_branch_attraction(long_branch_simulation):
    data = long_branch_simulation.data
    datasets = [replace(data, tree=oracle.parse_tree(newick)) for newick in ("((a,b),(c,d));", "((a,c),(b,d));")]
    assert [tree.rank for tree in dollo.compare(datasets, sampling=QUICK).trees] == [1, 2]
    on_clock = dollo.compare(datasets, Model(clock=True), QUICK)
    assert [tree.rank for tree in on_clock.trees] == [2, 1]
    assert "A clock fits much worse" in on_clock.notes[0]


def test_trees_that_differ_only_in_the_root_get_no_evidence_category(long_branch_simulation):
    data = long_branch_simulation.data
    datasets = [replace(data, tree=oracle.parse_tree(newick)) for newick in ("((a,b),(c,d));", "(a,(b,(c,d)));")]
    comparison = dollo.compare(datasets, sampling=QUICK)
    assert {tree.evidence for tree in comparison.trees} == {"", "root not identified"}
    assert "cannot locate the root" in comparison.notes[0]


def test_ancestors_use_branch_rates_only_if_one_rate_is_rejected(long_branch_simulation):
    data, true_counts = long_branch_simulation.data, (long_branch_simulation.history > 0).sum(axis=0)
    on_true_lengths = dollo.ancestors(data, sampling=QUICK, per_character=False)
    assert (on_true_lengths.selection.model.branch_rates, on_true_lengths.check.notes) == (False, ())
    misfit = replace(data, tree=oracle.parse_tree("((a:1,b:1):1,(c:1,d:1):1);"))
    result = dollo.ancestors(misfit, sampling=QUICK)
    assert (result.selection.model.branch_rates, result.check.notes) == (True, ())
    low, high = result.intervals.live.T
    assert ((low <= true_counts) & (true_counts <= high)).all()
    assert (1 - result.characters.states[:, :, 0]).sum(axis=0) == pytest.approx(result.live[:, 0], rel=0.05)
    notes = " ".join(dollo.sample(misfit, sampling=QUICK).notes)
    assert "One rate for all branches fits much worse" in notes
    assert "fails its predictive check" in notes


def test_fit_and_sample_agree_on_a_tree_without_lengths():
    tree = oracle.parse_tree("((((A:0.1,B:0.6):0.2,C:0.3):0.3,D:0.2):0.2,E:0.5);")
    data = dollo.simulate(tree, Process.of(1, kappa=2, pi=(0.3, 0.7)), characters=20_000).data.remove_lengths()
    fit, posterior = dollo.fit(data), dollo.sample(data, sampling=QUICK)
    assert (fit.converged, posterior.converged, fit.selection.model.gamma) == (True, True, False)
    for name, expected in ("loss(A)", 0.1), ("loss(B)", 0.6), ("loss(A+B)", 0.2), ("pi2", 0.7):
        estimate, summary = fit.parameters[name], posterior.parameters[name]
        assert abs(estimate.estimate - expected) < estimate.high - estimate.low < expected / 2
        assert [summary.low, summary.high] == pytest.approx([estimate.low, estimate.high], rel=0.04)
    unidentified = {name for name, estimate in fit.parameters.items() if not estimate.identified}
    assert unidentified == {"root_ratio", "loss(E)", "gain(E)", "loss(A+D)", "gain(A+D)"}
    assert "cannot separate the root's content" in fit.notes[0]


def test_gamma_rates_are_detected_and_recovered():
    tree, process = oracle.make_random_tree(np.random.default_rng(1), 10), Process.of(1)
    data = dollo.simulate(tree, Rates(process, values={"shape": 0.8}), characters=5000).data
    assert "Rates vary between characters" in " ".join(dollo.fit(data).notes)
    for model in Model(gamma=True), Model(branch_rates=True):
        fit = dollo.fit(data, model)
        shape = fit.parameters["shape"]
        assert abs(shape.estimate - 0.8) < shape.high - shape.low < 0.8
        assert not fit.check.notes


def test_repeated_gains_are_not_taken_for_gamma_rates():
    data = dollo.simulate(oracle.parse_tree(oracle.FIVE_TAXON_NEWICK), Process.of(0.3), characters=9000).data
    cells = data.matrix.cells
    merged = np.vstack([cells[:2000] | cells[2000:4000], cells[4000:]])  # pairs of characters share a site
    fit = dollo.fit(
        replace(data, matrix=replace(data.matrix, cells=merged, counts=np.ones(7000, int))).remove_lengths()
    )
    assert not fit.selection.model.gamma
    assert "gained twice" in fit.notes[0]


@pytest.mark.parametrize("observed", ["any", "variable,min:2", "taxon:B"])
def test_predictive_check_respects_the_rule_and_unknown_cells(observed):
    tree, process = oracle.parse_tree(oracle.FIVE_TAXON_NEWICK), Process.of(0.8, kappa=1, pi=(0.5, 0.5))
    data = dollo.simulate(tree, process, characters=20_000, observed=observed, hidden=0.2).data
    check = dollo.fit(data, Model(observed=observed, branch_rates=False)).check
    assert (len(check.taxa), len(check.patterns)) == (5, 16 if observed == "taxon:B" else 20)
    assert max(abs(count.deviation) for count in (*check.taxa, *check.patterns)) < 3.5
    assert max(count.high - count.low for count in check.taxa) < 400


def test_dated_tips_identify_the_death_rate():
    tree = oracle.parse_tree("(((A:10,B:4):5,C:15):10,(D:8,E:20):5);")
    data = dollo.simulate(tree, Process.of(0.04), characters=20_000).data.remove_lengths()
    model = Model(clock=True, tip_ages=parse_tip_ages("B=6, D = 12"))
    fit = dollo.fit(data, model)
    for name, expected in ("mu", 0.04), ("height(root)", 25), ("height(A+B)", 10):
        actual = fit.parameters[name]
        assert abs(actual.estimate - expected) < actual.high - actual.low < expected / 2
    assert not fit.notes
    lengths = dollo.ancestors(data, model, QUICK, per_character=False).lengths
    assert lengths[:-1] == pytest.approx(tree.lengths[:-1], rel=0.2)
    with pytest.raises(InputError, match="not one of the taxa"):
        dollo.fit(data, Model(clock=True, tip_ages={"Z": 1}))


def test_dated_clock_has_a_correct_gradient_and_jacobian():
    rng = np.random.default_rng(1)
    data = dollo.simulate(oracle.make_random_tree(rng, 9), Process.of(1), characters=50).data
    target = Target([data], Model(clock=True, gamma=True, tip_ages={"t00001": 0.5, "t00004": 2}), Job())
    point, direction = rng.normal(size=(2, target.dimension))
    forward_value, backward_value = target.evaluate(point + np.outer([1e-5, -1e-5], direction)).log_density
    derivative = target.evaluate_with_gradient(point[None], posterior=True)[1][0] @ direction
    assert derivative == pytest.approx((forward_value - backward_value) / 2e-5, rel=1e-5)
    unpacked = target.space.unpack(point + 1e-7 * np.eye(target.dimension + 1, target.dimension, -1))
    jacobian = (np.exp(unpacked.links[1:]) - np.exp(unpacked.links[0])) / 1e-7
    assert unpacked.log_jacobian[0] == pytest.approx(np.linalg.slogdet(jacobian)[1], abs=1e-4)


@pytest.mark.parametrize("text", ["A", "A=x", "A=1,A=2", "A=1,B", "A=1,5"])
def test_malformed_tip_ages_are_rejected(text):
    with pytest.raises(InputError, match="tip ages must"):
        parse_tip_ages(text)
