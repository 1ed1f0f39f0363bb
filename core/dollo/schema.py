"""The TypedDicts of the Dollo commands' JSON documents.

Their names, docstrings and descriptions are part of the published schema, which a test compares with `build_schema()`.
"""

from typing import Annotated, Any, Final, Literal, NotRequired, TypedDict, TypeIs, final

import msgspec
from msgspec import Meta

from splicewood.dollo.settings import ChangeModel, DeathModel, UnknownHandling
from splicewood.io.family_documents import GeneRecord
from splicewood.io.json_files import Index, InputRecord, Program
from splicewood.jobs import StopReason

VERSION: Final = 1

type Probability = Annotated[float, Meta(ge=0, le=1)]
type NonNegativeFloat = Annotated[float, Meta(ge=0)]
type Bound = NonNegativeFloat | Literal["inf"]
type Interval = Annotated[list[NonNegativeFloat], Meta(min_length=2, max_length=2)]
type Notes = Annotated[list[str], Meta(description="What a reader should know before relying on the figures.")]


class ModelRecord(TypedDict):
    """How characters were recorded, and which rates are free."""

    observed: str
    unknown: UnknownHandling
    states: int | None
    death: DeathModel
    changes: ChangeModel
    births: list[float] | None
    clock: bool
    tip_ages: NotRequired[dict[str, NonNegativeFloat] | None]
    branch_rates: NotRequired[Annotated[bool | None, Meta(description="Null leaves the choice to the analysis.")]]
    gamma: NotRequired[Annotated[bool | None, Meta(description="Null leaves the choice to the analysis.")]]


class SamplingRecord(TypedDict):
    """The targets and limits of the chains."""

    seed: int
    chains: int
    ess: int
    r_hat: float
    max_draws: int
    time_limit: float | None


class SettingsRecord(TypedDict):
    """What was asked for."""

    model: ModelRecord
    sampling: NotRequired[SamplingRecord]


class InputsRecord(TypedDict):
    """What was read, and how."""

    files: list[InputRecord]
    notes: list[str]
    doubts: Annotated[list[str], Meta(description="Signs that the observation rule is the wrong one.")]
    state_names: Annotated[list[str], Meta(description="Of the live states, if the characters are families' exons.")]


class RateTestRecord(TypedDict):
    """A likelihood-ratio test. Equal rates are rejected if the gain in log-likelihood exceeds the threshold."""

    gain: NonNegativeFloat
    threshold: NonNegativeFloat


class SelectionRecord(TypedDict):
    """The model that was used. Where it is missing, there is one rate for all branches and characters."""

    branch_rates: bool
    gamma: bool
    uses_lengths: Annotated[bool, Meta(description="If false, and without a clock, rates are per branch.")]
    branch_test: RateTestRecord | None
    gamma_test: RateTestRecord | None


class PredictedCountRecord(TypedDict):
    """A count of characters, with its prediction and 95% predictive interval."""

    taxa: Annotated[list[str], Meta(min_length=1)]
    observed: int
    expected: NonNegativeFloat
    low: NonNegativeFloat
    high: NonNegativeFloat
    deviation: Annotated[float, Meta(description="Observed minus expected, in predictive standard deviations.")]


class CheckRecord(TypedDict):
    """The posterior predictive check."""

    replicates: int
    taxa: Annotated[list[PredictedCountRecord], Meta(min_length=1, description="The characters live in each taxon.")]
    patterns: Annotated[list[PredictedCountRecord], Meta(description="Those live in exactly these taxa.")]


class Document(TypedDict):
    """What every file has."""

    version: Literal[1]
    program: Program
    settings: SettingsRecord
    inputs: InputsRecord
    characters: Annotated[int, Meta(ge=1)]
    notes: Notes
    selection: NotRequired[SelectionRecord]
    check: NotRequired[CheckRecord]


class ProcessRecord(TypedDict):
    """The rates of the live states, per unit of branch length."""

    mu: list[NonNegativeFloat]
    rates: Annotated[list[list[NonNegativeFloat]], Meta(description="From the row's state to the column's.")]
    births: Annotated[list[Probability], Meta(description="The states of newborns.")]


class LoglikDocument(Document):
    """`dollo loglik`."""

    format: Literal["splicewood.dollo.loglik"]
    process: ProcessRecord
    birth_rate: Annotated[float | None, Meta(description="Null if it is integrated out.")]
    patterns: int
    log_likelihood: float


class ParameterRecord(TypedDict):
    """A rate, a share or a node's height, with its 95% interval."""

    meaning: str
    low: NonNegativeFloat
    high: Bound
    identified: Annotated[bool, Meta(description="False if the likelihood does not bound it on both sides.")]


@final
class EstimateRecord(ParameterRecord):
    """At the maximum of the likelihood."""

    estimate: NonNegativeFloat


@final
class SummaryRecord(ParameterRecord):
    """Of the posterior."""

    median: NonNegativeFloat
    ess: Annotated[float, Meta(description="The lesser of the bulk's and the tails' effective sample sizes.")]
    r_hat: Bound


class FitRecord(TypedDict):
    """A fit."""

    log_likelihood: float
    converged: bool
    parameters: dict[str, EstimateRecord]


class PosteriorRecord(TypedDict):
    """A run of the chains."""

    converged: Annotated[bool, Meta(description="Every parameter met the targets for R-hat and effective size.")]
    stopped: StopReason | None
    method: str
    draws: Annotated[int, Meta(description="Of each chain, after warm-up.")]
    evaluations: int
    seconds: float
    parameters: dict[str, SummaryRecord]


class GroupRecord(TypedDict):
    """The characters of one group, analysed on their own."""

    name: str
    characters: int
    notes: Notes


