"""The assignment problem of filling a stage's groups from one state of each child.

Each *row* selects one *option*. Every group is filled exactly, and each transcript of the right child is used at most
once.
"""

from libc.limits cimport INT_MAX
from libcpp.algorithm cimport nth_element, sort
from libcpp.vector cimport vector

from splicewood.pyx.network cimport NONE
from splicewood.pyx.topology_guide cimport Stage

cdef struct Option:
    int changes  # the cost, after reduction
    int group  # indices past the stage's groups are the left child's, for transcripts that are not inherited
    int right  # a slot of the right child's state, or NONE

cdef struct Row:
    int left  # a slot of the left child's state, or NONE
    int begin  # offset of its first option
    int end  # one past its last option

cdef struct Matching:
    vector[Row] rows  # (rows,) in search order
    vector[Option] options  # (options,) row by row
    vector[int] capacities  # (groups,) unfilled slots
    vector[char] is_used  # (right slots,) whether each is matched
    vector[int] minima  # scratch: by row, slot or group


cdef inline int set_skip_costs(Matching* matching, int first_row, int inherited_count, int group) except -1 nogil:
    """Set the last option of each row from `first_row` on to a skip; `inherited_count` of them must not skip.

    Skipping is free, but is given the cost of the most expensive required row so that row minima are a tight bound.
    Return the total added cost, which the caller subtracts.
    """
    cdef int row, offset, minimum, skip_cost
    matching.minima.clear()
    for row in range(first_row, <int>matching.rows.size()):
        minimum = INT_MAX
        for offset in range(matching.rows[row].begin, matching.rows[row].end - 1):
            minimum = min(minimum, matching.options[offset].changes)
        matching.minima.push_back(minimum)
    nth_element(matching.minima.begin(), matching.minima.begin() + inherited_count - 1, matching.minima.end())
    skip_cost = matching.minima[inherited_count - 1]
    for row in range(first_row, <int>matching.rows.size()):
        matching.options[matching.rows[row].end - 1] = Option(skip_cost, group, NONE)
    return skip_cost * matching.capacities[group]


cdef inline int reduce_options(Matching* matching, Stage* right) except -1 nogil:
    """Subtract the minimum of each row, group and required slot, as in the Hungarian method. Return the total."""
    cdef int reduction = 0, row, offset, minimum, group, slot, option_count = matching.options.size()
    cdef Option* option = matching.options.data()
    for row in range(<int>matching.rows.size()):
        minimum = INT_MAX
        for offset in range(matching.rows[row].begin, matching.rows[row].end):
            minimum = min(minimum, option[offset].changes)
        for offset in range(matching.rows[row].begin, matching.rows[row].end):
            option[offset].changes -= minimum
        reduction += minimum

    matching.minima.assign(right.trees.size() + 1, 0)
    cdef int* slot_minima = matching.minima.data() + 1  # offset so that NONE is a valid index
    for group in range(<int>right.groups.size()):
        if right.groups[group].inherited_count == right.groups[group].size:
            for slot in range(right.groups[group].start, right.groups[group].start + right.groups[group].size):
                slot_minima[slot] = INT_MAX
    for offset in range(option_count):
        slot_minima[option[offset].right] = min(slot_minima[option[offset].right], option[offset].changes)
    for offset in range(option_count):
        option[offset].changes -= slot_minima[option[offset].right]
    for minimum in matching.minima:
        reduction += minimum

    matching.minima.assign(matching.capacities.size(), INT_MAX)
    for offset in range(option_count):
        matching.minima[option[offset].group] = min(matching.minima[option[offset].group], option[offset].changes)
    for offset in range(option_count):
        option[offset].changes -= matching.minima[option[offset].group]
    for group in range(<int>matching.capacities.size()):
        reduction += matching.minima[group] * matching.capacities[group]
    return reduction


cdef inline bint _is_cheaper(const Option& first, const Option& other) noexcept nogil:
    if first.changes != other.changes:
        return first.changes < other.changes
    return first.group < other.group if first.group != other.group else first.right < other.right


cdef inline int sort_options(Matching* matching) except -1 nogil:
    cdef Row row
    for row in matching.rows:
        sort(matching.options.begin() + row.begin, matching.options.begin() + row.end, _is_cheaper)
    return 0
