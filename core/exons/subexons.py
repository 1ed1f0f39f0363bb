"""Splitting of a gene's exons into sub-exons at every annotated splice site."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from splicewood.exons.annotation import Exon, Gene, Isoform, Span, merge_spans
from splicewood.exons.genetic_codes import STANDARD_CODE

NON_CODING = -1

type FramedSpan = tuple[int, int, int]  # start, end, and the position of codon starts modulo 3 or NON_CODING


class Region(NamedTuple):
    """The unit of alignment: a union of overlapping exons that have one reading frame, or are non-coding."""

    start: int
    frame: int  # the number of bases before the first complete codon, or NON_CODING
    bases: str
    offset: int  # of its first base in the concatenation of the gene's regions
    transcripts: frozenset[str]  # the names of the transcripts that overlap it
    genetic_code: int = STANDARD_CODE


class Subexon(NamedTuple):
    """A range of a region that no transcript splits."""

    start: int
    end: int
    region: int


@dataclass(frozen=True)
class SplitGene:
    """`paths` maps each transcript to its sub-exon indices from 5' to 3', each with its annotated exon."""

    name: str
    regions: list[Region]
    subexons: list[Subexon]
    paths: dict[str, list[tuple[int, Exon]]]
    utr_frames: list[FramedSpan]  # the frame in which a UTR is read where another transcript is coding; ascending

    def get_offsets(self, subexon: Subexon) -> slice:
        """Return the range of `subexon` in the concatenation of the regions."""
        region = self.regions[subexon.region]
        return slice(region.offset + subexon.start - region.start, region.offset + subexon.end - region.start)


def split_gene(gene: Gene, utrs: bool, utr_frames: list[FramedSpan] | None = None) -> SplitGene:
    """Split `gene` at splice sites and CDS boundaries, but not at transcription start or end sites.

    `utr_frames` replaces the gene's own, so that all genes on one reference read their UTRs alike.
    """
    exons = {isoform.name: isoform.exons if utrs else isoform.clip_exons(isoform.cds_span) for isoform in gene.isoforms}
    cds_frames = {isoform.name: _compute_frames(isoform) for isoform in gene.isoforms}
    sites = {site for path in exons.values() for left, right in pairwise(path) for site in (left.end, right.start)}
    sites |= {site for isoform in gene.isoforms for site in isoform.cds_span or ()}
    sites |= {site for span in merge_spans([exon[:2] for path in exons.values() for exon in path]) for site in span}
    sites |= {site for span in utr_frames or () for site in span[:2]}
    cut_points = sorted(sites)

    @cache
    def split_span(span: Span) -> list[Span]:
        return list(pairwise(cut_points[bisect_right(cut_points, span[0]) - 1 : bisect_left(cut_points, span[1]) + 1]))

    frames = {
        name: {part: frame for span, frame in cds for part in split_span(span)} for name, cds in cds_frames.items()
    }
    if utr_frames is None:
        utr_frames = _compute_majority_frames(frames.values()) if utrs else []
    majority_frames = {part: frame for start, end, frame in utr_frames for part in split_span((start, end))}
    paths = {
        name: [
            ((*part, frames[name].get(part, majority_frames.get(part, NON_CODING))), exon)
            for exon in path
            for part in split_span(exon[:2])
        ]
        for name, path in exons.items()
    }
    return _build_regions(gene, paths, utr_frames)


def _compute_majority_frames(frames: Iterable[dict[Span, int]]) -> list[FramedSpan]:
    """Return the maximal spans that have one most frequent frame among the transcripts' `frames`."""
    frame_counts: dict[Span, Counter[int]] = defaultdict(Counter)
    for frame_by_span in frames:
        for part, frame in frame_by_span.items():
            frame_counts[part][frame] += 1
    spans: list[FramedSpan] = []
    for (start, end), counts in sorted(frame_counts.items()):
        frame = max(sorted(counts), key=counts.__getitem__)
        spans.append((spans.pop()[0] if spans and spans[-1][1:] == (start, frame) else start, end, frame))
    return spans


def _compute_frames(isoform: Isoform) -> list[tuple[Span, int]]:
    """Return each CDS span of `isoform`, with the position of its codon starts modulo 3."""
    parts, cds_length = [], 0
    for start, end, _ in isoform.clip_exons(isoform.cds_span):
        parts.append(((start, end), (start - cds_length) % 3))
        cds_length += end - start
    return parts


def _build_regions(
    gene: Gene, paths: dict[str, list[tuple[FramedSpan, Exon]]], utr_frames: list[FramedSpan]
) -> SplitGene:
    transcripts_by_span = defaultdict(set)
    for name, path in paths.items():
        for part, _ in path:
            transcripts_by_span[part].add(name)
    span_groups: list[list[FramedSpan]] = []
    for part in sorted(transcripts_by_span, key=lambda part: (part[2], part[0])):
        if span_groups and span_groups[-1][-1][1:] == (part[0], part[2]):
            span_groups[-1].append(part)
        else:
            span_groups.append([part])

    regions: list[Region] = []
    subexons: list[Subexon] = []
    subexon_indices, offset = {}, 0
    for span_group in sorted(span_groups):
        start, end, frame = span_group[0][0], span_group[-1][1], span_group[0][2]
        for part in span_group:
            subexon_indices[part] = len(subexons)
            subexons.append(Subexon(part[0], part[1], len(regions)))
        frame_offset = frame if frame == NON_CODING else (frame - start) % 3
        transcripts = frozenset(name for part in span_group for name in transcripts_by_span[part])
        regions.append(
            Region(start, frame_offset, gene.get_sequence(start, end), offset, transcripts, gene.genetic_code)
        )
        offset += end - start
    indexed_paths = {name: [(subexon_indices[part], exon) for part, exon in path] for name, path in paths.items()}
    return SplitGene(gene.name, regions, subexons, indexed_paths, utr_frames)
