"""Exon tables from transcript sequences alone, with a FASTA file or a mapping for each gene."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from splicewood.errors import InputError
from splicewood.exons.annotation import Gene, normalise_bases
from splicewood.exons.column_method import ExonColumns, name_exons
from splicewood.exons.fragments import find_fragments
from splicewood.exons.rules import Rules, filter_genes
from splicewood.exons.splice_graph import ReadCoordinates, assemble_gene
from splicewood.exons.table import MapRow, compute_median_lengths
from splicewood.exons.transcript_alignment import SegmentedGene, align_transcripts
from splicewood.exons.transcript_columns import Piece, align_pieces, cut_alignment
from splicewood.io.files import InputFile
from splicewood.io.limits import check_limit
from splicewood.jobs import Job
from splicewood.text import normalise_name, quote_name

type TranscriptSequences = Mapping[str, Mapping[str, str]]  # gene to transcript to bases

MAX_SEQUENCE_GENES = 500
MAX_GENE_TRANSCRIPTS = 10_000
MAX_TRANSCRIPT_BASES = 150_000  # titin's longest transcript has 110,000

_IGNORED_SYMBOLS = re.compile(r"[\s.\-]+")  # gaps, so that an alignment can be read
_INVALID_SYMBOL = re.compile(r"[^ACGTUNRYSWKMBDHVX]", re.IGNORECASE)


def read_transcript_fasta(file: InputFile) -> dict[str, str]:
    """Return the sequences of `file` by the first word of their headers, or by the whole header if words repeat."""
    records: list[tuple[int, str, list[str]]] = []
    for line_number, line in enumerate(map(str.strip, file.iterate_lines()), 1):
        if line.startswith(">"):
            records.append((line_number, normalise_name(line[1:]), []))
        elif line and line[0] not in ";#":
            if not records:
                raise InputError(
                    "this is not FASTA: a line that starts with '>' must come first", file.path, line_number
                )
            records[-1][2].append(_clean_bases(line, records[-1][1], file.path, line_number))
    if not records:
        raise InputError("this is not FASTA: no line starts with '>'", file.path)
    headers = {header for _, header, _ in records}
    has_unique_words = len({tuple(header.split()[:1]) for header in headers}) == len(headers)
    sequences: dict[str, str] = {}
    for line_number, header, lines in records:
        if not header:
            raise InputError("this sequence has no name", file.path, line_number)
        name, bases = header.split()[0] if has_unique_words else header, "".join(lines)
        _check_length(bases, name, file.path, line_number)
        if sequences.setdefault(name, bases) != bases:
            raise InputError(f"two different sequences are called {quote_name(name)}", file.path, line_number)
    return sequences


def clean_transcript(name: str, text: str) -> str:
    """Return `text` as bases. Raise `InputError` if transcript `name` is empty, too long or not of nucleotides."""
    _check_length(bases := _clean_bases(text, name), name)
    return bases


def _clean_bases(text: str, name: str, path: str | None = None, line: int | None = None) -> str:
    text = _IGNORED_SYMBOLS.sub("", text)
    if match := _INVALID_SYMBOL.search(text):
        reason = f"transcript {quote_name(name)} has {quote_name(match[0])}, which is not a nucleotide"
        raise InputError(f"{reason}. Give transcripts or coding sequences, not proteins", path, line)
    return normalise_bases(text)


def _check_length(bases: str, name: str, path: str | None = None, line: int | None = None) -> None:
    if not bases.strip("N"):
        raise InputError(f"transcript {quote_name(name)} has no bases", path, line)
    check_limit(len(bases), MAX_TRANSCRIPT_BASES, f"bases in transcript {quote_name(name)}", path, line)


def assemble_genes(sequences: TranscriptSequences, job: Job) -> tuple[list[Gene], SequenceMethod]:
    """Return a gene model for each gene of `sequences`, and the method that finds their columns."""
    check_limit(len(sequences), MAX_SEQUENCE_GENES, "genes with transcript sequences", None)
    genes, reads = [], {}
    for name, transcripts in sequences.items():
        job.report_progress(f"Assembling the transcripts of {name}")
        if not isinstance(transcripts, Mapping) or not transcripts:
            raise InputError(f"gene {quote_name(name)} must map at least one transcript name to its sequence")
        check_limit(len(transcripts), MAX_GENE_TRANSCRIPTS, f"transcripts of gene {quote_name(name)}", None)
        cleaned = {transcript: clean_transcript(transcript, text) for transcript, text in transcripts.items()}
        gene, reads[name] = assemble_gene(name, cleaned, job)
        gene.aliases = set(transcripts)
        genes.append(gene)
    return genes, SequenceMethod(reads)


@dataclass(frozen=True)
class SequenceMethod:
    """Aligns the genes' transcripts, and cuts exons where they differ. Map coordinates are those of each transcript."""

    description: ClassVar[str] = "transcript sequences alone"
    reads: Mapping[str, Mapping[str, ReadCoordinates]]

    def prepare_genes(self, genes: Sequence[Gene], rules: Rules) -> tuple[list[Gene], Rules]:
        """Unless `rules.utrs`, mark the reads that lack only UTR as complete. The introns of `genes` are not real."""
        rules = replace(rules, min_intron=0)
        genes = [gene if rules.utrs else _annotate_complete_fragments(gene, rules) for gene in genes]
        return [_mark_uncovered_frames(gene, self.reads[gene.name], rules) for gene in genes], rules

    def find_columns(self, genes: Sequence[Gene], rules: Rules, job: Job) -> ExonColumns:
        """Return the columns of `genes`, whose transcripts have passed `rules`."""
        segmented_genes = [SegmentedGene(gene, rules.utrs) for gene in genes]
        column_count = align_transcripts(segmented_genes, job)
        job.report_progress("Cutting the alignment into exons")
        gene_paths = list(zip(segmented_genes, cut_alignment(segmented_genes, column_count, job), strict=True))
        names = name_exons([[piece.exon for piece in path] for _, paths in gene_paths for path in paths.values()])
        rows, members = [], defaultdict[int, dict[SegmentedGene, Piece]](dict)
        for gene, paths in gene_paths:
            for transcript, pieces in paths.items():
                positions, coordinates = self.reads[gene.name][transcript]
                # A piece reaches to the next. One beyond the end of its read is mapped to that end.
                bounds = positions.searchsorted(
                    [*gene.positions[[piece.start for piece in pieces]], gene.positions[pieces[-1].end - 1] + 1]
                )
                ends = coordinates.take(
                    np.column_stack([bounds[:-1], np.maximum(bounds[1:] - 1, bounds[:-1])]), mode="clip"
                )
                for piece, (start, end) in zip(pieces, np.sort(ends).tolist(), strict=True):
                    rows.append(MapRow(gene.name, transcript, transcript, names[piece.exon], start, end))
                    members[piece.exon][gene] = piece
        alignments = [row for exon, name in names.items() for row in align_pieces(name, list(members[exon].items()))]
        return ExonColumns(rows, alignments, compute_median_lengths(alignments))


