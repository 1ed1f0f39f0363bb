"""Simulated directories of genomes, whose isoforms are inherited along one species tree."""

import random
from dataclasses import replace
from itertools import count

from annotation_files import format_annotation, format_fasta
from simulated_genomes import annotate_gene, evolve_branch, generate_ancestor

from splicewood.io.newick import parse_newick

THREE_SPECIES = "((human:80,mouse:80):20,dog:100);\n"
SUBSTITUTION_RATE, BIRTH_RATE, DEATH_RATE, CHANGE_RATE = 0.0006, 0.003, 0.001, 0.0007  # per million years
ANNOTATION_DEPTH = 0.8


def toggle_exon(rng, atoms, isoform):
    """Return `isoform` with one optional atom added or removed, or with the other of two exclusive duplicates."""
    name = rng.choice([atom.name for atom in atoms if atom.is_optional])
    return isoform ^ ({name.rstrip("b"), name.rstrip("b") + "b"} if name.startswith("duplicates") else {name})


def simulate_orthogroup(number, newick=THREE_SPECIES, exon_count=8, duplicated_species=()):
    """Return (species, gene) pairs and each transcript's lineage. A gene is duplicated above `duplicated_species`."""
    rng, tree, lineage_numbers = random.Random(number), parse_newick(newick), count()
    children, genes, lineages = tree.list_children(), [], {}

    def list_species(node):
        return {name for child in children[node] for name in list_species(child)} or {tree.names[node]}

    def evolve(node, atoms, isoforms, length, copy):
        atoms = evolve_branch(rng, atoms, SUBSTITUTION_RATE * length, f"{node}{copy}")
        inherited = {
            lineage: toggle_exon(rng, atoms, isoform) if rng.random() < CHANGE_RATE * length else isoform
            for lineage, isoform in isoforms.items()
            if not lineage or rng.random() > DEATH_RATE * length
        }
        while (length := length - rng.expovariate(BIRTH_RATE)) > 0:
            inherited[next(lineage_numbers)] = toggle_exon(rng, atoms, rng.choice(list(inherited.values())))
        if not copy and list_species(node) == set(duplicated_species):
            for new_copy in "ab":
                evolve(node, atoms, inherited, 60, new_copy)
        elif not children[node]:
            names = {atom.name for atom in atoms}
            annotated = {}
            for lineage, isoform in inherited.items():
                if not lineage or rng.random() < ANNOTATION_DEPTH:
                    annotated.setdefault(frozenset(isoform & names), lineage)
            gene = annotate_gene(rng, f"{tree.names[node].upper()}{number:05}{copy}", atoms, list(annotated))
            genes.append((tree.names[node], gene))
            lineages.update(zip(gene.exons, annotated.values(), strict=True))
        else:
            for child in children[node]:
                evolve(child, atoms, inherited, tree.lengths[child], copy)

    atoms = generate_ancestor(rng, exon_count)
    optional_names = [atom.name for atom in atoms if atom.is_optional and not atom.name.endswith("b")]
    isoforms = {next(lineage_numbers): {name for name in optional_names if "duplicates" in name or rng.random() < 0.5}}
    for _ in range(rng.randint(0, 3)):
        isoforms[next(lineage_numbers)] = toggle_exon(rng, atoms, toggle_exon(rng, atoms, isoforms[0]))
    evolve(0, atoms, isoforms, 0, "")
    return genes, lineages


def shift_gene(gene, offset):
    exons = {
        transcript: [(first + offset, last + offset, name) for first, last, name in spans]
        for transcript, spans in gene.exons.items()
    }
    coding = {transcript: (low + offset, high + offset) for transcript, (low, high) in gene.coding.items()}
    return replace(gene, exons=exons, coding=coding)


def splice_transcript(gene, transcript):
    return "".join(gene.get_sequence(first, last) for first, last, _ in gene.exons[transcript])


def format_orthogroups(orthogroups, species):
    """Return OrthoFinder's Orthogroups.tsv for `orthogroups`, which maps names to (species, member) pairs."""
    rows = [["Orthogroup", *species]]
    for name, members in orthogroups.items():
        rows.append([name, *(", ".join(member for owner, member in members if owner == column) for column in species)])
    return "".join("\t".join(row) + "\n" for row in rows)


def write_genome_directory(directory, families, newick=THREE_SPECIES, transcriptomes=()):
    """Write `families`, each a list of (species, gene). The species in `transcriptomes` get Ensembl's cDNA."""
    directory.mkdir(parents=True, exist_ok=True)
    species = list(dict.fromkeys(name for genes in families for name, _ in genes))
    for name in species:
        genes = [gene for members in families for owner, gene in members if owner == name]
        if name in transcriptomes:
            records = (
                f">{transcript} cdna gene:{gene.name}\n{splice_transcript(gene, transcript)}\n"
                for gene in genes
                for transcript in gene.exons
            )
            (directory / f"{name}.fa").write_text("".join(records))
            continue
        annotation, genome = "", ""
        for gene in genes:
            annotation += format_annotation(shift_gene(gene, len(genome)), "ensembl.gtf").replace(
                "Sym1", f"SYM{gene.name.lstrip(name.upper()).lstrip('0')}"
            )
            genome += gene.genome
        (directory / f"{name}.gtf").write_text(annotation)
        (directory / f"{name}.fa").write_text(format_fasta("1", genome))
    orthogroups = {f"OG{index}": [(name, gene.name) for name, gene in genes] for index, genes in enumerate(families, 1)}
    (directory / "Orthogroups.tsv").write_text(format_orthogroups(orthogroups, species))
    (directory / "species.nwk").write_text(newick)
    return directory
