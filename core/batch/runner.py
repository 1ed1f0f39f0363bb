"""Orchestration of a batch run, from input discovery to the output tables."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec

from splicewood.batch.cluster import DaskWorkers
from splicewood.batch.discovery import BatchPlan, FamilyEntry, assign_unique_names, discover_families
from splicewood.batch.dispatch import WorkerPool, dispatch_families
from splicewood.batch.family_input import FamilyInput, InMemoryFile, load_family_input
from splicewood.batch.journal import NOT_RUN, Journal, open_journal
from splicewood.batch.local import LocalWorkers
from splicewood.batch.outputs import RUN, SUMMARY, OutputSet
from splicewood.batch.pooling import find_shared_tree, write_pooled_tables
from splicewood.batch.run_file import BranchRow, build_run_document
from splicewood.batch.summary import OK, PARSIMONY_OUTPUTS, STATISTICS_VERSION, FamilyRow, TreeMapper
from splicewood.batch.task import BatchConfig, Outcome, SerialisedResult, format_failure
from splicewood.errors import InputError
from splicewood.family import Source
from splicewood.io.atomic import StrPath
from splicewood.io.directories import is_file
from splicewood.io.json_files import write_json
from splicewood.io.options import DEFAULT_OPTIONS, ReadOptions
from splicewood.io.table_files import write_table
from splicewood.io.trees import read_tree
from splicewood.jobs import Job
from splicewood.parsimony.settings import Settings
from splicewood.tree import GeneTree
lazy from splicewood.batch.ortholog_summary import OrthologFamilyRow

DEFAULT_TIME_LIMIT = 60  # seconds per family, unless the settings specify a limit
_MAX_REPORTED_FAILURES = 5
_DEFAULT_SETTINGS = Settings()

type FamilyLoader = Callable[[FamilyEntry], FamilyInput]


@dataclass
class BatchReport:
    """The number of families with each outcome. `read_run(folder)` returns the details."""

    folder: Path
    families: int
    solved: int = 0
    reused: int = 0  # of the solved: from an earlier run
    unproven: int = 0  # of the solved: not proven optimal
    on_shared_tree: int | None = None  # of the solved; None if there is no shared tree
    failed: int = 0
    first_failures: list[FamilyRow | OrthologFamilyRow] = field(default_factory=list)
    with_forced_links: int = 0  # of the solved
    earlier_results: int = 0  # JSON files of earlier runs that this run neither reused nor replaced
    earlier_tables: tuple[str, ...] = ()  # pooled tables left as they were, because this run solved no family
    archive_directory: Path | None = None  # holds the earlier files that this run did not reproduce
    unconverged: int = 0  # of the solved: their chains do not agree

    @property
    def not_run(self) -> int:
        """The number of families that a cancelled run did not process."""
        return self.families - self.solved - self.failed


class BatchModel(ABC):
    """The parts of a run that depend on the model, other than those that its workers run."""

    outputs: OutputSet
    config: BatchConfig

    @abstractmethod
    def prepare(
        self, entries: Iterable[FamilyEntry], load: FamilyLoader, workers: WorkerPool, journal: Journal, job: Job
    ) -> None:
        """Update `config` with what the families share, before any of them is solved."""

    @abstractmethod
    def make_config_key(self) -> bytes:
        """Return the part of each family's fingerprint that depends on `config`."""

    @abstractmethod
    def count_row(self, report: BatchReport, row: Any) -> None:
        """Add a row of the summary to the counts in `report`."""

    @abstractmethod
    def write_pooled_tables(self, journal: Journal, mapper: TreeMapper) -> list[Any]:
        """Write the tables of `outputs`, and return a row for each node of the shared tree."""

    @abstractmethod
    def build_run_document(
        self, sources: Iterable[Source], shared_tree: GeneTree | None, branches: Iterable[Any], families: Iterable[Any]
    ) -> dict[str, Any]:
        """Return the run.json document."""


class _ParsimonyModel(BatchModel):
    outputs = PARSIMONY_OUTPUTS

    def __init__(self, settings: Settings, options: ReadOptions):
        self._settings = replace(settings, time_limit=settings.time_limit or DEFAULT_TIME_LIMIT)
        self.config = BatchConfig(self._settings, options)

    def prepare(
        self, entries: Iterable[FamilyEntry], load: FamilyLoader, workers: WorkerPool, journal: Journal, job: Job
    ) -> None:
        """Do nothing: the families are independent."""

    def make_config_key(self) -> bytes:
        # This text is part of the fingerprints in saved journals, so any change to it invalidates their results.
        fields = f"settings={_normalise_settings(self._settings)!r}, options={self.config.options!r}"
        return msgspec.msgpack.encode([STATISTICS_VERSION, f"Orders({fields}, version={self.config.version!r})"])

    def count_row(self, report: BatchReport, row: FamilyRow) -> None:
        report.unproven += row.optimal is False
        report.with_forced_links += bool(row.forced_links)

    def write_pooled_tables(self, journal: Journal, mapper: TreeMapper) -> list[BranchRow]:
        return write_pooled_tables(journal, mapper)

    def build_run_document(
        self,
        sources: Iterable[Source],
        shared_tree: GeneTree | None,
        branches: Iterable[BranchRow],
        families: Iterable[FamilyRow],
    ) -> dict[str, Any]:
        return build_run_document(self._settings, sources, shared_tree, branches, families)


