"""An immutable set of forests. Genes, exons and transcripts are indices into its family."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from splicewood.family import Family, Source
from splicewood.forests.evidence import Evidence
lazy from splicewood.forests.branches import Branches


@dataclass(frozen=True, slots=True)
class ExonChange:
    """An exon that differs between a transcript and its parent. A state is a variant, or None if excluded."""

    exon: int
    before: int | None
    after: int | None
    certain: bool  # False if an equally parsimonious history differs at either end of the branch


class Branch(NamedTuple):
    """One transcript of a transcript tree, leaf or ancestor, with the events on the branch above it.

    Its parent is the same tree's branch at the parent gene. Trees share equal branches.
    """

    gene: int
    born: bool  # the root of its tree: it has changes only in the extended model, from its source
    transcript: int | None  # at a leaf gene
    exons: tuple[int, ...]
    variants: tuple[int, ...]
    undetermined: tuple[int, ...]  # exons whose state, as given here, is one of several equally parsimonious
    changes: tuple[ExonChange, ...]  # each costs one change
    free_changes: tuple[ExonChange, ...]  # exons that the gene itself gained or lost
    deaths: tuple[int, ...]  # child genes that this transcript does not reach
    support: float  # fraction of forests in which exactly these leaves descend from this branch, or are born here


@dataclass(frozen=True, slots=True, eq=False)
class TranscriptTree:
    """A group of orthologous transcripts, at most one of each gene."""

    root: int  # the youngest gene in which it can have been born
    leaves: NDArray[np.int32]  # transcripts, ascending
    branches: NDArray[np.int32]  # indices into ForestSet.branches, by ascending gene: the root is last
    deaths: int
    changes: int
    support: float  # fraction of forests that contain this tree; see Evidence.has_support
    source: int | None = None  # extended model: the tree whose transcript, in the parent of `root`, it arose from


@dataclass(frozen=True, slots=True)
class Forest:
    """One solution: a partition of the transcripts into trees."""

    trees: tuple[int, ...]  # indices into ForestSet.trees, by first leaf; lone transcripts come last
    deaths: int
    changes: int
    index: float  # the paper's similarity index, from 0 to 1
    derived: int = 0  # extended model: the number of trees that have a source, and cost changes instead of a birth

    @property
    def births(self) -> int:
        """The number of trees that cost a birth."""
        return len(self.trees) - self.derived


@dataclass(frozen=True, eq=False)
class ExonAncestry:
    """The posterior of the genes' exons under a Dollo model, whose most probable history gives the statuses."""

    posterior: NDArray[np.float64]  # (genes, exons, Status)
    rates: Mapping[str, float]  # per unit of branch length
    origin: str  # a description of the source of the rates
    source: Source | None  # the saved fit that they came from
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class ForestSet(ABC):
    """Transcript forests of one family with their events, in the order of the method that found them."""

    family: Family
    statuses: NDArray[np.uint8]  # (genes, exons) of Status
    solutions: tuple[Forest, ...]
    trees: tuple[TranscriptTree, ...]
    branches: Branches
    ancestry: ExonAncestry | None = field(default=None, kw_only=True)  # None unless a model inferred the statuses

    @property
    @abstractmethod
    def evidence(self) -> Evidence:
        """What the inference method established about these forests."""

    def get_forced_links(self, tree: int) -> tuple[int, ...] | None:
        """Return the genes that `tree` joins to a sibling only because of the link rule; None if not established."""
        forced = self.evidence.forced_links
        if not forced:
            return None if forced is None else ()
        genes, parents = self.branches.get_genes(self.trees[tree].branches[:-1]), self.family.tree.parents
        if forced.isdisjoint(genes):
            return ()
        child_counts = Counter(map(parents.__getitem__, genes))
        return tuple(gene for gene in genes if gene in forced and child_counts[parents[gene]] > 1)

    def has_forced_link(self, tree: int) -> bool | None:
        """Return whether `tree` contains a forced link; None if not established."""
        forced = self.get_forced_links(tree)
        return None if forced is None else bool(forced)

    def get_birth_genes(self, tree: int) -> list[int]:
        """Return, for each leaf of `tree`, the gene that gives its minimum age.

        The tree is cut at its forced links, and each component is dated by the common ancestor of its leaves.
        """
        record, parents = self.trees[tree], self.family.tree.parents
        if not (forced := set(self.get_forced_links(tree) or ())):
            return [record.root] * len(record.leaves)
        leaf_genes = [self.family.transcripts[leaf].gene for leaf in record.leaves.tolist()]
        genes = self.branches.get_genes(record.branches[:-1])
        # Bottom-up: the common ancestor of the leaves that are still connected to each gene.
        ancestors = {gene: gene for gene in leaf_genes}
        for gene in genes:
            if gene in ancestors and gene not in forced:
                parent = parents[gene]
                ancestors[parent] = parent if parent in ancestors else ancestors[gene]
        for gene in reversed(genes):
            if gene in ancestors and gene not in forced:
                ancestors[gene] = ancestors[parents[gene]]
        return [ancestors[gene] for gene in leaf_genes]

    def get_source_number(self, tree: int) -> int | None:
        """Return the displayed number of the source of `tree`. Only a result of one forest has sources."""
        source = self.trees[tree].source
        return None if source is None else source + 1

    def history(self, tree: int) -> list[Branch]:
        """Return the branches of `tree`, children before parents."""
        return self.branches.decode_many(self.trees[tree].branches.tolist())

    def tree_of(self, solution: int) -> NDArray[np.int32]:
        """Return the tree of each transcript in `solution`."""
        trees = np.empty(len(self.family.transcripts), np.int32)
        for tree in self.solutions[solution].trees:
            trees[self.trees[tree].leaves] = tree
        return trees

    def find_separated_twins(self, solution: int) -> list[tuple[int, ...]]:
        """Return the groups of identical transcripts that `solution` splits between trees."""
        trees = self.tree_of(solution).tolist()
        return [twins for twins in self._twins if len({trees[twin] for twin in twins}) > 1]

    @cached_property
    def _twins(self) -> list[tuple[int, ...]]:
        return find_twins(self.family)


def find_twins(family: Family) -> list[tuple[int, ...]]:
    """Return the groups of identical transcripts."""
    groups = defaultdict(list)
    for index, transcript in enumerate(family.transcripts):
        groups[transcript.exons, transcript.variants].append(index)
    return [tuple(twins) for twins in groups.values() if len(twins) > 1]
