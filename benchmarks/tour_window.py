"""Drive the window offscreen for tour.py. Each `prepare_` method returns the action to time."""

import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QEvent, QEventLoop, QTimer, qInstallMessageHandler
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QMessageBox

from splicewood.app.figure.startup import ensure_application
from splicewood.app.window.dollo.workspace import DolloWorkspace
from splicewood.app.window.exons.wizard import ExonWizard
from splicewood.app.window.forests.export_dialog import ExportDialog
from splicewood.app.window.forests.workspace import ForestWorkspace
from splicewood.app.window.launch import prioritise_gui_thread
from splicewood.app.window.main_window import MainWindow
from splicewood.app.window.runner import Runner
from splicewood.dollo import Dataset
from splicewood.project.dollo import DolloProject

Action = Callable[[], object]
_POLL_MS = 20


@contextmanager
def tune_interpreter() -> Iterator[None]:
    """Temporarily apply the window process's thread switch interval and garbage collection thresholds."""
    interval, thresholds = sys.getswitchinterval(), gc.get_threshold()
    prioritise_gui_thread()
    yield
    sys.setswitchinterval(interval)
    gc.set_threshold(*thresholds)


def _chain_actions(*actions: Action) -> Action:
    return lambda: [action() for action in actions]


class WindowDriver:
    """A driver whose actions end when their result is painted. It accepts modal dialogs automatically."""

    def __init__(self) -> None:
        ensure_application("offscreen").setQuitOnLastWindowClosed(False)
        qInstallMessageHandler(lambda *_: None)  # offscreen, Qt warns at every dialog
        self._main_window = MainWindow()
        self._main_window.resize(1360, 880)
        self._main_window.show()
        self._output_path = Path()
        self._errors: list[str] = []
        self._dialog_timer = QTimer(interval=_POLL_MS)
        self._dialog_timer.timeout.connect(self._accept_dialog)
        self._dialog_timer.start()

    def close(self) -> None:
        """Close all workspaces."""
        self._main_window.discard_workspaces()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        QApplication.processEvents()

    def prepare_open(self, path: str) -> Action:
        """Return an action that opens the family, result, batch or annotations at `path`."""
        self.close()
        return partial(self._open_path, path)

    def prepare_solve(self, directory: str, **settings: Any) -> Action:
        """Open `directory`, and return an action that solves it with `settings`."""
        self.prepare_open(directory)()
        session = self._forest_workspace.session
        return _chain_actions(
            partial(session.set_settings, replace(session.state.settings, **settings)), self._wait_until_idle
        )

    def prepare_figure_export(self, directory: str, name: str) -> Action:
        """Return an action that opens `directory` and exports its figure to `name`."""
        self.close()
        return _chain_actions(
            partial(self._open_path, directory), lambda: self._export_file(self._forest_workspace.exports.figure, name)
        )

    def prepare_result_export(self, directory: str, name: str) -> Action:
        """Return an action that opens `directory` and exports its JSON to `name`."""
        self.close()
        return _chain_actions(
            partial(self._open_path, directory),
            lambda: self._export_file(self._forest_workspace.exports.data.actions()[0], name),
        )

    def prepare_sweep(self, directory: str) -> Action:
        """Open `directory`, and return an action that sweeps the default grid."""
        self.prepare_open(directory)()
        dock = self._forest_workspace.sweeps
        return _chain_actions(dock.toggle_action.trigger, partial(self._wait_until_idle, dock.runner))

    def prepare_dollo(self, command: str, read: Callable[[], Sequence[Dataset]]) -> Action:
        """Return an action that calls `read` and runs `command`, which supersedes the initial sampling."""
        self.close()

        def run() -> None:
            workspace = self._main_window.add_workspace(DolloWorkspace, DolloProject.from_datasets(*read()))
            assert isinstance(workspace, DolloWorkspace)
            if command != "sample":
                workspace.tabs.setCurrentWidget(next(p for p in workspace.pages.values() if p.command == command))
                workspace.run_action.trigger()
            self._wait_until_idle()
            assert command in workspace.session.results

        return run

    @property
    def _forest_workspace(self) -> ForestWorkspace:
        assert isinstance(self._main_window.workspace, ForestWorkspace)
        return self._main_window.workspace

    def _open_path(self, path: str) -> None:
        self._main_window.open_paths([Path(path).absolute()])
        if isinstance(workspace := self._main_window.workspace, ForestWorkspace):
            workspace.parsimony.trigger()  # the tour compares this model with the command line
        self._wait_until_idle()

    def _export_file(self, action: QAction, name: str) -> None:
        self._output_path = Path(name).absolute()
        action.trigger()
        self._wait_until_idle()
        self._output_path.unlink()  # raises if nothing was written, and avoids an overwrite prompt in the next run

    def _wait_until_idle(self, runner: Runner | None = None) -> None:
        assert self._main_window.workspace and not self._errors, self._errors
        runner, loop = runner or self._main_window.workspace.runner, QEventLoop()
        runner.busy_changed.connect(loop.quit)
        while runner.busy:
            loop.exec()
        for _ in range(2):  # a result schedules a layout, which schedules a repaint
            QApplication.processEvents()
        if isinstance(self._main_window.workspace, ForestWorkspace):
            assert self._main_window.workspace.session.is_current

    def _accept_dialog(self) -> None:
        match dialog := QApplication.activeModalWidget():
            case ExportDialog():
                dialog.format.setCurrentText(self._output_path.suffix[1:].upper())
                dialog.accept()
            case QFileDialog() if name := dialog.findChild(QLineEdit, "fileNameEdit"):
                name.setText(str(self._output_path))
                dialog.accept()
            case ExonWizard() if dialog.currentPage() is dialog.genes:
                dialog.next()
            case ExonWizard() if dialog.rules.built_table:
                dialog.accept()
            case QMessageBox():
                self._errors.append(f"{dialog.text()}: {dialog.informativeText()}")
                dialog.reject()
