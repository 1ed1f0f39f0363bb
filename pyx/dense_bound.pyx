"""A lower bound from dynamic programming over dense vectors of all ancestral transcripts.

The dual of the set-partitioning LP has one variable per transcript and link, and requires that no tree has a negative
reduced cost. One depth-first pass is a block coordinate ascent on it. In the sum-product semiring, the pass is an
iteration of multi-marginal Sinkhorn scaling on a tree (Haasler et al. 2021). In the min-sum semiring, it ends with
feasible duals, whose sum is the bound.
"""

import numpy as np

from libc.math cimport INFINITY, exp, floor, isfinite, log
from libcpp.vector cimport vector

from splicewood.pyx.cancellation cimport CancelToken, make_cancel_token, should_stop
from splicewood.pyx.encoding cimport Encoding

cdef double MIN_WEIGHT = 1e-100  # stands for 0 in the sum-product semiring, which avoids slow subnormal numbers
cdef double GRID = 1024  # min-sum duals are multiples of 1 / GRID, so that their sums are exact
cdef double OVER_RELAXATION = 0.7  # fraction of a Sinkhorn step that is added to it, up to one temperature

cdef struct SumProduct:
    double temperature

cdef struct MinSum:
    double temperature  # always 0

ctypedef fused Semiring:
    SumProduct
    MinSum

cdef struct AxisMap:  # maps an (outer, child_size, inner) tensor to (outer, parent_size, inner), or back
    size_t outer
    size_t child_size
    size_t parent_size
    size_t inner
    vector[int] changes  # (child_size, parent_size); empty for the Hamming distance over a run of binary axes


cdef class DenseBound:
    """`space` is a `StateSpace`, and `costs` is (birth, death, change)."""

    cdef Encoding encoding
    cdef object job
    cdef CancelToken token
    cdef bint link
    cdef double birth, death, change
    cdef vector[size_t] sizes  # (genes,) numbers of states
    cdef vector[vector[AxisMap]] axis_maps  # (genes, maps) of the branch above each gene, from the child to the parent
    cdef vector[int] branch_changes  # (genes,) changes that do not depend on the states
    cdef vector[size_t] transcript_states  # (transcripts,)
    cdef vector[int] transcript_changes  # (transcripts,) on the leaf's branch, for exons that are not axes
    cdef vector[double] duals  # (transcripts + links,)
    cdef vector[vector[double]] messages  # (genes, parent states) the clade's subtrees, relative to a death
    cdef vector[vector[double]] outsides  # (genes, states) the rest of the trees that pass through the gene's branch
    cdef vector[vector[double]] prefixes  # (genes, states) non-empty sets of subtrees from the children visited so far
    cdef vector[double] scratch

    def __init__(self, Encoding encoding, space, costs, bint link, job):
        self.encoding, self.link, self.job, self.token = encoding, link, job, make_cancel_token(job)
        self.birth, self.death, self.change = costs
        self.sizes, self.branch_changes = space.sizes, space.branch_changes
        self.axis_maps = [[axis_map._asdict() for axis_map in branch] for branch in space.axis_maps]
        self.transcript_states, self.transcript_changes = space.transcript_states, space.transcript_changes
        self.duals.assign(encoding.transcript_count + encoding.link_count, 0)
        self.messages.resize(encoding.gene_count)
        self.outsides.resize(encoding.gene_count)
        self.prefixes.resize(encoding.gene_count)

    def run_sinkhorn(self, double temperature, int pass_count):
        """Continue the Sinkhorn iteration at `temperature`, and return its duals, which may be infeasible."""
        with nogil:
            _run_passes(self, SumProduct(temperature), pass_count)
        return np.array(self.duals)

    def compute_feasible_duals(self, int pass_count=2):
        """Return feasible duals near the Sinkhorn duals, which are left unchanged, or None if the job stops.

        One pass ensures feasibility. It can lower duals, which leaves slack for a second to use.
        """
        cdef vector[double] duals = self.duals
        cdef size_t row
        cdef bint is_finished
        with nogil:
            for row in range(duals.size()):
                self.duals[row] = floor(duals[row] * GRID) / GRID
            is_finished = _run_passes(self, MinSum(0), max(1, pass_count))
            self.duals.swap(duals)
        return np.array(duals) if is_finished else None


cdef inline double _add(Semiring ring, double first, double second) noexcept nogil:
    if Semiring is MinSum:
        return first if first < second else second
    else:
        return first + second


cdef inline double _multiply(Semiring ring, double first, double second) noexcept nogil:
    if Semiring is MinSum:
        return first + second
    else:
        return first * second


cdef inline double _combine(Semiring ring, double first, double second) noexcept nogil:
    """Return the weight of the first, the second, or both."""
    return _add(ring, _add(ring, first, second), _multiply(ring, first, second))


cdef inline double _to_weight(Semiring ring, double cost) noexcept nogil:
    if Semiring is MinSum:
        return cost
    else:
        return exp(-cost / ring.temperature) if cost < 400 * ring.temperature else 0


