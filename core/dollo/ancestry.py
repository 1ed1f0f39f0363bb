"""Ancestral states of every character, and the expected gains and losses on every branch."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from splicewood.array_types import Floats
from splicewood.dollo.chains import Trace
from splicewood.dollo.dataset import Dataset, get_reference_lengths
from splicewood.dollo.estimates import build_batch
from splicewood.dollo.history import HistoryReconstructor
from splicewood.dollo.likelihood import Likelihood, raise_if_stopped
from splicewood.dollo.matrix import build_allowed_states, find_distinct_rows
from splicewood.dollo.posterior import sample_selected_model
from splicewood.dollo.predictive import PredictiveCheck
from splicewood.dollo.process import ParameterBatch
from splicewood.dollo.rates import Rates, median_rates
from splicewood.dollo.selection import Selection, select_model
from splicewood.dollo.settings import DEFAULT_MODEL, DEFAULT_SAMPLING, Model, Sampling
from splicewood.errors import InputError
from splicewood.jobs import Job

MAX_PROBABILITY_COUNT = 100_000_000  # rows times nodes times states, when results are stored per character
_CHUNK_PROBABILITY_COUNT = 1 << 20
_MIN_DRAWS, _MAX_DRAWS = 400, 2000  # of the counts per branch
_DRAW_WORK = 200_000_000
_MIN_CHARACTER_DRAWS, _MAX_CHARACTER_DRAWS = 8, 100  # of the rates, for the probabilities per character
_CHARACTER_WORK = 10_000_000  # probabilities, over those draws


@dataclass(frozen=True, eq=False)
class CharacterAncestry:
    """Ancestral state probabilities for each row of the matrix."""

    states: Floats  # (rows, nodes, 1 + K): the posterior probability of absence and of each live state
    born: Floats  # (rows, nodes): the probability of birth on the parent branch; at the root, of any earlier birth
    history: NDArray[np.uint8]  # (rows, nodes): the joint maximum a posteriori states


class CountIntervals(NamedTuple):
    """Central 95% intervals of the counts at each node, as (nodes, 2)."""

    live: Floats
    gains: Floats
    losses: Floats


@dataclass(frozen=True, eq=False)
class Ancestors:
    """Expected counts among the characters of the matrix. Unobserved characters are not counted."""

    data: Dataset
    rates: Rates
    lengths: Floats
    live: Floats  # (nodes, K)
    gains: Floats  # (nodes): born on the parent branch
    losses: Floats  # (nodes): live at the parent, and absent at the node
    changes: Floats  # (nodes, K, K): in one live state at the parent, and in another at the node
    characters: CharacterAncestry | None
    intervals: CountIntervals
    has_rate_uncertainty: bool  # if False, everything is conditional on `rates`
    selection: Selection | None = None  # None unless the rates were sampled by this call
    check: PredictiveCheck | None = None


def ancestors(
    data: Dataset,
    model: Model = DEFAULT_MODEL,
    sampling: Sampling = DEFAULT_SAMPLING,
    *,
    rates: Rates | None = None,
    traces: Mapping[str | None, Trace] | None = None,
    per_character: bool = True,
    job: Job | None = None,
) -> Ancestors:
    """Reconstruct the ancestral states, and the expected gains and losses on every branch.

    Parameters
    ----------
    data : Dataset
        The tree and the character matrix.
    model : Model
        The observation rule and the free parameters. By default, rates vary between branches and between
        characters if a test rejects one rate.
    sampling : Sampling
        The MCMC settings, used if `rates` is None.
    rates : Rates, optional
        The rates to use; by default they are sampled. A group uses its own rates if `rates` has them.
    traces : mapping, optional
        The `traces` of the posterior whose medians are `rates`. Without them, `rates` are taken as certain.
    per_character : bool
        Whether to store the probabilities of every character, in addition to the totals per branch.
    job : Job, optional
        Receives progress, and can cancel the call.

    Returns
    -------
    Ancestors
        Expected counts per branch with their `intervals` and, in `characters`, probabilities per character.

    Examples
    --------
    >>> from splicewood import dollo
    >>> from splicewood.dollo.reading import example_files
    >>> matrix, trees = example_files()
    >>> data = dollo.read_dataset(trees[0], matrix)
    >>> rates = dollo.Rates(dollo.Process.of(mu=0.5, kappa=0.7, pi=(0.25, 0.75)))
    >>> round(dollo.ancestors(data, rates=rates).gains.sum()) == data.matrix.characters
    True
    """
    job, matrix, node_count = job or Job(), data.matrix, len(data.tree)
    state_count, row_count = rates.process.states if rates else model.states or matrix.states, len(matrix.counts)
    if per_character and row_count * node_count * (state_count + 2) > MAX_PROBABILITY_COUNT:
        raise InputError(
            f"{row_count:,} rows at {node_count:,} nodes exceed the limit of {MAX_PROBABILITY_COUNT:,} probabilities; "
            "request only the totals per branch (--branches-only, or per_character=False)"
        )
    selection = check = None
    if rates is None:
        job.start(sampling.time_limit)
        selection = select_model(data, model, job, follows_tests=True)
        posterior = sample_selected_model(data, selection, sampling, job)
        rates, traces, check = median_rates(posterior, model), posterior.traces, posterior.check
    job.start(None)
    job.report_progress("reconstructing ancestors")
    model, rng = replace(model, states=state_count), np.random.default_rng(sampling.seed)
    partitions = _split_groups(data, model, rates, traces or {}, job)
    work = sum(partition.likelihood.work * partition.point.categories for partition in partitions)
    draw_count = int(np.clip(_DRAW_WORK // work, _MIN_DRAWS, _MAX_DRAWS))
    expected = np.zeros((node_count, state_count * (state_count + 2)))
    drawn = np.zeros((draw_count, 3, node_count))
    for partition in partitions:
        likelihood, point, trace = partition.likelihood, partition.point, partition.trace
        draws, step = trace.thin_draws(draw_count) if trace else None, max(1, _CHUNK_PROBABILITY_COUNT // expected.size)
        if draws is None:
            expected += likelihood.count_events(point)[0]
        for start in range(0, draw_count, step):
            points = (
                build_batch(data.tree, model, draws[start : start + step])
                if draws
                else point.repeat_point(min(step, draw_count - start))
            )
            if draws:
                expected += likelihood.count_events(points).sum(axis=0) / draw_count
            live, gains, losses, _ = _summarise_events(likelihood.count_events(points, rng), state_count)
            drawn[start : start + step] += np.stack([live.sum(axis=2), gains, losses], axis=1)
    drawn.sort(axis=0)
    tail_count = draw_count // 40
    lengths = (
        rates.to_batch(data.tree, model).lengths.reshape(-1, node_count).mean(axis=0)
        if model.clock
        else get_reference_lengths(data.tree)
    )
    return Ancestors(
        data,
        rates,
        lengths,
        *_summarise_events(expected, state_count),
        _reconstruct_partitions(data, model, partitions, job) if per_character else None,
        CountIntervals(*drawn[[tail_count, -1 - tail_count]].transpose(1, 2, 0)),
        bool(traces),
        selection,
        check,
    )


def reconstruct_characters(data: Dataset, model: Model, rates: Rates, job: Job) -> CharacterAncestry:
    """Return only the probabilities and histories of each character, at `rates`."""
    return _reconstruct_partitions(data, model, _split_groups(data, model, rates, {}, job), job)


class _Partition(NamedTuple):
    """The characters that share their rates."""

    rows: NDArray[np.intp]
    likelihood: Likelihood
    point: ParameterBatch  # the point estimate
    trace: Trace | None


def _split_groups(
    data: Dataset, model: Model, rates: Rates, traces: Mapping[str | None, Trace], job: Job
) -> list[_Partition]:
    partitions = []
    for name in data.matrix.group_names if rates.groups and data.matrix.groups else [None]:
        rows = np.arange(len(data.matrix.counts)) if name is None else data.matrix.find_group_rows(name)
        likelihood = Likelihood(data if name is None else data.select_group(name), model, job=job)
        point = (rates if name is None else rates.groups.get(name, rates)).to_batch(data.tree, model)
        if not np.isfinite(likelihood.compute_log_intensities(point)).all():
            raise likelihood.make_zero_likelihood_error(point)
        partitions.append(_Partition(rows, likelihood, point, traces.get(name, traces.get(None))))
    return partitions


def _summarise_events(counts: Floats, state_count: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the live characters, gains, losses and changes from the result of `Likelihood.count_events`."""
    survivals, deaths, births = np.split(counts, [state_count**2, state_count * (state_count + 1)], axis=-1)
    survivals = survivals.reshape(*counts.shape[:-1], state_count, state_count)
    changes = survivals * (1 - np.eye(state_count))
    return survivals.sum(axis=-2) + births, births.sum(axis=-1), deaths.sum(axis=-1), changes


