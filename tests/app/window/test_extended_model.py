"""The extended model in the window."""

from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QSpinBox
from window_user import click_button, make_file_handler

from splicewood import Settings, example_family, infer, write_result
from splicewood.io.load import get_example_path


def test_model_switch_can_be_undone_and_is_saved_in_the_project(user, mag_paths, tmp_path):
    basic = user.open_paths(*mag_paths)
    workspace = user.workspace
    user.trigger_menu("Solutions", "Consensus")
    click_button(workspace.costs, "Extended")
    extended = user.wait_for_result()
    assert (extended.settings.model, extended.cost, extended.optimal) == ("extended", 24, True)
    stepper = workspace.stepper
    assert not any(control.isEnabled() for control in (stepper.consensus, stepper.next, stepper.slider))
    assert not user.figure.consensus and not stepper.consensus.isChecked()
    user.wait_until(lambda: "time limit of 60 s" in workspace.panel.inspector.toPlainText())

    user.press_keys("Ctrl+Z")
    assert user.result is basic and user.figure.consensus and not workspace.costs.extended.isChecked()
    user.trigger_menu("Edit", "Redo")
    assert user.result is extended

    with user.expect_dialogs(make_file_handler(tmp_path / "mag.splicewood")):
        user.trigger_menu("File", "Save Project")
    reloaded = user.open_paths(tmp_path / "mag.splicewood")
    assert reloaded is not extended and reloaded.seconds["solve"] == round(extended.seconds["solve"], 6)
    assert [tree.source for tree in reloaded.trees] == [tree.source for tree in extended.trees]
    assert user.workspace.costs.extended.isChecked()


def test_links_tables_and_inspector_show_the_source_tree(user, tmp_path):
    write_result(infer(example_family("MAG"), Settings(model="extended")), tmp_path / "mag.json")
    result, panel = user.open_paths(tmp_path / "mag.json"), user.workspace.panel
    routes, lanes = user.figure.routes, user.figure.lanes
    tree, (x, _, _, y) = int(lanes.tree_index[routes.linked_lanes[0]]), routes.links[0]
    user.click_canvas(user.map_to_viewport(x + 8, y))
    assert user.workspace.session.selected.transcript in result.trees[tree].leaves
    user.wait_until(lambda: f"Born from\ntree {result.trees[tree].source + 1} in" in panel.inspector.toPlainText())

    panel.setCurrentWidget(panel.events)
    model = panel.events.model()
    displayed_rows = [[model.index(row, column).data() for column in (0, 1, 4)] for row in range(model.rowCount())]
    assert [str(tree + 1), "birth", f"tree {result.trees[tree].source + 1}"] in displayed_rows
    headers = [model.headerData(column, panel.events.horizontalHeader().orientation()) for column in range(6)]
    assert [title for column, title in enumerate(headers) if panel.events.isColumnHidden(column)] == [
        "Share of\noptimal forests",
        "Link",
    ]


def test_the_time_limit_is_shown_and_can_be_raised(user, tmp_path):
    write_result(infer(example_family("MAG"), Settings(model="extended", time_limit=1e-6)), tmp_path / "mag.json")
    assert not user.open_paths(tmp_path / "mag.json").optimal
    banner = user.workspace.banner
    assert "Stopped at the time limit of 1e-06 s" in banner.label.text()

    def accept_default_limit(dialog):
        seconds = dialog.findChild(QDoubleSpinBox)
        assert seconds.text() == "60 s (default)" and not dialog.findChild(QSpinBox).isEnabled()
        dialog.accept()

    with user.expect_dialogs(accept_default_limit):
        click_button(banner, "Limits")
    assert user.wait_for_result().optimal and not banner.isVisible()


def test_the_time_limit_can_be_disabled(user, mag_paths):
    user.open_paths(*mag_paths)

    def disable_limit(dialog):
        seconds = dialog.findChild(QDoubleSpinBox)
        assert seconds.text() == "30 s (default)"
        dialog.findChild(QCheckBox).click()
        assert not seconds.isEnabled()
        dialog.accept()

    with user.expect_dialogs(disable_limit):
        user.trigger_menu("Solutions", "Limits and Method")
    assert user.workspace.session.state.settings.seconds_allowed is None


def test_a_running_solve_shows_its_limit(tied_user, blocking_solver):
    click_button(tied_user.workspace.costs, "Extended")
    banner = tied_user.workspace.banner
    tied_user.wait_until(lambda: banner.isVisible() and "(limit 60 s)" in banner.label.text())
    click_button(banner, "Cancel")
    assert tied_user.wait_for_result().proof.stopped == "cancelled"


def test_extended_model_reuses_the_dollo_ancestors(user, tmp_path):
    (tmp_path / "tree.nwk").write_text("((zebrafish:3,fugu:3):1,(human:1,(mouse:0.2,rat:0.2):0.8):3);")
    user.open_paths(tmp_path / "tree.nwk", get_example_path("MAG") / "exons.tsv")
    click_button(user.workspace.costs, "Dollo exons")
    basic_result = user.wait_for_result()
    click_button(user.workspace.costs, "Extended")
    result = user.wait_for_result()
    assert result.ancestry is basic_result.ancestry is not None and (result.statuses == basic_result.statuses).all()
    assert (
        result.settings.model == "extended" and len(user.figure.routes.linked_lanes) == result.solutions[0].derived > 0
    )
