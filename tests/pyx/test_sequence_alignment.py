import random
from itertools import pairwise

import pyopal
import pytest
from scoring_matrices.lib import ScoringMatrix

from splicewood.pyx.sequence_alignment import KmerIndex, LocalAligner, count_mismatches, translate_codons


@pytest.mark.parametrize("gap_open", [3, 12])
def test_score_matches_opal_and_the_traceback(gap_open):
    matrix, rng = ScoringMatrix.from_name("BLOSUM62"), random.Random(0)
    aligner, oracle = LocalAligner(matrix.alphabet, matrix, gap_open), pyopal.Aligner(matrix, gap_open, 1)
    for _ in range(200):
        query = "".join(rng.choices("ARNDCWX", k=rng.randint(1, 50)))
        target = "".join(rng.choice([symbol] * 9 + ["", "A", "WNR"]) for symbol in query) or "A"
        score, query_indices, target_indices = aligner.align_symbols(query, target, 1, 0, 0)
        [expected] = oracle.align(query, pyopal.Database([target], alphabet=oracle.alphabet), algorithm="sw")
        pairs = zip(query_indices, target_indices, strict=True)
        steps = [right - left for indices in (query_indices, target_indices) for left, right in pairwise(indices)]
        traced_score = sum(matrix[query[row], target[column]] for row, column in pairs)
        assert score == expected.score == traced_score - sum(gap_open + step - 2 for step in steps if step > 1)


def test_symbols_expand_to_their_bases():
    aligner = LocalAligner("AB", [[2, -3], [-3, 2]], 5)
    score, query_indices, target_indices = aligner.align_symbols("AB", "BBBAB", 3, 1, 2)
    assert (score, list(query_indices), list(target_indices)) == (4, list(range(1, 7)), list(range(11, 17)))
    assert aligner.score_ungapped("AAB", "ABB") == 1


def test_candidates_match_set_intersection():
    rng, index = random.Random(1), KmerIndex()
    sequences = ["".join(rng.choices("ACG", k=rng.randint(0, 40))) for _ in range(30)]
    kmer_sets = [{sequence[start : start + 4] for start in range(len(sequence) - 3)} for sequence in sequences]
    for sequence in sequences:
        index.add_sequence(sequence, 4)
    for sequence, kmers in zip(sequences, kmer_sets, strict=True):
        counts = [len(kmers & other) for other in kmer_sets]
        expected = [number for number, count in enumerate(counts) if count and 2 * count >= max(counts)]
        assert index.find_candidates(sequence, 4, 0.5) == sorted(expected, key=lambda number: -counts[number])


def test_translation_ignores_an_incomplete_codon():
    assert translate_codons("TTTTTCGGGANAGG", "ab" + "c" * 61 + "d") == "abdX"


def test_mismatch_count_requires_equal_lengths():
    assert count_mismatches("ACGT", "ACCA") == 2
    with pytest.raises(ValueError, match="equal lengths"):
        count_mismatches("A", "AC")
