from pathlib import Path

import pytest

import splicewood as sw
from splicewood.io.duplications import find_duplications
from splicewood.io.family_documents import family_from_dict, family_to_dict
from splicewood.io.newick import parse_newick
from splicewood.io.trees import build_gene_tree


def parse_tree(newick):
    tree = parse_newick(newick)
    return build_gene_tree(tree, {leaf: tree.names[leaf] for leaf in tree.list_leaves()})


def list_duplications(tree, flags=None):
    return [name for name, flag in zip(tree.names, flags or tree.duplications, strict=True) if flag]


@pytest.mark.parametrize(
    ("newick", "species_newick", "expected"),
    [
        ("((h1,m1)A,(h2,d2)B)R;", None, ["R"]),
        ("((h1,d1)A,m1)R;", None, []),
        ("((h1,d1)A,m1)R;", "((h,m),d);", ["R"]),
        ("((h1,m1)A,d1)R;", "((h,m),d);", []),
        ("((h1,d1)A,m1)R;", "(h,m,d);", []),
        ("(h1,d1,m1)R;", "((h,m),d);", []),
        ("((h1,m1,h2)A,d1)R;", "((h,m),d);", ["A"]),
    ],
)
def test_duplications_by_overlap_and_by_reconciliation(newick, species_newick, expected):
    tree = parse_tree(newick)
    species = {leaf: tree.names[leaf][0] for leaf in tree.leaves}
    flags = find_duplications(tree, species, species_newick and parse_tree(species_newick))
    assert list_duplications(tree, flags) == expected


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "tree.nwk").write_text("((a,b)A,(c,d)B)R;")
    (tmp_path / "exons.tsv").write_text("gene\ttranscript\texons\n" + "".join(f"{gene}\tt\te1 e2\n" for gene in "abcd"))
    return tmp_path


ROWS = "a\tt\tcat\te1 e2\nb\tt\tdog\te1 e2\nc\tt\tcat\te1 e2\nd\tt\tcow\te1 e2\n"


@pytest.mark.parametrize("file_name", ["exons.tsv", "transcripts.tsv"])
def test_known_species_make_paralogs_in_every_output(directory, file_name):
    (directory / file_name).write_text("gene\ttranscript\tSpecies\texons\n" + ROWS)
    family = sw.read_family(directory)
    assert family.species == {"a": "cat", "b": "dog", "c": "cat", "d": "cow"}
    relations = {row.gene_a + row.gene_b: row.relation for row in sw.list_pairs(sw.infer_orthologs(family))}
    assert [pair for pair, relation in relations.items() if relation == "ortholog"] == ["ab", "cd"]
    assert [row.paralogs for row in sw.ortholog_rows(sw.infer(family))] == ["c|t; d|t"] * 2 + ["a|t; b|t"] * 2
    document = family_to_dict(family)
    assert document["paralogs"] == [{"gene": "R", "copies": [["a", "b"], ["c", "d"]]}]
    assert family_from_dict(document).metadata == family.metadata


def test_users_duplications_win(directory):
    (directory / "exons.tsv").write_text("gene\ttranscript\tspecies\texons\n" + ROWS)
    (directory / "tree.nwk").write_text("((a,b)A[&&NHX:D=Y],(c,d)B)R;")
    assert list_duplications(sw.read_family(directory).tree) == ["A"]


def test_unrelated_transcripts_file_is_reported_and_ignored(directory):
    Path(directory, "transcripts.tsv").write_text("gene\ttranscript\ttpm\na\tt\tmany\n")
    family = sw.read_family(directory)
    assert not family.metadata and family.notes[0].startswith("transcripts.tsv was not used: line 2: tpm must be")


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("Hu8 Mo8 Hu9 Mo9", ["R"]),
        ("JNK1_human JNK1_mouse JNK2_human JNK2_mouse", ["R"]),
        ("human_JNK1 mouse_JNK1 human_JNK2 mouse_JNK2", ["R"]),
        ("sp1 sp2 sp3 sp4", []),
        ("Mus_musculus Mus_caroli Pan_paniscus Pan_troglodytes", []),
        ("Canis_lupus Vulpes_vulpes Canis_aureus Felis_catus", []),
    ],
)
def test_species_are_read_from_names_only_if_the_tree_repeats_them(names, expected):
    family = sw.family_from("(({},{}),({},{}))R;".format(*names.split()), [(name, "t", "e1") for name in names.split()])
    assert list_duplications(family.tree) == expected and bool(family.species) == bool(expected)
