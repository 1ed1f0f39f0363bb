"""Parses a character matrix from a table. The position of the leaf names determines its orientation.

characters as rows: a header of taxa, with optional `id`, `count` and `group` columns
taxa as rows:       taxa in the first column, under an optional row of ids; `count` and `group` may be rows
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from operator import itemgetter

import numpy as np

from splicewood.dollo.matrix import (
    MAX_CELLS,
    MAX_COUNT,
    MAX_ROWS,
    InvalidCellError,
    SymbolTable,
    parse_integer,
    parse_symbol,
)
from splicewood.errors import InputError
from splicewood.io.cells import Row, Table, open_table
from splicewood.io.files import InputFile
from splicewood.io.limits import check_limit
from splicewood.io.options import ReadOptions
from splicewood.text import fold_name, format_names, normalise_name, quote_name

_ROLE_BY_HEADING = {
    **dict.fromkeys(("id", "character", "characters", "char", "name", "pattern", "site", "exon", "intron"), "id"),
    **dict.fromkeys(("orthogroup", "familyid"), "id"),
    **dict.fromkeys(("count", "counts", "n", "frequency", "freq", "weight"), "count"),
    **dict.fromkeys(("group", "groups", "class", "category"), "group"),
    **dict.fromkeys(("inclusion", "inclusionlevel", "psi"), "inclusion"),
}
_TAXON_HEADINGS = ("taxon", "taxa", "species", "leaf", "tip", "gene", "language")
_SAMPLE_ROW_COUNT = 200  # rows that decide what a column holds
_MIN_ID_COUNT = 10  # fewer distinct numbers may be one taxon's states or copy numbers
_NUMERIC = re.compile(r"[0-9][0-9.,' \u202f]*")
_INCLUSION_LEVEL = re.compile(r"((?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]{1,2})?) ?(%?)")
_INCLUSION_GROUPS = "minor", "medium", "major", "constitutive"
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(?:[,' \u202f][0-9]{3}){1,4}")
_THOUSANDS_OR_DECIMALS = re.compile(r"[0-9]{1,3}\.000")


@dataclass
class RawMatrix:
    """A parsed matrix, before its taxa are matched to a tree."""

    path: str
    taxa: dict[str, int] = field(default_factory=dict)  # the line number of each taxon
    symbol_table: SymbolTable = field(default_factory=SymbolTable)
    cells: bytearray = field(default_factory=bytearray)
    is_taxon_major: bool = False  # whether `cells` is in taxon-major order
    counts: list[int] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    inclusions: list[tuple[str, int, int]] = field(default_factory=list)  # the text, line and column of each level
    lines: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add_taxon(self, name: str, line: int) -> None:
        """Register taxon `name`. Raise InputError if it is empty or a duplicate."""
        if not name or name in self.taxa:
            problem = f"taxon {quote_name(name)} occurs twice" if name else "a taxon name is empty"
            raise InputError(problem, self.path, line)
        self.taxa[name] = line

    def add_cells(self, cells: Sequence[str], line: int, columns: Sequence[int] = ()) -> None:
        """Append `cells`. `columns` holds their 0-based column indices, for error messages."""
        try:
            self.cells += bytes(map(self.symbol_table.__getitem__, cells))
        except InvalidCellError as error:
            column = columns[cells.index(error.text)] + 1 if columns else None
            raise InputError(error.reason, self.path, line, column) from None
        check_limit(len(self.cells), MAX_CELLS, "cells", self.path, line)

    def add_label(self, role: str, text: str, line: int, column: int) -> None:
        """Append `text` as a character's id, count, group or inclusion level, according to `role`."""
        text = normalise_name(text)
        if role == "id":
            self.ids.append(text or str(len(self.ids) + 1))
        elif role == "inclusion":
            self.inclusions.append((text, line, column + 1))
        elif role == "group":
            if not text:
                raise InputError("this character has no group, though others have", self.path, line, column + 1)
            self.groups.append(text)
        else:
            count = parse_integer(re.sub("[^0-9]", "", text) if _THOUSANDS.fullmatch(text) else text)
            if count is None or count > MAX_COUNT or _THOUSANDS_OR_DECIMALS.fullmatch(text):
                reason = f"count must be an integer from 0 to {MAX_COUNT:,}, without points, got {quote_name(text)}"
                raise InputError(reason, self.path, line, column + 1)
            self.counts.append(count)

    def group_by_inclusion(self) -> None:
        """Set `groups` from `inclusions`, which are fractions, percentages or the names of groups."""
        if self.groups:
            self.notes.append("The inclusion levels are not used, since the matrix also has groups.")
            return
        matches = [_INCLUSION_LEVEL.fullmatch(text) for text, _, _ in self.inclusions]
        if all(text[:1].isalpha() for text, _, _ in self.inclusions):
            self.groups = [text for text, _, _ in self.inclusions]
            return
        levels = [float(match[1].replace(",", ".")) if match else 0.0 for match in matches]
        is_percent = max(levels) > 1
        for (text, line, column), match, level in zip(self.inclusions, matches, levels, strict=True):
            if not match or level > 100:
                reason = f"an inclusion level must be from 0 to 1, or from 0 to 100%, got {quote_name(text)}"
                raise InputError(reason, self.path, line, column)
            fraction = level / 100 if is_percent or match[2] else level
            self.groups.append(_INCLUSION_GROUPS[(fraction >= 1 / 3) + (fraction > 2 / 3) + (fraction == 1)])
        unit = "percentages" if is_percent or any(match and match[2] for match in matches) else "fractions"
        self.notes.append(
            f"Exons are grouped by their inclusion levels, read as {unit}: "
            "minor below 1/3, medium up to 2/3, major above that, and constitutive at 1."
        )


