"""The directed hypergraph whose edges are the columns of the master problem.

A gene's children are joined one at a time; a *step* is one such join, indexed by the child that it adds. A *state*
represents all subtrees that leave a step with the same Sankoff profile. An *edge* takes one subtree from each of up to
two transcripts or states, and passes their union to a state of its step, or terminates the tree. Each transcript
supplies one unit of flow and states conserve it, so an integral flow is a forest.
"""

import numpy as np

from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

from splicewood.pyx.hash_table cimport intern_key, pack_pair, reset_table


cdef class Network:
    """A growing hypergraph, initialised with one singleton-tree edge for each transcript."""

    def __init__(self, Encoding encoding):
        self.encoding = encoding
        self.row_count = encoding.transcript_count + encoding.link_count
        self.row_steps.assign(self.row_count, NONE)
        self.profiles.resize(encoding.gene_count)
        self.step_rows.resize(encoding.gene_count)
        reset_table(&self.edge_keys, 2)
        cdef int transcript
        for transcript in range(encoding.transcript_count):
            self.add_edge(Edge(transcript, NONE, NONE, NONE, NONE, 0, 0))

    def __len__(self):
        return self.edge_list.size()

    def get_edges(self, size_t first=0):
        """Return the (edges, 7) table of `Edge` fields, from index `first` on."""
        table = np.empty((self.edge_list.size() - first, sizeof(Edge) // sizeof(int32_t)), np.int32)
        cdef int32_t[:, ::1] view = table
        if view.shape[0]:
            memcpy(&view[0, 0], &self.edge_list[first], view.shape[0] * sizeof(Edge))
        return table

    def get_steps(self):
        """Return the step of each row, or -1 if it is not a state. Steps are a topological order of the edges."""
        return np.array(<int[:self.row_count]>self.row_steps.data(), np.int32)

    cdef int add_state(self, int step, const void* profile, int width) except -1 nogil:
        if self.step_rows[step].empty():
            reset_table(&self.profiles[step], width)
        cdef size_t index = intern_key(&self.profiles[step], <const uint64_t*>profile)
        if index == self.step_rows[step].size():
            self.step_rows[step].push_back(self.row_count)
            self.row_steps.push_back(step)
            self.row_count += 1
        return self.step_rows[step][index]

    cdef int add_edge(self, Edge edge) except -1 nogil:
        cdef uint64_t[2] key = [pack_pair(edge.left, edge.right), pack_pair(edge.out, 0)]
        if <size_t>intern_key(&self.edge_keys, key) == self.edge_list.size():
            self.edge_list.push_back(edge)
        return 0
