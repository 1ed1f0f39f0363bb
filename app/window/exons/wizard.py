"""The wizard that builds an exon table, and its second page: the rules and the output directory."""

from dataclasses import replace
from pathlib import Path

from PySide6.QtWidgets import (
    QCheckBox,
    QFileDialog,
    QFormLayout,
    QFrame,
    QGroupBox,
    QHBoxLayout,
    QSpinBox,
    QVBoxLayout,
    QWidget,
    QWizard,
    QWizardPage,
)

from splicewood.app.window.controls import StatusLabel, format_sentence
from splicewood.app.window.exons.genes_page import GenesPage
from splicewood.app.window.exons.genetic_code_box import GeneticCodeBox
from splicewood.app.window.importing.file_row import FileRow
from splicewood.app.window.importing.root_box import RootBox
from splicewood.app.window.runner import Runner, confirm_stop, run_and_wait
from splicewood.app.window.table import Column, Table
from splicewood.errors import InputError, NamesError, SplicewoodError, TreeChoiceError, UnrootedTreeError
from splicewood.exons.output import format_coding_exceptions, format_extended_reads, format_table_size, write_exons
from splicewood.exons.pipeline import DEFAULT_RULES, build_exons
from splicewood.exons.rules import Rules
from splicewood.exons.table import BuiltTable
from splicewood.io.omissions import format_left_out, format_lost_genes
from splicewood.io.options import ReadOptions
from splicewood.text import format_names

BOOLEAN_RULES = {
    "utrs": "Untranslated regions",
    "non_coding": "Non-coding transcripts, and untranslated regions",
    "keep_incomplete": "Transcripts that seem to be cut short",
}
_INTEGER_RULES = {
    "max_tsl": ("Worst support level (TSL)", 1, 5),
    "min_intron": ("Shortest intron, in bases", 0, 1000),
    "min_orf": ("Shortest predicted ORF, in codons", 1, 1000),
}


