import pytest

import splicewood as sw
from splicewood.layout.labels import Labels
from splicewood.layout.options import FigureOptions
from splicewood.naming.clades import find_lineage, name_ancestors


def list_ancestor_names(newick):
    leaves = newick.translate(str.maketrans("(),;", "    ")).split()
    family = sw.family_from(newick, [(leaf, "t", "e1") for leaf in leaves if leaf != "Label"])
    return sorted(name_ancestors(family).values())


@pytest.mark.parametrize(
    ("newick", "expected"),
    [
        ("((human,mouse),(danio_rerio,fugu));", ["Clupeocephala", "Euarchontoglires", "Euteleostomi"]),
        ("((mouse,rat),guinea_pig);", ["part of Murinae", "part of Rodentia"]),
        ("((human,elephant),opossum);", ["Theria", "part of Placentalia"]),
        ("((human,tupaia_belangeri),mouse);", ["Euarchontoglires", "part of Euarchontoglires"]),
        ("((human,mouse),unknown);", ["Euarchontoglires"]),
        ("((human,mouse)Label,chicken);", ["Amniota"]),
        ("((human,cow),(mouse,pig));", []),
    ],
)
def test_an_ancestor_is_named_after_a_clade_only_at_its_first_split(newick, expected):
    assert list_ancestor_names(newick) == expected


def test_duplications_and_their_copies_have_distinct_names():
    names = list_ancestor_names("((human_A1,mouse_A1),(human_B2,mouse_B2));")
    assert names == ["Euarchontoglires 1", "Euarchontoglires 2", "Euarchontoglires duplication"]


def test_a_common_name_inside_another_is_not_matched():
    assert find_lineage("mouse_deer") == find_lineage("Rat_snake") == ()
    assert find_lineage("mouse lemur")[-1] == "Microcebus"
    assert find_lineage("Human_1")[-1] == "Homo"


def test_name_symbol_and_species_columns_label_the_figure(tmp_path):
    (tmp_path / "tree.nwk").write_text("((G00001,G00002),G00003);")
    (tmp_path / "exons.csv").write_text(
        "gene,transcript,exons,species,symbol,Transcript name\n"
        "G00001,t1,a b,homo_sapiens,PAX6,PAX6-201\nG00002,t2,a b,homo_sapiens,PAX4,\n"
        "G00003,t3,a,mus_musculus,Pax6,same\nG00003,t4,a b,mus_musculus,Pax6,same\n"
    )
    labels = Labels(sw.read_family(tmp_path), FigureOptions())
    assert sorted(labels.transcripts) == ["PAX6-201", "t2", "t3", "t4"]
    assert {name.text: name.italics for name in labels.genes} == {
        "Homo sapiens PAX6": ((0, 12),),
        "Homo sapiens PAX4": ((0, 12),),
        "Mus musculus": ((0, 12),),
        "Homo duplication": (),
        "Euarchontoglires": (),
    }
    assert labels.exons == ["a", "b"]


def test_thoraxe_tables_take_names_from_tsl(tmp_path):
    (tmp_path / "Ensembl").mkdir()
    (tmp_path / "tree.nwk").write_text("(g1,g2);")
    (tmp_path / "Ensembl" / "tsl.csv").write_text("Species,Name,TranscriptID\nx,ABC-201,t1\nx,,t3\n")
    (tmp_path / "path_table.csv").write_text(
        "GeneID,TranscriptIDCluster,Path\ng1,t1/t2,start/7_0/7_1/2_0/stop\ng2,t3,start/7_0/7_1/0_1/2_0/stop\n"
    )
    family = sw.read_family(tmp_path)
    labels = Labels(family, FigureOptions(reference_gene="g1"))
    assert (labels.transcripts, family.symbols) == (["ABC-201", "t3"], {"g1": "ABC"})
    assert labels.exons == ["1.1", "1.2", "1a", "2"]
    assert Labels(family, FigureOptions(reference_gene="g2")).exons == ["1.1", "1.2", "2", "3"]
