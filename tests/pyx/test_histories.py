"""Ancestral transcripts, events, supports and ranks, compared with brute-force reconstruction of each exon."""

from collections import Counter

import pytest
from oracle import Oracle, extract_forests, list_ancestors
from random_families import make_random_family, make_random_statuses

from splicewood import Settings, infer

ZERO_COSTS = Settings(
    0, 0, 0, link=False, max_solutions=12
)  # every partition is optimal, so the solutions are arbitrary


def solve_random_family(seed):
    family = make_random_family(seed, max_genes=7, max_transcripts=10, max_exons=4)
    statuses = make_random_statuses(seed, family) if seed % 2 else None
    return infer(family, ZERO_COSTS, statuses=statuses), Oracle(family, statuses)


def get_exon_states(branch):
    return dict(zip(branch.exons, branch.variants, strict=True))


@pytest.mark.parametrize("seed", range(60))
def test_histories_are_most_parsimonious_and_flag_undetermined_exons(seed):
    result, oracle = solve_random_family(seed)
    gene_tree = result.family.tree
    for tree_index, tree in enumerate(result.trees):
        leaves, history = tuple(tree.leaves.tolist()), {branch.gene: branch for branch in result.history(tree_index)}
        assert (tree.deaths, tree.changes) == oracle.count_events(leaves)[:2]
        assert list(history) == sorted(history)
        assert [gene for gene, branch in history.items() if branch.born] == [tree.root]
        for gene, branch in history.items():
            assert branch.deaths == tuple(child for child in gene_tree.children[gene] if child not in history)
        for exon in range(len(result.family.exons)):
            _, optimal_histories = oracle.find_exon_histories(leaves, exon)
            selected = {gene: get_exon_states(branch).get(exon) for gene, branch in history.items()}
            assert selected in optimal_histories
            ambiguous_genes = {
                gene for gene in history if len({candidate[gene] for candidate in optimal_histories}) > 1
            }
            assert {gene for gene, branch in history.items() if exon in branch.undetermined} == ambiguous_genes
            for gene, branch in history.items():
                parent = gene_tree.parents[gene]
                differs = not branch.born and selected[gene] != selected[parent]
                expected = [(selected[parent], selected[gene], not {gene, parent} & ambiguous_genes)] if differs else []
                charged_changes, free_changes = (
                    [(change.before, change.after, change.certain) for change in changes if change.exon == exon]
                    for changes in (branch.changes, branch.free_changes)
                )
                assert (charged_changes, free_changes) == (
                    ([], expected) if differs and oracle.is_free(gene, exon) else (expected, [])
                )


@pytest.mark.parametrize("seed", range(20))
def test_ranks_and_supports_match_the_oracle(seed):
    result, oracle = solve_random_family(seed)
    family, forests = result.family, extract_forests(result)
    indices = [oracle.compute_similarity_index(forest) for forest in forests]
    assert indices == sorted(indices, reverse=True)
    assert [forest.index for forest in result.solutions] == pytest.approx([float(index) for index in indices])

    def get_clade_key(tree, branch):
        paths = {leaf: list_ancestors(family.tree, family.transcripts[leaf].gene) for leaf in result.trees[tree].leaves}
        return branch.gene, branch.born, frozenset(leaf for leaf, path in paths.items() if branch.gene in path)

    tree_occurrences = [tree for forest in result.solutions for tree in forest.trees]
    counts = Counter(get_clade_key(tree, branch) for tree in tree_occurrences for branch in result.history(tree))
    for tree in set(tree_occurrences):
        assert result.trees[tree].support == tree_occurrences.count(tree) / len(forests)
        for branch in result.history(tree):
            assert branch.support == counts[get_clade_key(tree, branch)] / len(forests)
