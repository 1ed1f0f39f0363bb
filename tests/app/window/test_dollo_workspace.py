import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QMessageBox
from window_user import click_button, make_file_handler, make_message_handler, select_item, type_into

from splicewood.app.cli import main
from splicewood.io.load import get_example_path
from splicewood.layout.details import summarise_target
from splicewood.layout.emphasis import Target

GROUP = "<b>&old"
MATRIX = "A,B,C,count,group\n" + "".join(
    f"{','.join(cells)},{count},{group}\n"
    for group, counts in ((GROUP, (40, 25, 9, 8, 5, 6, 7)), ("young", (4, 6, 9, 5, 30, 25, 40)))
    for cells, count in zip(("222", "112", "220", "121", "200", "010", "002"), counts, strict=True)
)


def wait_for_analysis(user):
    user.wait_until(lambda: not user.workspace.runner.busy)
    user.wait_until(lambda: user.workspace.page.status_label.text() != "Running…")
    return user.workspace.page


def run_page(user, page):
    if page in ("trees", "ancestors") and user.workspace.session.state.sampling.ess > 100:
        type_into(user.workspace.settings_panel.spin_boxes["ess"], "100")
    user.workspace.tabs.setCurrentWidget(user.workspace.pages[page])
    user.trigger_menu("Analysis", "Run")
    return wait_for_analysis(user)


@pytest.fixture
def input_paths(user):
    Path("tree.nwk").write_text("((A:1,B:1):1,C:2);")
    Path("other.nwk").write_text("((A,C),B);")
    Path("m.csv").write_text(MATRIX)
    return Path("m.csv"), Path("tree.nwk")


@pytest.fixture
def dollo_user(user, input_paths):
    user.window.open_paths(input_paths)
    wait_for_analysis(user)
    return user


def test_all_results_round_trip_through_project(dollo_user):
    user, workspace = dollo_user, dollo_user.workspace
    assert workspace.page.status_label.text().startswith("Converged")
    assert [row[0] for row in workspace.page.table.rows][:3] == ["mu", "kappa", "pi2"]
    with user.expect_dialogs(make_file_handler("other.nwk")):
        user.trigger_menu("Analysis", "Add Rival")
    assert sorted(row[1] for row in run_page(user, "trees").table.rows) == ["other", "tree"]
    assert run_page(user, "fit").status_label.text().startswith("Maximum")
    displayed_rows = run_page(user, "ancestors").table.rows
    assert sum(float(row[1].split()[0]) for row in displayed_rows) == pytest.approx(219, abs=0.3)

    run_page(user, "posterior")
    workspace.tabs.setCurrentWidget(workspace.pages["ancestors"])
    results, draws = dict(workspace.session.results), workspace.session.traces[GROUP].draws
    with user.expect_dialogs(make_file_handler("work.splicewood")):
        user.trigger_menu("File", "Save Project")
    user.trigger_menu("File", "Close")
    Path("m.csv").unlink()
    user.window.open_paths([Path("work.splicewood")])
    reopened_workspace = user.workspace
    assert not reopened_workspace.runner.busy
    assert reopened_workspace.session.results == results
    assert np.array_equal(reopened_workspace.session.traces[GROUP].draws, draws)
    assert all(map(reopened_workspace.session.is_current, results))
    user.wait_until(lambda: reopened_workspace.page.table.rows == displayed_rows)


def test_changed_settings_mark_result_stale_until_undo(dollo_user):
    page = dollo_user.workspace.page
    select_item(dollo_user.workspace.settings_panel.combo_boxes["death"], "one for each")
    assert "other settings" in page.warning_note.text()
    dollo_user.trigger_menu("Edit", "Undo")
    assert "other settings" not in page.warning_note.text()
    select_item(dollo_user.workspace.settings_panel.combo_boxes["observed"], "taxon C")
    click_button(page, "Sample")
    dollo_user.wait_until(lambda: "could not have recorded" in dollo_user.workspace.banner.label.text())
    dollo_user.trigger_menu("Edit", "Undo")


