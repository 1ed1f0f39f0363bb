"""A character matrix in NEXUS: one DATA or CHARACTERS block of digits, interleaved, transposed or plain.

A cell is a digit, `+`, the MISSING, GAP or MATCHCHAR symbol, or alternatives in {} or (). A gap counts as unknown.
"""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from splicewood.dollo.matrix import MAX_ROWS
from splicewood.dollo.matrix_table import RawMatrix
from splicewood.errors import InputError
from splicewood.io import nexus
from splicewood.io.files import InputFile
from splicewood.io.limits import check_limit
from splicewood.io.newick import unquote_token
from splicewood.io.raw_tree import make_error_at
from splicewood.text import format_count, normalise_name, quote_name

_CELL = re.compile(r"[{(][^})]*[})]|\S")
_UNSUPPORTED_FORMAT_KEYS = ("nolabels", "tokens", "equate")
_DEFAULT_FORMAT = {"items": "states", "statesformat": "statespresent"}
_IGNORED_COMMANDS = ("wtset", "charpartition")
_SET_COMMANDS = ("charset", "exset", "exclude", "include", "eliminate")
_SET_ITEM = re.compile(r"([0-9]{1,9}|\.)(?:-([0-9]{1,9}|\.)(?:\\([1-9][0-9]{0,8}))?)?")


def read_nexus(file: InputFile, raw: RawMatrix) -> None:
    """Parse the character matrix in `file` into `raw`. Raise InputError unless there is exactly one."""
    text, path, raw.is_taxon_major = file.text, file.path, True
    settings: dict[str, str] = {}
    taxa: list[str] = []
    matrices, set_commands = [], []
    for command in nexus.iterate_commands(text, path):
        tokens = (token for token, _ in nexus.iterate_tokens(text, path, command.start, command.end))
        if command.name == "taxlabels":
            taxa = list(map(unquote_token, tokens))
        elif command.name in _SET_COMMANDS:
            set_commands.append(command)
        elif command.name == "delete":
            raise make_error_at("DELETE is not supported; remove it, and prune the tree", path, text, command.start)
        elif command.name in _IGNORED_COMMANDS:
            raw.notes.append(f"The file's {command.name.upper()} is not used; a table can give counts and groups.")
        elif command.block not in ("data", "characters", "taxa"):
            continue
        elif command.name in ("dimensions", "format"):
            settings |= _parse_settings(list(tokens))
        elif command.name == "matrix":
            matrices.append(command)
        elif command.name == "charlabels":
            raw.ids = list(map(unquote_token, tokens))
        elif command.name == "charstatelabels":
            raw.ids = _parse_state_label_ids(list(tokens))
    if len(matrices) != 1:
        raise InputError(f"the file has {len(matrices) or 'no'} character matrices, and needs one", path)
    _validate_format(settings, path)

    transposed, dimensions = _is_enabled(settings, "transpose"), (settings.get("ntax", ""), settings.get("nchar", ""))
    row_count, column_count = (
        int(n) if n.isdecimal() and len(n) < 10 else 0 for n in dimensions[:: -1 if transposed else 1]
    )
    if not column_count or (transposed and len(taxa) != column_count):
        requirement = "TAXLABELS and NTAX, since it is transposed" if transposed else "its number of characters (NCHAR)"
        raise make_error_at(f"the matrix needs {requirement}", path, text, matrices[0].start)
    rows = _parse_rows(file, matrices[0], column_count, _is_enabled(settings, "interleave"))
    if not rows or row_count not in (0, len(rows)):
        raise make_error_at(
            f"the matrix has {len(rows):,} rows, not the {row_count:,} declared", path, text, matrices[0].start
        )
    symbol_aliases = {settings.get("missing", "?"): "?", settings.get("gap", "-"): "?"}
    symbol_aliases |= {symbol.upper(): "?" for symbol in symbol_aliases}
    first_row, has_gaps = next(iter(rows.values()))[1], False
    for name, (line, cells) in rows.items():
        if len(cells) != column_count:
            raise InputError(
                f"{quote_name(name)} has {len(cells):,} cells, not the {column_count:,} declared", path, line
            )
        if (match_symbol := settings.get("matchchar")) and match_symbol in cells:
            cells = [
                first_row_cell if cell == match_symbol else cell
                for first_row_cell, cell in zip(first_row, cells, strict=True)
            ]
        has_gaps = has_gaps or settings.get("gap", "-") in cells
        raw.add_cells(list(map(symbol_aliases.get, cells, cells, strict=True)), line)
    if has_gaps:
        raw.notes.append("Gaps are read as unknown cells, not as absences.")
    if transposed:
        raw.is_taxon_major, raw.ids, raw.lines = False, list(rows), [line for line, _ in rows.values()]
    for name in taxa if transposed else rows:
        raw.add_taxon(name, raw.lines[0] if transposed else rows[name][0])
    if raw.ids and not transposed:
        raw.ids = [name or str(n) for n, name in enumerate((raw.ids + [""] * column_count)[:column_count], 1)]
    is_excluded = _find_excluded_characters(file, set_commands, len(rows) if transposed else column_count, raw)
    if is_excluded.any():
        raw.counts = (~is_excluded).astype(int).tolist()
        raw.notes.append(f"The file excludes {format_count(int(is_excluded.sum()), 'character')}.")


