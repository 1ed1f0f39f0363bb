"""The alignment of whole isoforms, assembled from the alignments of their exons."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import eq
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from splicewood.errors import InputError
from splicewood.exons.annotation import translate_bases
from splicewood.family import Family
from splicewood.io.exon_evidence import ALIGNMENTS_FILE_NAME, GAP, AlignedExon
from splicewood.io.limits import check_limit
from splicewood.naming.coordinates import ExonCoordinates, is_adjacent

GAP_CODE = ord("-")
MAX_CELLS = 20_000_000  # rows times base columns
_FASTA_LINE_LENGTH = 60


class ExonBlock(NamedTuple):
    """The columns of an exon, from `start` up to `stop`."""

    exon: int
    start: int
    stop: int


@dataclass(frozen=True)
class IsoformAlignment:
    """A row for each of `transcripts`. No column is all gaps."""

    family: Family
    transcripts: Sequence[int]
    is_protein: bool
    symbols: NDArray[np.uint8]  # ASCII, by row and column
    positions: NDArray[np.int64]  # the genomic position of a base, or of a codon's middle base; 0 if unknown
    blocks: list[ExonBlock]
    junctions: NDArray[np.bool_]  # whether an intron precedes a symbol

    def compute_consensus(self, columns: slice) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
        """Return the most frequent symbol in each of `columns`, and the fraction of all rows that have it."""
        symbols = self.symbols[:, columns]
        keys = symbols + 256 * np.arange(symbols.shape[1])
        counts = np.bincount(keys.ravel(), minlength=256 * symbols.shape[1]).reshape(-1, 256)
        counts[:, GAP_CODE] = 0
        return counts.argmax(axis=1).astype(np.uint8), counts.max(axis=1) / len(symbols)

    def generate_fasta(self) -> Iterator[str]:
        """Yield the lines of aligned FASTA. A header has `gene|transcript`, then the name and the location."""
        for transcript, symbols in zip(self.transcripts, self.symbols, strict=True):
            row, text = self.family.list_metadata(transcript)[0], symbols.tobytes().decode()
            location = f"{row.sequence_id}:{row.start}-{row.end}({row.strand})" if row.start else ""
            identifier = "_".join(f"{row.gene}|{row.transcript}".split())
            yield " ".join(f">{identifier} {row.name} {row.species} {location}".split()) + "\n"
            yield from (
                text[start : start + _FASTA_LINE_LENGTH] + "\n" for start in range(0, len(text), _FASTA_LINE_LENGTH)
            )


def align_isoforms(
    coordinates: ExonCoordinates,
    alignments: Mapping[str, Sequence[AlignedExon]],
    transcripts: Sequence[int],
    as_protein: bool,
) -> IsoformAlignment:
    """Align `transcripts`, as bases if none of them is coding. Raise `InputError` if an exon has no sequence."""
    family = coordinates.family
    exons = sorted({exon for index in transcripts for exon in family.transcripts[index].exons})
    rows = {exon: {row.gene: row for row in alignments.get(family.exons[exon], ())} for exon in exons}
    edges = np.cumsum([0, *(max((len(row.bases) for row in rows[exon].values()), default=0) for exon in exons)])
    check_limit(len(transcripts) * int(edges[-1]), MAX_CELLS, "bases in the aligned isoforms", None)
    offsets = dict(zip(exons, edges.tolist(), strict=False))
    as_protein = as_protein and any(row.protein for exon_rows in rows.values() for row in exon_rows.values())
    symbols = np.full((len(transcripts), edges[-1]), GAP_CODE, np.uint8)
    positions, junctions = np.zeros(symbols.shape, np.int64), np.zeros(symbols.shape, np.bool_)

    for row_index, transcript in enumerate(transcripts):
        record = family.transcripts[transcript]
        gene_name, spans = family.tree.names[record.gene], coordinates.get_transcript_spans(transcript)
        exon_columns, proteins, junction_columns = [], [], []
        for index, exon in enumerate(record.exons):
            if gene_name not in rows[exon]:
                raise InputError(f"{ALIGNMENTS_FILE_NAME} lacks exon {family.exons[exon]} of gene {gene_name}")
            bases = np.frombuffer(rows[exon][gene_name].bases.encode("ascii", "replace"), np.uint8)
            columns = np.flatnonzero(bases != ord(GAP))
            if spans and (gene_span := coordinates.get_gene_spans(record.gene)[exon]).length == len(columns):
                # A transcript may start or end inside its gene's exon.
                span = spans[exon]
                columns = columns[max(span.start - gene_span.start, 0) :][: span.length]
                positions[row_index, offsets[exon] + columns] = np.abs(span.start + np.arange(len(columns)))
            symbols[row_index, offsets[exon] + columns] = bases[columns]
            if spans and index and len(columns) and not is_adjacent(spans[record.exons[index - 1]], spans[exon]):
                junction_columns.append(offsets[exon] + columns[0])
            protein = rows[exon][gene_name].protein.replace(GAP, "")
            exon_columns.append(offsets[exon] + columns)
            proteins.append(protein if protein or exon not in coordinates.non_coding_exons else None)
        if as_protein:
            _translate_row(symbols[row_index], exon_columns, proteins)
        used_columns = np.flatnonzero(symbols[row_index] != GAP_CODE)
        indices = np.searchsorted(used_columns, junction_columns)
        junctions[row_index, used_columns[indices[(indices > 0) & (indices < len(used_columns))]]] = True

    used_columns = np.flatnonzero((symbols != GAP_CODE).any(axis=0))
    bounds = np.searchsorted(used_columns, edges).tolist()
    blocks = [ExonBlock(exon, *bounds[index : index + 2]) for index, exon in enumerate(exons)]
    return IsoformAlignment(
        family,
        transcripts,
        as_protein,
        symbols[:, used_columns],
        positions[:, used_columns],
        [block for block in blocks if block.start < block.stop],
        junctions[:, used_columns],
    )


def _translate_row(row: NDArray[np.uint8], exon_columns: list[NDArray[np.intp]], proteins: list[str | None]) -> None:
    """Replace the bases of `row` by residues, each at its codon's middle base. None in `proteins` is non-coding.

    `proteins` lack the codons that introns split, but determine each exon's frame and keep its genetic code.
    """
    columns = np.concatenate(exon_columns)
    bases = row[columns].tobytes().decode()
    translations = [translate_bases(bases[frame:]) for frame in range(3)]
    row[:] = GAP_CODE
    stop, frame = 0, 0
    for exon, protein in zip(exon_columns, proteins, strict=True):
        start, stop = stop, stop + len(exon)
        if protein is None:
            frame = stop % 3
            continue
        candidates = []
        for candidate_frame in frame, (frame + 1) % 3, (frame + 2) % 3:
            first, last = (max((offset - candidate_frame + 1) // 3, 0) for offset in (start, stop))
            residues = translations[candidate_frame][first:last]
            if (shift := residues.find(protein)) >= 0 and len(residues) - len(protein) <= 2:
                candidates.append((len(protein), candidate_frame, first, residues, shift))
                break
            for shift in 0, 1:
                match_count = sum(map(eq, residues[shift:], protein, strict=False))
                candidates.append((match_count, candidate_frame, first, residues, shift))
        match_count, best_frame, first, residues, shift = max(candidates, key=lambda candidate: candidate[0])
        if 2 * match_count > len(protein) and shift + len(protein) <= len(residues):
            frame, residues = best_frame, residues[:shift] + protein + residues[shift + len(protein) :]
        else:  # the transcript has only a part of the exon, or the exon has no whole codon
            first, last = (max((offset - frame + 1) // 3, 0) for offset in (start, stop))
            residues = translations[frame][first:last]
        row[columns[frame + 1 + 3 * (first + np.arange(len(residues)))]] = np.frombuffer(residues.encode(), np.uint8)
    if len(used_columns := np.flatnonzero(row != GAP_CODE)) and row[used_columns[-1]] == ord("*"):
        row[used_columns[-1]] = GAP_CODE
