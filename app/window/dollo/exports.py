"""Export of the current page: its plot and plot data, its table, its JSON document, and the MCMC logs."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtGui import QAction, QActionGroup
from PySide6.QtWidgets import QMenu, QMessageBox, QWidget

from splicewood.app.figure.export import FORMATS
from splicewood.app.figure.plot_canvas import export_plot
from splicewood.app.window.controls import (
    Shortcut,
    create_action,
    create_message_box,
    prompt_save_path,
    show_error_dialog,
)
from splicewood.app.window.dollo.page import AnyPage
from splicewood.app.window.runner import run_and_wait
from splicewood.dollo.tables import build_log_paths, write_logs
from splicewood.errors import SplicewoodError
from splicewood.io.atomic import check_output, confirm_replacement
from splicewood.io.json_files import write_json
from splicewood.io.table_files import write_table
from splicewood.text import format_items


class ExportActions:
    """The export actions. Paths from `get_inputs` are never overwritten; `on_exported` receives a status message."""

    def __init__(
        self,
        parent: QWidget,
        get_page: Callable[[], AnyPage],
        get_inputs: Callable[[], list[str]],
        on_exported: Callable[[str], object],
    ):
        self._parent, self._get_page, self._get_inputs, self._on_exported = parent, get_page, get_inputs, on_exported
        self.plot_menu, self.data_menu = QMenu("&Export Plot and Its Data", parent), QMenu("Export &Data", parent)
        for suffix in FORMATS:
            shortcuts = ["Ctrl+E"] if suffix == FORMATS[0] else []
            self.plot_menu.addAction(
                self._create_action(f"As &{suffix[1:].upper()}…", "plot", suffix, self._write_plot, *shortcuts)
            )
        self.plot_menu.addSeparator()
        self._widths = QActionGroup(parent)
        for text, width_mm in (
            ("At the &Window's Size", None),
            ("&One Column (85 mm)", 85),
            ("&Two Columns (180 mm)", 180),
        ):
            action = QAction(text, self._widths, checkable=True, checked=width_mm is None)
            action.setData(width_mm)
            self.plot_menu.addAction(action)
        self.data_menu.addAction(self._create_action("&Table (TSV)…", "table", ".tsv", self._write_table))
        self.data_menu.addAction(self._create_action("&Result (JSON)…", "result", ".json", self._write_result))
        self._logs_action = self._create_action("&Chains for Tracer…", "chains", ".log", self._write_logs)
        self.data_menu.addAction(self._logs_action)

    def update_actions(self) -> None:
        """Enable the actions if the current page has a finished result."""
        page = self._get_page()
        for action in self.plot_menu.menuAction(), self.data_menu.menuAction(), *self.plot_menu.actions():
            action.setEnabled(page.has_result and page.session.running_command != page.command)
        self._logs_action.setEnabled(page.command == "sample")

    def _create_action(
        self, text: str, export_name: str, suffix: str, write: Callable[[AnyPage, Path], str], *shortcuts: Shortcut
    ) -> QAction:
        def run_export() -> None:
            page = self._get_page()
            stem = f"{page.label.lower().replace(' ', '-')}-{export_name}"
            try:
                path = prompt_save_path(
                    self._parent, f"Export the {export_name.title()}", stem, suffix, suffix[1:].upper()
                )
                if path and (written_names := write(page, path)):
                    self._on_exported(f"Exported {written_names}")
            except SplicewoodError as error:
                show_error_dialog(self._parent, f"The {export_name} could not be exported", error)

        return create_action(self._parent, text, run_export, *shortcuts)

    def _write_plot(self, page: AnyPage, path: Path) -> str:
        data_path, inputs = path.with_name(f"{path.stem}-data.tsv"), self._get_inputs()
        if not self._confirm_overwrite([data_path]):
            return ""
        export_plot(page.make_plotter(), page.canvas.widget.size(), path, inputs, self._widths.checkedAction().data())
        table = page.build_plot_data()
        run_and_wait(self._parent, "Writing", lambda job: write_table(data_path, *table, inputs), cancellable=False)
        return f"{path.name} and {data_path.name}"

    def _write_table(self, page: AnyPage, path: Path) -> str:
        write_table(path, *page.build_export_table(), self._get_inputs())
        return path.name

    def _write_result(self, page: AnyPage, path: Path) -> str:
        write_json(path, page.document, self._get_inputs())
        return path.name

    def _write_logs(self, page: AnyPage, path: Path) -> str:
        traces, inputs = page.session.traces, self._get_inputs()
        paths_by_group = build_log_paths(
            path, [group for group in traces if group is not None], len(traces[None].log_prior)
        )
        if not self._confirm_overwrite([Path(name) for names in paths_by_group.values() for name in names]):
            return ""
        names = run_and_wait(self._parent, "Writing", lambda job: write_logs(traces, path, inputs), cancellable=False)
        return format_items([Path(name).name for name in names], 2)

    def _confirm_overwrite(self, paths: list[Path]) -> bool:
        """Return whether `paths` may be written, after confirming any overwrite. The file dialog confirmed only one."""
        for path in paths:
            check_output(path, self._get_inputs())
        if not (existing_names := [path.name for path in paths if path.exists()]):
            return True
        box = create_message_box(self._parent, QMessageBox.Icon.Question, f"Replace {format_items(existing_names, 3)}?")
        box.setStandardButtons(QMessageBox.StandardButton.Yes | QMessageBox.StandardButton.No)
        box.setDefaultButton(QMessageBox.StandardButton.No)
        if box.exec() != QMessageBox.StandardButton.Yes:
            return False
        for path in paths:
            confirm_replacement(path)
        return True
