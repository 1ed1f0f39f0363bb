"""Exon tables from exon coordinates on one reference that all genes share."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import ClassVar

from splicewood.errors import InputError
from splicewood.exons.annotation import MAX_GENE_BASES, Exon, Gene, Isoform, merge_spans, to_genomic, to_span
from splicewood.exons.column_method import ExonColumns
from splicewood.exons.rules import Rules
from splicewood.exons.table import MapRow
from splicewood.io.files import InputFile
from splicewood.io.limits import check_limit
from splicewood.io.records import Headings, Record, read_records
from splicewood.jobs import Job
from splicewood.text import fold_name, format_names, quote_name

REQUIRED_HEADINGS: Headings = {
    "transcript": ["transcript id", "transcript name", "transcript stable id", "isoform", "isoform id", "tx name"],
    "start": ["exon start", "exon region start (bp)", "begin", "from"],
    "end": ["exon end", "exon region end (bp)", "stop", "to"],
}
_OPTIONAL_HEADINGS: Headings = {
    "species": ["organism", "strain", "taxon", "sample", "accession", "leaf"],
    "gene": ["gene id", "gene name", "gene stable id", "symbol"],
    "chromosome": ["chr", "chrom", "seqname", "seqnames", "seqid", "contig", "scaffold", "reference"],
    "strand": [],
    "type": ["feature", "feature type"],
}
_STRANDS = {
    "+": 1,
    "1": 1,
    "+1": 1,
    "plus": 1,
    "forward": 1,
    "-": -1,
    "\N{MINUS SIGN}": -1,
    "-1": -1,
    "minus": -1,
    "reverse": -1,
}
_MAX_OVERHANG = 10  # bases; a read's end that passes a splice site by no more was too short to be spliced


def read_coordinates(file: InputFile, sheet: str | None = None) -> list[Gene]:
    """Return the genes of a table with a row per exon, whose coordinates are 1-based and inclusive."""
    rows = list(read_records(file, REQUIRED_HEADINGS, _OPTIONAL_HEADINGS, sheet))
    # An exported annotation also has rows of transcripts and CDSs.
    rows = [row for row in rows if row["type"].lower() == "exon"] or rows
    if not rows:
        raise InputError("the table has no exons", file.path)
    name_headings = [heading for heading in ("species", "gene") if any(row[heading] for row in rows)]
    if not name_headings:
        raise InputError("no column is called species or gene", file.path)
    for heading in (*name_headings, "chromosome"):
        if any(row[heading] for row in rows) and (row := next((row for row in rows if not row[heading]), None)):
            raise row.make_error(f"this row has no {heading}")
    # The family's locus is that of most exons.
    loci = [(row["chromosome"].lower().removeprefix("chr"), _parse_strand(row)) for row in rows]
    [(chromosome, _)] = Counter(name for name, _ in loci).most_common(1)
    strand = -1 if sum(strand for name, strand in loci if name == chromosome) < 0 else 1
    pairs = {(row["species"], row["gene"]) for row in rows}
    if len(name_headings) == 2:
        distinct_headings = [heading for heading in name_headings if len({row[heading] for row in rows}) == len(pairs)]
        name_headings = distinct_headings[:1] or name_headings

    genes: dict[str, Gene] = {}
    exons: dict[tuple[str, str], dict[Exon, Record]] = defaultdict(dict)
    stray_rows: dict[tuple[str, str], Record] = {}
    for row, (row_chromosome, row_strand) in zip(rows, loci, strict=True):
        first, last = row.parse_integer("start"), row.parse_integer("end")
        if row_strand < 0:
            first, last = sorted((first, last))
        if not 0 < first <= last:
            raise row.make_error(f"start must be from 1 to end ({last}), got {first}. Coordinates are 1-based")
        name = "_".join(row[heading] for heading in name_headings)
        gene = genes.setdefault(name, Gene(name, row["species"], strand))
        gene.aliases |= {row["gene"], row["transcript"]} - {""}
        exon_name = f"{row['chromosome']}:{first}-{last}".removeprefix(":")
        exons[name, row["transcript"]][Exon(*to_span(first, last, strand), exon_name)] = row
        if row_chromosome != chromosome or row_strand == -strand:
            stray_rows.setdefault((name, row["transcript"]), row)
    _check_transcript_spellings(exons)
    for (name, transcript), row_by_exon in exons.items():
        if stray_row := stray_rows.get((name, transcript)):
            reason = f"its exon on line {stray_row.line:,} is on another sequence or strand than most exons"
            genes[name].left_out.append((transcript, "faulty", reason))
            continue
        path = sorted(row_by_exon)
        for upstream, downstream in pairwise(path):
            if downstream.start < upstream.end:
                reason = f"this exon of {quote_name(transcript)} overlaps that on line {row_by_exon[upstream].line:,}"
                raise row_by_exon[downstream].make_error(
                    f"{reason}. Give one row per exon, and unique transcript names"
                )
        genes[name].isoforms.append(Isoform(transcript, path))
    for (name, _), row in stray_rows.items():
        if not genes[name].isoforms:
            reason = f"every transcript of {quote_name(name)} is on another sequence or strand than most exons"
            raise row.make_error(f"{reason}. All genes must be mapped to one locus of one reference")
    _check_overlap(list(genes.values()), file.path)
    for gene in genes.values():
        fill_unknown_bases(gene, file.path)
    return list(genes.values())


def _check_transcript_spellings(exons: dict[tuple[str, str], dict[Exon, Record]]) -> None:
    """Raise `InputError` if two names differ only in case or punctuation, and their exons could be one transcript's."""
    first_spellings: dict[tuple[str, str], str] = {}
    for (name, transcript), row_by_exon in exons.items():
        other = first_spellings.setdefault((name, fold_name(transcript)), transcript)
        path = sorted([*row_by_exon, *exons[name, other]])
        if all(upstream.end <= downstream.start for upstream, downstream in pairwise(path)):
            reason = f"{quote_name(transcript)} and {quote_name(other)} look like two spellings of one transcript"
            raise next(iter(row_by_exon.values())).make_error(f"{reason}. Use one, or names that differ by more")


