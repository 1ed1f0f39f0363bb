"""Truncated reads: transcripts without an annotated CDS that are partial copies of another transcript."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import replace
from itertools import accumulate, pairwise
from operator import or_

from splicewood.exons.annotation import Gene, Isoform, Span, merge_spans, translate_bases


def extend_reads(gene: Gene) -> tuple[Gene, list[str]]:
    """Extend each read of `gene` to the most upstream start of its intron chain. Also return the extended names.

    Otherwise each truncation would select another start codon, and count as another isoform.
    """
    if all(isoform.cds_span for isoform in gene.isoforms) or _has_only_reading_frames(gene):
        return gene, []
    keys = [(isoform.biotype, _get_introns(isoform)) for isoform in gene.isoforms]
    first_exons: dict[tuple[str, tuple[Span, ...]], list[Span]] = defaultdict(list)
    for key, isoform in zip(keys, gene.isoforms, strict=True):
        first_exons[key] += [exon[:2] for exon in isoform.exons[:1]]
    # Unspliced reads all have the empty chain, and are one isoform only if they overlap.
    starts = {key: [start for start, _ in merge_spans(spans)] for key, spans in first_exons.items()}
    isoforms, extended_names = [], []
    for key, isoform in zip(keys, gene.isoforms, strict=True):
        exons = isoform.exons
        if exons and not isoform.cds_span:
            start = starts[key][bisect_right(starts[key], exons[0].start) - 1]
            if start < exons[0].start:
                exons = [exons[0]._replace(start=start), *exons[1:]]
                extended_names.append(isoform.name)
        isoforms.append(isoform if exons is isoform.exons else replace(isoform, exons=exons))
    return replace(gene, isoforms=isoforms), extended_names


def find_fragments(gene: Gene) -> dict[str, str]:
    """Return the reason to reject each read of `gene` that is contained in a transcript with more exons, by name."""
    reads = [isoform for isoform in gene.isoforms if isoform.exons and not isoform.cds_span]
    if not reads:
        return {}
    index = _ContainmentIndex(gene.isoforms)
    return {read.name: f"it is a fragment of {name}" for read in reads if (name := index.find_container(read))}


def _get_introns(isoform: Isoform) -> tuple[Span, ...]:
    return tuple([(left.end, right.start) for left, right in pairwise(isoform.exons)])


def _has_only_reading_frames(gene: Gene) -> bool:
    """Return whether every transcript runs exactly from ATG to a stop codon: then the exons are annotated CDSs."""
    for isoform in gene.isoforms:
        bases = gene.splice_exons(isoform.exons)
        if len(bases) % 3 or not bases.startswith("ATG") or translate_bases(bases[-3:], gene.genetic_code) != "*":
            return False
    return True


class _ContainmentIndex:
    """Inverted indices from exons and introns to bitsets of transcripts, in which bit order is name order."""

    def __init__(self, isoforms: list[Isoform]):
        isoforms = sorted(isoforms, key=lambda isoform: isoform.name)
        self._names = [isoform.name for isoform in isoforms]
        self._by_exon: dict[Span, int] = defaultdict(int)
        self._by_intron: dict[Span, int] = defaultdict(int)
        by_exon_count = [0] * (max(len(isoform.exons) for isoform in isoforms) + 2)
        for index, isoform in enumerate(isoforms):
            bit = 1 << index
            by_exon_count[len(isoform.exons)] |= bit
            for exon in isoform.exons:
                self._by_exon[exon[:2]] |= bit
            for intron in _get_introns(isoform):
                self._by_intron[intron] |= bit
        self._by_min_exon_count = list(accumulate(reversed(by_exon_count), or_))[::-1]
        self._by_donor = _accumulate_unions([(end, start, bits) for (start, end), bits in self._by_exon.items()])
        self._by_acceptor = _accumulate_unions([(start, -end, bits) for (start, end), bits in self._by_exon.items()])
        spliced_exons = sorted(span for span, bits in self._by_exon.items() if bits & self._by_min_exon_count[2])
        self._exon_starts = [start for start, _ in spliced_exons]
        # For each prefix of `spliced_exons`, the end and start of the exon that ends last.
        self._furthest_exons = list(accumulate([(end, start) for start, end in spliced_exons], max))

    def find_container(self, read: Isoform) -> str:
        """Return the name of a transcript with more exons that contains `read`, or ''."""
        first, last = read.exons[0], read.exons[-1]
        candidates = self._by_min_exon_count[len(read.exons) + 1]
        if len(read.exons) == 1:
            count = bisect_right(self._exon_starts, first.start)
            end, start = self._furthest_exons[count - 1] if count else (first.start, first.start)
            candidates &= self._by_exon[start, end] if end >= first.end else 0
        else:
            candidates &= self._by_donor[first.end, first.start]
            candidates &= self._by_acceptor[last.start, -last.end]
            for exon in read.exons[1:-1]:
                candidates &= self._by_exon[exon[:2]]
            for intron in _get_introns(read):
                candidates &= self._by_intron[intron]
        return self._names[(candidates & -candidates).bit_length() - 1] if candidates else ""


def _accumulate_unions(entries: list[tuple[int, int, int]]) -> dict[tuple[int, int], int]:
    """For each (key, value, bitset) of `entries`, map (key, value) to the union of that key's bitsets up to value."""
    unions, running_unions = {}, defaultdict[int, int](int)
    for key, value, bits in sorted(entries):
        running_unions[key] |= bits
        unions[key, value] = running_unions[key]
    return unions
