"""Rows of a table whose columns are known by name."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from splicewood.errors import InputError
from splicewood.io.cells import open_table
from splicewood.io.files import InputFile
from splicewood.io.headings import find_columns
from splicewood.io.limits import check_limit
from splicewood.text import fold_name, normalise_name, quote_name

type Headings = Mapping[str, Sequence[str]]  # canonical heading to its aliases


class Record(dict[str, str]):
    """A row's cells by canonical heading; "" for a missing optional column."""

    path: str
    line: int

    def make_error(self, reason: str) -> InputError:
        """Return an error at the line of this row."""
        return InputError(reason, self.path, self.line)

    def parse_integer(self, heading: str) -> int:
        """Parse the cell under `heading` as an integer. Accept 12.0, which data frames write in columns with NaN."""
        match = re.fullmatch(r"([-+]?[0-9]{1,12})(?:\.0+)?", self[heading])
        if not match:
            raise self.make_error(
                f"{heading} is {quote_name(self[heading])}, not a whole number in at most 12 plain digits"
            )
        return int(match[1])


def read_records(
    file: InputFile, required: Headings, optional: Headings, sheet: str | None = None, max_rows: int | None = None
) -> Iterator[Record]:
    """Yield the rows of `file`. Raise InputError if a row has no value in a `required` column.

    A table of more than `max_rows` rows is refused before any row is yielded.
    """
    aliases_by_name = {
        name: [fold_name(name), *map(fold_name, aliases)] for name, aliases in {**required, **optional}.items()
    }
    table = open_table(file, lambda cells: all(find_columns(cells, aliases_by_name[name]) for name in required), sheet)
    if not table.header_line:
        raise InputError(f"no row names the columns {', '.join(required)}", file.path)
    if max_rows is not None:
        data_lines = (line for line, cells in table.iterate_rows() if not cells[0].startswith("#"))
        if excess_line := next(islice(data_lines, max_rows, None), None):
            check_limit(max_rows + 1, max_rows, "rows", file.path, excess_line)
    header = table.header
    columns_by_name = {name: find_columns(header, candidates)[:1] for name, candidates in aliases_by_name.items()}
    for line, cells in table.iterate_rows():
        if cells[0].startswith("#") or (cells := list(map(normalise_name, cells))) == header:
            continue
        record = Record(
            {
                name: "".join(cells[index] for index in candidates if index < len(cells))
                for name, candidates in columns_by_name.items()
            }
        )
        record.path, record.line = file.path, line
        if any(cells[len(header) :]):
            raise record.make_error("this row has more cells than the header")
        for name in required:
            if not record[name]:
                raise record.make_error(f"this row has no {name}")
        yield record
