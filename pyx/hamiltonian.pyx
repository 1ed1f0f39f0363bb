"""Hamiltonian Monte Carlo trajectories (Neal 2011) on a compiled density, with a diagonal plus low-rank metric."""

import numpy as np

from libc.math cimport INFINITY, exp, isfinite
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

cdef double DIVERGENCE = 1000  # the error in the energy at which a trajectory is abandoned


cdef class Density:
    """A log density over unconstrained coordinates. An instance is not thread-safe."""

    cdef void evaluate_point(self, const double* point, double* values, double* gradient) noexcept nogil:
        """Set `values`, of which the first is the log density, and `gradient` unless it is NULL."""
        values[0] = -INFINITY

    def evaluate(self, const double[:, ::1] points, double[:, ::1] gradients=None):
        """Return the (points, 4) values at `points`, and store the gradients of the log density in `gradients`."""
        cdef Py_ssize_t index
        cdef double[:, ::1] values = np.zeros((points.shape[0], VALUE_COUNT))
        if points.shape[1] != self.dimension or (
            gradients is not None and (gradients.shape[0], gradients.shape[1]) != (points.shape[0], self.dimension)
        ):
            raise ValueError(f"points and gradients must have equal shapes, with {self.dimension} columns")
        with nogil:
            for index in range(points.shape[0]):
                self.evaluate_point(
                    &points[index, 0], &values[index, 0], <double*>NULL if gradients is None else &gradients[index, 0]
                )
        return np.asarray(values)


def run_trajectories(
    Density density,
    const double[::1] state,
    const double[::1] scales,
    const double[:, ::1] directions,
    const double[::1] factors,
    double[:, ::1] momenta,
    const double[::1] step_sizes,
    const int64_t[::1] step_counts,
    const double[::1] thresholds,
):
    """Run one trajectory per row of `momenta`. Return the state after each, and the acceptance probabilities.

    A state is a point, its gradient and its values. Whitened coordinates are multiplied by `factors` along the
    orthonormal `directions`, and then by `scales`. `thresholds` are standard exponential variates.
    """
    cdef Py_ssize_t count = momenta.shape[0], size = density.dimension, width = 2 * size + VALUE_COUNT
    cdef Py_ssize_t index, step, axis
    if (state.shape[0], scales.shape[0], directions.shape[1], momenta.shape[1], directions.shape[0]) != (
        width, size, size, size, factors.shape[0]
    ) or not count == step_sizes.shape[0] == step_counts.shape[0] == thresholds.shape[0]:
        raise ValueError("the array shapes must match the dimension of density and the number of momenta")
    cdef double[:, ::1] states = np.empty((count, width))
    cdef double[::1] probabilities = np.zeros(count)
    cdef vector[double] buffer = vector[double](size)
    cdef const double* current = &state[0]
    cdef double* proposed
    cdef double* momentum
    cdef double initial_energy, log_ratio, kick
    with nogil:
        for index in range(count):
            proposed, momentum = &states[index, 0], &momenta[index, 0]
            memcpy(proposed, current, width * sizeof(double))
            initial_energy = compute_dot_product(momentum, momentum, size) / 2 - current[2 * size]
            for step in range(step_counts[index] + 1):
                kick = step_sizes[index] * (1 if 0 < step < step_counts[index] else 0.5)
                for axis in range(size):
                    buffer[axis] = kick * scales[axis] * proposed[size + axis]
                stretch_vector(buffer.data(), directions, factors)
                for axis in range(size):
                    momentum[axis] += buffer[axis]
                    buffer[axis] = step_sizes[index] * momentum[axis]
                if step == step_counts[index]:
                    break
                stretch_vector(buffer.data(), directions, factors)
                for axis in range(size):
                    proposed[axis] += scales[axis] * buffer[axis]
                density.evaluate_point(proposed, proposed + 2 * size, proposed + size)
                if not proposed[2 * size] + initial_energy > -DIVERGENCE:
                    break
            log_ratio = initial_energy + proposed[2 * size] - compute_dot_product(momentum, momentum, size) / 2
            if isfinite(log_ratio):
                probabilities[index] = exp(min(0, log_ratio))
            if not (isfinite(log_ratio) and log_ratio > -thresholds[index]):
                memcpy(proposed, current, width * sizeof(double))
            current = proposed
    return np.asarray(states), np.asarray(probabilities)


cdef inline void stretch_vector(
    double* values, const double[:, ::1] directions, const double[::1] factors
) noexcept nogil:
    cdef Py_ssize_t index, axis, size = directions.shape[1]
    cdef const double* direction
    cdef double increment
    for index in range(factors.shape[0]):
        direction = &directions[index, 0]
        increment = (factors[index] - 1) * compute_dot_product(values, direction, size)
        for axis in range(size):
            values[axis] += increment * direction[axis]


cdef inline double compute_dot_product(const double* first, const double* second, Py_ssize_t size) noexcept nogil:
    cdef double[4] sums = [0, 0, 0, 0]  # independent, so that the loop is vectorised
    cdef Py_ssize_t index, lane
    for index in range(size // 4):
        for lane in range(4):
            sums[lane] += first[4 * index + lane] * second[4 * index + lane]
    for index in range(size - size % 4, size):
        sums[0] += first[index] * second[index]
    return sums[0] + sums[1] + sums[2] + sums[3]
