"""The JSON document of a posterior result. It is self-contained, and its types generate the published schema."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, TypedDict

import numpy as np
from msgspec import Meta

from splicewood.array_types import Floats, Ints
from splicewood.errors import InputError
from splicewood.family import Family, Relation
from splicewood.forests.document import (
    ForestRecords,
    Fraction,
    Leaf,
    SolutionTrees,
    TreeLeaves,
    decode_partitions,
    encode_forests,
)
from splicewood.io import limits
from splicewood.io.atomic import StrPath
from splicewood.io.family_documents import FamilyDocument, Labels, family_from_dict, make_family_document
from splicewood.io.json_files import (
    Index,
    Program,
    check_format_version,
    make_corrupt_file_error,
    make_document_header,
    read_json,
    validate_document,
    write_json,
)
from splicewood.jobs import StopReason
from splicewood.posterior.result import (
    Diagnostics,
    OrthologResult,
    Posterior,
    Structure,
    assemble_ortholog_result,
)
from splicewood.posterior.settings import MAX_SOLUTIONS, OrthologSettings
from splicewood.text import simplify_number

FORMAT, VERSION = "splicewood.orthologs", 1

type Limit = Annotated[float | Literal["inf"] | None, Meta(description="Null selects the default.")]


class OrthologSettingsRecord(TypedDict):
    """The seed and the limits of the run."""

    seed: int
    time_limit: Limit
    max_solutions: int | None
    max_work: Limit


class SamplerRecord(TypedDict):
    """The chains. A diagnostic is null if there were too few draws for it."""

    chains: Index
    sweeps: Annotated[int, Meta(ge=0)]
    pair_error: Annotated[float | None, Meta(description="The largest Monte Carlo standard error of a pair.")]
    r_hat: Annotated[float | None, Meta(description="The largest of any rate.")]


class PairRecord(TypedDict):
    """Two transcripts, and the probability that they descend from one."""

    a: Leaf
    b: Leaf
    probability: Fraction
    relation: Annotated[Relation, Meta(description="paralog if the genes' common ancestor is a duplication.")]


class AgeRecord(TypedDict):
    """The genes on whose branches a lineage was born, as a 90% credible interval. The root includes older births."""

    youngest: str
    likeliest: str
    oldest: str


class IsoformRecord(Leaf):
    """A transcript's lineage, over all forests."""

    group: Annotated[Index, Meta(description="An index into trees: its tree in the summary forest.")]
    age: AgeRecord
    born_in: Annotated[dict[str, Fraction], Meta(description="By gene, the probability of a birth on its branch.")]
    alone: Annotated[Fraction, Meta(description="The probability that no other transcript is of its lineage.")]


class LineageRecord(TypedDict):
    """A tree of the summary forest, given that forest."""

    alive_in: Annotated[
        dict[str, Fraction],
        Meta(description="By gene, the probability that it has the lineage, annotated or not. Zeros are omitted."),
    ]
    predicted_exons: Annotated[
        dict[str, Labels], Meta(description="By leaf gene without it, where alive_in is 0.05 or more.")
    ]


class IntervalRecord(TypedDict):
    """A posterior median, with its 95% credible interval."""

    low: float | None
    median: float | None
    high: float | None


class DepthRecord(IntervalRecord):
    """The fraction of a leaf gene's transcripts that are annotated: the median, with its 95% credible interval."""

    gene: str
    species: str


class PosteriorRecord(TypedDict):
    """The sampler's settings and estimates."""

    settings: OrthologSettingsRecord
    converged: Annotated[bool, Meta(description="The chains agree on the pairs' probabilities and on the rates.")]
    provisional: Annotated[bool, Meta(description="It was saved while the chains were running.")]
    stopped: Annotated[StopReason | None, Meta(description="size limit means that max_work was spent.")]
    sampler: SamplerRecord
    seconds: Annotated[dict[str, float], Meta(description="Empty in a run of many families.")]
    rates: Annotated[dict[str, IntervalRecord], Meta(description="Per branch of mean length.")]
    depths: Annotated[list[DepthRecord], Meta(description="One for each leaf of genes, in order.")]
    pairs: Annotated[list[PairRecord], Meta(description="All with a probability of 0.01 or more.")]
    isoforms: Annotated[list[IsoformRecord], Meta(description="One for each of transcripts, in order.")]
    lineages: Annotated[list[LineageRecord], Meta(description="One for each tree of the first solution, in order.")]


class _SavedResult(PosteriorRecord):
    solutions: Annotated[list[SolutionTrees], Meta(min_length=1)]
    trees: list[TreeLeaves]


class OrthologDocument(PosteriorRecord, FamilyDocument, ForestRecords):
    """The result of `splicewood orthologs`. The first solution is the summary forest, and the others are draws.

    A branch's support is the mean probability of the pairs that it joins. A tree's, and that of its root branch, is
    the mean over all its pairs, or for one transcript the probability that it is alone. Later versions may add fields.
    """

    format: Literal["splicewood.orthologs"]
    version: Literal[1]
    program: Program


