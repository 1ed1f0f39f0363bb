"""The draws of the probabilistic model, with their diagnostics and summaries. Summaries are computed on first use."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from splicewood.array_types import Floats, Ints
from splicewood.jobs import StopReason
from splicewood.mcmc.diagnostics import compute_diagnostics
from splicewood.posterior.columns import UNKNOWN, ExonColumns
from splicewood.posterior.prior import INCLUSION_LEVELS, PARAMETER_NAMES, Prior
from splicewood.pyx.posterior_summary import average_births, count_pairs, improve_forest

MIN_PAIR_PROBABILITY = 0.01
MAX_PAIR_ERROR = 0.025  # the Monte Carlo standard error of every pair, for convergence
MAX_R_HAT = 1.05
MIN_DRAWS = 640  # over all chains; fewer cannot show the errors above
MIN_CHAINS = 4
SUMMARY_THRESHOLD = 0.45  # the summary forest maximises the sum of probability - threshold over its pairs
_MAX_SUMMARY_CELLS = 5_000_000  # draws times the size of a summary that is averaged over them
_QUANTILES = (0.025, 0.5, 0.975)
_RATE_NAMES = ("birth", "death", "root", "redraw", "switch", "loss")


class Trace(NamedTuple):
    """The arrays that `Chain.run` fills, for one chain or with a first axis of chains."""

    labels: Ints
    parameters: Floats
    gene_values: NDArray[np.float32]

    def select_draws(self, start: int, stop: int) -> Trace:
        """Return views of one chain's draws from `start` to `stop`."""
        return Trace(self.labels[start:stop], self.parameters[start:stop], self.gene_values[start:stop])


class LevelDraw(NamedTuple):
    """One draw of the inclusion levels, which are too large to keep for every draw."""

    levels: NDArray[np.uint8]  # (genes, columns)
    parameters: Floats
    times: NDArray[np.float32]  # (genes,)


