"""SIGINT, SIGTERM and SIGHUP all cancel the running job, so that its best result is written."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from splicewood.app.cli import EXIT_INTERRUPTED
lazy from splicewood.io import atomic

_DEBOUNCE_SECONDS = 0.2  # `timeout` and other wrappers deliver one signal twice


class InterruptHandler:
    """Raises KeyboardInterrupt until `cancel_job` is set. From then on, the command continues to write its outputs."""

    def __init__(self) -> None:
        self.cancel_job: Callable[[], None] | None = None
        self.is_interrupted = False
        self._first_request_time: float | None = None

    def __call__(self, signal_number: int, _frame: object) -> None:
        """Handle a signal. A second SIGINT or SIGTERM exits at once; a closed terminal sends several SIGHUPs."""
        if signal_number in (signal.SIGINT, signal.SIGTERM):
            if self._first_request_time is None:
                self._first_request_time = time.monotonic()
            elif time.monotonic() - self._first_request_time > _DEBOUNCE_SECONDS:
                atomic.remove_temporary_files()
                os._exit(EXIT_INTERRUPTED)
        if self.is_interrupted:
            return
        self.is_interrupted = True
        if self.cancel_job is None:
            raise KeyboardInterrupt
        self.cancel_job()


def get_interrupt_signals() -> list[signal.Signals]:
    """Return the signals that interrupt a command. A SIGHUP that is ignored, as under nohup, stays ignored."""
    signals = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signals.append(signal.SIGHUP)
    return signals


@contextmanager
def install_signal_handler(handler: Callable[[int, object], None]) -> Iterator[None]:
    """Install `handler` for the interrupt signals, and restore the previous handlers on exit."""
    previous_handlers = {number: signal.signal(number, handler) for number in get_interrupt_signals()}
    try:
        yield
    finally:
        for number, previous_handler in previous_handlers.items():
            signal.signal(number, previous_handler)


@contextmanager
def handle_interrupts() -> Iterator[InterruptHandler]:
    """Install an `InterruptHandler`, or yield the one that is installed."""
    if isinstance(handler := signal.getsignal(signal.SIGINT), InterruptHandler):
        yield handler
        return
    handler = InterruptHandler()
    with install_signal_handler(handler):
        yield handler


def write_stderr(text: str) -> None:
    """Write `text` to standard error, which may be a closed terminal or pipe."""
    try:
        print(text, end="", file=sys.stderr, flush=True)
    except OSError:
        redirect_to_null(sys.stderr)


def redirect_to_null(stream: TextIO) -> None:
    """Discard the output of a failed `stream`, which Python would otherwise fail to flush at exit."""
    with suppress(OSError), open(os.devnull, "wb") as null_device:  # noqa: PTH123
        os.dup2(null_device.fileno(), stream.fileno())
