"""An extended forest, in which every transcript has a source, and its conversion to a result."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from splicewood.array_types import NO_INDEX, Ints
from splicewood.family import Family
from splicewood.forests.arrays import FamilyArrays, Status
from splicewood.forests.branches import Branches
from splicewood.forests.forest_set import Forest, TranscriptTree
from splicewood.parsimony.result import Proof, Result
from splicewood.parsimony.settings import Settings
from splicewood.pyx.histories import Histories
from splicewood.pyx.similarity import compute_similarities
from splicewood.tree import GeneTree

type Node = tuple[int, int]  # a gene, and an identifier that is unique within it


@dataclass(frozen=True)
class Lineages:
    """Nodes are sorted by gene, then by their first leaf transcript. Every ancestral node has a child."""

    genes: Ints
    sources: Ints  # NO_INDEX in the root gene

    @classmethod
    def from_sources(cls, leaves: Iterable[Node], source_nodes: Mapping[Node, Node]) -> Lineages:
        """Return the lineages of `leaves`, which are in the family's order, and of all their ancestors."""
        visited: dict[Node, None] = {}
        for leaf in leaves:
            node: Node | None = leaf
            while node is not None and node not in visited:
                visited[node] = None
                node = source_nodes.get(node)
        nodes = sorted(visited, key=lambda node: node[0])
        indices = {node: index for index, node in enumerate(nodes)}
        sources = [indices[source_nodes[node]] if node in source_nodes else NO_INDEX for node in nodes]
        return cls(np.array([gene for gene, _ in nodes], np.int32), np.array(sources, np.int32))

    @classmethod
    def from_trees(cls, family: Family, labels: Sequence[int], births: Mapping[int, tuple[int, int]]) -> Lineages:
        """Return the lineages of the tree `labels`, where `births` maps a tree to its gene of birth and source tree.

        Other trees start in the root gene. Raise ValueError if the arguments describe no forest.
        """
        tree = family.tree
        leaves = [(transcript.gene, label) for transcript, label in zip(family.transcripts, labels, strict=True)]
        if len(set(leaves)) < len(leaves):
            raise ValueError("a tree has two transcripts of one gene")
        source_nodes: dict[Node, Node] = {}
        for gene, label in leaves:
            birth_gene, source = births.get(label, (tree.root, NO_INDEX))
            while gene < birth_gene and (gene, label) not in source_nodes:
                source_nodes[gene, label] = tree.parents[gene], label
                gene = tree.parents[gene]
            if gene > birth_gene or (label in births and not 0 <= birth_gene < tree.root):
                raise ValueError("a tree is born in a gene that is not above all its leaves")
        inherited = set(source_nodes.values())
        for label, (birth_gene, source) in births.items():
            if (tree.parents[birth_gene], source) not in inherited:
                raise ValueError("a tree's source has no transcript in the parent gene")
            source_nodes[birth_gene, label] = tree.parents[birth_gene], source
        return cls.from_sources(leaves, source_nodes)

    def list_reached_genes(self) -> Ints:
        """Return (pairs, 2): each source, with each child gene in which it has a child."""
        pairs = np.column_stack([self.sources, self.genes])
        return np.unique(pairs[self.sources != NO_INDEX], axis=0)

    def count_deaths(self, tree: GeneTree) -> Ints:
        """Return the number of deaths below each node."""
        child_counts = np.array([len(gene_children) for gene_children in tree.children])[self.genes]
        return np.array(
            child_counts - np.bincount(self.list_reached_genes()[:, 0], minlength=len(self.genes)), np.int32
        )

    def satisfies_link_rule(self, tree: GeneTree) -> bool:
        """Return whether every gene shares a source with a sibling."""
        sources, genes = self.list_reached_genes().T
        return len(np.unique(genes[np.bincount(sources)[sources] > 1])) == tree.root


type States = NDArray[np.int16]  # (transcripts, exons)
type Bits = NDArray[np.uint64]  # the layout of pyx/extended_model.pyx


@dataclass(frozen=True)
class LabelledForest:
    """A forest with most parsimonious ancestors."""

    lineages: Lineages
    states: States
    changes: NDArray[np.int64]  # of each node, from its source
    histories: Histories
    branches: NDArray[np.int32]  # of each node


