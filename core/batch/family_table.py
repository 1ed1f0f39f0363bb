"""A multi-family exon table, streamed into a temporary database and partitioned by its `family` column."""

import gzip
import sqlite3
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import msgspec

from splicewood.errors import ColumnsError, InputError
from splicewood.io import limits
from splicewood.io.cells import Row, Table, open_table
from splicewood.io.directories import is_file
from splicewood.io.exon_table import NEAR_DUPLICATE_HINT, group_near_duplicates
from splicewood.io.files import GZIP_SIGNATURE, InputFile, convert_read_errors
from splicewood.io.headings import FAMILY_HEADINGS, detect_columns, find_columns, is_header
from splicewood.io.options import ReadOptions
from splicewood.text import normalise_name, quote_name

BLOCK_BYTES = 1 << 18


def open_streaming_file(path: Path, encoding: str | None) -> InputFile:
    """Open `path` for streaming: `text` may be only the first block. Pipes, workbooks and UTF-16 are read fully."""
    if is_file(path) and (first_block := next(_read_blocks(str(path)), b"")).strip() and b"\0" not in first_block:
        return _StreamingFile(path, encoding, raw_bytes=first_block)
    return InputFile(path, encoding)


class _StreamingFile(InputFile):
    def iterate_lines(self) -> Iterator[str]:
        line_offset = 0
        for block in _read_blocks(self.path):
            try:
                # The sentinel line keeps a blank block from being rejected as an empty file.
                terminated_block = block if block.endswith((b"\n", b"\r")) else block + b"\n"
                lines = list(InputFile(self.path, self._encoding, raw_bytes=terminated_block + b".").iterate_lines())[
                    :-1
                ]
            except InputError as error:
                raise InputError(
                    error.reason, error.path, error.line and line_offset + error.line, error.column
                ) from None
            line_offset += len(lines)
            yield from lines


def _read_blocks(path: str) -> Iterator[bytes]:
    """Yield `path` in blocks of complete lines."""
    with convert_read_errors(path), Path(path).open("rb") as raw_file:
        file = gzip.GzipFile(fileobj=raw_file) if raw_file.peek(2).startswith(GZIP_SIGNATURE) else raw_file
        while block := file.read(BLOCK_BYTES) + file.readline(limits.MAX_LINE_BYTES):
            limits.check_limit(len(block), limits.MAX_LINE_BYTES, "bytes in a line", path)
            yield block


_ROWS_PER_CHUNK = 10_000
_encode_lines, _decode_lines = msgspec.json.Encoder().encode_lines, msgspec.json.Decoder().decode_lines


class FamilyRows(NamedTuple):
    """The header and one family's rows. Line numbers are separate, so that moving a row keeps the checksum."""

    path: str
    data: bytes
    lines: bytes

    def to_table(self) -> Table:
        """Return the rows as a `Table`, with their original line numbers."""
        rows = list(zip(_decode_lines(self.lines), _decode_lines(self.data), strict=True))
        return Table(self.path, lambda: iter(rows), lambda cells: cells is rows[0][1])


def open_family_table(file: InputFile, options: ReadOptions) -> Table | None:
    """Return the table in `file` if it has a family column; otherwise None."""

    def is_family_header(cells: Sequence[str]) -> bool:
        return bool(find_columns(cells, FAMILY_HEADINGS)) and (is_header(cells) or options.columns is not None)

    table = open_table(file, is_family_header, options.sheet)
    return table if table.header_line else None


