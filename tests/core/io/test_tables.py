import csv
import datetime
import gzip
import random

import pytest
from exon_tables import (
    FORMATS,
    ROWS,
    SHAPES,
    TREE,
    format_table,
    get_transcript_labels,
    make_punctuated_family,
    make_table_cells,
    serialise_table,
    serialise_workbook,
    write_and_read_family,
    write_inputs,
)

from splicewood import Columns, InputError, family_from, read_family
from splicewood.errors import ColumnsError, SheetChoiceError
from splicewood.io import limits

EXPECTED_FAMILY = family_from(TREE, ROWS)


def test_family_matches_input_rows():
    assert get_transcript_labels(EXPECTED_FAMILY) == {(gene, name): labels for gene, name, labels in ROWS}
    assert len(EXPECTED_FAMILY.transcripts) == len(ROWS) - 1  # two rat transcripts are identical


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("file_format", FORMATS)
def test_table_round_trip(tmp_path, shape, file_format):
    for seed in range(25):
        tree, rows, exons = make_punctuated_family(seed)
        expected = family_from(tree, rows)
        assert get_transcript_labels(expected).keys() == {(gene, name) for gene, name, _ in rows}
        random.Random(seed).shuffle(rows)
        assert (
            write_and_read_family(
                tmp_path, serialise_table(make_table_cells(shape, rows, exons), file_format), tree, absent="0"
            )
            == expected
        ), seed


def add_row_numbers(table, heading):
    return [[*heading, *table[0]], *([str(number), *row] for number, row in enumerate(table[1:], 1))]


