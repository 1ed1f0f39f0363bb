"""The per-family data that the summary and the pooled tables need, mapped onto the shared tree."""

from collections import defaultdict
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import msgspec
import numpy as np

from splicewood.batch.outputs import BRANCHES, FAMILY_BRANCHES, MATRIX, TRANSCRIPTS, TREE, OutputSet
from splicewood.io.matching import make_match_key
from splicewood.io.options import ReadOptions
from splicewood.io.table_files import format_cell
from splicewood.text import simplify_number
from splicewood.tree import GeneTree
lazy from splicewood.parsimony.result import Result


class TreeMapping(NamedTuple):
    """A family's tree, by node. `names` and `depths` are the shared tree's if the family maps to it."""

    nodes: tuple[int, ...] | None  # of the shared tree
    names: tuple[str, ...]
    depths: tuple[float, ...] | None  # from the root; None without branch lengths
    leaves: tuple[int, ...]
    gene_names: tuple[str, ...]
    parents: tuple[int, ...]


class TreeMapper:
    """Maps a family to the shared tree if pruning that tree to the family's leaves gives the family's tree."""

    def __init__(self, shared_tree: GeneTree | None, options: ReadOptions):
        self.shared_tree, self._renames = shared_tree, dict(options.renames)
        self.map_tree = lru_cache(256)(self._map_tree)
        self._leaf_by_name = {shared_tree.names[leaf]: leaf for leaf in shared_tree.leaves} if shared_tree else {}
        self._leaves_by_loose_name = defaultdict(list)
        for name, leaf in self._leaf_by_name.items() if options.near_matches == "accept" else ():
            self._leaves_by_loose_name[make_match_key(name)].append(leaf)
        self._depths = _compute_depths(shared_tree) if shared_tree else None

    def _map_tree(self, serialised: bytes) -> TreeMapping:
        stored_tree = msgspec.msgpack.decode(serialised, type=StoredGeneTree)
        tree = GeneTree(*stored_tree, (False,) * len(stored_tree.names))
        nodes = self._map_nodes(tree, self.shared_tree) if self.shared_tree else None
        if self.shared_tree is None or nodes is None:
            return TreeMapping(None, tree.names, _compute_depths(tree), tree.leaves, tree.names, tree.parents)
        depths = tuple(map(self._depths.__getitem__, nodes)) if self._depths else None
        return TreeMapping(
            nodes, tuple(map(self.shared_tree.names.__getitem__, nodes)), depths, tree.leaves, tree.names, tree.parents
        )

    def _map_nodes(self, tree: GeneTree, shared_tree: GeneTree) -> tuple[int, ...] | None:
        nodes: list[int] = []
        for name, children in zip(tree.names, tree.children, strict=True):
            node = (
                _find_common_ancestor([nodes[child] for child in children], shared_tree)
                if children
                else self._find_leaf(name)
            )
            if node is None:
                return None
            nodes.append(node)
        return tuple(nodes)

    def _find_leaf(self, gene: str) -> int | None:
        leaf = self._leaf_by_name.get(self._renames.get(gene, gene), self._leaf_by_name.get(gene))
        if leaf is None and len(near_matches := self._leaves_by_loose_name.get(make_match_key(gene), [])) == 1:
            return near_matches[0]
        return leaf


def _find_common_ancestor(nodes: list[int], shared_tree: GeneTree) -> int | None:
    """Return the common ancestor of `nodes` if each descends from a different child of it; otherwise None."""
    ancestor = min(nodes)
    # In postorder, the common ancestor is the first one with an index of at least max(nodes).
    while ancestor < max(nodes):
        ancestor = shared_tree.parents[ancestor]
    children = set()
    for node in nodes:
        if node == ancestor:
            return None
        while shared_tree.parents[node] != ancestor:
            node = shared_tree.parents[node]
        children.add(node)
    return ancestor if len(children) == len(nodes) else None


def _compute_depths(tree: GeneTree) -> tuple[float, ...] | None:
    if len(tree) > 1 and not tree.has_lengths:
        return None
    depths = [0.0] * len(tree)
    for gene in reversed(range(tree.root)):
        depths[gene] = depths[tree.parents[gene]] + (tree.lengths[gene] or 0)
    return tuple(depths)


OK = "ok"
STATISTICS_VERSION = 2  # a family whose stored statistics have another version is solved again


class FamilyRow(msgspec.Struct, frozen=True):
    """A row of summary.tsv. Events are those of the first forest. A failed family has no figures."""

    family: str
    status: str  # "ok", or the error
    source: str = ""
    cost: int | float | None = None
    optimal: bool | None = None
    lower_bound: int | float | None = None
    complete: bool | None = None
    solutions: int | None = None  # the number of listed forests
    forest_count: int | str | None = None
    stopped: str | None = None
    genes: int | None = None
    transcripts: int | None = None
    exons: int | None = None
    births: int | None = None
    deaths: int | None = None
    changes: int | None = None
    forced_links: int | None = None
    on_shared_tree: bool | None = None
    json: str | None = None  # relative to the output directory
    earlier_json: str | None = None  # the result of an earlier run, if this run has none for the family


