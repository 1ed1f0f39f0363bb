"""The interface between the main window and each type of analysis."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from PySide6.QtCore import Signal
from PySide6.QtGui import QAction, QUndoStack
from PySide6.QtWidgets import QWidget

from splicewood.app.window.appearance import Appearance
from splicewood.app.window.runner import Runner

type Menus = dict[str, list[QAction | None]]  # keyed by menu title; None is a separator


@dataclass(frozen=True)
class Host:
    """The objects that the main window shares with its workspaces."""

    appearance: Appearance
    file_actions: Sequence[QAction]  # Open and Save, for a tool bar
    undo_actions: Sequence[QAction]  # Undo and Redo, for a tool bar


class Workspace(QWidget):
    """One tab of the main window, and one section of a project file.

    A subclass is built as `Subclass(host, content)`, where `content` is what its `decode` returns.
    """

    key: ClassVar[str]  # the key of its section in a project file
    label: ClassVar[str]  # the text of its tab

    modified_changed = Signal()
    adjacent_workspace_requested = Signal(
        object, object
    )  # a workspace class and its content, to replace all other tabs

    def __init__(self, host: Host, content: Any):
        super().__init__()
        self.runner = Runner(self)
        self.undo_stack = QUndoStack(self, undoLimit=200)
        self.undo_stack.cleanChanged.connect(self.modified_changed)

    @staticmethod
    def decode_section(section: dict[str, Any], path: str) -> Any:
        """Decode `section` of the project file at `path`, on a worker thread. Raise `InputError` if it is invalid."""
        raise NotImplementedError

    def create_encoder(self) -> Callable[[], dict[str, Any]]:
        """Return a function that encodes the current state as a section, to be called on a worker thread."""
        raise NotImplementedError

    def get_title(self) -> str:
        """Return the name of the analysed data."""
        raise NotImplementedError

    def get_input_paths(self) -> list[str]:
        """Return the paths of the input files, which must not be overwritten."""
        raise NotImplementedError

    def get_menus(self) -> Menus:
        """Return the actions to add to File, Edit, View or new menus while this workspace is active."""
        raise NotImplementedError

    def shut_down(self) -> None:
        """Cancel all jobs before the workspace is discarded."""
        self.runner.shut_down()

    @property
    def modified(self) -> bool:
        """Whether there are unsaved changes. `undo_stack.resetClean()` marks a change that cannot be undone."""
        return not self.undo_stack.isClean()
