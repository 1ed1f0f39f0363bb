"""Rooting of a gene tree, and resolution of its polytomies, by the fewest duplications and losses."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import product

import numpy as np

from splicewood.array_types import Floats
from splicewood.tree import GeneTree

type Neighbours = dict[int, list[int]]  # an unrooted tree
type Edge = tuple[int, int]  # directed: the subtree at the second node, seen from the first
type Join = tuple[int, int]  # the children of a node of a binary tree

_DUPLICATION_COST, _LOSS_COST = 1.5, 1.0  # Notung's (Chen, Durand and Farach-Colton 2000)


def list_directed_edges(neighbours: Neighbours) -> list[Edge]:
    """Return both directions of every edge, each after the edges of its subtree."""
    root = min(neighbours)
    edges = [(root, child) for child in neighbours[root]]
    for parent, node in edges:
        edges += [(node, child) for child in neighbours[node] if child != parent]
    return [*reversed(edges), *((node, parent) for parent, node in edges)]


def contract_edges(neighbours: Neighbours, edges: Iterable[Edge]) -> Neighbours:
    """Return the tree in which the internal `edges` are collapsed into polytomies."""
    contracted = {node: list(adjacent) for node, adjacent in neighbours.items()}
    representatives = {node: node for node in neighbours}
    for edge in edges:
        kept, removed = (representatives[node] for node in edge)
        contracted[kept].remove(removed)
        for node in contracted.pop(removed):
            if node != kept:
                contracted[kept].append(node)
                contracted[node][contracted[node].index(removed)] = kept
        representatives = {node: kept if other == removed else other for node, other in representatives.items()}
    return contracted


class PolytomySolver:
    """The binary resolution of a polytomy with the least duplication and loss cost (Lafond et al. 2012)."""

    def __init__(self, species_tree: GeneTree):
        self.species_tree = species_tree
        self._costs: dict[tuple[int, ...], float] = {}

    def compute_cost(self, mapping: Sequence[int]) -> float:
        """Return the least cost of a node whose children map to the species nodes `mapping`."""
        key = tuple(sorted(mapping))
        if key not in self._costs:
            self._costs[key] = self._fill_tables(key)[self.species_tree.find_common_ancestor(key)][1][1]
        return self._costs[key]

    def _fill_tables(self, mapping: Sequence[int]) -> dict[int, tuple[list[float], list[float]]]:
        """Return, by species node and number of lineages, the costs at the end and at the start of its branch."""
        tree, counts = self.species_tree, Counter(mapping)
        root, nodes = tree.find_common_ancestor(mapping), set[int]()
        for node in counts:
            while node not in nodes:
                nodes.add(node)
                node = root if node == root else tree.parents[node]
        size = len(mapping) + 1
        loss_costs = [_LOSS_COST * count for count in range(size)]
        tables: dict[int, tuple[list[float], list[float]]] = {}
        for node in sorted(nodes):
            if not nodes.isdisjoint(tree.children[node]):
                rows = [tables[child][1] if child in nodes else loss_costs for child in tree.children[node]]
                totals = [np.inf, *list(map(sum, zip(*rows, strict=True)))[1:]]
            else:
                totals = loss_costs
            end_costs = ([np.inf] * counts[node] + totals)[:size]
            start_costs = list(end_costs)
            for count in reversed(range(1, size - 1)):
                start_costs[count] = min(start_costs[count], start_costs[count + 1] + _DUPLICATION_COST)
            for count in range(2, size):
                start_costs[count] = min(start_costs[count], start_costs[count - 1] + _LOSS_COST)
            tables[node] = end_costs, start_costs
        return tables

    def resolve(self, children: Sequence[int], mapping: Sequence[int], builder: TreeAssembler) -> int:
        """Join the subtrees `children` of `builder`, and return their root. The closest lineages are joined first."""
        tree, tables, counts = self.species_tree, self._fill_tables(mapping), Counter(mapping)
        root = tree.find_common_ancestor(mapping)
        start_counts = {root: 1}
        for node in reversed(tables):
            start_count, end_costs = start_counts[node], tables[node][0]
            _, end_count = min(
                (cost + max((count - start_count) * _DUPLICATION_COST, (start_count - count) * _LOSS_COST), count)
                for count, cost in enumerate(end_costs)
            )
            start_counts |= dict.fromkeys(tree.children[node], end_count - counts[node])
        lineages: dict[int, list[int]] = {}
        for node in tables:
            current: list[int] = []
            for child in tree.children[node]:
                others, joined = lineages.pop(child, []), []
                while current and others:
                    first, second = builder.find_closest_pair(current, others)
                    current.remove(first)
                    others.remove(second)
                    joined.append(builder.join(first, second))
                current += others + joined
            current += [child for child, species in zip(children, mapping, strict=True) if species == node]
            lineages[node] = builder.cluster(current, start_counts[node])
        return lineages[root][0]


class TreeAssembler:
    """A rooted binary tree under construction. The leaves are the first nodes, and each join adds one."""

    def __init__(self, distances: Floats):
        self.leaf_count = len(distances)
        self.distances = np.pad(distances, (0, self.leaf_count - 1))  # balanced averages between subtrees
        self.joins: list[Join] = []

    def join(self, first: int, second: int) -> int:
        """Add the parent of `first` and `second`, and return it."""
        node = self.leaf_count + len(self.joins)
        self.joins.append((first, second))
        self.distances[node] = self.distances[:, node] = (self.distances[first] + self.distances[second]) / 2
        return node

    def find_closest_pair(self, rows: Sequence[int], columns: Sequence[int]) -> Join:
        """Return the closest two distinct subtrees, one of `rows` and one of `columns`."""
        distances = np.where(np.equal.outer(rows, columns), np.inf, self.distances[np.ix_(rows, columns)])
        row, column = divmod(int(distances.argmin()), len(columns))
        return rows[row], columns[column]

    def cluster(self, nodes: list[int], count: int) -> list[int]:
        """Join the closest of `nodes` until at most `count` remain, and return those."""
        while len(nodes) > count:
            pair = self.find_closest_pair(nodes, nodes)
            nodes = [*(node for node in nodes if node not in pair), self.join(*pair)]
        return nodes


def reconcile_subtrees(
    neighbours: Neighbours, leaf_mapping: Mapping[int, int], solver: PolytomySolver
) -> dict[Edge, tuple[float, int]]:
    """Return the least cost and the species node of every subtree, and of the trees rooted at each (-1, node)."""
    subtrees: dict[Edge, tuple[float, int]] = {}
    polytomies = [node for node, adjacent in neighbours.items() if len(adjacent) > 3]
    for origin, node in (*list_directed_edges(neighbours), *product([-1], polytomies)):
        children = [subtrees[node, child] for child in neighbours[node] if child != origin]
        mapping = [species for _, species in children]
        subtrees[origin, node] = (
            (
                sum(cost for cost, _ in children) + solver.compute_cost(mapping),
                solver.species_tree.find_common_ancestor(mapping),
            )
            if children
            else (0.0, leaf_mapping[node])
        )
    return subtrees


def compute_root_costs(subtrees: Mapping[Edge, tuple[float, int]], solver: PolytomySolver) -> dict[Edge, float]:
    """Return the cost of the root on each edge of `subtrees`, and within each polytomy (-1, node)."""
    costs = {}
    for (first, second), (cost, species) in subtrees.items():
        if first < 0:
            costs[first, second] = cost
        elif first < second:
            other_cost, other_species = subtrees[second, first]
            costs[first, second] = cost + other_cost + solver.compute_cost([species, other_species])
    return costs


def compute_overlap_costs(neighbours: Neighbours, species: Mapping[int, str]) -> dict[Edge, float]:
    """Return the cost of the root on each edge without a species tree: the duplications by species overlap."""
    subtrees: dict[Edge, tuple[float, frozenset[str]]] = {}

    def join(children: list[tuple[float, frozenset[str]]]) -> tuple[float, frozenset[str]]:
        union = frozenset[str]().union(*(names for _, names in children))
        is_duplication = sum(len(names) for _, names in children) > len(union)
        return sum(cost for cost, _ in children) + _DUPLICATION_COST * is_duplication, union

    for origin, node in list_directed_edges(neighbours):
        children = [subtrees[node, child] for child in neighbours[node] if child != origin]
        subtrees[origin, node] = join(children) if children else (0.0, frozenset([species[node]]))
    return {edge: join([subtrees[edge], subtrees[edge[::-1]]])[0] for edge in subtrees if edge[0] < edge[1]}
