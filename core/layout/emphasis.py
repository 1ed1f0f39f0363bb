"""Highlighting of the selected item, and of the differences between two solutions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from splicewood.forests.arrays import Status
from splicewood.layout.cache import LayoutCache
from splicewood.layout.lanes import Lanes
from splicewood.layout.marks import Ints, Mask
from splicewood.layout.theme import FADED_OFFSET


@dataclass(frozen=True, slots=True)
class Target:
    """A selected gene, exon or transcript.

    `transcript` with `gene` selects the ancestor of the transcript in that gene. `exon` with `gene` selects the exon in
    that gene.
    """

    transcript: int | None = None
    gene: int | None = None
    exon: int | None = None


class Emphasis(NamedTuple):
    """The palette index of each lane, and the items to highlight."""

    colour_indices: Ints
    lane: int | None = None
    gene: int | None = None
    exon: int | None = None
    changed: Mask | None = None


def find_target_lane(lanes: Lanes, target: Target) -> int | None:
    """Return the lane of `target.transcript`, or that of its ancestor in `target.gene` if there is one."""
    if target.transcript is None:
        return None
    leaf = int(lanes.transcript_lanes[target.transcript])
    ancestor = (
        -1 if target.gene is None else int(lanes.find_lanes(lanes.tree_index[[leaf]], np.array([target.gene]))[0])
    )
    return leaf if ancestor < 0 else ancestor


def compute_emphasis(cache: LayoutCache, lanes: Lanes, target: Target | None, changed: Mask | None = None) -> Emphasis:
    """Highlight the tree of the `target` transcript, or the lanes that may include its exon, by fading all others."""
    target = target or Target()
    lane = find_target_lane(lanes, target)
    if lane is not None:
        return Emphasis(
            lanes.colour_index + FADED_OFFSET * (lanes.tree_index != lanes.tree_index[lane]), lane=lane, changed=changed
        )
    if target.exon is not None:
        return Emphasis(
            lanes.colour_index + FADED_OFFSET * ~_find_lanes_with_exon(cache, lanes, target.exon),
            exon=target.exon,
            changed=changed,
        )
    return Emphasis(lanes.colour_index, gene=target.gene, changed=changed)


def _find_lanes_with_exon(cache: LayoutCache, lanes: Lanes, exon: int) -> Mask:
    statuses = cache.result.statuses[lanes.gene, exon]
    may_include: Mask = statuses == Status.CONSTITUTIVE
    for lane in np.flatnonzero(statuses == Status.ALTERNATIVE).tolist():
        branch = cache.result.branches[int(lanes.branch[lane])]
        may_include[lane] = exon in branch.exons or exon in branch.undetermined
    return may_include


def find_changed_lanes(old: Lanes, new: Lanes) -> Mask:
    """Return a mask of the lanes of `new` that are not in `old`, matching trees greedily by shared transcripts."""
    old_tree_count = len(old.trees)
    pairs, overlap_counts = np.unique(
        new.tree_index[new.transcript_lanes] * old_tree_count + old.tree_index[old.transcript_lanes], return_counts=True
    )
    matched_old_trees = [-1] * len(new.trees)
    used_old_trees = set()
    for pair in pairs[np.argsort(-overlap_counts, kind="stable")].tolist():
        tree_index, old_tree_index = divmod(pair, old_tree_count)
        if matched_old_trees[tree_index] < 0 and old_tree_index not in used_old_trees:
            matched_old_trees[tree_index] = old_tree_index
            used_old_trees.add(old_tree_index)
    old_lanes = old.find_lanes(np.array(matched_old_trees)[new.tree_index], new.gene)
    changed: Mask = (old_lanes < 0) | (old.transcript[old_lanes] != new.transcript) | (old.born[old_lanes] != new.born)
    return changed
