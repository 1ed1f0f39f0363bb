from dataclasses import replace
from pathlib import Path

import dollo_oracle as oracle
import msgspec
import numpy as np
import pytest

from splicewood import InputError, dollo
from splicewood.dollo.rates import parse_rates
from splicewood.project.dollo import from_section, to_section
from splicewood.project.file import read_project

VERSION_1 = Path(__file__).with_name("dollo-version-1.splicewood")


def read_section():
    return read_project(VERSION_1, ["dollo"]).sections["dollo"]


def test_version_1_loads_all_fields():
    project = from_section(read_section(), "frozen")
    dataset = project.datasets[0]
    assert ([tree.name for tree in project.datasets], project.page) == (["ab", "ac"], "groups")
    assert (dataset.matrix.ids, dataset.matrix.group_names) == (tuple("uvwxyz"), ("old", "young"))
    assert sorted(project.results) == ["ancestors", "compare", "fit", "sample"]
    young_kappa = project.results["sample"]["groups"][1]["parameters"]["kappa"]
    assert np.median(project.traces["young"].draws[1]) == pytest.approx(young_kappa["median"])
    fit = project.results["fit"]
    assert dollo.Likelihood(dataset).log_likelihood(parse_rates(fit).process) == pytest.approx(fit["log_likelihood"])


def test_version_1_keeps_one_rate():
    model = from_section(read_section(), "frozen").model
    assert (model.branch_rates, model.gamma) == (False, False)


def test_frozen_fit_with_branch_and_gamma_rates_gives_its_likelihood():
    path = VERSION_1.with_name("dollo-branch-rates-fit-1.json")
    data = oracle.build_dataset("((A,B),C);", ["111", "110", "101", "100", "001"], [30, 21, 4, 12, 25])
    actual = dollo.Likelihood(data).log_likelihood(dollo.read_rates(path).to_batch(data.tree))
    assert actual == pytest.approx(msgspec.json.decode(path.read_bytes())["log_likelihood"])


@pytest.mark.parametrize(
    "corrupt_section",
    [
        lambda saved: saved["matrix"]["counts"].pop(),
        lambda saved: saved["matrix"]["symbols"].pop(),
        lambda saved: saved["matrix"]["symbols"].insert(0, "x"),
        lambda saved: saved["matrix"]["groups"].pop(),
        lambda saved: saved["matrix"].update(taxa=["A", "B", "Z"]),
        lambda saved: saved["trees"][1]["nodes"].pop(),
        lambda saved: saved["settings"]["model"].update(observed="some"),
        lambda saved: saved["draws"].pop(),
        lambda saved: saved["results"]["sample"].update(draws=7),
        lambda saved: saved["results"]["fit"]["groups"][0]["parameters"].pop("mu"),
        lambda saved: saved["results"]["ancestors"]["nodes"][0].update(parent=99),
    ],
)
def test_corrupt_section_raises_input_error(corrupt_section):
    saved = read_section()
    corrupt_section(saved)
    with pytest.raises(InputError, match="frozen: the file is damaged"):
        from_section(saved, "frozen")


@pytest.mark.parametrize("observed", [None, "any", "variable,min:2"])
def test_round_trip_distinguishes_explicit_observation_rule_from_default(observed):
    project = from_section(read_section(), "frozen")
    assert project.model.observed is None
    saved = msgspec.json.encode(to_section(replace(project, model=dollo.Model(observed=observed))))
    assert from_section(msgspec.json.decode(saved), "saved").model.observed == observed
