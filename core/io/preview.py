"""Input previews for dialogs: the file type, a table's first rows, and the name matching report."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

from splicewood.errors import InputError, NameReport
from splicewood.io import directories, phylosofs
from splicewood.io.atomic import StrPath
from splicewood.io.cells import open_table
from splicewood.io.files import InputFile
from splicewood.io.headings import detect_columns, is_header
from splicewood.io.inputs import has_tree_and_genes, is_json, is_only_tree, open_table_file, read_inputs
from splicewood.io.matching import compare_names
from splicewood.io.options import DEFAULT_OPTIONS, Columns, ReadOptions
from splicewood.io.trees import choose_tree

_PREVIEW_ROW_COUNT = 50


@dataclass(frozen=True, slots=True)
class TablePreview:
    """The first rows of a table, including titles and header, and its detected columns."""

    rows: tuple[tuple[int, tuple[str, ...]], ...]  # (line, cells), without blank rows
    columns: Columns | None = None  # None if detection failed or the layout is fixed
    sheets: tuple[str, ...] = ()  # of a workbook
    sheet: str | None = None  # the previewed sheet
    fixed_layout: Literal["", "PhyloSofS", "ThorAxe"] = ""  # a fixed layout has no selectable columns


def detect_input_type(
    path: StrPath, options: ReadOptions = DEFAULT_OPTIONS
) -> Literal["tree", "table", "family", "json"]:
    """Return the type of input at `path`. A "family" has a tree and a table; "json" is a result or a project."""
    if directories.is_directory(path):
        return "family"
    file = InputFile(path, options.encoding)
    if is_json(file):
        return "json"
    return "family" if has_tree_and_genes(file) else "tree" if is_only_tree(file) else "table"


def preview_table(path: StrPath, options: ReadOptions = DEFAULT_OPTIONS, tree: StrPath | None = None) -> TablePreview:
    """Return a preview of the table at `path`. With `tree`, the detected columns are those that `read_family` uses."""
    file = open_table_file(path, options)
    table = open_table(file, is_header, options.sheet)
    if options.columns is None and not table.header_line and phylosofs.is_phylosofs(file):
        gene_rows = islice(phylosofs.iterate_gene_rows(file), _PREVIEW_ROW_COUNT)
        return TablePreview(
            tuple((line, (gene, *transcripts)) for line, gene, transcripts in gene_rows), fixed_layout="PhyloSofS"
        )
    rows = tuple((line, tuple(cells)) for line, cells in table.head[:_PREVIEW_ROW_COUNT])
    if Path(file.path).name == directories.PATH_TABLE and table.header_line:
        return TablePreview(rows, fixed_layout="ThorAxe")
    leaves, columns = [], options.columns
    if tree is not None:
        with suppress(InputError):  # an invalid tree must not prevent the preview
            raw_tree = choose_tree(InputFile(tree, options.encoding), options)
            leaves = [raw_tree.names[leaf] for leaf in raw_tree.list_leaves()]
    with suppress(InputError):
        columns = columns or detect_columns(table, leaves)
    return TablePreview(rows, columns, table.sheets, table.sheet)


def match_names(path: StrPath, table: StrPath | None = None, options: ReadOptions = DEFAULT_OPTIONS) -> NameReport:
    """Return the name matching report for the arguments of `read_family`. The tree may be unrooted."""
    tree, exons, _ = read_inputs(path, table, options)
    return compare_names({tree.names[leaf] for leaf in tree.list_leaves()}, exons.genes, options)
