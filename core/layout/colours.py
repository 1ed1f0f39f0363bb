"""Assignment of one colour to each transcript tree, consistent across solutions."""

import threading

import numpy as np
from numpy.typing import NDArray

from splicewood.forests.forest_set import ForestSet
from splicewood.layout.marks import Ints
from splicewood.layout.theme import HUE_COUNT, SINGLETON_INDEX

# Solution sets are bitsets of this size. Higher indices wrap around, which can only overestimate colour conflicts.
_BITSET_SIZE = 1024


class ColourAssigner:
    """Lazy greedy assignment of palette indices to trees, in solution order.

    A tree takes the hue first assigned to most of its transcripts, so gaining or losing a leaf preserves its colour. If
    a tree of that hue shares a gene with it in any solution, it takes the hue with the fewest conflicts instead.
    """

    def __init__(self, result: ForestSet, transcript_genes: Ints):
        self._trees, self._transcript_genes = result.trees, transcript_genes
        self._solution_bitsets, self._first_solution = _compute_memberships(result)
        leaf_counts = np.array([len(tree.leaves) for tree in result.trees])
        order = np.lexsort((-leaf_counts, self._first_solution))
        self._pending_trees = order[leaf_counts[order] > 1][::-1].tolist()
        self._occupied = np.zeros((self._solution_bitsets.shape[1], len(result.family.tree), HUE_COUNT), np.uint64)
        self._usage_counts = np.zeros(HUE_COUNT)
        self._first_hue = np.full(len(transcript_genes), SINGLETON_INDEX)
        self._colour_indices = np.full(len(result.trees), SINGLETON_INDEX)
        self._lock = threading.Lock()  # an export may run concurrently with the window

    def assign_colours(self, solution: int) -> Ints:
        """Return the palette index of each tree, after colouring the trees of all solutions up to `solution`."""
        with self._lock:
            while self._pending_trees and self._first_solution[self._pending_trees[-1]] <= solution:
                self._assign_colour(self._pending_trees.pop())
        return self._colour_indices

    def _assign_colour(self, tree: int) -> None:
        leaves, occupied, first_hue = self._trees[tree].leaves, self._occupied, self._first_hue
        word_indices = np.flatnonzero(self._solution_bitsets[tree])[:, None]
        solutions, genes = (
            self._solution_bitsets[tree, word_indices],
            np.r_[self._transcript_genes[leaves], self._trees[tree].root],
        )
        hue_counts = np.bincount(first_hue[leaves], minlength=HUE_COUNT + 1)[:HUE_COUNT]
        hue = int(hue_counts.argmax())
        if not hue_counts[hue] or (occupied[word_indices, genes, hue] & solutions).any():
            conflict_counts = (occupied[word_indices, genes] & solutions[..., None]).any(axis=0).sum(axis=0)
            hue = int(np.lexsort((self._usage_counts, -hue_counts, conflict_counts))[0])
            self._usage_counts[hue] += len(leaves)
        self._colour_indices[tree] = hue
        occupied[word_indices, genes, hue] |= solutions
        first_hue[leaves[first_hue[leaves] == SINGLETON_INDEX]] = hue


def _compute_memberships(result: ForestSet) -> tuple[NDArray[np.uint64], Ints]:
    """Return, for each tree, the bitset of the solutions that contain it and the index of the first."""
    solution_count = len(result.solutions)
    solution_bitsets = np.zeros((len(result.trees), -(-min(solution_count, _BITSET_SIZE) // 64)), np.uint64)
    first_solution = np.zeros(len(result.trees), np.intp)
    for rank in reversed(range(solution_count)):
        trees = np.fromiter(result.solutions[rank].trees, np.intp)
        solution_bitsets[trees, rank % _BITSET_SIZE // 64] |= np.uint64(1 << rank % 64)
        first_solution[trees] = rank
    return solution_bitsets, first_solution
