"""Runs on a directory of genomes: their results, resumption, and the tables alone."""

import doctest
import re
import signal
import subprocess
import sys
import time
from itertools import combinations
from pathlib import Path

import pytest
from genome_directories import simulate_orthogroup, write_genome_directory
from genomes import read_outputs, read_tsv

import splicewood as sw
from splicewood.app.cli import main

SETTINGS = sw.OrthologSettings(max_work=0.02)


@pytest.mark.parametrize("transcriptomes", [(), ("dog",), ("human", "mouse", "dog")])
def test_groups_match_the_simulated_lineages(tmp_path, in_process, transcriptomes):
    families, lineage_maps = zip(*(simulate_orthogroup(number, exon_count=6) for number in range(1, 5)), strict=True)
    directory = write_genome_directory(tmp_path / "in", families, transcriptomes=transcriptomes)
    report = sw.run_genomes(directory, tmp_path / "out", SETTINGS)
    assert (report.solved, report.on_shared_tree, report.inputs.transcriptome_count) == (4, 4, len(transcriptomes))
    rows = {row["transcript"]: row for row in read_tsv(tmp_path / "out/isoforms.tsv")}
    assert all(name.lower().startswith(row["species"]) for name, row in rows.items())
    pairs = [(pair, lineages) for lineages in lineage_maps for pair in combinations(lineages, 2)]
    expected = {(a, b) for (a, b), lineages in pairs if lineages[a] == lineages[b]}
    actual = {(a, b) for (a, b), _ in pairs if rows[a]["group"] == rows[b]["group"]}
    assert len(actual & expected) >= max(0.9 * len(actual), 0.7 * len(expected))  # some lineages change their exons


def test_paralogs_need_no_gene_tree(tmp_path, in_process):
    genes, _ = simulate_orthogroup(2, exon_count=6, duplicated_species=("human", "mouse"))
    directory = write_genome_directory(tmp_path / "in", [genes])
    for name in "with-tree", "without-tree":
        assert sw.run_genomes(directory, tmp_path / name, SETTINGS).solved == 1
        for row in (rows := read_tsv(tmp_path / name / "pairs.tsv")):
            copies = {row["gene_a"][-1], row["gene_b"][-1]}
            if name == "with-tree" or "1" not in copies:  # only the species tree shows that dog is the outgroup
                assert (row["relation"] == "paralog") == (copies == {"a", "b"})
        assert {row["relation"] for row in rows} == {"ortholog", "paralog"}
        (directory / "species.nwk").unlink(missing_ok=True)


def test_small_or_faulty_orthogroups_cost_no_other(directory, tmp_path, in_process):
    rows = "one\tHUMAN00001\nexons.tsv\tHUMAN00002, HUMAN00003\n../=x\tHUMAN00004\tDOG00004\nbad\tHUMAN00004\nnone\tX\n"
    (directory / "Orthogroups.tsv").write_text("Orthogroup\thuman\tdog\n" + rows)
    (directory / "trees").mkdir()
    (directory / "trees/bad.nwk").write_text("((a,b);")
    sw.run_genomes(directory, tmp_path / "out", SETTINGS)
    sw.build_genome_exons(directory, tmp_path / "tables")
    for name in "out", "tables":
        *statuses, tree_error, member_error = (row["status"] for row in read_tsv(tmp_path / name / "summary.tsv"))
        assert statuses == ["ok"] * 3 and "bad.nwk" in tree_error and "'X' of human" in member_error
    assert sw.run_batch(tmp_path / "tables", tmp_path / "forests").families == 3


def test_equal_identifiers_get_their_species(directory, tmp_path, in_process):
    for path in directory / "mouse.gtf", directory / "Orthogroups.tsv":
        path.write_text(path.read_text().replace("MOUSE00001", "HUMAN00001"))
    sw.run_genomes(directory, tmp_path / "out", SETTINGS)
    genes = {row["gene"] for row in read_tsv(tmp_path / "out/isoforms.tsv") if row["family"] == "OG1"}
    assert genes == {"DOG00001", "human_HUMAN00001", "mouse_HUMAN00001"}


def test_rerun_reuses_results_unless_the_inputs_change(directory, tmp_path, in_process):
    def run(**keywords):
        return sw.run_genomes(directory, tmp_path / "out", SETTINGS, **keywords).reused

    assert [run(), run(), run(rules=sw.Rules(min_orf=31))] == [0, 4, 0]
    (directory / "species.nwk").write_text("((human:1,dog:1):1,mouse:2);")
    assert run(rules=sw.Rules(min_orf=31)) == 0


