"""Characters drawn from the model, with their true histories."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from splicewood.array_types import Floats
from splicewood.dollo.dataset import Dataset
from splicewood.dollo.likelihood import raise_if_stopped
from splicewood.dollo.matrix import MAX_CELLS, MAX_ROWS, Matrix, make_default_symbols
from splicewood.dollo.observation import find_recorded_rows, find_required_leaf
from splicewood.dollo.process import Process
from splicewood.dollo.rates import Rates
from splicewood.dollo.settings import Model, Sampling
from splicewood.errors import InputError
from splicewood.io.limits import check_limit
from splicewood.jobs import Job
from splicewood.tree import GeneTree

_BATCH_CELLS = 1 << 23
_MAX_ATTEMPTS = 2000  # per recorded character


@dataclass(frozen=True, eq=False)
class Simulation:
    """The recorded characters and their true histories."""

    data: Dataset
    history: NDArray[np.uint8]  # (characters, nodes): 0 for absent, or the live state
    born: NDArray[np.intp]  # the node at the end of each character's birth branch


def simulate(
    tree: GeneTree,
    process: Process | Rates,
    *,
    characters: int | None = None,
    birth_rate: float | None = None,
    observed: str = "any",
    hidden: float = 0.0,
    seed: int = 1,
    job: Job | None = None,
) -> Simulation:
    """Simulate characters on a tree.

    Parameters
    ----------
    tree : GeneTree
        A tree with branch lengths.
    process : Process or Rates
        The rates of death and of state changes. `Rates` can include branch rates and gamma rates.
    characters : int, optional
        The number of characters to record. Give either this or `birth_rate`.
    birth_rate : float, optional
        The rate of the Poisson process of births.
    observed : str
        The observation rule, as in `Model`.
    hidden : float
        The probability that a cell is unknown.
    seed : int
        The seed of the random number generator.
    job : Job, optional
        Receives progress, and can cancel the call.

    Returns
    -------
    Simulation
        The data set, and the true state of every character at every node.

    Examples
    --------
    >>> import splicewood as sw
    >>> from splicewood import dollo
    >>> tree = sw.example_family("simulated").tree
    >>> dollo.simulate(tree, dollo.Process.of(mu=0.5), characters=20).data.matrix.characters
    20
    """
    if (characters is None) == (birth_rate is None):
        raise InputError("give either the number of characters or the birth rate")
    if not 0 < (characters or birth_rate or 0) < math.inf or not 0 <= hidden < 1:
        raise InputError(
            "characters or birth_rate must be positive, and hidden from 0 to below 1; "
            f"got {characters or birth_rate or 0} and {hidden}"
        )
    job, rule, leaves = job or Job(), Model(observed=observed), list(tree.leaves)
    taxa = [tree.names[leaf] for leaf in leaves]
    required_leaf, rng = find_required_leaf(taxa, rule), np.random.default_rng(Sampling(seed=seed).seed)
    point = (Rates(process) if isinstance(process, Process) else process).to_batch(tree)
    survival, death, birth_weights = map(np.exp, point.compute_log_transitions())
    thresholds, state_count = (
        np.cumsum(np.concatenate([death[..., None], survival[..., :-1]], axis=3), axis=3),
        death.shape[2],
    )
    expected_count = characters or math.ceil(min(1e18, (birth_rate or 0) * birth_weights.sum()))
    check_limit(expected_count, min(MAX_ROWS, MAX_CELLS // len(leaves)), "characters to simulate on this tree", None)
    birth_count = (
        _MAX_ATTEMPTS * max(characters, 500)
        if characters
        else int(rng.poisson((birth_rate or 0) * birth_weights.sum()))
    )

    batches: list[tuple[NDArray[np.uint8], NDArray[np.uint8], NDArray[np.intp]]] = []
    recorded_count = attempt_count = 0
    while attempt_count < birth_count and recorded_count < (characters or math.inf):
        raise_if_stopped(job)
        job.report_progress(f"simulating: {recorded_count:,} characters so far")
        count = min(
            birth_count - attempt_count, max(256, _BATCH_CELLS // len(tree)), 2 * expected_count + attempt_count
        )
        history, birth_nodes = _sample_histories(tree, birth_weights, thresholds, count, rng)
        cells, unknown = history[:, leaves], rng.random((count, len(leaves))) < hidden
        detected = (cells > 0) & ~unknown
        is_recorded = find_recorded_rows(detected, (cells == 0) & ~unknown, rule, required_leaf)
        cells[unknown] = state_count + 1
        batches.append((cells[is_recorded], history[is_recorded], birth_nodes[is_recorded]))
        recorded_count, attempt_count = recorded_count + int(is_recorded.sum()), attempt_count + count
        if characters and attempt_count > _MAX_ATTEMPTS * (recorded_count + 500):
            break
    if recorded_count < (characters or 1):
        raise InputError(f"at these rates, too few characters satisfy the observation rule {observed!r}")
    cells, history, birth_nodes = (np.concatenate(arrays)[:characters] for arrays in zip(*batches, strict=True))
    matrix = Matrix(tuple(taxa), make_default_symbols(state_count), cells, np.ones(len(cells), np.int64))
    return Simulation(Dataset(tree, matrix, "simulated"), history, birth_nodes)


def _sample_histories(
    tree: GeneTree, birth_weights: Floats, thresholds: Floats, count: int, rng: np.random.Generator
) -> tuple[NDArray[np.uint8], NDArray[np.intp]]:
    """Sample `count` characters that survive their birth branch. Return their histories and birth nodes."""
    categories, birth_nodes, birth_states = np.unravel_index(
        rng.choice(birth_weights.size, count, p=birth_weights.ravel() / birth_weights.sum()), birth_weights.shape
    )
    history = np.zeros((len(tree), count), np.uint8)
    history[birth_nodes, np.arange(count)] = birth_states + 1
    for node in reversed(range(tree.root)):
        parent = history[tree.parents[node]]
        inherited = np.flatnonzero(parent)
        exceeds_threshold = (
            rng.random((len(inherited), 1)) >= thresholds[categories[inherited], node, parent[inherited] - 1]
        )
        history[node, inherited] = exceeds_threshold.sum(axis=1)
    return history.T, birth_nodes
