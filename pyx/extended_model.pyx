"""Kernels of the extended model, in which every transcript has a source in the parent gene.

A transcript is a one-hot bit vector over the states of the variable exons, so each change flips two bits.
"""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libcpp.vector cimport vector

from splicewood.pyx.cancellation cimport CancelToken, make_cancel_token, should_stop
from splicewood.pyx.network cimport NONE
from splicewood.pyx.sankoff cimport popcount

cdef double FLOW_TOLERANCE = 1e-7  # smaller flows are treated as zero


cdef inline int _count_changes(const uint64_t* first, const uint64_t* second, int words) noexcept nogil:
    cdef int word, bits = 0
    for word in range(words):
        bits += popcount(first[word] ^ second[word])
    return bits // 2


def compute_distances(const uint64_t[:, ::1] sources, const uint64_t[:, ::1] children):
    """Return the (sources, children) matrix of exon change counts."""
    result = np.empty((sources.shape[0], children.shape[0]), np.int32)
    cdef int32_t[:, ::1] changes = result
    cdef Py_ssize_t source, child
    with nogil:
        for source in range(sources.shape[0]):
            for child in range(children.shape[0]):
                changes[source, child] = _count_changes(&sources[source, 0], &children[child, 0], sources.shape[1])
    return result


def compute_profits(const uint64_t[:, ::1] sources, const uint64_t[:, ::1] children, const double[::1] values,
                    double change,
                    job):
    """Return (2, sources): each source's sum of positive profits, and its maximum profit.

    A profit is a child's value minus the cost of its changes. `values` must be in descending order. The result is
    undefined if `job` is cancelled or times out.
    """
    result = np.empty((2, sources.shape[0]))
    cdef double[:, ::1] profits = result
    cdef CancelToken token = make_cancel_token(job)
    cdef Py_ssize_t source, child
    cdef double total, best, profit
    with nogil:
        for source in range(sources.shape[0]):
            if source % 256 == 0 and should_stop(&token):
                break
            total, best = 0, -INFINITY
            for child in range(children.shape[0]):
                if values[child] <= min(best, 0):
                    break
                profit = values[child] - change * _count_changes(&sources[source, 0], &children[child, 0],
                                                                 sources.shape[1])
                total += max(profit, 0)
                best = max(best, profit)
            profits[0, source], profits[1, source] = total, best
    return result


def find_violated_cuts(const int32_t[::1] tails, const int32_t[::1] heads, const double[::1] capacities, int node_count,
                       const int32_t[::1] leaves, double min_flow, size_t max_cuts):
    """Return (cuts, nodes) masks: the minimal minimum cut of up to `max_cuts` leaves with maximum flow < `min_flow`.

    Uses shortest augmenting paths (Edmonds & Karp 1972). Arcs whose tail is NONE leave the source.
    """
    cdef vector[vector[int]] in_arcs = vector[vector[int]](node_count), out_arcs = in_arcs
    cdef vector[double] flow = vector[double](tails.shape[0], 0)
    # the arc to the BFS parent, complemented if it is a reverse arc
    cdef vector[int] parent_arcs = vector[int](node_count)
    cdef vector[int] queue, path_arcs
    cdef vector[uint8_t] visited = vector[uint8_t](node_count, False)
    cdef int arc, leaf, node, source_arc
    cdef double total_flow, bottleneck
    cdef size_t position
    for arc in range(tails.shape[0]):
        in_arcs[heads[arc]].push_back(arc)
        if tails[arc] != NONE:
            out_arcs[tails[arc]].push_back(arc)
    cuts = []
    for leaf in leaves:
        total_flow = 0
        while total_flow < min_flow:
            for node in queue:
                visited[node] = False
            queue.assign(1, leaf)
            visited[leaf], position, source_arc = True, 0, NONE
            while position < queue.size() and source_arc == NONE:
                for arc in in_arcs[queue[position]]:
                    if capacities[arc] - flow[arc] > FLOW_TOLERANCE:
                        if tails[arc] == NONE:
                            source_arc = arc
                        elif not visited[tails[arc]]:
                            visited[tails[arc]], parent_arcs[tails[arc]] = True, arc
                            queue.push_back(tails[arc])
                for arc in out_arcs[queue[position]]:
                    if flow[arc] > FLOW_TOLERANCE and not visited[heads[arc]]:
                        visited[heads[arc]], parent_arcs[heads[arc]] = True, ~arc
                        queue.push_back(heads[arc])
                position += 1
            if source_arc == NONE:
                cuts.append(np.array(<uint8_t[:node_count]>visited.data(), bool))
                break
            position, arc, bottleneck = path_arcs.size(), source_arc, 1
            while True:
                path_arcs.push_back(arc)
                bottleneck = min(bottleneck, capacities[arc] - flow[arc] if arc >= 0 else flow[~arc])
                node = heads[arc] if arc >= 0 else tails[~arc]
                if node == leaf:
                    break
                arc = parent_arcs[node]
            while position < path_arcs.size():
                arc = path_arcs[position]
                flow[max(arc, ~arc)] += bottleneck if arc >= 0 else -bottleneck
                position += 1
            total_flow += bottleneck
        for arc in path_arcs:
            flow[max(arc, ~arc)] = 0
        path_arcs.clear()
        if <size_t>len(cuts) == max_cuts:
            break
    return np.array(cuts, bool).reshape(-1, node_count)
