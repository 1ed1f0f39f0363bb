"""The search box."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QHBoxLayout, QLineEdit, QToolTip, QWidget

from splicewood.app.window.controls import create_label, format_tooltip
from splicewood.app.window.forests.canvas import Canvas
from splicewood.app.window.forests.session import Session
from splicewood.layout.emphasis import Target
from splicewood.layout.picking import search_omissions, search_targets

_DEBOUNCE_MS = 150
_MAX_LISTED_OMISSIONS = 8


class Finder(QWidget):
    """Selects the first match during typing, and the next match on Enter."""

    def __init__(self, session: Session, canvas: Canvas):
        super().__init__()
        self._session, self._canvas = session, canvas
        self._matches: list[Target] = []
        self._match_index = self._omission_count = 0
        self.box = QLineEdit(placeholderText="Find gene, transcript or exon", clearButtonEnabled=True)
        self.box.setMaximumWidth(self.fontMetrics().horizontalAdvance(self.box.placeholderText()) + 20)
        self.box.setMinimumWidth(60)
        self.count_label = create_label(style="muted")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addStretch()
        layout.addWidget(self.count_label)
        layout.addWidget(self.box, 1)
        self._debounce_timer = QTimer(self, singleShot=True, interval=_DEBOUNCE_MS)
        self._debounce_timer.timeout.connect(self._run_search)
        self.box.textChanged.connect(lambda: self._debounce_timer.start())
        session.family_changed.connect(self._clear_matches)

    def focus_search_box(self) -> None:
        """Focus the search box, and select its text."""
        self.box.setFocus()
        self.box.selectAll()

    def step_match(self, step: int) -> None:
        """Move `step` matches forward, or backward if `step` is negative."""
        if self._debounce_timer.isActive() or not self._matches:
            self._run_search()
        else:
            self._select_match(self._match_index + step)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.step_match(-1 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1)
        else:
            super().keyPressEvent(event)

    def _clear_matches(self) -> None:
        self._matches = []
        self.count_label.clear()

    def _run_search(self) -> None:
        self._debounce_timer.stop()
        family, figure = self._session.family, self._session.figure
        self._matches = search_targets(family, self.box.text(), figure.labels if figure else None)
        omissions = search_omissions(family, self.box.text())
        self._omission_count = len(omissions)
        self.count_label.setText(
            f"{len(omissions):,} left out" if omissions else "No match" if self.box.text().strip() else ""
        )
        if len(omissions) > _MAX_LISTED_OMISSIONS:
            omissions[_MAX_LISTED_OMISSIONS:] = [f"and {len(omissions) - _MAX_LISTED_OMISSIONS:,} more"]
        self.count_label.setToolTip(format_tooltip("Left out of the table", *omissions) if omissions else "")
        self._select_match(0)
        explanation = "" if self._matches else self.count_label.toolTip()
        QToolTip.showText(self.box.mapToGlobal(self.box.rect().bottomLeft()), explanation, self.box)

    def _select_match(self, index: int) -> None:
        if self._matches:
            self._match_index = index % len(self._matches)
            omitted = f", {self._omission_count:,} left out" if self._omission_count else ""
            self.count_label.setText(f"{self._match_index + 1:,} of {len(self._matches):,}{omitted}")
            self._canvas.navigate_to_target(self._matches[self._match_index])
