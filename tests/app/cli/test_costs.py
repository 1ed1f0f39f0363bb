"""The commands sweep, signal, rank and simulate, and the examples in their documentation."""

import doctest
import json
import re
import shlex
from pathlib import Path

import jsonschema
import pytest

import splicewood as sw
from splicewood.app.cli import main
from splicewood.schemas import build_schemas

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "docs" / name for name in ("sweeps.md", "gene-trees.md", "simulation.md")]


@pytest.fixture
def run_cli(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "110")

    def run_cli(command):
        try:
            status = main(shlex.split(command))
        except SystemExit as exit_error:
            status = exit_error.code
        return status, *capfd.readouterr()

    assert run_cli("simulate -o family --genes 5 -q") == (0, "", "")
    return run_cli


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("sweep family --birth 1:3 --death 0,1 --change 0,2,inf", "sweep"),
        ("signal family --shuffles 20 --change inf --no-link", "signal"),
        ("signal family --shuffles 2 --model extended", "signal"),
        ("rank family family/tree.nwk rivals.nwk", "ranking"),
        ("simulate -o other --tree family/tree.nwk --unannotated 0.5", "simulation"),
    ],
)
def test_json_output_matches_published_schema(run_cli, command, name):
    Path("rivals.nwk").write_text("((g1,g5),(g2,(g3,g4)));\n(g1,(g2,(g3,(g4,g5))));")
    status, stdout, _ = run_cli(f"{command} --json -")
    published_schema = json.loads((ROOT / f"resources/schemas/{name}-1.schema.json").read_text())
    assert (status, published_schema) == (0, build_schemas()[f"{name}-1.schema.json"])
    jsonschema.validate(json.loads(stdout), published_schema)
    assert "sha256" in stdout


@pytest.mark.parametrize(
    ("options", "expected_sizes"),
    [
        ("", [10, 10, 1]),
        ("--change 2", [10, 10, 1]),
        ("--birth 1:3", [3, 1, 1]),
        ("--death 1,2 --change 1:3", [1, 2, 3]),
    ],
)
def test_sweep_axis_sizes_follow_options(run_cli, options, expected_sizes):
    assert [
        len(axis) for axis in json.loads(run_cli(f"sweep family {options} --json -")[1])["grid"].values()
    ] == expected_sizes


def test_sweep_writes_tables_and_figure(run_cli, qapp):
    status, stdout, _ = run_cli(
        "sweep --example MAG --birth 1,5 --change 1,3 --cells c.csv --groups g.tsv --figure m.svg"
    )
    assert (status, "c.csv, g.tsv, m.svg" in stdout) == (0, True)
    assert Path("c.csv").read_text().splitlines()[-1] == "5,1,3,optimal,31,31,1,1,6,6,1,1,no"
    assert Path("g.tsv").read_text().splitlines()[1] == "1\t2\t4\t1\tmouse\tL\t0"
    assert "Ancestral transcripts (death 1)" in Path("m.svg").read_text()


def test_every_tree_of_a_file_is_ranked(run_cli):
    newick_strings = "((g1,g5),(g2,(g3,g4)));", "(g1,(g2,(g3,(g4,g5))));"
    Path("rivals.nwk").write_text("\n".join(newick_strings))
    trees = json.loads(run_cli("rank family/exons.tsv rivals.nwk --json -")[1])["trees"]
    families = [sw.read_family("rivals.nwk", "family/exons.tsv", sw.ReadOptions(tree=number)) for number in (1, 2)]
    assert [(tree["name"], tree["cost"] - 3 * tree["gene_events"]) for tree in trees] == [
        (f"rivals.nwk, tree {number}", sw.infer(family).cost) for number, family in enumerate(families, 1)
    ]


@pytest.mark.parametrize(
    ("command", "expected_status", "expected_message"),
    [
        ("sweep family --birth 5:1", 2, "must rise"),
        ("sweep family --birth 1:200 --death 1:200", 2, "10,000 cells"),
        ("sweep family --cells family/exons.tsv", 2, "is an input"),
        ("sweep family --birth 1,2 --death 1,2 --change 1:20 --figure a.png", 2, "one figure"),
        ("sweep --example MAG --birth 1,2 --change inf --model extended", 3, "no forest"),
        ("signal family --json family/tree.nwk", 2, "is an input"),
        ("rank family family/tree.nwk", 2, "at least two"),
        ("rank family/tree.nwk family/exons.tsv", 2, "not a tree"),
        ("rank family family/tree.nwk family/tree.nwk", 2, "twice"),
        ("simulate -o family --tree family/tree.nwk", 2, "is an input"),
        ("simulate -o x --tree family/tree.nwk --genes 3", 2, "cannot be combined"),
        ("simulate -o family/tree.nwk", 2, "cannot write"),
    ],
)
def test_invalid_arguments_fail_without_modifying_inputs(run_cli, command, expected_status, expected_message):
    original_contents = {path: path.read_bytes() for path in Path("family").iterdir()}
    actual_status, _, stderr = run_cli(command)
    assert (actual_status, expected_message in stderr) == (expected_status, True), stderr
    assert original_contents == {path: path.read_bytes() for path in Path("family").iterdir()}


def test_simulate_overwrites_only_unedited_simulation(run_cli):
    assert run_cli("simulate -o family --seed 2")[0] == 0
    Path("family/tree.nwk").write_text("(mine,yours);")
    assert (run_cli("simulate -o family")[0], Path("family/tree.nwk").read_text()) == (2, "(mine,yours);")


def test_documented_examples_match_output(run_cli):
    text = "".join(page.read_text("utf-8") for page in PAGES)
    examples = re.findall(r"^\$ splicewood (.*)\n((?:(?!\$|```).*\n)*)", text, re.MULTILINE)
    assert len(examples) >= 4
    for command, expected in examples:
        status, stdout, _ = run_cli(command)
        assert status == 0 and doctest.OutputChecker().check_output(expected, stdout, doctest.ELLIPSIS), stdout
