from libcpp.vector cimport vector

cdef enum:
    UNMATCHED = -1  # the mate of an inside part whose lineage has no transcript outside the clade


cdef class BranchTraversal:
    cdef readonly int gene_count  # nodes of the gene tree, in postorder
    cdef readonly int transcript_count
    cdef vector[int] parents  # (genes,) -1 at the root
    cdef vector[vector[int]] children  # (genes, children)
    cdef vector[int] first_transcripts  # (genes,) at a leaf, inside part i is transcript first_transcripts[gene] + i
    cdef vector[int] inside_counts  # (genes,) lineages with a transcript in the clade
    cdef vector[vector[int]] parent_parts  # (genes, inside parts) the parent's inside part of the same lineage
    cdef vector[vector[int]] fan_outs  # (genes, inside parts) child genes that have an inside part of the lineage
    cdef vector[int] outside_counts  # (genes,) on the current path: lineages with a transcript outside the clade
    cdef vector[vector[int]] mates  # (genes, inside parts) on the current path: the outside part, or UNMATCHED
    # An identifier below outside_counts[parent] is that outside part of the parent; larger ones have no such part.
    cdef vector[vector[int]] lineages  # (genes, inside parts) identifiers, valid while the parent is on the path
    cdef vector[int] lineage_counts  # (genes,) on the current path: identifiers issued to the children's parts
    cdef vector[vector[int]] sibling_lineages  # (genes, parts) identifiers of the outside parts that the parent lacks
    cdef vector[int] lineage_indices  # (identifiers,) in `enter_branch`: the outside part; otherwise scratch space

    cdef int enter_branch(self, int gene) except -1 nogil
    cdef int leave_branch(self, int gene) except -1 nogil
    cdef int traverse(self) except -1 nogil
    cdef int write_labels(self, int* labels) except -1 nogil
    cdef int _open_gene(self, int gene) except -1 nogil
    cdef int _close_gene(self, int gene) except -1 nogil
    cdef int _merge_children(self, int gene, vector[int]& identifiers) except -1 nogil
