"""The dense state spaces of the ancestral transcripts, and the maps between them, for `DenseBound`.

A gene's states form a tensor, with an axis for each selected exon that has several states there. An exon that is not
selected takes its cheapest state on each branch independently, which can only lower the bound.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from splicewood.array_types import Ints
from splicewood.forests.arrays import FamilyArrays, Status

type Mask = NDArray[np.bool_]


class AxisMap(NamedTuple):
    """The changes between a child's and a parent's states on one axis (see pyx/dense_bound.pyx)."""

    outer: int
    child_size: int
    parent_size: int
    inner: int
    changes: list[int]


@dataclass(frozen=True, slots=True)
class StateSpace:
    """The input of `DenseBound`, whose attributes describe the fields."""

    sizes: list[int]
    axis_maps: list[list[AxisMap]]
    branch_changes: list[int]
    transcript_states: list[int]
    transcript_changes: list[int]
    omitted_fraction: float  # of the exons' total variability, which is in exons that are not selected


def build_state_space(arrays: FamilyArrays, statuses: NDArray[np.uint8], max_size: int) -> StateSpace:
    """Return the space of the most variable exons that leave each gene at most `max_size` states."""
    genes, parents = arrays.transcript_genes, arrays.parents
    exons = np.flatnonzero((statuses == Status.ALTERNATIVE).any(axis=0) | (arrays.variant_counts > 1))
    observed = _tabulate_states(arrays, exons)
    # State 0 is exclusion, and 1 + i is variant i. A gene allows the states from `first` to `last`.
    statuses = statuses[:, exons]
    first = (statuses == Status.CONSTITUTIVE).astype(np.int32)
    last = np.where(statuses == Status.ABSENT, 0, arrays.variant_counts[exons])
    is_charged = (statuses != Status.ABSENT) & ((statuses[parents] != Status.ABSENT) | (statuses == Status.ALTERNATIVE))
    is_charged[-1] = False
    is_leaf = np.bincount(genes, minlength=len(parents)) > 0

    # A leaf needs an axis only where its parent has one.
    axis_sizes = last - first + 1
    axis_sizes[is_leaf[:, None] & (axis_sizes[parents] == 1)] = 1
    variability = _compute_variability(observed, axis_sizes[genes] > 1) + 1e-3 * (axis_sizes > 1).any(axis=0)
    axes = _select_axes(axis_sizes, variability, max_size)
    has_axis = np.zeros(axis_sizes.shape, bool)
    has_axis[:, axes] = axis_sizes[:, axes] > 1
    is_mapped = has_axis | has_axis[parents]

    is_constant = is_charged & ~is_mapped
    is_disjoint = (last < first[parents]) | (first > last[parents])
    is_disallowed = (observed < first[parents[genes]]) | (observed > last[parents[genes]])
    transcript_states = np.zeros(len(genes), np.int64)
    for axis in axes:
        transcript_states *= axis_sizes[genes, axis]
        transcript_states += has_axis[genes, axis] * (observed[:, axis] - first[genes, axis])

    def list_states(gene: int) -> list[range]:
        return [range(first[gene, axis], last[gene, axis] + 1) for axis in axes if is_mapped[child, axis]]

    axis_maps = []
    for child, parent in enumerate(parents[:-1].tolist()):
        mapped_axes = [axis for axis in axes if is_mapped[child, axis]]
        axis_maps.append(_plan_axis_maps(list_states(child), list_states(parent), is_charged[child, mapped_axes]))
    return StateSpace(
        sizes=axis_sizes[:, axes].prod(axis=1).tolist(),
        axis_maps=[*axis_maps, []],
        branch_changes=np.where(is_leaf, 0, (is_constant & is_disjoint).sum(axis=1)).tolist(),
        transcript_states=transcript_states.tolist(),
        transcript_changes=(is_constant[genes] & is_disallowed).sum(axis=1).tolist(),
        omitted_fraction=float(np.delete(variability, axes).sum() / (variability.sum() or 1)),
    )


def _tabulate_states(arrays: FamilyArrays, exons: NDArray[np.intp]) -> Ints:
    """Return the (transcripts, `exons`) table of states."""
    columns = np.full(len(arrays.variant_counts), len(exons))
    columns[exons] = np.arange(len(exons))
    table = np.zeros((len(arrays.transcript_genes), len(exons) + 1), np.int32)
    table[np.repeat(np.arange(len(table)), np.diff(arrays.starts)), columns[arrays.exons]] = 1 + arrays.variants
    return table[:, :-1]


def _compute_variability(observed: Ints, has_axis: Mask) -> NDArray[np.float64]:
    """Return, for each exon, the number of transcripts that differ from its most common state."""
    counts = (np.bincount(states[mask], minlength=1) for states, mask in zip(observed.T, has_axis.T, strict=True))
    return np.array([state_counts.sum() - state_counts.max() for state_counts in counts], float)


def _select_axes(axis_sizes: Ints, variability: NDArray[np.float64], max_size: int) -> list[int]:
    """Select exons greedily. Those that are binary in every gene come last, where their maps vectorise best."""
    sizes, axes = np.ones(len(axis_sizes), np.int64), []
    for axis in np.argsort(-variability, kind="stable").tolist():
        if variability[axis] and (sizes * axis_sizes[:, axis]).max() <= max_size:
            sizes *= axis_sizes[:, axis]
            axes.append(axis)
    return sorted(axes, key=lambda axis: int((axis_sizes[:, axis] == 2).sum()))


def _plan_axis_maps(child_states: list[range], parent_states: list[range], is_charged: Mask) -> list[AxisMap]:
    """Return the maps of one branch. Those that shrink come first, so that no tensor exceeds both genes' sizes."""
    shape, axis_maps = list(map(len, child_states)), list[AxisMap]()
    for axis in sorted(range(len(shape)), key=lambda axis: len(parent_states[axis]) - shape[axis]):
        child, parent = child_states[axis], parent_states[axis]
        outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
        shape[axis] = len(parent)
        if not (is_charged[axis] and child == parent and len(child) == 2):
            changes = [int(is_charged[axis] and state != source) for state in child for source in parent]
            axis_maps.append(AxisMap(outer, len(child), len(parent), inner, changes))
        elif axis_maps and not (run := axis_maps[-1]).changes and run.inner == 2 * inner:
            axis_maps[-1] = AxisMap(run.outer, 2 * run.child_size, 2 * run.parent_size, inner, [])
        else:
            axis_maps.append(AxisMap(outer, 2, 2, inner, []))
    return axis_maps