PARSIMONY_OUTPUTS = OutputSet("batch", FamilyRow, (TRANSCRIPTS,), (BRANCHES, FAMILY_BRANCHES, MATRIX, TREE))


class FamilyStatistics(msgspec.Struct, array_like=True):
    """A family's data for the pooled tables. Gene indices refer to its own tree; strings are formatted cells."""

    # For each gene: the births, deaths and changes of the first forest, then their means over the listed forests.
    events: list[list[float]]
    # Per transcript name: the name, its tree's number, support and forced-link flag, its gene, its birth gene in the
    # first forest, and its youngest birth gene in any listed forest.
    transcripts: list[tuple[str, str, str, str, int, int, int]]
    exons: list[tuple[str, str]]  # the name, and the status in each leaf gene as a digit


class StoredGeneTree(NamedTuple):
    """The serialised fields of a `GeneTree`."""

    names: tuple[str, ...]
    parents: tuple[int, ...]
    lengths: tuple[float | None, ...]


class SerialisedSummary(NamedTuple):
    """A `FamilyRow`, a `StoredGeneTree` and a `FamilyStatistics`, as MessagePack."""

    row: bytes
    tree: bytes
    statistics: bytes
    leaf_count: int  # of the tree before it was pruned


def serialise_summary(result: Result) -> SerialisedSummary:
    """Serialise the summary of `result`. This runs in the worker, to minimise the work of the parent process."""
    family, tree = result.family, result.family.tree
    tree_fields = StoredGeneTree(tree.names, tree.parents, tree.lengths)
    row, stored_tree, statistics = map(
        msgspec.msgpack.encode, (_build_row(result), tree_fields, _compute_statistics(result))
    )
    return SerialisedSummary(row, stored_tree, statistics, len(tree.leaves) + len(family.pruned_leaves))


def _build_row(result: Result) -> FamilyRow:
    family, proof, first_forest = result.family, result.proof, result.solutions[0]
    count = proof.forest_count
    return FamilyRow(
        family.name,
        OK,
        cost=simplify_number(result.cost),
        optimal=proof.optimal,
        lower_bound=simplify_number(proof.lower_bound),
        complete=proof.complete,
        solutions=len(result.solutions),
        forest_count=count if count is None or count < 10**12 else f"{Decimal(count):.3e}",
        stopped=proof.stopped,
        genes=len(family.tree.leaves),
        transcripts=len(family.transcripts),
        exons=len(family.exons),
        births=first_forest.births,
        deaths=first_forest.deaths,
        changes=first_forest.changes,
        forced_links=None if proof.forced_links is None else len(proof.forced_links),
    )


def _compute_statistics(result: Result) -> FamilyStatistics:
    family, first_forest = result.family, result.solutions[0].trees
    youngest_birth_genes = [family.tree.root] * len(family.transcripts)
    birth_genes = [result.get_birth_genes(index) for index in range(len(result.trees))]
    for tree, genes in zip(result.trees, birth_genes, strict=True):
        for leaf, gene in zip(tree.leaves.tolist(), genes, strict=True):
            if gene < youngest_birth_genes[leaf]:
                youngest_birth_genes[leaf] = gene
    transcripts = []
    for number, index in enumerate(first_forest, 1):
        tree = result.trees[index]
        support = tree.support if result.has_shares else None
        texts = str(number), format_cell(support), format_cell(result.has_forced_link(index))
        for leaf, birth_gene in zip(tree.leaves.tolist(), birth_genes[index], strict=True):
            transcript = family.transcripts[leaf]
            transcripts += [
                (format_cell(name), *texts, transcript.gene, birth_gene, youngest_birth_genes[leaf])
                for name in transcript.names
            ]
    digits = np.ascontiguousarray(result.statuses[list(family.tree.leaves)].T) + ord("0")
    exons = [(exon, row.tobytes().decode()) for exon, row in zip(family.exons, digits, strict=True)]
    return FamilyStatistics(_count_events(result), transcripts, exons)


def _count_events(result: Result) -> list[list[float]]:
    events = [[0.0] * 6 for _ in result.family.tree.names]
    trees, first_forest = result.trees, set(result.solutions[0].trees)
    weights = [(index in first_forest, tree.support) for index, tree in enumerate(trees)]
    for tree, (is_in_first, support) in zip(trees, weights, strict=True):
        if tree.source is None:
            events[tree.root][0] += is_in_first
            events[tree.root][3] += support
    branch_indices = np.concatenate([tree.branches for tree in trees])
    branch_weights = np.repeat(np.array(weights), [len(tree.branches) for tree in trees], axis=0)
    counts, means = (np.bincount(branch_indices, column).tolist() for column in branch_weights.T)
    for index, mean in enumerate(means):
        if mean and ((branch := result.branches[index]).changes or branch.deaths):
            events[branch.gene][2] += counts[index] * len(branch.changes)
            events[branch.gene][5] += mean * len(branch.changes)
            for child in branch.deaths:
                events[child][1] += counts[index]
                events[child][4] += mean
    return events
