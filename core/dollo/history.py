"""Marginal and joint reconstruction of character histories, by the inside-outside and Viterbi algorithms."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from splicewood.array_types import Floats
from splicewood.tree import GeneTree


class Marginals(NamedTuple):
    """Marginal posterior probabilities. The last axis indexes patterns."""

    live: Floats  # (nodes, K, patterns)
    born: Floats  # (nodes, patterns): on the parent branch
    log_intensities: Floats  # (patterns)


class _InsideProbabilities(NamedTuple):
    """Log inside probabilities, summed or maximised over histories."""

    at_node: Floats  # (nodes, K, patterns): of a clade's cells, given the state at its root
    at_parent: Floats  # (nodes, K, patterns): of a clade's cells, given the state of its parent
    absent: Floats  # (nodes, patterns): of a clade's cells, if the character is absent from it
    births: Floats  # (nodes, K, patterns): the intensity of birth on the parent branch, with this state at the node


class HistoryReconstructor:
    """Reconstructs histories in one rate category on one tree. `allowed` is a (leaves, 1 + K, patterns) state mask."""

    def __init__(self, tree: GeneTree, log_survival: Floats, log_death: Floats, log_birth_weights: Floats):
        self._tree = tree
        self._log_survival, self._log_death, self._log_birth_weights = log_survival, log_death, log_birth_weights

    def compute_marginals(self, allowed: NDArray[np.bool_]) -> Marginals:
        """Return the marginal probabilities of node states and births."""
        at_node, at_parent, absent, births = self._compute_inside(allowed, np.logaddexp)
        log_maxima = births.max(axis=(0, 1)).clip(-1e300)  # a pattern can be impossible in one category
        live = np.exp(births - log_maxima)
        totals = live.sum(axis=(0, 1)).clip(1)
        live /= totals
        born = live.sum(axis=1)
        for node in reversed(range(self._tree.root)):
            log_normaliser = np.where(np.isfinite(at_parent[node]), at_parent[node], 0)
            joint = (
                np.exp(self._compute_log_transitions(node, at_node, absent) - log_normaliser[:, None])
                * live[self._tree.parents[node]][:, None]
            )
            live[node] += joint[:, 1:].sum(axis=0)
        return Marginals(live, born, log_maxima + np.log(totals))

    def compute_map_history(self, allowed: NDArray[np.bool_]) -> tuple[NDArray[np.uint8], Floats]:
        """Return the joint maximum a posteriori states as (nodes, patterns), 0 for absent, and their log intensity."""
        at_node, _, absent, births = self._compute_inside(allowed, np.maximum)
        node_count, state_count, pattern_count = births.shape
        birth_nodes, birth_states = np.divmod(births.reshape(-1, pattern_count).argmax(axis=0), state_count)
        history = np.zeros((node_count, pattern_count), np.uint8)
        history[birth_nodes, np.arange(pattern_count)] = birth_states + 1
        for node in reversed(range(self._tree.root)):
            parent = history[self._tree.parents[node]]
            inherited = np.flatnonzero(parent)
            history[node, inherited] = self._compute_log_transitions(node, at_node, absent).argmax(axis=1)[
                parent[inherited] - 1, inherited
            ]
        return history, births.max(axis=(0, 1))

    def _compute_log_transitions(self, node: int, at_node: Floats, absent: Floats) -> Floats:
        """Return (K, 1 + K, patterns): the log probability of `node`'s state and cells, given its parent's state."""
        log_death = self._log_death[node][:, None, None] + absent[node]
        return np.concatenate([log_death, self._log_survival[node][:, :, None] + at_node[node]], axis=1)

    def _compute_inside(self, allowed: NDArray[np.bool_], combine: np.ufunc) -> _InsideProbabilities:
        tree, leaves = self._tree, list(self._tree.leaves)
        log_allowed = np.where(allowed, 0.0, -np.inf)
        at_node = np.zeros((len(tree), allowed.shape[1] - 1, allowed.shape[2]))
        at_parent, absent = np.zeros_like(at_node), np.zeros((len(tree), allowed.shape[2]))
        live_tip_counts = np.zeros(absent.shape, np.int32)
        at_node[leaves], absent[leaves], live_tip_counts[leaves] = log_allowed[:, 1:], log_allowed[:, 0], ~allowed[:, 0]
        for node, parent in enumerate(tree.parents[:-1]):
            at_parent[node] = combine.reduce(self._compute_log_transitions(node, at_node, absent), axis=1)
            at_node[parent] += at_parent[node]
            absent[parent] += absent[node]
            live_tip_counts[parent] += live_tip_counts[node]
        births = np.where(
            (live_tip_counts == live_tip_counts[-1])[:, None], self._log_birth_weights[:, :, None] + at_node, -np.inf
        )
        return _InsideProbabilities(at_node, at_parent, absent, births)
