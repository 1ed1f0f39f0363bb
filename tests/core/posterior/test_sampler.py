"""The sampler's driver, its summaries and the shared prior."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from posterior_oracle import Model

import splicewood as sw
from splicewood.posterior.columns import UNKNOWN, ExonColumns
from splicewood.posterior.pooling import fit_shared_prior
from splicewood.posterior.prior import DEFAULT_PRIOR, PARAMETER_NAMES, Prior
from splicewood.posterior.sample import SUMMARY_THRESHOLD, LevelDraw, PosteriorSample, Trace
from splicewood.posterior.sampler import sample_posterior

MAG = sw.example_family("MAG")
PAIR = sw.family_from("(a,b);", [("a", "x", "e1"), ("b", "x", "e1")])


def make_sample(is_joined, parameters=None):
    """Return a sample of PAIR from (chains, draws) of whether its two transcripts share a tree."""
    rng, shape = np.random.default_rng(0), is_joined.shape
    labels = np.stack([np.zeros(shape), ~is_joined], axis=2).astype(np.int32)
    parameters = rng.normal(size=(*shape, len(PARAMETER_NAMES))) if parameters is None else parameters
    trace = Trace(labels, parameters, np.full((*shape, 4, 3), 0.5, np.float32))
    levels = [LevelDraw(np.zeros((3, 0), np.uint8), parameters[0, 0], np.ones(3, np.float32))]
    return PosteriorSample(ExonColumns(PAIR), trace, levels, DEFAULT_PRIOR, 1, 1)


def test_convergence_needs_agreement_on_pairs_and_rates_and_enough_draws():
    rng = np.random.default_rng(1)
    mixed = rng.random((4, 400)) < 0.5
    assert make_sample(mixed).converged
    assert not make_sample(rng.random((4, 400)) < [[0.5], [0.5], [0.5], [0.8]]).converged
    assert not make_sample(np.tile(np.arange(400) < 200, (4, 1))).converged  # the chains agree, but all drift
    assert not make_sample(np.ones((4, 100), bool)).converged
    assert not make_sample(np.ones((2, 400), bool)).converged
    shifted = rng.normal(size=(4, 400, len(PARAMETER_NAMES)))
    shifted[0, :, -1] += 1
    assert not make_sample(mixed, shifted).converged


def test_result_depends_on_the_seed_but_not_on_threads():
    one, many, other = (
        sample_posterior(MAG, sw.Job(), seed=seed, thread_count=count) for seed, count in ((1, 1), (1, 3), (2, 1))
    )
    assert one.converged
    assert np.array_equal(one.draws, many.draws)
    assert not np.array_equal(one.draws, other.draws)


def test_stopped_run_returns_a_forest_and_does_not_claim_convergence():
    (job := sw.Job()).cancel()
    for sample in sample_posterior(MAG, job), sample_posterior(MAG, sw.Job(), max_work=1e-9):
        assert sample.stopped
        assert not sample.converged
        assert len(set(zip(sample.summary, (each.gene for each in MAG.transcripts), strict=True))) == len(
            MAG.transcripts
        )
        assert sample.birth_probabilities.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("tree", "rows"),
    [
        ("a;", [("a", "x", "e1"), ("a", "y", "e1 e2")]),
        ("(a:0,b:1e9);", [("a", "x", "e1=p"), ("b", "x", "e1=q")]),
        ("((a,b,c),d);", [(gene, "x", "e1") for gene in "abcd"]),
    ],
)
def test_degenerate_families_converge(tree, rows):
    sample = sample_posterior(sw.family_from(tree, rows), sw.Job(), max_work=5)
    assert sample.converged
    assert np.isfinite(sample.alive_probabilities).all()


def test_no_single_move_improves_the_summary_forest():
    family = sw.simulate(sw.Scenario(genes=6, change_rate=0.3, unannotated=0.4, seed=3)).family
    sample = sample_posterior(family, sw.Job(), max_work=0.05)
    genes = np.array([transcript.gene for transcript in family.transcripts])
    gains = np.full((len(genes),) * 2, -SUMMARY_THRESHOLD)
    gains[*sample.pairs.T] += sample.pair_probabilities
    gains[genes[:, None] == genes] = -np.inf

    def compute_score(labels):
        return gains[np.triu(labels[:, None] == labels, 1)].sum()

    assert np.isfinite(best := compute_score(sample.summary))
    for transcript, label in itertools.product(range(len(genes)), range(sample.summary.max() + 2)):
        assert compute_score(np.where(np.arange(len(genes)) == transcript, label, sample.summary)) <= best + 1e-6


def test_lineages_are_alive_with_the_probability_of_bayes_rule():
    family = sw.family_from(
        "((a:1,b:2):1,c:3);", [("a", "x", "e1"), ("b", "x", "e2"), ("c", "x", "e3"), ("c", "y", "e4")]
    )
    prior = Prior(DEFAULT_PRIOR.means, (0.0,) * len(PARAMETER_NAMES))
    sample = sample_posterior(family, sw.Job(), prior=prior, max_work=0.05)
    assert sample.summary.tolist() == [0, 1, 2, 3]
    hazards, survivals = sample._gene_values[sample._order[:200], 1:3].transpose(1, 2, 0)
    a, b, c = map(family.tree.names.index, "abc")
    transcript = [each.gene for each in family.transcripts].index(a)
    ancestor, alive = family.tree.parents[a], sample.alive_probabilities[transcript]
    assert alive[a] == 1
    assert alive[b] == pytest.approx(((1 - hazards[a]) * survivals[b]).mean(), rel=1e-4)
    assert alive[c] == pytest.approx(((1 - hazards[a]) * (1 - hazards[ancestor]) * survivals[c]).mean(), rel=1e-4)


def test_predicted_inclusion_matches_pruning():
    family = sw.simulate(sw.Scenario(genes=4, exons=12, unannotated=0.4, switch_rate=0.5, seed=5)).family
    sample, columns = sample_posterior(family, sw.Job(), max_work=0.05), ExonColumns(family)
    checked_count = 0
    for tree in range(sample.summary.max() + 1):
        members, inclusion = np.flatnonzero(sample.summary == tree), sample._compute_inclusion(tree)
        for gene in set(family.tree.leaves) - set(columns.transcript_genes[members].tolist()):
            expected = []
            for levels, parameters in zip(sample._levels, sample._level_parameters, strict=True):
                model = Model(family.tree.parents, [*family.tree.lengths[:-1], 1], parameters)
                known = {columns.transcript_genes[member]: columns.states[member, 0] for member in members}
                joint, total = (
                    model.compute_exon_likelihood(known | extra, levels[:, :1].T) for extra in ({gene: 1}, {})
                )
                expected.append(joint / total)
            assert inclusion[gene, 0] == pytest.approx(np.mean(expected), abs=1e-4)
            checked_count += 1
    assert checked_count


def test_exclusive_exons_variants_and_truncations_are_one_column_each():
    rows = [
        ("a", "x", "1 2a 3=p 4 5 6"),
        ("a", "y", "1 2b 3=p 4 5 6"),
        ("b", "x", "1 2a 3=q 4 5 6"),
        ("b", "y", "1 2b"),
    ]
    columns = ExonColumns(family := sw.family_from("(a,b);", rows))
    assert sorted(columns.states.T.tolist()) in (
        [[0, 0, 1, UNKNOWN], [first, 1 - first, first, 1 - first], [1, 1, 1, 0]] for first in (0, 1)
    )
    for index, transcript in enumerate(family.transcripts):
        decoded = columns.decode_transcript(
            np.where(columns.states[index] == UNKNOWN, 0.9, columns.states[index]), [index]
        )
        assert decoded == (transcript.exons, transcript.variants)


def test_shared_prior_learns_which_species_is_poorly_annotated_in_any_order():
    families = []
    for seed in range(12):
        full = sw.simulate(sw.Scenario(genes=4, shape="balanced", exons=12, seed=seed)).family
        poor = full.tree.names.index("g1")
        rows = [
            (full.tree.names[t.gene], t.name, full.labels(t.exons, t.variants))
            for t in full.transcripts
            if t.gene != poor or t.name == "t1"
        ]
        families.append(replace(sw.family_from("((g1,g2),(g3,g4));", rows), name=str(seed)))
    prior = fit_shared_prior(families, sw.Job())
    depths = {name: depth for name, depth, _ in prior.species_offsets}
    assert depths.pop("g1") < min(depths.values()) - 1
    assert fit_shared_prior(families[::-1], sw.Job()) == prior
