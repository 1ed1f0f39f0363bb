cdef enum:
    VALUE_COUNT = 4  # the fields of TargetValues


cdef class Density:
    cdef readonly int dimension

    cdef void evaluate_point(self, const double* point, double* values, double* gradient) noexcept nogil
