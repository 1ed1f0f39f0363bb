"""Seeded random families with variants and polytomies, and random costs that include edge cases."""

import math
import random

from splicewood import Settings, family_from
from splicewood.forests.arrays import FamilyArrays, compute_leaf_statuses

COSTS = [0, 0.001, 0.5, 1, 1, 1, 1.25, 2, 2, 3, 3, 5, 5, 7.333, 40, 1000, 1_000_000]


def make_random_newick(rng, genes):
    clades, widths = list(genes), rng.choice([[2], [2, 2, 3], [2, 3, 4, 5]])
    while len(clades) > 1:
        rng.shuffle(clades)
        width = rng.choice(widths)
        clades = [f"({','.join(clades[:width])})", *clades[width:]]
    return f"[&R]{clades[0]};"


def make_random_input(seed, max_genes=6, max_transcripts=8, max_exons=5):
    """Return the Newick text and transcript rows of a random family."""
    rng = random.Random(seed)
    genes = [f"g{index}" for index in range(rng.randint(max_genes // 3, max_genes))]
    exon_count = rng.randint(min(max_exons, 1 + max_exons // 4), max_exons)
    variant_suffixes = [rng.choice([[""], [""], ["", "=a"], ["", "=a", "=b"]]) for _ in range(exon_count)]
    inclusion_probabilities = [rng.choice([0.3, 0.5, 0.9]) for _ in range(exon_count)]
    transcript_genes = genes + rng.choices(
        genes, k=rng.randint((max_transcripts - len(genes)) // 2, max_transcripts - len(genes))
    )
    rows = []
    for index, gene in enumerate(transcript_genes):
        exon_labels = [
            f"e{exon}{rng.choice(variant_suffixes[exon])}"
            for exon in range(exon_count)
            if rng.random() < inclusion_probabilities[exon]
        ]
        rows.append((gene, f"t{index}", exon_labels or ["e0"]))
    return make_random_newick(rng, genes), rows


def make_random_family(seed, **limits):
    return family_from(*make_random_input(seed, **limits))


def make_random_settings(seed, **overrides):
    rng = random.Random(f"costs {seed}")
    birth, death, change = rng.choice(COSTS), rng.choice(COSTS), rng.choice([*COSTS, math.inf, math.inf])
    defaults = {"birth": birth, "death": death, "change": change, "link": rng.random() < 0.75, "max_solutions": 10_000}
    return Settings(**defaults | overrides)


def make_random_statuses(seed, family):
    """Return statuses of `family` with arbitrary ancestral values, as another model could supply."""
    rng, statuses = random.Random(f"statuses {seed}"), compute_leaf_statuses(FamilyArrays(family))
    for gene, children in enumerate(family.tree.children):
        if children:
            statuses[gene] = rng.choices([0, 1, 1, 2], k=len(family.exons))
    return statuses
