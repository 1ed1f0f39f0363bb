"""Curating a figure in the window, and the answers about one isoform."""

import csv
import io
import shutil
from xml.etree import ElementTree

import pytest
from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QColor, QGuiApplication
from shared_data import SHARED_DATA_DIRECTORY
from window_user import click_button, make_file_handler, select_item, type_into

import splicewood as sw
from splicewood.app.cli import main
from splicewood.app.window.manual import ManualWindow
from splicewood.io.load import get_example_path
from splicewood.layout.emphasis import Target
from splicewood.layout.options import index_transcripts
from splicewood.version import __version__


@pytest.fixture
def default_model():
    """Keep the real default."""


def make_name_handler(name):
    return lambda dialog: (dialog.setTextValue(name), dialog.accept())


def pick_transcript(user, gene, name):
    user.workspace.canvas.navigate_to_target(Target(index_transcripts(user.result.family)[gene, name]))


def pick_gene(user, name):
    user.workspace.canvas.navigate_to_target(Target(gene=user.result.family.tree.names.index(name)))


def export_svg(user, path, **choices):
    def handle_dialog(dialog):
        for name, choice in {"format": "SVG", **choices}.items():
            select_item(getattr(dialog, name), choice)
        user.wait_until(lambda: not dialog.runner.busy)
        click_button(dialog, "Export")

    with user.expect_dialogs(handle_dialog, make_file_handler(path)):
        user.trigger_menu("File", "Export Figure")
    return path.read_bytes()


def read_text(svg):
    return " ".join("".join(ElementTree.fromstring(svg).itertext()).split())


@pytest.mark.parametrize(
    "directory", [get_example_path("MAG"), SHARED_DATA_DIRECTORY / "thoraxe/CAMK2A"], ids=["MAG", "CAMK2A"]
)
def test_a_curated_figure_is_the_same_after_reopening_and_from_the_command(user, tmp_path, directory):
    if not directory.exists():
        pytest.skip(f"needs {directory}")

    def build_exon_table(wizard):
        wizard.next()
        user.wait_until(lambda: wizard.rules.built_table)
        wizard.accept()

    with user.expect_dialogs(*[build_exon_table] * (directory / "Ensembl").is_dir()):
        user.window.open_paths([shutil.copytree(directory, tmp_path / directory.name)])
    user.wait_for_result()
    user.trigger_menu("Curate", "Figure Options")
    panel = user.workspace.panel.figure_options
    type_into(panel.heading, "Three isoforms of *my gene*")
    for row in range(3):
        panel.lineages.item(row).setCheckState(Qt.CheckState.Checked)
    assert user.figure.lanes.is_tree_shown.nonzero()[0].tolist() == [0, 1, 2]
    user.workspace.canvas.navigate_to_target(Target(int(user.result.trees[0].leaves[0])))
    with user.expect_dialogs(make_name_handler("alpha-B")):
        user.trigger_menu("Curate", "Rename")
    with user.expect_dialogs(lambda dialog: (dialog.setCurrentColor(QColor("#123456")), dialog.accept())):
        user.trigger_menu("Curate", "Colour Lineage")

    svg = export_svg(user, tmp_path / "first.svg", width_preset="Two columns")
    assert "Three isoforms of" in read_text(svg) and "alpha-B" in read_text(svg) and b"#123456" in svg
    assert directory.name != "CAMK2A" or ("Homo sapiens" in read_text(svg) and "CAMK2A-2" in read_text(svg))
    assert float(ElementTree.fromstring(svg).get("width").removesuffix("mm")) == pytest.approx(180, abs=0.2)
    with user.expect_dialogs(make_file_handler(project := tmp_path / "work.splicewood")):
        user.trigger_menu("File", "Save Project")
    user.trigger_menu("File", "Close")
    user.open_paths(project)
    assert export_svg(user, tmp_path / "second.svg") == svg
    assert main(["figure", str(project), "--figure", str(tmp_path / "third.svg"), "--quiet"]) == 0
    assert (tmp_path / "third.svg").read_bytes() == svg


def test_every_option_has_a_control_and_is_undone(user, mag_paths):
    user.open_paths(*mag_paths)
    session, panel = user.workspace.session, user.workspace.panel.figure_options
    default_options, tree = session.state.options, user.result.family.tree
    user.trigger_menu("Curate", "Figure Options")
    for check_box in panel.check_boxes.values():
        check_box.click()
    select_item(panel.palette_box, "Grey")
    select_item(panel.font_box, font := panel.font_box.itemText(1))
    select_item(panel.reference, "mouse")
    pick_gene(user, tree.names[-1])
    user.trigger_menu("Curate", "Rotate")
    pick_gene(user, "rat")
    with user.expect_dialogs(make_name_handler("*Rattus*")):
        user.trigger_menu("Curate", "Rename")
    session.select_target(Target(exon=0))
    with user.expect_dialogs(make_name_handler("first")):
        user.trigger_menu("Curate", "Rename")
    pick_transcript(user, "mouse", "S")
    with user.expect_dialogs(make_name_handler("short")):
        user.trigger_menu("Curate", "Name Lineage")
    shown_count = user.figure.lanes.is_tree_shown.sum()
    user.trigger_menu("Curate", "Hide This Lineage")
    assert user.figure.lanes.is_tree_shown.sum() == shown_count - 1

    options, labels = user.figure.options, user.figure.labels
    assert (options.caption, options.legend, options.hide_lone, options.order_by_lineage) == (False, False, True, True)
    assert (options.palette, options.font, options.reference_gene) == ("grey", font, "mouse")
    assert options.rotated == {tree.names[-1]} and options.lineage_names == {("mouse", "S"): "short"}
    assert (labels.genes[tree.names.index("rat")].text, labels.exons[0]) == ("Rattus", "first")
    while user.workspace.undo_stack.canUndo():
        user.trigger_menu("Edit", "Undo")
    assert user.figure.options == default_options and not user.window.isWindowModified()
    user.wait_until(panel.check_boxes["legend"].isChecked)


