"""Tests that pages of a given width are legible, and that the summary figure agrees with the result."""

import random
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from drawn_families import make_markup_family, make_random_family
from page_checks import find_page_faults
from shared_data import SHARED_DATA_DIRECTORY, requires_shared_data

from splicewood import (
    InputError,
    OrthologSettings,
    Scenario,
    Settings,
    example_family,
    family_from,
    infer,
    infer_orthologs,
    read_family,
    simulate,
)
from splicewood.app.figure.fonts import measure_text
from splicewood.layout.cache import LayoutCache
from splicewood.layout.drawing import Page
from splicewood.layout.fitting import build_page
from splicewood.layout.marks import Elbows, Symbols, Texts
from splicewood.layout.options import FigureOptions, get_transcript_key
from splicewood.layout.summary import SummaryPage
from splicewood.layout.theme import LIGHT

pytestmark = pytest.mark.usefixtures("qapp")


def build_fitted_page(result, solution=0, **options):
    return build_page(LayoutCache(result, measure_text), solution, FigureOptions(**{"width_mm": 180} | options), LIGHT)


def list_texts(page):
    return [label.text for mark in page.generate_marks() if isinstance(mark, Texts) for label in mark.labels]


@cache
def solve_simulated_family(gene_count, transcript_count, exon_count):
    """Return the result of a simulated family, with names as long as real ones."""
    scenario = Scenario(
        genes=gene_count, transcripts=transcript_count, exons=exon_count, unannotated=0.2, seed=exon_count
    )
    family = simulate(scenario).family
    names = [f"ornithorhynchus_anatinus_{gene}" for gene in range(len(family.tree))]
    family = replace(
        family,
        tree=replace(family.tree, names=tuple(names)),
        exons=tuple(f"chr11:{31_800_000 + 900 * exon}-{31_800_150 + 900 * exon}" for exon in range(len(family.exons))),
        transcripts=tuple(
            replace(
                transcript, names=(f"m64012_190920_173625/{7919 * index}/ccs" if index % 2 else f"ENSOANT{index:011}",)
            )
            for index, transcript in enumerate(family.transcripts)
        ),
    )
    return infer(family, Settings(max_solutions=3))


@pytest.mark.parametrize(
    "options", [{}, {"kind": "summary"}, {"width_mm": 85}, {"branch_lengths": True, "ancestor_names": True}], ids=str
)
@pytest.mark.parametrize(
    "size", [(2, 2, 8), (3, 25, 100), (6, 4, 30), (8, 6, 100), (12, 3, 60), (12, 8, 100), (40, 3, 40)], ids=str
)
def test_simulated_families_are_legible(size, options):
    page = build_fitted_page(solve_simulated_family(*size), **options)
    assert find_page_faults(page, options.get("width_mm", 180)) == []


@pytest.mark.parametrize("seed", range(12))
def test_curated_random_families_are_legible(seed):
    rng, family = random.Random(seed), make_random_family(seed, gene_count=1 + seed)
    keys = [get_transcript_key(family, index) for index in range(len(family.transcripts))]
    width_mm = rng.choice([70, 85, 120, 180])
    page = build_fitted_page(
        infer(family, Settings(max_solutions=3)),
        rng.choice([0, None]),
        width_mm=width_mm,
        kind=rng.choice(["auto", "summary"]),
        title="A *long* heading " * rng.randrange(12),
        hide_lone=rng.random() < 0.5,
        rotated={name for name in family.tree.names if rng.random() < 0.5},
        collapsed={name for name in family.tree.names if rng.random() < 0.15},
        lineage_names={rng.choice(keys): "name " * 15},
        gene_names={rng.choice(family.tree.names): "W" * 60},
    )
    assert find_page_faults(page, width_mm) == []


@requires_shared_data
@pytest.mark.parametrize("path", sorted((SHARED_DATA_DIRECTORY / "families").glob("*/")), ids=lambda path: path.name)
def test_real_families_are_legible(path):
    assert find_page_faults(build_fitted_page(infer(read_family(path), Settings(max_solutions=2))), 180) == []


