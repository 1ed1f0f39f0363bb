"""Tests of the figure options that rename, filter, reorder and colour."""

from itertools import pairwise

import numpy as np
import pytest
from drawn_families import make_random_family

from splicewood import InputError, Settings, example_family, infer
from splicewood.io.exclusions import Exclusions, apply_exclusions
from splicewood.layout.cache import LayoutCache
from splicewood.layout.details import build_details
from splicewood.layout.drawing import Page
from splicewood.layout.emphasis import Target
from splicewood.layout.figure import Figure
from splicewood.layout.labels import format_species_name, shorten_names
from splicewood.layout.marks import Elbows, Texts
from splicewood.layout.options import FigureOptions, get_transcript_key
from splicewood.layout.picking import locate_target, search_targets
from splicewood.layout.rich_text import RichText
from splicewood.layout.theme import LIGHT


def build_figure(family, **options):
    result = infer(family, Settings(max_solutions=3))
    return Figure(LayoutCache(result, lambda text, font: 0.55 * font.size * len(text)), 0, FigureOptions(**options))


def list_texts(figure):
    marks = Page(figure, LIGHT).generate_marks()
    return [(label.text, mark.font) for mark in marks if isinstance(mark, Texts) for label in mark.labels]


def test_renames_replace_labels_and_keep_identifiers_in_details():
    family = example_family()
    key = get_transcript_key(family, 0)
    figure = build_figure(
        family,
        gene_names={key[0]: "*Homo sapiens* MAG"},
        transcript_names={key: "MAG-201"},
        exon_names={"e2": "exon two"},
        lineage_names={key: "Long form"},
        title="My heading",
        font="Courier",
    )
    fonts = dict(list_texts(figure))
    assert {"MAG-201", "exon two", "Long form", "My heading", "MAG"} <= fonts.keys()
    assert fonts["Homo sapiens"].italic and not fonts["MAG"].italic
    assert not {key[0], "e2"} & fonts.keys()
    assert {font.family for font in fonts.values()} == {"Courier"}
    assert f"Identifier: {key[1]}" in build_details(figure, Target(0)).summary_lines
    assert search_targets(family, "mag-201", figure.labels) == [Target(0)]


def test_heading_and_legend_can_be_hidden():
    texts = {text for text, _ in list_texts(build_figure(example_family(), title="", caption=False, legend=False))}
    assert "human" in texts and not any("MAG" in text or "Cost" in text or text == "Exons" for text in texts)


@pytest.mark.parametrize("seed", range(8))
def test_filters_show_exactly_the_requested_rows(seed):
    family = make_random_family(seed)
    figure = build_figure(family, lineages={get_transcript_key(family, 0)})
    trees = figure.cache.result.tree_of(0)
    assert set(figure.lanes.transcript[figure.routes.rows]) == set(np.flatnonzero(trees == trees[0]))
    assert all(locate_target(figure, Target(index))[1] is not None for index in range(len(trees)))
    assert list_texts(figure)

    figure = build_figure(family, hide_lone=True)
    expected_rows = np.flatnonzero(np.bincount(trees)[trees] > 1)
    assert set(figure.lanes.transcript[figure.routes.rows]) == set(expected_rows)
    assert any("Not shown" in line for line in figure.caption) == (len(expected_rows) < len(trees))


def test_rotation_reverses_genes_and_rows_follow_lineage_order():
    family = make_random_family(3)
    tree = family.tree
    figure = build_figure(family, rotated=set(tree.names), order_by_lineage=True)
    assert (np.diff(figure.tubes.top[list(tree.leaves)]) < 0).all()
    assert (np.diff(figure.routes.row_y) > 0).all()
    assert all((np.diff(figure.lanes.tree_index[figure.lanes.get_gene_lanes(leaf)]) > 0).all() for leaf in tree.leaves)


def test_custom_colour_applies_to_one_lineage():
    family = example_family()
    figure = build_figure(family, colours={get_transcript_key(family, 0): "#123456"}, legend=False)
    lanes = figure.lanes
    marks = [mark for mark in Page(figure, LIGHT).generate_marks() if isinstance(mark, Elbows) and mark.width > 1]
    expected_count = np.count_nonzero(lanes.tree_index == lanes.tree_index[lanes.transcript_lanes[0]])
    assert sum(len(mark.endpoints) for mark in marks if mark.colour == "#123456") == expected_count


def test_first_lineage_hues_differ_in_lightness():
    channels = np.array([list(bytes.fromhex(hue[1:])) for hue in LIGHT.lineage_hues[:6]]) / 255
    lightness = 116 * np.cbrt(channels**2.2 @ [0.2126, 0.7152, 0.0722]) - 16
    assert min(upper - lower for lower, upper in pairwise(sorted(lightness))) > 7


@pytest.mark.parametrize("options", [{"colours": {("a", "b"): "red"}}, {"width_mm": -1}, {"font_points": 0}])
def test_invalid_options_raise_input_error(options):
    with pytest.raises(InputError):
        FigureOptions(**options)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mus_musculus", RichText("Mus musculus", ((0, 12),))),
        ("Canis_lupus_familiaris", RichText("Canis lupus familiaris", ((0, 22),))),
        ("Danio_rerio_mapk8a", RichText("Danio rerio mapk8a", ((0, 11),))),
        *((name, RichText(name)) for name in ("house_mouse", "human_JNK1", "zebra_finch", "guinea_pig", "a*b*")),
    ],
)
def test_scientific_names_are_italic(name, expected):
    assert format_species_name(name) == expected


def test_long_names_keep_their_distinguishing_parts():
    reads = [f"m64012_190920_173625/{number}/ccs_full_length" for number in (17, 4021)]
    assert shorten_names([*reads, "short"], 20) == ["…17…", "…4021…", "short"]
    assert shorten_names(["ENSMUST00000111082", "ENSMUST00000090391"], 8) == ["…0111082", "…0090391"]
    reads = [f"longer_from_REPLICATE1_transcript_{number}_support_2" for number in (2, 85)]
    assert shorten_names(reads, 20) == ["…transcript_2…", "…transcript_85…"]
    names = ["x" * 30 + letter + "x" * 30 for letter in "ab"]
    assert len(set(shorten_names(names, 10))) == 2


def test_exclusions_remove_clades_and_transcripts():
    family = example_family()
    tree = family.tree
    clade = next(gene for gene in range(len(tree)) if tree.children[gene])
    last = len(family.transcripts) - 1
    subset = apply_exclusions(
        family, Exclusions(frozenset({tree.names[clade]}), frozenset({get_transcript_key(family, last)}))
    )

    def list_structures(source):
        return {
            get_transcript_key(source, index): source.labels(transcript.exons, transcript.variants)
            for index, transcript in enumerate(source.transcripts)
        }

    removed_genes = {tree.names[gene] for gene in tree.children[clade]}
    expected = {key: exons for key, exons in list(list_structures(family).items())[:-1] if key[0] not in removed_genes}
    assert list_structures(subset) == expected and set(subset.tree.names) < set(tree.names)
    assert apply_exclusions(family, Exclusions()) is family
    with pytest.raises(InputError, match="every transcript"):
        apply_exclusions(family, Exclusions(frozenset({tree.names[-1]})))
