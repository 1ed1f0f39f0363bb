"""The genomic coordinates of a family's exons, parsed from its metadata."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from splicewood.family import Family

_SPAN = re.compile(r"(?:^| )(\S+):([0-9]{1,12})-([0-9]{1,12})(?= |$)")
_CANONICAL_TAGS = {"MANE_Select", "MANE Select", "Ensembl_canonical", "RefSeq Select"}


class Span(NamedTuple):
    """Inclusive coordinates, negated on the minus strand so that they ascend from 5' to 3'."""

    start: int
    end: int

    @property
    def length(self) -> int:
        """The number of bases."""
        return self.end - self.start + 1


def format_exon_coordinates(spans: Iterable[tuple[str, int, int]]) -> str:
    """Return the value of `TranscriptMetadata.exon_coordinates` for the exon names and genomic ends in `spans`."""
    return " ".join(f"{exon}:{min(first, last)}-{max(first, last)}" for exon, first, last in spans)


class ExonCoordinates:
    """The spans of exons by transcript and by gene, parsed on demand."""

    def __init__(self, family: Family):
        self.family = family
        self._index_by_name = {name: index for index, name in enumerate(family.exons)}
        self._transcript_spans: dict[int, dict[int, Span]] = {}
        self._gene_spans: dict[int, dict[int, Span]] = {}

    @cached_property
    def transcripts_by_gene(self) -> dict[int, list[int]]:
        """The transcript indices of each leaf gene."""
        indices = defaultdict(list)
        for index, transcript in enumerate(self.family.transcripts):
            indices[transcript.gene].append(index)
        return dict(indices)

    @cached_property
    def principal_transcripts(self) -> dict[int, int]:
        """For each leaf gene, its transcript that is tagged canonical, or else the one with the most usual exons."""
        family = self.family
        counts = Counter(exon for transcript in family.transcripts for exon in transcript.exons)

        def rank_transcript(index: int) -> tuple[bool, int]:
            tags = {tag for row in family.list_metadata(index) for tag in row.tags.split(",")}
            # An exon counts for a transcript if more than a third of all transcripts have it, and else against it.
            score = sum(3 * counts[exon] - len(family.transcripts) for exon in family.transcripts[index].exons)
            return not tags.isdisjoint(_CANONICAL_TAGS), score

        return {gene: max(indices, key=rank_transcript) for gene, indices in self.transcripts_by_gene.items()}

    @cached_property
    def non_coding_exons(self) -> frozenset[int]:
        """The exons that are untranslated in any transcript."""
        names = {name for row in self.family.metadata for name in row.non_coding_exons.split()}
        return frozenset(self._index_by_name[name] for name in names & self._index_by_name.keys())

    def get_transcript_spans(self, transcript: int) -> dict[int, Span]:
        """Return the span of each exon of `transcript`; empty unless all of them have one."""
        if transcript not in self._transcript_spans:
            row, exons = self.family.list_metadata(transcript)[0], self.family.transcripts[transcript].exons
            spans = {
                self._index_by_name.get(name): Span(-int(end), -int(start))
                if row.strand == "-"
                else Span(int(start), int(end))
                for name, start, end in _SPAN.findall(row.exon_coordinates)
                if int(start) <= int(end)
            }
            is_complete = row.strand in ("+", "-") and all(exon in spans for exon in exons)
            self._transcript_spans[transcript] = {exon: spans[exon] for exon in exons} if is_complete else {}
        return self._transcript_spans[transcript]

    def get_gene_spans(self, gene: int) -> dict[int, Span]:
        """Return the longest span of each exon among the transcripts of `gene`."""
        if gene not in self._gene_spans:
            spans = self._gene_spans[gene] = {}
            for transcript in self.transcripts_by_gene[gene]:
                for exon, span in self.get_transcript_spans(transcript).items():
                    if exon not in spans or span.length > spans[exon].length:
                        spans[exon] = span
        return self._gene_spans[gene]


def is_adjacent(first: Span, second: Span) -> bool:
    """Return whether no intron separates `first` from `second`. A programmed frameshift skips up to 2 bases."""
    return -1 <= second.start - first.end <= 3
