import pytest
from annotation_files import write_ensembl
from Bio import AlignIO
from Bio.Seq import Seq
from simulated_genomes import simulate_genomes
from window_user import make_file_handler, select_item

from splicewood import build_exons, write_exons
from splicewood.layout.emphasis import Target

GENES, TREE = simulate_genomes(4, genes=4, exons=6)


@pytest.fixture
def built_table(user, tmp_path):
    built = build_exons(write_ensembl(tmp_path / "in", GENES, TREE))
    write_exons(built, tmp_path / "out")
    user.open_paths(tmp_path / "out")
    return built


def export_sequences(user, path):
    with user.expect_dialogs(make_file_handler(path)):
        user.workspace.alignment.export_button.click()
    return {record.id: str(record.seq).replace("-", "") for record in AlignIO.read(path, "fasta")}


def test_exported_proteins_are_the_translations_of_the_exported_bases(user, built_table, tmp_path):
    user.trigger_menu("View", "Alignment")
    proteins = export_sequences(user, tmp_path / "protein.fasta")
    select_item(user.workspace.alignment.alphabet, "Bases")
    bases = export_sequences(user, tmp_path / "bases.fasta")
    assert len(proteins) == len(built_table.family.transcripts)
    assert proteins == {name: str(Seq(text).translate()).removesuffix("*") for name, text in bases.items()}


def test_every_base_has_its_genomic_position(user, built_table):
    pane, family = user.workspace.alignment, built_table.family
    pane.open_pane()
    select_item(pane.alphabet, "Bases")
    for row, transcript in enumerate(pane.view.alignment.transcripts):
        key = family.list_metadata(transcript)[0][:2]
        spans = [range(entry.start, entry.end + 1) for entry in built_table.exon_map if entry[:2] == key]
        positions = pane.view.alignment.positions[row]
        assert sorted(positions[positions > 0]) == sorted(position for span in spans for position in span)
    column = int(positions.nonzero()[0][0])
    assert f"{positions[column]:,}" in pane.view.describe_cell(row, column)[-1]


def test_rows_are_the_selected_lineage_or_the_clicked_isoforms(user, built_table):
    pane, session = user.workspace.alignment, user.workspace.session
    session.select_target(Target(0, exon=0))
    trees = user.result.tree_of(0)
    assert sorted(pane.view.alignment.transcripts) == [index for index, tree in enumerate(trees) if tree == trees[0]]
    select_item(pane.scope, "Clicked isoforms")
    session.select_target(Target(3))
    assert pane.view.alignment.transcripts == [0, 3]
    assert pane.view.current_row == 1
