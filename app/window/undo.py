"""The undo command of all workspaces."""

from collections.abc import Callable

from PySide6.QtGui import QUndoCommand


class StateCommand[State](QUndoCommand):
    """Call `apply_state` with `after` on redo, and with `before` on undo. `label` is shown in the Edit menu."""

    def __init__(self, label: str, before: State, after: State, apply_state: Callable[[State], object]):
        super().__init__(label)
        self._before, self._after, self._apply_state = before, after, apply_state

    def redo(self) -> None:
        self._apply_state(self._after)

    def undo(self) -> None:
        self._apply_state(self._before)
