"""Gene families that evolve by duplication and loss within a species tree, under a relaxed clock."""

import random
from itertools import combinations
from typing import NamedTuple

from annotation_files import format_annotation, format_fasta
from simulated_genomes import annotate_gene, evolve_branch, generate_ancestor

from splicewood.io.newick import parse_newick

SPECIES_TREE = (
    "((((((((human:7,chimp:7):22,macaque:29):58,(mouse:13,rat:13):74):7,(cow:76,dog:76):18):66,opossum:160):160,"
    "(chicken:280,anole:280):40):32,frog:352):78,zebrafish:430):100;"
)


class DuplicatedFamily(NamedTuple):
    genes: list  # of SimulatedGene
    species: dict  # by gene name
    clades: set  # of gene names, for each ancestor
    paralogs: set  # of sorted pairs of gene names


def simulate_family(seed, duplication_rate=0.002, substitution_rate=0.0003, rate_deviation=0.3, missing_fraction=0.0):
    """Rates are per million years. Losses are half as frequent as duplications; each branch has a lognormal rate."""
    rng, tree = random.Random(seed), parse_newick(SPECIES_TREE)
    children, family = tree.list_children(), DuplicatedFamily([], {}, set(), set())

    def simulate_lineage(atoms, node, remaining_time):
        event_time = rng.expovariate(1.5 * duplication_rate) if duplication_rate else remaining_time
        distance = min(event_time, remaining_time) * substitution_rate * rng.lognormvariate(0, rate_deviation)
        atoms = evolve_branch(rng, atoms, distance, rng.random())
        if event_time < remaining_time:
            if rng.random() < 1 / 3:
                return []
            sides = [simulate_lineage(atoms, node, remaining_time - event_time) for _ in range(2)]
            family.paralogs.update(tuple(sorted((first, second))) for first in sides[0] for second in sides[1])
        elif children[node]:
            sides = [simulate_lineage(atoms, child, tree.lengths[child]) for child in children[node]]
        elif rng.random() < missing_fraction:
            return []
        else:
            family.genes.append(gene := annotate_gene(rng, f"g{rng.getrandbits(32):010}", atoms))
            family.species[gene.name] = tree.names[node]
            return [gene.name]
        if all(sides):
            family.clades.add(frozenset(sides[0] + sides[1]))
        return sides[0] + sides[1]

    simulate_lineage(generate_ancestor(rng, 6), 0, 100)
    return family


def list_clades(tree):
    clades = []
    for name, children in zip(tree.names, tree.children, strict=True):
        clades.append(frozenset().union(*(clades[child] for child in children)) or frozenset([name]))
    return {clade for clade in clades if len(clade) > 1}


def list_paralogs(family):
    return {
        tuple(sorted(family.tree.names[leaf] for leaf in pair))
        for pair in combinations(family.tree.leaves, 2)
        if family.get_relation(*pair) == "paralog"
    }


def write_duplicated_family(directory, family):
    directory.mkdir(exist_ok=True)
    (directory / "all.gtf").write_text(
        "".join(format_annotation(gene, "ensembl.gtf", gene.name) for gene in family.genes)
    )
    (directory / "all.fa").write_text("".join(format_fasta(gene.name, gene.genome) for gene in family.genes))
    rows = [f"{species}\t{gene}\tall.gtf\tall.fa\n" for gene, species in family.species.items()]
    (directory / "genes.tsv").write_text("species\tgene\tannotation\tgenome\n" + "".join(rows))
    return directory