cdef inline double _to_cost(Semiring ring, double weight) noexcept nogil:
    if Semiring is MinSum:
        return weight
    else:
        return -ring.temperature * log(weight)


cdef inline double _get_zero(Semiring ring) noexcept nogil:
    if Semiring is MinSum:
        return INFINITY
    else:
        return MIN_WEIGHT


cdef int _run_passes(DenseBound bound, Semiring ring, int pass_count) except -1 nogil:
    """Compute the messages, then update every dual `pass_count` times. Return False if the job stops."""
    cdef int root = bound.encoding.gene_count - 1, index
    bound.outsides[root].assign(bound.sizes[root], _to_weight(ring, INFINITY))
    for index in range(pass_count + 1):
        if not _visit_gene(bound, ring, root, index > 0):
            return False
    return True


cdef int _visit_gene(DenseBound bound, Semiring ring, int gene, bint update_duals) except -1 nogil:
    """Recompute the message of `gene`, after updating its clade's duals if requested. Return False if the job stops."""
    if should_stop(&bound.token):
        return False
    bound.messages[gene].assign(bound.sizes[gene], _get_zero(ring))
    if bound.encoding.children[gene].empty():
        _visit_leaf(bound, ring, gene, update_duals)
    elif not _visit_children(bound, ring, gene, update_duals):
        return False
    _cross_branch(bound, ring, gene, bound.messages[gene], True)
    return True


cdef void _visit_leaf(DenseBound bound, Semiring ring, int gene, bint update_duals) noexcept nogil:
    cdef double* message = bound.messages[gene].data()
    cdef double cost, step, weight
    cdef size_t state
    cdef int transcript
    for transcript in range(bound.encoding.first_transcript[gene], bound.encoding.first_transcript[gene + 1]):
        state, cost = bound.transcript_states[transcript], bound.change * bound.transcript_changes[transcript]
        if update_duals:
            weight = _multiply(ring, bound.outsides[gene][state], _to_weight(ring, cost))
            step = _to_cost(ring, _add(ring, weight, _to_weight(ring, bound.birth))) - bound.duals[transcript]
            if isfinite(step):
                bound.duals[transcript] += step + max(-ring.temperature, min(ring.temperature, OVER_RELAXATION * step))
        message[state] = _add(ring, message[state], _to_weight(ring, cost - bound.duals[transcript] - bound.death))


cdef int _visit_children(DenseBound bound, Semiring ring, int gene, bint update_duals) except -1 nogil:
    cdef vector[int]* children = &bound.encoding.children[gene]
    cdef size_t size = bound.sizes[gene], state
    cdef int position, child, sibling_count = children.size() - 1
    cdef double zero = _get_zero(ring), link_weight, weight
    cdef double scale = _to_weight(ring, sibling_count * bound.death + bound.change * bound.branch_changes[gene])
    cdef double* inside = bound.messages[gene].data()
    cdef double* suffix
    cdef const double* message
    if update_duals:  # until a child is visited, its outside vector holds the sets of subtrees from later children
        bound.outsides[children[0][sibling_count]].assign(size, zero)
        for position in range(sibling_count, 0, -1):
            child = children[0][position]
            bound.outsides[children[0][position - 1]] = bound.outsides[child]
            suffix, message = bound.outsides[children[0][position - 1]].data(), bound.messages[child].data()
            link_weight = _get_link_weight(bound, ring, child)
            for state in range(size):
                suffix[state] = _combine(ring, suffix[state], _multiply(ring, message[state], link_weight))
    bound.prefixes[gene].assign(size, zero)
    cdef double* prefix = bound.prefixes[gene].data()
    for child in children[0]:
        if update_duals:
            _compute_outside(bound, ring, child)
        if not _visit_gene(bound, ring, child, update_duals):
            return False
        message, link_weight = bound.messages[child].data(), _get_link_weight(bound, ring, child)
        for state in range(size):
            weight = _multiply(ring, message[state], link_weight)
            inside[state] = _add(
                ring, inside[state], _add(ring, message[state], _multiply(ring, prefix[state], weight)))
            prefix[state] = _combine(ring, prefix[state], weight)
    for state in range(size):
        inside[state] = _add(ring, _multiply(ring, inside[state], scale), zero)
    return True


cdef inline double _get_link_weight(DenseBound bound, Semiring ring, int gene) noexcept nogil:
    cdef int link = bound.encoding.gene_links[gene]
    return _to_weight(ring, -bound.duals[bound.encoding.transcript_count + link] if link >= 0 else 0)


