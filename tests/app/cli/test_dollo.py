import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import jsonschema
import msgspec
import numpy as np
import pytest

from splicewood import Job, resources
from splicewood.app.cli import main
from splicewood.dollo import read_dataset
from splicewood.dollo.schema import build_schema
from splicewood.dollo.tables import build_matrix_table
from splicewood.io.load import get_example_path
from splicewood.io.table_files import write_table

SCHEMA_DIRECTORY = Path(resources.__file__).with_name("schemas")
PUBLISHED_SCHEMA = json.loads((SCHEMA_DIRECTORY / "dollo-1.schema.json").read_text())
MATRIX = "A,B,C,count,group\n" + "".join(
    f"{','.join(cells)},{count},{group}\n"
    for group, counts in (("old", (40, 25, 9, 8, 5, 6, 7)), ("=young", (4, 6, 9, 5, 30, 25, 40)))
    for cells, count in zip(("222", "112", "220", "121", "200", "01?", "002"), counts, strict=True)
)


@pytest.fixture
def run_cli(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tree.nwk").write_text("((A:1,B:1):1,C:2);")
    Path("other.nwk").write_text("((A,C),B);")
    Path("m.csv").write_text(MATRIX)

    def run_cli(command):
        try:
            status = main(command.split())
        except SystemExit as exit_error:
            status = exit_error.code
        return status, *capfd.readouterr()

    return run_cli


def run_and_parse_json(run_cli, command):
    status, stdout, stderr = run_cli(f"{command} --json -")
    assert status == 0, stderr
    document = json.loads(stdout, parse_constant=pytest.fail)
    jsonschema.validate(document, PUBLISHED_SCHEMA)
    return document


def test_fit_is_independent_of_seed(run_cli):
    first, second = (run_and_parse_json(run_cli, f"dollo fit tree.nwk m.csv --seed {seed}") for seed in (1, 2))
    assert first["parameters"] == second["parameters"]


def test_published_schema_equals_generated_schema():
    assert msgspec.json.decode(msgspec.json.encode(build_schema())) == PUBLISHED_SCHEMA


def test_loglik_matches_closed_form(run_cli):
    Path("two.nwk").write_text("(A:1,B:1);")
    Path("two.csv").write_text("A,B\n1,1\n")
    document = run_and_parse_json(run_cli, "dollo loglik two.nwk two.csv --mu 0.5 --observed taxon:A")
    assert document["log_likelihood"] == pytest.approx(-1)  # conditional on A, it survives both branches
    assert [len(file["sha256"]) for file in document["inputs"]["files"]] == [64, 64]
    birth_rate_document = run_and_parse_json(
        run_cli, "dollo loglik two.nwk two.csv --mu 0.5 --observed taxon:A --lambda 3"
    )
    assert birth_rate_document["log_likelihood"] == pytest.approx(-1 + np.log(6) - 6)


def test_equivalent_rate_options_give_equal_likelihoods(run_cli):
    rate_options = "--kappa 2 --pi2 0.75", "--kappa 2 --pi 0.25,0.75", "--q 0,1.5;0.5,0"
    values = [
        run_and_parse_json(run_cli, f"dollo loglik tree.nwk m.csv --mu 1,2 {rates}")["log_likelihood"]
        for rates in rate_options
    ]
    assert values == pytest.approx([values[0]] * 3)


def test_loglik_at_saved_rates_equals_fit_maximum(run_cli):
    status, stdout, _ = run_cli("dollo fit tree.nwk m.csv --json fit.json --table fit.tsv")
    assert (status, "By group" in stdout) == (0, True)
    fit = json.loads(Path("fit.json").read_text())
    jsonschema.validate(fit, PUBLISHED_SCHEMA)
    loglik_document = run_and_parse_json(run_cli, "dollo loglik tree.nwk m.csv --rates fit.json")
    assert loglik_document["log_likelihood"] == pytest.approx(fit["log_likelihood"], abs=1e-8)
    assert "\n'=young\tmu\t" in Path("fit.tsv").read_text()


def test_sample_logs_match_document(run_cli):
    document = run_and_parse_json(run_cli, "dollo sample tree.nwk m.csv --seed 3 --chains 2 --ess 200 --log run.log")
    mu = document["parameters"]["mu"]
    assert document["converged"]
    assert mu["low"] < mu["median"] < mu["high"]
    assert document["contrasts"][0]["chance_greater"]["mu"] < 0.01
    assert len(list(Path().glob("run.*.log"))) == 6
    logs = [np.genfromtxt(f"run.{chain}.log", names=True, skip_header=1, delimiter="\t") for chain in (1, 2)]
    assert logs[0]["state"].tolist() == list(range(document["draws"]))
    assert np.median([log["mu"] for log in logs]) == pytest.approx(mu["median"])


def test_short_run_reports_non_convergence(run_cli):
    status, stdout, _ = run_cli("dollo sample tree.nwk m.csv --max-draws 20")
    assert (status, "NOT converged" in stdout, "Caution" in stdout) == (0, True, True)


def test_compare_preserves_input_order(run_cli):
    trees = run_and_parse_json(run_cli, "dollo compare m.csv other.nwk tree.nwk --clock --ess 200 --table t.tsv")[
        "trees"
    ]
    table = np.genfromtxt("t.tsv", names=True, delimiter="\t", deletechars="")
    assert table["height(root)"].tolist() == pytest.approx(
        [tree["parameters"]["height(root)"]["median"] for tree in trees]
    )
    assert [(tree["name"], tree["rank"]) for tree in trees] == [("other", 2), ("tree", 1)]


def test_ancestors_gains_sum_to_character_count(run_cli):
    document = run_and_parse_json(run_cli, "dollo ancestors tree.nwk m.csv --ess 200 --table b.csv --characters c.tsv")
    assert sum(node["gains"] for node in document["nodes"]) == pytest.approx(document["characters"])
    assert document["rows"][0]["born"][-1] == 1
    assert len(Path("c.tsv").read_text().splitlines()) == 1 + 14 * 5
    assert "rows" not in run_and_parse_json(
        run_cli, "dollo ancestors tree.nwk m.csv --mu 1 --kappa 1 --pi2 .5 --branches-only"
    )


def test_fit_recovers_simulated_death_rate(run_cli):
    simulation_document = run_and_parse_json(
        run_cli, "dollo simulate tree.nwk --mu 0.4 --characters 3000 --hidden 0.2 -o sim.csv"
    )
    assert len(simulation_document["rows"]) == 3000
    assert run_and_parse_json(run_cli, "dollo fit tree.nwk sim.csv")["parameters"]["mu"]["estimate"] == pytest.approx(
        0.4, rel=0.1
    )


def test_rates_fitted_with_clock_require_clock(run_cli):
    assert run_cli("dollo fit tree.nwk m.csv --clock --json clock.json")[0] == 0
    assert "fitted on a clock" in run_cli("dollo loglik tree.nwk m.csv --rates clock.json")[2]
    root_height = json.loads(Path("clock.json").read_text())["parameters"]["height(root)"]["estimate"]
    nodes = run_and_parse_json(run_cli, "dollo ancestors tree.nwk m.csv --clock --rates clock.json")["nodes"]
    assert (nodes[0]["name"], nodes[0]["length"]) == ("C", pytest.approx(root_height))


def test_saved_branch_rates_serve_other_commands_on_their_tree(run_cli):
    assert run_cli("dollo fit other.nwk m.csv --gamma --json fit.json")[0] == 0
    fit = json.loads(Path("fit.json").read_text())
    jsonschema.validate(fit, PUBLISHED_SCHEMA)
    loglik_document = run_and_parse_json(run_cli, "dollo loglik other.nwk m.csv --rates fit.json")
    assert loglik_document["log_likelihood"] == pytest.approx(fit["log_likelihood"], abs=1e-6)
    ancestors = run_and_parse_json(run_cli, "dollo ancestors other.nwk m.csv --rates fit.json")
    assert (ancestors["selection"]["gamma"], ancestors["rates"]["has_uncertainty"]) == (True, False)
    assert run_cli("dollo simulate other.nwk --rates fit.json --characters 9 -o sim.tsv")[0] == 0
    assert "not of this tree" in run_cli("dollo loglik tree.nwk m.csv --rates fit.json")[2]


@pytest.mark.parametrize(
    ("command", "expected_text"),
    [
        ("fit tree.nwk m.csv", "per unit of"),
        ("fit other.nwk m.csv", "per character per branch"),
        ("sample tree.nwk m.csv --ess 100 --plot check", "Common patterns"),
        ("ancestors tree.nwk m.csv --ess 100", "95% interval"),
        ("compare m.csv tree.nwk other.nwk --clock --ess 100 --plot cumulative", "draws in each chain"),
    ],
)
def test_figure_has_the_given_width_and_units(run_cli, qapp, command, expected_text):
    assert run_cli(f"dollo {command} --figure f.svg --width 85")[0] == 0
    svg = Path("f.svg").read_text(encoding="utf-8")
    assert float(re.search(r'width="([0-9.]+)mm"', svg)[1]) == pytest.approx(85, abs=0.2)
    assert expected_text in svg


def test_ascertainment_bias_is_reported(run_cli):
    Path("narrow.csv").write_text("A,B,C,count\n1,1,0,40\n1,0,1,20\n1,0,0,9\n")
    for command in (
        "fit tree.nwk narrow.csv",
        "sample tree.nwk narrow.csv",
        "ancestors tree.nwk narrow.csv",
        "compare narrow.csv tree.nwk other.nwk",
    ):
        status, stdout, stderr = run_cli(f"dollo {command}")
        assert (status, stdout) == (2, "")
        assert "--observed variable,taxon:A," in stderr
    assert "per unit of the tree's branch" in " ".join(
        run_cli("dollo fit tree.nwk narrow.csv --observed any")[1].split()
    )
    assert (
        "taxon:A" in run_and_parse_json(run_cli, "dollo fit tree.nwk narrow.csv --observed any")["inputs"]["doubts"][0]
    )
    assert not run_and_parse_json(run_cli, "dollo fit tree.nwk narrow.csv --observed taxon:A")["inputs"]["doubts"]


def test_manual_python_example_runs():
    manual = (Path(__file__).parents[3] / "docs" / "dollo.md").read_text(encoding="utf-8")
    namespace = {}
    exec(manual.split("```python")[1].split("```")[0], namespace)
    assert [tree.rank for tree in namespace["ranking"]].index(1) == 0
    assert namespace["minor"].low < 0.25 / 0.75 < namespace["minor"].high


def test_example_is_labelled_as_simulated(run_cli):
    status, stdout, _ = run_cli("dollo fit --example")
    assert (status, "is simulated" in stdout) == (0, True)


def test_infer_uses_rates_from_families_command(run_cli):
    shutil.copytree(get_example_path("simulated"), "family")
    assert run_cli("dollo families family family --death by-state --ess 200 --json rates.json")[0] == 0
    rates_document = json.loads(Path("rates.json").read_text())
    assert (rates_document["characters"], rates_document["parameters"]["q12"]["meaning"]) == (
        76,
        "rate from alternative to constitutive",
    )
    status, stdout, _ = run_cli("infer family --ancestors dollo --dollo-rates rates.json --json forests.json")
    assert (status, "Dollo model" in stdout) == (0, True)
    result = json.loads(Path("forests.json").read_text())
    jsonschema.validate(result, json.loads((SCHEMA_DIRECTORY / "forests-1.schema.json").read_text()))
    assert result["ancestry"]["rates"]["death_of_alternative"] == rates_document["parameters"]["mu1"]["median"]
    assert run_cli("infer family --dollo-rates rates.json --json rates.json")[0] == 2


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("dollo fit other.nwk m.csv --one-rate", "other.nwk, line 1, column"),
        ("dollo fit tree.nwk m.csv --tip-ages A=1", "needs a clock"),
        ("dollo fit tree.nwk m.csv --width 85", "together with --figure"),
        ("dollo fit tree.nwk m.csv --figure f.svg --width 5", "from 80 to"),
        ("dollo fit m.csv tree.nwk", "give the tree first"),
        ("dollo compare tree.nwk m.csv", "give the matrix first"),
        ("dollo fit tree.nwk", "give a tree and a matrix"),
        ("dollo fit tree.nwk m.csv --observed min:2", "m.csv, line 6: character '5'"),
        ("dollo fit tree.nwk m.csv --observed some", "any, taxon:NAME or min:R"),
        ("dollo fit tree.nwk m.csv --json m.csv", "is an input"),
        ("dollo sample tree.nwk m.csv --chains 1", "chains must be from 2 to 64"),
        ("dollo loglik tree.nwk m.csv --mu 1", "kappa and pi2"),
        ("dollo loglik tree.nwk m.csv --mu 1 --kappa 1 --pi2 0.5 --lambda 2", "birth_rate is undefined"),
        ("dollo loglik tree.nwk m.csv --rates m.csv", "not a JSON file"),
        ("dollo ancestors tree.nwk m.csv --kappa 1", "together with --mu"),
        ("dollo simulate tree.nwk --mu 1 --lambda 1e30 -o x.tsv", "which is the limit"),
        ("dollo simulate tree.nwk --mu 1 --lambda 9 -o tree.nwk", "is an input"),
        ("infer --example MAG --ancestors dollo", "needs branch lengths"),
    ],
)
def test_invalid_input_exits_2_with_message(run_cli, command, expected_message):
    status, stdout, stderr = run_cli(command)
    assert (status, stdout) == (2, "")
    assert expected_message in stderr
    assert Path("m.csv").read_text() == MATRIX


