from libc.stdint cimport uint8_t, uint64_t
from libcpp.vector cimport vector

from splicewood.pyx.branch_traversal cimport BranchTraversal
from splicewood.pyx.cancellation cimport CancelToken

cdef enum:
    LEVEL_COUNT = 5  # absent, three partial inclusion levels, and constitutive
    PARTIAL_COUNT = 3
    CONSTITUTIVE = 4

cdef struct GeneState:
    double time  # of the branch above, scaled to a mean of 1
    double retention  # the probability that a lineage does not redraw a given exon on it
    double survival  # the probability that a lineage survives it
    double birth_mass  # the expected number of lineages that are born on it and reach the gene
    double unseen  # the probability that a lineage alive in the gene is annotated in no leaf below
    double missed  # the same, for a lineage alive in the parent
    double outside_mass  # the expected number of lineages alive in the gene and annotated nowhere outside its clade
    double transitions[LEVEL_COUNT][LEVEL_COUNT]  # of levels on the branch; row 0 has the mass of an exon's origin


cdef class PosteriorSweep(BranchTraversal):
    cdef readonly int column_count
    cdef int stride  # column_count, rounded up to a multiple of 4 with inert columns
    cdef int twin_words  # 64-bit words in a set of twin groups
    cdef uint64_t seed
    cdef CancelToken token
    cdef readonly double work  # multiply-adds so far, roughly
    cdef double inclusion[LEVEL_COUNT]  # the fraction of a gene's transcripts that include an exon at each level
    cdef double variances[LEVEL_COUNT]  # of a transcript's inclusion of the exon
    cdef double covariances[LEVEL_COUNT][LEVEL_COUNT]  # of its inclusion at the two ends of a branch, without a redraw
    cdef double up_factors[LEVEL_COUNT][LEVEL_COUNT]  # covariances over the variance at the first level
    cdef vector[double] twin_bonuses  # (twin groups + 1,) the factor for joining parts that share so many groups
    cdef vector[GeneState] genes  # (genes,)
    cdef vector[int] depths  # (genes,) branches from the root
    cdef vector[uint8_t] levels  # (genes, stride)

    # The inside of each clade. Its cluster is the connected set of genes, from its root down, with the root's level.
    cdef vector[uint8_t] cluster_levels  # (genes, stride) the level at which the cluster was last built
    cdef vector[int] cluster_origins  # (genes, stride) genes just below the cluster that have the exon
    cdef vector[double] cluster_weights  # (genes, levels, stride) the relative likelihood of each level for the cluster
    cdef vector[vector[double]] cluster_scores  # (genes, inside parts, partial levels, stride) at each of those
    cdef vector[vector[double]] scores  # (genes, inside parts, stride) at the current levels
    cdef vector[vector[double]] young_masses  # (genes, inside parts) the mass born below the gene, per lineage alive
    cdef vector[vector[uint64_t]] inside_twins  # (genes, inside parts, twin_words)

    # The outside of each clade on the current path.
    cdef vector[vector[double]] outside_scores  # (depths, outside parts, stride) in the parent gene
    cdef vector[vector[double]] outside_alive  # (depths, outside parts) the probability that it is alive in the gene
    cdef vector[vector[uint64_t]] outside_twins  # (depths, outside parts, twin_words)

    cdef vector[double] weights  # (levels, stride) scratch: the weights of a move's candidate levels
    cdef vector[double] site_scores  # (inside parts, partial levels, stride) scratch: for a move of one gene
    cdef vector[double] buffers  # (9, stride) scratch
    cdef vector[double] outside_factors  # (outside parts,) scratch: the presence odds of joining each
    cdef vector[float] surrogate_odds  # (inside parts, 1 + outside parts) scratch: of each mate, with none first
    cdef vector[float] active_scores  # (active columns, outside parts) scratch: outside_scores, transposed
    cdef vector[int] active_columns  # scratch: those whose level in the parent gene is partial
    cdef vector[int] owners  # (outside parts,) after a move: the inside part matched to each, or UNMATCHED
    cdef vector[int] visit_counts  # (parts,) scratch

    cdef int update_leaf(self, int gene) except -1 nogil
    cdef int refresh_messages(self) except -1 nogil
    cdef double compute_exon_log_likelihood(self) except? 1 nogil
    cdef int _build_outside(self, int gene) except -1 nogil
    cdef int _build_inside(self, int gene) except -1 nogil
    cdef int _build_presence(self, int gene) except -1 nogil
    cdef int _merge_scores(self, int gene, bint as_cluster, double* weights, vector[double]& merged) except -1 nogil
    cdef int _resample_branch(self, int gene, const double* scores) except -1 nogil
    cdef int _build_surrogate(self, int gene, const double* scores) except -1 nogil
    cdef void _resample_matching(self, int gene, const double* scores) noexcept nogil
    cdef void _try_exchange(self, int gene, int first, int second, int second_mate, double surrogate_ratio,
                            const double* scores) noexcept nogil
    cdef double _get_join_odds(self, int gene, int part, int mate) noexcept nogil
    cdef void _normalise_weights(self, int gene, double* weights) noexcept nogil
    cdef void _select_scores(self, int gene, int column) noexcept nogil
