"""Detection of edits in an output directory of version 0.1.0, which has no checksums."""

import csv
from collections import defaultdict
from pathlib import Path

from splicewood.errors import InputError
from splicewood.exons.table import MapRow, compute_median_lengths
from splicewood.family import LeftOut
from splicewood.io.exon_evidence import ALIGNMENTS_FILE_NAME, LENGTHS_FILE_NAME, AlignedExon
from splicewood.io.family_documents import TABLE_HEADER
from splicewood.io.omissions import LEFT_OUT_FILE_NAME
from splicewood.io.options import ReadOptions
from splicewood.io.trees import read_tree

TREE, TABLE, MAP = "tree.nwk", "exons.tsv", "exon_map.tsv"
LEGACY_FILES = (
    TREE,
    TABLE,
    MAP,
    LEFT_OUT_FILE_NAME,
    LENGTHS_FILE_NAME,
    ALIGNMENTS_FILE_NAME,
)  # in the order of writing
_MAX_WRITE_SECONDS = 10


def find_unmodified_files(directory: Path) -> set[str]:
    """Return the files that agree with the exon map and the alignments, and are no newer than the rest."""
    exon_map = _read_rows(directory / MAP, MapRow._fields)
    alignments = _read_rows(directory / ALIGNMENTS_FILE_NAME, AlignedExon._fields)
    if not exon_map or not alignments:
        return set()
    exons = defaultdict(list)
    for gene, transcript, _, exon, *_ in exon_map:
        exons[gene, transcript].append(exon)
    table = _read_rows(directory / TABLE, TABLE_HEADER) or []
    lengths = compute_median_lengths([AlignedExon(*row) for row in alignments])
    is_consistent = {
        TREE: _count_leaves(directory / TREE) == len({gene for gene, _ in exons}),
        TABLE: sorted((gene, name, sorted(text.split(" "))) for gene, name, text in table)
        == sorted((*key, sorted(names)) for key, names in exons.items()),
        MAP: {(row[3], row[0]) for row in exon_map} == {(row[0], row[1]) for row in alignments},
        LEFT_OUT_FILE_NAME: _read_rows(directory / LEFT_OUT_FILE_NAME, LeftOut._fields) is not None,
        LENGTHS_FILE_NAME: sorted(_read_rows(directory / LENGTHS_FILE_NAME, ("exon", "length")) or [])
        == sorted([exon, str(length)] for exon, length in lengths.items()),
        ALIGNMENTS_FILE_NAME: True,
    }
    times = _get_modification_times(directory)
    return {
        name for name, time in times.items() if is_consistent[name] and time - min(times.values()) < _MAX_WRITE_SECONDS
    }


def is_in_write_order(directory: Path) -> bool:
    """Return whether the modification times ascend in the order of `LEGACY_FILES`, as before any edit or copy."""
    times = list(_get_modification_times(directory).values())
    return times == sorted(times)


def _get_modification_times(directory: Path) -> dict[str, float]:
    return {name: (directory / name).stat().st_mtime for name in LEGACY_FILES if (directory / name).is_file()}


def _count_leaves(path: Path) -> int:
    try:
        return len(read_tree(path, ReadOptions()).leaves) if path.is_file() else 0
    except InputError:
        return 0


def _read_rows(path: Path, header: tuple[str, ...]) -> list[list[str]] | None:
    """Return the rows under `header`, or None if the file is missing or is not in the layout that was written."""
    try:
        lines = path.read_bytes().decode().split("\n") if path.is_file() else [""]
    except UnicodeDecodeError:
        return None
    if lines.pop() or lines[:1] != ["\t".join(header)]:
        return None
    try:
        # An alignment's cells can exceed the field size limit of `csv`.
        rows = [next(csv.reader([line], delimiter="\t")) if '"' in line else line.split("\t") for line in lines[1:]]
    except csv.Error:
        return None
    return rows if all(len(row) == len(header) for row in rows) else None