def test_sampling_has_a_default_time_limit(run_cli):
    assert (
        run_and_parse_json(run_cli, "dollo sample tree.nwk m.csv --ess 100")["settings"]["sampling"]["time_limit"]
        == 600
    )


def test_a_tree_that_exceeds_its_time_budget_leaves_time_for_the_next(run_cli, monkeypatch):
    monkeypatch.setattr(Job, "seconds_left", 1e-9)
    trees = run_and_parse_json(
        run_cli, "dollo compare m.csv other.nwk tree.nwk --clock --ess 9000000 --max-draws 9000000"
    )["trees"]
    assert [(tree["rank"], tree["converged"]) for tree in trees] == [(2, False), (1, False)]


FORMULA_LIKE_NAMES = ("+KTS", "=x", "@x", "5'UTR", "-KTS", "'=y")


@pytest.mark.parametrize("suffix", ["tsv", "csv", "xlsx"])
def test_names_survive_simulation_and_reading_back(run_cli, suffix):
    leaves = ["'" + name.replace("'", "''") + "':1" for name in FORMULA_LIKE_NAMES]
    Path("names.nwk").write_text("((({},{}):1,{}):1,(({},{}):1,{}):1);".format(*leaves))
    assert run_cli(f"dollo simulate names.nwk --mu 0.3 --characters 6 -o sim.{suffix}")[0] == 0
    matrix = read_dataset("names.nwk", f"sim.{suffix}").matrix
    assert sorted(matrix.taxa) == sorted(FORMULA_LIKE_NAMES)
    write_table(
        f"named.{suffix}", *build_matrix_table(replace(matrix, ids=FORMULA_LIKE_NAMES, groups=FORMULA_LIKE_NAMES)), []
    )
    reread = read_dataset("names.nwk", f"named.{suffix}").matrix
    assert (reread.taxa, reread.ids, reread.groups) == (matrix.taxa, FORMULA_LIKE_NAMES, FORMULA_LIKE_NAMES)
    assert np.array_equal(reread.cells, matrix.cells)
    if suffix != "xlsx":
        assert not re.search(r'(^|[\t,\n])"?[-+=@]', Path(f"named.{suffix}").read_text(encoding="utf-8-sig"))
