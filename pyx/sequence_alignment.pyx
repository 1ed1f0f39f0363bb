"""Translation, k-mer search and Smith-Waterman traceback for exons, which are too short to amortise NumPy calls."""

import numpy as np

from libc.stdint cimport int8_t, int32_t, uint8_t, uint64_t
from libcpp.algorithm cimport sort, unique
from libcpp.string cimport string
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

cdef enum:
    # A traceback cell holds the source of the best score, and whether each kind of gap extends an earlier one.
    START = 0
    DIAGONAL = 1
    QUERY_GAP = 2
    TARGET_GAP = 3
    SOURCE_MASK = 3
    EXTENDS_QUERY_GAP = 4
    EXTENDS_TARGET_GAP = 8

cdef int[256] BASE_CODES
BASE_CODES[:] = [b"TCAG".find(byte) if byte in b"TCAG" else 64 for byte in range(256)]


def translate_codons(str bases, str amino_acids):
    """Translate the complete codons of `bases`. `amino_acids` has the 64 in TCAG order; any other codon is X."""
    cdef string codons = bases.encode(), table = amino_acids.encode(), protein
    cdef size_t offset
    cdef int code
    for offset in range(0, codons.size() - codons.size() % 3, 3):
        code = 16 * BASE_CODES[<uint8_t>codons[offset]] + 4 * BASE_CODES[<uint8_t>codons[offset + 1]]
        code += BASE_CODES[<uint8_t>codons[offset + 2]]
        protein.push_back(table[code] if code < 64 else <char>b"X")
    return protein.decode()


def count_mismatches(str first, str second):
    """Return the Hamming distance of `first` and `second`. Raise ValueError unless their lengths are equal."""
    cdef Py_ssize_t index, mismatch_count = 0
    if len(first) != len(second):
        raise ValueError(f"first and second must have equal lengths, got {len(first)} and {len(second)}")
    for index in range(len(first)):
        mismatch_count += <Py_UCS4>first[index] != <Py_UCS4>second[index]
    return mismatch_count


cdef vector[uint64_t] list_kmers(str symbols, int kmer_length):
    """Return the distinct k-mers of the upper-case `symbols`, at 5 bits per symbol. `kmer_length` is at most 12."""
    cdef vector[uint64_t] kmers
    cdef uint64_t kmer = 0, mask = (<uint64_t>1 << 5 * kmer_length) - 1
    cdef Py_ssize_t index
    for index in range(len(symbols)):
        kmer = (kmer << 5 | <uint64_t><Py_UCS4>symbols[index] & 31) & mask
        if index + 1 >= kmer_length:
            kmers.push_back(kmer)
    sort(kmers.begin(), kmers.end())
    kmers.erase(unique(kmers.begin(), kmers.end()), kmers.end())
    return kmers


cdef class KmerIndex:
    """An inverted index from k-mers to sequences, which are numbered in the order of addition."""

    cdef unordered_map[uint64_t, vector[int32_t]] postings
    cdef int32_t sequence_count

    def add_sequence(self, str symbols, int kmer_length):
        """Index the k-mers of `symbols`."""
        cdef uint64_t kmer
        for kmer in list_kmers(symbols, kmer_length):
            self.postings[kmer].push_back(self.sequence_count)
        self.sequence_count += 1

    def find_candidates(self, str symbols, int kmer_length, double min_ratio):
        """Return the sequences that share at least `min_ratio` of the top k-mer count, by descending count."""
        cdef vector[int32_t] counts = vector[int32_t](self.sequence_count)
        cdef int32_t sequence, max_count = 1
        cdef uint64_t kmer
        cdef size_t index
        cdef vector[int32_t]* sequences
        for kmer in list_kmers(symbols, kmer_length):
            if self.postings.count(kmer):
                sequences = &self.postings[kmer]
                for index in range(sequences.size()):
                    sequence = sequences[0][index]
                    counts[sequence] += 1
                    max_count = max(max_count, counts[sequence])
        cdef vector[uint64_t] keys
        for sequence in range(self.sequence_count):
            if counts[sequence] >= min_ratio * max_count:
                keys.push_back(<uint64_t>(max_count - counts[sequence]) << 32 | <uint64_t>sequence)
        sort(keys.begin(), keys.end())
        return [<int32_t>kmer for kmer in keys]


