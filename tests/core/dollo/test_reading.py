import gzip

import pytest

from splicewood import InputError, ReadOptions, dollo
from splicewood.io.table_files import write_table

TREE = "((A:1,'B b':1):1,(C:1,D:1):1);"
EXPECTED_ROWS = [
    {"A": "1", "B b": "2", "C": "0", "D": "?"},
    {"A": "+", "B b": "0", "C": "0", "D": "1/2"},
    {"A": "0", "B b": "0", "C": "2", "D": "2"},
]
NEXUS_TEMPLATE = "#NEXUS\nbegin data;\ndimensions ntax=4 nchar=3;\nformat {};\nmatrix\n{}\n;\nend;\n"


@pytest.fixture
def read_matrix_text(tmp_path):
    def read_matrix_text(text, tree=TREE, need_lengths=True, **options):
        (tmp_path / "tree.nwk").write_text(tree)
        (tmp_path / "matrix.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
        return dollo.read_dataset(tmp_path / "tree.nwk", tmp_path / "matrix.txt", ReadOptions(**options), need_lengths)

    return read_matrix_text


def list_rows(data):
    matrix = data.matrix
    return [dict(zip(matrix.taxa, [matrix.symbols[cell] for cell in row], strict=True)) for row in matrix.cells]


@pytest.mark.parametrize(
    "text",
    [
        "A\tB b\tC\tD\n1\t2\t0\t?\n+\t0\t0\t1/2\n0\t0\t2\t2\n",
        "\ufeffMy exons\r\n\r\nID;D;C;B b;A;\r\nx;NA;0;2.0;1;\r\n;;;;;\r\ny;{12};0;0;'+;\r\nz; 2 ;2;0;0;\r\n",
        '"A" "B b" "C" "D"\n"1" 1 2 0 NA\n"2" + 0 0 2|1\n"3" 0 0 2 2\n',
        ",A,B b,C,D\n0,1,2,0,?\n# a remark\n1,+,0,0,1/2\n,A,B b,C,D\n2,0,0,2,2\n",
        "taxon,x,y,z\nA,1,+,0\nB b,2,0,0\nC,0,0,2\nD,?,1/2,2\n",
        "Exons by species\nspecies\t1\t2\t3\nD\t?\t1/2\t2\nA\t1\t+\t0\nB b\t2\t0\t0\nC\t0\t0\t2\n",
        "x\ty\tz\nA\t1\t+\t0\nB b\t2\t0\t0\nC\t0\t0\t2\nD\t?\t1/2\t2\n",
        "A,B b,C,D,group,remark\n1e+00,2.000e0,0,?,,seen twice\n+,0,0,1/2,,\n0,0,2,2,,new\n",
        "A,1,+,0\nB b,2,0,0\nC,0,0,2\nD,?,1/2,2\n",
        gzip.compress(b"A,B b,C,D,count\n1,2,0,?,1\n0,0,0,0,0\n+,0,0,1/2,1\n0,0,2,2,1\n"),
        NEXUS_TEMPLATE.format(
            'datatype=standard symbols="0 1 2"', "A 1+0 [a comment]\n'B b' 2 0 0\nC 0\n02\nD ?{1 2}2"
        ),
        NEXUS_TEMPLATE.format(
            "INTERLEAVE MISSING=X MATCHCHAR=.", "A 1+\n'B b' 20\nC 00\nD X(12)\n\nA 0\n'B b' .\nC 2\nD 2"
        ),
        NEXUS_TEMPLATE.format("transpose;\ntaxlabels A 'B b' C D", "x 120-\ny +00{12}\nz 0022"),
    ],
)
def test_format_variants_give_the_same_matrix(read_matrix_text, text):
    assert list_rows(read_matrix_text(text)) == EXPECTED_ROWS


@pytest.mark.parametrize(
    "text",
    [
        'Group,A,B b,C,D,Count,character\nmajor,1,1,0,0,"1,906",x\n01,0,1,1,1,3.0,y\n',
        "taxon\tx\ty\ngroup\tmajor\t01\nA\t1\t0\nB b\t1\t1\nC\t0\t1\nD\t0\t1\ncount\t1906\t3\n",
    ],
)
def test_ids_counts_and_groups_are_parsed(read_matrix_text, text):
    matrix = read_matrix_text(text).matrix
    assert (matrix.ids, matrix.counts.tolist(), matrix.groups) == (("x", "y"), [1906, 3], ("major", "01"))


def test_workbook_is_parsed(read_matrix_text, tmp_path):
    write_table(tmp_path / "book.xlsx", ["A", "B b", "C", "D"], [[1, 2, 0, "?"], ["+", 0, 0, "1/2"], [0, 0, 2, 2]])
    assert list_rows(read_matrix_text((tmp_path / "book.xlsx").read_bytes())) == EXPECTED_ROWS


@pytest.mark.parametrize("text", ["1,2,3\n1,0,0\n2,1,0\n", "taxon,1,2\n1,1,2\n2,0,1\n3,0,0\n"])
def test_numeric_taxon_names_are_parsed(read_matrix_text, text):
    assert list_rows(read_matrix_text(text, "((1:1,2:1):1,3:1);")) == [
        {"1": "1", "2": "0", "3": "0"},
        {"1": "2", "2": "1", "3": "0"},
    ]


def test_leaf_name_takes_precedence_over_reserved_heading(read_matrix_text):
    assert list_rows(read_matrix_text("N,count,id\n1,0,x\n", "(N:1,count:1);")) == [{"N": "1", "count": "0"}]


def test_matrix_may_exceed_exon_table_column_limit(read_matrix_text):
    assert read_matrix_text("A" + ",1" * 60_000 + "\nC" + ",0" * 60_000).matrix.cells.shape == (60_000, 2)


def test_pruning_and_dropping_are_reported(read_matrix_text):
    data = read_matrix_text("A,C,D,Z\n1,0,1,1\n", drop_unmatched=True)
    assert list_rows(data) == [{"A": "1", "C": "0", "D": "1"}]
    assert data.lengths[data.tree.names.index("A")] == 2
    assert ["'Z'" in data.notes[0], "'B b'" in data.notes[1]] == [True, True]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("A,C,D\n1,0,1\n1,,1\n", "line 3, column 2: a cell is empty"),
        ("A,C,D\n1,0,-\n", "line 2, column 3: '-' is not a cell"),
        ("A,C,D\n1,0,0.5\n", "'0.5' is not a cell"),
        ("A,0011\nC,010\n", "line 2: 'C' has 3 cells, but 4 are expected"),
        ("A,C,D\n1,0\n", "line 2: this row has 2 cells"),
        ("A,C,D\n1,0,1,1\n", "line 2: this row has 4 cells"),
        ("A,C,A\n1,0,1\n", "'A' occurs twice"),
        ("A,C,count\n1,0,1.906\n", "line 2, column 3: count must be an integer"),
        ("A,C,count\n1,0,-1\n", "count must be an integer"),
        ("A,C,count,n\n1,0,1,1\n", "two columns give the count"),
        ("A,C,group\n1,0,x\n1,1,\n", "line 3, column 3: this character has no group"),
        ("A,C,group\n1,0,x\n1,1,X\n", "line 3: the groups 'x' and 'X' differ only in case"),
        ("A,C,sites\n1,0,1906\n", "line 2, column 3: '1906' is not a cell"),
        ("A,C,count\n1,0,2.000\n", "without points"),
        ("A,C,d\n1,0,1\n", r"lacks 1 taxon: 'd' \(it has 'D'\)"),
        ("Z,1,0,1\nA,1,1,0\nC,0,0,1\n", "line 1: .* lacks 1 taxon: 'Z'"),
        ("X,Y\n1,0\n", "names the tree's taxa"),
        ("A,C,D\n", "no characters"),
        (NEXUS_TEMPLATE.format("", "A 110\n'B b' 10\nC 000\nD 111"), "line 7: 'B b' has 2 cells, not the 3"),
        (NEXUS_TEMPLATE.format("", "A 110\n'B b' 101\nC 000"), "3 rows, not the 4"),
        (NEXUS_TEMPLATE.format("", "A 110\n'B b' 1011\nC 000\nD 111"), "line 7: 'B b' has 4 cells"),
        (NEXUS_TEMPLATE.format("", "A 110\n'B b' 101\nC 000\nD 11{1"), "not closed"),
        (NEXUS_TEMPLATE.format("", "A 110\n'B b' 1x1\nC 000\nD 111"), "line 7: 'x' is not a cell"),
        (NEXUS_TEMPLATE.format("datatype=dna", "A ACG"), "DATATYPE is 'dna'"),
        ("#NEXUS\nbegin trees; tree t = (A,C); end;", "no character matrices"),
    ],
)
def test_invalid_matrices_are_rejected(read_matrix_text, text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_matrix_text(text)


def test_branch_lengths_are_required_unless_estimated(read_matrix_text):
    with pytest.raises(InputError, match=r"tree.nwk, line 1, column \d+: the branch to 'C' has no length"):
        read_matrix_text("A,C\n1,0\n", "(A:1,C);")
    assert len(read_matrix_text("A,C\n1,0\n", "(A,C);", need_lengths=False).tree) == 3


def test_read_rivals_returns_every_tree_of_a_file(tmp_path):
    (tmp_path / "m.csv").write_text("A,B,C\n1,1,0\n")
    (tmp_path / "t.nex").write_text("#NEXUS\nbegin trees; tree ab = ((A,B),C); tree ac = ((A,C),B); end;")
    rivals = dollo.read_rivals(tmp_path / "m.csv", [tmp_path / "t.nex"])
    assert [(data.name, data.tree.names[-2]) for data in rivals] == [("ab", "A+B"), ("ac", "A+C")]


BINARY_TREE = "((ant:1,bee:1):1,(fly:1,moth:1):1);"
BINARY_TAXA = ("ant", "bee", "fly", "moth")
BINARY_ROWS = ["1000", "0111", "1110", "1101"]
BINARY_NEXUS = "#NEXUS{}\nbegin data; dimensions ntax=4 nchar=6; format statesformat=statespresent; matrix\n{}; end; {}"
PADDED_STRINGS = "ant 101110\nbee 011101\nfly 011001\nmoth 010101\n"


def format_table(header, row_format, absent="0", present="1", footer=""):
    rows = [",".join(present if cell == "1" else absent for cell in row) for row in BINARY_ROWS]
    lines = [row_format.format(row, index=index, total=BINARY_ROWS[index].count("1")) for index, row in enumerate(rows)]
    return "\n".join([header.format("ant,bee,fly,moth"), *lines, footer])


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("ant\t10110\nbee\t01110\nfly\t01100\nmoth\t01010\n", {}),
        ("4 4\nant       10\nbee       01\nfly       01\nmoth      01\n\n11\n11\n10\n01\n", {}),
        ("4 4\nant 10\n11\nbee 01\n11\nfly 01\n10\nmoth 01\n01\n", {}),
        (">ant\n10\n11\n>bee\n0111\n>fly\n0110\n>moth\n0101\n", {}),
        (BINARY_NEXUS.format(" tree survey; spring", PADDED_STRINGS, "begin mrbayes; exclude 5-.; end;"), {}),
        (
            BINARY_NEXUS.format("", PADDED_STRINGS, "begin sets; charset x = 5 - 6; exset * y = x; exset z = 1; end;"),
            {},
        ),
        (BINARY_NEXUS.format("", PADDED_STRINGS, "begin paup; exclude all; include 1-3\\2 2 4; end;"), {}),
        (format_table("Desc,Family ID,{}", "(null),{index},{}", present="71"), {}),
        (format_table("Orthogroup,{},Total", "OG{index},{},{total}"), {}),
        (format_table("cluster,{}", "c{index},{}", present="3"), {"counts": True}),
        (format_table("Family,symbol,{}", "F{index},-,{}"), {}),
        (format_table("id,{},other", "c{index},{},5"), {"drop_unmatched": True}),
        (format_table("id,{}", "c{index},{}", footer="Summe,3,3,2,2"), {}),
        (format_table("id,{},count", "c{index},{},10", footer="Total,3,3,2,2,40"), {}),
        (format_table("id,{}", "c{index},{}", "lost", "kept"), {"absent": "Lost"}),
        ("taxon,a,b,c,d,all\nant,1,0,1,1,3\nbee,0,1,1,1,3\nfly,0,1,1,0,2\nmoth,0,1,0,1,2\n", {}),
    ],
)
def test_published_layouts_give_the_plain_matrix(read_matrix_text, text, options):
    data = read_matrix_text(text, BINARY_TREE, **options)
    assert ["".join(row[taxon] for taxon in BINARY_TAXA).replace("+", "1") for row in list_rows(data)] == BINARY_ROWS
    assert data.matrix.states == 1


