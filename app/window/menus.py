"""The menu bar, which combines the actions of the main window and of the active workspace."""

from functools import partial

from PySide6.QtGui import QActionGroup, QKeySequence
from PySide6.QtWidgets import QMenu, QMenuBar, QMessageBox

from splicewood.app.window.appearance import THEME_CHOICES, load_application_icon
from splicewood.app.window.controls import create_action, create_message_box, escape_mnemonics
from splicewood.app.window.opening import run_exon_wizard
from splicewood.app.window.preferences import clear_recent_files, get_recent_files
from splicewood.app.window.welcome import DOLLO_EXAMPLE, format_recent_entry
from splicewood.app.window.workspace import Menus, Workspace
from splicewood.io.load import list_example_names
from splicewood.version import __version__
lazy from splicewood.app.window.genome_dialog import run_genome_dialog
lazy from splicewood.app.window.main_window import MainWindow
lazy from splicewood.app.window.manual import ManualWindow

_ABOUT_TEXT = """Transcript phylogenies, after Christinat & Moret (2012).
Multi-state stochastic Dollo models, after Alekseyenko, Lee & Suchard (2008)."""
_GESTURES_TEXT = """Click a transcript, a branch or an exon's name to see its history; Esc clears the selection.
Right-click to rename, colour, hide or leave out.
Double-click a branch to collapse or expand its clade.
Drag or scroll to pan; Ctrl+scroll or pinch to zoom.
Left and Right step through the solutions.
Other shortcuts are shown in the menus."""


class MenuBar(QMenuBar):
    """Rebuilt whenever the active workspace changes."""

    def __init__(self, window: MainWindow):
        super().__init__(window)
        self._window, keys = window, QKeySequence.StandardKey
        self.import_files = create_action(window, "&Import Tree and Table…", lambda: window.open_paths([]), keys.New)
        self.build_table = create_action(window, "&Build Exon Table…", self._build_table, "Ctrl+B")
        self.run_genomes = create_action(window, "Find Orthologs in &Genomes…", self._run_genomes)
        self.import_matrix = create_action(window, "Import Character &Matrix…", window.import_matrix)
        self.model_exons = create_action(window, "Do&llo Model of These Exons", window.open_dollo_workspace)
        self.open = create_action(window, "&Open…", window.prompt_and_open_files, keys.Open)
        self.open_directory = create_action(window, "Open &Folder…", window.prompt_and_open_directory, "Ctrl+Shift+O")
        self.save = create_action(window, "&Save Project", window.save_project, keys.Save)
        self.save_as = create_action(
            window, "Save Project &As…", lambda: window.save_project(prompt_for_path=True), "Ctrl+Shift+S"
        )
        self.close_project = create_action(window, "&Close Project", window.close_project, "Ctrl+W")
        self.quit = create_action(window, "&Quit", window.close, "Ctrl+Q")
        self.undo, self.redo = window.undo_group.createUndoAction(window), window.undo_group.createRedoAction(window)
        self.undo.setShortcuts(keys.Undo)
        self.redo.setShortcuts(keys.Redo)
        for action, icon in (self.open, "open"), (self.save, "save"), (self.undo, "undo"), (self.redo, "redo"):
            window.appearance.set_icon(action, icon)
        self.manual = create_action(window, "splicewood &Manual", self._show_manual, "F1")
        self.gestures = create_action(
            window, "Mouse and &Keys", partial(self._show_information, "Mouse and keys", _GESTURES_TEXT)
        )
        self.about = create_action(
            window, "&About splicewood", partial(self._show_information, f"splicewood {__version__}", _ABOUT_TEXT)
        )

        self.recent, self.examples, self.themes = (
            QMenu(title, self) for title in ("Open &Recent", "Open E&xample", "&Theme")
        )
        self.recent.aboutToShow.connect(self._populate_recent_menu)
        for name in *list_example_names(), DOLLO_EXAMPLE:
            self.examples.addAction(create_action(self, escape_mnemonics(name), partial(window.open_example, name)))
        group = QActionGroup(self)
        for choice in THEME_CHOICES:
            action = create_action(
                self, f"&{choice.title()}", partial(window.appearance.set_theme, choice), checkable=True
            )
            action.setChecked(choice == window.appearance.theme_choice)
            self.themes.addAction(group.addAction(action))
        self._menus: list[QMenu] = []

    def rebuild_menus(self, workspace: Workspace | None) -> None:
        """Build the menus for `workspace`, or for the welcome screen if it is None."""
        workspace_menus = workspace.get_menus() if workspace else {}
        open_actions = (
            self.import_files,
            self.open,
            self.open_directory,
            self.recent.menuAction(),
            self.examples.menuAction(),
        )
        save_actions = self.save, self.save_as, None, *workspace_menus.pop("File", [])
        menus: Menus = {
            "File": [
                *open_actions,
                None,
                self.build_table,
                self.run_genomes,
                self.import_matrix,
                self.model_exons,
                None,
                *save_actions,
                None,
                self.close_project,
                self.quit,
            ],
            "Edit": [self.undo, self.redo, None, *workspace_menus.pop("Edit", [])],
            "View": [*workspace_menus.pop("View", []), self.themes.menuAction()],
            **workspace_menus,
            "Help": [self.manual, self.gestures, self.about],
        }
        for menu in self._menus:
            self.removeAction(menu.menuAction())
            for action in menu.actions():
                menu.removeAction(action)
            menu.deleteLater()
        self._menus = [QMenu(f"&{title}", self) for title in menus]
        for menu, actions in zip(self._menus, menus.values(), strict=True):
            self.addMenu(menu)
            for entry in actions:
                if entry:
                    menu.addAction(entry)
                else:
                    menu.addSeparator()
        for action in self.save, self.save_as, self.close_project:
            action.setEnabled(workspace is not None)
        self.model_exons.setEnabled(workspace is not None and workspace.key == "forests")

    def _build_table(self) -> None:
        if family_directory := run_exon_wizard(self._window):
            self._window.open_paths([family_directory])

    def _run_genomes(self) -> None:
        if output_directory := run_genome_dialog(self._window):
            self._window.open_paths([output_directory])

    def _populate_recent_menu(self) -> None:
        self.recent.clear()
        entries = get_recent_files()
        for paths in entries:
            self.recent.addAction(
                create_action(self.recent, format_recent_entry(paths), partial(self._window.open_paths, paths))
            )
        self.recent.addSeparator()
        clear = create_action(self.recent, "Clear the List", clear_recent_files)
        clear.setEnabled(bool(entries))
        self.recent.addAction(clear)

    def _show_manual(self) -> None:
        manual = self._window.findChild(ManualWindow) or ManualWindow(self._window)
        manual.show()
        manual.raise_()

    def _show_information(self, title: str, text: str) -> None:
        box = create_message_box(self._window, QMessageBox.Icon.NoIcon, title, text)
        box.setIconPixmap(load_application_icon().pixmap(56))
        box.exec()
