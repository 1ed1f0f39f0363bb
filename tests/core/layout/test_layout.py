"""Tests that the layout is consistent with the result."""

from collections import Counter
from itertools import combinations, permutations

import numpy as np
import pytest
from drawn_families import make_markup_family, make_random_family

from splicewood import Job, Settings, example_family, infer
from splicewood.layout.cache import LayoutCache
from splicewood.layout.cells import Cell
from splicewood.layout.details import Link, build_details
from splicewood.layout.drawing import generate_figure_marks
from splicewood.layout.emphasis import Emphasis, Target, compute_emphasis, find_changed_lanes
from splicewood.layout.excerpt import Excerpt
from splicewood.layout.figure import Figure
from splicewood.layout.marks import Elbows, Raster, Symbols, Viewport
from splicewood.layout.options import FigureOptions
from splicewood.layout.picking import locate_target, pick_target, search_targets
from splicewood.layout.theme import LIGHT, SINGLETON_INDEX

DEFAULT_OPTIONS = FigureOptions()


def build_cache(family, **settings):
    layout_cache = LayoutCache(
        infer(family, Settings(**settings, max_solutions=30)), lambda text, font: 0.55 * font.size * len(text)
    )
    layout_cache.precompute_extents(Job())
    return layout_cache


@pytest.fixture(scope="module", params=range(15))
def layout_cache(request):
    return build_cache(make_random_family(request.param), change=1 + request.param % 3)


def build_figures(layout_cache, options=DEFAULT_OPTIONS):
    return [Figure(layout_cache, solution, options) for solution in range(len(layout_cache.result.solutions))]


def test_branch_arrays_equal_decoded_branches(layout_cache):
    decoded = [
        (
            branch.gene,
            -1 if branch.transcript is None else branch.transcript,
            branch.born,
            branch.support,
            bool(branch.changes),
            bool(branch.deaths),
        )
        for branch in layout_cache.result.branches
    ]
    assert list(zip(*layout_cache.result.branches.summarise(), strict=True)) == decoded


def test_symbol_counts_equal_event_counts(layout_cache):
    for figure, forest in zip(build_figures(layout_cache), layout_cache.result.solutions, strict=True):
        marks = list(generate_figure_marks(figure, Viewport(figure.box), LIGHT, Emphasis(figure.lanes.colour_index)))
        shapes = Counter(mark.shape for mark in marks if isinstance(mark, Symbols) for _ in mark.centres)
        assert (shapes["star"], shapes["cross"]) == (forest.births, forest.deaths)
        assert shapes["square"] == sum(layout_cache.family.tree.duplications)
        for branch in figure.lanes.branch.tolist():
            assert bool(layout_cache.format_label(branch, False)) == bool(layout_cache.result.branches[branch].changes)
        dashed = any(isinstance(mark, Elbows) and mark.dashed for mark in marks)
        assert dashed == bool(layout_cache.result.proof.forced_links)


def test_lanes_are_within_tubes_and_end_at_transcript_rows(layout_cache):
    for figure in build_figures(layout_cache, FigureOptions(branch_lengths=True)):
        lanes, routes, tubes = figure.lanes, figure.routes, figure.tubes
        assert ((tubes.top[lanes.gene] < routes.y1) & (routes.y1 < tubes.bottom[lanes.gene])).all()
        assert (routes.x0 < routes.x1).all() and (np.diff(routes.row_y) > 0).all()
        assert sorted(lanes.transcript[routes.rows]) == list(range(len(layout_cache.family.transcripts)))
        assert (
            lanes.trees[lanes.tree_index[lanes.transcript_lanes]] == layout_cache.result.tree_of(figure.solution)
        ).all()


def test_gene_positions_and_tree_colours_are_stable_across_solutions(layout_cache):
    colour_by_tree, all_figures = {}, build_figures(layout_cache)
    for figure in all_figures:
        assert (figure.tubes.top == all_figures[0].tubes.top).all() and (
            figure.tubes.end == all_figures[0].tubes.end
        ).all()
        lanes = figure.lanes
        for tree, colour_index in zip(lanes.trees[lanes.tree_index].tolist(), lanes.colour_index.tolist(), strict=True):
            assert colour_by_tree.setdefault(tree, colour_index) == colour_index
            assert (colour_index == SINGLETON_INDEX) == (len(layout_cache.result.trees[tree].leaves) == 1)
    uncached_figure = Figure(
        LayoutCache(layout_cache.result, layout_cache.measure_text), len(all_figures) - 1, DEFAULT_OPTIONS
    )
    assert (uncached_figure.lanes.colour_index == all_figures[-1].lanes.colour_index).all()


