"""The main window: the welcome screen, the workspaces and their menus, and opening and saving projects."""

import gc
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QByteArray, QEventLoop, QSize, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QUndoGroup
from PySide6.QtWidgets import QApplication, QFileDialog, QMainWindow, QMessageBox, QStackedWidget, QTabWidget

from splicewood.app.window import opening
from splicewood.app.window.appearance import Appearance, load_application_icon
from splicewood.app.window.controls import (
    create_message_box,
    escape_mnemonics,
    get_dropped_paths,
    prompt_open_paths,
    prompt_save_path,
    show_error_dialog,
)
from splicewood.app.window.forests.workspace import ForestWorkspace
from splicewood.app.window.menus import MenuBar
from splicewood.app.window.preferences import add_recent_files, open_preferences
from splicewood.app.window.runner import confirm_stop, run_and_wait
from splicewood.app.window.table import Table
from splicewood.app.window.welcome import WelcomeScreen
from splicewood.app.window.workspace import Host, Workspace
from splicewood.app.window.zoom_area import ZoomArea
from splicewood.errors import SplicewoodError
from splicewood.layout.marks import format_display_name
from splicewood.project.file import SUFFIX, Project, write_project
lazy from splicewood.dollo.exons import make_exon_dataset

_DEFAULT_SIZE, _MIN_SIZE = QSize(1360, 880), QSize(880, 520)


def _load_qt_types() -> None:
    """Make PySide create the types and enums that it loads on first use, which would delay the first workspace."""
    ZoomArea()
    Table([])


