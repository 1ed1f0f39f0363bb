"""Tests of reading and writing project files."""

import copy
import json
from pathlib import Path

import pytest
from drawn_families import make_markup_family

from splicewood import InputError, Settings, example_family, infer
from splicewood.io.exclusions import Exclusions, apply_exclusions
from splicewood.layout.emphasis import Target
from splicewood.layout.options import FigureOptions
from splicewood.project.file import Camera, Project, read_project, write_project
from splicewood.project.forests import ForestProject, View, from_section, to_section

# Frozen sample from version 0.1.0. Never regenerate it: every later version must open it.
VERSION_1 = Path(__file__).with_name("version-1.splicewood")


def read_forest_project(path):
    return from_section(read_project(path, ["forests"]).sections["forests"], str(path))


def test_version_1_loads_all_fields():
    project = read_forest_project(VERSION_1)
    assert project.family == example_family("MAG")
    assert project.settings == project.result.settings == Settings(1, 1, 1)
    assert project.result.solutions == infer(project.family, project.settings).solutions
    options = FigureOptions(fold=True, ancestor_names=True, collapsed={example_family().tree.names[2]})
    assert project.view == View(options, 1, False, Target(7, 7), Camera("none", 2.5, -120.0, 40.0), "events")


@pytest.mark.parametrize("solved", [True, False])
def test_round_trip_preserves_project(tmp_path, solved):
    family = make_markup_family()
    view = View(FigureOptions(branch_lengths=True), consensus=True, selected=Target(exon=2), panel=None)
    project = ForestProject(family, Settings(change=float("inf")), infer(family) if solved else None, view)
    write_project(tmp_path / "p", Project({"forests": to_section(project)}, "forests"))
    reloaded = read_forest_project(tmp_path / "p")
    assert (reloaded.family, reloaded.settings, reloaded.view) == (family, project.settings, view)
    assert (reloaded.result and reloaded.result.solutions) == (project.result and project.result.solutions)


CURATED_OPTIONS = FigureOptions(
    rotated={example_family().tree.names[-1]},
    hide_lone=True,
    lineages={("human", "L"), ("human", "S")},
    order_by_lineage=True,
    gene_names={"human": "*Homo sapiens*"},
    transcript_names={("human", "L"): "MAG-201"},
    exon_names={"e12": "12"},
    lineage_names={("human", "L"): "L-MAG"},
    reference_gene="human",
    colours={("human", "S"): "#aa3377"},
    palette="grey",
    font="Helvetica",
    font_points=7,
    title="*MAG* isoforms",
    caption=False,
    legend=False,
    kind="full",
    width_mm=120,
    excluded=Exclusions(frozenset({"mouse"}), frozenset({("rat", "S-beta")})),
)


def test_curated_project_keeps_options_and_whole_family(tmp_path):
    family = example_family("MAG")
    subset = apply_exclusions(family, CURATED_OPTIONS.excluded)
    view = View(CURATED_OPTIONS, selected=Target(len(subset.transcripts) - 1))
    section = to_section(ForestProject(family, Settings(), infer(subset), view))
    write_project(tmp_path / "p", Project({"forests": section}, "forests"))
    # The second file is a frozen sample. Never regenerate it.
    for path in tmp_path / "p", VERSION_1.with_name("version-1-curated.splicewood"):
        project = read_forest_project(path)
        assert (project.family, project.result.family, project.view) == (family, subset, view)


def iterate_key_paths(document, depth):
    """Yield the key path of every field of `document`, down to `depth`."""
    for key, value in document.items():
        yield (key,)
        if depth and isinstance(value, dict) and key != "result":
            yield from ((key, *subpath) for subpath in iterate_key_paths(value, depth - 1))


@pytest.mark.parametrize("invalid_value", [None, -7, "junk", [[]], {"x": 1}, 1e300])
def test_corrupt_field_raises_input_error_or_preserves_family(tmp_path, invalid_value):
    original, error_count = json.loads(VERSION_1.read_text(encoding="utf-8")), 0
    for *parent_keys, key in iterate_key_paths(original, 4):
        document = container = copy.deepcopy(original)
        for parent_key in parent_keys:
            container = container[parent_key]
        container[key] = invalid_value
        (tmp_path / "p").write_text(json.dumps(document))
        try:
            assert read_forest_project(tmp_path / "p").family == example_family("MAG")
        except InputError as error:
            assert error.path == str(tmp_path / "p")
            error_count += 1
    assert error_count > 15


def test_unknown_workspace_raises_input_error(tmp_path):
    write_project(tmp_path / "p", Project({"forests": {}, "later": {}}, "forests"))
    with pytest.raises(InputError, match="newer"):
        read_project(tmp_path / "p", ["forests"])
