"""`splicewood batch`, and the examples in its documentation."""

import doctest
import json
import re
import shlex
import sys
from pathlib import Path

import pytest
from genomes import disable_subprocesses

from splicewood.app.cli import main

DOC_PATH = Path(__file__).parents[3] / "docs" / "batch.md"


@pytest.fixture(autouse=True)
def example_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "110")
    disable_subprocesses(monkeypatch)
    for name, text in re.findall(r"`(\w+\.\w+)`:\n\n```\w+\n(.*?)```", DOC_PATH.read_text("utf-8"), re.DOTALL):
        Path(name).write_text(text)


def test_documented_examples_match_output(capfd):
    [(command, expected)] = re.findall(
        r"^\$ splicewood (.*)\n((?:(?!```).*\n)*)", DOC_PATH.read_text("utf-8"), re.MULTILINE
    )
    assert main(shlex.split(command)) == 0
    assert doctest.OutputChecker().check_output(expected, capfd.readouterr().out, doctest.ELLIPSIS)
    failure_count, example_count = doctest.testfile(str(DOC_PATH), module_relative=False)
    assert example_count and not failure_count


def test_failed_family_exits_1(capfd):
    with Path("genome.csv").open("a") as file:
        file.write("odd,yeti,t,e1\n")
    assert main(shlex.split("batch genome.csv --species-tree species.nwk -o out --birth 2 --json -")) == 1
    document = json.loads(capfd.readouterr().out)
    assert (document["settings"]["birth"], document["settings"]["time_limit"]) == (2, 60)
    assert [row["status"] == "ok" for row in document["families"]] == [True, True, False]


@pytest.mark.parametrize("is_quiet", [False, True])
def test_a_failed_rerun_reports_failures_and_earlier_results(is_quiet, capfd):
    command = shlex.split("batch species.nwk genome.csv -o out")
    assert main([*command, "--quiet"]) == 0
    assert capfd.readouterr() == ("", "")
    Path("genome.csv").write_text(Path("genome.csv").read_text().replace("human", "yeti"))
    assert main(command + ["--quiet"] * is_quiet) == 1
    stdout, stderr = capfd.readouterr()
    assert not (is_quiet and stdout)
    for expected in "ALPHA: ", "BETA: ", "yeti", "from an earlier run", "2 results in families/", "earlier-1":
        assert expected in (stderr if is_quiet else stdout)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o out --jobs 0", "the number of jobs"),
        ("-o genome.csv", "this is a file"),
        ("-o out --json genome.csv", "is an input"),
        ("-o out --json out/summary.tsv", "is not JSON"),
        ("-o out --scheduler tcp://127.0.0.1:0", "splicewood[cluster]"),
    ],
)
def test_invalid_options_exit_2_without_output(options, message, capfd, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert main(shlex.split(f"batch species.nwk genome.csv {options}")) == 2
    assert message in capfd.readouterr().err and not Path("out").exists()
