"""The paper's results on MAG, and the known optima of real families."""

import json
import math

import pytest
from shared_data import SHARED_DATA_DIRECTORY, requires_shared_data

from splicewood import Settings, example_family, infer, read_family

FISHES = {"fugu", "zebrafish"}


def list_groups(result, solution):
    family = result.family
    names = [(family.tree.names[transcript.gene], transcript.name) for transcript in family.transcripts]
    return [{names[leaf] for leaf in result.trees[tree].leaves} for tree in result.solutions[solution].trees]


@pytest.mark.parametrize("event_cost", [1, 5])
def test_without_changes_only_the_l_tail_links_fishes_to_mammals(event_cost):
    result = infer(example_family("MAG"), Settings(event_cost, event_cost, math.inf))
    assert result.complete
    for solution in range(len(result.solutions)):
        cross_clade_groups = [
            group for group in list_groups(result, solution) if len({gene in FISHES for gene, _ in group}) == 2
        ]
        assert cross_clade_groups == [
            {("fugu", "L-tail"), ("zebrafish", "L-tail"), ("mouse", "L-beta"), ("rat", "L-beta")}
        ]


@pytest.mark.parametrize("event_cost", [1, 2, 3, 4, 5])
def test_fugu_s_tail_is_a_singleton(event_cost):
    result = infer(example_family("MAG"), Settings(event_cost, event_cost, 1))
    assert result.complete
    assert all({("fugu", "S-tail")} in list_groups(result, solution) for solution in range(len(result.solutions)))


@requires_shared_data
def test_real_families_match_expected_optima():
    families = json.loads((SHARED_DATA_DIRECTORY / "families/expected.json").read_text())
    assert families
    for name, expected_optima in families.items():
        family = read_family(SHARED_DATA_DIRECTORY / "families" / name)
        for costs, expected in expected_optima["basic"].items():
            count = expected["forests"]
            result = infer(family, Settings(*map(float, costs.split(",")), max_solutions=count or 1))
            assert (result.cost, result.optimal) == (expected["cost"], True), (name, costs)
            if count:
                assert (len(result.solutions), result.complete) == (count, True), (name, costs)
