"""The probabilistic model on many families."""

import shutil
from pathlib import Path

import pytest
from genomes import disable_subprocesses, read_tsv, write_family_directory, write_genome

import splicewood as sw
from splicewood.batch import orthologs

SETTINGS = sw.OrthologSettings(max_work=0.02)


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.rglob("[!.]*") if path.is_file()}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Four families and an unreadable one in `in`, with their results from subprocesses in `out`."""
    directory = tmp_path_factory.mktemp("orthologs")
    write_genome(directory / "in", 4)
    write_family_directory(directory / "in" / "bad", [("yeti", "t", "e1")])
    report = sw.run_ortholog_batch(directory / "in", directory / "out", SETTINGS, jobs=2)
    assert (report.solved, report.failed, report.on_shared_tree) == (4, 1, 4)
    return directory


def test_pooled_tables_equal_each_family_under_the_shared_prior(directory):
    run = sw.read_ortholog_run(directory / "out")
    result = sw.infer_orthologs(sw.read_family(directory / "in" / "f2"), run.settings, prior=run.prior)
    assert run.prior.species_offsets and sw.list_pairs(run.read_result("f2")) == sw.list_pairs(result)
    isoforms, pairs = (
        [row for row in read_tsv(directory / "out" / name) if row["family"] == "f2"]
        for name in ("isoforms.tsv", "pairs.tsv")
    )
    assert [(row["gene"], row["transcript"], int(row["group"])) for row in isoforms] == [
        row[:3] for row in sw.list_isoforms(result)
    ]
    assert [float(row["probability"]) for row in pairs] == [row.probability for row in sw.list_pairs(result)]


def test_branches_count_each_lineage_once_before_the_depth_correction(directory):
    run = sw.read_ortholog_run(directory / "out")
    results = [run.read_result(f"f{index}") for index in range(4)]
    expected_count = sum(len(result.solutions[0].trees) for result in results)
    assert sum(row.annotated_births for row in run.branches) < expected_count
    assert sum(row.births + row.lineages_at_family_root for row in run.branches) > expected_count
    assert all(row.births >= row.annotated_births and row.losses <= row.lineages for row in run.branches)
    assert sum(row.depth is not None for row in run.branches) == 5


def test_resume_reuses_the_prior_and_gives_the_same_bytes(directory, tmp_path, monkeypatch):
    disable_subprocesses(monkeypatch)
    job = sw.Job(lambda progress: progress.stage.startswith(("2 of", "3 of")) and job.cancel())
    assert sw.run_ortholog_batch(directory / "in", tmp_path, SETTINGS, jobs=1, job=job).not_run
    monkeypatch.setattr(orthologs, "fit_shared_prior", None)
    assert sw.run_ortholog_batch(directory / "in", tmp_path, SETTINGS, jobs=1).reused
    assert read_files(tmp_path) == read_files(directory / "out")


def test_dask_gives_the_same_bytes(directory, tmp_path):
    distributed = pytest.importorskip("distributed", reason="the cluster extra is not installed")
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0", "processes": False}
    options |= {"worker_dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, local_directory=str(tmp_path), **options
    ) as cluster:
        sw.run_ortholog_batch(directory / "in", tmp_path / "out", SETTINGS, scheduler=cluster.scheduler_address)
    assert read_files(tmp_path / "out") == read_files(directory / "out")


def test_cancel_while_fitting_keeps_earlier_results(directory, tmp_path):
    out = shutil.copytree(directory / "out", tmp_path / "out")
    job = sw.Job(lambda progress: "fitting the shared" in progress.stage and job.cancel())
    report = sw.run_ortholog_batch(directory / "in", out, sw.OrthologSettings(seed=2), job=job)
    assert (report.not_run, report.earlier_results) == (5, 4)
    assert (out / "pairs.tsv").read_bytes() == (directory / "out" / "pairs.tsv").read_bytes()


def test_one_command_does_not_overwrite_the_run_of_another(directory, tmp_path, monkeypatch):
    disable_subprocesses(monkeypatch)
    with pytest.raises(sw.InputError, match="run of 'splicewood orthologs'"):
        sw.run_batch(directory / "in", directory / "out")
    sw.run_batch(directory / "in", tmp_path)
    with pytest.raises(sw.InputError, match="run of 'splicewood batch'"):
        sw.run_ortholog_batch(directory / "in", tmp_path)


def test_frozen_run_is_read():
    run = sw.read_ortholog_run(Path(__file__).parent / "ortholog-run-version-1.json")
    assert [row.family for row in run.families] == ["ALPHA", "BETA"] and len(run.branches) == 5
    assert len(run.prior.species_offsets) == 3 and run.settings.max_work == 5
