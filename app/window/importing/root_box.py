"""The controls that root the tree."""

from collections.abc import Sequence
from itertools import compress
from typing import TypedDict

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QButtonGroup, QGroupBox, QHBoxLayout, QListWidget, QRadioButton, QVBoxLayout

from splicewood.errors import InputError
from splicewood.text import escape_control_characters


class Rooting(TypedDict):
    """The rooting fields of `ReadOptions`."""

    keep_root: bool
    midpoint: bool
    outgroup: tuple[str, ...]


class RootBox(QGroupBox):
    """The rooting options. None is preselected if the tree appears to be unrooted."""

    edited = Signal()

    def __init__(self) -> None:
        super().__init__("Root")
        self._names: list[str] = []
        self.as_written, self.midpoint, self.outgroup = map(QRadioButton, ("As written", "Midpoint", "Outgroup"))
        self.leaves = QListWidget()
        self.leaves.setToolTip("Tick the leaves of the outgroup")
        self.leaves.setMaximumHeight(110)
        self._group, self._has_user_selection = QButtonGroup(self), False
        row = QHBoxLayout()
        for button in self.as_written, self.midpoint, self.outgroup:
            self._group.addButton(button)
            row.addWidget(button)
        layout = QVBoxLayout(self)
        layout.addLayout(row)
        layout.addWidget(self.leaves)
        self._group.buttonClicked.connect(self._on_edited)
        self.leaves.itemChanged.connect(self._on_edited)
        self.reset_rooting()

    def reset_rooting(self) -> None:
        """Clear the leaves and the user's selection."""
        self._has_user_selection = False
        self.as_written.setChecked(True)
        self.midpoint.setEnabled(True)
        self.leaves.hide()
        self.set_leaves([])

    def set_leaves(self, leaves: Sequence[str]) -> None:
        """List `leaves` as the candidates for the outgroup."""
        self.setEnabled(bool(leaves))
        if (names := sorted(leaves)) != self._names:
            self._names = names
            self.leaves.blockSignals(True)
            self.leaves.clear()
            self.leaves.addItems(list(map(escape_control_characters, names)))
            for row in range(len(names)):
                self.leaves.item(row).setCheckState(Qt.CheckState.Unchecked)
            self.leaves.blockSignals(False)

    def require_rooting(self, leaves: Sequence[str], has_lengths: bool) -> None:
        """Require an explicit rooting of the tree with `leaves`. Midpoint rooting needs `has_lengths`."""
        self.set_leaves(leaves)
        self.midpoint.setEnabled(has_lengths)
        if not self._has_user_selection:
            self._group.setExclusive(False)
            self.as_written.setChecked(False)
            self._group.setExclusive(True)

    def get_rooting(self) -> Rooting:
        """Return the selected rooting. Raise `InputError` if the outgroup is empty."""
        checked = (self.leaves.item(row).checkState() == Qt.CheckState.Checked for row in range(len(self._names)))
        outgroup = tuple(compress(self._names, checked)) if self.outgroup.isChecked() else ()
        if self.outgroup.isChecked() and not outgroup:
            raise InputError("tick the leaves of the outgroup")
        keep_root = self._has_user_selection and self.as_written.isChecked()
        return Rooting(keep_root=keep_root, midpoint=self.midpoint.isChecked(), outgroup=outgroup)

    def _on_edited(self) -> None:
        self._has_user_selection = True
        self.leaves.setVisible(self.outgroup.isChecked())
        self.edited.emit()
