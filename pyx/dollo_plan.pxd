from libc.stdint cimport int32_t, uint8_t
from libcpp.vector cimport vector

cdef struct Pair:  # an entry: one distinct pattern of a clade, as the entries of its two subtrees
    int32_t left  # the subtree with a live cell, if only one has any
    int32_t right

cdef struct Step:  # a clade and its parent branch; its entries run from `first` to `end`
    int32_t branch  # the node, or the number of nodes for a part of a polytomy
    int32_t first  # from this entry, both subtrees have a live cell
    int32_t one_live
    int32_t none_live
    int32_t end


cdef class Plan:
    cdef int nodes
    cdef int symbols  # the first entries represent the symbols; the next is a wildcard cell
    cdef vector[Step] steps  # children before parents
    cdef vector[Pair] pairs  # (entries)
    cdef vector[uint8_t] live  # (entries): whether the pattern has a live cell
    cdef vector[int32_t] roots  # (rows): the entry of the whole pattern
    cdef vector[double] counts  # (rows)

    cdef int join_clades(self, int branch, vector[int32_t]& left, const vector[int32_t]& right) except -1