class PosteriorSample:
    """Genes are all the nodes of the gene tree. `trace` has a first axis of chains."""

    def __init__(
        self,
        columns: ExonColumns,
        trace: Trace,
        level_draws: Sequence[LevelDraw],
        prior: Prior,
        sweep_count: int,
        seed: int,
    ):
        self._columns, self._parameters, self._prior = columns, trace.parameters, prior
        self._levels, self._level_parameters, self._level_times = map(np.array, zip(*level_draws, strict=True))
        self.chain_count, self.sweep_count = len(trace.labels), sweep_count
        self.stopped: StopReason | None = None
        labels = trace.labels.reshape(-1, trace.labels.shape[2])
        batch_count = min(2 * self.chain_count, len(labels))
        self.pairs, frequencies = count_pairs(labels, batch_count, MIN_PAIR_PROBABILITY)
        self.pair_probabilities: Floats = frequencies.mean(axis=1)
        # Batch means over half chains: this also grows if the chains are in different modes, or still drift.
        self.pair_error = 0.5
        if len(labels) > 2 * batch_count:
            self.pair_error = float(frequencies.std(axis=1, ddof=1).max(initial=0)) / math.sqrt(batch_count)
        self._order = np.random.default_rng(seed).permutation(len(labels))
        self.draws: Ints = labels[self._order]
        self._gene_values = trace.gene_values.reshape(-1, *trace.gene_values.shape[2:])
        self._inclusion_cache: tuple[int, Floats] | None = None

    @cached_property
    def r_hat(self) -> float:
        """The largest rank-normalised split R-hat of the parameters; infinite if the draws are too few."""
        if self._parameters.shape[1] < 8:
            return math.inf
        free_indices = np.flatnonzero(self._prior.deviations).tolist()
        return max((compute_diagnostics(self._parameters[:, :, index]).r_hat for index in free_indices), default=1.0)

    @cached_property
    def converged(self) -> bool:
        """Whether the chains agree on every pair's probability, and on the parameters."""
        has_enough_draws = self.chain_count >= MIN_CHAINS and len(self.draws) >= MIN_DRAWS
        return has_enough_draws and self.pair_error <= MAX_PAIR_ERROR and self.r_hat <= MAX_R_HAT

    @cached_property
    def summary(self) -> Ints:
        """The tree of each transcript in the summary forest: the best of some draws, improved by local search."""
        first, second = self.pairs.T

        def compute_score(labels: Ints) -> float:
            sizes = np.bincount(labels)
            joined_sum = self.pair_probabilities[labels[first] == labels[second]].sum()
            return float(joined_sum - SUMMARY_THRESHOLD * (sizes * (sizes - 1) // 2).sum())

        order = np.argsort(sources := np.concatenate([first, second]), kind="stable")
        starts = np.searchsorted(sources[order], np.arange(self.draws.shape[1] + 1)).astype(np.int64)
        adjacency = starts, np.concatenate([second, first])[order], np.tile(self.pair_probabilities, 2)[order]
        candidates = self.draws[: min(50, self._limit_draws(10 * len(first)))].copy()
        for labels in candidates:
            improve_forest(labels, self._columns.transcript_genes, *adjacency, SUMMARY_THRESHOLD)
        _, first_members, inverse = np.unique(
            max(candidates, key=compute_score), return_index=True, return_inverse=True
        )
        summary: Ints = np.argsort(np.argsort(first_members))[inverse].astype(np.int32)
        return summary

    @cached_property
    def birth_probabilities(self) -> Floats:
        """(transcripts, genes): the lineage was born on the branch above the gene; at the root, there or earlier."""
        count, columns = self._limit_draws(self.draws.shape[1]), self._columns
        hazards = self._gene_values[self._order[:count], 1]
        return average_births(self.draws[:count], columns.parents, columns.transcript_genes, hazards)

    @cached_property
    def alive_probabilities(self) -> Floats:
        """(summary trees, genes): given the summary forest, the lineage is alive in the gene."""
        parents, (spans, roots) = self._columns.parents.tolist(), self._summary_spans
        values = self._gene_values[self._order[: min(200, self._limit_draws(spans.size))]]
        alive = np.repeat(spans.T[:, :, None].astype(np.float32), len(values), axis=2)  # (genes, trees, draws)
        is_fixed = spans.T.copy()  # in the span, or on the path from its root up
        for gene, parent in enumerate(parents[:-1]):
            rising = np.flatnonzero(is_fixed[gene] & (roots <= gene))
            alive[parent, rising], is_fixed[parent, rising] = alive[gene, rising] * (1 - values[:, 1, gene]), True
        for gene in reversed(range(len(parents) - 1)):
            alive[gene, ~is_fixed[gene]] = alive[parents[gene], ~is_fixed[gene]] * values[:, 2, gene]
        probabilities: Floats = alive.mean(axis=2, dtype=float).T
        return probabilities

    @cached_property
    def depths(self) -> Floats:
        """(genes, 3): the 2.5%, 50% and 97.5% quantiles of each leaf's annotation depth; NaN at ancestors."""
        depths = np.full((len(self._columns.parents), len(_QUANTILES)), np.nan)
        leaves = list(self._columns.family.tree.leaves)
        depths[leaves] = np.quantile(self._gene_values[:, 0, leaves], _QUANTILES, axis=0).T
        return depths

    @cached_property
    def rates(self) -> Mapping[str, tuple[float, float, float]]:
        """The same quantiles of the rates per mean branch, and of the expected number of lineages at the root."""
        quantiles = np.exp(np.quantile(self._parameters, _QUANTILES, axis=(0, 1))).T.tolist()
        return {name: tuple(quantiles[PARAMETER_NAMES.index(name)]) for name in _RATE_NAMES}

    def predict_exons(self, tree: int, gene: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Return the exons and variants that the lineage of the summary's `tree` most probably has in `gene`."""
        if not self._inclusion_cache or self._inclusion_cache[0] != tree:
            self._inclusion_cache = tree, self._compute_inclusion(tree)
        return self._columns.decode_transcript(self._inclusion_cache[1][gene], np.flatnonzero(self.summary == tree))

    def _limit_draws(self, cells_per_draw: int) -> int:
        return min(len(self.draws), 1 + _MAX_SUMMARY_CELLS // max(1, cells_per_draw))

    @cached_property
    def _summary_spans(self) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
        """(summary trees, genes): the genes from a tree's leaves up to their common ancestor; and those ancestors."""
        counts = np.zeros((self.summary.max() + 1, len(self._columns.parents)), np.int32)
        counts[self.summary, self._columns.transcript_genes] = 1
        sizes = counts.sum(axis=1)
        for gene, parent in enumerate(self._columns.parents[:-1].tolist()):
            counts[:, parent] += counts[:, gene] * (counts[:, gene] < sizes)
        return counts > 0, counts.argmax(axis=1)

    @cached_property
    def _transitions(self) -> tuple[Floats, Floats, Floats]:
        """(genes, draws, columns): the level, and the probability of state 1 after a 0 and after a 1 in the parent."""
        inclusion = np.array(INCLUSION_LEVELS)[self._levels].transpose(1, 0, 2)
        before = inclusion[self._columns.parents]
        rates = np.exp(self._level_parameters[:, PARAMETER_NAMES.index("redraw"), None])
        retention = np.exp(-rates * self._level_times.T[:, :, None]).clip(max=1 - 1e-6)
        gain = np.maximum(inclusion - before, 0) / np.maximum(1 - before, 1e-9)
        kept = 1 - np.maximum(before - inclusion, 0) / np.maximum(before, 1e-9)
        return inclusion, inclusion + retention * (gain - inclusion), inclusion + retention * (kept - inclusion)

    def _compute_inclusion(self, tree: int) -> Floats:
        """Return (genes, columns): the probability of state 1 in the lineage of `tree`, by Felsenstein's pruning."""
        inclusion, after_zero, after_one = self._transitions
        parents, states = self._columns.parents.tolist(), self._columns.states
        # For each gene with a member below it: the likelihood of state 1, as a fraction of both states' likelihoods.
        inside: dict[int, Floats] = {
            int(self._columns.transcript_genes[member]): np.where(states[member] == UNKNOWN, 0.5, states[member])
            for member in np.flatnonzero(self.summary == tree)
        }
        messages: dict[int, Floats] = {}
        for gene, parent in enumerate(parents[:-1]):
            if gene in inside:
                zero, one = (
                    1 - inside[gene] + after[gene] * (2 * inside[gene] - 1) for after in (after_zero, after_one)
                )
                messages[gene] = (one / np.maximum(zero + one, 1e-300)).clip(1e-9, 1 - 1e-9)
                inside[parent] = _multiply_odds(inside.get(parent, 0.5), messages[gene])
        posterior = np.empty(inclusion.shape)
        for gene in reversed(range(len(parents))):
            outside = inclusion[gene]
            if (parent := parents[gene]) >= 0:
                above = _multiply_odds(posterior[parent], 1 - messages[gene]) if gene in messages else posterior[parent]
                outside = after_zero[gene] + above * (after_one[gene] - after_zero[gene])
            posterior[gene] = _multiply_odds(outside, inside[gene]) if gene in inside else outside
        probabilities: Floats = posterior.mean(axis=1)
        return probabilities


def _multiply_odds(first: Floats | float, second: Floats) -> Floats:
    """Return the probability whose odds are the product of the odds of `first` and `second`."""
    product: Floats = first * second / np.maximum(first * second + (1 - first) * (1 - second), 1e-300)
    return product