class MainWindow(QMainWindow):
    """Holds one project, which is replaced only after another has loaded successfully."""

    def __init__(self) -> None:
        super().__init__()
        self.path: Path | None = None  # of the project
        self.appearance = Appearance(self)
        self.undo_group = QUndoGroup(self)
        self.menus = MenuBar(self)
        self._host = Host(self.appearance, [self.menus.open, self.menus.save], [self.menus.undo, self.menus.redo])
        self.welcome = WelcomeScreen(
            [self.menus.import_files, self.menus.build_table, self.menus.open_directory, self.menus.open]
        )
        self.tabs = QTabWidget(tabBarAutoHide=True)
        self._screens = QStackedWidget()
        self._screens.addWidget(self.welcome)
        self._screens.addWidget(self.tabs)
        self.setCentralWidget(self._screens)
        self.setMenuBar(self.menus)
        self.setWindowIcon(load_application_icon())
        self.setMinimumSize(_MIN_SIZE.boundedTo(self.screen().availableSize()))
        self.setAcceptDrops(True)
        self.welcome.example_selected.connect(self.open_example)
        self.welcome.files_selected.connect(self.open_paths)
        self.tabs.currentChanged.connect(self._on_workspace_changed)
        geometry = open_preferences().value("geometry")
        if not (isinstance(geometry, QByteArray) and self.restoreGeometry(geometry)):
            self.resize(_DEFAULT_SIZE.boundedTo(self.screen().availableSize() * 0.95))
        self._on_workspace_changed()
        QTimer.singleShot(0, self, _load_qt_types)

    @property
    def workspaces(self) -> list[Workspace]:
        """The workspaces in tab order."""
        return [tab for index in range(self.tabs.count()) if isinstance(tab := self.tabs.widget(index), Workspace)]

    @property
    def workspace(self) -> Workspace | None:
        """The workspace of the current tab."""
        return tab if isinstance(tab := self.tabs.currentWidget(), Workspace) else None

    def add_workspace(self, workspace_class: type[Workspace], content: Any) -> Workspace:
        """Add a `workspace_class` that shows `content` to the project, and make it the current tab."""
        return self._insert_workspace(workspace_class(self._host, content))

    def _insert_workspace(self, workspace: Workspace) -> Workspace:
        workspace.modified_changed.connect(self._update_title)
        workspace.adjacent_workspace_requested.connect(self._open_adjacent_workspace)
        self.undo_group.addStack(workspace.undo_stack)
        self.tabs.setCurrentIndex(self.tabs.addTab(workspace, workspace.label))
        return workspace

    def discard_workspaces(self) -> None:
        """Cancel all jobs, remove all workspaces, and show the welcome screen."""
        self.path = None
        for workspace in self.workspaces:
            self._discard_workspace(workspace)

    def prompt_and_open_files(self) -> None:
        """Prompt for a project, a result, or a tree and a table, and open them."""
        if paths := prompt_open_paths(self, "Open", opening.FILE_FILTERS, QFileDialog.FileMode.ExistingFiles):
            self.open_paths(paths)

    def prompt_and_open_directory(self) -> None:
        """Prompt for a family directory, and open it."""
        if paths := prompt_open_paths(self, "Open a Family Folder", [], QFileDialog.FileMode.Directory):
            self.open_paths(paths)

    def open_paths(self, paths: Sequence[Path]) -> None:
        """Open `paths` according to their content. If `paths` is empty, show the import dialog."""
        try:
            self._replace_project(opening.open_paths(self, paths))
        except SplicewoodError as error:
            show_error_dialog(self, "This could not be opened", error)

    def open_example(self, name: str) -> None:
        """Open the bundled example `name`."""
        try:
            self._replace_project(opening.open_example(name))
        except SplicewoodError as error:
            show_error_dialog(self, "This example could not be opened", error)

    def import_matrix(self) -> None:
        """Prompt for a tree and a character matrix, and open them."""
        self._replace_project(opening.import_matrix(self))

    def open_dollo_workspace(self) -> None:
        """Activate the Dollo workspace, creating it from the family's exons if the project has none."""
        active_workspace = self.workspace
        if dollo_workspace := next((workspace for workspace in self.workspaces if workspace.key == "dollo"), None):
            self.tabs.setCurrentWidget(dollo_workspace)
        elif isinstance(active_workspace, ForestWorkspace):
            try:
                for workspace_class, content in opening.build_dollo_contents(
                    make_exon_dataset(active_workspace.session.family)
                ).items():
                    self.add_workspace(workspace_class, content)
            except SplicewoodError as error:
                show_error_dialog(self, "These exons cannot be modelled", error)

    def close_project(self) -> None:
        """Close the project after the user confirms discarding running jobs and unsaved changes."""
        if self._confirm_discard():
            self.discard_workspaces()

    def save_project(self, prompt_for_path: bool = False) -> bool:
        """Save the project, and return whether it was saved. `prompt_for_path` implements Save As."""
        active_workspace, path = self.workspace, None if prompt_for_path else self.path
        if active_workspace is None:
            return False
        path = path or prompt_save_path(self, "Save Project", self._get_project_name(), SUFFIX, "splicewood project")
        if path is None:
            return False
        encoders = {workspace.key: workspace.create_encoder() for workspace in self.workspaces}
        inputs = [source for workspace in self.workspaces for source in workspace.get_input_paths()]

        def write_file(path: Path, job: object) -> None:
            write_project(
                path, Project({key: encode() for key, encode in encoders.items()}, active_workspace.key), inputs
            )

        try:
            run_and_wait(self, "Saving", partial(write_file, path), cancellable=False)
        except SplicewoodError as error:
            show_error_dialog(self, "The project was not saved", error)
            return False
        self.path = path
        add_recent_files(path)
        for workspace in self.workspaces:
            workspace.undo_stack.setClean()
        self._update_title()
        return True

    def closeEvent(self, event: QCloseEvent) -> None:
        event.setAccepted(self._confirm_discard())
        if event.isAccepted():
            open_preferences().setValue("geometry", self.saveGeometry())
            self.discard_workspaces()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if get_dropped_paths(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        paths = get_dropped_paths(event)
        event.acceptProposedAction()
        # a modal dialog inside the drop event would block the file manager
        QTimer.singleShot(0, self, lambda: self.open_paths(paths))

    def _replace_project(self, loaded: opening.LoadedProject | None) -> None:
        if loaded is None or not self._confirm_discard():
            return
        workspaces = [workspace_class(self._host, content) for workspace_class, content in loaded.contents.items()]
        # Building and showing a workspace are each slow, so repaint between them.
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
        self.discard_workspaces()
        self.path = loaded.project_path
        for workspace in workspaces:
            self._insert_workspace(workspace)
            if loaded.is_modified:
                workspace.undo_stack.resetClean()
        self.tabs.setCurrentIndex(loaded.active_index)
        if loaded.recent_paths:
            add_recent_files(*loaded.recent_paths)

    def _open_adjacent_workspace(self, workspace_class: type[Workspace], content: Any) -> None:
        others = [other for other in self.workspaces if other is not self.workspace]
        if self._confirm_discard(others):
            for other in others:
                self._discard_workspace(other)
            workspace = self.add_workspace(workspace_class, content)
            self.tabs.setTabText(self.tabs.currentIndex(), escape_mnemonics(format_display_name(workspace.get_title())))

    def _discard_workspace(self, workspace: Workspace) -> None:
        workspace.shut_down()
        self.undo_group.removeStack(workspace.undo_stack)
        self.tabs.removeTab(self.tabs.indexOf(workspace))
        workspace.destroyed.connect(lambda: QTimer.singleShot(0, gc.collect))
        workspace.deleteLater()

    def _confirm_discard(self, workspaces: Sequence[Workspace] | None = None) -> bool:
        if not confirm_stop(self, self.workspaces if workspaces is None else workspaces):
            return False
        if not any(workspace.modified for workspace in self.workspaces):
            return True
        button = QMessageBox.StandardButton
        details = "Otherwise your settings, results and view are lost."
        box = create_message_box(
            self, QMessageBox.Icon.Question, f"Save {self._get_project_name()} as a project?", details
        )
        box.setStandardButtons(button.Save | button.Discard | button.Cancel)
        box.setDefaultButton(button.Save)
        answer = box.exec()
        return answer == button.Discard or (answer == button.Save and self.save_project())

    def _get_project_name(self) -> str:
        return self.path.stem if self.path else (self.workspace and self.workspace.get_title()) or "Untitled"

    def _update_title(self) -> None:
        self.setWindowTitle(
            f"{self._get_project_name()}[*] \N{EN DASH} splicewood" if self.workspace else "splicewood[*]"
        )
        self.setWindowModified(any(workspace.modified for workspace in self.workspaces))

    def _on_workspace_changed(self) -> None:
        active_workspace = self.workspace
        self._screens.setCurrentWidget(self.tabs if active_workspace else self.welcome)
        self.menus.rebuild_menus(active_workspace)
        if active_workspace:
            self.undo_group.setActiveStack(active_workspace.undo_stack)
            active_workspace.setFocus()
        self._update_title()
