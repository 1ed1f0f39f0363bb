import json
import math
from itertools import product

import dollo_oracle as oracle
import numpy as np
import pytest
from shared_data import SHARED_DATA_DIRECTORY, requires_shared_data

from splicewood import InputError, dollo
from splicewood.dollo import Likelihood, Model, Process, likelihood

TWO_STATE_PROCESS = Process.of([3, 0.3], kappa=1.7, pi=(0.3, 0.7))


def is_recorded(taxa, row, observed):
    detected_taxa = [taxon for taxon, cell in zip(taxa, row, strict=True) if not oracle.is_state_allowed(cell, 0)]
    kind, _, argument = observed.partition(":")
    return argument in detected_taxa if kind == "taxon" else len(detected_taxa) >= int(argument or 1)


@requires_shared_data
@pytest.mark.parametrize("case_index", range(28))
def test_log_likelihood_matches_reference_values(case_index):
    directory = SHARED_DATA_DIRECTORY / "dollo"
    case = json.loads((directory / "references.json").read_text())["cases"][case_index]
    parameters, rule = case["parameters"], case["parameters"]["observation"]
    observed = {"any_tip": "any", "single_tip": f"taxon:{rule.get('taxon')}", "min_tips": f"min:{rule.get('r')}"}
    births = parameters["birth"] if isinstance(parameters.get("birth"), list) else None
    process = Process.of(parameters["mu"], rates=parameters.get("Q"), births=births)
    model = Model(observed=observed[rule["type"]], unknown=parameters.get("missing", "by_mask"), states=process.states)
    data = dollo.read_dataset(directory / case["tree"], directory / case["data"])
    birth_rate = None if parameters["lambda"] == "integrated" else parameters["lambda"]
    value = Likelihood(data, model, unknown_probabilities=parameters.get("xi")).log_likelihood(process, birth_rate)
    assert value == pytest.approx(case["log_likelihood"], rel=1e-12)


