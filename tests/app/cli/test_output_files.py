"""Outputs replace only files of their own kind, and streams are written as streams."""

import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import splicewood
from splicewood.app.cli import main, terminal
from splicewood.app.figure.export import export_figure
from splicewood.errors import InputError
from splicewood.exons.pipeline import build_exons
from splicewood.io import atomic, directories, output_kinds
from splicewood.io.table_files import write_table

TREE = "((a:1,b:1):1,c:1);\n"
TABLE = "gene\ttranscript\texons\na\tt1\te1 e2\nb\tt2\te1 e2\nc\tt3\te1\n"
INFER_COMMAND = "infer tree.nwk exons.tsv"
SWEEP_COMMAND = "sweep tree.nwk exons.tsv --birth 1,2 --death 1,2"
DOLLO_INPUTS = "tree.nwk matrix.tsv"
SAMPLING_OPTIONS = "--ess 100 --chains 2 --r-hat 1.1"
USER_FILES = [
    TREE,
    "((sp|P1|A:1,sp|P2|B:1)95:1,sp|P3|C:1);",
    TABLE,
    "id\ta\tb\tc\nx\t1\t0\t1\n",
    '{"format": "splicewood.project"}',
    '{"notes": 1}',
    "%PDF-1.5 a paper",
    "notes | more notes\n",
]


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tree.nwk").write_text(TREE)
    Path("rival.nwk").write_text("((a:1,c:1):1,b:1);\n")
    Path("exons.tsv").write_text(TABLE)
    Path("family").mkdir()
    Path("family/tree.nwk").write_text(TREE)
    Path("family/exons.tsv").write_text(TABLE)
    patterns = ["111", "111", "110", "001", "100", "010", "101", "011"] * 3
    Path("matrix.tsv").write_text("a\tb\tc\n" + "".join("\t".join(pattern) + "\n" for pattern in patterns))


@pytest.mark.parametrize(
    "command",
    [
        *(
            f"{INFER_COMMAND} {option}"
            for option in ("--json o.json", "--newick o.nwk", "--nhx o.nhx", "--events o.tsv")
        ),
        *(f"{INFER_COMMAND} --orthologs o.{suffix}" for suffix in ("tsv", "csv", "xlsx")),
        *(f"{INFER_COMMAND} --figure o.{suffix}" for suffix in ("svg", "pdf", "png")),
        *(f"{SWEEP_COMMAND} {option}" for option in ("--json o.json", "--cells o.tsv", "--groups o.xlsx")),
        *(f"{SWEEP_COMMAND} --figure o.{suffix}" for suffix in ("svg", "pdf")),
        "rank exons.tsv tree.nwk rival.nwk --json o.nwk",
        "signal tree.nwk exons.tsv --shuffles 3 --json o.json",
        "simulate -o simulated --json o.json",
        "batch family -o results -j 1 --json o.json",
        f"dollo loglik {DOLLO_INPUTS} --mu 1 --json o.json",
        f"dollo fit {DOLLO_INPUTS} --json o.json",
        f"dollo fit {DOLLO_INPUTS} --table o.tsv",
        f"dollo sample {DOLLO_INPUTS} {SAMPLING_OPTIONS} --log o.log",
        f"dollo families family {SAMPLING_OPTIONS} --json o.json",
        f"dollo compare matrix.tsv tree.nwk rival.nwk {SAMPLING_OPTIONS} --table o.tsv",
        f"dollo ancestors {DOLLO_INPUTS} --mu 1 --table o.tsv",
        f"dollo ancestors {DOLLO_INPUTS} --mu 1 --characters o.tsv",
        *(f"dollo simulate tree.nwk --mu 1 --characters 40 --hidden 0.2 -o o.{suffix}" for suffix in ("tsv", "xlsx")),
    ],
)
def test_an_output_replaces_only_its_own_kind(command, capsys, monkeypatch, qapp):
    arguments = command.split()
    path = Path(arguments[-1].replace(".log", ".2.log"))
    with monkeypatch.context() as patch:
        patch.setattr(terminal, "Job", None)  # starting the job would raise TypeError
        for content in USER_FILES:
            path.write_text(content)
            assert main(arguments) == 2
            assert "so it is not overwritten" in capsys.readouterr().err
            assert path.read_text() == content
    path.write_text("")
    assert main(arguments) == 0, capsys.readouterr().err
    assert path.stat().st_size
    assert main(arguments) == 0, capsys.readouterr().err