cdef class LocalAligner:
    """Smith-Waterman alignment with Gotoh's affine gaps: a gap costs `gap_open`, and 1 for each further symbol."""

    cdef int8_t[128][128] scores
    cdef int gap_open

    def __init__(self, str alphabet, matrix, int gap_open):
        self.gap_open = gap_open
        for first, row in zip(alphabet, matrix, strict=True):
            for second, score in zip(alphabet, row, strict=True):
                self.scores[ord(first)][ord(second)] = int(score)

    def align_symbols(self, str query, str target, int symbol_width, Py_ssize_t query_start, Py_ssize_t target_start):
        """Return the best score, and the indices of the aligned bases in the query and in the target.

        The sequences are ASCII. Each symbol stands for `symbol_width` bases, from `query_start` or `target_start`.
        """
        cdef string first = query.encode("ascii"), second = target.encode("ascii")
        cdef Py_ssize_t width = second.size(), row, column, end_row = -1, end_column = -1
        cdef vector[uint8_t] traceback = vector[uint8_t](first.size() * width)
        cdef vector[int] row_scores = vector[int](width), gap_scores = vector[int](width)
        cdef int best = 0, diagonal, score, query_gap, target_gap, opened, source, flags, gap_open = self.gap_open
        cdef int* previous = row_scores.data()
        cdef int* target_gaps = gap_scores.data()
        cdef const char* symbols = second.data()
        cdef const int8_t* substitutions
        cdef uint8_t* cells
        with nogil:
            for row in range(<Py_ssize_t>first.size()):
                substitutions, cells = self.scores[<uint8_t>first[row]], traceback.data() + row * width
                diagonal = score = query_gap = 0
                for column in range(width):
                    opened = score - gap_open
                    flags = EXTENDS_QUERY_GAP * (query_gap - 1 > opened)
                    query_gap = max(query_gap - 1, opened)
                    opened = previous[column] - gap_open
                    flags |= EXTENDS_TARGET_GAP * (target_gaps[column] - 1 > opened)
                    target_gap = max(target_gaps[column] - 1, opened)
                    diagonal += substitutions[<uint8_t>symbols[column]]
                    score = max(max(diagonal, target_gap, 0), query_gap)
                    source = (score > 0) * (1 + (score != diagonal) * (1 + (score != query_gap)))
                    cells[column] = flags | source
                    diagonal, previous[column], target_gaps[column] = previous[column], score, target_gap
                    if score > best:
                        best, end_row, end_column = score, row, column

        cdef vector[Py_ssize_t] pairs
        row, column, source = end_row, end_column, DIAGONAL
        while row >= 0 and column >= 0:
            flags = traceback[row * width + column]
            if source == DIAGONAL:
                source = flags & SOURCE_MASK
            if source == START:
                break
            if source == DIAGONAL:
                pairs.push_back(row)
                pairs.push_back(column)
                row, column = row - 1, column - 1
            elif source == QUERY_GAP:
                column, source = column - 1, QUERY_GAP if flags & EXTENDS_QUERY_GAP else DIAGONAL
            else:
                row, source = row - 1, TARGET_GAP if flags & EXTENDS_TARGET_GAP else DIAGONAL

        cdef Py_ssize_t pair_count = pairs.size() // 2, index, pair, offset
        indices = np.empty((2, pair_count * symbol_width), np.intp)
        cdef Py_ssize_t[:, ::1] view = indices
        for index in range(pair_count):
            pair = 2 * (pair_count - 1 - index)
            for offset in range(symbol_width):
                view[0, index * symbol_width + offset] = query_start + pairs[pair] * symbol_width + offset
                view[1, index * symbol_width + offset] = target_start + pairs[pair + 1] * symbol_width + offset
        return best, indices[0], indices[1]

    def score_ungapped(self, str query, str target):
        """Return the score of `query` and `target`, aligned from their first symbols without gaps."""
        cdef string first = query.encode("ascii"), second = target.encode("ascii")
        cdef size_t index
        cdef int score = 0
        for index in range(min(first.size(), second.size())):
            score += self.scores[<uint8_t>first[index]][<uint8_t>second[index]]
        return score
