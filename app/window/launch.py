"""The entry point of the window."""

import gc
import sys
from collections.abc import Sequence
from pathlib import Path

lazy from PySide6.QtCore import QTimer

from splicewood.app.cli import EXIT_INTERRUPTED
from splicewood.app.cli.interrupts import install_signal_handler
from splicewood.app.figure.startup import ensure_application
from splicewood.io.atomic import StrPath
lazy from splicewood.app.window.main_window import MainWindow
lazy from splicewood.app.window.runner import join_workers


def prioritise_gui_thread() -> None:
    """Tune the GIL switch interval and the garbage collector so that background jobs do not block the GUI thread."""
    sys.setswitchinterval(0.0005)  # a repaint acquires the GIL many times
    # A full collection pauses all threads while it traverses the results, so it runs only when a project is closed.
    gc.set_threshold(*gc.get_threshold()[:2], 2**30)


def run(paths: Sequence[StrPath], example: str | None = None) -> int:
    """Open `paths` or `example` in the main window, run the event loop, and return the exit status."""
    qt_application = ensure_application()

    prioritise_gui_thread()
    window = MainWindow()
    window.show()
    if example:
        QTimer.singleShot(0, window, lambda: window.open_example(example))
    elif paths:
        QTimer.singleShot(0, window, lambda: window.open_paths([Path(path) for path in paths]))

    # Python runs signal handlers only between bytecodes, so an idle event loop needs a periodic callback.
    wakeup_timer = QTimer(window, interval=200)
    wakeup_timer.timeout.connect(lambda: None)
    wakeup_timer.start()
    try:
        with install_signal_handler(lambda *_: qt_application.exit(EXIT_INTERRUPTED)):
            return qt_application.exec()
    finally:
        window.discard_workspaces()
        join_workers()
