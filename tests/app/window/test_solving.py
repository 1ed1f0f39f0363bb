"""Solving in the background."""

import math
import threading
import time

from PySide6.QtCore import Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QMessageBox, QSpinBox
from window_user import click_button, make_file_handler, make_message_handler

from splicewood.app.window.runner import Runner, run_and_wait
from splicewood.forests.evidence import format_cost


def test_progress_shows_the_bound_and_cancel_keeps_the_incumbent(tied_user, blocking_solver):
    banner = tied_user.workspace.banner
    tied_user.set_cost("birth", "7")
    tied_user.wait_until(lambda: banner.isVisible() and "lower bound" in banner.label.text())
    click_button(banner, "Cancel")
    assert banner.label.text().startswith("Stopping")
    cancelled_result = tied_user.wait_for_result()
    assert (cancelled_result.settings.birth, cancelled_result.proof.stopped, cancelled_result.optimal) == (
        7,
        "cancelled",
        False,
    )
    assert (
        f"not proven optimal (lower bound {format_cost(cancelled_result.lower_bound)})"
        in tied_user.workspace.stepper.status_label.text()
    )
    blocking_solver.released.set()
    click_button(banner, "Solve Again")
    assert tied_user.wait_for_result().optimal and not banner.isVisible()


def test_a_stale_result_is_never_shown(tied_user, blocking_solver):
    displayed_birth_costs = []
    tied_user.workspace.session.figure_changed.connect(
        lambda: displayed_birth_costs.append(tied_user.result.settings.birth)
    )
    tied_user.set_cost("birth", "7")
    tied_user.wait_until(blocking_solver.waiting.is_set)
    tied_user.set_cost("birth", "8")
    blocking_solver.released.set()
    assert tied_user.wait_for_result().optimal
    assert displayed_birth_costs == [8] and blocking_solver.jobs[0].stop_reason == "cancelled"


def test_undo_during_a_solve_restores_the_previous_result(tied_user, blocking_solver):
    tied_user.press_keys("Right")
    previous_result = tied_user.result
    tied_user.set_cost("death", "4")
    tied_user.wait_until(blocking_solver.waiting.is_set)
    tied_user.press_keys("Ctrl+Z")
    tied_user.qtbot.wait(100)
    assert tied_user.result is previous_result and tied_user.figure.solution == 1
    assert tied_user.workspace.costs.boxes["death"].text() == "1"
    assert len(blocking_solver.jobs) == 1 and blocking_solver.jobs[0].stop_reason == "cancelled"


def test_closing_during_a_solve_cancels_the_job(tied_user, blocking_solver):
    tied_user.set_cost("birth", "7")
    tied_user.wait_until(blocking_solver.waiting.is_set)
    with tied_user.expect_dialogs(make_message_handler(reply=QMessageBox.StandardButton.Discard)):
        assert tied_user.window.close()
    assert blocking_solver.jobs[0].stop_reason == "cancelled"


def test_a_project_saved_before_any_result_solves_when_it_is_opened(user, mag_paths, blocking_solver, tmp_path):
    user.window.open_paths(mag_paths)
    user.set_cost("birth", "3")
    with user.expect_dialogs(make_file_handler(tmp_path / "early")):
        user.trigger_menu("File", "Save Project")
    assert user.figure is None
    user.window.discard_workspaces()
    blocking_solver.released.set()
    assert user.open_paths(tmp_path / "early.splicewood").settings.birth == 3


def test_infeasible_settings_show_an_error_and_keep_the_result(user, tmp_path):
    (tmp_path / "tree.nwk").write_text("(a,b);")
    (tmp_path / "exons.tsv").write_text("gene\ttranscript\texons\na\t1\tx y\na\t2\tx z\nb\t1\tx y z\nb\t2\tx\n")
    previous_result = user.open_paths(tmp_path)
    user.set_cost("change", "inf")
    assert user.wait_for_result() is previous_result
    banner = user.workspace.banner
    assert banner.isVisible() and "No forest exists" in banner.label.text() and "earlier" in banner.label.text()
    user.workspace.costs.link.click()
    assert user.wait_for_result().settings.change == math.inf and not user.result.settings.link
    assert not banner.isVisible()


def test_limits_dialog_sets_max_solutions(tied_user):
    def set_max_solutions(dialog: QDialog):
        dialog.findChild(QSpinBox).setValue(2)
        click_button(dialog, "OK")

    with tied_user.expect_dialogs(set_max_solutions):
        tied_user.trigger_menu("Solutions", "Limits")
    assert len(tied_user.wait_for_result().solutions) == 2
    assert "a sample of 2" in tied_user.figure.caption[0]


def test_the_runner_discards_a_superseded_job_and_reports_exceptions(user, capsys):
    runner, outcomes, release = Runner(user.window), [], threading.Event()
    runner.start_job(lambda job: release.wait(), outcomes.append, outcomes.append)
    runner.start_job(lambda job: 1 / 0, outcomes.append, outcomes.append)
    release.set()
    user.wait_until(lambda: not runner.busy)
    runner.shut_down()
    assert [str(outcome) for outcome in outcomes] == ["internal error (ZeroDivisionError: division by zero)"]
    assert "Traceback" in capsys.readouterr().err


def test_escape_cancels_run_and_wait(user):
    def press_escape():
        if dialog := QApplication.activeModalWidget():
            QTest.keyClick(dialog, Qt.Key.Key_Escape)

    def wait_for_cancellation(job):
        while not job.stop_reason:
            time.sleep(0.002)
        return job.stop_reason

    timer = QTimer(user.window, interval=20, timeout=press_escape)
    timer.start()
    assert run_and_wait(user.window, "Waiting", wait_for_cancellation) == "cancelled"
    assert QApplication.activeModalWidget() is None