def run_batch(
    inputs: StrPath | Iterable[StrPath],
    out: StrPath,
    settings: Settings = _DEFAULT_SETTINGS,
    options: ReadOptions = DEFAULT_OPTIONS,
    *,
    shared_tree: StrPath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    job: Job | None = None,
) -> BatchReport:
    """Infer the forests of many families in parallel, reusing the results that are already in `out`.

    A family's error is recorded as its status, not raised. A cancelled run writes the tables of the solved families.

    Parameters
    ----------
    inputs : str, Path or iterable of them
        Family directories, their parent, manifests, or tables with a `family` column and their tree.
    out : str or Path
        The output directory.
    settings : Settings, optional
        Applied to every family. The time limit is per family, 60 s by default.
    options : ReadOptions, optional
        The options for reading trees and tables.
    shared_tree : str or Path, optional
        The tree on which events are pooled, also used by families without a tree.
    jobs : int, optional
        The number of local processes. By default, one per core.
    scheduler : str, optional
        The address of a Dask scheduler to use in place of local processes.
    job : Job, optional
        Reports progress, and cancels the run.

    Returns
    -------
    BatchReport
        The counts of `solved`, `reused` and `failed` families.

    Examples
    --------
    >>> import splicewood as sw
    >>> from pathlib import Path
    >>> _ = Path("genome.csv").write_text("family,gene,transcript,exons\\nA,human,t,a b\\nA,mouse,t,a b\\n")
    >>> _ = Path("species.nwk").write_text("(human,mouse);")
    >>> sw.run_batch(["species.nwk", "genome.csv"], "out", jobs=1).solved
    1
    """
    make_plan, model = make_planner(inputs, out, shared_tree, options), _ParsimonyModel(settings, options)
    return run_plan(make_plan, out, model, jobs=jobs, scheduler=scheduler, job=job)


def make_planner(
    inputs: StrPath | Iterable[StrPath], out: StrPath, shared_tree: StrPath | None, options: ReadOptions
) -> Callable[[ExitStack], BatchPlan]:
    """Return the `make_plan` argument of `run_plan` for families that are in files."""
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    return lambda cleanup: discover_families(paths, shared_tree, options, Path(out), cleanup)


def run_plan(
    make_plan: Callable[[ExitStack], BatchPlan],
    out: StrPath,
    model: BatchModel,
    *,
    jobs: int | None,
    scheduler: str | None,
    job: Job | None,
) -> BatchReport:
    """Run `model` on the families that `make_plan` returns. Its argument releases resources when the run ends."""
    job, output_directory = job or Job(), Path(out)
    job.start(None)
    options = model.config.options
    with ExitStack() as cleanup:
        worker_scope = cleanup.enter_context(ExitStack())  # closed before the tables are pooled
        workers = worker_scope.enter_context(closing(open_workers(jobs, scheduler)))
        job.report_progress("Finding the families")
        plan = make_plan(cleanup)
        parsed_tree = read_tree(plan.shared_tree, options) if plan.shared_tree else None
        tree_file = InMemoryFile.from_path(plan.shared_tree) if plan.shared_tree else None
        journal = cleanup.enter_context(
            open_journal(output_directory, _list_protected_inputs(plan, output_directory), model.outputs)
        )
        journal.register_families((entry.name, file, entry.source) for entry, file in assign_unique_names(plan.entries))
        report = BatchReport(output_directory, len(plan.entries))
        with worker_scope:
            _BatchRunner(journal, report, model, workers, job).solve_all(plan, tree_file)
        job.report_progress("Pooling the families", fraction_complete=1)
        sources = [tree_file.to_input_file(options).to_source("shared tree")] if tree_file else []
        _write_tables(
            journal, TreeMapper(parsed_tree or find_shared_tree(journal, options), options), model, sources, report
        )
    return report


def open_workers(jobs: int | None, scheduler: str | None) -> WorkerPool:
    """Return a pool of `jobs` local processes, or the workers of `scheduler`. The caller must close it."""
    if jobs is not None and scheduler is not None:
        raise InputError("give a number of jobs or a scheduler, not both: a cluster has its own workers")
    return LocalWorkers(jobs) if scheduler is None else DaskWorkers(scheduler)


def _list_protected_inputs(plan: BatchPlan, output_directory: Path) -> list[str]:
    """Return the input files of `plan` that an output in `output_directory` could replace."""
    resolved_prefix = os.path.realpath(output_directory) + os.sep
    files = (path for entry in plan.entries if entry.tree and not entry.rows for path in (entry.source, entry.tree))
    return [
        *plan.manifest_paths,
        *filter(None, [plan.shared_tree]),
        *(p for p in files if os.path.realpath(p).startswith(resolved_prefix)),
    ]


