"""Serialisation of forests of the extended model."""

import json
from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest
from random_families import make_random_family, make_random_settings

import splicewood as sw
from splicewood.parsimony.document import result_from_dict
from splicewood.parsimony.schema import build_schema

FROZEN_PATH = Path(__file__).parent / "samples/forests-1-extended.json"


@pytest.fixture(scope="module", params=range(24))
def result(request):
    """Return a random result. For odd seeds the job is cancelled first, so the forest may be suboptimal."""
    seed, job = request.param, sw.Job()
    if seed % 2:
        job.cancel()
    settings = replace(make_random_settings(seed, model="extended"), change=seed % 3)
    return sw.infer(make_random_family(seed, max_genes=6, max_transcripts=12, max_exons=6), settings, job=job)


def test_json_is_schema_valid_and_round_trips(result):
    document = json.loads(json.dumps(sw.result_to_dict(result)))
    jsonschema.Draft202012Validator(build_schema()).validate(document)
    loaded_result = result_from_dict(document)
    assert (loaded_result.settings, loaded_result.proof, loaded_result.solutions) == (
        result.settings,
        result.proof,
        result.solutions,
    )
    assert sw.result_to_dict(loaded_result) == document
    assert document["settings"]["seconds_allowed"] == 60
    assert [tree.get("source") for tree in document["trees"]] == [tree.source for tree in result.trees]
    assert {record["support"] for record in document["trees"] + document["branches"]} == {None}


def test_tables_and_newick_include_source_trees(result):
    sources = {number: tree.source + 1 for number, tree in enumerate(result.trees, 1) if tree.source is not None}
    events, orthologs = sw.event_rows(result), sw.ortholog_rows(result)
    assert sum(row.cost for row in events) == pytest.approx(result.cost)
    for rows in events, orthologs:
        assert {row.tree: row.source for row in rows if row.source} == sources
        assert {row.support for row in rows} == {None}
    for number, line in enumerate(sw.forest_newick(result, nhx=True).splitlines(), 1):
        assert line.count(":source=") == (number in sources) and "support" not in line
        assert number not in sources or f":source={sources[number]}:" in line.rpartition("[")[2]


def test_version_1_file_loads_without_data_loss():
    result = sw.read_result(FROZEN_PATH)
    assert (result.settings.model, result.cost, result.optimal) == ("extended", 11, True)
    assert [row[1:12] for row in sw.event_rows(result) if row.tree] == [
        (1, "r", None, "birth", None, None, None, 5, None, None, None),
        (2, "ab", "r", "birth", None, None, None, 0, None, 1, None),
        (2, "ab", "r", "change", "y", None, "y", 3, True, 1, None),
        (3, "a", "ab", "birth", None, None, None, 0, None, 2, None),
        (3, "a", "ab", "change", "z", None, "z", 3, True, 2, None),
    ]


def swap_first_leaves(document):
    first, second = (document["trees"][tree]["leaves"] for tree in (1, 2))
    first[0], second[0] = second[0], first[0]


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda document: document["trees"][1].pop("source"), "or have a source"),
        (lambda document: document["trees"][0].update(source=1), "or have a source"),
        (lambda document: document["trees"][1].update(source=1), "source has no transcript"),
        (lambda document: document["trees"][1].update(source=10**30), "damaged"),
        (lambda document: document["trees"][1].update(root="cow"), "unknown root"),
        (lambda document: document["trees"][1].update(root="a"), "not above all its leaves"),
        (lambda document: document["trees"][2].update(source=0), "its forests cost"),
        (lambda document: document["solutions"].append(document["solutions"][0]), "one forest"),
        (lambda document: document.update(complete=True), "one forest"),
        (lambda document: document["settings"].pop("model"), "not the extended one"),
        (swap_first_leaves, "closer to its source"),
    ],
)
def test_corrupt_result_is_rejected(corrupt, message):
    document = json.loads(FROZEN_PATH.read_bytes())
    corrupt(document)
    with pytest.raises(sw.InputError, match=message):
        result_from_dict(document)
