"""Parsing of an exon table in the list, long or matrix shape."""

import math
import re
import string
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import pairwise
from operator import itemgetter

from splicewood.errors import ColumnsError, InputError
from splicewood.io import limits
from splicewood.io.cells import Row, Table
from splicewood.io.exon_table import ExonTable, describe_transcript
from splicewood.io.headings import (
    ANNOTATION_HEADINGS,
    COLUMNS_HINT,
    DISPLAY_NAME_HEADINGS,
    FAMILY_HEADINGS,
    GENE_HEADINGS,
    MISSING_VALUES,
    SPECIES_HEADINGS,
    SYMBOL_HEADINGS,
    detect_columns,
    find_columns,
)
from splicewood.io.list_literals import parse_list_literals
from splicewood.io.matrix_shape import PRESENCE_BY_MARKER, normalise_marker, read_matrix
from splicewood.io.options import Columns
from splicewood.text import fold_name, format_count, format_names, normalise_name, quote_name

_NUMBER = re.compile(r"[0-9]+(?:\.0+)?")


def read_shape(
    table: Table, columns: Columns | None = None, leaves: Collection[str] = (), absent: str | None = None
) -> ExonTable:
    """Return the exon table in `table`. Without `columns`, detect them, and raise `ColumnsError` on any ambiguity."""
    is_detected = columns is None
    if columns is None:
        columns = detect_columns(table, leaves)
    table.set_header_line(columns.header_line)
    exon_table = ExonTable(table.path)
    rows = _reject_several_families(_iterate_data_rows(table, columns, is_detected), table, columns, is_detected)
    species_columns, symbol_columns, name_columns = (
        [column for column in find_columns(table.header, headings) if column not in columns.used_indices][:1]
        for headings in (SPECIES_HEADINGS, SYMBOL_HEADINGS, DISPLAY_NAME_HEADINGS)
    )
    for column in species_columns:
        rows = _record_column(rows, column, lambda cells: normalise_name(cells[columns.gene]), exon_table.species)
    for column in symbol_columns:
        rows = _record_column(rows, column, lambda cells: normalise_name(cells[columns.gene]), exon_table.symbols)
    for column in name_columns:
        rows = _record_column(
            rows,
            column,
            lambda cells: (normalise_name(cells[columns.gene]), normalise_name(cells[columns.transcript])),
            exon_table.display_names,
        )
    if columns.shape == "list":
        _read_list(rows, columns, table.header, exon_table, is_detected)
    elif columns.shape == "long":
        _read_long(rows, columns, exon_table, absent)
    else:
        read_matrix(rows, columns, table.header, exon_table, is_detected, absent)
    if not exon_table.genes:
        raise InputError("the table has a header, but no transcripts below it", table.path, table.header_line)
    used_columns = {*columns.used_indices, *species_columns, *symbol_columns, *name_columns}
    unused_headings = [heading for column, heading in enumerate(table.header) if heading and column not in used_columns]
    if unused_headings and "TranscriptIDCluster" not in table.header:  # ThorAxe's other columns are statistics
        exon_table.notes.append(f"Columns that were not read: {format_names(unused_headings)}.")
    return exon_table


def _record_column[Key](
    rows: Iterator[Row], column: int, get_key: Callable[[list[str]], Key], values: dict[Key, str]
) -> Iterator[Row]:
    """Yield `rows`, and store their cells of `column` in `values`."""
    for line, cells in rows:
        if (value := normalise_name(cells[column])) and value not in MISSING_VALUES:
            values[get_key(cells)] = value
        yield line, cells


