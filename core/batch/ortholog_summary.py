"""What a worker keeps of a family's posterior, for the summary and the pooled tables."""

import zlib

import msgspec
import numpy as np

from splicewood.batch.summary import OK, SerialisedSummary, StoredGeneTree
from splicewood.io.table_files import format_cell
from splicewood.posterior.result import OrthologResult
from splicewood.posterior.tables import TABLES

_MIN_DETECTION_PROBABILITY = 0.05  # bounds the weight of one observed birth


class OrthologFamilyRow(msgspec.Struct, frozen=True):
    """A row of summary.tsv. A failed family has no figures."""

    family: str
    status: str  # "ok", or the error
    source: str = ""
    converged: bool | None = None
    pair_error: float | None = None  # the largest Monte Carlo standard error of a pair's probability
    stopped: str | None = None
    genes: int | None = None
    transcripts: int | None = None
    exons: int | None = None
    groups: int | None = None  # the trees of the summary forest that have several transcripts
    likely_pairs: int | None = None  # with a probability of 0.5 or more
    confident_pairs: int | None = None  # with a probability of 0.9 or more
    on_shared_tree: bool | None = None
    json: str | None = None  # relative to the output directory
    earlier_json: str | None = None  # the result of an earlier run, if this run has none for the family
    symbols: str | None = None  # of its genes, where the input has them, separated by spaces


class OrthologStatistics(msgspec.Struct, array_like=True):
    """A family's data for the pooled tables."""

    tables: dict[str, list[list[str]]]  # formatted rows, by the keys of `TABLES` and of a `FamilyBuilder`
    # For each gene: annotated births, all births, lineages in its parent, losses, and its annotation depth or 0.
    events: list[list[float]]


def serialise_ortholog_summary(result: OrthologResult, extra_tables: dict[str, list[list[str]]]) -> SerialisedSummary:
    """Serialise the summary of `result`. The leaves of its tree are named after their species."""
    family, tree = result.family, result.family.tree
    names = tuple(result.species.get(gene, name) for gene, name in enumerate(tree.names))
    tables = {
        table: [list(map(format_cell, (family.name, *row))) for row in list_rows(result)]
        for table, (_, list_rows) in TABLES.items()
    }
    row, stored_tree, statistics = map(
        msgspec.msgpack.encode,
        (
            _build_row(result),
            StoredGeneTree(names, tree.parents, tree.lengths),
            OrthologStatistics(tables | extra_tables, estimate_branch_events(result)),
        ),
    )
    return SerialisedSummary(
        row, stored_tree, zlib.compress(statistics, 1), len(tree.leaves) + len(family.pruned_leaves)
    )


def decode_statistics(serialised: bytes) -> OrthologStatistics:
    """Decode the `statistics` of a summary from `serialise_ortholog_summary`."""
    return msgspec.msgpack.decode(zlib.decompress(serialised), type=OrthologStatistics)


def _build_row(result: OrthologResult) -> OrthologFamilyRow:
    family, diagnostics, probabilities = (
        result.family,
        result.posterior.diagnostics,
        result.posterior.pair_probabilities,
    )
    return OrthologFamilyRow(
        family.name,
        OK,
        converged=diagnostics.converged,
        pair_error=diagnostics.pair_error if np.isfinite(diagnostics.pair_error) else None,
        stopped="work limit" if diagnostics.stopped == "size limit" else diagnostics.stopped,
        genes=len(family.tree.leaves),
        transcripts=len(family.transcripts),
        exons=len(family.exons),
        groups=sum(len(result.trees[tree].leaves) > 1 for tree in result.solutions[0].trees),
        likely_pairs=int((probabilities >= 0.5).sum()),
        confident_pairs=int((probabilities >= 0.9).sum()),
        symbols=" ".join(sorted(set(family.symbols.values()))) or None,
    )


def estimate_branch_events(result: OrthologResult) -> list[list[float]]:
    """Return the `events` of `OrthologStatistics`, as expectations given the summary forest.

    Each annotated birth is weighted by the inverse of the probability that a lineage in all genes below its branch is
    annotated in one of them (Horvitz & Thompson 1952). Lineages that died out without a trace are not counted.
    """
    tree, posterior = result.family.tree, result.posterior
    parents, depths = list(tree.parents[:-1]), np.nan_to_num(posterior.depths[:, 1])
    miss_probabilities = 1 - depths
    for gene, parent in enumerate(parents):
        miss_probabilities[parent] *= miss_probabilities[gene]
    births, lineages, losses = np.zeros((3, len(tree)))
    for group, alive_probabilities in enumerate(posterior.alive_probabilities):
        path, birth_probabilities = result.compute_birth_distribution(group)
        births[path] += birth_probabilities
        lineages[:-1] += alive_probabilities[parents]
        # On the path to the group's root the probability can only rise, by a birth.
        losses[:-1] += np.maximum(0, alive_probabilities[parents] - alive_probabilities[:-1])
    all_births = births / np.maximum(1 - miss_probabilities, _MIN_DETECTION_PROBABILITY)
    events: list[list[float]] = np.column_stack([births, all_births, lineages, losses, depths]).tolist()
    return events
