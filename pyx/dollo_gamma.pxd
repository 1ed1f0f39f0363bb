cdef enum:
    GAMMA_CATEGORIES = 4


cdef void compute_category_rates(double shape, double* rates) noexcept nogil