def write_ortholog_result(result: OrthologResult, path: StrPath) -> None:
    """Write a posterior result as JSON.

    Parameters
    ----------
    result : OrthologResult
        The result of `infer_orthologs`.
    path : str or path-like
        The output file. It is replaced atomically, and never if it is an input.

    Examples
    --------
    >>> import splicewood as sw
    >>> sw.write_ortholog_result(sw.infer_orthologs(sw.example_family("MAG")), "orthologs.json")
    """
    write_json(path, encode_orthologs(result), result.family.paths)


def read_ortholog_result(path: StrPath) -> OrthologResult:
    """Read a posterior result from JSON.

    Parameters
    ----------
    path : str or path-like
        A file from `write_ortholog_result` or `splicewood orthologs`.

    Returns
    -------
    OrthologResult
        The saved result.

    Examples
    --------
    >>> import splicewood as sw
    >>> sw.write_ortholog_result(sw.infer_orthologs(sw.example_family("MAG")), "orthologs.json")
    >>> sw.read_ortholog_result("orthologs.json").converged
    True
    """
    return decode_orthologs(read_json(path), str(path))


def encode_settings(settings: OrthologSettings) -> OrthologSettingsRecord:
    """Return the JSON record of `settings`."""

    def encode_limit(limit: float | None) -> Limit:
        return None if limit is None else "inf" if limit == math.inf else simplify_number(limit)

    return {
        "seed": settings.seed,
        "time_limit": encode_limit(settings.time_limit),
        "max_solutions": settings.max_solutions,
        "max_work": encode_limit(settings.max_work),
    }


def decode_settings(record: OrthologSettingsRecord, path: str | None) -> OrthologSettings:
    """Return the settings in `record`. Raise `InputError` if they are invalid."""
    time_limit, max_work = (
        None if limit is None else float(limit) for limit in (record["time_limit"], record["max_work"])
    )
    try:
        return OrthologSettings(record["seed"], time_limit, record["max_solutions"], max_work)
    except InputError as error:
        raise make_corrupt_file_error(error.reason, path) from None


def encode_orthologs(result: OrthologResult) -> dict[str, Any]:
    """Return the document of `result`. Records that recur are one object."""
    family, posterior, diagnostics = result.family, result.posterior, result.posterior.diagnostics
    names, genes = family.tree.names, [transcript.gene for transcript in family.transcripts]
    leaves: list[Leaf] = [{"gene": names[record.gene], "transcript": record.name} for record in family.transcripts]

    def encode_by_gene(probabilities: Floats) -> dict[str, float]:
        return {names[gene]: probabilities.item(gene) for gene in np.flatnonzero(probabilities).tolist()}

    def encode_isoform(transcript: int) -> IsoformRecord:
        age = result.get_age(transcript)
        return {
            **leaves[transcript],
            "group": result.groups[transcript],
            "age": {"youngest": names[age.youngest], "likeliest": names[age.likeliest], "oldest": names[age.oldest]},
            "born_in": encode_by_gene(posterior.birth_probabilities[transcript]),
            "alone": posterior.alone_probabilities.item(transcript),
        }

    lineages: list[LineageRecord] = [
        {"alive_in": encode_by_gene(row), "predicted_exons": {}} for row in posterior.alive_probabilities
    ]
    for (group, gene), structure in posterior.predictions.items():
        lineages[group]["predicted_exons"][names[gene]] = family.labels(*structure)
    record: PosteriorRecord = {
        "settings": encode_settings(result.settings),
        "converged": diagnostics.converged,
        "provisional": result.is_provisional,
        "stopped": diagnostics.stopped,
        "sampler": {
            "chains": diagnostics.chain_count,
            "sweeps": diagnostics.sweep_count,
            "pair_error": _encode_finite(diagnostics.pair_error),
            "r_hat": _encode_finite(diagnostics.r_hat),
        },
        "seconds": dict(result.seconds),
        "rates": {name: _encode_interval(*quantiles) for name, quantiles in posterior.rates.items()},
        "depths": [
            {"gene": names[gene], "species": species, **_encode_interval(*posterior.depths[gene].tolist())}
            for gene, species in result.species.items()
        ],
        "pairs": [
            {
                "a": leaves[a],
                "b": leaves[b],
                "probability": probability,
                "relation": result.get_relation(genes[a], genes[b]),
            }
            for (a, b), probability in zip(posterior.pairs.tolist(), posterior.pair_probabilities.tolist(), strict=True)
        ],
        "isoforms": list(map(encode_isoform, range(len(genes)))),
        "lineages": lineages,
    }
    return {**make_document_header(FORMAT, VERSION), **record, **make_family_document(family), **encode_forests(result)}


def _encode_finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _encode_interval(low: float, median: float, high: float) -> IntervalRecord:
    return {"low": _encode_finite(low), "median": _encode_finite(median), "high": _encode_finite(high)}


def _decode_finite(value: float | None) -> float:
    return math.inf if value is None else value


