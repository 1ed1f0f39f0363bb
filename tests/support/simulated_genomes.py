"""Gene families evolved at the level of bases, so that the orthology of every exon is known.

A gene is a list of atoms: sequence segments that are inherited as a unit. Adjacent atoms form one exon in a
transcript that has both. The ancestor has cassette exons, micro-exons, alternative acceptors and donors, a retained
intron, mutually exclusive duplicates and UTRs. Lineages substitute, insert and delete, lose and gain exons, and lose
introns; each leaf lies on a random strand and is annotated with only some of its possible transcripts.
"""

import random
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import combinations, product

STOP_CODONS = ("TAA", "TAG", "TGA")
CODONS = [codon for codon in map("".join, product("ACGT", repeat=3)) if codon not in STOP_CODONS]


@dataclass(frozen=True)
class Atom:
    name: str
    bases: str
    frame_offset: int | None = None  # bases before the first complete codon; None in a UTR
    is_optional: bool = False
    is_contiguous: bool = False  # no intron separates it from the previous atom


@dataclass
class SimulatedGene:
    name: str
    strand: int
    genome: str
    # By transcript: its exons from 5' to 3', as (first, last, name); and the lowest and highest coding base.
    exons: dict = field(default_factory=dict)
    coding: dict = field(default_factory=dict)
    atoms: dict = field(default_factory=lambda: defaultdict(set))  # by exon name

    def get_sequence(self, first, last):
        sequence = self.genome[first - 1 : last]
        return sequence if self.strand > 0 else reverse_complement(sequence)


def reverse_complement(bases):
    return bases[::-1].translate(str.maketrans("ACGT", "TGCA"))


def generate_bases(rng, length):
    return "".join(rng.choices("ACGT", k=length))


def generate_codons(rng, count):
    return "".join(rng.choices(CODONS, k=count))


def generate_coding_atom(rng, name, codon_count, start_phase, end_phase, **fields):
    """Generate an atom with end phases `start_phase` and `end_phase`. A split codon is never a stop codon."""
    frame_offset = -start_phase % 3
    tail = (rng.choice("ACG") + generate_bases(rng, 1))[:end_phase]
    return Atom(
        name, generate_bases(rng, frame_offset) + generate_codons(rng, codon_count) + tail, frame_offset, **fields
    )


def generate_ancestor(rng, exon_count):
    atoms = [Atom("utr5", generate_bases(rng, 150)), Atom("leader", generate_bases(rng, 60))]
    atoms.append(Atom("start", "ATG" + generate_codons(rng, 30), 0, is_contiguous=True))
    kinds = ["cassette", "micro", "acceptor", "donor", "retained", "duplicates"] + [""] * exon_count
    kinds, phase = rng.sample(kinds[: max(6, exon_count)], max(6, exon_count)), 0
    for index, kind in enumerate(kinds):
        name = f"{kind}{index}"
        codon_count = {"micro": rng.randint(2, 7), "acceptor": rng.randint(1, 12), "donor": rng.randint(3, 12)}.get(
            kind, 30
        )
        if kind:
            atoms.append(
                generate_coding_atom(
                    rng, name, codon_count, phase, phase, is_optional=True, is_contiguous=kind in ("donor", "retained")
                )
            )
        if kind == "duplicates":
            atoms.append(replace(mutate_atom(rng, atoms[-1], 0.2), name=name + "b"))
        end_phase = rng.randrange(3) if index < len(kinds) - 1 else 0
        is_contiguous = kind in ("acceptor", "retained")
        atoms.append(
            generate_coding_atom(
                rng, f"core{index}", rng.randint(18, 70), phase, end_phase, is_contiguous=is_contiguous
            )
        )
        phase = end_phase
    return [
        *atoms,
        Atom("stop", generate_codons(rng, 25) + "TAA", 0),
        Atom("utr3", generate_bases(rng, 300), is_contiguous=True),
    ]


def mutate_atom(rng, atom, distance):
    """Substitute about a fraction `distance` of the bases, at twice the rate in third codon positions."""
    if atom.frame_offset is None:
        bases = "".join(rng.choice("ACGT") if rng.random() < 4 / 3 * distance else base for base in atom.bases)
        index = rng.randrange(10, len(bases) - 10)
        return replace(
            atom, bases=bases[:index] + generate_bases(rng, rng.randint(0, 3)) + bases[index + rng.randint(0, 3) :]
        )
    end = len(atom.bases) - (len(atom.bases) - atom.frame_offset) % 3
    codon_list = [atom.bases[index : index + 3] for index in range(atom.frame_offset, end, 3)]
    for codon_index, codon in enumerate(codon_list):
        probabilities = zip(codon, (distance, distance, 2 * distance), strict=True)
        new_codon = "".join(
            rng.choice("ACGT") if rng.random() < probability else base for base, probability in probabilities
        )
        if new_codon not in STOP_CODONS and codon not in STOP_CODONS and (codon_index or atom.name != "start"):
            codon_list[codon_index] = new_codon
    if len(codon_list) > 15 and rng.random() < 3 * distance:
        index = rng.randrange(2, len(codon_list) - 5)
        codon_list[index : index + rng.randint(0, 3)] = rng.choices(CODONS, k=rng.randint(0, 3))
    return replace(atom, bases=atom.bases[: atom.frame_offset] + "".join(codon_list) + atom.bases[end:])


