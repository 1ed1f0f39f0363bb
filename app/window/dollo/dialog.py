"""The dialog that imports a tree and a character matrix."""

from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QDialog, QDialogButtonBox, QFormLayout, QLineEdit, QWidget

from splicewood.app.window.controls import StatusLabel, format_sentence
from splicewood.app.window.importing.file_row import FileRow
from splicewood.app.window.importing.root_box import RootBox
from splicewood.app.window.runner import Runner
from splicewood.dollo import Dataset, read_dataset
from splicewood.errors import (
    InputError,
    NamesError,
    SheetChoiceError,
    SplicewoodError,
    TreeChoiceError,
    UnrootedTreeError,
)
from splicewood.io.options import DEFAULT_OPTIONS, ReadOptions
from splicewood.text import format_count, format_names


class MatrixDialog(QDialog):
    """Rereads the files in the background after every edit. It can be accepted once `dataset` is set."""

    def __init__(self, parent: QWidget):
        super().__init__(parent)
        self.setWindowTitle("Import a Character Matrix")
        self.setMinimumWidth(620)
        self.dataset: Dataset | None = None
        self.options, self.runner = DEFAULT_OPTIONS, Runner(self)
        self._sheet_names: tuple[str, ...] = ()
        self.tree_row = FileRow("Choose the Tree", "Newick, NEXUS or phyloXML")
        self.matrix_row = FileRow("Choose the Matrix", "A table in either orientation, NEXUS, MALIN, PHYLIP or FASTA")
        self.root_box, self.status_note = RootBox(), StatusLabel()
        self.near_matches_box = QCheckBox("Match names whatever their letter case and punctuation")
        self.drop_unmatched_box = QCheckBox("Leave out taxa that are not in the tree")
        self.counts_box = QCheckBox("Cells are copy numbers: any above 0 is presence")
        self.absent_edit = QLineEdit(placeholderText="Only for a matrix written in two words, such as lost and kept")
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.analyse_button = buttons.addButton("Analyse", QDialogButtonBox.ButtonRole.AcceptRole)
        form = QFormLayout(self, verticalSpacing=10)
        form.addRow("Tree", self.tree_row)
        form.addRow("Matrix", self.matrix_row)
        form.addRow("Word for absence", self.absent_edit)
        for widget in (
            self.counts_box,
            self.root_box,
            self.near_matches_box,
            self.drop_unmatched_box,
            self.status_note,
            buttons,
        ):
            form.addRow(widget)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.finished.connect(self.runner.shut_down)
        self.tree_row.path_changed.connect(self.root_box.reset_rooting)
        file_signals = (
            self.tree_row.path_changed,
            self.tree_row.part_selected,
            self.matrix_row.path_changed,
            self.matrix_row.part_selected,
        )
        for signal in (
            *file_signals,
            self.root_box.edited,
            self.near_matches_box.clicked,
            self.drop_unmatched_box.clicked,
            self.counts_box.clicked,
            self.absent_edit.textEdited,
        ):
            signal.connect(self._read_files)
        self._read_files()

    def get_paths(self) -> tuple[Path, ...]:
        """Return the paths that are selected, the tree's first."""
        return tuple(path for path in (self.tree_row.path, self.matrix_row.path) if path)

    def _read_files(self) -> None:
        self.dataset = None
        self.analyse_button.setEnabled(False)
        self.runner.discard_job()
        if len(self.get_paths()) < 2:
            self.status_note.set_status("Choose a tree and a matrix of its taxa's characters.", "muted")
            return
        (tree, matrix), tree_index, sheet_index = (
            self.get_paths(),
            self.tree_row.parts.currentIndex(),
            self.matrix_row.parts.currentIndex(),
        )
        try:
            options = self.options = ReadOptions(
                tree=tree_index + 1 or None,
                sheet=self._sheet_names[sheet_index] if sheet_index >= 0 else None,
                near_matches="accept" if self.near_matches_box.isChecked() else "refuse",
                drop_unmatched=self.drop_unmatched_box.isChecked(),
                counts=self.counts_box.isChecked(),
                absent=self.absent_edit.text().strip() or None,
                **self.root_box.get_rooting(),
            )
        except InputError as error:
            self._show_error(error)
            return
        self.status_note.set_status("Reading…", "muted")
        self.runner.start_job(
            lambda job: read_dataset(tree, matrix, options, need_lengths=False), self._on_dataset_read, self._show_error
        )

    def _on_dataset_read(self, dataset: Dataset) -> None:
        self.dataset, matrix = dataset, dataset.matrix
        if not self.root_box.isEnabled():
            self.root_box.set_leaves(matrix.taxa)
        size_text = (
            f"{format_count(matrix.characters, 'character')} of {format_count(len(matrix.taxa), 'taxon', 'taxa')}"
        )
        length_notes = ["The tree lacks branch lengths, so each branch gets its own rates."] * (
            not dataset.tree.has_lengths
        )
        self.status_note.set_status(
            _replace_option_names(" ".join([f"Ready: {size_text}.", *length_notes, *dataset.notes])), "good"
        )
        self.analyse_button.setEnabled(True)
        self.analyse_button.setDefault(True)

    def _show_error(self, error: SplicewoodError) -> None:
        # The reader's messages name command-line options, so they are replaced.
        text = _replace_option_names(format_sentence(error))
        if isinstance(error, UnrootedTreeError):
            self.root_box.require_rooting(error.leaves, error.has_lengths)
            text = "The tree looks unrooted, and the result depends on the root. Choose where it is."
        elif isinstance(error, TreeChoiceError):
            self.tree_row.set_parts(
                [f"{tree_index}: {name or 'unnamed'}" for tree_index, name in enumerate(error.trees, 1)]
            )
            text = "The file holds several trees. Choose one beside its name; rivals can be added later."
        elif isinstance(error, SheetChoiceError):
            self._sheet_names = error.sheets
            self.matrix_row.set_parts(error.sheets)
            text = "Several sheets could be the matrix. Choose one beside the file's name."
        elif isinstance(error, NamesError):
            names = format_names(error.report.unmatched_genes)
            text = f"Not in the tree: {names}. Correct the names, or tick a box above."
        self.status_note.set_status(text, "trouble")


def _replace_option_names(text: str) -> str:
    return (
        text.replace("give --counts", "tick the box").replace(" (--counts)", "").replace(" (--absent WORD)", " above")
    )
