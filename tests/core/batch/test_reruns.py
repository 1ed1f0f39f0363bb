"""A rerun removes no result that it does not replace."""

import errno
import os
import shutil
from functools import partial
from pathlib import Path

import pytest
from genomes import SPECIES, disable_subprocesses, read_tsv, write_family_directory

import splicewood as sw

ROWS = [(gene, "old", "a b c") for gene in ("fish", "bird", "mouse", "human")] + [("human", "new", "a c")]
POOLED_TABLES = "transcripts.tsv", "branches.tsv", "family_branches.tsv", "exon_matrix.tsv", "shared_tree.nwk"
TABLES = "run.json", "summary.tsv", *POOLED_TABLES
RESULTS = "families/A.json", "families/B.json"


def read_files(directory, names):
    return {name: Path(directory, name).read_bytes() for name in names}


@pytest.fixture(autouse=True)
def earlier_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    disable_subprocesses(monkeypatch)
    write_family_directory(Path("in/A"), ROWS)
    write_family_directory(Path("in/B"), ROWS[:-1])
    assert sw.run_batch("in", "out").solved == 2
    return read_files("out", TABLES)


@pytest.mark.parametrize("cause", ["typo", "moved inputs", "cancelled"])
def test_a_rerun_that_solves_no_family_preserves_all_outputs(cause, earlier_tables):
    expected = read_files("out", [*RESULTS, *POOLED_TABLES])
    options, job = sw.ReadOptions(outgroup=("hmuan",)) if cause == "typo" else sw.ReadOptions(), sw.Job()
    if cause == "moved inputs":
        for name in "A", "B":
            Path("in", name, "exons.tsv").rename(f"{name}.tsv")
    if cause == "cancelled":
        job.cancel()
    for _ in range(2):
        report = sw.run_batch("in", "out", options=options, job=job)
        assert (report.solved, report.earlier_results, report.earlier_tables) == (0, 2, POOLED_TABLES)
    assert read_files("out", expected) == expected
    assert read_files("out/earlier-1", TABLES) == earlier_tables and not Path("out/earlier-2").exists()
    assert [(row["json"], row["earlier_json"]) for row in read_tsv("out/summary.tsv")] == [("", f) for f in RESULTS]
    with pytest.raises(sw.InputError, match=r"an earlier run is in families/A\.json"):
        sw.read_run("out").result("A")
    if cause != "moved inputs":
        assert sw.run_batch("in", "out").reused == 2
        assert read_files("out", TABLES) == earlier_tables


@pytest.mark.parametrize("cause", ["fewer families", "one fails", "interrupted"])
def test_a_partial_rerun_archives_the_tables(cause, earlier_tables):
    expected = read_files("out", RESULTS[1:])
    if cause == "one fails":
        Path("in/B/tree.nwk").write_text("(")
    job = sw.Job(lambda progress: cause == "interrupted" and progress.fraction_complete and job.cancel())
    report = sw.run_batch("in/A" if cause == "fewer families" else "in", "out", sw.Settings(birth=4), jobs=1, job=job)
    assert (report.solved, report.earlier_results, report.archive_directory) == (1, 1, Path("out/earlier-1"))
    assert read_files("out", expected) == expected and read_files("out/earlier-1", TABLES) == earlier_tables
    assert {row["family"] for row in read_tsv("out/transcripts.tsv")} == {"A"}


def test_a_rerun_that_raises_keeps_the_tables(earlier_tables):
    def raise_error(progress):
        if progress.fraction_complete:
            raise RuntimeError

    with pytest.raises(RuntimeError):
        sw.run_batch("in", "out", job=sw.Job(raise_error))
    assert read_files("out", TABLES) == earlier_tables
    assert "an earlier run" in Path("out/rerun_unfinished.txt").read_text()
    assert sw.run_batch("in", "out").reused == 2 and not Path("out/rerun_unfinished.txt").exists()


def test_a_complete_rerun_archives_nothing():
    write_family_directory(Path("in/C"), ROWS)
    report = sw.run_batch("in", "out", sw.Settings(birth=4))
    assert (report.solved, report.earlier_results, report.archive_directory) == (3, 0, None)


def test_totals_that_are_no_longer_written_are_archived(earlier_tables):
    write_family_directory(Path("in/B"), [("p", "t", "a"), ("q", "t", "a")], "(p,q);")
    assert sw.run_batch("in", "out").on_shared_tree is None
    assert read_files("out/earlier-1", TABLES) == earlier_tables and not Path("out/branches.tsv").exists()


def test_user_files_and_edits_are_kept():
    untouched = "notes.txt", "families/A.svg", "families/A.tsv", "earlier-1"
    overwritten = "summary.tsv", "families/C.json"
    for name in *untouched, *overwritten:
        Path("out", name).write_text("mine")
    write_family_directory(Path("in/C"), ROWS)
    assert sw.run_batch("in", "out").archive_directory == Path("out/earlier-2")
    assert set((read_files("out", untouched) | read_files("out/earlier-2", overwritten)).values()) == {b"mine"}


def test_result_of_another_family_with_the_same_name_is_archived(earlier_tables):
    expected = read_files("out", RESULTS[:1]) | earlier_tables
    shutil.copytree("in/B", "other/A")
    sw.run_batch(["other/A", "in/B"], "out")
    assert read_files("out/earlier-1", expected) == expected


def test_outputs_in_the_input_directory_are_not_families():
    Path("species.nwk").write_text(SPECIES)
    sw.run_batch("in", "in")
    sw.run_batch("in/A", "in")
    assert sw.run_batch("in", "in", shared_tree="species.nwk").families == 2


def test_unreadable_output_directory_raises_a_permission_message(monkeypatch):
    stat = os.stat

    def deny_output_files(path, **options):
        if Path(path).parent.name == "out":
            raise PermissionError(errno.EACCES, "Permission denied")
        return stat(path, **options)

    monkeypatch.setattr(os, "stat", deny_output_files)
    for operation in partial(sw.read_run, "out"), partial(sw.run_batch, "in", "out"):
        with pytest.raises(sw.InputError, match="Permission denied"):
            operation()
