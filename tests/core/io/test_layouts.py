"""PhyloSofS files, ThorAxe directories and input previews."""

import pytest
from exon_tables import (
    format_table,
    get_transcript_labels,
    make_table_cells,
    serialise_workbook,
    write_and_read_family,
    write_inputs,
)
from shared_data import SHARED_DATA_DIRECTORY, requires_shared_data

from splicewood import Columns, InputError, ReadOptions, Settings, infer, read_family
from splicewood.errors import GenesNotInTreeError
from splicewood.io.preview import detect_input_type, match_names, preview_table

EXPECTED_LABELS = {("A", "A.1"): list("%=:iI"), ("A", "A.2"): list("%I"), ("B", "B.1"): list("%:I")}


def test_phylosofs_layouts_parse_to_equal_transcripts(tmp_path):
    assert get_transcript_labels(write_and_read_family(tmp_path, "A %=:iI  %I \n\nB\t%:I", "(A, B)")) == EXPECTED_LABELS
    combined_path = tmp_path / "both.txt"
    combined_path.write_text("(A, B)\n\nA: %=:iI,%I\nB: %:I\n\n")
    assert (
        get_transcript_labels(read_family(combined_path))
        == get_transcript_labels(read_family(combined_path, combined_path))
        == EXPECTED_LABELS
    )
    assert detect_input_type(combined_path) == "family"
    assert preview_table(combined_path).rows == ((3, ("A", "%=:iI", "%I")), (4, ("B", "%:I")))


@pytest.mark.parametrize(
    ("table", "message"),
    [("A ab\nB aba\n", "line 2: exon 'a' is twice.*PhyloSofS"), ("A ab\nB\nC a\n", "line 2: .*has no transcripts")],
)
def test_invalid_phylosofs_file_reports_line(tmp_path, table, message):
    with pytest.raises(InputError, match=message):
        write_and_read_family(tmp_path, table, "(A,(B,C));")


@pytest.fixture
def thoraxe_directory(tmp_path):
    files = {
        "Ensembl/tree.nh": "((P1:1,P9:1):1,(P2:1,P3:1):1);",
        "Ensembl/exonstable.tsv": "GeneID\tTranscriptID\tProteinID\nG1\tT1\tP1\nG1\tT2\t\nG2\tT3\tP2\nG3\tT4\tP3\n",
        "thoraxe/path_table.csv": "GeneID,TranscriptIDCluster,TSL,Path\n"
        "G1,T1/T2,1.0,start/2_0/1_0/stop\nG2,T3,,start/2_0/stop\n",
        "thoraxe/s_exon_table.csv": "Species,GeneID,TranscriptIDCluster,S_exonID,ExonRank,S_exon_Rank\n"
        "homo_sapiens,G1,T1/T2,1_0,1,2\nhomo_sapiens,G1,T1/T2,2_0,1,1\nbos_taurus,G2,T3,2_0,1,1\n",
        "thoraxe/phylosofs/tree.nh": "(G1:2,G2:2):0.0;",
        "thoraxe/phylosofs/transcripts.txt": "G1 %(\nG2 %\n",
        "thoraxe/phylosofs/s_exons.tsv": "2_0\t%\n1_0\t(\n",
        "species.nwk": "(homo_sapiens,(bos_taurus,sus_scrofa));",
        "Species names.nwk": "('Homo sapiens','Bos taurus');",
    }
    for name, text in files.items():
        (tmp_path / "KIN" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "KIN" / name).write_text(text)
    return tmp_path / "KIN"


@pytest.mark.parametrize(
    "paths",
    [
        ["."],
        ["thoraxe"],
        ["Ensembl/tree.nh", "thoraxe/path_table.csv"],
        ["Ensembl/tree.nh", "thoraxe/s_exon_table.csv"],
        ["thoraxe/phylosofs/tree.nh", "."],
    ],
)
def test_thoraxe_input_paths_give_equal_families(thoraxe_directory, paths):
    family = read_family(*(thoraxe_directory / path for path in paths))
    assert get_transcript_labels(family) == {("G1", "T1/T2"): ["2_0", "1_0"], ("G2", "T3"): ["2_0"]}
    assert (family.name, family.tree.lengths[:2]) == ("KIN", (2, 2))


