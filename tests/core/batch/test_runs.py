"""Inputs, failures, resuming and pooling."""

import gzip
import json
import shutil
from collections import Counter
from pathlib import Path

import jsonschema
import pytest
import xlsxwriter
from genomes import SPECIES, disable_subprocesses, read_outputs, read_tsv, write_family_directory, write_genome
from shared_data import SHARED_DATA_DIRECTORY, requires_shared_data

import splicewood as sw
from splicewood import dollo
from splicewood.batch import family_table
from splicewood.batch.discovery import FamilyEntry
from splicewood.batch.family_input import load_family_input
from splicewood.batch.journal import open_journal
from splicewood.batch.task import BatchConfig, solve_families
from splicewood.schemas import build_schemas

TEST_DIRECTORY = Path(__file__).parent
# `old` is in every species; `new` is born in mammals, and `long` in humans.
A = [(gene, "old", "a b c") for gene in ("fish", "bird", "mouse", "human")]
A += [("mouse", "new", "a c"), ("human", "new", "a c"), ("human", "long", "a b c d")]
# No fish and no mouse.
B = [("bird", "x", "a b"), ("human", "x", "a b"), ("human", "é", "b")]
ROWS = [("family", "gene", "transcript", "exons"), *(("A", *row) for row in A), *(("B", *row) for row in B)]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    disable_subprocesses(monkeypatch)
    Path("species.nwk").write_text(SPECIES)
    write_family_directory(Path("in/A"), A)
    write_family_directory(Path("in/B"), B)