def test_live_traces_update_and_persist_after_cancel(dollo_user):
    workspace = dollo_user.workspace
    for name in "ess", "max_draws":
        type_into(workspace.settings_panel.spin_boxes[name], "9000000")
    dollo_user.trigger_menu("Analysis", "Run")
    dollo_user.wait_until(lambda: workspace.session.live_trace)
    initial_draw_count = workspace.session.live_trace[1].draws.shape[2]
    get_curves = workspace.page.canvas.widget.getItem(0, 0).listDataItems
    dollo_user.wait_until(lambda: get_curves()[0].getData()[0][-1] > initial_draw_count)
    dollo_user.trigger_menu("Analysis", "Cancel")
    page = wait_for_analysis(dollo_user)
    assert page.status_label.text().startswith("NOT converged")
    assert "cancelled" in page.warning_note.text()


@pytest.mark.parametrize("page", ["posterior", "groups", "check", "fit", "trees", "ancestors"])
def test_every_plot_exports_with_its_data(dollo_user, page):
    dollo_user.workspace.tabs.setCurrentWidget(dollo_user.workspace.pages[page])
    if not dollo_user.workspace.page.has_result:
        run_page(dollo_user, page)
    with dollo_user.expect_dialogs(make_file_handler("plot.svg")):
        dollo_user.trigger_menu("File", "Export Plot", "As SVG")
    texts = [element.text for element in ElementTree.parse("plot.svg").iter() if element.tag.endswith("text")]
    assert {"posterior": "draw", "groups": GROUP, "check": "all taxa", "fit": GROUP, "trees": "best", "ancestors": "C"}[
        page
    ] in texts
    header, *rows = Path("plot-data.tsv").read_text().splitlines()
    assert len(rows) == len(list(dollo_user.workspace.page.build_plot_data().rows)) > 0
    assert header.count("\t") == rows[0].count("\t") > 1


def test_png_json_and_log_exports_match_result(dollo_user):
    page = dollo_user.workspace.page
    select_item(page.parameter_box, "kappa")
    select_item(page.group_box, "young")
    with dollo_user.expect_dialogs(make_file_handler("plot.png")):
        dollo_user.trigger_menu("File", "Export Plot", "As PNG")
    assert QImage("plot.png").size() == page.canvas.widget.size() * 3
    draws = np.loadtxt("plot-data.tsv", skiprows=1)[:, 2]
    assert np.median(draws) == pytest.approx(page.document["groups"][1]["parameters"]["kappa"]["median"])
    with dollo_user.expect_dialogs(
        make_file_handler("plot.pdf"), make_message_handler("plot-data.tsv", reply=QMessageBox.StandardButton.No)
    ):
        dollo_user.trigger_menu("File", "Export Plot", "As PDF")
    assert not Path("plot.pdf").exists()
    with dollo_user.expect_dialogs(make_file_handler("run.log"), make_file_handler("result.json")):
        dollo_user.trigger_menu("File", "Export Data", "Chains")
        dollo_user.trigger_menu("File", "Export Data", "Result")
    assert len(list(Path().glob("run.*.log"))) == 12
    assert json.loads(Path("result.json").read_text()) == page.document


def test_import_dialog_resolves_root_and_unmatched_names(user, input_paths):
    Path("unrooted.nwk").write_text("(a,B,C);")

    def fill_dialog(dialog):
        dialog.tree_row.set_path(Path("unrooted.nwk"))
        dialog.matrix_row.set_path(Path("m.csv"))
        user.wait_until(lambda: "unrooted" in dialog.status_note.text())
        click_button(dialog, "As written")
        user.wait_until(lambda: "Not in the tree: 'A'" in dialog.status_note.text())
        click_button(dialog, "Match names")
        user.wait_until(lambda: "each branch" in dialog.status_note.text())
        click_button(dialog, "Analyse")

    with user.expect_dialogs(fill_dialog):
        user.trigger_menu("File", "Import Character Matrix")
    assert "loss(B)" in wait_for_analysis(user).document["parameters"]
    assert user.workspace.tabs.isTabVisible(user.workspace.tabs.indexOf(user.workspace.pages["branches"]))


