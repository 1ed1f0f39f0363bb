"""The profile of a progressive alignment: columns of homologous bases, and their representative sequences."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from splicewood.exons.aligner import (
    AlignedBases,
    Ints,
    Segment,
    TargetDatabase,
    align_locally,
    compute_score_threshold,
)
from splicewood.exons.chaining import Hit
from splicewood.pyx.sequence_alignment import KmerIndex, count_mismatches

UNALIGNED = -1
TILE_LENGTH = 3000  # bases; a longer exon is aligned in tiles, because traceback memory is quadratic

_E_VALUE = 1e-3  # for one exon against the whole family
CANDIDATE_SCORE_RATIO = 0.85  # a hit with this fraction of the best score may be the ortholog; a lower one is a paralog
_MAX_CANDIDATES, _MAX_TIED_CANDIDATES = 12, 48
_MIN_FLANK_LENGTH = 30  # unaligned bases next to a hit that get a separate search
_MAX_END_CLIP = 15  # bases that a local alignment may drop from the end of an exon
_PREFILTER_SIZE = 24  # exemplars
_MIN_KMER_RATIO = 0.4  # of the highest count of shared k-mers
_MIN_PREFILTER_SCORE = 0.4  # bits per base, which requires about 60% identity throughout
_REDUNDANT_IDENTITY = 0.97  # at or above this identity to an exemplar, an exon is not added as another


class Profile:
    """Columns are indexed in order of creation; `rank` gives their order from 5' to 3'."""

    def __init__(self) -> None:
        self.rank: Ints = np.zeros(0, np.intp)
        # Of each column: its genomic position in the first gene, extrapolated for columns that later genes add.
        self.positions: Ints = np.zeros(0, np.intp)
        self.exemplars = TargetDatabase()
        self.columns: list[Ints] = []  # of each exemplar's bases
        self._ends: list[tuple[int, int]] = []  # the first and last column of each exemplar
        self._exemplars_by_ends: dict[tuple[int, int], list[int]] = {}  # exemplar indices, by first and last column
        self._group_ends: Ints = np.zeros((0, 2), np.intp)  # a cache of the keys of `_exemplars_by_ends`
        self._kmer_index = KmerIndex()

    def find_hits(self, query: Segment, offset: int) -> Iterator[Hit]:
        """Yield the best hits of `query`, which starts at `offset` in its gene, then those of its unaligned flanks."""
        pending_ranges = [(0, len(query))]
        while pending_ranges and self.columns:
            start, end = pending_ranges.pop()
            part = query.slice_bases(start, end)
            hits = self._find_best_hits(part)
            yield from (Hit(offset + start + hit.bases, hit.columns, hit.bit_score) for hit in hits)
            if hits:
                flanks = (start, start + int(hits[0].bases[0])), (start + int(hits[0].bases[-1]) + 1, end)
                pending_ranges += [flank for flank in flanks if flank[1] - flank[0] >= _MIN_FLANK_LENGTH]

    def _find_best_hits(self, query: Segment) -> list[Hit]:
        """Return the hits of `query`. All exemplars are scored only if those that share the most k-mers are distant."""
        min_score = compute_score_threshold(query, len(self.rank), _E_VALUE)
        close_score = max(min_score, _MIN_PREFILTER_SCORE * len(query))
        candidates = self._kmer_index.find_candidates(*query.get_kmer_source(), _MIN_KMER_RATIO)
        if candidates and self._are_homologous(candidates[:_PREFILTER_SIZE]):
            hit = self._align_to_exemplar(query, candidates[0])
            if hit.bit_score >= close_score:
                return [hit]
        elif candidates:
            del candidates[_MAX_TIED_CANDIDATES:]
            bit_scores = np.zeros(len(self.columns))
            targets = TargetDatabase([self.exemplars.segments[exemplar] for exemplar in candidates])
            bit_scores[candidates] = targets.compute_bit_scores(query)
            if bit_scores.max() >= close_score:
                return self._align_to_best_exemplars(query, bit_scores, min_score)
        return self._align_to_best_exemplars(query, self.exemplars.compute_bit_scores(query), min_score)

    def _are_homologous(self, exemplars: list[int]) -> bool:
        """Return whether all `exemplars` start or end in the same column as the first."""
        first_column, last_column = self._ends[exemplars[0]]
        ends = map(self._ends.__getitem__, exemplars)
        return all(first == first_column or last == last_column for first, last in ends)

    def _align_to_best_exemplars(self, query: Segment, bit_scores: NDArray[np.float64], min_score: float) -> list[Hit]:
        best_score = bit_scores.max()
        exemplars = np.flatnonzero(bit_scores >= max(min_score, CANDIDATE_SCORE_RATIO * best_score))
        is_covered, hits = np.zeros(len(self.rank), bool), list[Hit]()
        for exemplar in exemplars[np.argsort(-bit_scores[exemplars], kind="stable")].tolist():
            columns = self.columns[exemplar]
            max_hit_count = _MAX_TIED_CANDIDATES if bit_scores[exemplar] == best_score else _MAX_CANDIDATES
            if len(hits) < max_hit_count and 2 * np.count_nonzero(is_covered[columns]) < len(columns):
                is_covered[columns] = True
                hits.append(self._align_to_exemplar(query, exemplar))
        return hits

    def _align_to_exemplar(self, query: Segment, exemplar: int) -> Hit:
        target = self.exemplars.segments[exemplar]
        bit_score, pairs = align_locally(query, target)
        pairs = extend_to_ends(pairs, len(query), len(target))
        return Hit(pairs.query, self.columns[exemplar][pairs.target], bit_score)

    def _iterate_exemplars(self, low: int, high: int) -> Iterator[int]:
        """Yield the exemplars that reach strictly between ranks `low` and `high`; of many with equal ends, a sample."""
        if len(self._group_ends) < len(self._exemplars_by_ends):
            self._group_ends = np.array(list(self._exemplars_by_ends), np.intp)
        ranks = self.rank[self._group_ends]
        for first, last in self._group_ends[(ranks[:, 0] < high) & (ranks[:, 1] > low)].tolist():
            group = self._exemplars_by_ends[first, last]
            yield from group[:: len(group) // _PREFILTER_SIZE + 1]

    def find_continuation(self, column: int, bases: str, step: int) -> Ints:
        """Return the columns beyond `column` in the exemplar that best matches a prefix of `bases` there, without gaps.

        `step` is 1 for the 3' direction, or -1 for the 5' direction, in which `bases` and the result are reversed.
        """
        best_score, best_columns, rank = 0, np.zeros(0, np.intp), int(self.rank[column])
        for exemplar in self._iterate_exemplars(rank - 1, rank + 1):
            columns = self.columns[exemplar][::step]
            for index in np.flatnonzero(columns == column).tolist():
                other_bases = self.exemplars.segments[exemplar].bases[::step][index + 1 : index + 1 + len(bases)]
                score = len(other_bases) - 2 * count_mismatches(bases[: len(other_bases)], other_bases)
                if score > best_score:
                    best_score, best_columns = score, columns[index + 1 : index + 1 + len(other_bases)]
        return best_columns

    def iterate_rank_range(self, low: int, high: int) -> Iterator[tuple[Segment, Ints]]:
        """Yield the part of each exemplar strictly between ranks `low` and `high`, with its columns."""
        if high - low < 2:
            return
        for exemplar in self._iterate_exemplars(low, high):
            columns = self.columns[exemplar]
            start, end = np.searchsorted(self.rank[columns], [low + 1, high]).tolist()
            if start < end:
                yield self.exemplars.segments[exemplar].slice_bases(start, end), columns[start:end]

    def add_columns(self, columns: Ints, sort_keys: Ints, positions: Ints) -> None:
        """Create columns for the unaligned bases. `sort_keys` is twice each one's adjacent rank, plus or minus 1."""
        is_unaligned = columns == UNALIGNED
        columns[is_unaligned] = len(self.rank) + np.arange(np.count_nonzero(is_unaligned))
        self.positions = np.concatenate([self.positions, positions[is_unaligned]])
        order = np.argsort(np.concatenate([2 * self.rank, sort_keys[is_unaligned]]), kind="stable")
        self.rank = np.empty(len(order), np.intp)
        self.rank[order] = np.arange(len(order))

    def add_exemplar(self, segment: Segment, columns: Ints) -> None:
        """Add `segment` as an alignment target, unless an exemplar with the same `columns` is nearly identical."""
        ends = int(columns[0]), int(columns[-1])
        siblings, (symbols, kmer_length) = self._exemplars_by_ends.setdefault(ends, []), segment.get_kmer_source()
        max_mismatch_count = (1 - _REDUNDANT_IDENTITY) * len(symbols)
        for sibling in siblings[-_PREFILTER_SIZE:]:
            other = self.exemplars.segments[sibling]
            if (
                (other.frame, len(other.bases)) == (segment.frame, len(segment.bases))
                and count_mismatches(symbols, other.get_kmer_source()[0]) <= max_mismatch_count
                and np.array_equal(self.columns[sibling], columns)
            ):
                return
        siblings.append(len(self.columns))
        self._kmer_index.add_sequence(symbols, kmer_length)
        self._ends.append(ends)
        self.exemplars.segments.append(segment)
        self.columns.append(columns)


