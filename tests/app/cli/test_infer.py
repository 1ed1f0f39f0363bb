import json
import os
import re
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest
from exon_tables import ROWS, TREE, make_table_cells, write_inputs

import splicewood as sw
from splicewood.app.cli import main, terminal
from splicewood.app.cli.summary import format_summary
from splicewood.parsimony import inference


@pytest.fixture
def run_cli(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_inputs(tmp_path, make_table_cells("list"))

    def run_cli(*arguments):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as exit_error:
            status = exit_error.code
        return status, *capfd.readouterr()

    return run_cli


def normalise_whitespace(text):
    return " ".join(text.split())


def test_example_summary_reports_optimal_cost(run_cli):
    status, stdout, stderr = run_cli("infer", "--example", "mag")
    assert (status, stderr) == (0, "")
    assert "Cost 31, proven optimal" in normalise_whitespace(stdout)
    assert (
        "human L, mouse L, rat L born in Euarchontoglires or earlier Tree" in normalise_whitespace(stdout)
        and "%" not in stdout
    )


def test_json_to_stdout_suppresses_summary(run_cli):
    status, stdout, _ = run_cli(
        "infer", "tree.nwk", "--change", "inf", "exons.tsv", "--no-link", "--birth=2.5", "--json", "-"
    )
    expected = sw.infer(sw.family_from(TREE, ROWS), sw.Settings(2.5, 1, float("inf"), link=False))
    document = json.loads(stdout)
    assert (status, document["cost"], document["settings"]["change"]) == (0, expected.cost, "inf")
    assert [len(record["sha256"]) for record in document["inputs"]["files"]] == [64, 64]


def test_outputs_contain_selected_solution(run_cli, tmp_path):
    output_options = [
        "--json",
        "r.json",
        "--newick",
        "t.nwk",
        "--nhx",
        "t.nhx",
        "--events",
        "e.csv",
        "--orthologs",
        "o.tsv",
    ]
    assert run_cli("infer", "--example", "MAG", "--change", 0, "--solution", 2, "-q", *output_options) == (0, "", "")
    result = sw.read_result("r.json")
    assert (tmp_path / "t.nwk").read_text() == sw.forest_newick(result, 1) != sw.forest_newick(result, 0)
    assert (tmp_path / "t.nhx").read_text() == sw.forest_newick(result, 1, nhx=True)
    assert {line[:2] for line in (tmp_path / "e.csv").read_text().splitlines()[1:]} == {"2,"}
    run_cli(
        "infer", "--example", "MAG", "--change", 0, "--max-solutions", 3, "--solution", "all", "--orthologs", "o.tsv"
    )
    assert len((tmp_path / "o.tsv").read_text().splitlines()) == 1 + 3 * 15


def test_read_options_are_passed_to_reader(run_cli, tmp_path):
    write_inputs(tmp_path, [row[::-1] for row in make_table_cells("list")[1:]], "(a,b);\n(Human,mus,(rat,cow));")
    options = ["--tree", 2, "--outgroup", "cow", "--rename", "mouse", "mus", "--near-matches", "accept"]
    status, stdout, _ = run_cli(
        "infer", ".", *options, "--drop-unmatched", "--columns", "list:3,2,1", "--header-line", 0
    )
    assert status == 0
    assert "Pruned 1 leaf without transcripts: cow Dropped 1 gene not in the tree: fugu" in normalise_whitespace(stdout)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["infer"], "give a tree and a table"),
        (["infer", ".", "--example", "MAG"], "give a tree and a table"),
        (["infer", "--example", "nope"], "only .*'MAG'"),
        (["infer", "exons.tsv", "tree.nwk"], "swapped"),
        (["infer", "tree.nwk", "missing.tsv"], "missing.tsv: cannot read it"),
        (["infer", ".", "--birth", "-1"], "cost of a birth"),
        (["infer", ".", "--change", "nan"], "cost of a change"),
        (["infer", ".", "--death", "0.0001"], "three decimals"),
        (["infer", ".", "--midpoint", "--keep-root"], "not allowed with"),
        (["infer", ".", "--columns", "1,2,3"], "list:1,2,3"),
        (["infer", ".", "--json", "exons.tsv"], "is an input"),
        (["infer", ".", "--json", "out", "--events", "./out"], "two outputs"),
        (["infer", ".", "--json", "no/such/directory.json"], "does not exist"),
        (["infer", ".", "--json", "out", "--figure", "figure.jpg"], r"\.svg"),
        (["infer", ".", "--solution", "999", "--events", "out"], "no solution 999"),
        (["infre", "."], "splicewood infer"),
    ],
)
def test_invalid_input_exits_2_without_output(run_cli, tmp_path, arguments, message):
    status, _, stderr = run_cli(*arguments)
    assert status == 2
    assert re.search(message, stderr)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["exons.tsv", "tree.nwk"]


