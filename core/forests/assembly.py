"""From partitions of the transcripts to ranked forests, with their most parsimonious histories."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from splicewood.array_types import Ints
from splicewood.family import Family
from splicewood.forests.arrays import FamilyArrays
from splicewood.forests.branches import BIRTH_COUNT, GENE, Branches
from splicewood.forests.forest_set import Forest, TranscriptTree, find_twins
from splicewood.jobs import Job
from splicewood.pyx.histories import Histories
from splicewood.pyx.similarity import compute_similarities

MIN_ASSEMBLED_TRANSCRIPTS = 100_000  # transcripts, over all forests, that are assembled even after a stop


def reconstruct_forests(
    family: Family,
    statuses: NDArray[np.uint8],
    partitions: ArrayLike,
    job: Job | None = None,
    *,
    require_links: bool = False,
    keep_order: bool = False,
) -> tuple[tuple[Forest, ...], tuple[TranscriptTree, ...], Branches]:
    """Return the solutions, trees and branches of `partitions`, which is (forests, transcripts) of tree labels.

    Forests are ranked by similarity index unless `keep_order` is set. If `job` must stop, a large set is truncated.
    Raise ValueError if two forests are equal, or if `require_links` is set and one breaks the link rule.
    """
    arrays = FamilyArrays(family)
    encoding = arrays.encode(statuses)
    histories = Histories(encoding)
    forests = _canonicalise_labels(partitions, encoding.transcript_count)
    forest_roots: list[Ints] = []
    for forest in forests:
        if job and len(forest_roots) * len(forest) > MIN_ASSEMBLED_TRANSCRIPTS and job.stop_reason:
            forests = forests[: len(forest_roots)]
            break
        roots, is_linked = histories.add_forest(forest)
        if require_links and not is_linked:
            raise ValueError("a forest breaks the link rule")
        forest_roots.append(roots[np.argsort(roots < encoding.transcript_count, kind="stable")])  # lone leaves last

    clades = histories.get_clades()
    roots = np.flatnonzero(clades[:, BIRTH_COUNT]).astype(np.int32)
    branches, branch_starts = histories.list_branches(roots)
    leaves, leaf_starts = histories.list_leaves(branches, branch_starts)
    events, similarities = (
        histories.count_events(roots),
        compute_similarities(arrays.compute_exon_sets(), leaves, leaf_starts),
    )
    clade_trees = np.cumsum(clades[:, BIRTH_COUNT] > 0) - 1
    forest_trees = [clade_trees[members] for members in forest_roots]
    similarity_indices = [
        round(float(similarities[members].sum()) / encoding.transcript_count, 12) for members in forest_trees
    ]
    forest_keys = [forest.astype(">u4").tobytes() for forest in forests]
    if len(set(forest_keys)) < len(forest_keys):
        raise ValueError("a forest is listed twice")
    ranking = list(range(len(forests)))
    if not keep_order and len(forests) > 1:
        separations = _count_separated_twins(family, forests)
        ranking.sort(key=lambda forest: (-similarity_indices[forest], separations[forest], forest_keys[forest]))

    # Trees are numbered as the ranked forests first use them, whatever the order in which they were found.
    first_use = np.empty(len(roots), np.int64)
    uses = np.concatenate([forest_trees[forest] for forest in ranking])
    first_use[uses[::-1]] = np.arange(len(uses))[::-1]
    order = np.argsort(first_use)
    tree_numbers = np.argsort(order).astype(object)  # Python integers, which the forests share
    death_counts, change_counts = ([int(column[members].sum()) for members in forest_trees] for column in events.T)
    solutions = tuple(
        Forest(
            tuple(tree_numbers[forest_trees[forest]]),
            death_counts[forest],
            change_counts[forest],
            similarity_indices[forest],
        )
        for forest in ranking
    )

    spans = np.column_stack([leaf_starts[:-1], leaf_starts[1:], branch_starts[:-1], branch_starts[1:]])
    tree_fields = np.column_stack([clades[roots, GENE], spans, events, clades[roots, BIRTH_COUNT]])[order].tolist()
    leaves.flags.writeable = branches.flags.writeable = False
    trees = tuple(
        TranscriptTree(
            gene, leaves[leaf:leaf_end], branches[branch:branch_end], deaths, changes, forest_count / len(forests)
        )
        for gene, leaf, leaf_end, branch, branch_end, deaths, changes, forest_count in tree_fields
    )
    return solutions, trees, Branches(family, statuses, encoding, histories, len(forests))


def _count_separated_twins(family: Family, forests: Ints) -> list[tuple[int, int]]:
    """Return, for each forest, how many groups and how many pairs of identical transcripts it separates."""
    twins = find_twins(family)
    if not twins:
        return [(0, 0)] * len(forests)
    members, sizes = np.concatenate(twins), np.array(list(map(len, twins)))
    group_offsets = np.repeat(np.arange(len(twins)), sizes) * forests.shape[1]
    group_ends, positions = np.cumsum(sizes) - 1, np.arange(len(members))
    pair_count = int((sizes * (sizes - 1) // 2).sum())
    batch_size = 1 + MIN_ASSEMBLED_TRANSCRIPTS // len(members)
    counts: list[tuple[int, int]] = []
    for start in range(0, len(forests), batch_size):
        # After sorting, each run of equal keys holds the twins of one group that share one tree.
        keys = np.sort(forests[start : start + batch_size, members] + group_offsets, axis=1)
        run_starts = np.maximum.accumulate(np.where(np.diff(keys, axis=1, prepend=-1) > 0, positions, 0), axis=1)
        run_offsets = positions - run_starts
        groups, pairs = (run_offsets[:, group_ends] < sizes - 1).sum(axis=1), pair_count - run_offsets.sum(axis=1)
        counts += zip(groups.tolist(), pairs.tolist(), strict=True)
    return counts


def _canonicalise_labels(partitions: ArrayLike, transcript_count: int) -> Ints:
    """Return `partitions` with each tree labelled by its first transcript."""
    labels = np.asarray(partitions)
    if labels.dtype.kind not in "iu" or labels.ndim != 2 or labels.shape[1] != transcript_count or not len(labels):
        raise ValueError("each forest must give a tree to every transcript")
    if labels.min() < 0 or labels.max() > labels.size:
        raise ValueError("a transcript has no tree")
    first_transcripts, reversed_indices = (
        np.empty(labels.max() + 1, np.int32),
        np.arange(transcript_count, dtype=np.int32)[::-1],
    )
    forests = np.empty(labels.shape, np.int32)
    for forest, row in zip(forests, labels, strict=True):
        first_transcripts[row[::-1]] = reversed_indices
        forest[:] = first_transcripts[row]
    return forests