def test_leaving_out_solves_again_and_survives_saving(user, mag_paths, tmp_path):
    whole_result = user.open_paths(*mag_paths)
    pick_gene(user, "fugu")
    user.trigger_menu("Curate", "Leave Out")
    pick_transcript(user, "rat", "S")
    assert "fugu" not in user.wait_for_result().family.tree.names
    assert user.workspace.session.selected == Target(index_transcripts(user.result.family)["rat", "S"])
    user.trigger_menu("Curate", "Leave Out")
    subset = user.wait_for_result().family
    assert ("rat", "S") not in index_transcripts(subset) and user.workspace.session.selected is None
    user.trigger_menu("Edit", "Copy Methods")
    assert "left out before the analysis: fugu, S of rat." in QGuiApplication.clipboard().text()

    user.press_keys("Ctrl+Z", "Ctrl+Z")
    assert user.result is whole_result
    user.trigger_menu("Edit", "Redo")
    user.trigger_menu("Edit", "Redo")
    with user.expect_dialogs(make_file_handler(tmp_path / "subset")):
        user.trigger_menu("File", "Save Project")
    user.window.open_paths([tmp_path / "subset.splicewood"])
    assert not user.workspace.runner.busy and user.result.family == subset
    user.trigger_menu("Curate", "Figure Options")
    user.workspace.panel.figure_options.excluded.item(0).setCheckState(Qt.CheckState.Unchecked)
    assert len(user.wait_for_result().family.transcripts) == len(whole_result.family.transcripts) - 1


def test_a_sweep_of_a_subset_is_saved_with_its_own_family(user, mag_paths, tmp_path):
    user.open_paths(*mag_paths)
    pick_gene(user, "fugu")
    user.trigger_menu("Curate", "Leave Out")
    subset = user.wait_for_result().family
    user.trigger_menu("Solutions", "Cost Sweep")
    user.wait_until(lambda: user.workspace.sweeps.sweep)
    user.trigger_menu("Curate", "Restore All")
    user.wait_for_result()
    with user.expect_dialogs(make_file_handler(tmp_path / "swept")):
        user.trigger_menu("File", "Save Project")
    assert user.open_paths(tmp_path / "swept.splicewood").family != subset == user.workspace.sweeps.sweep.family


def test_the_summary_figure_is_exported_for_one_column(user, mag_paths, tmp_path):
    user.open_paths(*mag_paths)
    svg = export_svg(user, tmp_path / "summary.svg", kind="Summary", width_preset="One column")
    assert float(ElementTree.fromstring(svg).get("width").removesuffix("mm")) == pytest.approx(85, abs=0.2)
    assert (user.figure.options.kind, user.figure.options.width_mm) == ("summary", 85)


def test_the_isoform_panel_and_its_table_agree_with_the_api(user, mag_paths):
    result = user.open_paths(*mag_paths)
    pick_transcript(user, "rat", "S")
    inspector = user.workspace.panel.inspector
    assert all(text in inspector.toPlainText() for text in ("Born in", "Orthologs", "mouse S", "Nearest", "%"))
    inspector.anchorClicked.emit(QUrl("#copy"))
    rows = list(csv.DictReader(io.StringIO(QGuiApplication.clipboard().text()), delimiter="\t"))
    expected = next(row for row in sw.list_isoforms(result) if row[:2] == ("rat", "S"))
    orthologs = [row for row in rows if row["relation"] == "ortholog"]
    assert expected.orthologs == "; ".join(
        f"{row['other_gene']}|{row['other_transcript']} ({float(row['probability']):.2f})" for row in orthologs
    )
    assert {row["other_gene"] for row in rows} == {"mouse", "human", "fugu", "zebrafish"}
    assert {row["born_in"] for row in rows} == {expected.born_in}
    assert all(row["absence"] and row["exons_that_differ"] for row in rows if row["relation"] == "nearest")

    pick_transcript(user, "mouse", "L-beta")  # its link to the fishes is doubtful, so a loss must not be asserted
    assert "that it is annotated; if not, probably" in inspector.toPlainText()

    panel = user.workspace.panel
    panel.setCurrentWidget(panel.unannotated)
    expected_probabilities = [row.probability for row in sw.list_predicted_isoforms(result) if row.probability >= 0.2]
    assert [row.probability for row in panel.unannotated.rows] == expected_probabilities != []


def test_methods_name_the_settings_the_version_and_the_papers(user, mag_paths):
    user.open_paths(*mag_paths)
    user.trigger_menu("Edit", "Copy Methods")
    text = QGuiApplication.clipboard().text()
    assert all(part in text for part in (__version__, "seed 1", "chains converged", "Christinat Y", "Alekseyenko AV"))
    click_button(user.workspace, "Parsimony")
    user.set_cost("birth", "7")
    user.wait_for_result()
    user.trigger_menu("Edit", "Copy Methods")
    text = QGuiApplication.clipboard().text()
    assert "7 for a birth" in text and "proven optimal" in text and "Alekseyenko" not in text


def test_help_opens_the_manual_and_follows_its_links(user):
    user.trigger_menu("Help", "splicewood Manual")
    manual = user.window.findChild(ManualWindow)
    assert manual.isVisible() and manual.page.source().fileName() == "guide.md"
    manual.page.anchorClicked.emit(QUrl("model.md#the-extended-model"))
    assert manual.page.source().fileName() == "model.md"
    assert manual.page.textCursor().block().text() == "The extended model"
