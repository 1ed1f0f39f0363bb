"""Smith-Waterman alignment: of protein if both sequences are coding, otherwise of nucleotides.

Opal scores one query against many targets, and a kernel traces single alignments.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyopal
from numpy.typing import NDArray
from scoring_matrices.lib import ScoringMatrix

from splicewood.exons.annotation import translate_bases
from splicewood.exons.genetic_codes import STANDARD_CODE
from splicewood.exons.subexons import NON_CODING
from splicewood.pyx.sequence_alignment import LocalAligner, count_mismatches

type Ints = NDArray[np.intp]

_MAX_UNGAPPED_MISMATCH_RATE = 0.05  # segments of one length and frame that differ less are aligned without gaps


class Scoring:
    """A scoring system with its Karlin-Altschul parameters, which convert raw scores to bits."""

    def __init__(
        self, matrix: ScoringMatrix, gap_open: int, lambda_parameter: float, k_parameter: float, symbol_width: int
    ):
        self.aligner = pyopal.Aligner(matrix, gap_open=gap_open, gap_extend=1)
        self.pair_aligner = LocalAligner(matrix.alphabet, [matrix[symbol] for symbol in matrix.alphabet], gap_open)
        self.slope, self.intercept = lambda_parameter / math.log(2), -math.log2(k_parameter)
        self.symbol_width = symbol_width  # bases per symbol

    def convert_to_bits(self, score: int) -> float:
        """Return the bit score of the raw `score`, or 0 if that is not positive."""
        return score * self.slope + self.intercept if score > 0 else 0.0


# Opal's gap opening penalty includes the first gap position: these are BLAST's 11/1 and 2/1.
_PROTEIN = Scoring(ScoringMatrix.from_name("BLOSUM62"), 12, 0.267, 0.041, 3)
_DNA = Scoring(
    ScoringMatrix([[1 if row == column != "N" else -1 for row in "ACGTN"] for column in "ACGTN"], alphabet="ACGTN"),
    3,
    0.99,
    0.17,
    1,
)


class Segment:
    """A nucleotide sequence and its reading frame."""

    def __init__(self, bases: str, frame: int, genetic_code: int = STANDARD_CODE):
        self.genetic_code = genetic_code
        self.bases, self.frame, self.is_coding = bases, frame, frame != NON_CODING

    def __len__(self) -> int:
        return len(self.bases)

    def slice_bases(self, start: int, end: int) -> Segment:
        """Return the bases from `start` to `end`, in the same reading frame."""
        if end - start == len(self.bases):
            return self
        frame = (self.frame - start) % 3 if self.is_coding else NON_CODING
        return Segment(self.bases[start:end], frame, self.genetic_code)

    @cached_property
    def protein(self) -> str:
        """The translation of the complete codons. Opal accepts only letters, so a stop codon is X."""
        return translate_bases(self.bases[self.frame :], self.genetic_code).replace("*", "X") or "X"

    def get_kmer_source(self) -> tuple[str, int]:
        """Return the symbols and the k-mer length for indexing: protein 5-mers, or else nucleotide 12-mers."""
        return (self.protein, 5) if self.is_coding else (self.bases, 12)


class AlignedBases(NamedTuple):
    """The indices of aligned bases in a query and a target, in ascending order."""

    query: Ints
    target: Ints


class TargetDatabase:
    """Target segments, indexed so that one query is scored against all of them."""

    def __init__(self, segments: Sequence[Segment] = ()):
        self.segments = list(segments)  # may be appended to
        # By whether the query is coding: how many segments are indexed, and their indices and database per scoring.
        self._indexed_counts = [0, 0]
        self._groups: list[dict[Scoring, tuple[list[int], pyopal.Database]]] = [{}, {}]

    def compute_bit_scores(self, query: Segment) -> NDArray[np.float64]:
        """Return the bit score of the best local alignment of `query` with each target."""
        groups = self._groups[query.is_coding]
        for index in range(self._indexed_counts[query.is_coding], len(self.segments)):
            scoring = _select_scoring(query.is_coding and self.segments[index].is_coding)
            if scoring not in groups:
                groups[scoring] = [], pyopal.Database([], alphabet=scoring.aligner.alphabet)
            groups[scoring][0].append(index)
            groups[scoring][1].append(_get_symbols(self.segments[index], scoring))
        self._indexed_counts[query.is_coding] = len(self.segments)
        bit_scores = np.zeros(len(self.segments))
        for scoring, (target_indices, database) in groups.items():
            results = scoring.aligner.align(_get_symbols(query, scoring), database, mode="score", algorithm="sw")
            bit_scores[target_indices] = [scoring.convert_to_bits(result.score) for result in results]
        return bit_scores


def compute_score_threshold(query: Segment, target_base_count: int, e_value: float) -> float:
    """Return the bit score that has an E-value of `e_value` against `target_base_count` bases."""
    width = _select_scoring(query.is_coding).symbol_width
    return math.log2(max(len(query) / width, 1) * max(target_base_count / width, 1) / e_value)


def align_locally(query: Segment, target: Segment) -> tuple[float, AlignedBases]:
    """Return the bit score and the bases of the best local alignment of `query` and `target`."""
    scoring = _select_scoring(query.is_coding and target.is_coding)
    symbols, base_count = (_get_symbols(query, scoring), _get_symbols(target, scoring)), len(query.bases)
    is_congruent = (base_count, query.frame) == (len(target.bases), target.frame)
    if is_congruent and count_mismatches(query.bases, target.bases) <= _MAX_UNGAPPED_MISMATCH_RATE * base_count:
        indices = np.arange(base_count)
        return scoring.convert_to_bits(scoring.pair_aligner.score_ungapped(*symbols)), AlignedBases(indices, indices)
    starts = (query.frame, target.frame) if scoring is _PROTEIN else (0, 0)
    score, query_bases, target_bases = scoring.pair_aligner.align_symbols(*symbols, scoring.symbol_width, *starts)
    return scoring.convert_to_bits(score), AlignedBases(query_bases, target_bases)


def _select_scoring(is_protein: bool) -> Scoring:
    return _PROTEIN if is_protein else _DNA


def _get_symbols(segment: Segment, scoring: Scoring) -> str:
    return segment.protein if scoring is _PROTEIN else segment.bases
