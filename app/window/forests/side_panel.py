"""The panel beside the figure: details, tables and the figure's options, all linked to it."""

from typing import Any, NamedTuple

import numpy as np
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QSplitter, QTabWidget

from splicewood.app.window.appearance import Appearance
from splicewood.app.window.forests.canvas import Canvas
from splicewood.app.window.forests.curation import Curation
from splicewood.app.window.forests.figure_panel import FigurePanel
from splicewood.app.window.forests.inspector import Inspector
from splicewood.app.window.forests.isoform import format_differences, get_structure
from splicewood.app.window.forests.session import Session
from splicewood.app.window.table import Column, Table
from splicewood.forests.evidence import format_percent, format_probability
from splicewood.forests.tables import EventRow, OrthologRow, event_rows, ortholog_rows
from splicewood.layout.captions import MINUS
from splicewood.layout.emphasis import Target, find_target_lane
from splicewood.layout.figure import Figure
from splicewood.posterior.result import OrthologResult, Structure

_DEBOUNCE_MS = 60  # during rapid stepping, only the figure is updated
_MIN_LISTED_PROBABILITY, _MAX_LISTED_PREDICTIONS = 0.2, 200


class _Prediction(NamedTuple):
    """An isoform that a gene may have unannotated."""

    tree_index: int
    gene_index: int
    probability: float
    relative: int  # an annotated transcript of the same lineage
    structure: Structure


def _list_predictions(result: OrthologResult) -> list[_Prediction]:
    """Return the predictions whose exons differ from those of the gene's transcripts, the likeliest first."""
    probabilities = result.posterior.alive_probabilities
    predictions = [
        _Prediction(group, gene, probabilities.item(group, gene), result.trees[group].leaves.item(0), structure)
        for (group, gene), structure in result.posterior.predictions.items()
        if probabilities.item(group, gene) >= _MIN_LISTED_PROBABILITY
        and not result.evidence.is_annotated(gene, structure)
    ]
    return sorted(predictions, key=lambda row: -row.probability)[:_MAX_LISTED_PREDICTIONS]


