"""Spliced alignment of two transcripts of one gene, by chaining exact matches and aligning between them with Opal."""

from functools import cached_property

import numpy as np
import pyopal
from scoring_matrices.lib import ScoringMatrix

from splicewood.exons.aligner import Ints

UNALIGNED = -1
KMER_LENGTH = 12
MAX_SHORT_INDEL = 2  # bases; never splicing

_MAX_KMER_COPIES = 24  # more frequent k-mers are low-complexity sequence, and do not seed
_MAX_MATCHES = 1_500  # the longest are chained, since chaining is quadratic
_MAX_GAP_CELLS = 1_000_000
_SHORT_INDEL_PENALTY, _SPLICE_PENALTY = 3, 16  # in matching bases
_END_WINDOW = 120
_MAX_CLUSTERED_MISMATCHES = 5  # between two matches; alleles and gene copies differ by that many
_MAX_DIVERGENT_LENGTH = 45  # bases; gene copies that also differ elsewhere may differ in a third of these
_BASE_CODES = np.array([max("ACGT".find(chr(byte)), 0) for byte in range(256)])
_ALIGNER = pyopal.Aligner(
    ScoringMatrix([[2 if row == column else -3 for row in "ACGTN"] for column in "ACGTN"], alphabet="ACGTN"),
    gap_open=8,
    gap_extend=1,
)

type _Match = tuple[int, int, int]  # query start, target start, length


class Read:
    """A nucleotide sequence with its k-mer index."""

    def __init__(self, bases: str):
        self.bases = bases
        self.symbols = np.frombuffer(bases.encode(), np.uint8)

    @cached_property
    def kmers(self) -> Ints:
        """The code of the k-mer at each offset."""
        if len(self.bases) < KMER_LENGTH:
            return np.empty(0, np.intp)
        return np.convolve(_BASE_CODES[self.symbols], 4 ** np.arange(KMER_LENGTH), "valid")

    @cached_property
    def kmer_index(self) -> tuple[Ints, Ints]:
        """The k-mers in ascending order, and their offsets."""
        offsets = np.argsort(self.kmers, kind="stable")
        return self.kmers[offsets], offsets

    def count_shared_kmers(self, other: Read) -> int:
        """Count the k-mers of this read that occur in `other`."""
        kmers, other_kmers = self.kmer_index[0], other.kmer_index[0]
        if not len(other_kmers):
            return 0
        return int(np.count_nonzero(other_kmers.take(other_kmers.searchsorted(kmers), mode="clip") == kmers))


def align_reads(query: Read, target: Read) -> Ints:
    """Return the target offset of each query base, or `UNALIGNED` where the two differ by more than errors."""
    offsets = np.full(len(query.bases), UNALIGNED, np.intp)
    chain = _chain_matches(_find_exact_matches(query, target))
    if not chain:
        return offsets
    gaps = []
    for index, (query_start, target_start, length) in enumerate(chain):
        offsets[query_start : query_start + length] = np.arange(target_start, target_start + length)
        if index + 1 < len(chain):
            gaps.append((query_start + length, chain[index + 1][0], target_start + length, chain[index + 1][1]))
    # Isolated differences estimate the error rate, which sets how much a gap may differ and still be one exon.
    error_count = sum(max(gap[1] - gap[0], gap[3] - gap[2]) <= MAX_SHORT_INDEL for gap in gaps)
    max_edit_rate = min(0.35, 12 * error_count / sum(match[2] for match in chain))
    for query_start, query_end, target_start, target_end in gaps:
        query_gap, target_gap = query.bases[query_start:query_end], target.bases[target_start:target_end]
        query_offsets, target_offsets = _align_gap(query_gap, target_gap, max_edit_rate)
        offsets[query_start + query_offsets] = target_start + target_offsets

    (query_start, target_start, _), (query_last, target_last, length) = chain[0], chain[-1]
    query_offsets, target_offsets = _extend_end(query.bases[:query_start][::-1], target.bases[:target_start][::-1])
    offsets[query_start - 1 - query_offsets] = target_start - 1 - target_offsets
    query_end, target_end = query_last + length, target_last + length
    query_offsets, target_offsets = _extend_end(query.bases[query_end:], target.bases[target_end:])
    offsets[query_end + query_offsets] = target_end + target_offsets
    _left_align_indels(offsets, query.bases, target.bases)
    return offsets


def _left_align_indels(offsets: Ints, query: str, target: str) -> None:
    """Move each short indel in `offsets` to its leftmost equivalent position, so that all reads vote at one base."""
    aligned = np.flatnonzero(offsets != UNALIGNED)
    query_steps, target_steps = np.diff(aligned), np.diff(offsets[aligned])
    is_short_indel = (np.minimum(query_steps, target_steps) == 1) & (query_steps != target_steps)
    is_short_indel &= np.maximum(query_steps, target_steps) <= MAX_SHORT_INDEL + 1
    for index in np.flatnonzero(is_short_indel).tolist():
        before, after = int(aligned[index]), int(aligned[index + 1])
        while (
            before > 0
            and offsets[before - 1] == offsets[before] - 1 != UNALIGNED
            and query[after - 1] == target[offsets[after] - 1]
        ):
            offsets[before] = UNALIGNED
            offsets[after - 1] = offsets[after] - 1
            before, after = before - 1, after - 1