class VariableExons:
    """`statuses` and `charged` are (genes, exons), and `observed` is (transcripts, exons)."""

    def __init__(self, family: Family, statuses: NDArray[np.uint8]):
        self.tree, self.arrays = family.tree, FamilyArrays(family)
        arrays, self.encoding = self.arrays, self.arrays.encode(statuses)
        self._scored = np.setdiff1d(self.encoding.slots, NO_INDEX)
        self.statuses, self.variant_counts = statuses[:, self._scored], arrays.variant_counts[self._scored]
        parent_statuses = self.statuses[arrays.parents]
        is_new = (parent_statuses == Status.ABSENT) & (self.statuses == Status.CONSTITUTIVE)
        self.charged = (self.statuses != Status.ABSENT) & ~is_new
        self.charged[self.tree.root] = False
        observed = np.zeros((len(arrays.transcript_genes), statuses.shape[1]), np.int16)
        observed[np.repeat(np.arange(len(observed)), np.diff(arrays.starts)), arrays.exons] = arrays.variants + 1
        self.observed = observed[:, self._scored]

    def encode_states(self, states: States, child: int, is_counted: NDArray[np.bool_] | bool = True) -> Bits:
        """Return `states`, of `child` or its parent, as bit sets over the exons charged on the branch to `child`."""
        exons = np.flatnonzero(self.charged[child] & is_counted)
        widths = self.variant_counts[exons] + 1
        bits = np.zeros((len(states), (widths.sum() // 64 + 1) * 64), bool)
        np.put_along_axis(bits, np.cumsum(widths) - widths + states[:, exons], True, axis=1)
        return np.packbits(bits, axis=1).view(np.uint64)

    def reconstruct_ancestors(self, lineages: Lineages) -> LabelledForest:
        """Reconstruct a forest's ancestral transcripts."""
        histories = Histories(self.encoding)
        branches = histories.add_lineages(lineages.genes, lineages.sources)
        planes = histories.get_states()[histories.get_branches()[branches, 2], 0]
        slot_states = np.unpackbits(np.ascontiguousarray(planes).view(np.uint8), axis=-1, bitorder="little").argmax(
            axis=1
        )
        slots = self.encoding.slots[lineages.genes]
        nodes, slot_indices = np.nonzero(slots != NO_INDEX)
        states = np.zeros((len(slots), len(self._scored)), np.int16)
        states[nodes, np.searchsorted(self._scored, slots[nodes, slot_indices])] = slot_states[nodes, slot_indices]
        changes = ((states != states[lineages.sources]) & self.charged[lineages.genes]).sum(axis=1)
        return LabelledForest(lineages, states, changes, histories, branches)


def assemble_extended_result(
    family: Family,
    settings: Settings,
    statuses: NDArray[np.uint8],
    lineages: Lineages,
    proof: Proof,
    seconds: Mapping[str, float],
) -> Result:
    """Return the result of `lineages`. A source's heir in a gene is its first child with the fewest changes."""
    if settings.link and not lineages.satisfies_link_rule(family.tree):
        raise ValueError("a forest breaks the link rule")
    exons = VariableExons(family, statuses)
    labelled, deaths = exons.reconstruct_ancestors(lineages), lineages.count_deaths(family.tree)
    genes, sources = lineages.genes.tolist(), lineages.sources.tolist()
    heirs: dict[tuple[int, int], int] = {}
    for node in np.argsort(labelled.changes, kind="stable").tolist():
        heirs.setdefault((sources[node], genes[node]), node)
    tree_roots = list(range(len(genes)))
    for node in reversed(range(len(genes))):
        if sources[node] != NO_INDEX and heirs[sources[node], genes[node]] == node:
            tree_roots[node] = tree_roots[sources[node]]

    tree_nodes: dict[int, list[int]] = {}
    tree_leaves: dict[int, list[int]] = {}
    for node, root in enumerate(tree_roots):
        tree_nodes.setdefault(root, []).append(node)
    for transcript, node in enumerate(node for node, gene in enumerate(genes) if not family.tree.children[gene]):
        tree_leaves.setdefault(tree_roots[node], []).append(transcript)
    roots = sorted(tree_leaves, key=lambda root: len(tree_leaves[root]) == 1)
    indices = {root: position for position, root in enumerate(roots)}
    trees = tuple(
        TranscriptTree(
            genes[root],
            np.array(tree_leaves[root], np.int32),
            labelled.branches[tree_nodes[root]],
            int(deaths[tree_nodes[root]].sum()),
            int(labelled.changes[tree_nodes[root]].sum()),
            1.0,
            None if sources[root] == NO_INDEX else indices[tree_roots[sources[root]]],
        )
        for root in roots
    )
    starts = np.cumsum([0, *(len(tree.leaves) for tree in trees)])
    similarities = compute_similarities(
        exons.arrays.compute_exon_sets(), np.concatenate([tree.leaves for tree in trees]), starts
    )
    index, derived_count = (
        round(float(similarities.sum()) / len(family.transcripts), 12),
        len(trees) - sources.count(NO_INDEX),
    )
    forest = Forest(tuple(range(len(trees))), int(deaths.sum()), int(labelled.changes.sum()), index, derived_count)
    branches = Branches(family, statuses, exons.encoding, labelled.histories, 1)
    branches.born[labelled.branches[roots]], branches.support[:] = True, 1
    cost = settings.compute_cost(forest.births, forest.deaths, forest.changes)
    return Result(family, statuses, (forest,), trees, branches, settings, cost, proof, seconds)
