"""The similarity index of Christinat & Moret (2012) for the transcripts of each tree."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint64_t

from splicewood.pyx.sankoff cimport popcount


def compute_similarities(const uint64_t[:, ::1] exon_sets, const int32_t[::1] leaves, const int64_t[::1] starts):
    """Return each tree's index times its leaf count. `exon_sets` is (transcripts, words), with one bit per exon."""
    result = np.empty(starts.shape[0] - 1)
    cdef double[::1] similarity = result
    cdef uint64_t[::1] seen_once = np.zeros(exon_sets.shape[1], np.uint64), seen_twice = seen_once.copy()
    cdef int64_t shared_count, distinct_count
    cdef Py_ssize_t tree, offset, word
    cdef uint64_t exons
    with nogil:
        for tree in range(similarity.shape[0]):
            shared_count = distinct_count = 0
            for offset in range(starts[tree], starts[tree + 1]):
                for word in range(seen_once.shape[0]):
                    exons = exon_sets[leaves[offset], word]
                    shared_count += popcount(exons)
                    seen_twice[word] |= seen_once[word] & exons
                    seen_once[word] |= exons
            for word in range(seen_once.shape[0]):
                distinct_count += popcount(seen_once[word])
                shared_count -= popcount(seen_once[word] & ~seen_twice[word])
                seen_once[word] = seen_twice[word] = 0
            similarity[tree] = shared_count / <double>distinct_count
    return result