class RulesPage(QWizardPage):
    """Rebuilds the table in the background after every edit."""

    def __init__(self, genes_page: GenesPage):
        super().__init__()
        self.setTitle("What goes into the table?")
        self.built_table: BuiltTable | None = None
        self.runner, self._genes_page = Runner(self), genes_page
        self.check_boxes = {name: QCheckBox(text) for name, text in BOOLEAN_RULES.items()}
        self.spin_boxes = {name: QSpinBox() for name in _INTEGER_RULES}
        self.root, self.status = RootBox(), StatusLabel()
        self.genetic_codes = GeneticCodeBox()
        self.drop_unmatched = QCheckBox("Leave out genes that are not in the tree")
        self.exclusion_table = Table(
            [
                Column("Left out", lambda row: row.transcript),
                Column("Gene", lambda row: row.gene),
                Column("Rule", lambda row: row.rule),
                Column("Reason", lambda row: row.reason),
            ]
        )
        self.exclusion_table.setFrameShape(QFrame.Shape.StyledPanel)
        self.output = FileRow("Choose a Folder for the Table", "A new folder", QFileDialog.FileMode.Directory)

        include_group, limits_group = QGroupBox("Also include"), QGroupBox("Limits")
        check_box_layout, form = QVBoxLayout(include_group), QFormLayout(limits_group)
        for box in self.check_boxes.values():
            check_box_layout.addWidget(box)
            box.clicked.connect(self._build_table)
        for name, spin_box in self.spin_boxes.items():
            spin_box.setKeyboardTracking(False)
            spin_box.setRange(*_INTEGER_RULES[name][1:])
            spin_box.setValue(getattr(DEFAULT_RULES, name))
            spin_box.valueChanged.connect(self._build_table)
            form.addRow(_INTEGER_RULES[name][0], spin_box)
        code_form = QFormLayout()
        code_form.addRow("Genetic code", self.genetic_codes)
        self.genetic_codes.edited.connect(self._build_table)
        groups, output_form = QHBoxLayout(), QFormLayout()
        groups.addWidget(include_group, 1)
        groups.addWidget(limits_group, 1)
        output_form.addRow("Save in", self.output)
        layout = QVBoxLayout(self)
        layout.addLayout(groups)
        layout.addLayout(code_form)
        for widget in self.root, self.drop_unmatched, self.status:
            layout.addWidget(widget)
        layout.addWidget(self.exclusion_table, 1)
        layout.addLayout(output_form)
        self.root.edited.connect(self._build_table)
        self.drop_unmatched.clicked.connect(self._build_table)
        self.runner.progressed.connect(lambda progress: self.status.set_status(f"{progress.stage}…", "muted"))

    def initializePage(self) -> None:
        self.root.reset_rooting()
        annotations = self._genes_page.annotations
        self.genetic_codes.set_species([gene.species for gene in annotations.genes] if annotations else [])
        self.drop_unmatched.setChecked(False)
        self.drop_unmatched.hide()
        if self.output.path is None:
            name = self._genes_page.annotations.name if self._genes_page.annotations else ""
            sibling_path = (
                self._genes_page.directory.path
                if name and self._genes_page.directory.path and self._genes_page.from_directory.isChecked()
                else self._genes_page.tree_path or Path.home() / "tree.nwk"
            )
            self.output.set_path(_find_unused_path(sibling_path.absolute().parent, f"{name or 'family'}-exons"))
        self._build_table()

    def cleanupPage(self) -> None:
        self.runner.discard_job()

    def isComplete(self) -> bool:
        return self.built_table is not None

    def validatePage(self) -> bool:
        built_table, directory = self.built_table, self.output.path
        try:
            if built_table is None or directory is None:
                raise InputError("choose the directory to save the table in")
            run_and_wait(self, "Saving", lambda job: write_exons(built_table, directory), cancellable=False)
        except SplicewoodError as error:
            self.status.set_status(format_sentence(error), "trouble")
            return False
        return True

    def _build_table(self) -> None:
        self.built_table, annotations, tree = None, self._genes_page.annotations, self._genes_page.tree_path
        self.runner.discard_job()
        self.completeChanged.emit()
        flags = {name: box.isChecked() for name, box in self.check_boxes.items()}
        rules = Rules(**flags, **{name: spin_box.value() for name, spin_box in self.spin_boxes.items()})  # type: ignore[arg-type]
        codes = self.genetic_codes
        rules = replace(rules, genetic_code=codes.default_code, species_genetic_codes=codes.species_codes)
        try:
            options = ReadOptions(drop_unmatched=self.drop_unmatched.isChecked(), **self.root.get_rooting())
        except InputError as error:
            self._show_error(error)
            return
        self.status.set_status("Aligning…", "muted")
        self.runner.start_job(
            lambda job: build_exons(annotations or (), tree, rules, options, job),
            self._on_table_built,
            self._show_error,
        )

    def _on_table_built(self, built_table: BuiltTable) -> None:
        self.built_table, tree = built_table, built_table.family.tree
        if not self.root.isEnabled():
            self.root.set_leaves([tree.names[leaf] for leaf in tree.leaves])
        source = self._genes_page.annotations.describe_source() if self._genes_page.annotations else ""
        text = f"Ready: {format_table_size(built_table)}, from {source}."
        text += f"\nLeft out {format_left_out(built_table.left_out)}."
        text += "".join(f"\n{note}" for note in built_table.family.notes)
        if built_table.extended_read_count:
            text += f"\nExtended {format_extended_reads(built_table)}."
        if built_table.coding_exceptions:
            text += f"\nKept {format_coding_exceptions(built_table)}."
        if lost_genes := built_table.family.lost_genes:
            text += f"\n{format_lost_genes(lost_genes)}."
        self.status.set_status(text, "trouble" if lost_genes else "good")
        self.exclusion_table.set_rows(built_table.left_out)
        for column in range(3):
            self.exclusion_table.resizeColumnToContents(column)
        self.completeChanged.emit()

    def _show_error(self, error: SplicewoodError) -> None:
        # The reader's messages name command-line options, so they are replaced.
        text = format_sentence(error)
        if isinstance(error, UnrootedTreeError):
            self.root.require_rooting(error.leaves, error.has_lengths)
            text = "The tree has no root that can be trusted. Choose one above."
        elif isinstance(error, TreeChoiceError):
            text = "The tree's file holds several trees. Go back, and choose a file that has one."
        elif isinstance(error, NamesError):
            self.drop_unmatched.setVisible(bool(error.report.matched))
            text = f"No leaf of the tree names {format_names(error.report.unmatched_genes)}."
        self.exclusion_table.set_rows([])
        self.status.set_status(text, "trouble")


def _find_unused_path(directory: Path, name: str) -> Path:
    path, number = directory / name, 1
    while path.exists():
        number += 1
        path = directory / f"{name}-{number}"
    return path


class ExonWizard(QWizard):
    """After acceptance, `rules.output.path` is the family directory."""

    def __init__(self, parent: QWidget, annotation_directory: Path | None):
        super().__init__(parent, wizardStyle=QWizard.WizardStyle.ClassicStyle)
        self.setWindowTitle("Build an Exon Table")
        self.setOption(QWizard.WizardOption.NoBackButtonOnStartPage)
        self.setButtonText(QWizard.WizardButton.FinishButton, "Save and Open")
        self.genes = GenesPage(annotation_directory)
        self.rules = RulesPage(self.genes)
        self.addPage(self.genes)
        self.addPage(self.rules)
        self.finished.connect(self.rules.runner.shut_down)
        self.resize(900, 620)

    def reject(self) -> None:
        if confirm_stop(self, [self.rules]):
            super().reject()
