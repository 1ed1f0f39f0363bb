"""Measure agreement on pairs of source exons, from different genes, that share an orthologous exon.

The reference is ThorAxe's output in each given directory (Ensembl/ and thoraxe/s_exon_table.csv), over the transcripts
that both tools keep. Without a directory, it is the known orthology of the simulated families of exons_accuracy.py.
"""

import argparse
import csv
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import combinations
from pathlib import Path

from exons_accuracy import CASES, measure_accuracy

from splicewood import Rules, build_exons
from splicewood.exons.table import MapRow

SourceExon = tuple[str, str]  # gene name and exon name
MIN_AGREEMENT = 0.95


def read_thoraxe_links(directory: Path, exon_map: Iterable[MapRow]) -> dict[str, set[tuple[SourceExon, str]]]:
    """Return, for each transcript, its source exons paired with ThorAxe's s-exons.

    ThorAxe merges the names of exons with identical coding sequences, so source exons are matched by coordinates.
    """
    spans = defaultdict(list)
    for row in exon_map:
        spans[row.transcript].append(row)
    links = defaultdict(set)
    with (directory / "thoraxe" / "s_exon_table.csv").open() as file:
        for record in csv.DictReader(file):
            low, high = sorted(int(float(record[end])) for end in ("SubexonCodingStart", "SubexonCodingEnd"))
            for transcript in record["TranscriptIDCluster"].split("/"):
                for row in spans[transcript]:
                    if row.start <= high and low <= row.end:
                        links[transcript].add(((row.gene, row.source_exon), record["S_exonID"]))
    return links


def collect_pairs(links: Iterable[tuple[SourceExon, str]]) -> set[tuple[SourceExon, SourceExon]]:
    """Return the pairs of source exons, from different genes, that `links` maps to one exon."""
    members = defaultdict(set)
    for source, exon in links:
        members[exon].add(source)
    return {
        pair for sources in members.values() for pair in combinations(sorted(sources), 2) if pair[0][0] != pair[1][0]
    }


def measure_agreement(directory: Path, list_disagreements: bool, excluded_genes: list[str]) -> bool:
    """Print the precision and recall for `directory`, and return whether both reach `MIN_AGREEMENT`."""
    table = build_exons(directory, rules=Rules(max_tsl=3))  # ThorAxe's own filter
    by_transcript = read_thoraxe_links(directory, (row for row in table.exon_map if row.gene not in excluded_genes))
    reference_links = set().union(*by_transcript.values())
    inferred_links = {
        ((row.gene, row.source_exon), row.exon) for row in table.exon_map if row.transcript in by_transcript
    }
    inferred_pairs, reference_pairs = collect_pairs(inferred_links), collect_pairs(reference_links)
    precision, recall = (
        len(inferred_pairs & reference_pairs) / len(inferred_pairs),
        len(inferred_pairs & reference_pairs) / len(reference_pairs),
    )
    size = f"{len(by_transcript)} transcripts, {len(reference_pairs):,} pairs"
    print(f"{directory.name}: {size}, precision {precision:.1%}, recall {recall:.1%}")
    for title, differing_pairs in (
        (("only splicewood", inferred_pairs - reference_pairs), ("only ThorAxe", reference_pairs - inferred_pairs))
        if list_disagreements
        else ()
    ):
        for source, count in Counter(source for pair in differing_pairs for source in pair).most_common(12):
            names = [
                sorted(exon for other, exon in links if other == source) for links in (inferred_links, reference_links)
            ]
            print(f"  {title}: {count:4} pairs of {source[1]}, which is {names[0]} here and {names[1]} there")
    return min(precision, recall) >= MIN_AGREEMENT


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="*", type=Path)
    parser.add_argument(
        "--disagreements", action="store_true", help="list the source exons with the most differing pairs"
    )
    parser.add_argument("--without", action="append", default=[], metavar="GENE", help="exclude the pairs of this gene")
    args = parser.parse_args()
    passed = [measure_agreement(directory, args.disagreements, args.without) for directory in args.directories]
    raise SystemExit(0 if all(passed or [measure_accuracy(*CASES[0])]) else 1)
