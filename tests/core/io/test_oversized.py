"""Oversized input is rejected with the exceeded limit. benchmarks/reading.py measures the full sizes."""

import gzip
import zipfile

import pytest
import xlsxwriter

import splicewood as sw
from splicewood.io import limits
from splicewood.io.files import InputFile
from splicewood.io.inputs import read_exons
from splicewood.io.json_files import read_json

TABLE = "gene\ttranscript\texons\na\tt\te1\n"


@pytest.fixture(autouse=True)
def reduce_limits(monkeypatch):
    for name in ("PADDING_BYTES", "LINE_BYTES"):
        monkeypatch.setattr(limits, f"MAX_{name}", 300_000)
    for name in ("SKIPPED_LINES", "COMMENTS", "NEXUS_COMMANDS", "TREES", "TREE_NODES", "TRANSCRIPTS", "EXONS"):
        monkeypatch.setattr(limits, f"MAX_{name}", 100)


@pytest.fixture
def write_gzip(tmp_path):
    def write_text(text):
        (tmp_path / "input.gz").write_bytes(gzip.compress(text.encode()))
        return tmp_path / "input.gz"

    return write_text


def read_genes(path):
    return list(read_exons(InputFile(path), sw.ReadOptions())[0].genes)


@pytest.mark.parametrize("unit", ["\t", "\n", "\r\n", " ", ",,;\n", "(", "[]", '"', "\xa0", "# note\n"])
def test_padding_is_rejected_during_decompression(write_gzip, unit):
    with pytest.raises(sw.InputError, match="300,000 bytes of only whitespace"):
        InputFile(write_gzip(TABLE + unit * 500_000))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE + "a" * 500_000, "bytes in a line"),
        (TABLE + "a\t" * 110_000, "line 3: more than 50,100 columns"),
        (TABLE + "\n" * 101, "100 blank or comment lines"),
        (TABLE + "\t\t\n# note\n" * 51, "100 blank or comment lines"),
        (TABLE + "gene\ttranscript\texons\n" * 101, "repeats of the header"),
        (TABLE + '"' + ("a" * 1000 + "\n") * 10_001, "line 3: more than 10,000,000 characters in a cell.*quote"),
        ("gene\ttranscript\texon\n" + "a\tt\te1\n" * 200 + "a\tt\t\n", "line 3: exon 'e1' is twice"),
    ],
    ids=["line", "columns", "blank", "comments", "headers", "cell", "rows"],
)
def test_oversized_table_reports_limit(write_gzip, text, message):
    with pytest.raises(sw.InputError, match=message):
        read_genes(write_gzip(text))


def test_padding_within_limits_is_skipped(write_gzip):
    assert read_genes(write_gzip(TABLE + ("\t" * 2000 + "\n") * 100)) == ["a"]
    assert len(sw.read_tree(write_gzip("(a,b)" + "[x]" * 100 + ";" * 1000)).leaves) == 2


def test_json_has_no_line_limit(write_gzip):
    assert read_json(write_gzip('{"a":"' + "0" * 500_000 + '"}')) == {"a": "0" * 500_000}


@pytest.mark.parametrize(
    ("prefix", "unit", "message"),
    [
        ("(", "(", "nodes in the tree"),
        ("(", "[", "brackets in a comment"),
        ("(", "[x]", "comments in a tree"),
        ("(", "[[x]]", "comments in a tree"),
        ("", "[x];", "trees in the file"),
        ("#NEXUS ", "a;", "NEXUS commands"),
        ("#NEXUS begin taxa; taxlabels ", "a ", "words in TAXLABELS"),
    ],
)
def test_oversized_tree_reports_limit(write_gzip, prefix, unit, message):
    with pytest.raises(sw.InputError, match=message):
        sw.read_tree(write_gzip(prefix + unit * 2000))


def write_workbook(path, extra_cell):
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        for index, line in enumerate(TABLE.splitlines()):
            sheet.write_row(index, 0, line.split())
        sheet.write(extra_cell, "x")
    return path


@pytest.mark.parametrize("cell", ["AU1048576", "XFD3000", "XFD1048576"])
def test_distant_cell_is_reported_by_reference(tmp_path, cell):
    with pytest.raises(sw.InputError, match=f"cells from A1 to {cell} .*stray"):
        read_genes(write_workbook(tmp_path / "a.xlsx", cell))


def test_excessive_workbook_compression_is_rejected(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", "D1")
    assert read_genes(path) == ["a"]
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", b"<row/>" * 2_000_000)
    with pytest.raises(sw.InputError, match="bytes unpacked for each byte stored"):
        read_genes(path)
