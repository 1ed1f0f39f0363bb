"""The task that a local or cluster worker runs, without file system access."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from splicewood.analyses import ORTHOLOGS, PARSIMONY, ReusedEstimates, RunOptions, encode_result, get_model
from splicewood.batch.family_input import FamilyInput, parse_family_input
from splicewood.batch.summary import SerialisedSummary, serialise_summary
from splicewood.errors import SplicewoodError
from splicewood.forests.evidence import ModelSettings
from splicewood.io.json_files import iterate_json_chunks
from splicewood.io.options import ReadOptions
from splicewood.jobs import Job
from splicewood.version import __version__
lazy from splicewood.batch.ortholog_summary import serialise_ortholog_summary
lazy from splicewood.exons.table import BuiltTable
lazy from splicewood.posterior.prior import Prior

SECONDS_PER_TASK = 1.0  # after this, the remaining families are requeued for idle workers
# By the format of each model. The lambdas defer their imports until the first call.
_SUMMARY_SERIALISERS: dict[str, Callable[[Any, dict[str, list[list[str]]]], SerialisedSummary]] = {
    PARSIMONY.document_format: lambda result, _: serialise_summary(result),
    ORTHOLOGS.document_format: lambda result, tables: serialise_ortholog_summary(result, tables),
}


class BatchConfig(NamedTuple):
    """Every input that determines a result, other than the family."""

    settings: ModelSettings | None  # None to return each family's table, which must have a `FamilyBuilder`
    options: ReadOptions
    version: str = __version__
    prior: Prior | None = None  # that the families share

    @property
    def needs_lengths(self) -> bool:
        """Whether a tree without branch lengths is an error."""
        return bool(self.settings and self.settings.needs_branch_lengths)


class SerialisedResult(NamedTuple):
    """A family's serialised result and summary."""

    json: bytes
    summary: SerialisedSummary


type Outcome = SerialisedResult | BuiltTable | str  # a string is an error message


def solve_families(config: BatchConfig, inputs: Sequence[FamilyInput]) -> list[Outcome]:
    """Return the outcomes of the first `inputs`: at least one, and as many as `SECONDS_PER_TASK` allows."""
    if config.version != __version__:
        raise SplicewoodError(f"a worker has splicewood {__version__}, and this is {config.version}")
    outcomes, deadline = [], time.monotonic() + SECONDS_PER_TASK
    for family_input in inputs:
        try:
            outcomes.append(_solve_family(config, family_input))
        except Exception as error:
            outcomes.append(format_failure(error))
        if time.monotonic() > deadline:
            break
    return outcomes


def format_failure(error: Exception) -> str:
    """Return the status text for `error`. An internal error also fails only its own family."""
    if isinstance(error, MemoryError):
        return "there is not enough memory for this family"
    return str(error) if isinstance(error, SplicewoodError) else f"internal error ({type(error).__name__}: {error})"


def _solve_family(config: BatchConfig, family_input: FamilyInput) -> Outcome:
    if builder := family_input.builder:
        built = builder.build_table()
        family = replace(built.family, name=family_input.name)
    else:
        family = parse_family_input(family_input, config.options, config.needs_lengths)
    if config.settings is None:
        return built
    model, reused = get_model(config.settings), ReusedEstimates(prior=config.prior, species=family_input.species)
    result = model.run(family, config.settings, Job(), reused, RunOptions(is_batch=True))
    tables = builder.list_table_rows(built, result) if builder else {}
    summary = _SUMMARY_SERIALISERS[model.document_format](result, tables)
    return SerialisedResult(b"".join(iterate_json_chunks(encode_result(result))), summary)