class FamilyTable:
    """`names` are in order of first occurrence. A family's rows need not be contiguous."""

    def __init__(self, table: Table, options: ReadOptions):
        self.path = str(Path(table.path).absolute())
        columns = options.columns or detect_columns(table)  # a bad header is one error, not one for each family
        if columns.header_line != table.header_line:
            raise ColumnsError("the header is on this line: say so with --header-line", table.path, table.header_line)
        [column, *duplicate_columns] = find_columns(table.header, FAMILY_HEADINGS)
        # Columns that the user selected by number must keep their indices.
        dropped_columns = [] if options.columns else sorted([column, *duplicate_columns], reverse=True)
        header = [heading for index, heading in enumerate(table.header) if index not in dropped_columns]
        self._encoded_header = _encode_lines([header]), _encode_lines([table.header_line])
        self._database = sqlite3.connect("")
        try:
            self._database.execute("CREATE TABLE chunks (family, data, lines)")
            self._database.executemany(
                "INSERT INTO chunks VALUES (?, ?, ?)", _encode_chunks(table, column, dropped_columns)
            )
            self._database.execute("CREATE INDEX by_family ON chunks (family)")
            query = "SELECT family FROM chunks GROUP BY family ORDER BY min(rowid)"
            self.names: list[str] = [name for (name,) in self._database.execute(query)]
            if not self.names:
                raise InputError("the table has a header, but no transcripts below it", table.path, table.header_line)
            self._gene_column = columns.gene - sum(index < columns.gene for index in dropped_columns)
            groups = group_near_duplicates(self.names) if options.near_matches != "ignore" else []
            self._ambiguous_names = {
                name: group for group in groups if not self._has_shared_genes(group) for name in group
            }
        except BaseException:
            self.close()
            raise

    def get_family_rows(self, family: str) -> FamilyRows:
        """Return the rows of `family`. Raise InputError if another spelling of its name may have more of them."""
        if group := self._ambiguous_names.get(family):
            other = next(name for name in group if name != family)
            first_line, other_line = (
                next(self._query_rows(name).to_table().iterate_rows())[0] for name in (family, other)
            )
            reason = (
                f"family {quote_name(family)} is nearly {quote_name(other)} of line {other_line}. {NEAR_DUPLICATE_HINT}"
            )
            raise InputError(reason, self.path, first_line)
        return self._query_rows(family)

    def _has_shared_genes(self, families: list[str]) -> bool:
        """Return whether `families` share several genes. A typo such as Brca1 for BRCA1 affects at most one gene."""
        column, shared_genes = self._gene_column, None
        for family in families:
            genes = {
                normalise_name(cells[column])
                for _, cells in self._query_rows(family).to_table().iterate_rows()
                if column < len(cells)
            }
            shared_genes = genes if shared_genes is None else shared_genes & genes
        return len(shared_genes or ()) > 1

    def _query_rows(self, family: str) -> FamilyRows:
        chunks = self._database.execute("SELECT data, lines FROM chunks WHERE family = ? ORDER BY rowid", (family,))
        data, lines = zip(self._encoded_header, *chunks, strict=True)
        return FamilyRows(self.path, b"".join(data), b"".join(lines))

    def close(self) -> None:
        """Delete the temporary file."""
        self._database.close()


def _encode_chunks(table: Table, column: int, dropped_columns: list[int]) -> Iterator[tuple[str, bytes, bytes]]:
    for family, group in groupby(_iterate_family_rows(table, column, dropped_columns), itemgetter(0)):
        while chunk := list(islice(group, _ROWS_PER_CHUNK)):
            _, lines, cells = zip(*chunk, strict=True)
            yield family, _encode_lines(cells), _encode_lines(lines)


def _iterate_family_rows(table: Table, column: int, dropped_columns: list[int]) -> Iterator[tuple[str, *Row]]:
    header = table.header
    for line, cells in table.iterate_rows():
        if cells[0][:1] == "#" and (cells[0][1:2] in "# " or not any(cells[1:])):
            continue
        family = normalise_name(cells[column]) if column < len(cells) else ""
        if not family:
            raise InputError("this row names no family. Every row must, also below a merged cell", table.path, line)
        if family == header[column] and list(map(normalise_name, cells)) == header:
            continue
        retained_cells = cells.copy()
        for index in dropped_columns:
            del retained_cells[index : index + 1]
        yield family, line, retained_cells or [""]
