"""The fields of a parsimony document, and the conversion of settings, costs and counts."""

import math
from decimal import Decimal
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from msgspec import Meta

from splicewood.errors import InputError
from splicewood.forests.document import AncestryRecord, ForestRecords, SolutionTrees, TreeLeaves
from splicewood.io import limits
from splicewood.io.family_documents import FamilyDocument
from splicewood.io.json_files import Index, Program, generate_json_schema, make_corrupt_file_error, validate_document
from splicewood.jobs import StopReason
from splicewood.parsimony.settings import Settings
from splicewood.text import simplify_number

FORMAT: Literal["splicewood.forests"] = "splicewood.forests"
VERSION: Literal[1] = 1

Cost = Annotated[float, Meta(ge=0)]
ForestCount = Annotated[
    Annotated[int, Meta(ge=1)] | Annotated[str, Meta(pattern="^[1-9][0-9]*$")] | None,
    Meta(description="The number of optimal forests, if it is known; as digits in a string past 2**53."),
]


class SettingsRecord(TypedDict):
    """The costs, the link rule and the limits of the run."""

    birth: Cost
    death: Cost
    change: Cost | Literal["inf"]
    link: bool
    max_solutions: int
    time_limit: float | None
    ancestors: NotRequired[Literal["parsimony", "dollo"]]
    model: NotRequired[Literal["basic", "extended"]]
    seconds_allowed: NotRequired[
        Annotated[float | None, Meta(description="The limit in force: time_limit, or else the model's default.")]
    ]
    method: NotRequired[Literal["exact", "topology"]]


class TopologiesRecord(TypedDict):
    """The counts of the topology method. Each topology that it visited was pruned or refined."""

    seen: Index
    pruned: Index
    refined: Index
    rechecked: Annotated[Index, Meta(description="Refined topologies whose leaves were assigned again, without loss.")]


class SolverRecord(TypedDict):
    """The solver's settings, and what it established."""

    settings: SettingsRecord
    cost: Cost
    lower_bound: Annotated[float, Meta(description="No forest costs less.")]
    optimal: Annotated[bool, Meta(description="It is proven that no forest costs less than cost.")]
    complete: Annotated[bool, Meta(description="Every optimal forest is listed. If not, ranks are a sample's.")]
    forest_count: ForestCount
    stopped: StopReason | None
    forced_links: Annotated[
        list[str] | None,
        Meta(description="Genes that share a tree with a sibling only because of the link rule; null if not known."),
    ]
    seconds: Annotated[dict[str, float], Meta(description="solve: from parsed input to the optimum, without ties.")]
    statuses: Annotated[
        list[Annotated[str, Meta(pattern="^[012]*$")]],
        Meta(description="For each of genes, a digit for each of exons: 0 absent, 1 alternative, 2 constitutive."),
    ]
    ancestry: NotRequired[AncestryRecord]
    topologies: NotRequired[TopologiesRecord]


class SavedResult(SolverRecord):
    """The fields from which, with the family, a result is rebuilt."""

    solutions: Annotated[list[SolutionTrees], Meta(min_length=1)]
    trees: list[TreeLeaves]


class ResultDocument(SolverRecord, FamilyDocument, ForestRecords):
    """Transcript forests of least cost, as `splicewood infer --json` writes them. Later versions may add fields."""

    format: Literal["splicewood.forests"]
    version: Literal[1]
    program: Program


def build_schema() -> dict[str, Any]:
    """Return the JSON Schema of a result file."""
    return generate_json_schema(ResultDocument, FORMAT)


def encode_cost(cost: float) -> float | Literal["inf"]:
    """Return `cost` as a JSON value. Strict JSON has no infinity, so that is "inf" as a string."""
    return "inf" if cost == math.inf else simplify_number(cost)


def encode_count(count: int | None) -> int | str | None:
    """Return `count` as a JSON value: a string above 2**53, where most JSON readers would round it."""
    return count if count is None or count <= 2**53 else str(Decimal(count))


def decode_count(count: int | str | None, path: str | None) -> int | None:
    """Parse `count` as written by `encode_count`. Raise `InputError` if it has more than `MAX_TRANSCRIPTS` digits."""
    if not isinstance(count, str):
        return count
    limits.check_limit(len(count), limits.MAX_TRANSCRIPTS, "digits in the number of forests", path)
    return int(Decimal(count))  # int() alone refuses thousands of digits


def settings_to_dict(settings: Settings) -> SettingsRecord:
    """Return the JSON record of `settings`."""
    seconds_allowed = None if settings.seconds_allowed is None else simplify_number(settings.seconds_allowed)
    return {
        "birth": simplify_number(settings.birth),
        "death": simplify_number(settings.death),
        "change": encode_cost(settings.change),
        "link": bool(settings.link),
        "max_solutions": settings.max_solutions,
        "time_limit": None if settings.time_limit is None else seconds_allowed,
        "ancestors": settings.ancestors,
        "method": settings.method,
        "model": settings.model,
        "seconds_allowed": seconds_allowed,
    }


def settings_from_dict(document: object, path: str | None = None) -> Settings:
    """Return the settings in `document`. Raise `InputError` if they are invalid."""
    saved = validate_document(document, SettingsRecord, path)
    costs = [simplify_number(float(cost)) for cost in (saved["birth"], saved["death"], saved["change"])]
    # JSON has no infinity: a run without a limit has null in both fields.
    time_limit = saved["time_limit"]
    if time_limit is None and saved.get("seconds_allowed", 0) is None:
        time_limit = math.inf
    try:
        options = saved["link"], saved["max_solutions"], time_limit, saved.get("ancestors", "parsimony")
        model, method = saved.get("model", "basic"), saved.get("method", "exact")
        return Settings(costs[0], costs[1], costs[2], *options, model=model, method=method)
    except InputError as error:
        raise make_corrupt_file_error(error.reason, path) from None