def read_table(
    file: InputFile, raw: RawMatrix, leaves: Collection[str], is_leaf: Callable[[str], bool], options: ReadOptions
) -> None:
    """Parse `file` into `raw`. It must name at least two of `leaves`, or names that `is_leaf` accepts."""

    def has_taxon_names(cells: Sequence[str]) -> bool:
        leaf_names = [normalise_name(cell) for cell in cells[:10_000] if is_leaf(cell)]
        return len(set(leaf_names)) > 1 and (
            len(set(leaf_names)) == len(leaf_names) or not all(map(parse_symbol, leaf_names))
        )

    def is_taxon_row(cells: Sequence[str]) -> bool:
        return len(cells) > 1 and is_leaf(cells[0]) and any(map(raw.symbol_table.parse_cell, cells[1:100]))

    def is_first_row(cells: Sequence[str]) -> bool:
        return has_taxon_names(cells) or is_taxon_row(cells)

    table = open_table(file, is_first_row, options.sheet, MAX_ROWS + 1)
    if not table.header_line:
        reason = f"no row or first column names the tree's taxa, which are {format_names(sorted(leaves))}"
        raise InputError(reason, file.path)
    table.set_header_line(next(line for line, cells in table.head if is_first_row(cells)))
    header = table.header
    is_taxon_major = not has_taxon_names(header) or (fold_name(header[0]) in _TAXON_HEADINGS and not is_leaf(header[0]))
    if is_taxon_major and has_taxon_names(header):  # both characters and taxa may have numeric names
        is_taxon_major = all(is_leaf(cells[0]) for line, cells in table.head[-2:] if line > table.header_line)
    if is_taxon_major:
        _read_taxon_rows(table, raw, set(leaves))
        return
    if len(file.data) > 2 * MAX_CELLS and not file.is_workbook:  # refuses an oversized table without parsing it
        row_count = sum(1 for _ in re.finditer(rb"\n\w", file.data)) - table.header_line
        check_limit(row_count * sum(map(is_leaf, header)), MAX_CELLS, "cells", file.path)
    _read_character_rows(table, raw, set(leaves), is_leaf, options.drop_unmatched)


def _detect_counts_program(header: Sequence[str]) -> str | None:
    """Return the program whose table of gene counts starts with `header`, or None."""
    headings = [fold_name(heading) for heading in header if heading][:2]
    if headings[:1] == ["orthogroup"]:
        return "OrthoFinder"
    return "CAFE" if headings in (["desc", "familyid"], ["description", "id"], ["familydesc", "family"]) else None


