"""The exon tables alone, as a family directory for each orthogroup of a directory of genomes."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from splicewood.batch.discovery import assign_unique_names
from splicewood.batch.dispatch import dispatch_families
from splicewood.batch.family_input import FamilyInput
from splicewood.batch.journal import NOT_RUN
from splicewood.batch.outputs import SUMMARY
from splicewood.batch.runner import open_workers
from splicewood.batch.summary import OK
from splicewood.batch.task import BatchConfig, format_failure
from splicewood.errors import InputError
from splicewood.exons.output import FILES, write_exons
from splicewood.exons.rules import Rules
from splicewood.exons.table import BuiltTable
from splicewood.genomes.genome_set import PROBLEMS, GenomeSet, InputSummary, Problem
from splicewood.io.atomic import StrPath, convert_write_errors
from splicewood.io.checksums import OutputDirectory
from splicewood.io.options import DEFAULT_OPTIONS, ReadOptions
from splicewood.io.table_files import write_table
from splicewood.jobs import Job
from splicewood.version import __version__

_JOURNAL = ".splicewood-tables"
_DEFAULT_RULES = Rules()


class TableRow(NamedTuple):
    """A row of summary.tsv. A failed family has no figures."""

    family: str
    status: str  # "ok", or the error
    folder: str | None = None  # relative to the output directory, so that the summary is a manifest
    genes: int | None = None
    transcripts: int | None = None  # that are distinct
    exons: int | None = None
    left_out: int | None = None  # transcripts


@dataclass
class TableReport:
    """The outcome of each orthogroup of `build_genome_exons`."""

    folder: Path
    families: list[TableRow]
    reused: int = 0  # tables of an earlier run
    inputs: InputSummary = field(default_factory=InputSummary)

    @property
    def failures(self) -> list[TableRow]:
        """The families with an error."""
        return [row for row in self.families if row.status not in (OK, NOT_RUN)]

    @property
    def not_run(self) -> int:
        """The number of families that a cancelled run did not process."""
        return sum(row.status == NOT_RUN for row in self.families)


def build_genome_exons(
    directory: StrPath,
    out: StrPath,
    rules: Rules = _DEFAULT_RULES,
    options: ReadOptions = DEFAULT_OPTIONS,
    *,
    orthogroups: StrPath | None = None,
    species_tree: StrPath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    job: Job | None = None,
) -> TableReport:
    """Write a family directory in `out` for every orthogroup, reusing those that are up to date.

    Parameters
    ----------
    directory : str or Path
        As for `run_genomes`.
    out : str or Path
        The output directory, which `run_batch` and `run_ortholog_batch` accept.
    rules : Rules, optional
        The transcript filters.
    options, orthogroups, species_tree, jobs, scheduler, job : optional
        As for `run_genomes`.

    Returns
    -------
    TableReport
        Has a row for each of the `families`, and the problems of the `inputs`.

    Examples
    --------
    >>> import splicewood as sw
    >>> sw.build_genome_exons(sw.get_example_genomes(), "out", jobs=1).families[0][:4]
    ('OG1', 'ok', 'OG1', 4)
    """
    job, report = job or Job(), TableReport(Path(out), [])
    job.start(None)
    genomes = GenomeSet(directory, rules, options, orthogroups, species_tree, job)
    genomes.check_output_directory(report.folder)
    summaries = OutputDirectory(report.folder, "genome-exons", (SUMMARY, PROBLEMS), lambda _: ())
    summaries.check_replaceable(genomes.input_paths)
    with ExitStack() as cleanup:
        workers = cleanup.enter_context(closing(open_workers(jobs, scheduler)))
        journal = cleanup.enter_context(_open_journal(report.folder))
        entries = list(assign_unique_names(genomes.make_plan(cleanup, jobs, job).entries))
        report.inputs = genomes.summarise_inputs()
        # A directory called `summary.tsv` or `exons.tsv` would be mistaken for that file.
        stems = {entry.name: file.removesuffix(".json") for entry, file in entries}
        directories = {name: stem + "~" * stem.lower().endswith(".tsv") for name, stem in stems.items()}
        rows, fingerprints = dict[str, TableRow](), dict[str, bytes]()

        def iterate_outdated() -> Iterator[FamilyInput]:
            for entry, _ in entries:
                assert entry.load
                try:
                    family_input = entry.load()._replace(name=entry.name)
                except Exception as error:
                    rows[entry.name] = TableRow(entry.name, format_failure(error))
                    continue
                fields = [__version__, directories[entry.name], *family_input.fingerprint_fields]
                fingerprints[entry.name] = hashlib.sha256(msgspec.msgpack.encode(fields)).digest()
                if row := _find_current_row(journal, report.folder, directories[entry.name], fingerprints[entry.name]):
                    rows[entry.name] = row
                    report.reused += 1
                else:
                    yield family_input
                if not poll_job():
                    return

        def poll_job() -> bool:
            job.report_progress(f"{len(rows):,} of {len(entries):,} tables", fraction_complete=len(rows) / len(entries))
            return not job.stop_reason

        for family_input, outcome in dispatch_families(
            iterate_outdated(), workers, BatchConfig(None, options), lambda: len(entries) - len(rows), poll_job
        ):
            name = family_input.name
            if isinstance(outcome, BuiltTable):
                rows[name] = _write_family(
                    journal, report.folder / directories[name], name, outcome, fingerprints[name]
                )
            else:
                rows[name] = TableRow(name, str(outcome))
        report.families = [rows.get(entry.name) or TableRow(entry.name, NOT_RUN) for entry, _ in entries]
        with summaries.stage_files(genomes.input_paths) as staged:
            write_table(staged[SUMMARY], TableRow._fields, report.families)
            write_table(staged[PROBLEMS], Problem._fields, genomes.iterate_problems())
    return report


@contextmanager
def _open_journal(output_directory: Path) -> Iterator[sqlite3.Connection]:
    """Lock and yield the record of the family directories that are complete."""
    with convert_write_errors(output_directory):
        output_directory.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(output_directory / _JOURNAL, timeout=1, autocommit=True)) as journal:
            journal.executescript("""
                PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
                BEGIN EXCLUSIVE; CREATE TABLE IF NOT EXISTS done (directory PRIMARY KEY, fingerprint, row); COMMIT;
            """)
            yield journal
    except sqlite3.DatabaseError as error:
        is_busy = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
        reason = "another run is writing to this directory" if is_busy else f"{error}. Choose another directory"
        raise InputError(reason, str(output_directory)) from None


def _find_current_row(journal: sqlite3.Connection, parent: Path, name: str, fingerprint: bytes) -> TableRow | None:
    saved = journal.execute(
        "SELECT row FROM done WHERE directory = ? AND fingerprint = ?", (name, fingerprint)
    ).fetchone()
    is_complete = saved and all((parent / name / file).exists() for file in FILES)
    return msgspec.msgpack.decode(saved[0], type=TableRow) if is_complete else None


def _write_family(
    journal: sqlite3.Connection, path: Path, name: str, built: BuiltTable, fingerprint: bytes
) -> TableRow:
    journal.execute("DELETE FROM done WHERE directory = ?", (path.name,))
    try:
        write_exons(built, path)
    except InputError as error:
        return TableRow(name, str(error))
    family = built.family
    counts = len(family.tree.leaves), len(family.transcripts), len(family.exons), len(built.left_out)
    row = TableRow(name, OK, path.name, *counts)
    journal.execute("INSERT INTO done VALUES (?, ?, ?)", (path.name, fingerprint, msgspec.msgpack.encode(row)))
    return row
