"""Genes and transcripts as their sources annotate them.

Positions run from 5' to 3' on either strand: a base's position is its genomic coordinate times the strand.
Spans are half-open, so the bases 10 to 12 are (10, 13) on the forward strand and (-12, -9) on the reverse.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from splicewood.exons.genetic_codes import STANDARD_CODE, get_genetic_code
from splicewood.pyx.sequence_alignment import translate_codons

type Span = tuple[int, int]

MAX_GENES = 5_000
MAX_GENE_BASES = 2_000_000  # in the exons of one gene

_NORMALISATION_TABLE = bytes(
    byte if byte in b"ACGT" else ord("N") for byte in bytes(range(256)).upper().replace(b"U", b"T")
)
_COMPLEMENT = str.maketrans("ACGT", "TGCA")


class Exon(NamedTuple):
    """An exon, with the identifier that its annotation gives it."""

    start: int
    end: int
    name: str


@dataclass
class Isoform:
    """An annotated transcript."""

    name: str
    exons: list[Exon] = field(default_factory=list)  # 5' to 3'
    cds_span: Span | None = None  # the CDS span, introns included
    biotype: str = ""
    support_level: int | None = None  # Ensembl's transcript support level, from 1 (the best) to 5
    defect: str = ""  # a defect that the annotation itself reports
    phase: int | None = None  # the bases before the first whole codon of the CDS, where that is stated
    has_start_codon: bool = False  # the annotation marks one, whatever its bases are
    has_stop_codon: bool = False
    genetic_code: int | None = None  # from transl_table
    display_name: str = ""
    protein_id: str = ""
    tags: tuple[str, ...] = ()
    tpm: float | None = None
    exceptions: tuple[str, ...] = ()  # irregularities of the CDS that the filters accepted

    def clip_exons(self, span: Span | None) -> list[Exon]:
        """Return the exons clipped to `span`, or an empty list if `span` is None."""
        start, end = span or (0, 0)
        clipped = (Exon(max(exon.start, start), min(exon.end, end), exon.name) for exon in self.exons)
        return [exon for exon in clipped if exon.start < exon.end]

    @property
    def extent(self) -> Span:
        """The span from the first base to the last."""
        return self.exons[0].start, self.exons[-1].end


@dataclass
class Gene:
    """A gene of the family, with the sequences of its exons."""

    name: str
    species: str
    strand: int
    isoforms: list[Isoform] = field(default_factory=list)
    aliases: set[str] = field(default_factory=set)  # other identifiers that a tree's leaf may use
    sequences: dict[int, str] = field(default_factory=dict)  # of each merged exon span and its flanks, by its start
    identifier: str = ""  # in its annotation; empty if the gene has no genomic coordinates
    symbol: str = ""
    sequence_name: str = ""
    is_circular: bool = False  # its coordinates may continue past the origin of the sequence
    genetic_code: int = STANDARD_CODE
    left_out: list[tuple[str, str, str]] = field(default_factory=list)  # (transcript, rule, reason), from the reader

    def merge_exon_spans(self) -> list[Span]:
        """Return the union of all exon spans."""
        return merge_spans([exon[:2] for isoform in self.isoforms for exon in isoform.exons])

    def get_sequence(self, start: int, end: int) -> str:
        """Return the sequence from `start` to `end`, which must be within one merged exon span."""
        span_start = max(span_start for span_start in self.sequences if span_start <= start)
        return self.sequences[span_start][start - span_start : end - span_start]

    def splice_exons(self, exons: list[Exon]) -> str:
        """Return the concatenated sequences of `exons`."""
        return "".join(self.get_sequence(exon.start, exon.end) for exon in exons)


def to_span(first: int, last: int, strand: int) -> Span:
    """Convert the inclusive genomic coordinates `first` and `last` on `strand` to a span."""
    return (first, last + 1) if strand > 0 else (-last, 1 - first)


def to_genomic(start: int, end: int) -> tuple[int, int]:
    """Convert a span to inclusive genomic coordinates, the lower first."""
    return (start, end - 1) if start > 0 else (1 - end, -start)


def merge_spans(spans: list[Span]) -> list[Span]:
    """Return the union of `spans`, sorted."""
    union: list[Span] = []
    for start, end in sorted(spans):
        if union and start <= union[-1][1]:
            union[-1] = union[-1][0], max(end, union[-1][1])
        else:
            union.append((start, end))
    return union


def group_overlapping(span_lists: Sequence[Sequence[Span]]) -> list[list[int]]:
    """Return the indices of `span_lists` in groups that are connected by overlapping spans."""
    roots = list(range(len(span_lists)))

    def find_root(index: int) -> int:
        while roots[index] != index:
            roots[index] = roots[roots[index]]
            index = roots[index]
        return index

    previous_index, max_end = 0, None
    for start, end, index in sorted((*span, index) for index, spans in enumerate(span_lists) for span in spans):
        if max_end is not None and start < max_end:
            roots[find_root(index)] = find_root(previous_index)
        previous_index, max_end = index, end if max_end is None else max(end, max_end)
    groups: dict[int, list[int]] = {}
    for index in range(len(roots)):
        groups.setdefault(find_root(index), []).append(index)
    return list(groups.values())


def normalise_bases(text: str) -> str:
    """Return `text` in upper case, with T for U and N for every other character outside ACGT."""
    return text.encode("ascii", "replace").translate(_NORMALISATION_TABLE).decode()


def reverse_complement(bases: str) -> str:
    """Return the reverse complement of `bases`."""
    return bases.translate(_COMPLEMENT)[::-1]


def translate_bases(bases: str, genetic_code: int = STANDARD_CODE) -> str:
    """Translate the complete codons of `bases`, with * for a stop and X for an unknown codon."""
    return translate_codons(bases, get_genetic_code(genetic_code).amino_acids)


def parse_support_level(text: str) -> int | None:
    """Parse the level in `1`, `tsl1` or `5 (assigned to previous version 3)`. Return None for `NA`."""
    digit = text.strip().lower().removeprefix("tsl")[:1]
    return int(digit) if digit in ("1", "2", "3", "4", "5") else None
