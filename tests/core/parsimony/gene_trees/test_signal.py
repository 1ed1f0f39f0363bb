import json
import math
from dataclasses import replace
from pathlib import Path
from random import Random

import jsonschema
import pytest
from oracle import find_spanning_subtree
from random_families import make_random_family, make_random_settings

import splicewood as sw
from splicewood.parsimony.gene_trees import signal
from splicewood.parsimony.gene_trees.cost import Bounds, ScoredTree
from splicewood.parsimony.gene_trees.ranking import resample_exons
from splicewood.parsimony.gene_trees.signal import shuffle_leaves
from splicewood.schemas import build_schemas

ROWS = [
    ("a", "t", "e1 e2"),
    ("a", "u", "e1"),
    ("b", "t", "e1 e2"),
    ("b", "u", "e1"),
    ("c", "t", "e1"),
    ("d", "t", "e1"),
]


def count_gene_events(family):
    tree, count = family.tree, 0
    for exon in range(len(family.exons)):
        span = find_spanning_subtree(tree, {item.gene for item in family.transcripts if exon in item.exons})
        count += (len(span) < len(tree)) + sum(child not in span for gene in span for child in tree.children[gene])
    return count


def list_rows(family):
    return [(family.tree.names[t.gene], t.name, family.labels(t.exons, t.variants)) for t in family.transcripts]


@pytest.mark.parametrize("seed", range(30))
def test_shuffled_family_costs_the_same_as_its_parsed_table(seed):
    family, settings = (
        shuffle_leaves(make_random_family(seed), Random(seed)),
        make_random_settings(seed, max_solutions=1),
    )
    tree, text = family.tree, []
    for gene, children in enumerate(tree.children):
        text.append(f"({','.join(text[child] for child in children)})" if children else tree.names[gene])
    rows = [
        (
            tree.names[transcript_record.gene],
            transcript_record.name,
            family.labels(transcript_record.exons, transcript_record.variants),
        )
        for transcript_record in family.transcripts
    ]
    try:
        cost = sw.infer(sw.family_from(f"[&R]{text[-1]};", rows), settings).cost
    except sw.NoForestError:
        cost = math.inf
    event_cost = settings.change if settings.change < math.inf else settings.birth + settings.death
    cost += event_cost * count_gene_events(family)
    assert ScoredTree(family).bound_cost(settings, sw.Job()) == pytest.approx((cost, cost))


def test_one_third_of_four_gene_shuffles_preserve_the_tree():
    test = sw.signal(sw.family_from("((a,b),(c,d));", ROWS), shuffles=200)
    assert len({shuffle.cost for shuffle in test.null}) == 2
    assert test.observed == min(test.null)
    assert test.p_value == (1 + test.null.count(test.observed)) / 201 == pytest.approx(1 / 3, abs=0.1)


def test_signal_is_detected_and_reproducible():
    family = sw.simulate(sw.Scenario(genes=16)).family
    test = sw.signal(family, shuffles=19)
    assert (test.p_value, test.undecided, test.stopped) == (0.05, 0, None)
    assert test.null[:3] == sw.signal(family, shuffles=3).null != sw.signal(family, shuffles=3, seed=2).null


def test_undecided_shuffle_raises_the_p_value():
    test = sw.signal(sw.family_from("((a,b),(c,d));", ROWS), shuffles=1)
    test = replace(test, observed=Bounds(10, 10), null=(Bounds(9, 15), Bounds(11, 15), Bounds(10, 10)))
    assert (test.as_cheap, test.undecided, test.p_value) == (2, 1, 0.75)


def test_a_cancelled_test_keeps_its_shuffles():
    job = sw.Job(lambda progress: progress.stage.startswith("shuffling: 5 ") and job.cancel())
    test = sw.signal(sw.example_family("MAG"), job=job)
    assert (test.stopped, len(test.null) in (5, 6), test.undecided) == ("cancelled", True, 0)


def test_invalid_input_is_rejected():
    with pytest.raises(sw.InputError, match="siblings"):
        sw.signal(sw.family_from("[&R](a,b,c,d);", ROWS))
    with pytest.raises(sw.InputError, match="shuffles"):
        sw.signal(sw.example_family("MAG"), shuffles=0)
    with pytest.raises(sw.NoForestError):
        sw.signal(sw.example_family("MAG"), sw.Settings(change=math.inf, model="extended"))


