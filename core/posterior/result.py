"""The result of the probabilistic model: a summary forest, other draws, and the probabilities of pairs and ages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from splicewood.array_types import Floats, Ints
from splicewood.family import Family, Relation
from splicewood.forests.arrays import FamilyArrays, infer_statuses
from splicewood.forests.assembly import reconstruct_forests
from splicewood.forests.branches import Branches
from splicewood.forests.evidence import AgeRange
from splicewood.forests.forest_set import ExonChange, ForestSet, TranscriptTree
from splicewood.jobs import StopReason
from splicewood.posterior.evidence import PosteriorEvidence
from splicewood.posterior.settings import OrthologSettings

PROBABILITY_DECIMALS = 4
_AGE_QUANTILES = 0.05, 0.95

type Structure = tuple[tuple[int, ...], tuple[int, ...]]  # exons, and their variants


class Diagnostics(NamedTuple):
    """How far the chains agree."""

    converged: bool
    pair_error: float  # the largest Monte Carlo standard error of a pair's probability
    r_hat: float  # the largest of any rate
    sweep_count: int
    chain_count: int
    stopped: StopReason | None


@dataclass(frozen=True, eq=False)
class Posterior:
    """The estimates of a run. Genes are all nodes of the gene tree, and groups are the trees of the summary forest."""

    pairs: Ints  # (pairs, 2) transcripts, ascending: all with a probability of 0.01 or more
    pair_probabilities: Floats
    alone_probabilities: Floats  # (transcripts,): no other annotated transcript is of its lineage
    birth_probabilities: Floats  # (transcripts, genes): its lineage was born on the branch above the gene
    alive_probabilities: Floats  # (groups, genes): given the summary forest, the lineage is in the gene
    predictions: Mapping[tuple[int, int], Structure]  # by (group, leaf gene without it)
    depths: Floats  # (genes, 3): annotation depth as 2.5%, median and 97.5%; NaN at ancestors
    rates: Mapping[str, tuple[float, float, float]]  # the same quantiles, per mean branch
    diagnostics: Diagnostics

    def get_pair_probabilities(self, first: NDArray[np.integer], second: NDArray[np.integer]) -> Floats:
        """Return the probabilities of the pairs of `first` and `second`, which broadcast. Unlisted pairs have 0."""
        keys = np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)
        known_keys, probabilities = self._pair_index
        indices = known_keys.searchsorted(keys)
        selected: Floats = np.where(known_keys[indices] == keys, probabilities[indices], 0.0)
        return selected

    @cached_property
    def _pair_index(self) -> tuple[NDArray[np.int64], Floats]:
        keys = self.pairs[:, 0].astype(np.int64) << 32 | self.pairs[:, 1]
        return np.append(keys, np.iinfo(np.int64).max), np.append(self.pair_probabilities, 0.0)


class Match(NamedTuple):
    """The counterpart of a transcript in another gene: the member of its group, or else the nearest transcript."""

    gene: int
    transcript: int
    is_in_group: bool
    probability: float  # that the two descend from one transcript; 0 if it is below 0.01
    relation: Relation


@dataclass(frozen=True, eq=False)
class OrthologResult(ForestSet):
    """The summary forest, whose trees are the first of `trees`, followed by distinct draws from the posterior.

    Ancestral exons and exon changes are the most parsimonious ones for each forest.
    """

    settings: OrthologSettings
    species: Mapping[int, str]  # by leaf gene
    posterior: Posterior
    seconds: Mapping[str, float]
    is_provisional: bool = False

    @cached_property
    def evidence(self) -> PosteriorEvidence:
        """The labels of the probabilities and of convergence."""
        return PosteriorEvidence(self)

    @property
    def converged(self) -> bool:
        """Whether the chains agree on the pairs' probabilities and on the rates."""
        return self.posterior.diagnostics.converged

    @cached_property
    def groups(self) -> list[int]:
        """For each transcript, its tree in the summary forest."""
        groups: list[int] = self.tree_of(0).tolist()
        return groups

    def get_pair_probability(self, first: int, second: int) -> float:
        """Return the probability that two transcripts descend from one; 0 if it is below 0.01."""
        return float(self.posterior.get_pair_probabilities(np.array(first), np.array(second)))

    def get_relation(self, first_gene: int, second_gene: int) -> Relation:
        """Return "paralog" if two leaf genes are of one species, or if their common ancestor is a duplication."""
        is_same_species = self.species[first_gene] == self.species[second_gene]
        return "paralog" if is_same_species else self.family.get_relation(first_gene, second_gene)

    def get_age(self, transcript: int) -> AgeRange:
        """Return where the lineage of `transcript` was born, over all forests."""
        path = self._list_ancestors(self.family.transcripts[transcript].gene)
        return _summarise_age(path, self.posterior.birth_probabilities[transcript, path])

    def compute_birth_distribution(self, tree: int) -> tuple[list[int], Floats]:
        """Return the genes from the root of `tree` upwards, and the probability that it was born above each."""
        record = self.trees[tree]
        path = self._list_ancestors(record.root)
        weights = self.posterior.birth_probabilities[np.ix_(record.leaves, path)].sum(axis=0)
        if not weights.any():
            weights[0] = 1
        return path, weights / weights.sum()

    def get_tree_age(self, tree: int) -> AgeRange:
        """Return where `tree` was born, given that its leaves are of one lineage."""
        return _summarise_age(*self.compute_birth_distribution(tree))

    def find_matches(self, transcript: int) -> list[Match]:
        """Return the counterpart of `transcript` in each other gene. The nearest differs in the fewest exons."""
        genes, starts, states = self._transcript_arrays
        probabilities = self.posterior.get_pair_probabilities(np.array(transcript), np.arange(len(genes)))
        is_in_group = np.zeros(len(genes), bool)
        is_in_group[self.trees[self.groups[transcript]].leaves] = True
        distances = np.count_nonzero(states != states[transcript], axis=1)
        best = np.lexsort((-probabilities, distances, ~is_in_group, genes))[starts]
        own_gene = self.family.transcripts[transcript].gene
        columns = genes[best].tolist(), best.tolist(), is_in_group[best].tolist(), probabilities[best].tolist()
        return [
            Match(gene, other, is_member, probability, self.get_relation(own_gene, gene))
            for gene, other, is_member, probability in zip(*columns, strict=True)
            if gene != own_gene
        ]

    def list_differences(self, transcript: int, other: int) -> list[ExonChange]:
        """Return the changes that turn `transcript` into `other`."""
        before, after = (
            dict(zip(record.exons, record.variants, strict=True))
            for record in (self.family.transcripts[transcript], self.family.transcripts[other])
        )
        exons = sorted({exon for exon, _ in before.items() ^ after.items()})
        return [ExonChange(exon, before.get(exon), after.get(exon), True) for exon in exons]

    def _list_ancestors(self, gene: int) -> list[int]:
        path, parents = [gene], self.family.tree.parents
        while parents[path[-1]] >= 0:
            path.append(parents[path[-1]])
        return path

    @cached_property
    def _transcript_arrays(self) -> tuple[Ints, NDArray[np.intp], Ints]:
        """Each transcript's gene, each gene's first transcript, and (transcripts, exons) of variants from 1."""
        arrays = FamilyArrays(self.family)
        genes = arrays.transcript_genes
        states = np.zeros((len(genes), len(self.family.exons)), np.int32)
        states[np.repeat(np.arange(len(genes)), np.diff(arrays.starts)), arrays.exons] = arrays.variants + 1
        return genes, np.unique(genes, return_index=True)[1], states


