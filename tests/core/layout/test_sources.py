"""Tests of the links from births to their sources in extended-model figures."""

import numpy as np
import pytest
from drawn_families import make_random_family

from splicewood import Job, Settings, infer
from splicewood.layout.cache import LayoutCache
from splicewood.layout.details import build_details
from splicewood.layout.drawing import Page
from splicewood.layout.emphasis import Target, find_target_lane
from splicewood.layout.figure import Figure
from splicewood.layout.marks import Elbows, Texts, Viewport
from splicewood.layout.options import FigureOptions
from splicewood.layout.picking import pick_target
from splicewood.layout.theme import LIGHT


@pytest.fixture(scope="module", params=range(10))
def figure(request):
    job = Job()
    job.cancel()  # the initial feasible forest is sufficient
    result = infer(make_random_family(request.param), Settings(model="extended"), job=job)
    assert result.solutions[0].derived
    return Figure(LayoutCache(result, lambda text, font: 0.55 * font.size * len(text)), 0, FigureOptions())


def find_birth_lanes(figure):
    """Return (source lane, derived lane) pairs, computed independently of `Lanes.source`."""
    result, lanes = figure.cache.result, figure.lanes
    lane_by_key = {
        key: lane for lane, key in enumerate(zip(lanes.tree_index.tolist(), lanes.gene.tolist(), strict=True))
    }
    return [
        (lane_by_key[tree.source, result.family.tree.parents[tree.root]], lane_by_key[tree_index, tree.root])
        for tree_index, tree in enumerate(result.trees)
        if tree.source is not None
    ]


def test_each_birth_has_labelled_link_from_source(figure):
    routes, marks = figure.routes, list(Page(figure, LIGHT).generate_marks())
    lines = {(*ends, mark.colour) for mark in marks if isinstance(mark, Elbows) for ends in mark.endpoints.tolist()}
    labels = [label for mark in marks if isinstance(mark, Texts) for label in mark.labels]
    for source, derived_lane in find_birth_lanes(figure):
        x, y = routes.x0[derived_lane], routes.y1[derived_lane]
        assert (routes.x1[source], routes.y1[source], x, y, LIGHT.palette[figure.lanes.colour_index[source]]) in lines
        link_labels = [label.text for label in labels if label.y == y and routes.x1[source] < label.x < x]
        assert len(link_labels) == bool(figure.cache.result.branches[int(figure.lanes.branch[derived_lane])].changes)
        assert find_target_lane(figure.lanes, pick_target(figure, Viewport(figure.box), x - 9, y)) == derived_lane
    assert not any("sample" in label.text or "support" in label.text for label in labels)


def test_child_lanes_of_source_are_adjacent(figure):
    lanes = figure.lanes
    for gene in range(figure.cache.family.tree.root):
        parent_lanes = np.maximum(lanes.parent, lanes.source)[lanes.get_gene_lanes(gene)]
        assert np.count_nonzero(np.diff(parent_lanes)) == len(set(parent_lanes.tolist())) - 1


def test_details_link_birth_and_source_in_both_directions(figure):
    lanes = figure.lanes

    def get_linked_lanes(lane, heading):
        sections = build_details(figure, Target(lanes.find_descendant_transcript(lane), int(lanes.gene[lane]))).sections
        return [
            find_target_lane(lanes, link.target)
            for section in sections
            if section.heading == heading
            for link in section.items
        ]

    for source, derived_lane in find_birth_lanes(figure):
        assert get_linked_lanes(derived_lane, "Born from") == [source] and derived_lane in get_linked_lanes(
            source, "Source of"
        )


def test_collapsed_clade_hides_its_links(figure):
    tree = figure.cache.family.tree
    collapsed_figure = Figure(
        figure.cache, 0, FigureOptions(collapsed={tree.names[gene] for gene in tree.children[tree.root]})
    )
    expected_lanes = [
        derived_lane
        for _, derived_lane in find_birth_lanes(figure)
        if tree.parents[figure.lanes.gene[derived_lane]] == tree.root
    ]
    assert collapsed_figure.routes.linked_lanes.tolist() == expected_lanes
