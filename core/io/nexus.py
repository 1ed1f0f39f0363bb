"""The subset of NEXUS that defines trees (Maddison, Swofford and Maddison 1997).

    file    = "#NEXUS" {"begin" block ";" {command ";"} "end" ";"}
    command = "taxlabels" name {name}
            | "title" name | "link" "taxa" "=" name
            | "matrix" {name cells}, whose rows number the taxa if no "taxlabels" do
            | "translate" key name {"," key name}
            | ("tree" | "utree") ["*"] name "=" newick
            | anything else, which is skipped

Keywords are case-insensitive, and [comments] may occur anywhere.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from splicewood.io import limits
from splicewood.io.newick import QUOTED_NAME_PATTERN, TreeSpan, find_comment_end, split_statements, unquote_token
from splicewood.io.raw_tree import make_error_at
from splicewood.text import quote_name

_SIGNATURE = re.compile(r"\s*+#NEXUS(?:(?!begin\s+\w+\s*[;\[])[^\n\[]){0,1000}+", re.IGNORECASE)  # and any title
_BLOCK_START = re.compile(r"^[ \t]*+(begin\s++\w++\s*+)\Z", re.IGNORECASE | re.MULTILINE)
_TOKEN = re.compile(rf"\[|{QUOTED_NAME_PATTERN}|[=,]|[^\s=,\[]++")
_NUMBERED_LEAF = re.compile(r"[(,]\s*+[0-9]++\s*+[,:)\[]")
_LIST_COMMANDS = ("taxlabels", "translate", "dimensions", "format")  # at most a key, a name and a comma for each leaf


class Command(NamedTuple):
    """A NEXUS command. `block` and `name` are lower case; `start` and `end` delimit its arguments."""

    block: str
    name: str
    start: int
    end: int


def is_nexus(text: str) -> bool:
    """Return whether `text` starts with the NEXUS signature."""
    return bool(_SIGNATURE.match(text))


def iterate_tokens(text: str, path: str | None, start: int, end: int) -> Iterator[tuple[str, int]]:
    """Yield (token, offset), skipping comments. A quoted name keeps its quotes; `=` and `,` are tokens."""
    while match := _TOKEN.search(text, start, end):
        if match[0] == "[":
            start = find_comment_end(text, match.start(), path)
        else:
            start = match.end()
            yield match[0], match.start()


def iterate_commands(text: str, path: str | None) -> Iterator[Command]:
    """Yield the commands of all blocks in `text`, including `begin`."""
    block, signature = "", _SIGNATURE.match(text)
    command_count = 0
    for start, end in split_statements(text, path, signature.end() if signature else 0):
        if not block and (block_start := _BLOCK_START.search(text, start, end)):
            start = block_start.start(1)  # skips free text between blocks
        tokens = iterate_tokens(text, path, start, end)
        word, offset = next(tokens, ("", 0))
        name = word.lower()
        command_count += name not in ("tree", "utree")
        limits.check_limit(command_count, limits.MAX_NEXUS_COMMANDS, "NEXUS commands other than trees", path)
        if name in _LIST_COMMANDS and end - start > (max_words := 3 * limits.MAX_TREE_NODES):
            word_count = sum(1 for _ in islice(_TOKEN.finditer(text, start, end), max_words + 1))
            limits.check_limit(word_count, max_words, f"words in {name.upper()}", path)
        if name == "begin":
            block = next(tokens, ("", 0))[0].lower()
        if name in ("end", "endblock"):
            block = ""
        elif name:
            yield Command(block, name, offset + len(word), end)


def find_nexus_trees(text: str, path: str | None) -> Iterator[TreeSpan]:
    """Yield the span of each tree in `text`, with its translation table."""
    labels_by_title: dict[str, list[str]] = {}
    labels: list[str] = []
    title, data_settings = "", ""
    matrix: tuple[Command, str] | None = None
    translation: dict[str, str] | None = None
    for command in iterate_commands(text, path):
        tokens = iterate_tokens(text, path, command.start, command.end)
        if command.name == "begin":
            title, translation = "", None
        elif command.name == "title":
            title = unquote_token(next(tokens, ("", 0))[0]).casefold()
        elif command.name == "taxlabels":
            labels = labels_by_title[title or str(command.start)] = [unquote_token(token) for token, _ in tokens]
        elif command.name in ("dimensions", "format") and command.block == "data":
            data_settings += " " + " ".join(token.lower() for token, _ in islice(tokens, 100))
        elif command.name == "matrix" and command.block == "data":
            matrix, data_settings = (command, data_settings), ""
        elif command.name == "link" and command.block == "trees" and translation is None:
            words = [unquote_token(token).casefold() for token, _ in islice(tokens, 100)]
            for linked_title in words[words.index("taxa") + 2 :][:1] if "taxa" in words else ():
                if linked_title not in labels_by_title and len(labels_by_title) > 1:
                    reason = f"no TAXA block has the title {quote_name(linked_title)}"
                    raise make_error_at(reason, path, text, command.start)
                translation = _number_taxa(labels_by_title.get(linked_title, labels))
        elif command.name == "translate":
            translation = _parse_translation(text, path, tokens)
        elif command.name in ("tree", "utree"):
            if translation is None:
                if any(other_labels != labels for other_labels in labels_by_title.values()) and _NUMBERED_LEAF.search(
                    text, command.start, command.end
                ):
                    reason = "the tree numbers its leaves, and several TAXA blocks differ: add LINK TAXA = TITLE"
                    raise make_error_at(reason, path, text, command.start)
                labels = labels or (_find_row_names(text, path, *matrix) if matrix else [])
                translation = _number_taxa(labels)
            equals_offset = next(
                (offset for token, offset in islice(tokens, limits.MAX_NAME_LENGTH) if token == "="), None
            )
            if equals_offset is None:
                raise make_error_at("expected 'tree NAME = (...);', but there is no '='", path, text, command.start)
            name = " ".join(
                unquote_token(token) for token, _ in iterate_tokens(text, path, command.start, equals_offset)
            ).lstrip("* ")
            yield TreeSpan(name, equals_offset + 1, command.end, translation, is_unrooted=command.name == "utree")


def _number_taxa(labels: list[str]) -> dict[str, str]:
    """Return the label for each 1-based taxon number. A label that is itself a number takes precedence."""
    return {str(number): label for number, label in enumerate(labels, 1)} | {label: label for label in labels}


def _find_row_names(text: str, path: str | None, matrix: Command, settings: str) -> list[str]:
    """Return the taxa of a DATA block's `matrix` in order, or none if they contradict its `settings`."""
    sizes = dict(re.findall(r"\b(ntax|nchar) = ([0-9]{1,9})\b", settings))
    if len(sizes) < 2:
        return []
    is_interleaved = re.search(r"\binterleave\b(?! = no)", settings)
    has_token_cells = re.search(r"\b(?:continuous|tokens)\b", settings)
    names: list[str] = []
    remaining_count, previous_offset, is_in_set = 0, matrix.start, False
    for token, offset in iterate_tokens(text, path, matrix.start, matrix.end):
        if not names or (text.find("\n", previous_offset, offset) >= 0 if is_interleaved else remaining_count <= 0):
            names.append(unquote_token(token))
            limits.check_limit(len(names), limits.MAX_TREE_NODES, "taxa", path)
            if len(names) == int(sizes["ntax"]):
                return names
            remaining_count = int(sizes["nchar"])
        else:
            # A set of states in brackets is one cell, which is counted at its closing bracket.
            cells = re.sub(r"[{(][^})]*+[})]", "0", "{" * is_in_set + token)
            complete_cells = re.split("[{(]", cells, maxsplit=1)[0]
            is_in_set = complete_cells != cells
            remaining_count -= bool(complete_cells) if has_token_cells else len(complete_cells)
        previous_offset = offset
    return []


def _parse_translation(text: str, path: str | None, tokens: Iterator[tuple[str, int]]) -> dict[str, str]:
    entries: list[list[tuple[str, int]]] = [[]]
    for token, offset in tokens:
        if token == ",":
            entries.append([])
        else:
            entries[-1].append((unquote_token(token), offset))
    translation: dict[str, str] = {}
    for entry in filter(None, entries):
        key, offset = entry[0]
        if len(entry) != 2 or not entry[1][0]:
            reason = f"expected one name after {quote_name(key)} in 'translate'; a name with spaces needs quotes"
            raise make_error_at(reason, path, text, offset)
        if key in translation:
            raise make_error_at(f"{quote_name(key)} is translated twice", path, text, offset)
        translation[key] = entry[1][0]
    return translation
