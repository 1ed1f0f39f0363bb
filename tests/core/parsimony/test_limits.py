"""Default time limits and size limits, checked by stop reasons and sizes."""

import math
from random import Random

import pytest
from random_families import make_random_family

import splicewood as sw
from splicewood.dollo import exons as dollo_exons
from splicewood.parsimony import settings
from splicewood.parsimony.exact import column_generation as relaxation
from splicewood.parsimony.exact import column_generation as start
from splicewood.parsimony.exact.linear_program import Simplex
from splicewood.parsimony.extended import initialisation as first
from splicewood.parsimony.extended import master
from splicewood.parsimony.sweeps import budget

FAMILY = make_random_family(5, max_genes=14, max_transcripts=90, max_exons=10)
MAG = sw.example_family("MAG")
VARIANTS = [{}, {"model": "extended"}, {"method": "topology"}]


def build_wide_family(gene_names, newick, transcript_count):
    masks = {gene: Random(gene).sample(range(1, 2**14), transcript_count) for gene in gene_names}
    rows = [
        (gene, f"t{mask}", [f"e{bit}" for bit in range(14) if mask >> bit & 1])
        for gene in gene_names
        for mask in masks[gene]
    ]
    return sw.family_from(newick, rows)


def raise_memory_error(*_):
    raise MemoryError


@pytest.fixture
def expired_defaults(monkeypatch):
    monkeypatch.setattr(settings, "DEFAULT_TIME_LIMIT", 1e-9)
    monkeypatch.setattr(settings, "EXTENDED_TIME_LIMIT", 1e-9)


@pytest.mark.parametrize("variant", [*VARIANTS, {"ancestors": "dollo"}])
def test_the_default_limit_applies_unless_it_is_disabled(variant, expired_defaults, monkeypatch):
    monkeypatch.setattr(dollo_exons, "FIT_GRACE_SECONDS", 600)
    family = sw.family_from(
        "((a:1,b:1):1,c:2);",
        [(gene, name, exons) for gene in "abc" for name, exons in [("long", f"e1 e2 {gene}"), ("short", "e1")]],
    )
    limited = sw.infer(family, sw.Settings(**variant))
    unlimited = sw.infer(family, sw.Settings(**variant, time_limit=math.inf))
    assert (limited.proof.stopped, unlimited.proof.stopped) == ("time limit", None)
    assert limited.lower_bound <= unlimited.cost <= limited.cost


def test_each_solve_of_a_series_has_the_default_limit(expired_defaults):
    assert sw.sweep(FAMILY, sw.Grid([5], [1], [3])).stopped == "time limit"
    assert sw.rank_trees({"first": FAMILY, "second": FAMILY}).stopped == "time limit"
    assert not sw.signal(FAMILY, shuffles=2).observed.optimal
    assert sw.signal(FAMILY, sw.Settings(time_limit=math.inf), shuffles=2).observed.optimal


def test_a_series_has_a_default_total_limit(monkeypatch):
    monkeypatch.setattr(budget, "DEFAULT_TOTAL_TIME_LIMIT", 1e-9)
    assert {cell.status for cell in sw.sweep(MAG).cells} == {"not solved"}
    assert sw.sweep(MAG, settings=sw.Settings(time_limit=math.inf)).stopped is None


@pytest.mark.parametrize("model", ["basic", "extended"])
@pytest.mark.parametrize("time_limit", [None, 7.5, math.inf])
def test_the_time_limit_survives_a_round_trip(model, time_limit, tmp_path):
    expected = sw.Settings(time_limit=time_limit, model=model)
    sw.write_result(sw.infer(MAG, expected), tmp_path / "result.json")
    assert sw.read_result(tmp_path / "result.json").settings == expected


@pytest.mark.parametrize("model", ["basic", "extended"])
def test_a_failed_allocation_keeps_the_best_forest(model, monkeypatch):
    optimum = sw.infer(MAG, sw.Settings(model=model)).cost
    monkeypatch.setattr(start, "_stabilise_duals", raise_memory_error)
    monkeypatch.setattr(Simplex, "solve", raise_memory_error)
    result = sw.infer(MAG, sw.Settings(model=model))
    assert result.proof.stopped == "size limit"
    assert result.lower_bound <= optimum <= result.cost


@pytest.mark.parametrize("model", ["basic", "extended"])
def test_an_oversized_program_keeps_the_best_forest(model, monkeypatch):
    optimum = sw.infer(MAG, sw.Settings(model=model)).cost
    monkeypatch.setattr(relaxation, "MAX_EDGES", 1)
    monkeypatch.setattr(relaxation, "MAX_EDGES_PER_TRANSCRIPT", 0)
    monkeypatch.setattr(master, "MAX_ARCS", 1)
    result = sw.infer(MAG, sw.Settings(model=model))
    assert result.proof.stopped == "size limit"
    assert result.lower_bound <= optimum <= result.cost


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("newick", ["((a,b),c);", "[&R] (a,b,c);"])
def test_a_wide_family_gets_a_forest_after_the_deadline(variant, newick):
    job = sw.Job()
    result = sw.infer(build_wide_family("abc", newick, 700), sw.Settings(**variant, time_limit=1e-9), job=job)
    assert (result.proof.stopped, len(result.solutions), job.work_units) == ("time limit", 1, 0)


@pytest.mark.parametrize(
    ("genes", "newick", "transcript_count"),
    [("abcd", "((a,b),(c,d));", 120), ("abcdefg", "[&R] (a,b,c,d,e,f,g);", 12)],
)
def test_a_wide_family_is_near_its_bound_before_any_lp_is_solved(genes, newick, transcript_count):
    def cancel_at_small_gap(progress):
        assert job.work_units == 0
        if progress.lower_bound >= 0.98 * progress.cost:
            job.cancel()

    family, results = build_wide_family(genes, newick, transcript_count), []
    for _ in range(2):
        job = sw.Job(cancel_at_small_gap)
        results.append(sw.infer(family, sw.Settings(time_limit=math.inf), job=job))
    assert results[0].cost >= results[0].lower_bound >= 0.98 * results[0].cost
    assert results[0].tree_of(0).tolist() == results[1].tree_of(0).tolist()


@pytest.mark.parametrize("change", [0, 3])
def test_sparse_seeding_matches_identical_genes(change):
    rows = [
        (gene, f"t{mask}", [f"e{bit}" for bit in range(10) if mask >> bit & 1])
        for gene in "ab"
        for mask in range(1, 601)
    ]
    assert sw.infer(sw.family_from("(a,b);", rows), sw.Settings(change=change, time_limit=1e-9)).cost == 5 * 600


def test_nearby_candidates_do_not_depend_on_the_chunk_size(monkeypatch):
    def record_candidates(*arguments):
        candidates = first.list_neighbouring_candidates(*arguments)
        recorded.append([states.tolist() for states in candidates.states])
        job.cancel()
        return candidates

    recorded, family = [], build_wide_family("abc", "((a,b),c);", 8)
    monkeypatch.setattr("splicewood.parsimony.extended.solver.list_neighbouring_candidates", record_candidates)
    monkeypatch.setattr("splicewood.parsimony.extended.solver.MAX_NEIGHBOURING_CANDIDATES", 20)
    for cell_count in (1, 10**9):
        monkeypatch.setattr(first, "CHUNK_CELLS", cell_count)
        job = sw.Job()
        sw.infer(family, sw.Settings(model="extended"), job=job)
    assert recorded[0] == recorded[1]
    assert max(map(len, recorded[0])) == 20
