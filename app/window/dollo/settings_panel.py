"""A summary of the dataset, and the controls for the model and the sampler."""

import math
from dataclasses import replace
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QComboBox, QFormLayout, QFrame, QLineEdit, QPushButton, QScrollArea, QSpinBox, QWidget

from splicewood.app.window.controls import create_label
from splicewood.app.window.dollo.session import Session
from splicewood.dollo.descriptions import describe_rule
from splicewood.dollo.settings import MAX_CHAINS, MAX_DRAWS, parse_tip_ages
from splicewood.errors import InputError
from splicewood.layout.marks import format_display_name
from splicewood.text import format_count, format_items

_WIDTH = 270
# For each field of Sampling: its label, minimum, maximum and tooltip.
_SAMPLING_FIELDS = {
    "chains": ("Chains", 2, MAX_CHAINS, "The chains must converge to an R-hat of 1.01"),
    "ess": ("Effective draws", 100, MAX_DRAWS, "The target effective sample size of every parameter"),
    "max_draws": ("Maximum draws", 20, MAX_DRAWS, "The maximum number of draws per chain"),
    "time_limit": ("Time limit (s)", 0, 10**7, "A run stops after this time, and keeps its draws"),
    "seed": ("Seed", 0, 2**31 - 1, "The same seed gives the same draws"),
}


