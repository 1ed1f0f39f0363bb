"""End-to-end tests: import, solve, export, save and reopen."""

import json
import os
import shutil
import subprocess
import sys
import time
from xml.etree import ElementTree

import pytest
from PySide6.QtGui import QGuiApplication, QImage
from PySide6.QtWidgets import QMessageBox
from window_user import click_button, make_file_handler, make_message_handler, select_item

from splicewood.layout.emphasis import Target
from splicewood.parsimony.document import read_result

Button = QMessageBox.StandardButton
PROGRAM = "import sys; from splicewood.app.cli import main; sys.exit(main())"


def make_export_handler(**choices):
    def handle_dialog(dialog):
        for name, choice in choices.items():
            select_item(getattr(dialog, name), choice)
        click_button(dialog, "Export")

    return handle_dialog


def test_open_solve_step_export_save_and_reopen(user, mag_paths, tmp_path):
    def select_files(dialog):
        dialog.tree.browse_button.click()
        dialog.table.browse_button.click()
        user.wait_until(dialog.solve_button.isEnabled)
        assert "5 genes, 15 transcripts" in dialog.status.text()
        dialog.solve_button.click()

    with user.expect_dialogs(select_files, *map(make_file_handler, mag_paths)):
        click_button(user.window.welcome, "Import")
    assert user.wait_for_result().cost == 31
    assert user.workspace.stepper.status_label.text() == "Cost 31, proven optimal"

    user.set_cost("birth", "1")
    user.set_cost("change", "1")
    assert len(user.wait_for_result().solutions) > 1
    user.press_keys("Right")
    assert user.figure.solution == 1

    with user.expect_dialogs(make_export_handler(format="SVG"), make_file_handler("figure")):
        user.press_keys("Ctrl+E")
    assert "No. 2 of" in "".join(ElementTree.parse(tmp_path / "MAG" / "figure.svg").getroot().itertext())

    user.press_keys("Esc")
    user.click_canvas(user.locate_target(Target(2)))
    user.press_keys("Ctrl+I", "Ctrl+=", "Ctrl+=", "Ctrl+=")
    user.workspace.canvas.verticalScrollBar().setValue(90)
    user.workspace.panel.setCurrentIndex(2)
    expected_image, settings = user.grab_canvas(), user.result.settings
    assert user.window.isWindowModified()
    with user.expect_dialogs(make_file_handler(tmp_path / "work")):
        user.press_keys("Ctrl+S")
    assert not user.window.isWindowModified()

    user.press_keys("Ctrl+W")
    shutil.rmtree(tmp_path / "MAG")  # the project embeds its inputs
    click_button(user.window.welcome, "work.splicewood")
    assert not user.workspace.runner.busy
    assert (user.result.settings, user.figure.solution, user.workspace.session.selected) == (settings, 1, Target(2))
    assert user.workspace.costs.boxes["birth"].text() == "1"
    assert user.workspace.panel.currentIndex() == 2
    assert user.grab_canvas() == expected_image


def test_example_drop_and_open_dialog_load_the_same_family(user, mag_paths):
    click_button(user.window.welcome, "MAG")
    example = user.wait_for_result()
    for files in mag_paths, mag_paths[::-1], [mag_paths[0].parent]:
        user.trigger_menu("File", "Close")
        user.drop_paths(*files)
        assert user.wait_for_result().family == example.family
    user.trigger_menu("File", "Close")
    with user.expect_dialogs(make_file_handler(mag_paths[0].parent)):
        user.trigger_menu("File", "Open Folder")
    assert user.wait_for_result().family == example.family


def test_export_uses_the_selected_width_and_one_page_per_solution(tied_user, tmp_path):
    with tied_user.expect_dialogs(
        make_export_handler(format="PNG", width_preset="Two columns", which="The consensus"), make_file_handler("a")
    ):
        tied_user.trigger_menu("File", "Export Figure")
    assert QImage(str(tmp_path / "a.png")).width() == round(180 / 25.4 * 300)
    with tied_user.expect_dialogs(make_export_handler(format="PNG", which="All"), make_file_handler("all")):
        tied_user.trigger_menu("File", "Export Figure")
    assert (tmp_path / "all.pdf").read_bytes().count(b"/Type /Page\n") == len(tied_user.result.solutions)


def test_an_oversized_image_shows_an_error_and_disables_export(tied_user):
    def request_oversized_image(dialog):
        select_item(dialog.format, "PNG")
        select_item(dialog.width_preset, "Other")
        dialog.millimetres.setValue(5000)
        tied_user.wait_until(lambda: not dialog.runner.busy)
        assert dialog.dpi.value() < 300 and dialog.export_button.isEnabled()
        dialog.dpi.setValue(300)
        assert "limits" in dialog.status.text() and not dialog.export_button.isEnabled()
        click_button(dialog, "Cancel")

    with tied_user.expect_dialogs(request_oversized_image):
        tied_user.trigger_menu("File", "Export Figure")


def test_data_and_the_clipboard_use_the_current_solution(tied_user, tmp_path):
    tied_user.press_keys("Right", "Right")
    for entry, name in ("Result", "r"), ("Transcript Trees (N", "t"), ("Ortholog", "o"), ("Events", "e"):
        with tied_user.expect_dialogs(make_file_handler(name)):
            tied_user.trigger_menu("File", "Export Data", entry)
    assert read_result(tmp_path / "r.json").solutions == tied_user.result.solutions
    for table in "o.tsv", "e.tsv":
        assert {line.split("\t")[0] for line in (tmp_path / table).read_text().splitlines()[1:]} == {"3"}
    clipboard = QGuiApplication.clipboard()
    tied_user.press_keys("Ctrl+Shift+C")
    assert clipboard.text() == (tmp_path / "t.nwk").read_text()
    tied_user.press_keys("Ctrl+C")
    assert clipboard.image().width() > 1000
    assert b"No. 3 of" in clipboard.mimeData().data("image/svg+xml").data()
    clipboard.clear()