def compute_identity(first: str, second: str) -> float:
    """Return the fraction of equal symbols in `first` and `second`, which have the same length."""
    return 1 - count_mismatches(first, second) / len(first)


def extend_to_ends(pairs: AlignedBases, query_length: int, target_length: int) -> AlignedBases:
    """Extend `pairs` without gaps to a sequence end that is close, or close to the other sequence's end."""

    def get_extension(query_margin: int, target_margin: int) -> int:
        shorter = min(query_margin, target_margin)
        return shorter if min(shorter, abs(query_margin - target_margin)) <= _MAX_END_CLIP else 0

    if len(pairs.query) in (0, query_length):
        return pairs
    first_query, first_target = int(pairs.query[0]), int(pairs.target[0])
    last_query, last_target = int(pairs.query[-1]), int(pairs.target[-1])
    prefix = get_extension(first_query, first_target)
    suffix = get_extension(query_length - 1 - last_query, target_length - 1 - last_target)

    def extend_indices(indices: Ints, first: int, last: int) -> Ints:
        if last - first + 1 == len(indices):
            return np.arange(first - prefix, last + 1 + suffix)
        return np.concatenate([np.arange(first - prefix, first), indices, np.arange(last + 1, last + 1 + suffix)])

    return AlignedBases(
        extend_indices(pairs.query, first_query, last_query), extend_indices(pairs.target, first_target, last_target)
    )