cdef int _compute_outside(DenseBound bound, Semiring ring, int gene) except -1 nogil:
    """Update the link dual of `gene`, and compute its outside vector."""
    cdef int parent = bound.encoding.parents[gene], link = bound.encoding.gene_links[gene]
    cdef size_t size = bound.sizes[parent], state
    cdef double sibling_deaths = bound.death * (bound.encoding.children[parent].size() - 1)
    cdef double birth = _to_weight(ring, bound.birth), zero = _get_zero(ring), total = zero, dual
    cdef double* outside = bound.outsides[gene].data()
    cdef const double* above = bound.outsides[parent].data()
    cdef const double* prefix = bound.prefixes[parent].data()
    cdef const double* message = bound.messages[gene].data()
    for state in range(size):  # trees that also reach a sibling, and so may start at the parent
        outside[state] = _multiply(ring, _add(ring, above[state], birth), _combine(ring, prefix[state], outside[state]))
    if bound.link and link >= 0:
        for state in range(size):
            total = _add(ring, total, _multiply(ring, outside[state], message[state]))
        dual = _to_cost(ring, total) + sibling_deaths + bound.death
        if isfinite(dual):
            bound.duals[bound.encoding.transcript_count + link] = max(0, dual)
    cdef double link_weight = _get_link_weight(bound, ring, gene)
    cdef double scale = _to_weight(ring, sibling_deaths + bound.change * bound.branch_changes[gene])
    for state in range(size):
        outside[state] = _add(
            ring, _multiply(ring, _add(ring, above[state], _multiply(ring, outside[state], link_weight)), scale), zero)
    return _cross_branch(bound, ring, gene, bound.outsides[gene], False)


cdef int _cross_branch(DenseBound bound, Semiring ring, int gene, vector[double]& values, bint upward) except -1 nogil:
    """Map `values` from the states of `gene` to those of its parent if `upward`, and otherwise the reverse."""
    cdef size_t map_count = bound.axis_maps[gene].size(), index, block, source, target, offset, source_size, target_size
    cdef AxisMap* axis
    cdef double weight
    cdef const double* sources
    cdef double* targets
    for index in range(map_count):
        axis = &bound.axis_maps[gene][index if upward else map_count - 1 - index]
        if axis.changes.empty():
            weight = _to_weight(ring, bound.change)
            for block in range(axis.outer):
                targets = &values[block * axis.child_size * axis.inner]
                _run_butterflies(ring, targets, axis.child_size, axis.inner, weight)
            continue
        source_size = axis.child_size if upward else axis.parent_size
        target_size = axis.parent_size if upward else axis.child_size
        bound.scratch.assign(axis.outer * target_size * axis.inner, _get_zero(ring))
        for source in range(source_size):
            for target in range(target_size):
                offset = source * target_size + target if upward else target * source_size + source
                weight = _to_weight(ring, bound.change * axis.changes[offset])
                for block in range(axis.outer):
                    sources = &values[(block * source_size + source) * axis.inner]
                    targets = &bound.scratch[(block * target_size + target) * axis.inner]
                    for offset in range(axis.inner):
                        targets[offset] = _add(ring, targets[offset], _multiply(ring, sources[offset], weight))
        values.swap(bound.scratch)
    return 0


cdef void _run_butterflies(Semiring ring, double* values, size_t size, size_t inner, double weight) noexcept nogil:
    """Convolve a (size, inner) tensor with `weight` to the power of the Hamming distance, along its first axis.

    As in a radix-4 fast Walsh-Hadamard transform, a pass handles two bits, and the recursion keeps blocks in cache.
    """
    cdef size_t stride = size // 4 * inner, index
    cdef double low, high
    if size == 2:
        for index in range(inner):
            low, high = values[index], values[index + inner]
            values[index] = _add(ring, low, _multiply(ring, high, weight))
            values[index + inner] = _add(ring, high, _multiply(ring, low, weight))
    elif size == 16 and inner == 1:  # constant strides let the compiler unroll and vectorise the smallest blocks
        for index in range(4):
            _run_butterfly(ring, values + index, 4, weight)
        for index in range(4):
            _run_butterfly(ring, values + 4 * index, 1, weight)
    elif size & 0xAAAAAAAAU:  # an odd number of bits
        _run_butterflies(ring, values, 2, size // 2 * inner, weight)
        for index in range(2):
            _run_butterflies(ring, values + index * size // 2 * inner, size // 2, inner, weight)
    else:
        for index in range(stride):
            _run_butterfly(ring, values + index, stride, weight)
        for index in range(4 if size > 4 else 0):
            _run_butterflies(ring, values + index * stride, size // 4, inner, weight)


cdef inline void _run_butterfly(Semiring ring, double* values, size_t stride, double weight) noexcept nogil:
    cdef double first = _add(ring, values[0], _multiply(ring, values[stride], weight))
    cdef double second = _add(ring, values[stride], _multiply(ring, values[0], weight))
    cdef double third = _add(ring, values[2 * stride], _multiply(ring, values[3 * stride], weight))
    cdef double fourth = _add(ring, values[3 * stride], _multiply(ring, values[2 * stride], weight))
    values[0] = _add(ring, first, _multiply(ring, third, weight))
    values[stride] = _add(ring, second, _multiply(ring, fourth, weight))
    values[2 * stride] = _add(ring, third, _multiply(ring, first, weight))
    values[3 * stride] = _add(ring, fourth, _multiply(ring, second, weight))