def test_discarding_unsaved_changes_requires_confirmation(user, mag_paths, tmp_path):
    user.open_paths(*mag_paths)
    user.set_cost("death", "2,5")
    assert user.wait_for_result().settings.death == 2.5
    with user.expect_dialogs(make_message_handler("Save MAG", reply=Button.Cancel)):
        assert not user.window.close()
    with user.expect_dialogs(make_message_handler("Save MAG", reply=Button.Save), lambda dialog: dialog.reject()):
        user.trigger_menu("File", "Open Example", "MAG")
    assert user.result.settings.death == 2.5
    with user.expect_dialogs(make_message_handler(reply=Button.Save), make_file_handler(tmp_path / "kept.splicewood")):
        assert user.window.close()
    assert json.loads((tmp_path / "kept.splicewood").read_text())["workspaces"]["forests"]["settings"]["death"] == 2.5


@pytest.mark.parametrize(
    ("name", "text", "expected_message"),
    [
        ("cut.splicewood", '{"format": "splicewood.project", "vers', "damaged"),
        ("new.splicewood", '{"format": "splicewood.project", "version": 2}', "newer"),
        ("other.json", '{"name": "x"}', "neither"),
        ("<b>gone.nwk", None, "&lt;b&gt;gone.nwk"),
    ],
)
def test_a_failed_open_keeps_the_current_project(user, mag_paths, tmp_path, name, text, expected_message):
    user.open_paths(*mag_paths)
    user.set_cost("birth", "2")
    result = user.wait_for_result()
    if text:
        (tmp_path / name).write_text(text)
    with user.expect_dialogs(make_message_handler(expected_message)):
        user.drop_paths(tmp_path / name)
    assert user.result is result and user.window.isWindowModified()


def test_an_invalid_tree_is_reported_with_its_line(user, mag_paths):
    mag_paths[0].write_text("((zebrafish,fugu),\n(human,(mouse:x,rat)));")
    with user.expect_dialogs(make_message_handler("tree.nwk, line 2")):
        user.drop_paths(*mag_paths)
    assert user.window.welcome.isVisible()


def test_a_failed_save_keeps_the_input_and_the_modified_flag(user, mag_paths):
    user.open_paths(*mag_paths)
    user.set_cost("birth", "2")
    table = mag_paths[1].read_bytes()
    with user.expect_dialogs(
        make_file_handler(mag_paths[1]),
        make_message_handler("already exists", reply=Button.Yes),
        make_message_handler("is an input"),
    ):
        user.trigger_menu("File", "Save Project")
    assert mag_paths[1].read_bytes() == table
    assert user.window.isWindowModified() and user.window.path is None


@pytest.mark.skipif(not all(map(shutil.which, ["Xvfb", "xdotool"])), reason="needs Xvfb and xdotool")
def test_save_and_quit_by_keyboard_under_xvfb(mag_paths, tmp_path):
    with subprocess.Popen(["Xvfb", "-displayfd", "1", "-screen", "0", "1400x900x24"], stdout=subprocess.PIPE) as server:
        try:
            display = f":{int(server.stdout.readline())}"
            environment = {**os.environ, "DISPLAY": display, "QT_QPA_PLATFORM": "xcb", "XDG_CONFIG_HOME": str(tmp_path)}
            environment["QT_QPA_PLATFORMTHEME"] = "generic"  # forces Qt's own file dialog on any desktop
            _save_and_quit(mag_paths, tmp_path, environment)
        finally:
            server.terminate()
    assert json.loads((tmp_path / "smoke.splicewood").read_text())["workspaces"]["forests"]["view"]["fold"]


def _save_and_quit(mag_paths, output_directory, environment):
    def send_keys(title, *commands):
        search_command = ["xdotool", "search", "--sync", "--onlyvisible", "--name", title, "windowfocus", "--sync"]
        # `xdotool search` fails if a window closes during the search, so retry.
        assert any(subprocess.run(search_command, env=environment, timeout=30).returncode == 0 for _ in range(5))
        time.sleep(0.3)
        for command in commands:
            subprocess.run(["xdotool", *command], env=environment, check=True, timeout=30)

    with subprocess.Popen(
        [sys.executable, "-c", PROGRAM, *mag_paths], env=environment, stderr=subprocess.PIPE
    ) as window:
        try:
            send_keys("^MAG", ["key", "ctrl+i", "ctrl+s"])
            send_keys("^Save Project", ["type", str(output_directory / "smoke")], ["key", "Return"])
            send_keys("^smoke", ["key", "ctrl+q"])
            errors = window.communicate(timeout=30)[1]
        finally:
            window.kill()
    assert window.returncode == 0
    assert b"Traceback" not in errors


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
@pytest.mark.parametrize(
    ("platform", "expected_message"), [("", "no display"), ("no-such-plugin", "cannot open the display")]
)
def test_an_unavailable_display_exits_with_an_error_message(platform, expected_message):
    environment = {key: value for key, value in os.environ.items() if "DISPLAY" not in key}
    environment["QT_QPA_PLATFORM"] = platform
    process = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True)
    assert process.returncode == 2 and expected_message in process.stderr
