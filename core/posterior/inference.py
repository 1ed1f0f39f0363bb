"""A run of the probabilistic model on one family, from its settings to its result."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from splicewood.array_types import Floats, Ints
from splicewood.errors import InputError
from splicewood.family import Family
from splicewood.jobs import Job
from splicewood.posterior.prior import DEFAULT_PRIOR, Prior
from splicewood.posterior.result import (
    PROBABILITY_DECIMALS,
    Diagnostics,
    OrthologResult,
    Posterior,
    assemble_ortholog_result,
)
from splicewood.posterior.sample import PosteriorSample
from splicewood.posterior.sampler import sample_posterior
from splicewood.posterior.settings import DEFAULT_SOLUTION_COUNT, OrthologSettings
from splicewood.text import format_names

MIN_PREDICTED_PROBABILITY = 0.05
_PROVISIONAL_PAUSE_RATIO = 4  # sampling time for each second that a provisional result takes
_DEFAULT_SETTINGS = OrthologSettings()


def infer_orthologs(
    family: Family,
    settings: OrthologSettings = _DEFAULT_SETTINGS,
    *,
    species: Mapping[str, str] | None = None,
    prior: Prior = DEFAULT_PRIOR,
    thread_count: int | None = None,
    job: Job | None = None,
    on_provisional: Callable[[OrthologResult], None] | None = None,
) -> OrthologResult:
    """Estimate which isoforms are orthologous, allowing for transcripts that the annotations lack.

    Parameters
    ----------
    family : Family
        The gene tree and its transcripts.
    settings : OrthologSettings
        The seed and the limits.
    species : mapping of str to str, optional
        The species of each leaf, by its name. By default, each leaf is its own species.
    prior : Prior, optional
        The prior of the rates and of the annotation depths, such as the `prior` of a run of many families.
    thread_count : int, optional
        The maximum number of threads. It does not affect the result.
    job : Job, optional
        Reports progress, and can cancel the run.
    on_provisional : callable, optional
        Called with provisional results on the calling thread, while the chains run.

    Returns
    -------
    OrthologResult
        The summary forest, other draws and the probabilities. After an early stop, `converged` is False.

    Examples
    --------
    >>> import splicewood as sw
    >>> result = sw.infer_orthologs(sw.example_family("MAG"))
    >>> result.converged
    True
    """
    job, leaf_species = job or Job(), list_species(family, species)
    job.start(settings.seconds_allowed)
    next_report_time = 0.0

    def report_round(sample: PosteriorSample) -> None:
        nonlocal next_report_time
        if on_provisional and (start_time := time.monotonic()) >= next_report_time:
            result = _build_result(family, replace(settings, max_solutions=1), leaf_species, sample, job.seconds)
            on_provisional(replace(result, settings=settings, is_provisional=True))
            next_report_time = start_time + (time.monotonic() - start_time) * (1 + _PROVISIONAL_PAUSE_RATIO)

    sample = sample_posterior(
        family,
        job,
        seed=settings.seed,
        prior=prior,
        species=leaf_species,
        max_work=settings.max_work or math.inf,
        thread_count=thread_count,
        on_round=report_round if on_provisional else None,
    )
    return _build_result(family, settings, leaf_species, sample, job.seconds)


def list_species(family: Family, species: Mapping[str, str] | None) -> list[str]:
    """Return the species of each leaf of `family`. Raise `InputError` if `species` lacks a leaf."""
    names = [family.tree.names[leaf] for leaf in family.tree.leaves]
    if species is None:
        return [family.species.get(name, name) for name in names]
    if missing_names := [name for name in names if name not in species]:
        raise InputError(f"species must have an entry for each leaf, but lacks {format_names(missing_names)}")
    return [species[name] for name in names]


def _build_result(
    family: Family, settings: OrthologSettings, species: list[str], sample: PosteriorSample, seconds: float
) -> OrthologResult:
    alive_probabilities = _round_probabilities(sample.alive_probabilities)
    is_predicted = np.zeros(alive_probabilities.shape, bool)
    leaves = list(family.tree.leaves)
    is_predicted[:, leaves] = alive_probabilities[:, leaves] >= MIN_PREDICTED_PROBABILITY
    is_predicted[sample.summary, [transcript.gene for transcript in family.transcripts]] = False
    structures = {
        (group, gene): sample.predict_exons(group, gene) for group, gene in np.argwhere(is_predicted).tolist()
    }
    pairs = np.asarray(sample.pairs, np.int32).reshape(-1, 2)
    order = np.lexsort(pairs.T[::-1])
    posterior = Posterior(
        pairs[order],
        _round_probabilities(sample.pair_probabilities[order]),
        _round_probabilities(_compute_alone_probabilities(sample.draws if len(sample.draws) else sample.summary[None])),
        _round_probabilities(sample.birth_probabilities),
        alive_probabilities,
        {key: structure for key, structure in structures.items() if structure[0]},
        _round_probabilities(sample.depths),
        {name: (_round(low), _round(median), _round(high)) for name, (low, median, high) in sample.rates.items()},
        Diagnostics(
            bool(sample.converged),
            _round(sample.pair_error),
            _round(sample.r_hat),
            int(sample.sweep_count),
            int(sample.chain_count),
            sample.stopped,
        ),
    )
    partitions = _select_distinct_forests(sample, settings.max_solutions or DEFAULT_SOLUTION_COUNT)
    return assemble_ortholog_result(family, settings, species, partitions, posterior, {"sample": round(seconds, 6)})


def _round_probabilities(probabilities: Floats) -> Floats:
    return np.round(np.asarray(probabilities, np.float64).clip(0, 1), PROBABILITY_DECIMALS)


def _round(value: float) -> float:
    """Return `value` with four significant digits. An undefined diagnostic becomes infinite."""
    return math.inf if math.isnan(value) else float(f"{value:.4g}")


def _compute_alone_probabilities(draws: Ints) -> Floats:
    labels = draws + (int(draws.max()) + 1) * np.arange(len(draws))[:, None]
    probabilities: Floats = (np.bincount(labels.ravel())[labels] == 1).mean(axis=0)
    return probabilities


def _select_distinct_forests(sample: PosteriorSample, max_count: int) -> Ints:
    """Return the summary forest and the first distinct draws, `max_count` in all."""
    forests: dict[bytes, Ints] = {}
    for forest in sample.summary, *sample.draws:
        _, first_members, labels = np.unique(forest, return_index=True, return_inverse=True)
        forests.setdefault(first_members[labels].tobytes(), forest)
        if len(forests) == max_count:
            break
    return np.array(list(forests.values()), np.int32)
