"""The sampler against enumeration, and simulation-based calibration. SPLICEWOOD_CALIBRATIONS sets the latter's size."""

import os
from collections import Counter
from functools import cache

import numpy as np
import pytest
from posterior_oracle import LEVEL_COUNT, Model, count_twin_trees, enumerate_forests, make_chain, run_chain

from splicewood.posterior.prior import PARAMETER_NAMES
from splicewood.pyx.posterior_summary import average_births, count_pairs

CALIBRATION_COUNT = int(os.environ.get("SPLICEWOOD_CALIBRATIONS", "120"))
# Rates are high, so that every kind of event is frequent.
MEANS = np.array([-0.7, -1.2, 0.7, 0.3, -0.3, -1.2, 0, -1.6, -1.5, -1.8, 0, 0.5, 0])
TREES = {  # parents, and the gene of each transcript
    "polytomy": ([3, 3, 3, 5, 5, -1], [0, 0, 1, 2, 2, 4]),  # ((0,1,2),4)
    "caterpillar": ([2, 2, 4, 4, -1], [0, 0, 1, 1, 3, 3]),  # ((0,1),3)
    "balanced": ([2, 2, 6, 5, 5, 6, -1], [0, 0, 1, 3, 4]),  # ((0,1),(3,4))
}


@pytest.mark.parametrize(("shape", "seed"), [("polytomy", 0), ("caterpillar", 1), ("caterpillar", 2), ("balanced", 3)])
def test_forests_levels_and_births_match_enumeration(shape, seed):
    rng, (parents, genes) = np.random.default_rng(seed), TREES[shape]
    lengths, parameters = rng.uniform(0.3, 2, len(parents)), rng.normal(MEANS, 0.3)
    states = rng.choice([0, 1, -1], (len(genes), 3), p=[0.5, 0.4, 0.1])
    states[rng.integers(len(genes), size=3), range(3)] = 1
    twin_groups, twin_bonus = rng.integers(-1, 2, len(genes)), 2.0
    model = Model(parents, lengths, parameters)
    histories, masses = model.enumerate_histories()

    @cache
    def evaluate_tree(members):
        leaf_states = [{genes[member]: states[member, column] for member in members} for column in range(3)]
        likelihoods = [model.compute_exon_likelihood(leaf_states[c], histories) for c in range(3)]
        return model.compute_birth_intensities({genes[member] for member in members}), np.array(likelihoods)

    expected, level_weights, expected_births = {}, np.zeros((3, len(histories))), np.zeros((len(genes), len(parents)))
    for labels in enumerate_forests(genes):
        trees = [evaluate_tree(tuple(np.flatnonzero(np.equal(labels, tree)))) for tree in range(max(labels) + 1)]
        joint = masses * np.prod([likelihoods for _, likelihoods in trees], axis=0)
        weight = np.prod([intensities.sum() for intensities, _ in trees]) * joint.sum(axis=1).prod()
        expected[labels] = weight = weight / twin_bonus ** count_twin_trees(labels, twin_groups)
        level_weights += weight * joint / joint.sum(axis=1, keepdims=True)
        expected_births += [weight * trees[tree][0] / trees[tree][0].sum() for tree in labels]
    total = sum(expected.values())

    chain = make_chain(parents, lengths, genes, states, twin_groups, twin_bonus, seed)
    chain.set_prior(parameters, np.zeros(len(parameters)))
    chain.set_parameters(parameters)
    chain.samples_leaves = False
    labels, _, gene_values = run_chain(chain, 40_000, 1)
    actual = Counter(map(tuple, labels.tolist()))
    assert actual.keys() <= expected.keys()
    assert max(abs(actual[forest] / len(labels) - weight / total) for forest, weight in expected.items()) < 0.008
    births = average_births(labels, np.array(parents, np.int32), np.array(genes, np.int32), gene_values[:, 1])
    assert births == pytest.approx(expected_births / total, abs=0.01)

    levels = np.array([(run_chain(chain, 1, 4), chain.get_levels())[1] for _ in range(8000)])
    for level in range(LEVEL_COUNT):
        assert pytest.approx(level_weights @ (histories == level) / total, abs=0.03) == (levels == level).mean(axis=0).T


def test_simulation_based_calibration_gives_uniform_ranks():
    """Talts et al. (2018). A rejected simulation is redrawn with its parameters, which leaves the posterior valid."""
    rng, parents = np.random.default_rng(0), [2, 2, 7, 6, 6, 6, 7, -1]
    lengths, deviations = [0.3, 2, 1, 0.5, 1, 3, 0.4, 1], np.full(len(MEANS), 0.7)
    twin_bonus, ranks = 1.3, []
    while len(ranks) < CALIBRATION_COUNT:
        model = Model(parents, lengths, parameters := rng.normal(MEANS, deviations))
        if not (simulated := model.simulate_lineages(rng)):
            continue
        transcripts, depths = simulated
        columns = [model.simulate_column(transcripts, model.simulate_levels(rng), rng) for _ in range(6)]
        genes, lineages = zip(*transcripts, strict=True)
        states = np.transpose(columns)
        twin_groups = np.unique(states, axis=0, return_inverse=True)[1].ravel()
        split_count = count_twin_trees(lineages, twin_groups) - twin_groups.max() - 1
        if not states.any(axis=0).all() or rng.random() > twin_bonus**-split_count:
            continue
        chain = make_chain(parents, lengths, genes, states, twin_groups, twin_bonus, len(ranks))
        chain.set_prior(MEANS, deviations)
        chain.set_parameters(MEANS)
        labels, draws, gene_values = (array[4:] for array in run_chain(chain, 23, 30))
        draws = np.column_stack([draws, labels.max(axis=1) + 1, gene_values[:, 0, 0]])
        truth = [*parameters, len(set(lineages)), depths[0]]
        ranks.append(((draws < truth).sum(axis=0) + rng.random(len(truth)) * ((draws == truth).sum(axis=0) + 1)) / 20)

    centred = np.array(ranks) - 0.5
    z_scores = (
        np.array([centred.mean(axis=0) * 12**0.5, ((centred**2).mean(axis=0) - 1 / 12) * 180**0.5]) * len(ranks) ** 0.5
    )
    assert np.abs(z_scores).max() < 3.5, dict(
        zip([*PARAMETER_NAMES, "trees", "leaf depth"], z_scores.T.round(1), strict=True)
    )


def test_pair_frequencies_match_direct_counts():
    labels = np.random.default_rng(0).integers(0, 9, (40, 12)).astype(np.int32)
    is_joined = labels[:, :, None] == labels[:, None]
    pairs, frequencies = count_pairs(labels, 4, 0.1)
    assert pairs.tolist() == np.argwhere(np.triu(is_joined.sum(axis=0) >= 4, 1)).tolist()
    assert pytest.approx(is_joined.reshape(4, 10, 12, 12).mean(axis=1)[:, *pairs.T]) == frequencies.T