def test_infeasible_family_exits_3(run_cli, tmp_path):
    write_inputs(tmp_path, "gene,transcript,exons\na,t,e1=x e2\nb,t,e1=y e2\n", "(a,b);")
    status, stdout, stderr = run_cli("infer", ".", "--change", "inf", "--json", "-")
    assert (status, stdout) == (3, "")
    assert "no forest exists" in stderr


def test_sigint_writes_best_forest_after_progress_output(run_cli, monkeypatch):
    def solve_after_sigint(family, settings, job, *arguments):
        job.report_progress("solving", 99, 10)
        time.sleep(0.3)
        os.kill(os.getpid(), signal.SIGINT)
        while not job.stop_reason:
            time.sleep(0.01)
        return inference.solve_family(family, settings, job, *arguments)

    monkeypatch.setattr("splicewood.analyses.solve_family", solve_after_sigint)
    monkeypatch.setattr(terminal, "PROGRESS_DELAY_SECONDS", 0.1)
    status, stdout, stderr = run_cli("infer", "--example", "MAG", "--json", "r.json")
    assert status == 130
    assert "solving, best cost 99, lower bound 10" in stderr
    assert "NOT proven optimal (interrupted)" in normalise_whitespace(stdout)
    assert sw.read_result("r.json").proof.stopped == "cancelled"


def test_summary_reports_incomplete_enumeration():
    result = sw.infer(sw.example_family(), sw.Settings(change=0, max_solutions=3))
    assert "of which 3 listed; shares are estimated from these uniform draws" in normalise_whitespace(
        format_summary(result)
    )
    assert "best ranked of the sample" in format_summary(result)
    incomplete_result = replace(
        result, proof=replace(result.proof, forest_count=None, forced_links=None, stopped="time limit")
    )
    assert "there may be more (stopped at the time limit)" in normalise_whitespace(format_summary(incomplete_result))
    assert "not established which links" in normalise_whitespace(format_summary(incomplete_result))


def test_the_summary_flags_forced_links_and_twins():
    forced_result = sw.infer(sw.family_from("(a,b);", [("a", "t", "x=1 y=1"), ("b", "t", "x=2 y=2")]))
    assert "only the link rule joins a with b" in normalise_whitespace(format_summary(forced_result))
    twin_result = sw.infer(
        sw.family_from("(a,b);", [("a", "t", "x"), ("b", "u", "x")]), sw.Settings(birth=0, link=False)
    )
    assert ["b u = a t" in normalise_whitespace(format_summary(twin_result, rank)) for rank in range(2)].count(
        True
    ) == 1


def test_file_and_example_arguments_launch_window(run_cli, monkeypatch):
    calls = []
    monkeypatch.setattr("splicewood.app.window.launch.run", lambda *arguments: calls.append(arguments) or 0)
    assert [run_cli(*arguments)[0] for arguments in ([], ["tree.nwk", "exons.tsv"], ["--example", "mag"])] == [0, 0, 0]
    assert calls == [([], None), (["tree.nwk", "exons.tsv"], None), ([], "MAG")]


@pytest.mark.parametrize("figure", [[], ["--figure", "figure.svg"]])
def test_qt_is_loaded_only_for_a_figure(tmp_path, figure):
    command = [sys.executable, "-X", "importtime", "-m", "splicewood", "infer", "--example", "MAG", "--json", "-"]
    process = subprocess.run([*command, *figure], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert json.loads(process.stdout)["cost"] == 31
    assert ("PySide6" in process.stderr) == (tmp_path / "figure.svg").exists() == bool(figure)
    assert not any(name in process.stderr for name in ("ete3", "ftfy", "calamine", "xlsxwriter"))
