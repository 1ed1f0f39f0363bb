import json
from dataclasses import replace
from statistics import mean

import pytest

import splicewood as sw
from splicewood.io.load import get_example_path
from splicewood.simulation.scenario import RATES, SHAPES

ZERO_RATES = sw.Scenario(**dict.fromkeys(RATES, 0))


def compute_depths(tree):
    depth = [0] * len(tree)
    for gene in reversed(range(tree.root)):
        depth[gene] = depth[tree.parents[gene]] + 1
    return [depth[leaf] for leaf in tree.leaves]


def test_tree_shapes_have_expected_depths():
    caterpillar, balanced = (sw.simulate(sw.Scenario(genes=8, shape=shape)).family.tree for shape in SHAPES[:0:-1])
    assert sorted(compute_depths(caterpillar)) == [1, 2, 3, 4, 5, 6, 7, 7]
    assert compute_depths(balanced) == [3] * 8
    assert len(sw.simulate(replace(ZERO_RATES, genes=3000, shape="caterpillar", transcripts=1, exons=1)).trees) == 1


@pytest.mark.parametrize("seed", range(20))
def test_true_forest_matches_the_written_family(seed, tmp_path):
    rates = dict.fromkeys(RATES, (0.1, 1, 5)[seed % 3])
    simulation = sw.simulate(sw.Scenario(genes=1 + seed, exons=4 + seed, shape=SHAPES[seed % 3], seed=seed, **rates))
    family, parents = simulation.family, simulation.family.tree.parents
    assert sorted(leaf for tree in simulation.trees for leaf in tree.leaves) == list(range(len(family.transcripts)))
    assert all(len(transcript.names) == 1 for transcript in family.transcripts)
    for tree in simulation.trees:
        genes = [family.transcripts[leaf].gene for leaf in tree.leaves]
        assert len(set(genes)) == len(genes)
        for gene in genes:
            while gene not in (tree.born_in, -1):
                gene = parents[gene]
            assert gene == tree.born_in
    sw.write_simulation(simulation, tmp_path)
    assert sw.read_family(tmp_path) == family


def test_gene_level_events_cost_nothing():
    simulation = sw.simulate(replace(ZERO_RATES, gain_rate=2, alternative=0))
    result = sw.infer(simulation.family)
    assert len(simulation.family.exons) > 50
    assert (result.cost, sw.accuracy(simulation.tree_of, result.tree_of(0)).f1) == (4 * 5, 1)


def test_rates_are_per_mean_branch():
    many = [replace(ZERO_RATES, genes=2, shape="balanced", transcripts=10, exons=100, seed=seed) for seed in range(200)]
    born = mean(len(sw.simulate(replace(item, birth_rate=0.2)).trees) - 10 for item in many)
    alive = mean(len(sw.simulate(replace(item, death_rate=0.5)).family.transcripts) for item in many)
    assert (born, alive) == (pytest.approx(2 * 10 * 0.2, rel=0.12), pytest.approx(20 * 0.6065, rel=0.05))


def test_a_given_tree_is_scaled_to_its_mean_length():
    rows = [(gene, "t", "e") for gene in "abc"]
    short, long = (sw.family_from(f"((a:0,b:0):{x},c:{x});", rows).tree for x in (0.001, 1000))
    one, other = (sw.simulate(sw.Scenario(change_rate=2), tree).family.transcripts for tree in (short, long))
    a, b, c = (
        {leaf_transcript.exons for leaf_transcript in one if short.names[leaf_transcript.gene] == gene}
        for gene in "abc"
    )
    assert one == other
    assert a == b != c


def test_hiding_transcripts_does_not_change_the_history():
    complete, partial, minimum = (
        sw.simulate(sw.Scenario(genes=200, transcripts=10, unannotated=fraction)) for fraction in (0, 0.3, 1)
    )
    total = len(complete.family.transcripts)
    assert len(partial.family.transcripts) + partial.hidden == total
    assert partial.hidden / total == pytest.approx(0.3, abs=0.04)
    assert len(minimum.family.transcripts) == 200


def test_accuracy_counts_pairs():
    score = sw.accuracy("aaab", "xxyy")
    assert (tuple(score), score.precision, score.recall, score.f1) == ((1, 2, 3), 0.5, 1 / 3, 0.4)


@pytest.mark.parametrize(
    "invalid_settings",
    [{"genes": 0}, {"shape": "oak"}, {"exons": 2}, {"death_rate": -1}, {"unannotated": 30}, {"seed": -1}],
)
def test_invalid_scenarios_are_rejected(invalid_settings):
    with pytest.raises(sw.InputError):
        sw.Scenario(**invalid_settings)


def test_oversized_family_is_rejected_before_simulation():
    with pytest.raises(sw.InputError, match="limit"):
        sw.simulate(sw.Scenario(genes=50_000, transcripts=1000))


def test_bundled_example_matches_its_recorded_scenario():
    settings = json.loads((get_example_path("simulated") / "truth.json").read_text())["settings"]
    assert sw.simulate(sw.Scenario(**settings)).family == sw.example_family("simulated")
