"""The run.json document of a finished run. These types also generate the published schema."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, TypedDict

import msgspec
from msgspec import Meta

from splicewood.batch.outputs import find_run_file
from splicewood.batch.summary import OK, FamilyRow
from splicewood.errors import InputError
from splicewood.family import Source
from splicewood.io.atomic import StrPath
from splicewood.io.family_documents import GeneRecord, make_gene_records, tree_from_records
from splicewood.io.json_files import (
    InputRecord,
    Program,
    check_format_version,
    make_corrupt_file_error,
    make_document_header,
    make_input_records,
    read_json,
    validate_document,
)
from splicewood.parsimony.document import read_result
from splicewood.parsimony.result import Result
from splicewood.parsimony.schema import SettingsRecord, settings_from_dict, settings_to_dict
from splicewood.parsimony.settings import Settings
from splicewood.text import quote_name
from splicewood.tree import GeneTree
lazy from splicewood.batch.ortholog_summary import OrthologFamilyRow

FORMAT, VERSION = "splicewood.batch", 1
Count = Annotated[int, Meta(ge=0, lt=2**53)]


class BranchRow(msgspec.Struct, frozen=True):
    """The events on the branch above a node of the shared tree, summed over the families that have this node."""

    branch: str
    parent: str | None
    length: float | None
    families: Count
    births: Count  # this and the next three count each family's first forest
    deaths: Count
    changes: Count
    births_at_family_root: Count  # the births whose age is only a lower bound
    mean_births: float  # each family's mean over its listed forests
    mean_deaths: float
    mean_changes: float


class RunDocument(TypedDict):
    """A run of 'splicewood batch'. Each family's own JSON has the checksums of its inputs."""

    format: Literal["splicewood.batch"]
    version: Literal[1]
    program: Program
    settings: SettingsRecord
    inputs: Annotated[list[InputRecord], Meta(description="The shared tree, if one was given.")]
    shared_tree: Annotated[list[GeneRecord], Meta(description="Empty if there is none.")]
    branches: Annotated[list[BranchRow], Meta(description="One for each node of shared_tree.")]
    families: list[FamilyRow]


@dataclass(frozen=True)
class Run:
    """A run's summary and branch totals. Forests are loaded on demand by `result`."""

    folder: Path
    settings: Settings
    sources: tuple[Source, ...]
    shared_tree: GeneTree | None
    branches: tuple[BranchRow, ...]  # for each node of the shared tree
    families: tuple[FamilyRow, ...]

    def get_result_path(self, row: FamilyRow) -> Path:
        """Return the path of the JSON file of `row`. Raise InputError if the family was not solved."""
        return find_result_path(self.folder, row)

    def result(self, family: str) -> Result:
        """Load the result of `family`, named as in the summary."""
        row = next((row for row in self.families if row.family == family), None)
        if row is None:
            raise InputError(f"the run has no family {quote_name(family)}")
        result = read_result(self.get_result_path(row))
        if (result.family.name, result.cost, result.settings) != (row.family, row.cost, self.settings):
            raise InputError("a later run has replaced this result. Open the run again", str(self.get_result_path(row)))
        return result


def find_result_path(directory: Path, row: FamilyRow | OrthologFamilyRow) -> Path:
    """Return the path of the JSON file of `row` in a run's `directory`. Raise InputError if it was not solved."""
    if row.status != OK or row.json is None:
        earlier = f". The result of an earlier run is in {row.earlier_json}" if row.earlier_json else ""
        raise InputError(f"family {quote_name(row.family)} has no result: {row.status}{earlier}")
    return directory / row.json


def decode_shared_tree(records: list[GeneRecord], branch_names: list[str], path: str) -> GeneTree | None:
    """Return the tree of `records`, read from `path`, if any. Its node names must equal `branch_names`."""
    tree = tree_from_records(records, path) if records else None
    if branch_names != list(tree.names if tree else ()):
        raise make_corrupt_file_error("its branches are not those of its tree", path)
    return tree


def check_family_paths(rows: Iterable[FamilyRow | OrthologFamilyRow], path: str) -> None:
    """Raise InputError if one of `rows`, read from `path`, names a file outside the run's directory."""
    for file in (PurePosixPath(name) for row in rows for name in (row.json, row.earlier_json) if name):
        if file.is_absolute() or ".." in file.parts or "\0" in str(file):
            raise make_corrupt_file_error("a family's file is outside the run's directory", path)


def build_run_document(
    settings: Settings,
    sources: Iterable[Source],
    shared_tree: GeneTree | None,
    branches: Iterable[BranchRow],
    families: Iterable[FamilyRow],
) -> dict[str, Any]:
    """Return the run.json document, with `families` as an iterator."""
    return {
        **make_document_header(FORMAT, VERSION),
        "settings": settings_to_dict(settings),
        "inputs": make_input_records(sources),
        "shared_tree": make_gene_records(shared_tree) if shared_tree else [],
        "branches": list(map(msgspec.structs.asdict, branches)),
        "families": map(msgspec.structs.asdict, families),
    }


def read_run(path: StrPath) -> Run:
    """Read the output of `run_batch`.

    Parameters
    ----------
    path : str or Path
        The output directory, or its run.json or summary.tsv.

    Returns
    -------
    Run
        Has the rows `families` and `branches`. `result(name)` loads a family's forests.

    Examples
    --------
    >>> import splicewood as sw
    >>> from pathlib import Path
    >>> _ = Path("genome.csv").write_text("family,gene,transcript,exons\\nA,human,t,a b\\nA,mouse,t,a b\\n")
    >>> _ = Path("species.nwk").write_text("(human,mouse);")
    >>> _ = sw.run_batch(["species.nwk", "genome.csv"], "out", jobs=1)
    >>> [(row.family, row.status) for row in sw.read_run("out").families]
    [('A', 'ok')]
    """
    file = find_run_file(Path(path)) or Path(path)
    return run_from_dict(read_json(file), file.absolute().parent, str(file))


def run_from_dict(document: Mapping[str, Any], directory: Path, path: str) -> Run:
    """Validate `document`, read from `path`, and return the run whose files are in `directory`."""
    if document.get("format") != FORMAT:
        raise InputError(f"this is not a run of 'splicewood batch': its format is not {FORMAT}", path)
    check_format_version(document, VERSION, path)
    saved = validate_document(document, RunDocument, path)
    tree = decode_shared_tree(saved["shared_tree"], [row.branch for row in saved["branches"]], path)
    check_family_paths(saved["families"], path)
    settings, sources = (
        settings_from_dict(saved["settings"], path),
        tuple(Source(**record) for record in saved["inputs"]),
    )
    return Run(directory, settings, sources, tree, tuple(saved["branches"]), tuple(saved["families"]))
