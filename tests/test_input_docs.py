"""Run the examples in the documentation of formats, outputs, the command line and the API."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

import splicewood as sw
from splicewood.app.cli import main
from splicewood.io import limits

DOCS_DIRECTORY = Path(__file__).parents[1] / "docs"


@pytest.fixture(autouse=True)
def isolate_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")


def read_page(name):
    return (DOCS_DIRECTORY / name).read_text(encoding="utf-8")


def test_documented_format_examples_parse_to_equal_families():
    for name, text in re.findall(r"`(\w+\.\w+)`[a-z ]*:\n\n```\w+\n(.*?)```", read_page("formats.md"), re.DOTALL):
        Path(name).write_text(text)
    trees, shapes = ("tree.nwk", "tree.nex"), ("list.tsv", "long.csv", "matrix.csv")
    [family] = {sw.read_family(tree, table) for tree in trees for table in shapes}
    assert (family.exons, len(family.transcripts), family.pruned_leaves) == (("e1", "e2", "e3"), 4, ("rat",))
    assert sw.read_family("tree.nwk", "family.transcripts").transcripts == sw.read_family("family.txt").transcripts
    assert sw.read_family("tree.nwk", "path_table.csv").exons == ("1_0", "2_0", "2_1", "3_0")


def test_documented_limits_equal_constants():
    documented_limits = re.findall(r"\| ([\d,]+) \|$", read_page("formats.md"), re.MULTILINE)
    assert sorted(documented_limits) == sorted(
        f"{value:,}" for name, value in vars(limits).items() if name.startswith("MAX_")
    )


@pytest.mark.parametrize("name", ["command-line.md", "outputs.md", "topology.md"])
def test_documented_commands_print_documented_output(name, capfd):
    examples = re.findall(r"^\$ (.*)\n((?:(?!\$|```).*\n)*)", read_page(name), re.MULTILINE)
    assert examples
    for command, expected in examples:
        program, *arguments = shlex.split(command)
        if program == "head":
            output = "".join(Path(arguments[1]).read_text().splitlines(keepends=True)[: -int(arguments[0])])
        else:
            assert main(arguments) == 0
            output = capfd.readouterr().out
        assert doctest.OutputChecker().check_output(expected, output, doctest.ELLIPSIS), output


@pytest.mark.parametrize("name", ["api.md", "outputs.md"])
def test_documented_python_examples_pass(name):
    failure_count, example_count = doctest.testfile(
        str(DOCS_DIRECTORY / name), module_relative=False, optionflags=doctest.ELLIPSIS
    )
    assert example_count and not failure_count
