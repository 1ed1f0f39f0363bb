import csv
import json
import math
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from urllib.parse import unquote

import jsonschema
import pytest
from exon_tables import (
    FORMATS,
    ROWS,
    SHAPES,
    TREE,
    get_transcript_labels,
    make_punctuated_family,
    make_table_cells,
    serialise_table,
    write_and_read_family,
)
from python_calamine import CalamineWorkbook

import splicewood as sw
from splicewood.io.newick import parse_newick
from splicewood.parsimony.document import result_from_dict
from splicewood.parsimony.schema import build_schema

PUBLISHED_SCHEMA = json.loads((files("splicewood.resources") / "schemas/forests-1.schema.json").read_text())
FROZEN_PATH = Path(__file__).parent / "samples/forests-1.json"


def infer_random_result(seed):
    tree, rows, _ = make_punctuated_family(seed)
    return sw.infer(sw.family_from(tree, rows), sw.Settings(2.5, 1, [1, 0.5, math.inf][seed % 3], link=seed % 3 < 2))


def test_published_schema_equals_generated_schema():
    jsonschema.Draft202012Validator.check_schema(PUBLISHED_SCHEMA)
    assert build_schema() == PUBLISHED_SCHEMA


@pytest.mark.parametrize("seed", range(20))
def test_json_is_strict_schema_valid_and_round_trips(tmp_path, seed):
    result, path = infer_random_result(seed), tmp_path / "result.json"
    sw.write_result(result, path)
    document = json.loads(path.read_bytes(), parse_constant=pytest.fail)
    jsonschema.Draft202012Validator(PUBLISHED_SCHEMA).validate(document)
    loaded_result = sw.read_result(path)
    assert (loaded_result.family, loaded_result.settings, loaded_result.proof) == (
        result.family,
        result.settings,
        result.proof,
    )
    assert sw.result_to_dict(loaded_result) == document

    for number, solution in enumerate(document["solutions"]):
        branches = [
            document["branches"][branch] for tree in solution["trees"] for branch in document["trees"][tree]["branches"]
        ]
        events = [
            sum(branch["born"] for branch in branches),
            *(sum(len(branch[key]) for branch in branches) for key in ("deaths", "changes")),
        ]
        assert result.settings.compute_cost(*events) == document["cost"]
        twins = [tuple(document["twins"][group]) for group in solution["separated_twins"]]
        assert twins == result.find_separated_twins(number)


def test_every_shape_gives_the_same_json(tmp_path):
    documents = [
        sw.result_to_dict(
            sw.infer(write_and_read_family(tmp_path, serialise_table(make_table_cells(shape), file_format)))
        )
        | {"inputs": 0, "seconds": 0}
        for shape in SHAPES
        for file_format in FORMATS
    ]
    assert all(document == documents[0] for document in documents)


def remove_added_fields(document, reference):
    if isinstance(reference, dict):
        return {field: remove_added_fields(document[field], reference[field]) for field in reference}
    if isinstance(reference, list):
        return [remove_added_fields(*pair) for pair in zip(document, reference, strict=True)]
    return document


def test_version_1_file_loads_without_data_loss():
    frozen_document, result = json.loads(FROZEN_PATH.read_bytes()), sw.read_result(FROZEN_PATH)
    jsonschema.validate(frozen_document, PUBLISHED_SCHEMA)
    assert get_transcript_labels(result.family) == {(gene, name): labels for gene, name, labels in ROWS}
    written_document = sw.result_to_dict(result) | {"program": frozen_document["program"]}
    assert remove_added_fields(written_document, frozen_document) == frozen_document


def test_forest_count_with_thousands_of_digits_round_trips(tmp_path):
    result = infer_random_result(1)
    result = replace(result, proof=replace(result.proof, complete=False, forest_count=7**9000))
    sw.write_result(result, tmp_path / "result.json")
    assert sw.read_result(tmp_path / "result.json").proof == result.proof


@pytest.mark.parametrize(
    ("key_path", "value", "message"),
    [
        (["format"], "other", "not a result"),
        (["version"], 2, "newer splicewood"),
        (["cost"], 1000, "damaged"),
        (["lower_bound"], 0, "contradict"),
        (["settings", "birth"], 6, "its forests cost"),
        (["genes", 0, "parent"], 1, "damaged"),
        (["statuses", 0], "00000", "damaged"),
        (["solutions", 0, "trees"], [0], "every transcript once"),
        (["trees", 0, "leaves", 0, "gene"], "cow", "unknown tree or transcript"),
        (["transcripts", 0, "exons"], ["e3", "e1"], "out of order"),
    ],
)
def test_corrupt_result_is_rejected(key_path, value, message):
    document = json.loads(FROZEN_PATH.read_bytes())
    parent = document
    for key in key_path[:-1]:
        parent = parent[key]
    parent[key_path[-1]] = value
    with pytest.raises(sw.InputError, match=message):
        result_from_dict(document)


