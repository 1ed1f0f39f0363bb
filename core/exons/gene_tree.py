"""Inference of a gene tree from the aligned exons, and rooting by the fewest duplications and losses."""

import math
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from splicewood.array_types import Floats
from splicewood.errors import InputError
from splicewood.exons.distances import build_distance_tree, compute_branch_scores, compute_distances
from splicewood.exons.reconciliation import (
    Edge,
    Neighbours,
    PolytomySolver,
    TreeAssembler,
    compute_overlap_costs,
    compute_root_costs,
    contract_edges,
    list_directed_edges,
    reconcile_subtrees,
)
from splicewood.io.exon_evidence import AlignedExon
from splicewood.io.limits import check_limit
from splicewood.io.raw_tree import RawTree, root_at_branch
from splicewood.jobs import Job
from splicewood.tree import GeneTree

MAX_INFERRED_GENES = 1_000
MIN_BRANCH_SCORE = 1.5  # the z-score below which a branch yields to the species tree
CLOCK_TOLERANCE = 0.15  # in the natural logarithm of the mean distance across the root
CLOCK_WEIGHT = 20.0  # in losses, per unit beyond that tolerance
_MIN_RELATIVE_LENGTH = 0.01  # of the mean distance between genes
_LENGTH_DIGITS = 4


def infer_gene_tree(
    alignments: Sequence[AlignedExon], species: Mapping[str, str], species_tree: GeneTree | None, job: Job
) -> RawTree:
    """Return a rooted binary tree of the genes that `species` maps. `species_tree` has exactly their species.

    Branch lengths are ultrametric.
    """
    genes = sorted(species)
    check_limit(len(genes), MAX_INFERRED_GENES, "genes in a family without a gene tree", None)
    if len(genes) > 2 and not alignments:
        raise InputError("there is no gene tree, and no sequence to infer one from: name a tree (--gene-tree)")
    job.report_progress("Inferring the gene tree")
    distances = compute_distances(alignments, genes)
    assembler = TreeAssembler(distances[0])
    if len(genes) <= 2:
        assembler.cluster(list(range(len(genes))), 1)
        return _build_raw_tree(assembler, genes)
    neighbours, leaf_species = build_distance_tree(distances[0]), dict(enumerate(map(species.__getitem__, genes)))
    if species_tree:
        scores = compute_branch_scores(neighbours, distances)
        neighbours = contract_edges(neighbours, (edge for edge, score in scores.items() if score < MIN_BRANCH_SCORE))
        solver = PolytomySolver(species_tree)
        subtrees = reconcile_subtrees(neighbours, _map_leaves(leaf_species, species_tree), solver)
        costs = compute_root_costs(subtrees, solver)
    else:
        costs = compute_overlap_costs(neighbours, leaf_species)
    root = _choose_root(costs, neighbours, distances[0])

    edges = [root] if root[0] < 0 else [root, root[::-1]]
    root_count = len(edges)
    for origin, node in edges:
        edges += [(node, child) for child in neighbours[node] if child != origin]
    built_nodes: dict[int, int] = {}
    for origin, node in reversed(edges):
        children = [child for child in neighbours[node] if child != origin]
        built_children = [built_nodes[child] for child in children]
        if len(children) > 2:
            mapping = [subtrees[node, child][1] for child in children]
            built_nodes[node] = solver.resolve(built_children, mapping, assembler)
        else:
            built_nodes[node] = assembler.join(*built_children) if children else node
    assembler.cluster([built_nodes[node] for _, node in edges[:root_count]], 1)
    return _build_raw_tree(assembler, genes)


def root_gene_tree(tree: GeneTree, species: Mapping[str, str], species_tree: GeneTree | None) -> RawTree:
    """Return `tree` rooted on the branch with the fewest duplications and losses; of ties, the longest."""
    raw_tree = RawTree.from_gene_tree(tree)
    neighbours = dict(enumerate(raw_tree.list_children()))
    for node, parent in enumerate(raw_tree.parents[1:], 1):
        neighbours[node].append(parent)
    leaf_species = {leaf: species[raw_tree.names[leaf]] for leaf in raw_tree.list_leaves()}
    # The names and duplications of an unrooted tree's nodes need not hold for its clades.
    raw_tree.duplications = [False] * len(raw_tree)
    raw_tree.names = [name if node in leaf_species else "" for node, name in enumerate(raw_tree.names)]
    if len(leaf_species) < 3:
        return raw_tree
    if species_tree:
        solver = PolytomySolver(species_tree)
        costs = compute_root_costs(
            reconcile_subtrees(neighbours, _map_leaves(leaf_species, species_tree), solver), solver
        )
    else:
        costs = compute_overlap_costs(neighbours, leaf_species)
    _, node = min(
        (edge for edge in costs if edge[0] >= 0), key=lambda edge: (costs[edge], -(raw_tree.lengths[edge[1]] or 0))
    )
    return root_at_branch(raw_tree, node)


def _map_leaves(species: Mapping[int, str], species_tree: GeneTree) -> dict[int, int]:
    leaf_by_name = {species_tree.names[leaf]: leaf for leaf in species_tree.leaves}
    return {leaf: leaf_by_name[name] for leaf, name in species.items()}


def _choose_root(costs: Mapping[Edge, float], neighbours: Neighbours, distances: Floats) -> Edge:
    """Return the root of least cost. A root whose sides are closer than another's violates the clock, and costs more.

    Without that penalty, genes that were not sampled count as losses, and pull the root into one paralog's clade.
    """
    masks: dict[Edge, Floats] = {}
    identity = np.eye(len(distances))
    for origin, node in list_directed_edges(neighbours):
        children = [masks[node, child] for child in neighbours[node] if child != origin]
        masks[origin, node] = np.sum(children, axis=0) if children else identity[node]

    def compute_separation(root: Edge) -> float:
        edges = product(root[1:], neighbours[root[1]]) if root[0] < 0 else [root]
        sides = np.array([masks[edge] for edge in edges])
        weights = sides.sum(axis=1) * (len(distances) - sides.sum(axis=1))
        return float(((sides @ distances) * (1 - sides)).sum() / weights.sum())

    separations = {root: math.log(compute_separation(root) + 1e-9) for root in costs}
    threshold = max(separations.values()) - CLOCK_TOLERANCE
    return min(
        costs, key=lambda root: (costs[root] + CLOCK_WEIGHT * max(0, threshold - separations[root]), -separations[root])
    )


def _build_raw_tree(assembler: TreeAssembler, genes: Sequence[str]) -> RawTree:
    """Return the tree of `assembler`. A node's height is half the distance between its children."""
    min_length = _MIN_RELATIVE_LENGTH * float(assembler.distances[: len(genes), : len(genes)].mean()) or 1.0
    heights = [0.0] * len(genes)
    for first, second in assembler.joins:
        min_height = max(heights[first], heights[second]) + min_length
        heights.append(max(assembler.distances.item(first, second) / 2, min_height))
    tree, stack = RawTree(is_rooted=True), [(len(heights) - 1, -1, 0.0)]
    while stack:
        node, parent, parent_height = stack.pop()
        length = float(f"{parent_height - heights[node]:.{_LENGTH_DIGITS}g}") if parent >= 0 else None
        index = tree.add_node(parent, genes[node] if node < len(genes) else "", length)
        if node >= len(genes):
            stack += [(child, index, heights[node]) for child in assembler.joins[node - len(genes)]]
    return tree
