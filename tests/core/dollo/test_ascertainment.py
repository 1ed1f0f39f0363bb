from dataclasses import replace
from itertools import product

import dollo_oracle as oracle
import numpy as np
import pytest

from splicewood import InputError, Job, dollo
from splicewood.dollo import Dataset, Likelihood, Matrix, Model, ObservationRuleError, Process
from splicewood.dollo.ascertainment import check_default_rule

TREE = oracle.parse_tree("(((A:1,B:1):1,(C:1,D:1,E:0.5):1):2,F:3);")
TWO_STATE_PROCESS = Process.of([0.4, 0.15], kappa=0.7, pi=(0.3, 0.7))
RULES = [
    "variable",
    "min:2",
    "taxon:A",
    "variable,min:2",
    "variable,taxon:A",
    "min:2,taxon:A",
    "variable,min:3,taxon:A",
]


def build_dataset(rows):
    cells = np.array([["012?".index(cell) for cell in row] for row in rows], np.uint8)
    return Dataset(TREE, Matrix(tuple("ABCDEF"), tuple("012?"), cells, np.ones(len(rows), np.int64)))


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("row", ["120102", "1?021?"])
def test_mass_is_the_sum_over_recordable_patterns(rule, row):
    model = Model(observed=rule)
    patterns = [
        cells
        for cells in map("".join, product(*("?" if cell == "?" else "012" for cell in row)))
        if cells.count("1") + cells.count("2") >= model.min_tip_count
        and ("taxon" not in rule or cells[0] != "0")
        and ("variable" not in rule or "0" in cells)
    ]
    intensities = Likelihood(build_dataset(patterns)).compute_log_intensities(TWO_STATE_PROCESS)
    expected = intensities[patterns.index(row)] - np.logaddexp.reduce(intensities)
    assert Likelihood(build_dataset([row]), model).log_likelihood(TWO_STATE_PROCESS) == pytest.approx(expected)


@pytest.mark.parametrize("rule", RULES)
def test_length_gradients_match_finite_differences(rule):
    data = dollo.simulate(TREE, TWO_STATE_PROCESS, characters=40, observed=rule, hidden=0.2).data
    likelihood = Likelihood(data, Model(observed=rule))
    gradients = likelihood.evaluate(TWO_STATE_PROCESS.to_batch(data.lengths), with_gradients=True).length_gradients[0]
    for node, shift in enumerate(1e-6 * np.eye(len(TREE))[:-1]):
        forward_value, backward_value = (
            likelihood.evaluate(TWO_STATE_PROCESS.to_batch(data.lengths + step))[0][0] for step in (shift, -shift)
        )
        assert gradients[node] == pytest.approx((forward_value - backward_value) / 2e-6, abs=1e-5)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("hidden", [0, 0.2])
def test_filtered_matrix_raises_with_rule_that_recovers_mu(rule, hidden):
    data = dollo.simulate(TREE, Process.of(0.2), characters=3000, observed=rule, hidden=hidden).data
    with pytest.raises(ObservationRuleError) as error_info:
        dollo.fit(data)
    assert error_info.value.suggested_rule == rule
    assert dollo.fit(data, Model(observed=rule)).parameters["mu"].estimate == pytest.approx(0.2, rel=0.15)
    assert dollo.fit(data, Model(observed="any")).converged


def test_per_tip_recovers_mu_from_variable_characters():
    data = dollo.simulate(TREE, Process.of(0.1), characters=20_000, observed="variable", hidden=0.3).data
    model = Model(observed="variable", unknown="per_tip")
    assert dollo.fit(data, model).parameters["mu"].estimate == pytest.approx(0.1, rel=0.06)
    with pytest.raises(InputError, match="needs unknown=by_mask"):
        replace(model, observed="variable,min:2")


@pytest.mark.parametrize(("mu", "character_count", "hidden"), list(product((0.01, 0.3, 3), (3, 20, 200), (0, 0.3))))
def test_unfiltered_matrix_passes_default_rule_check(mu, character_count, hidden):
    data = dollo.simulate(TREE, Process.of(mu), characters=character_count, hidden=hidden).data
    assert check_default_rule([data], Model(), Job()) is None


def test_variable_rule_rejects_row_without_absence():
    with pytest.raises(InputError, match="is seen absent in no taxon"):
        Likelihood(build_dataset(["1211?1"]), Model(observed="variable"))
