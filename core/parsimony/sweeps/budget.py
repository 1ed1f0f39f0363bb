"""One time limit, shared among many solves."""

import time
from dataclasses import replace

from splicewood.jobs import Job, StopReason
from splicewood.parsimony.settings import DEFAULT_TOTAL_TIME_LIMIT, Settings

_MAX_DIVISOR = 4
_MIN_TIMEOUT = 0.001


class TimeBudget:
    """Limits each solve to a quarter of the remaining time, so that one hard case cannot consume all of it."""

    def __init__(self, job: Job, time_limit: float | None):
        """If `time_limit` is None, the total is `DEFAULT_TOTAL_TIME_LIMIT`, and each solve keeps its default limit."""
        self._job, self._start_time, self._time_limit = job, time.monotonic(), time_limit or DEFAULT_TOTAL_TIME_LIMIT
        self._has_timed_out = False
        job.start(None)

    @property
    def seconds(self) -> float:
        """The elapsed time."""
        return time.monotonic() - self._start_time

    @property
    def stop_reason(self) -> StopReason | None:
        """The reason why no further solve may start, or None."""
        return "cancelled" if self._job.cancel_flag[0] else "time limit" if self.seconds >= self._time_limit else None

    @property
    def has_timed_out(self) -> bool:
        """Whether any solve has reached its own time limit."""
        return self._has_timed_out or not self._job.seconds_left

    @property
    def truncation_reason(self) -> StopReason | None:
        """`stop_reason`, or "time limit" if a single solve timed out."""
        return self.stop_reason or ("time limit" if self.has_timed_out else None)

    def start_next_solve(self, settings: Settings, pending_count: int) -> Settings:
        """Start the job's clock for the next of `pending_count` solves, and return that solve's settings."""
        self._has_timed_out = self.has_timed_out
        timeout = max((self._time_limit - self.seconds) / min(pending_count, _MAX_DIVISOR), _MIN_TIMEOUT)
        settings = replace(settings, time_limit=min(timeout, settings.seconds_allowed or timeout))
        self._job.start(settings.seconds_allowed)
        return settings
