cdef enum:  # the values of splicewood.Status
    ABSENT, ALTERNATIVE, CONSTITUTIVE
