"""The container of the sweep panel in the forests workspace."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSplitter

from splicewood.app.window.appearance import Appearance
from splicewood.app.window.controls import create_action
from splicewood.app.window.forests.canvas import Canvas
from splicewood.app.window.forests.session import Session
from splicewood.app.window.runner import Runner, run_and_wait
from splicewood.parsimony.sweeps.result import Sweep
lazy from splicewood.app.window.forests.sweep_panel import SweepPanel

_PANEL_HEIGHT = 320


class SweepDock(QSplitter):
    """A splitter with the sweep panel at the bottom. The panel imports pyqtgraph, so it is created on first use."""

    sweep_finished = Signal()

    def __init__(self, session: Session, canvas: Canvas, appearance: Appearance, saved_sweep: Sweep | None):
        super().__init__(Qt.Orientation.Vertical, handleWidth=1, childrenCollapsible=False)
        self._panel_arguments, self._saved_sweep = (session, canvas, appearance), saved_sweep
        self.runner = Runner(self)  # separate from the workspace's, so that a solve can run concurrently
        self.panel: SweepPanel | None = None
        self.toggle_action = create_action(self, "Cost S&weep", self._toggle_panel, "F8", checkable=True)

    @property
    def sweep(self) -> Sweep | None:
        """The latest sweep, if any."""
        return self.panel.sweep if self.panel else self._saved_sweep

    def set_panel_visible(self, visible: bool) -> None:
        """Show the panel and start a sweep if there is none; if `visible` is false, hide it and cancel the sweep."""
        self.toggle_action.setChecked(visible)
        if visible and self.panel is None:
            self.panel = SweepPanel(*self._panel_arguments, self.runner, self._saved_sweep)
            self.panel.sweep_finished.connect(self.sweep_finished)
            self.addWidget(self.panel)
            self.setStretchFactor(0, 1)
            self.setSizes([1, _PANEL_HEIGHT])
        if self.panel:
            self.panel.setVisible(visible)
            if not visible:
                self.runner.cancel_job()
            elif self.sweep is None:
                self.panel.run_sweep()

    def _toggle_panel(self) -> None:
        if self.panel is None:  # resolve the lazy import on a worker thread, so that the window stays responsive
            run_and_wait(self, "Loading", lambda job: SweepPanel, cancellable=False)
        self.set_panel_visible(self.toggle_action.isChecked())
