"""The discrete gamma distribution of rates (Yang 1994): the means of equally probable categories."""

import numpy as np

from libc.math cimport exp, fabs, lgamma, log, sqrt

cdef double MIN_SHAPE = 0.05, MAX_SHAPE = 1000  # beyond these, the rates are constant
cdef double QUARTILE = 0.6745  # of the standard normal distribution

CATEGORY_COUNT = GAMMA_CATEGORIES


def compute_gamma_rates(const double[::1] shapes):
    """Return the (shapes, categories) relative rates, whose mean is 1."""
    cdef double[:, ::1] rates = np.empty((shapes.shape[0], GAMMA_CATEGORIES))
    cdef Py_ssize_t index
    for index in range(shapes.shape[0]):
        compute_category_rates(shapes[index], &rates[index, 0])
    return np.asarray(rates)


cdef void compute_category_rates(double shape, double* rates) noexcept nogil:
    cdef int category
    cdef double log_gamma, log_quantile, probability, step, series, lower_mean = 0, upper_mean
    shape = min(shape, MAX_SHAPE) if shape > MIN_SHAPE else MIN_SHAPE
    log_gamma = lgamma(shape + 1)
    for category in range(GAMMA_CATEGORIES - 1):
        probability = (category + 1.0) / GAMMA_CATEGORIES
        if shape > 1:  # Wilson & Hilferty's (1931) approximation
            log_quantile = log(shape) + 3 * log(1 - 1 / (9 * shape) + (category - 1) * QUARTILE / sqrt(9 * shape))
        else:
            log_quantile = (log(probability) + log_gamma) / shape
        for _ in range(50):  # Newton's method on the log of the distribution function, which is concave
            series = sum_series(shape, exp(log_quantile))
            step = (log(probability / series) - shape * log_quantile + exp(log_quantile) + log_gamma) * series / shape
            log_quantile += step
            if fabs(step) < 1e-7:
                break
        series = sum_series(shape + 1, exp(log_quantile))
        upper_mean = series * exp((shape + 1) * log_quantile - exp(log_quantile) - log_gamma) / (shape + 1)
        rates[category], lower_mean = GAMMA_CATEGORIES * (upper_mean - lower_mean), upper_mean
    rates[GAMMA_CATEGORIES - 1] = GAMMA_CATEGORIES * (1 - lower_mean)


cdef inline double sum_series(double shape, double value) noexcept nogil:
    """Return the gamma distribution function at `value`, divided by value**shape exp(-value) / shape!."""
    cdef double term = 1, total = 1
    while term > 1e-16 * total:
        shape += 1
        term *= value / shape
        total += term
    return total
