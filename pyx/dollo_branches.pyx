"""Survival and death probabilities and birth weights per branch, by uniformisation with scaling and squaring.

All sums have non-negative terms, so small entries keep their relative accuracy, even for a defective generator.
"""

import numpy as np

from libc.math cimport M_LN2, exp, expm1, floor, frexp, ldexp
from libc.stdint cimport int64_t
from libc.string cimport memset

from splicewood.pyx.dollo_numbers cimport SCALE_BITS, MAX_STATES, ExtendedFloat, to_double, make_extended

cdef enum:
    TERMS = 14  # beyond the longest path between states: (1/2)**15 / 15! is below a double's precision

STATE_LIMIT = MAX_STATES


cdef class Branches:
    """The transition tables of one tree at a batch of parameter points. Not thread-safe."""

    def __init__(
        self,
        const double[:, ::1] lengths,
        const double[:, :, ::1] rates,
        const double[:, ::1] deaths,
        const double[:, ::1] births,
        const double[:, ::1] gains=None,
        int categories=1,
    ):
        cdef Py_ssize_t point_count = deaths.shape[0]
        cdef int k = deaths.shape[1], i, category
        if not 1 <= k <= MAX_STATES or not k == rates.shape[1] == rates.shape[2] == births.shape[1]:
            raise ValueError(f"rates, deaths and births must have the same state count, from 1 to {MAX_STATES}")
        if not point_count == rates.shape[0] == births.shape[0] or lengths.shape[0] not in (1, point_count):
            raise ValueError(f"lengths, rates and births must have {point_count} points, as deaths has")
        self.all_lengths, self.all_rates, self.all_deaths, self.all_births = lengths, rates, deaths, births
        if categories < 1 or lengths.shape[1] % categories or (
            gains is not None and (gains.shape[0], gains.shape[1]) != (point_count, lengths.shape[1])
        ):
            raise ValueError("lengths and gains must have one column per category and node")
        self.all_gains, self.categories = gains, categories
        self.states, self.nodes, self.stride = k, lengths.shape[1] // categories, k * (k + 2)
        self.table.resize(<size_t>categories * (self.nodes + 1) * self.stride)
        self.adjoints.resize(self.table.size())
        self.scales.resize(categories * (self.nodes + 1))
        self.generator.resize(k * k)
        self.series.resize((TERMS + k + 1) * self.stride)
        self.scratch.resize(self.stride)
        for category in range(categories):
            for i in range(k):
                self.table[<size_t>(category * (self.nodes + 1) + self.nodes) * self.stride + i * k + i] = 1

    def compute_log_tables(self, Py_ssize_t point=0, int category=0):
        """Return the logs of survival (nodes, K, K), death (nodes, K) and birth weight (nodes, K)."""
        cdef int k = self.states, first_row = category * (self.nodes + 1)
        if not (0 <= point < self.all_deaths.shape[0] and 0 <= category < self.categories):
            raise IndexError(f"point {point} or category {category} is out of range")
        self.compute_tables(point)
        with np.errstate(divide="ignore"):
            table = np.log(np.asarray(<double[:self.nodes, :self.stride]>&self.table[<size_t>first_row * self.stride]))
        scales = np.array(self.scales)[first_row:first_row + self.nodes, None] * (SCALE_BITS * M_LN2)
        return (table[:, :k * k] + scales).reshape(-1, k, k), table[:, k * k:k * k + k], table[:, k * k + k:]

    cdef void compute_tables(self, Py_ssize_t point) noexcept nogil:
        cdef int k = self.states, i, j, node, category, row
        cdef const double* lengths = &self.all_lengths[point if self.all_lengths.shape[0] > 1 else 0, 0]
        cdef double exit_rate
        self.death, self.birth, self.max_exit_rate = &self.all_deaths[point, 0], &self.all_births[point, 0], 0
        for i in range(k):
            exit_rate = self.death[i]
            for j in range(k):
                if j != i:
                    self.generator[i * k + j] = self.all_rates[point, i, j]
                    exit_rate += self.all_rates[point, i, j]
            self.generator[i * k + i] = -exit_rate
            self.max_exit_rate = max(self.max_exit_rate, exit_rate)
        if k > 1:
            self.compute_series()
        for category in range(self.categories):
            for node in range(self.nodes):
                row = category * (self.nodes + 1) + node
                if node < self.nodes - 1:
                    self.compute_branch(row, lengths[row - category])
                else:
                    self.compute_root_weights(row)
                if self.all_gains is not None:
                    for i in range(k * k + k, self.stride):
                        self.table[<size_t>row * self.stride + i] *= self.all_gains[point, row - category]

    cdef void clear_adjoints(self) noexcept nogil:
        memset(self.adjoints.data(), 0, self.adjoints.size() * sizeof(double))

    cdef double compute_length_derivative(self, Py_ssize_t point, int category, int node) noexcept nogil:
        """Return the derivative in one length, from `adjoints` and Kolmogorov's forward equation."""
        cdef int k = self.states, row = category * (self.nodes + 1) + node, i, j, m
        cdef const double* survival = &self.table[<size_t>row * self.stride]
        cdef const double* adjoint = &self.adjoints[<size_t>row * self.stride]
        cdef double gain = 1 if self.all_gains is None else self.all_gains[point, row - category]
        cdef double unit = to_double(make_extended(1, self.scales[row])), total = 0, coefficient
        for i in range(k):
            for m in range(k):
                coefficient = adjoint[k * k + i] * self.death[m] + adjoint[k * k + k + m] * gain * self.birth[i]
                coefficient *= unit
                for j in range(k):
                    coefficient += adjoint[i * k + j] * self.generator[m * k + j]
                total += coefficient * survival[i * k + m]
        return total

    cdef double compute_log_gain_derivative(self, int category, int node) noexcept nogil:
        """Return the derivative in the log of one birth rate, from `adjoints`."""
        cdef size_t end = <size_t>(category * (self.nodes + 1) + node + 1) * self.stride, index
        cdef double total = 0
        for index in range(end - self.states, end):
            total += self.adjoints[index] * self.table[index]
        return total

    cdef void add_length_gradient(self, Py_ssize_t point, double* gradient) noexcept nogil:
        """Add the derivatives in the lengths to the (C, nodes) `gradient`."""
        cdef int category, node
        for category in range(self.categories):
            for node in range(self.nodes - 1):
                gradient[category * self.nodes + node] += self.compute_length_derivative(point, category, node)

    cdef void compute_series(self) noexcept nogil:
        """Store P**n / n! as term n; P = I + G / max_exit_rate, and G is the generator with unborn and dead states."""
        cdef int k = self.states, death_offset = k * k, birth_offset = death_offset + k, n, i, j, m
        cdef double* term = self.series.data()
        cdef double* previous_term
        cdef double step, factorial = 1, unit = 1 / self.max_exit_rate
        for i in range(self.stride):
            term[i] = i < death_offset and i % (k + 1) == 0
        for n in range(1, TERMS + k + 1):
            previous_term, term = term, term + self.stride
            factorial *= n
            for i in range(death_offset):
                term[i] = 0
            for i in range(k):
                term[death_offset + i] = previous_term[death_offset + i] / n
                term[birth_offset + i] = self.birth[i] * unit / factorial
            for m in range(k):
                for j in range(k):
                    step = ((m == j) * self.max_exit_rate + self.generator[m * k + j]) * unit / n
                    term[birth_offset + j] += previous_term[birth_offset + m] * step
                    for i in range(k):
                        term[i * k + j] += previous_term[i * k + m] * step
                for i in range(k):
                    term[death_offset + i] += previous_term[i * k + m] * self.death[m] * unit / n

    cdef void compute_branch(self, int row, double length) noexcept nogil:
        """Sum the series for `length` / 2**halvings, and square the result `halvings` times."""
        cdef int k = self.states, death_offset = k * k, birth_offset = death_offset + k
        cdef int stride = self.stride, halvings = 0, n, i, j, m
        cdef double* out = &self.table[<size_t>row * stride]
        cdef double* squared = self.scratch.data()
        cdef const double* term
        cdef double events = min(self.max_exit_rate * length, 1e15), total, unit, max_entry
        cdef int64_t scale = 0
        cdef ExtendedFloat rescaled
        if k == 1:
            scale = -<int64_t>floor(events / (SCALE_BITS * M_LN2))
            out[0], out[1] = exp(-events - scale * (SCALE_BITS * M_LN2)), -expm1(-events)
            out[2] = out[1] / self.max_exit_rate
            self.scales[row] = scale
            return
        if events > 0.5:
            frexp(2 * events, &halvings)
            events = ldexp(events, -halvings)
        for i in range(stride):
            out[i] = 0
        for n in range(TERMS + k, -1, -1):
            term = &self.series[n * stride]
            for i in range(stride):
                out[i] = out[i] * events + term[i]
        unit = exp(-events)
        for i in range(stride):
            out[i] *= unit
        for _ in range(halvings):
            unit, max_entry = to_double(make_extended(1, scale)), 0
            for i in range(k):
                squared[death_offset + i], squared[birth_offset + i] = out[death_offset + i], out[birth_offset + i]
                for m in range(k):
                    squared[death_offset + i] += unit * out[i * k + m] * out[death_offset + m]
                    squared[birth_offset + i] += unit * out[birth_offset + m] * out[m * k + i]
                total = squared[death_offset + i]
                for j in range(k):
                    squared[i * k + j] = 0
                    for m in range(k):
                        squared[i * k + j] += out[i * k + m] * out[m * k + j]
                    total += unit * unit * squared[i * k + j]
                    max_entry = max(max_entry, squared[i * k + j])
                # Renormalising each row to sum to 1 prevents rounding errors from doubling with each squaring.
                squared[death_offset + i] /= total
                for j in range(k):
                    squared[i * k + j] /= total
            rescaled = make_extended(max_entry, 2 * scale)
            unit, scale = rescaled.mantissa / max_entry, rescaled.scale
            for i in range(stride):
                out[i] = squared[i] * unit if i < death_offset else squared[i]
        self.scales[row] = scale

    cdef void compute_root_weights(self, int row) noexcept nogil:
        """Solve weight @ (-generator) = birth by state reduction (Grassmann, Taksar & Heyman 1985)."""
        cdef int k = self.states, i, j, m
        cdef double* weight = &self.table[<size_t>row * self.stride + k * k + k]
        cdef double* flow = self.scratch.data()
        cdef double* death = flow + k * k
        cdef double* exit_rate = death + k
        for i in range(k * k):
            flow[i] = self.generator[i]
        for i in range(k):
            death[i], weight[i] = self.death[i], self.birth[i]
        for m in range(k - 1, -1, -1):
            exit_rate[m] = death[m]
            for j in range(m):
                exit_rate[m] += flow[m * k + j]
            for i in range(m):
                weight[i] += weight[m] * flow[m * k + i] / exit_rate[m]
                death[i] += flow[i * k + m] * death[m] / exit_rate[m]
                for j in range(m):
                    flow[i * k + j] += flow[i * k + m] * flow[m * k + j] / exit_rate[m]
        for m in range(k):
            for i in range(m):
                weight[m] += weight[i] * flow[i * k + m]
            weight[m] /= exit_rate[m]