def _reconstruct_partitions(data: Dataset, model: Model, partitions: list[_Partition], job: Job) -> CharacterAncestry:
    """Average each character's probabilities over draws of the rates. Its history is at the point estimate."""
    tree, state_count, row_count = data.tree, partitions[0].likelihood.state_count, len(data.matrix.counts)
    result = CharacterAncestry(
        np.zeros((row_count, len(tree), 1 + state_count)),
        np.zeros((row_count, len(tree))),
        np.zeros((row_count, len(tree)), "u1"),
    )
    allowed = build_allowed_states(data.matrix.symbols, state_count)
    chunk_size = _compute_chunk_size(len(tree), state_count)
    pattern_count = sum(partition.likelihood.pattern_count + 200 for partition in partitions)  # 200: NumPy's overhead
    draw_work = pattern_count * len(tree) * state_count**2 * partitions[0].point.categories
    draw_count = int(np.clip(_CHARACTER_WORK // draw_work, _MIN_CHARACTER_DRAWS, _MAX_CHARACTER_DRAWS))
    for rows, likelihood, point, trace in partitions:
        points = build_batch(data.tree, model, trace.thin_draws(draw_count)) if trace else point
        first_rows, pattern_indices = find_distinct_rows(likelihood.data.cells)
        for start in range(0, len(first_rows), chunk_size):
            job.report_progress(f"reconstructing ancestors: pattern {start + 1:,} of {len(first_rows):,}")
            cells = allowed[likelihood.data.cells[first_rows[start : start + chunk_size]]].transpose(1, 2, 0)
            live, born = np.zeros((len(tree), state_count, cells.shape[2])), np.zeros((len(tree), cells.shape[2]))
            for index in range(len(points.deaths)):
                raise_if_stopped(job)
                by_category = [
                    HistoryReconstructor(tree, *tables).compute_marginals(cells)
                    for tables in zip(*points.compute_log_transitions(index), strict=True)
                ]
                log_total = np.logaddexp.reduce([marginals.log_intensities for marginals in by_category])
                for marginals in by_category:
                    weights = np.exp(marginals.log_intensities - log_total) / len(points.deaths)
                    live += weights * marginals.live
                    born += weights * marginals.born
            histories, log_intensities = zip(
                *(
                    HistoryReconstructor(tree, *tables).compute_map_history(cells)
                    for tables in zip(*point.compute_log_transitions(), strict=True)
                ),
                strict=True,
            )
            in_chunk = (start <= pattern_indices) & (pattern_indices < start + chunk_size)
            chunk_rows, patterns = rows[in_chunk], pattern_indices[in_chunk] - start
            probabilities = np.concatenate([1 - live.sum(axis=1, keepdims=True), live], axis=1).clip(0, 1)
            result.states[chunk_rows] = probabilities.transpose(2, 0, 1)[patterns]
            result.born[chunk_rows] = born.T[patterns].clip(0, 1)
            result.history[chunk_rows] = np.choose(np.argmax(log_intensities, axis=0), histories).T[patterns]
    return result


def _compute_chunk_size(node_count: int, state_count: int) -> int:
    return max(256, _CHUNK_PROBABILITY_COUNT // (max(node_count, state_count) * state_count))
