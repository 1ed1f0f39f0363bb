"""The scrolling view of an isoform alignment. Only the visible cells are painted."""

from bisect import bisect_right

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QRect, Qt
from PySide6.QtGui import QColor, QFont, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QAbstractScrollArea, QApplication, QFrame, QToolTip

from splicewood.app.window.appearance import Appearance
from splicewood.app.window.controls import format_tooltip
from splicewood.layout.isoform_alignment import GAP_CODE, IsoformAlignment
from splicewood.layout.labels import Labels
from splicewood.layout.rich_text import RichText, join_rich_texts
from splicewood.layout.theme import mix_colours

# Clustal X's residue classes, and the usual colours of bases.
_RESIDUE_CLASSES = {
    **{"AILMFWVC": "#80a0f0", "KR": "#f01505", "DE": "#c048c0", "NQST": "#15c015"},
    **{"G": "#f09048", "P": "#c0c000", "HY": "#15a4a4"},
}
_RESIDUE_COLOURS = {ord(symbol): colour for symbols, colour in _RESIDUE_CLASSES.items() for symbol in symbols}
_BASE_COLOURS = dict(zip(b"ACGT", ("#15c015", "#f0a030", "#f01505", "#3c88ee"), strict=True))
_CENTRE, _LEFT = Qt.AlignmentFlag.AlignCenter, Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignLeft
_RIGHT = Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight
_MARGIN, _TICK_INTERVAL, _HEADER_ROW_COUNT = 8, 10, 2


