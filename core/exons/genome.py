"""Extraction of exon sequences from a genome's FASTA file, by seeks or in one pass. No file is written."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

from splicewood.errors import InputError
from splicewood.exons.annotation import (
    MAX_GENE_BASES,
    Gene,
    Span,
    merge_spans,
    normalise_bases,
    reverse_complement,
    to_genomic,
    to_span,
)
from splicewood.exons.coding import has_intact_reading_frame
from splicewood.exons.streaming import is_gzip, read_chunks
from splicewood.io.files import convert_read_errors
from splicewood.io.limits import LimitError, check_limit
from splicewood.jobs import Job
from splicewood.text import format_names, quote_name

_HEADER = re.compile(rb">[ \t]*(\S*)[^\n]*\n")
_FLANK = 3  # bases beside each exon, for splice sites and for a stop codon that the annotation omits
_MAX_CIRCULAR_BASES = 100_000_000
_CANONICAL_INTRONS = ("GTAG", "GCAG", "ATAC")
_MIN_INTRON = 15


class AssemblyError(InputError):
    """A gene's sequence is in the genome, but its bases there are not those that were annotated."""


@dataclass
class _Record:
    """The length of a FASTA record, and the bases of its requested ranges, which are 0-based and half-open."""

    length: int = 0
    bases: dict[Span, bytes] = field(default_factory=dict)


def add_sequences(genes: Sequence[Gene], path: Path, job: Job) -> dict[int, InputError]:
    """Load the exon sequences of `genes` from `path`. Return the error of each gene that does not fit it, by index."""
    outcomes = iterate_sequenced_genes(lambda: genes, path, job)
    return {index: error for index, (_, error) in enumerate(outcomes) if error}


def iterate_sequenced_genes(
    load_genes: Callable[[], Iterable[Gene]], path: Path, job: Job
) -> Iterator[tuple[Gene, InputError | None]]:
    """Yield each gene with its sequences, or its error. `load_genes` is called twice, so they need not be in memory."""
    requests: dict[str, set[Span]] = defaultdict(set)
    for gene in load_genes():
        job.raise_if_stopped()
        with suppress(LimitError):
            if ranges := _list_ranges(gene, str(path)):
                requests[gene.sequence_name].update([(0, _MAX_CIRCULAR_BASES)] if gene.is_circular else ranges)
    with convert_read_errors(str(path)):
        records = _read_indexed(path, requests, job) or _read_sequentially(path, requests, job)
    if not records:
        raise InputError("this is not a FASTA file: no line starts with '>'", str(path))
    for gene in load_genes():
        job.raise_if_stopped()
        try:
            if ranges := _list_ranges(gene, str(path)):
                _assign_sequences(gene, ranges, records, str(path))
                _check_splice_sites(gene, str(path))
        except InputError as error:
            yield gene, error.with_traceback(None)
        else:
            yield gene, None


def _list_ranges(gene: Gene, path: str) -> list[Span]:
    spans = [to_genomic(*span) for span in gene.merge_exon_spans()]
    quantity = f"bases in the exons of gene {quote_name(gene.name)}"
    check_limit(sum(last - first + 1 for first, last in spans), MAX_GENE_BASES, quantity, path)
    return merge_spans([(max(first - 1 - _FLANK, 0), last + _FLANK) for first, last in spans])


def _read_indexed(path: Path, requests: Mapping[str, Collection[Span]], job: Job) -> dict[str, _Record]:
    """Read `requests` through the `.fai` file. Return nothing if that is absent, or does not fit the genome."""
    index_path = path.with_name(path.name + ".fai")
    if is_gzip(path) or not index_path.is_file() or index_path.stat().st_mtime < path.stat().st_mtime:
        return {}
    records = {}
    with index_path.open("rb") as index_file, path.open("rb") as file:
        for line in index_file:
            raw_name, *cells = line.split() or [b""]
            if (name := raw_name.decode(errors="backslashreplace")) not in requests:
                continue
            if len(cells) != 4 or not all(cell.isdigit() and len(cell) < 16 and int(cell) for cell in cells):
                return {}
            job.raise_if_stopped()
            if not (record := _read_indexed_record(file, raw_name, *map(int, cells), ranges=requests[name])):
                return {}
            records[name] = record
    return records if len(records) == len(requests) else {}


