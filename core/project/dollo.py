"""The `dollo` section of a project: the matrix, its trees, the settings, and every result with its draws."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, NotRequired, TypedDict, get_args

import numpy as np
from msgspec import Meta

from splicewood.dollo import Dataset, Matrix, Model, Sampling, schema
from splicewood.dollo.chains import Trace
from splicewood.dollo.documents import build_settings_record, parse_settings_record
from splicewood.dollo.matrix import MAX_COUNT, parse_symbol
from splicewood.dollo.parameters import Quantity
from splicewood.dollo.tables import list_analyses
from splicewood.errors import InputError
from splicewood.family import Source
from splicewood.io.family_documents import GeneRecord, make_gene_records, tree_from_records
from splicewood.io.json_files import (
    InputRecord,
    make_corrupt_file_error,
    make_input_records,
    replace_surrogates,
    validate_document,
)

type PageKey = Literal["posterior", "branches", "groups", "check", "fit", "trees", "ancestors"]
PAGE_KEYS: tuple[PageKey, ...] = get_args(PageKey.__value__)
type Traces = Mapping[str | None, Trace]


class _MatrixRecord(TypedDict):
    taxa: list[str]
    symbols: list[str]
    cells: bytes  # row-major indices into `symbols`
    counts: list[Annotated[int, Meta(ge=1, le=MAX_COUNT)]]
    ids: list[str]
    groups: list[str]
    state_names: list[str]


class _TreeRecord(TypedDict):
    name: str
    nodes: Annotated[list[GeneRecord], Meta(min_length=1)]
    files: list[InputRecord]
    notes: list[str]


class Results(TypedDict):
    """The latest document of each command."""

    sample: NotRequired[schema.SampleDocument]
    fit: NotRequired[schema.FitDocument]
    compare: NotRequired[schema.CompareDocument]
    ancestors: NotRequired[schema.AncestorsDocument]


class _Section(TypedDict):
    matrix: _MatrixRecord
    trees: Annotated[list[_TreeRecord], Meta(min_length=1)]
    settings: schema.SettingsRecord
    observed_is_explicit: NotRequired[bool]  # if false, the rule "any" is the default, which is checked for bias
    results: Results
    # One array for all characters, then one per group: little-endian float64, (2 + parameters, chains, draws).
    # Its first two rows are the log-likelihood and the log prior.
    draws: list[bytes]
    page: PageKey


@dataclass(frozen=True)
class DolloProject:
    """The analysed tree is `datasets[0]`; the others are for comparison. Each result records its own settings."""

    datasets: tuple[Dataset, ...]
    model: Model = field(default_factory=Model)
    sampling: Sampling = field(default_factory=Sampling)
    results: Results = field(default_factory=Results)
    traces: Traces = field(default_factory=dict)  # of `results["sample"]`
    page: PageKey = PAGE_KEYS[0]

    @classmethod
    def from_datasets(cls, *datasets: Dataset) -> DolloProject:
        """Return a project without results."""
        return cls(datasets)


def to_section(project: DolloProject) -> dict[str, Any]:
    """Serialise `project`. The JSON encoder writes the bytes fields as base64."""
    first_dataset = project.datasets[0]
    matrix = first_dataset.matrix
    return {
        "matrix": {
            "taxa": matrix.taxa,
            "symbols": matrix.symbols,
            "cells": matrix.cells.tobytes(),
            "counts": matrix.counts.tolist(),
            "ids": matrix.ids,
            "groups": matrix.groups,
            "state_names": first_dataset.state_names,
        },
        "trees": [
            {
                "name": replace_surrogates(dataset.name),
                "nodes": make_gene_records(dataset.tree),
                "files": make_input_records(dataset.sources),
                "notes": dataset.notes,
            }
            for dataset in project.datasets
        ],
        "settings": build_settings_record(project.model, project.sampling),
        "observed_is_explicit": project.model.observed is not None,
        "results": dict(project.results),
        "draws": [
            np.vstack([[trace.log_likelihood, trace.log_prior], trace.draws]).astype("<f8").tobytes()
            for trace in project.traces.values()
        ],
        "page": project.page,
    }


def from_section(section: dict[str, Any], path: str) -> DolloProject:
    """Parse a `section` written by `to_section`. Raise `InputError`, naming `path`, if it is invalid."""
    saved = validate_document(section, _Section, path)
    results, state_names = saved["results"], tuple(saved["matrix"]["state_names"])
    trees = [tree_from_records(tree["nodes"], path) for tree in saved["trees"]]
    if "ancestors" in results:
        tree_from_records(list(results["ancestors"]["nodes"]), path)
    try:
        matrix = _parse_matrix(saved["matrix"], saved["trees"][0]["files"])
        datasets = tuple(
            Dataset(
                tree,
                matrix,
                tree_record["name"],
                _parse_sources(tree_record["files"]),
                tuple(tree_record["notes"]),
                state_names,
            )
            for tree, tree_record in zip(trees, saved["trees"], strict=True)
        )
        model, sampling = parse_settings_record(saved["settings"])
        if model.observed == "any" and not saved.get("observed_is_explicit"):
            model = replace(model, observed=None)
        if state_names and (len(state_names), matrix.states) != (2, 2):
            raise ValueError("exons have two live states")
        for document in results.get("sample"), results.get("fit"), results.get("compare"), results.get("ancestors"):
            if document:
                parse_settings_record(document["settings"])
                if schema.has_estimates(document):
                    names_by_analysis = [list(analysis["parameters"]) for _, analysis in list_analyses(document)]
                    if any(
                        not parameter_names or parameter_names != names_by_analysis[0]
                        for parameter_names in names_by_analysis
                    ):
                        raise ValueError("the groups of a result must have the same parameters")
        traces = _parse_traces(results["sample"], saved["draws"]) if "sample" in results else {}
    except ValueError as error:
        raise make_corrupt_file_error(error.reason if isinstance(error, InputError) else str(error), path) from None
    return DolloProject(datasets, model, sampling, results, traces, saved["page"])


def _parse_sources(files: list[InputRecord]) -> tuple[Source, ...]:
    return tuple(Source(**record) for record in files)


def _parse_matrix(record: _MatrixRecord, files: list[InputRecord]) -> Matrix:
    row_count, symbols = len(record["counts"]), tuple(record["symbols"])
    cells = np.frombuffer(record["cells"], np.uint8).reshape(row_count, len(record["taxa"]))
    if cells.max() >= len(symbols) or any(parse_symbol(symbol) != symbol for symbol in symbols):
        raise ValueError("matrix.cells or matrix.symbols has an invalid symbol")
    if not {len(record["ids"]), len(record["groups"])} <= {0, row_count}:
        raise ValueError("the matrix has ids or groups for only some of its rows")
    source = next((source for source in _parse_sources(files) if source.role != "tree"), None)
    labels = tuple(record["ids"]), tuple(record["groups"])
    return Matrix(tuple(record["taxa"]), symbols, cells, np.array(record["counts"], np.int64), *labels, source=source)


def _parse_traces(document: schema.SampleDocument, draws: list[bytes]) -> Traces:
    analyses: dict[str | None, schema.PosteriorRecord] = {None: document}
    analyses |= {group["name"]: group for group in document["groups"]}
    traces = {}
    for (name, analysis), buffer in zip(analyses.items(), draws, strict=True):
        quantities = tuple(Quantity(name, parameter["meaning"]) for name, parameter in analysis["parameters"].items())
        values = np.frombuffer(buffer, "<f8").reshape(2 + len(quantities), -1, max(1, analysis["draws"]))
        if not values.size or not np.isfinite(values).all():
            raise ValueError("draws is empty or has a value that is not finite")
        traces[name] = Trace(quantities, values[2:], values[0], values[1])
    return traces