def evolve_branch(rng, atoms, distance, label):
    atoms = [mutate_atom(rng, atom, distance) for atom in atoms]
    cores = [index for index, atom in enumerate(atoms) if atom.name.startswith("core") and not atom.is_contiguous]
    if rng.random() < 0.2 and (candidates := [index for index in cores if not atoms[index - 1].is_optional]):
        index = rng.choice(candidates)
        atoms[index] = replace(atoms[index], is_contiguous=True)
    elif rng.random() < 0.2 and cores:
        index = rng.choice(cores)
        phase = -atoms[index].frame_offset % 3
        atoms.insert(
            index, generate_coding_atom(rng, f"new-{label}", rng.randint(4, 40), phase, phase, is_optional=True)
        )
    return [atom for atom in atoms if not (atom.name.startswith(("cassette", "micro")) and rng.random() < 0.04)]


def annotate_gene(rng, name, atoms, isoforms=None):
    """Each of `isoforms` is the set of names of its optional atoms. By default they are drawn independently."""
    # an in-frame stop prevents an upstream start
    atoms = [atoms[0], replace(atoms[1], bases=atoms[1].bases + "TAA"), *atoms[2:]]
    sequence, starts = generate_bases(rng, 200), []
    for atom in atoms:
        sequence += "" if atom.is_contiguous else "GT" + generate_bases(rng, rng.randint(60, 200)) + "AG"
        starts.append(len(sequence))
        sequence += atom.bases
    sequence += generate_bases(rng, 200)
    strand = rng.choice((1, -1))
    gene = SimulatedGene(name, strand, sequence if strand > 0 else reverse_complement(sequence))

    def to_genomic(start, end):
        return (start + 1, end) if strand > 0 else (len(sequence) - end + 1, len(sequence) - start)

    for index in range(len(isoforms) if isoforms else rng.randint(1, 4)):
        uses_second_copy, exon_spans = rng.random() < 0.5, []
        for atom, start in zip(atoms, starts, strict=True):
            if isoforms:
                is_included = not atom.is_optional or atom.name in isoforms[index]
            elif atom.name.startswith("duplicates"):
                is_included = atom.name.endswith("b") == uses_second_copy
            else:
                is_included = not atom.is_optional or rng.random() < 0.5
            if is_included and exon_spans and exon_spans[-1][1] == start:
                exon_spans[-1] = exon_spans[-1][0], start + len(atom.bases), [*exon_spans[-1][2], atom]
            elif is_included:
                exon_spans.append((start, start + len(atom.bases), [atom]))
        transcript = f"{name}t{index}"
        gene.exons[transcript] = [(*to_genomic(start, end), f"{name}x{start}_{end}") for start, end, _ in exon_spans]
        gene.coding[transcript] = to_genomic(starts[2], starts[-1])
        for (*_, exon), (*_, exon_atoms) in zip(gene.exons[transcript], exon_spans, strict=True):
            gene.atoms[exon] = exon_atoms
    return gene


def simulate_genomes(seed, genes=8, exons=10, distance=0.03):
    """Return the genes and their Newick tree. `distance` is the length of each branch."""
    rng = random.Random(seed)
    leaves = []

    def simulate_subtree(atoms, leaf_count):
        atoms = evolve_branch(rng, atoms, distance, f"{len(leaves)}-{leaf_count}")
        if leaf_count == 1:
            leaves.append(annotate_gene(rng, f"g{len(leaves)}", atoms))
            return f"{leaves[-1].name}:{distance}"
        left_count = rng.randint(max(1, leaf_count // 3), leaf_count - max(1, leaf_count // 3))
        return f"({simulate_subtree(atoms, left_count)},{simulate_subtree(atoms, leaf_count - left_count)}):{distance}"

    tree = simulate_subtree(generate_ancestor(rng, exons), genes)
    return leaves, tree + ";\n"


def find_ortholog_pairs(links):
    """Return the pairs of source exons of different genes that share an orthologous exon in `links`."""
    members = defaultdict(set)
    for gene, source, exon in links:
        members[exon].add((gene, source))
    return {
        pair
        for source_exons in members.values()
        for pair in combinations(sorted(source_exons), 2)
        if pair[0][0] != pair[1][0]
    }


def get_expected_pairs(genes, utrs=False):
    return find_ortholog_pairs(
        (gene.name, exon, atom.name)
        for gene in genes
        for exon, atoms in gene.atoms.items()
        for atom in atoms
        if utrs or atom.frame_offset is not None
    )


def get_actual_pairs(built):
    return find_ortholog_pairs((row.gene, row.source_exon, row.exon) for row in built.exon_map)