def _iterate_data_rows(table: Table, columns: Columns, is_detected: bool) -> Iterator[Row]:
    """Yield the data rows of `table`, padded to full width, skipping comments and repeated headers."""
    header, width = table.header, max(columns.used_indices) + 1
    if width > max(len(cells) for _, cells in table.head):
        raise ColumnsError(f"there is no column {width:,}", table.path)
    gene_heading = header[columns.gene] if columns.gene < len(header) else None
    header_width = max((column + 1 for column, text in enumerate(header) if text), default=0)
    other_gene_columns = (
        [column for column in find_columns(header, GENE_HEADINGS) if column != columns.gene] if is_detected else []
    )
    first_values: dict[tuple[int, str], str] = {}
    unnamed_columns = [column for column in range(columns.gene, header_width) if not header[column]]
    is_matrix, min_width = columns.shape == "matrix", max(width, header_width)
    repeat_count = 0
    for line, cells in table.iterate_rows():
        if cells[0][:1] == "#" and (cells[0][1:2] in "# " or not any(cells[1:])):
            continue
        if len(cells) < min_width:
            # A matrix row may be truncated only if it encodes absent exons as empty cells.
            if len(cells) == 1 or (is_matrix and len(cells) < width and "0" in cells):
                reason = f"this row has {format_count(len(cells), 'cell')}, but the table has {min_width:,} columns"
                raise InputError(reason, table.path, line)
            cells = cells + [""] * (min_width - len(cells))
        if (
            cells[columns.gene] == gene_heading
            and list(map(normalise_name, cells[:header_width])) == header[:header_width]
        ):
            repeat_count += 1
            limits.check_limit(repeat_count, limits.MAX_TRANSCRIPTS, "repeats of the header", table.path, line)
            continue
        if is_detected and columns.shape != "list" and (len(cells) > header_width or (is_matrix and unnamed_columns)):
            _reject_unnamed_columns(
                cells, [*(unnamed_columns if is_matrix else ()), *range(header_width, len(cells))], table.path, line
            )
        for column in other_gene_columns:
            gene, value = normalise_name(cells[columns.gene]), normalise_name(cells[column])
            if value and (first_value := first_values.setdefault((column, gene), value)) != value:
                reason = (
                    f"{gene_heading} {quote_name(gene)} has {header[column]} {quote_name(first_value)} "
                    f"and also {quote_name(value)}. Each leaf of the tree is one gene: "
                    "give a gene tree, or choose the gene column (--columns)"
                )
                raise ColumnsError(reason, table.path, line)
        yield line, cells


def _reject_several_families(rows: Iterator[Row], table: Table, columns: Columns, is_detected: bool) -> Iterator[Row]:
    """Yield `rows`, and raise InputError if a column divides them into families.

    Such a column is headed as one, or precedes the gene column and has values that each span several genes.
    """
    headings, used_columns = list(map(fold_name, table.header)), set(columns.used_indices)
    genes_by_value: dict[int, defaultdict[str, set[str]]] = {
        column: defaultdict(set)
        for column, heading in enumerate(headings)
        if column not in used_columns
        and (
            heading in FAMILY_HEADINGS
            or (is_detected and column < min(used_columns) and heading not in ANNOTATION_HEADINGS)
        )
    }
    if not genes_by_value:
        yield from rows
        return
    for line, cells in rows:
        for column, genes in genes_by_value.items():
            if value := normalise_name(cells[column]):
                genes[value].add(cells[columns.gene])
            if len(genes) > 1 and headings[column] in FAMILY_HEADINGS:
                raise _make_families_error(table, column, list(genes), line)
        yield line, cells
    for column, genes in genes_by_value.items():
        if len(genes) > 1 and min(map(len, genes.values())) > 1:
            raise _make_families_error(table, column, list(genes), table.header_line)


def _make_families_error(table: Table, column: int, families: list[str], line: int) -> InputError:
    reason = (
        f"column {quote_name(table.header[column])} divides the table into families ({format_names(families, 3)}). "
        "'splicewood batch' runs each family of a column headed 'family'; if this is one family, remove the column"
    )
    return InputError(reason, table.path, line)


def _reject_unnamed_columns(cells: list[str], columns: Collection[int], path: str | None, line: int) -> None:
    for column in columns:
        if normalise_name(cells[column]):
            reason = f"{quote_name(cells[column])} is in column {column + 1:,}, which has no heading. {COLUMNS_HINT}"
            raise ColumnsError(reason, path, line)