def _find_exact_matches(query: Read, target: Read) -> Ints:
    """Return the maximal runs of shared k-mers as rows of query start, target start and length, by query start."""
    kmers, kmer_offsets = target.kmer_index
    first = kmers.searchsorted(query.kmers)
    counts = kmers.searchsorted(query.kmers, "right") - first
    counts[counts > _MAX_KMER_COPIES] = 0
    query_offsets = np.repeat(np.arange(len(counts)), counts)
    target_offsets = kmer_offsets[np.arange(len(query_offsets)) + np.repeat(first - np.cumsum(counts) + counts, counts)]
    stride = len(query.bases) + 1
    keys = np.sort((target_offsets - query_offsets) * stride + query_offsets)
    starts = np.flatnonzero(np.diff(keys, prepend=keys[:1]) != 1)
    diagonals, query_starts = np.divmod(keys[starts], stride)
    lengths = np.diff(starts, append=len(keys)) + KMER_LENGTH - 1
    matches = np.column_stack([query_starts, query_starts + diagonals, lengths])
    matches = matches[np.argsort(-lengths, kind="stable")[:_MAX_MATCHES]]
    sorted_matches: Ints = matches[np.argsort(matches[:, 0], kind="stable")]
    return sorted_matches


def _chain_matches(matches: Ints) -> list[_Match]:
    """Return the best collinear chain of `matches`. Overlaps are trimmed so that every gap is leftmost."""
    if not len(matches):
        return []
    query_starts, target_starts, lengths = matches.T
    query_ends, target_ends, diagonals = query_starts + lengths, target_starts + lengths, target_starts - query_starts
    scores, predecessors = lengths.astype(float), [-1] * len(matches)
    for index, (query_start, target_start, length) in enumerate(matches[1:].tolist(), 1):
        query_gaps, target_gaps = query_start - query_ends[:index], target_start - target_ends[:index]
        distances, shifts = np.minimum(query_gaps, target_gaps), np.abs(diagonals[:index] - diagonals[index])
        # The small linear terms select the nearest of equal tandem copies.
        penalties = np.minimum(_SHORT_INDEL_PENALTY * shifts, _SPLICE_PENALTY) + 1e-4 * shifts
        totals = scores[:index] + np.minimum(distances, -1e-3 * distances) - penalties
        totals[-distances >= np.minimum(lengths[:index], length)] = 0
        best_index = int(totals.argmax())
        if totals[best_index] > 0:
            scores[index], predecessors[index] = totals[best_index] + length, best_index
    chain: list[_Match] = []
    index = int(scores.argmax())
    if scores[index] < min(2 * KMER_LENGTH, query_ends.max()):
        return []  # a chance match
    while index >= 0:
        query_start, target_start, length = matches[index].tolist()
        if chain:
            length = min(length, chain[-1][0] - query_start, chain[-1][1] - target_start)
        chain.append((query_start, target_start, length))
        index = predecessors[index]
    return chain[::-1]


def _run_opal(query: str, target: str, algorithm: str) -> tuple[Ints, Ints, int]:
    """Return the aligned offsets in `query` and in `target`, and the number of mismatches and gap openings."""
    database = pyopal.Database([target], alphabet=_ALIGNER.alphabet)
    [result] = _ALIGNER.align(query, database, mode="full", algorithm="nw" if algorithm == "nw" else "sw")
    operations = np.frombuffer(result.alignment.encode(), np.uint8)
    in_query, in_target = operations != ord("I"), operations != ord("D")
    is_aligned = in_query & in_target
    gap_count = np.count_nonzero(~is_aligned & (np.diff(operations, prepend=0) != 0))
    return (
        (result.query_start + np.cumsum(in_query) - 1)[is_aligned],
        (result.target_start + np.cumsum(in_target) - 1)[is_aligned],
        result.alignment.count("X") + int(gap_count),
    )


def _align_gap(query: str, target: str, max_edit_rate: float) -> tuple[Ints, Ints]:
    """Align the bases between two matches globally. Return no offsets if they are alternative exons."""
    length = min(len(query), len(target))
    max_mismatch_count = min(max(length // 2, 2), _MAX_CLUSTERED_MISMATCHES)
    if max_edit_rate and length <= _MAX_DIVERGENT_LENGTH:
        max_mismatch_count = max(max_mismatch_count, length // 3)
    if len(query) == len(target) and sum(map(str.__ne__, query, target, strict=False)) <= max_mismatch_count:
        return np.arange(length), np.arange(length)
    if length and len(query) * len(target) <= _MAX_GAP_CELLS:
        query_offsets, target_offsets, edit_count = _run_opal(query, target, "nw")
        if edit_count <= 2 + max_edit_rate * (length + 2 * KMER_LENGTH) and 2 * len(query_offsets) >= length:
            return query_offsets, target_offsets
    return np.arange(0), np.arange(0)


def _extend_end(query: str, target: str) -> tuple[Ints, Ints]:
    """Align the bases beyond the outermost match, which are given in order of distance from it."""
    length = min(len(query), len(target))
    if not length or (KMER_LENGTH > length > 3 and sum(map(str.__ne__, query, target, strict=False)) <= 1):
        return np.arange(length), np.arange(length)
    anchor = "N" * _END_WINDOW  # stands for the match, so that the local alignment starts there
    query_offsets, target_offsets, _ = _run_opal(anchor + query[:_END_WINDOW], anchor + target[:_END_WINDOW], "sw")
    is_extension = (query_offsets >= len(anchor)) & (target_offsets >= len(anchor))
    if np.count_nonzero(is_extension) < KMER_LENGTH:
        return np.arange(0), np.arange(0)
    return query_offsets[is_extension] - len(anchor), target_offsets[is_extension] - len(anchor)
