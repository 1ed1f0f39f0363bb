"""Small test families, and builders of their tables in every shape and file format."""

import csv
import gzip
import io
import random

import xlsxwriter

from splicewood import ReadOptions, read_family

#   ┌─ fugu
#  ─┤  ┌─ human
#   └──┤  ┌─ mouse
#      └──┴─ rat
TREE = "(fugu:3,(human:2,(mouse:1,rat:1):1):1);"
ROWS = [
    ("human", "L", ["e1", "e2", "e3", "e10"]),
    ("human", "S", ["e1", "e3", "e10"]),
    ("mouse", "L", ["e1", "e2=long", "e3", "e10"]),
    ("mouse", "Sé", ["e1", "e3", "e10"]),
    ("rat", "L", ["e1", "e2", "e3", "e10"]),
    ("rat", "L-again", ["e1", "e2", "e3", "e10"]),
    ("fugu", "01", ["e1", "e3", "chr1:100-200"]),
]
EXONS = ["e1", "e2", "e3", "chr1:100-200", "e10"]
SHAPES = ("list", "long", "matrix")
FORMATS = ("tsv", "csv", "ssv", "tsv.gz", "xlsx")


def make_table_cells(shape, rows=ROWS, exons=EXONS):
    if shape == "list":
        return [["gene", "transcript", "exons"], *([gene, name, " ".join(labels)] for gene, name, labels in rows)]
    if shape == "long":
        return [
            ["gene", "transcript", "exon"],
            *([gene, name, label] for gene, name, labels in rows for label in labels),
        ]
    table = [["gene", "transcript", *exons]]
    for gene, name, labels in rows:
        markers = {exon: variant or "1" for exon, _, variant in (label.partition("=") for label in labels)}
        table.append([gene, name, *(markers.get(exon, "0") for exon in exons)])
    return table


def format_table(table, separator="\t", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n", **dialect).writerows(table)
    return text.getvalue()


def serialise_workbook(sheets, customise_sheet=None):
    buffer = io.BytesIO()
    options = {"in_memory": True, "strings_to_formulas": False, "default_date_format": "d-mmm"}
    with xlsxwriter.Workbook(buffer, options) as workbook:
        for name, table in sheets.items():
            sheet = workbook.add_worksheet(name)
            for row_index, row in enumerate(table):
                sheet.write_row(row_index, 0, row)
            if customise_sheet:
                customise_sheet(sheet)
    return buffer.getvalue()


def serialise_table(table, file_format):
    if file_format == "xlsx":
        return serialise_workbook({"Sheet1": table})
    data = format_table(table, {"tsv": "\t", "csv": ",", "ssv": ";"}[file_format[:3]]).encode()
    return gzip.compress(data) if file_format.endswith(".gz") else data


def write_inputs(directory, table, tree=TREE):
    """Write `tree` and `table` (cell rows, text or bytes) to `directory`, and return both paths."""
    table = format_table(table) if isinstance(table, list) else table
    paths = directory / "tree.nwk", directory / "exons.tsv"
    for path, content in zip(paths, (tree, table), strict=True):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return paths


def write_and_read_family(directory, table, tree=TREE, **options):
    return read_family(*write_inputs(directory, table, tree), ReadOptions(**options))


def get_transcript_labels(family):
    """Return the exon labels of `family` by (gene, transcript)."""
    return {
        (family.tree.names[transcript.gene], name): family.labels(transcript.exons, transcript.variants)
        for transcript in family.transcripts
        for name in transcript.names
    }


def make_punctuated_family(seed):
    """Return a random (tree, rows, exons) with punctuation in names, exon variants and polytomies."""
    rng = random.Random(seed)

    def make_names(count, stem, marks):
        return [f"{rng.choice(marks)}{stem}{number}{rng.choice(marks)}z" for number in range(count)]

    marks = ["", "", "'", '"', ",", ";", ":", "(", ")", "[", "]", "|", "é", "漢", "<b>&", "%", "+", "-", "\\", "/"]
    genes, exons = make_names(rng.randint(1, 6), "g ", [*marks, "="]), make_names(rng.randint(3, 8), "e", marks)
    rows = []
    for gene in genes:
        for name in make_names(rng.randint(1, 3), "t ", [*marks, "=", "@"]):
            exon_indices = sorted(rng.sample(range(len(exons)), rng.randint(3, len(exons))))
            rows.append((gene, name, [exons[exon] + rng.choice(["", "", "", "=long", "=2"]) for exon in exon_indices]))
    nodes = ["'" + gene.replace("'", "''") + f"':{rng.randint(0, 9)}" for gene in genes]
    while len(nodes) > 1:
        rng.shuffle(nodes)
        size = rng.choice([2, 2, 3])
        nodes = ["(" + ",".join(nodes[:size]) + "):0.5", *nodes[size:]]
    return f"[&R] {nodes[0]};", rows, exons
