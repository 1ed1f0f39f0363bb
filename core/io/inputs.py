"""Resolution and parsing of the input paths into a tree and an exon table, before name matching."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from splicewood.errors import InputError
from splicewood.family import Source
from splicewood.io import directories, nexus, phylosofs, phyloxml, thoraxe
from splicewood.io.atomic import StrPath
from splicewood.io.cells import Table, open_table
from splicewood.io.exon_table import ExonTable, check_near_duplicates, check_orthology
from splicewood.io.files import InputFile
from splicewood.io.headings import is_header
from splicewood.io.options import ReadOptions
from splicewood.io.raw_tree import RawTree
from splicewood.io.shapes import read_shape
from splicewood.io.trees import choose_tree, is_tree


class Inputs(NamedTuple):
    """A parsed tree and exon table that use the same type of gene identifier."""

    tree: RawTree
    table: ExonTable
    sources: tuple[Source, ...]


def read_inputs(path: StrPath, table: StrPath | None, options: ReadOptions) -> Inputs:
    """Read the tree at `path` and `table`. Without `table`, `path` is a directory or a combined PhyloSofS file."""
    tree_file, table_file = _open_input_files(path, table, options)
    tree = choose_tree(tree_file, options)
    exons, sources = read_exons(table_file, options, [tree.names[leaf] for leaf in tree.list_leaves()])
    sources += thoraxe.reconcile_identifiers(tree, exons)
    return Inputs(tree, exons, (tree_file.to_source("tree"), table_file.to_source("table"), *sources))


def read_exons(file: InputFile, options: ReadOptions, leaves: Collection[str] = ()) -> tuple[ExonTable, list[Source]]:
    """Return the exon table in `file`, in any format, and the auxiliary files that were read."""
    if is_only_tree(file):
        raise InputError("this is a tree, but an exon table was expected", file.path)
    cells = open_table(file, is_header, options.sheet)
    if options.columns is None and not cells.header_line and phylosofs.is_phylosofs(file):
        names, sources = thoraxe.read_exon_names(Path(file.path))
        return phylosofs.read_phylosofs(file, names), sources
    return parse_exon_table(cells, options, leaves), []


def parse_exon_table(cells: Table, options: ReadOptions, leaves: Collection[str]) -> ExonTable:
    """Parse and validate the exon table in `cells`."""
    table = read_shape(cells, options.columns, leaves, options.absent)
    check_orthology(table)
    if options.near_matches != "ignore":
        check_near_duplicates(table)
    return table


def has_tree_and_genes(file: InputFile) -> bool:
    """Return whether `file` is a combined PhyloSofS file."""
    return not file.is_workbook and phylosofs.find_tree_end(file.text) is not None


def is_json(file: InputFile) -> bool:
    """Return whether `file` starts with a JSON object."""
    return not file.is_workbook and bool(re.match(r'\s*+\{\s*+"', file.text))


def is_only_tree(file: InputFile) -> bool:
    """Return whether `file` is a tree, rather than a combined file or a table with a bracketed title."""
    if not is_tree(file) or has_tree_and_genes(file):
        return False
    return nexus.is_nexus(file.text) or phyloxml.is_phyloxml(file.text) or not open_table(file, is_header).header_line


def open_table_file(path: StrPath, options: ReadOptions) -> InputFile:
    """Open the file at `path`, or the exon table if `path` is a directory. Reject JSON."""
    file = InputFile(directories.find_table(Path(path)) if directories.is_directory(path) else path, options.encoding)
    if is_json(file):
        raise InputError(
            "this is JSON, not a tree or a table. 'splicewood FILE' opens a result or a project", file.path
        )
    return file


def _open_input_files(path: StrPath, table: StrPath | None, options: ReadOptions) -> tuple[InputFile, InputFile]:
    if table is None:
        table_file = open_table_file(path, options)
        if directories.is_directory(path):
            return InputFile(
                directories.find_tree_for_table(Path(path), Path(table_file.path)), options.encoding
            ), table_file
        if not has_tree_and_genes(table_file):
            missing_input = "an exon table after this tree" if is_only_tree(table_file) else "a tree before this table"
            raise InputError(f"give {missing_input}, or a directory that has both", table_file.path)
        return table_file, table_file
    table_file = open_table_file(table, options)
    if directories.is_directory(path) and not is_only_tree(table_file):
        path = directories.find_tree_for_table(Path(path), Path(table_file.path))
    tree_file = open_table_file(path, options)
    if is_only_tree(table_file) and not is_only_tree(tree_file) and not has_tree_and_genes(tree_file):
        reason = f"the arguments are swapped: give the tree ({table_file.path}) first, and then the exon table"
        raise InputError(reason, tree_file.path)
    return tree_file, table_file
