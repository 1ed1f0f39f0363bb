"""The built exon table, with its coordinate map and alignments."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import NamedTuple

import numpy as np

from splicewood.exons.aligner import Ints
from splicewood.exons.annotation import Gene, to_genomic, translate_bases
from splicewood.exons.blocks import ExonPart
from splicewood.exons.rules import Rules
from splicewood.exons.subexons import NON_CODING, SplitGene
from splicewood.family import Family, LeftOut, TranscriptMetadata
from splicewood.io.canonical import order_exons
from splicewood.io.exon_evidence import GAP, AlignedExon
from splicewood.tree import GeneTree


class MapRow(NamedTuple):
    """The location of an orthologous exon in a transcript. Coordinates are genomic, 1-based and inclusive."""

    gene: str
    transcript: str
    source_exon: str
    exon: str
    start: int
    end: int


@dataclass(frozen=True)
class BuiltTable:
    """A family that `infer` accepts, and its provenance in the annotations."""

    family: Family
    exon_map: tuple[MapRow, ...]
    alignments: tuple[AlignedExon, ...]  # by exon, from 5' to 3'
    left_out: tuple[LeftOut, ...]
    lost_genes: tuple[str, ...]  # genes with no transcript that passed `rules`
    rules: Rules
    extended_read_count: int = 0  # reads that were given the start of a longer one with the same introns
    transcripts: tuple[TranscriptMetadata, ...] = ()
    coding_exceptions: tuple[tuple[str, int], ...] = ()  # irregularities that were accepted, with transcript counts
    is_tree_inferred: bool = False
    species_tree: GeneTree | None = None  # of the genes' species
    genes: tuple[Gene, ...] = ()  # with the transcripts that passed `rules`


type FamilyParts = Sequence[Sequence[Sequence[ExonPart]]]


def assign_exon_names(genes: Sequence[SplitGene], parts: FamilyParts, ranks: Sequence[Ints]) -> dict[int, str]:
    """Name the exons e1, e2, ... from 5' to 3'. The transcripts set the order, and column ranks break ties."""
    first_ranks: dict[int, int] = {}
    for gene, gene_parts, rank in zip(genes, parts, ranks, strict=True):
        for subexon, spans in zip(gene.subexons, gene_parts, strict=True):
            for part in spans:
                first_ranks.setdefault(part.exon, int(rank[gene.get_offsets(subexon).start + part.start]))
    sorted_exons = sorted(first_ranks, key=first_ranks.__getitem__)
    exon_indices = {exon: index for index, exon in enumerate(sorted_exons)}
    paths = [
        list(dict.fromkeys([exon_indices[part.exon] for subexon, _ in path for part in gene_parts[subexon]]))
        for gene, gene_parts in zip(genes, parts, strict=True)
        for path in gene.paths.values()
    ]
    return {sorted_exons[index]: f"e{number}" for number, index in enumerate(order_exons(paths, len(exon_indices)), 1)}


def build_map_rows(genes: Sequence[SplitGene], parts: FamilyParts, names: Mapping[int, str]) -> list[MapRow]:
    """Return a row for each exon of each transcript, from 5' to 3'."""
    rows = []
    for gene, gene_parts in zip(genes, parts, strict=True):
        for transcript, path in gene.paths.items():
            spans: dict[int, tuple[str, int, int]] = {}  # by exon; the parts around a frameshift become one span
            for subexon_index, source_exon in path:
                subexon = gene.subexons[subexon_index]
                for part in gene_parts[subexon_index]:
                    # A transcript that starts or ends inside a part counts as containing that part.
                    start = max(subexon.start + part.start, source_exon.start)
                    end = min(subexon.start + part.end, source_exon.end)
                    if start < end:
                        source_name, start, _ = spans.get(part.exon, (source_exon.name, start, end))
                        spans[part.exon] = source_name, start, end
            rows += [
                MapRow(gene.name, transcript, source_name, names[exon], *to_genomic(start, end))
                for exon, (source_name, start, end) in spans.items()
            ]
    return rows


def build_alignments(
    genes: Sequence[SplitGene], parts: FamilyParts, ranks: Sequence[Ints], names: Mapping[int, str]
) -> list[AlignedExon]:
    """Return each gene's sequence of each exon, gapped to the exon's columns."""
    fragments: dict[int, list[tuple[str, Ints, str, str]]] = defaultdict(list)
    for gene, gene_parts, rank in zip(genes, parts, ranks, strict=True):
        residues = [_align_residues(region.bases, region.frame, region.genetic_code) for region in gene.regions]
        for subexon, spans in zip(gene.subexons, gene_parts, strict=True):
            region = gene.regions[subexon.region]
            for part in spans:
                start, end = subexon.start - region.start + part.start, subexon.start - region.start + part.end
                columns = rank[region.offset + start : region.offset + end]
                texts = region.bases[start:end], residues[subexon.region][start:end]
                if fragments[part.exon] and fragments[part.exon][-1][0] == gene.name:  # across a frameshift
                    _, first_columns, first_bases, first_residues = fragments[part.exon].pop()
                    columns = np.concatenate([first_columns, columns])
                    texts = first_bases + texts[0], first_residues + texts[1]
                fragments[part.exon].append((gene.name, columns, *texts))
    return [row for exon, name in names.items() for row in _insert_gaps(name, fragments[exon])]


def _insert_gaps(exon: str, fragments: list[tuple[str, Ints, str, str]]) -> list[AlignedExon]:
    """Return the rows of `exon`, from each gene's name, column ranks, bases and residues."""
    gene_names, ranks, bases, residues = zip(*fragments, strict=True)
    columns, column_indices = np.unique(np.concatenate(ranks), return_inverse=True)
    # Sorting keeps a gene's bases in sequence order, even where its ranks are not.
    cells = np.sort(np.repeat(np.arange(len(ranks)) * len(columns), list(map(len, ranks))) + column_indices)
    symbols = np.full((2, len(ranks), len(columns)), ord(GAP), np.uint8)
    for layer, texts in zip(symbols, (bases, residues), strict=True):
        layer.ravel()[cells] = np.frombuffer("".join(texts).encode(), np.uint8)
    proteins = symbols[1][:, (symbols[1] != ord(GAP)).any(axis=0)]
    rows = []
    for gene_name, gapped_bases, protein in zip(gene_names, symbols[0], proteins, strict=True):
        text = protein.tobytes().decode()
        rows.append(AlignedExon(exon, gene_name, gapped_bases.tobytes().decode(), text if text.strip(GAP) else ""))
    return rows