def _read_list(
    rows: Iterator[Row], columns: Columns, header: list[str], exon_table: ExonTable, is_detected: bool
) -> None:
    header_width = max((column + 1 for column, text in enumerate(header) if text), default=0)
    # With a space delimiter, a heading such as `gene id` splits in two, so column positions are unreliable.
    may_overflow = columns.exons[-1] == header_width - 1 and not {"id", "name"} & {text.lower() for text in header[1:]}
    entries = []
    for line, cells in rows:
        exon_cells = [cells[column] for column in columns.exons]
        # Exons may overflow the last column, one per cell; extra cells after a multi-exon cell are invalid.
        if is_detected and len(cells) > header_width:
            if may_overflow and all(len(cell.split()) < 2 for cell in cells[header_width - 1 :]):
                exon_cells += cells[header_width:]
            else:
                _reject_unnamed_columns(cells, range(header_width, len(cells)), exon_table.path, line)
        if len(exon_cells) > 1:
            exon_cells = [cell for cell in exon_cells if cell.strip() not in MISSING_VALUES]  # padding
        text = normalise_name(" ".join(exon_cells))
        entries.append((line, cells[columns.gene], cells[columns.transcript], "" if text in MISSING_VALUES else text))
        limits.check_limit(len(entries), limits.MAX_TRANSCRIPTS, "transcripts", exon_table.path, line)

    texts = [text for *_, text in entries]
    literal_lists = parse_list_literals(texts, exon_table.path)
    if texts and all(text.startswith("start/") and text.endswith("/stop") for text in texts):  # ThorAxe's paths
        texts = [" ".join(text.split("/")[1:-1]) for text in texts]
    elif literal_lists is None and (separator := _detect_list_separator(texts)):
        texts = [text.replace(separator, " ") for text in texts]
        exon_table.notes.append(f"Exons were read as separated by '{separator}'.")
    exon_lists: Iterable[list[str]] = literal_lists or map(str.split, texts)
    if any("NA" in text or "nan" in text for text in texts):
        exon_lists = _strip_padding(list(exon_lists), exon_table)
    has_single_exons = literal_lists is None and all(len(text.split()) == 1 for text in texts)
    if len(entries) > 2 * len({entry[1:3] for entry in entries}) and has_single_exons:
        reason = "transcripts have several rows, each with one exon. If this is the long shape, head the column 'exon'"
        raise ColumnsError(reason, exon_table.path, entries[0][0])
    if is_detected and has_single_exons and all(map(_NUMBER.fullmatch, texts)) and set(texts) - {"1"}:
        reason = (
            f"every cell of {quote_name(header[columns.exons[0]])} is one number, such as a count of exons. "
            "List the names of each transcript's exons; if these are names, see --columns"
        )
        raise ColumnsError(reason, exon_table.path, entries[0][0])
    for (line, gene, name, _), exons in zip(entries, exon_lists, strict=True):
        exon_table.add_transcript(gene, name, exons, line)
    if is_detected:
        _reject_joined_exons(exon_table)


def _strip_padding(exon_lists: list[list[str]], exon_table: ExonTable) -> list[list[str]]:
    """Remove the trailing missing values from `exon_lists`, if these pad all lists to one length."""
    if len(set(map(len, exon_lists))) == 1 and any(exons[-1] in ("NA", "nan") for exons in exon_lists):
        exon_table.notes.append("Missing values at the end of exon lists were read as padding.")
        for exons in exon_lists:
            while exons and exons[-1] in ("NA", "nan"):
                exons.pop()
    return exon_lists


def _detect_list_separator(texts: list[str]) -> str | None:
    """Return the punctuation that delimits exons in `texts`; None if spaces do, since it is then part of the names."""
    joined_text = "\n".join(texts)
    for separator in ",;|":
        if separator in joined_text and not re.search(rf"[^\s{separator}][^\S\n]++[^\s{separator}]", joined_text):
            return separator
    return None


def _reject_joined_exons(exon_table: ExonTable) -> None:
    """Raise `ColumnsError` if an unsupported delimiter was parsed as an exon, or as part of an exon name."""
    all_single = all(len(labels) == 1 for transcripts in exon_table.genes.values() for labels in transcripts.values())
    has_words = any(len(label) > 1 and label[0].isalnum() for label in exon_table.exon_by_label)
    for label, line in exon_table.label_lines.items():
        if has_words and not label.strip(string.punctuation):
            reason = f"{quote_name(label)} is among the exons. Leave only their names, separated by spaces"
            raise ColumnsError(reason, exon_table.path, line)
        parts = re.split("[,;|]", label)
        is_joined = len(parts) > 1 and any(parts) and all(part in exon_table.exon_by_label for part in parts if part)
        if is_joined or (all_single and re.search(r"([-/+>:._])\w++\1|^[A-Za-z]{6,}$", label)):
            reason = (
                f"{quote_name(label)} looks like several exons. Separate them with spaces; if it is one, see --columns"
            )
            raise ColumnsError(reason, exon_table.path, line)


