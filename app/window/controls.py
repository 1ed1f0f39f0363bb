"""Widget factories and dialogs shared by all workspaces. User text is never interpreted as markup."""

from collections.abc import Callable, Sequence
from html import escape
from pathlib import Path
from typing import Literal

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QDropEvent, QKeySequence
from PySide6.QtWidgets import QFileDialog, QLabel, QLineEdit, QMessageBox, QSizePolicy, QToolBar, QWidget

from splicewood.app.window.appearance import ICON_SIZE
from splicewood.app.window.preferences import get_last_directory, set_last_directory
from splicewood.errors import SplicewoodError, StoppedError
from splicewood.io.atomic import confirm_replacement

type Shortcut = str | QKeySequence.StandardKey


def create_action(
    parent: QWidget, text: str, slot: Callable[[], object], *keys: Shortcut, checkable: bool = False
) -> QAction:
    """Create an action that calls `slot`, with the shortcuts `keys` and a tooltip that names the first."""
    action = QAction(text, parent, checkable=checkable)
    shortcuts = [[QKeySequence(key)] if isinstance(key, str) else QKeySequence.keyBindings(key) for key in keys]
    # Qt ignores a duplicate shortcut, and a standard key may equal another of `keys`.
    action.setShortcuts(list({key.toString(): key for bindings in shortcuts for key in bindings}.values()))
    if keys:
        action.setToolTip(f"{action.toolTip()} ({action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)})")
    action.triggered.connect(lambda: slot())
    return action


def create_label(text: str = "", style: str = "", wrap: bool = False) -> QLabel:
    """Create a plain-text label. `style` is an object name in the style sheet."""
    label = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    label.setObjectName(style)
    return label


class StatusLabel(QLabel):
    """A status message on a coloured background."""

    def __init__(self) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText, wordWrap=True, margin=7)

    def set_status(self, text: str, style: Literal["good", "trouble", "muted"]) -> None:
        """Show `text` in the colours of `style`."""
        self.setText(text)
        self.setObjectName(style)
        self.style().polish(self)


def create_tool_bar(style: str) -> QToolBar:
    """Create a tool bar. `style` is "top" or "bottom", its position in the workspace."""
    bar = QToolBar(iconSize=ICON_SIZE)
    bar.setObjectName(style)
    return bar


def create_spacer() -> QWidget:
    """Create an expanding widget that right-aligns the tool bar items after it."""
    widget = QWidget()
    widget.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
    return widget


def format_tooltip(*lines: str) -> str:
    """Return `lines` as escaped HTML, with the first in bold if there are several."""
    first, *rest = map(escape, lines)
    return f"<p style='white-space:pre'>{'<br>'.join([f'<b>{first}</b>', *rest]) if rest else first}</p>"


def escape_mnemonics(name: str) -> str:
    """Escape the ampersands in `name`, which menus and buttons would interpret as mnemonics."""
    return name.replace("&", "&&")


def format_sentence(error: object) -> str:
    """Return the message of `error` with a full stop, capitalised unless it starts with a path."""
    text = str(error)
    return (text if getattr(error, "path", None) else text[:1].upper() + text[1:]) + "." * (text[-1:] not in ".?")


def create_message_box(parent: QWidget, icon: QMessageBox.Icon, text: str, details: str = "") -> QMessageBox:
    """Create a message box with `text` and `details` that is deleted on close."""
    box = QMessageBox(icon, "splicewood", f"<b>{escape(text)}</b>", parent=parent, textFormat=Qt.TextFormat.RichText)
    box.setInformativeText(f"<p>{escape(details)}</p>".replace("\n", "<br>") if details else "")
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return box


def show_error_dialog(parent: QWidget, title: str, error: SplicewoodError) -> None:
    """Show `error` under `title`, unless it is a `StoppedError`."""
    if not isinstance(error, StoppedError):
        create_message_box(parent, QMessageBox.Icon.Warning, title, format_sentence(error)).exec()


def prompt_open_paths(parent: QWidget, title: str, filters: Sequence[str], mode: QFileDialog.FileMode) -> list[Path]:
    """Show an open dialog, and return the selected files or directory."""
    dialog = QFileDialog(parent, title, str(get_last_directory()), ";;".join(filters))
    dialog.setFileMode(mode)
    return _run_file_dialog(dialog)


def prompt_save_path(parent: QWidget, title: str, stem: str, suffix: str, format_name: str) -> Path | None:
    """Show a save dialog, which confirms overwriting. Return the selected path, or None if cancelled."""
    dialog = QFileDialog(parent, title, str(get_last_directory()), f"{format_name} (*{suffix})")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suffix.lstrip("."))
    dialog.selectFile(
        "".join(character if character.isalnum() or character in "-_. " else "_" for character in stem) + suffix
    )
    path = next(iter(_run_file_dialog(dialog)), None)
    # A native dialog confirms the name as typed, and Qt appends the default suffix only afterwards.
    dialog.setDefaultSuffix("")
    if path and (dialog.findChild(QLineEdit) or path in map(Path, dialog.selectedFiles())):
        confirm_replacement(path)
    return path


def _run_file_dialog(dialog: QFileDialog) -> list[Path]:
    paths = [Path(name) for name in dialog.selectedFiles()] if dialog.exec() else []
    dialog.deleteLater()
    if paths:
        set_last_directory(paths[0])
    return paths


def get_dropped_paths(event: QDropEvent) -> list[Path]:
    """Return the local paths in the MIME data of `event`."""
    return [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
