"""The first page of the exon wizard: the locations of the genes' files and the gene tree."""

from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QHeaderView,
    QPushButton,
    QRadioButton,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
    QWizardPage,
)

from splicewood.app.window.controls import StatusLabel, create_label, format_sentence, format_tooltip, prompt_open_paths
from splicewood.app.window.importing.file_row import FileRow
from splicewood.app.window.runner import run_and_wait
from splicewood.errors import InputError, SplicewoodError, StoppedError
from splicewood.exons.gene_list import ListedGene, read_gene_list
from splicewood.exons.sources import Annotations, read_annotations, read_sequence_files
from splicewood.io.directories import find_tree_file
from splicewood.io.files import InputFile
from splicewood.io.options import DEFAULT_OPTIONS
from splicewood.jobs import Job
from splicewood.text import format_items

_COLUMNS = ("Species", "Gene (ID or symbol)", "Annotation (GTF, GFF3)", "Genome (FASTA)", "Name (optional)")
_FILE_COLUMNS = {2: "annotation", 3: "genome"}
_PATH_ROLE = Qt.ItemDataRole.UserRole


class GeneTable(QTableWidget):
    """One row per gene, with editable names and file selectors."""

    def __init__(self) -> None:
        super().__init__(0, len(_COLUMNS))
        self.setHorizontalHeaderLabels(_COLUMNS)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setWordWrap(False)
        self.cellActivated.connect(self._browse_for_file)
        self.add_row()

    def add_row(self, gene: ListedGene | None = None) -> None:
        """Append a row for `gene`, or an empty row."""
        row = self.rowCount()
        self.insertRow(row)
        genome = gene.genome if gene and gene.genome != gene.annotation else None
        values = (gene.species, gene.gene, gene.annotation, genome, gene.name) if gene else ("", "", None, None, "")
        for column, value in enumerate(values):
            self._set_cell(row, column, value)

    def get_genes(self, needs_genome: bool = True) -> list[ListedGene]:
        """Return the genes of the non-empty rows. Raise `InputError` if there is none, or a row is incomplete."""
        genes = []
        for row in range(self.rowCount()):
            items = [self.item(row, column) or QTableWidgetItem() for column in range(len(_COLUMNS))]
            cells = [
                (item.data(_PATH_ROLE) or "") if column_index in _FILE_COLUMNS else item.text().strip()
                for column_index, item in enumerate(items)
            ]
            if not needs_genome:
                cells[3] = cells[3] or cells[2]  # as read_gene_list marks a missing genome
            for column, field_name in {1: "gene", **_FILE_COLUMNS}.items() if any(cells) else ():
                if not cells[column]:
                    raise InputError(f"row {row + 1} has no {field_name}")
            if any(cells):
                genes.append(ListedGene(cells[0], cells[1], Path(cells[2]), Path(cells[3]), cells[4]))
        if not genes:
            raise InputError("fill in a row for each gene, or load a list")
        return genes

    def _set_cell(self, row: int, column: int, value: str | Path | None) -> None:
        item = QTableWidgetItem(value if isinstance(value, str) else value.name if value else "Double-click to choose…")
        if column in _FILE_COLUMNS:
            item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsEditable)
            if value:
                item.setData(_PATH_ROLE, str(value))
                item.setToolTip(format_tooltip(str(value)))
            else:
                item.setForeground(self.palette().placeholderText())
        self.setItem(row, column, item)

    def _browse_for_file(self, row: int, column: int) -> None:
        if column in _FILE_COLUMNS:
            for path in _prompt_for_file(self, f"Choose the {_FILE_COLUMNS[column].title()}"):
                self._set_cell(row, column, path)


