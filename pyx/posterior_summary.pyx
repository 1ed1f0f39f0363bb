"""Summaries of sampled forests. `labels` is (draws, transcripts), with values below the number of transcripts."""

import numpy as np

from libcpp.vector cimport vector


def count_pairs(const int[:, ::1] labels, int batch_count, double min_probability):
    """Return the pairs that share a tree in at least `min_probability` of the draws, and their frequency by batch.

    The draws are `batch_count` consecutive batches of one size. The results are (pairs, 2) and (pairs, batches).
    """
    cdef int draw_count = labels.shape[0], size = labels.shape[1], batch_size = draw_count // batch_count
    cdef int[:, ::1] successors = np.empty((draw_count, size), np.int32)  # the next transcript of the same tree
    cdef vector[int] latest, counts, totals, partners, pairs, pair_counts
    cdef int draw, first, second, batch
    with nogil:
        for draw in range(draw_count):
            latest.assign(size, -1)
            for first in range(size - 1, -1, -1):
                successors[draw, first] = latest[labels[draw, first]]
                latest[labels[draw, first]] = first
        counts.assign(size * batch_count, 0)
        totals.assign(size, 0)
        for first in range(size):
            for draw in range(draw_count):
                second, batch = successors[draw, first], draw // batch_size
                while second >= 0:
                    if not totals[second]:
                        partners.push_back(second)
                    totals[second] += 1
                    counts[second * batch_count + batch] += 1
                    second = successors[draw, second]
            for second in partners:
                if totals[second] >= min_probability * draw_count:
                    pairs.push_back(first)
                    pairs.push_back(second)
                    for batch in range(batch_count):
                        pair_counts.push_back(counts[second * batch_count + batch])
                totals[second] = 0
                for batch in range(batch_count):
                    counts[second * batch_count + batch] = 0
            partners.clear()
    pair_array = np.array(pairs, np.int32).reshape(-1, 2)
    order = np.lexsort(pair_array.T[::-1])
    return pair_array[order], np.array(pair_counts).reshape(-1, batch_count)[order] / batch_size


def average_births(const int[:, ::1] labels, const int[::1] parents, const int[::1] transcript_genes,
                   const float[:, :] birth_hazards):
    """Return (transcripts, genes): the probability that each transcript's lineage was born above each gene.

    `birth_hazards` is (draws, genes): that probability for a lineage known to be alive in the gene.
    """
    births = np.zeros((labels.shape[1], parents.shape[0]))
    cdef double[:, ::1] sums = births
    cdef vector[int] roots
    cdef int draw, transcript, gene
    cdef double remaining
    with nogil:
        for draw in range(labels.shape[0]):
            roots.assign(labels.shape[1], -1)
            for transcript in range(labels.shape[1]):
                gene = roots[labels[draw, transcript]]
                gene = transcript_genes[transcript] if gene < 0 else gene
                while gene < transcript_genes[transcript]:  # in postorder, this stops at the common ancestor
                    gene = parents[gene]
                roots[labels[draw, transcript]] = gene
            for transcript in range(labels.shape[1]):
                gene, remaining = roots[labels[draw, transcript]], 1
                while parents[gene] >= 0 and remaining > 1e-9:
                    sums[transcript, gene] += remaining * birth_hazards[draw, gene]
                    remaining *= 1 - birth_hazards[draw, gene]
                    gene = parents[gene]
                sums[transcript, gene] += remaining
    return births / labels.shape[0]


def improve_forest(int[::1] labels, const int[::1] transcript_genes, const long long[::1] starts,
                   const int[::1] partners, const double[::1] probabilities, double threshold):
    """Move single transcripts in `labels` while that raises the sum of probability - `threshold` over joined pairs.

    Transcript t has `partners[starts[t]:starts[t + 1]]`, with the matching `probabilities`.
    """
    cdef int size = labels.shape[0], transcript, other, label, best
    cdef long long index
    cdef vector[int] sizes = np.bincount(labels, minlength=size).tolist()
    cdef vector[int] unused_labels = np.flatnonzero(np.bincount(labels, minlength=size) == 0).tolist()
    cdef vector[int] gene_starts = np.searchsorted(transcript_genes, np.arange(np.max(transcript_genes) + 2)).tolist()
    cdef vector[double] sums
    cdef double best_gain
    cdef bint has_moved = True
    sums.assign(size, 0)
    with nogil:
        while has_moved:
            has_moved = False
            for transcript in range(size):
                for index in range(starts[transcript], starts[transcript + 1]):
                    sums[labels[partners[index]]] += probabilities[index]
                best = labels[transcript]
                best_gain = sums[best] - threshold * (sizes[best] - 1) + 1e-9
                for other in range(gene_starts[transcript_genes[transcript]],
                                   gene_starts[transcript_genes[transcript] + 1]):
                    sums[labels[other]] = 0  # a tree has at most one transcript of a gene
                if best_gain < 0:
                    best, best_gain = unused_labels.back(), 0
                for index in range(starts[transcript], starts[transcript + 1]):
                    label = labels[partners[index]]
                    if sums[label] - threshold * sizes[label] > best_gain:
                        best, best_gain = label, sums[label] - threshold * sizes[label]
                    sums[label] = 0
                if best == labels[transcript]:
                    continue
                if not sizes[best]:
                    unused_labels.pop_back()
                sizes[best] += 1
                sizes[labels[transcript]] -= 1
                if not sizes[labels[transcript]]:
                    unused_labels.push_back(labels[transcript])
                labels[transcript], has_moved = best, True