def format_rows(rows, separator="\t", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def read_statuses(output_directory="out"):
    return {row["family"]: row["status"] for row in read_tsv(f"{output_directory}/summary.tsv")}


def read_pooled_tables(output_directory):
    return [
        Path(output_directory, name).read_text("utf-8")
        for name in ("branches.tsv", "transcripts.tsv", "exon_matrix.tsv")
    ]


def test_pooled_tables_match_a_worked_example():
    report = sw.run_batch("in", "out")
    assert (report.solved, report.on_shared_tree) == (2, 2)
    fields = "families", "births", "births_at_family_root"
    assert {row["branch"]: [int(row[field]) for field in fields] for row in read_tsv("out/branches.tsv")} == {
        "root": [1, 1, 1],
        "amniote": [2, 1, 1],
        "mammal": [1, 1, 0],
        "human": [2, 2, 0],
        "mouse": [1, 0, 0],
        "bird": [2, 0, 0],
        "fish": [1, 0, 0],
    }
    human = [row for row in read_tsv("out/transcripts.tsv") if row["gene"] == "human"]
    assert {row["transcript"]: (row["born_in"], row["min_age"]) for row in human} == {
        "old": ("root", "4"),
        "new": ("mammal", "1"),
        "long": ("human", "0"),
        "x": ("amniote", "3"),
        "é": ("human", "0"),
    }
    exons = {row.pop("exon"): row for row in read_tsv("out/exon_matrix.tsv")}
    assert exons["A:b"] == {"fish": "2", "bird": "2", "mouse": "1", "human": "1"}
    assert exons["B:a"] == {"fish": "?", "bird": "2", "mouse": "?", "human": "1"}
    assert dollo.read_dataset("out/shared_tree.nwk", "out/exon_matrix.tsv").matrix.counts.sum() == len(exons) == 6


@pytest.mark.parametrize("settings", [sw.Settings(), sw.Settings(2, 1, 1, link=False), sw.Settings(model="extended")])
def test_totals_equal_the_sum_of_family_events(settings):
    tree = write_genome(Path("genome"), 8 if settings.model == "basic" else 3)
    sw.run_batch("genome", "out", settings)
    run, first_forest_counts, mean_counts, min_ages = sw.read_run("out"), Counter(), Counter(), {}
    for row in run.families:
        result = sw.infer(sw.read_family(row.source), run.settings)
        assert sw.result_to_dict(result) | {"seconds": None} == read_outputs(Path("out"))[row.json]
        for solution in range(len(result.solutions)):
            for event in sw.event_rows(result, solution):
                if event.event != "birth" or event.source is None:
                    first_forest_counts[event.gene, event.event] += solution == 0
                    mean_counts[event.gene, event.event] += 1 / len(result.solutions)
            for leaf in sw.ortholog_rows(result, solution):
                gene, age = leaf.gene_index, 0
                while tree.names[gene] != leaf.born_in:
                    gene, age = tree.parents[gene], age + tree.lengths[gene]
                key = row.family, leaf.gene, leaf.transcript
                min_ages[key] = min(age, min_ages.get(key, age))
    assert settings.model == "extended" or max(row.solutions for row in run.families) > 1
    for event in "birth", "death", "change":
        assert [getattr(row, f"{event}s") for row in run.branches] == [
            first_forest_counts[name, event] for name in tree.names
        ]
        assert sum(getattr(row, f"{event}s") for row in run.families) == sum(
            first_forest_counts[name, event] for name in tree.names
        )
        means = [getattr(row, f"mean_{event}s") for row in run.branches]
        assert means == pytest.approx([mean_counts[name, event] for name in tree.names], abs=1e-5)
    ages = {
        (r["family"], r["gene"], r["transcript"]): float(r["min_age_in_ties"]) for r in read_tsv("out/transcripts.tsv")
    }
    assert ages == pytest.approx(min_ages)


@pytest.mark.parametrize(
    "newick", ["((fish:1,bird:1):1,(mouse:1,human:1):1);", "[&R](fish:2,bird:2,(mouse:1,human:1):1);"]
)
def test_a_family_with_another_topology_is_solved_but_not_pooled(newick):
    write_family_directory(Path("in/C"), A, newick)
    sw.run_batch("in", "out", shared_tree="species.nwk")
    assert [row["on_shared_tree"] for row in read_tsv("out/summary.tsv")] == ["yes", "yes", "no"]
    assert sum(int(row["births"]) for row in read_tsv("out/branches.tsv")) == 5
    ages = {(row["min_age"], row["dated_on"]) for row in read_tsv("out/transcripts.tsv") if row["family"] == "C"}
    assert ("2", "own tree") in ages


def test_a_forced_link_is_marked_and_excluded_from_ages():
    rows = [("fish", "f1", "e1 e2 e3 e8"), ("fish", "f2", "e1 e9 e10 e11 e12 e8")]
    for gene in "human", "mouse":
        rows += [(gene, f"{gene[0]}1", "e1 e4 e6 e8"), (gene, f"{gene[0]}2", "e1 e5 e7 e9 e10 e13 e8")]
    write_family_directory(Path("forced"), rows, "(fish:430,(mouse:87,human:87)mammal:343)root;")
    assert sw.run_batch("forced", "out").with_forced_links == 1
    columns = "forced_link", "born_in", "min_age", "min_age_in_ties"
    actual = {row["transcript"]: [row[column] for column in columns] for row in read_tsv("out/transcripts.tsv")}
    assert actual["h1"] == ["yes", "mammal", "87", "87"] and actual["h2"] == ["no", "mammal", "87", "87"]
    assert actual["f1"] == ["yes", "fish", "0", "0"]


def test_support_is_written_only_if_known():
    sw.run_batch("in", "exact")
    sw.run_batch("in", "stopped", sw.Settings(time_limit=1e-9))
    assert {row["support"] for row in read_tsv("exact/transcripts.tsv")} == {"1"}
    assert {row["support"] for row in read_tsv("stopped/transcripts.tsv")} == {""}


def test_formula_like_names_are_escaped_and_readable():
    for family in "+KTS", "#1":
        write_family_directory(Path("odd", family), [("=x", "@t", "a"), ("@x", "@t", "a b")], "('=x':1,'@x':1);")
    sw.run_batch("odd", "out")
    assert set(read_tsv("out/exon_matrix.tsv")[0]) == {"exon", "'=x", "'@x"}
    assert {row["transcript"] for row in read_tsv("out/transcripts.tsv")} == {"'@t"}
    assert dollo.read_dataset("out/shared_tree.nwk", "out/exon_matrix.tsv").matrix.counts.sum() == 4


def test_no_branch_table_without_a_shared_tree():
    write_family_directory(Path("in/B"), [("p", "t", "a"), ("q", "t", "a")], "(p,q);")
    assert sw.run_batch("in", "out").on_shared_tree is None
    assert not Path("out/branches.tsv").exists() and read_tsv("out/transcripts.tsv")[-1]["min_age"] == ""


def build_workbook(rows):
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        for line, row in enumerate(rows):
            sheet.write_row(line, 0, row)
    return Path("t.xlsx").read_bytes()


TABLES = {
    "plain": lambda: format_rows(ROWS).encode(),
    "interleaved": lambda: format_rows([ROWS[0], *ROWS[1::2], *ROWS[2::2]]).encode(),
    "excel": lambda: ("My genome\r\n\r\n" + format_rows(ROWS, ";", "\r\n").replace("family", "Family ID")).encode(
        "cp1252"
    ),
    "joined": lambda: format_rows([*ROWS[:8], ("# B",), ROWS[0], *ROWS[8:]], ",").encode("utf-8-sig") + b"\n" * 99,
    "last column": lambda: format_rows((*row[1:], row[0]) for row in ROWS).rstrip().encode(),
    "utf-16": lambda: format_rows(ROWS).encode("utf-16"),
    "gzip": lambda: gzip.compress(format_rows(ROWS).encode()),
    "xlsx": lambda: build_workbook(ROWS),
    "long": lambda: format_rows(
        [(*ROWS[0][:3], "exon"), *((*row[:3], exon) for row in ROWS[1:] for exon in row[3].split())]
    ).encode(),
    "matrix": lambda: format_rows(
        [(*ROWS[0][:3], *"abcd"), *((*row[:3], *(str(int(exon in row[3])) for exon in "abcd")) for row in ROWS[1:])]
    ).encode(),
    "from R": lambda: format_rows([ROWS[0], *((str(line), *row) for line, row in enumerate(ROWS[1:], 1))]).encode(),
}


@pytest.mark.parametrize("kind", TABLES)
def test_multi_family_table_matches_directories(kind, monkeypatch):
    monkeypatch.setattr(family_table, "BLOCK_BYTES", 20)
    Path("all.txt").write_bytes(TABLES[kind]())
    sw.run_batch("in", "expected")
    assert sw.run_batch(["all.txt", "species.nwk"], "out").solved == 2
    assert read_pooled_tables("out") == read_pooled_tables("expected")


@pytest.mark.parametrize(
    "manifest",
    [
        "../in/A\n\n# a remark\n../in/B\n",
        "folder\n../in/A\n../in/B\n",
        "Name,Path\nA,../in/A\nB,../in/B/\n",
        "family\ttree\ttable\nA\t../in/A/tree.nwk\t../in/A/exons.tsv\nB\t\t../in/B/exons.tsv\n",
        "tree;exons\n../species.nwk;../in/A/exons.tsv\n../species.nwk;../in/B/exons.tsv\n",
    ],
)
def test_manifest_matches_directories(manifest):
    Path("lists").mkdir()
    Path("lists/m.txt").write_text(manifest)
    sw.run_batch(["in/A", "in/B", "in/A/"], "expected")
    sw.run_batch("lists/m.txt", "out", shared_tree="species.nwk")
    assert read_pooled_tables("out") == read_pooled_tables("expected")


def test_multi_family_table_is_found_in_a_directory():
    Path("in/A/exons.tsv").write_text(format_rows(ROWS), "utf-8")
    assert sw.run_batch("in/A", "out").on_shared_tree == 2


def test_directory_without_a_tree_uses_the_shared_tree():
    Path("in/B/tree.nwk").unlink()
    sw.run_batch("in", "out")
    assert "has no tree.nwk" in read_statuses()["B"]
    assert sw.run_batch("in", "out", shared_tree="species.nwk").on_shared_tree == 2


def test_a_rename_applies_only_to_families_with_the_gene():
    write_family_directory(Path("in/B"), [("chicken", "x", "a b"), *B[1:]])
    assert sw.run_batch("in", "out", options=sw.ReadOptions(renames=(("chicken", "bird"),))).on_shared_tree == 2


@pytest.mark.parametrize(
    ("content", "inputs", "message"),
    [
        (format_rows(ROWS), ["t.tsv"], "needs their species tree"),
        (format_rows([*ROWS, ("", "bird", "y", "a")]), ["species.nwk", "t.tsv"], "line 12: this row names no family"),
        (format_rows(ROWS) + "B\tbird\ty\t\0\n", ["species.nwk", "t.tsv"], "line 12, column 10: this is not text"),
        (format_rows(ROWS[:1]), ["species.nwk", "t.tsv"], "no transcripts"),
        (
            format_rows(row[1:] for row in ROWS),
            ["species.nwk", "t.tsv"],
            "neither an exon table with a 'family' column",
        ),
        ("(a,b,c,d);", ["t.tsv", "in"], "unrooted"),
        ("(a,b);", ["t.tsv", "species.nwk", "in"], "one shared tree"),
        ("", ["species.nwk"], "there are no families"),
        ("", ["nowhere"], "cannot read it"),
    ],
)
def test_run_level_error_writes_no_output(content, inputs, message, monkeypatch):
    monkeypatch.setattr(family_table, "BLOCK_BYTES", 20)
    Path("t.tsv").write_text(content, "utf-8")
    with pytest.raises(sw.InputError, match=message):
        sw.run_batch(inputs, "out")
    assert not Path("out").exists()


def test_invalid_family_does_not_affect_others():
    Path("t.tsv").write_text(
        format_rows([*ROWS[:3], ("bad", "bird", "t", "a a"), *ROWS[3:], ("C", "yeti", "t", "a")]), "utf-8"
    )
    Path("in/empty").mkdir()
    report = sw.run_batch(["species.nwk", "t.tsv", "in/empty", "missing"], "out")
    actual = read_statuses()
    assert (report.solved, report.failed, actual["A"], actual["B"]) == (2, 4, "ok", "ok")
    assert "t.tsv, line 4: exon 'a' is twice" in actual["bad"] and "line 13" in actual["C"]
    assert "neither exons.tsv" in actual["empty"] and "No such file" in actual["missing"]


def test_misspelt_family_name_is_reported():
    misspelt_rows = [("a" if row[1] == "mouse" else row[0], *row[1:]) for row in ROWS]
    Path("t.tsv").write_text(format_rows([*misspelt_rows, *(("b", *row) for row in B)]), "utf-8")
    sw.run_batch(["species.nwk", "t.tsv"], "out")
    actual = read_statuses()
    assert "line 2: family 'A' is nearly 'a' of line 4" in actual["A"] and "is nearly 'A'" in actual["a"]
    assert actual["B"] == actual["b"] == "ok"
    assert sw.run_batch(["species.nwk", "t.tsv"], "out", options=sw.ReadOptions(near_matches="ignore")).solved == 4


def test_file_names_are_unique_and_within_the_output_directory():
    names = ["A", "A", "a", "A~2", "../up", "_._up", "=1+1", "nul", "x" * 300, "x" * 301, "Ω"]
    for family_index in range(len(names)):
        write_family_directory(
            Path(f"many/{family_index}"), [("human", str(index), f"e{index}") for index in range(family_index + 1)]
        )
    Path("m.tsv").write_text(
        format_rows([("family", "folder"), *((n, f"many/{i}") for i, n in enumerate(names))]), "utf-8"
    )
    sw.run_batch("m.tsv", "out")
    run = sw.read_run("out")
    assert [row.family for row in run.families] == ["A", "A~3", *names[2:]]
    assert [run.result(row.family).cost for row in run.families] == [5 * (n + 1) for n in range(len(names))]
    assert len({path.name.lower() for path in Path("out/families").iterdir()}) == len(names)
    assert "'=1+1" in read_statuses()


def test_only_missing_or_changed_results_are_recomputed():
    def count_reused(settings=sw.Settings()):  # noqa: B008
        return sw.run_batch("in", "in/out", settings).reused

    assert (count_reused(), count_reused(), count_reused(sw.Settings(5.0))) == (0, 2, 2)
    expected = read_outputs(Path("in/out"))
    Path("in/out/families/A.json").write_text("{")
    assert count_reused() == 1
    Path("in/out/families/B.json").unlink()
    assert count_reused() == 1 and read_outputs(Path("in/out")) == expected
    write_family_directory(Path("in/B"), B[:2])
    assert count_reused() == 1 and sw.read_run("in/out").result("B").cost == 5
    Path("in/A/tree.nwk").write_text(SPECIES.replace("4", "9"))
    assert (count_reused(), count_reused(sw.Settings(birth=4))) == (1, 0)
    Path("in/A/tree.nwk").write_text("(")
    assert count_reused(sw.Settings(birth=4)) == 1 and Path("in/out/families/A.json").exists()


def test_editing_a_table_recomputes_only_edited_families():
    Path("t.tsv").write_text(format_rows(ROWS), "utf-8")
    sw.run_batch(["species.nwk", "t.tsv"], "out")
    Path("t.tsv").write_text(format_rows([*ROWS[:9], ("A", "fish", "more", "a"), *ROWS[9:]]), "utf-8")
    assert sw.run_batch(["species.nwk", "t.tsv"], "out").reused == 1
    sw.run_batch(["species.nwk", "t.tsv"], "fresh")
    assert read_outputs(Path("out")) == read_outputs(Path("fresh"))


def test_a_cancelled_run_writes_partial_results():
    job = sw.Job(lambda progress: progress.fraction_complete and job.cancel())
    report = sw.run_batch("in", "out", jobs=1, job=job)
    assert (report.not_run, read_statuses()) == (1, {"A": "ok", "B": "not run: the batch was interrupted"})
    assert sw.run_batch("in", "out").reused == 1


def test_the_time_limit_is_for_each_family():
    report = sw.run_batch("in", "out", sw.Settings(time_limit=1e-9))
    assert report.solved == 2 and {row["stopped"] for row in read_tsv("out/summary.tsv")} == {"time limit"}


def test_user_files_are_not_overwritten():
    Path("summary.tsv").write_text("mine")
    with pytest.raises(sw.InputError, match="no batch run made it"):
        sw.run_batch("in", ".")
    sw.run_batch("in", "out")
    with pytest.raises(sw.InputError, match="is an input"):
        sw.run_batch("in", "out", shared_tree="out/shared_tree.nwk")
    with open_journal(Path("out"), []), pytest.raises(sw.InputError, match="another run"):
        sw.run_batch("in", "out")
    assert Path("summary.tsv").read_text() == "mine" and len(sw.read_run("out").families) == 2


def test_a_worker_needs_no_file_system():
    Path("in/B/exon_lengths.tsv").write_text("exon\tlength\na\t30\nb\t60\n")
    expected = sw.result_to_dict(sw.infer(sw.read_family("in/B")))
    config = BatchConfig(sw.Settings(), sw.ReadOptions())
    family_input = load_family_input(
        FamilyEntry("B", str(Path("in/B").absolute())), None, config.options, need_lengths=False
    )
    shutil.rmtree("in")
    [outcome] = solve_families(config, [family_input])
    assert json.loads(outcome.json) | {"seconds": None} == expected | {"seconds": None}
    with pytest.raises(sw.SplicewoodError, match="a worker has splicewood"):
        solve_families(config._replace(version="0.0.0-other"), [family_input])


def test_run_file_matches_its_schema_and_is_validated():
    published = json.loads((TEST_DIRECTORY.parents[2] / "resources/schemas/batch-1.schema.json").read_text())
    assert published == build_schemas()["batch-1.schema.json"]
    sw.run_batch(["in", "species.nwk", "missing"], "out")
    document = json.loads(Path("out/run.json").read_text())
    jsonschema.validate(document, published)
    frozen_run = sw.read_run(TEST_DIRECTORY / "run-version-1.json")
    assert frozen_run.branches == sw.read_run("out").branches and [row.cost for row in frozen_run.families] == [
        15,
        10,
        None,
    ]
    outside = [{"family": "A", "status": "ok", "json": "../A.json"}]
    for overrides, message in (
        ({"version": 2}, "newer"),
        ({"branches": []}, "damaged"),
        ({"families": outside}, "outside"),
    ):
        Path("out/run.json").write_text(json.dumps(document | overrides))
        with pytest.raises(sw.InputError, match=message):
            sw.read_run("out")


@requires_shared_data
def test_real_family_costs_match_infer():
    directories = [
        SHARED_DATA_DIRECTORY / "families/KIF1A",
        SHARED_DATA_DIRECTORY / "families/JNK",
        SHARED_DATA_DIRECTORY / "thoraxe/POLR3B",
    ]
    sw.run_batch(directories, "out")
    assert [row.cost for row in sw.read_run("out").families] == [sw.infer(sw.read_family(f)).cost for f in directories]