def test_changed_lanes_exist_only_between_different_solutions(layout_cache):
    all_figures = build_figures(layout_cache)
    assert not find_changed_lanes(all_figures[0].lanes, all_figures[0].lanes).any()
    assert all(find_changed_lanes(all_figures[0].lanes, other.lanes).any() for other in all_figures[1:])


def test_consensus_maximises_support_product(layout_cache):
    result = layout_cache.result
    products = [
        np.prod([branch.support for tree in forest.trees for branch in result.history(tree)])
        for forest in result.solutions
    ]
    assert products[layout_cache.consensus] == pytest.approx(max(products))


def test_transcripts_are_pickable_and_all_targets_have_details(layout_cache):
    figure, family = Figure(layout_cache, None, DEFAULT_OPTIONS), layout_cache.family
    view = Viewport(figure.box, 1)
    for index in range(len(family.transcripts)):
        x, y = locate_target(figure, Target(index))
        assert pick_target(figure, view, x + 20, y) == Target(index)
    targets = [None, *(Target(gene=gene) for gene in range(len(family.tree)))]
    targets += [Target(exon=exon) for exon in range(len(family.exons))]
    for target in targets:  # link targets are appended during iteration
        target_details = build_details(figure, target)
        assert (
            target_details.title
            and compute_emphasis(layout_cache, figure.lanes, target).colour_indices.shape
            == figure.lanes.colour_index.shape
        )
        assert not target_details.rows or list(Excerpt(figure, target_details.rows, LIGHT, 120).generate_marks())
        links = [item.target for section in target_details.sections for item in section.items if isinstance(item, Link)]
        targets += [link for link in dict.fromkeys(links) if link not in targets]


def test_mag_lane_order_minimises_crossings():
    figure = Figure(build_cache(example_family()), 0, DEFAULT_OPTIONS)
    lanes = figure.lanes

    def count_crossings(sort_lanes):
        """Count the pairs in which a lane that turns down is above one that turns up."""
        pairs = (
            pair
            for gene in range(len(lanes.starts) - 1)
            for pair in combinations(sort_lanes(lanes.get_gene_lanes(gene)), 2)
        )
        return sum(lanes.turns_down[upper] and lanes.turns_up[lower] for upper, lower in pairs)

    orders = permutations(range(len(lanes.trees)))
    min_crossings = min(
        count_crossings(
            lambda gene_lanes, order=order: sorted(gene_lanes, key=lambda lane: order[lanes.tree_index[lane]])
        )
        for order in orders
    )
    assert count_crossings(list) == min_crossings


def test_cell_states_and_folded_column_names():
    layout_cache = build_cache(family := example_family())
    (target,) = search_targets(family, "rat S-beta")
    states = dict(zip(family.exons, layout_cache.cells.states[target.transcript], strict=True))
    expected = {"e1": Cell.CONSTITUTIVE, "e2": Cell.SKIPPED, "e12": Cell.INCLUDED, "f9": Cell.ABSENT}
    assert {exon: states[exon] for exon in expected} == expected
    assert Figure(layout_cache, 0, FigureOptions(fold=True)).columns.names[:4] == ["e1", "e2", "e3…e11", "e12"]
    assert "<x>" in Figure(build_cache(make_markup_family()), 0, FigureOptions(fold=True)).columns.names


@pytest.mark.parametrize("scale", [0.001, 0.05, 0.35])
def test_grid_is_rasterised_at_small_scales(scale):
    figure = Figure(build_cache(example_family()), 0, FigureOptions(collapsed={example_family().tree.names[2]}))
    marks = generate_figure_marks(
        figure, Viewport(figure.box.add_margin(1 / scale), scale), LIGHT, Emphasis(figure.lanes.colour_index)
    )
    assert sum(isinstance(mark, Raster) for mark in marks) == 1
