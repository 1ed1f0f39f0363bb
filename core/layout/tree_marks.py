"""Marks for the gene tree and the transcript lineages within it."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from splicewood.array_types import Floats
from splicewood.forests.arrays import Status
from splicewood.layout.cache import LANE_HEIGHT
from splicewood.layout.emphasis import Emphasis
from splicewood.layout.figure import BADGE_LEFT, Figure
from splicewood.layout.marks import (
    SMALL_FONT,
    Elbows,
    Ints,
    Label,
    Mark,
    Mask,
    Rects,
    Shape,
    Symbols,
    Texts,
    Viewport,
    stack_columns,
)
from splicewood.layout.rich_text import generate_rich_text_marks
from splicewood.layout.theme import FADED_OFFSET, Theme, mix_colours
from splicewood.layout.tubes import COLLAPSED_WIDTH, SYMBOL_WIDTH

LINE_WIDTH, THIN_LINE_WIDTH, HIGHLIGHT_WIDTH = 1.7, 0.9, 7.0
DOT_RADIUS, STAR_RADIUS, CROSS_RADIUS, TRIANGLE_RADIUS, SQUARE_RADIUS = 2.0, 4.8, 2.9, 3.2, 3.0
_TUBE_RADIUS, _CORNER_RADIUS = 6.0, 4.0
_MIN_DETAIL_SCALE = 0.3
LOW_SUPPORT, HIGH_PROBABILITY = 0.5, 0.9
# The symbol and the legend text for each kind of `Absence` at which a lineage ends.
ABSENCE_SYMBOLS: dict[str, tuple[Shape, str]] = {
    "missing": ("cross", "not annotated, or lost"),
    "lost": ("cross", "probably lost"),
    "absent": ("cross", "lost or never present"),
    "unannotated": ("ring", "probably unannotated"),
    "indistinct": ("dash", "probably identical to another isoform"),
}


def get_status_colours(theme: Theme) -> dict[Status, str]:
    """Return the tube colour for each status of the selected exon."""
    return {
        Status.ABSENT: mix_colours(theme.tube, theme.background, 0.55),
        Status.ALTERNATIVE: theme.focus,
        Status.CONSTITUTIVE: mix_colours(theme.tube, theme.constitutive, 0.6),
    }


def group_by_colour(colour_indices: Ints) -> Iterator[tuple[int, Mask]]:
    """Yield each distinct value of `colour_indices` with its mask, in descending order so that faded marks are painted
    first.
    """
    for colour_index in np.flatnonzero(np.bincount(colour_indices))[::-1].tolist():
        yield colour_index, colour_indices == colour_index


def generate_tube_marks(figure: Figure, view: Viewport, theme: Theme, emphasis: Emphasis) -> Iterator[Mark]:
    """Yield the gene tree tubes, their labels and the scale bar."""
    tubes = figure.tubes
    colour_masks = _get_tube_colours(figure, theme, emphasis)
    # A tube starts under its parent's fork, which hides its rounded end.
    starts = tubes.fork[figure.cache.parents]
    starts[-1] = tubes.start[-1]
    end_xs = np.where(tubes.collapsed, tubes.fork + _TUBE_RADIUS, tubes.end)
    branch_boxes = stack_columns(starts, tubes.top, end_xs, tubes.bottom)
    fork_boxes = stack_columns(tubes.fork, tubes.fork_top, tubes.end, tubes.fork_bottom)
    branch_visible = tubes.visible & view.box.add_margin(16).intersects_boxes(*branch_boxes.T)
    fork_visible = tubes.visible & ~tubes.is_tip & view.box.intersects_boxes(*fork_boxes.T)
    radius = _TUBE_RADIUS if view.scale >= _MIN_DETAIL_SCALE else 0
    for boxes, visible in (branch_boxes, branch_visible), (fork_boxes, fork_visible):
        for colour, genes in colour_masks:
            yield Rects(boxes[visible & genes], colour, radius)
    for gene in np.flatnonzero(tubes.collapsed & branch_visible).tolist():
        # A collapsed clade is drawn as three bars of increasing height.
        steps = np.arange(3)
        left = tubes.fork[gene] + steps * (COLLAPSED_WIDTH / 3)
        bars = stack_columns(left + 2, tubes.top[gene] - steps, left + COLLAPSED_WIDTH / 3, tubes.bottom[gene] + steps)
        yield Rects(bars, theme.separator, 1.5)
    if view.is_legible(SMALL_FONT):
        yield from _generate_tube_labels(figure, np.flatnonzero(branch_visible), theme)
    if tubes.pixels_per_length is not None:
        yield from _generate_scale_bar(figure, tubes.pixels_per_length, theme)


def _get_tube_colours(figure: Figure, theme: Theme, emphasis: Emphasis) -> list[tuple[str, Mask]]:
    if emphasis.exon is not None:
        statuses = figure.cache.result.statuses[:, emphasis.exon]
        return [(colour, statuses == status) for status, colour in get_status_colours(theme).items()]
    is_selected = np.zeros(len(figure.tubes.top), bool)
    if emphasis.gene is not None:
        is_selected[figure.tubes.representative[emphasis.gene]] = True
    return [(theme.tube, ~is_selected), (theme.focus, is_selected)]


def _generate_tube_labels(figure: Figure, genes: Ints, theme: Theme) -> Iterator[Mark]:
    tubes, tree = figure.tubes, figure.cache.family.tree
    labels: list[Label] = []
    names, measure_text = [], figure.cache.measure_text
    for gene in genes.tolist():
        x, y = float(tubes.start[gene]) + 3, float(tubes.top[gene]) - 5.5
        for event_label in figure.frame.get_event_labels(gene) if tubes.shows_events else ():
            yield Symbols(stack_columns(x + TRIANGLE_RADIUS, y), event_label.shape, theme.muted, TRIANGLE_RADIUS)
            labels.append(Label(x + SYMBOL_WIDTH, y, event_label.text))
            x += event_label.width
        if tree.duplications[gene]:
            yield Symbols(
                stack_columns(tubes.fork[gene] - SQUARE_RADIUS - 1.5, y), "square", theme.foreground, SQUARE_RADIUS
            )
        if name := tubes.ancestor_names.get(gene):
            x = float(tubes.fork[gene]) - 3 - name.measure_width(SMALL_FONT, measure_text)
            names.append((x, float(tubes.bottom[gene]) + 6, name))
    yield Texts(labels, SMALL_FONT, theme.muted)
    yield from generate_rich_text_marks(names, SMALL_FONT, theme.muted, measure_text)


def _generate_scale_bar(figure: Figure, pixels_per_length: float, theme: Theme) -> Iterator[Mark]:
    max_length = 100 / pixels_per_length
    unit = 10.0 ** math.floor(math.log10(max_length))
    length = max(step * unit for step in (1, 2, 5) if step == 1 or step * unit <= max_length)
    left, y = figure.tubes.left, figure.tubes.height + 14
    right = left + length * pixels_per_length
    bar = [(left, y - 0.5, right, y + 0.5), (left, y - 3, left + 1, y + 3), (right - 1, y - 3, right, y + 3)]
    yield Rects(np.array(bar), theme.foreground)
    scale_note = "  (short branches are stretched)" if figure.tubes.is_stretched else ""
    yield Texts([Label(right + 5, y, f"{length:g}{scale_note}")], SMALL_FONT, theme.muted)


def generate_lineage_marks(figure: Figure, view: Viewport, theme: Theme, emphasis: Emphasis) -> Iterator[Mark]:
    """Yield the transcript trees and their event symbols."""
    lanes, routes = figure.lanes, figure.routes
    endpoints = stack_columns(
        routes.x0, routes.y0, np.where(figure.tubes.is_tip[lanes.gene], BADGE_LEFT, routes.x1), routes.y1
    )
    visible = routes.visible & _is_visible(endpoints, view)
    is_detailed = view.scale >= _MIN_DETAIL_SCALE
    if emphasis.changed is not None:
        highlight_width = max(HIGHLIGHT_WIDTH, 3 / view.scale)
        yield Elbows(
            endpoints[visible & emphasis.changed], theme.changed, highlight_width, radius=_CORNER_RADIUS * is_detailed
        )
    links, link_colours = _find_visible_links(figure, view, emphasis)
    if not is_detailed:
        yield from _generate_overview_lines(
            np.vstack([endpoints[visible], links]),
            np.append(emphasis.colour_indices[visible], link_colours),
            view.scale,
            theme,
        )
        return

    lane_indices = np.flatnonzero(visible)
    support = figure.cache.support[lanes.branch[lane_indices]]
    if figure.cache.result.evidence.is_probabilistic:
        is_thin, is_dashed = support < HIGH_PROBABILITY, support < LOW_SUPPORT
    else:
        is_thin, is_dashed = figure.consensus & (support < LOW_SUPPORT), lanes.forced[lane_indices]
    styles = emphasis.colour_indices[lane_indices] * 4 + is_thin * 2 + is_dashed
    lines = np.vstack([endpoints[lane_indices], links])
    for style, mask in group_by_colour(np.append(styles, link_colours * 4 + 2)):
        width = THIN_LINE_WIDTH if style & 2 else max(LINE_WIDTH, 1 / view.scale)
        yield Elbows(lines[mask], theme.palette[style // 4], width, bool(style & 1), _CORNER_RADIUS)

    death_lanes, death_lines, kinds = build_death_lines(figure, view)
    shapes = np.array([ABSENCE_SYMBOLS[kind][0] for kind in kinds], str)
    for colour_index, mask in group_by_colour(emphasis.colour_indices[death_lanes]):
        yield Elbows(death_lines[mask], theme.palette[colour_index], THIN_LINE_WIDTH)
    for colour_index, mask in group_by_colour(emphasis.colour_indices[death_lanes]):
        yield Symbols(death_lines[mask & (shapes == "ring"), 2:], "dot", theme.background, CROSS_RADIUS)
        for shape in sorted(set(shapes[mask].tolist())):
            yield Symbols(death_lines[mask & (shapes == shape), 2:], shape, theme.palette[colour_index], CROSS_RADIUS)
    for colour_index, mask in group_by_colour(emphasis.colour_indices[lane_indices]):
        colour_lanes = lane_indices[mask]
        yield Symbols(
            endpoints[colour_lanes[~figure.tubes.is_tip[lanes.gene[colour_lanes]]], 2:],
            "dot",
            theme.palette[colour_index],
            DOT_RADIUS,
        )
        yield Symbols(
            endpoints[colour_lanes[lanes.born[colour_lanes]], :2], "star", theme.palette[colour_index], STAR_RADIUS
        )
    if emphasis.lane is not None and visible[emphasis.lane] and not figure.tubes.is_tip[lanes.gene[emphasis.lane]]:
        yield Symbols(endpoints[[emphasis.lane], 2:], "dot", theme.foreground, DOT_RADIUS + 2.2)
        yield Symbols(
            endpoints[[emphasis.lane], 2:], "dot", theme.palette[lanes.colour_index[emphasis.lane]], DOT_RADIUS + 1
        )
    if view.is_legible(SMALL_FONT):
        # The changes of a birth are labelled on its link, which may be visible when its lane is not.
        visible[routes.linked_lanes[_is_visible(routes.links, view)]] = True
        yield from _generate_lane_labels(figure, np.flatnonzero(visible), theme, emphasis)


def _is_visible(elbows: Floats, view: Viewport) -> Mask:
    x0, y0, x1, y1 = elbows.T
    return view.box.add_margin(HIGHLIGHT_WIDTH).intersects_boxes(x0, np.minimum(y0, y1), x1, np.maximum(y0, y1))


def _find_visible_links(figure: Figure, view: Viewport, emphasis: Emphasis) -> tuple[Floats, Ints]:
    """Return the visible source links and their palette indices: the source's colour, faded if the derived lane is."""
    visible = _is_visible(figure.routes.links, view)
    derived_lanes, lanes = figure.routes.linked_lanes[visible], figure.lanes
    return figure.routes.links[visible], lanes.colour_index[lanes.source[derived_lanes]] + FADED_OFFSET * (
        emphasis.colour_indices[derived_lanes] >= FADED_OFFSET
    )


