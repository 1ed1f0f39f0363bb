"""Exporting figures and data, and copying them to the clipboard."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QMimeData
from PySide6.QtGui import QAction, QGuiApplication, QImage, QKeySequence
from PySide6.QtWidgets import QMenu, QWidget

from splicewood.analyses import write_document
from splicewood.app.figure import devices
from splicewood.app.figure.export import check_figure_size, write_figure
from splicewood.app.window.controls import Shortcut, create_action, prompt_save_path, show_error_dialog
from splicewood.app.window.forests.export_dialog import ExportDialog
from splicewood.app.window.forests.isoform import find_selected_isoform, format_isoform_table
from splicewood.app.window.forests.methods import format_methods
from splicewood.app.window.forests.session import Session
from splicewood.app.window.runner import run_and_wait
from splicewood.errors import SplicewoodError
from splicewood.forests.forest_set import ForestSet
from splicewood.forests.newick import forest_newick, write_trees
from splicewood.forests.tables import write_events, write_orthologs
from splicewood.jobs import Job
from splicewood.layout.figure import Figure
from splicewood.layout.fitting import build_page, get_page_width
from splicewood.layout.theme import LIGHT
from splicewood.posterior.result import OrthologResult
from splicewood.posterior.tables import write_ortholog_table

type Writer = Callable[[ForestSet, Path, Sequence[int]], None]

# Menu text, file name tag, file extension and writer.
_DATA_EXPORTS: list[tuple[str, str, str, Writer]] = [
    ("&Result, with All Solutions (JSON)", "result", ".json", lambda result, path, _: write_document(result, path)),
    ("Transcript &Trees (Newick)", "trees", ".nwk", write_trees),
    ("Transcript Trees with Events (&NHX)", "trees", ".nhx", partial(write_trees, nhx=True)),
    ("&Ortholog Groups (TSV)", "orthologs", ".tsv", write_orthologs),
    ("&Events (TSV)", "events", ".tsv", write_events),
]
# The menu text of each table of the probabilistic model.
_POSTERIOR_TABLES = {
    "isoforms": "&Isoforms, with Ages and Orthologs (TSV)",
    "pairs": "&Pairs, with Probabilities (TSV)",
    "predicted": "&Unannotated Isoforms (TSV)",
    "depths": "Annotation &Depths (TSV)",
}


class Exports:
    """The export actions. Each uses the current solution, and passes a confirmation text to `on_success`."""

    def __init__(self, parent: QWidget, session: Session, on_success: Callable[[str], object]):
        self._parent, self._session, self._on_success = parent, session, on_success
        self.figure = self._create_action(
            "&Export Figure…", "The figure was not exported", self._export_figure, "Ctrl+E"
        )
        copy = QKeySequence.StandardKey.Copy
        self.copy_figure = self._create_action("&Copy Figure", "The figure was not copied", self._copy_figure, copy)
        self.copy_trees = self._create_action(
            "Copy &Trees as Newick", "Nothing was copied", self._copy_trees, "Ctrl+Shift+C"
        )
        self.copy_isoform = self._create_action("Copy &Isoform as Table", "Nothing was copied", self._copy_isoform)
        self.copy_methods = self._create_action("Copy &Methods", "Nothing was copied", self._copy_methods)
        session.selection_changed.connect(self.update_enabled)
        session.state_changed.connect(self.update_enabled)
        self.data = QMenu("Export &Data", parent)
        for text, name_tag, suffix, write in _DATA_EXPORTS:
            export = partial(self._export_data, name_tag, suffix, write)
            self.data.addAction(self._create_action(f"{text}…", "Nothing was exported", export))
        self.data.addSeparator()
        self._posterior_actions = [
            self._create_action(f"{text}…", "Nothing was exported", partial(self._export_posterior_table, table))
            for table, text in _POSTERIOR_TABLES.items()
        ]
        self.data.addActions(self._posterior_actions)

    def update_enabled(self) -> None:
        """Enable the actions if the session has a figure that is not provisional."""
        figure = None if self._session.is_provisional else self._session.figure
        for action in self.figure, self.copy_figure, self.copy_trees, self.data.menuAction():
            action.setEnabled(figure is not None)
        has_posterior = figure is not None and isinstance(figure.cache.result, OrthologResult)
        for action in self._posterior_actions:
            action.setVisible(has_posterior)
        self.copy_methods.setEnabled(figure is not None and self._session.is_current)
        isoform = find_selected_isoform(figure, self._session.selected) if figure else None
        self.copy_isoform.setEnabled(has_posterior and isoform is not None)

    def _create_action(
        self, text: str, error_title: str, handler: Callable[[Figure], None], *keys: Shortcut
    ) -> QAction:
        def run_handler() -> None:
            try:
                if self._session.figure:
                    handler(self._session.figure)
            except SplicewoodError as error:
                show_error_dialog(self._parent, error_title, error)

        return create_action(self._parent, text, run_handler, *keys)

    def _export_figure(self, figure: Figure) -> None:
        dialog = ExportDialog(self._parent, figure)
        accepted, (which, suffix, options, dpi, theme) = dialog.exec(), dialog.get_options()
        dialog.deleteLater()
        stem = f"{figure.cache.family.name}-{_format_solution_tag(figure, which) if isinstance(which, int) else which}"
        if accepted and (path := prompt_save_path(self._parent, "Export Figure", stem, suffix, suffix[1:].upper())):
            self._session.set_options("Page Settings", options)
            write = partial(write_figure, figure.cache, path, which, options, None, dpi, theme)
            run_and_wait(self._parent, "Drawing the figure", write)
            self._on_success(f"Exported {path.name}")

    def _export_data(self, name_tag: str, suffix: str, write: Writer, figure: Figure) -> None:
        name_tag += "" if suffix == ".json" else f"-{_format_solution_tag(figure, figure.solution)}"
        self._write_file(name_tag, suffix, lambda path: write(figure.cache.result, path, [figure.solution]))

    def _export_posterior_table(self, table: str, figure: Figure) -> None:
        assert isinstance(figure.cache.result, OrthologResult)
        self._write_file(table, ".tsv", partial(write_ortholog_table, figure.cache.result, table))

    def _write_file(self, name_tag: str, suffix: str, write: Callable[[Path], None]) -> None:
        stem = f"{self._session.family.name}-{name_tag}"
        if path := prompt_save_path(self._parent, "Export Data", stem, suffix, suffix[1:].upper()):
            run_and_wait(self._parent, "Writing", lambda job: write(path), cancellable=False)
            self._on_success(f"Exported {path.name}")

    def _copy_figure(self, figure: Figure) -> None:
        def render_figure(job: Job) -> tuple[QImage, bytes]:
            solution = None if figure.consensus else figure.solution
            page, width_mm = build_page(figure.cache, solution, figure.options, LIGHT), get_page_width(figure.options)
            check_figure_size(page, 1)
            dpi = devices.choose_default_dpi(page, width_mm)
            return devices.render_image(page, width_mm, dpi, job), devices.render_svg(page, width_mm, job)

        image, svg = run_and_wait(self._parent, "Drawing the figure", render_figure)
        mime_data = QMimeData()
        mime_data.setImageData(image)
        mime_data.setData("image/svg+xml", QByteArray(svg))
        QGuiApplication.clipboard().setMimeData(mime_data)
        self._on_success("Copied the figure")

    def _copy_isoform(self, figure: Figure) -> None:
        result, transcript = figure.cache.result, find_selected_isoform(figure, self._session.selected)
        assert isinstance(result, OrthologResult) and transcript is not None
        QGuiApplication.clipboard().setText(format_isoform_table(figure, result, transcript))
        self._on_success("Copied the table")

    def _copy_methods(self, figure: Figure) -> None:
        text = format_methods(figure.cache.result, figure.options.excluded, self._session.prior is not None)
        QGuiApplication.clipboard().setText(text)
        self._on_success("Copied the methods")

    def _copy_trees(self, figure: Figure) -> None:
        QGuiApplication.clipboard().setText(forest_newick(figure.cache.result, figure.solution))
        self._on_success("Copied the transcript trees")


def _format_solution_tag(figure: Figure, solution: int) -> str:
    if figure.cache.result.evidence.is_probabilistic:
        return f"draw-{solution}" if solution else "summary"
    return str(solution + 1)
