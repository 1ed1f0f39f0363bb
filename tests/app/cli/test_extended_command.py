"""`splicewood infer --model extended`."""

import json

import pytest

import splicewood as sw
from splicewood.app.cli import main
from splicewood.app.figure.export import export_figure

COMMAND = ["infer", "--example", "MAG", "--model", "extended"]


def test_figure_and_summary_omit_ties_and_support(tmp_path, capfd):
    assert main([*COMMAND, "--figure", str(tmp_path / "mag.svg")]) == 0
    summary, figure = " ".join(capfd.readouterr().out.split()), (tmp_path / "mag.svg").read_text()
    assert "time limit of 60 s" in summary and summary.count(" from tree ") == 5
    assert "Extended model" in figure and "linked to its source" in figure
    assert not any(word in summary + figure for word in ("support", "sample", "only optimal"))


def test_timeout_returns_forest_and_reports_limit(capfd):
    assert main([*COMMAND, "--time-limit", "0.000001", "--json", "-"]) == 0
    stdout, stderr = capfd.readouterr()
    document = json.loads(stdout)
    assert (document["optimal"], document["stopped"]) == (False, "time limit")
    assert document["lower_bound"] <= 24 <= document["cost"] and "time limit of 1e-06 s" in stderr


def test_infeasible_family_exits_3():
    assert main([*COMMAND, "--change", "inf"]) == 3


@pytest.mark.parametrize("solution", ["2", "consensus"])
def test_other_solutions_are_rejected(solution, tmp_path, capfd):
    assert main([*COMMAND, "--solution", solution, "--figure", str(tmp_path / "mag.svg")]) == 2
    assert "gives one forest" in capfd.readouterr().err and not list(tmp_path.iterdir())


def test_export_figure_rejects_consensus(tmp_path):
    with pytest.raises(sw.InputError, match="no consensus"):
        export_figure(sw.infer(sw.example_family(), sw.Settings(model="extended")), tmp_path / "mag.svg", "consensus")


def test_an_infinite_time_limit_is_reported_as_none(capfd):
    assert main([*COMMAND, "--time-limit", "inf"]) == 0
    assert "with no time limit" in capfd.readouterr().out
