"""Reader for the list of a family's genes, which names the annotation and genome of each."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from splicewood.errors import InputError
from splicewood.exons.annotation import Gene
from splicewood.io.directories import is_directory, is_file, list_directory
from splicewood.io.files import InputFile
from splicewood.io.limits import MAX_GENES
from splicewood.io.records import Headings, read_records
from splicewood.jobs import Job
from splicewood.text import fold_name, format_names, quote_name
lazy from splicewood.exons.annotation_file import AnnotationFile
lazy from splicewood.exons.expression import (
    Expression,
    find_expression_tables,
    list_sample_files,
    select_expression_tables,
)
lazy from splicewood.exons.genome import add_sequences

_REQUIRED_HEADINGS: Headings = {"gene": ["gene id", "gene name", "genes", "symbol"]}
_OPTIONAL_HEADINGS: Headings = {
    "species": ["organism"],
    "annotation": ["gtf", "gff", "gff3", "bed"],
    "genome": ["fasta"],
    "name": ["leaf"],
    "expression": ["quantification"],
}
_SUFFIXES = {"annotation": (".gtf", ".gff3", ".gff", ".bed", ".bed12"), "genome": (".fa", ".fasta", ".fna", ".fas")}


@dataclass(frozen=True, slots=True)
class ListedGene:
    """A gene to extract from an annotation and a genome.

    Parameters
    ----------
    species : str
        The species of the gene. May be empty.
    gene : str
        The gene's identifier or symbol in `annotation`, or the identifier of one of its transcripts or proteins.
    annotation, genome : Path
        A GTF, GFF3 or BED12 file, and the FASTA file of its assembly.
    name : str, optional
        The gene's name in the output. By default `gene`, prefixed by `species` if it is not unique.
    expression : Path, optional
        A table of transcript abundances, or a directory of them. By default, those named after the species.

    Examples
    --------
    >>> import splicewood as sw
    >>> sw.ListedGene("human", "MAPK8", "human.gtf", "human.fa").gene
    'MAPK8'
    """

    species: str
    gene: str
    annotation: Path
    genome: Path
    name: str = ""
    expression: Path | None = None


def find_gene_list(directory: Path) -> Path | None:
    """Return the path of the gene list in `directory`, or None."""
    candidates = (directory / f"genes{suffix}" for suffix in (".tsv", ".csv", ".xlsx", ".txt"))
    return next((path for path in candidates if is_file(path)), None)


def read_gene_list(file: InputFile, sheet: str | None = None, needs_genome: bool = True) -> list[ListedGene]:
    """Parse `file`. Paths are relative to its directory, where an omitted path is found by the species name.

    Without `needs_genome`, the `genome` of a gene that has none is its annotation.
    """
    directory, genes = Path(file.path).parent, []
    for row in read_records(file, _REQUIRED_HEADINGS, _OPTIONAL_HEADINGS, sheet, MAX_GENES):
        paths: list[Path] = []
        for role, suffixes in _SUFFIXES.items():
            candidates = (
                [directory / row[role]] if row[role] else _find_species_files(row["species"], directory, suffixes)
            )
            if role == "genome" and not candidates and not needs_genome:
                candidates = paths[:1]
            if len(candidates) != 1:
                problem = (
                    f"could be {format_names([path.name for path in candidates])}" if candidates else "was not found"
                )
                reason = f"the {role} of {quote_name(row['species'] or row['gene'])} {problem}"
                raise row.make_error(f"{reason}. Name the file in a column called {role}")
            if not is_file(candidates[0]):
                raise row.make_error(f"there is no file {quote_name(str(candidates[0]))}")
            paths.append(candidates[0])
        expression = directory / row["expression"] if row["expression"] else None
        genes.append(ListedGene(row["species"], row["gene"], paths[0], paths[1], row["name"], expression))
    if not genes:
        raise InputError("the list has no genes", file.path)
    return genes


def _find_species_files(species: str, directory: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """Find `human.gtf`, `Homo_sapiens.GRCh38.115.gtf.gz`, or any such file in a directory named after `species`."""
    matches = [
        path
        for path in list_directory(directory)
        if species and fold_name(path.name.split(".")[0]) == fold_name(species)
    ]
    matches += [
        path for suffix in suffixes for end in ("", ".gz") if (path := directory / f"{species}{suffix}{end}").exists()
    ]
    paths = {path for entry in matches for path in (list_directory(entry) if is_directory(entry) else [entry])}
    files = sorted(path for path in paths if path.name.lower().removesuffix(".gz").endswith(suffixes))
    return [path for path in files if ".bed" not in path.suffixes] or files


def assign_gene_name(gene: Gene, name: str, species: str) -> None:
    """Set the name and species of `gene`, and add the aliases that OrthoFinder's trees use: SPECIES_IDENTIFIER."""
    gene.name, gene.species = name, species
    if species:
        gene.aliases |= {re.sub(r"[\s:(),]", "_", f"{species}_{alias}") for alias in gene.aliases}