@pytest.mark.parametrize("seed", range(27))
def test_likelihood_matches_exhaustive_enumeration(seed):
    rng, state_count = np.random.default_rng(seed), 1 + seed % 3
    observed = ("any", "taxon:t00001", "min:2")[seed // 3 % 3]
    tree, process = (
        oracle.make_random_tree(rng, 3 if state_count == 3 else 4, allow_zero_lengths=True),
        oracle.make_random_process(rng, state_count),
    )
    taxa, histories = oracle.list_taxa(tree), list(oracle.enumerate_histories(tree, process))
    symbols = [*map(str, range(state_count + 1)), "+", "?", *(["1/3"] if state_count == 3 else [])]
    rows = [row for row in rng.choice(symbols, (25, len(taxa))).tolist() if is_recorded(taxa, row, observed)]
    intensities = [sum(entry[2] for entry in oracle.filter_histories(tree, histories, row)) for row in rows]
    rows, intensities = zip(*(pair for pair in zip(rows, intensities, strict=True) if pair[1] > 1e-14), strict=True)
    masks = [[taxon for taxon, cell in zip(taxa, row, strict=True) if cell == "?"] for row in rows]
    masses = [oracle.compute_mass(tree, histories, observed, mask) for mask in masks]
    counts = rng.integers(1, 4, len(rows)).tolist()

    model_likelihood = Likelihood(
        oracle.build_dataset(tree, rows, counts), Model(observed=observed, states=state_count)
    )
    assert np.exp(model_likelihood.compute_log_intensities(process)) == pytest.approx(intensities, rel=1e-9)
    expected = np.log(np.divide(intensities, masses)) @ counts - math.log(sum(counts))
    assert model_likelihood.log_likelihood(process) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("seed", range(48))
def test_intensities_sum_to_the_mass(seed):
    rng, state_count = np.random.default_rng(seed), 1 + seed % 4
    observed = ("any", "taxon:t00002", "min:2", "min:4")[seed // 4 % 4]
    tree, process = (
        oracle.make_random_tree(rng, 5, allow_zero_lengths=True),
        oracle.make_random_process(rng, state_count),
    )
    process = Process.of(process.deaths, rates=process.rates + 0.01, births=process.births)
    all_patterns = product(map(str, range(state_count + 1)), repeat=5)
    rows = [row for row in all_patterns if is_recorded(oracle.list_taxa(tree), row, observed)]
    model_likelihood = Likelihood(oracle.build_dataset(tree, rows), Model(observed=observed))
    mass = len(rows) / model_likelihood.evaluate(process.to_batch(model_likelihood.data.lengths)).birth_rate[0]
    assert np.exp(model_likelihood.compute_log_intensities(process)).sum() == pytest.approx(mass, rel=1e-12)


def test_per_tip_patterns_sum_to_the_mass():
    unknown_probabilities = dict(zip("ABCDE", (0.1, 0.3, 0.2, 0.15, 0.05), strict=True))
    rows = [row for row in product("012?", repeat=5) if is_recorded("ABCDE", row, "min:2")]
    model_likelihood = Likelihood(
        oracle.build_dataset(oracle.FIVE_TAXON_NEWICK, rows),
        Model(observed="min:2", unknown="per_tip"),
        unknown_probabilities=unknown_probabilities,
    )
    hidden = np.array(list(unknown_probabilities.values()))
    mask_probabilities = np.where(np.array(rows) == "?", hidden, 1 - hidden).prod(axis=1)
    mass = (
        len(rows) / model_likelihood.evaluate(TWO_STATE_PROCESS.to_batch(model_likelihood.data.lengths)).birth_rate[0]
    )
    assert np.exp(model_likelihood.compute_log_intensities(TWO_STATE_PROCESS)) @ mask_probabilities == pytest.approx(
        mass, rel=1e-12
    )


@pytest.mark.parametrize(
    ("state_count", "taxon_count", "observed"), [(1, 7, "any"), (2, 7, "any"), (3, 7, "min:3"), (3, 1500, "any")]
)
def test_length_gradients_match_finite_differences(state_count, taxon_count, observed):
    rng = np.random.default_rng(taxon_count + state_count)
    tree, process = oracle.make_random_tree(rng, taxon_count), oracle.make_random_process(rng, state_count)
    process = Process.of(process.deaths, rates=process.rates + 0.1, births=process.births)
    rows = [["+", "+", "+", *row] for row in rng.choice([*"0123"[: state_count + 1], "?"], (6, taxon_count - 3))]
    model_likelihood = Likelihood(oracle.build_dataset(tree, rows), Model(observed=observed, states=state_count))
    lengths, direction = model_likelihood.data.lengths, rng.normal(size=len(tree)) * model_likelihood.data.lengths
    forward_value, backward_value = (
        model_likelihood.evaluate(process.to_batch(lengths + step * direction)).log_likelihood[0]
        for step in (1e-6, -1e-6)
    )
    gradients = model_likelihood.evaluate(process.to_batch(lengths), with_gradients=True).length_gradients[0]
    assert gradients @ direction == pytest.approx((forward_value - backward_value) / 2e-6, rel=1e-5)


@pytest.mark.parametrize("process", [Process.of(0.7), Process.of(0.7, kappa=2, pi=(0.4, 0.6))])
def test_thousands_of_taxa_do_not_underflow(process):
    taxon_count, survival = 6000, math.exp(-0.7)
    tree = oracle.parse_tree("(" + ",".join(f"t{case_index:05}:1" for case_index in range(taxon_count)) + ");")
    rows = ["+" * live + "0" * (taxon_count - live) for live in (taxon_count, 3000, 2, 1)]
    expected = [
        live * math.log(survival) + (taxon_count - live) * math.log1p(-survival) for live in (taxon_count, 3000, 2)
    ]
    expected.append(math.log1p(-survival))  # born on the leaf branch
    log_intensities = Likelihood(
        oracle.build_dataset(tree, rows), Model(states=process.states)
    ).compute_log_intensities(process)
    assert log_intensities + math.log(0.7) == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize("process", [Process.of(2), Process.of(2, kappa=5, pi=(0.4, 0.6))])
def test_long_branch_does_not_underflow(process):
    model_likelihood = Likelihood(oracle.build_dataset("(A:1000,B:500);", ["++"]), Model(states=process.states))
    assert model_likelihood.compute_log_intensities(process)[0] == pytest.approx(-3000 - math.log(2), rel=1e-11)


def test_small_rates_keep_relative_accuracy():
    process = Process.of(1e-12, kappa=1e3, pi=(0.5, 0.5))
    model_likelihood = Likelihood(oracle.build_dataset("((A:1,B:1):1,C:2);", ["+0+"]), Model(states=2))
    assert model_likelihood.compute_log_intensities(process)[0] == pytest.approx(0, abs=1e-9)  # (1 / mu) * (mu * 1)


def test_result_is_independent_of_block_and_task_size(monkeypatch):
    tree = oracle.make_random_tree(np.random.default_rng(0), 20)
    data = dollo.simulate(tree, TWO_STATE_PROCESS, characters=1500, hidden=0.2).data
    points = TWO_STATE_PROCESS.to_batch(data.lengths).repeat_point(9)
    points.deaths[:, 0] = np.arange(1, 10)
    single_block = Likelihood(data)
    expected = single_block.compute_log_intensities(TWO_STATE_PROCESS)
    monkeypatch.setattr(likelihood, "_BLOCK_ROWS", 64)
    monkeypatch.setattr(likelihood, "_TASK_WORK", 30_000)
    multiple_blocks = Likelihood(data)
    for expected_values, actual_values in zip(
        *(candidate.evaluate(points, with_gradients=True) for candidate in (single_block, multiple_blocks)), strict=True
    ):
        assert expected_values == pytest.approx(actual_values, rel=1e-9)
    assert multiple_blocks.compute_log_intensities(TWO_STATE_PROCESS) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("rows", "model", "expected_message"),
    [
        (["11000", "00?00"], Model(), "character '2' is seen live in no taxon"),
        (["11000", "?1000", "01100"], Model(observed="taxon:A"), "not seen live in 'A'.*1 more"),
        (["1?000"], Model(observed="min:2"), "fewer than 2 taxa"),
        (["11111"], Model(observed="min:6"), "only 5"),
        (["11111"], Model(observed="taxon:a"), "not one of the taxa"),
        (["12000"], Model(states=1), "cells in state 2"),
        (["19000"], Model(), "state 9.*--states"),
    ],
)
def test_rows_that_violate_the_model_are_rejected(rows, model, expected_message):
    with pytest.raises(InputError, match=expected_message):
        Likelihood(oracle.build_dataset(oracle.FIVE_TAXON_NEWICK, rows), model)


def test_differing_taxa_at_zero_distance_are_rejected():
    data = oracle.build_dataset("((A:0,B:0):1,C:1);", ["111", "101"])
    for analysis in dollo.fit, dollo.sample, lambda data: Likelihood(data).log_likelihood(Process.of(1)):
        with pytest.raises(InputError, match=r"character '2' cannot arise.*length zero"):
            analysis(data)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"mu": 0}, "death must be reachable"),
        ({"mu": math.nan}, "every rate"),
        ({"mu": [1, 2]}, "2 death rates for 1 live state"),
        ({"mu": 1, "kappa": 1}, "together"),
        ({"mu": 1, "kappa": -1, "pi": (0.5, 0.5)}, "every rate"),
        ({"mu": 1, "kappa": 1, "pi": (-0.5, 1.5)}, "sum to 1"),
        ({"mu": [1, 0], "rates": [[0, 1], [0, 0]]}, "death must be reachable"),
        ({"mu": 1, "rates": [[0, 0], [0, 0]]}, "no unique stationary distribution"),
    ],
)
def test_invalid_rates_are_rejected(arguments, expected_message):
    with pytest.raises(InputError, match=expected_message):
        Process.of(**arguments)
