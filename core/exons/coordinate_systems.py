"""Grouping of genes that share a coordinate system, as do annotations of several species on one reference.

Within a group, equal positions are homologous. Sequence alone could not distinguish equal tandem copies.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from splicewood.exons.aligner import Ints
from splicewood.exons.annotation import Exon, Gene, merge_spans
from splicewood.exons.subexons import NON_CODING, SplitGene, split_gene
from splicewood.pyx.sequence_alignment import count_mismatches

_FLANK_LENGTH = 8  # exonic bases on each side of an intron that identify it
_MAX_MISMATCH_RATE = 0.05  # allows for the substitutions of a strain's own genome
_MIN_OVERLAP_LENGTH = 12  # a shorter overlap can agree by chance
_MAX_CANDIDATES = 3

type _Junction = tuple[int, str]  # an intron's length and both flanks, or its donor's position and one flank


class CoordinateSystem:
    """Genes whose exons agree wherever they overlap, once each gene's positions are shifted by a constant."""

    def __init__(self) -> None:
        self.shifts: dict[int, int] = {}  # by gene index
        self._sequences: dict[int, str] = {}  # of each merged exon span, by its start, in ascending order

    def add_gene(self, gene_index: int, gene: Gene, shift: int) -> None:
        """Add `gene`, whose positions plus `shift` are those of this system."""
        self.shifts[gene_index] = shift
        sequences = [*_list_sequences(gene, shift), *self._sequences.items()]
        if len(self.shifts) == 1:
            self._sequences = dict(sequences)
            return
        spans = merge_spans([(start, start + len(bases)) for start, bases in sequences])
        starts, buffers = [start for start, _ in spans], [bytearray(end - start) for start, end in spans]
        for start, bases in sequences:
            index = bisect_right(starts, start) - 1
            buffers[index][start - starts[index] : start - starts[index] + len(bases)] = bases.encode()
        self._sequences = {start: buffer.decode() for start, buffer in zip(starts, buffers, strict=True)}

    def is_compatible(self, gene: Gene, shift: int) -> bool:
        """Return whether all overlaps with `gene` agree, and leave no exons that an indel may have displaced."""
        starts, overlaps = list(self._sequences), []
        spans = _list_sequences(gene, shift)
        for start, bases in spans:
            for index in range(max(bisect_right(starts, start) - 1, 0), bisect_right(starts, start + len(bases) - 1)):
                other_start, other_bases = starts[index], self._sequences[starts[index]]
                low, high = max(start, other_start), min(start + len(bases), other_start + len(other_bases))
                if low < high:
                    mismatch_count = count_mismatches(
                        bases[low - start : high - start], other_bases[low - other_start : high - other_start]
                    )
                    if mismatch_count > 1 + _MAX_MISMATCH_RATE * (high - low):
                        return False
                    if high - low >= (_MIN_OVERLAP_LENGTH if mismatch_count else min(_MIN_OVERLAP_LENGTH, len(bases))):
                        overlaps.append((low, high))
        # Beyond the outermost overlaps nothing confirms the shift, so only one of the two may have exons there.
        gene_end, system_end = spans[-1][0] + len(spans[-1][1]), starts[-1] + len(self._sequences[starts[-1]])
        common_extent = max(spans[0][0], starts[0]), min(gene_end, system_end)
        return bool(overlaps) and (overlaps[0][0], overlaps[-1][1]) == common_extent

    def merge_genes(self, genes: Sequence[Gene], utrs: bool) -> SplitGene:
        """Return one gene with the distinct transcripts of this system's members in `genes`."""
        if len(self.shifts) == 1:
            return split_gene(genes[min(self.shifts)], utrs)
        isoforms = {}
        for gene_index, shift in self.shifts.items():
            for isoform in genes[gene_index].isoforms:
                exons = [Exon(start + shift, end + shift, "") for start, end, _ in isoform.exons]
                cds_span = isoform.cds_span and (isoform.cds_span[0] + shift, isoform.cds_span[1] + shift)
                name = f"{gene_index} {isoform.name}"
                isoforms[tuple(exons), cds_span] = replace(isoform, name=name, exons=exons, cds_span=cds_span)
        first_gene = genes[min(self.shifts)]
        return split_gene(replace(first_gene, isoforms=list(isoforms.values()), sequences=self._sequences), utrs)


def find_coordinate_systems(genes: Sequence[Gene]) -> list[CoordinateSystem]:
    """Partition `genes` into coordinate systems. Equal introns or donor sites propose the shifts."""
    systems: list[CoordinateSystem] = []
    donors: dict[_Junction, dict[tuple[int, int], None]] = defaultdict(dict)  # (system index, position)
    for gene_index in sorted(range(len(genes)), key=lambda index: -len(genes[index].sequences)):
        gene = genes[gene_index]
        junctions = list(_iterate_junctions(gene))
        votes = Counter(
            (system_index, donor - position)
            for junction, position in junctions
            for system_index, donor in donors[junction]
        )
        candidates = (candidate for candidate, _ in votes.most_common(_MAX_CANDIDATES))
        system_index, shift = next(
            ((index, shift) for index, shift in candidates if systems[index].is_compatible(gene, shift)),
            (len(systems), 0),
        )
        if system_index == len(systems):
            systems.append(CoordinateSystem())
        systems[system_index].add_gene(gene_index, gene, shift)
        for junction, position in junctions:
            donors[junction][system_index, position + shift] = None
    return systems


def _list_sequences(gene: Gene, shift: int) -> list[tuple[int, str]]:
    return [(start + shift, gene.get_sequence(start, end)) for start, end in gene.merge_exon_spans()]


def _iterate_junctions(gene: Gene) -> Iterator[tuple[_Junction, int]]:
    """Yield each distinct junction of `gene` with the position of its donor."""
    introns = {
        (left.end, right.start)
        for isoform in gene.isoforms
        for left, right in pairwise(isoform.exons)
        if left.end - left.start >= _FLANK_LENGTH <= right.end - right.start
    }
    for donor, acceptor in sorted(introns):
        flanks = gene.get_sequence(donor - _FLANK_LENGTH, donor) + gene.get_sequence(acceptor, acceptor + _FLANK_LENGTH)
        yield (acceptor - donor, flanks), donor
        yield (donor, flanks[:_FLANK_LENGTH]), donor


def split_member(gene: Gene, merged: SplitGene, shift: int, utrs: bool) -> SplitGene:
    """Split `gene`, a member of `merged` at `shift`, with the UTR frames of `merged`."""
    utr_frames = [(start - shift, end - shift, (frame - shift) % 3) for start, end, frame in merged.utr_frames]
    return split_gene(gene, utrs, utr_frames)


def map_bases(gene: SplitGene, merged: SplitGene, shift: int) -> Ints:
    """Return the index in `merged` of each base of `gene`: the one at its position plus `shift`, in its frame."""
    indices = np.full(sum(len(region.bases) for region in gene.regions), -1, np.intp)
    starts = np.array([region.start for region in merged.regions])
    ends = starts + [len(region.bases) for region in merged.regions]
    for region in gene.regions:
        start, end = region.start + shift, region.start + shift + len(region.bases)
        for index in np.flatnonzero((starts < end) & (ends > start)).tolist():
            other = merged.regions[index]
            is_in_frame = (other.start + other.frame - start - region.frame) % 3 == 0
            if other.frame == region.frame if NON_CODING in (other.frame, region.frame) else is_in_frame:
                positions = np.arange(max(start, other.start), min(end, ends[index]))
                indices[region.offset + positions - start] = other.offset + positions - other.start
    return indices
