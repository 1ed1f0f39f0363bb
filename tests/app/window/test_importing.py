"""The import dialog."""

import pytest
from PySide6.QtCore import Qt
from window_user import click_button, make_file_handler, select_item, type_into

from splicewood import example_family

MAG = example_family("MAG")


def import_family(user, paths, complete_dialog):
    """Drop `paths`, complete the import dialog with `complete_dialog`, and return the imported family."""

    def handle_dialog(dialog):
        def wait_for_status():
            user.wait_until(lambda: not dialog.runner.busy)
            return dialog.status.text()

        wait_for_status()
        assert not dialog.solve_button.isEnabled()
        complete_dialog(dialog, wait_for_status)
        assert wait_for_status().startswith("Ready")
        dialog.solve_button.click()

    with user.expect_dialogs(handle_dialog):
        user.drop_paths(*paths)
    return user.wait_for_result().family


def read_rows(table):
    return [line.split("\t") for line in table.read_text().splitlines()[1:]]


@pytest.mark.parametrize("shape", ["A row lists", "One row for each", "One column for each"])
def test_unrecognised_columns_can_be_mapped_manually(user, mag_paths, shape):
    rows = read_rows(mag_paths[1])
    lines = {
        "A row lists": [["b", "a", "c"], *([name, gene, exons] for gene, name, exons in rows)],
        "One row for each": [["b", "a", "c"], *([n, g, exon] for g, n, exons in rows for exon in exons.split())],
        "One column for each": [
            ["b", "a", *MAG.exons],
            *([name, gene, *(str(int(e in exons.split())) for e in MAG.exons)] for gene, name, exons in rows),
        ],
    }[shape]
    mag_paths[1].write_text("A title\n" + "\n".join(map(",".join, lines)))

    def map_columns(dialog, wait_for_status):
        assert "which column" in wait_for_status()
        assert dialog.columns.cells.item(2, 1).text() == "human"
        select_item(dialog.columns.shape, shape)
        for role, column in ("gene", "2: a"), ("transcript", "1: b"), ("exons", "3: "):
            select_item(dialog.columns.roles[role], column)

    assert import_family(user, mag_paths, map_columns) == MAG
    assert user.window.isWindowModified()


def test_unmatched_genes_can_be_renamed_or_dropped(user, mag_paths):
    mag_paths[0].write_text("((zebrafish,Takifugu),((Human,frog),(mouse,rat)));")
    mag_paths[1].write_text(mag_paths[1].read_text() + "<b>cow\tL\te1 e2\n")

    def pair_names(dialog, wait_for_status):
        names = dialog.names
        assert "not in the tree" in wait_for_status() and names.summary.text().startswith("3 of 6")
        click_button(names, "Accept 1")
        wait_for_status()
        fugu = names.pairs.findItems("fugu", Qt.MatchFlag.MatchEndsWith)[0]
        select_item(names.pairs.itemWidget(fugu, 1), "Takifugu")
        assert "not in the tree" in wait_for_status()
        names.drop_unmatched.click()

    family = import_family(user, mag_paths, pair_names)
    assert (len(family.transcripts), family.pruned_leaves, family.dropped_genes) == (15, ("frog",), ("<b>cow",))


def test_an_unrooted_tree_requires_a_rooting(user, mag_paths):
    mag_paths[0].write_text("((zebrafish,fugu),human,(mouse,rat));")

    def root_on_fishes(dialog, wait_for_status):
        root = dialog.root
        assert "unrooted" in wait_for_status() and not root.as_written.isChecked() and not root.midpoint.isEnabled()
        root.outgroup.click()
        for fish in "fugu", "zebrafish":
            root.leaves.findItems(fish, Qt.MatchFlag.MatchExactly)[0].setCheckState(Qt.CheckState.Checked)
            wait_for_status()

    assert import_family(user, mag_paths, root_on_fishes) == MAG


def test_a_tree_can_be_selected_from_a_multi_tree_file(user, mag_paths):
    mag_paths[0].write_text("(human,((zebrafish,fugu),(mouse,rat)));\n" + mag_paths[0].read_text())
    assert import_family(user, mag_paths, lambda dialog, wait_for_status: select_item(dialog.tree.parts, "2")) == MAG


def test_dropping_only_a_tree_prompts_for_the_table(user, mag_paths):
    def enter_table_path(dialog, wait_for_status):
        assert "Choose an exon table" in wait_for_status()
        type_into(dialog.table.line_edit, "nowhere.tsv")
        assert "nowhere.tsv" in wait_for_status()
        type_into(dialog.table.line_edit, str(mag_paths[1]))

    assert import_family(user, mag_paths[:1], enter_table_path) == MAG


def test_cancelling_the_dialog_keeps_the_open_result(user, mag_paths):
    result = user.open_paths(*mag_paths)
    with user.expect_dialogs(make_file_handler(mag_paths[1]), lambda dialog: click_button(dialog, "Cancel")):
        user.trigger_menu("File", "Open…")
    assert user.result is result
