import random
from itertools import combinations

import numpy as np
import pytest
from duplicated_families import SPECIES_TREE, list_clades, list_paralogs, simulate_family, write_duplicated_family
from shared_data import SHARED_DATA_DIRECTORY

import splicewood as sw
from splicewood.exons import distances
from splicewood.exons.reconciliation import PolytomySolver, TreeAssembler, list_directed_edges
from splicewood.io.family_documents import format_gene_tree
from splicewood.io.newick import parse_newick
from splicewood.io.trees import build_gene_tree


def parse_tree(newick):
    tree = parse_newick(newick)
    return build_gene_tree(tree, {leaf: tree.names[leaf] for leaf in tree.list_leaves()})


@pytest.fixture(scope="module")
def simulated():
    families = (simulate_family(seed, rate_deviation=0.1) for seed in range(100, 200))
    return next(family for family in families if 8 <= len(family.genes) <= 14 and len(family.paralogs) > 8)


@pytest.fixture
def directory(simulated, tmp_path):
    return write_duplicated_family(tmp_path / "family", simulated)


def test_inferred_tree_finds_the_paralogs_and_says_so_after_saving(simulated, directory, tmp_path):
    built = sw.build_exons(directory, species_tree=parse_newick(SPECIES_TREE))
    assert list_clades(built.family.tree) == simulated.clades and list_paralogs(built.family) == simulated.paralogs
    sw.write_exons(built, tmp_path / "out")
    family = sw.read_family(tmp_path / "out")
    assert family.tree == built.family.tree and family.species == simulated.species
    assert "The gene tree was inferred from the aligned exons." in family.notes


def test_one_to_one_family_takes_the_species_tree(tmp_path):
    simulated = simulate_family(1, duplication_rate=0, missing_fraction=0.6)
    built = sw.build_exons(write_duplicated_family(tmp_path, simulated), species_tree=parse_newick(SPECIES_TREE))
    assert list_clades(built.family.tree) == simulated.clades
    assert not built.is_tree_inferred and not built.family.has_paralogs


def test_users_tree_wins_and_is_reconciled(simulated, directory):
    first, *others = sorted(simulated.species)
    newick = "(" * len(others) + first + "".join(f",{name})" for name in others) + ";"
    built = sw.build_exons(directory, parse_newick(newick), species_tree=parse_newick(SPECIES_TREE))
    assert list_clades(built.family.tree) == list_clades(parse_tree(newick)) != simulated.clades
    assert not built.is_tree_inferred and any(built.family.tree.duplications)


def test_unrooted_tree_is_rooted_by_duplications_and_losses(simulated, directory):
    species_tree = parse_newick(SPECIES_TREE)
    outgroup = max(simulated.species, key=lambda gene: sum(gene in clade for clade in simulated.clades))
    misrooted = sw.build_exons(directory, options=sw.ReadOptions(outgroup=(outgroup,))).family.tree
    unrooted = parse_newick("[&U]" + format_gene_tree(misrooted))
    actual = sw.build_exons(directory, unrooted, species_tree=species_tree).family
    assert list_clades(misrooted) != list_clades(actual.tree)
    assert max(list_clades(actual.tree) - {frozenset(simulated.species)}, key=len) in simulated.clades


def test_species_tree_in_place_of_a_gene_tree_is_recognised(simulated, directory):
    (directory / "tree.nwk").write_text(SPECIES_TREE)
    assert list_paralogs(sw.build_exons(directory).family) == simulated.paralogs


def test_species_tree_that_lacks_a_species_is_reported(directory):
    notes = sw.build_exons(directory, species_tree=parse_newick("(human,yeast);")).family.notes
    assert notes[0].startswith("The species tree was not used: it lacks")


def list_resolutions(subtrees):
    if len(subtrees) == 1:
        yield subtrees[0]
    for first, second in combinations(range(len(subtrees)), 2):
        others = [subtree for index, subtree in enumerate(subtrees) if index not in (first, second)]
        yield from list_resolutions([*others, (subtrees[first], subtrees[second])])


def reconcile_binary_tree(tree, species_tree):
    """Return the species node and the cost of nested pairs of species nodes, by the textbook rule."""
    if isinstance(tree, int):
        return tree, 0
    nodes, costs = zip(*(reconcile_binary_tree(child, species_tree) for child in tree), strict=True)
    ancestor, loss_count = (
        species_tree.find_common_ancestor(nodes),
        0 if set(nodes) & {species_tree.find_common_ancestor(nodes)} else -2,
    )
    for node in nodes:
        while node != ancestor:
            node, loss_count = species_tree.parents[node], loss_count + 1
    return ancestor, sum(costs) + loss_count + 1.5 * (ancestor in nodes)


@pytest.mark.parametrize("seed", range(30))
def test_polytomy_solver_matches_enumeration(seed):
    rng, species_tree = random.Random(seed), parse_tree("(((a,b),c),(d,e));")
    mapping = rng.choices(range(len(species_tree)), k=rng.randint(2, 5))
    expected = min(reconcile_binary_tree(tree, species_tree)[1] for tree in list_resolutions(mapping))
    solver, assembler = PolytomySolver(species_tree), TreeAssembler(np.ones((len(mapping), len(mapping))))
    solver.resolve(range(len(mapping)), mapping, assembler)
    subtrees = list(mapping)
    for first, second in assembler.joins:
        subtrees.append((subtrees[first], subtrees[second]))
    assert len(assembler.joins) == len(mapping) - 1
    assert solver.compute_cost(mapping) == reconcile_binary_tree(subtrees[-1], species_tree)[1] == expected


@pytest.mark.parametrize("max_gene_count", [100, 0])
def test_distance_tree_recovers_a_clock_tree(monkeypatch, max_gene_count):
    monkeypatch.setattr(distances, "MAX_NEIGHBOUR_JOINING_GENES", max_gene_count)
    matrix = np.array([[float((row ^ column).bit_length()) for column in range(8)] for row in range(8)])
    neighbours, sides = distances.build_distance_tree(matrix), {}
    for origin, node in list_directed_edges(neighbours):
        sides[origin, node] = {
            leaf for child in neighbours[node] if child != origin for leaf in sides[node, child]
        } or {node}
    assert all(clade in sides.values() for clade in ({0, 1}, {2, 3}, {4, 5}, {6, 7}, {0, 1, 2, 3}))


@pytest.mark.skipif(not SHARED_DATA_DIRECTORY.exists(), reason="needs the shared data")
@pytest.mark.parametrize("species_tree", [None, "((((human,chimp),(mouse,rat)),cow),anole);"])
def test_siglecs_are_paralogs_of_every_mag(species_tree):
    built = sw.build_exons(
        SHARED_DATA_DIRECTORY / "genomes/loci/MAG", species_tree=species_tree and parse_newick(species_tree)
    )
    mags = {"ENSG00000105695", "ENSRNOG00000021023", "ENSBTAG00000017044", "ENSACAG00000005408"}
    paralogs = list_paralogs(built.family)
    for first, second in combinations(sorted(built.family.species), 2):
        if {first, second} & mags:
            assert ((first, second) in paralogs) == (not {first, second} <= mags)
