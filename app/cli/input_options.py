"""The options for reading trees and tables, shared by all commands."""

import argparse
import re

from splicewood.errors import InputError
from splicewood.io import limits
from splicewood.io.options import Columns, ReadOptions

_COLUMNS_PATTERN = re.compile(r"(list|long|matrix):(\d{1,9}),(\d{1,9})((?:,\d{1,9}(?:-\d{1,9})?)+)")


def add_tree_options(parser: argparse.ArgumentParser) -> None:
    """Add the options for tree selection, rooting, name matching and file decoding to `parser`."""
    group = parser.add_argument_group("the tree")
    group.add_argument("--tree", dest="tree_selector", metavar="N|NAME", help="the tree to read from a file, from 1")
    add_root_options(group)

    group = parser.add_argument_group("names that differ between the table and the tree")
    group.add_argument("--rename", nargs=2, action="append", metavar=("GENE", "LEAF"), help="read a gene as this leaf")
    group.add_argument(
        "--near-matches",
        choices=("refuse", "accept", "ignore"),
        default="refuse",
        help="names that differ only in case, punctuation or version: fail, match them, or keep them distinct "
        "(default: refuse)",
    )
    group.add_argument("--drop-unmatched", action="store_true", help="exclude genes that are not in the tree")

    group = parser.add_argument_group("files")
    group.add_argument("--sheet", metavar="NAME", help="the sheet to read from a workbook")
    group.add_argument("--encoding", metavar="NAME", help="the encoding of text that is not Unicode or Windows-1252")
    group.add_argument("--absent", metavar="WORD", help="the word for absence in a matrix that is written in two words")


def add_root_options(group: argparse._ArgumentGroup) -> None:
    """Add the three mutually exclusive rooting options to `group`."""
    root_group = group.add_mutually_exclusive_group()
    root_group.add_argument("--outgroup", action="append", metavar="NAME", help="root on this leaf, or on a clade: A,B")
    root_group.add_argument("--midpoint", action="store_true", help="root at the midpoint of the longest path")
    root_group.add_argument(
        "--keep-root", action="store_true", help="keep a root with three or more children as written"
    )


def add_column_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that map an exon table's columns to `parser`."""
    group = parser.add_argument_group("column mapping, for a table whose header is not recognised")
    group.add_argument(
        "--columns",
        metavar="SHAPE:G,T,E",
        help="its shape, then its gene, transcript and exon columns: list:1,2,3 or long:1,2,4 or matrix:1,2,5-20",
    )
    group.add_argument("--header-line", type=int, metavar="N", help="with --columns: the header's line, or 0 for none")


def add_counts_option(parser: argparse.ArgumentParser) -> None:
    """Add the option that reads a character matrix as copy numbers to `parser`."""
    parser.add_argument("--counts", action="store_true", help="cells are copy numbers: any above 0 is presence")


def parse_read_options(args: argparse.Namespace) -> ReadOptions:
    """Return the `ReadOptions` that `args` specify."""
    return ReadOptions(
        tree=args.tree_selector,
        outgroup=tuple(args.outgroup or ()),
        midpoint=args.midpoint,
        keep_root=args.keep_root,
        sheet=args.sheet,
        columns=_parse_columns(args.columns, args.header_line) if "columns" in args else None,
        encoding=args.encoding,
        renames=tuple((gene, leaf) for gene, leaf in args.rename or ()),
        near_matches=args.near_matches,
        drop_unmatched=args.drop_unmatched,
        absent=args.absent,
        counts="counts" in args and args.counts,
    )


def _parse_columns(text: str | None, header_line: int | None) -> Columns | None:
    if text is None:
        if header_line is not None:
            raise InputError(f"--header-line {header_line} requires --columns")
        return None
    match = _COLUMNS_PATTERN.fullmatch(text.replace(" ", ""))
    if not match:
        raise InputError(
            f"--columns must be a shape and column numbers, as in list:1,2,3 or matrix:1,2,5-20, got {text!r}"
        )
    exon_columns: list[int] = []
    for span in match[4].split(",")[1:]:
        first, _, last = span.partition("-")
        limits.check_limit(len(exon_columns) + int(last or first) - int(first), limits.MAX_COLUMNS, "columns", None)
        exon_columns += range(int(first) - 1, int(last or first))
    return Columns(
        shape="list" if match[1] == "list" else "long" if match[1] == "long" else "matrix",
        gene=int(match[2]) - 1,
        transcript=int(match[3]) - 1,
        exons=tuple(exon_columns),
        header_line=1 if header_line is None else header_line,
    )
