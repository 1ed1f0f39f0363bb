"""The probabilistic model in the window."""

import json
import threading
from pathlib import Path

import pytest
from PySide6.QtWidgets import QDoubleSpinBox
from window_user import click_button, make_file_handler

import splicewood as sw
from splicewood.layout.emphasis import Target
from splicewood.posterior import inference


@pytest.fixture
def default_model():
    """Keep the real default."""


@pytest.fixture
def sampler_gates(monkeypatch):
    """Return two events. The sampler starts after the first, and pauses after its first round until the second."""
    gates, sample_posterior = (threading.Event(), threading.Event()), inference.sample_posterior

    def wait_for_gate(gate, job):
        while not (job.stop_reason or gate.wait(0.002)):
            pass

    def sample_in_steps(family, job, *, on_round, **options):
        if on_round is None:
            return sample_posterior(family, job, **options)
        wait_for_gate(gates[0], job)
        return sample_posterior(
            family, job, on_round=lambda sample: (on_round(sample), wait_for_gate(gates[1], job)), **options
        )

    monkeypatch.setattr(inference, "sample_posterior", sample_in_steps)
    monkeypatch.setattr("splicewood.app.window.forests.solving._MIN_REFRESH_SECONDS", 0)
    return gates


def test_parsimony_is_shown_as_provisional_until_the_chains_refine_it(user, sampler_gates):
    user.window.open_example("MAG")
    workspace = user.workspace
    status = workspace.stepper.status_label
    user.wait_until(lambda: workspace.banner.label.text().startswith("Provisional"))
    assert status.text() == user.figure.caption[0] == "Provisional: a parsimony forest, without probabilities"
    assert workspace.banner.isVisible() and not workspace.exports.figure.isEnabled()
    workspace.canvas.navigate_to_target(Target(2))

    sampler_gates[0].set()
    user.wait_until(lambda: user.result.evidence.is_probabilistic)
    assert status.text() == "Provisional: the chains are still running"
    sampler_gates[1].set()
    assert user.wait_for_result().converged and status.text() == "Converged"
    assert workspace.session.selected == Target(2) and workspace.exports.figure.isEnabled()
    assert sw.list_pairs(user.result) == sw.list_pairs(sw.infer_orthologs(sw.example_family("MAG")))
    assert not user.window.isWindowModified() and not workspace.banner.isVisible()


def test_a_stopped_run_does_not_claim_convergence(user, sampler_gates):
    sampler_gates[0].set()
    user.window.open_example("MAG")
    banner = user.workspace.banner
    user.wait_until(lambda: user.figure and user.result.evidence.is_probabilistic and banner.button.text() == "Stop")
    click_button(banner, "Stop")
    assert not user.wait_for_result().converged
    assert "onverged" not in user.workspace.stepper.status_label.text() + "".join(user.figure.caption)
    assert "before the chains agreed" in banner.label.text()


def test_a_provisional_result_is_not_saved(user, sampler_gates, tmp_path):
    user.window.open_example("MAG")
    user.wait_until(lambda: user.figure)
    with user.expect_dialogs(make_file_handler(tmp_path / "early")):
        user.trigger_menu("File", "Save Project")
    assert "result" not in json.loads((tmp_path / "early.splicewood").read_text())["workspaces"]["forests"]
    for gate in sampler_gates:
        gate.set()
    user.wait_for_result()
    assert user.open_paths(tmp_path / "early.splicewood").converged


def test_parsimony_is_one_click_away_and_each_model_keeps_its_settings(user, mag_paths, tmp_path):
    posterior, workspace = user.open_paths(*mag_paths), user.workspace
    assert not workspace.costs.isVisible()
    click_button(workspace, "Parsimony")
    assert user.wait_for_result().cost == 31 and workspace.costs.isVisible()
    user.set_cost("birth", "2")
    user.wait_for_result()
    click_button(workspace, "Probabilities")
    assert user.result is posterior and not workspace.runner.busy

    assert workspace.stepper.rank.text() == "Summary"
    user.press_keys("Right")
    assert workspace.stepper.rank.text().startswith("Draw 1 of") and user.figure.caption[0].startswith("Draw 1 of")
    expected_caption = user.figure.caption
    with user.expect_dialogs(make_file_handler(tmp_path / "work")):
        user.press_keys("Ctrl+S")
    user.window.open_paths([tmp_path / "work.splicewood"])
    assert not user.workspace.runner.busy and user.figure.solution == 1 and user.figure.caption == expected_caption
    assert sw.list_pairs(user.result) == sw.list_pairs(posterior)
    click_button(user.workspace, "Parsimony")
    assert user.wait_for_result().settings.birth == 2
    user.press_keys("Ctrl+Z")
    assert user.result.converged and user.workspace.probabilistic.isChecked()


def test_the_limits_dialog_sets_the_seed(user, mag_paths):
    def set_seed(dialog):
        dialog.findChildren(QDoubleSpinBox)[-1].setValue(7)
        click_button(dialog, "OK")

    user.open_paths(*mag_paths)
    with user.expect_dialogs(set_seed):
        user.trigger_menu("Solutions", "Limits")
    assert user.wait_for_result().settings == sw.OrthologSettings(seed=7)


def test_tables_and_json_equal_those_of_the_api_and_the_json_opens(user, mag_paths, tmp_path):
    result = user.open_paths(*mag_paths)
    for entry, table in ("Isoforms", "isoforms"), ("Pairs", "pairs"), ("Unann", "predicted"), ("Annotation", "depths"):
        with user.expect_dialogs(make_file_handler(tmp_path / table)):
            user.trigger_menu("File", "Export Data", entry)
        sw.write_ortholog_table(result, table, tmp_path / f"expected-{table}.tsv")
        assert (tmp_path / f"{table}.tsv").read_text() == (tmp_path / f"expected-{table}.tsv").read_text()
    with user.expect_dialogs(make_file_handler(tmp_path / "result")):
        user.trigger_menu("File", "Export Data", "Result")
    user.window.open_paths([tmp_path / "result.json"])
    assert not user.workspace.runner.busy and sw.list_isoforms(user.result) == sw.list_isoforms(result)


def test_a_project_without_a_model_opens_as_parsimony(user, mag_paths, tmp_path):
    user.open_paths(*mag_paths)
    with user.expect_dialogs(make_file_handler(path := tmp_path / "old.splicewood")):
        user.press_keys("Ctrl+S")
    document = json.loads(path.read_text())
    del document["workspaces"]["forests"]["orthologs"]
    path.write_text(json.dumps(document))
    assert user.open_paths(path).cost == 31 and user.workspace.parsimony.isChecked()


def test_frozen_projects_open_with_their_model_and_result(user):
    sample_directory = Path(__file__).parents[2] / "core" / "project"
    user.window.open_paths([sample_directory / "version-1.splicewood"])
    assert user.workspace.parsimony.isChecked() and user.wait_for_result().optimal
    user.window.open_paths([sample_directory / "version-1-orthologs.splicewood"])
    state = user.workspace.session.state
    assert (state.is_probabilistic, state.ortholog_settings.seed, state.settings.birth) == (True, 3, 2)
    assert not user.workspace.runner.busy and user.result.converged and user.workspace.session.prior
