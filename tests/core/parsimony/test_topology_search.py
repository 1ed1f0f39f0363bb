"""The topology method compared with brute force and the exact solver."""

import json
import math
import random
import threading
from dataclasses import replace

import pytest
from oracle import Oracle, extract_forests
from random_families import make_random_family, make_random_settings, make_random_statuses
from shared_data import SHARED_DATA_DIRECTORY, requires_shared_data

from splicewood import (
    InputError,
    Job,
    NoForestError,
    Scenario,
    Settings,
    StoppedError,
    example_family,
    family_from,
    infer,
    read_family,
    simulate,
)

TOPOLOGY = Settings(method="topology")


def summarise_result(family, settings, statuses=None):
    try:
        result = infer(family, settings, statuses=statuses)
    except NoForestError:
        return math.inf, set()
    assert result.optimal and result.complete and result.proof.forest_count == len(result.solutions)
    return result.cost, set(extract_forests(result))


@pytest.fixture(scope="module")
def large_family():
    return simulate(Scenario(genes=40, transcripts=6, seed=1)).family


@pytest.mark.parametrize("seed", range(60))
def test_search_matches_brute_force(seed):
    family, settings = make_random_family(seed, max_transcripts=7), make_random_settings(seed, method="topology")
    statuses = make_random_statuses(seed, family) if seed % 3 == 0 else None
    assert summarise_result(family, settings, statuses) == Oracle(family, statuses).find_optima(settings)


@pytest.mark.parametrize(("genes", "transcripts", "exons"), [(3, 12, 8), (3, 9, 150), (7, 11, 10)])
@pytest.mark.parametrize("seed", range(30))
def test_search_matches_the_exact_solver(seed, genes, transcripts, exons):
    family = make_random_family(seed, max_genes=genes, max_transcripts=transcripts, max_exons=exons)
    settings = make_random_settings(seed, max_solutions=5)
    try:
        exact = infer(family, settings)
    except NoForestError:
        assert summarise_result(family, replace(settings, method="topology")) == (math.inf, set())
        return
    result = infer(family, replace(settings, method="topology"))
    assert (result.cost, result.optimal, result.complete) == (exact.cost, True, exact.complete)
    assert extract_forests(result) == extract_forests(exact) if exact.complete else len(result.solutions) == 5


@pytest.mark.parametrize("costs", [(5, 1, 3), (5, 3, 2), (5, 5, 1), (1, 1, 1), (3, 0, 2), (1, 1, math.inf)])
def test_mag_matches_the_exact_solver(costs):
    family, settings = example_family("MAG"), Settings(*costs)
    assert summarise_result(family, replace(settings, method="topology")) == summarise_result(family, settings)


@requires_shared_data
@pytest.mark.parametrize("name", ["JNK3", "TPM2", "CAMK2D", "PAX6"])
def test_real_families_match_the_exact_solver(name):
    expected = json.loads((SHARED_DATA_DIRECTORY / "families/expected.json").read_text())[name]["basic"]["5,5,1"]
    cost, forests = summarise_result(
        read_family(SHARED_DATA_DIRECTORY / "families" / name), Settings(5, 5, 1, method="topology")
    )
    assert {"cost": cost, "forests": len(forests)} == expected


def test_stop_at_any_time_leaves_a_valid_proof(monkeypatch):
    monkeypatch.setattr("splicewood.parsimony.topology.REPORT_INTERVAL_SECONDS", 0)
    family, reports = example_family("MAG"), []
    complete_result = infer(family, TOPOLOGY, job=Job(reports.append))
    counts = complete_result.proof.topologies
    assert counts.pruned and counts.refined >= counts.rechecked > 0
    assert reports[-1].stage == f"topologies: {counts.seen} seen, {counts.pruned} pruned, {counts.refined} refined"
    for last in range(0, len(reports), 3):
        remaining = iter(range(last))
        job = Job(lambda _: next(remaining, None) is None and job.cancel())  # noqa: B023
        result = infer(family, TOPOLOGY, job=job)
        assert result.lower_bound <= complete_result.cost <= result.cost
        assert (result.proof.stopped, result.complete, result.proof.forest_count) == ("cancelled", False, None)
        assert result.optimal == (result.lower_bound == result.cost)


def test_a_time_limit_leaves_a_forest(large_family):
    result = infer(large_family, replace(TOPOLOGY, time_limit=1e-6))
    assert (result.proof.stopped, result.optimal) == ("time limit", False)
    assert result.lower_bound <= infer(large_family).cost <= result.cost


def test_another_thread_can_cancel(large_family):
    job = Job()
    threading.Timer(0.2, job.cancel).start()
    assert infer(large_family, TOPOLOGY, job=job).proof.stopped == "cancelled"


def test_stop_before_any_forest_does_not_claim_infeasibility(large_family):
    with pytest.raises(StoppedError):
        infer(large_family, replace(TOPOLOGY, change=math.inf, link=False, time_limit=1e-6))


def test_free_changes_make_every_assignment_tie_and_few_are_listed():
    rows = [(gene, f"t{number}", [f"e{number}"]) for gene in "abc" for number in range(14)]
    result = infer(family_from("((a,b),c);", rows), replace(TOPOLOGY, change=0, max_solutions=7))
    assert (result.cost, result.optimal, result.complete, len(result.solutions)) == (70, True, False, 7)


def test_truncated_assignment_does_not_claim_optimality():
    rng = random.Random(3)
    exons = [f"e{number}" for number in range(14)]
    rows = [(gene, f"t{number}", rng.sample(exons, 7)) for gene in "abc" for number in range(11)]
    family, settings = family_from("((a,b),c);", rows), Settings(1000, 1000, 1)
    result = infer(family, replace(settings, method="topology"))
    assert (result.proof.stopped, result.optimal, result.complete) == ("size limit", False, False)
    assert result.lower_bound <= infer(family, settings).cost <= result.cost


def test_single_gene_family_is_solved():
    result = infer(family_from("a;", [("a", "x", ["1"]), ("a", "y", ["2"])]), TOPOLOGY)
    assert (result.cost, result.complete) == (10, True)


def test_unsupported_input_is_rejected():
    with pytest.raises(InputError, match="only the basic model"):
        Settings(method="topology", model="extended")
    with pytest.raises(InputError, match="exact or topology"):
        Settings(method="fast")
    rows = [(gene, f"t{number}", [f"e{number}"]) for gene in "ab" for number in range(5001)]
    with pytest.raises(InputError, match="at most 10,000 transcripts"):
        infer(family_from("(a,b);", rows), TOPOLOGY)