class GenesPage(QWizardPage):
    """Next reads the files, and does not advance if reading fails."""

    def __init__(self, directory: Path | None):
        super().__init__()
        self.setTitle("Where are the family's genes?")
        self.annotations: Annotations | None = None
        self.tree_path: Path | None = None
        self._loaded_source: object = None
        self.from_directory = QRadioButton("In a folder: with genes.tsv, transcripts, coordinates or Ensembl's data")
        self.from_sequences = QRadioButton("In transcript sequences alone: a FASTA file for each gene, named after it")
        self.from_coordinates = QRadioButton("In a table of exon coordinates on one shared reference")
        self.sequence_paths: list[Path] = []
        self.sequence_label = create_label("No files chosen", "muted")
        self.coordinates = FileRow("Choose the Table", "Columns: species, transcript, start, end, strand")
        self.clusters = FileRow("Choose the Exon Clusters", "Optional: EX_clusters.tab. Genomes are then optional too")
        self.from_files = QRadioButton("In an annotation and a genome for each species")
        self.directory = FileRow("Choose the Folder", "", QFileDialog.FileMode.Directory)
        self.tree = FileRow("Choose the Gene Tree", "Newick, NHX or NEXUS; by default the folder's, or inferred")
        self.table, self.status = GeneTable(), StatusLabel()
        buttons = QHBoxLayout()
        for text, slot in (
            ("Add Gene", self.table.add_row),
            ("Remove Gene", self._remove_selected_rows),
            ("Load List…", self._load_gene_list),
        ):
            buttons.addWidget(button := QPushButton(text, autoDefault=False))
            button.clicked.connect(lambda _, slot=slot: slot())
        buttons.addSpacing(12)
        buttons.addWidget(create_label("ExOrthist clusters", "muted"))
        buttons.addWidget(self.clusters, 1)
        sequences_widget = QWidget()
        sequences_layout = QHBoxLayout(sequences_widget)
        sequences_layout.setContentsMargins(22, 0, 0, 6)
        sequences_layout.addWidget(self.sequence_label, 1)
        sequences_layout.addWidget(button := QPushButton("Choose FASTA Files…", autoDefault=False))
        button.clicked.connect(self._choose_sequence_files)
        self.coordinates.setContentsMargins(22, 0, 0, 6)
        files_widget = QWidget()
        files_layout = QVBoxLayout(files_widget)
        files_layout.setContentsMargins(22, 0, 0, 6)
        files_layout.addWidget(self.table)
        files_layout.addLayout(buttons)
        self.directory.setContentsMargins(22, 0, 0, 6)
        form = QFormLayout()
        form.addRow("Gene tree", self.tree)
        form.addRow("", create_label("Its leaves may name genes, transcripts, proteins or species.", "muted"))
        layout = QVBoxLayout(self)
        for radio_button, widget in (
            (self.from_directory, self.directory),
            (self.from_files, files_widget),
            (self.from_sequences, sequences_widget),
            (self.from_coordinates, self.coordinates),
        ):
            layout.addWidget(radio_button)
            layout.addWidget(widget, int(widget is files_widget))
            widget.setEnabled(False)
            radio_button.toggled.connect(widget.setEnabled)
        layout.addLayout(form)
        layout.addWidget(self.status)
        self.from_directory.setChecked(True)
        self.directory.set_path(directory)
        self.status.hide()

    def validatePage(self) -> bool:
        try:
            self._read_source()
        except SplicewoodError as error:
            self._show_error(error)
            return False
        self.tree_path = self.tree.path or (self.annotations.tree if self.annotations else None)
        self.status.hide()
        return True

    def _read_source(self) -> None:
        """Set `annotations` from the selected source, unless that has not changed."""
        clusters = self.clusters.path if self.from_files.isChecked() else None
        sequence_paths = list(self.sequence_paths) if self.from_sequences.isChecked() else []
        source: Path | list[ListedGene] | None
        if self.from_files.isChecked():
            source, source_name = self.table.get_genes(needs_genome=clusters is None), ""
        elif self.from_sequences.isChecked():
            source, source_name = sequence_paths[0].parent if sequence_paths else None, "FASTA files"
        elif self.from_coordinates.isChecked():
            source, source_name = self.coordinates.path, "table"
        else:
            source, source_name = self.directory.path, "directory"
        if source is None:
            raise InputError(f"choose the {source_name}")

        def read_source(job: Job) -> Annotations:
            if sequence_paths:
                annotations = read_sequence_files(sequence_paths, DEFAULT_OPTIONS, job)
                return replace(annotations, tree=find_tree_file(sequence_paths[0].parent))
            return read_annotations(source, DEFAULT_OPTIONS, job, clusters=clusters)

        if self.annotations is None or (source, sequence_paths, clusters) != self._loaded_source:
            self.annotations = run_and_wait(self, "Reading", read_source)
            self._loaded_source = source, sequence_paths, clusters

    def _choose_sequence_files(self) -> None:
        mode = QFileDialog.FileMode.ExistingFiles
        if paths := prompt_open_paths(self, "Choose a FASTA File for Each Gene", ["All files (*)"], mode):
            self.sequence_paths = paths
            self.sequence_label.setText(format_items([path.name for path in paths], 4))

    def _show_error(self, error: SplicewoodError) -> None:
        self.status.set_status(format_sentence(error), "trouble")
        self.status.setVisible(not isinstance(error, StoppedError))

    def _remove_selected_rows(self) -> None:
        for row in sorted({index.row() for index in self.table.selectedIndexes()}, reverse=True):
            self.table.removeRow(row)

    def _load_gene_list(self) -> None:
        for path in _prompt_for_file(self, "Choose the List of Genes"):
            try:
                genes = read_gene_list(InputFile(path), needs_genome=False)
            except SplicewoodError as error:
                self._show_error(error)
                return
            self.status.hide()
            self.table.setRowCount(0)
            for gene in genes:
                self.table.add_row(gene)


def _prompt_for_file(parent: QWidget, title: str) -> list[Path]:
    return prompt_open_paths(parent, title, ["All files (*)"], QFileDialog.FileMode.ExistingFile)
