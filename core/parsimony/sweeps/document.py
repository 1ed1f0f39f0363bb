"""Serialisation of a sweep. The TypedDicts also generate the published schema."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from msgspec import Meta

from splicewood.errors import InputError
from splicewood.family import Family
from splicewood.forests.document import Leaf
from splicewood.io.family_documents import FamilyDocument, family_from_dict, make_family_document
from splicewood.io.json_files import (
    Index,
    Program,
    check_format_version,
    get_program_record,
    make_corrupt_file_error,
    validate_document,
)
from splicewood.jobs import StopReason
from splicewood.parsimony.schema import (
    Cost,
    ForestCount,
    SettingsRecord,
    decode_count,
    encode_cost,
    encode_count,
    settings_from_dict,
    settings_to_dict,
)
from splicewood.parsimony.sweeps.grid import EVENTS, Grid
from splicewood.parsimony.sweeps.result import Cell, CellStatus, Group, Span, Sweep
from splicewood.text import simplify_number

FORMAT: Literal["splicewood.sweep"] = "splicewood.sweep"
VERSION: Literal[1] = 1

SpanField = Annotated[list[Index], Meta(min_length=2, max_length=2, description="Least and most in the ties listed.")]


class GridRecord(TypedDict):
    """The costs on each axis, rising."""

    birth: list[Cost]
    death: list[Cost]
    change: list[Cost | Literal["inf"]]


class CellRecord(TypedDict):
    """One point of the grid. Its findings are null if it has no forest."""

    birth: Cost
    death: Cost
    change: Cost | Literal["inf"]
    status: CellStatus
    cost: Cost | None
    lower_bound: Cost | None
    optimal: bool
    complete: Annotated[bool, Meta(description="Every optimal forest was listed.")]
    forest_count: ForestCount
    listed: Index
    trees: SpanField | None
    ancestral_transcripts: SpanField | None
    forced_links: NotRequired[
        Annotated[
            list[str] | None, Meta(description="Genes that only the link rule joins to a sibling; null if unknown.")
        ]
    ]


class GroupRecord(TypedDict):
    """Transcripts that share a tree in every listed forest of some cells."""

    leaves: Annotated[list[Leaf], Meta(min_length=2)]
    holds_in: Annotated[list[Index], Meta(description="Those cells, as indices into cells.")]
    forced_in: NotRequired[Annotated[list[Index], Meta(description="Those of them in which a forced link joins it.")]]


class SweepRecord(TypedDict):
    """A sweep without its family, as a project stores it."""

    settings: Annotated[SettingsRecord, Meta(description="The grid replaces its costs.")]
    grid: GridRecord
    solves: Annotated[Index, Meta(description="Cells that were solved; the others follow from them.")]
    stopped: StopReason | None
    seconds: dict[str, float]
    cells: Annotated[list[CellRecord], Meta(description="By birth, then death, then change.")]
    groups: list[GroupRecord]


class SweepDocument(SweepRecord, FamilyDocument):
    """A grid of costs, as `splicewood sweep --json` writes it. Later versions may add fields."""

    format: Literal["splicewood.sweep"]
    version: Literal[1]
    program: Program


def sweep_to_dict(sweep: Sweep) -> dict[str, Any]:
    """Convert a sweep to the plain data of its JSON document.

    Parameters
    ----------
    sweep : Sweep
        The result of `splicewood.sweep`.

    Returns
    -------
    dict
        The document, which includes the family.

    Examples
    --------
    >>> import splicewood as sw
    >>> family = sw.example_family("MAG")
    >>> grid = sw.Grid(birth=(5,), death=(1,), change=(3,))
    >>> sw.sweep_to_dict(sw.sweep(family, grid))["cells"][0]["cost"]
    31
    """
    header = {"format": FORMAT, "version": VERSION, "program": get_program_record()}
    return {**header, **encode_sweep(sweep), **make_family_document(sweep.family)}


def sweep_from_dict(document: Mapping[str, Any], path: str | None = None) -> Sweep:
    """Return the sweep in `document`. Its costs are not verified."""
    if not isinstance(document, Mapping) or document.get("format") != FORMAT:
        raise InputError(f"this is not a result of 'splicewood sweep': its format is not {FORMAT}", path)
    check_format_version(document, VERSION, path)
    return decode_sweep(document, family_from_dict(document, path), path)


def encode_sweep(sweep: Sweep) -> SweepRecord:
    """Return the record of `sweep`, without its family."""
    family, grid = sweep.family, sweep.grid
    leaves: list[Leaf] = [
        {"gene": family.tree.names[transcript.gene], "transcript": transcript.name} for transcript in family.transcripts
    ]
    return {
        "settings": settings_to_dict(sweep.settings),
        "grid": {"birth": list(grid.birth), "death": list(grid.death), "change": list(map(encode_cost, grid.change))},
        "solves": sweep.solves,
        "stopped": sweep.stopped,
        "seconds": {"solve": round(sweep.seconds, 6)},
        "cells": [_encode_cell(cell, family) for cell in sweep.cells],
        "groups": [
            {
                "leaves": [leaves[leaf] for leaf in group.leaves],
                "holds_in": list(group.holds_in),
                "forced_in": sweep.get_forced_cells(group),
            }
            for group in sweep.groups
        ],
    }


def decode_sweep(document: object, family: Family, path: str | None) -> Sweep:
    """Return the sweep of `family` that `encode_sweep` wrote as `document`."""
    saved = validate_document(document, SweepRecord, path)
    try:
        grid = Grid(*([float(cost) for cost in saved["grid"][event]] for event in EVENTS))
    except InputError as error:
        raise make_corrupt_file_error(error.reason, path) from None
    if [tuple(float(record[event]) for event in EVENTS) for record in saved["cells"]] != grid.points:
        raise make_corrupt_file_error("the cells of its sweep are not those of the grid", path)
    cells, gene_indices = [], {name: gene for gene, name in enumerate(family.tree.names[:-1])}
    for costs, record in zip(grid.points, saved["cells"], strict=True):
        spans = [Span(*span) if span else None for span in (record["trees"], record["ancestral_transcripts"])]
        values = record["cost"], record["lower_bound"], record["listed"] or None, *spans
        if any((value is None) == (record["status"] in ("optimal", "not proven")) for value in values):
            raise make_corrupt_file_error("a cell of its sweep contradicts its status", path)
        forest_count = decode_count(record["forest_count"], path)
        forced_names = record.get("forced_links")
        if not gene_indices.keys() >= set(forced_names or ()):
            raise make_corrupt_file_error("a forced link of its sweep has an unknown gene", path)
        forced = None if forced_names is None else frozenset(map(gene_indices.__getitem__, forced_names))
        cells.append(
            Cell(
                costs,
                record["status"],
                record["cost"],
                record["lower_bound"],
                forest_count,
                record["listed"],
                spans[0],
                spans[1],
                forced,
            )
        )
    transcript_indices = {
        (family.tree.names[transcript.gene], transcript.name): index
        for index, transcript in enumerate(family.transcripts)
    }
    groups, solved_cells = [], {index for index, cell in enumerate(cells) if cell.listed}
    for group in saved["groups"]:
        leaves = [transcript_indices.get((leaf["gene"], leaf["transcript"]), -1) for leaf in group["leaves"]]
        if min(leaves) < 0 or not group["holds_in"] or not solved_cells.issuperset(group["holds_in"]):
            raise make_corrupt_file_error("a group of its sweep has an unknown transcript or cell", path)
        groups.append(Group(tuple(leaves), tuple(sorted(set(group["holds_in"])))))
    run_fields = saved["solves"], saved["stopped"], saved["seconds"].get("solve", 0)
    return Sweep(family, settings_from_dict(saved["settings"], path), grid, tuple(cells), tuple(groups), *run_fields)


def _encode_cell(cell: Cell, family: Family) -> CellRecord:
    forced = cell.forced_links
    return {
        "birth": cell.costs.birth,
        "death": cell.costs.death,
        "change": encode_cost(cell.costs.change),
        "status": cell.status,
        "cost": None if cell.cost is None else simplify_number(cell.cost),
        "lower_bound": None if cell.lower_bound is None else simplify_number(cell.lower_bound),
        "optimal": cell.status == "optimal",
        "complete": cell.complete,
        "forest_count": encode_count(cell.forest_count),
        "listed": cell.listed,
        "trees": list(cell.trees) if cell.trees else None,
        "ancestral_transcripts": list(cell.ancestral) if cell.ancestral else None,
        "forced_links": None if forced is None else [family.tree.names[gene] for gene in sorted(forced)],
    }
