"""The evaluation order for pruning many patterns. A pattern that repeats within a clade is computed once."""

from libc.stdint cimport int32_t, uint8_t, uint64_t
from libcpp.vector cimport vector


cdef class Plan:
    """`cells` is (leaves, rows) of symbols, with leaves in ascending order. `live` marks symbols that exclude absence.

    Nodes are in postorder. Rows of equal count should be adjacent: a run of them needs one logarithm.
    """

    def __init__(
        self, const int32_t[::1] parents, const int32_t[:, ::1] cells, const uint8_t[::1] live, const double[::1] counts
    ):
        cdef Py_ssize_t row_count = cells.shape[1], row
        cdef int node, leaf = 0, symbol
        cdef vector[int] child_counts = vector[int](parents.shape[0])
        cdef vector[vector[int32_t]] clade_stack  # for each clade not yet joined, the entry of every row
        cdef vector[int32_t] wildcards = vector[int32_t](row_count, live.shape[0])
        self.nodes, self.symbols = parents.shape[0], live.shape[0]
        if row_count != counts.shape[0] or not row_count:
            raise ValueError("counts must have one value per row of cells, and at least one")
        self.counts.assign(&counts[0], &counts[0] + row_count)
        self.live.assign(&live[0], &live[0] + self.symbols)
        self.live.push_back(False)
        self.pairs.resize(self.symbols + 1)
        for node in range(self.nodes):
            if node < self.nodes - 1:
                if not node < parents[node] < self.nodes:
                    raise ValueError("parents must be in postorder")
                child_counts[parents[node]] += 1
            if child_counts[node] == 0:
                if leaf == cells.shape[0]:
                    raise ValueError("cells must have one row per leaf")
                clade_stack.resize(clade_stack.size() + 1)
                for row in range(row_count):
                    symbol = cells[leaf, row]
                    if not 0 <= symbol < self.symbols:
                        raise ValueError(f"a symbol index must be below {self.symbols}, got {symbol}")
                    clade_stack.back().push_back(symbol)
                leaf += 1
            if child_counts[node] < 2:
                self.join_clades(node, clade_stack.back(), wildcards)
            while child_counts[node] > 1:
                child_counts[node] -= 1
                self.join_clades(
                    node if child_counts[node] == 1 else self.nodes,
                    clade_stack[clade_stack.size() - 2],
                    clade_stack.back()
                )
                clade_stack.pop_back()
        self.roots = clade_stack.back()
        self.pairs.shrink_to_fit()

    @property
    def entries(self):
        """The number of distinct patterns, summed over clades: the work of one evaluation."""
        return self.pairs.size()

    cdef int join_clades(self, int branch, vector[int32_t]& left, const vector[int32_t]& right) except -1:
        """Add the step that joins two clades, and store its entry indices in `left`."""
        cdef size_t row_count = left.size(), row, slot, index
        cdef int bits = 1, category
        cdef int32_t[3] starts
        cdef Pair pair
        cdef vector[Pair] distinct_pairs
        cdef vector[int32_t] slots, entry_indices
        while (<size_t>1 << bits) < 2 * row_count:
            bits += 1
        slots.assign(<size_t>1 << bits, -1)
        for row in range(row_count):
            pair = Pair(right[row], left[row]) if self.live[right[row]] > self.live[left[row]] else Pair(
                left[row], right[row]
            )
            slot = ((<uint64_t>pair.left << 32 | <uint64_t>pair.right) * 0x9E3779B97F4A7C15ULL) >> (64 - bits)
            while slots[slot] >= 0 and (
                distinct_pairs[slots[slot]].left != pair.left or distinct_pairs[slots[slot]].right != pair.right
            ):
                slot = (slot + 1) & (slots.size() - 1)
            if slots[slot] < 0:
                slots[slot] = distinct_pairs.size()
                distinct_pairs.push_back(pair)
            left[row] = slots[slot]
        entry_indices.resize(distinct_pairs.size())
        for category in range(3):
            starts[category] = self.pairs.size()
            for index in range(distinct_pairs.size()):
                if self.live[distinct_pairs[index].left] + self.live[distinct_pairs[index].right] == 2 - category:
                    entry_indices[index] = self.pairs.size()
                    self.pairs.push_back(distinct_pairs[index])
                    self.live.push_back(category < 2)
        self.steps.push_back(Step(branch, starts[0], starts[1], starts[2], self.pairs.size()))
        for row in range(row_count):
            left[row] = entry_indices[left[row]]
        return 0
