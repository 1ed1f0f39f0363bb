"""Normalisation, sorting and message formatting of user-supplied names."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

_ZERO_WIDTH_CHARACTERS = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"))
_NEEDS_ESCAPE = re.compile(r"'*+[=+\-@#\t\r]")


def escape_cell(text: str) -> str:
    """Prefix an apostrophe if `text` would be read as a formula, as a comment, or as already escaped."""
    return "'" + text if _NEEDS_ESCAPE.match(text) else text


def unescape_cell(text: str) -> str:
    """Invert `escape_cell`. Any other leading apostrophe, as in `'x`, is part of the name."""
    return text[1:] if text.startswith("'") and _NEEDS_ESCAPE.match(text) else text


def normalise_name(name: str) -> str:
    """Return `name` in NFC form, without zero-width characters, no-break spaces or surrounding whitespace."""
    if name.isascii():
        return name.strip()
    return unicodedata.normalize("NFC", name.translate(_ZERO_WIDTH_CHARACTERS).replace("\xa0", " ")).strip()


@lru_cache(4096)  # headings and exon names recur across families
def fold_name(name: str) -> str:
    """Return the case-folded letters and digits of `name`, so that `Gene ID` equals `gene_id`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def split_label(label: str) -> tuple[str, str]:
    """Split `label`, such as `e5=long`, into exon and variant. A leading `=` is a valid PhyloSofS exon name."""
    exon, _, variant = label[1:].partition("=")
    return label[:1] + exon, variant


@lru_cache(4096)
def make_natural_key(name: str) -> tuple[str, str]:
    """Return the natural sort key of `name`, which orders e2 before e10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name), name


def escape_control_characters(text: str) -> str:
    """Return `text` with non-printable characters escaped, which prevents terminal escape injection."""
    return text if text.isprintable() else "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def quote_name(name: str) -> str:
    """Return `name` quoted, escaped and truncated to 80 characters, for use in a message."""
    return f"'{escape_control_characters(name[:80])}{'...' if len(name) > 80 else ''}'"


def format_items(items: Sequence[str], max_count: int = 6) -> str:
    """Join the first `max_count` of `items`, followed by the number of omitted items."""
    suffix = f" and {len(items) - max_count:,} more" if len(items) > max_count else ""
    return ", ".join(items[:max_count]) + suffix


def format_names(names: Sequence[str], max_count: int = 6) -> str:
    """Join the first `max_count` of `names` in quotes, followed by the number of omitted names."""
    return format_items([*map(quote_name, names[:max_count]), *names[max_count:]], max_count)


def format_count(count: int, singular: str, plural: str | None = None) -> str:
    """Return `count` with the singular or plural noun: `1 gene`, `2,000 genes`."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def simplify_number(number: float) -> float:
    """Return `number` as an int if it is integral, so that 5.0 is formatted as 5."""
    return int(number) if float(number).is_integer() else float(number)
