"""A family and its exon statuses as bit planes (see sankoff.pxd)."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libcpp.vector cimport vector

from splicewood.pyx.statuses cimport ABSENT, ALTERNATIVE, CONSTITUTIVE


cdef class Encoding:
    """Bit planes of the exons in `scored`. Exons that never occur in the same gene may share a slot.

    Transcript t has `exons[starts[t]:starts[t + 1]]`, with the corresponding `variants`.
    """

    def __init__(self, parents, transcript_genes, const int64_t[::1] starts, const int32_t[::1] exons,
                 const int32_t[::1] variants, const int32_t[::1] variant_counts, const uint8_t[:, ::1] statuses,
                 const int32_t[::1] scored):
        self.gene_count, self.transcript_count = len(parents), len(transcript_genes)
        self.parents, self.transcript_genes = parents, transcript_genes
        self.first_transcript = np.searchsorted(transcript_genes, np.arange(self.gene_count + 1)).tolist()
        self.children.resize(self.gene_count)
        cdef int gene, parent
        self.clade_start = self.first_transcript
        for gene in range(self.gene_count - 1):
            parent = self.parents[gene]
            self.children[parent].push_back(gene)
            self.clade_start[parent] = min(self.clade_start[parent], self.clade_start[gene])
        self.gene_links.assign(self.gene_count, -1)
        for gene in range(self.gene_count - 1):
            parent = self.parents[gene]
            if self.children[parent].size() > 2 or self.children[parent][1] == gene:
                self.gene_links[gene] = self.link_count
                self.link_count += 1

        self.slot_exons = _assign_slots(self.parents, statuses, scored)
        self.shape.words = self.slot_exons.shape[1] // 64
        self.shape.planes = 1 + int(np.asarray(variant_counts)[scored].max(initial=1))
        self.shape.size = self.shape.planes * self.shape.words
        self.allowed = np.zeros((self.gene_count, self.shape.size), np.uint64)
        self.charged = np.zeros((self.gene_count, self.shape.size), np.uint64)
        self.observed = np.zeros((self.transcript_count, self.shape.size), np.uint64)
        cdef vector[int] exon_planes = vector[int](variant_counts.shape[0])
        cdef int transcript
        cdef int64_t offset
        with nogil:
            for gene in range(self.gene_count):
                _encode_gene_states(self, gene, statuses, variant_counts)
            for transcript in range(self.transcript_count):
                for offset in range(starts[transcript], starts[transcript + 1]):
                    exon_planes[exons[offset]] = 1 + variants[offset]
                _encode_transcript(self, transcript, exon_planes.data())
                for offset in range(starts[transcript], starts[transcript + 1]):
                    exon_planes[exons[offset]] = 0

    @property
    def slots(self):
        """(genes, slots): the exon in each slot, or -1."""
        return np.asarray(self.slot_exons)

    def get_transcript_genes(self):
        """Return the gene index of each transcript."""
        return self.transcript_genes

    def get_link_genes(self):
        """Return, for each link, the genes that it requires to share a tree with a sibling."""
        return [
            self.children[parent] if self.children[parent].size() == 2 else [gene]
            for gene, parent in enumerate(self.parents)
            if self.gene_links[gene] >= 0
        ]


cdef object _assign_slots(const vector[int]& parents, const uint8_t[:, ::1] statuses, const int32_t[::1] scored):
    """Return the exon in each (gene, slot). In preorder, an exon inherits its slot or takes the first free one."""
    cdef int gene_count = parents.size(), gene, parent, slot, index, exon, present_count, slot_count = 1
    for gene in range(gene_count):
        present_count = 0
        for index in range(scored.shape[0]):
            present_count += statuses[gene, scored[index]] != ABSENT
        slot_count = max(slot_count, present_count)
    slots = np.full((gene_count, (slot_count + 63) // 64 * 64), -1, np.int32)
    cdef int32_t[:, ::1] slot_exons = slots
    with nogil:
        for gene in range(gene_count - 1, -1, -1):
            parent = parents[gene]
            for slot in range(slot_count if parent >= 0 else 0):
                exon = slot_exons[parent, slot]
                if exon >= 0 and statuses[gene, exon] != ABSENT:
                    slot_exons[gene, slot] = exon
            slot = 0
            for index in range(scored.shape[0]):
                exon = scored[index]
                if statuses[gene, exon] != ABSENT and (parent < 0 or statuses[parent, exon] == ABSENT):
                    while slot_exons[gene, slot] >= 0:
                        slot += 1
                    slot_exons[gene, slot] = exon
    return slots


cdef void _encode_gene_states(Encoding encoding, int gene, const uint8_t[:, ::1] statuses,
                              const int32_t[::1] variant_counts) noexcept nogil:
    cdef int slot, exon, parent = encoding.parents[gene]
    for slot in range(encoding.slot_exons.shape[1]):
        exon = encoding.slot_exons[gene, slot]
        if exon < 0:
            continue
        _set_state_bits(&encoding.allowed[gene, 0], encoding.shape.words, slot, statuses[gene, exon],
                        variant_counts[exon])
        if parent >= 0 and (statuses[parent, exon] != ABSENT or statuses[gene, exon] == ALTERNATIVE):
            _set_state_bits(&encoding.charged[gene, 0], encoding.shape.words, slot, statuses[parent, exon],
                            variant_counts[exon])


cdef void _set_state_bits(uint64_t* states, int words, int slot, int status, int variants) noexcept nogil:
    cdef int plane
    for plane in range(1 if status == CONSTITUTIVE else 0, 1 if status == ABSENT else 1 + variants):
        states[plane * words + slot // 64] |= 1ULL << (slot % 64)


cdef void _encode_transcript(Encoding encoding, int transcript, const int* exon_planes) noexcept nogil:
    cdef int gene = encoding.transcript_genes[transcript], slot, offset
    for offset in range(encoding.shape.size):
        encoding.observed[transcript, offset] = encoding.allowed[gene, offset]
    for slot in range(encoding.slot_exons.shape[1]):
        if encoding.slot_exons[gene, slot] >= 0:
            offset = exon_planes[encoding.slot_exons[gene, slot]] * encoding.shape.words + slot // 64
            encoding.observed[transcript, offset] &= ~(1ULL << (slot % 64))