def _generate_overview_lines(endpoints: Floats, colour_indices: Ints, scale: float, theme: Theme) -> Iterator[Mark]:
    """Yield low-detail lines one pixel wide, deduplicated by their pixel coordinates."""
    pixels = np.round(endpoints * scale).astype(np.int64) & 0xFFFF
    keys = pixels[:, 0] | pixels[:, 1] << 16 | pixels[:, 2] << 32 | pixels[:, 3] << 48
    unfaded_first = np.argsort(colour_indices, kind="stable")
    unique_indices = unfaded_first[np.unique(keys[unfaded_first], return_index=True)[1]]
    for colour_index, mask in group_by_colour(colour_indices[unique_indices]):
        yield Elbows(endpoints[unique_indices[mask]], theme.palette[colour_index], 0)


def build_death_lines(figure: Figure, view: Viewport) -> tuple[Ints, Floats, list[str]]:
    """Return, for each death, its lane, a line from the fork to the child gene's tube, and its kind of absence."""
    tubes, lanes, routes = figure.tubes, figure.lanes, figure.routes
    visible = (
        view.box.intersects_boxes(tubes.fork, tubes.fork_top, tubes.end, tubes.fork_bottom)
        & tubes.visible
        & ~tubes.is_tip
    )
    branches, ancestors = figure.cache.result.branches, np.flatnonzero(visible[lanes.gene] & lanes.shown)
    ancestors = ancestors[figure.cache.has_deaths[lanes.branch[ancestors]]]
    pairs = [
        (lane, child)
        for lane, branch in zip(ancestors.tolist(), branches.decode_many(lanes.branch[ancestors].tolist()), strict=True)
        for child in branch.deaths
    ]
    death_lanes, child_genes = np.array(pairs, np.intp).reshape(-1, 2).T
    x, y = routes.x1[death_lanes], routes.y1[death_lanes]
    endpoints = stack_columns(
        x, y, x, np.where(tubes.top[child_genes] > y, tubes.top[child_genes] + 1, tubes.bottom[child_genes] - 1)
    )
    if tubes.density.lane_pitch < 2 * CROSS_RADIUS:
        # The symbols of adjacent lanes would overlap, so every second one stops short.
        lengths = endpoints[:, 3] - y
        is_odd = np.round((x - tubes.fork[lanes.gene[death_lanes]]) / tubes.density.lane_pitch + 0.1) % 2 == 1
        endpoints[:, 3] -= np.sign(lengths) * 2 * CROSS_RADIUS * (is_odd & (np.abs(lengths) > 4 * CROSS_RADIUS))
    # In a polytomy the lane may continue past that edge, so the line turns along the bottom of the child's tube.
    death_counts = Counter[int]()
    for death, child in enumerate(child_genes.tolist()):
        if len(figure.cache.family.tree.children[figure.cache.parents[child]]) > 2:
            death_x = tubes.start[child] + (death_counts[child] + 0.7) * LANE_HEIGHT
            endpoints[death, 2:] = min(death_x, tubes.end[child] - CROSS_RADIUS), tubes.bottom[child]
            death_counts[child] += 1
    get_absence, trees = figure.cache.result.evidence.get_absence, lanes.trees[lanes.tree_index[death_lanes]].tolist()
    return (
        death_lanes,
        endpoints,
        [get_absence(tree, child).kind for tree, (_, child) in zip(trees, pairs, strict=True)],
    )