def _summarise_age(path: Sequence[int], probabilities: Floats) -> AgeRange:
    cumulative, mode = probabilities.cumsum(), int(probabilities.argmax())
    low, high = cumulative.searchsorted(cumulative[-1] * np.array(_AGE_QUANTILES)).tolist()
    probability = round(float(probabilities[mode]), PROBABILITY_DECIMALS)
    return AgeRange(path[min(low, mode)], path[mode], path[max(high, mode)], probability)


def assemble_ortholog_result(
    family: Family,
    settings: OrthologSettings,
    species: Sequence[str],
    partitions: Ints,
    posterior: Posterior,
    seconds: Mapping[str, float],
) -> OrthologResult:
    """Return the result of `partitions`, the summary forest first. Raise ValueError unless they are distinct.

    The groups of `posterior` are the labels of the first partition. In the result, they are indices of its trees.
    """
    statuses = infer_statuses(FamilyArrays(family))
    solutions, trees, branches = reconstruct_forests(family, statuses, partitions, keep_order=True)
    labels = [int(partitions[0, trees[tree].leaves[0]]) for tree in solutions[0].trees]
    groups = {label: group for group, label in enumerate(labels)}
    predictions = {(groups[label], gene): structure for (label, gene), structure in posterior.predictions.items()}
    posterior = replace(
        posterior,
        alive_probabilities=posterior.alive_probabilities[labels],
        predictions=dict(sorted(predictions.items())),
    )
    trees, branches = _assign_support(family, trees, branches, posterior)
    species_by_leaf = dict(zip(family.tree.leaves, species, strict=True))
    return OrthologResult(family, statuses, solutions, trees, branches, settings, species_by_leaf, posterior, seconds)


def _assign_support(
    family: Family, trees: Sequence[TranscriptTree], branches: Branches, posterior: Posterior
) -> tuple[tuple[TranscriptTree, ...], Branches]:
    """Return `trees` and `branches` with posterior support. Trees share a branch only if its support is equal."""
    transcript_genes = np.array([transcript.gene for transcript in family.transcripts])
    clade_starts = np.arange(len(family.tree))
    for gene, parent in enumerate(family.tree.parents[:-1]):
        clade_starts[parent] = min(clade_starts[parent], clade_starts[gene])
    supports = []
    for tree in trees:
        leaves, size = tree.leaves, len(tree.leaves)
        if size == 1:
            supports.append(posterior.alone_probabilities[leaves])
            continue
        # The leaves below a branch are a contiguous range, so its pairs are blocks of a summed-area table.
        sums = np.zeros((size + 1, size + 1))
        sums[1:, 1:] = posterior.get_pair_probabilities(leaves[:, None], leaves).cumsum(axis=0).cumsum(axis=1)
        genes, leaf_genes = branches.get_genes(tree.branches[:-1]), transcript_genes[leaves]
        start, stop = leaf_genes.searchsorted(clade_starts[genes]), leaf_genes.searchsorted(genes, "right")
        inside = sums[stop, stop] - 2 * sums[start, stop] + sums[start, start]
        means = (sums[stop, -1] - sums[start, -1] - inside) / ((stop - start) * (size - stop + start))
        supports.append(np.append(means, sums[-1, -1] / (size * (size - 1))))
    scale = 10**PROBABILITY_DECIMALS
    uses = np.concatenate([tree.branches for tree in trees]).astype(np.int64)
    keys, indices = np.unique(
        uses * (scale + 1) + np.rint(np.concatenate(supports) * scale).astype(np.int64), return_inverse=True
    )
    branches = branches.select(keys // (scale + 1), keys % (scale + 1) / scale)
    tree_branches = np.split(indices.astype(np.int32), np.cumsum([len(tree.branches) for tree in trees])[:-1])
    return tuple(
        replace(tree, branches=members, support=float(branches.support[members[-1]]))
        for tree, members in zip(trees, tree_branches, strict=True)
    ), branches
