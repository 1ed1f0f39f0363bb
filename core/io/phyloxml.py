"""phyloXML (Han and Zmasek 2009): names, branch lengths, duplications and rooting. Entities are never expanded."""

import math
import re
lazy from xml.parsers import expat

from splicewood.errors import InputError
from splicewood.io import limits
from splicewood.io.raw_tree import RawTree
from splicewood.text import normalise_name, quote_name

_SIGNATURE = re.compile(r"\s*+(?:<!--.*?-->\s*+|<[?!][^>]*+>\s*+|\]>\s*+){0,100}+<(?:\w++:)?phyloxml\b", re.DOTALL)
# The elements below a clade that can name it, in order of priority.
_NAME_PATHS = ("name", "sequence/name", "taxonomy/scientific_name", "taxonomy/code", "sequence/accession")
_FIELD_PATHS = {*_NAME_PATHS, "branch_length", "events/duplications"}


def is_phyloxml(text: str) -> bool:
    """Return whether the root element of `text` is `phyloxml`."""
    return bool(_SIGNATURE.match(text))


def parse_phyloxml(text: str, path: str | None) -> list[tuple[str, RawTree]]:
    """Return (name, tree) for each phylogeny in `text`. The name is "" if missing."""
    return _Parser(text, path).parse_trees()


class _Parser:
    def __init__(self, text: str, path: str | None):
        self._text, self._path = text, path
        self._data = text.lstrip().encode("utf-8", "replace")  # XML allows nothing before its declaration
        self._byte_offset, self._offset = 0, len(text) - len(text.lstrip())
        self._expat = expat.ParserCreate("utf-8")
        self._expat.buffer_text = True
        self._trees: list[tuple[str, RawTree]] = []
        self._tree = RawTree(path, text)
        self._tags: list[str] = []
        # The open phylogeny (node -1) and clades, as (node, depth in `_tags`, text by field path).
        self._open_nodes: list[tuple[int, int, dict[str, str]]] = []
        self._text_parts: list[str] = []
        self._element_count = 0

    def parse_trees(self) -> list[tuple[str, RawTree]]:
        self._expat.StartElementHandler, self._expat.EndElementHandler = self._start_element, self._end_element
        self._expat.CharacterDataHandler = self._text_parts.append
        self._expat.EntityDeclHandler = self._expat.AttlistDeclHandler = self._reject_declaration
        try:
            self._expat.Parse(self._data, True)
        except expat.ExpatError as error:
            line = error.lineno + self._text.count("\n", 0, len(self._text) - len(self._text.lstrip()))
            raise InputError(f"invalid XML: {expat.ErrorString(error.code)}", self._path, line) from None
        if not self._trees:
            raise InputError("the file has no tree in it", self._path)
        return self._trees

    def _reject_declaration(self, *_: object) -> None:
        reason = "XML entity and attribute declarations are not supported; remove the DOCTYPE"
        raise InputError(reason, self._path, self._expat.CurrentLineNumber)

    def _start_element(self, qualified_name: str, attributes: dict[str, str]) -> None:
        tag, depth = qualified_name.rpartition(":")[2], len(self._tags)
        self._element_count += 1
        limits.check_limit(self._element_count, limits.MAX_XML_ELEMENTS, "XML elements", self._path)
        limits.check_limit(depth, limits.MAX_TREE_NODES, "levels of XML elements", self._path)
        self._tags.append(tag)
        self._text_parts.clear()
        if tag == "phylogeny" and depth == 1:
            is_rooted = {"true": True, "1": True, "false": False, "0": False}.get(attributes.get("rooted", "").lower())
            self._tree = RawTree(self._path, self._text, is_rooted)
            self._open_nodes.append((-1, depth, {}))
        elif tag == "clade" and self._open_nodes and self._open_nodes[-1][1] == depth - 1:
            byte_offset, parent = self._expat.CurrentByteIndex, self._open_nodes[-1][0]
            self._offset += len(self._data[self._byte_offset : byte_offset].decode())
            self._byte_offset = byte_offset
            node = self._tree.add_node(parent, offset=self._offset)
            if node and parent < 0:
                raise self._tree.make_error("this phylogeny has a second root clade", node)
            limits.check_limit(len(self._tree), limits.MAX_TREE_NODES, "nodes in the tree", self._path)
            self._open_nodes.append((node, depth, {"branch_length": attributes.get("branch_length", "")}))

    def _end_element(self, _: str) -> None:
        if self._open_nodes:
            node, depth, fields = self._open_nodes[-1]
            if depth == len(self._tags) - 1:
                self._open_nodes.pop()
                self._finish_node(node, fields)
            elif len(self._tags) - depth <= 3 and (field := "/".join(self._tags[depth + 1 :])) in _FIELD_PATHS:
                fields[field] = " ".join(normalise_name("".join(self._text_parts)).split())
        self._tags.pop()
        self._text_parts.clear()

    def _finish_node(self, node: int, fields: dict[str, str]) -> None:
        tree = self._tree
        if node < 0:
            if len(tree):
                self._trees.append((fields.get("name", ""), tree))
                limits.check_limit(len(self._trees), limits.MAX_TREES, "trees in the file", self._path)
            return
        tree.names[node] = next(filter(None, map(fields.get, _NAME_PATHS)), "")
        limits.check_limit(len(tree.names[node]), limits.MAX_NAME_LENGTH, "characters in a name", self._path)
        if node == len(tree) - 1 and not tree.names[node]:
            raise tree.make_error("a leaf has no name", node)
        tree.duplications[node] = bool(fields.get("events/duplications", "").strip("0"))
        if length_text := fields["branch_length"]:
            try:
                length = float(length_text)
            except ValueError:
                length = math.nan
            if not math.isfinite(length):
                raise tree.make_error(f"branch_length must be a finite number, got {quote_name(length_text)}", node)
            tree.lengths[node] = length
