"""Decomposition of integral flows into forests.

Subtrees that pass through the same state can be permuted among its outgoing edges, so one flow represents
prod(state flow!) / prod(edge flow!) forests of equal cost.
"""

import numpy as np

from libc.stdint cimport int32_t, uint64_t
from libcpp.algorithm cimport next_permutation
from libcpp.vector cimport vector

from splicewood.pyx.network cimport NONE, Edge
from splicewood.pyx.rng cimport draw_integer


cdef class FlowDecomposition:
    """Forests are arrays of the first transcript of each transcript's tree. `edges` must be in topological order."""

    cdef const int32_t[:, ::1] edge_table
    cdef int transcript_count, row_count
    cdef vector[Edge] unit_edges  # one copy per unit of flow; `left` and `right` are slot indices
    cdef vector[int] first_slot  # (rows + 1,) a row has one slot per unit of flow through it
    cdef vector[int] permutation  # (slots,) the slot of a row's nth subtree; equal entries fill consecutive slots
    cdef vector[int] shared_rows  # rows with more than one slot
    cdef vector[int] next_slot  # (rows + 1,) the next free slot
    cdef vector[int] run_lengths  # (slots,) subtrees assigned so far to the run of slots that starts here
    cdef vector[int] slot_subtrees  # (slots,) the first transcript of the subtree in each slot

    def __init__(self, const int32_t[:, ::1] edges, int transcript_count, int row_count):
        self.edge_table, self.transcript_count, self.row_count = edges, transcript_count, row_count

    def enumerate_forests(self, const int32_t[:, ::1] flows, size_t forest_count):
        """Return (forest_count, transcripts): all forests of `flows`. Raise ValueError if their number differs."""
        forests = np.empty((forest_count, self.transcript_count), np.int32)
        cdef int32_t[:, ::1] out = forests
        cdef size_t written = 0
        cdef Py_ssize_t flow
        cdef bint has_next
        with nogil:
            for flow in range(flows.shape[0]):
                self._load_flow(&flows[flow, 0])
                has_next = True
                while has_next:
                    if written < forest_count:
                        self._write_forest(&out[written, 0])
                    written += 1
                    has_next = self._advance_permutation()
        if written != forest_count:
            raise ValueError(f"flows represent {written} forests, but forest_count is {forest_count}")
        return forests

    def sample_forests(self, const int32_t[:, ::1] flows, uint64_t seed):
        """Return (flows, transcripts): one uniformly sampled forest for each flow."""
        forests = np.empty((flows.shape[0], self.transcript_count), np.int32)
        cdef int32_t[:, ::1] out = forests
        cdef Py_ssize_t flow
        cdef int row, slot, other
        with nogil:
            for flow in range(flows.shape[0]):
                self._load_flow(&flows[flow, 0])
                for row in self.shared_rows:
                    for slot in range(self.first_slot[row] + 1, self.first_slot[row + 1]):
                        other = slot - draw_integer(&seed, slot - self.first_slot[row] + 1)
                        self.permutation[slot], self.permutation[other] = (
                            self.permutation[other], self.permutation[slot]
                        )
                self._write_forest(&out[flow, 0])
        return forests

    cdef int _load_flow(self, const int32_t* flow) except -1 nogil:
        cdef const Edge* edges = <const Edge*>&self.edge_table[0, 0]
        cdef int index, row, copy, left, right
        cdef Edge edge
        self.first_slot.assign(self.row_count + 1, 0)
        for index in range(self.edge_table.shape[0]):
            if edges[index].out != NONE:
                self.first_slot[edges[index].out + 1] += flow[index]
        self.shared_rows.clear()
        for row in range(self.row_count):
            if self.first_slot[row + 1] > 1:
                self.shared_rows.push_back(row)
            self.first_slot[row + 1] += self.first_slot[row] + (row < self.transcript_count)
        self.permutation.resize(self.first_slot[self.row_count])
        self.next_slot = self.first_slot
        self.unit_edges.clear()
        for index in range(self.edge_table.shape[0]):
            if not flow[index]:
                continue
            edge = edges[index]
            left, right = (edge.left, edge.right) if edge.left != NONE else (edge.right, <int>NONE)
            for copy in range(flow[index]):
                # Copies of an edge are interchangeable, so only one of its two inputs is permuted.
                edge.left, edge.right = self.next_slot[left], NONE
                self.permutation[edge.left] = edge.left - copy
                self.next_slot[left] += 1
                if right != NONE:
                    edge.right = self.next_slot[right]
                    self.permutation[edge.right] = edge.right
                    self.next_slot[right] += 1
                self.unit_edges.push_back(edge)
        return 0

    cdef bint _advance_permutation(self) noexcept nogil:
        cdef int row
        for row in self.shared_rows:
            if next_permutation(self.permutation.begin() + self.first_slot[row],
                                self.permutation.begin() + self.first_slot[row + 1]):
                return True
        return False

    cdef int _write_forest(self, int32_t* representatives) except -1 nogil:
        cdef int transcript, first, second, slot
        cdef Edge edge
        self.next_slot = self.first_slot
        self.run_lengths.assign(self.permutation.size(), 0)
        self.slot_subtrees.resize(self.permutation.size())
        for transcript in range(self.transcript_count):
            representatives[transcript] = self.slot_subtrees[transcript] = transcript
        for edge in self.unit_edges:
            first = self.slot_subtrees[edge.left]
            if edge.right != NONE:
                first, second = min(first, self.slot_subtrees[edge.right]), max(first, self.slot_subtrees[edge.right])
                representatives[second] = first
            if edge.out != NONE:
                slot = self.permutation[self.next_slot[edge.out]]
                self.next_slot[edge.out] += 1
                self.slot_subtrees[slot + self.run_lengths[slot]] = first
                self.run_lengths[slot] += 1
        for transcript in range(self.transcript_count):
            representatives[transcript] = representatives[representatives[transcript]]
        return 0
