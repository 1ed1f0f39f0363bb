"""Random variates for the Dollo kernels."""

from libc.stdint cimport int64_t, uint64_t
from libcpp.random cimport binomial_distribution, mt19937_64


cdef inline double draw_uniform(uint64_t* state) noexcept nogil:
    """Return a variate in [0, 1) by SplitMix64 (Steele, Lea & Flood 2014)."""
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t bits = (state[0] ^ (state[0] >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return <int64_t>((bits ^ (bits >> 31)) >> 11) / 9007199254740992.0


cdef struct Generator:
    uint64_t state
    mt19937_64* engine  # for binomial variates of many trials


cdef inline double draw_binomial(Generator* generator, double trials, double probability) noexcept nogil:
    cdef double successes = 0
    cdef binomial_distribution[int64_t] distribution
    if not 0 < probability < 1:
        return trials if probability > 0 else 0
    if trials > 100:
        distribution = binomial_distribution[int64_t](<int64_t>trials, probability)
        return distribution(generator.engine[0])
    for _ in range(<int>trials):
        successes += draw_uniform(&generator.state) < probability
    return successes
