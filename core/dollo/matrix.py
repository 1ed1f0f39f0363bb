"""A character matrix, and the conversion of cell text to its symbols."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from splicewood.errors import InputError
from splicewood.family import Source
from splicewood.pyx.dollo_branches import STATE_LIMIT
from splicewood.text import normalise_name, quote_name

MAX_ROWS = 5_000_000
MAX_CELLS = 200_000_000
MAX_COUNT = 10**12
MAX_GROUPS = 200
MAX_SYMBOLS = 255


def make_default_symbols(state_count: int) -> tuple[str, ...]:
    """Return the symbols for `state_count` live states, indexed by state, followed by the unknown symbol."""
    return (*map(str, range(state_count + 1)), "?")


def build_allowed_states(symbols: Sequence[str], state_count: int) -> NDArray[np.bool_]:
    """Return a (symbols, 1 + state_count) mask: whether each symbol allows absence, and each live state."""
    allowed = np.zeros((len(symbols), state_count + 1), bool)
    for row, symbol in zip(allowed, symbols, strict=True):
        for part in symbol.split("/"):
            row[slice(None) if part == "?" else slice(1, None) if part == "+" else int(part)] = True
    return allowed


def find_distinct_rows(cells: NDArray[np.uint8]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the first row index of each distinct pattern in `cells`, sorted by pattern, and each row's pattern."""
    keys = np.ascontiguousarray(cells).view(f"V{cells.shape[1]}").ravel()
    _, first_rows, pattern_indices = np.unique(keys, return_index=True, return_inverse=True)
    return first_rows, pattern_indices


@dataclass(frozen=True, eq=False)
class Matrix:
    """One row for each character, or for `count` characters of one pattern.

    A symbol is `0` (absent), a live state's number, `+` (live), `?` (unknown), or alternatives such as `1/3`.
    """

    taxa: tuple[str, ...]
    symbols: tuple[str, ...]
    cells: NDArray[np.uint8]  # (rows, taxa), indices into `symbols`
    counts: NDArray[np.int64]
    ids: tuple[str, ...] = ()  # empty if the rows have no names
    groups: tuple[str, ...] = ()  # one for each row, or empty
    lines: tuple[int, ...] = field(default=(), repr=False)  # where each row was read, if on one line
    source: Source | None = None

    @cached_property
    def named_states(self) -> frozenset[int]:
        """The live states that the symbols name."""
        return frozenset(int(part) for symbol in self.symbols for part in symbol.split("/") if part.isdigit()) - {0}

    @property
    def states(self) -> int:
        """The highest live state that the symbols name."""
        return max(self.named_states, default=1)

    @property
    def characters(self) -> int:
        """The sum of the counts."""
        return int(self.counts.sum())

    @cached_property
    def group_names(self) -> tuple[str, ...]:
        """The group names, in order of first occurrence."""
        return tuple(dict.fromkeys(self.groups))

    def find_group_rows(self, group: str) -> NDArray[np.intp]:
        """Return the row indices of `group`."""
        return np.flatnonzero([name == group for name in self.groups])

    def select_rows(self, rows: NDArray[np.intp]) -> Matrix:
        """Return a matrix of the given `rows`, with the same symbols and therefore the same number of states."""
        row_indices = rows.tolist()
        return replace(
            self,
            cells=self.cells[rows],
            counts=self.counts[rows],
            ids=tuple(map(self.get_row_name, row_indices)),
            groups=self.groups and tuple(self.groups[row] for row in row_indices),
            lines=self.lines and tuple(self.lines[row] for row in row_indices),
        )

    def select_taxa(self, columns: Sequence[int]) -> Matrix:
        """Return a matrix of the taxa in `columns`, without the symbols, and so the states, that only others use."""
        cells = self.cells[:, columns]
        is_used = np.zeros(len(self.symbols), bool)
        is_used[cells] = True
        return replace(
            self,
            taxa=tuple(self.taxa[column] for column in columns),
            symbols=tuple(compress(self.symbols, is_used)),
            cells=(is_used.cumsum() - 1).astype(np.uint8)[cells],
        )

    def get_row_name(self, row: int) -> str:
        """Return the id of `row`, or its 1-based number if the rows have no ids."""
        return self.ids[row] if self.ids else str(row + 1)

    def make_error(self, reason: str, row: int | None = None) -> InputError:
        """Return an InputError with `reason`, located at the source file and at the line of `row`."""
        line = self.lines[row] if self.lines and row is not None else None
        return InputError(reason, self.source.path if self.source else None, line)


