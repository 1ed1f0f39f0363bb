"""Exon tables from annotations and the exon clusters of ExOrthist (Márquez et al. 2021, Genome Biol. 22:239)."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median_low
from typing import ClassVar, NamedTuple

from splicewood.errors import InputError
from splicewood.exons.annotation import Exon, Gene, Span, to_genomic, to_span
from splicewood.exons.column_method import ExonColumns, name_exons
from splicewood.exons.rules import Rules
from splicewood.exons.table import MapRow
from splicewood.io.files import InputFile
from splicewood.io.records import Headings, read_records
from splicewood.jobs import Job
from splicewood.text import fold_name, format_names, quote_name

REQUIRED_HEADINGS: Headings = {"ExCluster_ID": ["ExOG_ID"], "GeneID": ["gene"], "Coordinate": ["coordinates"]}
_OPTIONAL_HEADINGS: Headings = {"Species": [], "Membership_score": []}
_COORDINATE = re.compile(r".+:([0-9]{1,12})-([0-9]{1,12})(?::[-+])?")
_VERSION = re.compile(r"(?<=[0-9]{6})\.[0-9]+$")


class ClusteredExon(NamedTuple):
    """An exon of a gene that ExOrthist put in `cluster`."""

    span: Span
    cluster: str
    score: float


def read_clusters(file: InputFile, genes: Sequence[Gene]) -> dict[str, list[ClusteredExon]]:
    """Return the clustered exons of each of `genes`, by name. The rows of other genes are skipped."""
    genes_by_key: dict[str, dict[str, Gene]] = defaultdict(dict)
    for gene in genes:
        for identifier in gene.aliases:
            genes_by_key[_VERSION.sub("", identifier).casefold()][gene.name] = gene
    species_names = {fold_name(gene.species) for gene in genes}
    exons: dict[str, list[ClusteredExon]] = {gene.name: [] for gene in genes}
    row_species: dict[str, set[str]] = defaultdict(set)
    for row in read_records(file, REQUIRED_HEADINGS, _OPTIONAL_HEADINGS):
        candidates = list(genes_by_key.get(_VERSION.sub("", row["GeneID"]).casefold(), {}).values())
        if candidates and row["Species"] and fold_name(row["Species"]) in species_names:
            candidates = [gene for gene in candidates if fold_name(gene.species) == fold_name(row["Species"])]
        if not candidates:
            continue
        gene = candidates[0]
        row_species[gene.name].add(fold_name(row["Species"]))
        if len(candidates) > 1 or (
            len(row_species[gene.name]) > 1 and fold_name(gene.species) not in row_species[gene.name]
        ):
            reason = f"gene {quote_name(row['GeneID'])} is in several species"
            raise row.make_error(f"{reason}. List the species as this file does, such as {quote_name(row['Species'])}")
        if len(row_species[gene.name]) > 1 and fold_name(row["Species"]) != fold_name(gene.species):
            continue
        if not (match := _COORDINATE.fullmatch(row["Coordinate"])):
            raise row.make_error(f"Coordinate must have the form chr1:51-173:+, got {quote_name(row['Coordinate'])}")
        score = re.fullmatch(r"[0-9]*\.?[0-9]+", row["Membership_score"].replace(",", "."))
        first, last = sorted(map(int, match.groups()))
        span = to_span(first, last, gene.strand)
        exons[gene.name].append(ClusteredExon(span, row["ExCluster_ID"], float(score[0]) if score else 0))
    if missing_names := [name for name, gene_exons in exons.items() if not gene_exons]:
        reason = f"no row has the GeneID of {format_names(missing_names)}"
        raise InputError(f"{reason}. Give ExOrthist's annotations, or remove such genes from the list", file.path)
    for gene in genes:
        spans = gene.merge_exon_spans()
        if spans and not any(_count_overlap(span, exon.span) for span in spans for exon in exons[gene.name]):
            reason = f"no clustered exon of {quote_name(gene.name)} overlaps its annotated exons"
            raise InputError(f"{reason}. Is the annotation of the assembly that ExOrthist used?", file.path)
    return exons


def _count_overlap(first: Span, second: Span) -> int:
    return max(min(first[1], second[1]) - max(first[0], second[0]), 0)


class _ExonUse(NamedTuple):
    """An exon in a transcript. Its first or last base is a splice site unless the transcript starts or ends there."""

    exon: Exon
    has_acceptor: bool
    has_donor: bool


@dataclass(frozen=True)
class ClusterMethod:
    """Gives each cluster a column, and each other exon its own. Other splice sites of an exon are its variants."""

    description: ClassVar[str] = "annotations and ExOrthist's exon clusters"
    exons: Mapping[str, Sequence[ClusteredExon]]
    has_sequences: bool

    def prepare_genes(self, genes: Sequence[Gene], rules: Rules) -> tuple[list[Gene], Rules]:
        """Without sequences, trust the ends of annotated CDSs, and use whole transcripts if a gene has no CDS."""
        if self.has_sequences:
            return list(genes), rules
        trusted_genes = [
            replace(
                gene,
                isoforms=[replace(isoform, has_start_codon=True, has_stop_codon=True) for isoform in gene.isoforms],
            )
            for gene in genes
        ]
        is_annotated = all(any(isoform.cds_span for isoform in gene.isoforms) for gene in genes if gene.isoforms)
        return trusted_genes, rules if is_annotated else replace(rules, non_coding=True)

    def find_columns(self, genes: Sequence[Gene], rules: Rules, job: Job) -> ExonColumns:
        """Return the columns of `genes`, whose transcripts have passed `rules`."""
        paths = {}
        lengths: dict[object, dict[str, int]] = defaultdict(dict)
        for gene in genes:
            job.raise_if_stopped()
            uses = {}
            for isoform in gene.isoforms:
                exons = isoform.exons if rules.utrs else isoform.clip_exons(isoform.cds_span)
                uses[isoform.name] = [_ExonUse(exon, exon != exons[0], exon != exons[-1]) for exon in exons]
            references = _choose_references(gene.name, list(uses.values()), self.exons[gene.name])
            for span, key in references.items():
                lengths[key][gene.name] = span[1] - span[0]
            for transcript, path in uses.items():
                paths[gene.name, transcript] = _match_exons(path, references)
        names = name_exons([[key for key, *_ in path] for path in paths.values()])
        rows = [
            MapRow(gene_name, transcript, exon.name, names[key] + variant, *to_genomic(exon.start, exon.end))
            for (gene_name, transcript), path in paths.items()
            for key, variant, exon in path
        ]
        return ExonColumns(rows, [], {name: median_low(lengths[key].values()) for key, name in names.items()})


def _choose_references(
    gene_name: str, paths: Sequence[Sequence[_ExonUse]], clustered_exons: Sequence[ClusteredExon]
) -> dict[Span, object]:
    """Return disjoint exons that every exon of `paths` overlaps one of, in order, each with its column's key."""
    counts = Counter(use.exon[:2] for path in paths for use in path)
    references: dict[Span, object] = {}

    def is_free(span: Span) -> bool:
        return not any(_count_overlap(span, other) for other in references)

    # Of a gene's duplicated exons in one cluster, the one with the highest membership score takes the column.
    for clustered in sorted(clustered_exons, key=lambda exon: (-exon.score, exon.span, exon.cluster)):
        candidates = [span for span in counts if _count_overlap(span, clustered.span) and is_free(span)]
        if candidates and clustered.cluster not in references.values():
            distances = {
                span: abs(span[0] - clustered.span[0]) + abs(span[1] - clustered.span[1]) for span in candidates
            }
            references[min(candidates, key=lambda span: (distances[span], span))] = clustered.cluster
    # An exon that spans an intron of another transcript retains it, so the exons on both sides come first.
    introns = {(left.exon.end, right.exon.start) for path in paths for left, right in pairwise(path)}
    retains_intron = {span: any(span[0] < start and end < span[1] for start, end in introns) for span in counts}
    for span in sorted(counts, key=lambda span: (retains_intron[span], -counts[span], span)):
        if is_free(span):
            references[span] = gene_name, span
    return dict(sorted(references.items()))