def _read_long(rows: Iterator[Row], columns: Columns, exon_table: ExonTable, absent: str | None) -> None:
    get_fields = itemgetter(columns.gene, columns.transcript, columns.exons[0])
    rows_by_transcript: dict[tuple[str, str], tuple[list[str], list[int], list[float]]] = {}  # labels, lines and ranks
    last_gene = last_name = None
    label_cache: dict[str, str] = {}  # labels by raw cell text
    exon_table.is_long_format = True
    for line, cells in rows:
        gene, name, exon = get_fields(cells)
        if gene != last_gene or name != last_name:
            last_gene, last_name = gene, name
            key = exon_table.validate_name(gene, "gene", line), exon_table.validate_name(name, "transcript", line)
            labels, lines, ranks = rows_by_transcript.setdefault(key, ([], [], []))
            limits.check_limit(len(rows_by_transcript), limits.MAX_TRANSCRIPTS, "transcripts", exon_table.path, line)
            if not lines:
                exon_table.lines[key] = line
        if columns.presence is not None and not _is_present(cells[columns.presence], absent, exon_table.path, line):
            continue
        if exon not in label_cache and (exon in MISSING_VALUES or not normalise_name(exon)):
            raise InputError(f"this row of {describe_transcript(*key)} has no exon", exon_table.path, line)
        if (
            columns.variant is not None
            and (variant := normalise_name(cells[columns.variant]))
            and variant not in MISSING_VALUES
        ):
            exon = f"{exon}={variant}"
        labels.append(label_cache.get(exon) or label_cache.setdefault(exon, exon_table.parse_label(exon, line)))
        lines.append(line)
        if len(lines) > limits.MAX_EXONS:
            _reject_duplicates(
                [exon_table.exon_by_label[label] for label in labels], lines, key, "exon", exon_table.path
            )
        if columns.rank is not None:
            ranks.append(_parse_rank(cells[columns.rank], exon_table.path, line))

    for key, (labels, lines, ranks) in rows_by_transcript.items():
        if len(set(map(exon_table.exon_by_label.__getitem__, labels))) < len(labels):
            _reject_duplicates(
                [exon_table.exon_by_label[label] for label in labels], lines, key, "exon", exon_table.path
            )
        if ranks and not all(rank < next_rank for rank, next_rank in pairwise(ranks)):
            _reject_duplicates([f"{rank:.15g}" for rank in ranks], lines, key, "rank", exon_table.path)
            labels = [label for _, label in sorted(zip(ranks, labels, strict=True))]
        exon_table.add_transcript(*key, labels, exon_table.lines[key])


def _is_present(cell: str, absent: str | None, path: str | None, line: int) -> bool:
    if absent is not None:
        marker = normalise_marker(cell)
        if marker == normalise_marker(absent) or marker.isalpha():
            return marker != normalise_marker(absent) and PRESENCE_BY_MARKER.get(marker, True)
    if normalise_marker(cell) not in PRESENCE_BY_MARKER:
        raise ColumnsError(
            f"expected 1 or 0 for whether the exon is present, not {quote_name(cell)}. {COLUMNS_HINT}", path, line
        )
    return PRESENCE_BY_MARKER[normalise_marker(cell)]


def _parse_rank(cell: str, path: str | None, line: int) -> float:
    try:
        if math.isfinite(rank := float(cell)):
            return rank
    except ValueError:
        pass
    raise InputError(f"expected a number for the exon's rank, not {quote_name(cell)}", path, line)


def _reject_duplicates(
    values: list[str], lines: list[int], key: tuple[str, str], entity: str, path: str | None
) -> None:
    first_lines: dict[str, int] = {}
    for value, line in zip(values, lines, strict=True):
        if first_lines.setdefault(value, line) != line:
            reason = (
                f"{entity} {quote_name(value)} is twice in {describe_transcript(*key)}, "
                f"also on line {first_lines[value]}"
            )
            raise InputError(f"{reason}. If these are two transcripts, they need two names", path, line)
