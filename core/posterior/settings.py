"""The settings of a run of the probabilistic model."""

import math
from dataclasses import dataclass

from splicewood.errors import InputError

DEFAULT_TIME_LIMIT = 120  # seconds
DEFAULT_SOLUTION_COUNT = 20
BATCH_SOLUTION_COUNT, BATCH_MAX_WORK = 3, 1  # the defaults for each of many families
MAX_SOLUTIONS = 1000
MAX_SEED = 2**53  # larger integers are rounded by most JSON readers


@dataclass(frozen=True, slots=True)
class OrthologSettings:
    """The seed and the limits of a run. None selects a default, and `math.inf` disables a limit."""

    seed: int = 1
    time_limit: float | None = None  # seconds
    max_solutions: int | None = None  # the summary forest and the distinct draws that follow it
    max_work: float | None = None  # about CPU seconds, but counted in operations, so that a stop is reproducible

    def __post_init__(self) -> None:
        if not isinstance(self.seed, int) or not 0 <= self.seed <= MAX_SEED:
            raise InputError(f"seed must be an integer from 0 to {MAX_SEED}, got {self.seed!r}")
        if self.time_limit is not None and not self.time_limit > 0:
            raise InputError(f"the time limit must be a positive number of seconds or inf, got {self.time_limit}")
        if self.max_work is not None and not self.max_work > 0:
            raise InputError(f"max_work must be a positive number or inf, got {self.max_work}")
        count = self.max_solutions
        if count is not None and (not isinstance(count, int) or not 1 <= count <= MAX_SOLUTIONS):
            raise InputError(f"the number of solutions must be from 1 to {MAX_SOLUTIONS:,}, got {count}")

    @property
    def seconds_allowed(self) -> float | None:
        """The time limit in force, or None if `time_limit` is infinite."""
        return None if self.time_limit == math.inf else self.time_limit or DEFAULT_TIME_LIMIT

    @property
    def needs_branch_lengths(self) -> bool:
        """False: without lengths, all branches count as equally long."""
        return False