def _match_exons(path: Sequence[_ExonUse], references: Mapping[Span, object]) -> list[tuple[object, str, Exon]]:
    """Return the key, the variant suffix and the bases of each column of the transcript with `path`."""
    uses_by_reference = defaultdict(list)
    for use in path:
        spans = [span for span in references if _count_overlap(span, use.exon[:2])]
        # An exon that overlaps several is cut at their starts, so a retained intron extends the exon before it.
        bounds = [use.exon.start, *(span[0] for span in spans[1:]), use.exon.end]
        for index, span in enumerate(spans):
            exon = Exon(bounds[index], bounds[index + 1], use.exon.name)
            uses_by_reference[span].append(_ExonUse(exon, use.has_acceptor, use.has_donor or span != spans[-1]))
    columns = []
    for span, uses in uses_by_reference.items():
        first, last = uses[0], uses[-1]
        changes = [
            ("a", (span[0] - first.exon.start) * first.has_acceptor),
            ("i", sum(use.exon.end - use.exon.start for use in uses) - last.exon.end + first.exon.start),
            ("d", (last.exon.end - span[1]) * last.has_donor),
        ]
        variant = "".join(f"{site}{change:+}" for site, change in changes if change)
        columns.append((references[span], f"={variant}" * bool(variant), first.exon._replace(end=last.exon.end)))
    return columns
