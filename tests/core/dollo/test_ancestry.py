from dataclasses import replace

import dollo_oracle as oracle
import numpy as np
import pytest

import splicewood
from splicewood import InputError, dollo
from splicewood.dollo import Likelihood, Model, Process, Rates, ancestry
from splicewood.dollo.exons import make_exon_dataset
from splicewood.parsimony.document import result_from_dict


@pytest.mark.parametrize("seed", range(12))
def test_marginals_match_exhaustive_enumeration(seed, monkeypatch):
    monkeypatch.setattr(ancestry, "_compute_chunk_size", lambda *_: 3)
    rng, state_count = np.random.default_rng(seed), 1 + seed % 2
    tree, process = (
        oracle.make_random_tree(rng, 4, allow_zero_lengths=True),
        oracle.make_random_process(rng, state_count),
    )
    histories = list(oracle.enumerate_histories(tree, process))
    rows = [["+", *row] for row in rng.choice([*"0012"[: state_count + 2], "?"], (8, 3)).tolist()]
    rows = [row for row in rows if sum(entry[2] for entry in oracle.filter_histories(tree, histories, row)) > 1e-14]
    counts = rng.integers(1, 5, len(rows)).tolist()
    reconstruction = dollo.ancestors(oracle.build_dataset(tree, rows, counts), rates=Rates(process))

    transitions, gains = np.zeros((len(tree), state_count + 1, state_count + 1)), np.zeros(len(tree))
    for row, (cells, count) in enumerate(zip(rows, counts, strict=True)):
        compatible_histories = oracle.filter_histories(tree, histories, cells)
        total, probabilities, born = (
            sum(entry[2] for entry in compatible_histories),
            np.zeros((len(tree), state_count + 1)),
            np.zeros(len(tree)),
        )
        for history, birth_node, intensity in compatible_histories:
            probabilities[range(len(tree)), history] += intensity / total
            born[birth_node] += intensity / total
            for node, parent in enumerate(tree.parents[:-1]):
                transitions[node, history[parent], history[node]] += count * intensity / total
        gains += count * born
        assert reconstruction.characters.states[row] == pytest.approx(probabilities, abs=1e-9)
        assert reconstruction.characters.born[row] == pytest.approx(born, abs=1e-9)
        intensity_by_history = {history: intensity for history, _, intensity in compatible_histories}
        assert intensity_by_history[tuple(reconstruction.characters.history[row])] == pytest.approx(
            max(intensity_by_history.values())
        )
    assert reconstruction.gains == pytest.approx(gains, abs=1e-9)
    assert reconstruction.losses == pytest.approx(transitions[:, 1:, 0].sum(axis=1), abs=1e-9)
    assert reconstruction.changes == pytest.approx(transitions[:, 1:, 1:] * (1 - np.eye(state_count)), abs=1e-9)


def test_gains_and_losses_balance_on_2000_taxa():
    tree, process = oracle.make_random_tree(np.random.default_rng(0), 2000), Process.of(0.05, kappa=2, pi=(0.5, 0.5))
    data = dollo.simulate(tree, process, characters=5, observed="min:50").data
    reconstruction = dollo.ancestors(data, rates=Rates(process))
    live = reconstruction.live.sum(axis=1)
    assert reconstruction.gains.sum() == pytest.approx(5)
    assert live[:-1] == pytest.approx(
        live[list(tree.parents[:-1])] + (reconstruction.gains - reconstruction.losses)[:-1], abs=1e-8
    )


def test_clock_model_uses_separate_rates_per_group():
    data = oracle.build_dataset("((A,B),C);", ["111", "110", "001", "100"] * 2, [30, 9, 8, 3, 3, 9, 30, 12], "xxxxyyyy")
    reconstruction = dollo.ancestors(data, Model(clock=True))
    group_reconstruction = dollo.ancestors(
        data.select_group("y"), Model(clock=True), rates=reconstruction.rates.groups["y"]
    )
    assert reconstruction.characters.born[4:] == pytest.approx(group_reconstruction.characters.born, abs=0.02)
    assert reconstruction.characters.born[1] != pytest.approx(reconstruction.characters.born[5])