class AlignmentView(QAbstractScrollArea):
    """Rows of symbols under exon names and the genomic coordinates of `current_row`, above a conservation track.

    A symbol that differs from its column's consensus is bold and has no fill. A bar in a row is an intron.
    """

    def __init__(self, appearance: Appearance):
        super().__init__()
        self._appearance = appearance
        self.alignment: IsoformAlignment | None = None
        self.current_row, self.current_exon = 0, -1
        self._row_labels: list[RichText] = []
        self._exon_labels: list[str] = []
        self._row_height = self.fontMetrics().height() + 2
        self._cell_width, self._label_width = self.fontMetrics().horizontalAdvance("W") + 1, 0
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setAccessibleName("Alignment")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        appearance.changed.connect(self.viewport().update)

    def set_alignment(self, alignment: IsoformAlignment | None, labels: Labels) -> None:
        """Show `alignment`, with the names in `labels`."""
        self.alignment, self._exon_labels = alignment, labels.exons
        self._row_labels = [
            join_rich_texts([labels.genes[labels.family.transcripts[index].gene], "  ", labels.transcripts[index]])
            for index in (alignment.transcripts if alignment else ())
        ]
        texts = sorted((label.text for label in self._row_labels), key=len)[-10:]
        self._label_width = min(max([150, *map(self.fontMetrics().horizontalAdvance, texts)]), 360) + 3 * _MARGIN
        self.current_row = 0
        self._update_scroll_bars()

    def scroll_to(self, transcript: int | None, exon: int | None) -> None:
        """Make `transcript` the current row and highlight `exon`, and bring both into view."""
        self.current_exon = -1 if exon is None else exon
        if self.alignment and transcript is not None and transcript in self.alignment.transcripts:
            self.current_row = self.alignment.transcripts.index(transcript)
            bar = self.verticalScrollBar()
            bar.setValue(min(max(bar.value(), self.current_row - bar.pageStep() + 1), self.current_row))
        for block in self.alignment.blocks if self.alignment else ():
            if block.exon == exon:
                padding = max((self.horizontalScrollBar().pageStep() - block.stop + block.start) // 2, 2)
                self.horizontalScrollBar().setValue(block.start - padding)
        self.viewport().update()

    def describe_cell(self, row: int, column: int) -> list[str]:
        """Return the tooltip lines of the cell at `row` and `column`; a negative `column` is the row's label."""
        assert self.alignment
        alignment = self.alignment
        metadata = alignment.family.list_metadata(alignment.transcripts[row])[0]
        lines = [self._row_labels[row].text, f"{metadata.gene} {metadata.transcript}"]
        if not 0 <= column < alignment.symbols.shape[1]:
            return lines
        block = alignment.blocks[bisect_right(alignment.blocks, column, key=lambda block: block.start) - 1]
        symbols = alignment.symbols[row, : column + 1]
        symbol = "gap" if symbols[-1] == GAP_CODE else f"{chr(symbols[-1])}{np.count_nonzero(symbols != GAP_CODE)}"
        lines.append(f"Exon {self._exon_labels[block.exon]}: {symbol}")
        if position := alignment.positions[row, column]:
            location = f"{metadata.sequence_id}:{position:,} ({metadata.strand})".removeprefix(":")
            lines.append(location + ", the codon's middle base" * alignment.is_protein)
        return lines

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_scroll_bars()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.verticalScrollBar().maximum():
            super().wheelEvent(event)
        else:
            QApplication.sendEvent(self.horizontalScrollBar(), event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if cell := self._find_cell(event.position().toPoint()):
            self.current_row = cell[0]
            self.viewport().update()

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            cell = self._find_cell(event.pos())
            QToolTip.showText(event.globalPos(), format_tooltip(*self.describe_cell(*cell)) if cell else "", self)
            return True
        return super().viewportEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), QColor(self._appearance.theme.background))
            if not self.alignment:
                return
            row_count, column_count = self.alignment.symbols.shape
            vertical, horizontal = self.verticalScrollBar(), self.horizontalScrollBar()
            rows = range(vertical.value(), min(vertical.value() + vertical.pageStep(), row_count))
            columns = range(horizontal.value(), min(horizontal.value() + horizontal.pageStep() + 1, column_count))
            self._paint_labels(painter, self.alignment, rows)
            painter.setClipRect(self.viewport().rect().adjusted(self._label_width, 0, 0, 0))
            self._paint_cells(painter, self.alignment, rows, columns)
            self._paint_header(painter, self.alignment, len(rows), columns)

    def _update_scroll_bars(self) -> None:
        row_count, column_count = self.alignment.symbols.shape if self.alignment else (0, 0)
        size = self.viewport().size()
        for bar, count, page_step in (
            (self.verticalScrollBar(), row_count, size.height() // self._row_height - _HEADER_ROW_COUNT - 1),
            (self.horizontalScrollBar(), column_count, (size.width() - self._label_width) // self._cell_width),
        ):
            bar.setPageStep(max(page_step, 1))
            bar.setRange(0, max(count - bar.pageStep(), 0))
        self.viewport().update()

    def _find_cell(self, point: QPoint) -> tuple[int, int] | None:
        vertical, line = self.verticalScrollBar(), point.y() // self._row_height - _HEADER_ROW_COUNT
        if not 0 <= line < min(vertical.pageStep(), len(self._row_labels) - vertical.value()):
            return None
        offset = (point.x() - self._label_width) // self._cell_width
        return vertical.value() + line, -1 if offset < 0 else self.horizontalScrollBar().value() + offset

    def _get_cell_rect(self, line: int, column: int, column_count: int = 1) -> QRect:
        x = self._label_width + (column - self.horizontalScrollBar().value()) * self._cell_width
        return QRect(x, line * self._row_height, column_count * self._cell_width, self._row_height)

    def _paint_labels(self, painter: QPainter, alignment: IsoformAlignment, rows: range) -> None:
        theme, width, height = self._appearance.theme, self._label_width - _MARGIN, self._row_height
        painter.setClipRect(0, 0, width, self.viewport().height())
        painter.setPen(QColor(theme.foreground))
        for line, row in enumerate(rows, _HEADER_ROW_COUNT):
            rect = QRect(0, line * height, width, height)
            if row == self.current_row:
                painter.fillRect(rect, QColor(theme.focus))
            rect.setLeft(_MARGIN)
            for text, is_italic in self._row_labels[row].iterate_spans():
                font = QFont(self.font())
                font.setItalic(is_italic)
                painter.setFont(font)
                painter.drawText(rect, _LEFT, text)
                rect.setLeft(rect.left() + painter.fontMetrics().horizontalAdvance(text))
        painter.setFont(self.font())
        painter.setPen(QColor(theme.muted))
        metadata = alignment.family.list_metadata(alignment.transcripts[self.current_row])[0]
        has_positions = alignment.positions[self.current_row].any()
        ruler = f"Position on {metadata.sequence_id or 'the genome'} ({metadata.strand})" if has_positions else "Column"
        for line, text in (0, "Exon"), (1, ruler), (_HEADER_ROW_COUNT + len(rows), "Conservation"):
            elided_text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, width - _MARGIN)
            painter.drawText(QRect(0, line * height, width, height), _RIGHT, elided_text)

    def _paint_cells(self, painter: QPainter, alignment: IsoformAlignment, rows: range, columns: range) -> None:
        theme, window = self._appearance.theme, slice(columns.start, columns.stop)
        colours = _RESIDUE_COLOURS if alignment.is_protein else _BASE_COLOURS
        fills = {code: QColor(mix_colours(colour, theme.background, 0.55)) for code, colour in colours.items()}
        consensus, conservation = alignment.compute_consensus(window)
        foreground, separator, bold_font = QColor(theme.foreground), QColor(theme.separator), QFont(self.font())
        bold_font.setBold(True)
        painter.setPen(foreground)
        substitutions = []
        for line, row in enumerate(rows, _HEADER_ROW_COUNT):
            rect = self._get_cell_rect(line, columns.start)
            for code, consensus_code in zip(alignment.symbols[row, window].tolist(), consensus.tolist(), strict=True):
                if code == GAP_CODE:
                    painter.fillRect(rect.x(), rect.center().y(), rect.width(), 1, separator)
                elif code == consensus_code:
                    painter.fillRect(rect, fills.get(code, separator))
                    painter.drawText(rect, _CENTRE, chr(code))
                else:
                    substitutions.append((rect, chr(code)))
                rect = rect.translated(self._cell_width, 0)
            for offset in np.flatnonzero(alignment.junctions[row, window]).tolist():
                rect = self._get_cell_rect(line, columns.start + offset)
                painter.fillRect(rect.x() - 1, rect.y(), 2, rect.height(), foreground)
        painter.setFont(bold_font)
        for rect, symbol in substitutions:
            painter.drawText(rect, _CENTRE, symbol)
        painter.setFont(self.font())
        for column, fraction in zip(columns, conservation.tolist(), strict=True):
            rect = self._get_cell_rect(_HEADER_ROW_COUNT + len(rows), column).adjusted(0, 3, -1, 0)
            rect.setTop(rect.bottom() - round(fraction * (rect.height() - 1)))
            painter.fillRect(rect, QColor(theme.constitutive if fraction == 1 else theme.hues[4]))

    def _paint_header(self, painter: QPainter, alignment: IsoformAlignment, row_count: int, columns: range) -> None:
        theme, metrics = self._appearance.theme, self.fontMetrics()
        for exon, start, stop in alignment.blocks:
            if (length := min(stop, columns.stop) - max(start, columns.start)) <= 0:
                continue
            rect = self._get_cell_rect(0, max(start, columns.start), length).adjusted(1, 1, -1, -1)
            painter.fillRect(rect, QColor(theme.changed if exon == self.current_exon else theme.tube))
            painter.setPen(QColor(theme.foreground))
            if metrics.horizontalAdvance(self._exon_labels[exon]) <= rect.width() + 2:
                painter.drawText(rect.adjusted(-2, 0, 2, 0), _CENTRE, self._exon_labels[exon])
            edge = self._get_cell_rect(_HEADER_ROW_COUNT, start)
            painter.fillRect(edge.x(), edge.y(), 1, row_count * self._row_height, QColor(theme.muted))
        positions = alignment.positions[self.current_row]
        if not positions.any():
            positions = np.arange(1, len(positions) + 1)
        painter.setPen(QColor(theme.muted))
        free_x = 0
        for column in columns:
            is_tick = column % _TICK_INTERVAL == 0 or alignment.junctions[self.current_row, column]
            rect = self._get_cell_rect(1, column)
            if is_tick and positions[column] and rect.x() >= free_x:
                text = f"{positions[column]:,}"
                painter.fillRect(rect.center().x(), rect.y() + 4, 1, rect.height() - 4, QColor(theme.muted))
                painter.drawText(QRect(rect.center().x() + 4, rect.y(), 200, rect.height()), _LEFT, text)
                free_x = rect.center().x() + 6 + metrics.horizontalAdvance(text)
