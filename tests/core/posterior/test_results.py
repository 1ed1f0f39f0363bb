"""The posterior result: its supports, tables and document."""

import copy
import json
from importlib.resources import files
from itertools import combinations
from pathlib import Path
from statistics import mean

import jsonschema
import pytest

import splicewood as sw
from splicewood.analyses import decode_result, encode_result, run_model
from splicewood.posterior.tables import TABLES
from splicewood.schemas import build_schemas

SAMPLE_PATH = Path(__file__).parent / "samples" / "orthologs-1.json"
SCHEMA = json.loads((files("splicewood.resources") / "schemas/orthologs-1.schema.json").read_text())
QUICK_SETTINGS = sw.OrthologSettings(max_work=0.05, max_solutions=6)
FULL, SHORT = "e1 e2 e3 e4 e5 e6", "e1 e4 e5=long e6"


@pytest.fixture(scope="module", params=range(3))
def result(request):
    scenario = sw.Scenario(genes=7, transcripts=3, exons=10, birth_rate=0.3, death_rate=0.2, seed=request.param)
    return sw.infer_orthologs(sw.simulate(scenario).family, QUICK_SETTINGS)


@pytest.fixture(scope="module")
def duplicated_result():
    """Two copies of a gene in three species. b1 lacks the short isoform, and a1 has two names for the full one."""
    genes = [f"{species}{copy}" for copy in "12" for species in "abc"]
    rows = [(gene, name, exons) for gene in genes for name, exons in (("full", FULL), ("short", SHORT))]
    rows = [*(row for row in rows if row[:2] != ("b1", "short")), ("a1", "full2", FULL)]
    family = sw.family_from("(((a1,b1),c1),((a2,b2),c2))[&&NHX:D=Y];", rows)
    return sw.infer_orthologs(family, species={gene: gene[0] for gene in genes})


def encode_as_json(result):
    return json.loads(json.dumps(encode_result(result), allow_nan=False))


def test_support_is_the_mean_probability_of_the_joined_pairs(result):
    probabilities = dict(
        zip(map(tuple, result.posterior.pairs.tolist()), result.posterior.pair_probabilities, strict=True)
    )
    for index, tree in enumerate(result.trees):
        leaves, below = tree.leaves.tolist(), {}
        for branch in result.history(index):
            children = result.family.tree.children[branch.gene]
            below[branch.gene] = {leaf for child in children for leaf in below.get(child, ())} or {branch.transcript}
            members = below[branch.gene]
            pairs = [(a, b) for a, b in combinations(leaves, 2) if branch.born or (a in members) != (b in members)]
            alone = result.posterior.alone_probabilities[leaves[0]]
            expected = mean(probabilities.get(pair, 0) for pair in pairs) if pairs else alone
            assert branch.support == pytest.approx(expected, abs=1e-4)
        assert tree.support == branch.support


def test_lineages_are_alive_in_the_genes_of_their_group(result):
    for transcript, group in zip(result.family.transcripts, result.groups, strict=True):
        assert result.posterior.alive_probabilities[group, transcript.gene] == 1
        assert (group, transcript.gene) not in result.posterior.predictions


def test_age_range_contains_ninety_percent(result):
    for transcript, probabilities in enumerate(result.posterior.birth_probabilities):
        age = result.get_age(transcript)
        assert age.youngest <= age.likeliest <= age.oldest and age.probability == probabilities.max()
        assert probabilities[age.youngest : age.oldest + 1].sum() > 0.899


def test_match_is_the_group_member_or_the_nearest_transcript(result):
    transcripts = result.family.transcripts
    for transcript in range(len(transcripts)):
        matches = result.find_matches(transcript)
        assert len(matches) == len(result.family.tree.leaves) - 1
        for match in matches:
            candidates = [index for index, other in enumerate(transcripts) if other.gene == match.gene]
            members = [index for index in candidates if result.groups[index] == result.groups[transcript]]
            assert members == [match.transcript] * match.is_in_group
            distances = {index: len(result.list_differences(transcript, index)) for index in members or candidates}
            assert distances[match.transcript] == min(distances.values())


def test_document_matches_its_schema_and_round_trips(result):
    document = encode_as_json(result)
    jsonschema.validate(document, SCHEMA)
    restored = decode_result(document, None)
    assert encode_as_json(restored) == document and restored.settings == result.settings
    assert all(list_rows(restored) == list_rows(result) for _, list_rows in TABLES.values())


