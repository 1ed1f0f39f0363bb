"""Terminal output: wrapped paragraphs, and the progress of a job on standard error."""

import shutil
import sys
import textwrap
import threading
import time
from collections.abc import Callable, Iterable

from splicewood.app.cli.interrupts import handle_interrupts, write_stderr
from splicewood.errors import StoppedError
from splicewood.jobs import Job, Progress
from splicewood.text import escape_control_characters

LABEL_WIDTH = 10
PARSIMONY_CAUTION = (
    "parsimony takes the annotations as complete, so a death or a birth in one species may only be a missing "
    "annotation. 'splicewood orthologs' allows for that, and gives probabilities"
)


def wrap_paragraph(prefix: str, text: str) -> str:
    """Wrap `text` after `prefix`, with a hanging indent. A no-break space keeps `gene transcript` on one line."""
    width = max(60, min(shutil.get_terminal_size().columns, 120))
    text = "\xa0".join(map(escape_control_characters, text.split("\xa0")))
    wrapper = textwrap.TextWrapper(width, prefix, " " * len(prefix), break_long_words=False, break_on_hyphens=False)
    return wrapper.fill(text).replace("\xa0", " ")


def format_paragraphs(paragraphs: Iterable[tuple[str, str]]) -> str:
    """Format `paragraphs`, which are (label, text) pairs, in two columns."""
    return "\n".join(wrap_paragraph(f"{label:{LABEL_WIDTH}}", text) for label, text in paragraphs)


PROGRESS_DELAY_SECONDS = 1.0  # no progress is shown before this time
_POLL_INTERVAL_SECONDS = 0.1
_BAR_WIDTH = 20
_LOG_INTERVAL_SECONDS = 5.0


def run_with_progress[T](task: Callable[[Job], T], quiet: bool = False) -> tuple[T, bool]:
    """Return the result of `task`, and whether SIGINT, SIGTERM or SIGHUP cancelled it.

    The task has its own thread, because Python handles signals only between the main thread's bytecodes.
    """
    progress_line = _ProgressLine(quiet)
    job = Job(progress_line.set_progress)
    results: list[T] = []
    errors: list[BaseException] = []

    def run_task() -> None:
        try:
            results.append(task(job))
        except BaseException as error:
            errors.append(error)

    worker = threading.Thread(target=run_task, name="analysis")
    with handle_interrupts() as handler:
        handler.cancel_job = job.cancel  # stays set, so that a signal does not abort the writing of the outputs
        if handler.is_interrupted:
            job.cancel()
        try:
            worker.start()
            while worker.is_alive():
                worker.join(_POLL_INTERVAL_SECONDS)
                progress_line.print_line(is_stopping=handler.is_interrupted)
        finally:
            job.cancel()
            progress_line.clear_line()
    if errors:
        raise KeyboardInterrupt if handler.is_interrupted and isinstance(errors[0], StoppedError) else errors[0]
    return results[0], handler.is_interrupted


class _ProgressLine:
    """A progress line that is redrawn on a terminal, and appended at intervals to any other stream."""

    def __init__(self, quiet: bool):
        self._is_quiet, self._is_terminal = quiet, sys.stderr.isatty()
        self._start_time = time.monotonic()
        self._next_output_seconds = PROGRESS_DELAY_SECONDS
        self._progress = Progress("Working", 0)
        self._width = 0

    def set_progress(self, progress: Progress) -> None:
        self._progress = progress

    def print_line(self, is_stopping: bool) -> None:
        seconds, progress = time.monotonic() - self._start_time, self._progress
        if self._is_quiet or seconds < self._next_output_seconds:
            return
        fields = ["Stopping (Ctrl-C again to quit without a result)" if is_stopping else progress.stage]
        for name, value in (("best cost", progress.cost), ("lower bound", progress.lower_bound)):
            if value is not None:
                fields.append(f"{name} {round(value, 3):,.15g}")
        bar = (
            ""
            if progress.fraction_complete is None
            else f"[{'#' * int(progress.fraction_complete * _BAR_WIDTH):{_BAR_WIDTH}}] "
        )
        text = f"{seconds:4.0f} s  {bar}{', '.join(fields)}"
        if self._is_terminal:
            text = text[: shutil.get_terminal_size().columns - 1]
            write_stderr(f"\r{text:{self._width}}")
            self._width = len(text)
        else:
            write_stderr(text + "\n")
            self._next_output_seconds = seconds + _LOG_INTERVAL_SECONDS

    def clear_line(self) -> None:
        if self._width:
            write_stderr(f"\r{'':{self._width}}\r")
