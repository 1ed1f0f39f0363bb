"""Identifier mapping for ThorAxe, whose tables name genes while its trees may name proteins or species."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from splicewood.errors import InputError
from splicewood.family import Family, Source
from splicewood.io.cells import open_table
from splicewood.io.directories import find_ensembl_directory, is_thoraxe
from splicewood.io.exon_table import ExonTable
from splicewood.io.files import InputFile
from splicewood.io.headings import MISSING_VALUES, find_columns
from splicewood.io.matching import make_match_key
from splicewood.io.metadata import add_metadata
from splicewood.io.raw_tree import RawTree
from splicewood.io.records import read_records
from splicewood.text import format_names, normalise_name, quote_name

_GENE_HEADINGS = ("geneid", "genestableid")
_COORDINATE_HEADINGS = ("S_exonID", "Strand", "S_exon_CodingStart", "S_exon_CodingEnd")
_PROTEIN_HEADINGS = ("proteinid", "proteinstableid")


def read_exon_names(table_path: Path) -> tuple[dict[str, str], list[Source]]:
    """Return the s-exon name for each character of `table_path`, and the mapping file; empty if that is missing."""
    mapping_path = table_path.with_name("s_exons.tsv")
    if not (is_thoraxe(table_path) and mapping_path.is_file()):
        return {}, []
    file = InputFile(mapping_path)
    rows = [line.split("\t") for line in file.text.splitlines()]
    return {row[1]: row[0] for row in rows if len(row) == 2}, [file.to_source("exon names")]


def reconcile_identifiers(tree: RawTree, table: ExonTable) -> list[Source]:
    """Rename, in place, proteins of `tree` to genes or genes of `table` to species. Return the mapping files read."""
    path = Path(table.path or "")
    return [*_match_leaves(tree, table, path), *_read_display_names(path, table)] if is_thoraxe(path) else []


def add_exon_coordinates(family: Family, table_path: Path) -> Family:
    """Return `family` with the coordinates in the s-exon table beside `table_path`, if that has them."""
    path = table_path.with_name("s_exon_table.csv")
    if not (is_thoraxe(table_path) and path.is_file()):
        return family
    spans, strands = defaultdict[str, list[str]](list), {}
    headings: dict[str, list[str]] = {name: [] for name in _COORDINATE_HEADINGS}
    try:
        for row in read_records(InputFile(path), {"TranscriptIDCluster": []}, headings):
            exon, strand, *ends = (row[name].removesuffix(".0") for name in _COORDINATE_HEADINGS)
            if strand in ("1", "-1") and all(end.isdecimal() and len(end) <= 12 for end in ends):
                start, end = sorted(map(int, ends))
                spans[row["TranscriptIDCluster"]].append(f"{exon}:{start}-{end}")
                strands[row["TranscriptIDCluster"]] = "+" if strand == "1" else "-"
    except InputError as error:
        return replace(family, notes=(*family.notes, f"The coordinates in {path.name} were not used: {error.reason}."))
    rows = (
        row._replace(strand=strands[row.transcript], exon_coordinates=" ".join(spans[row.transcript]))
        for index in range(len(family.transcripts))
        for row in family.list_metadata(index)
        if row.transcript in strands
    )
    return add_metadata(family, rows)


def _read_display_names(table_path: Path, table: ExonTable) -> list[Source]:
    """Fill in the transcript names and gene symbols of `table` from Ensembl's tsl.csv, and return that file."""
    directory = find_ensembl_directory(table_path)
    if not directory or not (directory / "tsl.csv").is_file():
        return []
    file = InputFile(directory / "tsl.csv")
    names = dict(sorted(_read_column_pairs(file, ("transcriptid",), ("name",))))
    for gene, transcripts in table.genes.items():
        for transcript in transcripts:
            # ThorAxe joins the identifiers of identical transcripts with slashes.
            if (name := names.get(transcript.partition("/")[0])) and name not in MISSING_VALUES:
                table.display_names[gene, transcript] = name
                if match := re.fullmatch(r"(.+)-[0-9]{3}", name):
                    table.symbols[gene] = match[1]
    return [file.to_source("transcript names")]


def _match_leaves(tree: RawTree, table: ExonTable, path: Path) -> list[Source]:
    leaves = {tree.names[leaf] for leaf in tree.list_leaves()}
    species_sources = _read_species(path, table)
    if not leaves.isdisjoint(table.genes):
        return species_sources
    ensembl_directory = find_ensembl_directory(path)
    if ensembl_directory and (ensembl_directory / "exonstable.tsv").is_file():
        file = InputFile(ensembl_directory / "exonstable.tsv")
        gene_by_protein = {
            protein: gene
            for protein, gene in _read_column_pairs(file, _PROTEIN_HEADINGS, _GENE_HEADINGS)
            if gene in table.genes
        }
        if not leaves.isdisjoint(gene_by_protein):
            for leaf in tree.list_leaves():
                tree.names[leaf] = gene_by_protein.get(tree.names[leaf], tree.names[leaf])
            table.notes.append("The tree's proteins were matched to their genes.")
            return [file.to_source("proteins"), *species_sources]
    _rename_genes_to_species(table, set(map(make_match_key, leaves)))
    return species_sources


def _read_species(table_path: Path, table: ExonTable) -> list[Source]:
    """Fill in `table.species` from ThorAxe's s-exon table, and return that file."""
    for directory in () if table.species else table_path.resolve().parents[:2]:
        if (directory / "s_exon_table.csv").is_file():
            file = InputFile(directory / "s_exon_table.csv")
            pairs = sorted(_read_column_pairs(file, _GENE_HEADINGS, ("species",)))
            table.species = {gene: species for gene, species in pairs if gene in table.genes}
            return [file.to_source("species")]
    return []


def _rename_genes_to_species(table: ExonTable, leaf_keys: Collection[str]) -> None:
    genes_by_species = defaultdict(list)
    for gene, species in sorted(table.species.items()):
        genes_by_species[species].append(gene)
    if not any(make_match_key(species) in leaf_keys for species in genes_by_species):
        return
    for species, genes in genes_by_species.items():
        if len(genes) > 1 and make_match_key(species) in leaf_keys:
            reason = f"{quote_name(species)} has several genes ({format_names(genes)}), so a species tree is ambiguous"
            raise InputError(f"{reason}. Give a gene tree", table.path, table.get_first_line(genes[1]))
    name_by_gene = {genes[0]: species for species, genes in genes_by_species.items() if len(genes) == 1}
    table.genes = {name_by_gene.get(gene, gene): transcripts for gene, transcripts in table.genes.items()}
    table.species = {name_by_gene.get(gene, gene): species for gene, species in table.species.items()}
    table.lines = {(name_by_gene.get(gene, gene), name): line for (gene, name), line in table.lines.items()}
    table.notes.append("Genes are named after their species, as the tree's leaves are.")


def _read_column_pairs(
    file: InputFile, key_headings: Sequence[str], value_headings: Sequence[str]
) -> set[tuple[str, str]]:
    table = open_table(
        file, lambda cells: bool(find_columns(cells, key_headings) and find_columns(cells, value_headings))
    )
    if not table.header_line:
        return set()
    key_column, value_column = (find_columns(table.header, headings)[0] for headings in (key_headings, value_headings))
    pairs = {
        (cells[key_column], cells[value_column])
        for _, cells in table.iterate_rows()
        if len(cells) > max(key_column, value_column)
    }
    return {(normalise_name(key), normalise_name(value)) for key, value in pairs}
