"""The optional exon length and alignment files of a family directory."""

import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from splicewood.errors import InputError
from splicewood.family import Family
from splicewood.io.files import InputFile
from splicewood.io.records import read_records
from splicewood.text import format_names

LENGTHS_FILE_NAME, ALIGNMENTS_FILE_NAME = "exon_lengths.tsv", "alignments.tsv"
GAP = "."  # a spreadsheet would parse a leading dash as a formula
_LENGTHS_ROLE = "exon lengths"


class AlignedExon(NamedTuple):
    """One gene's row in the alignment of an exon."""

    exon: str
    gene: str
    bases: str
    protein: str  # "" without a complete codon

    @property
    def length(self) -> int:
        """The number of bases, excluding gaps."""
        return len(self.bases) - self.bases.count(GAP)


def add_exon_lengths(family: Family, table_path: Path) -> Family:
    """Return `family` with the exon lengths from the directory of `table_path`, if it has any."""
    path = find_lengths_file(table_path)
    return read_exon_lengths(family, InputFile(path)) if path else family


def find_lengths_file(table_path: Path) -> Path | None:
    """Return the exon length file for `table_path`, or None. Only a table named `exons` has one."""
    path = table_path.with_name(LENGTHS_FILE_NAME)
    return path if table_path.name.split(".")[0].lower() == "exons" and path.is_file() else None


def read_exon_lengths(family: Family, file: InputFile) -> Family:
    """Return `family` with the exon lengths in `file`, or with a note if `file` lacks an exon."""
    lengths = {}
    for row in read_records(file, {"exon": [], "length": []}, {}):
        lengths[row["exon"]] = row.parse_integer("length")
        if lengths[row["exon"]] < 1:
            raise row.make_error(f"length must be at least 1, got {row['length']}")
    if missing_exons := [exon for exon in family.exons if exon not in lengths]:
        return replace(
            family, notes=(*family.notes, f"{LENGTHS_FILE_NAME} was not used: it lacks {format_names(missing_exons)}.")
        )
    exon_lengths = tuple(lengths[exon] for exon in family.exons)
    return replace(family, exon_lengths=exon_lengths, sources=(*family.sources, file.to_source(_LENGTHS_ROLE)))


def has_alignments(family: Family) -> bool:
    """Return whether the source directory of `family` has a readable alignment file."""
    return any(
        source.role == _LENGTHS_ROLE and os.access(Path(source.path).parent / ALIGNMENTS_FILE_NAME, os.R_OK)
        for source in family.sources
    )


def read_alignments(family: Family) -> dict[str, list[AlignedExon]]:
    """Return the alignment rows of `family` by exon. Raise InputError if its table changed after it was read."""
    table_source = next((source for source in family.sources if source.role == "table"), None)
    if table_source is None or not has_alignments(family):
        raise InputError("this family was not read from a directory that has alignments (alignments.tsv)")
    if InputFile(table_source.path).to_source("table").sha256 != table_source.sha256:
        raise InputError(
            "the table has changed since it was opened, so its alignments may be of other exons", table_source.path
        )
    alignments = defaultdict(list)
    file = InputFile(Path(table_source.path).with_name(ALIGNMENTS_FILE_NAME))
    for row in read_records(file, {"exon": [], "gene": [], "bases": []}, {"protein": []}):
        alignments[row["exon"]].append(AlignedExon(row["exon"], row["gene"], row["bases"], row["protein"]))
    return dict(alignments)