def test_the_threshold_changes_no_decision(monkeypatch):
    family = sw.simulate(sw.Scenario(genes=7, unannotated=0.6, gain_rate=0, loss_rate=0.05, seed=3)).family
    exact = sw.signal(family, shuffles=40)
    monkeypatch.setattr(signal, "MAX_EXACT_TRANSCRIPTS", 0)
    truncated = sw.signal(family, shuffles=40)
    assert (truncated.p_value, truncated.undecided) == (exact.p_value, 0)
    assert all(low <= bounds.cost <= high for (low, high), bounds in zip(truncated.null, exact.null, strict=True))


def test_a_difference_in_one_exon_is_not_significant():
    families = {text: sw.family_from(text, ROWS) for text in ("((a,c),(b,d));", "((a,b),(c,d));", "((a,d),(b,c));")}
    rivals = sw.rank_trees(families).rivals
    assert [rival.gene_events for rival in rivals] == [3, 1, 3]
    assert [rival.bounds.cost - 3 * rival.gene_events for rival in rivals] == [
        sw.infer(family).cost for family in families.values()
    ]
    assert [rival.rank for rival in rivals] == [1, 1, 1]
    assert rivals[0].p_value > 0.2
    with pytest.raises(sw.InputError, match=r"differ in genes.*'d'"):
        sw.rank_trees({**families, "three": sw.family_from("((a,b),c);", ROWS[:-1])})


@pytest.mark.parametrize("model", ["basic", "extended"])
def test_a_difference_in_many_exons_is_significant(model):
    rows = [(gene, "t", ["e", *(f"{gene in 'ab'}{index}" for index in range(6))]) for gene in "abcd"]
    families = {text: sw.family_from(text, rows) for text in ("((a,c),(b,d));", "((a,b),(c,d));", "((b,a),(d,c));")}
    ranking = sw.rank_trees(families, sw.Settings(model=model))
    assert [(rival.rank, rival.p_value) for rival in ranking.rivals] == [(2, 0.02), (1, 1), (1, 1)]
    assert ranking.stopped is None


def test_the_species_tree_of_mag_ranks_above_one_that_joins_fugu_to_human():
    family = sw.example_family("MAG")
    wrong = sw.family_from("((fugu,human),(zebrafish,(mouse,rat)));", list_rows(family))
    assert sw.infer(wrong).cost < sw.infer(family).cost
    assert [rival.rank for rival in sw.rank_trees({"wrong": wrong, "species": family}).rivals] == [2, 1]

    job = sw.Job(lambda progress: progress.stage.startswith("resampling exons: 10 ") and job.cancel())
    ranking = sw.rank_trees({"wrong": wrong, "species": family}, job=job)
    assert (ranking.stopped, [rival.rank for rival in ranking.rivals]) == ("cancelled", [1, 1])


@pytest.mark.parametrize("seed", range(10))
def test_a_resample_costs_the_same_as_its_parsed_table(seed):
    family, random = make_random_family(seed, max_exons=8), Random(seed)
    names = random.choices(family.exons, k=len(family.exons))
    resampled = resample_exons(ScoredTree(family), names)
    tree, text, rows = family.tree, [], []
    for gene, children in enumerate(tree.children):
        text.append(f"({','.join(text[child] for child in children)})" if children else tree.names[gene])
    for gene, name, labels in list_rows(family):
        copies = [f"x{i}{label}" for i, exon in enumerate(names) for label in labels if label.split("=")[0] == exon]
        rows.append((gene, name, ["constant", *copies]))
    parsed = ScoredTree(sw.family_from(f"[&R]{text[-1]};", rows))
    assert resampled.bound_cost(sw.Settings(), sw.Job()) == parsed.bound_cost(sw.Settings(), sw.Job())


@pytest.mark.parametrize("name", ["ranking-1", "signal-1"])
def test_documents_without_gene_events_still_match_their_schema(name):
    document = json.loads((Path(__file__).with_name("samples") / f"{name}.json").read_text())
    assert "gene_event_cost" not in document
    jsonschema.validate(document, build_schemas()[f"{name}.schema.json"])
