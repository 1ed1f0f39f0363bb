"""Cutting of aligned transcripts into exons wherever two isoforms differ, within a gene or between genes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations, pairwise, permutations
from typing import NamedTuple

import numpy as np

from splicewood.exons.aligner import Ints
from splicewood.exons.transcript_alignment import MIN_BLOCK_LENGTH, SegmentedGene
from splicewood.io.exon_evidence import GAP, AlignedExon
from splicewood.jobs import Job

_MIN_EXON_INDEL = 30  # bases; a shorter insertion in all isoforms of a gene is evolution within an exon
_MAX_JUNCTION_SLIDE = 9
_ABSENT = -1


class Piece(NamedTuple):
    """The nodes `start` to `end` of a gene, and the index of the orthologous exon that they belong to."""

    exon: int
    start: int
    end: int


class _CutGene:
    """A gene whose segments are cut further, into pieces."""

    def __init__(self, gene: SegmentedGene, column_count: int):
        self.gene = gene
        self.is_start = np.diff(gene.segment_by_node, prepend=-1) != 0
        self.is_junction = _find_junction_segments(gene)[gene.segment_by_node]
        self.piece_by_column = np.full(column_count, _ABSENT, np.int32)
        self._index_pieces()

    def _index_pieces(self) -> None:
        self.starts = np.flatnonzero(self.is_start)
        self.lengths = np.diff(self.starts, append=len(self.is_start))
        self.piece_by_node = np.cumsum(self.is_start) - 1
        self.piece_by_column[self.gene.columns] = np.where(self.is_junction, _ABSENT, self.piece_by_node)

    def copy_cuts(self, other: _CutGene) -> bool:
        """Cut each piece where the aligned piece of `other` changes. Return whether there was a new cut."""
        labels = other.piece_by_column[self.gene.columns]
        starts = np.flatnonzero(self.is_start | (np.diff(labels, prepend=labels[0]) != 0))
        if len(starts) == len(self.starts):
            return False
        runs_by_piece = defaultdict(list)
        for start, end in pairwise([*starts.tolist(), len(labels)]):
            runs_by_piece[self.piece_by_node[start]].append((int(labels[start]), start, end))
        for runs in runs_by_piece.values():
            overlaps = Counter[int]()
            for label, start, end in runs:
                overlaps[label] += end - start
            major_runs = [
                (label, start, end)
                for label, start, end in runs
                if (
                    # The length of a UTR depends on where its reads end.
                    end - start >= _MIN_EXON_INDEL and (self.gene.is_coding[start] or runs[0][1] < start < runs[-1][1])
                    if label == _ABSENT
                    else overlaps[label] >= min(MIN_BLOCK_LENGTH, 2 * other.lengths[label] / 3)
                )
            ]
            for (label, _, end), (next_label, start, _) in pairwise(major_runs):
                if label != next_label:
                    self.is_start[end if overlaps[label] < overlaps[next_label] else start] = True
        piece_count = len(self.starts)
        self._index_pieces()
        return len(self.starts) > piece_count


def _find_junction_segments(gene: SegmentedGene) -> np.typing.NDArray[np.bool_]:
    """Mark the segments that are only the bases along which a junction can slide, and so are no exons."""
    paths = {tuple(dict.fromkeys(gene.segment_by_node[nodes].tolist())): nodes for nodes in gene.paths.values()}
    edges = {edge for path in paths for edge in pairwise((_ABSENT, *path, _ABSENT))}
    is_junction = gene.segment_lengths <= _MAX_JUNCTION_SLIDE
    for path in paths:
        for previous, segment, following in zip((_ABSENT, *path), path, (*path[1:], _ABSENT), strict=False):
            if _ABSENT in (previous, following) or (previous, following) in edges:
                is_junction[segment] = False
    # They stay exons where they alone tell two different sequences apart.
    groups = defaultdict(list)
    for path, nodes in paths.items():
        groups[tuple(segment for segment in path if not is_junction[segment])].append((path, len(nodes)))
    for members in groups.values():
        if len({length for _, length in members}) > 1:
            segment_sets = [set(path) for path, _ in members]
            is_junction[list(set.union(*segment_sets) - set.intersection(*segment_sets))] = False
    return is_junction


def cut_alignment(genes: Sequence[SegmentedGene], column_count: int, job: Job) -> list[dict[str, list[Piece]]]:
    """Return the pieces of each transcript of each gene. No gene has two pieces of one exon."""
    cut_genes = [_CutGene(gene, column_count) for gene in genes]
    for _ in range(3):  # a cut that one gene causes in a second is then copied back
        cut_count = 0
        for gene, other in permutations(cut_genes, 2):
            job.raise_if_stopped()
            cut_count += gene.copy_cuts(other)
        if not cut_count:
            break
    offsets = np.cumsum([0, *(len(gene.starts) for gene in cut_genes)]).tolist()
    exon_by_piece = _cluster_pieces(cut_genes, offsets, job)
    pieces_by_gene = []
    for gene, offset in zip(cut_genes, offsets, strict=False):
        pieces = [
            Piece(exon_by_piece[offset + index], start, start + length)
            for index, (start, length) in enumerate(zip(gene.starts.tolist(), gene.lengths.tolist(), strict=True))
        ]
        pieces_by_gene.append(
            {
                name: [pieces[index] for index in gene.piece_by_node[nodes[(gene.is_start & ~gene.is_junction)[nodes]]]]
                for name, nodes in gene.gene.paths.items()
            }
        )
    return pieces_by_gene


def _cluster_pieces(genes: Sequence[_CutGene], offsets: Sequence[int], job: Job) -> list[int]:
    """Join pieces in descending order of overlap, unless that would join two of one gene. Return their clusters."""
    links = []
    for (index, gene), (other_index, other) in combinations(enumerate(genes), 2):
        job.raise_if_stopped()
        is_shared = (gene.piece_by_column != _ABSENT) & (other.piece_by_column != _ABSENT)
        pairs = gene.piece_by_column[is_shared].astype(np.intp) * len(other.starts) + other.piece_by_column[is_shared]
        for pair, overlap in zip(*(values.tolist() for values in np.unique_counts(pairs)), strict=True):
            piece, other_piece = divmod(pair, len(other.starts))
            if overlap >= min(MIN_BLOCK_LENGTH, gene.lengths[piece] / 2, other.lengths[other_piece] / 2):
                links.append((-overlap, offsets[index] + piece, offsets[other_index] + other_piece))
    clusters = [
        {index: piece} for index, (start, end) in enumerate(pairwise(offsets)) for piece in range(start, end)
    ]  # for each piece, the members of its cluster by gene
    for _, piece, other_piece in sorted(links):
        cluster, other_cluster = clusters[piece], clusters[other_piece]
        if cluster is not other_cluster and cluster.keys().isdisjoint(other_cluster):
            cluster |= other_cluster
            for member in other_cluster.values():
                clusters[member] = cluster
    return [min(cluster.values()) for cluster in clusters]


def align_pieces(name: str, members: Sequence[tuple[SegmentedGene, Piece]]) -> list[AlignedExon]:
    """Return the rows of the alignment of exon `name`, from the piece that each gene has of it."""
    columns: Ints = np.empty(0, np.intp)
    index_by_column = np.full(max(int(gene.columns.max()) for gene, _ in members) + 1, _ABSENT)
    for gene, (_, start, end) in members:
        indices = index_by_column[gene.columns[start:end]]
        is_new = indices == _ABSENT
        columns = np.insert(columns, np.maximum.accumulate(indices)[is_new] + 1, gene.columns[start:end][is_new])
        index_by_column[columns] = np.arange(len(columns))
    bases, residues = np.full((2, len(members), len(columns)), ord(GAP), np.uint8)
    for row, (gene, (_, start, end)) in enumerate(members):
        indices = np.sort(index_by_column[gene.columns[start:end]])
        bases[row, indices], residues[row, indices] = gene.bases[start:end], gene.residues[start:end]
    proteins = [row.tobytes().decode() for row in residues[:, (residues != ord(GAP)).any(axis=0)]]
    return [
        AlignedExon(name, gene.name, row.tobytes().decode(), protein if protein.strip(GAP) else "")
        for (gene, _), row, protein in zip(members, bases, proteins, strict=True)
    ]