@pytest.mark.parametrize("observed", ["any", "taxon:C", "min:3"])
def test_simulated_pattern_counts_match_intensities(observed):
    tree, process = (
        oracle.parse_tree(oracle.FIVE_TAXON_NEWICK),
        Process.of([3, 0.3], kappa=1.7, pi=(0.3, 0.7), births=(0.9, 0.1)),
    )
    simulation = dollo.simulate(tree, process, birth_rate=60_000, observed=observed)
    matrix = simulation.data.matrix
    assert np.array_equal(matrix.cells, simulation.history[:, tree.leaves])
    assert simulation.history[range(len(matrix.cells)), simulation.born].all()
    _, first_rows, counts = np.unique(matrix.cells, axis=0, return_index=True, return_counts=True)
    expected = (
        60_000
        * np.exp(Likelihood(simulation.data, Model(observed=observed)).compute_log_intensities(process))[first_rows]
    )
    is_frequent = expected > 8
    assert ((counts - expected) ** 2 / expected)[is_frequent].sum() < is_frequent.sum() + 4 * np.sqrt(
        2 * is_frequent.sum()
    )


def test_simulate_rejects_rule_with_negligible_mass():
    with pytest.raises(InputError, match="too few characters satisfy"):
        dollo.simulate(oracle.parse_tree(oracle.FIVE_TAXON_NEWICK), Process.of(500), characters=5, observed="min:5")


def test_forests_use_the_map_history():
    family = splicewood.example_family("simulated")
    result = splicewood.infer_with_dollo(family)
    exons = dollo.ancestors(make_exon_dataset(family), Model(states=2)).characters
    assert result.optimal
    assert np.array_equal(result.statuses, exons.history.T)
    assert result.cost == splicewood.infer(family, statuses=exons.history.T).cost
    assert result.ancestry.posterior.sum(axis=2) == pytest.approx(1, abs=1e-5)
    restored = result_from_dict(splicewood.result_to_dict(result)).ancestry
    assert np.array_equal(restored.posterior, result.ancestry.posterior)
    assert (restored.rates, restored.origin) == (result.ancestry.rates, "posterior medians of this family")


def test_dollo_places_exon_birth_earlier_than_parsimony():
    rows = [("A", "t", "e1 e2"), ("B", "t", "e1 e2"), ("C", "t", "e1")]
    family = splicewood.family_from("((A:0.1,B:0.1):0.01,C:3);", rows)
    rates = Rates(Process.of(0.5, kappa=0.1, pi=(0.2, 0.8)))
    assert splicewood.infer(family).statuses[-1].tolist() == [2, 0]
    assert splicewood.infer_with_dollo(family, rates=rates).statuses[-1].tolist() == [2, 2]
    with pytest.raises(InputError, match="needs branch lengths"):
        splicewood.infer_with_dollo(splicewood.example_family("MAG"), rates=rates)


def test_zero_length_branches_are_extended_only_if_exons_differ():
    rows = [("A", "t", "e1 e2"), ("B", "t", "e1"), ("C", "t", "e1 e2")]
    data = make_exon_dataset(splicewood.family_from("((A:0,B:0):0.25,C:3);", rows))
    assert sorted(data.lengths) == [0, 0.25, 0.25, 0.25, 3]
    assert "2 leaf branches of length zero" in data.notes[1]
    consistent_family = splicewood.family_from("((A:0,C:0):0.25,B:3);", rows)
    assert make_exon_dataset(consistent_family).tree == consistent_family.tree


def test_joint_posterior_pools_families():
    family = splicewood.example_family("simulated")
    doubled = replace(
        family, tree=replace(family.tree, lengths=tuple(length and 2 * length for length in family.tree.lengths))
    )
    original_mu, doubled_mu, joint_mu = (
        splicewood.sample_families(families).parameters["mu"] for families in ([family], [doubled], [family, doubled])
    )
    assert doubled_mu.median == pytest.approx(original_mu.median / 2, rel=0.05)
    assert doubled_mu.median < joint_mu.median < original_mu.median
    assert joint_mu.high / joint_mu.low < original_mu.high / original_mu.low