def _decode_interval(record: IntervalRecord) -> tuple[float, float, float]:
    return _decode_finite(record["low"]), _decode_finite(record["median"]), _decode_finite(record["high"])


def decode_orthologs(document: Mapping[str, Any], path: str | None = None) -> OrthologResult:
    """Return the result in `document`. Raise `InputError` if it is inconsistent."""
    if not isinstance(document, Mapping) or document.get("format") != FORMAT:
        raise InputError(f"this is not a result of 'splicewood orthologs': its format is not {FORMAT}", path)
    check_format_version(document, VERSION, path)
    family, saved = family_from_dict(document, path), validate_document(document, _SavedResult, path)
    limits.check_limit(len(saved["solutions"]), MAX_SOLUTIONS, "solutions", path)
    partitions = decode_partitions(family, saved["trees"], saved["solutions"], path)
    settings, species = decode_settings(saved["settings"], path), [record["species"] for record in saved["depths"]]
    try:
        posterior = _decode_posterior(family, saved, partitions)
        result = assemble_ortholog_result(family, settings, species, partitions, posterior, saved["seconds"])
    except KeyError as error:
        raise make_corrupt_file_error(f"{error} is an unknown gene, transcript or exon", path) from None
    except ValueError as error:
        raise make_corrupt_file_error(str(error), path) from None
    return replace(result, is_provisional=saved["provisional"])


def _decode_posterior(family: Family, saved: _SavedResult, partitions: Ints) -> Posterior:
    """Raise KeyError for an unknown name, and ValueError for any other inconsistency."""
    names, leaves = family.tree.names, family.tree.leaves
    gene_indices = {name: gene for gene, name in enumerate(names)}
    leaf_indices = {names[gene]: gene for gene in leaves}
    transcript_indices = {(names[record.gene], record.name): index for index, record in enumerate(family.transcripts)}
    label_indices = {
        label: (exon, variant) for exon, labels in enumerate(family.exon_labels) for variant, label in enumerate(labels)
    }

    def get_transcript_index(leaf: Leaf) -> int:
        return transcript_indices[leaf["gene"], leaf["transcript"]]

    def decode_by_gene(records: list[dict[str, float]]) -> Floats:
        probabilities = np.zeros((len(records), len(names)))
        for row, record in zip(probabilities, records, strict=True):
            row[list(map(gene_indices.__getitem__, record))] = list(record.values())
        return probabilities

    def decode_structure(labels: list[str]) -> Structure:
        indices = sorted(map(label_indices.__getitem__, labels))
        return tuple(exon for exon, _ in indices), tuple(variant for _, variant in indices)

    if list(map(get_transcript_index, saved["isoforms"])) != list(range(len(family.transcripts))):
        raise ValueError("isoforms must have one record for each transcript, in order")
    if [record["gene"] for record in saved["depths"]] != list(leaf_indices):
        raise ValueError("depths must have one record for each leaf, in order")
    if not len(saved["lineages"]) == len(saved["solutions"][0]["trees"]) == len(np.unique(partitions[0])):
        raise ValueError("lineages must have one record for each tree of the first solution")
    if saved["converged"] and (saved["provisional"] or saved["sampler"]["pair_error"] is None):
        raise ValueError("it claims convergence, but is provisional or has no pair_error")
    transcript_genes = np.array([transcript.gene for transcript in family.transcripts])
    if any(
        len(np.unique(forest.astype(np.int64) * len(names) + transcript_genes)) < len(forest) for forest in partitions
    ):
        raise ValueError("a tree has two transcripts of one gene")
    pairs = {
        tuple(sorted((get_transcript_index(pair["a"]), get_transcript_index(pair["b"])))): pair["probability"]
        for pair in saved["pairs"]
    }
    if any(transcript_genes[a] == transcript_genes[b] for a, b in pairs):
        raise ValueError("a pair has two transcripts of one gene")
    depths = np.full((len(names), 3), np.nan)
    depths[list(leaves)] = list(map(_decode_interval, saved["depths"]))
    sampler, sorted_pairs = saved["sampler"], sorted(pairs)
    return Posterior(
        np.array(sorted_pairs, np.int32).reshape(-1, 2),
        np.array([pairs[pair] for pair in sorted_pairs], np.float64),
        np.array([record["alone"] for record in saved["isoforms"]], np.float64),
        decode_by_gene([record["born_in"] for record in saved["isoforms"]]),
        decode_by_gene([record["alive_in"] for record in saved["lineages"]]),
        {
            (group, leaf_indices[gene]): decode_structure(labels)
            for group, record in enumerate(saved["lineages"])
            for gene, labels in record["predicted_exons"].items()
        },
        depths,
        {name: _decode_interval(record) for name, record in saved["rates"].items()},
        Diagnostics(
            saved["converged"],
            _decode_finite(sampler["pair_error"]),
            _decode_finite(sampler["r_hat"]),
            sampler["sweeps"],
            sampler["chains"],
            saved["stopped"],
        ),
    )
