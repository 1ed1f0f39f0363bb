"""The base class of result pages: a status line, a plot and a table."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, ClassVar, cast

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import (
    QFrame,
    QHBoxLayout,
    QPushButton,
    QScrollArea,
    QSplitter,
    QStackedWidget,
    QVBoxLayout,
    QWidget,
)

from splicewood.app.figure.plot_canvas import Canvas
from splicewood.app.window.appearance import Appearance
from splicewood.app.window.controls import StatusLabel, create_label, format_sentence
from splicewood.app.window.dollo.session import Command, Session
from splicewood.app.window.table import Column, Table
from splicewood.dollo import schema, tables
from splicewood.dollo.descriptions import describe_units
from splicewood.dollo.tables import TableData
from splicewood.layout.marks import format_display_name

_MAX_NOTES = 4


class Page[DocumentT: schema.ResultDocument](QWidget):
    """Displays the latest result of `command`. Subclasses provide the status, the plot and the tables."""

    command: ClassVar[Command]
    label: ClassVar[str]  # the tab's title
    run_label: ClassVar[str]  # the run button's text
    placeholder_text: ClassVar[str]  # shown until there is a result

    def __init__(self, session: Session, appearance: Appearance):
        super().__init__()
        self.session, self._appearance = session, appearance
        self.canvas, self.table = Canvas(appearance.theme), Table([])
        self.run_button, self.status_label, self.warning_note = (
            QPushButton(self.run_label),
            create_label(wrap=True),
            StatusLabel(),
        )
        self.units_label = create_label("", "muted", wrap=True)
        self.run_button.setObjectName("primary")
        self.run_button.clicked.connect(lambda: session.run_command(self.command))
        self.header_layout = QHBoxLayout()
        self.header_layout.setSpacing(10)
        self.header_layout.addWidget(self.run_button)
        self.header_layout.addWidget(self.status_label, 1)
        self._placeholder = create_label(self.placeholder_text, "muted", wrap=True)
        self._placeholder.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._splitter = QSplitter(Qt.Orientation.Vertical, handleWidth=1, childrenCollapsible=False)
        scroll_area = QScrollArea(widgetResizable=True)
        scroll_area.setFrameShape(QFrame.Shape.NoFrame)
        scroll_area.setWidget(self.canvas.widget)
        self._splitter.addWidget(scroll_area)
        self._splitter.addWidget(self.table)
        self._splitter.setSizes([620, 380])
        self._stack = QStackedWidget()
        self._stack.addWidget(self._placeholder)
        self._stack.addWidget(self._splitter)
        top_layout = QVBoxLayout()
        top_layout.setContentsMargins(12, 10, 12, 10)
        top_layout.setSpacing(6)
        top_layout.addLayout(self.header_layout)
        top_layout.addWidget(self.units_label)
        top_layout.addWidget(self.warning_note)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addLayout(top_layout)
        layout.addWidget(self._stack, 1)
        self._header: Sequence[str] = ()
        self._displayed_state: object = None  # the state that the plot and the table display
        for signal in session.results_changed, session.state_changed, appearance.changed:
            signal.connect(self.update_widgets)

    @property
    def has_result(self) -> bool:
        """Whether there is a result to display."""
        return self.command in self.session.results

    @property
    def document(self) -> DocumentT:
        """The latest result of `command`. Requires `has_result`."""
        return cast(DocumentT, self.session.results[self.command])

    def describe_status(self) -> str:
        """Return a one-line status of the result."""
        raise NotImplementedError

    def describe_units(self) -> str:
        """Describe the units of the result."""
        return describe_units(self.document)

    def make_plotter(self) -> Callable[[Canvas], None]:
        """Return a function that draws the result on a canvas."""
        raise NotImplementedError

    def format_table(self) -> TableData:
        """Return the table to display, with rounded values."""
        raise NotImplementedError

    def build_plot_data(self) -> TableData:
        """Return the data of the plot, at full precision."""
        raise NotImplementedError

    def build_export_table(self) -> TableData:
        """Return the table to export, at full precision."""
        return self.build_plot_data()

    def showEvent(self, event: QShowEvent) -> None:
        self.update_widgets()

    def update_widgets(self) -> None:
        """Update the widgets from the session. A hidden page is updated when it is next shown."""
        if not self.isVisible():
            return
        document, is_running = self.document if self.has_result else None, self.session.running_command == self.command
        self.status_label.setText(
            "Running…" if is_running else format_sentence(self.describe_status()) if document else ""
        )
        self.units_label.setText(format_sentence(self.describe_units()) if document else "")
        self.units_label.setVisible(bool(document))
        notes = tables.collect_notes(document) if document and not is_running else []
        if len(notes) > _MAX_NOTES:
            notes[_MAX_NOTES - 1 :] = [f"And {len(notes) - _MAX_NOTES + 1} more notes, which the exported result has."]
        if document and not is_running and not self.session.is_current(self.command):
            notes.insert(
                0, f"This result is for other settings or trees. Press {self.run_label} to bring it up to date."
            )
        self.warning_note.set_status("\n".join(notes), "trouble")
        self.warning_note.setVisible(bool(notes))
        self._stack.setCurrentWidget(self._splitter if document or self._is_live() else self._placeholder)
        if (
            document
            and not self._is_live()
            and self._displayed_state != (state := (document, self._appearance.theme, self._get_view_state()))
        ):
            self._displayed_state = state
            self.draw_plot(self.make_plotter())
            self._fill_table(self.format_table())

    def draw_plot(self, plot: Callable[[Canvas], None]) -> None:
        """Clear the canvas, and call `plot` on it."""
        self._stack.setCurrentWidget(self._splitter)
        self.canvas.clear(self._appearance.theme)
        plot(self.canvas)

    def _get_view_state(self) -> object:
        """Return the state, other than the document and the theme, that the plot depends on."""
        return None

    def _is_live(self) -> bool:
        """Return whether the page displays a running analysis instead of the result."""
        return False

    def _on_row_selected(self, row: Sequence[str]) -> None:
        """Handle the selection of `row` in the table."""

    def _fill_table(self, table_data: TableData) -> None:
        if table_data.header != self._header:
            self._header, old_table = table_data.header, self.table
            columns = [
                Column(format_display_name(title), partial(_get_sort_key, column_index), itemgetter(2))
                for column_index, title in enumerate(table_data.header)
            ]
            self.table = Table(columns)
            self.table.row_selected.connect(self._on_row_selected)
            self._splitter.replaceWidget(1, self.table)
            old_table.deleteLater()
        rows = list(map(tuple, table_data.rows))
        if set(rows) != set(self.table.rows):  # refilling clears the selection
            self.table.set_rows(rows)
            for column_index in range(len(table_data.header) - 1):
                self.table.resizeColumnToContents(column_index)
                self.table.setColumnWidth(column_index, self.table.columnWidth(column_index) + 12)


type AnyPage = Page[Any]


def _get_sort_key(column_index: int, row: Sequence[str]) -> tuple[bool, float, str]:
    """Return the sort key of `row[column_index]`. A cell that starts with a number sorts numerically."""
    try:
        return False, float(row[column_index].partition(" ")[0].replace(",", "")), row[column_index]
    except ValueError:
        return True, 0, row[column_index]
