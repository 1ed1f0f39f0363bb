"""The probabilistic model on many families: their shared prior, their pooled tables, and the run's document."""

import hashlib
import heapq
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

import msgspec
import numpy as np
from msgspec import Meta

from splicewood.array_types import Floats
from splicewood.batch.discovery import FamilyEntry
from splicewood.batch.dispatch import WorkerPool, dispatch_families
from splicewood.batch.family_input import FamilyInput, parse_family_input
from splicewood.batch.journal import Journal
from splicewood.batch.ortholog_summary import OrthologFamilyRow, decode_statistics
from splicewood.batch.outputs import BRANCHES, FAMILY_BRANCHES, TREE, OutputSet, find_run_file
from splicewood.batch.run_file import Count, check_family_paths, decode_shared_tree, find_result_path
from splicewood.batch.runner import BatchModel, BatchReport, FamilyLoader, make_planner, run_plan
from splicewood.batch.summary import TreeMapper
from splicewood.batch.task import BatchConfig
from splicewood.errors import InputError, StoppedError
from splicewood.family import Family, Source
from splicewood.io.atomic import StrPath, write_text
from splicewood.io.family_documents import GeneRecord, format_gene_tree, make_gene_records
from splicewood.io.json_files import (
    InputRecord,
    Program,
    check_format_version,
    make_document_header,
    make_input_records,
    read_json,
    validate_document,
)
from splicewood.io.options import DEFAULT_OPTIONS, ReadOptions
from splicewood.io.table_files import format_cell, open_table_writer, write_table
from splicewood.jobs import Job
from splicewood.posterior.document import (
    OrthologSettingsRecord,
    decode_settings,
    encode_settings,
    read_ortholog_result,
)
from splicewood.posterior.inference import list_species
from splicewood.posterior.pooling import MAX_POOLED_FAMILIES, fit_shared_prior
from splicewood.posterior.prior import DEFAULT_PRIOR, Prior
from splicewood.posterior.result import OrthologResult
from splicewood.posterior.settings import BATCH_MAX_WORK, BATCH_SOLUTION_COUNT, DEFAULT_TIME_LIMIT, OrthologSettings
from splicewood.posterior.tables import TABLES
from splicewood.text import quote_name
from splicewood.tree import GeneTree
lazy from splicewood.exons.table import BuiltTable

FORMAT, VERSION = "splicewood.orthologs.batch", 1
ORTHOLOG_OUTPUTS = OutputSet(
    "orthologs", OrthologFamilyRow, tuple(f"{name}.tsv" for name in TABLES), (BRANCHES, FAMILY_BRANCHES, TREE)
)
_STATISTICS_VERSION = 1  # a family whose stored statistics have another version is solved again
_MIN_LISTED_EVENTS = 0.01  # a family with fewer expected births and losses on a branch has no row for it
_DEFAULT_SETTINGS = OrthologSettings()


class BranchRates(msgspec.Struct, frozen=True):
    """The expected events on the branch above a node of the shared tree, summed over the families that have it."""

    branch: str
    parent: str | None
    length: float | None
    families: Count  # that have this node below their own root
    annotated_births: float  # of lineages with an annotated transcript
    births: float  # the same, divided by the probability of being annotated
    birth_rate: float | None  # `births` per family and unit of length
    lineages: float  # present in the parent
    losses: float  # of those, not counting the ones that are only unannotated
    loss_rate: float | None  # per lineage and unit of length
    lineages_at_family_root: float  # born on this branch or earlier, in families whose root is this node
    depth: float | None  # at a leaf, the mean annotation depth


class OrthologRunDocument(TypedDict):
    """A run of 'splicewood orthologs -o'. Each family's own JSON has the checksums of its inputs."""

    format: Literal["splicewood.orthologs.batch"]
    version: Literal[1]
    program: Program
    settings: OrthologSettingsRecord
    inputs: Annotated[list[InputRecord], Meta(description="The shared tree, if one was given.")]
    prior: Annotated[dict[str, Any] | None, Meta(description="The shared prior; null if the run stopped before it.")]
    shared_tree: Annotated[list[GeneRecord], Meta(description="Empty if there is none.")]
    branches: Annotated[list[BranchRates], Meta(description="One for each node of shared_tree.")]
    families: list[OrthologFamilyRow]


