"""Reader for an Ensembl directory as ThorAxe downloads it: exonstable.tsv, sequences.fasta and tsl.csv."""

import re
from pathlib import Path
from typing import NamedTuple

from splicewood.errors import InputError
from splicewood.exons.annotation import (
    MAX_GENE_BASES,
    Exon,
    Gene,
    Isoform,
    normalise_bases,
    parse_support_level,
    to_span,
)
from splicewood.family import Source
from splicewood.io.directories import is_file
from splicewood.io.files import InputFile
from splicewood.io.limits import check_limit
from splicewood.io.records import Headings, Record, read_records
from splicewood.text import quote_name

TABLE = "exonstable.tsv"

# The alternative headings are BioMart's, which older downloads have.
_EXON_HEADINGS: Headings = {
    "GeneID": ["Gene stable ID"],
    "TranscriptID": ["Transcript stable ID"],
    "ExonID": ["Exon stable ID"],
    "Strand": [],
    "ExonRegionStart": ["Exon region start (bp)"],
    "ExonRegionEnd": ["Exon region end (bp)"],
}
_CDS_HEADINGS: Headings = {
    "ProteinID": ["Protein stable ID"],
    "GenomicCodingStart": [],
    "GenomicCodingEnd": [],
    "StartPhase": [],
}
_MISSING_VALUES = ("", "NA", "NaN", "nan")


def find_ensembl_directory(directory: Path) -> Path | None:
    """Return `directory` or its `Ensembl` subdirectory, whichever has exonstable.tsv, or None."""
    return next((candidate for candidate in (directory, directory / "Ensembl") if is_file(candidate / TABLE)), None)


def read_ensembl(directory: Path, encoding: str | None) -> tuple[list[Gene], list[Source]]:
    """Return the genes in `directory`, and the source files that were read."""
    table, fasta = InputFile(directory / TABLE, encoding), InputFile(directory / "sequences.fasta", encoding)
    sources = [table.to_source("annotation"), fasta.to_source("sequences")]
    genes: dict[str, Gene] = {}
    isoforms: dict[tuple[str, str], Isoform] = {}
    for row in read_records(table, _EXON_HEADINGS, _CDS_HEADINGS):
        strand = row.parse_integer("Strand")
        gene = genes.setdefault(row["GeneID"], Gene(row["GeneID"], "", strand, identifier=row["GeneID"]))
        if abs(strand) != 1 or strand != gene.strand:
            raise row.make_error(f"the strand must be 1 or -1, and the same for all of gene {quote_name(gene.name)}")
        key = gene.name, row["TranscriptID"]
        if key not in isoforms:
            gene.isoforms.append(isoforms.setdefault(key, Isoform(row["TranscriptID"])))
        gene.aliases |= {row["TranscriptID"], row["ProteinID"]} - set(_MISSING_VALUES)
        _add_exon(isoforms[key], row, strand)
    if not genes:
        raise InputError("the table has no exons", table.path)
    if is_file(directory / "tsl.csv"):
        support_file = InputFile(directory / "tsl.csv", encoding)
        sources.append(support_file.to_source("support"))
        _add_support(support_file, {name: isoform for (_, name), isoform in isoforms.items()})
    sequences = _parse_exon_sequences(fasta)
    for gene in genes.values():
        _add_sequences(gene, sequences, fasta.path)
    return list(genes.values()), sources


def _add_exon(isoform: Isoform, row: Record, strand: int) -> None:
    first, last = row.parse_integer("ExonRegionStart"), row.parse_integer("ExonRegionEnd")
    if not 0 < first <= last:
        raise row.make_error(f"exon {quote_name(row['ExonID'])} has an invalid coordinate range, {first:,} to {last:,}")
    isoform.exons = sorted({*isoform.exons, Exon(*to_span(first, last, strand), row["ExonID"])})
    if row["GenomicCodingStart"] not in _MISSING_VALUES:
        low, high = row.parse_integer("GenomicCodingStart"), row.parse_integer("GenomicCodingEnd")
        if not first <= low <= high <= last:
            raise row.make_error(f"the coding part of exon {quote_name(row['ExonID'])} is not within it")
        start, end = to_span(low, high, strand)
        cds_span = isoform.cds_span or (start, end)
        if start <= cds_span[0]:  # Ensembl's phase counts the bases of the codon that precede the exon
            isoform.phase = {"1": 2, "2": 1, "0": 0, "-1": 0}.get(row["StartPhase"].removesuffix(".0"))
        isoform.protein_id = row["ProteinID"] * (row["ProteinID"] not in _MISSING_VALUES)
        isoform.cds_span = min(start, cds_span[0]), max(end, cds_span[1])


def _add_support(file: InputFile, isoforms: dict[str, Isoform]) -> None:
    for row in read_records(file, {"TranscriptID": []}, {"Biotype": [], "Flags": ["TSL"], "Name": []}):
        if isoform := isoforms.get(row["TranscriptID"]):
            isoform.biotype, isoform.support_level = row["Biotype"], parse_support_level(row["Flags"])
            isoform.display_name = row["Name"] * (row["Name"] not in _MISSING_VALUES)


class _ExonSequence(NamedTuple):
    species: str
    symbol: str
    sequence_name: str
    bases: str


def _parse_exon_sequences(file: InputFile) -> dict[str, _ExonSequence]:
    """Parse the exons, under headers such as `>homo_sapiens:MAPK8 ENSE00003837028 chromosome:GRCh38:10:1:99:1`."""
    sequences: dict[str, _ExonSequence] = {}
    for entry in re.split(r"^[ \t]*>", file.text, flags=re.MULTILINE)[1:]:
        header, _, lines = entry.partition("\n")
        header_fields = header.split() or [""]
        species, _, symbol = header_fields[0].partition(":")
        location = header_fields[-1].split(":")
        bases = normalise_bases("".join(lines.split()))
        record = _ExonSequence(species, symbol, location[2] if len(location) == 6 else "", bases)
        sequences |= dict.fromkeys(header_fields, record)
    return sequences


def _add_sequences(gene: Gene, sequences: dict[str, _ExonSequence], path: str) -> None:
    exons = sorted({exon for isoform in gene.isoforms for exon in isoform.exons})
    for exon in exons:
        if exon.name not in sequences:
            raise InputError(
                f"there is no sequence for exon {quote_name(exon.name)} of gene {quote_name(gene.name)}", path
            )
        gene.species, symbol, gene.sequence_name, bases = sequences[exon.name]
        gene.symbol = "" if symbol == gene.identifier else symbol
        if len(bases) != exon.end - exon.start:
            reason = (
                f"exon {quote_name(exon.name)} has {len(bases):,} bases here, and {exon.end - exon.start:,} in {TABLE}"
            )
            raise InputError(reason, path)
        start = next(reversed(gene.sequences), None)
        if start is None or exon.start > start + len(gene.sequences[start]):
            gene.sequences[exon.start] = bases
        else:
            gene.sequences[start] += bases[start + len(gene.sequences[start]) - exon.start :]
    base_count = sum(map(len, gene.sequences.values()))
    check_limit(base_count, MAX_GENE_BASES, f"bases in the exons of gene {quote_name(gene.name)}", path)