def _read_indexed_record(file: BinaryIO, name: bytes, *entry: int, ranges: Collection[Span]) -> _Record | None:
    length, offset, line_bases, line_bytes = entry

    def read_bytes(start: int, end: int) -> bytes:
        file.seek(max(start, 0))
        return file.read(max(end - max(start, 0), 0))

    def get_offset(position: int) -> int:
        return offset + position // line_bases * line_bytes + position % line_bases

    header = _HEADER.fullmatch(b"".join(read_bytes(offset - 65_536, offset).splitlines(keepends=True)[-1:]))
    tail = read_bytes(get_offset(length - 1), get_offset(length - 1) + 8)
    first_line = read_bytes(get_offset(min(line_bases, length) - 1), get_offset(min(line_bases, length) - 1) + 2)
    if not (header and header[1] == name and re.match(rb"[A-Za-z]\s*(?:\n>|\Z)", tail) and not first_line[1:].strip()):
        return None
    record = _Record(length)
    for start, end in sorted(ranges):
        bases = read_bytes(get_offset(start), get_offset(min(end, length))).translate(None, b"\r\n")
        if len(bases) != max(min(end, length) - start, 0) or b">" in bases:
            return None
        record.bases[start, end] = bases
    return record


def _read_sequentially(path: Path, requests: Mapping[str, Collection[Span]], job: Job) -> dict[str, _Record]:
    """Read `requests` in one pass. Return every record, with a length only if it was requested."""
    records: dict[str, _Record] = {}
    record: _Record | None = None
    pending: list[Span] = []  # the ranges that start after the bases read so far, the nearest last
    active: list[Span] = []
    for chunk in read_chunks(path, job):
        for index, part in enumerate(_HEADER.split(chunk) if b">" in chunk else [chunk]):
            if index % 2:
                name = part.decode(errors="backslashreplace")
                name = name if name in requests else unquote(name)  # a GFF3 file's escapes may be literal
                if name in records and name in requests:
                    raise InputError(f"there are two sequences called {quote_name(name)}", str(path))
                records[name] = _Record()
                record = records[name] if name in requests else None
                pending, active = sorted(requests.get(name, ()), reverse=True), []
            elif record is not None:
                bases, offset = part.translate(None, b" \t\r\n"), record.length
                record.length += len(bases)
                while pending and pending[-1][0] < record.length:
                    active.append(pending.pop())
                for span in active:
                    record.bases[span] = (
                        record.bases.get(span, b"") + bases[max(span[0] - offset, 0) : span[1] - offset]
                    )
                active = [span for span in active if span[1] > record.length]
    return records


def _assign_sequences(gene: Gene, ranges: Sequence[Span], records: Mapping[str, _Record], path: str) -> None:
    name = gene.sequence_name
    if name not in records:
        unprefixed_name = name.lower().removeprefix("chr")
        similar_names = [other for other in records if other.lower().removeprefix("chr") == unprefixed_name]
        reason = f"there is no sequence {quote_name(name)}, on which gene {quote_name(gene.name)} lies"
        raise InputError(
            f"{reason}. The file has {format_names(list(dict.fromkeys([*similar_names, *records])), 4)}", path
        )
    record = records[name]
    if (max_coordinate := ranges[-1][1] - _FLANK) > record.length * (1 + gene.is_circular):
        reason = f"gene {quote_name(gene.name)} reaches base {max_coordinate:,} of sequence {quote_name(name)}"
        raise AssemblyError(f"{reason}, which ends at {record.length:,}. Is this the annotation's assembly?", path)
    for start, end in ranges[:: gene.strand]:
        if gene.is_circular:  # GFF3 continues the coordinates past the origin
            whole = record.bases[0, _MAX_CIRCULAR_BASES]
            text = whole[start:end] + whole[max(start - record.length, 0) : max(end - record.length, 0)]
        else:
            text = record.bases[start, end]
        if not text.isalpha():
            raise InputError(f"bases {start + 1:,} to {end:,} of sequence {quote_name(name)} are not all letters", path)
        bases = normalise_bases(text.decode())
        position = to_span(start + 1, start + len(bases), gene.strand)[0]
        gene.sequences[position] = bases if gene.strand > 0 else reverse_complement(bases)


def _check_splice_sites(gene: Gene, path: str) -> None:
    """Raise `InputError` if nearly no intron is canonical, and no reading frame confirms the assembly."""
    introns = {(left.end, right.start) for isoform in gene.isoforms for left, right in pairwise(isoform.exons)}
    motifs = [
        gene.get_sequence(start, start + 2) + gene.get_sequence(end - 2, end)
        for start, end in introns
        if end - start >= _MIN_INTRON
    ]
    motifs = [motif for motif in motifs if "N" not in motif]
    canonical_count = sum(motif in _CANONICAL_INTRONS for motif in motifs)
    if len(motifs) >= 2 and canonical_count < 0.2 * len(motifs) and not has_intact_reading_frame(gene):
        raise AssemblyError(
            f"{canonical_count} of the {len(motifs)} introns of gene {quote_name(gene.name)} have canonical splice "
            "sites, and no transcript has an intact reading frame. Is this the annotation's assembly?",
            path,
        )