class _BatchRunner:
    def __init__(self, journal: Journal, report: BatchReport, model: BatchModel, workers: WorkerPool, job: Job):
        self._journal, self._report, self._model, self._workers, self._job = journal, report, model, workers, job
        self._start_seconds = 0.0

    def solve_all(self, plan: BatchPlan, shared_tree: InMemoryFile | None) -> None:
        model = self._model

        def load(entry: FamilyEntry) -> FamilyInput:
            return load_family_input(entry, shared_tree, model.config.options, model.config.needs_lengths)

        model.prepare(
            (entry for entry, _ in assign_unique_names(plan.entries)), load, self._workers, self._journal, self._job
        )
        self._start_seconds = self._job.seconds
        inputs = self._iterate_unsolved(plan, load)
        for family_input, outcome in dispatch_families(
            inputs, self._workers, model.config, self._get_remaining_count, self._commit_and_poll
        ):
            self._record_outcome(family_input.name, outcome)
        self._journal.commit()

    def _iterate_unsolved(self, plan: BatchPlan, load: FamilyLoader) -> Iterator[FamilyInput]:
        report, config_key = self._report, self._model.make_config_key()
        for entry, _ in assign_unique_names(plan.entries):
            if not self._poll_job():
                return
            try:
                family_input = load(entry)
            except Exception as error:
                self._record_outcome(entry.name, format_failure(error))
                continue
            contents = msgspec.msgpack.encode(family_input.fingerprint_fields)
            if self._journal.try_reuse_result(
                entry.name, hashlib.sha256(config_key + contents).digest(), family_input.sources[0]
            ):
                report.solved, report.reused = report.solved + 1, report.reused + 1
            else:
                yield family_input

    def _record_outcome(self, name: str, outcome: Outcome) -> None:
        if isinstance(outcome, str):
            self._journal.record_failure(name, outcome)
            self._report.failed += 1
        else:
            assert isinstance(outcome, SerialisedResult)
            self._journal.store_result(name, *outcome)
            self._report.solved += 1

    def _get_remaining_count(self) -> int:
        return self._report.not_run

    def _commit_and_poll(self) -> bool:
        self._journal.commit()
        return self._poll_job()

    def _poll_job(self) -> bool:
        report, job = self._report, self._job
        done_count = report.solved + report.failed
        status_parts = [
            f"{done_count:,} of {report.families:,} families",
            *[f"{report.failed:,} failed"] * bool(report.failed),
        ]
        if not self._workers.get_worker_count():
            status_parts.append("waiting for workers")
        elif computed_count := report.solved - report.reused:
            seconds = (job.seconds - self._start_seconds) / computed_count * report.not_run
            status_parts.append(
                f"about {seconds:.0f} s left" if seconds < 100 else f"about {seconds / 60:,.0f} min left"
            )
        job.report_progress(", ".join(status_parts), fraction_complete=done_count / report.families)
        return not job.stop_reason


def _normalise_settings(settings: Settings) -> Settings:
    """Return `settings` with float values, so that costs of 5 and 5.0 have the same fingerprint."""
    birth, death, change, limit = map(
        float, (settings.birth, settings.death, settings.change, settings.time_limit or 1)
    )
    return replace(settings, birth=birth, death=death, change=change, time_limit=limit)


def _write_tables(
    journal: Journal, mapper: TreeMapper, model: BatchModel, sources: list[Source], report: BatchReport
) -> None:
    def iterate_rows() -> Iterator[Any]:
        for row, tree in journal.iterate_rows():
            is_mapped = mapper.map_tree(tree).nodes is not None if tree and mapper.shared_tree else None
            yield msgspec.structs.replace(row, on_shared_tree=is_mapped)

    def count_row(row: Any) -> Any:
        model.count_row(report, row)
        if report.on_shared_tree is not None:
            report.on_shared_tree += bool(row.on_shared_tree)
        if row.status not in (OK, NOT_RUN) and len(report.first_failures) < _MAX_REPORTED_FAILURES:
            report.first_failures.append(row)
        return row

    outputs = model.outputs
    columns = sorted(outputs.row_type.__struct_fields__, key=lambda name: name in ("source", "earlier_json"))
    report.on_shared_tree = 0 if mapper.shared_tree else None
    journal.archive_tables(iterate_rows())
    if not report.solved:
        names = *outputs.family_tables, *outputs.shared_tree_tables
        report.earlier_tables = tuple(name for name in names if is_file(journal.output_directory / name))
    if report.earlier_tables:
        shared_tree, branches = None, []
    else:
        shared_tree, branches = mapper.shared_tree, model.write_pooled_tables(journal, mapper)
    write_json(
        journal.output_directory / RUN,
        model.build_run_document(sources, shared_tree, branches, iterate_rows()),
    )
    write_table(journal.output_directory / SUMMARY, columns, map(attrgetter(*columns), map(count_row, iterate_rows())))
    if shared_tree is None and not report.earlier_tables:
        for name in outputs.shared_tree_tables:  # archived above; they would be mistaken for this run's
            (journal.output_directory / name).unlink(missing_ok=True)
    journal.finish_run()
    report.earlier_results, report.archive_directory = journal.count_earlier_results(), journal.archive.directory
