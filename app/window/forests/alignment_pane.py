"""The pane below the figure that shows the alignment of the selected isoforms."""

from collections.abc import Mapping, Sequence

import numpy as np
from PySide6.QtWidgets import QComboBox, QPushButton, QVBoxLayout, QWidget

from splicewood.app.window.appearance import Appearance
from splicewood.app.window.controls import (
    create_label,
    create_spacer,
    create_tool_bar,
    format_sentence,
    format_tooltip,
    prompt_save_path,
    show_error_dialog,
)
from splicewood.app.window.forests.alignment_view import AlignmentView
from splicewood.app.window.forests.session import Session
from splicewood.app.window.runner import run_and_wait
from splicewood.errors import SplicewoodError
from splicewood.io.atomic import write_text
from splicewood.io.exon_evidence import AlignedExon, has_alignments, read_alignments
from splicewood.jobs import Job
from splicewood.layout.emphasis import Target
from splicewood.layout.figure import Figure
from splicewood.layout.isoform_alignment import IsoformAlignment, align_isoforms
from splicewood.text import format_count

_FOLLOW_SELECTION, _ADD_CLICKED, _SHOW_ALL = _SCOPES = "Follow the selection", "Clicked isoforms", "All isoforms"


class AlignmentPane(QWidget):
    """Opens when an exon column is clicked. After Close, only a click on an exon's name reopens it."""

    def __init__(self, session: Session, appearance: Appearance):
        super().__init__()
        self._session, self._closed_by_user, self._is_updating = session, False, False
        self._alignments: Mapping[str, Sequence[AlignedExon]] = {}
        self._clicked_transcripts: dict[int, None] = {}
        self._target = Target()
        self.view = AlignmentView(appearance)
        self.scope, self.alphabet, self.exon = QComboBox(), QComboBox(), QComboBox(placeholderText="Go to exon")
        self.scope.addItems(_SCOPES)
        self.scope.setToolTip("The selection shows an isoform's lineage, or the isoforms of a gene, clade or exon")
        self.alphabet.addItems(["Protein", "Bases"])
        self.summary_label = create_label(style="muted")
        self.summary_label.setMargin(4)
        self.summary_label.setSizePolicy(create_spacer().sizePolicy())
        self.summary_label.setMinimumWidth(1)
        self.export_button, close_button = QPushButton("Export FASTA…"), QPushButton("Close")
        bar = create_tool_bar("bottom")
        for widget in self.scope, self.alphabet, self.exon, self.summary_label, self.export_button, close_button:
            bar.addWidget(widget)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(bar)
        layout.addWidget(self.view)
        self.hide()
        close_button.clicked.connect(self._close_pane)
        self.export_button.clicked.connect(self._export_fasta)
        self.scope.activated.connect(self._on_scope_changed)
        self.alphabet.activated.connect(self._update_alignment)
        self.exon.activated.connect(lambda: self.view.scroll_to(None, self.exon.currentData()))
        if has_alignments(session.family):
            session.selection_changed.connect(self._on_selection_changed)
            session.figure_changed.connect(self._on_figure_changed)

    def open_pane(self) -> None:
        """Show the alignment of the selection, or of all isoforms if nothing is selected."""
        self._closed_by_user, self._target = False, self._session.selected or Target()
        if self._target.transcript is not None:
            self._clicked_transcripts[self._target.transcript] = None
        self.show()
        self._update_alignment()

    def _close_pane(self) -> None:
        self._closed_by_user = True
        self.hide()

    def _on_selection_changed(self) -> None:
        if not (target := self._session.selected):
            return
        is_exon_click = target.exon is not None and (not self._closed_by_user or target == Target(exon=target.exon))
        if is_exon_click or not self.isHidden():
            self.open_pane()

    def _on_figure_changed(self) -> None:
        if not self.isHidden() and not self._session.is_provisional:
            self._update_alignment()

    def _on_scope_changed(self) -> None:
        self._clicked_transcripts.clear()
        self.open_pane()

    def _list_transcripts(self, figure: Figure) -> list[int]:
        """Return the transcripts to align, in the order of the figure's rows."""
        family, lanes, target, scope = figure.cache.family, figure.lanes, self._target, self.scope.currentText()
        if scope == _ADD_CLICKED:
            return list(self._clicked_transcripts)
        indices = np.argsort(lanes.transcript_lanes).tolist()
        if scope == _SHOW_ALL:
            return list(indices)
        if target.transcript is not None:
            trees = lanes.tree_index[lanes.transcript_lanes]
            return [index for index in indices if trees[index] == trees[target.transcript]]
        if (first_leaf := target.gene) is not None and target.gene is not None:
            while family.tree.children[first_leaf]:
                first_leaf = family.tree.children[first_leaf][0]
            return [index for index in indices if first_leaf <= family.transcripts[index].gene <= target.gene]
        return [index for index in indices if target.exon is None or target.exon in family.transcripts[index].exons]

    def _update_alignment(self) -> None:
        figure = self._session.figure
        if self._is_updating or not figure:
            return
        family, transcripts = figure.cache.family, self._list_transcripts(figure)
        as_protein = self.alphabet.currentIndex() == 0

        def build_alignment(job: Job) -> IsoformAlignment:
            self._alignments = self._alignments or read_alignments(family)
            return align_isoforms(figure.labels.coordinates, self._alignments, transcripts, as_protein)

        alignment, message = None, "Click isoforms in the figure to add them."
        self._is_updating = True  # run_and_wait processes signals
        try:
            alignment = run_and_wait(self, "Aligning", build_alignment, False) if transcripts else None
        except SplicewoodError as error:
            message = format_sentence(error)
        finally:
            self._is_updating = False
        self.view.set_alignment(alignment, figure.labels)
        self.export_button.setEnabled(alignment is not None)
        self.exon.clear()
        if alignment:
            for block in alignment.blocks:
                self.exon.addItem(f"Exon {figure.labels.exons[block.exon]}", block.exon)
            self.exon.setCurrentIndex(self.exon.findData(self._target.exon))
            message = (
                f"{format_count(len(transcripts), 'isoform')}, {format_count(alignment.symbols.shape[1], 'column')}"
            )
            if self._target.exon is not None and self.exon.currentIndex() < 0:
                message += f"; exon {figure.labels.exons[self._target.exon]} has no column here"
        self.summary_label.setText(message)
        self.summary_label.setToolTip(format_tooltip(message))
        self.view.scroll_to(self._target.transcript, self._target.exon)

    def _export_fasta(self) -> None:
        alignment, stem = self.view.alignment, f"{self._session.family.name}-alignment"
        try:
            if alignment and (path := prompt_save_path(self, "Export Alignment", stem, ".fasta", "Aligned FASTA")):
                write_text(path, alignment.generate_fasta(), alignment.family.paths)
        except SplicewoodError as error:
            show_error_dialog(self, "The alignment was not exported", error)
