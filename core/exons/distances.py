"""Evolutionary distances between a family's genes, and a distance tree with the support of its branches."""

from collections.abc import Sequence

import numpy as np
lazy from Bio.Cluster import treecluster
lazy from Bio.Phylo.TreeConstruction import DistanceMatrix, DistanceTreeConstructor

from splicewood.array_types import Floats
from splicewood.exons.reconciliation import Edge, Neighbours, list_directed_edges
from splicewood.exons.table import concatenate_alignments
from splicewood.io.exon_evidence import AlignedExon

MAX_NEIGHBOUR_JOINING_GENES = 100  # Biopython's takes cubic time in Python: about a second for these
_BLOCK_COUNT = 24  # of the jackknife
_GAMMA_SHAPE = 2.0  # of the rates across sites
_MAX_SATURATION = 0.9
_MIN_SHARED_SITES = 10
_ALPHABETS = {False: b"ACGT", True: b"ACDEFGHIKLMNPQRSTVWY"}  # by `as_protein`


def compute_distances(alignments: Sequence[AlignedExon], genes: Sequence[str]) -> Floats:
    """Return (1 + blocks, genes, genes): the distances over all sites, then without each block of sites in turn.

    A distance is the sum of the gamma-corrected distances of the bases and of the residues, over the shared sites.
    """
    distances = np.zeros((1 + _BLOCK_COUNT, len(genes), len(genes)))
    for as_protein, alphabet in _ALPHABETS.items():
        sequences = concatenate_alignments(alignments, as_protein)
        length = max(map(len, sequences.values()), default=0)
        text = "".join(sequences.get(gene, "").ljust(length) for gene in genes)
        symbols = np.frombuffer(text.encode(), np.uint8).reshape(len(genes), length)
        letters = np.frombuffer(alphabet, np.uint8)
        match_counts, site_counts = np.zeros((2, *distances.shape), np.float32)
        for index, block in enumerate(np.array_split(symbols, _BLOCK_COUNT, axis=1), 1):
            indicators = (block[:, :, None] == letters).astype(np.float32)
            for counts, values in (match_counts, indicators), (site_counts, indicators.sum(axis=2)):
                matrix = values.reshape(len(genes), -1)
                counts[index] = matrix @ matrix.T
        for counts in match_counts, site_counts:
            counts[:] = counts.sum(axis=0) - counts
        max_difference = 1 - 1 / len(alphabet)
        saturation = np.minimum((1 - match_counts / np.maximum(site_counts, 1)) / max_difference, _MAX_SATURATION)
        corrected = max_difference * _GAMMA_SHAPE * ((1 - saturation) ** (-1 / _GAMMA_SHAPE) - 1)
        distances += _impute_distances(corrected.astype(float), site_counts[0] >= _MIN_SHARED_SITES)
    return distances


def _impute_distances(distances: Floats, is_known: np.ndarray) -> Floats:
    """Fill in the pairs that share too few sites, by the ultrametric inequality (De Soete 1984)."""
    max_distance = distances[0][is_known].max(initial=0)
    known_distances = np.where(is_known, distances, max_distance)
    for gene in np.flatnonzero(~is_known.all(axis=1)):
        others = np.flatnonzero(~is_known[gene])
        via = np.maximum(known_distances[0, gene], known_distances[0, others]).argmin(axis=1)
        distances[:, gene, others] = np.maximum(known_distances[:, gene, via], known_distances[:, others, via])
    return distances * (1 - np.eye(len(is_known)))


def build_distance_tree(distances: Floats) -> Neighbours:
    """Return the unrooted binary tree of three or more genes, whose leaves are the row indices of `distances`.

    It is the neighbour-joining tree (Saitou and Nei 1987), or UPGMA's above `MAX_NEIGHBOUR_JOINING_GENES`.
    """
    gene_count = len(distances)
    if gene_count <= MAX_NEIGHBOUR_JOINING_GENES:
        rows = [row[: index + 1] for index, row in enumerate(distances.tolist())]
        tree = DistanceTreeConstructor().nj(DistanceMatrix(list(map(str, range(gene_count))), rows))
        clades = tree.get_nonterminals()
        nodes = {clade: int(clade.name) for clade in tree.get_terminals()}
        nodes |= {clade: node for node, clade in enumerate(clades, gene_count)}
        edges = [(nodes[clade], nodes[child]) for clade in clades for child in clade]
    else:
        *joins, root_edge = (
            tuple(child if child >= 0 else gene_count - 1 - child for child in (join.left, join.right))
            for join in treecluster(None, distancematrix=distances.copy(), method="a")[:]
        )
        edges = [(node, child) for node, children in enumerate(joins, gene_count) for child in children]
        edges.append((root_edge[0], root_edge[1]))
    neighbours: Neighbours = {node: [] for node in range(2 * gene_count - 2)}
    for first, second in edges:
        neighbours[first].append(second)
        neighbours[second].append(first)
    return neighbours


def compute_branch_scores(neighbours: Neighbours, distances: Floats) -> dict[Edge, float]:
    """Return the z-score of each internal branch against the better of its two nearest-neighbour interchanges.

    The statistic is the difference in balanced tree length (Desper and Gascuel 2002), with a block jackknife error.
    """
    identity = np.eye(distances.shape[1])
    weights: dict[Edge, Floats] = {}
    for origin, node in list_directed_edges(neighbours):
        subtrees = [weights[node, child] for child in neighbours[node] if child != origin]
        weights[origin, node] = (subtrees[0] + subtrees[1]) / 2 if subtrees else identity[node]
    edges = [(first, second) for first, second in weights if len(identity) <= first < second]
    if not edges:
        return {}
    a, b, c, d = np.array(
        [[weights[node, child] for node in edge for child in neighbours[node] if child not in edge] for edge in edges]
    ).transpose(1, 0, 2)
    # For the split ab|cd, (ac + bd) - (ab + cd) is the product of (a - d) and (c - b); likewise for ad|bc.
    differences = np.array(
        [[(((a - far) @ matrix) * (near - b)).sum(axis=1) for near, far in ((c, d), (d, c))] for matrix in distances]
    )
    errors = differences[1:].std(axis=0) * np.sqrt(_BLOCK_COUNT - 1)
    return dict(zip(edges, (differences[0] / np.maximum(errors, 1e-6)).min(axis=0).tolist(), strict=True))
