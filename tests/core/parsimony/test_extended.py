"""The extended model compared with enumeration of every assignment of sources."""

import itertools
import json
import math
import os
from fractions import Fraction

import pytest
from oracle import Oracle
from random_families import make_random_family, make_random_settings, make_random_statuses
from shared_data import SHARED_DATA_DIRECTORY, requires_shared_data

from splicewood import Job, NoForestError, Settings, example_family, infer, read_family
from splicewood.parsimony.extended import solver

FAMILY_COUNT = int(os.environ.get("SPLICEWOOD_FAMILIES", "100"))


def enumerate_partitions(items):
    if not items:
        yield []
        return
    for remaining in enumerate_partitions(items[1:]):
        yield [[items[0]], *remaining]
        yield from (
            [*remaining[:position], [items[0], *block], *remaining[position + 1 :]]
            for position, block in enumerate(remaining)
        )


def compute_minimum_cost(family, settings, statuses):
    """A transcript is (gene, deaths below, and for each exon the changes below by its state)."""
    oracle, tree = Oracle(family, statuses), family.tree
    exons = range(len(family.exons))

    def make_ancestor(gene, children):
        deaths = len(tree.children[gene]) - len({child[0] for child in children}) + sum(child[1] for child in children)
        costs = []
        for exon in exons:
            variants = list(range(len(family.variants[exon])))
            costs.append(dict.fromkeys([[None], [None, *variants], variants][oracle.statuses[gene][exon]], 0))
            for (child, _, below), state in itertools.product(children, costs[-1]):
                charged_count = not oracle.is_free(child, exon)
                costs[-1][state] += min(
                    compute_cost + (charged_count and gene_items != state)
                    for gene_items, compute_cost in below[exon].items()
                )
        return gene, deaths, costs

    def enumerate_assignments(gene):
        if not tree.children[gene]:
            gene_items = [
                dict(zip(transcript.exons, transcript.variants, strict=True))
                for transcript in family.transcripts
                if transcript.gene == gene
            ]
            return [[(gene, 0, [{states.get(exon): 0} for exon in exons]) for states in gene_items]]
        solutions = []
        for below in itertools.product(*map(enumerate_assignments, tree.children[gene])):
            for blocks in enumerate_partitions(list(itertools.chain(*below))):
                reached = [{child[0] for child in block} for block in blocks]
                linked = set().union(*(genes for genes in reached if len(genes) > 1))
                if not settings.link or len(linked) == len(tree.children[gene]):
                    solutions.append([make_ancestor(gene, block) for block in blocks])
        return solutions

    def compute_cost(roots):
        changes = sum(min(exon.values()) for _, _, costs in roots for exon in costs)
        if changes and settings.change == math.inf:
            return math.inf
        events = [
            (len(roots), settings.birth),
            (sum(root[1] for root in roots), settings.death),
            (changes, settings.change),
        ]
        return sum(count * Fraction(str(unit_cost)) for count, unit_cost in events if count)

    return float(min(map(compute_cost, enumerate_assignments(tree.root))))


def check_forest(result):
    """Assert that the branches are mutually consistent, and that their events sum to the reported cost."""
    tree, oracle = result.family.tree, Oracle(result.family, result.statuses)
    histories = [{branch.gene: branch for branch in result.history(number)} for number in range(len(result.trees))]
    assert sorted(leaf for item in result.trees for leaf in item.leaves) == list(range(len(result.family.transcripts)))
    births = deaths = changes = 0
    for item, history in zip(result.trees, histories, strict=True):
        assert (item.source is None) == (item.root == tree.root)
        births += item.source is None
        for gene, branch in history.items():
            assert branch.born == (gene == item.root)
            assert branch.deaths == tuple(child for child in tree.children[gene] if child not in history)
            assert len(branch.deaths) < len(tree.children[gene]) or branch.transcript is not None
            deaths += len(branch.deaths)
            if gene != tree.root:
                siblings = histories[item.source] if branch.born else history
                states = [
                    dict(zip(end.exons, end.variants, strict=True)) for end in (siblings[tree.parents[gene]], branch)
                ]
                differing = {
                    exon for exon, _ in states[0].items() ^ states[1].items() if not oracle.is_free(gene, exon)
                }
                assert {change.exon for change in branch.changes} == differing
                assert len(siblings[gene].changes) <= len(differing)
                changes += len(differing)
    assert result.settings.compute_cost(births, deaths, changes) == result.cost
    outline = result.branches.summarise()
    assert outline.has_deaths.tolist() == [bool(branch.deaths) for branch in result.branches]
    assert outline.has_changes.tolist() == [bool(branch.changes) for branch in result.branches]


@pytest.mark.parametrize("first", range(0, FAMILY_COUNT, 25))
def test_cost_matches_brute_force(first):
    for seed in range(first, first + 25):
        print("seed", seed)
        family = make_random_family(seed, max_genes=5, max_transcripts=6, max_exons=8)
        settings, statuses = (
            make_random_settings(seed, model="extended"),
            make_random_statuses(seed, family) if seed % 4 == 3 else None,
        )
        cost = compute_minimum_cost(family, settings, statuses)
        if cost == math.inf:
            with pytest.raises(NoForestError):
                infer(family, settings, statuses=statuses)
            continue
        result = infer(family, settings, statuses=statuses)
        assert (result.cost, result.lower_bound, result.optimal) == (cost, cost, True)
        check_forest(result)


@pytest.mark.parametrize("seed", range(6))
def test_bound_is_valid_when_candidates_are_relaxed(seed, monkeypatch):
    family, settings = (
        make_random_family(seed, max_genes=5, max_transcripts=16, max_exons=6),
        Settings(model="extended"),
    )
    best = infer(family, settings)
    monkeypatch.setattr(solver, "CANDIDATE_LIMITS", (2,))
    result = infer(family, settings)
    assert result.lower_bound <= best.cost <= result.cost
    assert result.optimal == (result.lower_bound == result.cost) == (result.proof.stopped is None)
    check_forest(result)


def test_a_stopped_job_keeps_a_valid_forest():
    for seed in range(30):
        job = Job()
        job.cancel()
        family = make_random_family(seed, max_genes=12, max_transcripts=40)
        result = infer(family, Settings(model="extended", link=seed % 2 == 0), job=job)
        assert (result.optimal, result.proof.stopped) == (False, "cancelled")
        check_forest(result)


def test_mag_has_no_forest_without_changes():
    with pytest.raises(NoForestError):
        infer(example_family("MAG"), Settings(change=math.inf, model="extended"))


@requires_shared_data
def test_real_families_match_expected_costs():
    families = json.loads((SHARED_DATA_DIRECTORY / "families/expected.json").read_text())
    cases = [
        (name, *case)
        for name, expected_values in families.items()
        for case in expected_values.get("extended", {}).items()
    ]
    assert cases
    for name, costs, expected in cases:
        result = infer(
            read_family(SHARED_DATA_DIRECTORY / "families" / name),
            Settings(*map(float, costs.split(",")), model="extended"),
        )
        assert (result.cost, result.optimal) == (expected["cost"], True), name
