"""The candidate ancestral transcripts that an optimal forest may need.

Given the shape of a forest, each exon's history is a minimum cut. If the cut nearest to a fixed state is always taken,
two exons never have a pair of states that no neighbouring transcript has (as in the Buneman graph). That reduces
millions of candidates to hundreds.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from splicewood.forests.arrays import Status
from splicewood.jobs import Job
from splicewood.parsimony.extended.forest import States, VariableExons

type StatePairs = NDArray[np.bool_]  # (2n, 2n) for a gene's n free exons: state 2i is excluded, 2i + 1 included


@dataclass(frozen=True)
class Candidates:
    """The candidate transcripts of each gene. Changes of an exon are free where `is_counted` is false."""

    states: list[States]
    is_counted: NDArray[np.bool_]  # (genes, exons)


def list_candidates(exons: VariableExons, max_count: int, job: Job) -> Candidates:
    """Return candidates sufficient for an optimum, relaxing exons that would give a gene more than `max_count`."""
    tree = exons.tree
    is_free = (exons.statuses == Status.ALTERNATIVE) & (exons.variant_counts == 1)
    redundant_pairs = _find_redundant_pairs(exons, is_free, job)
    order, states, is_counted = _sort_exons_by_weight(exons), [], np.ones(exons.statuses.shape, bool)
    for gene, statuses in enumerate(exons.statuses):
        job.raise_if_stopped()
        if not tree.children[gene]:
            states.append(exons.observed[exons.arrays.transcript_genes == gene])
            continue
        partial_states, free_exons = (
            (statuses[None] == Status.CONSTITUTIVE).astype(np.int16),
            np.flatnonzero(is_free[gene]),
        )
        assigned: list[int] = []  # indices into `free_exons`
        for exon in order:
            status = int(statuses[exon])
            choices = range(status == Status.CONSTITUTIVE, 1 + exons.variant_counts[exon] * (status != Status.ABSENT))
            if len(choices) == 1:
                continue
            job.raise_if_stopped()
            is_compatible, index = (
                np.ones((len(choices), len(partial_states)), bool),
                int(np.searchsorted(free_exons, exon)),
            )
            for other in assigned if is_free[gene, exon] else ():
                if (forbidden := redundant_pairs[gene][2 * index : 2 * index + 2, 2 * other : 2 * other + 2]).any():
                    is_compatible &= ~forbidden[:, partial_states[:, free_exons[other]]]
            is_counted[gene, exon] = is_compatible.sum() <= max_count
            if is_counted[gene, exon]:
                choice, row = np.nonzero(is_compatible)
                partial_states = partial_states[row]
                partial_states[:, exon] = choices[0] + choice
                assigned += [index] if is_free[gene, exon] else []
        states.append(partial_states)
    return Candidates(states, is_counted)


def _sort_exons_by_weight(exons: VariableExons) -> list[int]:
    """Return the exons by descending cost of relaxation: leaves in which they vary, times copies of their pattern."""
    _, patterns, pattern_counts = np.unique(exons.observed, axis=1, return_inverse=True, return_counts=True)
    alternative_counts = (exons.statuses[list(exons.tree.leaves)] == Status.ALTERNATIVE).sum(axis=0)
    order: list[int] = np.lexsort((patterns, -pattern_counts[patterns] * alternative_counts)).tolist()
    return order


def _find_redundant_pairs(exons: VariableExons, is_free: NDArray[np.bool_], job: Job) -> dict[int, StatePairs]:
    """Return each gene's redundant state pairs: those that the subtree beyond every neighbour excludes."""
    tree = exons.tree
    state_exons = [np.repeat(np.flatnonzero(free_exons), 2) for free_exons in is_free]
    state_values = [np.arange(len(free_exons)) % 2 for free_exons in state_exons]

    def compute_message(gene: int, neighbour: int, incoming: StatePairs | None) -> StatePairs:
        job.raise_if_stopped()
        free_exons, state = state_exons[gene], state_values[gene]
        charged, status = exons.charged[min(gene, neighbour), free_exons], exons.statuses[neighbour, free_exons]
        excluded = np.where(state, status == Status.ABSENT, status == Status.CONSTITUTIVE)
        if incoming is None:
            is_observed = (exons.observed[exons.arrays.transcript_genes == neighbour][:, free_exons] == state).astype(
                np.float32
            )
            joint = is_observed.T @ is_observed == 0
        else:
            joint = excluded[:, None] | excluded
            shared = np.flatnonzero(is_free[neighbour, free_exons])
            neighbour_indices = np.searchsorted(state_exons[neighbour], free_exons[shared]) + state[shared]
            joint[np.ix_(shared, shared)] = incoming[np.ix_(neighbour_indices, neighbour_indices)]
        is_unconstrained = excluded | ~charged
        message: StatePairs = np.where(charged[:, None] & charged, joint, is_unconstrained[:, None] & is_unconstrained)
        return message

    upward: dict[int, StatePairs] = {}  # keyed by the sending child
    inside: dict[int, StatePairs] = {}
    for gene, children in enumerate(tree.children):
        if children:
            upward |= {child: compute_message(gene, child, inside.get(child)) for child in children}
            inside[gene] = np.logical_and.reduce([upward[child] for child in children])
    outside = {tree.root: np.ones_like(inside[tree.root])} if inside else {}
    for gene in sorted(inside, reverse=True):
        for child in tree.children[gene]:
            if child in inside:
                other_messages = [outside[gene], *(upward[other] for other in tree.children[gene] if other != child)]
                outside[child] = compute_message(child, gene, np.logical_and.reduce(other_messages))

    present = exons.statuses[exons.arrays.transcript_genes] != Status.ABSENT
    majority_margin = 2 * (exons.observed > 0).sum(axis=0) - present.sum(axis=0)
    first_state = np.take_along_axis(exons.observed, present.argmax(axis=0)[None], axis=0)[0]
    majority_state = np.where(majority_margin, majority_margin > 0, first_state > 0)
    is_majority = {gene: majority_state[state_exons[gene]] == state_values[gene] for gene in inside}
    return {gene: inside[gene] & outside[gene] & ~(is_majority[gene][:, None] & is_majority[gene]) for gene in inside}
