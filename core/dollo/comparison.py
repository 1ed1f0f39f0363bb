"""Marginal likelihoods of trees by bridge sampling (Meng & Wong 1996), and the Bayes factors between them."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from splicewood.array_types import Floats
from splicewood.dollo.ascertainment import check_default_rule
from splicewood.dollo.branch_target import MAX_BRANCHES, BranchTarget
from splicewood.dollo.chains import (
    McmcRun,
    Trace,
    describe_nonconvergence,
    find_posterior_mode,
    run_branch_chains,
    run_chains,
)
from splicewood.dollo.dataset import Dataset
from splicewood.dollo.predictive import PredictiveCheck, check_predictions
from splicewood.dollo.selection import Selection, run_rate_tests
from splicewood.dollo.settings import DEFAULT_MODEL, DEFAULT_SAMPLING, Model, Sampling
from splicewood.dollo.target import Target
from splicewood.errors import InputError, StoppedError
from splicewood.jobs import Job
from splicewood.mcmc.diagnostics import compute_ess, compute_quantiles
from splicewood.text import format_items, quote_name
from splicewood.tree import GeneTree

SAME_UNROOTED_TREE = "root not identified"
_CUMULATIVE_POINTS = 20
_TARGET_STANDARD_ERROR = 0.01
_MAX_FIRST_BATCH = 20_000  # proposals
_MAX_PROPOSALS_PER_DRAW = 16  # per posterior draw
# Kass & Raftery's (1995) interpretation of a log10 Bayes factor.
_EVIDENCE_CATEGORIES = ((2, "decisive"), (1, "strong"), (0.5, "substantial"), (0, "barely worth mentioning"))


class CumulativeEstimate(NamedTuple):
    """The estimates of a log marginal likelihood from the first `draws` draws of each chain."""

    draws: int
    log_marginal: float
    harmonic_mean: float


@dataclass(frozen=True)
class MarginalLikelihood:
    """One tree's log marginal likelihood, and its Bayes factor relative to the best tree."""

    data: Dataset
    log_marginal: float
    standard_error: float
    harmonic_mean: float  # the paper's estimator, whose variance can be infinite: for comparison only
    parameters: dict[str, tuple[float, float, float]]  # median, low, high
    converged: bool
    notes: tuple[str, ...]
    cumulative: tuple[CumulativeEstimate, ...] = ()
    # The remaining fields are None if the trees cannot be compared.
    rank: int | None = None
    log10_bayes_factor: float | None = None  # for the best tree against this one
    log10_error: float | None = None
    probability: float | None = None  # the posterior probability, under a uniform prior on the compared trees
    differs_only_in_root: bool = False  # from the best tree, under branch rates, which cannot locate the root

    @property
    def evidence(self) -> str:
        """The category of the evidence against this tree, after subtracting two standard errors."""
        if self.log10_bayes_factor is None or self.rank == 1:
            return ""
        if self.differs_only_in_root:
            return SAME_UNROOTED_TREE
        lower_bound = max(0.0, self.log10_bayes_factor - 2 * (self.log10_error or 0))
        return next(label for threshold, label in _EVIDENCE_CATEGORIES if lower_bound >= threshold)


@dataclass(frozen=True)
class Comparison:
    """The marginal likelihood of each tree, in input order."""

    trees: tuple[MarginalLikelihood, ...]
    notes: tuple[str, ...]
    selection: Selection
    check: PredictiveCheck | None  # on the best tree


