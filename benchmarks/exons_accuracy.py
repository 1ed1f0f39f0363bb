"""Precision and recall of orthologous exons, on families simulated by the tests' generator."""

import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

from splicewood import Rules, build_exons

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
simulation, files = import_module("simulated_genomes"), import_module("annotation_files")

MIN_ACCURACY = 0.98
# Family count, genes, constitutive exons, substitutions per base and branch, and whether UTRs are included.
CASES = [(20, 10, 10, 0.03, False), (20, 10, 10, 0.03, True), (20, 10, 10, 0.06, False), (1, 300, 15, 0.015, False)]


def measure_accuracy(family_count: int, gene_count: int, exon_count: int, distance: float, utrs: bool) -> bool:
    """Print the precision and recall of one case, and return whether both reach `MIN_ACCURACY`."""
    correct_count, inferred_count, true_count, seconds = 0, 0, 0, 0.0
    for seed in range(1000, 1000 + family_count):
        simulated, tree = simulation.simulate_genomes(seed, gene_count, exon_count, distance)
        with tempfile.TemporaryDirectory() as scratch:
            directory, start_time = files.write_ensembl(Path(scratch), simulated, tree), time.process_time()
            table = build_exons(directory, rules=Rules(utrs=utrs))
            seconds += time.process_time() - start_time
        inferred_pairs, expected_pairs = (
            simulation.get_actual_pairs(table),
            simulation.get_expected_pairs(simulated, utrs),
        )
        correct_count, inferred_count, true_count = (
            correct_count + len(inferred_pairs & expected_pairs),
            inferred_count + len(inferred_pairs),
            true_count + len(expected_pairs),
        )
    case = f"{family_count} x {gene_count} genes, {distance} a branch{', with UTRs' * utrs}: {true_count:,} pairs"
    print(
        f"{case}, precision {correct_count / inferred_count:.2%}, recall {correct_count / true_count:.2%}, "
        f"{seconds / family_count:.2f} CPU s a family"
    )
    return correct_count >= MIN_ACCURACY * max(inferred_count, true_count)


if __name__ == "__main__":
    passed = [measure_accuracy(*case) for case in CASES]
    raise SystemExit(0 if all(passed) else 1)