class SidePanel(QTabWidget):
    """Updates only the current tab."""

    def __init__(self, session: Session, canvas: Canvas, curation: Curation, appearance: Appearance):
        super().__init__()
        self._session, self._canvas, self._appearance = session, canvas, appearance
        self._figure_by_table: dict[Table, Figure] = {}
        self._required_width = 0
        tree = Column("Tree", lambda row: row.tree or 0, lambda number: str(number or ""), self._get_row_colour)
        gene = Column("Gene", lambda row: row.gene)
        support = Column(
            "Share of\noptimal forests",
            lambda row: row.support or 0,
            lambda fraction: format_percent(fraction) if fraction else "",
        )
        source = Column("Source", lambda row: row.source or 0, lambda number: f"tree {number}" if number else "")
        forced = Column("Link", lambda row: "forced" if row.forced_link else "")
        self.inspector = Inspector()
        probability = Column(
            "Probability", lambda row: row.support or 0, lambda value: format_probability(value) if value else ""
        )
        self.events = Table([tree, Column("Event", _format_event), gene, support, source, forced, probability])
        name, birth_column = (
            Column("Transcript", lambda row: row.transcript),
            Column("Born in", lambda row: row.born_in),
        )
        self.orthologs = Table(
            [tree, gene, name, Column("Size", lambda row: row.size), support, source, forced, probability, birth_column]
        )
        self._support_column = {self.events: 3, self.orthologs: 4}  # then the source, the link and the probability
        self.unannotated = Table(
            [
                Column("Tree", lambda row: row.tree_index + 1),
                Column("Gene", lambda row: self._figure_by_table[self.unannotated].labels.genes[row.gene_index].text),
                Column("Probability", lambda row: row.probability, format_probability),
                Column("Exons", self._format_prediction),
            ]
        )
        self.unannotated.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.figure_options = FigurePanel(session, curation)
        tabs = {
            "Details": self.inspector,
            "Events": self.events,
            "Orthologs": self.orthologs,
            "Unannotated": self.unannotated,
            "Figure": self.figure_options,
        }
        for title, widget in tabs.items():
            self.addTab(widget, title)

        self._debounce_timer = QTimer(self, singleShot=True, interval=_DEBOUNCE_MS)
        self._debounce_timer.timeout.connect(self._update_current_tab)
        for signal in session.figure_changed, self.inspector.resized:
            signal.connect(self._debounce_timer.start)
        session.family_changed.connect(self._update_current_tab)  # the rows index the previous family
        for immediate_signal in session.selection_changed, appearance.changed, self.currentChanged:
            immediate_signal.connect(self._update_current_tab)
        self.inspector.target_selected.connect(canvas.navigate_to_target)
        self.figure_options.target_selected.connect(canvas.navigate_to_target)
        self.unannotated.row_selected.connect(lambda row: canvas.navigate_to_target(Target(row.relative)))
        session.state_changed.connect(self._update_tab_visibility)
        self._update_tab_visibility()
        self.setTabToolTip(self.indexOf(self.unannotated), "The isoforms that genes most probably have unannotated")
        self.events.row_selected.connect(self._navigate_to_event)
        self.orthologs.row_selected.connect(self._navigate_to_ortholog)

    def showEvent(self, event: QShowEvent) -> None:
        self._debounce_timer.start()

    def _update_tab_visibility(self) -> None:
        self.setTabVisible(self.indexOf(self.unannotated), self._session.state.is_probabilistic)

    def _format_prediction(self, row: _Prediction) -> str:
        figure = self._figure_by_table[self.unannotated]
        differences = format_differences(figure, get_structure(figure, row.relative), row.structure)
        return f"as {figure.labels.transcripts[row.relative]}: {differences}"

    def _get_row_colour(self, row: Any) -> str | None:
        if row.tree_index is None:
            return None
        figure = self._figure_by_table[self.events if isinstance(row, EventRow) else self.orthologs]
        leaf = figure.cache.result.trees[row.tree_index].leaves[0]
        colour_index = int(figure.lanes.colour_index[figure.lanes.transcript_lanes[leaf]])
        return figure.customise_theme(self._appearance.theme).palette[colour_index]

    def _update_current_tab(self) -> None:
        figure, selected, table = self._session.figure, self._session.selected, self.currentWidget()
        if figure is None or not self.isVisible():
            return
        if table is self.figure_options:
            self.figure_options.show_figure(figure, self._appearance.theme)
            return
        if not isinstance(table, Table):
            self.inspector.show_details(figure, selected, self._appearance.theme)
            return
        if table is self.unannotated:
            if self._figure_by_table.get(table) is not figure:
                self._figure_by_table[table], result = figure, figure.cache.result
                table.set_rows(_list_predictions(result) if isinstance(result, OrthologResult) else [])
            return
        if self._figure_by_table.get(table) is not figure:
            self._figure_by_table[table] = figure
            get_rows = event_rows if table is self.events else ortholog_rows
            table.set_rows(get_rows(figure.cache.result, figure.solution))
            result, column = figure.cache.result, self._support_column[table]
            table.setColumnHidden(column, not result.evidence.shows_support or result.evidence.is_probabilistic)
            table.setColumnHidden(column + 3, not result.evidence.is_probabilistic)
            table.setColumnHidden(column + 1, not result.evidence.has_sources)
            table.setColumnHidden(column + 2, not result.evidence.forced_links)
            if table is self.orthologs:
                self._fit_name_columns()
        target = selected or Target()
        lane = find_target_lane(figure.lanes, target)
        if lane is None and target.exon is not None:
            table.select_matching_row(lambda row: isinstance(row, EventRow) and row.exon_index == target.exon)
        elif lane is None:
            table.select_matching_row(lambda row: row.gene_index == target.gene)
        elif table is self.orthologs:
            table.select_matching_row(lambda row: row.transcript_index == target.transcript)
        else:
            number = int(figure.lanes.tree_index[lane]) + 1
            table.select_matching_row(lambda row: row.tree == number)

    def _fit_name_columns(self) -> None:
        """Widen the panel, to at most half of its splitter, until the gene and transcript columns are visible."""
        table, splitter = self.orthologs, self.parentWidget()
        width = sum(map(table.columnWidth, range(3))) + table.verticalScrollBar().sizeHint().width() + 4
        if isinstance(splitter, QSplitter) and width > self._required_width:
            self._required_width, total_width = width, sum(splitter.sizes())
            width = max(self.width(), min(width, total_width // 2))
            splitter.setSizes([total_width - width, width])

    def _navigate_to_ortholog(self, row: OrthologRow) -> None:
        self._canvas.navigate_to_target(Target(row.transcript_index))

    def _navigate_to_event(self, row: EventRow) -> None:
        if row.tree is None:
            self._canvas.navigate_to_target(Target(gene=row.gene_index, exon=row.exon_index))
            return
        figure = self._figure_by_table[self.events]
        gene = figure.cache.family.tree.parents[row.gene_index] if row.event == "death" else row.gene_index
        lane = int(figure.lanes.find_lanes(np.array([row.tree - 1]), np.array([gene]))[0])
        self._canvas.navigate_to_target(Target(figure.lanes.find_descendant_transcript(lane), gene))


def _format_event(row: EventRow) -> str:
    if row.event != "change":
        return f"gene {row.event}: {row.exon}" if row.exon else row.event
    change_text = (
        f"{row.before}→{row.after}"
        if row.before and row.after
        else f"+{row.after}"
        if row.after
        else f"{MINUS}{row.exon}"
    )
    return f"{change_text}{'' if row.certain else '?'}"
