"""Progressive alignment of whole transcripts, for genes whose exon boundaries are known only where isoforms differ."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scoring_matrices.lib import ScoringMatrix

from splicewood.exons.aligner import AlignedBases, Ints, Segment, TargetDatabase, align_locally, compute_score_threshold
from splicewood.exons.annotation import Gene, translate_bases
from splicewood.exons.read_alignment import UNALIGNED
from splicewood.exons.splice_graph import find_runs, find_unitigs
from splicewood.exons.subexons import NON_CODING
from splicewood.io.exon_evidence import GAP
from splicewood.jobs import Job

MIN_BLOCK_LENGTH = 18  # bases; a shorter overlap between two segments is a misplaced gap

_NON_CODING_PHASE = 3
_E_VALUE = 1e-2
_MIN_IDENTITY = 0.5  # of bases, where a sequence is too short for a significant score
_MIN_SCORE_PER_RESIDUE = 0.5
_MAX_JUNCTION_SHIFT = 12
_MAX_ALIGNMENT_CELLS = 40_000_000  # bounds the memory of the traceback
_BLOSUM = ScoringMatrix.from_name("BLOSUM62")
_SCORES = np.zeros((256, 256))
_SCORES[np.ix_(*[list(_BLOSUM.alphabet.encode())] * 2)] = np.array(_BLOSUM)


class _Part(NamedTuple):
    """The coding sequence or one UTR of a transcript."""

    segment: Segment
    nodes: Ints


class SegmentedGene:
    """The bases of a gene's transcripts, numbered so that each segment, which no transcript splits, is a range.

    A base that is read in two frames is two nodes. `columns` has the alignment column of each node.
    """

    def __init__(self, gene: Gene, utrs: bool):
        self.name = gene.name
        keys, key_paths, texts = dict[str, Ints](), dict[str, Ints](), dict[str, str]()
        for isoform in gene.isoforms:
            exons = isoform.exons if utrs else isoform.clip_exons(isoform.cds_span)
            positions = np.concatenate([np.arange(exon.start, exon.end) for exon in exons])
            start, end = map(int, positions.searchsorted(isoform.cds_span or (0, 0)))
            phases = np.full(len(positions), _NON_CODING_PHASE)
            phases[start:end] = np.arange(end - start) % 3
            keys[isoform.name], texts[isoform.name] = 4 * positions + phases, gene.splice_exons(exons)
        # A base that is UTR in one transcript and coding in another is one node.
        all_keys = np.unique(np.concatenate(list(keys.values())))
        for name, path in keys.items():
            key_paths[name] = all_keys.searchsorted(np.where(path % 4 == _NON_CODING_PHASE, path & ~3, path))
        paths = list({path.tobytes(): path for path in key_paths.values()}.values())
        is_start, is_end = np.zeros((2, len(all_keys)), bool)
        for name, path in key_paths.items():
            coding_nodes = path[keys[name] % 4 != _NON_CODING_PHASE]
            is_start[path[0]] = is_end[path[-1]] = is_start[coding_nodes[:1]] = is_end[coding_nodes[-1:]] = True
        segments = find_unitigs(paths, is_start, is_end)
        order, node_by_key = np.concatenate(segments), np.zeros(len(all_keys), np.intp)
        node_by_key[order] = np.arange(len(order))
        self.paths = {name: node_by_key[path] for name, path in key_paths.items()}
        self.positions, phases = np.divmod(all_keys[order], 4)
        self.is_coding = phases != _NON_CODING_PHASE
        self.segment_lengths = np.array([len(segment) for segment in segments])
        self.segment_by_node = np.repeat(np.arange(len(segments)), self.segment_lengths)
        coverage = np.bincount(node_by_key[np.concatenate(paths)])
        self.is_alternative: NDArray[np.bool_] = coverage < len(paths)
        self.is_short = self.is_alternative & (self.segment_lengths < MIN_BLOCK_LENGTH)[self.segment_by_node]
        self.columns = np.full(len(order), UNALIGNED, np.intp)
        self.bases, self.residues = np.full((2, len(order)), ord(GAP), np.uint8)  # a residue is at its middle base
        parts = {}
        for name, nodes in self.paths.items():
            self.bases[nodes] = np.frombuffer(texts[name].encode(), np.uint8)
            [(start, end)] = find_runs(keys[name] % 4 != _NON_CODING_PHASE) or [(0, 0)]
            protein = translate_bases(texts[name][start:end], gene.genetic_code)
            self.residues[nodes[start + 1 : end : 3][: len(protein)]] = np.frombuffer(protein.encode(), np.uint8)
            for first, last, frame in ((start, end, 0), (0, start, NON_CODING), (end, len(nodes), NON_CODING)):
                if first < last:
                    part = _Part(Segment(texts[name][first:last], frame, gene.genetic_code), nodes[first:last])
                    parts[frame, part.nodes.tobytes()] = part
        self.parts = list(parts.values())


def align_transcripts(genes: Sequence[SegmentedGene], job: Job) -> int:
    """Set the `columns` of `genes`, and return the number of columns."""
    profile = _Profile()
    # A gene with both copies of a duplicated exon distinguishes them, so genes with more segments come first.
    for count, gene in enumerate(sorted(genes, key=lambda gene: (-len(gene.segment_lengths), gene.name)), 1):
        job.report_progress(f"Aligning gene {count:,} of {len(genes):,}")
        profile.add_gene(gene, job)
    return len(profile.residues)


class _Profile:
    """The parts of the aligned genes, as paths of columns. Each column keeps the data of its first base."""

    def __init__(self) -> None:
        self.residues, self._is_alternative = np.empty(0, np.uint8), np.empty(0, bool)
        self._segment_by_column = np.empty(0, np.intp)
        self._databases = {is_coding: (list[_Part](), TargetDatabase()) for is_coding in (False, True)}
        self._is_occupied = np.empty(0, bool)

    def add_gene(self, gene: SegmentedGene, job: Job) -> None:
        """Assign a column to every node of `gene`."""
        self._is_occupied = np.zeros(len(self.residues), bool)
        pairs = []
        for part in gene.parts:
            job.raise_if_stopped()
            targets, database = self._databases[part.segment.is_coding]
            if targets:
                scores = database.compute_bit_scores(part.segment)
                lengths = np.array([len(target.nodes) for target in targets])
                best_index = int(np.argmax(scores - 1e-4 * np.abs(lengths - len(part.nodes))))
                if scores[best_index] >= compute_score_threshold(part.segment, int(lengths.max()), _E_VALUE):
                    # Gaps are placed inexactly, so parts without short segments fix the flanks of those first.
                    density = scores[best_index] / max(len(part.nodes), lengths[best_index])
                    key = not part.segment.is_coding, np.count_nonzero(gene.is_short[part.nodes]), -density
                    pairs.append((key, part, targets[best_index]))
        for _, part, target in sorted(pairs, key=lambda pair: pair[0]):
            job.raise_if_stopped()
            if (gene.columns[part.nodes] == UNALIGNED).any() and not self._is_occupied[target.nodes].all():
                self._assign_columns(gene, part, target, _align_parts(part.segment, target.segment))
        visited_runs = set()
        for _, part, _ in pairs:
            job.raise_if_stopped()
            while runs := [
                (start, end)
                for start, end in self._find_unaligned_runs(gene, part)
                if (part.nodes[start], part.nodes[end - 1], end - start) not in visited_runs
            ]:
                for start, end in runs:
                    visited_runs.add((part.nodes[start], part.nodes[end - 1], end - start))
                    self._align_between_anchors(gene, part, start, end)

        is_new = gene.columns == UNALIGNED
        first_segment = self._segment_by_column.max(initial=-1) + 1
        gene.columns[is_new] = len(self.residues) + np.arange(np.count_nonzero(is_new))
        self.residues = np.concatenate([self.residues, gene.residues[is_new]])
        self._is_alternative = np.concatenate([self._is_alternative, gene.is_alternative[is_new]])
        self._segment_by_column = np.append(self._segment_by_column, first_segment + gene.segment_by_node[is_new])
        for part in gene.parts:
            targets, database = self._databases[part.segment.is_coding]
            targets.append(_Part(part.segment, gene.columns[part.nodes]))
            database.segments.append(part.segment)

    def _find_unaligned_runs(self, gene: SegmentedGene, part: _Part) -> list[tuple[int, int]]:
        """Return the unaligned runs of `part`, and then its short segments that are within them."""
        is_unaligned = gene.columns[part.nodes] == UNALIGNED
        return find_runs(is_unaligned) + find_runs(is_unaligned & gene.is_short[part.nodes])

    def _assign_columns(self, gene: SegmentedGene, part: _Part, target: _Part, aligned: AlignedBases) -> None:
        nodes, columns = part.nodes[aligned.query], target.nodes[aligned.target]
        is_free = (gene.columns[nodes] == UNALIGNED) & ~self._is_occupied[columns]
        # A local alignment runs through two unrelated alternative exons if their flanks match.
        changes = (np.diff(gene.segment_by_node[nodes]) != 0) | (np.diff(self._segment_by_column[columns]) != 0)
        scores = _SCORES[gene.residues[nodes], self.residues[columns]]
        for start, end in pairwise([0, *(np.flatnonzero(changes) + 1).tolist(), len(nodes)]):
            if (
                part.segment.is_coding
                and end - start >= MIN_BLOCK_LENGTH
                and (gene.is_alternative[nodes[start]] or self._is_alternative[columns[start]])
                and scores[start:end].sum() < _MIN_SCORE_PER_RESIDUE * (end - start) / 3
            ):
                is_free[start:end] = False
        gene.columns[nodes[is_free]], self._is_occupied[columns[is_free]] = columns[is_free], True

    def _align_between_anchors(self, gene: SegmentedGene, part: _Part, start: int, end: int) -> None:
        """Align bases `start` to `end` of `part` with the free columns between those of its flanks."""
        columns = gene.columns[part.nodes]
        if (columns[start:end] != UNALIGNED).any():
            return
        is_short = bool(gene.is_short[part.nodes[start:end]].all())
        if end - start < MIN_BLOCK_LENGTH and not is_short:
            return
        slack = _MAX_JUNCTION_SHIFT * is_short
        sides = np.zeros(len(self.residues) + 1, np.int8)  # the last element absorbs UNALIGNED
        sides[columns[: max(start - slack, 0)]], sides[columns[end + slack :]] = -1, 1
        candidates: dict[tuple[int, str], _Part] = {}
        for target in self._databases[part.segment.is_coding][0]:
            first = int(np.flatnonzero(sides[target.nodes] == -1).max(initial=-1)) + 1
            last = int(np.flatnonzero(sides[target.nodes] == 1).min(initial=len(target.nodes)))
            for low, high in find_runs(~self._is_occupied[target.nodes[first:last]]):
                candidate = _slice_part(target, first + low, first + high)
                candidates.setdefault((int(candidate.nodes[0]), candidate.segment.bases), candidate)
        if not candidates:
            return
        query, targets = _slice_part(part, start, end), list(candidates.values())
        scores = TargetDatabase([target.segment for target in targets]).compute_bit_scores(query.segment)
        target = targets[int(scores.argmax())]
        column_count = len(np.unique(np.concatenate([target.nodes for target in targets])))
        if len(query.nodes) >= 6 and scores.max() >= compute_score_threshold(query.segment, column_count, _E_VALUE):
            self._assign_columns(gene, query, target, _align_parts(query.segment, target.segment))
            return
        identities = [
            _compute_identity(query.segment.bases, target.segment.bases) if len(target.nodes) == end - start else -1
            for target in targets
        ]
        # Between two acceptors a few bases apart, the bases depend on where the junction was placed.
        if max(identities) >= (0 if end - start <= 6 else _MIN_IDENTITY):
            target_columns = targets[int(np.argmax(identities))].nodes
            gene.columns[query.nodes], self._is_occupied[target_columns] = target_columns, True


def _slice_part(part: _Part, start: int, end: int) -> _Part:
    return _Part(part.segment.slice_bases(start, end), part.nodes[start:end])


def _compute_identity(first: str, second: str) -> float:
    return sum(map(str.__eq__, first, second, strict=True)) / max(len(first), 1)


def _align_parts(query: Segment, target: Segment) -> AlignedBases:
    """Align locally, and extend without gaps to each end at which the two overhangs look homologous."""
    if len(query) * len(target) > _MAX_ALIGNMENT_CELLS * (9 if query.is_coding else 1):
        # The remainder is aligned afterwards, between anchors.
        query = query.slice_bases(0, max(_MAX_ALIGNMENT_CELLS // len(target), MIN_BLOCK_LENGTH))
    _, (query_offsets, target_offsets) = align_locally(query, target)
    if not len(query_offsets):
        return AlignedBases(query_offsets, target_offsets)
    for is_start in True, False:
        query_range, target_range = (
            np.arange(offsets[0])[::-1] if is_start else np.arange(offsets[-1] + 1, len(segment))
            for offsets, segment in ((query_offsets, query), (target_offsets, target))
        )
        length = min(len(query_range), len(target_range))
        identity = _compute_identity(
            *(
                "".join([text[offset] for offset in offsets[:length]])
                for text, offsets in ((query.bases, query_range), (target.bases, target_range))
            )
        )
        if identity >= _MIN_IDENTITY or len(query_range) == len(target_range) < MIN_BLOCK_LENGTH:
            query_offsets = np.union1d(query_offsets, query_range[:length])
            target_offsets = np.union1d(target_offsets, target_range[:length])
    return AlignedBases(query_offsets, target_offsets)