def test_published_schemas_equal_generated_schemas():
    for name in "orthologs-1.schema.json", "orthologs.batch-1.schema.json":
        assert json.loads((files("splicewood.resources") / "schemas" / name).read_text()) == build_schemas()[name]


def test_frozen_sample_is_read_whole():
    saved, document = json.loads(SAMPLE_PATH.read_text()), encode_as_json(sw.read_ortholog_result(SAMPLE_PATH))
    assert {key: document[key] for key in saved} | {"program": None} == saved | {"program": None}


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda document: document["pairs"][0]["a"].update(gene="yeti"), "unknown gene"),
        (lambda document: document["pairs"][0].update(b=document["pairs"][0]["a"]), "one gene"),
        (lambda document: document["pairs"][0].update(probability=1.5), "<= 1"),
        (lambda document: document["isoforms"].pop(), "each transcript"),
        (lambda document: document["lineages"].pop(), "each tree"),
        (lambda document: document["depths"].reverse(), "each leaf"),
        (lambda document: document["solutions"].append(document["solutions"][0]), "twice"),
        (lambda document: document.update(provisional=True), "claims convergence"),
        (lambda document: document.update(version=2), "newer splicewood"),
    ],
)
def test_corrupt_document_is_an_input_error(corrupt, message):
    document = copy.deepcopy(json.loads(SAMPLE_PATH.read_text()))
    corrupt(document)
    with pytest.raises(sw.InputError, match=message):
        decode_result(document, "result.json")


def test_pairs_across_a_duplication_are_paralogs(duplicated_result):
    rows = sw.list_pairs(duplicated_result)
    assert {(row.gene_a[1] == row.gene_b[1], row.relation) for row in rows} == {(True, "ortholog"), (False, "paralog")}
    names = {row.transcript_a for row in rows if (row.gene_a, row.gene_b) == ("a1", "b1") and row.probability > 0.5}
    assert names == {"full", "full2"}


def test_isoform_row_names_counterparts_and_differences(duplicated_result):
    rows = {row[:2]: row for row in sw.list_isoforms(duplicated_result)}
    row = rows["a1", "short"]
    assert len(rows) == 12 and rows["a1", "full"][2:] == rows["a1", "full2"][2:]
    assert row.species == "a" and row.orthologs.startswith("c1|short (") and row.paralogs.count("2|short") == 3
    assert row.nearest.startswith("b1|full (") and row.nearest.endswith(": +e2 +e3 ~e5)")
    assert (row.unannotated_in or row.lost_in).startswith("b1 (")


def test_missing_isoform_is_predicted_with_its_exons(duplicated_result):
    [row] = sw.list_predicted_isoforms(duplicated_result)
    assert (row.gene, row.exons, row.exons_annotated) == ("b1", SHORT, False)
    absence = duplicated_result.evidence.get_absence(row.group - 1, duplicated_result.family.tree.names.index("b1"))
    assert absence[:2] == (
        ("unannotated", row.probability) if row.probability >= 0.5 else ("lost", 1 - row.probability)
    )


def test_provisional_results_never_claim_convergence():
    results = []
    final = run_model(sw.example_family("MAG"), sw.OrthologSettings(), sw.Job(), on_provisional=results.append)
    assert results and all(item.evidence.is_provisional and not item.converged for item in results)
    assert results[0].evidence.format_status().startswith("Provisional")
    assert sw.list_pairs(final) == sw.list_pairs(sw.infer_orthologs(final.family, thread_count=1))


def test_cancelled_run_has_a_valid_unconverged_result():
    job = sw.Job()
    job.cancel()
    result = sw.infer_orthologs(sw.example_family("MAG"), job=job)
    assert not result.converged and "converged" not in result.evidence.format_status().lower()
    assert decode_result(encode_as_json(result), None).evidence.stopped == "cancelled"


def test_one_gene_has_no_pairs():
    result = sw.infer_orthologs(sw.family_from("(a,b);", [("a", "1", "e1 e2"), ("a", "2", "e1")]), QUICK_SETTINGS)
    restored = decode_result(encode_as_json(result), None)
    assert not sw.list_pairs(restored) and [row.group for row in sw.list_isoforms(restored)] == [1, 2]
