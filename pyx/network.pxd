from libcpp.vector cimport vector

from splicewood.pyx.encoding cimport Encoding
from splicewood.pyx.hash_table cimport KeyTable

cdef enum:
    NONE = -1  # a missing index
    ROW_FIELD_COUNT = 5  # the first five fields of an Edge are row indices
    OUT = 2  # the row field whose coefficient is -1

cdef struct Edge:  # the columns of Network.get_edges, named in core/parsimony/exact/edges.py
    int left  # the row that supplies the left subtree, or NONE
    int right  # the row that supplies the right subtree, or NONE
    int out  # the row that receives the joined subtree; NONE terminates the tree, at the cost of a birth
    int left_link  # the link row that the left subtree satisfies, or NONE
    int right_link  # the link row that the right subtree satisfies, or NONE
    int deaths  # per unit of flow
    int changes  # per unit of flow


cdef class Network:
    cdef readonly Encoding encoding  # the family
    cdef readonly int row_count  # transcripts, then links, then states
    cdef vector[int] row_steps  # (rows,) the step of each state, or NONE
    cdef vector[KeyTable] profiles  # (genes, states) by step: the profile of each state
    cdef vector[vector[int]] step_rows  # (genes, states) by step: the row of each state
    cdef vector[Edge] edge_list  # (edges,) in insertion order
    cdef KeyTable edge_keys  # (edges, 2) left, right and out, for deduplication

    cdef int add_state(self, int step, const void* profile, int width) except -1 nogil
    cdef int add_edge(self, Edge edge) except -1 nogil
