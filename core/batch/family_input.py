"""In-memory copies of a family's files, so that a worker needs no shared file system."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from splicewood.batch.discovery import FamilyEntry
from splicewood.batch.family_table import FamilyRows
from splicewood.errors import InputError
from splicewood.family import Family, Source
from splicewood.io import directories
from splicewood.io.duplications import mark_duplications
from splicewood.io.exon_evidence import find_lengths_file, read_exon_lengths
from splicewood.io.files import InputFile
from splicewood.io.inputs import parse_exon_table, read_exons
from splicewood.io.load import build_family, read_family
from splicewood.io.metadata import find_metadata_file, read_metadata
from splicewood.io.omissions import add_omissions, find_omission_files
from splicewood.io.options import ReadOptions
from splicewood.io.raw_tree import RawTree
from splicewood.io.trees import choose_tree
lazy from splicewood.exons.table import BuiltTable


class InMemoryFile(NamedTuple):
    """A file's content. `path` is used only in messages and provenance."""

    path: str
    data: bytes

    @classmethod
    def from_path(cls, path: str | Path) -> InMemoryFile:
        """Read the file at `path`."""
        return cls(str(path), InputFile(path).raw_bytes)

    def to_input_file(self, options: ReadOptions) -> InputFile:
        """Return an `InputFile` over `data`, without file system access."""
        return InputFile(self.path, options.encoding, raw_bytes=self.data)


class FamilyFiles(NamedTuple):
    """The input files of one family."""

    tree: InMemoryFile
    table: InMemoryFile | FamilyRows
    lengths: InMemoryFile | None
    omissions: tuple[InMemoryFile, ...] = ()
    metadata: InMemoryFile | None = None


class FamilyBuilder(Protocol):
    """Picklable data from which a worker builds a family."""

    @property
    def size(self) -> int:
        """The approximate size in bytes."""

    def build_table(self) -> BuiltTable:
        """Return the family's exon table. An exception fails only this family."""

    def list_table_rows(self, built: BuiltTable, result: Any) -> dict[str, list[list[str]]]:
        """Return the family's formatted rows of further pooled tables, by table."""


class FamilyInput(NamedTuple):
    """One family as sent to a worker. ThorAxe tables refer to other files, so those are sent as a parsed `Family`."""

    name: str
    content: FamilyFiles | Family | FamilyBuilder
    sources: tuple[Source, ...]  # the tree is first
    species: Mapping[str, str] | None = None  # by leaf name; None if each leaf is its own species

    @property
    def builder(self) -> FamilyBuilder | None:
        """The `content`, if it is a builder."""
        return None if isinstance(self.content, FamilyFiles | Family) else self.content

    @property
    def fingerprint_fields(self) -> list[object]:
        """The values that determine the family, for the journal."""
        species = [] if self.species is None else [sorted(self.species.items())]
        return [self.name, *(source.sha256 for source in self.sources), *species]

    @property
    def size(self) -> int:
        """The approximate size in bytes."""
        content = self.content
        if isinstance(content, FamilyFiles):
            return len(content.table.data)
        return 100 * len(content.transcripts) if isinstance(content, Family) else content.size


def load_family_input(
    entry: FamilyEntry, shared_tree: InMemoryFile | None, options: ReadOptions, need_lengths: bool
) -> FamilyInput:
    """Read the files of `entry` into memory. A family without a tree file uses `shared_tree`."""
    if entry.load:
        family_input: FamilyInput = entry.load()
        return family_input._replace(name=entry.name)
    if entry.rows:
        assert shared_tree
        return _make_family_input(entry, FamilyFiles(shared_tree, entry.rows[0].get_family_rows(entry.rows[1]), None))
    source, tree_path = Path(entry.source), entry.tree
    is_directory = directories.is_directory(source)
    table = directories.find_table(source) if is_directory else source
    table_file = InMemoryFile.from_path(table)
    if tree_path is None and is_directory:
        try:
            tree_path = str(directories.find_tree_for_table(source, table))
        except InputError:
            if shared_tree is None or directories.find_tree_file(source):
                raise
    if (tree := shared_tree if tree_path is None else InMemoryFile.from_path(tree_path)) is None:
        raise InputError("this table has no tree: name one in the manifest, or give a shared tree", entry.source)
    if directories.is_thoraxe(table):
        family = read_family(tree.path, table, options, need_lengths)
        return FamilyInput(entry.name, family, family.sources)
    lengths, metadata = (
        InMemoryFile.from_path(path) if path else None for path in (find_lengths_file(table), find_metadata_file(table))
    )
    omissions = tuple(map(InMemoryFile.from_path, find_omission_files(table)))
    return _make_family_input(entry, FamilyFiles(tree, table_file, lengths, omissions, metadata))


def parse_family_input(family_input: FamilyInput, options: ReadOptions, need_lengths: bool) -> Family:
    """Parse `family_input`, which has no builder, as `read_family` would. Only its own genes' renames apply."""
    files = family_input.content
    if isinstance(files, Family):
        return replace(files, name=family_input.name)
    assert isinstance(files, FamilyFiles)
    tree = _parse_tree(files.tree, options.tree, options.encoding)
    leaves = [tree.names[leaf] for leaf in tree.list_leaves()]
    if isinstance(files.table, FamilyRows):
        table = parse_exon_table(files.table.to_table(), options, leaves)
    else:
        table, _ = read_exons(files.table.to_input_file(options), options, leaves)
    options = replace(options, renames=tuple(pair for pair in options.renames if pair[0] in table.genes))
    family = replace(
        build_family(tree, table, options, need_lengths), name=family_input.name, sources=family_input.sources[:2]
    )
    family = read_exon_lengths(family, files.lengths.to_input_file(ReadOptions())) if files.lengths else family
    family = read_metadata(family, files.metadata.to_input_file(ReadOptions())) if files.metadata else family
    return add_omissions(mark_duplications(family), [file.to_input_file(ReadOptions()) for file in files.omissions])


def _make_family_input(entry: FamilyEntry, files: FamilyFiles) -> FamilyInput:
    roles = "tree", "rows" if entry.rows else "table", "exon lengths"
    files_by_role = [(role, file) for role, file in zip(roles, files[:3], strict=True) if file]
    files_by_role += [("omissions", file) for file in files.omissions]
    files_by_role += [("transcripts", files.metadata)] if files.metadata else []
    sources = (Source(role, file.path, hashlib.sha256(file.data).hexdigest()) for role, file in files_by_role)
    return FamilyInput(entry.name, files, tuple(sources))


@lru_cache(1)  # caches the shared tree
def _parse_tree(tree: InMemoryFile, tree_selector: int | str | None, encoding: str | None) -> RawTree:
    options = ReadOptions(tree=tree_selector, encoding=encoding)
    return choose_tree(tree.to_input_file(options), options)
