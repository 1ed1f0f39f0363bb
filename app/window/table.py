"""A sortable table of read-only rows."""

import heapq
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, QSize, Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QAbstractItemView, QFrame, QTableView

from splicewood.app.window.controls import format_tooltip
from splicewood.text import escape_control_characters, make_natural_key

type Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
_ROOT_INDEX = QModelIndex()
_MEASURED_TEXT_COUNT, _MAX_COLUMN_WIDTH = 40, 480


class Column(NamedTuple):
    """A column: `value` maps a row to its sort key, and `text` formats that key."""

    title: str
    value: Callable[[Any], Any]
    text: Callable[[Any], str] = str
    swatch: Callable[[Any], str | None] | None = None  # maps a row to its colour


class _RowModel(QAbstractTableModel):
    def __init__(self, table: QTableView, columns: Sequence[Column]):
        super().__init__(table)
        self.columns = columns
        self.rows: list[Any] = []

    def rowCount(self, parent: Index = _ROOT_INDEX) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = _ROOT_INDEX) -> int:
        return 0 if parent.isValid() else len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> str | None:
        return (
            self.columns[section].title
            if (role, orientation) == (Role.DisplayRole, Qt.Orientation.Horizontal)
            else None
        )

    def data(self, index: Index, role: int = Role.DisplayRole) -> object:
        if role > Role.ToolTipRole:
            return None
        column, row = self.columns[index.column()], self.rows[index.row()]
        if role == Role.DecorationRole:
            return QColor(colour) if column.swatch and (colour := column.swatch(row)) else None
        text = escape_control_characters(column.text(column.value(row)))
        return format_tooltip(text) if role == Role.ToolTipRole else text

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        def get_sort_key(row: Any) -> Any:
            value = self.columns[column].value(row)
            return make_natural_key(value) if isinstance(value, str) else value

        self.beginResetModel()
        if column >= 0:
            self.rows.sort(key=get_sort_key, reverse=order == Qt.SortOrder.DescendingOrder)
        self.endResetModel()


class Table(QTableView):
    """A table that sorts on header clicks. `row_selected` is emitted with the row that the user selects."""

    row_selected = Signal(object)

    def __init__(self, columns: Sequence[Column]):
        super().__init__()
        self._model, self._suppress_signal = _RowModel(self, columns), False
        self._content_widths = [0] * len(columns)
        self.setModel(self._model)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setIconSize(QSize(9, 9))
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        header = self.horizontalHeader()
        header.setStretchLastSection(True)
        header.setHighlightSections(False)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.selectionModel().selectionChanged.connect(self._on_selection_changed)

    @property
    def rows(self) -> Sequence[Any]:
        """The rows in display order."""
        return self._model.rows

    def set_rows(self, rows: Sequence[Any]) -> None:
        """Replace the rows with `rows`, keeping the sort order."""
        header, metrics = self.horizontalHeader(), self.fontMetrics()
        self._model.rows = list(rows)
        self._model.sort(header.sortIndicatorSection(), header.sortIndicatorOrder())
        for index, column in enumerate(self._model.columns if rows else ()):
            texts = heapq.nlargest(_MEASURED_TEXT_COUNT, map(column.text, set(map(column.value, rows))), key=len)
            text_width = max(metrics.horizontalAdvance(escape_control_characters(text)) for text in texts) + 16 * bool(
                column.swatch
            )
            width = max(min(text_width, _MAX_COLUMN_WIDTH), metrics.size(0, column.title).width() + 6) + 12
            # Keep a user-set width until the content becomes wider.
            if width > self._content_widths[index]:
                self._content_widths[index] = width
                self.setColumnWidth(index, width)

    def select_matching_row(self, predicate: Callable[[Any], bool]) -> None:
        """Select a row that satisfies `predicate`, or clear the selection, without emitting `row_selected`."""
        selected_indices = [index.row() for index in self.selectionModel().selectedRows()]
        row_index = next(
            (row_index for row_index in (*selected_indices, *range(len(self.rows))) if predicate(self.rows[row_index])),
            None,
        )
        self._suppress_signal = True
        if row_index is None:
            self.clearSelection()
        elif row_index not in selected_indices:
            self.selectRow(row_index)
        self._suppress_signal = False

    def _on_selection_changed(self) -> None:
        for index in () if self._suppress_signal else self.selectionModel().selectedRows():
            self.row_selected.emit(self.rows[index.row()])