@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGKILL")
def test_killed_run_resumes_and_dask_agrees(tmp_path):
    distributed = pytest.importorskip("distributed", reason="the cluster extra is not installed")
    families = [simulate_orthogroup(number, exon_count=6)[0] for number in range(24)]
    directory, out = write_genome_directory(tmp_path / "in", families), tmp_path / "killed"
    command = [sys.executable, "-m", "splicewood", "orthologs", directory, "-o", out, "-j", "1", "--max-work", "0.02"]
    with subprocess.Popen(command) as process:
        while process.poll() is None and len(list(out.glob("families/*.json"))) < 8:
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert 0 < sw.run_genomes(directory, out, SETTINGS, jobs=2).reused < 24
    sw.run_genomes(directory, tmp_path / "whole", SETTINGS, jobs=1)
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    loopback |= {"worker_dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    size = {"n_workers": 1, "threads_per_worker": 2, "processes": False}
    with distributed.LocalCluster(**size, **loopback, local_directory=str(tmp_path)) as cluster:
        sw.run_genomes(directory, tmp_path / "dask", SETTINGS, scheduler=cluster.scheduler_address)
    assert read_outputs(out) == read_outputs(tmp_path / "whole") == read_outputs(tmp_path / "dask")


def test_tables_alone_are_families_of_a_batch(directory, tmp_path, in_process):
    out = tmp_path / "tables"
    assert [row.folder for row in sw.build_genome_exons(directory, out).families] == ["OG1", "OG2", "OG3", "OG4"]
    sw.run_genomes(directory, tmp_path / "run", SETTINGS)
    assert sw.read_family(out / "OG2") == sw.read_ortholog_run(tmp_path / "run").read_result("OG2").family
    assert sw.run_batch(out, tmp_path / "forests").solved == 4
    (out / "OG3/exon_map.tsv").unlink()
    assert sw.build_genome_exons(directory, out).reused == 3 and (out / "OG3/exon_map.tsv").exists()
    (out / "OG1/tree.nwk").write_text("(edited,tree);")
    report = sw.build_genome_exons(directory, out, sw.Rules(utrs=True))
    assert [row.family for row in report.failures] == ["OG1"] and (out / "OG1/tree.nwk").read_text() == "(edited,tree);"


@pytest.mark.parametrize("command", [["orthologs", "--max-work", "0.02"], ["exons"]])
def test_commands_name_the_problems_even_when_quiet(directory, tmp_path, in_process, capsys, command):
    table, arguments = directory / "Orthogroups.tsv", [*command, str(directory), "-o", str(tmp_path / "out")]
    table.write_text(table.read_text().replace("DOG00002", "DOG404"))
    assert main([*arguments, "--quiet"]) == 0 and "DOG404" in capsys.readouterr().err
    table.write_text(table.read_text() + "EMPTY\n")
    assert main(arguments) == 1
    stdout = capsys.readouterr().out
    assert "4 of 5" in stdout and "3 genomes" in stdout and "EMPTY: the orthogroup is empty" in stdout
    assert [row["family"] for row in read_tsv(tmp_path / "out/problems.tsv")] == ["OG2", "EMPTY"]


def test_misplaced_options_are_refused(directory, capsys):
    assert main(["orthologs", str(directory)]) == 2 and "requires -o OUT" in capsys.readouterr().err
    assert main(["orthologs", "--example", "MAG", "--utrs"]) == 2 and "filters apply" in capsys.readouterr().err
    assert main(["exons", str(directory), "-o", str(directory)]) == 2 and "must differ" in capsys.readouterr().err
    assert main(["batch", str(directory), "-o", str(directory / "out")]) == 2
    assert "directory of genomes" in capsys.readouterr().err


def test_documented_command_matches_its_output(tmp_path, in_process, capsys, monkeypatch):
    text = (Path(__file__).parents[3] / "docs/genomes.md").read_text("utf-8")
    [(command, expected)] = re.findall(r"(?m)^\$ splicewood (.*)\n((?:(?!```).*\n)*)", text)
    monkeypatch.chdir(tmp_path)
    assert main([*command.split(), "--max-work", "0.02"]) == 0
    assert doctest.OutputChecker().check_output(expected, capsys.readouterr().out, doctest.ELLIPSIS)
