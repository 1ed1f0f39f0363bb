import json
import os
import shutil
import time
from pathlib import Path

import pytest
from annotation_files import write_ensembl, write_gene_list
from simulated_genomes import simulate_genomes

from splicewood import InputError, Rules, build_exons, read_family, write_exons
from splicewood.app.cli import main
from splicewood.exons.legacy_output import LEGACY_FILES
from splicewood.exons.output import FILES
from splicewood.io.family_documents import family_from_dict, family_to_dict
from splicewood.layout.picking import search_omissions

GENES, TREE = simulate_genomes(2, genes=3, exons=4)
LEGACY_SAMPLE = Path(__file__).with_name("samples") / "output-1"  # version 0.1.0's output for GENES


@pytest.fixture
def annotations(tmp_path):
    return write_gene_list(tmp_path / "in", GENES, TREE)


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def copy_legacy_sample(directory, names=LEGACY_FILES):
    shutil.copytree(LEGACY_SAMPLE, directory)
    start_time = time.time() - 1
    for index, name in enumerate(names):
        os.utime(directory / name, (start_time + index / 100,) * 2)
    return directory


@pytest.mark.parametrize("name", FILES)
def test_an_edited_file_is_refused_before_the_build(annotations, tmp_path, name, monkeypatch, capsys):
    built, output = build_exons(annotations), tmp_path / "out"
    write_exons(built, output)
    (output / name).write_text((output / name).read_text() + "\n")
    expected = read_files(output)
    monkeypatch.setattr("splicewood.app.cli.exons.build_exons", lambda *_: pytest.fail("the build started"))
    assert main(["exons", str(annotations), "-o", str(output)]) == 2
    assert f"{name} has changed" in capsys.readouterr().err
    with pytest.raises(InputError, match="has changed"):
        write_exons(built, output)
    assert read_files(output) == expected
    (output / name).unlink()
    write_exons(built, output)
    assert read_family(output) == built.family


@pytest.mark.parametrize("write_order", [LEGACY_FILES, LEGACY_FILES[::-1]])
def test_unedited_legacy_output_is_replaced(annotations, tmp_path, write_order):
    output, built = copy_legacy_sample(tmp_path / "out", write_order), build_exons(annotations, rules=Rules(utrs=True))
    write_exons(built, output)
    assert read_family(output) == built.family != read_family(LEGACY_SAMPLE)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("exons.tsv", "e1 ", ""),
        ("tree.nwk", ";", ":7;"),
        ("tree.nwk", "g1", "mouse"),
        ("exon_lengths.tsv", "e1\t", "e1\t1"),
        ("left_out.tsv", "\n", "\nchecked\n"),
    ],
)
def test_edited_legacy_output_is_refused(annotations, tmp_path, name, old, new):
    output = copy_legacy_sample(tmp_path / "out")
    (output / name).write_text((output / name).read_text().replace(old, new, 1))
    expected = read_files(output)
    with pytest.raises(InputError, match=f"{name} has changed"):
        write_exons(build_exons(annotations), output)
    assert read_files(output) == expected


def test_a_lost_gene_is_reported_until_it_is_added_back(tmp_path, capsys):
    support_levels = dict.fromkeys(GENES[1].exons, 5)
    annotations, output = write_ensembl(tmp_path / "in", GENES, TREE, support_levels), tmp_path / "out"
    assert main(["exons", str(annotations), "-o", str(output), "--max-tsl", "3"]) == 0
    assert "1 gene with no transcript left: g1 (" in capsys.readouterr().out
    assert main(["infer", str(output)]) == 0
    assert "1 gene with no transcript left: g1 (" in capsys.readouterr().out
    assert main(["infer", str(output), "--json", "-"]) == 0
    document = json.loads(capsys.readouterr().out)
    assert main(["batch", str(output), "-o", str(tmp_path / "batch"), "-q"]) == 0
    results = [json.loads(path.read_text()) for path in (tmp_path / "batch").rglob("*.json")]
    assert document["lost_genes"] in [result.get("lost_genes") for result in results]
    [lost_gene] = document["lost_genes"]
    assert lost_gene["gene"] == "g1"
    assert {row["transcript"] for row in document["left_out"]} == set(support_levels)
    family = family_from_dict(family_to_dict(read_family(output)))
    assert len(search_omissions(family, lost_gene["species"])) == 1 + len(support_levels)

    (output / "tree.nwk").write_text("((g0,g1),g2);")
    with (output / "exons.tsv").open("a") as table:
        table.write("g1\tg1t0\te1\n")
    family = read_family(output)
    assert not family.lost_genes
    assert {entry.transcript for entry in family.left_out} == set(support_levels) - {"g1t0"}


def test_an_unrelated_left_out_file_is_noted_and_ignored(tmp_path):
    output = copy_legacy_sample(tmp_path / "out")
    (output / "left_out.tsv").write_text("my\nnotes\n")
    assert "left_out.tsv was not used" in read_family(output).notes[-1]
