"""TSV, CSV and xlsx output, with protection against formula injection."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

lazy import xlsxwriter

from splicewood.errors import InputError
from splicewood.io.atomic import StrPath, write_atomically
from splicewood.io.output_kinds import find_table_kind
from splicewood.text import escape_cell

type Cell = str | int | float | bool | None
type RowWriter = Callable[[Iterable[Iterable[str]]], None]


def write_table(
    path: StrPath, header: Sequence[str], rows: Iterable[Sequence[Cell]], inputs: Iterable[StrPath] = ()
) -> None:
    """Write `header` and `rows` to `path` as CSV, xlsx or TSV, by its suffix. In xlsx, strings are text cells."""
    if Path(path).suffix.lower() == ".xlsx":
        with write_atomically(path, inputs, find_table_kind(header)) as temporary_path:
            temporary_path.write_bytes(_serialise_workbook(header, rows, str(path)))
        return
    with open_table_writer(path, header, inputs) as write_rows:
        write_rows(map(format_cell, row) for row in rows)


@contextmanager
def open_table_writer(path: StrPath, header: Sequence[str], inputs: Iterable[StrPath] = ()) -> Iterator[RowWriter]:
    """Open a TSV or CSV file at `path`, and yield a function that appends rows formatted by `format_cell`."""
    with (
        write_atomically(path, inputs, find_table_kind(header)) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.writer(file, delimiter="," if Path(path).suffix.lower() == ".csv" else "\t", lineterminator="\n")
        writer.writerow(map(format_cell, header))
        yield writer.writerows


def format_cell(cell: Cell) -> str:
    """Return `cell` as text, escaped so that a spreadsheet does not evaluate it as a formula."""
    if isinstance(cell, str):
        return escape_cell(cell)
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return "" if cell is None else f"{cell:.12g}"


def _serialise_workbook(header: Sequence[str], rows: Iterable[Sequence[Cell]], path: str) -> bytes:

    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True, "nan_inf_to_errors": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        header_format = workbook.add_format({"bold": True})
        for column, heading in enumerate(header):
            sheet.write_string(0, column, heading, header_format)
        for row_index, row in enumerate(rows, 1):
            for column, cell in enumerate(row):
                write_cell = sheet.write_string if isinstance(cell, str) else sheet.write
                if write_cell(row_index, column, cell):
                    raise InputError("the table, or a cell of it, is too large for xlsx; write it as .tsv", path)
        sheet.autofit(400)
    return buffer.getvalue()
