"""The controls that navigate the solutions."""

import numpy as np
from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QAbstractSpinBox, QSlider, QSpinBox, QToolBar, QToolButton, QWidget

from splicewood.app.window.appearance import Appearance
from splicewood.app.window.controls import create_action, create_label
from splicewood.app.window.forests.canvas import Canvas
from splicewood.app.window.forests.session import Session
from splicewood.parsimony.settings import MAX_SOLUTIONS
from splicewood.text import format_count


class Stepper(QObject):
    """Creates the navigation actions, and adds their widgets to `bar`."""

    def __init__(self, parent: QWidget, bar: QToolBar, session: Session, canvas: Canvas, appearance: Appearance):
        super().__init__(parent)
        self._session, self._canvas = session, canvas
        self.previous = create_action(
            parent, "&Previous Solution", lambda: session.show_solution(self._get_solution_index() - 1), "Left"
        )
        self.next = create_action(
            parent, "&Next Solution", lambda: session.show_solution(self._get_solution_index() + 1), "Right"
        )
        self.first = create_action(parent, "&First Solution", lambda: session.show_solution(0), "Home")
        self.last = create_action(parent, "&Last Solution", lambda: session.show_solution(MAX_SOLUTIONS), "End")
        self.consensus = create_action(parent, "&Consensus", self._toggle_consensus, "Ctrl+K", checkable=True)
        self.next_change = create_action(parent, "Go to What C&hanged", self._scroll_to_next_change, "Ctrl+D")
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.slider.setFixedWidth(130)
        self.slider.setAccessibleName("Solution")
        self.rank = QSpinBox(minimum=1)
        self.rank.setKeyboardTracking(False)
        self.rank.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.rank.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
        self.status_label = create_label()
        self.status_label.setContentsMargins(0, 0, 12, 0)

        for action, icon in (self.previous, "previous"), (self.next, "next"), (self.consensus, "consensus"):
            appearance.set_icon(action, icon)
        bar.addAction(self.previous)
        bar.addWidget(self.slider)
        bar.addAction(self.next)
        bar.addWidget(self.rank)
        bar.addAction(self.consensus)
        if isinstance(button := bar.widgetForAction(self.consensus), QToolButton):
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        bar.addSeparator()
        bar.addWidget(self.status_label)
        bar.addAction(self.next_change)

        self.slider.valueChanged.connect(session.show_solution)
        self.rank.valueChanged.connect(lambda rank: session.show_solution(rank - self.rank.minimum()))
        self.rank.editingFinished.connect(canvas.setFocus)
        session.figure_changed.connect(self._update_controls)
        session.state_changed.connect(self._update_controls)
        self._update_controls()

    def _get_solution_index(self) -> int:
        return self._session.figure.solution if self._session.figure else 0

    def _toggle_consensus(self) -> None:
        self._session.set_consensus_visible(self.consensus.isChecked())

    def _get_changed_row_positions(self) -> list[float]:
        figure, changed_lanes = self._session.figure, self._session.changed_lanes
        if figure is None or changed_lanes is None:
            return []
        rows = figure.routes.row_y[changed_lanes[figure.routes.rows]]
        return list(rows if len(rows) else np.sort(figure.routes.y1[changed_lanes & figure.routes.visible]))

    def _scroll_to_next_change(self) -> None:
        """Scroll to the next changed lane below the viewport, wrapping to the first."""
        rows, box = self._get_changed_row_positions(), self._canvas.get_visible_region().box
        if rows:
            self._canvas.scroll_to_point(0, next((y for y in rows if y > box.bottom), rows[0]))

    def _update_controls(self) -> None:
        figure, changed_lanes, solution_index = (
            self._session.figure,
            self._session.changed_lanes,
            self._get_solution_index(),
        )
        solution_count = len(figure.cache.result.solutions) if figure else 1
        is_probabilistic = self._session.state.is_probabilistic
        has_draws = figure.cache.result.evidence.is_probabilistic if figure else is_probabilistic
        first_rank = 0 if has_draws else 1  # the summary forest precedes draw 1
        for widget, offset in (self.slider, 0), (self.rank, first_rank):
            widget.blockSignals(True)
            widget.setRange(offset, solution_count - 1 + offset)
            widget.setValue(solution_index + offset)
            widget.setEnabled(solution_count > 1)
            widget.blockSignals(False)
        self.slider.setPageStep(max(1, solution_count // 10))
        self.rank.setSpecialValueText("Summary" if has_draws else "")
        self.rank.setPrefix("Draw " if has_draws else "")
        self.rank.setSuffix(f" of {self.rank.maximum():,}")
        self.rank.setToolTip(
            "The summary forest, then draws from the posterior" if has_draws else "The solution's rank"
        )
        self.consensus.setVisible(not is_probabilistic)
        for action in self.previous, self.first:
            action.setEnabled(solution_index > 0)
        for action in self.next, self.last:
            action.setEnabled(solution_index < solution_count - 1)
        self.consensus.setEnabled(
            figure is not None and figure.cache.result.evidence.has_support and not is_probabilistic
        )
        self.consensus.setChecked(self._session.consensus and self.consensus.isEnabled())
        self.status_label.setText(figure.cache.result.evidence.format_status(brief=True) if figure else "")
        self.status_label.setEnabled(self._session.is_current)
        self.next_change.setEnabled(changed_lanes is not None)
        changed_count = (
            0
            if figure is None or changed_lanes is None
            else np.count_nonzero(changed_lanes & (figure.lanes.transcript >= 0))
        )
        self.next_change.setIconText(
            f"{format_count(int(changed_count), 'transcript')} changed" if changed_count else " "
        )
