"""The matrix shape: one column per exon, whose cells hold a presence marker or a variant name."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import compress
from operator import itemgetter

from splicewood.errors import AbsenceChoiceError, ColumnsError, InputError
from splicewood.io import limits
from splicewood.io.cells import Row
from splicewood.io.exon_table import ExonTable
from splicewood.io.options import Columns
from splicewood.text import fold_name, format_names, normalise_name, quote_name

_ABSENCE_MARKERS = {"", "0", "false", "no", "absent"}
PRESENCE_BY_MARKER = dict.fromkeys(_ABSENCE_MARKERS, False) | dict.fromkeys(("1", "true", "yes", "present"), True)
_FORMATTED_DIGIT = re.compile(r"([01])(?:[.,]0+)?(?:e[-+]0+)?")
# (presence, absence). These only spare the user an option: any other pair of words is an error, never a misread.
_MARKER_PAIRS = [
    pair.split("/")
    for pairs in (
        "x/ ✓/ y/n t/f +/- p/a included/skipped included/excluded inclusion/exclusion inclusion/skipping",
        "wahr/falsch vrai/faux verdadero/falso vero/falso verdadeiro/falso waar/onwaar ja/nein oui/non",
    )
    for pair in pairs.split()
]
_KIND_BY_MARKER = {
    marker: kind for kind in (("1", "0"), ("true", "false"), ("yes", "no"), ("present", "absent")) for marker in kind
}
_AMBIGUOUS_MARKER = re.compile(r"n/?a|nan|null|none|inf|\W+|[-+]?\d*[.,]\d+|-1|\d+%|[01](?:[.?*]| .*)|.* [01]")
_MAX_NUMERIC_VARIANTS = 3  # of two digits or more


def normalise_marker(cell: str) -> str:
    """Return the presence marker in `cell` without spreadsheet formatting: `1.0` becomes `1`, `TRUE` becomes `true`."""
    marker = unicodedata.normalize("NFKC", normalise_name(cell)).casefold()
    digit = _FORMATTED_DIGIT.fullmatch(marker)
    return digit[1] if digit else marker


def read_matrix(
    rows: Iterator[Row],
    columns: Columns,
    header: list[str],
    exon_table: ExonTable,
    is_detected: bool,
    absent: str | None,
) -> None:
    """Add the transcripts in `rows` to `exon_table`. If `is_detected`, reject columns that resemble annotations."""
    header = header + [""] * (max(columns.exons) + 1 - len(header))
    exon_names = [exon_table.parse_label(header[column], columns.header_line) for column in columns.exons]
    for name, count in Counter(exon_names).items():
        if count > 1:
            raise InputError(f"exon {quote_name(name)} heads two columns", exon_table.path, columns.header_line)

    # A marker's meaning depends on all other markers, so the first pass stores an ID for each (exon, marker).
    get_markers = itemgetter(*columns.exons, columns.gene)  # the extra index makes it always return a tuple
    id_by_cell: dict[tuple[str, str], int] = {}
    first_lines: list[int] = []
    nonzero_columns = list(range(len(exon_names)))
    entries = []
    has_empty_cells = False
    for line, cells in rows:
        markers = get_markers(cells)
        nonzero_cells = compress(
            zip(exon_names, markers, strict=False), [marker != "0" and marker != "" for marker in markers]
        )
        cell_ids = [id_by_cell.setdefault(cell, len(id_by_cell)) for cell in nonzero_cells]
        has_empty_cells = has_empty_cells or "" in markers
        if nonzero_columns:
            nonzero_columns = [index for index in nonzero_columns if markers[index] != "0"]
        first_lines += [line] * (len(id_by_cell) - len(first_lines))
        entries.append((line, cells[columns.gene], cells[columns.transcript], cell_ids))
        limits.check_limit(len(entries), limits.MAX_TRANSCRIPTS, "transcripts", exon_table.path, line)

    distinct_cells = [
        (name, normalise_name(marker), line) for (name, marker), line in zip(id_by_cell, first_lines, strict=True)
    ]
    nonzero_exons = {exon_names[index] for index in nonzero_columns}
    markers_by_exon = {exon: set() if exon in nonzero_exons else {"0"} for exon in exon_names}
    for exon, cell, _ in distinct_cells:
        markers_by_exon[exon] |= {normalise_marker(cell)} - {""}
    if is_detected:
        _reject_mixed_kinds(markers_by_exon, exon_table.path, columns.header_line)
    presence_by_marker = _choose_markers(markers_by_exon, absent, exon_table)
    labels = _resolve_labels(distinct_cells, presence_by_marker, exon_table.path)
    if is_detected:
        _reject_annotations(distinct_cells, labels, nonzero_exons, exon_table.path)
    if absent is None or not any(normalise_marker(absent) in {"0", *markers} for markers in markers_by_exon.values()):
        _reject_unknown_absence(distinct_cells, markers_by_exon, presence_by_marker, has_empty_cells, exon_table.path)
    unnumbered_exons = [exon for exon in exon_names if not _is_numbered(exon)]
    if is_detected and 0 < 2 * len(unnumbered_exons) < len(exon_names):
        exon_table.notes.append(
            f"Columns read as exons, though not numbered like the others: {format_names(unnumbered_exons)}."
        )
    for line, gene, name, cell_ids in entries:
        exon_table.add_transcript(gene, name, filter(None, map(labels.__getitem__, cell_ids)), line)


def _reject_mixed_kinds(markers_by_exon: dict[str, set[str]], path: str | None, line: int) -> None:
    """Raise `ColumnsError` if some columns mark presence in another notation than the rest, as flags do."""
    kinds_by_exon = {
        exon: {_KIND_BY_MARKER[marker] for marker in markers if marker in _KIND_BY_MARKER}
        for exon, markers in markers_by_exon.items()
    }
    for main_kind, _ in Counter(kind for kinds in kinds_by_exon.values() for kind in sorted(kinds)).most_common(1):
        if other_exons := [exon for exon, kinds in kinds_by_exon.items() if kinds and main_kind not in kinds]:
            main_exons = [exon for exon, kinds in kinds_by_exon.items() if main_kind in kinds]
            reason = (
                f"the cells of {format_names(other_exons)} ({'/'.join(min(kinds_by_exon[other_exons[0]]))}) are of "
                f"another kind than those of {format_names(main_exons)} ({'/'.join(main_kind)}). "
                "Remove the columns that are not exons, or specify the exon columns (--columns)"
            )
            raise ColumnsError(reason, path, line)


def _choose_markers(markers_by_exon: dict[str, set[str]], absent: str | None, exon_table: ExonTable) -> dict[str, bool]:
    """Return whether each marker that is not a variant means presence."""
    markers = set[str]().union(*markers_by_exon.values())
    words = markers - _ABSENCE_MARKERS
    if absent is not None:
        other_words = words - {absent := normalise_marker(absent)}
        is_presence = len(other_words) == 1 and not _AMBIGUOUS_MARKER.fullmatch(min(other_words).strip("+✓✔"))
        return PRESENCE_BY_MARKER | dict.fromkeys(other_words if is_presence else (), True) | {absent: False}
    for presence, absence in _MARKER_PAIRS:
        # Beside a 0, or without its counterpart, a letter such as `a` is a variant.
        is_variant = presence == "p" and ("0" in markers or presence not in words)
        if words and words <= {presence, absence} and not is_variant:
            if presence.isalpha() and absence in words:
                exon_table.notes.append(
                    f"{quote_name(absence)} was read as absence, and {quote_name(presence)} as presence."
                )
            return PRESENCE_BY_MARKER | {presence: True, absence: False}
    return PRESENCE_BY_MARKER


def _reject_unknown_absence(
    cells: list[tuple[str, str, int]],
    markers_by_exon: dict[str, set[str]],
    presence_by_marker: dict[str, bool],
    has_empty_cells: bool,
    path: str | None,
) -> None:
    """Raise `AbsenceChoiceError` if a word that would be read as a variant is distributed like an absence marker."""
    column_counts = Counter(marker for markers in markers_by_exon.values() for marker in markers)
    words = column_counts.keys() - presence_by_marker.keys()
    known_markers = column_counts.keys() - words
    word_columns = [markers for markers in markers_by_exon.values() if markers and markers <= words]
    fills_matrix = (
        2 * len(word_columns) > len(markers_by_exon)
        and len(set[str]().union(*word_columns)) == 2
        and any(len(markers) == 2 for markers in word_columns)
    )
    has_absence = has_empty_cells or not all(map(presence_by_marker.__getitem__, known_markers))
    # Variants belong to one exon, whereas a marker recurs across exons.
    has_recurring_word = any(column_counts[word] > 1 for word in words) or (words and known_markers - {"1"})
    has_variants = "1" in known_markers and len(words) > 1
    if fills_matrix or (has_recurring_word and len(column_counts) > 1 and not has_absence and not has_variants):
        spellings = {normalise_marker(cell): cell for _, cell, _ in reversed(cells) if cell}
        choices = tuple(spellings[marker] for marker, _ in column_counts.most_common(20) if marker in spellings)
        reason = (
            f"the matrix is written in {format_names(sorted(choices))}, and which means absence is unclear. "
            "Name it with --absent WORD, or give --absent 0 if the words are variants"
        )
        raise AbsenceChoiceError(reason, path, cells[0][2], tuple(sorted(choices)))


def _resolve_labels(
    cells: list[tuple[str, str, int]], presence_by_marker: dict[str, bool], path: str | None
) -> list[str]:
    """Return the exon label for each (exon, marker, line) of `cells`; "" if the exon is absent."""
    labels = []
    for exon, cell, line in cells:
        marker = normalise_marker(cell)
        if marker in presence_by_marker:
            labels.append(exon if presence_by_marker[marker] else "")
        elif _AMBIGUOUS_MARKER.fullmatch(marker):
            reason = (
                f"what {quote_name(cell)} means for exon {quote_name(exon)} is unclear: write 0, 1 or a variant's name"
            )
            hint = "If the column is not an exon, remove it (or see --columns); if this is absence, see --absent"
            raise AbsenceChoiceError(f"{reason}. {hint}", path, line, (cell,))
        else:
            labels.append(f"{exon}={cell}")
    return labels


def _reject_annotations(
    cells: list[tuple[str, str, int]], labels: list[str], nonzero_exons: set[str], path: str | None
) -> None:
    """Raise `ColumnsError` for a column of comments or counts, which would parse as an exon with many variants."""
    marked_exons, variants = set(), defaultdict(list)
    for (exon, marker, line), label in zip(cells, labels, strict=True):
        if label in (exon, "") and marker:
            marked_exons.add(exon)
        elif label:
            variants[exon].append((marker, line))
    exons_are_numbered = all(map(_is_numbered, marked_exons))
    for exon, occurrences in variants.items():
        markers = [marker for marker, _ in occurrences]
        is_textual = any(" " in marker for marker in markers) or (exons_are_numbered and not _is_numbered(exon))
        is_numeric = sum(marker.isdecimal() and len(marker) > 1 for marker in markers) > _MAX_NUMERIC_VARIANTS
        if is_numeric or (is_textual and exon in nonzero_exons and exon not in marked_exons):
            reason = (
                f"column {quote_name(exon)} may not be an exon: it has {format_names(markers, 3)} "
                "where 0, 1 or a variant's "
                "name is expected. Remove it, or specify the exon columns (--columns)"
            )
            raise ColumnsError(reason, path, occurrences[0][1])


def _is_numbered(exon: str) -> bool:
    return len(fold_name(exon)) < 3 or any(map(str.isdigit, exon))
