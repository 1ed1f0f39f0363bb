"""Names in written tables and trees are unchanged after parsing."""

import csv
from itertools import product

import ete3
import pytest

import splicewood as sw
from splicewood import dollo
from splicewood.app.cli import main
from splicewood.io import newick
from splicewood.io.family_documents import TABLE_HEADER, make_table_rows
from splicewood.io.files import InputFile
from splicewood.io.records import read_records
from splicewood.io.table_files import write_table
from splicewood.text import escape_cell, unescape_cell

NAMES = ["+KTS", "=x", "@x", "-x", "'+x", "''=x", "'x", "5'UTR", "3'UTR", "#1", "# x", "'#x", 'a"b', "a (b):c;", "a\\"]


def format_caterpillar(names):
    first_label, *other_labels = map(newick.quote_label, names)
    return "(" * len(other_labels) + f"{first_label}:1" + "".join(f",{name}:1):1" for name in other_labels) + ";"


@pytest.fixture
def tree_path(tmp_path):
    path = tmp_path / "input.nwk"
    path.write_text(format_caterpillar(NAMES))
    return path


def test_unescape_inverts_escape_and_no_escaped_cell_is_a_formula():
    for text in ("".join(characters) for length in range(5) for characters in product("'=+-@#\tx", repeat=length)):
        assert unescape_cell(escape_cell(text)) == text
        assert not escape_cell(text).startswith(tuple("=+-@#\t"))


@pytest.mark.parametrize("suffix", ["tsv", "csv"])
def test_exon_table_round_trip(tmp_path, tree_path, suffix):
    rows = [(name, name, "+a -b '@c") for name in NAMES]
    path = tmp_path / f"exons.{suffix}"
    write_table(path, TABLE_HEADER, rows)
    assert sorted(make_table_rows(sw.read_family(tree_path, path))) == sorted(rows)
    assert [row["gene"] for row in read_records(InputFile(path), {"gene": [], "exons": []}, {})] == NAMES
    cells = csv.reader(path.read_text().splitlines(), delimiter="," if suffix == "csv" else "\t")
    assert not any(cell.startswith(tuple("=+-@")) for row in cells for cell in row)


def test_workbook_cells_are_not_escaped(tmp_path):
    write_table(tmp_path / "a.xlsx", ["number", "gene"], enumerate(NAMES))
    assert [row["gene"] for row in read_records(InputFile(tmp_path / "a.xlsx"), {"gene": []}, {})] == NAMES


def test_simulate_round_trip(tmp_path, tree_path):
    assert main(["simulate", "--tree", str(tree_path), "-o", str(tmp_path / "out"), "--quiet"]) == 0
    assert {gene for gene, _, _ in make_table_rows(sw.read_family(tmp_path / "out"))} == set(NAMES)
    tree = ete3.Tree(str(tmp_path / "out/tree.nwk"), format=1, quoted_node_names=True)
    assert set(tree.get_leaf_names()) == set(NAMES)


def test_dollo_matrix_round_trip(tmp_path, tree_path):
    path = tmp_path / "matrix.tsv"
    options = ["--mu", "0.1", "--characters", "50", "-o", str(path), "--quiet"]
    assert main(["dollo", "simulate", str(tree_path), *options]) == 0
    assert sorted(dollo.read_dataset(tree_path, path).matrix.taxa) == sorted(NAMES)


def test_newick_round_trip():
    names = [*NAMES, "5'\"x", "[x]", "a,b"]
    tree = newick.parse_newick(format_caterpillar(names))
    assert [tree.names[leaf] for leaf in tree.list_leaves()] == names


def test_ete3_parses_quoted_names():
    assert ete3.Tree(format_caterpillar(NAMES), format=1, quoted_node_names=True).get_leaf_names() == NAMES
