"""The vectorised loops over exon columns of posterior_sweep.pyx.

A part of a lineage enters the exon likelihood through one *score* per column: if the gene's level is p, the part's
likelihood for inclusion state x is proportional to 1 + score * (x - p). Two parts at the ends of a branch then have the
likelihood ratio 1 + covariance * score * score, joined against apart. At the levels 0 and 1 that ratio is 1.

An array of weights is (5 levels, size); scores and covariances "by level" are (3 partial levels, size).
"""

cdef extern from *:
    """
    typedef double* __restrict splicewood_output;
    typedef float* __restrict splicewood_float_output;
    #define SPLICEWOOD_MIN_SURROGATE 1e-20f
    """
    ctypedef double* Output "splicewood_output"  # aliases no other argument, so that loops vectorise without checks
    ctypedef float* FloatOutput "splicewood_float_output"
    const float MIN_SURROGATE "SPLICEWOOD_MIN_SURROGATE"  # far enough from the denormal numbers, which are slow


cdef inline void multiply_arrays(Output output, const double* first, const double* second, int size) noexcept nogil:
    cdef int index
    for index in range(size):
        output[index] = first[index] * second[index]


cdef inline void merge_scores(Output merged, Output likelihoods, const double* scores, const double* factors,
                              const double* variances, const double* skews, int size) noexcept nogil:
    """Merge `scores` times `factors` into `merged`, and multiply `likelihoods` by the ratio of joined to apart."""
    cdef int index
    cdef double score, product, ratio
    for index in range(size):
        score = scores[index] * factors[index]
        product = merged[index] * score
        ratio = 1 + product * variances[index]
        merged[index] = (merged[index] + score + product * skews[index]) / ratio
        likelihoods[index] *= ratio


cdef inline void multiply_ratios(FloatOutput odds, const float* slopes, const float* scores, int size) noexcept nogil:
    """Multiply `odds` by 1 + slope * score for four columns, within bounds. `scores` is (4, size)."""
    cdef int index
    cdef float value, one = 1, low = MIN_SURROGATE, high = 1 / MIN_SURROGATE
    for index in range(size):
        value = odds[index] * (
            ((one + slopes[0] * scores[index]) * (one + slopes[1] * scores[size + index]))
            * ((one + slopes[2] * scores[2 * size + index]) * (one + slopes[3] * scores[3 * size + index]))
        )
        value = value if value > low else low
        odds[index] = value if value < high else high


cdef inline void apply_swap(Output swapped, const double* weights, const double* covariances, const double* first,
                            const double* second, const double* first_mate, const double* second_mate,
                            int size) noexcept nogil:
    """Write the `weights` of one level after two inside parts exchange their outside parts."""
    cdef int index
    cdef double first_slope, second_slope
    for index in range(size):
        first_slope, second_slope = covariances[index] * first[index], covariances[index] * second[index]
        swapped[index] = (
            weights[index] * (1 + first_slope * second_mate[index]) * (1 + second_slope * first_mate[index])
            / ((1 + first_slope * first_mate[index]) * (1 + second_slope * second_mate[index]))
        )


cdef inline void scale_array(Output values, const double* factors, int size) noexcept nogil:
    cdef int index
    for index in range(size):
        values[index] *= factors[index]


cdef inline void combine_scores(Output output, const double* first, const double* first_factors, const double* second,
                                const double* second_factors, int size) noexcept nogil:
    cdef int index
    for index in range(size):
        output[index] = first[index] * first_factors[index] + second[index] * second_factors[index]


cdef inline void merge_combined(Output merged, Output likelihoods, const double* first, const double* first_factors,
                                const double* second, const double* second_factors, double inclusion,
                                int size) noexcept nogil:
    """Apply `merge_scores` to the result of `combine_scores`, with all columns at the level `inclusion`."""
    cdef int index
    cdef double score, product, ratio
    for index in range(size):
        score = first[index] * first_factors[index] + second[index] * second_factors[index]
        product = merged[index] * score
        ratio = 1 + product * (inclusion * (1 - inclusion))
        merged[index] = (merged[index] + score + product * (1 - 2 * inclusion)) / ratio
        likelihoods[index] *= ratio


cdef inline void sum_levels(Output output, const double* scores, const double* factors, int size) noexcept nogil:
    """Write the sum over the partial levels of `scores` times `factors`."""
    cdef int index
    for index in range(size):
        output[index] = (scores[index] * factors[index] + scores[size + index] * factors[size + index]
                         + scores[2 * size + index] * factors[2 * size + index])


cdef inline double sum_column(const double* weights, int index, int size) noexcept nogil:
    return (weights[index] + weights[size + index] + weights[2 * size + index] + weights[3 * size + index]
            + weights[4 * size + index])


cdef inline void sum_weights(Output totals, const double* weights, int size) noexcept nogil:
    cdef int index
    for index in range(size):
        totals[index] = sum_column(weights, index, size)


cdef inline void scale_by_ratios(Output weights, const double* covariances, const double* inside, const double* outside,
                                 int size) noexcept nogil:
    """Multiply the `weights` of one level by the likelihood ratio of joining two parts."""
    cdef int index
    for index in range(size):
        weights[index] *= 1 + covariances[index] * inside[index] * outside[index]


cdef inline double compare_weights(Output ratios, const double* weights, const double* proposed,
                                   int size) noexcept nogil:
    """Return the likelihood ratio of replacing the partial levels' `weights` with `proposed`."""
    cdef int index
    cdef double even = 1, odd = 1
    for index in range(size):
        ratios[index] = (weights[index] + proposed[index] + proposed[size + index] + proposed[2 * size + index]
                         + weights[4 * size + index]) / sum_column(weights, index, size)
    for index in range(size // 2):
        even *= ratios[2 * index]
        odd *= ratios[2 * index + 1]
    return even * odd
