"""Transcript abundances from the tables of Salmon, kallisto, RSEM, IsoQuant and FLAIR."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from splicewood.errors import InputError
from splicewood.exons.annotation import Gene
from splicewood.exons.isoforms import TYPE_PREFIX
from splicewood.io.cells import open_table
from splicewood.io.directories import is_directory, is_file, list_directory
from splicewood.io.files import InputFile
from splicewood.io.headings import MISSING_VALUES, TRANSCRIPT_HEADINGS, find_columns
from splicewood.jobs import Job
from splicewood.text import fold_name, normalise_name, quote_name

_SUFFIXES = (".sf", ".tsv", ".csv", ".txt", ".tab", ".results", ".xlsx")
_TABLE_NAME = re.compile(r"quant|counts?(?![a-z])|tpm|abundance|expression|isoforms\.results")
_OTHER_FEATURE_NAME = re.compile(r"(?<![a-z])(?:genes?|exons?|introns?|linear)(?![a-z])")
_DISCOVERED_NAME = re.compile(r"transcript_model|discovered_transcript")
_IDENTIFIER_HEADINGS = [*TRANSCRIPT_HEADINGS, "txname", "targetid", "featureid", "pbid", "name", "ids", "id", "geneid"]
_ANNOTATION_HEADING = re.compile(r"length|^(?:gene|symbol|chr|strand$|start$|end$|biotype$|$)")
_VERSION = re.compile(r"(?<=[0-9]{6})\.[0-9]+(?=_|$)")
_PROBE_COUNT = 50


class Expression:
    """Each transcript's mean TPM over all samples of the tables `paths`. Read counts are scaled to a million."""

    def __init__(self, paths: Sequence[Path], job: Job):
        self.paths = paths
        totals, sample_count = defaultdict[str, float](float), 0
        for path in paths:
            job.report_progress(f"Reading {path.name}")
            names, samples = _read_samples(path)
            sample_count += len(samples)
            for name, values in zip(names, zip(*samples, strict=True), strict=bool(samples)):
                totals[name] += sum(values)
        self._names = list(totals)
        self._tpm_by_key = defaultdict[str, float](float)
        for name, total in totals.items():
            self._tpm_by_key[_make_key(name)] += total / sample_count

    def get_tpm(self, transcript: str, gene: str) -> float:
        """Return the TPM of `transcript` of `gene`. It is 0 if no table lists it, as IsoQuant and FLAIR omit zeros."""
        return float(f"{self._find_tpm(transcript, gene) or 0:.6g}")

    def assign_tpm(self, gene: Gene) -> None:
        """Set the TPM of every isoform of `gene`, in place of any that its annotation has."""
        for isoform in gene.isoforms:
            isoform.tpm = self.get_tpm(isoform.name, gene.identifier)

    def has_known_transcript(self, find_transcripts: Callable[[str], Iterable[tuple[str, str]]]) -> bool:
        """Return whether the tables describe an annotation, given its (transcript, gene) pairs for a gene's alias."""
        for name in islice(self._names, 0, None, max(1, len(self._names) // _PROBE_COUNT)):
            prefixes = (name[: match.start()] for match in re.finditer(r"[_|]|$", name))
            if any(self._find_tpm(*pair) is not None for prefix in prefixes for pair in find_transcripts(prefix)):
                return True
        return False

    def _find_tpm(self, transcript: str, gene: str) -> float | None:
        keys = _make_key(transcript), _make_key(f"{transcript}_{TYPE_PREFIX.sub('', gene)}")  # the second is FLAIR's
        return next((self._tpm_by_key[key] for key in keys if key in self._tpm_by_key), None)


def select_expression_tables(paths: Iterable[Path]) -> list[Path]:
    """Return those of a species' files `paths` whose names are those of transcript abundances.

    Where one run wrote several, those of discovered transcripts are preferred, and then TPM to counts.
    """
    tables = [
        path
        for path in sorted(set(paths))
        if (name := path.name.lower().removesuffix(".gz")).endswith(_SUFFIXES)
        and _TABLE_NAME.search(name)
        and not _OTHER_FEATURE_NAME.search(name)
    ]
    tables = [path for path in tables if _DISCOVERED_NAME.search(path.name)] or tables
    tables = [path for path in tables if "grouped" not in path.name] or tables
    return [path for path in tables if "count" not in path.name.lower()] or tables


def find_expression_tables(annotation: Path, species: str) -> list[Path]:
    """Return the tables beside `annotation` that are named after it or `species`, or in the species' directory."""
    stems = {fold_name(species), fold_name(annotation.name.split(".")[0])} - {""}

    def is_named(path: Path) -> bool:
        return any(fold_name(stem) in stems for stem in re.findall(r"^[^.]+", path.name)) or any(
            fold_name(path.name[: match.start()]) in stems
            for match in re.finditer(r"[_-](?=quant|count|tpm|abundance|expression|salmon)", path.name.lower())
        )

    directory = annotation.absolute().parent
    entries = [directory] if species and fold_name(directory.name) == fold_name(species) else []
    return select_expression_tables(
        path for entry in entries or filter(is_named, list_directory(directory)) for path in list_sample_files(entry)
    )


def list_sample_files(entry: Path) -> Iterator[Path]:
    """Yield the file `entry`, or the files of that directory and Salmon's or kallisto's table in each subdirectory."""
    if not is_directory(entry):
        yield entry
    for path in list_directory(entry):
        candidates = (path / name for name in ("quant.sf", "quant.sf.gz", "abundance.tsv"))
        yield from filter(is_file, candidates) if is_directory(path) else [path]


def _make_key(name: str) -> str:
    name = name.partition("|")[0] if re.match(r"ENS\w*T\d|PB\.\d", name) else name  # GENCODE's and Iso-Seq's headers
    return _VERSION.sub("", TYPE_PREFIX.sub("", name))


def _read_samples(path: Path) -> tuple[list[str], list[list[float]]]:
    """Return the transcript names of the table at `path`, and the TPM of each sample that has any expression."""
    table = open_table(
        InputFile(path), lambda cells: len(cells) > 1 and bool(find_columns(cells[:2], _IDENTIFIER_HEADINGS))
    )
    if not table.header_line:
        raise InputError("no row names a column of transcripts, such as transcript_id or Name", str(path))
    header = table.header
    name_column = find_columns(header, _IDENTIFIER_HEADINGS)[0]
    tpm_columns = find_columns(header, ["tpm"])
    rows = [(line, cells) for line, cells in table.iterate_rows() if not cells[0].startswith("#")]
    rows = [(line, cells) for line, cells in rows if not cells[0].startswith("__")]  # IsoQuant's unassigned reads
    for line, cells in rows:
        if len(cells) < len(header):
            raise InputError(f"this row has {len(cells):,} of the header's {len(header):,} cells", str(path), line)
    columns = tpm_columns or [
        column
        for column, heading in enumerate(header)
        if column != name_column and not _ANNOTATION_HEADING.search(fold_name(heading))
    ]
    samples = []
    for column in columns:
        values = [_parse_abundance(cells[column], header[column], path, line) for line, cells in rows]
        if total := sum(values):
            scale = 1 if tpm_columns or "tpm" in path.name.lower() else 1e6 / total
            samples.append([value * scale for value in values])
    return [normalise_name(cells[name_column]) for _, cells in rows], samples


def _parse_abundance(text: str, heading: str, path: Path, line: int) -> float:
    try:
        value = 0.0 if not text.strip() or text.strip() in MISSING_VALUES else float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < 1e100:
        raise InputError(f"{heading} must be a number of at least 0, got {quote_name(text)}", str(path), line)
    return value
