from libcpp.vector cimport vector

from splicewood.pyx.dollo_branches cimport Branches
from splicewood.pyx.dollo_plan cimport Plan


cdef class Masses:
    cdef Plan plan
    cdef int states, categories, min_tips
    cdef vector[double] values  # (categories, entries, states * min_tips + 1)
    cdef vector[double] invariant  # (categories, entries, states + 2); empty unless absence must be detected
    cdef vector[double] adjoints, invariant_adjoints  # of one category
    cdef vector[double] row_adjoints  # (rows)
    cdef double birth_rate  # the sum of count / mass, at the last evaluation

    cdef double evaluate(self, Branches branches, bint with_adjoints) noexcept nogil
