"""`splicewood orthologs`, and the examples in its documentation."""

import doctest
import json
import re
import shlex
from pathlib import Path

import pytest
from genomes import disable_subprocesses, read_tsv, write_genome

from splicewood.app.cli import main

DOC_PATH = Path(__file__).parents[3] / "docs" / "orthologs.md"
QUICK_COMMAND = "orthologs --example MAG --max-work 0.0001"


@pytest.fixture
def run_cli(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "110")
    disable_subprocesses(monkeypatch)
    return lambda command: (main(shlex.split(command)), *capfd.readouterr())


def test_documented_examples_match_output(run_cli):
    [(command, expected)] = re.findall(r"(?m)^\$ splicewood (.*)\n((?:(?!```).*\n)*)", DOC_PATH.read_text("utf-8"))
    status, stdout, _ = run_cli(command)
    assert status == 0 and doctest.OutputChecker().check_output(expected, stdout, doctest.ELLIPSIS)
    assert len(read_tsv("isoforms.tsv")) == 15
    failure_count, example_count = doctest.testfile(str(DOC_PATH), module_relative=False)
    assert example_count and not failure_count


@pytest.mark.parametrize("option", ["--max-work", "--time-limit"])
def test_early_stop_does_not_say_converged(run_cli, option):
    status, stdout, _ = run_cli(f"orthologs --example MAG {option} 0.0001")
    assert status == 0 and "converged" not in stdout.lower() and f"Raise {option}" in " ".join(stdout.split())


def test_json_is_alone_on_standard_output(run_cli):
    status, stdout, stderr = run_cli(f"{QUICK_COMMAND} --seed 7 --json -")
    document = json.loads(stdout)
    assert (status, document["converged"], document["settings"]["seed"]) == (0, False, 7) and "rough" in stderr


def test_outputs_replace_only_their_own_kind(run_cli):
    options = (
        "--pairs p.csv --isoforms i.xlsx --predicted r.tsv --depths d.tsv --nhx t.nhx --json o.json --figure f.svg"
    )
    assert [run_cli(f"{QUICK_COMMAND} {options} --width 180")[0] for _ in range(2)] == [0, 0]
    assert round(float(re.search(r'width="([\d.]+)mm"', Path("f.svg").read_text())[1])) == 180
    depths = Path("d.tsv").read_text()
    assert run_cli(f"{QUICK_COMMAND} --pairs d.tsv")[0] == 2 and Path("d.tsv").read_text() == depths


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "give a tree and a table"),
        ("a b c", "require -o OUT"),
        ("--example MAG --seed -1", "seed must be"),
        ("--example MAG --time-limit 0", "time limit must be"),
        ("--example MAG --jobs 0", "--jobs must be"),
        ("--example MAG --scheduler x", "requires -o OUT"),
        ("--example MAG -o out --pairs p.tsv", "is for one family"),
        ("--example MAG -o out --leave-out rat", "are for one family"),
    ],
)
def test_invalid_arguments_exit_2(run_cli, arguments, message):
    status, _, stderr = run_cli(f"orthologs {arguments}")
    assert status == 2 and message in stderr


def test_many_families_report_those_that_did_not_converge(run_cli):
    write_genome(Path("in"), 2)
    status, _, stderr = run_cli("orthologs in")
    assert status == 2 and "-o OUT" in stderr
    command = "orthologs in -o out --max-work 0.0001 --json run.json"
    status, stdout, _ = run_cli(command)
    assert status == 0 and "do NOT agree yet in 2 of 2 families" in stdout and "converged" not in stdout
    assert "2 of them by an earlier run" in run_cli(command)[1]
    assert json.loads(Path("run.json").read_text())["format"] == "splicewood.orthologs.batch"


def test_leave_out_applies_to_the_tables(run_cli):
    assert run_cli(f"{QUICK_COMMAND} --leave-out rat --depths d.tsv")[0] == 0
    assert {row["gene"] for row in read_tsv("d.tsv")} == {"fugu", "zebrafish", "human", "mouse"}


def test_parsimony_points_to_orthologs(run_cli):
    assert "'splicewood orthologs'" in " ".join(run_cli("infer --example MAG")[1].split())