def fill_unknown_bases(gene: Gene, path: str) -> None:
    """Set the exon sequences of `gene` to N, in which the filters find no reading frame."""
    spans = gene.merge_exon_spans()
    base_count = sum(end - start for start, end in spans)
    check_limit(base_count, MAX_GENE_BASES, f"bases in the exons of gene {quote_name(gene.name)}", path)
    gene.sequences = {start: "N" * (end - start) for start, end in spans}


def _parse_strand(row: Record) -> int:
    """Return 1, -1, or 0 for an unknown strand."""
    text = row["strand"].lower().removesuffix(".0")
    if text not in (*_STRANDS, "", ".", "*"):
        raise row.make_error(f"strand must be + or -, got {quote_name(row['strand'])}")
    return _STRANDS.get(text, 0)


def _check_overlap(genes: Sequence[Gene], path: str) -> None:
    """Raise `InputError` if a gene overlaps no other, as when each species has its own assembly's coordinates."""
    spans = [gene.merge_exon_spans() for gene in genes]
    loci = merge_spans([(gene_spans[0][0], gene_spans[-1][1]) for gene_spans in spans])
    if len(loci) > 1:
        names = [gene.name for gene, gene_spans in zip(genes, spans, strict=True) if gene_spans[0][0] < loci[0][1]]
        reason = f"the exons of {format_names(names)} are apart from those of the other genes"
        raise InputError(f"{reason}. All genes must be mapped to one locus of one reference", path)


class CoordinateMethod:
    """Cuts the reference at every splice site of the family, but not where transcripts start or end."""

    description: ClassVar[str] = "exon coordinates on a shared reference, as whole transcripts"

    def prepare_genes(self, genes: Sequence[Gene], rules: Rules) -> tuple[list[Gene], Rules]:
        """Trim the ends that overhang a splice site, and use whole transcripts, since no reading frame is known."""
        junctions = [pair for gene in genes for isoform in gene.isoforms for pair in pairwise(isoform.exons)]
        donors, acceptors = sorted({left.end for left, _ in junctions}), sorted({right.start for _, right in junctions})

        def trim_ends(isoform: Isoform) -> Isoform:
            exons = list(isoform.exons)
            start, end, _ = exons[0]
            if sites := acceptors[
                bisect_left(acceptors, start) : bisect_left(acceptors, min(start + _MAX_OVERHANG + 1, end))
            ]:
                exons[0] = exons[0]._replace(start=sites[-1])
            start, end, _ = exons[-1]
            if sites := donors[bisect_left(donors, max(end - _MAX_OVERHANG, start + 1)) : bisect_right(donors, end)]:
                exons[-1] = exons[-1]._replace(end=sites[0])
            return replace(isoform, exons=exons)

        trimmed_genes = [replace(gene, isoforms=list(map(trim_ends, gene.isoforms))) for gene in genes]
        return trimmed_genes, replace(rules, non_coding=True)

    def find_columns(self, genes: Sequence[Gene], rules: Rules, job: Job) -> ExonColumns:
        """Return the columns of `genes`. A transcript that starts or ends within a column has all of it."""
        paths = [isoform.exons for gene in genes for isoform in gene.isoforms]
        sites = {site for path in paths for left, right in pairwise(path) for site in (left.end, right.start)}
        sites |= {site for span in merge_spans([exon[:2] for path in paths for exon in path]) for site in span}
        cuts = sorted(sites)
        pieces = [
            (gene.name, isoform.name, exon, span)
            for gene in genes
            for isoform in gene.isoforms
            for exon in isoform.exons
            for span in pairwise(cuts[bisect_right(cuts, exon.start) - 1 : bisect_left(cuts, exon.end) + 1])
        ]
        names = {span: f"e{number}" for number, span in enumerate(sorted({span for *_, span in pieces}), 1)}
        rows = [
            MapRow(gene, name, exon.name, names[span], *to_genomic(max(span[0], exon.start), min(span[1], exon.end)))
            for gene, name, exon, span in pieces
        ]
        return ExonColumns(rows, [], {name: end - start for (start, end), name in names.items()})
