"""A seeded, platform-independent pseudorandom number generator, after SplitMix64 (Steele, Lea & Flood 2014)."""

from libc.math cimport cos, log, sqrt
from libc.stdint cimport uint64_t


cdef inline uint64_t draw_bits(uint64_t* seed) noexcept nogil:
    """Advance `seed`, and return 64 bits, of which the high ones are the most random."""
    seed[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t bits = (seed[0] ^ (seed[0] >> 30)) * 0xBF58476D1CE4E5B9ULL
    return (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL


cdef inline int draw_integer(uint64_t* seed, int end) noexcept nogil:
    """Advance `seed`, and return a uniform integer in [0, end)."""
    return ((draw_bits(seed) >> 32) * <uint64_t>end) >> 32


cdef inline double draw_uniform(uint64_t* seed) noexcept nogil:
    """Advance `seed`, and return a uniform number in (0, 1)."""
    return (<double><long long>(draw_bits(seed) >> 12) + 0.5) / 4503599627370496.0


cdef inline double draw_normal(uint64_t* seed) noexcept nogil:
    """Advance `seed`, and return a standard normal number, by the Box-Muller transform."""
    cdef double radius = sqrt(-2 * log(draw_uniform(seed)))
    return radius * cos(6.283185307179586 * draw_uniform(seed))
