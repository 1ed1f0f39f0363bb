"""Measure the CPU time of the topology search against the exact solver, at costs 5, 5, 1."""

import sys
import time
from dataclasses import replace

from families import create_parser, load_families

from splicewood import Family, Job, Progress, Settings, example_family, infer

SETTINGS = Settings(5, 5, 1)
SIZES = [(gene_count, 3, 30) for gene_count in (4, 6, 8)]


def compare_methods(name: str, family: Family) -> bool:
    """Print the table row of `family`, and return whether both methods found the same cost."""
    start_time = time.process_time()
    exact = infer(family, SETTINGS)
    exact_seconds, start_time = time.process_time() - start_time, time.process_time()
    seconds_by_cost: dict[float | None, float] = {}

    def record_incumbent(progress: Progress) -> None:
        seconds_by_cost.setdefault(progress.cost, time.process_time() - start_time)

    result = infer(family, replace(SETTINGS, method="topology", time_limit=120), job=Job(record_incumbent))
    seconds, counts = time.process_time() - start_time, result.proof.topologies
    assert counts
    cells = [
        f"{len(family.tree.leaves)}, {len(family.transcripts)}",
        f"{result.cost:g}, {len(result.solutions)}" + ("" if result.complete else " (NOT PROVEN)"),
        f"{exact.cost:g}, {len(exact.solutions)}",
        f"{counts.seen:,}",
        f"{counts.refined:,}",
        f"{seconds_by_cost.get(result.cost, seconds):.3f} s",
        f"{seconds:.3f} s",
        f"{seconds / exact_seconds:.1f}",
    ]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return result.cost == exact.cost


def main() -> int:
    """Print the table, starting with MAG, and return 1 if the methods' costs differ."""
    cases = [("MAG", example_family("MAG")), *load_families(create_parser(__doc__).parse_args(), SIZES)]
    infer(cases[0][1], SETTINGS)  # excludes import time from the first row
    header = "Genes, transcripts | Cost, forests | Exact | Seen | Refined | Best cost found | Finished | / exact"
    print(f"| Family | {header} |", "|---" * 9 + "|", sep="\n")
    agreements = [compare_methods(*case) for case in cases]
    return int(not all(agreements))


if __name__ == "__main__":
    sys.exit(main())
