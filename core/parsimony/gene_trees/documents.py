"""Serialisation of signal tests and rankings. The TypedDicts also generate the published schemas."""

from typing import Annotated, Literal, NotRequired, TypedDict

from msgspec import Meta

from splicewood.forests.document import Fraction
from splicewood.io.family_documents import Provenance, make_family_document
from splicewood.io.json_files import (
    Index,
    InputRecord,
    Program,
    get_program_record,
    make_input_records,
    replace_surrogates,
)
from splicewood.jobs import StopReason
from splicewood.parsimony.gene_trees.cost import Bounds, get_gene_event_cost
from splicewood.parsimony.gene_trees.ranking import Ranking
from splicewood.parsimony.gene_trees.signal import Signal
from splicewood.parsimony.schema import Cost, SettingsRecord, encode_cost, settings_to_dict

GeneEventCost = Annotated[
    Cost, Meta(description="Of each exon that a gene gains or loses. If it is missing, costs exclude those events.")
]


class BoundsRecord(TypedDict):
    """The least cost lies from lower_bound to cost. If both are "inf", no forest exists."""

    cost: Cost | Literal["inf"]
    lower_bound: Cost | Literal["inf"]
    optimal: Annotated[bool, Meta(description="The two are equal.")]


class SignalDocument(BoundsRecord):
    """A test of signal, as `splicewood signal --json` writes it. Later versions may add fields."""

    format: Literal["splicewood.signal"]
    version: Literal[1]
    program: Program
    settings: SettingsRecord
    inputs: Provenance
    seed: int
    shuffles: Annotated[Index, Meta(description="Those that were made.")]
    as_cheap: Annotated[Index, Meta(description="Shuffles that are not proven to cost more than the gene tree.")]
    undecided: Annotated[Index, Meta(description="Those of them that might yet cost more, had the solves finished.")]
    p_value: Annotated[Fraction, Meta(description="(1 + as_cheap) / (1 + shuffles)")]
    stopped: StopReason | None
    seconds: dict[str, float]
    null: list[BoundsRecord]
    gene_event_cost: NotRequired[GeneEventCost]
    gene_events: NotRequired[Annotated[Index, Meta(description="Exon gains and losses on the gene tree.")]]


class RivalRecord(BoundsRecord):
    """A gene tree."""

    name: str
    rank: Annotated[int, Meta(ge=1, description="1, or if p_value <= 0.05, 1 plus the trees shown to be better.")]
    gene_events: NotRequired[Annotated[Index | None, Meta(description="Exon gains and losses; null if not solved.")]]
    p_value: NotRequired[
        Annotated[Fraction, Meta(description="Against the cheapest tree. If it is missing, rank is by cost alone.")]
    ]
    resamples: NotRequired[Annotated[Index, Meta(description="Resamples of the exons behind p_value.")]]


class RankingDocument(TypedDict):
    """Gene trees by cost, as `splicewood rank --json` writes them. Later versions may add fields."""

    format: Literal["splicewood.ranking"]
    version: Literal[1]
    program: Program
    settings: SettingsRecord
    inputs: list[InputRecord]
    stopped: StopReason | None
    seconds: dict[str, float]
    trees: Annotated[list[RivalRecord], Meta(description="In the order given.")]
    gene_event_cost: NotRequired[GeneEventCost]


def signal_to_dict(test: Signal) -> SignalDocument:
    """Convert a signal test to the plain data of its JSON document.

    Parameters
    ----------
    test : Signal
        The result of `splicewood.signal`.

    Returns
    -------
    dict
        The document.

    Examples
    --------
    >>> import splicewood as sw
    >>> family = sw.example_family("MAG")
    >>> sw.signal_to_dict(sw.signal(family, shuffles=9))["shuffles"]
    9
    """
    return {
        "format": "splicewood.signal",
        "version": 1,
        "program": get_program_record(),
        "settings": settings_to_dict(test.settings),
        "inputs": make_family_document(test.family)["inputs"],
        "seed": test.seed,
        **_encode_bounds(test.observed),
        "shuffles": len(test.null),
        "as_cheap": test.as_cheap,
        "undecided": test.undecided,
        "p_value": test.p_value,
        "stopped": test.stopped,
        "seconds": {"solve": round(test.seconds, 6)},
        "null": list(map(_encode_bounds, test.null)),
        "gene_event_cost": get_gene_event_cost(test.settings),
        "gene_events": test.gene_events,
    }


def ranking_to_dict(ranking: Ranking) -> RankingDocument:
    """Convert a ranking of gene trees to the plain data of its JSON document.

    Parameters
    ----------
    ranking : Ranking
        The result of `splicewood.rank_trees`.

    Returns
    -------
    dict
        The document.

    Examples
    --------
    >>> import splicewood as sw
    >>> family = sw.example_family("MAG")
    >>> document = sw.ranking_to_dict(sw.rank_trees({"a": family, "b": family}))
    >>> [tree["rank"] for tree in document["trees"]]
    [1, 1]
    """
    return {
        "format": "splicewood.ranking",
        "version": 1,
        "program": get_program_record(),
        "settings": settings_to_dict(ranking.settings),
        "inputs": make_input_records(
            dict.fromkeys(source for rival in ranking.rivals for source in rival.family.sources)
        ),
        "stopped": ranking.stopped,
        "seconds": {"solve": round(ranking.seconds, 6)},
        "trees": [
            {
                "name": replace_surrogates(rival.name),
                "rank": rival.rank,
                **_encode_bounds(rival.bounds),
                "gene_events": rival.gene_events,
                "p_value": rival.p_value,
                "resamples": rival.resample_count,
            }
            for rival in ranking.rivals
        ],
        "gene_event_cost": get_gene_event_cost(ranking.settings),
    }


def _encode_bounds(bounds: Bounds) -> BoundsRecord:
    return {"cost": encode_cost(bounds.cost), "lower_bound": encode_cost(bounds.lower_bound), "optimal": bounds.optimal}
