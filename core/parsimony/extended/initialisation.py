"""An initial extended forest from a basic one, and candidates in the neighbourhood of a forest."""

from collections.abc import Iterator
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from splicewood.array_types import NO_INDEX, Ints
from splicewood.family import Family
from splicewood.forests.arrays import Status
from splicewood.jobs import Job
from splicewood.parsimony.extended.candidates import Candidates
from splicewood.parsimony.extended.forest import LabelledForest, Lineages, Node, States, VariableExons
from splicewood.pyx.extended_model import compute_distances

CHUNK_CELLS = 4_000_000  # pairs times ancestors times exons, between two deadline checks


def assign_sources(family: Family, exons: VariableExons, forest: Ints) -> Lineages:
    """Give each tree of the basic `forest` its closest source, extending it upwards through genes that have none."""
    tree, labels = family.tree, forest.tolist()
    labelled = exons.reconstruct_ancestors(
        Lineages.from_trees(family, labels, {})
    )  # with every tree extended to the root
    genes, sources = labelled.lineages.genes, labelled.lineages.sources.copy()
    child_counts = np.bincount(sources[sources != NO_INDEX], minlength=len(genes))
    is_stem = np.zeros(len(genes), bool)  # above the common ancestor of its tree
    for node in reversed(range(len(genes))):
        is_stem[node] = child_counts[node] == 1 and (sources[node] == NO_INDEX or is_stem[sources[node]])
    starts = np.searchsorted(genes, np.arange(len(tree) + 1))
    for gene in range(tree.root):
        gene_nodes, parent_nodes = (
            np.arange(starts[node_gene], starts[node_gene + 1]) for node_gene in (gene, tree.parents[gene])
        )
        new_roots = gene_nodes[~is_stem[gene_nodes] & is_stem[sources[gene_nodes]]]
        if is_stem[parent_nodes].all():
            is_stem[sources[new_roots[0]]] = False
        parent_nodes = parent_nodes[~is_stem[parent_nodes]]
        changes = compute_distances(
            exons.encode_states(labelled.states[new_roots], gene),
            exons.encode_states(labelled.states[parent_nodes], gene),
        )
        sources[new_roots] = parent_nodes[changes.argmin(axis=1)]
    nodes: list[Node] = list(zip(genes.tolist(), range(len(genes)), strict=True))
    source_nodes = {
        node: nodes[source] for node, source in zip(nodes, sources.tolist(), strict=True) if source != NO_INDEX
    }
    return Lineages.from_sources([node for node in nodes if not tree.children[node[0]]], source_nodes)


def list_neighbouring_candidates(
    exons: VariableExons, forests: list[LabelledForest], max_count: int, job: Job
) -> Candidates:
    """Return the ancestors of `forests`, and those nearest to one or two transcripts of the child genes.

    Each gene keeps the first `max_count` distinct candidates.
    """
    tree, states = exons.tree, []
    for gene in range(len(tree)):
        job.raise_if_stopped()
        states.append(_find_distinct_rows([forest.states[forest.lineages.genes == gene] for forest in forests]))
    candidate_states = [exons.observed[exons.arrays.transcript_genes == gene] for gene in range(len(tree))]
    for gene, children in enumerate(tree.children):
        if children:
            status, ancestors = exons.statuses[gene], states[gene]
            chunks = (
                chunk
                for left, right in [*zip(children, children, strict=True), *pairwise(children)]
                for chunk in _iterate_consensus(ancestors, states[left], states[right], *exons.charged[[left, right]])
            )
            distinct: dict[bytes, States] = {}
            for chunk in chain([ancestors], chunks):
                job.raise_if_stopped()
                allowed = np.where(chunk > 0, status != Status.ABSENT, status != Status.CONSTITUTIVE)
                for state in np.where(allowed, chunk, ancestors[0]):
                    if (key := state.tobytes()) not in distinct:
                        distinct[key] = state.copy()
                if len(distinct) >= max_count:
                    break
            candidate_states[gene] = np.array(list(distinct.values())[:max_count])
    return Candidates(candidate_states, np.ones(exons.statuses.shape, bool))


def _iterate_consensus(
    ancestors: States,
    left: States,
    right: States,
    is_charged_left: NDArray[np.bool_],
    is_charged_right: NDArray[np.bool_],
) -> Iterator[States]:
    """Yield, in chunks, the closest of `ancestors` to each pair, changed where the pair agrees against it."""
    pair_count, chunk_size = len(left) * len(right), 1 + CHUNK_CELLS // max(1, ancestors.size)
    for offset in range(0, pair_count, chunk_size):
        left_indices, right_indices = np.divmod(np.arange(offset, min(offset + chunk_size, pair_count)), len(right))
        first, second = left[left_indices], right[right_indices]
        first, second = np.where(is_charged_left, first, second), np.where(is_charged_right, second, first)
        is_agreed = (first == second) & (is_charged_left | is_charged_right)
        match_counts = np.zeros((len(first), len(ancestors)), np.float32)
        for state in range(ancestors.max(initial=0) + 1):
            match_counts += ((first == state) & is_agreed).astype(np.float32) @ (ancestors == state).T.astype(
                np.float32
            )
        closest = match_counts.argmax(axis=1)
        yield np.where(is_agreed, first, ancestors[closest])


def _find_distinct_rows(tables: list[States]) -> States:
    """Return the distinct rows of `tables`, in order of first occurrence."""
    table = np.concatenate(tables)
    return table[np.sort(np.unique(table, axis=0, return_index=True)[1])] if table.shape[1] else table[:1]
