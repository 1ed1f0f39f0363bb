import os
import signal
import subprocess
import sys

import pytest
from annotation_files import write_ensembl
from PySide6.QtWidgets import QMessageBox, QWizard
from simulated_genomes import simulate_genomes
from window_user import click_button, make_message_handler, select_item

from splicewood.app.cli import EXIT_INTERRUPTED
from splicewood.app.window.forests.export_dialog import ExportDialog
from splicewood.app.window.runner import LONG_JOB_SECONDS

BUTTON = QMessageBox.StandardButton


@pytest.mark.parametrize("action", ["close", "quit", "close project", "open"])
def test_discarding_a_long_job_requires_confirmation(user, blocking_solver, mag_paths, action):
    window = user.window
    window.open_paths(mag_paths)
    workspace = user.workspace
    user.wait_until(lambda: blocking_solver.waiting.is_set() and workspace.runner.elapsed_seconds > LONG_JOB_SECONDS)
    discard_job = {
        "close": window.close,
        "quit": window.menus.quit.trigger,
        "close project": window.close_project,
        "open": lambda: window.open_example("MAG"),
    }[action]
    with user.expect_dialogs(make_message_handler("still running", reply=BUTTON.Cancel)):
        discard_job()
    assert window.isVisible() and user.workspace is workspace and not blocking_solver.jobs[0].stop_reason
    with user.expect_dialogs(make_message_handler("still running", reply=BUTTON.Discard)):
        discard_job()
    assert user.workspace is not workspace and blocking_solver.jobs[0].stop_reason


def test_the_export_dialog_restores_its_width(user, mag_paths):
    user.open_paths(*mag_paths)
    for preset, expected_width in ("One column", 85), ("Other", 123), ("Natural", None):
        dialog = ExportDialog(user.window, user.figure)
        select_item(dialog.width_preset, preset)
        dialog.millimetres.setValue(123)
        dialog.accept()
        next_dialog = ExportDialog(user.window, user.figure)
        next_dialog.reject()
        assert next_dialog.get_options().figure_options.width_mm == expected_width


def test_a_wide_figure_and_long_names_fit_the_viewport(user, tmp_path):
    genes = [f"ENSMUSG0000002193{index}" for index in range(2)]
    rows = [
        f"{gene}\tENSMUST00000111{index:03}\te{index} " + " ".join(f"x{exon}" for exon in range(index, 200, 7))
        for gene in genes
        for index in range(7)
    ]
    (tmp_path / "exons.tsv").write_text("\n".join(["gene\ttranscript\texons", *rows]))
    (tmp_path / "tree.nwk").write_text(f"({','.join(genes)});")
    user.open_paths(tmp_path / "tree.nwk", tmp_path / "exons.tsv")
    canvas, panel = user.workspace.canvas, user.workspace.panel
    assert user.figure.box.width * 0.8 > canvas.viewport().width()
    assert canvas.horizontalScrollBar().maximum() == 0
    table = panel.orthologs
    panel.setCurrentWidget(table)
    user.wait_until(
        lambda: table.rows and table.columnViewportPosition(2) + table.columnWidth(2) <= table.viewport().width()
    )
    assert all(table.columnWidth(column) >= table.sizeHintForColumn(column) for column in (1, 2))


def test_the_wizard_and_the_search_report_a_gene_without_transcripts(user, tmp_path):
    genes, tree = simulate_genomes(4, genes=4, exons=6)
    annotations = write_ensembl(tmp_path / "kinase", genes, tree, dict.fromkeys(genes[1].exons, 5))
    (tmp_path / "tree.nwk").write_text("mine")

    def complete_wizard(wizard):
        click_button(wizard, "Next")
        wizard.rules.spin_boxes["max_tsl"].setValue(3)
        user.wait_until(lambda: wizard.rules.built_table)
        assert "no transcript left: g1" in wizard.rules.status.text()
        for output_directory in tmp_path, tmp_path / "out":
            assert wizard.isVisible()
            wizard.rules.output.set_path(output_directory)
            wizard.button(QWizard.WizardButton.FinishButton).click()

    with user.expect_dialogs(complete_wizard):
        user.window.open_paths([annotations])
    user.wait_for_result()
    assert (tmp_path / "tree.nwk").read_text() == "mine"
    finder = user.workspace.finder
    finder.box.setText("g1t0")
    user.wait_until(lambda: finder.count_label.text() == "1 left out")
    assert "poorly supported" in finder.count_label.toolTip()


SIGNAL_SCRIPT = """
import os, sys
from PySide6.QtCore import QTimer
from splicewood.app.figure.startup import ensure_application
from splicewood.app.window.launch import run
QTimer.singleShot(300, ensure_application(), lambda: os.kill(os.getpid(), int(sys.argv[1])))
sys.exit(run([], "MAG"))
"""


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGHUP"])
def test_a_termination_signal_exits_with_the_sigint_status(signal_name, tmp_path):
    command = [sys.executable, "-c", SIGNAL_SCRIPT, str(int(getattr(signal, signal_name)))]
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen", "XDG_CONFIG_HOME": str(tmp_path)}
    process = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60, check=False)
    assert process.returncode == EXIT_INTERRUPTED
    assert "Traceback" not in process.stderr
