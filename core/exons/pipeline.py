"""The pipeline from annotations and sequences to a family."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from splicewood.errors import InputError
from splicewood.exons.annotation import MAX_GENES, Gene
from splicewood.exons.blocks import find_orthologous_parts
from splicewood.exons.column_method import ExonColumns
from splicewood.exons.fragments import extend_reads
from splicewood.exons.progressive_alignment import align_family
from splicewood.exons.rules import Rules, filter_genes
from splicewood.exons.sources import Annotations, GeneSource, read_annotations
from splicewood.exons.streaming import raise_on_halt
from splicewood.exons.table import (
    BuiltTable,
    assign_exon_names,
    build_alignments,
    build_map_rows,
    compute_median_lengths,
)
from splicewood.exons.transcript_table import add_exon_coordinates, build_transcript_rows
from splicewood.exons.tree_choice import TreeChooser
from splicewood.family import LeftOut, LostGene
from splicewood.io.atomic import StrPath
from splicewood.io.canonical import build_canonical_family
from splicewood.io.duplications import mark_duplications
from splicewood.io.exon_table import ExonTable
from splicewood.io.files import InputFile
from splicewood.io.limits import check_limit
from splicewood.io.metadata import add_metadata
from splicewood.io.options import DEFAULT_OPTIONS, ReadOptions
from splicewood.io.raw_tree import RawTree
from splicewood.io.trees import choose_tree
from splicewood.jobs import Job
from splicewood.text import quote_name

DEFAULT_RULES = Rules()


def build_exons(
    genes: GeneSource | Annotations,
    tree: StrPath | RawTree | None = None,
    rules: Rules = DEFAULT_RULES,
    options: ReadOptions = DEFAULT_OPTIONS,
    job: Job | None = None,
    clusters: StrPath | None = None,
    *,
    species_tree: StrPath | RawTree | None = None,
) -> BuiltTable:
    """Find the orthologous exons of a gene family, from annotations, transcript sequences or coordinates.

    Parameters
    ----------
    genes : str, Path, sequence of ListedGene, or mapping
        A directory or table as for `splicewood exons`, annotated genes, or `{gene: {transcript: sequence}}`.
    tree : str or Path, optional
        The gene tree. By default the directory's, else the species tree if no species has two genes, else inferred.
    rules : Rules, optional
        The transcript filters.
    options : ReadOptions, optional
        The options for reading the tree and the gene list.
    job : Job, optional
        Reports progress. Cancelling it raises `StoppedError`.
    clusters : str or Path, optional
        ExOrthist's exon clusters, which replace the alignment. By default, `EX_clusters.tab` beside a gene list.
    species_tree : str or Path, optional
        The species tree, for reconciliation. By default, `species.nwk` in the directory.

    Returns
    -------
    BuiltTable
        Has `family`, `exon_map`, `alignments`, `left_out` and `lost_genes`.

    Examples
    --------
    >>> import splicewood as sw
    >>> from pathlib import Path
    >>> _ = Path("g.gtf").write_text('1\\t.\\tCDS\\t1\\t9\\t.\\t+\\t0\\tgene_id "g"; transcript_id "t";')
    >>> _ = Path("g.fa").write_text(">1\\nATGGCTTAA"), Path("tree.nwk").write_text("(g,h);")
    >>> sw.build_exons([sw.ListedGene("", "g", "g.gtf", "g.fa")], "tree.nwk").family.exons
    ('e1',)
    """
    job = job or Job()
    with raise_on_halt():
        annotations = genes if isinstance(genes, Annotations) else read_annotations(genes, options, job, clusters)
        if annotations is not genes:
            rules.check_species([gene.species for gene in annotations.genes])
        tree_sources, raw_trees = [], list[RawTree | None]()
        for role, source in (
            ("tree", tree or annotations.tree),
            ("species tree", species_tree or annotations.species_tree),
        ):
            if isinstance(source, str | os.PathLike):
                file = InputFile(Path(source), options.encoding)
                tree_sources.append(file.to_source(role))
                raw_trees.append(choose_tree(file, options if role == "tree" else DEFAULT_OPTIONS))
            else:
                raw_trees.append(source)
        annotations = replace(annotations, sources=[*tree_sources, *annotations.sources])
        return _build_table(annotations, raw_trees[0], raw_trees[1], rules, options, job)


def _build_table(
    annotations: Annotations,
    tree: RawTree | None,
    species_tree: RawTree | None,
    rules: Rules,
    options: ReadOptions,
    job: Job,
) -> BuiltTable:
    check_limit(len(annotations.genes), MAX_GENES, "genes", None)
    if annotations.method:
        prepared_genes, rules = annotations.method.prepare_genes(annotations.genes, rules)
        annotations = replace(annotations, genes=prepared_genes)
    # Another source's method has its own handling of ragged ends.
    extensions = [(gene, []) if annotations.method else extend_reads(gene) for gene in annotations.genes]
    retained_genes, left_out = _filter_genes([gene for gene, _ in extensions], rules)
    find_columns = annotations.method.find_columns if annotations.method else _align_annotated_exons

    @cache
    def get_columns(gene_names: tuple[str, ...]) -> ExonColumns:
        return find_columns([retained_genes[name] for name in gene_names], rules, job)

    chooser = TreeChooser(annotations.genes, retained_genes, options, job)
    choice = chooser.choose_tree(tree, species_tree, lambda: get_columns(tuple(sorted(retained_genes))).alignments)
    report = choice.report
    for name in report.unmatched_genes:
        left_out += (
            LeftOut(name, isoform.name, "not in the tree", "no leaf names its gene")
            for isoform in retained_genes[name].isoforms
        )
    rows, alignments, lengths = get_columns(tuple(sorted(choice.tree.names[leaf] for leaf in choice.tree.leaves)))

    paths, table = defaultdict(list), ExonTable()
    for row in rows:
        paths[row.gene, row.transcript].append(row.exon)
    for (gene, transcript), exons in paths.items():
        table.add_transcript(gene, transcript, exons, 0)
    family = build_canonical_family(choice.tree, table.genes)
    absent_genes = sorted(
        LostGene(gene.name, gene.species) for gene in annotations.genes if gene.name not in table.genes
    )
    family = replace(
        family,
        name=annotations.name,
        sources=tuple(annotations.sources),
        notes=choice.notes,
        dropped_genes=report.unmatched_genes,
        exon_lengths=tuple(lengths[exon] for exon in family.exons),
        left_out=tuple(sorted(left_out)),
        lost_genes=tuple(absent_genes),
    )
    lost_genes = tuple(sorted(gene.name for gene in annotations.genes if gene.name not in retained_genes))
    extended_read_count = sum((gene.name, name) in paths for gene, names in extensions for name in names)
    exception_counts = Counter(
        exception
        for name in table.genes
        for isoform in retained_genes[name].isoforms
        for exception in isoform.exceptions
    )
    transcripts = build_transcript_rows(sorted(annotations.genes, key=lambda gene: gene.name), paths)
    transcripts = add_exon_coordinates(transcripts, ExonColumns(rows, alignments, lengths), rules)
    return BuiltTable(
        mark_duplications(add_metadata(family, transcripts), choice.species_tree),
        tuple(rows),
        tuple(alignments),
        family.left_out,
        lost_genes,
        rules,
        extended_read_count,
        transcripts,
        tuple(exception_counts.most_common()),
        choice.is_inferred,
        choice.species_tree,
        tuple(retained_genes[name] for name in table.genes),
    )


def _align_annotated_exons(retained_genes: Sequence[Gene], rules: Rules, job: Job) -> ExonColumns:
    genes, ranks = align_family(retained_genes, rules.utrs, job)
    job.report_progress("Cutting the alignment into exons")
    parts = find_orthologous_parts(genes, ranks)
    names = assign_exon_names(genes, parts, ranks)
    rows, alignments = build_map_rows(genes, parts, names), build_alignments(genes, parts, ranks, names)
    # A transcript that starts inside a UTR sub-exon may reach only some of its parts.
    used_exons = {(row.exon, row.gene) for row in rows}
    alignments = [row for row in alignments if (row.exon, row.gene) in used_exons]
    return ExonColumns(rows, alignments, compute_median_lengths(alignments))


def _filter_genes(genes: Sequence[Gene], rules: Rules) -> tuple[dict[str, Gene], list[LeftOut]]:
    outcomes = filter_genes(sorted(genes, key=lambda gene: gene.name), rules)
    left_out = [entry for _, omissions in outcomes for entry in omissions]
    retained_genes = {gene.name: gene for gene, _ in outcomes if gene.isoforms}
    if not retained_genes:
        [(reason, _)] = Counter(entry.reason for entry in left_out).most_common(1)
        example = next(entry.transcript for entry in left_out if entry.reason == reason)
        problem = f"no transcript passes the rules. For example, {quote_name(example)}: {reason}"
        raise InputError(f"{problem}. Relax the rules, or check that each genome is its annotation's assembly")
    return retained_genes, left_out
