"""The controls of the settings: the model, the costs, the link rule and the limits."""

import math
import re
from dataclasses import replace

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QValidator
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QDoubleSpinBox,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QSpinBox,
    QWidget,
)

from splicewood.app.window.forests.session import Session
from splicewood.forests.evidence import format_cost
from splicewood.parsimony.settings import EXTENDED_TIME_LIMIT, MAX_COST, MAX_SOLUTIONS, Settings
from splicewood.posterior import settings as posterior_settings
from splicewood.posterior.settings import OrthologSettings

_COST_TOOLTIPS = {
    "birth": "The cost of each transcript tree; in the extended model, of each transcript of the root gene",
    "death": "The cost of a transcript that a child gene does not inherit",
    "change": "The cost of including or skipping one exon. Type inf to forbid changes",
}
_INFINITY = MAX_COST + 1  # the spin box value that represents infinity


class CostBox(QDoubleSpinBox):
    """A spin box for a cost with up to three decimals. It accepts a decimal point or comma."""

    entered = Signal()

    def __init__(self, allow_infinity: bool):
        super().__init__(decimals=3, maximum=_INFINITY if allow_infinity else MAX_COST)
        self.setKeyboardTracking(False)
        self.setFixedWidth(self.fontMetrics().horizontalAdvance("00.000") + 26)

    def get_cost(self) -> float:
        """Return the value in the form that `Settings` takes: an int, a float or infinity."""
        value = self.value()
        return math.inf if value > MAX_COST else int(value) if value.is_integer() else value

    def textFromValue(self, value: float) -> str:
        return format_cost(math.inf if value > MAX_COST else value).replace(",", "")

    def valueFromText(self, text: str) -> float:
        return _INFINITY if text[:1] in "iI∞" else float(text)

    def validate(self, text: str, position: int) -> tuple[QValidator.State, str, int]:
        text, state = text.strip().replace(",", "."), QValidator.State.Invalid
        if text in ("", "."):
            state = QValidator.State.Intermediate
        elif re.fullmatch(r"[0-9]*\.?[0-9]{0,3}", text):
            state = QValidator.State.Acceptable if float(text) <= MAX_COST else state
        elif self.maximum() == _INFINITY and (text == "∞" or "infinity".startswith(text.lower())):
            state = QValidator.State.Acceptable
        return state, text, position

    def keyPressEvent(self, event: QKeyEvent) -> None:
        super().keyPressEvent(event)
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.entered.emit()


class CostsBar(QWidget):
    """The cost and model controls. Every edit starts a new solve."""

    def __init__(self, session: Session):
        super().__init__()
        self._session = session
        self.boxes = {event: CostBox(allow_infinity=event == "change") for event in _COST_TOOLTIPS}
        self.link = QCheckBox("Link rule")
        self.link.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.link.setToolTip("Every gene but the root shares a transcript tree with one of its siblings")
        self.dollo = QCheckBox("Dollo exons")
        self.dollo.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.dollo.setToolTip(
            "Ancestral exons from a stochastic Dollo model, not by parsimony. It needs branch lengths"
        )
        self.dollo.setEnabled(session.family.tree.has_lengths)
        self.extended = QCheckBox("Extended")
        self.extended.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.extended.setToolTip(
            "The extended model: below the root, a new transcript pays the changes from its source, not a birth.\n"
            f"It gives one forest, and stops after {EXTENDED_TIME_LIMIT} s unless you set another limit"
        )
        layout = QHBoxLayout(self)
        layout.setContentsMargins(2, 0, 2, 0)
        for event, box in self.boxes.items():
            label = QLabel(event.title())
            label.setBuddy(box)
            for widget in label, box:
                widget.setToolTip(_COST_TOOLTIPS[event])
                layout.addWidget(widget)
            layout.addSpacing(4)
            box.valueChanged.connect(self._on_edited)
        for check_box in self.link, self.extended, self.dollo:
            layout.addWidget(check_box)
            check_box.clicked.connect(self._on_edited)
        session.state_changed.connect(self._update_controls)
        self._update_controls()

    def _on_edited(self) -> None:
        birth, death, change = (box.get_cost() for box in self.boxes.values())
        settings = replace(self._session.state.settings, ancestors="dollo" if self.dollo.isChecked() else "parsimony")
        if self.extended.isChecked():
            settings = replace(settings, model="extended", method="exact")
        else:
            settings = replace(settings, model="basic")
        self._session.set_settings(
            replace(settings, birth=birth, death=death, change=change, link=self.link.isChecked())
        )

    def _update_controls(self) -> None:
        settings = self._session.state.settings
        self.link.setChecked(settings.link)
        self.extended.setChecked(settings.model == "extended")
        self.dollo.setChecked(settings.ancestors == "dollo")
        for event, box in self.boxes.items():
            if box.get_cost() != getattr(settings, event):
                box.blockSignals(True)
                box.setValue(min(getattr(settings, event), _INFINITY))
                box.blockSignals(False)


