import pytest
from annotation_files import write_ensembl, write_gene_list
from PySide6.QtWidgets import QWizard
from simulated_genomes import simulate_genomes
from source_files import EXPECTED_PATHS, get_paths, write_clusters, write_coordinates, write_sequences
from window_user import click_button, make_file_handler, select_item

from splicewood import build_exons, write_exons
from splicewood.layout.emphasis import Target

GENES, TREE = simulate_genomes(4, genes=4, exons=6)


def finish_wizard(user, wizard):
    user.wait_until(lambda: wizard.rules.built_table)
    wizard.button(QWizard.WizardButton.FinishButton).click()


def test_an_ensembl_directory_opens_through_the_wizard(user, tmp_path):
    input_directory = write_ensembl(tmp_path / "kinase", GENES, TREE, {"g0t0": 5})

    def complete_wizard(wizard):
        click_button(wizard, "Next")
        wizard.rules.spin_boxes["max_tsl"].setValue(3)
        user.wait_until(lambda: wizard.rules.built_table)
        assert [(row.transcript, row.rule) for row in wizard.rules.exclusion_table.rows] == [
            ("g0t0", "poorly supported")
        ]
        wizard.rules.spin_boxes["max_tsl"].setValue(5)
        user.wait_until(lambda: wizard.rules.built_table)
        assert not wizard.rules.exclusion_table.rows
        finish_wizard(user, wizard)

    with user.expect_dialogs(complete_wizard):
        user.window.open_paths([input_directory])
    assert any("g0t0" in transcript.names for transcript in user.wait_for_result().family.transcripts)
    assert (tmp_path / "kinase-exons" / "exon_map.tsv").is_file()


def test_wizard_recovers_from_an_unknown_gene_and_an_unrooted_tree(user, tmp_path):
    input_directory = write_gene_list(tmp_path / "in", GENES, "(g0:1,g1:1,(g2:1,stranger:1):1);", "refseq.gff3")

    def complete_wizard(wizard):
        genes, rules = wizard.genes, wizard.rules
        genes.from_files.click()
        click_button(wizard, "Load List")
        genes.tree.set_path(input_directory / "tree.nwk")
        genes.table.item(1, 1).setText("MAPK99")
        click_button(wizard, "Next")
        assert "'MAPK99'" in genes.status.text()
        genes.table.item(1, 1).setText("g1")
        click_button(wizard, "Next")
        user.wait_until(lambda: "no root" in rules.status.text())
        rules.root.midpoint.click()
        user.wait_until(lambda: "'g3'" in rules.status.text())
        rules.drop_unmatched.click()
        finish_wizard(user, wizard)

    with user.expect_dialogs(complete_wizard, make_file_handler(input_directory / "genes.tsv")):
        user.trigger_menu("File", "Build Exon Table")
    assert len(user.wait_for_result().family.tree.leaves) == 3


@pytest.mark.parametrize("source", ["directory", "sequences", "coordinates", "clusters"])
def test_wizard_builds_from_each_other_source(user, tmp_path, source):
    write_source = {"coordinates": write_coordinates, "clusters": write_clusters}.get(source, write_sequences)
    directory = write_source(tmp_path / "in")

    def complete_wizard(wizard):
        genes = wizard.genes
        if source == "sequences":
            genes.from_sequences.click()
            click_button(wizard, "Next")
            assert "FASTA files" in genes.status.text()
            genes.sequence_paths = sorted(directory.glob("*.fa"))
        elif source == "coordinates":
            genes.from_coordinates.click()
            genes.coordinates.set_path(directory / "exons.csv")
        elif source == "clusters":
            genes.from_files.click()
            click_button(wizard, "Load List")
            genes.clusters.set_path(directory / "EX_clusters.tab")
            genes.tree.set_path(directory / "tree.nwk")
        click_button(wizard, "Next")
        user.wait_until(lambda: wizard.rules.built_table)
        assert get_paths(wizard.rules.built_table) == EXPECTED_PATHS
        assert source.replace("directory", "sequences") in wizard.rules.status.text()
        finish_wizard(user, wizard)

    with user.expect_dialogs(complete_wizard, *[make_file_handler(directory / "genes.tsv")] * (source == "clusters")):
        if source == "directory":
            user.window.open_paths([directory])
        else:
            user.trigger_menu("File", "Build Exon Table")
    assert len(user.wait_for_result().family.transcripts) == 4


def test_exon_widths_scale_by_length_and_a_column_click_shows_the_alignment(user, tmp_path):
    built_table = build_exons(write_ensembl(tmp_path / "in", GENES, TREE))
    write_exons(built_table, tmp_path / "out")
    lengths = user.open_paths(tmp_path / "out").family.exon_lengths
    user.trigger_menu("View", "Exon Widths")
    user.wait_until(lambda: user.figure.columns.by_length)
    edges = user.figure.columns.edges
    scales = {
        round((edges[index + 1] - edges[index]) / length, 6) for index, length in enumerate(lengths) if length > 60
    }
    assert len(scales) == 1 < len(set(lengths))

    pane = user.workspace.alignment
    assert not pane.isVisible()
    user.click_canvas(user.locate_target(Target(exon=0)))
    assert pane.isVisible()
    assert pane.view.current_exon == pane.view.alignment.blocks[0].exon == 0

    project = tmp_path / "saved.splicewood"
    with user.expect_dialogs(make_file_handler(project)):
        user.trigger_menu("File", "Save Project As")
    (tmp_path / "out" / "exons.tsv").write_text("another table")
    user.open_paths(user.window.path)
    assert user.figure.columns.edges.tolist() == edges.tolist()
    user.workspace.session.select_target(Target(exon=1))
    assert "has changed" in user.workspace.alignment.summary_label.text()


def test_wizard_sets_the_genetic_code_of_one_species(user, tmp_path):
    def complete_wizard(wizard):
        click_button(wizard, "Next")
        select_item(wizard.rules.genetic_codes.species, "species_g1")
        select_item(wizard.rules.genetic_codes.code, "12: Alternative Yeast Nuclear")
        user.wait_until(lambda: wizard.rules.built_table)
        assert wizard.rules.built_table.coding_exceptions == (("genetic code 12", len(GENES[1].exons)),)
        assert "with genetic code 12" in wizard.rules.status.text()
        finish_wizard(user, wizard)

    with user.expect_dialogs(complete_wizard):
        user.window.open_paths([write_ensembl(tmp_path / "kinase", GENES, TREE)])
    user.wait_for_result()
