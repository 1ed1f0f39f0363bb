"""Polling of a job's cancellation flag and deadline, without the GIL."""

from cpython.time cimport monotonic
from libc.stdint cimport uint8_t

cdef struct CancelToken:
    const volatile uint8_t* cancelled  # owned by the job, which the kernel must keep alive
    double deadline  # in seconds of `time.monotonic`


cdef inline CancelToken make_cancel_token(job):
    cdef const uint8_t[::1] flag = job.cancel_flag
    return CancelToken(&flag[0], job.deadline)


cdef inline bint should_stop(const CancelToken* token) noexcept nogil:
    return token.cancelled[0] or monotonic() > token.deadline
