"""Summary statistics of matrices that are simulated for a posterior predictive check, without storing them."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libcpp.algorithm cimport upper_bound
from libcpp.vector cimport vector

from splicewood.pyx.dollo_branches cimport Branches
from splicewood.pyx.dollo_numbers cimport make_extended, to_double
from splicewood.pyx.dollo_random cimport draw_uniform

cdef enum:
    MAX_ATTEMPTS = 200  # per recorded character, on average


def tally_replicates(
    Branches branches,
    const int32_t[::1] parents,
    const uint8_t[:, ::1] cells,
    const int64_t[::1] counts,
    const uint8_t[:, ::1] detectable,
    int min_tips,
    int required_leaf,
    bint is_variable_only,
    const uint64_t[::1] leaf_keys,
    const uint64_t[::1] pattern_keys,
    uint64_t seed,
):
    """Simulate `counts` recorded characters for each row of `cells` at each point, and hide what that row hides.

    Return (points, leaves + patterns): the characters detected in each leaf, and those whose sum of `leaf_keys` over
    such leaves is each of `pattern_keys`. Return None if too few are recorded. `detectable` is (symbols, 1 + K):
    whether a symbol detects absence, and each live state. `required_leaf` is -1 if the rule names no taxon.
    """
    cdef int k = branches.states, node_count = branches.nodes, leaf_count = cells.shape[1]
    cdef int node, category, leaf = 0, i, j, state, birth_node, known_count, known_live_count, detected_count
    cdef bint has_required_leaf
    cdef Py_ssize_t point, row, index
    cdef size_t offset
    cdef int64_t remaining, attempts_left
    cdef uint64_t key
    cdef double total, unit
    cdef vector[int] sizes = vector[int](node_count, 1), leaf_indices = vector[int](node_count)
    cdef vector[int] states = vector[int](node_count), detected = vector[int](node_count)
    cdef vector[double] cumulative_births, cumulative_survival
    for node in range(node_count):
        if parents.shape[0] != node_count or not (node == node_count - 1 or node < parents[node] < node_count):
            raise ValueError("parents must be the tree of branches, in postorder")
        leaf_indices[node] = leaf if sizes[node] == 1 else -1
        leaf += sizes[node] == 1
        if node < node_count - 1:
            sizes[parents[node]] += sizes[node]
    if (leaf, leaf_keys.shape[0], counts.shape[0], detectable.shape[1]) != (
        leaf_count, leaf_count, cells.shape[0], k + 1
    ) or np.max(cells) >= detectable.shape[0]:
        raise ValueError("the array shapes must match parents and branches")
    cdef int64_t[:, ::1] tallies = np.zeros((len(branches.all_deaths), leaf_count + len(pattern_keys)), np.int64)
    attempts_left = MAX_ATTEMPTS * (np.sum(counts) * tallies.shape[0] + 1000)
    with nogil:
        for point in range(tallies.shape[0]):
            branches.compute_tables(point)
            cumulative_births.clear()
            cumulative_survival.clear()
            for category in range(branches.categories):
                for node in range(node_count):
                    offset = category * (node_count + 1) + node
                    unit, offset = to_double(make_extended(1, branches.scales[offset])), offset * branches.stride
                    for i in range(k):
                        total = cumulative_births.back() if cumulative_births.size() else 0
                        cumulative_births.push_back(total + branches.table[offset + k * k + k + i])
                        total = 0
                        for j in range(k):
                            total += unit * branches.table[offset + i * k + j]
                            cumulative_survival.push_back(total)
            for row in range(cells.shape[0]):
                remaining, known_count = counts[row], 0
                for leaf in range(leaf_count if is_variable_only else 0):
                    known_count += detectable[cells[row, leaf], 0]
                while remaining and attempts_left:
                    attempts_left -= 1
                    total = draw_uniform(&seed) * cumulative_births.back()
                    index = (
                        upper_bound(cumulative_births.begin(), cumulative_births.end() - 1, total)
                        - cumulative_births.begin()
                    )
                    category, birth_node = index // k // node_count, index // k % node_count
                    node, state, detected_count, known_live_count = birth_node, index % k, 0, 0
                    has_required_leaf, key = required_leaf < 0, 0
                    while node > birth_node - sizes[birth_node]:
                        if node != birth_node:
                            offset = (<size_t>(category * node_count + node) * k + states[parents[node]]) * k
                            total, state = draw_uniform(&seed), 0
                            for j in range(k):
                                state += total >= cumulative_survival[offset + j]
                        if state == k:
                            node -= sizes[node]
                            continue
                        states[node], leaf = state, leaf_indices[node]
                        node -= 1
                        if leaf >= 0 and detectable[cells[row, leaf], 1 + state]:
                            detected[detected_count] = leaf
                            detected_count += 1
                            known_live_count += detectable[cells[row, leaf], 0]
                            has_required_leaf |= leaf == required_leaf
                            key += leaf_keys[leaf]
                    if detected_count < min_tips or not has_required_leaf or (
                        is_variable_only and known_live_count == known_count
                    ):
                        continue
                    remaining -= 1
                    for i in range(detected_count):
                        tallies[point, detected[i]] += 1
                    for index in range(pattern_keys.shape[0]):
                        tallies[point, leaf_count + index] += key == pattern_keys[index]
    return np.asarray(tallies) if attempts_left else None
