"""The interface through which tables, Newick, layout and the window describe any inference method's result."""

from typing import Literal, NamedTuple, Protocol

from splicewood.jobs import StopReason


class ModelSettings(Protocol):
    """The settings of any model. They are immutable and hashable."""

    @property
    def seconds_allowed(self) -> float | None:
        """The time limit of one run, or None if there is none."""

    @property
    def needs_branch_lengths(self) -> bool:
        """Whether a gene tree without branch lengths is an error."""


class EventCosts(NamedTuple):
    """The cost of one event of each kind."""

    birth: float
    death: float
    change: float


type AbsenceKind = Literal["unannotated", "indistinct", "lost", "absent", "missing"]
_ABSENCE_LABELS: dict[AbsenceKind, str] = {
    "unannotated": "probably unannotated",
    "indistinct": "probably there, with the exons of an annotated transcript",
    "lost": "probably lost",
    "absent": "probably lost or never there",
    "missing": "lost or unannotated",  # the method gives no estimate
}


class Absence(NamedTuple):
    """Why a transcript tree has no leaf in a gene, or in a clade of genes."""

    kind: AbsenceKind
    probability: float | None = None  # of `kind`
    exons: tuple[int, ...] = ()  # that the transcript would have in a leaf gene; empty if not predicted
    variants: tuple[int, ...] = ()

    @property
    def label(self) -> str:
        """The kind in words, with its probability."""
        suffix = "" if self.probability is None else f" ({format_probability(self.probability)})"
        return _ABSENCE_LABELS[self.kind] + suffix


class AgeRange(NamedTuple):
    """The genes on whose branches a lineage was born, as a 90% credible interval. The root includes older births."""

    youngest: int
    likeliest: int
    oldest: int
    probability: float  # of `likeliest`


class Evidence(Protocol):
    """What one method established about a `ForestSet`, with the labels that state it."""

    settings: ModelSettings
    stopped: StopReason | None  # why the run ended early
    elapsed_seconds: float
    event_costs: EventCosts | None  # None if the method has no costs
    forced_links: frozenset[int] | None  # genes joined to a sibling only by a constraint; None if not established
    has_sources: bool  # trees below the root gene derive from a source tree
    has_alternatives: bool  # the method can list more than one forest
    has_support: bool  # the `support` of trees and branches is meaningful
    shows_support: bool  # summaries and figures display it
    support_label: str  # what `support` measures, for a legend
    is_probabilistic: bool = False  # `support` is a posterior probability, and solution 0 summarises the others
    is_provisional: bool = False  # the run is still in progress

    def format_status(self, brief: bool = False) -> str:
        """Return the score of the run, and how far it is established."""

    def format_stop_notice(self) -> str | None:
        """Return a sentence on what an early stop left unfinished, or None if there is nothing to report."""

    def format_heading(self, solution: int, is_consensus: bool) -> list[str]:
        """Return the lines under the title of a figure of `solution`."""

    def format_support(self, branch_support: float, tree_support: float) -> str:
        """Return the support of a branch and of its tree, for a tooltip."""

    def describe_run(self) -> list[str]:
        """Return the lines that summarise the whole run."""

    def describe_solution(self, solution: int) -> list[str]:
        """Return the lines that give the score of `solution`."""

    def list_skipped_checks(self) -> list[str]:
        """Return the names of what the method does not compute."""

    def check_consensus(self) -> None:
        """Raise `InputError` if the forests have no consensus."""

    def get_absence(self, tree: int, gene: int) -> Absence:
        """Return why `tree` does not reach `gene`. For an ancestor, this is the estimate of its likeliest leaf."""
        return Absence("missing")

    def get_age_range(self, tree: int) -> AgeRange | None:
        """Return where `tree` was born, or None if the method gives only its root, which is a minimum age."""
        return None

    def describe_isoform(self, transcript: int) -> list[tuple[str, list[str]]]:
        """Return (heading, lines) on the age and the orthologs of `transcript`, beyond what its tree shows."""
        return []


def format_cost(cost: float) -> str:
    """Return `cost` with up to three decimals."""
    return f"{cost:,.3f}".rstrip("0").rstrip(".").replace("inf", "∞")


def format_percent(fraction: float) -> str:
    """Return `fraction` as a percentage that is 0% or 100% only if it is exactly that."""
    return f"{fraction:.0%}" if fraction in (0, 1) else f"{min(max(fraction, 0.01), 0.99):.0%}"


def format_probability(probability: float) -> str:
    """Return `probability` as a percentage. An estimate is never shown as 0% or 100%."""
    return ">99%" if probability > 0.99 else "<1%" if probability < 0.01 else f"{probability:.0%}"
