from splicewood.pyx.dollo_branches cimport Branches
from splicewood.pyx.dollo_plan cimport Plan


cdef void* allocate_workspace(size_t entry_count, Branches branches) except NULL
cdef double sum_log_intensities(
    void* workspace, Plan plan, const double* allowed, Branches branches, bint with_adjoints
) noexcept nogil
