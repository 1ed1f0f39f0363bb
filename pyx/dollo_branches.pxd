from libc.stdint cimport int64_t
from libcpp.vector cimport vector


cdef class Branches:
    cdef int states  # K
    cdef int nodes  # the root is last; an extra zero-length branch follows it, for resolving polytomies
    cdef int stride  # K * K + 2 * K
    cdef int categories  # C, of rate variation between characters
    cdef vector[double] table  # (C, nodes + 1, stride): live to live (K, K), live to dead (K), birth weight (K)
    cdef vector[int64_t] scales  # (C, nodes + 1): of the live-to-live block, as in ExtendedFloat
    cdef vector[double] adjoints  # the derivatives of the log-likelihood in `table`, which the kernels add to
    cdef vector[double] generator  # (K, K): the rate matrix minus the death rates
    cdef const double* death  # (K)
    cdef const double* birth  # (K)

    cdef const double[:, ::1] all_lengths  # (points or 1, C * nodes)
    cdef const double[:, ::1] all_gains  # (points, C * nodes): the birth rates; None if all are 1
    cdef const double[:, :, ::1] all_rates  # (points, K, K); the diagonal is not read
    cdef const double[:, ::1] all_deaths  # (points, K)
    cdef const double[:, ::1] all_births  # (points, K)

    cdef double max_exit_rate  # the uniformisation rate: the maximum exit rate of a state
    cdef vector[double] series  # (terms, stride)
    cdef vector[double] scratch  # (stride)

    cdef void compute_tables(self, Py_ssize_t point) noexcept nogil
    cdef void clear_adjoints(self) noexcept nogil
    cdef double compute_length_derivative(self, Py_ssize_t point, int category, int node) noexcept nogil
    cdef double compute_log_gain_derivative(self, int category, int node) noexcept nogil
    cdef void add_length_gradient(self, Py_ssize_t point, double* gradient) noexcept nogil
    cdef void compute_series(self) noexcept nogil
    cdef void compute_branch(self, int row, double length) noexcept nogil
    cdef void compute_root_weights(self, int row) noexcept nogil
