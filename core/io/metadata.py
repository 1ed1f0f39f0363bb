"""`transcripts.tsv`: the names, tags, coordinates and expression by which a family's transcripts are known."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from splicewood.errors import InputError
from splicewood.family import Family, TranscriptMetadata
from splicewood.io.files import InputFile
from splicewood.io.headings import MISSING_VALUES
from splicewood.io.records import Record, read_records
from splicewood.text import quote_name

TRANSCRIPTS_FILE_NAME = "transcripts.tsv"
_FRACTION_DECIMALS = 4
_INTEGER_FIELDS = "support_level", "start", "end"
_MAX_VALUES = {"tpm": 1e300, "isoform_fraction": 1.0}


def find_metadata_file(table_path: Path) -> Path | None:
    """Return the metadata file for `table_path`, or None. Only a table named `exons` has one."""
    path = table_path.with_name(TRANSCRIPTS_FILE_NAME)
    return path if table_path.name.split(".")[0].lower() == "exons" and path.is_file() else None


def read_metadata(family: Family, file: InputFile) -> Family:
    """Return `family` with the metadata in `file`, or with a note if `file` is not such a table."""
    optional_columns: dict[str, list[str]] = {name: [] for name in TranscriptMetadata._fields[2:]}
    try:
        rows = [_parse_row(row) for row in read_records(file, {"gene": [], "transcript": []}, optional_columns)]
    except InputError as error:
        location = f"line {error.line}: " if error.line else ""
        return replace(
            family, notes=(*family.notes, f"{TRANSCRIPTS_FILE_NAME} was not used: {location}{error.reason}.")
        )
    family = add_metadata(family, add_isoform_fractions(rows))
    return replace(family, sources=(*family.sources, file.to_source("transcripts")))


def add_metadata(family: Family, rows: Iterable[TranscriptMetadata]) -> Family:
    """Return `family` with the `rows` that name its transcripts. A row keeps the species that `family` has for it."""
    rows_by_key = {(row.gene, row.transcript): row for row in family.metadata}
    for row in rows:
        rows_by_key[row.gene, row.transcript] = row._replace(species=row.species or family.species.get(row.gene, ""))
    names = family.tree.names
    keys = ((names[transcript.gene], name) for transcript in family.transcripts for name in transcript.names)
    return replace(family, metadata=tuple(rows_by_key[key] for key in keys if key in rows_by_key))


def add_species(family: Family, species: Mapping[str, str]) -> Family:
    """Return `family` with `species`, which maps gene names."""
    if not species:
        return family
    rows = (row for index in range(len(family.transcripts)) for row in family.list_metadata(index))
    return add_metadata(family, (row._replace(species=species.get(row.gene, "")) for row in rows))


def add_names(family: Family, names: Mapping[tuple[str, str], str], symbols: Mapping[str, str]) -> Family:
    """Return `family` with the display `names` of (gene, transcript) keys, and the `symbols` of genes."""
    if not names and not symbols:
        return family
    rows = (
        row._replace(name=names.get((row.gene, row.transcript), ""), symbol=symbols.get(row.gene, ""))
        for index in range(len(family.transcripts))
        for row in family.list_metadata(index)
    )
    return add_metadata(family, rows)


def add_isoform_fractions(rows: list[TranscriptMetadata]) -> list[TranscriptMetadata]:
    """Return `rows` with each missing `isoform_fraction` computed from `tpm`, unless the gene's total is 0."""
    totals = defaultdict[str, float](float)
    for row in rows:
        totals[row.gene] += row.tpm or 0
    return [
        row._replace(isoform_fraction=round(row.tpm / totals[row.gene], _FRACTION_DECIMALS))
        if row.isoform_fraction is None and row.tpm is not None and totals[row.gene]
        else row
        for row in rows
    ]


def _parse_row(row: Record) -> TranscriptMetadata:
    numbers = {
        name: None if not row[name] or row[name] in MISSING_VALUES else _parse_number(row, name)
        for name in (*_INTEGER_FIELDS, *_MAX_VALUES)
    }
    return TranscriptMetadata._make(numbers.get(name, row[name]) for name in TranscriptMetadata._fields)


def _parse_number(row: Record, heading: str) -> float:
    if heading in _INTEGER_FIELDS:
        return row.parse_integer(heading)
    try:
        value = float(row[heading])
    except ValueError:
        value = math.nan
    if not 0 <= value <= _MAX_VALUES[heading]:
        raise row.make_error(f"{heading} must be from 0 to {_MAX_VALUES[heading]:g}, got {quote_name(row[heading])}")
    return value
