"""The metadata of a family's transcripts, from their annotations."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from splicewood.exons.annotation import Gene, to_genomic
from splicewood.exons.column_method import ExonColumns
from splicewood.exons.rules import Rules
from splicewood.family import TranscriptMetadata
from splicewood.io.metadata import add_isoform_fractions
from splicewood.naming.coordinates import format_exon_coordinates


def build_transcript_rows(
    genes: Iterable[Gene], retained: Collection[tuple[str, str]]
) -> tuple[TranscriptMetadata, ...]:
    """Return a row for each transcript of `genes` whose (gene, transcript) is in `retained`."""
    rows = [
        TranscriptMetadata(
            *(gene.name, isoform.name, isoform.display_name, gene.symbol, gene.species, ",".join(isoform.tags)),
            *(isoform.support_level, isoform.tpm, gene.sequence_name),
            ("+" if gene.strand > 0 else "-") if gene.identifier else "",
            *(to_genomic(*isoform.extent) if gene.identifier else (None, None)),
        )
        for gene in genes
        for isoform in gene.isoforms
    ]
    return tuple(row for row in add_isoform_fractions(rows) if (row.gene, row.transcript) in retained)


def add_exon_coordinates(
    rows: Iterable[TranscriptMetadata], columns: ExonColumns, rules: Rules
) -> tuple[TranscriptMetadata, ...]:
    """Return `rows` with the coordinates of their exons in `columns`, except for rows without a genomic location."""
    spans = defaultdict(list)
    for row in columns.rows:
        spans[row.gene, row.transcript].append((row.exon, row.start, row.end))
    coding_exons = {row.exon for row in columns.alignments if row.protein}
    is_all_coding = not (rules.utrs or rules.non_coding)
    return tuple(
        row._replace(
            exon_coordinates=format_exon_coordinates(spans[row.gene, row.transcript]),
            non_coding_exons=" ".join(
                exon for exon, _, _ in spans[row.gene, row.transcript] if not is_all_coding and exon not in coding_exons
            ),
        )
        if row.strand
        else row
        for row in rows
    )
