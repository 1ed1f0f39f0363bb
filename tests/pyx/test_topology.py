"""Topology enumeration and leaf assignment, compared with brute force on small families."""

from collections import defaultdict

import numpy as np
import pytest
from oracle import Oracle
from random_families import make_random_family, make_random_statuses

from splicewood import Job, Scenario, example_family, simulate
from splicewood.forests.arrays import FamilyArrays, infer_statuses
from splicewood.pyx.histories import Histories
from splicewood.pyx.topology_assignment import Assignment
from splicewood.pyx.topology_search import Topologies


def labels_to_forest(labels):
    return frozenset(tuple(np.flatnonzero(labels == tree).tolist()) for tree in set(labels.tolist()))


def get_shapes(family, forest):
    return tuple(sorted(tuple(family.transcripts[leaf].gene for leaf in leaves) for leaves in forest))


def enumerate_topologies(encoding, link):
    topologies = Topologies(encoding, link, Job())
    for tree_count in range(1, encoding.transcript_count + 1):
        deaths = 0
        while not deaths or topologies.has_more_deaths:
            topologies.reset(tree_count, deaths)
            yield from ((tree_count, deaths, topology) for topology in topologies)
            deaths += 1


def encode_family(family, statuses=None):
    arrays = FamilyArrays(family)
    return arrays.encode(infer_statuses(arrays) if statuses is None else statuses)


def count_changes(encoding, labels):
    histories, (_, first, tree) = Histories(encoding), np.unique(labels, return_index=True, return_inverse=True)
    return histories.count_events(histories.add_forest(first[tree].astype(np.int32))[0])[:, 1].sum()


@pytest.mark.parametrize("link", [False, True])
@pytest.mark.parametrize("seed", range(25))
def test_each_topology_is_enumerated_once_with_its_tree_and_death_counts(seed, link):
    family = make_random_family(seed, max_transcripts=7, max_exons=1)
    oracle = Oracle(family)
    expected = {
        (len(forest), sum(oracle.count_events(leaves)[0] for leaves in forest), get_shapes(family, forest))
        for forest in oracle.enumerate_forests()
        if not link or len(oracle.find_linked_genes(forest)) == family.tree.root
    }
    actual = [
        (*counts, get_shapes(family, labels_to_forest(labels)))
        for *counts, labels in enumerate_topologies(encode_family(family), link)
    ]
    assert sorted(actual) == sorted(expected)


@pytest.mark.parametrize("seed", range(40))
def test_exhaustive_assignment_finds_every_optimal_forest_of_each_topology(seed):
    family = make_random_family(seed, max_genes=5)
    statuses = make_random_statuses(seed, family) if seed % 2 else None
    oracle, encoding = Oracle(family, statuses), encode_family(family, statuses)
    by_topology = defaultdict(lambda: defaultdict(list))
    for forest in oracle.enumerate_forests():
        by_topology[get_shapes(family, forest)][sum(oracle.count_events(leaves)[1] for leaves in forest)].append(forest)
    assignment = Assignment(encoding, Job())
    for _, _, topology in enumerate_topologies(encoding, link=False):
        min_changes, optimal_forests = min(by_topology[get_shapes(family, labels_to_forest(topology))].items())
        actual = list(map(labels_to_forest, assignment.solve(topology, exhaustive=True, max_ties=1000)))
        assert (assignment.changes, len(actual), set(actual)) == (
            min_changes,
            len(optimal_forests),
            set(optimal_forests),
        )


def compute_gaps(shape, gene_count, seed):
    """Yield the published DP's optimality gap for each topology, checking its forest and `discarded_bound`."""
    scenario = Scenario(genes=gene_count, shape=shape, transcripts=2, exons=40, change_rate=2, birth_rate=0, seed=seed)
    family = simulate(scenario).family
    encoding = encode_family(family)
    assignment = Assignment(encoding, Job())
    for _, _, topology in enumerate_topologies(encoding, link=True):
        assignment.solve(topology, exhaustive=True)
        min_changes = assignment.changes
        (forest,) = assignment.solve(topology)
        assert get_shapes(family, labels_to_forest(forest)) == get_shapes(family, labels_to_forest(topology))
        assert (
            count_changes(encoding, forest)
            == assignment.changes
            >= min_changes
            >= min(assignment.changes, assignment.discarded_bound)
        )
        yield assignment.changes - min_changes


@pytest.mark.parametrize(("shape", "genes"), [("caterpillar", 3), ("balanced", 4)])
def test_published_dp_is_exact_up_to_depth_two(shape, genes):
    assert {gap for seed in range(10) for gap in compute_gaps(shape, genes, seed)} == {0}


def test_published_dp_is_suboptimal_on_deeper_trees_within_its_bound():
    assert max(gap for seed in range(6) for gap in compute_gaps("caterpillar", 5, seed)) > 0


@pytest.mark.parametrize("labels", [[0], [-1] * 15, [15] * 15])
def test_malformed_topology_raises_value_error(labels):
    encoding = encode_family(example_family("MAG"))
    with pytest.raises(ValueError, match="every transcript"):
        Assignment(encoding, Job()).solve(np.array(labels, np.int32))
