"""The `batch` section of a project: the summary of a run and the path of its output directory."""

import os
from pathlib import Path
from typing import Any, TypedDict

import msgspec

from splicewood.batch import orthologs
from splicewood.batch.orthologs import OrthologRun
from splicewood.batch.run_file import Run, build_run_document, run_from_dict
from splicewood.io.family_documents import make_gene_records
from splicewood.io.json_files import make_document_header, replace_surrogates, validate_document
from splicewood.posterior.document import encode_settings


class _Section(TypedDict):
    run: dict[str, Any]
    folder: str


def get_run_directory(run: Run | OrthologRun) -> Path:
    """Return the output directory of `run`."""
    return run.folder if isinstance(run, Run) else run.directory


def to_section(run: Run | OrthologRun) -> dict[str, Any]:
    """Serialise the summary of `run`. The forests of its families remain in the output directory."""
    if isinstance(run, Run):
        document = build_run_document(run.settings, run.sources, run.shared_tree, run.branches, run.families)
    else:
        document = {
            **make_document_header(orthologs.FORMAT, orthologs.VERSION),
            "settings": encode_settings(run.settings),
            "inputs": [],
            "prior": msgspec.to_builtins(run.prior),
            "shared_tree": make_gene_records(run.shared_tree) if run.shared_tree else [],
            "branches": list(map(msgspec.structs.asdict, run.branches)),
            "families": map(msgspec.structs.asdict, run.families),
        }
    return {
        "folder": replace_surrogates(os.fspath(get_run_directory(run))),
        "run": document | {"families": list(document["families"])},
    }


def from_section(section: dict[str, Any], path: str) -> Run | OrthologRun:
    """Parse `section`, read from `path`. Without a `folder` key, the output directory is the parent of `path`."""
    validated = validate_document({"folder": "", **section}, _Section, path)
    decode = orthologs.decode_ortholog_run if validated["run"].get("format") == orthologs.FORMAT else run_from_dict
    return decode(validated["run"], Path(path).absolute().parent / validated["folder"], path)
