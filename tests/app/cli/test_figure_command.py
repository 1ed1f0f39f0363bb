"""Tests of the figure options of the commands, and of `splicewood figure`."""

import json
from xml.etree import ElementTree

import pytest

import splicewood as sw
from splicewood.app.cli import main
from splicewood.app.figure.export import export_figure
from splicewood.layout.cache import find_consensus
from splicewood.layout.options import FigureOptions
from splicewood.project.file import Project, write_project
from splicewood.project.forests import ForestProject, View, to_section


@pytest.fixture
def run_cli(qapp, capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_cli(*arguments):
        try:
            status = main(list(arguments))
        except SystemExit as exit_error:
            status = exit_error.code
        return status, capfd.readouterr().err

    return run_cli


def read_svg(path):
    svg = ElementTree.parse(path).getroot()
    return float(svg.get("width").removesuffix("mm")), {text.text.strip() for text in svg.findall(".//{*}text")}


def test_options_curate_the_figure(run_cli, tmp_path):
    arguments = ["--width", "one-column", "--title", "*MAG* isoforms", "--label", "human=*Homo sapiens*"]
    arguments += ["--label", "human:L=MAG-201", "--lineage", "human:L", "--lineage", "4", "--name-lineage", "4=Short"]
    arguments += ["--colour", "4=#123456", "--rotate", "Mouse+human", "--leave-out", "fugu", "--no-caption"]
    assert run_cli("infer", "--example", "MAG", "--figure", "a.svg", "--json", "a.json", *arguments)[0] == 0
    width, texts = read_svg("a.svg")
    assert width == pytest.approx(85, abs=0.3)
    assert {"isoforms", "Homo sapiens", "MAG-201", "Short"} <= texts and not {"fugu", "human"} & texts
    assert "#123456" in (tmp_path / "a.svg").read_text(encoding="utf-8")
    trees = json.loads((tmp_path / "a.json").read_bytes())["trees"]
    assert {leaf["gene"] for tree in trees for leaf in tree["leaves"]} == {"zebrafish", "human", "mouse", "rat"}


@pytest.mark.parametrize("is_solved", [True, False])
def test_project_figure_equals_export_with_its_options(run_cli, tmp_path, is_solved):
    family = sw.example_family()
    options = FigureOptions(title="Saved", lineages={("human", "L")}, width_mm=120, gene_names={"rat": "*R. rattus*"})
    project = ForestProject(family, sw.Settings(), sw.infer(family) if is_solved else None, View(options))
    write_project("p.splicewood", Project({"forests": to_section(project)}, "forests"))
    export_figure(sw.infer(family), "expected.svg", options=options)
    assert run_cli("figure", "p.splicewood", "-o", "actual.svg", "-q") == (0, "")
    assert (tmp_path / "actual.svg").read_bytes() == (tmp_path / "expected.svg").read_bytes()

    assert run_cli("figure", "p.splicewood", "-o", "actual.svg", "--leave-out", "mouse", "--layout", "summary")[0] == 0
    texts = read_svg("actual.svg")[1]
    assert {"Saved", "Lineage", "R. rattus"} <= texts and "mouse" not in texts


def test_consensus_writes_the_tables_of_its_forest(run_cli, tmp_path):
    arguments = ["infer", "--example", "MAG", "--birth", "1", "--change", "1"]
    rank = find_consensus(sw.infer(sw.example_family(), sw.Settings(1, 1, 1))) + 1
    assert run_cli(*arguments, "--solution", "consensus", "--orthologs", "a.tsv")[0] == 0
    assert run_cli(*arguments, "--solution", str(rank), "--orthologs", "b.tsv")[0] == 0
    assert (tmp_path / "a.tsv").read_bytes() == (tmp_path / "b.tsv").read_bytes()


def test_sweep_figure_has_the_requested_width(run_cli):
    assert run_cli("sweep", "--example", "MAG", "--birth", "4,5", "--figure", "a.svg", "--width", "85")[0] == 0
    assert read_svg("a.svg")[0] == pytest.approx(85, abs=0.3)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["--width", "wide"], "expected millimetres"),
        (["--width", "20"], "at least 64 mm"),
        (["--label", "humn=x"], "is named 'humn'"),
        (["--label", "human"], "NAME=VALUE"),
        (["--lineage", "99"], "from 1 to 6"),
        (["--colour", "1=red"], "#rrggbb"),
        (["--rotate", "human"], "expected an ancestor"),
        (["--leave-out", "human+fugu"], "nothing to solve"),
    ],
)
def test_invalid_options_exit_2_without_a_figure(run_cli, tmp_path, arguments, expected_message):
    status, stderr = run_cli("infer", "--example", "MAG", "--figure", "a.svg", *arguments)
    assert status == 2 and expected_message in stderr and not list(tmp_path.iterdir())
