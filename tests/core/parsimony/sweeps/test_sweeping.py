"""Sweeps compared with independent solves of each cell. SPLICEWOOD_SWEEPS=1000 runs more families."""

import json
import math
import os
import random
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import pytest
from random_families import COSTS, make_random_family
from shared_data import SHARED_DATA_DIRECTORY, requires_shared_data

import splicewood as sw
from splicewood.parsimony.sweeps.document import sweep_from_dict
from splicewood.parsimony.sweeps.grid import format_axis, parse_axis

SAMPLE = Path(__file__).with_name("sweep-1.json")
MAG = sw.example_family("MAG")


def verify_sweep(family, grid, settings):
    sweep = sw.sweep(family, grid, settings)
    assert [cell.costs for cell in sweep.cells] == grid.points
    for index, cell in enumerate(sweep.cells):
        try:
            result = sw.infer(family, cell.costs.apply_to(settings))
        except sw.NoForestError:
            assert (cell.status, cell.listed) == ("no forest", 0)
            continue
        assert (cell.status, cell.cost, cell.lower_bound) == ("optimal", result.cost, result.cost)
        assert (cell.forest_count, cell.complete) == (result.proof.forest_count, result.complete)
        assert cell.forced_links == result.proof.forced_links
        if not result.complete and settings.model == "basic":
            continue
        trees = [len(forest.trees) for forest in result.solutions]
        roots = [[result.trees[tree].root for tree in forest.trees] for forest in result.solutions]
        ancestral = [cell_settings.count(family.tree.root) for cell_settings in roots]
        assert (cell.trees, cell.ancestral) == ((min(trees), max(trees)), (min(ancestral), max(ancestral)))
        labels = [result.tree_of(solution).tolist() for solution in range(len(result.solutions))]
        pairs = combinations(range(len(family.transcripts)), 2)
        joined_pairs = {
            (a, b) for a, b in pairs if all(cell_settings[a] == cell_settings[b] for cell_settings in labels)
        }
        intact_cells = [group for group in sweep.groups if joined_pairs.issuperset(combinations(group.leaves, 2))]
        assert intact_cells == [group for group in sweep.groups if index in group.holds_in]
        assert joined_pairs == {pair for group in intact_cells for pair in combinations(group.leaves, 2)}
    return sweep


@pytest.mark.parametrize("seed", range(int(os.environ.get("SPLICEWOOD_SWEEPS", "16"))))
def test_random_sweeps_match_independent_solves(seed):
    rng = random.Random(seed)
    pool = COSTS if seed % 2 else [0, 1, 2, 3, 4, 5, 6]
    axes = [rng.sample(pool, size) for size in rng.choice([(5, 4, 1), (1, 4, 5), (3, 3, 2)])]
    axes[2] += [math.inf] * (seed % 3 == 0)
    verify_sweep(make_random_family(seed, max_transcripts=10), sw.Grid(*axes), sw.Settings(link=seed % 5 > 0))


def test_concavity_determines_cells_without_solving():
    sweep = verify_sweep(sw.simulate(sw.Scenario(genes=8)).family, sw.Grid(), sw.Settings())
    assert sweep.solves < 70


@requires_shared_data
def test_jnk_sweep_matches_independent_solves():
    verify_sweep(sw.read_family(SHARED_DATA_DIRECTORY / "families/JNK"), sw.Grid(), sw.Settings())


def test_sampled_ties_determine_no_other_cell():
    family = sw.simulate(sw.Scenario(genes=6, change_rate=0.5, seed=2)).family
    sweep = verify_sweep(family, sw.Grid([1, 2, 3, 4, 5], [1, 2, 3], [1]), sw.Settings(max_solutions=2))
    assert any(cell.forest_count > cell.listed for cell in sweep.cells)


def test_the_extended_model_claims_no_ties():
    sweep = verify_sweep(MAG, sw.Grid([1, 3, 5], [1], [3, math.inf]), sw.Settings(model="extended"))
    assert {(cell.status, cell.forest_count) for cell in sweep.cells} == {("optimal", None), ("no forest", None)}


def test_sweep_uses_dollo_ancestors():
    family = sw.simulate(sw.Scenario(genes=6, loss_rate=2, seed=3)).family
    settings = sw.Settings(ancestors="dollo")
    assert sw.sweep(family, sw.Grid([5], [1], [3]), settings).cells[0].cost == sw.infer(family, settings).cost


def test_a_cancelled_sweep_keeps_its_cells():
    job = sw.Job(lambda progress: "20 of" in progress.stage and job.cancel())
    sweep, full_sweep = sw.sweep(MAG, job=job), sw.sweep(MAG)
    assert sweep.stopped == "cancelled"
    assert 20 <= sweep.cells_with_forests <= 21
    assert sum(cell == other for cell, other in zip(sweep.cells, full_sweep.cells, strict=True)) >= 20
    assert sweep_from_dict(json.loads(json.dumps(sw.sweep_to_dict(sweep)))).cells == sweep.cells


def test_bounds_are_valid_at_a_time_limit():
    family = sw.simulate(sw.Scenario(genes=150, transcripts=6)).family
    sweep = sw.sweep(family, sw.Grid([5], [1], [3]), sw.Settings(time_limit=0.001))
    [cell] = sweep.cells
    assert (sweep.stopped, cell.complete, cell.forest_count) == ("time limit", False, None)
    assert cell.status == "not solved" or cell.lower_bound <= sw.infer(family).cost <= cell.cost


@pytest.mark.parametrize(
    ("text", "costs"),
    [("1:4", [1, 2, 3, 4]), ("0 : 0.3 : 0.1", [0, 0.1, 0.2, 0.3]), ("1, 2 5,inf", [1, 2, 5, math.inf]), ("7", [7])],
)
def test_axes_are_parsed_and_formatted(text, costs):
    assert parse_axis(text) == costs == parse_axis(format_axis(costs))


@pytest.mark.parametrize(
    "text", ["", "x", "3:1", "1:2:0", "1:inf", "1:2:3:4", "0:1:0.0001", "0:1000000", "-1", "nan", "inf", "1.0001"]
)
def test_invalid_axes_are_rejected(text):
    with pytest.raises(sw.InputError):
        sw.Grid(birth=parse_axis(text))


def test_version_1_opens():
    saved = sweep_from_dict(json.loads(SAMPLE.read_text()))
    reloaded = sw.sweep(MAG, saved.grid)
    unchecked_cells = tuple(replace(cell, forced_links=None) for cell in reloaded.cells)
    assert (saved.family, saved.cells, saved.groups) == (MAG, unchecked_cells, reloaded.groups)


@pytest.mark.parametrize(
    "corrupt_document",
    [
        lambda saved: saved["cells"].pop(),
        lambda saved: saved["cells"][0].update(trees=None),
        lambda saved: saved["grid"].update(birth=[]),
        lambda saved: saved["groups"][0].update(holds_in=[99]),
        lambda saved: saved["groups"][0]["leaves"][0].update(gene="yeti"),
        lambda saved: saved.update(version=2),
    ],
)
def test_corrupt_file_is_rejected(corrupt_document):
    corrupt_document(saved := json.loads(SAMPLE.read_text()))
    with pytest.raises(sw.InputError, match=r"damaged|newer"):
        sweep_from_dict(saved)
