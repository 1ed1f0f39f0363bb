"""What the posterior says of one isoform: its age, and its counterpart in each other gene."""

import csv
import io
from typing import Literal, NamedTuple

import numpy as np

from splicewood.forests.evidence import format_probability
from splicewood.forests.forest_set import ExonChange
from splicewood.io.table_files import Cell, format_cell
from splicewood.layout.captions import format_change
from splicewood.layout.emphasis import Target, find_target_lane
from splicewood.layout.figure import Figure
from splicewood.naming.splicing_events import describe_differences
from splicewood.posterior.result import OrthologResult, Structure

_MIN_ALTERNATIVE_PROBABILITY = 0.1
_TABLE_HEADER = (
    *("gene", "transcript", "born_in", "born_in_probability", "relation", "species", "other_gene"),
    *("other_transcript", "other_name", "probability", "exons_that_differ", "absence"),
)


class Counterpart(NamedTuple):
    """A transcript of another gene. An `alternative` is outside the isoform's group, but may belong to it."""

    kind: Literal["ortholog", "paralog", "alternative", "nearest"]
    gene: int
    transcript: int
    probability: float  # that it and the isoform descend from one transcript
    absence: str = ""  # for a nearest transcript, why the gene has no member of the group


def find_selected_isoform(figure: Figure, target: Target | None) -> int | None:
    """Return the annotated transcript that `target` selects, or None if it selects an ancestor, a gene or an exon."""
    lane = find_target_lane(figure.lanes, target) if target else None
    return None if lane is None or figure.lanes.transcript[lane] < 0 else int(figure.lanes.transcript[lane])


def list_counterparts(result: OrthologResult, transcript: int) -> list[Counterpart]:
    """Return the members of the group of `transcript`, the nearest transcripts elsewhere, and likely alternatives."""
    group, transcripts = result.groups[transcript], result.family.transcripts
    probabilities = result.posterior.get_pair_probabilities(np.array(transcript), np.arange(len(transcripts)))
    # A lineage has at most one transcript in a gene, so the probabilities of a gene's transcripts add up.
    gene_probabilities = np.bincount([record.gene for record in transcripts], probabilities)

    def describe_absence(gene: int) -> str:
        label = result.evidence.get_absence(group, gene).label  # conditional on the summary forest
        if gene_probabilities[gene] < _MIN_ALTERNATIVE_PROBABILITY:
            return label
        return f"{format_probability(gene_probabilities[gene])} that it is annotated; if not, {label}"

    counterparts = [
        Counterpart(match.relation, match.gene, match.transcript, match.probability)
        if match.is_in_group
        else Counterpart("nearest", match.gene, match.transcript, match.probability, describe_absence(match.gene))
        for match in result.find_matches(transcript)
    ]
    probabilities[[counterpart.transcript for counterpart in counterparts]] = 0
    return counterparts + [
        Counterpart("alternative", transcripts[other].gene, other, probabilities.item(other))
        for other in np.flatnonzero(probabilities >= _MIN_ALTERNATIVE_PROBABILITY).tolist()
    ]


def get_structure(figure: Figure, transcript: int) -> Structure:
    """Return the exons and the variants of `transcript`."""
    record = figure.cache.family.transcripts[transcript]
    return record.exons, record.variants


def format_differences(figure: Figure, before: Structure, after: Structure) -> str:
    """Return the exons that `after` has, lacks or has in another variant, relative to `before`."""
    old, new = dict(zip(*before, strict=True)), dict(zip(*after, strict=True))
    exons = sorted({exon for exon, _ in old.items() ^ new.items()})
    changes = (ExonChange(exon, old.get(exon), new.get(exon), True) for exon in exons)
    return " ".join(format_change(figure.labels, change) for change in changes) or "same exons"


def compare_isoforms(figure: Figure, transcript: int, other: int) -> str:
    """Return how `other` differs from `transcript`: as splicing events if there are coordinates, or else as exons."""
    events = describe_differences(figure.labels.coordinates, transcript, other, figure.labels.exons)
    return "; ".join(events) or format_differences(
        figure, get_structure(figure, transcript), get_structure(figure, other)
    )


def describe_age(figure: Figure, result: OrthologResult, transcript: int) -> list[str]:
    """Return the likeliest branch of the birth of `transcript`, and the 90% range if that is wider."""
    age, root = result.get_age(transcript), result.family.tree.root
    youngest, likeliest, oldest = (
        "the root or earlier" if gene == root else figure.labels.genes[gene].text for gene in age[:3]
    )
    interval = [f"90% range: {youngest} to {oldest}"] if age.youngest != age.oldest else []
    return [f"Born in {likeliest} ({format_probability(age.probability)})", *interval]


def format_isoform_table(figure: Figure, result: OrthologResult, transcript: int) -> str:
    """Return the counterparts of `transcript` as TSV, with the identifiers of the input."""
    names, transcripts, age = result.family.tree.names, result.family.transcripts, result.get_age(transcript)
    isoform = names[transcripts[transcript].gene], transcripts[transcript].name, names[age.likeliest], age.probability
    rows: list[tuple[Cell, ...]] = [
        (
            *isoform,
            *(kind, result.species[gene], names[gene], transcripts[other].name, figure.labels.transcripts[other]),
            probability,
            compare_isoforms(figure, transcript, other),
            absence,
        )
        for kind, gene, other, probability, absence in list_counterparts(result, transcript)
    ]
    buffer = io.StringIO()
    csv.writer(buffer, delimiter="\t", lineterminator="\n").writerows(
        [_TABLE_HEADER, *(map(format_cell, row) for row in rows or [isoform])]
    )
    return buffer.getvalue()
