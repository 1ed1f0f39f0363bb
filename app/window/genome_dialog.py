"""The dialog that runs the probabilistic model on a directory of genomes."""

from pathlib import Path
from typing import Any

from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QProgressBar,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from splicewood.app.window.controls import StatusLabel, create_label, format_sentence
from splicewood.app.window.exons.genetic_code_box import GeneticCodeBox
from splicewood.app.window.exons.wizard import BOOLEAN_RULES
from splicewood.app.window.importing.file_row import FileRow
from splicewood.app.window.runner import Runner
from splicewood.errors import SplicewoodError, StoppedError
from splicewood.exons.rules import Rules
from splicewood.genomes.layout import get_example_genomes
from splicewood.genomes.runner import GenomeReport, run_genomes
from splicewood.jobs import Progress
from splicewood.text import format_count

_INTRODUCTION = (
    "The folder has Orthogroups.tsv and species.nwk, and for each species an annotation and a genome "
    "(human.gtf, human.fa) or a transcriptome. A run that was stopped resumes if it is saved in the same folder."
)
_PROGRESS_STEPS = 1000


class GenomeDialog(QDialog):
    """Is accepted when a run without problems ends, or when the user opens one that has some."""

    def __init__(self, parent: QWidget, directory: Path | None = None):
        super().__init__(parent)
        self.setWindowTitle("Find Orthologs in Genomes")
        self.setMinimumWidth(640)
        self.runner = Runner(self)
        self.report: GenomeReport | None = None
        self._suggested_output: Path | None = None
        directory_mode = QFileDialog.FileMode.Directory
        self.directory = FileRow("Choose a Folder of Genomes", "Genomes or transcriptomes", directory_mode)
        self.orthogroups = FileRow("Choose the Orthogroups", "The table in the folder")
        self.species_tree = FileRow("Choose the Species Tree", "The tree in the folder, if there is one")
        self.output = FileRow("Choose a Folder for the Results", "A new folder", directory_mode)
        self.check_boxes = {name: QCheckBox(text) for name, text in BOOLEAN_RULES.items()}
        self.genetic_codes = GeneticCodeBox()
        self.genetic_codes.set_species([])
        self.status, self.progress_bar = StatusLabel(), QProgressBar(textVisible=False)
        self.run_button, self.open_button = QPushButton("Run", default=True), QPushButton("Open Results")

        self._form = QWidget()
        form = QFormLayout(self._form)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("Folder", self.directory)
        form.addRow("Orthogroups", self.orthogroups)
        form.addRow("Species tree", self.species_tree)
        for index, box in enumerate(self.check_boxes.values()):
            form.addRow("" if index else "Also include", box)
        form.addRow("Genetic code", self.genetic_codes)
        form.addRow("Save in", self.output)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.cancel_button = buttons.button(QDialogButtonBox.StandardButton.Cancel)
        for button in self.open_button, self.run_button:
            buttons.addButton(button, QDialogButtonBox.ButtonRole.ActionRole)
        layout = QVBoxLayout(self)
        for widget in create_label(_INTRODUCTION, "muted", wrap=True), self._form, self.status, self.progress_bar:
            layout.addWidget(widget)
        layout.addStretch()
        layout.addWidget(buttons)

        buttons.rejected.connect(self.reject)
        self.open_button.clicked.connect(self.accept)
        self.run_button.clicked.connect(self._start_run)
        self.directory.path_changed.connect(self._suggest_output)
        self.output.path_changed.connect(self._update_controls)
        self.runner.busy_changed.connect(self._update_controls)
        self.runner.progressed.connect(self._show_progress)
        self.finished.connect(self.runner.shut_down)
        self.status.hide()
        self.directory.set_path(directory)
        self._update_controls()

    def reject(self) -> None:
        if self.runner.busy:  # a stopped run still writes the tables of its solved families
            self.runner.cancel_job()
            self.status.set_status("Stopping…", "muted")
        else:
            super().reject()

    def _suggest_output(self) -> None:
        if (directory := self.directory.path) and self.output.path == self._suggested_output:
            directory = directory.absolute()
            parent = Path.home() if directory == get_example_genomes() else directory.parent
            self._suggested_output = parent / f"{directory.name}-orthologs"
            self.output.set_path(self._suggested_output)
        self._update_controls()

    def _update_controls(self) -> None:
        is_busy = self.runner.busy
        self._form.setEnabled(not is_busy)
        self.run_button.setEnabled(bool(self.directory.path and self.output.path) and not is_busy)
        self.open_button.setVisible(bool(self.report and self.report.solved) and not is_busy)
        self.cancel_button.setText("Stop" if is_busy else "Cancel")
        self.progress_bar.setVisible(is_busy)

    def _start_run(self) -> None:
        directory, output_directory = self.directory.path, self.output.path
        assert directory and output_directory
        filters: dict[str, Any] = {name: box.isChecked() for name, box in self.check_boxes.items()}
        rules = Rules(**filters, genetic_code=self.genetic_codes.default_code)
        orthogroups, species_tree = self.orthogroups.path, self.species_tree.path
        self.report = None
        self.status.show()
        self._show_progress(Progress("Starting", 0))
        self.runner.start_job(
            lambda job: run_genomes(
                directory, output_directory, rules=rules, orthogroups=orthogroups, species_tree=species_tree, job=job
            ),
            self._show_report,
            self._show_error,
        )

    def _show_progress(self, progress: Progress) -> None:
        if not self.runner.stopping:
            self.status.set_status(f"{progress.stage}…", "muted")
        self.progress_bar.setMaximum(0 if progress.fraction_complete is None else _PROGRESS_STEPS)
        self.progress_bar.setValue(round(_PROGRESS_STEPS * (progress.fraction_complete or 0)))

    def _show_report(self, report: GenomeReport) -> None:
        self.report = report
        if not (lines := report.inputs.list_messages()) and report.solved == report.families:
            self.accept()
            return
        lines += (f"{row.family}: {row.status}" for row in report.first_failures)
        heading = f"{report.solved:,} of {format_count(report.families, 'family', 'families')} solved."
        heading += " Run resumes the rest." * bool(report.not_run)
        heading += " problems.tsv and summary.tsv list every problem." * bool(lines)
        self.status.set_status("\n".join([heading, *lines]), "trouble" if lines else "muted")
        self._update_controls()

    def _show_error(self, error: SplicewoodError) -> None:
        if isinstance(error, StoppedError):
            self.status.set_status("Stopped while the genomes were read. Nothing was written.", "muted")
        else:
            self.status.set_status(format_sentence(error), "trouble")


def run_genome_dialog(parent: QWidget, directory: Path | None = None) -> Path | None:
    """Run the dialog on `directory`. Return the output directory to open, or None if cancelled."""
    dialog = GenomeDialog(parent, directory)
    is_accepted, report = dialog.exec(), dialog.report
    dialog.deleteLater()
    return report.folder if is_accepted and report else None
