"""Table cells from delimited text or a workbook, with delimiter and header detection."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import dropwhile, islice, takewhile

from splicewood.errors import InputError, SheetChoiceError
from splicewood.io import limits
from splicewood.io.files import InputFile
from splicewood.text import format_names, normalise_name, quote_name, unescape_cell
lazy from splicewood.io.workbook import Workbook

type Row = tuple[int, list[str]]  # (1-based line number, cells)
type RowSource = Callable[[], Iterator[Row]]
type HeaderPredicate = Callable[[Sequence[str]], bool]

_SEPARATORS = ("\t", ";", ",", "|", " ")
_MAX_HEAD_ROWS = 100  # rows searched for the header
_MAX_HEAD_CHARACTERS = 2_000_000
_MARKDOWN_RULE = re.compile(r"```\w*|[-=|:+\s]{3,}")  # Markdown code fences and horizontal rules


class Table:
    """The non-blank rows of a table. Cells are not stripped, and rows may differ in length."""

    def __init__(
        self,
        path: str,
        row_source: RowSource,
        is_header: HeaderPredicate,
        sheet: str | None = None,
        max_columns: int | None = None,
    ):
        self.path, self.sheet = path, sheet
        self.sheets: tuple[str, ...] = ()
        self._row_source = row_source
        self.head: list[Row] = []
        self.error: InputError | None = None  # raised while reading `head`
        character_count = 0
        try:
            for row in islice(row_source(), _MAX_HEAD_ROWS):
                self.head.append(row)
                if (character_count := character_count + len(row[1]) + sum(map(len, row[1]))) > _MAX_HEAD_CHARACTERS:
                    break
        except limits.LimitError:
            raise
        except InputError as error:  # `iterate_rows` raises it again if this delimiter is selected.
            self.error = error
        for line, cells in self.head:
            limits.check_limit(len(cells), max_columns or limits.MAX_COLUMNS, "columns", path, line)
        # Of consecutive header rows, the last names the columns and the others are group headings.
        headers = takewhile(lambda row: is_header(row[1]), dropwhile(lambda row: not is_header(row[1]), self.head))
        self.header_line = max((line for line, _ in headers), default=0)
        self._align_row_names()

    @property
    def header(self) -> list[str]:
        """The normalised headings; empty if no header was detected."""
        return [normalise_name(cell) for line, cells in self.head if line == self.header_line for cell in cells]

    def iterate_rows(self) -> Iterator[Row]:
        """Return a new iterator over the rows after the header."""
        return dropwhile(lambda row: row[0] <= self.header_line, self._row_source())

    def set_header_line(self, line: int) -> None:
        """Override the detected header line with `line`."""
        if line != self.header_line:
            self.header_line = line
            self._align_row_names()

    def _align_row_names(self) -> None:
        """Prepend an empty heading if the first column has row numbers but no heading, as in R's write.table."""
        data_rows = [cells for line, cells in self.head if line > self.header_line]
        row_numbers = {cells[0] for cells in data_rows if cells[0].isdigit()}
        width = len(self.header) + 1
        if (
            data_rows
            and len(row_numbers) == len(data_rows) > 1
            and all(len(cells) == width and cells[-1] for cells in data_rows)
        ):
            self.head = [(line, ["", *cells] if line == self.header_line else cells) for line, cells in self.head]


def open_table(
    file: InputFile, is_header: HeaderPredicate, sheet: str | None = None, max_columns: int | None = None
) -> Table:
    """Return the table for the delimiter or sheet in which `is_header` accepts a row, or else the most regular one."""
    if file.is_workbook:
        return _open_sheet_table(file, is_header, sheet)
    tables = []
    for separator in _SEPARATORS:
        source = partial(_iterate_text_rows, file, separator, max_columns or limits.MAX_COLUMNS)
        tables.append(Table(file.path, source, is_header, None, max_columns))
        if tables[-1].header_line:
            return tables[-1]
    if tables[0].error and all(table.error for table in tables):
        raise tables[0].error
    # Spaces also delimit the exons within a cell, so they are the delimiter of last resort.
    best_table = max(tables[:-1], key=_count_modal_width_rows)
    return best_table if 2 * _count_modal_width_rows(best_table) > len(best_table.head) else tables[-1]


