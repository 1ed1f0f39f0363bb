"""The preview of the table, and the controls of its column mapping."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import (
    QAbstractItemView,
    QComboBox,
    QGridLayout,
    QGroupBox,
    QSpinBox,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
)

from splicewood.app.window.controls import create_label
from splicewood.errors import InputError
from splicewood.io.options import Columns
from splicewood.io.preview import TablePreview
from splicewood.text import escape_control_characters

_SHAPE_LABELS = {"list": "A row lists its exons", "long": "One row for each exon", "matrix": "One column for each exon"}
_ROLE_LABELS = {"gene": "Gene", "transcript": "Transcript", "exons": "Exons", "last": "Last exon", "rank": "Order"}
_ROLE_COLOURS = {"Gene": (0, 114, 178), "Transcript": (0, 158, 115), "Exons": (230, 159, 0), "Order": (204, 121, 167)}
_MAX_COLUMN_COUNT, _MAX_COLUMN_WIDTH, _MAX_CELL_LENGTH = 100, 240, 200


class ColumnsBox(QGroupBox):
    """Initialised with the mapping that the reader detected. `edited` is emitted only for user edits."""

    edited = Signal()

    def __init__(self) -> None:
        super().__init__("Columns")
        self._preview: TablePreview | None = None
        self._has_user_mapping = False  # whether the user has edited the mapping
        self.shape = QComboBox()
        for shape, text in _SHAPE_LABELS.items():
            self.shape.addItem(text, shape)
        self.header_line = QSpinBox(maximum=9999, prefix="line ")
        self.header_line.setSpecialValueText("none")
        self.roles = {role: QComboBox(placeholderText="Choose…", minimumContentsLength=8) for role in _ROLE_LABELS}
        self._labels = {role: create_label(title) for role, title in _ROLE_LABELS.items()}
        self.cells = QTableWidget()
        self.cells.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.cells.setWordWrap(False)
        self.cells.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.cells.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self.cells.horizontalHeader().setStretchLastSection(True)
        self.cells.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 7)

        form = QGridLayout()
        pairs = [(create_label("Layout"), self.shape), (create_label("Header"), self.header_line)]
        pairs += [(self._labels[role], box) for role, box in self.roles.items()]
        for index, (label, control) in enumerate(pairs):
            row, column = divmod(min(index, 5), 2)  # "last" and "rank" are never visible together, so they share a cell
            form.addWidget(label, row, 2 * column)
            form.addWidget(control, row, 2 * column + 1)
            form.setColumnStretch(2 * column + 1, 1)
        layout = QVBoxLayout(self)
        layout.addLayout(form)
        layout.addWidget(self.cells, 1)
        for box in self.shape, *self.roles.values():
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            box.activated.connect(self._on_edited)
        self.header_line.valueChanged.connect(self._on_edited)
        self.reset_mapping()

    def reset_mapping(self) -> None:
        """Clear the preview and the user's mapping."""
        self._has_user_mapping = False
        self.set_preview(None)

    def get_columns(self) -> Columns | None:
        """Return the user's mapping, or None if there is none. Raise `InputError` if it is incomplete."""
        return self._read_mapping() if self._has_user_mapping else None

    def set_preview(self, preview: TablePreview | None) -> None:
        """Show `preview`, keeping the user's mapping."""
        self._preview = preview
        if not self._has_user_mapping:
            detected = preview.columns if preview else None
            self.header_line.blockSignals(True)
            self.header_line.setValue(detected.header_line if detected else _find_header_line(preview))
            self.header_line.blockSignals(False)
            self.shape.setCurrentIndex(self.shape.findData(detected.shape if detected else "list"))
            order = -1 if detected is None or detected.rank is None else detected.rank
            selected_indices = (
                [detected.gene, detected.transcript, detected.exons[0], detected.exons[-1]] if detected else [-1] * 4
            )
            self._populate_role_boxes([*selected_indices, order + 1])
        self._update_controls()

    def _on_edited(self) -> None:
        self._has_user_mapping = True
        self._populate_role_boxes([box.currentIndex() for box in self.roles.values()])
        self._update_controls()
        self.edited.emit()

    def _populate_role_boxes(self, selected_indices: list[int]) -> None:
        rows = dict(self._preview.rows) if self._preview else {}
        header = rows.get(self.header_line.value(), ())
        column_count = max(map(len, rows.values()), default=0)
        names = [
            f"{column_index + 1}: {escape_control_characters(header[column_index][:40])}"
            if column_index < len(header)
            else f"column {column_index + 1}"
            for column_index in range(column_count)
        ]
        for (role, box), index in zip(self.roles.items(), selected_indices, strict=True):
            box.clear()
            box.addItems(["That of the rows", *names] if role == "rank" else names)
            box.setCurrentIndex(column_count - 1 if role == "last" and index < 0 else index)

    def _read_mapping(self) -> Columns:
        gene, transcript, first, last, rank = (box.currentIndex() for box in self.roles.values())
        shape = self.shape.currentData()
        if min(gene, transcript, first) < 0:
            raise InputError("choose the columns of the genes, the transcripts and the exons")
        exons = (
            [column_index for column_index in range(first, last + 1) if column_index not in (gene, transcript)]
            if shape == "matrix"
            else [first]
        )
        order = rank - 1 if shape == "long" and rank > 0 else None
        return Columns(shape, gene, transcript, tuple(exons), order, self.header_line.value())

    def _update_controls(self) -> None:
        preview, shape = self._preview, self.shape.currentData()
        self.setTitle(f"Columns: a {preview.fixed_layout} table" if preview and preview.fixed_layout else "Columns")
        self._labels["exons"].setText({"list": "Exons", "long": "Exon", "matrix": "First exon"}[shape])
        for role, visible in ("last", shape == "matrix"), ("rank", shape == "long"):
            self._labels[role].setVisible(visible)
            self.roles[role].setVisible(visible)
        for control in self.shape, self.header_line, *self.roles.values():
            control.setEnabled(preview is not None and not preview.fixed_layout)
        try:
            columns = self._read_mapping() if self._has_user_mapping else preview.columns if preview else None
        except InputError:
            columns = None
        self._fill_cells(columns)

    def _fill_cells(self, columns: Columns | None) -> None:
        rows = self._preview.rows if self._preview else ()
        roles: dict[int | None, str] = {}
        if columns:
            roles = {columns.gene: "Gene", columns.transcript: "Transcript", columns.rank: "Order"}
            roles |= dict.fromkeys(columns.exons, "Exons")
        column_count = min(max((len(cells) for _, cells in rows), default=0), _MAX_COLUMN_COUNT)
        table, bold = self.cells, self.font()
        bold.setBold(True)
        table.clear()
        table.setRowCount(len(rows))
        table.setColumnCount(column_count)
        table.setHorizontalHeaderLabels(
            [f"{column_index + 1} {roles.get(column_index, '')}" for column_index in range(column_count)]
        )
        table.setVerticalHeaderLabels([str(line) for line, _ in rows])
        for row, (line, cells) in enumerate(rows):
            for column, cell in enumerate(cells[:column_count]):
                item = QTableWidgetItem(escape_control_characters(cell[:_MAX_CELL_LENGTH]))
                if columns and line == columns.header_line:
                    item.setFont(bold)
                elif columns and line > columns.header_line and column in roles:
                    item.setBackground(QColor(*_ROLE_COLOURS[roles[column]], 30))
                table.setItem(row, column, item)
        table.resizeColumnsToContents()
        for column in range(column_count):
            table.setColumnWidth(column, min(table.columnWidth(column), _MAX_COLUMN_WIDTH))


def _find_header_line(preview: TablePreview | None) -> int:
    """Return the number of the first line with at least three non-empty cells, which skips a title."""
    rows = preview.rows if preview else ()
    return next((line for line, cells in rows if sum(map(bool, cells)) >= 3), 1)