@pytest.mark.parametrize("name", ["5'UTR", 'a "b"', "x (y), z; [w]", "'\"'"])
@pytest.mark.parametrize("option", ["--newick", "--nhx"])
def test_trees_with_quoted_names_are_recognised(name, option):
    write_table("exons.tsv", ["gene", "transcript", "exons"], [[gene, name, "e1 e2"] for gene in "abc"])
    assert [main([*INFER_COMMAND.split(), option, "out.nwk"]) for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    "write",
    [
        splicewood.write_result,
        splicewood.write_orthologs,
        splicewood.write_events,
        splicewood.write_trees,
        export_figure,
    ],
)
def test_api_writers_replace_only_their_own_kind(write, qapp):
    result, path = splicewood.infer(splicewood.read_family("family")), Path("out.pdf")
    for content in USER_FILES:
        path.write_text(content)
        with pytest.raises(InputError, match="not overwritten"):
            write(result, path)
        assert path.read_text() == content
    path.unlink()
    write(result, path)
    write(result, path)


def test_a_users_workbook_is_not_replaced():
    write_table("book.xlsx", ["id", "a", "b"], [["x", 1, 0], ["y", 0, 1]])
    for kind in (output_kinds.ORTHOLOG_TABLE, output_kinds.SIMULATED_MATRIX):
        with pytest.raises(InputError, match="not overwritten"):
            atomic.check_output("book.xlsx", kind=kind)


def test_confirmation_applies_to_one_file_version():
    atomic.confirm_replacement("rival.nwk")
    atomic.write_text("rival.nwk", "replaced", kind=output_kinds.TRACE_LOG)
    assert Path("rival.nwk").read_text() == "replaced"
    with pytest.raises(InputError, match="not overwritten"):
        atomic.write_text("rival.nwk", "again", kind=output_kinds.TRACE_LOG)


@pytest.mark.parametrize(
    "redirection",
    ["/dev/stdout >>", "- >>", "link >>", "/dev/stderr 2>>", "/dev/fd/3 3>>", "/dev/stdout | cat >>"],
)
def test_a_redirected_stream_is_appended_to(redirection):
    assert main([*INFER_COMMAND.split(), "--orthologs", "expected.tsv"]) == 0
    Path("link").symlink_to("/dev/stdout")
    Path("all.tsv").write_text("earlier\n")
    command = f"{shlex.quote(sys.executable)} -m splicewood {INFER_COMMAND} --orthologs {redirection} all.tsv"
    subprocess.run(["sh", "-c", command], check=True, capture_output=True)
    assert Path("all.tsv").read_text() == "earlier\n" + Path("expected.tsv").read_text()


def test_a_fifo_is_written_and_kept():
    os.mkfifo("pipe")
    with ThreadPoolExecutor() as executor:
        content = executor.submit(Path("pipe").read_text)
        atomic.write_text("pipe", "text", kind=output_kinds.TRACE_LOG)
        assert content.result() == "text"
    assert Path("pipe").is_fifo()


@pytest.mark.parametrize(("mode", "inputs", "message"), [("r", [], "read-only"), ("a", ["tree.nwk"], "is an input")])
def test_a_descriptor_of_an_input_is_refused(mode, inputs, message):
    with Path("tree.nwk").open(mode) as file, pytest.raises(InputError, match=message):
        atomic.write_text(f"/dev/fd/{file.fileno()}", "text", inputs)
    assert Path("tree.nwk").read_text() == TREE


@pytest.mark.parametrize(
    "access",
    [
        lambda directory: atomic.check_output(directory / "out.tsv"),
        lambda directory: atomic.check_output(directory / "inner" / "out.tsv"),
        lambda directory: build_exons(directory),
        lambda directory: directories.find_table(directory),
        lambda directory: directories.find_tree_file(directory),
        lambda directory: directories.is_file(directory / "genome.fa"),
    ],
)
def test_unreadable_directory_reports_permission_error(access):
    user_id = os.geteuid()
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "inner").mkdir()
        Path(name).chmod(0)
        os.seteuid(user_id or 65534)  # permissions do not apply to root
        try:
            with pytest.raises(InputError, match="Permission denied"):
                access(Path(name))
        finally:
            os.seteuid(user_id)
