"""The sortable, searchable table of the families of a run."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from PySide6.QtCore import QModelIndex, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit

from splicewood.app.window.appearance import Appearance
from splicewood.app.window.table import Column, Table
from splicewood.batch.ortholog_summary import OrthologFamilyRow
from splicewood.batch.summary import OK, FamilyRow
from splicewood.forests.evidence import format_cost

type AnyFamilyRow = FamilyRow | OrthologFamilyRow

_UNKNOWN = -1  # sorts below every count
_MAX_NAME_WIDTH = 190


def format_status(row: AnyFamilyRow) -> str:
    """Return the optimality or convergence status of `row`, or its error message."""
    if row.status != OK:
        error = row.status.removeprefix(row.source).lstrip("/\\:, ") if row.source else row.status
        return f"earlier result kept; {error}" if row.earlier_json else error
    other_tree = ", other tree" * (row.on_shared_tree is False)
    if isinstance(row, OrthologFamilyRow):
        return ("converged" if row.converged else f"chains disagree ({row.stopped})") + other_tree
    optimality = "optimal" if row.optimal else f"not proven{f' ({row.stopped})' if row.stopped else ''}"
    return optimality + ", forced link" * bool(row.forced_links) + other_tree


def _create_numeric_column(title: str, get_value: Callable[[Any], float | None]) -> Column:
    return Column(
        title,
        lambda row: _UNKNOWN if (value := get_value(row)) is None else value,
        lambda value: "" if value == _UNKNOWN else format_cost(value),
    )


def _get_symbols(row: AnyFamilyRow) -> str:
    return (row.symbols or "") if isinstance(row, OrthologFamilyRow) else ""


def _get_forest_count_key(row: FamilyRow) -> tuple[int, bool]:
    return row.solutions or 0, not row.complete


class FamilyTable(Table):
    """A click or Enter emits `opened`; the arrow keys only select. The parent adds `search` to its layout."""

    opened = Signal(object)

    def __init__(self, families: Sequence[AnyFamilyRow], is_probabilistic: bool, appearance: Appearance):
        def get_swatch_colour(row: AnyFamilyRow) -> str:
            is_established = row.optimal if isinstance(row, FamilyRow) else row.converged
            return appearance.theme.hues[1 if row.status != OK else 2 if is_established else 4]

        self._branch_events: Mapping[str, float] | None = None
        self._member_names: Mapping[str, str] = {}
        if is_probabilistic:
            model_columns = [
                _create_numeric_column("Groups", lambda row: row.groups),
                _create_numeric_column("Pairs ≥ 90%", lambda row: row.confident_pairs),
            ]
        else:
            model_columns = [
                _create_numeric_column("Cost", lambda row: row.cost),
                _create_numeric_column("Births", lambda row: row.births),
                _create_numeric_column("Deaths", lambda row: row.deaths),
                _create_numeric_column("Changes", lambda row: row.changes),
                Column(
                    "Forests", _get_forest_count_key, lambda value: f"{value[0]:,}{'+' * value[1]}" if value[0] else ""
                ),
            ]
        columns = [
            Column("Family", lambda row: row.family, swatch=get_swatch_colour),
            *[Column("Symbols", _get_symbols)] * any(map(_get_symbols, families)),
            _create_numeric_column("Genes", lambda row: row.genes),
            _create_numeric_column("Transcripts", lambda row: row.transcripts),
            *model_columns,
            _create_numeric_column("On the branch", lambda row: (self._branch_events or {}).get(row.family)),
            Column("Status", format_status),
        ]
        super().__init__(columns)
        self._branch_column = len(columns) - 2
        self.setColumnHidden(self._branch_column, True)
        self._families = families
        self.setAccessibleName("Families")
        self.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.search = QLineEdit(placeholderText="Find a family, symbol or status", clearButtonEnabled=True)
        self.search.setMaximumWidth(260)
        self.search.textChanged.connect(self._filter_rows)
        self.search.returnPressed.connect(lambda: self._open_row(self.model().index(0, 0)))
        self.clicked.connect(self._open_row)
        self.set_rows(families)
        longest_name = max((row.family for row in families), key=len, default="")
        self.setColumnWidth(0, min(max(self.fontMetrics().horizontalAdvance(longest_name) + 34, 70), _MAX_NAME_WIDTH))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._open_row(self.currentIndex())
        else:
            super().keyPressEvent(event)

    def set_member_names(self, names: Mapping[str, str]) -> None:
        """Let the search also match the start of a family's `names`, as `read_member_names` returns them."""
        self._member_names = names
        if self.search.text():
            self._filter_rows()

    def set_branch_events(self, events: Mapping[str, float] | None) -> None:
        """List only the families in `events`, by descending value. None lists all."""
        self._branch_events = events
        self.setColumnHidden(self._branch_column, events is None)
        self.sortByColumn(-1 if events is None else self._branch_column, Qt.SortOrder.DescendingOrder)
        self._filter_rows()

    def _filter_rows(self, *_: object) -> None:
        query, events = self.search.text().strip().casefold(), self._branch_events
        rows = [
            row
            for row in self._families
            if (events is None or row.family in events)
            and (
                query in f"{row.family}\n{_get_symbols(row)}\n{format_status(row)}".casefold()
                or f"\n{query}" in self._member_names.get(row.family, "")
            )
        ]
        self.set_rows(sorted(rows, key=lambda row: query not in f"{row.family} {_get_symbols(row)}".casefold().split()))

    def _open_row(self, index: QModelIndex) -> None:
        if index.isValid():
            self.opened.emit(self.rows[index.row()])
