"""Background jobs that the GUI thread polls, and the modal progress dialog."""

import threading
import time
import traceback
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from PySide6.QtCore import QEventLoop, QObject, QTimer, Signal
from PySide6.QtWidgets import QDialog, QHBoxLayout, QMessageBox, QProgressBar, QPushButton, QVBoxLayout, QWidget

from splicewood.app.window.controls import create_label, create_message_box
from splicewood.errors import SplicewoodError, StoppedError
from splicewood.jobs import Job, Progress

_POLL_MS, _JOIN_TIMEOUT_SECONDS = 10, 5
_THREAD_NAME_PREFIX = "splicewood"
PROGRESS_DELAY_MS = 250  # progress is shown only for jobs that run longer


@dataclass
class _Task:
    job: Job
    future: Future[Any]
    on_result: Callable[[Any], object]
    on_error: Callable[[SplicewoodError], object]
    on_poll: Callable[[], object] | None
    reports: list[Progress]
    start_time: float = field(default_factory=time.monotonic)


class Runner(QObject):
    """Runs one job at a time. Starting a job cancels the previous one and discards its result."""

    progressed = Signal(object)  # the latest Progress
    busy_changed = Signal(bool)

    def __init__(self, parent: QObject):
        super().__init__(parent)
        self._pool = ThreadPoolExecutor(1, _THREAD_NAME_PREFIX)
        self._task: _Task | None = None
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll_task)

    @property
    def busy(self) -> bool:
        """Whether a result is pending."""
        return self._task is not None

    @property
    def elapsed_seconds(self) -> float:
        """The running time of the current job; 0 if there is none."""
        return time.monotonic() - self._task.start_time if self._task else 0.0

    @property
    def stopping(self) -> bool:
        """Whether the job was cancelled and has not yet returned its partial result."""
        return self._task is not None and bool(self._task.job.cancel_flag[0])

    def start_job[T](
        self,
        function: Callable[[Job], T],
        on_result: Callable[[T], object],
        on_error: Callable[[SplicewoodError], object],
        on_poll: Callable[[], object] | None = None,
    ) -> None:
        """Run `function` on the worker thread, then call `on_result` or `on_error` on the GUI thread.

        Until then, `on_poll` is called periodically on the GUI thread.
        """
        self.cancel_job()
        reports: list[Progress] = []
        job = Job(reports.append)
        future = self._pool.submit(_run_catching_errors, function, job)
        self._task = _Task(job, future, on_result, on_error, on_poll, reports)
        self._timer.start()
        self.busy_changed.emit(True)

    def cancel_job(self) -> None:
        """Request cancellation. The job's partial result is still passed to its callback."""
        if self._task:
            self._task.job.cancel()

    def discard_job(self) -> None:
        """Cancel the job without calling its callbacks."""
        if self._task:
            self.cancel_job()
            self._clear_task()

    def shut_down(self) -> None:
        """Discard the job, and shut down the worker thread without joining it."""
        self.discard_job()
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _clear_task(self) -> None:
        self._task = None
        self._timer.stop()
        self.busy_changed.emit(False)

    def _poll_task(self) -> None:
        task = self._task
        if task and task.future.done():
            self._clear_task()
            outcome = task.future.result()
            (task.on_error if isinstance(outcome, SplicewoodError) else task.on_result)(outcome)
        elif task and (report_count := len(task.reports)):
            latest = task.reports[report_count - 1]
            del task.reports[:report_count]
            self.progressed.emit(latest)
        elif task and task.on_poll:
            task.on_poll()


def join_workers() -> None:
    """Wait for the threads of runners that were shut down. A job cannot start its own threads during finalisation."""
    for thread in threading.enumerate():
        if thread.name.startswith(_THREAD_NAME_PREFIX):
            thread.join(_JOIN_TIMEOUT_SECONDS)


def _run_catching_errors[T](function: Callable[[Job], T], job: Job) -> T | SplicewoodError:
    try:
        if job.stop_reason:
            return StoppedError("cancelled")
        return function(job)
    except SplicewoodError as error:
        return error
    except MemoryError:
        return SplicewoodError("there is not enough memory")
    except Exception as error:  # an unexpected exception must still reach the error callback
        traceback.print_exc()
        return SplicewoodError(f"internal error ({type(error).__name__}: {error})")


LONG_JOB_SECONDS = PROGRESS_DELAY_MS / 1000  # a job that shows no progress yet is discarded without confirmation


class ProgressDialog(QDialog):
    """A modal progress dialog that stays open until the job returns, even after Cancel."""

    def __init__(self, parent: QWidget, runner: Runner, text: str, cancellable: bool):
        super().__init__(parent, modal=True)
        self.setWindowTitle("splicewood")
        self.setMinimumWidth(340)
        self._cancel_button = QPushButton("Cancel")
        self._cancel_button.setEnabled(cancellable)
        self._cancel_button.clicked.connect(runner.cancel_job)
        label = create_label(text)
        runner.progressed.connect(lambda progress: label.setText(progress.stage))
        row = QHBoxLayout()
        row.addWidget(QProgressBar(maximum=0, textVisible=False))
        row.addWidget(self._cancel_button)
        layout = QVBoxLayout(self)
        layout.addWidget(label)
        layout.addLayout(row)

    def reject(self) -> None:
        self._cancel_button.click()


def confirm_stop(parent: QWidget, widgets: Iterable[QWidget]) -> bool:
    """Return whether the jobs of `widgets` may be discarded. Ask the user if one has run for `LONG_JOB_SECONDS`."""
    runners = (runner for widget in widgets for runner in widget.findChildren(Runner) if runner.busy)
    if all(runner.elapsed_seconds < LONG_JOB_SECONDS for runner in runners):
        return True
    button = QMessageBox.StandardButton
    text, consequence = "An analysis is still running. Stop it?", "What it has computed so far will be lost."
    box = create_message_box(parent, QMessageBox.Icon.Question, text, consequence)
    box.setStandardButtons(button.Discard | button.Cancel)
    box.button(button.Discard).setText("Stop and Discard")
    box.button(button.Cancel).setText("Keep Running")
    box.setDefaultButton(button.Cancel)
    return box.exec() == button.Discard


def run_and_wait[T](parent: QWidget, text: str, function: Callable[[Job], T], cancellable: bool = True) -> T:
    """Run `function` in the background, and return its result or raise its error.

    Meanwhile the window repaints, but accepts no input other than Cancel.
    """
    runner, loop = Runner(parent), QEventLoop()
    outcomes: list[T | SplicewoodError] = []

    def store_outcome(outcome: T | SplicewoodError) -> None:
        outcomes.append(outcome)
        loop.quit()

    runner.start_job(function, store_outcome, store_outcome)
    QTimer.singleShot(PROGRESS_DELAY_MS, loop, loop.quit)
    loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
    if not outcomes:
        dialog = ProgressDialog(parent, runner, text, cancellable)
        dialog.show()
        loop.exec()
        dialog.hide()
        dialog.deleteLater()
    runner.shut_down()
    runner.deleteLater()
    outcome = outcomes[0] if outcomes else StoppedError("the application is closing")
    if isinstance(outcome, SplicewoodError):
        raise outcome
    return outcome
