"""Ancestral exon statuses by Sankoff parsimony (Sankoff 1975), with a single gain per exon (Dollo's law)."""

from libc.stdint cimport int32_t, uint8_t
from libcpp.vector cimport vector


def fill_ancestors(const int32_t[::1] parents, uint8_t[:, ::1] statuses):
    """Fill in the ancestors of `statuses` (exons, genes), which must be set at the leaves and ABSENT elsewhere."""
    cdef int gene_count = parents.shape[0], exon, gene, total_count
    cdef vector[int] leaf_counts = vector[int](gene_count)  # leaves of each clade that have the exon
    # The cost of a clade with a constitutive root, minus its cost with an alternative root.
    cdef vector[int] cost_difference = vector[int](gene_count)
    cdef uint8_t* status
    with nogil:
        for exon in range(statuses.shape[0]):
            status = &statuses[exon, 0]
            total_count = 0
            for gene in range(gene_count):
                leaf_counts[gene] = status[gene] != ABSENT
                cost_difference[gene] = 2 * ((status[gene] == ALTERNATIVE) - (status[gene] == CONSTITUTIVE))
                total_count += leaf_counts[gene]
            gene = 0
            while leaf_counts[gene] < total_count:
                leaf_counts[parents[gene]] += leaf_counts[gene]
                cost_difference[parents[gene]] += max(-1, min(1, cost_difference[gene]))
                gene += 1
            if total_count:
                status[gene] = ALTERNATIVE if cost_difference[gene] >= 0 else CONSTITUTIVE
            for gene in range(gene - 1, -1, -1):
                if leaf_counts[gene]:
                    cost_difference[gene] += 1 if status[parents[gene]] == ALTERNATIVE else -1
                    status[gene] = ALTERNATIVE if cost_difference[gene] >= 0 else CONSTITUTIVE