def compare(
    datasets: Sequence[Dataset],
    model: Model = DEFAULT_MODEL,
    sampling: Sampling = DEFAULT_SAMPLING,
    *,
    job: Job | None = None,
) -> Comparison:
    """Compare trees on one matrix by their marginal likelihoods.

    Parameters
    ----------
    datasets : sequence of Dataset
        One matrix on each tree, as returned by `read_rivals`.
    model : Model
        By default only the topologies are used, and each branch has its own gains and losses. With `clock` the node
        heights are estimated; with `branch_rates=False` the lengths are used as written.
    sampling : Sampling
        The MCMC settings. The time limit covers all trees.
    job : Job, optional
        Receives progress, and can cancel the call.

    Returns
    -------
    Comparison
        The log marginal likelihood, rank and Bayes factor of each tree.

    Examples
    --------
    >>> from splicewood import dollo
    >>> from splicewood.dollo.reading import example_files
    >>> matrix, trees = example_files()
    >>> datasets = dollo.read_rivals(matrix, trees[:2])
    >>> [tree.rank for tree in dollo.compare(datasets, sampling=dollo.Sampling(ess=100)).trees]
    [1, 2]
    """
    if not datasets or any(not _has_same_characters(data, datasets[0]) for data in datasets):
        raise InputError("trees can be compared only on the same characters of the same taxa")
    job = job or Job()
    job.start(sampling.time_limit)
    if model.branch_rates is None:
        model = replace(model, branch_rates=not model.clock)
    if model.branch_rates:
        datasets = [data.remove_lengths() for data in datasets]
    check_default_rule(datasets, model, job)
    selection = _select_model(datasets, model, job)
    model, best_trace = selection.model, None
    marginals: list[MarginalLikelihood] = []
    notes = []
    for tree_number, data in enumerate(datasets, 1):
        try:
            time_budget = job.seconds_left / (len(datasets) - len(marginals))
            stage = f"tree {tree_number} of {len(datasets)}"
            marginal, trace = _estimate_marginal_likelihood(data, model, sampling, job, stage, time_budget)
            if all(marginal.log_marginal > other.log_marginal for other in marginals):
                best_trace = trace
            marginals.append(marginal)
        except StoppedError:
            if not marginals:
                raise
            skipped_names = format_items([quote_name(data.name) for data in datasets[len(marginals) :]])
            notes.append(f"The run stopped before these trees were done, and they are left out: {skipped_names}.")
            break
    if model.clock and len({len(marginal.data.tree) for marginal in marginals}) > 1:
        notes.append(
            "No Bayes factors are given: the trees have different numbers of ancestors, so their improper priors on "
            "the heights do not share a constant. Resolve the polytomies, or compare the trees without a clock."
        )
        return Comparison(tuple(marginals), (*notes, *selection.notes), selection, None)

    order = sorted(range(len(marginals)), key=lambda index: -marginals[index].log_marginal)
    best, log_total = marginals[order[0]], np.logaddexp.reduce([marginal.log_marginal for marginal in marginals])
    for rank, index in enumerate(order, 1):
        marginals[index] = replace(
            marginals[index],
            rank=rank,
            log10_bayes_factor=(best.log_marginal - marginals[index].log_marginal) / math.log(10),
            log10_error=(rank > 1) * math.hypot(best.standard_error, marginals[index].standard_error) / math.log(10),
            probability=math.exp(marginals[index].log_marginal - log_total),
            differs_only_in_root=bool(model.branch_rates)
            and rank > 1
            and _find_splits(marginals[index].data.tree) == _find_splits(best.data.tree),
        )
    if names := [quote_name(marginal.data.name) for marginal in marginals if marginal.differs_only_in_root]:
        notes.append(
            f"Without its root, the best tree is the same as {format_items(names)}. With free branch lengths the data "
            "cannot locate the root, so that Bayes factor reflects the prior. Add an outgroup, or assume a clock."
        )
    assert best_trace is not None
    check = check_predictions(best.data, model, {None: best_trace.thin_draws}, sampling.seed, job)
    return Comparison(tuple(marginals), (*notes, *selection.notes, *(check.notes if check else ())), selection, check)


def _select_model(datasets: Sequence[Dataset], model: Model, job: Job) -> Selection:
    """Under branch rates, use gamma rates if any tree needs them. Otherwise test the assumptions on every tree."""
    simplest = replace(model, gamma=bool(model.gamma))
    if (model.branch_rates and model.gamma is not None) or max(data.tree.root for data in datasets) > MAX_BRANCHES:
        return Selection(simplest)
    tests = [run_rate_tests([data], model, job, tests_branches=not model.branch_rates) for data in datasets]
    branch_tests, gamma_tests = ([test for test in column if test] for column in zip(*tests, strict=True))
    leaves_misfit = all(test.leaves_misfit for test in gamma_tests)
    gamma_tests = [test._replace(leaves_misfit=leaves_misfit) for test in gamma_tests]
    if not model.branch_rates:  # a wrong tree can fail either test, so warn only if all trees do
        return Selection(simplest, min(branch_tests), min(gamma_tests, default=None))
    return Selection(replace(model, gamma=max(gamma_tests).is_rejected), None, max(gamma_tests))


def _find_splits(tree: GeneTree) -> set[frozenset[str]]:
    """Return the splits of `tree` without its root, each as the side that lacks the first taxon."""
    clades = [
        frozenset[str]() if children else frozenset([name])
        for name, children in zip(tree.names, tree.children, strict=True)
    ]
    for node, parent in enumerate(tree.parents[:-1]):
        clades[parent] |= clades[node]
    first_taxon = min(clades[-1])
    return {clades[-1] - clade if first_taxon in clade else clade for clade in clades[:-1]}


def _has_same_characters(first: Dataset, second: Dataset) -> bool:
    first_matrix, second_matrix = first.matrix, second.matrix
    return first_matrix is second_matrix or (
        (first_matrix.taxa, first_matrix.symbols) == (second_matrix.taxa, second_matrix.symbols)
        and np.array_equal(first_matrix.cells, second_matrix.cells)
        and np.array_equal(first_matrix.counts, second_matrix.counts)
    )