@dataclass(frozen=True)
class OrthologRun:
    """A run's summary and rates per branch. A family's posterior is loaded on demand by `read_result`."""

    directory: Path
    settings: OrthologSettings
    prior: Prior | None
    shared_tree: GeneTree | None
    branches: tuple[BranchRates, ...]  # for each node of the shared tree
    families: tuple[OrthologFamilyRow, ...]

    def read_result(self, family: str) -> OrthologResult:
        """Load the result of `family`, named as in the summary."""
        row = next((row for row in self.families if row.family == family), None)
        if row is None:
            raise InputError(f"the run has no family {quote_name(family)}")
        result = read_ortholog_result(path := find_result_path(self.directory, row))
        if (result.family.name, result.converged, result.settings) != (row.family, row.converged, self.settings):
            raise InputError("a later run has replaced this result. Open the run again", str(path))
        return result


def run_ortholog_batch(
    inputs: StrPath | Iterable[StrPath],
    out: StrPath,
    settings: OrthologSettings = _DEFAULT_SETTINGS,
    options: ReadOptions = DEFAULT_OPTIONS,
    *,
    shared_tree: StrPath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    job: Job | None = None,
) -> BatchReport:
    """Estimate the orthologous isoforms of many families in parallel, reusing the results that are already in `out`.

    The families first fit one prior of the rates and of each species' annotation depth. A family's error is recorded
    as its status, not raised. A cancelled run writes the tables of the solved families.

    Parameters
    ----------
    inputs : str, Path or iterable of them
        As for `run_batch`.
    out : str or Path
        The output directory.
    settings : OrthologSettings, optional
        Applied to every family. The limits are per family.
    options : ReadOptions, optional
        The options for reading trees and tables.
    shared_tree : str or Path, optional
        The tree on which rates are pooled, also used by families without a tree.
    jobs : int, optional
        The number of local processes. By default, one per core.
    scheduler : str, optional
        The address of a Dask scheduler to use in place of local processes.
    job : Job, optional
        Reports progress, and cancels the run.

    Returns
    -------
    BatchReport
        The counts of `solved`, `reused`, `unconverged` and `failed` families.

    Examples
    --------
    >>> import splicewood as sw
    >>> from pathlib import Path
    >>> _ = Path("genome.csv").write_text("family,gene,transcript,exons\\nA,human,t,a b\\nA,mouse,t,a b\\n")
    >>> _ = Path("species.nwk").write_text("(human,mouse);")
    >>> sw.run_ortholog_batch(["species.nwk", "genome.csv"], "out", jobs=1).solved
    1
    """
    make_plan = make_planner(inputs, out, shared_tree, options)
    return run_plan(make_plan, out, OrthologModel(settings, options), jobs=jobs, scheduler=scheduler, job=job)


