"""Compare the ortholog pairs from transcript sequences alone with those from annotations.

Each given family directory has the same transcripts in annotations/ and in sequences/. Pairs are counted over the
transcripts that both sources retain. The control takes its sequences from the annotations' genome, so it separates the
errors of the method from the differences between a species' own bases and the reference's.
"""

import argparse
from collections import Counter
from collections.abc import Collection, Mapping
from itertools import combinations
from pathlib import Path

from splicewood import Job, ReadOptions, build_exons, infer, ortholog_rows
from splicewood.exons.sources import read_annotations
from splicewood.exons.table import BuiltTable

type TranscriptKey = tuple[str, str]  # gene name and transcript name
MIN_F1 = 0.9
MAX_LENGTH_DIFFERENCE = 10  # bases, between two reading frames that count as the same


def infer_trees(built_table: BuiltTable) -> dict[TranscriptKey, int]:
    """Return the transcript tree of each transcript, in the most parsimonious forest."""
    return {(row.gene, row.transcript): row.tree for row in ortholog_rows(infer(built_table.family))}


def count_coding_bases(built_table: BuiltTable) -> Counter[TranscriptKey]:
    """Return the number of bases that each transcript has in the table."""
    counts = Counter[TranscriptKey]()
    for row in built_table.exon_map:
        counts[row.gene, row.transcript] += row.end - row.start + 1
    return counts


def compute_f1(
    expected: Mapping[TranscriptKey, int], actual: Mapping[TranscriptKey, int], keys: Collection[TranscriptKey]
) -> float:
    """Return the F1 of the pairs of `keys`, from different genes, that share a tree."""
    pairs = [(first, second) for first, second in combinations(keys, 2) if first[0] != second[0]]
    expected_pairs, actual_pairs = ({pair for pair in pairs if t[pair[0]] == t[pair[1]]} for t in (expected, actual))
    return 2 * len(expected_pairs & actual_pairs) / max(len(expected_pairs) + len(actual_pairs), 1)


def compare_sources(directory: Path) -> float:
    """Print the comparisons of the family in `directory`, and return the F1 from its own sequences."""
    annotations = read_annotations(directory / "annotations", ReadOptions(), Job())
    reference_table = build_exons(annotations)
    expected, expected_lengths = infer_trees(reference_table), count_coding_bases(reference_table)
    spliced_sequences = {
        gene.name: {isoform.name: gene.splice_exons(isoform.exons) for isoform in gene.isoforms}
        for gene in annotations.genes
    }
    scores = []
    for label, built_table in (
        ("own sequences", build_exons(directory / "sequences")),
        ("control", build_exons(spliced_sequences, annotations.tree)),
    ):
        actual, lengths = infer_trees(built_table), count_coding_bases(built_table)
        keys = expected.keys() & actual.keys()
        same_frame_keys = [key for key in keys if abs(lengths[key] - expected_lengths[key]) <= MAX_LENGTH_DIFFERENCE]
        scores.append(compute_f1(expected, actual, keys))
        print(
            f"{directory.name}, {label}: F1 {scores[-1]:.2f} on {len(keys)} transcripts, and"
            f" {compute_f1(expected, actual, same_frame_keys):.2f} on the {len(same_frame_keys)} with the same frame"
        )
    return scores[0]


def main() -> int:
    """Compare each family, and return 1 if any F1 is below `MIN_F1`."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="+", type=Path)
    return int(min(map(compare_sources, parser.parse_args().directories)) < MIN_F1)


if __name__ == "__main__":
    raise SystemExit(main())