def _generate_lane_labels(figure: Figure, lane_indices: Ints, theme: Theme, emphasis: Emphasis) -> Iterator[Mark]:
    cache, lanes = figure.cache, figure.lanes
    widths = cache.get_label_widths(lanes.branch[lane_indices], figure.shows_support)
    lane_indices, widths = lane_indices[widths > 0], widths[widths > 0]
    genes, y = lanes.gene[lane_indices], figure.routes.y1[lane_indices]
    centre_x = (figure.tubes.start + figure.tubes.fork)[genes] / 2
    x = np.where(
        lanes.born[lane_indices], figure.routes.x0[lane_indices] - STAR_RADIUS - 3 - widths, centre_x - widths / 2
    )
    for is_faded in False, True:
        mask = (emphasis.colour_indices[lane_indices] >= FADED_OFFSET) == is_faded
        yield Rects(stack_columns(x - 2, y - 4.8, x + widths + 2, y + 4.8)[mask], theme.background, 3)
        texts = (
            cache.format_label(branch, figure.shows_support) for branch in lanes.branch[lane_indices[mask]].tolist()
        )
        yield Texts(
            list(map(Label, x[mask].tolist(), y[mask].tolist(), texts, strict=True)),
            SMALL_FONT,
            theme.separator if is_faded else theme.foreground,
        )
