"""A permutation test of whether the transcripts fit the gene tree better than trees with shuffled leaves."""

import math
from dataclasses import dataclass, replace
from random import Random

from splicewood.errors import InputError, NoForestError, StoppedError
from splicewood.family import Family, Transcript
from splicewood.jobs import Job, StopReason
from splicewood.parsimony.gene_trees.cost import UNKNOWN, Bounds, ScoredTree
from splicewood.parsimony.inference import AncestorEstimator
from splicewood.parsimony.settings import Settings
from splicewood.parsimony.sweeps.budget import TimeBudget

MAX_SHUFFLES = 1_000_000
MAX_EXACT_TRANSCRIPTS = 100  # in a larger family, a shuffle's solve ends once it is proven to cost more


@dataclass(frozen=True)
class Signal:
    """The minimum cost on the gene tree, and its null distribution. Costs include the gene events."""

    family: Family
    settings: Settings
    seed: int
    observed: Bounds
    null: tuple[Bounds, ...]  # one for each completed shuffle
    stopped: StopReason | None
    seconds: float
    gene_events: int  # exon gains and losses on the gene tree

    @property
    def as_cheap(self) -> int:
        """The number of shuffles that are not proven to cost more than the gene tree."""
        return sum(shuffle.lower_bound <= self.observed.cost for shuffle in self.null)

    @property
    def undecided(self) -> int:
        """The number of those that a completed solve might have proven to cost more."""
        return self.as_cheap - sum(shuffle.cost <= self.observed.lower_bound for shuffle in self.null)

    @property
    def p_value(self) -> float:
        """The p-value, counting the gene tree as one shuffle. Undecided shuffles can only make it conservative."""
        return (1 + self.as_cheap) / (1 + len(self.null))


def run_signal_test(
    family: Family, settings: Settings, shuffles: int, seed: int, job: Job, estimate_ancestors: AncestorEstimator
) -> Signal:
    """Return the test that `splicewood.signal` documents."""
    if not isinstance(shuffles, int) or not 1 <= shuffles <= MAX_SHUFFLES:
        raise InputError(f"the number of shuffles must be from 1 to {MAX_SHUFFLES:,}, got {shuffles}")
    if not isinstance(seed, int) or not 0 <= seed <= 2**53:
        raise InputError(f"the seed must be a whole number from 0 to {2**53:,}, got {seed}")
    if len(family.tree) - len(family.tree.leaves) < 2:
        raise InputError("the genes are all siblings, so every shuffle gives the same tree")
    random, settings = Random(seed), replace(settings, method="exact")
    budget = TimeBudget(job, settings.time_limit)
    job.report_progress("solving on the gene tree")
    solve_settings = budget.start_next_solve(settings, 2)
    if not (tree := ScoredTree.from_settings(family, solve_settings, job, estimate_ancestors)):
        raise StoppedError(f"stopped ({budget.truncation_reason}) before the ancestral exons were estimated")
    observed = tree.bound_cost(solve_settings, job)
    threshold = observed.cost if len(family.transcripts) > MAX_EXACT_TRANSCRIPTS else math.inf
    if observed.lower_bound == math.inf:
        raise NoForestError("no forest exists on the gene tree without an exon change. Give changes a finite cost")
    null: list[Bounds] = []
    while len(null) < shuffles and not budget.stop_reason:
        job.report_progress(f"shuffling: {len(null):,} of {shuffles:,}")
        solve_settings = budget.start_next_solve(settings, shuffles - len(null))
        shuffle = ScoredTree.from_settings(shuffle_leaves(family, random), solve_settings, job, estimate_ancestors)
        bounds = shuffle.bound_cost(solve_settings, job, threshold) if shuffle else UNKNOWN
        if bounds.optimal or budget.stop_reason != "cancelled":
            null.append(bounds)
    if not null:
        raise StoppedError(f"stopped ({budget.stop_reason}) before the first shuffle")
    stopped = budget.stop_reason if len(null) < shuffles else None
    return Signal(family, settings, seed, observed, tuple(null), stopped, budget.seconds, tree.gene_event_count)


def shuffle_leaves(family: Family, random: Random) -> Family:
    """Return `family` with its leaves' transcript sets randomly permuted."""
    leaves = family.tree.leaves
    permutation = dict(zip(leaves, random.sample(leaves, len(leaves)), strict=True))
    transcripts = (
        Transcript(permutation[original.gene], original.names, original.exons, original.variants)
        for original in family.transcripts
    )
    return replace(family, transcripts=tuple(sorted(transcripts, key=lambda transcript: transcript.gene)))
