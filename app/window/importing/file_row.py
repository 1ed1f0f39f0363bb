"""A path input with a Browse button."""

import os
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QFileDialog, QHBoxLayout, QLineEdit, QPushButton, QWidget

from splicewood.app.window.controls import prompt_open_paths
from splicewood.text import escape_control_characters


class FileRow(QWidget):
    """A path input, with a selector if the file has several parts, such as trees or sheets."""

    path_changed = Signal()
    part_selected = Signal()

    def __init__(self, title: str, placeholder: str, mode: QFileDialog.FileMode = QFileDialog.FileMode.ExistingFile):
        super().__init__()
        self.path: Path | None = None
        self.line_edit = QLineEdit(placeholderText=placeholder)
        self.line_edit.setAcceptDrops(False)
        self.parts = QComboBox(placeholderText="Which one?")
        self.parts.hide()
        self.browse_button = QPushButton("Browse…", autoDefault=False)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.line_edit, 1)
        layout.addWidget(self.parts)
        layout.addWidget(self.browse_button)
        self._title, self._mode = title, mode
        self.line_edit.editingFinished.connect(self._on_editing_finished)
        self.parts.activated.connect(self.part_selected)
        self.browse_button.clicked.connect(self._browse_for_path)

    def set_path(self, path: Path | None) -> None:
        """Set `path`, and emit `path_changed` if it differs."""
        self.line_edit.setText(str(path or ""))
        if path != self.path:
            self.path = path
            self.set_parts([])
            self.path_changed.emit()

    def set_parts(self, parts: Sequence[str]) -> None:
        """List `parts` in the selector, with none selected."""
        self.parts.clear()
        self.parts.addItems(list(map(escape_control_characters, parts)))
        self.parts.setCurrentIndex(-1)
        self.parts.setVisible(len(parts) > 1)

    def _on_editing_finished(self) -> None:
        text = self.line_edit.text().strip()
        self.set_path(Path(os.path.expanduser(text)) if text else None)  # noqa: PTH111 (Path's raises for an unknown user)

    def _browse_for_path(self) -> None:
        for path in prompt_open_paths(self, self._title, ["All files (*)"], self._mode):
            self.set_path(path)
