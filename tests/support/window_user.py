"""Drive the real window through its menus, keys, mouse events and dialogs."""

import threading
import warnings
from contextlib import contextmanager

from PySide6.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QFileDialog, QLineEdit, QMessageBox

from splicewood.app.window.main_window import MainWindow
from splicewood.app.window.runner import ProgressDialog
from splicewood.layout.picking import locate_target

LEFT_BUTTON, NO_MODIFIERS = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
TIMEOUT_MS = 30_000


class WindowDriver:
    def __init__(self, qtbot):
        self.qtbot = qtbot
        self.window = MainWindow()
        self.window.resize(1300, 860)
        self.window.show()
        self._handlers, self._active_dialogs, self._errors = [], [], []
        self._is_polling = True
        self._poll_dialogs()

    def close_window(self):
        self._is_polling = False
        self.window.discard_workspaces()
        self.window.close()
        self.window.deleteLater()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        for thread in threading.enumerate():
            if thread.name.startswith("splicewood"):
                thread.join(10)
                assert not thread.is_alive(), "a worker thread is still alive after the window closed"
        assert not self._errors

    @property
    def workspace(self):
        return self.window.workspace

    @property
    def figure(self):
        return self.workspace.session.figure

    @property
    def result(self):
        return self.figure.cache.result

    def wait_until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=TIMEOUT_MS)

    def wait_for_result(self):
        self.wait_until(lambda: self.workspace and not self.workspace.runner.busy)
        return self.result

    def open_paths(self, *paths):
        self.window.open_paths(paths)
        return self.wait_for_result()

    @contextmanager
    def expect_dialogs(self, *handlers):
        """Call each of `handlers` with the next modal dialog, in order. Any other dialog fails the test."""
        self._handlers += handlers
        yield
        self.wait_until(lambda: self._errors or not (self._handlers or self._active_dialogs))
        if self._errors:
            self._handlers.clear()
            raise self._errors.pop(0)

    def _poll_dialogs(self):
        if not self._is_polling:
            return
        QTimer.singleShot(5, self.window, self._poll_dialogs)
        dialog = QApplication.activeModalWidget()
        if dialog is None or dialog in self._active_dialogs or isinstance(dialog, ProgressDialog):
            return
        self._active_dialogs.append(dialog)
        try:
            assert self._handlers, (
                f"an unexpected dialog: {dialog.text() if isinstance(dialog, QMessageBox) else dialog}"
            )
            self._handlers.pop(0)(dialog)
            assert not dialog.isVisible(), "the dialog stayed open"
        except Exception as error:
            self._errors.append(error)
            dialog.reject()
        self._active_dialogs.remove(dialog)

    def trigger_menu(self, *titles):
        actions = self.window.menuBar().actions()
        for title in titles:
            action = next(action for action in actions if action.text().replace("&", "").startswith(title))
            assert action.isEnabled(), title
            actions = action.menu().actions() if action.menu() else []
        action.trigger()

    def press_keys(self, *shortcuts):
        self.window.activateWindow()
        self.wait_until(self.window.isActiveWindow)
        for keys in shortcuts:
            QTest.keySequence(QApplication.focusWidget() or self.window, QKeySequence(keys))

    def set_cost(self, event, text):
        type_into(self.workspace.costs.boxes[event], text)

    def drop_paths(self, *paths):
        mime_data = QMimeData()
        mime_data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        for event_class in QDragEnterEvent, QDropEvent:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # older Qt has only this form
                event = event_class(QPoint(300, 300), Qt.DropAction.CopyAction, mime_data, LEFT_BUTTON, NO_MODIFIERS)
            QApplication.sendEvent(self.window, event)

    def map_to_viewport(self, x, y):
        """Map the figure coordinates `x` and `y` to a viewport position."""
        QApplication.processEvents()
        return self.workspace.canvas.get_transform().map(QPointF(x, y)).toPoint()

    def locate_target(self, target):
        x, y = locate_target(self.figure, target)
        return self.map_to_viewport(x, -6) if y is None else self.map_to_viewport(x + 30 * (target.gene is None), y)

    def click_canvas(self, point):
        QTest.mouseClick(self.workspace.canvas.viewport(), LEFT_BUTTON, NO_MODIFIERS, point)

    def grab_canvas(self):
        QApplication.processEvents()
        return self.workspace.canvas.viewport().grab().toImage()


def type_into(box, text):
    box.setFocus()
    box.selectAll()
    QTest.keyClicks(box, text)
    QTest.keyClick(box, Qt.Key.Key_Return)


def select_item(box, prefix):
    """Select the first item of the combo `box` whose text starts with `prefix`."""
    index = next(index for index in range(box.count()) if box.itemText(index).startswith(prefix))
    box.setCurrentIndex(index)
    box.activated.emit(index)


def click_button(parent, text):
    QApplication.processEvents()
    buttons = [
        button
        for button in parent.findChildren(QAbstractButton)
        if button.isVisible() and text in button.text().replace("&", "")
    ]
    assert buttons and buttons[0].isEnabled(), text
    buttons[0].click()


def make_file_handler(name):
    def handle_dialog(dialog):
        assert isinstance(dialog, QFileDialog)
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(name))
        dialog.accept()

    return handle_dialog


def make_message_handler(*expected_texts, reply=QMessageBox.StandardButton.Ok):
    def handle_dialog(box):
        assert isinstance(box, QMessageBox)
        for expected_text in expected_texts:
            assert expected_text in box.text() + box.informativeText()
        box.button(reply).click()

    return handle_dialog
