"""The solver compared with enumeration of every partition. SPLICEWOOD_FAMILIES=5000 runs more families."""

import math
import os
from dataclasses import replace

import pytest
from oracle import Oracle, extract_forests
from random_families import make_random_family, make_random_settings, make_random_statuses

from splicewood import NoForestError, Settings, infer
from splicewood.parsimony.exact import initialisation
from splicewood.parsimony.exact import ties as quick_ties

FAMILY_COUNT = int(os.environ.get("SPLICEWOOD_FAMILIES", "300"))
BATCH_SIZE = 50


def verify_against_oracle(family, settings, statuses=None):
    oracle = Oracle(family, statuses)
    cost, expected = oracle.find_optima(settings)
    if cost == math.inf:
        with pytest.raises(NoForestError):
            infer(family, settings, statuses=statuses)
        return
    result = infer(family, settings, statuses=statuses)
    assert (result.cost, result.lower_bound, result.optimal, result.complete) == (cost, cost, True, True)
    assert set(extract_forests(result)) == expected
    assert len(result.solutions) == result.proof.forest_count == len(expected)

    optima_without_link_rule = oracle.find_optima(replace(settings, link=False))[1]
    voluntary_links = set().union(*map(oracle.find_linked_genes, optima_without_link_rule))
    assert result.proof.forced_links == (set(range(family.tree.root)) - voluntary_links if settings.link else set())


@pytest.mark.parametrize("first_seed", range(0, FAMILY_COUNT, BATCH_SIZE))
def test_cost_forests_and_forced_links_match_the_oracle(first_seed, monkeypatch):
    if first_seed // BATCH_SIZE % 2:  # use the code path of large families
        monkeypatch.setattr(quick_ties, "MAX_EDGES", 0)
    for seed in range(first_seed, first_seed + BATCH_SIZE):
        family = make_random_family(seed)
        print("seed", seed)
        verify_against_oracle(
            family, make_random_settings(seed), make_random_statuses(seed, family) if seed % 4 == 3 else None
        )


def test_the_start_from_dense_duals_matches_the_oracle(monkeypatch):
    monkeypatch.setattr(initialisation, "MIN_TRANSCRIPTS_PER_GENE", 0)
    monkeypatch.setattr(initialisation, "MIN_TRANSCRIPTS_IF_COSTLY_DEATH", 0)
    monkeypatch.setattr(initialisation, "MIN_WORK", 0)
    for seed in range(FAMILY_COUNT // 6):
        family = make_random_family(seed)
        print("seed", seed)
        verify_against_oracle(
            family, make_random_settings(seed), make_random_statuses(seed, family) if seed % 4 == 3 else None
        )


@pytest.mark.parametrize("seed", range(6))
def test_more_than_64_exons_match_the_oracle(seed):
    family = make_random_family(seed, max_genes=4, max_transcripts=6, max_exons=300)
    assert len(family.exons) > 64
    verify_against_oracle(family, Settings(birth=len(family.exons) // 2, death=3, change=1))
