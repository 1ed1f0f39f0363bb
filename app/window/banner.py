"""An overlay that shows the progress or the error of a job."""

import time
from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtWidgets import QFrame, QHBoxLayout, QProgressBar, QPushButton, QWidget

from splicewood.app.window.controls import create_label
from splicewood.app.window.runner import PROGRESS_DELAY_MS, Runner
from splicewood.forests.evidence import format_cost
from splicewood.jobs import Progress

_WIDTH, _MARGIN, _TRANSIENT_MS = 620, 14, 2500


class Banner(QFrame):
    """Shows the progress of `runner` with a Cancel button, or a message, on top of `parent`."""

    def __init__(self, parent: QWidget, runner: Runner):
        super().__init__(parent)
        self.setObjectName("banner")
        self._parent_widget, self._runner = parent, runner
        self._start_time, self._stage = 0.0, ""
        self.get_time_limit: Callable[[], float | None] = lambda: None  # of the running job
        self.has_provisional_result: Callable[[], bool] = lambda: False
        self._on_click: Callable[[], object] = runner.cancel_job
        self.label, self.button = create_label(wrap=True), QPushButton()
        self.button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._progress_bar = QProgressBar(maximum=0, textVisible=False)
        self._progress_bar.setFixedWidth(70)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(14, 8, 8, 8)
        layout.setSpacing(12)
        layout.addWidget(self._progress_bar)
        layout.addWidget(self.label, 1)
        layout.addWidget(self.button)
        self._progress_timer = QTimer(self, interval=PROGRESS_DELAY_MS)
        self._progress_timer.timeout.connect(self._show_progress)
        self._hide_timer = QTimer(self, singleShot=True, interval=_TRANSIENT_MS)
        self._hide_timer.timeout.connect(self.hide)
        self.button.clicked.connect(self._on_button_clicked)
        runner.busy_changed.connect(self._on_busy_changed)
        runner.progressed.connect(self._on_progress)
        parent.installEventFilter(self)
        self.hide()

    def show_error(self, text: str, button_text: str = "", on_click: Callable[[], object] = lambda: None) -> None:
        """Show `text` until the next job starts, with a button if `button_text` is not empty."""
        self._on_click = on_click
        self._show_message(text, button_text, is_error=True)

    def show_transient_message(self, text: str) -> None:
        """Show `text` for `_TRANSIENT_MS`, unless progress or an error is visible."""
        if not self.isVisible() or self._hide_timer.isActive():
            self._show_message(text, "", is_error=False)
            self._hide_timer.start()

    def hide_message(self) -> None:
        """Hide the banner unless a job is running."""
        if not self._runner.busy:
            self.hide()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._update_geometry()
        return False

    def _on_button_clicked(self) -> None:
        self._on_click()
        if self._runner.stopping:
            self._show_progress()

    def _on_busy_changed(self, busy: bool) -> None:
        self._start_time, self._stage, self._on_click = time.monotonic(), "Working", self._runner.cancel_job
        if busy:
            self._progress_timer.start()
        else:
            self._progress_timer.stop()
        if not (busy and self._progress_bar.isVisible()):
            self.hide()

    def _on_progress(self, progress: Progress) -> None:
        bounds = ("best cost", progress.cost), ("lower bound", progress.lower_bound)
        bound_texts = [f"{name} {format_cost(value)}" for name, value in bounds if value is not None]
        self._stage = "  ·  ".join([progress.stage[:1].upper() + progress.stage[1:], *bound_texts])

    def _show_progress(self) -> None:
        stage = "Stopping" if self._runner.stopping else self._stage
        limit = f" (limit {seconds:,g} s)" if (seconds := self.get_time_limit()) else ""
        prefix, button_text = ("Provisional  ·  ", "Stop") if self.has_provisional_result() else ("", "Cancel")
        text = f"{prefix}{stage}  ·  {time.monotonic() - self._start_time:.0f} s{limit}"
        self._show_message(text, button_text, is_error=False)

    def _show_message(self, text: str, button_text: str, is_error: bool) -> None:
        if self.property("error") != is_error:
            self.setProperty("error", is_error)
            self.style().polish(self)
        self._hide_timer.stop()
        self.label.setText(text)
        self.button.setText(button_text)
        self.button.setVisible(bool(button_text))
        self._progress_bar.setVisible(bool(button_text) and not is_error)
        self._update_geometry()
        self.show()

    def _update_geometry(self) -> None:
        text_width = self.fontMetrics().horizontalAdvance(self.label.text()) + 32
        width = min(_WIDTH if self.button.text() else text_width, _WIDTH, self._parent_widget.width() - 2 * _MARGIN)
        height = self.heightForWidth(width)
        self.setGeometry(
            (self._parent_widget.width() - width) // 2,
            self._parent_widget.height() - height - 2 * _MARGIN,
            width,
            height,
        )
