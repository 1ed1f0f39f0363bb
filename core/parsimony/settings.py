"""The settings of a parsimony run."""

import math
from dataclasses import dataclass
from typing import Literal

from splicewood.errors import InputError

COST_SCALE = 1000  # costs have three decimals, so scaled costs are integers and ties are exact
MAX_COST = 1_000_000
MAX_SOLUTIONS = 100_000
MAX_LISTED_TRANSCRIPTS = 20_000_000  # over all the forests of a result
DEFAULT_TIME_LIMIT = 30  # seconds for one solve
EXTENDED_TIME_LIMIT = 60  # the same, in the extended model
DEFAULT_TOTAL_TIME_LIMIT = 300  # seconds for all the solves of a sweep, a signal test or a ranking


@dataclass(frozen=True, slots=True)
class Settings:
    """The three costs, the link rule and the limits of a run."""

    birth: float = 5
    death: float = 1
    change: float = 3  # may be math.inf
    link: bool = True
    max_solutions: int = 1000
    time_limit: float | None = None  # seconds; None selects the default, and math.inf disables the limit
    ancestors: Literal["parsimony", "dollo"] = "parsimony"  # the source of ancestral exons
    model: Literal["basic", "extended"] = "basic"
    method: Literal["exact", "topology"] = "exact"

    def __post_init__(self) -> None:
        if self.method not in ("exact", "topology"):
            raise InputError(f"method must be exact or topology, got {self.method!r}")
        if self.method == "topology" and self.model == "extended":
            raise InputError("the topology search solves only the basic model; the extended one needs the exact method")
        if self.model not in ("basic", "extended"):
            raise InputError(f"model must be basic or extended, got {self.model!r}")
        if self.ancestors not in ("parsimony", "dollo"):
            raise InputError(f"ancestors must be parsimony or dollo, got {self.ancestors!r}")
        _check_cost("birth", self.birth)
        _check_cost("death", self.death)
        if self.change != math.inf:
            _check_cost("change", self.change)
        if not isinstance(self.max_solutions, int) or not 1 <= self.max_solutions <= MAX_SOLUTIONS:
            raise InputError(f"the number of solutions must be from 1 to {MAX_SOLUTIONS:,}, got {self.max_solutions}")
        if self.time_limit is not None and not self.time_limit > 0:
            raise InputError(f"the time limit must be a positive number of seconds or inf, got {self.time_limit}")

    @property
    def seconds_allowed(self) -> float | None:
        """The time limit in force for one solve, or None if `time_limit` is infinite."""
        if self.time_limit is None:
            return EXTENDED_TIME_LIMIT if self.model == "extended" else DEFAULT_TIME_LIMIT
        return None if self.time_limit == math.inf else self.time_limit

    @property
    def needs_branch_lengths(self) -> bool:
        """Whether a gene tree without branch lengths is an error."""
        return self.ancestors == "dollo"

    @property
    def model_label(self) -> str | None:
        """The name of the model for a caption, or None for the default one."""
        return "Extended model" if self.model == "extended" else None

    def format_time_limit(self) -> str:
        """Return the limit in force as a noun phrase."""
        return "no time limit" if self.seconds_allowed is None else f"a time limit of {self.seconds_allowed:,g} s"

    def get_max_forest_count(self, transcript_count: int) -> int:
        """Return `max_solutions`, reduced so that the forests hold at most `MAX_LISTED_TRANSCRIPTS`."""
        return min(self.max_solutions, max(1, MAX_LISTED_TRANSCRIPTS // transcript_count))

    def compute_cost(self, births: int, deaths: int, changes: int) -> float:
        """Return the total cost of these event counts, without rounding error."""
        if changes and self.change == math.inf:
            return math.inf
        terms = ((births, self.birth), (deaths, self.death), (changes, self.change))
        return sum(count * round(cost * COST_SCALE) for count, cost in terms if count) / COST_SCALE


def _check_cost(event: str, cost: float) -> None:
    if not 0 <= cost <= MAX_COST:
        hint = "; only a change may cost inf" if cost == math.inf else ""
        raise InputError(f"the cost of a {event} must be from 0 to {MAX_COST:,}, got {cost}{hint}")
    if abs(cost * COST_SCALE - round(cost * COST_SCALE)) > 1e-6:
        raise InputError(f"the cost of a {event} may have at most three decimals, got {cost}")
