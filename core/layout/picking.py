"""Lookup of figure items by position and by name."""

import numpy as np

from splicewood.family import Family
from splicewood.layout.emphasis import Target, find_target_lane
from splicewood.layout.figure import Figure
from splicewood.layout.grid_marks import compute_header_bottom
from splicewood.layout.labels import Labels
from splicewood.layout.marks import Box, Viewport
from splicewood.layout.tubes import HEADER_HEIGHT, ROW_HEIGHT
from splicewood.text import normalise_name

_HIT_TOLERANCE = 2.2  # hit tolerance for a line; small enough that the surrounding tube remains selectable


def pick_target(figure: Figure, view: Viewport, x: float, y: float) -> Target | None:
    """Return the item at `x`, `y`, if any. A grid cell gives both its transcript and its exon."""
    tubes, routes, columns = figure.tubes, figure.routes, figure.columns
    exon = int(columns.first_exons[columns.find_range(x, x).start]) if columns.left <= x < columns.right else None
    header_bottom = compute_header_bottom(figure, view)
    if exon is not None and header_bottom - columns.name_height <= y <= header_bottom:
        return Target(exon=exon)
    if (ancestor := figure.posterior_rows.find_gene(y)) is not None and x < columns.right:
        return Target(gene=ancestor, exon=exon)
    if 0 <= x <= figure.frame.right:
        for lane in routes.find_rows(y, y).tolist():
            return _make_lane_target(figure, lane, exon)
        in_leaf_block = tubes.is_tip & (tubes.top - HEADER_HEIGHT <= y) & (y <= tubes.bottom)
        return Target(gene=int(in_leaf_block.argmax())) if in_leaf_block.any() else None

    top, bottom = np.minimum(routes.y0, routes.y1), np.maximum(routes.y0, routes.y1)
    left = routes.x0 - 4
    left[routes.linked_lanes] = routes.links[:, 0] + _HIT_TOLERANCE
    horizontal_segment_distance = np.where(
        (left <= x) & (x <= routes.x1 + _HIT_TOLERANCE), np.abs(routes.y1 - y), np.inf
    )
    vertical_segment_distance = np.where((top <= y) & (y <= bottom), np.abs(routes.x0 - x), np.inf)
    # A vertical segment in a fork belongs to the parent lane.
    for distance, lanes in (
        (horizontal_segment_distance, np.arange(len(horizontal_segment_distance))),
        (vertical_segment_distance, figure.lanes.parent),
    ):
        candidate_lanes = np.flatnonzero(routes.visible & (distance <= _HIT_TOLERANCE) & (lanes >= 0))
        if len(candidate_lanes):
            return _make_lane_target(figure, int(lanes[candidate_lanes[distance[candidate_lanes].argmin()]]), None)
    point = Box(x, y, x, y)
    is_hit = point.intersects_boxes(tubes.start, tubes.top, tubes.end, tubes.bottom)
    is_hit |= ~tubes.is_tip & point.intersects_boxes(tubes.fork, tubes.fork_top, tubes.end, tubes.fork_bottom)
    genes = np.flatnonzero(is_hit & tubes.visible)
    return Target(gene=int(genes[-1])) if len(genes) else None


def _make_lane_target(figure: Figure, lane: int, exon: int | None) -> Target:
    lanes = figure.lanes
    return Target(
        lanes.find_descendant_transcript(lane), None if lanes.transcript[lane] >= 0 else int(lanes.gene[lane]), exon
    )


def locate_target(figure: Figure, target: Target) -> tuple[float | None, float | None]:
    """Return the x and y to scroll to for `target`. A coordinate is None if it is unconstrained."""
    tubes, lanes = figure.tubes, figure.lanes
    lane = find_target_lane(lanes, target)
    if lane is not None and figure.routes.visible[lane]:
        return float(figure.routes.x1[lane]), float(figure.routes.y1[lane])
    gene = target.gene if lane is None else int(lanes.gene[lane])
    if gene is not None:
        gene = int(tubes.representative[gene])
        return float(tubes.end[gene]), float(tubes.top[gene] + ROW_HEIGHT / 2)
    return None if target.exon is None else float(figure.columns.centres[figure.columns.find_column(target.exon)]), None


def search_targets(family: Family, query: str, labels: Labels | None = None) -> list[Target]:
    """Return the items whose names contain `query`, exact matches first. Case is ignored, and `_` matches a space.

    A transcript also matches its full gene name followed by its name: `mouse L-beta`. The displayed names in
    `labels` also match.
    """
    normalised_query, tree = _normalise_name(normalise_name(query)), family.tree
    if not normalised_query:
        return []
    gene_names = [_normalise_name(name) for name in tree.names]
    query_by_gene = [normalised_query.removeprefix(f"{name} ") for name in gene_names]
    gene_candidates = [(name, normalised_query, (None, gene, None)) for gene, name in enumerate(gene_names)]
    transcript_candidates = [
        (_normalise_name(name), query_by_gene[transcript.gene], (index, None, None))
        for index, transcript in enumerate(family.transcripts)
        for name in transcript.names
    ]
    exon_candidates = [
        (_normalise_name(name), normalised_query, (None, None, exon)) for exon, name in enumerate(family.exons)
    ]
    if labels:
        gene_candidates += [
            (_normalise_name(name.text), normalised_query, (None, gene, None)) for gene, name in enumerate(labels.genes)
        ]
        transcript_candidates += [
            (_normalise_name(name), normalised_query, (index, None, None))
            for index, name in enumerate(labels.transcripts)
        ]
        exon_candidates += [
            (_normalise_name(name), normalised_query, (None, None, exon)) for exon, name in enumerate(labels.exons)
        ]
    matches = [
        (name not in (substring, normalised_query), Target(*target_fields))
        for name, substring, target_fields in (*gene_candidates, *transcript_candidates, *exon_candidates)
        if substring in name
    ]
    return list(dict.fromkeys(target for _, target in sorted(matches, key=lambda match: match[0])))


def search_omissions(family: Family, query: str) -> list[str]:
    """Describe each gene, species and transcript that matches `query` but is not in `family`; genes first."""
    if not (normalised_query := _normalise_name(normalise_name(query))):
        return []
    species = dict(family.lost_genes)
    entries = [
        *((gene.label, f"{gene.label}: no transcript left") for gene in family.lost_genes),
        *((name, f"{name}: a leaf without transcripts") for name in family.pruned_leaves),
        *((name, f"{name}: not in the tree") for name in family.dropped_genes if name not in species),
        *(
            (f"{species.get(gene, '')} {gene} {transcript}", f"{gene} {transcript}: {rule}; {reason}")
            for gene, transcript, rule, reason in family.left_out
        ),
    ]
    return [description for names, description in entries if normalised_query in _normalise_name(names)]


def _normalise_name(name: str) -> str:
    return name.casefold().replace("_", " ")
