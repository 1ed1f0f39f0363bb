"""Discovery of the families in the input paths, and assignment of unique names and output file names."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from splicewood.batch.family_table import FamilyTable, open_family_table, open_streaming_file
from splicewood.batch.outputs import ARCHIVE_PREFIX, FAMILIES, JOURNAL
from splicewood.errors import InputError, NoTableError
from splicewood.io import directories
from splicewood.io.atomic import StrPath
from splicewood.io.cells import open_table
from splicewood.io.files import InputFile, convert_read_errors
from splicewood.io.headings import FAMILY_HEADINGS, find_columns, is_header
from splicewood.io.inputs import has_tree_and_genes, is_only_tree
from splicewood.io.json_files import replace_surrogates
from splicewood.io.options import ReadOptions
from splicewood.io.records import read_records
from splicewood.text import escape_control_characters, make_natural_key

MAX_FAMILIES = 2_000_000
_PATH_HEADINGS = {"folder": ["path", "directory", "dir"], "table": ["exons", "exon table"], "tree": ["gene tree"]}
_MAX_STEM_LENGTH = 60
_DEVICE_NAME = re.compile(r"con|prn|aux|nul|(?:com|lpt)\d", re.IGNORECASE)  # reserved file names on Windows


class FamilyEntry(NamedTuple):
    """The location of a family that has not been read yet."""

    name: str
    source: str  # a directory, or a file with the transcripts
    tree: str | None = None  # if it is specified separately
    rows: tuple[FamilyTable, str] | None = None  # the table and the family's key, if `source` has several families
    load: Callable[[], Any] | None = None  # returns its `FamilyInput`, if that is not read from `source`


class BatchPlan(NamedTuple):
    """The families of a run, and the inputs that they share."""

    entries: list[FamilyEntry]
    shared_tree: str | None
    manifest_paths: list[str]  # the paths of manifests and multi-family tables


def discover_families(
    paths: Iterable[StrPath],
    shared_tree: StrPath | None,
    options: ReadOptions,
    output_directory: Path,
    cleanup: ExitStack,
) -> BatchPlan:
    """Return the plan for `paths`. Raise only errors that affect more than one family."""
    entries: list[FamilyEntry] = []
    trees, manifest_paths = [] if shared_tree is None else [_to_absolute(shared_tree)], []
    input_paths = list(dict.fromkeys(map(_to_absolute, paths)))
    if len(input_paths) == 1 and directories.is_directory(input_paths[0]):
        input_paths = _find_multi_family_inputs(Path(input_paths[0]), options, needs_tree=not trees) or input_paths
    has_directories = any(map(directories.is_directory, input_paths))  # if so, a missing path fails as one family
    for path in input_paths:
        if directories.is_directory(path) or (has_directories and not os.path.lexists(path)):
            entries += _scan_directory(path, _to_absolute(output_directory))
            continue
        file = open_streaming_file(Path(path), options.encoding)
        if has_tree_and_genes(file):
            entries.append(FamilyEntry(directories.derive_family_name(Path(path)), path, path))
        elif is_only_tree(file):
            trees.append(path)
        elif cells := open_family_table(file, options):
            table = cleanup.enter_context(closing(FamilyTable(cells, options)))
            entries += (FamilyEntry(name, path, None, (table, name)) for name in table.names)
            manifest_paths.append(path)
        else:
            entries += _read_manifest(file, options)
            manifest_paths.append(path)
    if len(set(trees)) > 1:
        raise InputError(f"a run has one shared tree, and {trees[0]} is another", trees[-1])
    if not entries:
        raise InputError("there are no families: give their directories, a manifest, or a table with a family column")
    if len(entries) > MAX_FAMILIES:
        raise InputError(f"more than {MAX_FAMILIES:,} families, which is the limit")
    if not trees and (entry_without_tree := next((entry for entry in entries if entry.rows), None)):
        raise InputError("a table of families needs their species tree: give it too", entry_without_tree.source)
    return BatchPlan(list(dict.fromkeys(entries)), trees[0] if trees else None, manifest_paths)


def assign_unique_names(entries: Sequence[FamilyEntry]) -> Iterator[tuple[FamilyEntry, str]]:
    """Yield each of `entries` with a unique name, and with a file name that is unique ignoring case."""
    input_names = {_sanitise_name(entry.name) for entry in entries}
    name_counts, stem_counts = Counter[str](), Counter[str]()
    for entry in entries:
        name = label = _sanitise_name(entry.name)
        name_counts[label] += 1
        while name_counts[label] > 1 and (name := f"{label}~{name_counts[label]}") in input_names:
            name_counts[label] += 1
        stem = re.sub(r"[^A-Za-z0-9_.+-]|^[.-]", "_", label)[:_MAX_STEM_LENGTH]
        stem = "_" * bool(_DEVICE_NAME.fullmatch(stem.partition(".")[0])) + stem
        stem_counts[key := stem.lower()] += 1
        yield entry._replace(name=name), f"{stem}~{stem_counts[key]}.json" if stem_counts[key] > 1 else f"{stem}.json"


def _sanitise_name(name: str) -> str:
    return escape_control_characters(replace_surrogates(name)) or "family"


def _to_absolute(path: StrPath) -> str:
    return str(Path(path).absolute())


def _make_directory_entry(path: str) -> FamilyEntry:
    name = Path(path).name
    return FamilyEntry(
        directories.derive_family_name(Path(path)) if name in ("..", "thoraxe", "phylosofs") else name, path
    )


def _find_multi_family_inputs(directory: Path, options: ReadOptions, needs_tree: bool) -> list[str]:
    """Return the table and tree paths if the table in `directory` has a family column; otherwise an empty list."""
    try:
        table = directories.find_table(directory)
        if open_family_table(open_streaming_file(table, options.encoding), options) is None:
            return []
    except InputError:
        return []
    return [str(table), str(directories.find_tree_for_table(directory, table))] if needs_tree else [str(table)]


def _scan_directory(path: str, output_directory: str) -> Iterator[FamilyEntry]:
    """Yield an entry for `path`, or for each of its subdirectories if it has no exon table."""
    subdirectories: list[str] = []
    try:
        directories.find_table(Path(path))
    except InputError as error:
        if not isinstance(error, NoTableError) and directories.is_directory(path):
            with convert_read_errors(path), os.scandir(path) as scanner:
                subdirectories = [
                    item.path for item in scanner if item.is_dir() and not item.name.startswith((".", "__"))
                ]
    if os.path.lexists(f"{path}/{JOURNAL}"):  # the input directory is also an output directory
        subdirectories = [
            item for item in subdirectories if not re.fullmatch(rf"{FAMILIES}|{ARCHIVE_PREFIX}\d+", Path(item).name)
        ]
    for directory in sorted(subdirectories, key=make_natural_key) or [path]:
        if not subdirectories or (directory != output_directory and not os.path.lexists(f"{directory}/{JOURNAL}")):
            yield _make_directory_entry(directory)


def _read_manifest(file: InputFile, options: ReadOptions) -> Iterator[FamilyEntry]:
    """Yield the entries of the manifest `file`, whose paths are relative to its directory."""
    base_directory = Path(file.path).parent

    def is_manifest_header(cells: Sequence[str]) -> bool:
        return bool(find_columns(cells, ["folder", *_PATH_HEADINGS["folder"], "table", "exontable", "exons"]))

    table = open_table(file, is_manifest_header, options.sheet)
    if len(table.header) > (0 if file.is_workbook else 1) and not is_header(table.header):
        path_column = "folder" if find_columns(table.header, ["folder", *_PATH_HEADINGS["folder"]]) else "table"
        optional = {"family": [*FAMILY_HEADINGS, "name"], "tree": _PATH_HEADINGS["tree"]}
        for row in read_records(file, {path_column: _PATH_HEADINGS[path_column]}, optional, options.sheet):
            path = base_directory / row[path_column]
            name = row["family"] or (
                path.name if path_column == "folder" else directories.derive_family_name(path) or row[path_column]
            )
            yield FamilyEntry(name, str(path), str(base_directory / row["tree"]) if row["tree"] else None)
        return
    lines = () if file.is_workbook else map(str.strip, islice(file.iterate_lines(), table.header_line, None))
    listed_paths = [str(base_directory / line) for line in lines if line and not line.startswith("#")]
    if not any(map(directories.is_directory, listed_paths[:100])):
        reason = (
            "this is neither an exon table with a 'family' column, nor a manifest with a 'folder' column "
            "or 'tree' and 'table' columns, nor a list of directories"
        )
        raise InputError(reason, file.path)
    yield from map(_make_directory_entry, listed_paths)
