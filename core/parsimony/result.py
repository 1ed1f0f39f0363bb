"""The result of parsimony: a set of forests with their cost, bound and ties."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from splicewood.family import Family
from splicewood.forests.forest_set import ForestSet
from splicewood.jobs import Job, StopReason
from splicewood.parsimony.evidence import ParsimonyEvidence
from splicewood.parsimony.settings import Settings
lazy from splicewood.forests.assembly import reconstruct_forests


@dataclass(frozen=True, slots=True)
class TopologyCounts:
    """The counts of a topology search, excluding its random starts."""

    pruned: int  # by a lower bound; a partial topology counts once for all its completions
    refined: int  # passed on to the leaf assignment
    rechecked: int  # refined topologies that were assigned again exactly, since the paper's DP can miss a forest

    @property
    def seen(self) -> int:
        """The number of topologies that were compared with the incumbent."""
        return self.pruned + self.refined

    def __str__(self) -> str:
        return f"topologies: {self.seen:,} seen, {self.pruned:,} pruned, {self.refined:,} refined"


@dataclass(frozen=True, slots=True)
class Proof:
    """What the solver established about its forests."""

    lower_bound: float  # no forest costs less
    optimal: bool
    complete: bool  # every optimal forest is listed; otherwise ranks are those of a sample
    forest_count: int | None  # the number of optimal forests, where it is known
    # Genes that share a tree with a sibling in no optimal forest without the link rule; None if not established.
    forced_links: frozenset[int] | None
    stopped: StopReason | None
    topologies: TopologyCounts | None = None  # of the topology method


@dataclass(frozen=True, eq=False)
class Result(ForestSet):
    """Forests of equal cost, best rank first."""

    settings: Settings
    cost: float
    proof: Proof
    seconds: Mapping[str, float]

    @cached_property
    def evidence(self) -> ParsimonyEvidence:
        """The labels of the cost, the bound and the ties."""
        return ParsimonyEvidence(self)

    @property
    def optimal(self) -> bool:
        """Whether it is proven that no forest costs less."""
        return self.proof.optimal

    @property
    def complete(self) -> bool:
        """Whether every optimal forest is listed."""
        return self.proof.complete

    @property
    def lower_bound(self) -> float:
        """A lower bound on the cost of any forest."""
        return self.proof.lower_bound

    @property
    def lists_ties(self) -> bool:
        """Whether ties are enumerated. If not, there is one forest, and `has_shares` is false."""
        return self.settings.model == "basic"

    @property
    def has_shares(self) -> bool:
        """Whether `support` is a share of all optimal forests: exact, or estimated from uniform draws."""
        proof = self.proof
        if not (self.lists_ties and proof.optimal):
            return False
        # Draws are uniform only over counted ties, and a stop may truncate a list that is in enumeration order.
        return proof.complete or (proof.forest_count is not None and not proof.stopped and len(self.solutions) > 1)


def assemble_result(
    family: Family,
    settings: Settings,
    statuses: NDArray[np.uint8],
    partitions: ArrayLike,
    proof: Proof,
    seconds: Mapping[str, float],
    job: Job | None = None,
    *,
    keep_order: bool = False,
) -> Result:
    """Return the result of `partitions`. Raise ValueError unless they are distinct forests of one cost.

    If `job` must stop, a large set of forests is truncated, and the proof records that.
    """
    partitions = np.asarray(partitions)
    solutions, trees, branches = reconstruct_forests(
        family, statuses, partitions, job, require_links=settings.link, keep_order=keep_order
    )
    if job and len(solutions) < len(partitions):
        proof = replace(proof, complete=False, stopped=job.stop_reason)
    costs = {settings.compute_cost(forest.births, forest.deaths, forest.changes) for forest in solutions}
    if len(costs) > 1:
        raise ValueError("the forests differ in cost")
    return Result(family, statuses, solutions, trees, branches, settings, costs.pop(), proof, seconds)