def test_thoraxe_family_records_sources_and_pruned_leaves(thoraxe_directory):
    family = read_family(thoraxe_directory)
    assert family.pruned_leaves == ("P3", "P9")
    assert [source.role for source in family.sources] == ["tree", "table", "proteins", "species"]
    assert read_family(thoraxe_directory / "thoraxe/phylosofs").exons == ("2_0", "1_0")


def test_thoraxe_genes_are_mapped_to_species_tree_leaves(thoraxe_directory):
    family = read_family(thoraxe_directory / "species.nwk", thoraxe_directory)
    assert get_transcript_labels(family).keys() == {("homo_sapiens", "T1/T2"), ("bos_taurus", "T3")}
    with pytest.raises(GenesNotInTreeError, match="the tree has 'Homo sapiens'"):
        read_family(thoraxe_directory / "Species names.nwk", thoraxe_directory)
    table = thoraxe_directory / "thoraxe/s_exon_table.csv"
    table.write_text(table.read_text().replace("bos_taurus", "homo_sapiens"))
    with pytest.raises(InputError, match="several genes"):
        read_family(thoraxe_directory / "species.nwk", thoraxe_directory)


def test_missing_input_file_is_reported(thoraxe_directory):
    for name in ("path_table.csv", "s_exon_table.csv"):
        (thoraxe_directory / "thoraxe" / name).unlink()
    with pytest.raises(InputError, match="splicewood exons"):
        read_family(thoraxe_directory)
    with pytest.raises(InputError, match=r"neither exons\.tsv"):
        read_family(thoraxe_directory.parent)
    with pytest.raises(InputError, match="give an exon table"):
        read_family(thoraxe_directory / "species.nwk")


def test_preview_reports_rows_columns_names_and_sheets(tmp_path):
    tree, table = write_inputs(
        tmp_path, "A title\n\n" + format_table(make_table_cells("matrix"), ";"), "(Human,mouse,(rat,cow));"
    )
    assert [detect_input_type(path) for path in (tree, table, tmp_path)] == ["tree", "table", "family"]
    preview = preview_table(table, tree=tree)
    assert preview.rows[:2] == ((1, ("A title",)), (3, tuple(make_table_cells("matrix")[0])))
    assert preview.columns == Columns("matrix", 0, 1, (2, 3, 4, 5, 6), header_line=3)
    report = match_names(tree, table)
    assert (report.unmatched_genes, report.unmatched_leaves) == (("fugu", "human"), ("Human", "cow"))
    assert report.near == {"human": ("Human",)}

    table.write_bytes(serialise_workbook({"a": make_table_cells("list")[1:], "b": make_table_cells("long")}))
    preview = preview_table(table, ReadOptions(sheet="a"))
    assert (preview.columns, preview.sheets, preview.sheet, len(preview.rows)) == (None, ("a", "b"), "a", 7)


@requires_shared_data
@pytest.mark.parametrize(
    ("paths", "cost"),
    [
        (["thoraxe/MAPK8-wide"], 862),
        (["phylosofs/MAPK.nwk", "phylosofs/MAPK.transcripts"], 189),
        (["phylosofs/JNK3.txt"], 61),
        (["phylosofs/JNK3.nwk", "phylosofs/JNK3.transcripts"], 61),
    ],
)
def test_real_files_have_expected_cost(paths, cost):
    result = infer(read_family(*(SHARED_DATA_DIRECTORY / path for path in paths)), Settings(5, 3, 2, max_solutions=1))
    assert (result.cost, result.optimal) == (cost, True)


@requires_shared_data
@pytest.mark.parametrize("gene", ["MAPK8", "POLR3B"])
def test_real_thoraxe_input_paths_give_equal_results(gene):
    directory = SHARED_DATA_DIRECTORY / "thoraxe" / gene
    path_lists = [
        [directory],
        [directory / "thoraxe/phylosofs"],
        [directory / "thoraxe/phylosofs/tree.nh", directory],
        [directory / "Ensembl/tree.nh", directory / "thoraxe/s_exon_table.csv"],
    ]
    results = [infer(read_family(*paths)) for paths in path_lists]
    assert (
        len({(result.cost, len(result.solutions), result.family.exons, result.family.tree.names) for result in results})
        == 1
    )
    assert all(result.optimal for result in results)