def _estimate_marginal_likelihood(
    data: Dataset, model: Model, sampling: Sampling, job: Job, stage: str, time_budget: float
) -> tuple[MarginalLikelihood, Trace]:
    # Two thirds of `time_budget` are reserved for the diagnostics and for bridge sampling.
    soft_deadline = time.monotonic() + time_budget / 3
    target = BranchTarget(data, model, job) if model.branch_rates else Target([data], model, job)
    rng = np.random.default_rng(sampling.seed)
    if isinstance(target, BranchTarget):
        run = run_branch_chains(target, sampling, rng, stage, soft_deadline=soft_deadline)
    else:
        run = run_chains(target, find_posterior_mode(target), sampling, rng, stage, soft_deadline=soft_deadline)
    job.report_progress(f"{stage}: bridge sampling")
    posterior_log_ratios, proposal_log_ratios = _draw_log_ratios(target, run, rng, soft_deadline)
    log_marginal, standard_error = _solve_bridge_estimator(posterior_log_ratios, proposal_log_ratios)
    trace, draw_count, cumulative = run.trace, posterior_log_ratios.shape[1], []
    for count in np.unique(np.linspace(0, draw_count, _CUMULATIVE_POINTS + 1).clip(10).astype(int)).tolist():
        proposal_count = math.ceil(len(proposal_log_ratios) * count / draw_count)
        estimate = _solve_bridge_estimator(posterior_log_ratios[:, :count], proposal_log_ratios[:proposal_count])[0]
        log_likelihood = trace.log_likelihood[:, :count].ravel()
        harmonic_mean = math.log(log_likelihood.size) - float(np.logaddexp.reduce(-log_likelihood))
        cumulative.append(CumulativeEstimate(count, estimate, harmonic_mean))
    parameters = {}
    for quantity, draws in zip(trace.quantities, trace.draws, strict=True):
        median, low, high = compute_quantiles(draws, 0.5, 0.025, 0.975)
        parameters[quantity.name] = median, low, high
    notes = describe_nonconvergence(run, sampling)
    if standard_error > 0.25:
        notes.append("The standard error is large, and itself uncertain; ask for more effective draws.")
    return MarginalLikelihood(
        data, log_marginal, standard_error, harmonic_mean, parameters, run.converged, tuple(notes), tuple(cumulative)
    ), trace


def _draw_log_ratios(
    target: Target | BranchTarget, run: McmcRun, rng: np.random.Generator, soft_deadline: float
) -> tuple[Floats, Floats]:
    """Return the log importance ratios of `run`'s draws, and of enough draws from a proposal independent of them."""
    proposal, points = run.sampler.proposal, run.draws.points
    log_density = run.draws.values[:, :, 0]
    posterior_log_ratios = log_density - proposal.compute_log_density(points.reshape(log_density.size, -1)).reshape(
        log_density.shape
    )
    proposal_log_ratios = np.zeros(0)
    # Under branch rates, the posterior draws limit the precision long before the proposals do.
    max_proposal_count = (2 if isinstance(target, BranchTarget) else _MAX_PROPOSALS_PER_DRAW) * log_density.size
    while True:
        proposal_draws = proposal.draw_points(
            max(min(posterior_log_ratios.size, _MAX_FIRST_BATCH), len(proposal_log_ratios)), rng
        )
        proposal_log_ratios = np.append(
            proposal_log_ratios,
            target.evaluate(proposal_draws).log_density - proposal.compute_log_density(proposal_draws),
        )
        _, standard_error = _solve_bridge_estimator(posterior_log_ratios, proposal_log_ratios)
        if (
            standard_error < _TARGET_STANDARD_ERROR
            or time.monotonic() > soft_deadline
            or len(proposal_log_ratios) >= max_proposal_count
        ):
            return posterior_log_ratios, proposal_log_ratios


def _solve_bridge_estimator(posterior_log_ratios: Floats, proposal_log_ratios: Floats) -> tuple[float, float]:
    """Solve the optimal bridge estimator on log importance ratios; the error is Fruehwirth-Schnatter's (2004)."""
    log_size_ratio = math.log(compute_ess(posterior_log_ratios) / len(proposal_log_ratios))
    estimate = compute_quantiles(posterior_log_ratios, 0.5)[0]
    for _ in range(500):
        numerator_terms = np.exp(
            proposal_log_ratios - estimate - np.logaddexp(proposal_log_ratios - estimate + log_size_ratio, 0)
        )
        denominator_terms = np.exp(-np.logaddexp(posterior_log_ratios - estimate + log_size_ratio, 0))
        step = math.log(max(numerator_terms.mean(), 1e-300) / denominator_terms.mean())
        estimate += step
        if abs(step) < 1e-8:
            break
    variance = (numerator_terms / numerator_terms.mean()).var() / len(numerator_terms) + (
        denominator_terms / denominator_terms.mean()
    ).var() / compute_ess(denominator_terms)
    return estimate, math.sqrt(variance)
