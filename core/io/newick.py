"""Newick and NHX.

    tree  = node [";"]
    node  = ["(" node {"," node} ")"] [name] [":" length]
    name  = 'quoted, with '' for a quote' | "quoted" | any text without ( ) [ ] , : ; or a line break

Whitespace and nestable [comments] may occur between any two tokens. Underscores are not converted to spaces.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from splicewood.io import limits
from splicewood.io.raw_tree import RawTree, make_error_at
from splicewood.text import normalise_name, quote_name

QUOTED_NAME_PATTERN = r"""'(?:[^'\n]++|'')*+'|"(?:[^"\n]++|"")*+\""""
_TOKEN = re.compile(rf"""\s*+(?:([(),:;\[])|({QUOTED_NAME_PATTERN})|([^()\[\],:;'"\n][^()\[\],:;\n]*+)|(.))""")
_NUMBER = re.compile(r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?")
_DUPLICATION = re.compile(r"[:&,]D=(?:Y|YES|T|TRUE|1)[:,\]]", re.IGNORECASE)
_BRACKET = re.compile(r"[\[\]]")
_PLAIN_NAME = re.compile(r"[\w.+\-|/@\\]+")
_ROOTING_COMMENTS = {"[&R]": True, "[&U]": False}
# Text up to a semicolon, a nested comment, or the end of a batch of comments and quotes.
_STATEMENT_PART = re.compile(
    rf"""(?:[^;\['"]++|\[[^\[\]]*+\]|(?<![^\s(),:;=\]])(?:{QUOTED_NAME_PATTERN})|['"]){{0,1000}}+"""
)
_EMPTY_STATEMENTS = re.compile(r"[\s;]*+")


class TreeSpan(NamedTuple):
    """The offsets of one tree in a file, so that only the selected tree has to be parsed."""

    name: str
    start: int
    end: int
    leaf_names: Mapping[str, str] = {}  # NEXUS translation table, by key
    is_unrooted: bool = False


def unquote_token(token: str) -> str:
    """Return the normalised name in `token`, without its quotes."""
    quote_character = token[:1]
    return normalise_name(
        token[1:-1].replace(quote_character * 2, quote_character) if quote_character in ("'", '"') else token
    )


def quote_label(name: str) -> str:
    """Return the token for `name`. ete3 cannot parse a doubled quote, so `5'UTR` goes in double quotes."""
    if _PLAIN_NAME.fullmatch(name):
        return name
    if "'" in name and '"' not in name:
        return f'"{name}"'
    return "'" + name.replace("'", "''") + "'"


def format_newick(root: int, get_children: Callable[[int], Sequence[int]], get_label: Callable[[int], str]) -> str:
    """Return the Newick line for `root`. `get_label` returns a node's quoted name, branch length and comment."""
    parts: list[str] = []
    stack: list[int | str] = [root]  # nodes to expand, and literal text to emit
    while stack:
        item = stack.pop()
        if isinstance(item, str):
            parts.append(item)
            continue
        children = get_children(item)
        stack.append(")" * bool(children) + get_label(item))
        for child in reversed(children):
            stack += [child, "(" if child == children[0] else ","]
    return "".join(parts) + ";\n"


def find_comment_end(text: str, start: int, path: str | None) -> int:
    """Return the offset after the comment that opens at `start`."""
    depth = 0
    for count, bracket in enumerate(_BRACKET.finditer(text, start), 1):
        depth += 1 if bracket[0] == "[" else -1
        if not depth:
            return bracket.end()
        if count > limits.MAX_COMMENTS:
            limits.check_limit(count, limits.MAX_COMMENTS, "brackets in a comment", path)
    raise make_error_at("this '[' opens a comment that is never closed", path, text, start)


def split_statements(text: str, path: str | None, start: int = 0) -> Iterator[tuple[int, int]]:
    """Yield the (start, end) offsets of the statements in `text`, split at semicolons outside comments and quotes."""
    position, comment_count = start, 0
    while (end := _skip_pattern(_STATEMENT_PART, text, position)) < len(text):
        if text[end] == ";":
            yield start, end
            start = position = _skip_pattern(_EMPTY_STATEMENTS, text, end)
            comment_count = 0
            continue
        end = find_comment_end(text, end, path) if text[end] == "[" else end
        comment_count += text.count("[", position, end)
        limits.check_limit(comment_count, limits.MAX_COMMENTS, "comments in a tree or command", path)
        position = end
    yield start, len(text)


def _skip_pattern(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def find_newick_trees(text: str, path: str | None, start: int = 0, end: int | None = None) -> Iterator[TreeSpan]:
    """Yield the span of each tree in `text[start:end]`."""
    for count, (first, last) in enumerate(split_statements(text[:end], path, start)):
        limits.check_limit(count, limits.MAX_TREES, "trees in the file", path)
        if text.startswith("(", first, last) or any(
            kind != "comment" for kind, *_ in _iterate_tokens(text, path, first, last)
        ):
            yield TreeSpan("", first, last)


def parse_newick(text: str, path: str | None = None, start: int = 0, end: int | None = None) -> RawTree:
    """Parse the single tree in `text[start:end]`."""
    tree = RawTree(path, text)
    node = tree.add_node(-1, offset=start)
    state = "("  # the last element parsed for `node`: "(" none, ")" children, "name", ":" or "length"; ";" at the end
    offset = start
    for kind, token, offset in _iterate_tokens(text, path, start, len(text) if end is None else end):
        if kind == "comment":
            if len(tree) == 1 and state == "(":
                tree.is_rooted = _ROOTING_COMMENTS.get(token.upper().replace(" ", ""), tree.is_rooted)
            elif token.startswith("[&") and _DUPLICATION.search(token):
                tree.duplications[node] = True
        elif state == ":":
            if not _NUMBER.fullmatch(token) or math.isinf(float(token)):
                reason = f"expected a branch length after ':', not {quote_name(token)}; a name with ':' needs quotes"
                raise make_error_at(reason, path, text, offset)
            tree.lengths[node], state = float(token), "length"
        elif kind == "name" and state in ("(", ")"):
            limits.check_limit(len(token), limits.MAX_NAME_LENGTH, "characters in a name", path)
            tree.names[node], tree.offsets[node], state = unquote_token(token), offset, "name"
            if not tree.names[node] and node == len(tree) - 1:
                raise make_error_at("a leaf has no name", path, text, offset)
        elif kind == "(" and state == "(":
            node = tree.add_node(node, offset=offset)
        elif state == "(":
            raise make_error_at("a leaf has no name", path, text, offset)
        elif kind == ":" and state in (")", "name"):
            state = ":"
        elif kind == "," and node:
            node, state = tree.add_node(tree.parents[node], offset=offset), "("
        elif kind == ")" and node:
            node, state = tree.parents[node], ")"
            tree.offsets[node] = offset
        elif kind == ";" and not node:
            state = ";"
        else:
            raise make_error_at(_describe_unexpected_token(kind, token, is_nested=node > 0), path, text, offset)
        if len(tree) > limits.MAX_TREE_NODES:
            limits.check_limit(len(tree), limits.MAX_TREE_NODES, "nodes in the tree", path)
    if node or state in ("(", ":"):
        reason = "the tree ends too early" + (": a ')' is missing" if node else "")
        raise make_error_at(reason, path, text, offset)
    return tree


def _iterate_tokens(text: str, path: str | None, position: int, end: int) -> Iterator[tuple[str, str, int]]:
    """Yield (kind, token, offset), where kind is "name", "comment" or the punctuation character."""
    while match := _TOKEN.match(text, position, end):
        group = match.lastindex or 0
        token, offset, position = match[group], match.start(group), match.end()
        if token == "[":
            position = find_comment_end(text, offset, path)
            yield "comment", text[offset:position], offset
        elif group == 4:
            reason = "this ']' closes no comment" if token == "]" else "this quote is not closed on its line"
            raise make_error_at(reason, path, text, offset)
        else:
            yield token if group == 1 else "name", token.rstrip(), offset


def _describe_unexpected_token(kind: str, token: str, is_nested: bool) -> str:
    if kind == ";":
        return "the tree ends too early: a ')' is missing"
    if kind in (",", ")"):
        return f"this '{kind}' is outside all parentheses: a '(' is missing"
    if kind == ":":
        return "a second ':' on one branch; a name with ':' needs quotes"
    if is_nested:
        return f"expected ',' or ')' before {quote_name(token)}; a name with punctuation needs quotes"
    return f"unexpected {quote_name(token)} after the end of the tree; several trees need a ';' after each"
