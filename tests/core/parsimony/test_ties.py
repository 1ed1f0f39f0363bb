"""Families too large for brute force, whose ties are counted, listed or sampled."""

import itertools
import math
import random
from collections import Counter
from functools import cache

import pytest
from oracle import Oracle, extract_forests
from random_families import make_random_family, make_random_input

from splicewood import Settings, family_from, infer
from splicewood.parsimony.exact import optimal_face as region


def count_optima_by_subsets(family, settings):
    """Return the minimum cost and its forest count, by dynamic programming over subsets of transcripts."""
    oracle, genes = Oracle(family), [transcript.gene for transcript in family.transcripts]

    @cache
    def solve_subset(unassigned, unlinked):
        if not unassigned:
            return (math.inf, 0) if unlinked else (0, 1)
        forest_count = Counter()
        others = [
            [None, *shared_count]
            for gene, shared_count in itertools.groupby(unassigned, genes.__getitem__)
            if gene != genes[unassigned[0]]
        ]
        for selections in itertools.product(*others):
            leaves = (unassigned[0], *(selection for selection in selections if selection is not None))
            deaths, changes, linked = oracle.count_events(leaves)
            cost, count = solve_subset(tuple(leaf for leaf in unassigned if leaf not in leaves), unlinked - linked)
            forest_count[cost + settings.birth + settings.death * deaths + settings.change * changes] += count
        return min(forest_count.items())

    return solve_subset(tuple(range(len(genes))), frozenset(range(family.tree.root)))


def make_cherry_family(pairs):
    """Return a family of sibling pairs, each with two equally costly matchings of its transcripts."""
    clades, rows = "", []
    for pair in range(pairs):
        clades = f"({clades},(a{pair},b{pair}))" if pair else "(a0,b0)"
        core = " ".join(f"core{exon}=v{pair}" for exon in range(12))  # too dissimilar to join the other pairs
        for gene, extras in {"a": ["", "x y"], "b": ["x", "y"]}.items():
            rows += [(f"{gene}{pair}", f"t{number}", f"{core} {extra}") for number, extra in enumerate(extras)]
    return family_from(f"{clades};", rows)


@pytest.mark.parametrize("seed", range(40))
def test_counts_match_a_count_by_subsets(seed):
    family = make_random_family(seed, max_genes=6, max_transcripts=14, max_exons=6)
    settings = Settings(*random.Random(seed).choice([(5, 1, 3), (1, 1, 1), (3, 0, 2), (5, 5, 1), (2, 1, 0)]))
    cost, count = count_optima_by_subsets(family, settings)
    result = infer(family, settings)
    assert (result.cost, result.proof.forest_count) == (cost, count)
    assert (len(set(extract_forests(result))), result.complete) == (min(count, 1000), count <= 1000)


def test_a_sample_varies_every_independent_tie():
    family = make_cherry_family(24)
    result = infer(family, Settings(5, 6, 1, link=False, max_solutions=200))
    assert (len(set(extract_forests(result))), result.complete, result.optimal) == (200, False, True)
    assert result.proof.forest_count == 2**24
    supports = [tree.support for tree in result.trees if len(tree.leaves) == 2]
    assert len(supports) == 4 * 24
    assert 0.3 < min(supports) <= max(supports) < 0.7


def test_random_walk_reaches_ties_that_exceed_the_enumeration_limit(monkeypatch):
    rows = [(gene, f"t{number}", f"core {gene}{number}") for gene in "ab" for number in range(8)]
    monkeypatch.setattr(region, "MIN_POINTS", 10)
    result = infer(family_from("(a,b);", rows), Settings(5, 1, 1, max_solutions=400))
    assert (result.cost, len(result.solutions), result.complete) == (8 * (5 + 2), 400, False)
    assert len(result.trees) == 64
    assert all(0.05 < tree.support < 0.22 for tree in result.trees)


@pytest.mark.parametrize("seed", range(8))
def test_sampled_ties_are_independent_of_row_order(seed):
    newick, rows = make_random_input(seed, max_genes=12, max_transcripts=40, max_exons=8)
    settings = Settings(1, 1, 1, max_solutions=5)
    first, second = (infer(family_from(newick, order), settings) for order in (rows, rows[::-1]))
    assert (extract_forests(first), first.proof, first.branches[:]) == (
        extract_forests(second),
        second.proof,
        second.branches[:],
    )


def test_separated_twins_are_reported():
    rows = [("a", "twin", "e1 e2"), ("b", "other", "e1 e2=long"), ("c", "twin", "e1 e2")]
    family = family_from("((a,b),c);", rows)
    twins = tuple(number for number, transcript in enumerate(family.transcripts) if transcript.name == "twin")
    assert infer(family, Settings(0, 9, 9, link=False)).find_separated_twins(0) == [twins]
    assert infer(family, Settings(9, 0, 0)).find_separated_twins(0) == []
