"""A file of another format is overwritten only after confirmation in the save dialog."""

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QLineEdit, QMessageBox, QWidget

from splicewood.app.window.controls import prompt_save_path
from splicewood.errors import InputError
from splicewood.io.json_files import write_json


@pytest.mark.parametrize("typed_name", ["notes.json", "notes"])
def test_a_confirmed_file_is_replaced(qtbot, tmp_path, typed_name):
    path, document = tmp_path / "notes.json", {"format": "splicewood.forests"}
    path.write_text("notes")
    with pytest.raises(InputError, match="not overwritten"):
        write_json(path, document)

    def confirm_overwrite():
        box = parent.findChild(QMessageBox)
        roles = (QMessageBox.ButtonRole.YesRole, QMessageBox.ButtonRole.AcceptRole)
        next(button for button in box.buttons() if box.buttonRole(button) in roles).click()

    def enter_name():
        dialog = QApplication.activeModalWidget()
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(tmp_path / typed_name))
        QTimer.singleShot(0, confirm_overwrite)
        dialog.accept()

    parent = QWidget()
    qtbot.addWidget(parent)
    QTimer.singleShot(0, enter_name)
    write_json(prompt_save_path(parent, "Export", "result", ".json", "JSON"), document)
    assert "splicewood.forests" in path.read_text()
