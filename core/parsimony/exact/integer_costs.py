"""Event costs as integers, so that bounds can be rounded up and ties are exact."""

import math
from dataclasses import dataclass

from splicewood.errors import NoForestError, StoppedError
from splicewood.family import Family
from splicewood.jobs import Job, StopReason
from splicewood.parsimony.settings import COST_SCALE, Settings


@dataclass(frozen=True, slots=True)
class IntegerCosts:
    """The birth, death and change costs, in units of their greatest common divisor."""

    birth: int
    death: int
    change: int
    thousandths: int  # per unit
    max_feasible_cost: float  # a forest above this cost contains a forbidden change

    @classmethod
    def from_settings(cls, settings: Settings, family: Family) -> IntegerCosts:
        """Scale the costs of `settings`. An infinite change cost becomes greater than any change-free forest's cost."""
        forbids_changes = settings.change == math.inf
        costs = (settings.birth, settings.death, 0 if forbids_changes else settings.change)
        scaled_costs = [round(cost * COST_SCALE) for cost in costs]
        unit = math.gcd(*scaled_costs) or COST_SCALE
        birth, death, change = (cost // unit for cost in scaled_costs)
        if not forbids_changes:
            return cls(birth, death, change, unit, math.inf)
        tree = family.tree
        path_deaths = [0] * len(tree)
        for gene in reversed(range(tree.root)):
            parent = tree.parents[gene]
            path_deaths[gene] = path_deaths[parent] + len(tree.children[parent]) - 1
        max_feasible_cost = sum(birth + death * path_deaths[transcript.gene] for transcript in family.transcripts)
        return cls(birth, death, 4 * (max_feasible_cost + 1), unit, max_feasible_cost)

    @property
    def as_tuple(self) -> tuple[int, int, int]:
        """The tuple (birth, death, change)."""
        return self.birth, self.death, self.change

    @property
    def scale(self) -> float:
        """The typical cost difference between two forests: a change, or a birth plus a death if that is lower."""
        turnover_cost = self.birth + self.death or 1
        return max(min(turnover_cost, self.change or turnover_cost), turnover_cost / 10)

    def to_cost(self, units: int) -> float:
        """Convert `units` to the scale of the settings."""
        return units * self.thousandths / COST_SCALE

    def report_progress(self, job: Job, stage: str, cost: float, bound: int) -> None:
        """Report the lower `bound` to `job`, with the incumbent's `cost` if it is feasible."""
        job.report_progress(
            stage, self.to_cost(int(cost)) if cost <= self.max_feasible_cost else None, self.to_cost(bound)
        )

    def require_forest(self, cost: float, bound: int, stop_reason: StopReason | None) -> None:
        """Raise `NoForestError` if `bound` proves infeasibility, or `StoppedError` if `cost` is infeasible."""
        if bound > self.max_feasible_cost:
            raise NoForestError(
                "no forest exists: with change=inf, the transcripts cannot be joined. Set a finite change cost"
                ", or in the basic model disable the link rule"
            )
        if cost > self.max_feasible_cost:
            raise StoppedError(f"stopped ({stop_reason}) before a forest without exon changes was found")