def _find_excluded_characters(
    file: InputFile, commands: list[nexus.Command], character_count: int, raw: RawMatrix
) -> NDArray[np.bool_]:
    """Return the mask of the characters that EXCLUDE, INCLUDE, ELIMINATE and the default (starred) EXSET leave out."""
    is_excluded = np.zeros(character_count, bool)
    if all(command.name == "charset" for command in commands):
        return is_excluded
    slices_by_name = {name.lower(): [slice(index, index + 1)] for index, name in enumerate(raw.ids)}
    slices_by_name["all"] = [slice(None)]
    for command in commands:
        arguments = " ".join(
            token for token, _ in nexus.iterate_tokens(file.text, file.path, command.start, command.end)
        )
        definition, _, items = arguments.lower().rpartition("=")
        slices: list[slice] = []
        if re.search(r"\(.*vector", definition):
            slices = [slice(index, index + 1) for index, flag in enumerate("".join(items.split())) if flag == "1"]
            items = ""
        for item in re.findall(r"'[^']*'|[^\s,]+", re.sub(r" ?([-\\]) ?", r"\1", items)):
            if match := _SET_ITEM.fullmatch(item):
                first, last = (character_count if end == "." else int(end) for end in (match[1], match[2] or match[1]))
                item_slices = [slice(first - 1, last, int(match[3] or 1))] * (1 <= first <= last <= character_count)
            else:
                item_slices = slices_by_name.get(unquote_token(item), [])
            if not item_slices:
                reason = f"{quote_name(item)} in {command.name.upper()} is not a set or a range in 1-{character_count}"
                raise make_error_at(reason, file.path, file.text, command.start)
            slices += item_slices
            check_limit(len(slices), MAX_ROWS, "ranges in a set of characters", file.path)
        if command.name == "charset":
            slices_by_name[unquote_token(definition.partition("(")[0].strip("* "))] = slices
        elif command.name == "exset" and not definition.startswith("*"):
            raw.notes.append("An EXSET without * is not the file's default, so it is not applied.")
        else:
            for character_slice in slices:
                is_excluded[character_slice] = command.name != "include"
    return is_excluded


def _parse_settings(tokens: list[str]) -> dict[str, str]:
    """Parse `key=value` pairs and bare keys from `tokens`, in lower case."""
    tokens = ["", *(unquote_token(token).strip('"').lower() for token in tokens), "", ""]
    return {
        key: value if next_token == "=" else "yes"
        for previous_token, key, next_token, value in zip(tokens, tokens[1:], tokens[2:], tokens[3:], strict=False)
        if "=" not in (previous_token, key)
    }


def _is_enabled(settings: dict[str, str], key: str) -> bool:
    return settings.get(key, "no") != "no"


def _validate_format(settings: dict[str, str], path: str) -> None:
    if (datatype := settings.get("datatype", "standard")) not in ("standard", "binary", "restriction"):
        raise InputError(f"the DATATYPE is {quote_name(datatype)}; a Dollo matrix is STANDARD, with 0 for absent", path)
    for key, default in _DEFAULT_FORMAT.items():
        if settings.get(key, default).strip("()") != default:
            raise InputError(f"{key.upper()} must be {default.upper()}, got {quote_name(settings[key])}", path)
    for key in _UNSUPPORTED_FORMAT_KEYS:
        if _is_enabled(settings, key) or (key == "nolabels" and settings.get("labels") == "no"):
            raise InputError(f"a matrix with {key.upper()} in its FORMAT is not supported", path)


def _parse_state_label_ids(tokens: list[str]) -> list[str]:
    """Parse character ids from `1 name / states, 2 name, ...`, while the characters are numbered consecutively."""
    ids: list[str] = []
    for previous_token, number, name in zip([",", *tokens], tokens, [*tokens[1:], ","], strict=False):
        if previous_token == "," and number == str(len(ids) + 1):
            ids.append("" if name == "," else unquote_token(name) if name.startswith("'") else name.partition("/")[0])
    return ids


def _iterate_tokens_with_lines(file: InputFile, command: nexus.Command) -> Iterator[tuple[str, int]]:
    line, previous_offset = 1, 0
    for token, offset in nexus.iterate_tokens(file.text, file.path, command.start, command.end):
        line, previous_offset = line + file.text.count("\n", previous_offset, offset), offset
        yield token, line


def _parse_rows(
    file: InputFile, command: nexus.Command, column_count: int, interleaved: bool
) -> dict[str, tuple[int, list[str]]]:
    """Return the first line number and the cells of each row of `command`, by row name."""
    rows: dict[str, tuple[int, list[str]]] = {}
    name, name_line, pending_text = None, 0, ""
    for token, line in _iterate_tokens_with_lines(file, command):
        row_ended = line != name_line if interleaved else name is None or len(rows[name][1]) >= column_count
        if row_ended and not pending_text:
            if line == name_line and name is not None and not any(map(str.isalpha, token)):
                raise InputError(
                    f"{quote_name(name)} has more than the {column_count:,} cells declared", file.path, line
                )
            name, name_line = normalise_name(unquote_token(token)), line
            if name in rows and not interleaved:
                raise InputError(f"{quote_name(name)} occurs twice, and the FORMAT is not INTERLEAVE", file.path, line)
            rows.setdefault(name, (line, []))
            continue
        assert name is not None
        first_line, cells = rows[name]
        if line != name_line and not pending_text and any(map(str.isalpha, token)):
            reason = f"{quote_name(name)} has {len(cells):,} cells, not the {column_count:,} declared"
            raise InputError(reason, file.path, first_line)
        pending_text += " " + token
        if max(pending_text.rfind("{"), pending_text.rfind("(")) <= max(
            pending_text.rfind("}"), pending_text.rfind(")")
        ):
            cells += _CELL.findall(pending_text)
            pending_text = ""
        elif line != name_line and len(pending_text) > 10 * column_count + 1000:
            break
    if pending_text:
        raise InputError("a { or ( in this row is not closed", file.path, name_line)
    return rows
