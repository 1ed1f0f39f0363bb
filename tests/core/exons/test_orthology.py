import random
from itertools import pairwise

import numpy as np
import pytest
from annotation_files import build_gene, write_ensembl
from shared_data import SHARED_DATA_DIRECTORY, requires_shared_data
from simulated_genomes import (
    Atom,
    generate_bases,
    generate_codons,
    get_actual_pairs,
    get_expected_pairs,
    mutate_atom,
    simulate_genomes,
)

from splicewood import Job, Rules, StoppedError, build_exons
from splicewood.exons import profile
from splicewood.exons.chaining import Hit, find_best_chain

rng = random.Random(1)
FIRST, LAST = "ATG" + generate_codons(rng, 40), generate_codons(rng, 40) + "TAA"
A, B, C, D = (generate_codons(rng, 35) for _ in range(4))


def mutate_bases(bases, distance=0.05, seed=0):
    return mutate_atom(random.Random(seed), Atom("start", bases, 0), distance).bases


def build_exon_paths(tmp_path, *genes, **rules):
    """Return each transcript's exons. Each of `genes` is its blocks between FIRST and LAST, and its transcripts."""
    built_genes = [
        build_gene(
            rng,
            f"g{index}",
            {"f": FIRST, **blocks, "l": LAST},
            {name: f"f {paths_of_gene} l" for name, paths_of_gene in paths.items()},
        )
        for index, (blocks, paths) in enumerate(genes)
    ]
    built = build_table(tmp_path, built_genes, **rules)
    return {
        name: " ".join(row.exon for row in built.exon_map if row.transcript == name)
        for _, paths_of_gene in genes
        for name in paths_of_gene
    }


def build_table(tmp_path, genes, **rules):
    tree = "[&R](" + ",".join(f"{gene.name}:1" for gene in genes) + ");"
    return build_exons(write_ensembl(tmp_path, genes, tree), rules=Rules(**rules))


@pytest.mark.parametrize("utrs", [False, True])
def test_precision_and_recall_on_simulated_families(tmp_path, utrs):
    correct_count = actual_count = expected_count = 0
    for seed in range(100, 106):
        genes, tree = simulate_genomes(seed)
        assert {gene.strand for gene in genes} == {1, -1}
        built = build_exons(write_ensembl(tmp_path / str(seed), genes, tree), rules=Rules(utrs=utrs))
        actual_pairs, expected_pairs = get_actual_pairs(built), get_expected_pairs(genes, utrs)
        correct_count, actual_count, expected_count = (
            correct_count + len(actual_pairs & expected_pairs),
            actual_count + len(actual_pairs),
            expected_count + len(expected_pairs),
        )
        for gene in genes:
            for name, exons in gene.exons.items():
                low, high = (0, len(gene.genome)) if utrs else gene.coding[name]
                covered = [
                    position
                    for row in built.exon_map
                    if row.transcript == name
                    for position in range(row.start, row.end + 1)
                ]
                assert sorted(covered) == sorted(
                    position for first, last, _ in exons for position in range(max(first, low), min(last, high) + 1)
                )
    assert correct_count / actual_count >= 0.98
    assert correct_count / expected_count >= 0.98


def test_fused_exon_is_split_at_the_orthologous_splice_site(tmp_path):
    genes = [
        build_gene(rng, "one", {"a": FIRST + A + LAST}, {"t": "a"}),
        build_gene(rng, "two", {"a": FIRST + A[:50], "b": A[50:] + LAST}, {"u": "a b"}),
    ]
    rows = build_table(tmp_path, genes).exon_map
    lengths = [(row.exon, row.end - row.start + 1) for row in rows]
    assert lengths[:2] == lengths[2:] == [("e1", len(FIRST) + 50), ("e2", len(A) - 50 + len(LAST))]


def test_alternative_sites_and_retained_introns_become_separate_exons(tmp_path):
    blocks = {"n": "CAG", "+a": A, "+i": B, "+c": C}
    actual = build_exon_paths(
        tmp_path, (blocks, {"short": "a c", "long": "n a c", "retained": "a i c"}), (blocks, {"t": "n a c"})
    )
    assert actual == {
        "short": "e1 e3 e5 e6",
        "long": "e1 e2 e3 e5 e6",
        "retained": "e1 e3 e4 e5 e6",
        "t": actual["long"],
    }


def test_micro_exons_are_resolved_by_flanking_anchors(tmp_path):
    actual = build_exon_paths(
        tmp_path,
        ({"m": "GCTAAG", "a": A, "n": "GCTAAG"}, {"both": "m a n", "none": "a"}),
        ({"a": mutate_bases(A), "n": "GCAAAG"}, {"second": "a n"}),
        ({"m": "TTCCCC", "a": A}, {"unrelated": "m a"}),
    )
    first, middle, second = actual["both"].split()[1:4]
    assert actual["second"].split()[1:3] == [middle, second]
    assert actual["unrelated"].split()[1] not in (first, second)


def test_mutually_exclusive_duplicates_remain_distinct(tmp_path):
    duplicate = mutate_bases(A, 0.12, seed=5)
    actual = build_exon_paths(
        tmp_path,
        ({"a": mutate_bases(A, 0.02, 1)}, {"only-a": "a"}),
        ({"b": mutate_bases(duplicate, 0.02, 2)}, {"only-b": "b"}),
        ({"a": A, "b": duplicate}, {"a": "a", "b": "b"}),
    )
    assert (actual["only-a"], actual["only-b"]) == (actual["a"], actual["b"]) == ("e1 e2 e4", "e1 e3 e4")