@pytest.mark.parametrize("seed", range(12))
def test_newick_and_tables_describe_equal_forests(seed):
    result = infer_random_result(seed)
    last_index = len(result.solutions) - 1
    groups = {}
    for row in sw.ortholog_rows(result, last_index):
        if row.transcript == result.family.transcripts[row.transcript_index].name:
            groups.setdefault(row.tree, set()).add(f"{row.gene}|{row.transcript}")
    assert len(sw.ortholog_rows(result, last_index)) == len(get_transcript_labels(result.family))
    for nhx in (False, True):
        trees = [parse_newick(line) for line in sw.forest_newick(result, last_index, nhx).splitlines()]
        assert {
            number: {tree.names[leaf] for leaf in tree.list_leaves()} for number, tree in enumerate(trees, 1)
        } == groups
    assert sum(row.cost for row in sw.event_rows(result, last_index)) == pytest.approx(result.cost)


def test_event_rows_match_known_forest():
    family = sw.family_from("((a,b)ab,c)r;", [("a", "t", "x y=1"), ("b", "t", "x y=2"), ("c", "t", "x y=2 z")])
    rows = [row[1:10] for row in sw.event_rows(sw.infer(family))]
    assert rows == [
        (1, "r", None, "birth", None, None, None, 5, None),
        (1, "a", "ab", "change", "y", "y=2", "y=1", 3, True),
        (None, "c", "r", "gain", "z", None, None, 0, None),
    ]


def test_ete3_parses_nhx_and_converts_in_both_directions():
    ete3 = pytest.importorskip("ete3")
    family = sw.family_from(ete3.Tree(TREE), ROWS)
    assert family == sw.family_from(TREE, ROWS)
    assert set(sw.family_from(ete3.Tree("(fugu,(human,(mouse,rat)));"), ROWS).tree.lengths) == {None}
    result = sw.infer(family)
    lines = sw.forest_newick(result, nhx=True).splitlines()
    for line, tree in zip(lines, sw.to_ete(result), strict=True):
        parsed_exons = {
            node.name: [*map(unquote, node.exons.split("|"))] for node in ete3.Tree(line, format=1).traverse()
        }
        assert parsed_exons == {node.name: node.exons for node in tree.traverse()}


def test_formula_like_names_are_written_as_text(tmp_path):
    names = ["=1+1", "+x", "-x", "@x", "01", 'a,"b']
    result = sw.infer(sw.family_from("g;", [("g", name, "e1") for name in names]))
    for suffix, separator in ((".tsv", "\t"), (".csv", ",")):
        sw.write_orthologs(result, tmp_path / f"groups{suffix}")
        rows = csv.DictReader((tmp_path / f"groups{suffix}").read_text().splitlines(), delimiter=separator)
        assert {row["transcript"] for row in rows} == {"'=1+1", "'+x", "'-x", "'@x", "01", 'a,"b'}
    sw.write_orthologs(result, tmp_path / "groups.xlsx")
    rows = (
        CalamineWorkbook.from_path(tmp_path / "groups.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()
    )
    assert {row[3] for row in rows[1:]} == set(names)


@pytest.mark.parametrize("write", [sw.write_result, sw.write_trees, sw.write_events, sw.write_orthologs])
def test_no_writer_replaces_an_input(tmp_path, write):
    result = sw.infer(write_and_read_family(tmp_path, make_table_cells("list")))
    (tmp_path / "link").symlink_to(tmp_path / "tree.nwk")
    with pytest.raises(sw.InputError, match="is an input"):
        write(result, tmp_path / "link")
    assert (tmp_path / "tree.nwk").read_text() == TREE


def test_failed_write_preserves_existing_file(tmp_path):
    (tmp_path / "events.tsv").write_text("solution\ttree\tgene\tparent\n")
    with pytest.raises(sw.InputError, match="no solution 99"):
        sw.write_events(infer_random_result(0), tmp_path / "events.tsv", [0, 99])
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("events.tsv", "solution\ttree\tgene\tparent\n")
    ]
