"""The prior that many families share: their typical rates, and the annotation depth of each species.

The families' chains run in lockstep with a Gibbs sampler of the hyperparameters. Their posterior means then serve as
the prior of each family (empirical Bayes), so that the families can be run independently.
"""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from splicewood.errors import InputError, StoppedError
from splicewood.family import Family
from splicewood.jobs import Job
from splicewood.posterior.columns import ExonColumns
from splicewood.posterior.prior import DEFAULT_PRIOR, PARAMETER_NAMES, Prior
from splicewood.pyx.posterior_chain import Chain

MAX_POOLED_FAMILIES = 200
MAX_POOLED_TRANSCRIPTS = 400  # a larger family would dominate the time, and counts no more than another
ITERATION_COUNT = 200
_SWEEPS_PER_ITERATION = 4
WITHIN_FRACTION = 0.6  # of each default deviation that is expected among the families of one study
_WITHIN_WEIGHT = 10  # the number of families that this expectation is worth
_OFFSET_DEVIATION = 1.0  # of a species' offsets
_DECIMALS = 4


def fit_shared_prior(
    families: Sequence[Family], job: Job, *, seed: int = 1, species: Sequence[Sequence[str]] | None = None
) -> Prior:
    """Return the prior that `families` share, whatever their order. `species` names each family's leaves' species.

    Raise `StoppedError` if `job` stops.
    """
    members = []
    for index, family in enumerate(families):
        names = species[index] if species else [family.tree.names[leaf] for leaf in family.tree.leaves]
        if family.tree.root and len(family.transcripts) <= MAX_POOLED_TRANSCRIPTS:
            try:
                members.append((ExonColumns(family), list(names)))
            except InputError:
                continue
    if len(members) < 2:
        return DEFAULT_PRIOR
    members.sort(key=lambda member: repr((member[0].family.name, member[0].family.tree, member[0].family.transcripts)))
    species_names = sorted({name for _, names in members for name in names})
    leaf_species = [np.searchsorted(species_names, names) for _, names in members]
    leaves = [list(columns.family.tree.leaves) for columns, _ in members]
    rng = np.random.default_rng(seed)
    # The twin bonus is not normalised, so over many families it would bias the rates towards too few lineages.
    chains = [
        columns.start_chain(DEFAULT_PRIOR, np.zeros((len(columns.parents), 2)), rng, twin_bonus=1)
        for columns, _ in members
    ]

    default_means, default_variances = np.array(DEFAULT_PRIOR.means), np.square(DEFAULT_PRIOR.deviations)
    expected_variances = WITHIN_FRACTION**2 * default_variances
    between_variances = default_variances - expected_variances
    means, variances, offsets = default_means, expected_variances, np.zeros((len(species_names), 2))
    all_species, history = np.concatenate(leaf_species), []

    def advance_chain(index: int) -> None:
        chain: Chain = chains[index]
        gene_offsets = np.zeros((chain.gene_count, 2))
        gene_offsets[leaves[index]] = offsets[leaf_species[index]]
        chain.set_offsets(gene_offsets)
        chain.set_prior(means, np.sqrt(variances))
        labels, values = np.empty((1, chain.transcript_count), np.int32), np.empty((1, 4, chain.gene_count), np.float32)
        chain.run(job, _SWEEPS_PER_ITERATION, labels, np.empty((1, len(means))), values)

    thread_count = min(8, os.process_cpu_count() or 1)
    with ThreadPoolExecutor(thread_count) as executor:
        for iteration in range(ITERATION_COUNT):
            batches = (range(start, len(chains), thread_count) for start in range(thread_count))
            list(executor.map(lambda batch: list(map(advance_chain, batch)), batches))
            if job.stop_reason:
                raise StoppedError(f"stopped ({job.stop_reason}) while fitting the rates that the families share")
            job.report_progress("fitting the shared rates", fraction_complete=iteration / ITERATION_COUNT)
            parameters = np.array([chain.get_parameters() for chain in chains])
            weights = between_variances / np.maximum(between_variances + variances / len(chains), 1e-300)
            centres = default_means + weights * (parameters.mean(axis=0) - default_means)
            means = rng.normal(centres, np.sqrt((1 - weights) * between_variances))
            squares = _WITHIN_WEIGHT * expected_variances + np.square(parameters - means).sum(axis=0)
            variances = squares / rng.chisquare(_WITHIN_WEIGHT + len(chains), len(means))

            residuals = np.concatenate(
                [chain.get_residuals()[rows] for chain, rows in zip(chains, leaves, strict=True)]
            )
            spreads = np.repeat(np.exp(parameters[:, PARAMETER_NAMES.index("depth_spread")]), list(map(len, leaves)))
            leaf_precisions = np.column_stack([spreads**-2, np.ones(len(spreads))])
            precisions, sums = np.full(offsets.shape, _OFFSET_DEVIATION**-2), np.zeros(offsets.shape)
            np.add.at(precisions, all_species, leaf_precisions)
            np.add.at(sums, all_species, leaf_precisions * (residuals + offsets[all_species]))
            offsets = rng.normal(sums / precisions, precisions**-0.5)
            history.append((means, variances, sums / precisions))

    mean_draws, variance_draws, offset_draws = map(np.array, zip(*history[ITERATION_COUNT // 2 :], strict=True))
    deviations = np.sqrt(variance_draws.mean(axis=0) + mean_draws.var(axis=0)).round(_DECIMALS)
    rows = zip(species_names, *offset_draws.mean(axis=0).round(_DECIMALS).T.tolist(), strict=True)
    return Prior(tuple(mean_draws.mean(axis=0).round(_DECIMALS).tolist()), tuple(deviations.tolist()), tuple(rows))
