"""Detection of the kind of an existing output file from its first bytes."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO
lazy import html
lazy import zipfile
lazy import zlib

from splicewood.io.atomic import OutputKind, StrPath

_PREFIX_BYTES = 1 << 18
_TABLE_KINDS: dict[tuple[str, ...], OutputKind] = {}
_NEWICK_QUOTE_OR_COMMENT = re.compile(r"""'[^']*(?:'|\Z)|"[^"]*(?:"|\Z)|\[[^\]]*(?:\]|\Z)""")
_FIGURE_SIGNATURES = {
    ".svg": rb"(?s)\s*<(?:.*<)?svg\b",
    ".png": rb"\x89PNG\r\n",
    ".pdf": rb"(?s)%PDF-.*?/Producer \(\xfe\xff\x00Q\x00t",  # a PDF from another producer is not an exported figure
}


def make_json_kind(format_name: str) -> OutputKind:
    """Return the kind of the JSON documents whose `format` field is `format_name`."""
    pattern = rf'(?s)\s*\{{.*?"format"\s*:\s*"{re.escape(format_name)}"'
    return OutputKind(f"JSON of format {format_name}", lambda file: bool(re.match(pattern, _read_prefix(file))))


def _register_table_kind(description: str, *leading_columns: str) -> OutputKind:
    """Register the kind of the tables whose header starts with `leading_columns`. Later columns may vary."""
    kind = OutputKind(description, lambda file: tuple(_read_header(file)[: len(leading_columns)]) == leading_columns)
    _TABLE_KINDS[leading_columns] = kind
    return kind


def find_table_kind(header: Sequence[str]) -> OutputKind | None:
    """Return the kind of a table with `header`. Tables of an output directory have none: its writer checks them."""
    return next((kind for columns, kind in _TABLE_KINDS.items() if tuple(header[: len(columns)]) == columns), None)


def make_figure_kind(path: StrPath) -> OutputKind | None:
    """Return the kind of the figures in the format that the suffix of `path` names, if it names one."""
    suffix = Path(path).suffix.lower()
    if suffix not in _FIGURE_SIGNATURES:
        return None
    signature = _FIGURE_SIGNATURES[suffix]
    return OutputKind(f"a figure in {suffix[1:].upper()}", lambda file: bool(re.match(signature, file.read(4096))))


def _read_prefix(file: BinaryIO) -> str:
    return file.read(_PREFIX_BYTES).decode("utf-8-sig", errors="replace")


def _read_header(file: BinaryIO) -> Sequence[str]:
    """Return the header cells of `file`. For a workbook, return the first shared strings, which start with them."""
    text = _read_prefix(file)
    if not text.startswith("PK\x03\x04"):
        return re.split("[\t,]", text.partition("\n")[0].rstrip("\r"))
    try:
        with zipfile.ZipFile(file) as archive, archive.open("xl/sharedStrings.xml") as member:
            text = member.read(_PREFIX_BYTES).decode(errors="replace")
            if "xl/worksheets/sheet2.xml" in archive.namelist():  # the user has added a sheet
                return []
    except zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError:
        return []
    return [html.unescape(string) for string in re.findall(r"<t(?: [^<>]*)?>([^<]*)</t>", text)]


def _is_transcript_forest(file: BinaryIO) -> bool:
    """Return whether `file` is Newick with `gene|transcript` leaves and, unlike a gene tree, named internal nodes."""
    text = _NEWICK_QUOTE_OR_COMMENT.sub(
        lambda match: "" if match[0].startswith("[") else "x|x" if "|" in match[0] else "x", _read_prefix(file)
    )
    *lines, last_line = text.split("\n")
    if last_line and not file.read(1):
        lines.append(last_line)
    is_newick = all(line.rstrip().endswith(";") for line in lines if line.strip())
    return is_newick and "|" in text and not re.search(r"[ \t]|\)[:,;)]", text)


def _is_simulated_matrix(file: BinaryIO) -> bool:
    """Return whether `file` has only character states after its header, with no identifier column."""
    text = _read_prefix(file)
    if text.startswith("PK\x03\x04"):
        file.seek(0)
        string_count = len(_read_header(file))
        if not string_count:
            return False
        with zipfile.ZipFile(file) as archive, archive.open("xl/worksheets/sheet1.xml") as member:
            header, _, rows = member.read(_PREFIX_BYTES).partition(b"</row>")
        values = re.findall(rb"<v>([^<]*)</v>", rows)
        return string_count <= header.count(b"<c ") + 1 and all(len(value) <= 4 and value.isdigit() for value in values)
    body = text.partition("\n")[2]
    return bool(body) and not re.search(r"[^\d?\t,\r\n]|\d{3}", body)


ORTHOLOG_TABLE = _register_table_kind("an orthologs table", "solution", "tree", "gene", "transcript")
PAIR_TABLE = _register_table_kind("a table of transcript pairs", "gene_a", "transcript_a", "gene_b", "transcript_b")
ISOFORM_TABLE = _register_table_kind("a table of isoforms", "gene", "transcript", "group", "species", "group_size")
PREDICTED_ISOFORM_TABLE = _register_table_kind("a table of predicted isoforms", "gene", "group", "probability")
DEPTH_TABLE = _register_table_kind("a table of annotation depths", "gene", "depth", "depth_low")
EVENT_TABLE = _register_table_kind("an events table", "solution", "tree", "gene", "parent")
SWEEP_CELL_TABLE = _register_table_kind("a table of sweep cells", "birth", "death", "change", "status")
SWEEP_GROUP_TABLE = _register_table_kind("a table of sweep groups", "group", "size", "cells")
ESTIMATE_TABLE = _register_table_kind("a table of Dollo estimates", "group", "parameter")
COMPARISON_TABLE = _register_table_kind("a table of compared trees", "name", "rank", "log_marginal")
BRANCH_TABLE = _register_table_kind("a table of events by branch", "node", "parent", "length", "gains")
CHARACTER_TABLE = _register_table_kind("a table of ancestral states", "character", "node", "history")
SIMULATED_MATRIX = OutputKind("a simulated matrix", _is_simulated_matrix)
TRANSCRIPT_TREES = OutputKind("a file of transcript trees", _is_transcript_forest)
TRACE_LOG = OutputKind("a trace log of splicewood", lambda file: _read_prefix(file).startswith("# splicewood "))
