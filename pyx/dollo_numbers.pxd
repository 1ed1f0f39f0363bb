"""The number types of the Dollo kernels: a double, and an extended-range float that does not underflow."""

from libc.math cimport ldexp
from libc.stdint cimport int64_t

cdef enum:
    MAX_STATES = 64
    SCALE_BITS = 256  # bits per unit of an ExtendedFloat's scale

cdef struct ExtendedFloat:  # never negative
    double mantissa  # 0, or from 2**-SCALE_BITS to 2**SCALE_BITS
    int64_t scale  # the value is mantissa * 2**(SCALE_BITS * scale)

ctypedef fused number:
    double
    ExtendedFloat

# Tags that compile a loop for a fixed number of live states, so that it is unrolled and vectorised.
cdef struct OneState:
    char unused

cdef struct TwoStates:
    char unused

cdef struct ManyStates:
    char unused

ctypedef fused state_tag:
    OneState
    TwoStates
    ManyStates


cdef inline ExtendedFloat make_extended(double mantissa, int64_t scale) noexcept nogil:
    cdef double scale_factor = 1.157920892373162e77
    cdef ExtendedFloat result
    while 0 < mantissa < 1 / scale_factor:
        mantissa, scale = mantissa * scale_factor, scale - 1
    if mantissa > scale_factor:
        mantissa, scale = mantissa / scale_factor, scale + 1
    result.mantissa, result.scale = mantissa, scale
    return result


cdef inline double to_double(number a) noexcept nogil:
    if number is double:
        return a
    else:
        return a.mantissa if a.scale == 0 else ldexp(a.mantissa, SCALE_BITS * <int>max(-8, min(8, a.scale)))


cdef inline void assign(number* target, double mantissa, int64_t scale) noexcept nogil:
    if number is double:
        target[0] = mantissa if scale == 0 else to_double(make_extended(mantissa, scale))
    else:
        target[0] = make_extended(mantissa, scale)


cdef inline number multiply(number a, number b) noexcept nogil:
    if number is double:
        return a * b
    else:
        return make_extended(a.mantissa * b.mantissa, a.scale + b.scale)


cdef inline number add(number a, number b) noexcept nogil:
    if number is double:
        return a + b
    else:
        if a.scale == b.scale:
            a.mantissa += b.mantissa
            return a
        if b.mantissa == 0:
            return a
        if a.mantissa == 0:
            return b
        if a.scale < b.scale:
            a, b = b, a
        if a.scale - b.scale < 4:
            a.mantissa += ldexp(b.mantissa, SCALE_BITS * <int>(b.scale - a.scale))
        return a