class OrthologModel(BatchModel):
    """The probabilistic model, with the default limits of a batch."""

    outputs = ORTHOLOG_OUTPUTS

    def __init__(self, settings: OrthologSettings, options: ReadOptions):
        self._settings = replace(
            settings,
            time_limit=float(settings.time_limit or DEFAULT_TIME_LIMIT),
            max_solutions=settings.max_solutions or BATCH_SOLUTION_COUNT,
            max_work=float(settings.max_work or BATCH_MAX_WORK),
        )
        self.config = BatchConfig(self._settings, options)

    def prepare(
        self, entries: Iterable[FamilyEntry], load: FamilyLoader, workers: WorkerPool, journal: Journal, job: Job
    ) -> None:
        """Fit the shared prior on the families whose names have the lowest hashes, or take it from the journal."""
        job.report_progress("Fitting the rates and annotation depths that the families share")
        inputs = []
        for entry in heapq.nsmallest(MAX_POOLED_FAMILIES, entries, lambda entry: _hash(entry.name)):
            if job.stop_reason:
                return
            with suppress(Exception):  # recorded as the family's status when it is loaded again
                inputs.append(load(entry))
        config, seed = self.config, self._settings.seed
        key = _hash([seed, repr(config.options), config.version, [item.fingerprint_fields for item in inputs]])
        if saved := journal.get_value("prior", key):
            self.config = config._replace(prior=msgspec.msgpack.decode(saved, type=Prior))
            return
        families, species = [], []
        for family_input, family in _parse_families(inputs, workers, config.options, job):
            with suppress(InputError):  # the family's worker reports it
                species.append(list_species(family, family_input.species))
                families.append(family)
        if job.stop_reason:
            return
        with suppress(StoppedError):
            prior = fit_shared_prior(families, job, seed=seed, species=species) if len(families) > 1 else DEFAULT_PRIOR
            serialised = msgspec.msgpack.encode(prior, enc_hook=float)
            journal.store_value("prior", key, serialised)
            self.config = config._replace(prior=msgspec.msgpack.decode(serialised, type=Prior))

    def make_config_key(self) -> bytes:
        config = self.config
        return _hash([FORMAT, _STATISTICS_VERSION, self._settings, repr(config.options), config.version, config.prior])

    def count_row(self, report: BatchReport, row: OrthologFamilyRow) -> None:
        report.unconverged += row.converged is False

    def write_pooled_tables(self, journal: Journal, mapper: TreeMapper) -> list[BranchRates]:
        shared_tree, output_directory = mapper.shared_tree, journal.output_directory
        totals = np.zeros((len(shared_tree or ()), 8))  # the 5 event columns, root lineages, and two family counts
        with ExitStack() as files:
            writers = {
                name: files.enter_context(open_table_writer(output_directory / f"{name}.tsv", ("family", *header)))
                for name, (header, _) in TABLES.items()
            }
            if shared_tree:
                columns = "family", "branch", "births", "losses"
                add_events = files.enter_context(open_table_writer(output_directory / FAMILY_BRANCHES, columns))
            for family, tree, serialised in journal.iterate_statistics():
                statistics = decode_statistics(serialised)
                for name, write_rows in writers.items():
                    write_rows(statistics.tables[name])
                if shared_tree and (nodes := mapper.map_tree(tree).nodes):
                    events = np.zeros_like(totals)
                    _add_events(events, nodes, statistics.events, shared_tree, mapper.map_tree(tree).parents)
                    totals += events
                    add_events(
                        map(format_cell, (family, branch, round(births, 3), round(losses, 3)))
                        for branch, (births, losses) in zip(shared_tree.names, events[:, [1, 3]].tolist(), strict=True)
                        if max(births, losses) >= _MIN_LISTED_EVENTS
                    )
        if shared_tree is None:
            return []
        branches = [_make_branch_rates(shared_tree, node, row) for node, row in enumerate(totals.tolist())]
        rows_from_root = map(msgspec.structs.astuple, reversed(branches))
        write_table(output_directory / BRANCHES, BranchRates.__struct_fields__, rows_from_root)
        write_text(output_directory / TREE, format_gene_tree(shared_tree))
        return branches

    def build_run_document(
        self,
        sources: Iterable[Source],
        shared_tree: GeneTree | None,
        branches: Iterable[BranchRates],
        families: Iterable[OrthologFamilyRow],
    ) -> dict[str, Any]:
        return {
            **make_document_header(FORMAT, VERSION),
            "settings": encode_settings(self._settings),
            "inputs": make_input_records(sources),
            "prior": msgspec.to_builtins(self.config.prior),
            "shared_tree": make_gene_records(shared_tree) if shared_tree else [],
            "branches": list(map(msgspec.structs.asdict, branches)),
            "families": map(msgspec.structs.asdict, families),
        }


def _parse_families(
    inputs: Sequence[FamilyInput], workers: WorkerPool, options: ReadOptions, job: Job
) -> Iterator[tuple[FamilyInput, Family]]:
    """Yield the valid families of `inputs`, in any order. Tables that need an alignment are built by `workers`."""
    pending_inputs = {item.name: item for item in inputs if item.builder}
    total_count, config = len(pending_inputs), BatchConfig(None, options)
    for family_input, outcome in dispatch_families(
        iter([*pending_inputs.values()]), workers, config, lambda: len(pending_inputs), lambda: not job.stop_reason
    ):
        del pending_inputs[family_input.name]
        stage = "Building the tables on which the shared rates are fitted"
        job.report_progress(stage, fraction_complete=1 - len(pending_inputs) / total_count)
        if isinstance(outcome, BuiltTable):
            yield family_input, replace(outcome.family, name=family_input.name)
    for family_input in inputs:
        if not family_input.builder and not job.stop_reason:
            with suppress(Exception):  # the family's worker reports it
                yield family_input, parse_family_input(family_input, options, False)