_SYMBOL_BY_KEYWORD = {
    **dict.fromkeys(("0", "false", "no", "absent"), "0"),
    **dict.fromkeys(("true", "yes", "present"), "+"),
    **dict.fromkeys(("?", "na", "n/a", "#n/a", "nan", "null"), "?"),
    "+": "+",
}
_NUMBER = re.compile(r"(?:0|[1-9][0-9]{0,12})(?:[.,]0+)?|[0-9](?:\.[0-9]{1,30})?e\+?[0-9]{1,2}", re.IGNORECASE)
_STATE_SET = re.compile(r"[{(]([0-9 ,]+)[})]|([0-9]+(?: ?[/|&] ?[0-9]+)+)")


class InvalidCellError(Exception):
    """Cell text that is not a valid symbol. The caller adds the line and column."""

    def __init__(self, text: str, reason: str = ""):
        self.text = text
        problem = f"{quote_name(text)} is not a cell of a matrix" if text.strip() else "a cell is empty"
        self.reason = reason or f"{problem}: write 0 for absent, a live state from 1, + for live, ? for unknown, or 1/2"
        if not reason and (text.strip().isalpha() or text.strip() == "-"):
            self.reason += ". If the matrix is written in two words, name the one for absence (--absent WORD)"


def parse_integer(text: str) -> int | None:
    """Parse an integer such as 2, 2.0 or 2e+00, or return None. Leading zeros are invalid: 0011 may be four cells."""
    number = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else 0.5
    return int(number) if number.is_integer() else None


def parse_symbol(text: str) -> str | None:
    """Return the canonical symbol for `text`, or None if it is not a valid cell."""
    text = normalise_name(text).lower().removeprefix("'")
    if text in _SYMBOL_BY_KEYWORD:
        return _SYMBOL_BY_KEYWORD[text]
    if (state := parse_integer(text)) is not None:
        states = {state}
    elif set_match := _STATE_SET.fullmatch(text):
        set_text = (set_match[1] or set_match[2]).strip()
        states = set(map(int, set_text if set_text.isdigit() else re.findall("[0-9]{1,3}", set_text)))
    else:
        return None
    return "/".join(map(str, sorted(states))) if states and max(states) <= STATE_LIMIT else None


class SymbolTable(dict[str, int]):
    """Maps cell text to its index in `symbols`. A lookup of new text parses and caches it."""

    def __init__(self, counts: bool = False, absent: str | None = None) -> None:
        self.symbols: list[str] = []
        self.counts = counts
        self._absent_word = absent and normalise_name(absent).casefold()
        self._present_word: str | None = None

    def parse_cell(self, text: str) -> str | None:
        """Return the symbol for `text` under `counts` and `absent`, or None. The word for presence is not known yet."""
        word = normalise_name(text).casefold()
        if word == self._absent_word:
            return "0"
        if self.counts and (number := parse_integer(word)) is not None:
            return "1" if number else "0"
        symbol = parse_symbol(text)
        return symbol if not self.counts or symbol in ("0", "+", "?") else None

    def _parse_other_word(self, text: str) -> str:
        word = normalise_name(text).casefold()
        if parse_integer(word) is not None:
            reason = f"{quote_name(text)} is not a cell of a matrix: live states end at {STATE_LIMIT}"
            raise InvalidCellError(text, f"{reason}. If the cells are copy numbers, give --counts")
        if self._absent_word is None or not word or word != (self._present_word or word):
            raise InvalidCellError(text)
        self._present_word = word
        return "+"

    def __missing__(self, text: str) -> int:
        symbol = self.parse_cell(text) or self._parse_other_word(text)
        if symbol not in self.symbols:
            if len(self.symbols) == MAX_SYMBOLS:
                raise InvalidCellError(text, f"the matrix exceeds the limit of {MAX_SYMBOLS} distinct symbols")
            self.symbols.append(symbol)
        self[text] = self.symbols.index(symbol)
        return self[text]