class SettingsPanel(QScrollArea):
    """Every change is undoable. Existing results remain until their command is run again."""

    def __init__(self, session: Session, add_trees_action: QAction):
        super().__init__(widgetResizable=True)
        self._session = session
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFixedWidth(_WIDTH)
        self.setWidget(container := QWidget())
        self._form = form = QFormLayout(container, verticalSpacing=5)
        form.setContentsMargins(12, 10, 12, 10)
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.combo_boxes: dict[str, QComboBox] = {}
        self.spin_boxes: dict[str, QSpinBox] = {}
        self._combo_values: dict[str, list[Any]] = {}
        self._add_data_section(add_trees_action)
        self._add_model_section()
        self._add_heading("Sampling")
        for name, (label, minimum, maximum, tooltip) in _SAMPLING_FIELDS.items():
            box = self.spin_boxes[name] = QSpinBox(minimum=minimum, maximum=maximum)
            box.setToolTip(tooltip)
            box.setKeyboardTracking(False)
            box.valueChanged.connect(self._on_edited)
            form.addRow(label, box)
        self.spin_boxes["time_limit"].setSpecialValueText("none")
        session.state_changed.connect(self._update_widgets)
        self._update_widgets()

    def _add_data_section(self, add_trees_action: QAction) -> None:
        dataset = self._session.dataset
        matrix = dataset.matrix
        sizes = [format_count(matrix.characters, "character"), format_count(len(matrix.taxa), "taxon", "taxa")]
        sizes += [
            format_count(matrix.states, "live state"),
            *[format_count(len(matrix.group_names), "group")] * bool(matrix.groups),
        ]
        self._form.addRow(create_label("Data", "heading"))
        self._form.addRow(create_label(", ".join(sizes), wrap=True))
        for note in dataset.notes:
            self._form.addRow(create_label(note, "muted", wrap=True))
        self._trees_label = create_label(wrap=True)
        self._form.addRow(self._trees_label)
        button = QPushButton(add_trees_action.text().replace("&", ""))
        button.clicked.connect(add_trees_action.trigger)
        self._form.addRow(button)

    def _add_model_section(self) -> None:
        matrix = self._session.dataset.matrix
        self._add_heading("Model")
        rules: dict[str, str | None] = {"any taxon (checked)": None, "any taxon (not checked)": "any"}
        rules["any taxon, but not all"] = "variable"
        rules |= {f"at least {n} taxa": f"min:{n}" for n in range(2, min(len(matrix.taxa), 5) + 1)}
        rules |= {f"taxon {format_display_name(taxon)}": f"taxon:{taxon}" for taxon in sorted(matrix.taxa)}
        self._add_combo_box("observed", "Characters were recorded if live in", rules)
        branch_models = {  # (clock, branch_rates)
            "as each analysis tests": (False, None),
            "one rate, lengths as written": (False, False),
            "rates for each branch": (False, True),
            "on a clock": (True, None),
        }
        self._add_combo_box("branches", "Branches", branch_models)
        self.tip_ages_edit = QLineEdit(placeholderText="Tip ages, as A=1.5, B=3")
        self.tip_ages_edit.setAccessibleName("Tip ages")
        self.tip_ages_edit.setToolTip("The ages of older tips. Heights are then in their unit, and mu is estimated")
        self.tip_ages_edit.editingFinished.connect(self._on_edited)
        self._form.addRow(self.tip_ages_edit)
        self._add_combo_box(
            "gamma", "Rates between characters", {"as each analysis tests": None, "equal": False, "gamma": True}
        )
        if matrix.states > 1:
            self._add_combo_box(
                "death", "Death rate", {"the same in every state": "shared", "one for each state": "by_state"}
            )
            birth_distributions = {
                f"in state {n + 1}": tuple(float(k == n) for k in range(matrix.states)) for n in range(matrix.states)
            }
            self._add_combo_box(
                "births", "Characters are born", {"at equilibrium frequencies": None, **birth_distributions}
            )
        if matrix.states > 2:
            self._add_combo_box(
                "changes", "Changes of state", {"kappa times the equilibrium": "equal_input", "all free": "free"}
            )
        if any(symbol == "?" or symbol.startswith("0/") for symbol in matrix.symbols):
            corrections = {
                "each row's own": "by_mask",
                "a rate for each taxon": "per_tip",
                "nothing (biased)": "ignore",
            }
            self._add_combo_box("unknown", "Correct for unknown cells by", corrections)

    def _add_heading(self, text: str) -> None:
        label = create_label(text, "heading")
        label.setContentsMargins(0, 12, 0, 0)
        self._form.addRow(label)

    def _add_combo_box(self, name: str, label: str, values: dict[str, Any]) -> None:
        box = self.combo_boxes[name] = QComboBox(minimumContentsLength=10)
        box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        box.setAccessibleName(label)
        box.addItems(list(values))
        self._combo_values[name] = list(values.values())
        box.activated.connect(self._on_edited)
        self._form.addRow(create_label(label))
        self._form.addRow(box)

    def _on_edited(self) -> None:
        state = self._session.state
        model_fields = {
            name: self._combo_values[name][index]
            for name, box in self.combo_boxes.items()
            if (index := box.currentIndex()) >= 0
        }
        sampling_fields: dict[str, Any] = {name: box.value() for name, box in self.spin_boxes.items()}
        sampling_fields["time_limit"] = float(sampling_fields["time_limit"]) or None
        clock, branch_rates = model_fields.pop("branches")
        try:
            tip_ages = parse_tip_ages(self.tip_ages_edit.text()) if clock else None
            if clock and state.model.clock:
                branch_rates = state.model.branch_rates
            model = replace(state.model, **model_fields, clock=clock, branch_rates=branch_rates, tip_ages=tip_ages)
        except InputError as error:
            self._update_widgets()
            self._session.failed.emit(error)
            return
        self._session.push_state(
            "Change Settings", state._replace(model=model, sampling=replace(state.sampling, **sampling_fields))
        )

    def _update_widgets(self) -> None:
        model, sampling, datasets = self._session.state
        rivals_text = f"\nRivals: {format_items([format_display_name(dataset.name) for dataset in datasets[1:]])}" * (
            len(datasets) > 1
        )
        self._trees_label.setText(f"Tree: {format_display_name(datasets[0].name)}{rivals_text}")
        for name, box in self.combo_boxes.items():
            values = self._combo_values[name]
            value = (
                (model.clock, None if model.clock else model.branch_rates)
                if name == "branches"
                else getattr(model, name)
            )
            if name == "observed" and value not in values:
                values.append(value)
                box.addItem(format_display_name(describe_rule(model)))
            box.setCurrentIndex(values.index(value) if value in values else -1)
        self._form.setRowVisible(self.tip_ages_edit, model.clock)
        self.tip_ages_edit.setText(", ".join(f"{taxon}={age}" for taxon, age in (model.tip_ages or {}).items()))
        for name, spin_box in self.spin_boxes.items():
            spin_box.blockSignals(True)
            spin_box.setValue(min(math.ceil(getattr(sampling, name) or 0), spin_box.maximum()))
            spin_box.blockSignals(False)
