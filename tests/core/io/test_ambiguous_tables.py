"""Tables and trees that were once misread: each gives the clean result, or an error that names the cause."""

import io
import zipfile

import pytest
import xlsxwriter
from exon_tables import write_and_read_family

from splicewood import InputError, ReadOptions, family_from, read_tree
from splicewood.io.files import InputFile
from splicewood.io.records import read_records

TREE = "(human,mouse);"
MATRIX = "gene,transcript,e1,e2,e3\nhuman,L,{0},{0},{0}\nhuman,S,{0},{1},{0}\nmouse,S,{0},{0},{1}\n"
LISTS = "gene\ttranscript\texons\nhuman\tL\t{}\nhuman\tS\t{}\nmouse\tS\t{}\n"
PHYLOXML = """<?xml version="1.0" encoding="UTF-8"?>{}
<phyloxml xmlns="http://www.phyloxml.org"><phylogeny rooted="true"><name>one</name><clade>
<clade branch_length="2"><taxonomy><scientific_name>fugu</scientific_name></taxonomy></clade>
<clade><branch_length>1</branch_length><events><duplications>1</duplications></events>
<clade branch_length="1"><name>{}</name><sequence><name>other</name></sequence></clade>
<clade branch_length="1"><name>mouse</name></clade></clade></clade></phylogeny></phyloxml>"""


def assert_plain_family(family, prefix="e"):
    rows = [("human", "L", "123"), ("human", "S", "13"), ("mouse", "S", "12")]
    expected = family_from(TREE, [(gene, name, [prefix + exon for exon in exons]) for gene, name, exons in rows])
    assert (family.exons, family.variants, family.transcripts) == (
        expected.exons,
        expected.variants,
        expected.transcripts,
    )


@pytest.mark.parametrize(
    "table",
    [
        MATRIX.format("P", "A"),
        MATRIX.format("WAHR", "FALSCH").replace(",", ";"),
        MATRIX.format("included", "skipped"),
        "gene,transcript,exon1,exon2,exon3\nhuman,L,e1,e2,e3\nhuman,S,e1,e3,NA\nmouse,S,e1,e2,NA\n",
        "gene,transcript,V1,V2,V3\nhuman,L,e1,e2,e3\nhuman,S,e1,e3,\nmouse,S,e1,e2,\n",
        LISTS.format("e1 e2 e3", "e1 e3 NA", "e1 e2 NA"),
        LISTS.format('c("e1", "e2", "e3")', 'c("e1", "e3")', r'"c(\"e1\", \"e2\")"'),
        LISTS.format("['e1' 'e2' 'e3']", "('e1', 'e3')", '["e1","e2"]'),
    ],
)
def test_notations_give_the_plain_family(tmp_path, table):
    assert_plain_family(write_and_read_family(tmp_path, table, TREE))


@pytest.mark.parametrize("lists", [("[1, 2, 3]", "[1 3]", "[np.int64(1), np.int64(2)]"), ("1:3", "c(1, 3)", "1:2")])
def test_printed_lists_of_numbers(tmp_path, lists):
    assert_plain_family(write_and_read_family(tmp_path, LISTS.format(*lists), TREE), "")


@pytest.mark.parametrize(("present", "absent"), [("kept", "lost"), ("2", "1"), ("present", "missing"), ("1", "-")])
def test_unknown_words_need_the_absent_option(tmp_path, present, absent):
    with pytest.raises(InputError, match="--absent"):
        write_and_read_family(tmp_path, MATRIX.format(present, absent), TREE)
    assert_plain_family(write_and_read_family(tmp_path, MATRIX.format(present, absent), TREE, absent=absent))


@pytest.mark.parametrize(
    ("table", "expected_message"),
    [
        (
            "gene,transcript,e1,e2,e3,NMD,is_MANE\nhuman,L,1,1,1,FALSE,TRUE\nmouse,S,1,0,1,TRUE,FALSE\n",
            "'NMD', 'is_MANE'.*another kind",
        ),
        (LISTS.format(3, 2, 3), "count of exons"),
        (LISTS.format("H1 H2", "H1", "M1 M2"), "no two genes share an exon.*splicewood exons"),
        *(
            (
                f"{heading},gene,transcript,exons\nA,human,a,e1 e2\nA,mouse,a,e1\nB,human,b,e1 e3\nB,mouse,b,e1\n",
                "splicewood batch",
            )
            for heading in ("family", "cluster")
        ),
    ],
)
def test_nonsensical_tables_name_the_cause(tmp_path, table, expected_message):
    with pytest.raises(InputError, match=expected_message):
        write_and_read_family(tmp_path, table, TREE)


def build_workbook():
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as workbook:
        sheet = workbook.add_worksheet()
        sheet.merge_range("A1:E1", "A title")
        for index, line in enumerate(MATRIX.format(1, 0).splitlines(), 1):
            sheet.write_row(index, 0, line.split(","))
        sheet.merge_range("C3:E3", 1)
        sheet.write_formula("D5", "=C5", value=1)
    return buffer.getvalue()


def test_merged_value_fills_its_range(tmp_path):
    assert_plain_family(write_and_read_family(tmp_path, build_workbook(), TREE))


def test_formula_without_result_names_its_cell(tmp_path):
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(build_workbook())) as source, zipfile.ZipFile(buffer, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"</f><v>1</v>", b"</f><v />"))
    with pytest.raises(InputError, match="cell D5 of sheet 'Sheet1'"):
        write_and_read_family(tmp_path, buffer.getvalue(), TREE)


def read_tree_text(directory, text, **options):
    (directory / "tree.txt").write_text(text)
    return read_tree(directory / "tree.txt", ReadOptions(**options))


@pytest.mark.parametrize(
    "blocks",
    [
        "begin data; dimensions ntax=3 nchar=2; matrix human 1 {0 1} mouse 11 fugu 00; end; begin trees;",
        "begin data; dimensions ntax=3 nchar=2; format interleave; matrix\nhuman 1\nmouse 1\nfugu 0\n"
        "human 1\nmouse 1\nfugu 0; end; begin trees;",
        "begin taxa; title one; taxlabels human mouse fugu; end; begin taxa; title two; taxlabels fugu human mouse; "
        "end; begin trees; link taxa=One;",
    ],
)
def test_nexus_leaf_numbers_find_their_taxa(tmp_path, blocks):
    tree = read_tree_text(tmp_path, f"#NEXUS\n{blocks} tree t = [&R] ((1,2),3); end;")
    assert tree == read_tree_text(tmp_path, "((human,mouse),fugu);")


def test_phyloxml_equals_newick(tmp_path):
    expected = read_tree_text(tmp_path, "(fugu:2,('h&é':1,mouse:1):1[&&NHX:D=Y]);")
    assert read_tree_text(tmp_path, PHYLOXML.format("", "h&amp;é"), tree="one") == expected


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (PHYLOXML.format('<!DOCTYPE phyloxml [<!ENTITY a "human">]>', "&a;"), "entity"),
        (PHYLOXML.format("", "a<b"), "line 5: invalid XML"),
        (PHYLOXML.format("", "a").replace("<name>mouse</name>", ""), "line 6.*a leaf has no name"),
    ],
)
def test_invalid_phyloxml_is_rejected(tmp_path, text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_tree_text(tmp_path, text)


def test_record_limit_precedes_the_first_record():
    file = InputFile("genes.tsv", raw_bytes=b"gene\ta\n" + b"g\t1\n" * 4)
    with pytest.raises(InputError, match="line 5: more than 3 rows"):
        next(read_records(file, {"gene": []}, {}, max_rows=3))
