"""Accuracy of inferred gene trees and of ortholog calls, on simulated families with duplications and losses."""

import argparse
import sys
import tempfile
import time
from collections import Counter
from importlib import import_module
from itertools import combinations, count, islice
from pathlib import Path

from splicewood import ReadOptions, build_exons
from splicewood.exons.sources import read_annotations
from splicewood.io.newick import parse_newick
from splicewood.jobs import Job

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
simulation = import_module("duplicated_families")

CASES = {
    "default": {},
    "slow evolution": {"substitution_rate": 0.00005},
    "unequal rates": {"rate_deviation": 0.7},
    "half of the genes missing": {"missing_fraction": 0.5},
}
MAX_GENE_COUNT = 60


def measure_case(label: str, family_count: int, first_seed: int) -> None:
    """Print the accuracy for `family_count` families in which a species has two genes."""
    candidates = (simulation.simulate_family(seed, **CASES[label]) for seed in count(first_seed))
    families = (
        family
        for family in candidates
        if max(3, len(set(family.species.values()))) < len(family.genes) <= MAX_GENE_COUNT
    )
    totals = {True: Counter[str](), False: Counter[str]()}  # by whether the species tree is given
    for family in islice(families, family_count):
        with tempfile.TemporaryDirectory() as scratch:
            directory = simulation.write_duplicated_family(Path(scratch), family)
            annotations = read_annotations(directory, ReadOptions(), Job())
        pairs = {
            (first, second)
            for first, second in combinations(sorted(family.species), 2)
            if family.species[first] != family.species[second]
        }
        for has_species_tree, total in totals.items():
            species_tree, start_time = parse_newick(simulation.SPECIES_TREE), time.process_time()
            actual = build_exons(annotations, species_tree=species_tree if has_species_tree else None).family
            total["microseconds"] += round((time.process_time() - start_time) * 1e6)
            clades = simulation.list_clades(actual.tree)
            expected_pairs, actual_pairs = pairs - family.paralogs, pairs - simulation.list_paralogs(actual)
            total.update(
                genes=len(family.genes),
                trees=clades == family.clades,
                clades=len(family.clades) - 1,
                correct_clades=len(clades & family.clades) - 1,
                pairs=len(pairs),
                wrong_pairs=len(expected_pairs ^ actual_pairs),
                expected=len(expected_pairs),
                actual=len(actual_pairs),
                correct=len(expected_pairs & actual_pairs),
            )
    for has_species_tree, total in totals.items():
        print(
            f"{label}, {'with' if has_species_tree else 'no'} species tree, {total['genes'] / family_count:.0f} genes: "
            f"whole trees {total['trees'] / family_count:.0%}, clades {total['correct_clades'] / total['clades']:.1%}, "
            f"calls {1 - total['wrong_pairs'] / total['pairs']:.1%}, "
            f"ortholog precision {total['correct'] / total['actual']:.1%}, "
            f"recall {total['correct'] / total['expected']:.1%}; "
            f"table and tree {total['microseconds'] / 1e6 / family_count:.2f} CPU s"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--families", type=int, default=50)
    parser.add_argument("--seed", type=int, default=10_000)
    args = parser.parse_args()
    for case in CASES:
        measure_case(case, args.families, args.seed)
