from libc.stdint cimport int32_t, uint64_t
from libcpp.vector cimport vector

from splicewood.pyx.sankoff cimport ProfileShape


cdef class Encoding:
    cdef readonly int gene_count  # leaves and ancestors
    cdef readonly int transcript_count  # observed transcripts
    cdef readonly int link_count  # constraints of the link rule
    cdef ProfileShape shape  # of every state set below; `size` is shape.size
    cdef vector[int] parents  # (genes,) in postorder; -1 at the root
    cdef vector[vector[int]] children  # (genes, children) in ascending order
    cdef vector[int] transcript_genes  # (transcripts,) in ascending order
    cdef vector[int] first_transcript  # (genes + 1,) offsets of each gene's transcripts
    cdef vector[int] clade_start  # (genes,) the first transcript of each gene's clade
    cdef vector[int] gene_links  # (genes,) link index; -1 for the root, and for the first of exactly two siblings
    cdef const int32_t[:, ::1] slot_exons  # (genes, 64 * words) the exon in each slot, or -1
    cdef uint64_t[:, ::1] allowed  # (genes, size) the states that a transcript of the gene may have
    # (genes, size) the parent's allowed states, for exons whose change has a cost
    cdef readonly uint64_t[:, ::1] charged
    cdef uint64_t[:, ::1] observed  # (transcripts, size) each leaf's profile