def _read_character_rows(
    table: Table, raw: RawMatrix, leaves: Collection[str], is_leaf: Callable[[str], bool], drop_unmatched: bool
) -> None:
    header = _strip_trailing_blanks(table.header)
    if not raw.symbol_table.counts and (program := _detect_counts_program(header)):
        raw.symbol_table.counts = True
        raw.notes.append(f"The header is {program}'s, so any copy number above 0 is read as presence (--counts).")
    sample = [
        [*map(normalise_name, cells), *[""] * (len(header) - len(cells))]
        for _, cells in islice(table.iterate_rows(), _SAMPLE_ROW_COUNT)
        if not cells[0].lstrip().startswith("#")
    ]
    columns: list[int] = []
    label_columns: dict[str, int] = {}
    for column, heading in enumerate(header):
        role = _get_role(heading, leaves)
        if (not heading or role in ("group", "inclusion")) and not any(_iterate_column(column, table.iterate_rows())):
            continue  # an empty margin or group column
        if (not columns and (not heading or (fold_name(heading) in _TAXON_HEADINGS and heading not in leaves))) or (
            role is None
            and not columns
            and not is_leaf(heading)
            and _is_id_column(heading, [row[column] for row in sample])
        ):
            label_columns.setdefault("row name", column)
        elif role is None and not is_leaf(heading) and _is_total_column(sample, column, columns):
            raw.notes.append(f"The column {quote_name(heading)} holds the totals of the rows, so it is not used.")
        elif (
            role is None
            and not is_leaf(heading)
            and _is_annotation([row[column] for row in sample], raw, drop_unmatched)
        ):
            raw.notes.append(f"The column {quote_name(heading)} holds other cells and is no taxon, so it is not used.")
        elif role is None:
            raw.add_taxon(heading, table.header_line)
            columns.append(column)
        elif label_columns.setdefault(role, column) != column:
            raise InputError(f"two columns give the {role}", raw.path, table.header_line, column + 1)
    if "row name" in label_columns:
        label_columns.setdefault("id", label_columns.pop("row name"))
    if len(columns) < 2:
        raise InputError("the matrix has no characters, or fewer than two taxa", raw.path, table.header_line)
    get_taxon_cells, taxon_headings = itemgetter(*columns), [header[column] for column in columns]
    for line, cells in _skip_total_rows(table, raw, len(header), columns, label_columns):
        if (
            cells[columns[0]] == taxon_headings[0]
            and list(get_taxon_cells(cells)) == taxon_headings
            and not parse_symbol(taxon_headings[0])
        ):
            continue  # a repeated header in concatenated files
        raw.add_cells(get_taxon_cells(cells), line, columns)
        raw.lines.append(line)
        check_limit(len(raw.lines), MAX_ROWS, "rows of characters", raw.path, line)
        for role, column in label_columns.items():
            raw.add_label(role, cells[column], line, column)


def _iterate_column(column: int, rows: Iterable[Row]) -> Iterator[str]:
    return (normalise_name(cells[column]) for _, cells in rows if column < len(cells))


def _is_annotation(cells: Sequence[str], raw: RawMatrix, drop_unmatched: bool) -> bool:
    """Return whether most known `cells` are text; with `drop_unmatched`, whether any is invalid.

    A column of numbers is not skipped by default, since it may hold the counts of the patterns.
    """
    symbols = [(cell, raw.symbol_table.parse_cell(cell)) for cell in cells if cell]
    invalid_cells = [cell for cell, symbol in symbols if symbol is None]
    if not symbols or (drop_unmatched and invalid_cells):
        return True
    return 2 * sum(not _NUMERIC.fullmatch(cell) for cell in invalid_cells) > sum(symbol != "?" for _, symbol in symbols)


def _is_id_column(heading: str, cells: Sequence[str]) -> bool:
    """Return whether `cells` are distinct names, or numbers that increase or are headed as identifiers."""
    if len(set(cells)) < len(cells):
        return False
    if not all(cell.isdecimal() and len(cell) < 19 for cell in cells):
        return not any(_NUMERIC.fullmatch(cell) or parse_symbol(cell) for cell in cells)
    is_increasing = list(cells) == sorted(cells, key=int)
    return (is_increasing and len(cells) >= _MIN_ID_COUNT) or bool(re.search(r"[\W_]id$", heading, re.IGNORECASE))


def _parse_numbers(cells: Iterable[str]) -> list[int]:
    """Return the value of each of `cells` in a spreadsheet's sum, where text counts as 0."""
    return [parse_integer(cell.strip()) or 0 for cell in cells]


def _is_total_column(rows: Sequence[Sequence[str]], column: int, summed_columns: Sequence[int]) -> bool:
    """Return whether `column` is the sum of `summed_columns` in all `rows`, and not a mere copy of one term."""
    has_several_terms = False
    for row in rows:
        terms = _parse_numbers(row[index] for index in summed_columns)
        if parse_integer(row[column].strip()) != sum(terms):
            return False
        has_several_terms = has_several_terms or sum(map(bool, terms)) > 2 or sum(terms) > max(2, *terms, 0)
    return has_several_terms