class _LimitsDialog(QDialog):
    """The limits that both models have. Add further rows to `form` before calling `run_dialog`."""

    def __init__(self, parent: QWidget, settings: Settings | OrthologSettings, solution_count: int, maximum: int):
        super().__init__(parent)
        self.setWindowTitle("Limits and Method")
        self.solutions = QSpinBox(minimum=1, maximum=maximum, value=solution_count)
        self._seconds = QDoubleSpinBox(decimals=1, maximum=1e6, suffix=" s")
        self._seconds.setSpecialValueText(f"{replace(settings, time_limit=None).seconds_allowed:g} s (default)")
        self._seconds.setToolTip("At the limit, the result so far is kept, and marked as unfinished")
        self._unlimited = QCheckBox("No time limit")
        self._unlimited.toggled.connect(self._seconds.setDisabled)
        self._unlimited.setChecked(settings.time_limit == math.inf)
        self._seconds.setValue(0 if self._unlimited.isChecked() else settings.time_limit or 0)
        self.form = QFormLayout(self)
        self.form.addRow("Most solutions listed", self.solutions)
        self.form.addRow("Time limit", self._seconds)
        self.form.addRow("", self._unlimited)

    def get_time_limit(self) -> float | None:
        return math.inf if self._unlimited.isChecked() else self._seconds.value() or None

    def run_dialog(self) -> bool:
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.form.addRow(buttons)
        is_accepted = bool(self.exec())
        self.deleteLater()
        return is_accepted


def prompt_for_limits(parent: QWidget, settings: Settings) -> Settings:
    """Show the limits dialog of parsimony, and return `settings` with the entered method and limits."""
    dialog, method = _LimitsDialog(parent, settings, settings.max_solutions, MAX_SOLUTIONS), QComboBox()
    method.addItem("Exact", "exact")
    method.addItem("Topology search", "topology")
    method.setCurrentIndex(method.findData(settings.method))
    method.setEnabled(settings.model == "basic")
    method.setToolTip("The topology search checks the exact method, for the basic model. It is far slower")
    dialog.solutions.setToolTip("If more forests tie, a sample of them is listed")
    dialog.solutions.setEnabled(settings.model == "basic")
    dialog.form.addRow("Method", method)
    if not dialog.run_dialog():
        return settings
    return replace(
        settings,
        method=method.currentData(),
        max_solutions=dialog.solutions.value(),
        time_limit=dialog.get_time_limit(),
    )


def prompt_for_sampler_limits(parent: QWidget, settings: OrthologSettings) -> OrthologSettings:
    """Show the limits dialog of the probabilistic model, and return `settings` with the entered seed and limits."""
    solution_count = settings.max_solutions or posterior_settings.DEFAULT_SOLUTION_COUNT
    dialog = _LimitsDialog(parent, settings, solution_count, posterior_settings.MAX_SOLUTIONS)
    dialog.solutions.setToolTip("The summary forest, then distinct draws. The probabilities use all draws")
    seed = QDoubleSpinBox(decimals=0, maximum=posterior_settings.MAX_SEED, value=settings.seed)
    work = QDoubleSpinBox(decimals=1, maximum=1e6)
    work.setSpecialValueText("None")
    work.setValue(0 if settings.max_work in (None, math.inf) else settings.max_work or 0)
    work.setToolTip("A limit in operations, about one CPU second each, so that a stop is reproducible")
    dialog.form.addRow("Work limit", work)
    dialog.form.addRow("Seed", seed)
    if not dialog.run_dialog():
        return settings
    max_solutions = settings.max_solutions if dialog.solutions.value() == solution_count else dialog.solutions.value()
    return OrthologSettings(int(seed.value()), dialog.get_time_limit(), max_solutions, work.value() or None)
