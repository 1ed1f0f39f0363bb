from libc.stdint cimport int64_t, uint64_t
from libcpp.vector cimport vector

from splicewood.pyx.cancellation cimport CancelToken
from splicewood.pyx.encoding cimport Encoding
from splicewood.pyx.hash_table cimport KeyTable
from splicewood.pyx.topology_guide cimport Guide, Stage
from splicewood.pyx.topology_matching cimport Matching

cdef enum:
    UNBOUNDED = 1 << 29  # exceeds the change count of any forest

cdef struct SearchLimits:
    int max_changes  # assignments with more changes are pruned
    const int* suffix_bounds  # (transcripts + 1,) lower bound on the changes from each transcript on; or NULL
    bint exhaustive  # key states by their profiles, which is exact, instead of their pointers
    int max_ties  # maximum number of optimal assignments to retain
    int64_t max_work  # work units per stage

cdef struct State:
    int changes  # the minimum found
    int derivation  # the most recent derivation with that many changes
    int derivation_count  # length of that linked list

cdef struct Derivation:
    int left  # the state of the left child
    int right  # the state of the right child
    int previous  # the previous derivation of the same state, or NONE

cdef struct Slot:  # one ancestral transcript of a state
    int profile  # an index into Assignment.profiles
    int left  # a slot of the left child's state, or NONE
    int right  # a slot of the right child's state, or NONE

cdef struct Table:  # the states of one stage
    KeyTable keys  # (states, slots) profiles or pointers
    vector[State] states  # (states,) in insertion order
    vector[uint64_t] order  # (states,) packed changes and index, in ascending order
    vector[Derivation] derivations  # (derivations,) of all states
    vector[Slot] slots  # (derivations, slots)


cdef class Assignment:
    cdef readonly int changes  # of the best assignment found, or UNBOUNDED
    cdef readonly int discarded_bound  # lower bound on the changes of discarded assignments within `max_changes`

    cdef Encoding encoding  # the family
    cdef object job  # owns the flag that `token` points to
    cdef CancelToken token  # polled every POLL_INTERVAL work units
    cdef Guide guide  # of the current topology
    cdef vector[Table] tables  # (stages,)
    cdef int levels  # state sets per profile
    cdef bint has_no_exons  # if so, all assignments tie
    cdef KeyTable profiles  # (profiles, 1 + levels * size) the branch's changes, then the lifted profile
    cdef vector[uint64_t] scratch  # (1 + 2 * levels * size,) a key of `profiles`, then a joined profile
    cdef vector[uint64_t] key  # (slots,) of the state being added

    cdef SearchLimits limits  # of the current run
    cdef Stage* stage  # the current stage, which the fields below describe
    cdef Table* table  # its states
    cdef int outside_bound  # lower bound on the changes in the rest of the gene tree
    cdef int limit  # maximum changes of a state
    cdef int64_t work_units  # work units spent
    cdef int64_t next_poll  # the value of `work_units` at which limits are next checked
    cdef int64_t stored_bytes  # memory in `tables`, over all stages
    cdef bint is_truncated  # a limit was reached
    cdef Matching matching  # for the pair of states in `derivation`
    cdef Derivation derivation  # the current pair of child states
    cdef vector[Slot] selected  # (slots,) the partial matching
    cdef vector[Slot] canonical  # (slots,) a complete matching, in canonical order

    cdef int run(self, const int* topology, SearchLimits limits) except -1 nogil
    cdef int trace_forests(self, vector[int]* forests, int max_forests) except -1 nogil
    cdef int _fill_leaf(self) except -1 nogil
    cdef int _fill_ancestor(self) except -1 nogil
    cdef int _list_options(self) except -1 nogil
    cdef int _enumerate_matchings(self, int row_index, int first, int changes) except -1 nogil
    cdef int _add_derivation(self, int changes) except -1 nogil
    cdef int _compute_profile(self, Slot slot) except -1 nogil
    cdef int _intern_profile(self, const uint64_t* profile) except -1 nogil
    cdef const uint64_t* _get_profile(self, int stage, int state, int slot) noexcept nogil
    cdef bint _should_truncate(self) noexcept nogil
