"""A family as the flat arrays that kernels take, and the status of each exon in each gene."""

from enum import IntEnum
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike, NDArray

from splicewood.errors import InputError
from splicewood.family import Family
from splicewood.pyx.encoding import Encoding
from splicewood.pyx.statuses import fill_ancestors


class FamilyArrays:
    """Transcript t has `exons[starts[t]:starts[t + 1]]`, in the matching `variants`."""

    def __init__(self, family: Family):
        transcripts = family.transcripts
        self.parents = np.array(family.tree.parents, np.int32)
        self.transcript_genes = np.array([transcript.gene for transcript in transcripts], np.int32)
        self.starts = np.cumsum([0, *(len(transcript.exons) for transcript in transcripts)], dtype=np.int64)
        self.exons = np.fromiter(chain.from_iterable(t.exons for t in transcripts), np.int32, self.starts[-1])
        self.variants = np.fromiter(chain.from_iterable(t.variants for t in transcripts), np.int32, self.starts[-1])
        self.variant_counts = np.array([len(variants) for variants in family.variants], np.int32)

    def compute_exon_sets(self) -> NDArray[np.uint64]:
        """Return (transcripts, words) bit sets of the exons, ignoring variants."""
        sets = np.zeros((len(self.transcript_genes), len(self.variant_counts) // 64 + 1), np.uint64)
        transcript_indices = np.repeat(np.arange(len(self.transcript_genes)), np.diff(self.starts))
        np.add.at(
            sets.ravel(),
            transcript_indices * sets.shape[1] + self.exons // 64,
            1 << (self.exons % 64).astype(np.uint64),
        )
        return sets

    def encode(self, statuses: NDArray[np.uint8], *, with_exons: bool = True) -> Encoding:
        """Return bit planes of the exons that can change: those that are alternative somewhere, or have variants."""
        can_change = (statuses & 1).any(axis=0) | (self.variant_counts > 1)
        scored = np.flatnonzero(can_change & with_exons).astype(np.int32)
        return Encoding(
            self.parents.tolist(),
            self.transcript_genes.tolist(),
            self.starts,
            self.exons,
            self.variants,
            self.variant_counts,
            statuses,
            scored,
        )


class Status(IntEnum):
    """Whether none, some or all of a gene's transcripts include an exon."""

    ABSENT = 0
    ALTERNATIVE = 1
    CONSTITUTIVE = 2


def compute_leaf_statuses(arrays: FamilyArrays) -> NDArray[np.uint8]:
    """Return (genes, exons) of `Status` as the transcripts show them. Ancestors are ABSENT."""
    gene_count, exon_count = len(arrays.parents), len(arrays.variant_counts)
    cells = np.repeat(arrays.transcript_genes.astype(np.int64) * exon_count, np.diff(arrays.starts)) + arrays.exons
    present, carrier_counts = np.unique(cells, return_counts=True)
    is_constitutive = carrier_counts == np.bincount(arrays.transcript_genes)[present // exon_count]
    statuses = np.zeros((gene_count, exon_count), np.uint8)
    statuses.flat[present] = np.where(is_constitutive, Status.CONSTITUTIVE, Status.ALTERNATIVE)
    return statuses


def infer_statuses(arrays: FamilyArrays) -> NDArray[np.uint8]:
    """Return (genes, exons) of `Status` by Dollo parsimony. A tie between histories resolves to ALTERNATIVE."""
    by_exon = np.ascontiguousarray(compute_leaf_statuses(arrays).T)
    fill_ancestors(arrays.parents, by_exon)
    return np.ascontiguousarray(by_exon.T)


def validate_statuses(arrays: FamilyArrays, statuses: ArrayLike) -> NDArray[np.uint8]:
    """Return a copy of `statuses`. Raise `InputError` unless its shape is right and its leaves match `arrays`."""
    given, observed = np.asarray(statuses), compute_leaf_statuses(arrays)
    if given.shape != observed.shape or not np.isin(given, list(Status)).all():
        raise InputError(f"the statuses must be {observed.shape[0]} genes by {observed.shape[1]} exons, each 0, 1 or 2")
    leaves = np.unique(arrays.transcript_genes)
    if (given[leaves] != observed[leaves]).any():
        raise InputError("the statuses of the leaf genes contradict their transcripts")
    return np.array(given, np.uint8, order="C")