def _count_modal_width_rows(table: Table) -> int:
    return max(Counter(len(cells) for _, cells in table.head if len(cells) > 1).values(), default=0)


def _iterate_text_rows(file: InputFile, separator: str, max_columns: int) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_CELL_LENGTH))
    reader = csv.reader(_check_widths(file, separator, max_columns), delimiter=separator, skipinitialspace=True)
    last_line = skipped_count = 0
    try:
        for cells in reader:
            line, last_line = last_line + 1, reader.line_num
            if last_line > line:
                limits.check_limit(len(cells), max_columns, "columns", file.path, line)
                if any(_has_embedded_rows(cell, separator, len(cells)) for cell in cells):
                    raise InputError(
                        'a quote (") is not closed on this line, so its cell includes the following rows',
                        file.path,
                        line,
                    )
            text = "".join(cells)
            is_blank = not text[:1].isalnum() and (not text or _is_blank(text))
            if (is_blank or text[0] == "#") and (skipped_count := skipped_count + 1) > limits.MAX_SKIPPED_LINES:
                limits.check_limit(skipped_count, limits.MAX_SKIPPED_LINES, "blank or comment lines", file.path, line)
            if not is_blank:
                yield line, _unescape_row(cells) if "'" in text else cells
    except csv.Error:
        reason = f"more than {limits.MAX_CELL_LENGTH:,} characters in a cell, which is the limit"
        hint = '. Is a quote (") not closed?' if reader.line_num > last_line + 1 else ""
        raise InputError(reason + hint, file.path, last_line + 1) from None


def _check_widths(file: InputFile, separator: str, max_columns: int) -> Iterator[str]:
    """Yield the lines of `file`, rejecting one far wider than `max_columns` before the parser allocates its cells."""
    for line_number, line in enumerate(file.iterate_lines(), 1):
        if len(line) > max_columns:
            width = len(line.split(None, 2 * max_columns)) if separator == " " else line.count(separator)
            # Quoted cells may hold separators, so this is only a bound; `Table` checks the exact width.
            if width > 2 * max_columns:
                limits.check_limit(width, max_columns, "columns", file.path, line_number)
        yield line


def _unescape_row(cells: list[str]) -> list[str]:
    unescaped = list(map(unescape_cell, cells))
    if cells[0].startswith("'#"):  # The leading space keeps the row from parsing as a comment; readers strip it.
        unescaped[0] = " " + unescaped[0]
    return unescaped


def _has_embedded_rows(cell: str, separator: str, width: int) -> bool:
    return any(line.count(separator) >= max(1, width - 1) for line in cell.split("\n")[1:])


def _is_blank(text: str) -> bool:
    text = normalise_name(text)
    return not text or bool(_MARKDOWN_RULE.fullmatch(text) and ("---" in text or "===" in text or "`" in text))


def _open_sheet_table(file: InputFile, is_header: HeaderPredicate, sheet_name: str | None) -> Table:

    workbook = Workbook(file)
    if sheet_name is not None and sheet_name not in workbook.sheets:
        reason = f"there is no sheet {quote_name(sheet_name)} (--sheet), only {format_names(workbook.sheets)}"
        raise SheetChoiceError(reason, file.path, workbook.sheets)
    names = workbook.sheets if sheet_name is None else (sheet_name,)
    tables = [
        table
        for name in names
        if (table := Table(file.path, workbook.load_sheet(name, is_header), is_header, name)).head
    ]
    tables = [table for table in tables if table.header_line] or tables
    if not tables:
        raise InputError(
            "the workbook is empty" if sheet_name is None else f"sheet {quote_name(sheet_name)} is empty", file.path
        )
    if len(tables) > 1:
        names = tuple(table.sheet or "" for table in tables)
        reason = f"several sheets could be the table: {format_names(names)}. Choose one (--sheet)"
        raise SheetChoiceError(reason, file.path, names)
    workbook.check_formulas(tables[0].sheet or "")
    tables[0].sheets = workbook.sheets
    return tables[0]
