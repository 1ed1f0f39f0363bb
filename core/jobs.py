"""Cancellation, time limits and progress reporting for long-running analyses."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import numpy as np

type StopReason = Literal["cancelled", "time limit", "size limit", "precision limit"]


class Halt(Exception):
    """Unwinds the stack to the caller that holds the job's incumbent result."""

    def __init__(self, reason: StopReason):
        super().__init__(reason)
        self.reason = reason


def get_stop_reason(error: Halt | MemoryError) -> StopReason:
    """Return the reason to report for `error`. A failed allocation counts as a size limit."""
    return error.reason if isinstance(error, Halt) else "size limit"


@dataclass(frozen=True, slots=True)
class Progress:
    """A progress report. `cost` is that of the incumbent forest."""

    stage: str
    seconds: float
    cost: float | None = None
    lower_bound: float | None = None
    fraction_complete: float | None = None  # from 0 to 1; None if unknown


class Job:
    """One run of an analysis. `cancel` is thread-safe; `on_progress` is called on the worker thread."""

    def __init__(self, on_progress: Callable[[Progress], None] | None = None):
        self._on_progress = on_progress
        self._interrupt: Callable[[], object] | None = None
        self._start_time = time.monotonic()
        self.deadline = math.inf
        self.work_units = 0  # machine-independent, so that limits on it keep results reproducible
        # Kernels poll this byte while they do not hold the GIL.
        self.cancel_flag = np.zeros(1, np.uint8)

    def start(self, time_limit: float | None) -> None:
        """Reset the timer and the work counter, and set the deadline `time_limit` seconds ahead."""
        self._start_time, self.work_units = time.monotonic(), 0
        self.deadline = math.inf if time_limit is None else self._start_time + time_limit

    def cancel(self) -> None:
        """Request cancellation. The analysis returns its incumbent result."""
        self.cancel_flag[0] = 1
        if interrupt := self._interrupt:
            interrupt()

    @contextmanager
    def register_interrupt(self, interrupt: Callable[[], object]) -> Iterator[None]:
        """Make `cancel` also call `interrupt` within this block, for library code that cannot poll `cancel_flag`."""
        self._interrupt = interrupt
        try:
            self.raise_if_stopped()
            yield
        finally:
            self._interrupt = None

    @contextmanager
    def suppress_progress(self) -> Iterator[None]:
        """Suppress progress reports within this block."""
        on_progress, self._on_progress = self._on_progress, None
        try:
            yield
        finally:
            self._on_progress = on_progress

    def raise_if_stopped(self) -> None:
        """Raise `Halt` if the job is cancelled or past its deadline."""
        if reason := self.stop_reason:
            raise Halt(reason)

    @property
    def seconds(self) -> float:
        """The elapsed time since `start`."""
        return time.monotonic() - self._start_time

    @property
    def seconds_left(self) -> float:
        """The time until the deadline; infinite without a time limit."""
        return max(0.0, self.deadline - time.monotonic())

    @property
    def stop_reason(self) -> StopReason | None:
        """The reason to stop, or None if the job may continue."""
        if self.cancel_flag[0]:
            return "cancelled"
        return None if self.seconds_left else "time limit"

    def report_progress(
        self,
        stage: str,
        cost: float | None = None,
        lower_bound: float | None = None,
        *,
        fraction_complete: float | None = None,
    ) -> None:
        """Call `on_progress`, if it is set, with a `Progress` of these values."""
        if self._on_progress:
            self._on_progress(Progress(stage, self.seconds, cost, lower_bound, fraction_complete))
