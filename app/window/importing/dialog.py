"""The dialog that imports a tree and an exon table."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QComboBox, QDialog, QDialogButtonBox, QFormLayout, QHBoxLayout, QVBoxLayout, QWidget

from splicewood.app.window.controls import StatusLabel, format_sentence, get_dropped_paths
from splicewood.app.window.importing.columns_box import ColumnsBox
from splicewood.app.window.importing.file_row import FileRow
from splicewood.app.window.importing.names_box import NamesBox
from splicewood.app.window.importing.root_box import RootBox
from splicewood.app.window.runner import Runner
from splicewood.errors import (
    AbsenceChoiceError,
    ColumnsError,
    InputError,
    NameReport,
    NamesError,
    SheetChoiceError,
    SplicewoodError,
    TreeChoiceError,
    UnrootedTreeError,
)
from splicewood.family import Family
from splicewood.io.headings import COLUMNS_HINT
from splicewood.io.load import read_family
from splicewood.io.options import DEFAULT_OPTIONS, ReadOptions
from splicewood.io.preview import TablePreview, detect_input_type, match_names, preview_table
from splicewood.layout.captions import format_family_size
from splicewood.text import escape_control_characters

# These replace the reader's messages, which name command-line options.
_ERROR_PROMPTS = {
    ColumnsError: "The header does not say which column is which. Choose the columns above the preview.",
    SheetChoiceError: "Several sheets could be the exon table. Choose one beside the file's name.",
    TreeChoiceError: "The file holds several trees. Choose one beside the file's name.",
    UnrootedTreeError: "The tree looks unrooted, and the result depends on the root. Choose where it is.",
    NamesError: "Some genes of the table are not in the tree. Pair them with leaves, or leave them out.",
}


@dataclass
class ImportResult:
    """The result of reading the input files. Either `family` or `error` is set, unless a path is missing."""

    preview: TablePreview | None = None
    names: NameReport | None = None
    family: Family | None = None
    error: InputError | None = None


def read_inputs(tree: Path | None, table: Path | None, options: ReadOptions) -> ImportResult:
    """Read `tree` and `table` with `options`, and return the partial results and any `InputError`."""
    result = ImportResult()
    try:
        is_family_path = tree is not None and table is None and detect_input_type(tree) == "family"
        if table_path := tree if is_family_path else table:
            with suppress(InputError):  # `read_family` raises the same error, or a more specific one
                result.preview = preview_table(table_path, options, None if is_family_path else tree)
        if tree and (table or is_family_path):
            with suppress(InputError):
                result.names = match_names(tree, table, options)
            result.family = read_family(tree, table, options)
    except InputError as error:
        result.error = error
        result.names = error.report if isinstance(error, NamesError) else result.names
    return result


class ImportDialog(QDialog):
    """Rereads the files in the background after every edit. It can be accepted once `family` is set."""

    def __init__(self, parent: QWidget, tree: Path | None, table: Path | None):
        super().__init__(parent)
        self.setWindowTitle("Import a Tree and a Table")
        self.setAcceptDrops(True)
        self.family: Family | None = None
        self.options = DEFAULT_OPTIONS
        self.runner = Runner(self)
        self._sheets: tuple[str, ...] = ()
        self.tree = FileRow("Choose the Gene Tree", "Newick, NEXUS or phyloXML")
        self.table = FileRow("Choose the Exon Table", "TSV, CSV or Excel: genes, transcripts and their exons")
        self.columns, self.names, self.root = ColumnsBox(), NamesBox(), RootBox()
        self.absent = QComboBox(placeholderText="Choose the word for an absent exon…")
        self._file_form = QFormLayout()
        self.status = StatusLabel()
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.solve_button = buttons.addButton("Solve", QDialogButtonBox.ButtonRole.AcceptRole)
        self._build_layout(buttons)
        self.tree.set_path(tree)
        self.table.set_path(table)

        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.finished.connect(self.runner.shut_down)
        for signal in self.tree.path_changed, self.tree.part_selected:
            signal.connect(self._on_tree_changed)
        for signal in self.table.path_changed, self.table.part_selected:
            signal.connect(self._on_table_changed)
        for box in self.columns, self.names, self.root:
            box.edited.connect(self._read_files)
        self.absent.activated.connect(self._read_files)
        self._read_files()

    def get_paths(self) -> tuple[Path | None, Path | None]:
        """Return the paths of the tree and the table."""
        return self.tree.path, self.table.path

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(bool(get_dropped_paths(event)))

    def dropEvent(self, event: QDropEvent) -> None:
        try:
            for path in get_dropped_paths(event)[:2]:
                (self.table if detect_input_type(path) == "table" else self.tree).set_path(path)
        except InputError as error:
            self.status.set_status(format_sentence(error), "trouble")

    def _build_layout(self, buttons: QDialogButtonBox) -> None:
        files = self._file_form
        files.addRow("Gene tree", self.tree)
        files.addRow("Exon table", self.table)
        files.addRow("Absence", self.absent)
        files.setRowVisible(self.absent, False)
        right = QVBoxLayout()
        right.addWidget(self.names, 1)
        right.addWidget(self.root)
        middle = QHBoxLayout()
        middle.addWidget(self.columns, 3)
        middle.addLayout(right, 2)
        footer = QHBoxLayout()
        footer.addWidget(self.status, 1)
        footer.addWidget(buttons)
        layout = QVBoxLayout(self)
        layout.setSpacing(10)
        layout.addLayout(files)
        layout.addLayout(middle, 1)
        layout.addLayout(footer)
        self.resize(980, 620)

    def _on_tree_changed(self) -> None:
        self.root.reset_rooting()
        self.names.reset_matches()
        self._read_files()

    def _on_table_changed(self) -> None:
        self.columns.reset_mapping()
        self.absent.clear()
        self._file_form.setRowVisible(self.absent, False)
        self.names.reset_matches()
        self._read_files()

    def _get_read_options(self) -> ReadOptions:
        tree, sheet, drop_unmatched = (
            self.tree.parts.currentIndex(),
            self.table.parts.currentIndex(),
            self.names.drop_unmatched.isChecked(),
        )
        return ReadOptions(
            tree=tree + 1 if tree >= 0 else None,
            sheet=self._sheets[sheet] if sheet >= 0 else None,
            columns=self.columns.get_columns(),
            absent=self.absent.currentData(),
            renames=tuple(self.names.renames.items()),
            drop_unmatched=drop_unmatched,
            near_matches="ignore" if drop_unmatched else "refuse",  # the dialog already shows the suggestions
            **self.root.get_rooting(),
        )

    def _read_files(self) -> None:
        self.family = None
        self.solve_button.setEnabled(False)
        try:
            options = self.options = self._get_read_options()
        except InputError as error:
            self.runner.discard_job()
            self._show_error(error)
            return
        tree, table = self.get_paths()
        self.status.set_status("Reading…", "muted")
        self.runner.start_job(lambda job: read_inputs(tree, table, options), self._show_result, self._show_error)

    def _show_result(self, result: ImportResult) -> None:
        self.columns.set_preview(result.preview)
        self.names.set_report(result.names)
        if result.names:
            self.root.set_leaves([*result.names.matched.values(), *result.names.unmatched_leaves])
        if isinstance(result.error, UnrootedTreeError):
            self.root.require_rooting(result.error.leaves, result.error.has_lengths)
        if isinstance(result.error, AbsenceChoiceError) and not self.absent.count():
            for word in result.error.words:
                self.absent.addItem(escape_control_characters(word[:80]), word)
            self.absent.addItem("Only 0 or an empty cell: the words are variants", "0")
            self.absent.setCurrentIndex(-1)
            self._file_form.setRowVisible(self.absent, True)
        if isinstance(result.error, TreeChoiceError):
            self.tree.set_parts([f"{number}: {name or 'unnamed'}" for number, name in enumerate(result.error.trees, 1)])
        if not self.table.parts.count():
            sheet_error = result.error if isinstance(result.error, SheetChoiceError) else None
            self._sheets = sheet_error.sheets if sheet_error else result.preview.sheets if result.preview else ()
            self.table.set_parts(self._sheets)
            if not sheet_error and result.preview and result.preview.sheet in self._sheets:
                self.table.parts.setCurrentIndex(self._sheets.index(result.preview.sheet))
        self.family = result.family
        if result.family:
            self.status.set_status(
                " ".join([f"Ready: {format_family_size(result.family)}.", *map(format_sentence, result.family.notes)]),
                "good",
            )
            self.solve_button.setEnabled(True)
            self.solve_button.setDefault(True)
        elif result.error:
            self._show_error(result.error)
        else:
            input_paths = {"a gene tree": self.tree.path, "an exon table": self.table.path}
            missing = " and ".join(description for description, path in input_paths.items() if not path)
            self.status.set_status(f"Choose {missing}. Files can also be dropped here.", "muted")

    def _show_error(self, error: SplicewoodError) -> None:
        prompt = next((text for error_type, text in _ERROR_PROMPTS.items() if isinstance(error, error_type)), None)
        if isinstance(error, ColumnsError | AbsenceChoiceError) and COLUMNS_HINT not in error.reason:
            # The first sentence names the cause, and the rest names command-line options.
            cause = re.sub(r"\. [A-Z][^.]*--.*", "", format_sentence(error)).rstrip(".")
            choice = "columns above the preview" if isinstance(error, ColumnsError) else "word for absence above"
            prompt = f"{cause}. Choose the {choice}, or correct the file."
        self.status.set_status(prompt or format_sentence(error), "trouble")
