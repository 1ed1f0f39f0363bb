"""The model and MCMC settings of a Dollo analysis."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

from splicewood.dollo.process import normalise_distribution
from splicewood.errors import InputError
from splicewood.pyx.dollo_branches import STATE_LIMIT
from splicewood.text import quote_name

type UnknownHandling = Literal["by_mask", "per_tip", "ignore"]
type DeathModel = Literal["shared", "by_state"]
type ChangeModel = Literal["equal_input", "free"]

MAX_MIN_TIP_COUNT = 50
MAX_CHAINS = 64
MAX_DRAWS = 10_000_000

_TERM = re.compile(r"variable|taxon:.+|min:[0-9]{1,9}")
_TERM_SEPARATOR = re.compile(r", ?(?=variable(?:,|$)|min:|taxon:)")  # a taxon's name may contain commas


@dataclass(frozen=True, slots=True, kw_only=True)
class Model:
    """The observation rule and the free parameters."""

    # "any", or one or more of "variable", "min:R" and "taxon:NAME" joined by commas.
    # None is "any", unless the data contradict that rule: then an analysis raises ObservationRuleError.
    observed: str | None = None
    unknown: UnknownHandling = "by_mask"
    states: int | None = None  # live states; by default the highest that the matrix names
    death: DeathModel = "shared"
    changes: ChangeModel = "equal_input"  # rate kappa * pi[j] into state j; with two states, that is every rate matrix
    # the probabilities of the birth states; by default the stationary distribution
    births: tuple[float, ...] | None = None
    clock: bool = False  # estimate node heights, with mu = 1, instead of using the tree's lengths
    tip_ages: Mapping[str, float] | None = None  # on a clock, by taxon, and otherwise 0; mu is then estimated
    # Whether each branch has its own gain and loss rates, and whether rates vary between characters. None leaves the
    # choice to the analysis, which tests the simpler model.
    branch_rates: bool | None = None
    gamma: bool | None = None

    def __post_init__(self) -> None:
        terms = _TERM_SEPARATOR.split(self.rule)
        if self.rule != "any" and not (len(terms) == len(self._terms) and all(map(_TERM.fullmatch, terms))):
            raise InputError(
                "the observation rule must be any, taxon:NAME or min:R, or variable, or several of the last three "
                f"joined by commas, got {quote_name(self.rule)}"
            )
        if self.unknown == "per_tip" and len(terms) > 1:
            raise InputError(
                f"the combined observation rule {quote_name(self.rule)} needs unknown=by_mask, got per_tip"
            )
        if not 1 <= self.min_tip_count <= MAX_MIN_TIP_COUNT:
            raise InputError(f"in min:R, R must be from 1 to {MAX_MIN_TIP_COUNT}, got {self.min_tip_count}")
        for name, alias in ("unknown", UnknownHandling), ("death", DeathModel), ("changes", ChangeModel):
            if (value := getattr(self, name)) not in (choices := get_args(alias.__value__)):
                raise InputError(f"{name} must be one of {', '.join(choices)}, got {value!r}")
        if self.states is not None and not 1 <= self.states <= STATE_LIMIT:
            raise InputError(f"states (the number of live states) must be from 1 to {STATE_LIMIT}, got {self.states}")
        if self.births is not None:
            normalise_distribution(self.births, "births")
            object.__setattr__(self, "births", tuple(self.births))
        if self.clock and self.branch_rates:
            raise InputError("a clock has one rate for all branches, so give either clock or branch_rates")
        for taxon, age in (self.tip_ages or {}).items():
            if not (age == 0 or 1e-50 < age < 1e50):
                raise InputError(f"the age of {quote_name(taxon)} must be 0, or from 1e-50 to 1e50, got {age}")
        object.__setattr__(self, "tip_ages", frozendict(self.tip_ages) if self.tip_ages else None)
        if self.tip_ages and not (self.clock and any(self.tip_ages.values())):
            raise InputError("tip_ages needs a clock, and at least one age above 0")

    @property
    def rule(self) -> str:
        """The observation rule in effect."""
        return "any" if self.observed is None else self.observed

    @property
    def _terms(self) -> dict[str, str]:
        return dict(term.partition(":")[::2] for term in _TERM_SEPARATOR.split(self.rule))

    @property
    def is_variable_only(self) -> bool:
        """Whether a character must be known to be absent in some taxon to be recorded."""
        return "variable" in self._terms

    @property
    def taxon(self) -> str | None:
        """The taxon in which every recorded character is live, if the rule names one."""
        return self._terms.get("taxon")

    @property
    def min_tip_count(self) -> int:
        """The minimum number of tips at which a recorded character is known to be live."""
        return int(self._terms.get("min", 1))


@dataclass(frozen=True, slots=True, kw_only=True)
class Sampling:
    """MCMC settings. Chains run until every parameter meets both `ess` and `r_hat`, or a limit is reached."""

    seed: int = 1
    chains: int = 4
    ess: int = 2000  # in the bulk and in the tails, over all chains
    r_hat: float = 1.01
    max_draws: int = 100_000  # of each chain
    time_limit: float | None = 600.0  # seconds

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**63:
            raise InputError(f"seed must be an integer from 0 to 2^63 - 1, got {self.seed}")
        if not 2 <= self.chains <= MAX_CHAINS:
            raise InputError(f"chains must be from 2 to {MAX_CHAINS}, got {self.chains}")
        if not 100 <= self.ess <= MAX_DRAWS:
            raise InputError(f"ess (the effective sample size) must be from 100 to {MAX_DRAWS:,}, got {self.ess}")
        if not 1 < self.r_hat <= 1.1:
            raise InputError(f"r_hat (the R-hat threshold) must be above 1 and at most 1.1, got {self.r_hat}")
        if not 20 <= self.max_draws <= MAX_DRAWS:
            raise InputError(f"max_draws must be from 20 to {MAX_DRAWS:,}, got {self.max_draws}")
        if self.time_limit is not None and not 0 < self.time_limit < math.inf:
            raise InputError(f"time_limit must be a positive number of seconds, got {self.time_limit}")


def parse_tip_ages(text: str) -> dict[str, float]:
    """Parse `text` such as "Hittite=3.5, Latin=2". A name may contain commas and spaces."""
    entries = re.findall(r"\s*([^=]+?)\s*=\s*([^,;=]+?)\s*(?:[,;]\s*|$)|(.+)", text.strip(), re.DOTALL)
    try:
        ages = {taxon: float(age) for taxon, age, _ in entries}
    except ValueError:
        raise InputError(f"tip ages must have the form NAME=AGE,NAME=AGE, got {quote_name(text)}") from None
    if len(ages) < len(entries):
        raise InputError(f"tip ages must name each taxon once, got {quote_name(text)}")
    return ages


DEFAULT_MODEL = Model()
DEFAULT_SAMPLING = Sampling()