def _annotate_complete_fragments(gene: Gene, rules: Rules) -> Gene:
    """Give a `cds_span` to each fragment of `gene` whose reading frame is that of a complete transcript."""
    if not (fragments := find_fragments(gene)):
        return gene
    spans = {
        isoform.name: isoform.cds_span
        for isoform in filter_genes([gene], replace(rules, keep_incomplete=True))[0][0].isoforms
    }
    complete_spans = {isoform.cds_span for isoform in filter_genes([gene], rules)[0][0].isoforms}
    isoforms = [
        replace(isoform, cds_span=spans.get(isoform.name))
        if isoform.name in fragments and spans.get(isoform.name) in complete_spans
        else isoform
        for isoform in gene.isoforms
    ]
    return replace(gene, isoforms=isoforms)


def _mark_uncovered_frames(gene: Gene, reads: Mapping[str, ReadCoordinates], rules: Rules) -> Gene:
    """Give a `defect` to each transcript whose reading frame is mostly in bases that only other reads have."""
    defects = {}
    for isoform in filter_genes([gene], replace(rules, keep_incomplete=True))[0][0].isoforms:
        if isoform.cds_span:
            start, end = reads[isoform.name].positions.searchsorted(isoform.cds_span)
            length = sum(exon.end - exon.start for exon in isoform.clip_exons(isoform.cds_span))
            if 2 * (end - start) < length:
                defects[isoform.name] = f"it has only {end - start:,} of the {length:,} bases of its reading frame"
    isoforms = [replace(isoform, defect=defects.get(isoform.name, isoform.defect)) for isoform in gene.isoforms]
    return replace(gene, isoforms=isoforms)
