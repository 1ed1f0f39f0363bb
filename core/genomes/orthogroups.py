"""Readers of orthogroups: OrthoFinder's tables, Ensembl's homologies, and a table of family, species and gene."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from splicewood.batch.discovery import MAX_FAMILIES
from splicewood.batch.family_table import open_streaming_file
from splicewood.errors import InputError
from splicewood.genomes.layout import match_species
from splicewood.io.cells import Table, open_table
from splicewood.io.headings import FAMILY_HEADINGS, find_columns
from splicewood.io.limits import check_limit
from splicewood.io.options import ReadOptions
from splicewood.jobs import Job
from splicewood.text import fold_name, format_names, normalise_name, quote_name

_FAMILY_HEADINGS = ["hog", *FAMILY_HEADINGS, "og", "group", "cluster", "clusterid"]
_SPECIES_HEADINGS = ["species", "organism", "taxon", "genome"]
_MEMBER_HEADINGS = [
    stem + suffix
    for stem in ("gene", "genes", "member", "transcript", "protein", "symbol")
    for suffix in ("", "id", "stableid", "name")
]
_OTHER_HEADINGS = {*_FAMILY_HEADINGS, "genetreeparentclade", "total", ""}
_COMPARA_HEADINGS = "species", "genestableid", "homologyspecies", "homologygenestableid", "homologytype"
_BIOMART_HEADING = re.compile(r"([\w .'()-]+ )?gene stable ID", re.IGNORECASE)
_SEPARATOR = re.compile(r"[,;\s]+")
_EMPTY_CELLS = {"", "-", "*", "NA", "N/A", "nan", "NaN", "None", "NULL", "\\N"}

type SpeciesPredicate = Callable[[str], bool]


class Orthogroup(NamedTuple):
    """A gene family, with its members as the file names them."""

    name: str
    members: list[tuple[str, str]]  # (species, name of a gene, transcript or protein)
    tree_name: str  # the orthogroup whose gene tree contains this one


def read_orthogroups(
    paths: Sequence[Path], options: ReadOptions, file_names: Sequence[str], job: Job
) -> list[Orthogroup]:
    """Read one table of orthogroups, or any number of homology tables. `file_names` are those of the species."""
    has_files, homologies = cache(lambda species: bool(match_species(file_names, [species]))), _Homologies()
    for path in paths:
        job.report_progress(f"Reading {path.name}")
        table = open_table(open_streaming_file(path, options.encoding), _is_header, options.sheet)
        if _is_homology_header(table.header):
            homologies.add_table(table, has_files, job)
            continue
        if _find_biomart_columns(table.header):
            homologies.add_biomart_table(table, file_names)
            continue
        if len(paths) > 1:
            raise InputError(f"{paths[path == paths[0]]} also has orthogroups. Give one (--orthogroups)", str(path))
        orthogroups = _read_families(table, has_files)
        break
    else:
        orthogroups = homologies.list_orthogroups()
        if not orthogroups:
            reason = "no row has orthologs of two species whose files are in the directory, named as in this table"
            raise InputError(reason, str(paths[0]))
    if not orthogroups:
        raise InputError("the table has a header, but no orthogroups below it", str(paths[0]))
    check_limit(len(orthogroups), MAX_FAMILIES, "orthogroups", str(paths[0]))
    return orthogroups


def _is_homology_header(cells: Sequence[str]) -> bool:
    return set(_COMPARA_HEADINGS) <= set(map(fold_name, cells))


def _is_header(cells: Sequence[str]) -> bool:
    has_families = len(cells) > 1 and find_columns(cells, _FAMILY_HEADINGS)
    return bool(has_families or _is_homology_header(cells) or _find_biomart_columns(cells))


def _find_biomart_columns(cells: Sequence[str]) -> dict[str, int]:
    """Return the column of each species' orthologs in a BioMart export, and that of the query's genes under ""."""
    matches = ((_BIOMART_HEADING.fullmatch(cell.strip()), index) for index, cell in enumerate(cells))
    columns = {(match[1] or "").strip(): index for match, index in matches if match and "paralogue" not in match[0]}
    return columns if "" in columns and len(columns) > 1 else {}


def _read_families(table: Table, has_files: SpeciesPredicate) -> list[Orthogroup]:
    """Read a table with a column for each species, or with a row for each member."""
    if not table.header_line and table.head:
        line, cells = table.head[0]
        if has_files(cells[0]):
            raise InputError("the first column must have the orthogroups' names, not a species", table.path, line)
        if len(cells) > 1 and sum(map(has_files, cells[1:])) > (len(cells) > 2):
            table.set_header_line(line)  # the first heading is empty or unusual
        elif not any(len(cells) > 2 and has_files(cells[1]) for _, cells in table.head):
            reason = "expected a header of Orthogroup and the species, or of family, species and gene"
            raise InputError(reason, table.path, line)
    header = table.header
    family_column = next(iter(find_columns(header, _FAMILY_HEADINGS)), 0)
    tree_column = next(iter(find_columns(header, ["og"])), family_column)
    species_columns, member_columns = find_columns(header, _SPECIES_HEADINGS), find_columns(header, _MEMBER_HEADINGS)
    if not header:
        species_columns, member_columns = [1], [2]
    elif bool(species_columns) != bool(member_columns):
        missing = "gene" if species_columns else "species"
        raise InputError(f"a table with a row for each gene needs a {missing} column", table.path, table.header_line)
    wide_columns = [(index, name) for index, name in enumerate(header) if fold_name(name) not in _OTHER_HEADINGS]
    orthogroups: dict[str, Orthogroup] = {}
    for line, cells in _iterate_rows(table, max(len(header), 3)):
        if header and any(cells[len(header) :]):
            raise InputError("this row has more cells than the header", table.path, line)
        if not (name := cells[family_column]):
            raise InputError("this row has no orthogroup name", table.path, line)
        members = orthogroups.setdefault(name, Orthogroup(name, [], cells[tree_column] or name)).members
        if not species_columns:
            members += (
                (species, member)
                for index, species in wide_columns
                if index != family_column
                for member in _split_members(cells[index])
            )
            continue
        species, names = (
            cells[species_columns[0]],
            next(filter(None, map(_split_members, (cells[index] for index in member_columns))), []),
        )
        if names and not species:
            raise InputError(f"gene {quote_name(names[0])} has no species", table.path, line)
        members += ((species, member) for member in names)
    return list(orthogroups.values())


def _iterate_rows(table: Table, width: int) -> Iterator[tuple[int, list[str]]]:
    header = table.header
    for line, cells in table.iterate_rows():
        if not cells[0].startswith("#") and (cells := list(map(normalise_name, cells))) != header:
            yield line, cells + [""] * (width - len(cells))


def _split_members(cell: str) -> list[str]:
    return [name for name in _SEPARATOR.split(cell) if name not in _EMPTY_CELLS]


class _Homologies:
    """Families as the connected components of ortholog pairs. Paralog pairs would chain whole superfamilies."""

    def __init__(self) -> None:
        self._parents: dict[tuple[str, str], tuple[str, str]] = {}

    def add_table(self, table: Table, has_files: SpeciesPredicate, job: Job) -> None:
        columns = [find_columns(table.header, [heading])[0] for heading in _COMPARA_HEADINGS]
        for line, cells in table.iterate_rows():
            if not line % 10_000:
                job.raise_if_stopped()
            if len(cells) <= max(columns):
                raise InputError("this row has fewer cells than the header", table.path, line)
            if has_files(cells[columns[2]]) and has_files(cells[columns[0]]):
                species, gene, other_species, other_gene, kind = (cells[column].strip() for column in columns)
                if kind.lower().startswith("ortholog") and not _EMPTY_CELLS & {gene, other_gene}:
                    self._join_genes((species, gene), (other_species, other_gene))

    def add_biomart_table(self, table: Table, file_names: Sequence[str]) -> None:
        columns = _find_biomart_columns(table.header)
        query_column, matches = columns.pop(""), match_species(file_names, columns)
        candidates = sorted({name.split(".")[0] for name in file_names if name not in matches})
        if len(candidates) != 1:
            reason = (
                "BioMart does not name the species of 'Gene stable ID', so the directory must have one species "
                f"besides {format_names(list(columns))}, but it has {format_names(candidates) or 'none'}"
            )
            raise InputError(reason, table.path, table.header_line)
        for _, cells in _iterate_rows(table, len(table.header)):
            for species, column in columns.items():
                if not _EMPTY_CELLS & {cells[query_column], cells[column]}:
                    self._join_genes((candidates[0], cells[query_column]), (species, cells[column]))

    def list_orthogroups(self) -> list[Orthogroup]:
        """Return the components, each named after the least of its gene identifiers."""
        components = defaultdict(list)
        for member in sorted(self._parents):
            components[self._find_root(member)].append(member)
        named_components = ((min(gene for _, gene in members), members) for members in components.values())
        return [Orthogroup(name, members, name) for name, members in sorted(named_components)]

    def _join_genes(self, first: tuple[str, str], second: tuple[str, str]) -> None:
        roots = self._find_root(first), self._find_root(second)
        self._parents[max(roots)] = min(roots)

    def _find_root(self, member: tuple[str, str]) -> tuple[str, str]:
        parents = self._parents
        while (parent := parents.setdefault(member, member)) != member:
            parents[member] = member = parents[parent]
        return member