def _skip_total_rows(
    table: Table, raw: RawMatrix, width: int, columns: Sequence[int], label_columns: dict[str, int]
) -> Iterator[Row]:
    """Yield the data rows of `table`, except a first or last row that holds the totals of `columns`."""

    def is_total_row(line: int, cells: list[str]) -> bool:
        totals = np.array(_parse_numbers(cells[column] for column in columns))
        is_labelled = any(fold_name(cell) in ("total", "totals", "sum") for cell in cells[: columns[0]])
        if totals.max() < 3 and not is_labelled:
            return False
        # The totals may sum the cells, count those above 0, or weight them by the rows' counts.
        sums, row_count = np.zeros((3, len(columns))), 0
        for other_line, other_cells in _validate_row_widths(table.iterate_rows(), width, raw.path):
            if other_line != line:
                terms = np.array(_parse_numbers(other_cells[column] for column in columns), float)
                weight = _parse_numbers([other_cells[label_columns["count"]]])[0] if "count" in label_columns else 1
                sums += terms, terms > 0, weight * terms
                row_count += 1
                if (sums > totals).any(axis=1).all():
                    break
        if (sums == totals).all(axis=1).any() and (row_count > 2 or is_labelled):
            raw.notes.append(f"Line {line:,} holds the totals of the columns, so it is not a character.")
            return True
        if is_labelled:
            raise InputError("this row is labelled as a total, but is not the columns' sum. Remove it", raw.path, line)
        return False

    rows = iter(_validate_row_widths(table.iterate_rows(), width, raw.path))
    last_row = next(rows, None)
    if last_row and is_total_row(*last_row):
        last_row = next(rows, None)
    for row in rows:
        assert last_row is not None
        yield last_row
        last_row = row
    if last_row and not is_total_row(*last_row):
        yield last_row


def _read_taxon_rows(table: Table, raw: RawMatrix, leaves: Collection[str]) -> None:
    raw.is_taxon_major, column_count = True, len(_strip_trailing_blanks(table.header))
    rows = [(line, cells) for line, cells in table.head if line <= table.header_line]
    # Title rows are narrower than the table; R omits the first cell of its header.
    rows = [
        (line, ["", *cells] if len(cells) == column_count - 1 and line == rows[0][0] and _is_id_row(cells) else cells)
        for line, cells in rows
        if len(_strip_trailing_blanks(list(cells))) >= max(2, column_count - 1)
    ]
    column_count = max(len(_strip_trailing_blanks(list(cells))) for _, cells in rows)
    seen_roles = set()
    taxon_rows = [cells for _, cells in table.head if normalise_name(cells[0]) in leaves and len(cells) >= column_count]
    end = column_count
    if len(taxon_rows) > 1 and end > 4 and _is_total_column(taxon_rows, end - 1, range(1, end - 1)):
        raw.notes.append(f"Column {end:,} holds the totals of the rows, so it is not a character.")
        end -= 1
    for line, cells in _validate_row_widths(chain(rows, table.iterate_rows()), column_count, raw.path):
        name = normalise_name(cells[0])
        role = _get_role(name, leaves)
        if role is None and name not in leaves and line == rows[0][0]:
            is_heading = not name or fold_name(name) in _TAXON_HEADINGS
            role = "id" if is_heading or not any(map(parse_symbol, cells[1:])) or _is_id_row(cells[1:]) else None
        if role is None:
            raw.add_taxon(name, line)
            raw.add_cells(cells[1:end], line, range(1, end))
            continue
        if role in seen_roles:
            raise InputError(f"two rows give the {role}", raw.path, line)
        seen_roles.add(role)
        for column in range(1, end):
            raw.add_label(role, cells[column], line, column)


def _is_id_row(cells: Sequence[str]) -> bool:
    """Return whether `cells` are character ids: distinct, and too many or too varied to be one taxon's symbols."""
    return len(set(cells)) == len(cells) and (len(cells) > 4 or not all(map(parse_symbol, cells)))


def _get_role(heading: str, leaves: Collection[str]) -> str | None:
    return None if heading in leaves else _ROLE_BY_HEADING.get(fold_name(heading))


def _strip_trailing_blanks(cells: list[str]) -> list[str]:
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _validate_row_widths(rows: Iterable[Row], column_count: int, path: str) -> Iterable[Row]:
    for line, cells in rows:
        if len(cells) != column_count:
            if cells[0].lstrip().startswith("#"):
                continue
            if len(cells) < column_count or len(_strip_trailing_blanks(cells)) > column_count:
                raise InputError(f"this row has {len(cells):,} cells, and the first has {column_count:,}", path, line)
            cells += [""] * (column_count - len(cells))
        yield line, cells
