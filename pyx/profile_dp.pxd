from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from splicewood.pyx.cancellation cimport CancelToken
from splicewood.pyx.encoding cimport Encoding
from splicewood.pyx.hash_table cimport KeyTable, get_key
from splicewood.pyx.network cimport Edge, Network
from splicewood.pyx.sankoff cimport ProfileShape, count_excess_changes

cdef struct Candidate:
    Edge edge  # `left` and `right` are label indices, and `out` is a profile index of the step
    double value  # the reduced cost of the subtree, or of the tree that it terminates

cdef struct Label:  # the best subtree found for one profile
    double value  # reduced cost
    size_t profile  # offset into ProfileDP.words
    int step  # the step that created it; NONE at a leaf
    int width  # words in the profile
    int row  # NONE until it is added to the network
    int leaf_changes  # changes on a leaf's branch, charged to the edge that consumes the leaf
    Edge origin  # the edge that created it, in label indices

cdef struct LabelRange:  # labels in ascending order of value
    int first  # inclusive
    int end  # exclusive

ctypedef pair[double, int] ValueIndex


cdef class ProfileDP:
    cdef Encoding encoding  # the family
    cdef readonly Network network  # receives the committed states and edges
    cdef object job  # owns the flag that `token` points to
    cdef CancelToken token  # polled between steps and within large ones
    cdef ProfileShape shape  # of one state set
    cdef double birth  # cost per birth
    cdef double death  # cost per death
    cdef double change  # cost per exon change
    cdef double margin  # candidates may exceed by this much the value at which a death dominates them
    cdef int max_partners  # if not 0, a large step joins each left label with only this many, of lowest value
    cdef const double[::1] duals  # (rows,) dual values of the master problem
    cdef readonly bint finished  # False after cancellation, a timeout or the memory limit

    cdef vector[Label] labels  # (labels,) of all steps so far
    cdef vector[uint64_t] words  # (sum of label widths,) the labels' profiles
    cdef vector[LabelRange] label_ranges  # (genes,) the labels at the top of each gene's branch
    # (genes,) upper bound on the link duals that a subtree above the gene can collect
    cdef vector[double] max_link_duals

    # The current step
    cdef int gene  # whose children are joined
    cdef int step  # the child that is added
    cdef int levels  # state sets per profile
    cdef int width  # words per profile; unless `is_last_step`, the final word is the `needs_join` flag
    cdef bint is_last_step  # whether the step adds the gene's last child
    cdef double max_value  # candidates above this value are pruned
    cdef KeyTable profiles  # (profiles, width) of the candidates
    cdef vector[Candidate] candidates  # (candidates,) in order of generation
    cdef vector[int] best_candidate  # (profiles,) set by rank_profiles
    cdef vector[ValueIndex] ranking  # (profiles,) in ascending order of their best candidate's value
    cdef vector[uint64_t] scratch  # (width,) the profile under construction
    cdef vector[uint64_t] empty_profile  # (shape.size,) zeros, the profile of a missing subtree

    cdef int run_pass(self) except -1 nogil
    cdef int start_step(self) except -1 nogil
    cdef int select_labels(self) except -1 nogil
    cdef int rank_profiles(self, int first) except -1 nogil
    cdef int add_label(self, int profile, double value, int row, Edge origin) except -1 nogil
    cdef int commit_label(self, int label) except -1 nogil
    cdef int commit_edge(self, Edge edge, int out_row) except -1 nogil

    cdef int _bound_link_duals(self) except -1 nogil
    cdef double _get_link_dual(self, int gene) noexcept nogil
    cdef int _add_leaf_labels(self) except -1 nogil
    cdef int _generate_candidates(self, LabelRange left, int position) except -1 nogil
    cdef int _select_partners(self, int label, LabelRange right, vector[ValueIndex]& partners) except -1 nogil
    cdef int _add_candidate(self, Edge edge, double value, bint needs_join) except -1 nogil


cdef inline double compute_dominance_gap(ProfileDP dp, int profile, int other) noexcept nogil:
    """Return an upper bound on the extra cost of using `profile` in any tree that uses `other`."""
    cdef const uint64_t* words = get_key(&dp.profiles, profile)
    cdef const uint64_t* other_words = get_key(&dp.profiles, other)
    if not dp.is_last_step and words[dp.width - 1] > other_words[dp.width - 1]:
        return INFINITY
    return dp.change * count_excess_changes(dp.shape, dp.levels, words, other_words)
