"""Forced links are marked and excluded from dating; support is exact or sampled uniformly; ties are ranked."""

import itertools
import json
import random
from dataclasses import replace

import ete3
import jsonschema
import pytest
from random_families import make_random_family

import splicewood as sw
from splicewood.app.cli.summary import format_summary
from splicewood.app.figure.export import export_figure
from splicewood.forests.forest_set import find_twins
from splicewood.parsimony.schema import build_schema
from splicewood.parsimony.sweeps.document import sweep_from_dict, sweep_to_dict
from splicewood.parsimony.sweeps.tables import write_groups

FORCED_LINK_ROWS = [
    ("fish", "f1", "e1 e2 e3 e8"),
    ("fish", "f2", "e1 e9 e10 e11 e12 e8"),
    ("human", "h1", "e1 e4 e6 e8"),
    ("human", "h2", "e1 e5 e7 e9 e10 e13 e8"),
    ("mouse", "m1", "e1 e4 e6 e8"),
    ("mouse", "m2", "e1 e5 e7 e9 e10 e13 e8"),
]
FORCED_LINK_FAMILY = sw.family_from("(fish:430,(mouse:87,human:87)mammal:343)root;", FORCED_LINK_ROWS)
TWIN_VARIANTS = {"hen": "a b c e f", "goat": "a c d e f", "pig": "a b d e f"}


def build_twin_family(swaps=(False, False, False)):
    rows = []
    for (gene, exons), swap in zip(TWIN_VARIANTS.items(), swaps, strict=True):
        rows += [(gene, f"t{1 + swap}", "a b c d e f"), (gene, f"t{2 - swap}", exons)]
    return sw.family_from("(hen,(goat,pig));", rows)


def get_summary(result):
    return " ".join(format_summary(result).split())


def test_forced_link_is_marked_and_excluded_from_dating():
    result = sw.infer(FORCED_LINK_FAMILY)
    assert {row.transcript: (row.born_in, row.forced_link) for row in sw.ortholog_rows(result)} == {
        "f1": ("fish", True),
        "h1": ("mammal", True),
        "m1": ("mammal", True),
        "f2": ("fish", False),
        "h2": ("mammal", False),
        "m2": ("mammal", False),
    }
    marked_events = {(row.event, row.gene) for row in sw.event_rows(result) if row.forced_link}
    assert marked_events == {("birth", "root"), ("change", "fish"), ("change", "mammal")}
    assert "joined by a forced link; its parts are born in fish, mammal" in get_summary(result)
    assert "born in root" not in get_summary(result)

    document = json.loads(json.dumps(sw.result_to_dict(result)))
    jsonschema.validate(document, build_schema())
    marked_trees = [(tree["forced_links"], tree["born_in"]) for tree in document["trees"] if "forced_links" in tree]
    assert marked_trees == [(["fish", "mammal"], ["fish", "mammal", "mammal"])]


@pytest.mark.parametrize("nhx", [False, True])
def test_newick_marks_a_forced_link(nhx):
    result = sw.infer(FORCED_LINK_FAMILY)
    parsed_trees = [ete3.Tree(line, format=1) for line in sw.forest_newick(result, nhx=nhx).splitlines()]
    for trees in parsed_trees, sw.to_ete(result):
        marked_names = {node.name for tree in trees for node in tree.traverse() if hasattr(node, "forced_link")}
        assert marked_names == {"fish|f1", "mammal"}


def test_links_that_were_not_checked_are_unknown():
    result = sw.infer(FORCED_LINK_FAMILY, sw.Settings(method="topology"))
    assert {row.forced_link for row in sw.ortholog_rows(result)} == {None}


def compute_birth_genes(result, tree):
    """Return the oracle's birth gene of each leaf of `tree`: its oldest common ancestor without a forced link."""
    family, forced_links = result.family, set(result.get_forced_links(tree))

    def get_path(gene):
        return {gene} if gene == family.tree.root else {gene} | get_path(family.tree.parents[gene])

    paths = [get_path(family.transcripts[leaf].gene) for leaf in result.trees[tree].leaves]
    return [
        max(min(path & other_path) for other_path in paths if not (path ^ other_path) & forced_links) for path in paths
    ]


def test_birth_genes_match_the_oracle():
    forced_count = 0
    for seed in range(150):
        result = sw.infer(make_random_family(seed, max_genes=7, max_transcripts=12), sw.Settings(2, 1, 3))
        for tree in range(len(result.trees)):
            assert result.get_birth_genes(tree) == compute_birth_genes(result, tree)
            forced_count += result.has_forced_link(tree)
    assert forced_count > 20