class GroupFit(GroupRecord, FitRecord):
    """The fit to one group."""


class GroupPosterior(GroupRecord, PosteriorRecord):
    """The posterior of one group."""


class FitDocument(Document, FitRecord):
    """`dollo fit`. The top level is the fit to all characters."""

    format: Literal["splicewood.dollo.fit"]
    groups: list[GroupFit]


class ContrastRecord(TypedDict):
    """For each parameter, the posterior chance that it is greater in the first group than in the second."""

    first: str
    second: str
    chance_greater: dict[str, Probability]


class SampleDocument(Document, PosteriorRecord):
    """`dollo sample` and `dollo families`. The top level is the posterior given all characters."""

    format: Literal["splicewood.dollo.sample"]
    groups: list[GroupPosterior]
    contrasts: list[ContrastRecord]


class Quantiles(TypedDict):
    """The median and the central 95% of a posterior."""

    median: NonNegativeFloat
    low: NonNegativeFloat
    high: NonNegativeFloat


class CumulativeRecord(TypedDict):
    """The estimates from the first draws of each chain."""

    draws: int
    log_marginal: float
    harmonic_mean: float


class MarginalRecord(TypedDict):
    """A tree. Its rank, Bayes factor and probability are null if the trees cannot be compared."""

    name: str
    log_marginal: float
    standard_error: NonNegativeFloat
    harmonic_mean: Annotated[float, Meta(description="The paper's unstable estimator, for comparison only.")]
    rank: int | None
    log10_bayes_factor: Annotated[float | None, Meta(description="For the best tree against this one.")]
    log10_error: float | None
    evidence: str
    probability: Probability | None
    converged: bool
    notes: Notes
    parameters: dict[str, Quantiles]
    cumulative: NotRequired[list[CumulativeRecord]]


class CompareDocument(Document):
    """`dollo compare`."""

    format: Literal["splicewood.dollo.compare"]
    trees: Annotated[list[MarginalRecord], Meta(min_length=1, description="In the order given.")]


class RatesRecord(ProcessRecord):
    """The rates at which ancestors were reconstructed."""

    origin: str
    groups: dict[str, ProcessRecord]
    has_uncertainty: NotRequired[Annotated[bool, Meta(description="Counts are averages over the rates' posterior.")]]


class IntervalsRecord(TypedDict):
    """Central 95% intervals of a node's counts."""

    live: Interval
    gains: Interval
    losses: Interval


class NodeRecord(GeneRecord):
    """A node and the branch above it, with expected numbers of the matrix's characters."""

    live: Annotated[list[NonNegativeFloat], Meta(description="In each live state.")]
    gains: Annotated[NonNegativeFloat, Meta(description="Born on the branch; at the root, born at any time before it.")]
    losses: NonNegativeFloat
    changes: Annotated[
        list[list[NonNegativeFloat]], Meta(description="By the live states at the branch's top and at its foot.")
    ]
    intervals: NotRequired[IntervalsRecord]


class CharacterRecord(TypedDict):
    """A row of the matrix. Lists run over nodes."""

    id: str
    count: int
    group: str | None
    states: Annotated[
        list[list[Probability]], Meta(description="The posterior of absence, and then of each live state.")
    ]
    born: Annotated[list[Probability], Meta(description="The posterior of birth on the branch above each node.")]
    history: Annotated[list[Index], Meta(description="The most probable states taken together; 0 is absent.")]


class AncestorsDocument(Document):
    """`dollo ancestors`."""

    format: Literal["splicewood.dollo.ancestors"]
    rates: RatesRecord
    nodes: Annotated[list[NodeRecord], Meta(min_length=1)]
    rows: NotRequired[list[CharacterRecord]]


class TruthRecord(TypedDict):
    """What really happened to a simulated character."""

    born: Annotated[Index, Meta(description="The node below its branch of birth.")]
    history: Annotated[list[Index], Meta(description="Its state at each node; 0 is absent.")]


class SimulateDocument(Document):
    """`dollo simulate`."""

    format: Literal["splicewood.dollo.simulate"]
    process: ProcessRecord
    birth_rate: float | None
    hidden: Probability
    seed: int
    nodes: list[GeneRecord]
    rows: list[TruthRecord]


type EstimateDocument = FitDocument | SampleDocument
type ResultDocument = LoglikDocument | EstimateDocument | CompareDocument | AncestorsDocument | SimulateDocument
type AnalysisRecord = FitRecord | PosteriorRecord  # of all characters, or of one group


def has_estimates(document: ResultDocument) -> TypeIs[EstimateDocument]:
    """Return whether `document` is a fit or a posterior sample."""
    return "parameters" in document


def is_posterior(analysis: AnalysisRecord) -> TypeIs[PosteriorRecord]:
    """Return whether `analysis` is an MCMC run, as opposed to a maximum-likelihood fit."""
    return "draws" in analysis


def has_branch_rates(document: Document) -> bool:
    """Return whether the result in `document` has a gain and a loss rate for each branch."""
    return "selection" in document and document["selection"]["branch_rates"]


def get_point_estimate(parameter: EstimateRecord | SummaryRecord) -> float:
    """Return the posterior median or the maximum-likelihood estimate of `parameter`."""
    return parameter["median"] if "median" in parameter else parameter["estimate"]


def build_schema() -> dict[str, Any]:
    """Return the JSON Schema of all Dollo documents. It allows additional fields, which later versions may add."""
    document_types = LoglikDocument, FitDocument, SampleDocument, CompareDocument, AncestorsDocument, SimulateDocument
    references, definitions = msgspec.json.schema_components(document_types)
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, "title": "splicewood.dollo", "oneOf": references, "$defs": definitions}
