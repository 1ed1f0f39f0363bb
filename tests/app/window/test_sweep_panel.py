from pathlib import Path

from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMessageBox
from window_user import LEFT_BUTTON, NO_MODIFIERS, make_file_handler, make_message_handler, select_item, type_into

from splicewood.app.cli import main


def wait_for_sweep(user):
    user.wait_until(lambda: not user.workspace.sweeps.runner.busy)
    QApplication.processEvents()
    return user.workspace.sweeps.panel


def click_cell(panel, column, row, measure=0):
    QApplication.processEvents()
    QTest.mouseClick(
        panel.maps.widget().viewport(), LEFT_BUTTON, NO_MODIFIERS, panel.maps.get_cell_centre(column, row, measure)
    )


def wait_for_costs(user):
    settings = user.wait_for_result().settings
    return settings.birth, settings.death, settings.change


def test_a_click_applies_the_cell_costs_and_the_project_saves_the_sweep(user):
    user.window.open_example("MAG")
    user.wait_for_result()
    user.trigger_menu("Solutions", "Cost Sweep")
    panel = wait_for_sweep(user)
    click_cell(panel, 7, 3, measure=2)
    assert wait_for_costs(user) == (8, 2, 3)
    assert user.result.cost == panel.sweep.cells[73].cost
    user.press_keys("Right", "Down")
    assert wait_for_costs(user) == (9, 1.5, 3)
    user.trigger_menu("Edit", "Undo")
    assert wait_for_costs(user) == (9, 2, 3)

    panel.groups.selectRow(0)
    assert user.workspace.session.selected.transcript in panel.sweep.groups[0].leaves
    for action, name in zip(panel.export_button.menu().actions()[::3], ("maps.svg", "cells.tsv"), strict=True):
        with user.expect_dialogs(make_file_handler(name)):
            action.trigger()
    assert len(Path("cells.tsv").read_text().splitlines()) == 101
    assert "Optimal forests" in Path("maps.svg").read_text()

    saved_sweep = panel.sweep
    with user.expect_dialogs(make_file_handler("mag.splicewood")):
        user.trigger_menu("File", "Save Project")
    user.open_paths(Path("mag.splicewood"))
    dock = user.workspace.sweeps
    assert (dock.sweep.cells, dock.sweep.groups) == (saved_sweep.cells, saved_sweep.groups)
    assert dock.panel.isVisible() and not dock.runner.busy and not user.workspace.modified


def test_a_sweep_from_the_command_line_opens_and_can_be_rerun(user):
    assert main(["sweep", "--example", "MAG", "--birth=1,2", "--death=1,2", "--change=1,2", "-q", "--json=s.json"]) == 0
    user.open_paths(Path("s.json"))
    panel = wait_for_sweep(user)
    select_item(panel.layer, "Change 2")
    click_cell(panel, 1, 0)
    assert wait_for_costs(user) == (2, 1, 2)
    type_into(panel.axes["birth"], "9:1")
    assert "must rise" in panel.banner.label.text()
    type_into(panel.axes["birth"], "4")
    assert (len(wait_for_sweep(user).sweep.cells), panel.layer.isVisible()) == (4, False)
    user.workspace.costs.link.click()
    assert "another model" in panel.status.text()
    with user.expect_dialogs(make_message_handler("Save", reply=QMessageBox.StandardButton.Discard)):
        user.trigger_menu("File", "Close Project")