@pytest.mark.parametrize("swaps", list(itertools.product([False, True], repeat=3)))
def test_the_first_tie_keeps_identical_transcripts_together(swaps):
    result = sw.infer(build_twin_family(swaps))
    assert len(result.solutions) == 4
    assert result.find_separated_twins(0) == []


def test_ties_are_ranked_by_index_and_then_by_separated_twins():
    reordered_count = 0
    for seed in range(80):
        result = sw.infer(make_random_family(seed, max_transcripts=12, max_exons=3), sw.Settings(2, 1, 1))
        pairs = [pair for twins in find_twins(result.family) for pair in itertools.combinations(twins, 2)]
        keys = []
        for solution, forest in enumerate(result.solutions):
            trees = result.tree_of(solution)
            pair_count = sum(trees[first] != trees[second] for first, second in pairs)
            keys.append((-forest.index, len(result.find_separated_twins(solution)), pair_count))
        assert keys == sorted(keys)
        reordered_count += len(set(keys)) > len({key[0] for key in keys})
    assert reordered_count > 3


def test_a_saved_result_keeps_its_order(tmp_path):
    result = sw.infer(build_twin_family())
    sw.write_result(replace(result, solutions=result.solutions[::-1]), tmp_path / "result.json")
    assert sw.read_result(tmp_path / "result.json").find_separated_twins(3) == []


def test_summary_shows_support_only_for_several_forests():
    assert "in 25% of optimal forests" in get_summary(sw.infer(build_twin_family()))
    assert "%" not in get_summary(sw.infer(FORCED_LINK_FAMILY))


def test_support_requires_complete_list_or_uniform_sample():
    family = build_twin_family()
    sample = sw.infer(family, sw.Settings(max_solutions=3))
    assert sw.infer(family).has_shares and sample.has_shares
    assert not replace(sample, proof=replace(sample.proof, stopped="time limit")).has_shares
    assert not sw.infer(family, sw.Settings(max_solutions=1)).has_shares
    assert not sw.infer(family, sw.Settings(max_solutions=3, method="topology")).has_shares


def test_random_walk_has_no_support_or_consensus(tmp_path):
    rng = random.Random(0)
    rows = [
        (gene, f"t{number}", ["c", *(f"e{bit}" for bit in range(9) if mask >> bit & 1)])
        for gene in "abcd"
        for number, mask in enumerate(rng.sample(range(512), 50))
    ]
    result = sw.infer(sw.family_from("((a,b),(c,d));", rows), sw.Settings(max_solutions=20))
    assert (result.optimal, result.proof.forest_count, len(result.solutions)) == (True, None, 20)
    document = sw.result_to_dict(result)
    assert {record["support"] for record in document["trees"] + document["branches"]} == {None}
    assert {row.support for row in sw.ortholog_rows(result) + sw.event_rows(result)} == {None}
    assert "support" not in sw.forest_newick(result, nhx=True)
    assert "%" not in get_summary(result) and "not a uniform sample" in get_summary(result)
    with pytest.raises(sw.InputError, match="no consensus"):
        export_figure(result, tmp_path / "consensus.svg", "consensus")


def test_a_sweep_marks_the_groups_that_a_forced_link_joins(tmp_path):
    sweep = sw.sweep(FORCED_LINK_FAMILY, sw.Grid([5, 6, 7, 20], [1], [3]))
    forced_cells = {group.leaves: sweep.get_forced_cells(group) for group in sweep.groups}
    assert (forced_cells[0, 2, 4], forced_cells[3, 5]) == ([0, 1, 2], [])
    assert sweep_from_dict(sweep_to_dict(sweep)).cells == sweep.cells
    write_groups(sweep, tmp_path / "groups.tsv")
    assert "fish\tf1\t3\n" in (tmp_path / "groups.tsv").read_text()


@pytest.mark.parametrize("seed", range(25))
def test_sweep_forced_links_match_independent_solves(seed):
    family = make_random_family(seed, max_genes=7, max_transcripts=12)
    for cell in sw.sweep(family, sw.Grid([1, 2, 3, 4, 6], [0, 1, 2], [0, 1, 2, 3])).cells:
        assert cell.forced_links == sw.infer(family, sw.Settings(*cell.costs)).proof.forced_links
