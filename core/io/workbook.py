"""Reading the cells of an xlsx workbook as text."""

import datetime
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum

from splicewood.errors import InputError
from splicewood.io import limits
from splicewood.io.cells import HeaderPredicate, Row, RowSource
from splicewood.io.files import InputFile, convert_read_errors
from splicewood.text import quote_name

_FILLED_CELL = re.compile(rb"""\sr=["']([A-Za-z]++)([0-9]++)["'][^<>]*+(?<!/)>""")
# A formula whose result is the empty string has t="str" and an empty value, and is not matched.
_UNCACHED_FORMULA = re.compile(
    rb"""<c\s(?=[^<>]*?\br=["'](\w++))(?:(?![^<>]*?\bt=["']str)|(?=[^<>]*+>\s*+<f[^<>]*+>[^<>]*+(?:</f>)?\s*+</c>))"""
    rb"[^<>]*+>\s*+<f\b[^<>]*+>[^<>]*+(?:</f>)?\s*+(?:<v\s*+/>|<v></v>)?\s*+</c>"
)
_SMALL_PART_BYTES = 10_000_000
_MAX_SPARSITY = 200  # maximum ratio of table cells to non-empty cells


class Workbook:
    """An xlsx workbook that has been checked against the size limits."""

    def __init__(self, file: InputFile):
        self._path = file.path
        with convert_read_errors(self._path), self._convert_parse_errors():
            self._archive = zipfile.ZipFile(io.BytesIO(file.data))
            self._check_size(self._archive)
            self._workbook = CalamineWorkbook.from_filelike(io.BytesIO(file.data))
        self.sheets = tuple(
            sheet.name for sheet in self._workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet
        )

    def load_sheet(self, name: str, is_header: HeaderPredicate) -> RowSource:
        """Return the row source of sheet `name`. The value of merged cells fills their range below the header."""
        with self._convert_parse_errors():
            sheet = self._workbook.get_sheet_by_name(name, load_merged_cells=True)
            values: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            merged_ranges = sheet.merged_cell_ranges
        header_index = next(
            (
                index
                for index, row in enumerate(values[:100])
                if merged_ranges and is_header([*map(_format_value, row)])
            ),
            -1,
        )
        for (top, left), (bottom, right) in merged_ranges:
            if top >= len(values) or left >= len(values[top]):
                continue
            # A title, a group heading, a remark, or a cell widened over unnamed columns is one value.
            is_data = top > header_index and len(values[top]) - values[top].count("") > 1
            columns = [
                column
                for column in range(left, min(right + 1, len(values[top])))
                if column == left or (is_data and (header_index < 0 or values[header_index][column] != ""))
            ]
            for row in values[top : bottom + 1]:
                for column in columns:
                    row[column] = values[top][left]

        def iterate_rows() -> Iterator[Row]:
            for line, row in enumerate(values, 1):
                if row.count("") == len(row):
                    continue
                cells = [value if type(value) is str else _format_value(value) for value in row]
                if "".join(cells).strip():
                    yield line, cells

        return iterate_rows

    def check_formulas(self, name: str) -> None:
        """Raise InputError if sheet `name` has a formula without a stored result, which would read as empty."""
        with self._convert_parse_errors():
            parts = {part.lower(): part for part in self._archive.namelist()}
            sheets, relationships = (
                ElementTree.fromstring(self._archive.read(parts[part]))
                for part in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
            )
            sheet = next(sheet for sheet in sheets.iterfind("{*}sheets/{*}sheet") if sheet.get("name") == name)
            identifier = next(value for key, value in sheet.items() if key.endswith("}id"))
            target = next(entry.get("Target", "") for entry in relationships if entry.get("Id") == identifier)
            data = self._archive.read(parts["xl/" + target.lower().lstrip("/").removeprefix("xl/")])
        if b"<f" in data and (cell := _UNCACHED_FORMULA.search(data)):
            reason = f"cell {cell[1][:12].decode()} of sheet {quote_name(name)} has a formula without a stored result"
            raise InputError(f"{reason}. Open the workbook in a spreadsheet program, and save it again", self._path)

    def _check_size(self, archive: zipfile.ZipFile) -> None:
        """Check the bounding box of each sheet in `archive`: calamine allocates all of it, including empty cells."""
        parts = archive.infolist()
        limits.check_limit(sum(part.file_size for part in parts), limits.MAX_BYTES, "bytes unpacked", self._path)
        if not any(part.filename.lower().endswith("workbook.xml") for part in parts):
            raise zipfile.BadZipFile("it holds no workbook")
        empty_count = 0
        for part in parts:
            if part.file_size > _SMALL_PART_BYTES:
                ratio, quantity = part.file_size // max(1, part.compress_size), "bytes unpacked for each byte stored"
                limits.check_limit(ratio, limits.MAX_WORKBOOK_COMPRESSION, quantity, self._path)
            columns, rows, filled_count = set(), set(), 0
            for cell in _FILLED_CELL.finditer(archive.read(part)):
                columns.add(cell[1])
                rows.add(cell[2])
                filled_count += 1
            if not filled_count:
                continue
            last_column, last_row = max(columns, key=_parse_column_letters), max(int(row[:12]) for row in rows)
            area = _parse_column_letters(last_column) * last_row
            extent = f"A1 to {last_column[:8].decode()}{last_row} (delete any stray cell far from the table)"
            limits.check_limit(area, limits.MAX_SHEET_CELLS, f"cells from {extent}", self._path)
            empty_count += area - min(len(columns) * len(rows), _MAX_SPARSITY * filled_count)
            limits.check_limit(empty_count, limits.MAX_EMPTY_SHEET_CELLS, f"empty cells from {extent}", self._path)

    @contextmanager
    def _convert_parse_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (
            CalamineError,
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            OSError,
            RuntimeError,
            ValueError,
            KeyError,
            StopIteration,
            ElementTree.ParseError,
        ) as error:
            reason = (
                f"this cannot be read as an xlsx workbook ({error}). Save it as xlsx, without a password, or as CSV"
            )
            raise InputError(reason, self._path) from None


def _parse_column_letters(letters: bytes) -> int:
    return sum((letter - 64) * 26**position for position, letter in enumerate(reversed(letters[:8].upper())))


def _format_value(value: object) -> str:
    """Return `value` as text. Dates and errors use the formats that name validation detects."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return str(value)
