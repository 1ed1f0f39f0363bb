"""The labels that state a parsimony result's cost, bound and ties."""

from splicewood.errors import InputError
from splicewood.forests.evidence import EventCosts, Evidence, format_cost, format_percent
from splicewood.text import format_count
lazy from splicewood.parsimony.result import Result


class ParsimonyEvidence(Evidence):
    """The `Evidence` of the basic and the extended model."""

    def __init__(self, result: Result):
        settings, proof = result.settings, result.proof
        self._result, self.settings, self.stopped = result, settings, proof.stopped
        self.elapsed_seconds = sum(result.seconds.values())
        self.event_costs = EventCosts(settings.birth, settings.death, settings.change)
        self.forced_links, self.has_sources = proof.forced_links, settings.model == "extended"
        self.has_alternatives, self.has_support = result.lists_ties, result.has_shares
        self.shows_support = self.has_support and len(result.solutions) > 1  # 100% of one would read as confidence
        self.support_label = "share of optimal forests" + ", estimated" * (not proof.complete)

    def format_stop_reason(self) -> str:
        """Return why the run ended early, with the time limit if that was the cause."""
        reason, limit = self.stopped or "", self.settings.seconds_allowed
        return f"{reason} of {limit:,g} s" if reason == "time limit" and limit else reason

    def list_event_costs(self, solution: int) -> list[tuple[str, float, float]]:
        """Return, for births, deaths and changes, the count as text, the unit cost and the total cost."""
        forest, settings = self._result.solutions[solution], self._result.settings
        birth = "root transcript" if self.has_sources else "birth"
        return [
            (format_count(forest.births, birth), settings.birth, settings.compute_cost(forest.births, 0, 0)),
            (format_count(forest.deaths, "death"), settings.death, settings.compute_cost(0, forest.deaths, 0)),
            (format_count(forest.changes, "exon change"), settings.change, settings.compute_cost(0, 0, forest.changes)),
        ]

    def format_status(self, brief: bool = False) -> str:
        result = self._result
        if result.optimal:
            return f"Cost {format_cost(result.cost)}, proven optimal"
        reason = f"{self.format_stop_reason()}; " if self.stopped and not brief else ""
        bound = format_cost(result.lower_bound)
        return f"Cost {format_cost(result.cost)}, not proven optimal ({reason}lower bound {bound})"

    def format_stop_notice(self) -> str | None:
        if self.stopped == "cancelled":
            return f"Stopped. {'The ties were not all listed' if self._result.optimal else self.format_status()}."
        if self.stopped == "time limit" and not self._result.optimal:
            return f"Stopped at the {self.format_stop_reason()}. {self.format_status(brief=True)}."
        return None

    def format_heading(self, solution: int, is_consensus: bool) -> list[str]:
        result, listing = self._result, self._format_listing()
        if self.has_sources:
            position = f"Extended model: {listing}"
        elif result.optimal and result.complete and len(result.solutions) == 1:
            position = "The only optimal forest"
        elif is_consensus:
            position = f"Consensus: no. {solution + 1:,}, the most typical of {listing}"
        else:
            position = f"No. {solution + 1:,} of {listing}"
        terms = (
            f"{events} \N{MULTIPLICATION SIGN} {format_cost(cost)}"
            for events, cost, _ in self.list_event_costs(solution)
        )
        link_note = "" if result.settings.link else "  ·  no link rule"
        return [f"{self.format_status()}  ·  {position}", " + ".join(terms) + link_note]

    def format_support(self, branch_support: float, tree_support: float) -> str:
        branch, tree = format_percent(branch_support), format_percent(tree_support)
        return f"Share of optimal forests: branch {branch}, whole tree {tree}"

    def describe_run(self) -> list[str]:
        model = [f"Extended model, with {self._result.settings.format_time_limit()}"] * self.has_sources
        return [*model, self.format_status(), f"Listed: {self._format_listing()}"]

    def describe_solution(self, solution: int) -> list[str]:
        forest = self._result.solutions[solution]
        return [
            *(f"{events}, costing {format_cost(cost)}" for events, _, cost in self.list_event_costs(solution)),
            *[f"{format_count(forest.derived, 'tree')} born from a source"] * self.has_sources,
            f"Similarity index {forest.index:.3f}",
        ]

    def list_skipped_checks(self) -> list[str]:
        return ["Ties", *["forced links"] * self._result.settings.link] if self.has_sources else []

    def check_consensus(self) -> None:
        if not self.has_alternatives:
            raise InputError("the extended model gives one forest, so there is no consensus")
        if not self.has_support:
            raise InputError(
                "there is no consensus: the listed forests are neither all the optimal ones nor a uniform sample"
            )

    def _format_listing(self) -> str:
        result, count = self._result, len(self._result.solutions)
        if not result.lists_ties:
            return "one forest; others may tie" if result.optimal else "the best forest found"
        if not result.optimal:
            return f"{format_count(count, 'forest')} found"
        if result.complete:
            return format_count(count, "optimal forest")
        total = result.proof.forest_count
        if total is None:
            return f"a sample of {format_count(count, 'optimal forest')}"
        size = f"{total:,}" if total < 10**9 else f"at least 1e{int((total.bit_length() - 1) * 0.30102)}"
        return f"a sample of {count:,} from {size} optimal forests"
