"""Selection of the reader for an input: annotations, transcript sequences, shared coordinates or exon clusters."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from splicewood.errors import InputError
from splicewood.exons.annotation import Gene
from splicewood.exons.column_method import ColumnMethod
from splicewood.exons.ensembl import TABLE, find_ensembl_directory, read_ensembl
from splicewood.exons.gene_list import ListedGene, find_gene_list, read_gene_list, read_listed_genes
from splicewood.exons.streaming import raise_on_halt
from splicewood.family import Source
from splicewood.io.atomic import StrPath
from splicewood.io.cells import open_table
from splicewood.io.directories import (
    FASTA_SUFFIXES,
    derive_family_name,
    find_files,
    find_tree_file,
    is_directory,
    is_file,
    list_directory,
)
from splicewood.io.files import InputFile
from splicewood.io.headings import find_columns
from splicewood.io.options import ReadOptions
from splicewood.io.records import Headings, read_records
from splicewood.jobs import Job
from splicewood.text import fold_name, format_names, normalise_name, quote_name
lazy from splicewood.exons import clusters as exon_clusters
lazy from splicewood.exons import coordinates, sequences

_TABLE_SUFFIXES = (".tsv", ".csv", ".xlsx", ".txt", ".tab")
_ANNOTATION_SUFFIXES = (".gtf", ".gff", ".gff3", ".bed", ".bed12")
_CLUSTER_STEMS = ("exclusters", "exonclusters")

type GeneSource = StrPath | Sequence[ListedGene] | Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class Annotations:
    """A family's unfiltered genes, from which a table can be built under any `Rules`."""

    name: str
    genes: list[Gene]
    sources: list[Source]  # genomes and their annotations have no checksum, since they are only partly read
    tree: Path | None = None  # the tree file in the input directory
    method: ColumnMethod | None = None  # replaces the alignment of annotated exons
    species_tree: Path | None = None  # species.nwk in the input directory

    def describe_source(self) -> str:
        """Return the kind of input that the genes were read from."""
        return self.method.description if self.method else "annotations and sequences"


@raise_on_halt()
def read_annotations(
    source: GeneSource, options: ReadOptions, job: Job, clusters: StrPath | None = None
) -> Annotations:
    """Read the genes of `source`.

    `clusters` is a file of ExOrthist's exon clusters. By default, one beside a gene list is used.
    """
    if not isinstance(source, str | os.PathLike):
        if not source:
            raise InputError("give at least one gene")
        if not isinstance(source, Mapping):
            return _read_listed_genes(source, clusters, options, job)
        _reject_clusters(clusters)
        genes, method = sequences.assemble_genes(source, job)
        return Annotations("", genes, [], None, method)
    path = Path(source)
    directory = path if is_directory(path) else path.parent
    name = derive_family_name(directory.resolve().parent if directory.resolve().name == "Ensembl" else directory)
    is_directory_source = is_directory(path) or (path.name == TABLE and is_file(path))
    list_path = find_gene_list(path) if is_directory(path) else None
    if is_directory_source and not list_path and (ensembl_directory := find_ensembl_directory(directory)):
        _reject_clusters(clusters)
        tree = find_tree_file(directory) or find_tree_file(ensembl_directory)
        return Annotations(name, *read_ensembl(ensembl_directory, options.encoding), tree)

    file = InputFile(list_path or path, options.encoding) if list_path or not is_directory(path) else None
    fasta_paths, coordinate_file = list[Path](), None
    if file and not file.is_workbook and file.text.lstrip().startswith(">"):
        raise InputError("this is a FASTA file. Give the directory that has one for each gene", file.path)
    if file and _has_headings(file, coordinates.REQUIRED_HEADINGS, options) and not _has_annotations(file, options):
        coordinate_file = file
    elif not clusters and not (file and _has_annotations(file, options)):
        fasta_paths = find_files(directory, FASTA_SUFFIXES)
        coordinate_file = None if file and fasta_paths else _find_coordinate_table(directory, options)
    if not (file or fasta_paths or coordinate_file):
        contents = f"genes.tsv, Ensembl's {TABLE}, FASTA files of transcripts or a table of exon coordinates"
        raise InputError(f"this directory has none of {contents}", str(path))
    if not file and not coordinate_file and _find_annotation_files(directory):
        raise InputError("this directory has annotations, but no genes.tsv that lists the family's genes", str(path))
    tree = find_tree_file(directory)
    if coordinate_file:
        _reject_clusters(clusters)
        genes = coordinates.read_coordinates(coordinate_file, options.sheet)
        return Annotations(
            name, genes, [coordinate_file.to_source("coordinates")], tree, coordinates.CoordinateMethod()
        )
    if fasta_paths or not file:
        annotations = read_sequence_files(fasta_paths, options, job, file)
    else:
        clusters = clusters or _find_cluster_file(directory)
        annotations = _read_listed_genes(read_gene_list(file, options.sheet, not clusters), clusters, options, job)
    list_sources = [file.to_source("genes")] if file else []
    species_tree = directory / "species.nwk" if is_file(directory / "species.nwk") else None
    sources = [*list_sources, *annotations.sources]
    return replace(annotations, name=name, tree=tree, sources=sources, species_tree=species_tree)


