import os

import pytest
lazy from PySide6.QtCore import QSettings, Qt
lazy from PySide6.QtWidgets import QApplication
lazy from window_user import WindowDriver

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")


@pytest.fixture
def user(qtbot, tmp_path, monkeypatch):
    """Yield a driver of a new main window, with empty preferences and an empty working directory."""
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(tmp_path / ".settings"))
    monkeypatch.chdir(tmp_path)
    user = WindowDriver(qtbot)
    yield user
    user.close_window()