EXPORT_VARIANTS = {
    "CRLF": lambda table: format_table(table).replace("\n", "\r\n"),
    "CR": lambda table: format_table(table).replace("\n", "\r"),
    "UTF-8 with a BOM": lambda table: format_table(table, ",").encode("utf-8-sig"),
    "UTF-16": lambda table: format_table(table).encode("utf-16"),
    "Windows-1252": lambda table: format_table(table, ";").encode("cp1252"),
    "decomposed accents": lambda table: format_table(table).replace("é", "e\u0301"),
    "all quoted": lambda table: format_table(table, ",", quoting=csv.QUOTE_ALL),
    "spaces around cells": lambda table: format_table([[f" {cell}\xa0" for cell in row] for row in table], ","),
    "space delimiter": lambda table: "\n".join("  ".join(row) for row in table),
    "Markdown": lambda table: "\n".join(
        "| " + " | ".join(row) + " |" for row in [table[0], ["---"] * len(table[0]), *table[1:]]
    ),
    "titles": lambda table: "Table 1: gene, transcript and exons; 2024\n[draft]\n\n" + format_table(table),
    "a title in brackets": lambda table: "(draft)\n" + format_table(table),
    "Excel's sep line": lambda table: "sep=;\n" + format_table(table, ";"),
    "grouped headings": lambda table: [["Gene", "Transcript", "Exons"], *table],
    "blank rows": lambda table: [[], table[0], [""] * 3, *table[1:3], ["  "], *table[3:], [""] * 9],
    "comments": lambda table: (
        "# made by a script\n#" + format_table([*table[:2], ["# from Ensembl, 2024"], *table[2:]])
    ),
    "a repeated header": lambda table: [*table[:3], table[0], *table[3:]],
    "columns reversed": lambda table: [row[::-1] for row in table],
    "heading aliases": lambda table: [["Gene ID", "ISOFORM", *table[0][2:]], *table[1:]],
    "species": lambda table: [["species", "transcript_id", *table[0][2:]], *table[1:]],
    "species beside one gene": lambda table: [
        ["Gene", "Species", *table[0][1:]],
        *(["MAG", *row] for row in table[1:]),
    ],
    "a column of notes": lambda table: [[*table[0], "Notes"], *([*row, "checked, twice"] for row in table[1:])],
    "trailing separators": lambda table: [[*row, "", ""] for row in table],
    "pandas' index": lambda table: add_row_numbers(table, [""]),
    "R's row names": lambda table: format_table(add_row_numbers(table, []), " ", quoting=csv.QUOTE_ALL),
    "a second sheet": lambda table: serialise_workbook(
        {"Read me": [["Exons of MAG"]], "Data": [[], *(["", *row] for row in table)]}
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("variant", EXPORT_VARIANTS)
def test_export_variant_parses_to_equal_family(tmp_path, shape, variant):
    assert write_and_read_family(tmp_path, EXPORT_VARIANTS[variant](make_table_cells(shape))) == EXPECTED_FAMILY


@pytest.mark.parametrize(
    "join", [",".join, ", ".join, ";".join, " | ".join, repr, lambda labels: f"start/{'/'.join(labels)}/stop"]
)
def test_list_accepts_other_exon_separators(tmp_path, join):
    table = [["gene", "transcript", "exon"], *([gene, name, join(labels)] for gene, name, labels in ROWS)]
    assert write_and_read_family(tmp_path, table) == EXPECTED_FAMILY


@pytest.mark.parametrize("headings", [["exons"], ["Exon 1", "Exon 2", "Exon 3", "Exon 4"]])
def test_list_accepts_one_exon_per_cell(tmp_path, headings):
    table = [["gene", "transcript", *headings], *([gene, name, *labels] for gene, name, labels in ROWS)]
    assert write_and_read_family(tmp_path, format_table(table, ",")) == EXPECTED_FAMILY


def test_long_table_accepts_rank_variant_and_presence_columns(tmp_path):
    rows = [
        [gene, name, *label.partition("=")[::2], rank, "TRUE"]
        for gene, name, labels in ROWS
        for rank, label in enumerate(labels, 8)
    ]
    random.Random(0).shuffle(rows)
    header = ["gene", "transcript", "exon", "variant", "Exon rank in transcript", "present"]
    assert write_and_read_family(tmp_path, [header, ["human", "S", "e2", "", "", "FALSE"], *rows]) == EXPECTED_FAMILY


@pytest.mark.parametrize(
    ("present", "absent"), [("1", ""), ("1.0", "0.0"), ("1E+00", "0,00"), ("TRUE", "false"), ("X", ""), ("+", "-")]
)
def test_matrix_accepts_presence_markers(tmp_path, present, absent):
    table = [["gene", "transcript", "a", "b"], ["g", "1", present, absent], ["g", "2", present, present]]
    assert get_transcript_labels(write_and_read_family(tmp_path, table, "g;")) == {
        ("g", "1"): ["a"],
        ("g", "2"): ["a", "b"],
    }


def test_matrix_column_may_contain_only_variants(tmp_path):
    table = "gene,transcript,e1,e2,cassette\ng,t,1,x,long\ng,u,1,y,0\n"
    assert get_transcript_labels(write_and_read_family(tmp_path, table, "g;")) == {
        ("g", "t"): ["e1", "e2=x", "cassette=long"],
        ("g", "u"): ["e1", "e2=y"],
    }


def test_numeric_names_are_preserved_as_strings(tmp_path):
    table = [["gene", "transcript", "01", "1", "1.0"], ["01", "01", "1", "01", "0"], ["1", "1", "0", "1", "1"]]
    assert get_transcript_labels(write_and_read_family(tmp_path, table, "(01,1);")) == {
        ("01", "01"): ["01", "1=01"],
        ("1", "1"): ["1", "1.0"],
    }


def test_workbook_numbers_and_merged_cells_are_parsed(tmp_path):
    table = [["gene", "transcript", 1, 2.5], [], [], [7, 1, True, False]]

    def merge_gene_cells(sheet):
        sheet.merge_range("A2:A3", "g")
        sheet.write_row("B2", [1, 1, 0])
        sheet.write_row("B3", [2, 1, 1])

    family = write_and_read_family(tmp_path, serialise_workbook({"a": table}, merge_gene_cells), "(g,7);")
    assert get_transcript_labels(family) == {("g", "1"): ["1"], ("g", "2"): ["1", "2.5"], ("7", "1"): ["1"]}


LIST_HEADER, LONG_HEADER, MATRIX_HEADER = (
    "gene\ttranscript\texons\n",
    "gene\ttranscript\texon\n",
    "gene\ttranscript\te1\te2\n",
)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("", "exons.tsv: the file is empty"),
        (LIST_HEADER, "line 1: .*no transcripts"),
        (LIST_HEADER + "a\tt\te1 e2\nb\tt\t\n", "line 3: transcript 't' of gene 'b' has no exons"),
        (LIST_HEADER + "a\tt\te1 e2\nb\tt\tNA\n", "line 3: .*has no exons"),
        (MATRIX_HEADER + "a\tt\t1\t1\nb\tt\t0\t\n", "line 3: .*has no exons"),
        (LONG_HEADER + "a\tt\te1\na\tt\t\n", "line 3: .*has no exon"),
        (LIST_HEADER + "a\tt\te1 e2\n\na\tt\te1\n", "line 4: .*other exons on line 2: two transcripts need two names"),
        (MATRIX_HEADER + "a\tt\t1\t1\na\tt\t1\t0\n", "line 3: .*two transcripts need two names"),
        (LIST_HEADER + "a\tt\te1 e2 e1=long\n", "line 2: exon 'e1' is twice"),
        (LONG_HEADER + "a\tt\te1\na\tt\te2\na\tt\te1\n", "line 4: exon 'e1' is twice.*line 2"),
        ("gene,transcript,exon,rank\na,t,e1,1\na,t,e2,1\n", "line 3: rank '1' is twice"),
        ("gene,transcript,e1,e1\na,t,1,1\n", "line 1: exon 'e1' heads two columns"),
        (LONG_HEADER + "a\tt\te1\na\tt\t2-Jan\n", "line 3: exon '2-Jan' looks like a date"),
        ("gene;transcript;1;01.02.2024\na;t;1;1\n", "line 1: .*looks like a date"),
        (
            serialise_workbook({"a": [LONG_HEADER.split(), ["a", "t", datetime.date(2024, 1, 2)]]}),
            "line 2: .*looks like a date",
        ),
        (LONG_HEADER + "a\tt\t#NAME?\n", "line 2: .*spreadsheet's error"),
        (LIST_HEADER + "a\tt\te1 =long\n", "write exon=variant"),
        (LIST_HEADER + "a\tt\te1 e2\nb\tt\te1,e2\n", "line 3: 'e1,e2' looks like several exons"),
        (LIST_HEADER + "a\tt\te1-e2-e3\nb\tt\te1-e3\n", "line 2: .*looks like several exons"),
        (LIST_HEADER + "a\tt\te1 e2\te3\n", "line 2: 'e3' is in column 4, which has no heading"),
        (LIST_HEADER + "a\tt\te1 e2\nb t e1 e2\n", "line 3: this row has 1 cell"),
        (LIST_HEADER + 'a\tt\t"e1 e2\nb\tt\te1\n', "line 2: a quote"),
        (LIST_HEADER + "a\tt\te1\na\tt\te2\na\tt\te3\n", "head the column 'exon'"),
        (LIST_HEADER + "a\tt\te1 e2\nb\tt\tE1 e2\n", "line 3: exon 'E1' is nearly 'e1' of line 2"),
        (LONG_HEADER + "a\tt\te1\na\tt\te2\na\tT\te3\n", "line 4: transcript 'T' is nearly 't'"),
        (LIST_HEADER + "a\tt\tENSE00000000001 x\nb\tt\tENSMUSE00000000001 y\n", "no two genes share an exon"),
        (MATRIX_HEADER + "a\tt\t1\tNA\n", "line 2: what 'NA' means"),
        (MATRIX_HEADER + "a\tt\t1\t0.35\n", "line 2: what '0.35' means"),
        (MATRIX_HEADER + "a\tt\t0\n", "line 2: this row has 3 cells"),
        (MATRIX_HEADER + "a\tt\t1\t1\t1\n", "line 2: .*no heading"),
        ("gene,transcript,e1,organ\na,t,1,brain\n", "column 'organ' may not be an exon"),
        ("gene,transcript,parts\na,t,e1 e2\n", "column 'parts' may not be an exon"),
        ("gene,transcript,e1,reads1\na,t,1,10\na,u,1,22\nb,t,1,31\nb,u,1,40\n", "'reads1' may not be an exon"),
        ("gene,exons\na,e1\n", "no transcript column"),
        ("gene,transcript,exons,Exons\na,t,e1,e2\n", "two columns are headed"),
        ("species,gene,transcript,exons\na,x,t,e1\na,y,u,e1\n", "line 3: species 'a' has gene 'x' and also 'y'"),
        ("a\tt\te1 e2\nb\tt\te1 e3\n", "no row names the columns"),
        ("a t e1\na t e2\nb t e1\n", "no row names the columns"),
        ((LIST_HEADER + "a\tдлинный\te1\n").encode("cp1251"), "line 2, column 3: .*--encoding"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "not text"),
        (gzip.compress(LIST_HEADER.encode())[:-9], "gzip file is damaged"),
        (b"\xd0\xcf\x11\xe0old", "Save it as xlsx"),
        ("(a,b);", "this is a tree"),
        ('{"format": "splicewood.forests"}', "this is JSON"),
        (LIST_HEADER + "a\tt\te1 e2 # checked\n", "line 2: '#' is among the exons"),
        ("gene id transcript id exons\na t e1 e2 e3 e4\n", "line 2: .*no heading"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "bytes",
)
def test_invalid_table_raises_input_error(tmp_path, table, message):
    with pytest.raises(InputError, match=message):
        write_and_read_family(tmp_path, table, "(a,b);")


def test_swapped_arguments_are_reported(tmp_path):
    tree, table = write_inputs(tmp_path, make_table_cells("list"))
    with pytest.raises(InputError, match="swapped"):
        read_family(table, tree)
    with pytest.raises(InputError, match="swapped"):
        read_family(tmp_path, tree)
    assert read_family(tmp_path, table) == EXPECTED_FAMILY


def test_options_resolve_ambiguous_input(tmp_path):
    headerless_rows = [row[::-1] for row in make_table_cells("list")[1:]]
    with pytest.raises(ColumnsError):
        write_and_read_family(tmp_path, headerless_rows)
    assert (
        write_and_read_family(tmp_path, headerless_rows, columns=Columns("list", 2, 1, (0,), header_line=0))
        == EXPECTED_FAMILY
    )

    workbook = serialise_workbook({"old": make_table_cells("list")[:2], "new": make_table_cells("long")})
    with pytest.raises(SheetChoiceError) as exception_info:
        write_and_read_family(tmp_path, workbook)
    assert exception_info.value.sheets == ("old", "new")
    assert write_and_read_family(tmp_path, workbook, sheet="new") == EXPECTED_FAMILY

    table = (LIST_HEADER + "a\tдлинный\te1 e2\nb\tt\tE1 e2\n").encode("cp1251")
    family = write_and_read_family(tmp_path, table, "(a,b);", encoding="cp1251", near_matches="ignore")
    assert get_transcript_labels(family) == {("a", "длинный"): ["e1", "e2"], ("b", "t"): ["E1", "e2"]}


@pytest.mark.parametrize(
    ("transcripts", "order"),
    [
        (["z y", "y b", "b a"], "z y b a"),
        (["e1 e10 e20", "e1 e9 e20"], "e1 e9 e10 e20"),
        (["a c b d", "a c b", "c b d", "a b c d"], "a c b d"),
    ],
)
def test_exon_order_follows_majority_of_transcripts(transcripts, order):
    rows = [("g", f"t{number}", exons) for number, exons in enumerate(transcripts)]
    assert family_from("g;", rows).exons == family_from("g;", rows[::-1]).exons == tuple(order.split())
    assert bool(family_from("g;", rows).notes) == ("a b c d" in transcripts)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "limit", ["BYTES", "TREE_NODES", "GENES", "TRANSCRIPTS", "EXONS", "EXON_USES", "GENES_BY_EXONS", "COLUMNS"]
)
def test_limits_are_enforced(tmp_path, monkeypatch, shape, limit):
    monkeypatch.setattr(limits, f"MAX_{limit}", 2)
    with pytest.raises(InputError, match=r"more than 2 .*the limit"):
        write_and_read_family(tmp_path, make_table_cells(shape))


def test_decompressed_size_is_limited(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="cells from A1"):
        write_and_read_family(
            tmp_path,
            serialise_workbook({"a": make_table_cells("list")}, lambda sheet: sheet.write("XFD1048576", "stray")),
        )
    monkeypatch.setattr(limits, "MAX_BYTES", 20_000)
    for compressed_data in (gzip.compress(b"\n" * 10**6), serialise_workbook({"a": [["x"]] * 1000})):
        assert len(compressed_data) < 20_000
        with pytest.raises(InputError, match="more than 20,000 bytes"):
            write_and_read_family(tmp_path, compressed_data)
