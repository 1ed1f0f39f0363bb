"""Fuzz tests: each parser returns a result or raises InputError. Set FUZZ_RUNS=20000 for a long run."""

import io
import json
import os
import random
import zipfile
from pathlib import Path

import pytest
from exon_tables import SHAPES, TREE, make_table_cells, serialise_table, write_inputs

import splicewood as sw
from splicewood.io.preview import detect_input_type, preview_table
from splicewood.parsimony.document import result_from_dict

RUN_COUNT = int(os.environ.get("FUZZ_RUNS", "250"))
NEXUS = """#NEXUS begin taxa; taxlabels fugu human; end; begin trees; translate 1 fugu, 2 'human', 3 mouse, 4 rat;
tree t = [&R] (1:1[&a={1,2}],(2:1,(3:1,4:1e0)95:1[&&NHX:D=Y]):1); end;"""
COMBINED_PHYLOSOFS = "(fugu, (human, (mouse, rat)))\n\nfugu: ab,abc\nhuman: a=c\nmouse: ac\nrat: ac\n"
FRAGMENTS = [
    *(mark.encode() for mark in "()[],;:'\"=#|\t\n\r -.019eé²\0\ufeff\u2028"),
    *(b"\xff", b"\xff\xfe", b"\xed\xa0\x80", b"1e999", b"-1", b"NA", b"[&U]", b"gene", b"exon", b"rank", b"end;"),
]
OPTIONS = [
    sw.ReadOptions(),
    sw.ReadOptions(keep_root=True, drop_unmatched=True, near_matches="ignore", tree=1),
    sw.ReadOptions(midpoint=True, near_matches="accept", drop_unmatched=True),
    sw.ReadOptions(outgroup=("rat",), columns=sw.Columns("long", 0, 1, (2,), rank=3, header_line=0)),
    sw.ReadOptions(outgroup=("rat", "mouse"), columns=sw.Columns("matrix", 0, 1, (2, 3), header_line=2)),
]


def mutate_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4])):
        start, source_start = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        fragment = rng.choice(
            [b"", rng.choice(FRAGMENTS), rng.choice(FRAGMENTS), data[source_start : source_start + rng.randrange(30)]]
        )
        data[start : start + rng.choice([0, 0, 1, 1, 5, 20, 10**6])] = fragment
    return bytes(data)


def mutate_workbook_member(workbook, rng):
    source, data = zipfile.ZipFile(io.BytesIO(workbook)), io.BytesIO()
    member_name = rng.choice(["xl/worksheets/sheet1.xml", "xl/sharedStrings.xml", "xl/workbook.xml"])
    with zipfile.ZipFile(data, "w") as target:
        for name in source.namelist():
            target.writestr(name, mutate_bytes(source.read(name), rng) if name == member_name else source.read(name))
    return data.getvalue()


CASES = {
    "Newick": (0, TREE.encode(), mutate_bytes),
    "NEXUS": (0, NEXUS.encode(), mutate_bytes),
    **{
        shape: (1, serialise_table(make_table_cells(shape), file_format), mutate_bytes)
        for shape, file_format in zip(SHAPES, ("tsv", "csv", "ssv"), strict=True)
    },
    "PhyloSofS": (1, b"fugu ab abc\nhuman a=c\nmouse ac\nrat ac\n", mutate_bytes),
    "PhyloSofS in one file": (slice(2), COMBINED_PHYLOSOFS.encode(), mutate_bytes),
    "gzip": (1, serialise_table(make_table_cells("list"), "tsv.gz"), mutate_bytes),
    "zip": (1, serialise_table(make_table_cells("matrix"), "xlsx"), mutate_bytes),
    "xlsx": (1, serialise_table(make_table_cells("matrix"), "xlsx"), mutate_workbook_member),
}


@pytest.mark.parametrize("case", CASES)
def test_mutated_input_is_parsed_or_raises_input_error(tmp_path, case):
    file_index, sample, mutate = CASES[case]
    rng, rejected_count = random.Random(case), 0
    for _ in range(RUN_COUNT):
        contents = [TREE.encode(), serialise_table(make_table_cells("list"), "tsv")]
        data = mutate(sample, rng)
        contents[file_index] = [data, data] if isinstance(file_index, slice) else data
        tree, table = write_inputs(tmp_path, contents[1], contents[0])
        options = rng.choice([OPTIONS[0], rng.choice(OPTIONS)])
        try:
            detect_input_type(tree)
            preview_table(table, options, tree)
            family = sw.read_family(tree, table, options)
        except sw.InputError as error:
            assert str(error).isprintable()
            rejected_count += 1
        else:
            result = sw.infer(family)
            sw.write_result(result, tmp_path / "result.json")
            assert sw.read_result(tmp_path / "result.json").family == family
    assert 0 < rejected_count < RUN_COUNT


def test_mutated_result_is_parsed_or_raises_input_error():
    text, rng, rejected_count = (Path(__file__).parent / "samples/forests-1.json").read_bytes(), random.Random(0), 0
    values = [None, True, -1, 0, 1, 2, 6, 10**30, 0.5, 1e308, "", "rat", "e1", "22222", "00000\n", [], [0], {}]
    for _ in range(RUN_COUNT * 4):
        node = document = json.loads(text)
        while isinstance(node, list | dict) and node:
            parent, key = node, rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
            node = parent[key] if rng.random() < 0.85 else None
        parent[key] = rng.choice(values)
        if rng.random() < 0.2:
            del parent[key]
        try:
            result = result_from_dict(document)
        except sw.InputError:
            rejected_count += 1
        else:
            assert sw.result_to_dict(result)["cost"] == sum(row.cost for row in sw.event_rows(result))
    assert 0 < rejected_count < RUN_COUNT * 4
