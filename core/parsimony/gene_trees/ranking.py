"""Ranking of candidate gene trees by cost, with a bootstrap over exons (Felsenstein 1985) to test each difference."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np

from splicewood.array_types import Floats
from splicewood.errors import InputError
from splicewood.family import Family, Transcript
from splicewood.forests.arrays import Status
from splicewood.jobs import Job, StopReason
from splicewood.parsimony.gene_trees.cost import UNKNOWN, Bounds, ScoredTree
from splicewood.parsimony.inference import AncestorEstimator
from splicewood.parsimony.settings import Settings
from splicewood.parsimony.sweeps.budget import TimeBudget
from splicewood.text import format_names, quote_name

RESAMPLE_COUNT = 99
SIGNIFICANCE_LEVEL = 0.05
MAX_FAILURES = 5  # a tree's test ends after so many resamples in which it may cost no more (Besag & Clifford 1991)


@dataclass(frozen=True)
class CandidateTree:
    """One candidate gene tree."""

    name: str
    family: Family
    bounds: Bounds  # including the gene events
    rank: int  # 1, or if the cheapest tree is significantly better, 1 plus the number of trees shown to be better
    gene_events: int | None  # exon gains and losses; None if the run stopped before this tree
    p_value: float  # of the hypothesis that it is as good as the cheapest tree
    resample_count: int


@dataclass(frozen=True)
class Ranking:
    """`rivals` are in the input order."""

    settings: Settings
    rivals: tuple[CandidateTree, ...]
    stopped: StopReason | None
    seconds: float


def rank_gene_trees(
    families: Mapping[str, Family], settings: Settings, job: Job, estimate_ancestors: AncestorEstimator
) -> Ranking:
    """Return the ranking that `splicewood.rank_trees` documents."""
    _check_comparable(families)
    settings = replace(settings, method="exact")
    budget = TimeBudget(job, settings.time_limit)
    distinct_indices = {family: index for index, family in enumerate(dict.fromkeys(families.values()))}
    trees, bounds = dict[int, ScoredTree](), [UNKNOWN] * len(distinct_indices)
    for family, index in distinct_indices.items():
        if budget.stop_reason:
            break
        job.report_progress(f"solving: {index:,} of {len(bounds):,} trees")
        solve_settings = budget.start_next_solve(settings, len(bounds) - index + RESAMPLE_COUNT)
        if tree := ScoredTree.from_settings(family, solve_settings, job, estimate_ancestors):
            trees[index], bounds[index] = tree, tree.bound_cost(solve_settings, job)

    cheapest = min(range(len(bounds)), key=lambda index: (bounds[index].cost, bounds[index].lower_bound))
    observed = np.array(bounds)
    resampled, is_finished = _resample_costs(trees, observed, cheapest, settings, budget, job)
    rivals = []
    for name, family in families.items():
        index = distinct_indices[family]
        p_values, resample_counts = _compute_p_values(observed, resampled, index)
        is_better = p_values <= SIGNIFICANCE_LEVEL
        rank = 1 + int(is_better.sum()) if is_better[cheapest] else 1
        event_count = trees[index].gene_event_count if index in trees else None
        test = float(p_values[cheapest]), int(resample_counts[cheapest])
        rivals.append(CandidateTree(name, family, bounds[index], rank, event_count, *test))
    is_finished &= all(tree_bounds.optimal for tree_bounds in bounds) and not budget.has_timed_out
    return Ranking(settings, tuple(rivals), None if is_finished else budget.truncation_reason, budget.seconds)


def _resample_costs(
    trees: Mapping[int, ScoredTree], observed: Floats, cheapest: int, settings: Settings, budget: TimeBudget, job: Job
) -> tuple[Floats, bool]:
    """Return (resamples, trees, 2) of `Bounds`, NaN where a tree was not solved, and whether every test finished."""
    resampled = np.full((RESAMPLE_COUNT, *observed.shape), math.nan)
    failure_counts = {index: 0 for index in trees if observed[cheapest, 1] < observed[index, 0]}
    random, exon_names = Random(0), sorted(trees[cheapest].family.exons) if failure_counts else []
    for resample, costs in enumerate(resampled):
        if not failure_counts:
            break
        job.report_progress(f"resampling exons: {resample} of {RESAMPLE_COUNT}")
        drawn_names = random.choices(exon_names, k=len(exon_names))
        for index in [cheapest, *failure_counts]:
            # With one rival, only its order relative to the cheapest tree matters.
            threshold = costs[cheapest, 1] if index != cheapest and len(failure_counts) == 1 else math.inf
            solve_settings = budget.start_next_solve(settings, RESAMPLE_COUNT)
            bounds = resample_exons(trees[index], drawn_names).bound_cost(solve_settings, job, threshold)
            if budget.stop_reason:
                return resampled[:resample], False
            costs[index] = bounds
        for index in list(failure_counts):
            failure_counts[index] += bool(costs[index, 0] <= costs[cheapest, 1])
            if failure_counts[index] == MAX_FAILURES:
                del failure_counts[index]
    return resampled, True


def _compute_p_values(observed: Floats, resampled: Floats, index: int) -> tuple[Floats, Floats]:
    """Return, for each tree, the p-value of tree `index` being as good, and the number of resamples behind it."""
    resampled = resampled[~np.isnan(resampled[:, index, 0])]
    costs, lower_bounds = resampled[:, :, 1], resampled[:, [index], 0]
    resample_counts = (~np.isnan(costs)).sum(axis=0)
    # The test is two-sided, because the data have chosen which tree of the pair is the cheaper.
    p_values = np.minimum(1, 2 * (1 + (costs >= lower_bounds).sum(axis=0)) / (1 + resample_counts))
    is_cheaper = observed[:, 1] < observed[index, 0]
    return np.where(is_cheaper, p_values, 1), resample_counts * is_cheaper


def resample_exons(tree: ScoredTree, exon_names: Sequence[str]) -> ScoredTree:
    """Return `tree` with one exon for each of `exon_names`. Transcripts of a gene that become identical are merged.

    Every transcript also gets one constant exon, so that none is empty.
    """
    family = tree.family
    exon_indices = {name: exon for exon, name in enumerate(family.exons)}
    drawn_exons = [exon_indices[name] for name in exon_names]
    distinct: dict[tuple[int, tuple[int, ...], tuple[int, ...]], Transcript] = {}
    for transcript in family.transcripts:
        variants = dict(zip(transcript.exons, transcript.variants, strict=True))
        positions = [position for position, exon in enumerate(drawn_exons) if exon in variants]
        exons = *positions, len(drawn_exons)
        drawn_variants = *[variants[drawn_exons[position]] for position in positions], 0
        if (key := (transcript.gene, exons, drawn_variants)) not in distinct:
            distinct[key] = Transcript(transcript.gene, transcript.names, exons, drawn_variants)
    names = tuple(map(str, range(len(drawn_exons) + 1)))
    variant_names = *(family.variants[exon] for exon in drawn_exons), ("",)
    statuses = np.full((len(family.tree), len(names)), Status.CONSTITUTIVE, np.uint8)
    statuses[:, :-1] = tree.statuses[:, drawn_exons]
    return ScoredTree(Family(family.tree, names, variant_names, tuple(distinct.values())), statuses)


def _check_comparable(families: Mapping[str, Family]) -> None:
    if len(families) < 2:
        raise InputError("give at least two trees to rank")
    (first_name, reference), *others = families.items()
    expected = _collect_transcripts(reference)
    for name, family in others:
        if genes := sorted({gene for gene, _ in expected ^ _collect_transcripts(family)}):
            tree_names = f"{quote_name(first_name)} and {quote_name(name)}"
            raise InputError(
                f"{tree_names} differ in genes or transcripts ({format_names(genes)}), so costs do not compare"
            )


def _collect_transcripts(family: Family) -> set[tuple[str, frozenset[str]]]:
    return {
        (family.tree.names[transcript.gene], frozenset(family.labels(transcript.exons, transcript.variants)))
        for transcript in family.transcripts
    }