def read_listed_genes(listed_genes: Sequence[ListedGene], job: Job, needs_genome: bool = True) -> list[Gene]:
    """Read the genes of `listed_genes`, with their sequences if `needs_genome`. Each file is read once."""
    listed_genes = list(dict.fromkeys(listed_genes))
    name_counts = Counter(entry.gene.casefold() for entry in listed_genes)
    entries_by_annotation, genes_by_genome = defaultdict(list), defaultdict(list)
    for entry in listed_genes:
        entries_by_annotation[Path(entry.annotation)].append(entry)
    genes: dict[str, Gene] = {}
    for path, entries in entries_by_annotation.items():
        job.report_progress(f"Reading {path.name}")
        for entry, gene in zip(entries, _find_genes(path, entries, job), strict=True):
            qualified_name = re.sub(r"\s+", "_", f"{entry.species} {entry.gene}".strip())
            name = entry.name or (entry.gene if name_counts[entry.gene.casefold()] == 1 else qualified_name)
            assign_gene_name(gene, name, entry.species)
            gene.aliases |= {entry.gene, qualified_name, f"{entry.gene}_{entry.species}"}
            if genes.setdefault(gene.name, gene) is not gene:
                raise InputError(f"two genes would be called {quote_name(gene.name)}: give each a species or a name")
            genes_by_genome[Path(entry.genome)].append(gene)
    for path, genome_genes in genes_by_genome.items() if needs_genome else ():
        job.report_progress(f"Reading {path.name}")
        for error in add_sequences(genome_genes, path, job).values():
            raise error
    return list(genes.values())


def list_expression_tables(entry: ListedGene) -> list[Path]:
    """Return the tables of abundances that `entry` names, or else those of its species."""
    if entry.expression is None:
        return find_expression_tables(Path(entry.annotation), entry.species)
    path = Path(entry.expression)
    return select_expression_tables(list_sample_files(path)) if is_directory(path) else [path]


def _find_genes(path: Path, entries: Sequence[ListedGene], job: Job) -> list[Gene]:
    annotation = AnnotationFile(path, job)
    genes = [annotation.find_gene(entry.gene) for entry in entries]
    if unknown_names := [entry.gene for entry, gene in zip(entries, genes, strict=True) if not gene]:
        raise InputError(f"no gene has the identifier or name {format_names(unknown_names)}", str(path))
    keys = ((gene.identifier, Path(entry.genome)) for entry, gene in zip(entries, genes, strict=True) if gene)
    for (identifier, _), count in Counter(keys).items():
        if count > 1:
            raise InputError(f"gene {quote_name(identifier)} is listed twice", str(path))
    genes_by_tables = defaultdict(list)
    for entry, gene in zip(entries, filter(None, genes), strict=True):
        genes_by_tables[tuple(list_expression_tables(entry)), entry.expression].append(gene)
    for (tables, requested_path), members in genes_by_tables.items():
        if tables and (expression := Expression(tables, job)).has_known_transcript(annotation.list_transcripts):
            for gene in members:
                expression.assign_tpm(gene)
        elif requested_path:
            raise InputError(f"no table of abundances here has the transcripts of {path.name}", str(requested_path))
    return [gene for gene in genes if gene]