def test_independent_duplicates_are_not_orthologs(tmp_path):
    actual = build_exon_paths(
        tmp_path,
        ({"a": A, "b": mutate_bases(A, 0.15, seed=5)}, {"a": "a", "b": "b"}),
        ({"a": A, "c": mutate_bases(A, 0.02, seed=6)}, {"a2": "a", "c": "c"}),
    )
    assert actual["a"] == actual["a2"]
    assert len({actual["a"], actual["b"], actual["c"]}) == 3


def test_retained_fragment_gets_the_correct_reading_frame(tmp_path):
    gene = build_gene(rng, "g", {"f": FIRST[:7], "+a": FIRST[7:], "l": LAST}, {"whole": "f a l", "cut": "a l"})
    built = build_table(tmp_path, [gene], keep_incomplete=True)
    assert {transcript.name: transcript.exons for transcript in built.family.transcripts} == {
        "whole": (0, 1, 2),
        "cut": (1, 2),
    }


def test_kmer_prefilter_matches_exhaustive_search(tmp_path, monkeypatch):
    directory = write_ensembl(tmp_path, *simulate_genomes(3, genes=14, distance=0.02))
    monkeypatch.setattr(profile, "_MIN_PREFILTER_SCORE", 10**9)
    exhaustive = build_exons(directory)
    monkeypatch.undo()
    assert get_actual_pairs(build_exons(directory)) == get_actual_pairs(exhaustive)


def test_non_collinear_exon_is_not_an_ortholog(tmp_path):
    blocks = {"a": A, "b": B, "c": C, "d": D}
    actual = build_exon_paths(
        tmp_path, (blocks, {"t": "a b c d"}), ({"b": B, "c": C, "d": D, "a": A}, {"u": "b c d a"})
    )
    assert actual == {"t": "e1 e2 e3 e4 e5 e7", "u": "e1 e3 e4 e5 e6 e7"}


def test_mutually_exclusive_exons_match_in_either_order(tmp_path):
    actual = build_exon_paths(
        tmp_path, ({"a": A, "b": B}, {"a": "a", "b": "b"}), ({"b": B, "a": A}, {"a2": "a", "b2": "b"})
    )
    assert actual["a"] == actual["a2"] != actual["b"] == actual["b2"]


def test_exon_longer_than_a_tile_remains_one_exon(tmp_path):
    long_exon = generate_codons(rng, 3500)
    actual = build_exon_paths(
        tmp_path, ({"a": long_exon}, {"t": "a"}), ({"a": mutate_bases(long_exon[:3000] + long_exon[3600:])}, {"u": "a"})
    )
    assert actual == {"t": "e1 e2 e3", "u": "e1 e2 e3"}


def test_non_coding_transcripts_and_variable_start_sites_share_exons(tmp_path):
    blocks = {
        "far": generate_bases(rng, 30),
        "+u": generate_bases(rng, 120),
        "+f": FIRST,
        "+i": generate_bases(rng, 200),
        "+l": LAST,
        "+v": B,
    }
    paths = {"t": "far u f l v", "late": "u f l v", "retained": "u f i l v"}
    coding = {"t": ["f", "l"], "late": ["f", "l"], "retained": None}
    only_retained = build_gene(rng, "h", blocks, {"r": paths["retained"]}, {"r": None})
    built = build_table(tmp_path, [build_gene(rng, "g", blocks, paths, coding), only_retained], non_coding=True)
    exons = {transcript.names: transcript.exons for transcript in built.family.transcripts}
    assert exons == {("late", "t"): (0, 1, 3, 4), ("retained",): (0, 1, 2, 3, 4), ("r",): (0, 1, 2, 3, 4)}


def test_chain_score_matches_brute_force():
    for seed in range(30):
        seeded_rng = random.Random(seed)
        anchors = [(seeded_rng.randrange(6), seeded_rng.randrange(6), seeded_rng.uniform(1, 9)) for _ in range(7)]
        hits = [Hit(np.array([base]), np.array([column]), bits) for base, column, bits in anchors]
        subsets = (sorted(anchor for bit, anchor in enumerate(anchors) if mask >> bit & 1) for mask in range(128))
        collinear_subsets = (
            subset
            for subset in subsets
            if all(left[0] < right[0] and left[1] < right[1] for left, right in pairwise(subset))
        )
        expected_score = max(sum(anchor[2] for anchor in subset) for subset in collinear_subsets)
        assert sum(hit.bit_score for hit in find_best_chain(hits, np.arange(6))) == pytest.approx(expected_score)


def test_cancellation_raises_stopped_error(tmp_path):
    job = Job(lambda progress: job.cancel())
    with pytest.raises(StoppedError):
        build_exons(write_ensembl(tmp_path, *simulate_genomes(0, 3)), job=job)


@requires_shared_data
def test_mapk8_exons_6a_and_6b_remain_distinct():
    built = build_exons(SHARED_DATA_DIRECTORY / "thoraxe/MAPK8-wide")
    first, second = ({row.exon for row in built.alignments if motif in row.protein} for motif in ("HKILF", "GGVLF"))
    assert len(first) == len(second) == 1
    assert first != second


@requires_shared_data
@pytest.mark.parametrize(("name", "genes"), [("CAMK2A", 10), ("KIF1B", 2), ("GPRIN1", 7)])
def test_real_families_have_an_exon_in_every_gene(name, genes):
    family = build_exons(SHARED_DATA_DIRECTORY / "thoraxe" / name).family
    assert len(family.tree.leaves) == genes
    assert any(
        len({transcript.gene for transcript in family.transcripts if e in transcript.exons}) == genes
        for e in range(len(family.exons))
    )