def test_full_figure_is_simplified_only_as_needed():
    page = build_fitted_page(infer(example_family()))
    assert isinstance(page, Page) and page.notes == []
    assert set(example_family().exons) <= set(list_texts(page))
    page = build_fitted_page(solve_simulated_family(8, 6, 100))
    assert isinstance(page, Page) and "exons are folded" in page.notes


def test_summary_replaces_a_figure_that_cannot_fit():
    result = solve_simulated_family(40, 3, 40)
    page = build_fitted_page(result)
    assert isinstance(page, SummaryPage) and "summary" in page.notes[0]
    with pytest.raises(InputError, match="does not fit 85 mm"):
        build_fitted_page(result, kind="full", width_mm=85)
    with pytest.raises(InputError, match="at least 64 mm"):
        build_fitted_page(result, width_mm=30)


@pytest.mark.parametrize("width_mm", [85, 180])
def test_summary_counts_every_transcript_once(width_mm):
    result = solve_simulated_family(40, 3, 40)
    page = build_fitted_page(result, kind="summary", width_mm=width_mm)
    expected_counts = np.bincount(page.genes.column_by_gene[[record.gene for record in result.family.transcripts]])
    assert (sum(row.annotated_counts for row in page.rows) + page.other_counts == expected_counts).all()
    assert page.genes.sizes.sum() == 40 and page.genes.sizes.max() > 1


def test_summary_under_parsimony_claims_no_loss():
    page = build_fitted_page(infer(example_family()), kind="summary", reference_gene="rat")
    family = example_family()
    assert sum(row.absence_kinds.count("missing") for row in page.rows) == 1
    assert "not annotated, or lost" in list_texts(page) and not any("probably" in text for text in list_texts(page))
    assert [family.tree.names[family.transcripts[row.transcript].gene] for row in page.rows].count("rat") == 4


def test_summary_groups_the_children_of_a_large_polytomy():
    names = [f"g{index}" for index in range(90)]
    family = family_from(f"(({','.join(names[1:])}),g0);", [(name, "t", "a b") for name in names])
    assert find_page_faults(build_fitted_page(infer(family, Settings(max_solutions=1))), 180) == []


@pytest.mark.parametrize("kind", ["full", "summary"])
def test_copies_of_a_duplication_are_marked(kind):
    texts = list_texts(build_fitted_page(infer(make_markup_family()), kind=kind))
    assert {"b [b]", "c", "its copies: paralogs"} <= set(texts)


@cache
def sample_simulated_family(size):
    return infer_orthologs(solve_simulated_family(*size).family, OrthologSettings(max_work=0.2, max_solutions=3))


@pytest.mark.parametrize("kind", ["auto", "summary"])
@pytest.mark.parametrize("size", [(6, 4, 30), (12, 3, 60), (12, 8, 100)], ids=str)
def test_probabilistic_figures_are_legible(size, kind):
    result = sample_simulated_family(size)
    for solution in 0, len(result.solutions) - 1:
        assert find_page_faults(build_fitted_page(result, solution, kind=kind), 180) == []


def test_probabilistic_figure_marks_doubt_and_kinds_of_absence():
    result = sample_simulated_family((12, 3, 60))
    marks = list(build_fitted_page(result, width_mm=None, legend=False).generate_marks())
    histories = {tree: result.history(tree) for tree in result.solutions[0].trees}
    kinds = Counter(
        result.evidence.get_absence(tree, gene).kind
        for tree, branches in histories.items()
        for branch in branches
        for gene in branch.deaths
    )
    shapes = Counter(mark.shape for mark in marks if isinstance(mark, Symbols) for _ in mark.centres)
    assert kinds["unannotated"] and (shapes["ring"], shapes["cross"]) == (kinds["unannotated"], kinds["lost"])
    supports = np.array([branch.support for branches in histories.values() for branch in branches])
    lines = [mark for mark in marks if isinstance(mark, Elbows)]
    assert sum(len(mark.endpoints) for mark in lines if mark.width > 1) == (supports >= 0.9).sum() < len(supports)
    assert sum(len(mark.endpoints) for mark in lines if mark.dashed) == (supports < 0.5).sum()
    labels = " ".join(label.text for mark in marks if isinstance(mark, Texts) for label in mark.labels)
    assert all(f"{support:.0%}" in labels for support in supports[(supports > 0.01) & (supports < 0.98)])
