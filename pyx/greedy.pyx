"""A greedy matching heuristic in postorder, which gives the initial incumbent and the initial columns."""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

from splicewood.pyx.hash_table cimport get_key
from splicewood.pyx.network cimport NONE, Edge, Network
from splicewood.pyx.profile_dp cimport ProfileDP, ValueIndex

cdef enum:
    MAX_DEATHS = 8  # an unmatched subtree is terminated after this many branches
    MAX_PARTNERS = 64  # bounds the running time on very large genes, since this pass ignores the deadline

cdef struct Subtree:
    int first_leaf
    int deaths  # since its last join
    bint is_matched


cdef class GreedyHeuristic(ProfileDP):
    """Each label is one subtree of the greedy forest. The thresholds affect only the solver's running time."""

    # (transcripts,) union-find parent: an earlier transcript of the same tree, or itself
    cdef int32_t[::1] representatives
    cdef vector[Subtree] subtrees  # (labels,)
    cdef vector[int] profile_rows  # (profiles,) in the current step

    def __init__(self, Network network, costs, job):
        super().__init__(network, costs, np.zeros(network.row_count), job)
        self.margin, self.max_partners = INFINITY, MAX_PARTNERS

    def run(self):
        """Return the first transcript of each transcript's tree. If `finished`, the forest satisfies the link rule."""
        trees = np.arange(self.encoding.transcript_count, dtype=np.int32)
        self.representatives = trees
        cdef int transcript
        with nogil:
            self.run_pass()
            for transcript in range(self.encoding.transcript_count):
                self.representatives[transcript] = self.representatives[self.representatives[transcript]]
        return trees

    cdef int select_labels(self) except -1 nogil:
        cdef int index
        cdef Edge edge
        self.profile_rows.assign(self.profiles.size, NONE)
        for index in range(<int>self.subtrees.size(), <int>self.labels.size()):  # leaves
            self.subtrees.push_back(Subtree(self.labels[index].row, 0, False))
        self._match_subtrees()
        self._propagate_unmatched()
        for index in range(<int>self.candidates.size()):  # low-cost alternative edges among the same states
            edge = self.candidates[index].edge
            if edge.out == NONE:
                if edge.changes == 0:
                    self.commit_edge(edge, NONE)
            elif self.profile_rows[edge.out] != NONE and edge.changes <= 1:
                self.commit_edge(edge, self.profile_rows[edge.out])
        return 0

    cdef int _match_subtrees(self) except -1 nogil:
        cdef vector[ValueIndex] pairs
        cdef ValueIndex entry
        cdef Edge edge
        cdef int index, deaths, first, second
        cdef bint is_linked = False
        for index in range(<int>self.candidates.size()):
            edge = self.candidates[index].edge
            if edge.left != NONE and edge.right != NONE and self._is_final(index):
                deaths = self.subtrees[edge.left].deaths + self.subtrees[edge.right].deaths
                pairs.push_back(ValueIndex(self.change * edge.changes + self.death * deaths, index))
        sort(pairs.begin(), pairs.end())
        for entry in pairs:
            if is_linked and entry.first > self.birth + 2 * self.death:
                break
            edge = self.candidates[entry.second].edge
            if not (self.subtrees[edge.left].is_matched or self.subtrees[edge.right].is_matched):
                is_linked = self.subtrees[edge.left].is_matched = self.subtrees[edge.right].is_matched = True
                first, second = self.subtrees[edge.left].first_leaf, self.subtrees[edge.right].first_leaf
                self.representatives[max(first, second)] = min(first, second)
                self._accept_candidate(entry.second, min(first, second), 0)
        return 0

    cdef int _propagate_unmatched(self) except -1 nogil:
        cdef int index, label, deaths
        cdef Edge edge
        for index in range(<int>self.candidates.size()):
            edge = self.candidates[index].edge
            label = max(edge.left, edge.right)
            if min(edge.left, edge.right) != NONE or self.subtrees[label].is_matched or not self._is_final(index):
                continue
            deaths = self.subtrees[label].deaths + 1
            # A subtree joined among a polytomy's earlier children must continue: only the last step can terminate it.
            if self.is_last_step and self.labels[label].width == self.shape.size and (
                deaths > MAX_DEATHS or self.death * deaths + self.change * edge.changes > 1.5 * self.birth
            ):
                continue
            self.subtrees[label].is_matched = True
            self._accept_candidate(index, self.subtrees[label].first_leaf, deaths)
        return 0

    cdef bint _is_final(self, int candidate) noexcept nogil:
        """Return False for a terminating candidate below the root: the continuing one after it represents both."""
        return self.candidates[candidate].edge.out != NONE or self.gene == self.encoding.gene_count - 1

    cdef int _accept_candidate(self, int candidate, int first_leaf, int deaths) except -1 nogil:
        cdef Edge edge = self.candidates[candidate].edge
        if edge.out == NONE:
            return self.commit_edge(edge, NONE)
        self.profile_rows[edge.out] = self.network.add_state(self.step, get_key(&self.profiles, edge.out), self.width)
        self.add_label(edge.out, 0, self.profile_rows[edge.out], edge)
        self.subtrees.push_back(Subtree(first_leaf, deaths, False))
        self.commit_edge(edge, self.profile_rows[edge.out])
        if candidate and not self._is_final(candidate - 1):
            self.commit_edge(self.candidates[candidate - 1].edge, NONE)
        return 0
