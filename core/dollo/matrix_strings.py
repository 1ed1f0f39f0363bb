"""A character matrix with one string of single-character cells per taxon: MALIN, PHYLIP or FASTA."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, islice

from splicewood.dollo.matrix import MAX_CELLS, MAX_ROWS
from splicewood.dollo.matrix_table import RawMatrix
from splicewood.errors import InputError
from splicewood.io import limits
from splicewood.io.files import InputFile
from splicewood.io.newick import unquote_token
from splicewood.text import normalise_name, quote_name

type Line = tuple[int, str]  # (1-based line number, stripped text)
type Segment = tuple[int, str, str]  # (line number, taxon, cells)

_CELLS = re.compile(r"[0-9?*+\-\s]++")
_NAMED_STRING = re.compile(r"""([^\t,;]{1,1000}?)[\s,;]++["']?([0-9?*+\-]{2,}+)"?[\s,;]*+""")
_PHYLIP_HEADER = re.compile(r"([0-9]{1,9})\s++([0-9]{1,9})(?:\s++[IS])?")
_PHYLIP_NAME_WIDTH = 10
_UNKNOWN_SYMBOLS = str.maketrans("*-", "??")
_MAX_TITLE_LINES = 10


def read_strings(file: InputFile, raw: RawMatrix, is_leaf: Callable[[str], bool]) -> bool:
    """Parse `file` into `raw` and return True, or return False if it has another layout."""
    lines = _iterate_lines(file)
    head = list(islice(lines, _MAX_TITLE_LINES))
    if len(head) < 2:
        return False
    header = _PHYLIP_HEADER.fullmatch(head[0][1])
    if head[0][1].startswith(">") and _CELLS.fullmatch(head[1][1]):
        segments = _iterate_fasta_segments(chain(head, lines))
    elif header and not is_leaf(header[2]) and re.search(r"[0-9?*+\-]{2}\S*$|\s[0-9?*+\-]{2}", head[1][1]):
        segments = _iterate_phylip_segments(chain(head[1:], lines), int(header[1]), is_leaf)
    else:
        header, matches = None, [_NAMED_STRING.fullmatch(text) for _, text in head]
        if not any(match and is_leaf(unquote_token(match[1])) for match in matches):
            return False
        segments = _iterate_named_segments(chain(head[[*map(bool, matches)].index(True) :], lines), raw)

    strings: dict[str, list[str]] = {}
    cell_count = 0
    for line, name, cells in segments:
        if name not in strings or not (header or (cells and head[0][1].startswith(">"))):
            raw.add_taxon(name, line)
        strings.setdefault(name, []).append("".join(cells.split()))
        cell_count += len(strings[name][-1])
        limits.check_limit(cell_count, MAX_CELLS, "cells", raw.path, line)
        limits.check_limit(len(strings), limits.MAX_TREE_NODES, "taxa", raw.path, line)
    if header and len(strings) != int(header[1]):
        raise InputError(f"the matrix has {len(strings):,} taxa, not the {int(header[1]):,} declared", raw.path)
    expected_length = int(header[2]) if header else sum(map(len, next(iter(strings.values()))))
    limits.check_limit(expected_length, MAX_ROWS, "rows of characters", raw.path)
    raw.is_taxon_major, has_gaps = True, False
    for name, parts in strings.items():
        if len(cells := "".join(parts)) != expected_length:
            reason = f"{quote_name(name)} has {len(cells):,} cells, but {expected_length:,} are expected"
            raise InputError(reason, raw.path, raw.taxa[name])
        has_gaps = has_gaps or "-" in cells
        raw.add_cells(cells.translate(_UNKNOWN_SYMBOLS), raw.taxa[name])
    if has_gaps:
        raw.notes.append("Gaps are read as unknown cells, not as absences.")
    return True


def _iterate_lines(file: InputFile) -> Iterator[Line]:
    for line, text in enumerate(file.iterate_lines(), 1):
        if (text := normalise_name(text)).strip(" \t,;") and not text.startswith("#"):
            yield line, text


def _iterate_fasta_segments(lines: Iterator[Line]) -> Iterator[Segment]:
    name = ""
    for line, text in lines:
        if text.startswith(">"):
            name, text = normalise_name(text[1:]), ""
        yield line, name, text


def _iterate_named_segments(lines: Iterator[Line], raw: RawMatrix) -> Iterator[Segment]:
    for line, text in lines:
        if not (match := _NAMED_STRING.fullmatch(text)):
            raise InputError(f"expected a taxon and a string of digits, got {quote_name(text)}", raw.path, line)
        yield line, unquote_token(match[1]), match[2]


def _iterate_phylip_segments(
    lines: Iterator[Line], taxon_count: int, is_leaf: Callable[[str], bool]
) -> Iterator[Segment]:
    """Yield the segments of strict or relaxed PHYLIP, which is sequential or interleaved."""
    names: list[str] = []
    is_sequential, continuation_count = False, 0
    for line, text in lines:
        name, cells = [*text.split(None, 1), ""][:2]
        if not is_leaf(name) and is_leaf(text[:_PHYLIP_NAME_WIDTH]):
            name, cells = text[:_PHYLIP_NAME_WIDTH].strip(), text[_PHYLIP_NAME_WIDTH:]
        if names and _CELLS.fullmatch(text) and not is_leaf(name):
            is_sequential = is_sequential or len(names) < taxon_count
            name, cells = names[-1 if is_sequential else continuation_count % len(names)], text
            continuation_count += 1
        elif len(names) < taxon_count:
            names.append(name)
        yield line, name, cells
