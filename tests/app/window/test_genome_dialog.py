"""A directory of genomes is run from the window, and its run is opened."""

from genome_directories import simulate_orthogroup, write_genome_directory
from genomes import disable_subprocesses
from window_user import click_button


def test_problems_are_shown_before_the_run_is_opened(user, tmp_path, monkeypatch):
    disable_subprocesses(monkeypatch)
    directory = write_genome_directory(tmp_path / "in", [simulate_orthogroup(1, exon_count=6)[0]])
    table = directory / "Orthogroups.tsv"
    table.write_text(table.read_text().replace("DOG00001", "DOG404"))

    def run_dialog(dialog):
        assert dialog.output.path == tmp_path / "in-orthologs"
        dialog.species_tree.set_path(tmp_path / "absent.nwk")
        click_button(dialog, "Run")
        user.wait_until(lambda: "absent.nwk" in dialog.status.text())
        dialog.species_tree.set_path(None)
        click_button(dialog, "Run")
        user.wait_until(lambda: dialog.report)
        assert "1 of 1 family solved" in dialog.status.text() and "DOG404" in dialog.status.text()
        click_button(dialog, "Open Results")

    with user.expect_dialogs(run_dialog):
        user.drop_paths(directory)
    user.wait_until(lambda: user.workspace)
    assert [(row.family, row.genes) for row in user.workspace.run.families] == [("OG1", 2)]
    with user.expect_dialogs(lambda dialog: click_button(dialog, "Cancel")):
        user.trigger_menu("File", "Find Orthologs in Genomes")
    assert user.workspace.run.families
