"""A posterior predictive check (Gelman, Meng & Stern 1996) of the counts per taxon and of the common patterns."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from splicewood.dollo.dataset import Dataset
from splicewood.dollo.estimates import Values, build_batch
from splicewood.dollo.matrix import build_allowed_states, find_distinct_rows
from splicewood.dollo.observation import find_required_leaf
from splicewood.dollo.profile import Z_95
from splicewood.dollo.settings import Model
from splicewood.jobs import Job
from splicewood.pyx.dollo_branches import Branches
from splicewood.pyx.dollo_replicates import tally_replicates
from splicewood.text import format_count, format_items, quote_name

MISFIT_DEVIATIONS = 4.0  # high, because many counts are checked and the patterns are chosen for being common
_PATTERN_COUNT, _MIN_PATTERN_CHARACTERS = 20, 10
_MIN_REPLICATES, _MAX_REPLICATES = 25, 200
_NODE_BUDGET = 20_000_000  # characters times nodes, over all replicates
_MAX_CHARACTERS = 100_000  # per replicate; the counts of a larger matrix are scaled, which widens their intervals

type DrawSource = Callable[[int], Sequence[Values]]  # returns that many draws of the parameters


class PredictedCount(NamedTuple):
    """The number of characters that are live in one taxon, or in exactly `taxa`, with its 95% predictive interval."""

    taxa: tuple[str, ...]
    observed: int
    expected: float
    low: float
    high: float
    deviation: float  # of the observed from the expected count, in predictive standard deviations


@dataclass(frozen=True)
class PredictiveCheck:
    """The observed counts, and those in `replicates` matrices simulated from the fitted model."""

    taxa: tuple[PredictedCount, ...]
    patterns: tuple[PredictedCount, ...]  # the most common first
    replicates: int

    @property
    def notes(self) -> tuple[str, ...]:
        """A warning if any count is far from its prediction."""
        taxa, patterns = (
            [count for count in counts if abs(count.deviation) > MISFIT_DEVIATIONS]
            for counts in (self.taxa, self.patterns)
        )
        subjects = [format_items([quote_name(count.taxa[0]) for count in taxa])] * bool(taxa)
        subjects += [format_count(len(patterns), "common pattern")] * bool(patterns)
        note = f"The model fails its predictive check, on the counts of {' and of '.join(subjects)}."
        return (note,) if subjects else ()


def check_predictions(
    data: Dataset, model: Model, sources: Mapping[str | None, DrawSource], seed: int, job: Job
) -> PredictiveCheck | None:
    """Compare `data` with matrices simulated at draws from `sources`: each group's, or else that under None.

    A replicate has the unknown cells of `data`. Return None if `job` is stopped, or too few characters are recorded.
    """
    matrix, tree, rng = data.matrix, data.tree, np.random.default_rng(seed)
    job.report_progress("running the predictive check")
    taxa, allowed = (
        [tree.names[leaf] for leaf in tree.leaves],
        build_allowed_states(matrix.symbols, model.states or matrix.states),
    )
    live = (~allowed[:, 0])[data.cells]
    first_rows, pattern_indices = find_distinct_rows(np.packbits(live, axis=1))
    pattern_counts = np.bincount(pattern_indices, matrix.counts)
    common = np.argsort(-pattern_counts, kind="stable")[:_PATTERN_COUNT]
    common = common[pattern_counts[common] >= _MIN_PATTERN_CHARACTERS]
    patterns, leaf_keys = live[first_rows[common]], rng.integers(2**64, size=len(taxa), dtype=np.uint64)
    pattern_keys = (patterns * leaf_keys).sum(axis=1, dtype=np.uint64)
    observed = np.append([matrix.counts[column].sum() for column in live.T], pattern_counts[common])

    detectable = ~(allowed[:, :1] & allowed)
    detectable[:, 0] = detectable[:, 1:].all(axis=1)
    mask_symbols, symbol_indices = np.unique(detectable, axis=0, return_inverse=True)
    masks, scale = symbol_indices.astype(np.uint8).ravel()[data.cells], max(1.0, matrix.characters / _MAX_CHARACTERS)
    replicate_count = int(
        np.clip(_NODE_BUDGET * scale / matrix.characters / len(tree), _MIN_REPLICATES, _MAX_REPLICATES)
    )
    required_leaf, replicates = find_required_leaf(taxa, model), np.zeros((replicate_count, len(observed)))
    has_groups = bool(matrix.groups) and all(name in sources for name in matrix.group_names)
    for name in matrix.group_names if has_groups else [None]:
        rows = slice(None) if name is None else matrix.find_group_rows(name)
        mask_rows, mask_indices = find_distinct_rows(masks[rows])
        counts = np.bincount(mask_indices, matrix.counts[rows])
        size = math.ceil(counts.sum() / scale)
        sizes = (counts if scale == 1 else rng.multinomial(size, counts / counts.sum())).astype(np.int64)
        points = build_batch(data.tree, model, sources[name](replicate_count))
        step = max(1, _NODE_BUDGET // 4 // size // len(tree))
        for start in range(0, replicate_count, step):
            tallies = (
                None
                if job.stop_reason
                else tally_replicates(
                    Branches(*points.select_points(slice(start, start + step))),
                    np.array(tree.parents, np.int32),
                    masks[rows][mask_rows],
                    sizes,
                    mask_symbols.astype(np.uint8),
                    model.min_tip_count,
                    -1 if required_leaf is None else required_leaf,
                    model.is_variable_only,
                    leaf_keys,
                    pattern_keys,
                    int(rng.integers(2**63)),
                )
            )
            if tallies is None:
                return None
            replicates[start : start + step] += tallies * (counts.sum() / size)

    expected = replicates.mean(axis=0)
    # The binomial variance is a lower bound, which steadies the estimate from few replicates.
    min_variances = scale * (1 + expected * (1 - expected / matrix.characters))
    deviations = np.sqrt(np.maximum(replicates.var(axis=0, ddof=1), min_variances) * (1 + 1 / replicate_count))
    labels = [*((taxon,) for taxon in taxa), *(tuple(taxa[leaf] for leaf in np.flatnonzero(row)) for row in patterns)]
    results = [
        PredictedCount(
            label,
            round(count),
            mean,
            max(0.0, mean - Z_95 * deviation),
            mean + Z_95 * deviation,
            (count - mean) / deviation,
        )
        for label, count, mean, deviation in zip(
            labels, observed.tolist(), expected.tolist(), deviations.tolist(), strict=True
        )
    ]
    return PredictiveCheck(tuple(results[: len(taxa)]), tuple(results[len(taxa) :]), replicate_count)