def _hash(value: object) -> bytes:
    return hashlib.sha256(msgspec.msgpack.encode(value)).digest()


def _add_events(
    totals: Floats, nodes: Sequence[int], events: list[list[float]], shared_tree: GeneTree, parents: Sequence[int]
) -> None:
    """Add a family's `events` to `totals`. A branch that spans several shared ones is divided by their lengths."""
    for node, parent, (*counts, depth) in zip(nodes, parents, events, strict=True):
        totals[node, [4, 7]] += depth, 1
        if parent < 0:
            totals[node, 5] += counts[1]
            continue
        path = [node]
        while shared_tree.parents[path[-1]] != nodes[parent]:
            path.append(shared_tree.parents[path[-1]])
        lengths = np.array([shared_tree.lengths[member] or 0 for member in path])
        fractions = (
            lengths / lengths.sum() if shared_tree.has_lengths and lengths.any() else np.full(len(path), 1 / len(path))
        )
        annotated_births, births, lineages, losses = counts
        totals[path, 0] += annotated_births * fractions
        totals[path, 1] += births * fractions
        totals[path, 2] += lineages - losses * (1 - fractions.cumsum())  # less those lost higher on the path
        totals[path, 3] += losses * fractions
        totals[path, 6] += 1


def _make_branch_rates(shared_tree: GeneTree, node: int, totals: list[float]) -> BranchRates:
    annotated_births, births, lineages, losses, depth_sum, root_lineages, families, node_families = totals
    length = None if node == shared_tree.root else shared_tree.lengths[node]

    def round_rate(rate: float) -> float:
        return float(f"{rate:.4g}")

    return BranchRates(
        shared_tree.names[node],
        None if node == shared_tree.root else shared_tree.names[shared_tree.parents[node]],
        shared_tree.lengths[node],
        round(families),
        round(annotated_births, 3),
        round(births, 3),
        round_rate(births / families / length) if families and length else None,
        round(lineages, 3),
        round(losses, 3),
        round_rate(-math.log1p(-losses / lineages) / length) if losses < lineages and length else None,
        round(root_lineages, 3),
        round(depth_sum / node_families, 3) if node_families and not shared_tree.children[node] else None,
    )


def read_ortholog_run(path: StrPath) -> OrthologRun:
    """Read the output of `run_ortholog_batch`.

    Parameters
    ----------
    path : str or Path
        The output directory, or its run.json or summary.tsv.

    Returns
    -------
    OrthologRun
        Has the rows `families` and `branches`, and the shared `prior`. `read_result(name)` loads a family.

    Examples
    --------
    >>> import splicewood as sw
    >>> from pathlib import Path
    >>> _ = Path("genome.csv").write_text("family,gene,transcript,exons\\nA,human,t,a b\\nA,mouse,t,a b\\n")
    >>> _ = Path("species.nwk").write_text("(human,mouse);")
    >>> _ = sw.run_ortholog_batch(["species.nwk", "genome.csv"], "out", jobs=1)
    >>> [(row.family, row.status) for row in sw.read_ortholog_run("out").families]
    [('A', 'ok')]
    """
    file = find_run_file(Path(path)) or Path(path)
    return decode_ortholog_run(read_json(file), file.absolute().parent, str(file))


def decode_ortholog_run(document: Mapping[str, Any], directory: Path, path: str) -> OrthologRun:
    """Validate `document`, read from `path`, and return the run whose files are in `directory`."""
    if document.get("format") != FORMAT:
        raise InputError(f"this is not a run of 'splicewood orthologs': its format is not {FORMAT}", path)
    check_format_version(document, VERSION, path)
    saved = validate_document(document, OrthologRunDocument, path)
    tree = decode_shared_tree(saved["shared_tree"], [row.branch for row in saved["branches"]], path)
    check_family_paths(saved["families"], path)
    prior = None if saved["prior"] is None else validate_document(saved["prior"], Prior, path)
    settings = decode_settings(saved["settings"], path)
    return OrthologRun(directory, settings, prior, tree, tuple(saved["branches"]), tuple(saved["families"]))