def _align_residues(bases: str, frame: int, genetic_code: int) -> str:
    """Return the translation of `bases`, with each amino acid at the middle base of its codon."""
    residues = "" if frame == NON_CODING else translate_bases(bases[frame:], genetic_code)
    return (GAP * (frame + 1) + (2 * GAP).join(residues))[: len(bases)].ljust(len(bases), GAP)


def concatenate_alignments(alignments: Sequence[AlignedExon], as_protein: bool = False) -> dict[str, str]:
    """Return each gene's sequence over all columns of `alignments`, from 5' to 3', with `GAP` where it has none."""
    texts_by_exon: dict[str, dict[str, str]] = defaultdict(dict)
    for row in alignments:
        texts_by_exon[row.exon][row.gene] = row.protein if as_protein else row.bases
    gaps = {exon: GAP * max(map(len, texts.values())) for exon, texts in texts_by_exon.items()}
    return {
        gene: "".join([texts.get(gene) or gaps[exon] for exon, texts in texts_by_exon.items()])
        for gene in sorted({row.gene for row in alignments})
    }


def compute_median_lengths(alignments: Sequence[AlignedExon]) -> dict[str, int]:
    """Return the median length of each exon, in bases."""
    lengths = defaultdict(list)
    for row in alignments:
        lengths[row.exon].append(row.length)
    return {exon: median_low(exon_lengths) for exon, exon_lengths in lengths.items()}