@raise_on_halt()
def read_sequence_files(
    paths: Sequence[Path], options: ReadOptions, job: Job, gene_list: InputFile | None = None
) -> Annotations:
    """Read a gene from each FASTA file of `paths`, named after it. `gene_list` selects files, and adds other names."""
    path_by_name: dict[str, Path] = {}
    for path in paths:
        name = normalise_name(Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem)
        if (other_path := path_by_name.setdefault(name, path)) != path:
            raise InputError(f"{quote_name(other_path.name)} is also a file of gene {quote_name(name)}", str(path))
    rows = {}
    for row in read_records(gene_list, {"gene": []}, {"species": [], "name": []}, options.sheet) if gene_list else ():
        keys = map(fold_name, filter(None, (row["name"], row["species"] + row["gene"], row["gene"], row["species"])))
        matches = (
            name for key in keys for name in path_by_name if key in (fold_name(name), fold_name(name.split(".")[0]))
        )
        if (name := next(matches, "")) in rows or not name:
            raise row.make_error(
                f"gene {quote_name(row['gene'])} has neither an annotation nor a FASTA file of its own"
            )
        rows[name] = row
    files = {name: InputFile(path_by_name[name], options.encoding) for name in rows or path_by_name}
    transcripts = {name: sequences.read_transcript_fasta(file) for name, file in files.items()}
    genes, method = sequences.assemble_genes(transcripts, job)
    for gene in genes:
        gene.aliases.add(gene.name.split(".")[0])
        if gene.name in rows:
            gene.species = rows[gene.name]["species"]
            gene.aliases |= set(rows[gene.name].values()) - {""}
    return Annotations("", genes, [file.to_source("transcripts") for file in files.values()], None, method)


def _read_listed_genes(
    listed_genes: Sequence[ListedGene], clusters: StrPath | None, options: ReadOptions, job: Job
) -> Annotations:
    files = [("annotation", entry.annotation) for entry in listed_genes]
    has_genomes = not clusters or all(entry.genome and entry.genome != entry.annotation for entry in listed_genes)
    if has_genomes:
        files = [
            pair for entry in listed_genes for pair in (("annotation", entry.annotation), ("genome", entry.genome))
        ]
    sources = [Source(role, str(Path(path).absolute()), "") for role, path in dict.fromkeys(files)]
    if not clusters:
        return Annotations("", read_listed_genes(listed_genes, job), sources)
    file = InputFile(clusters, options.encoding)
    genes = read_listed_genes(listed_genes, job, has_genomes)
    for gene in () if has_genomes else genes:
        coordinates.fill_unknown_bases(gene, file.path)
    job.report_progress(f"Reading {Path(clusters).name}")
    method = exon_clusters.ClusterMethod(exon_clusters.read_clusters(file, genes), has_genomes)
    return Annotations("", genes, [*sources, file.to_source("clusters")], None, method)


def _reject_clusters(clusters: StrPath | None) -> None:
    if clusters:
        raise InputError("exon clusters need a list of genes with their annotations (GTF or GFF3)", os.fspath(clusters))


def _has_headings(file: InputFile, headings: Headings, options: ReadOptions) -> bool:
    aliases = [list(map(fold_name, (name, *names))) for name, names in headings.items()]
    table = open_table(file, lambda cells: all(find_columns(cells, names) for names in aliases), options.sheet)
    return bool(table.header_line)


def _find_annotation_files(directory: Path) -> list[Path]:
    directories = directory, *filter(is_directory, list_directory(directory))
    return [
        path for entry in directories if os.access(entry, os.R_OK) for path in find_files(entry, _ANNOTATION_SUFFIXES)
    ]


def _has_annotations(file: InputFile, options: ReadOptions) -> bool:
    """Return whether `file` is a gene list that names annotations or genomes, or has annotations beside it."""
    if _has_headings(file, coordinates.REQUIRED_HEADINGS, options):
        return _has_headings(file, {"annotation": ["gtf", "gff", "gff3"]}, options)
    return bool(_find_annotation_files(Path(file.path).parent)) or _has_headings(
        file, {"annotation": ["gtf", "gff", "gff3", "bed", "genome"]}, options
    )


def _find_coordinate_table(directory: Path, options: ReadOptions) -> InputFile | None:
    """Return the table of exon coordinates in `directory`. Those called `coordinates` or `exons` come first."""
    paths = [path for path in find_files(directory, _TABLE_SUFFIXES) if path.stem not in ("exon_map", "transcripts")]
    named_paths = [path for path in paths if path.name.lower().split(".")[0] in ("coordinates", "exons")]
    files = []
    for path in named_paths or paths:
        try:
            if _has_headings(file := InputFile(path, options.encoding), coordinates.REQUIRED_HEADINGS, options):
                files.append(file)
        except InputError:
            if named_paths:
                raise
    if len(files) > 1:
        names = format_names([Path(file.path).name for file in files])
        raise InputError(f"several tables have exon coordinates: {names}. Give one by name", str(directory))
    return next(iter(files), None)


def _find_cluster_file(directory: Path) -> Path | None:
    paths = [
        path for path in find_files(directory, _TABLE_SUFFIXES) if fold_name(path.name.split(".")[0]) in _CLUSTER_STEMS
    ]
    if len(paths) > 1:
        names = format_names([path.name for path in paths])
        raise InputError(f"several files have exon clusters: {names}. Give one by name (--clusters)", str(directory))
    return next(iter(paths), None)