def test_a_forest_on_dollo_exons_shows_their_posterior(user):
    user.window.open_example("simulated")
    assert user.wait_for_result().ancestry is None
    user.workspace.costs.dollo.click()
    ancestry, root, rows = user.wait_for_result().ancestry, user.result.family.tree.root, user.figure.posterior_rows
    assert len(rows.genes) == 29
    user.trigger_menu("View", "Fit")
    user.click_canvas(user.map_to_viewport(user.figure.columns.centres[4], rows.top + 5))
    assert user.workspace.session.selected == Target(gene=root, exon=4)
    assert f"absent {ancestry.posterior[root, 4, 0]:.0%}" in summarise_target(user.figure, Target(gene=root, exon=4))[2]
    user.set_cost("birth", "4")
    assert user.wait_for_result().ancestry is ancestry

    assert (
        main(["dollo", "families", str(get_example_path("simulated")), "--births", "0.5,0.5", "--json", "r.json"]) == 0
    )
    with user.expect_dialogs(make_file_handler("r.json")):
        user.trigger_menu("Solutions", "Use Saved Dollo")
    assert user.wait_for_result().ancestry.rates["born_constitutive"] == 0.5
    user.trigger_menu("File", "Dollo Model of These")
    assert wait_for_analysis(user).document["parameters"]["q12"]["meaning"] == "rate from alternative to constitutive"
    assert [workspace.key for workspace in user.window.workspaces] == ["forests", "dollo"]


def test_example_has_groups_and_alternative_trees(user):
    user.trigger_menu("File", "Open Example", "Dollo")
    assert len(wait_for_analysis(user).document["groups"]) == 4
    assert len(user.workspace.session.state.datasets) == 3


def test_compare_uses_branch_setting(dollo_user):
    assert "per unit of the tree's branch lengths" in dollo_user.workspace.page.units_label.text()
    Path("rival.nwk").write_text("((A:1,C:1):1,B:2);")
    with dollo_user.expect_dialogs(make_file_handler("rival.nwk")):
        dollo_user.trigger_menu("Analysis", "Add Rival")
    page = run_page(dollo_user, "trees")
    assert "free branch lengths" in page.units_label.text().lower()
    panel = dollo_user.workspace.settings_panel
    select_item(panel.combo_boxes["branches"], "one rate")
    assert list(run_page(dollo_user, "trees").document["trees"][0]["parameters"])[-1] == "lambda"
    select_item(panel.combo_boxes["branches"], "on a clock")
    run_page(dollo_user, "trees")
    select_item(page.view_box, "Heights")
    assert page.table.rows[0][:2] == ("tree", "root")
    type_into(panel.tip_ages_edit, "A=0.5")
    assert dollo_user.workspace.session.state.model.tip_ages == {"A": 0.5}


def test_matrix_opens_with_several_trees(user, input_paths):
    Path("both.nwk").write_text("((A,C),B);\n((B,C),A);\n")
    for paths in [Path("tree.nwk"), Path("m.csv"), Path("both.nwk")], [Path("m.csv"), Path("both.nwk")]:
        user.window.open_paths(paths)
        user.workspace.runner.discard_job()
        assert len(user.workspace.session.state.datasets) == len(paths)


def test_plot_exports_at_column_width(dollo_user):
    dollo_user.trigger_menu("File", "Export Plot", "One Column")
    with dollo_user.expect_dialogs(make_file_handler("plot.svg")):
        dollo_user.trigger_menu("File", "Export Plot", "As SVG")
    assert float(ElementTree.parse("plot.svg").getroot().get("width").removesuffix("mm")) == pytest.approx(85, abs=0.2)


def test_filtered_matrix_fails_and_suggests_observation_rule(user, input_paths):
    Path("m.csv").write_text("A,B,C,count\n1,1,0,80\n1,0,1,20\n1,0,0,30\n")
    user.window.open_paths(input_paths)
    banner = user.workspace.banner
    user.wait_until(lambda: "variable,taxon:A" in banner.label.text())
    assert not user.workspace.session.results
    click_button(banner, "Use This Rule")
    assert wait_for_analysis(user).document["settings"]["model"]["observed"] == "variable,taxon:A"
    assert user.workspace.settings_panel.combo_boxes["observed"].currentText() == "A, but not all"
