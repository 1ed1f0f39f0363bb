"""The content of tooltips and the details panel, for the selected item or the whole solution."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from splicewood.forests.arrays import Status
from splicewood.forests.forest_set import Branch, ExonAncestry
from splicewood.layout.captions import (
    format_change,
    format_family_size,
)
from splicewood.layout.cells import Cell
from splicewood.layout.emphasis import Target, find_target_lane
from splicewood.layout.figure import Figure
from splicewood.layout.marks import format_display_name
from splicewood.layout.posterior_marks import format_posterior
from splicewood.naming.splicing_events import describe_splicing
from splicewood.text import format_count, format_items

SPLICING_HEADING = "Splicing, compared with"


class Link(NamedTuple):
    """A hyperlink to an item of the figure."""

    text: str
    target: Target


class Section(NamedTuple):
    """A heading and its items. A section without items is not displayed."""

    heading: str
    items: list[str | Link]
    inline: bool = True  # if false, one item per line


class Details(NamedTuple):
    """The content of the details panel. `rows` lists the lane and name of each row of its exon grid."""

    title: str
    summary_lines: list[str]
    rows: list[tuple[int, str]]
    sections: list[Section]


def summarise_target(figure: Figure, target: Target) -> list[str]:
    """Return the tooltip lines for `target`: a title, then its main properties."""
    family, lane = figure.cache.family, find_target_lane(figure.lanes, target)
    if lane is not None:
        lines = _summarise_lane(figure, lane)
        return lines if target.exon is None else [*lines, _summarise_cell(figure, lane, target.exon)]
    if target.gene is not None and target.exon is None:
        return _summarise_gene(figure, target.gene)
    exon = target.exon or 0
    run = figure.columns.exons[figure.columns.find_column(exon)]
    transcript_count = np.count_nonzero(figure.cache.cells.variants[:, exon] >= 0)
    lines = [
        f"Exon {figure.labels.exons[exon]}",
        *_format_identifier(figure.labels.exons[exon], family.exons[exon]),
        f"In {transcript_count:,} of {format_count(len(family.transcripts), 'transcript')}",
    ]
    lines += [] if target.gene is None else format_posterior(figure, target.gene, exon)
    other_exons = [figure.labels.exons[other] for other in run if other != exon]
    return [*lines, f"Always with {format_items(other_exons, 12)}"] if other_exons else lines


def build_details(figure: Figure, target: Target | None) -> Details:
    """Return the details of `target`, or of the solution if `target` is None."""
    if target is None:
        return _build_solution_details(figure)
    lane = find_target_lane(figure.lanes, target)
    title, *summary_lines = summarise_target(figure, target)
    if lane is not None:
        return Details(title, summary_lines, _list_ancestor_rows(figure, lane), _build_lane_sections(figure, lane))
    if target.gene is not None and target.exon is None:
        rows = [(lane, _format_row_name(figure, lane)) for lane in figure.lanes.get_gene_lanes(target.gene).tolist()]
        return Details(title, summary_lines, rows, _build_gene_sections(figure, target.gene))
    return Details(title, summary_lines, [], _build_exon_sections(figure, target.exon or 0))


def _get_branch(figure: Figure, lane: int) -> Branch:
    return figure.cache.result.branches[int(figure.lanes.branch[lane])]


def _link_genes(figure: Figure, genes: Iterable[int]) -> list[str | Link]:
    return [Link(figure.labels.genes[gene].text, Target(gene=gene)) for gene in genes]


def _link_exons(figure: Figure, exons: Iterable[int]) -> list[str | Link]:
    return [Link(figure.labels.exons[exon], Target(exon=exon)) for exon in exons]


def _link_transcript(figure: Figure, index: int) -> Link:
    gene = figure.cache.family.transcripts[index].gene
    return Link(f"{figure.labels.genes[gene].text} {figure.labels.transcripts[index]}", Target(index))


def _format_identifier(label: str, identifier: str) -> list[str]:
    """Return a line with `identifier` if it differs from the displayed `label`."""
    return [] if label == format_display_name(identifier) else [f"Identifier: {format_display_name(identifier)}"]


def _build_solution_details(figure: Figure) -> Details:
    result, family = figure.cache.result, figure.cache.family
    evidence = result.evidence
    summary_lines = [format_family_size(family), *evidence.describe_run()]
    identical_transcripts: list[str | Link] = [
        Link(
            f"{_link_transcript(figure, indices[0]).text} and {format_count(len(indices) - 1, 'other')}",
            Target(indices[0]),
        )
        for indices in result.find_separated_twins(figure.solution)
    ]
    sections = [
        Section(f"Solution {figure.solution + 1:,}", [*evidence.describe_solution(figure.solution)], inline=False),
        Section("Linked to a sibling only by the link rule", _link_genes(figure, sorted(evidence.forced_links or ()))),
        Section("Not worked out", [*evidence.list_skipped_checks()]),
        Section("Identical transcripts in different trees", identical_transcripts, inline=False),
        Section("Left out: leaves without transcripts", [format_display_name(name) for name in family.pruned_leaves]),
        Section(
            "Left out: genes with no transcript left", [format_display_name(gene.label) for gene in family.lost_genes]
        ),
        Section(
            "Left out: transcripts",
            [format_display_name(f"{entry.gene} {entry.transcript}: {entry.rule}") for entry in family.left_out],
            inline=False,
        ),
        Section("Left out: genes not in the tree", [format_display_name(name) for name in family.dropped_genes]),
        Section("Ancestral exons, by a Dollo model", _describe_ancestry(result.ancestry), inline=False),
        Section("How the files were read", list(family.notes), inline=False),
        Section(
            "Look closer", ["Click a transcript, a branch or an exon's name. Double-click a branch to collapse it."]
        ),
    ]
    return Details(figure.title, summary_lines, [], sections)


def _describe_ancestry(ancestry: ExonAncestry | None) -> list[str | Link]:
    if ancestry is None:
        return []
    rates = [f"{name.replace('_', ' ').capitalize()}: {rate:.3g}" for name, rate in ancestry.rates.items()]
    return [f"The most probable history, at the {ancestry.origin}", *rates, *ancestry.notes]


def _summarise_lane(figure: Figure, lane: int) -> list[str]:
    result, family, lanes = figure.cache.result, figure.cache.family, figure.lanes
    branch, tree = _get_branch(figure, lane), result.trees[lanes.trees[lanes.tree_index[lane]]]
    gene = figure.labels.genes[branch.gene].text
    if branch.transcript is None:
        lines = ["Ancestral transcript", f"In {gene}"]
    else:
        name, *merged_names = map(format_display_name, family.transcripts[branch.transcript].names)
        label = figure.labels.transcripts[branch.transcript]
        lines = [
            label,
            *_format_identifier(label, name),
            f"In {gene}",
            *([f"Identical to {format_items(merged_names)}"] if merged_names else []),
        ]
        if (fraction := family.isoform_fractions[branch.transcript]) is not None:
            major_suffix = ": the major isoform" * (branch.transcript in family.major_isoforms)
            lines.append(f"{fraction:.1%} of its gene's expression{major_suffix}")
    size_text = format_count(len(tree.leaves), "ortholog") if len(tree.leaves) > 1 else "a lone transcript"
    if family.has_paralogs and len(tree.leaves) > 1:
        size_text = format_count(len(tree.leaves), "transcript")
        if branch.transcript is not None:
            paralog_count = len(family.list_paralogs(branch.transcript, tree.leaves.tolist()))
            ortholog_text = format_count(len(tree.leaves) - 1 - paralog_count, "ortholog")
            size_text = f"this one, {ortholog_text} and {format_count(paralog_count, 'paralog')}"
    lineage_name = lanes.lineage_names.get(int(lanes.tree_index[lane]))
    lines.append(f"Tree {lanes.tree_index[lane] + 1}{f' ({lineage_name})' if lineage_name else ''}: {size_text}")
    if lanes.source[lane] >= 0:
        lines.append(f"Born here from tree {lanes.tree_index[lanes.source[lane]] + 1}")
    if branch.changes:
        lines.append(
            f"On this branch: {format_items([format_change(figure.labels, change) for change in branch.changes], 12)}"
        )
    if result.evidence.shows_support:
        lines.append(result.evidence.format_support(branch.support, tree.support))
    if lanes.forced[lane]:
        lines.append("This link is forced by the link rule")
    elif result.has_forced_link(int(lanes.trees[lanes.tree_index[lane]])):
        lines.append("This tree is joined by a forced link, which dates nothing")
    return lines


def _summarise_cell(figure: Figure, lane: int, exon: int) -> str:
    branch = _get_branch(figure, lane)
    status = figure.cache.result.statuses[branch.gene, exon]
    name, state = figure.labels.exons[exon], Cell(status)
    if exon in branch.undetermined:
        state = Cell.UNDETERMINED
    elif exon in branch.exons:
        name = figure.labels.format_exon(exon, branch.variants[branch.exons.index(exon)])
        state = Cell.INCLUDED if status == Status.ALTERNATIVE else state
    return f"Exon {name}: {state.name.lower()}"


def _list_ancestor_rows(figure: Figure, lane: int) -> list[tuple[int, str]]:
    """Return the lanes from the birth, or its source, down to `lane`, omitting ancestors without events."""
    lineage = [lane]
    while (lane := int(figure.lanes.parent[lane])) >= 0:
        if (branch := _get_branch(figure, lane)).born or branch.changes or branch.free_changes:
            lineage.append(lane)
    rows = [(lane, figure.labels.genes[int(figure.lanes.gene[lane])].text) for lane in reversed(lineage)]
    source = int(figure.lanes.source[lineage[-1]])
    return rows if source < 0 else [(source, f"source: {_format_row_name(figure, source)}"), *rows]


def _link_lane(figure: Figure, lane: int) -> Link:
    lanes, gene = figure.lanes, int(figure.lanes.gene[lane])
    text = f"tree {lanes.tree_index[lane] + 1} in {figure.labels.genes[gene].text}"
    return Link(text, Target(lanes.find_descendant_transcript(lane), gene))


def _build_lane_sections(figure: Figure, lane: int) -> list[Section]:
    lanes = figure.lanes
    tree_lanes = np.flatnonzero(lanes.tree_index == lanes.tree_index[lane])[::-1].tolist()
    branches = {tree_lane: _get_branch(figure, tree_lane) for tree_lane in tree_lanes}
    changes: list[str | Link] = [
        Link(
            " ".join(format_change(figure.labels, change) for change in branch.changes)
            + f" in {figure.labels.genes[branch.gene].text}",
            Target(lanes.find_descendant_transcript(tree_lane), branch.gene),
        )
        for tree_lane, branch in branches.items()
        if branch.changes
    ]
    leaves = sorted(branch.transcript for branch in branches.values() if branch.transcript is not None)
    source, derived_lanes = int(lanes.source[tree_lanes[0]]), np.flatnonzero(np.isin(lanes.source, tree_lanes)).tolist()
    result, tree = figure.cache.result, int(lanes.trees[lanes.tree_index[lane]])
    forced_genes, leaf_transcript = result.get_forced_links(tree) or (), lanes.find_descendant_transcript(lane)
    birth_genes = [result.get_birth_genes(tree)[leaves.index(leaf_transcript)]]
    if forced_genes and birth_genes[0] < lanes.gene[lane]:  # an ancestor above a forced link has no birth date
        birth_genes = []
    absences: list[str | Link] = [
        Link(f"{figure.labels.genes[gene].text}: {result.evidence.get_absence(tree, gene).label}", Target(gene=gene))
        for branch in branches.values()
        for gene in branch.deaths
    ]
    paralogs = figure.cache.family.list_paralogs(leaf_transcript, leaves) if lanes.transcript[lane] >= 0 else []
    return [
        *_build_splicing_sections(figure, int(lanes.transcript[lane])),
        Section("Born, at the latest, in" if source < 0 else "Born in", _link_genes(figure, birth_genes)),
        Section("Joined only by the link rule, which dates nothing", _link_genes(figure, forced_genes)),
        Section("Born from", [] if source < 0 else [_link_lane(figure, source)]),
        Section("Source of", [_link_lane(figure, derived_lane) for derived_lane in derived_lanes], inline=False),
        Section("Exon changes", changes, inline=False),
        Section("Absent from", absences, inline=False),
        Section("Transcripts of this tree", [_link_transcript(figure, leaf) for leaf in leaves], inline=False),
        Section("Of these, its paralogs", [_link_transcript(figure, leaf) for leaf in paralogs], inline=False),
    ]


def _build_splicing_sections(figure: Figure, transcript: int) -> list[Section]:
    if transcript < 0:
        return []
    principal, events = describe_splicing(figure.labels.coordinates, transcript, figure.labels.exons)
    return [Section(f"{SPLICING_HEADING} {figure.labels.transcripts[principal]}", [*events], inline=False)]


def _summarise_gene(figure: Figure, gene: int) -> list[str]:
    tree, transcript_count = figure.cache.family.tree, len(figure.lanes.get_gene_lanes(gene))
    lines = [
        figure.labels.genes[gene].text,
        format_count(transcript_count, "inferred transcript" if tree.children[gene] else "transcript"),
    ]
    if tree.children[gene]:
        first_leaf = gene
        while tree.children[first_leaf]:
            first_leaf = tree.children[first_leaf][0]
        lines.insert(1, f"Ancestor of {format_count(sum(first_leaf <= leaf < gene for leaf in tree.leaves), 'gene')}")
    if (length := tree.lengths[gene]) is not None:
        lines.append(f"Branch length {length:g}")
    lines += _format_identifier(lines[0], tree.names[gene])
    return lines + ["Ends in a duplication"] * tree.duplications[gene]


def _format_row_name(figure: Figure, lane: int) -> str:
    transcript = figure.lanes.transcript[lane]
    return figure.cache.names[transcript] if transcript >= 0 else f"tree {figure.lanes.tree_index[lane] + 1}"


def _build_gene_sections(figure: Figure, gene: int) -> list[Section]:
    result, family = figure.cache.result, figure.cache.family
    gained, lost = figure.cache.gene_events.get(gene, ([], []))
    parent = family.tree.parents[gene]

    def link_exons_with_status(status: Status) -> list[str | Link]:
        return _link_exons(figure, np.flatnonzero(result.statuses[gene] == status).tolist())

    return [
        Section("Exons gained", _link_exons(figure, gained)),
        Section("Exons lost", _link_exons(figure, lost)),
        Section("Alternative exons", link_exons_with_status(Status.ALTERNATIVE)),
        Section("Constitutive exons", link_exons_with_status(Status.CONSTITUTIVE)),
        Section("Parent", _link_genes(figure, [parent] if parent >= 0 else [])),
        Section("Children", _link_genes(figure, family.tree.children[gene])),
    ]


def _build_exon_sections(figure: Figure, exon: int) -> list[Section]:
    family = figure.cache.family
    statuses = figure.cache.result.statuses[:, exon]
    parent_statuses = np.concatenate([statuses[figure.cache.parents[:-1]], [Status.ABSENT]])
    is_leaf = np.isin(np.arange(len(statuses)), family.tree.leaves)

    def link_masked_genes(mask: np.ndarray) -> list[str | Link]:
        return _link_genes(figure, np.flatnonzero(mask).tolist())

    def link_transitions(status: Status) -> list[str | Link]:
        return link_masked_genes(
            (statuses == status) & (parent_statuses != status) & (parent_statuses != Status.ABSENT)
        )

    return [
        Section(
            "First present in", link_masked_genes((statuses != Status.ABSENT) & (parent_statuses == Status.ABSENT))
        ),
        Section("Lost in", link_transitions(Status.ABSENT)),
        Section("Became alternative in", link_transitions(Status.ALTERNATIVE)),
        Section("Became constitutive in", link_transitions(Status.CONSTITUTIVE)),
        Section("Changes in transcripts", list(_link_exon_changes(figure, exon)), inline=False),
        Section("Variants", [format_display_name(name) for name in family.variants[exon] if name]),
        Section("Alternative today in", link_masked_genes(is_leaf & (statuses == Status.ALTERNATIVE))),
        Section("Constitutive today in", link_masked_genes(is_leaf & (statuses == Status.CONSTITUTIVE))),
    ]


def _link_exon_changes(figure: Figure, exon: int) -> Iterator[Link]:
    lanes = figure.lanes
    for lane in np.flatnonzero(figure.cache.has_changes[lanes.branch]).tolist():
        branch = _get_branch(figure, lane)
        for change in branch.changes:
            if change.exon == exon:
                location = f"tree {lanes.tree_index[lane] + 1}, {figure.labels.genes[branch.gene].text}"
                yield Link(
                    f"{format_change(figure.labels, change)} in {location}",
                    Target(lanes.find_descendant_transcript(lane), branch.gene),
                )