def test_copy_numbers_without_counts_name_the_option(read_matrix_text):
    assert "--counts" in read_matrix_text(format_table("id,{}", "c{index},{}", present="3"), BINARY_TREE).notes[0]
    with pytest.raises(InputError, match="give --counts"):
        read_matrix_text(format_table("id,{}", "c{index},{}", present="71"), BINARY_TREE)


def test_stale_total_row_is_rejected(read_matrix_text):
    with pytest.raises(InputError, match="line 6: this row is labelled as a total"):
        read_matrix_text(format_table("id,{}", "c{index},{}", footer="Total,3,3,2,1"), BINARY_TREE)


def test_too_many_lines_are_refused_before_parsing(read_matrix_text):
    with pytest.raises(InputError, match="more than 6,100,000 lines"):
        read_matrix_text(b"A,C\n" + b"1,0\n" * 6_200_000)


@pytest.mark.parametrize(
    "levels",
    ["0.1;0.5;.9;1", "10;50;90,5;100", "0.5%;50 %;90%;100%", "0;0,34;0,67;1,0", "minor;medium;major;constitutive"],
)
@pytest.mark.parametrize("is_transposed", [False, True])
def test_inclusion_levels_define_groups(tmp_path, levels, is_transposed):
    rows = [["id", *"wxyz"], ["A", *"1122"], ["B", *"0212"], ["Inclusion level", *levels.split(";")]]
    (tmp_path / "tree.nwk").write_text("(A,B);")
    (tmp_path / "m.tsv").write_text("\n".join(map("\t".join, rows if is_transposed else zip(*rows, strict=True))))
    matrix = dollo.read_dataset(tmp_path / "tree.nwk", tmp_path / "m.tsv").matrix
    assert matrix.groups == ("minor", "medium", "major", "constitutive")


@pytest.mark.parametrize("level", ["", "NA", "-0.1", "101"])
def test_invalid_inclusion_level_names_its_line(tmp_path, level):
    (tmp_path / "tree.nwk").write_text("(A,B);")
    (tmp_path / "m.csv").write_text(f"A,PSI,B\n1,0.5,2\n1,{level},0\n")
    with pytest.raises(InputError, match="line 3, column 2: an inclusion level must be"):
        dollo.read_dataset(tmp_path / "tree.nwk", tmp_path / "m.csv")
