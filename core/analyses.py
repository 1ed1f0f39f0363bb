"""The registry of the models that infer forests, and the analyses that combine parsimony with Dollo ancestors.

Imports are lazy, so that a caller loads only the model that it runs.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

lazy import numpy as np
lazy from numpy.typing import ArrayLike, NDArray

from splicewood.errors import InputError
from splicewood.jobs import Job
from splicewood.parsimony.settings import Settings
from splicewood.parsimony.sweeps.grid import Grid
from splicewood.posterior.settings import OrthologSettings
lazy from splicewood.dollo.exons import estimate_exon_ancestry
lazy from splicewood.dollo.rates import Rates
lazy from splicewood.family import Family
lazy from splicewood.forests.evidence import ModelSettings
lazy from splicewood.forests.forest_set import ExonAncestry, ForestSet
lazy from splicewood.io.atomic import StrPath
lazy from splicewood.io.json_files import write_json
lazy from splicewood.parsimony.document import result_from_dict, result_to_dict
lazy from splicewood.parsimony.gene_trees.ranking import Ranking, rank_gene_trees
lazy from splicewood.parsimony.gene_trees.signal import Signal, run_signal_test
lazy from splicewood.parsimony.inference import solve_family
lazy from splicewood.parsimony.result import Result
lazy from splicewood.parsimony.sweeps.result import Sweep
lazy from splicewood.parsimony.sweeps.runner import run_sweep
lazy from splicewood.posterior.document import decode_orthologs, encode_orthologs
lazy from splicewood.posterior.inference import infer_orthologs
lazy from splicewood.posterior.prior import DEFAULT_PRIOR, Prior
lazy from splicewood.posterior.result import OrthologResult

_DEFAULT_SETTINGS, _DEFAULT_GRID = Settings(), Grid()


class ReusedEstimates:
    """Estimates from an earlier analysis, which a model may use in place of its own."""

    def __init__(
        self,
        dollo_rates: Rates | None = None,
        dollo_result: ForestSet | None = None,
        *,
        prior: Prior | None = None,
        species: Mapping[str, str] | None = None,
    ):
        self.dollo_rates = dollo_rates
        self.dollo_result = dollo_result  # its ancestral exons hold at any costs
        self.prior, self.species = prior, species  # a prior that families share, and the species of each leaf in it

    def estimate_ancestors(
        self, family: Family, time_limit: float | None, job: Job
    ) -> tuple[NDArray[np.uint8], ExonAncestry]:
        """Return the ancestral exons of a Dollo model, fitting only what is not already known."""
        if self.dollo_result and self.dollo_result.ancestry:
            return self.dollo_result.statuses, self.dollo_result.ancestry
        return estimate_exon_ancestry(family, time_limit, job, self.dollo_rates)


NO_ESTIMATES = ReusedEstimates()


class RunOptions(NamedTuple):
    """How a model runs. These do not affect its estimates."""

    on_provisional: Callable[[ForestSet], None] | None = None  # called on the working thread, if the model has any
    is_batch: bool = False  # one of many families: use one thread, and omit what differs between runs


class _Runner[S, R](Protocol):
    def __call__(
        self, family: Family, settings: S, job: Job, reused: ReusedEstimates, options: RunOptions = ..., /
    ) -> R: ...


_DEFAULT_RUN_OPTIONS = RunOptions()


class ForestModel[S, R](NamedTuple):
    """One way to infer forests, as the command line, the window and the batch run it."""

    settings_type: type[S]
    run: _Runner[S, R]
    document_format: str
    encode: Callable[[R], dict[str, Any]]
    decode: Callable[[Mapping[str, Any], str | None], R]


def _run_parsimony(
    family: Family, settings: Settings, job: Job, reused: ReusedEstimates, _: RunOptions = _DEFAULT_RUN_OPTIONS
) -> Result:
    return solve_family(family, settings, job, None, reused.estimate_ancestors)


def _run_posterior(
    family: Family,
    settings: OrthologSettings,
    job: Job,
    reused: ReusedEstimates,
    options: RunOptions = _DEFAULT_RUN_OPTIONS,
) -> OrthologResult:
    result = infer_orthologs(
        family,
        settings,
        species=reused.species,
        prior=reused.prior or DEFAULT_PRIOR,
        thread_count=1 if options.is_batch else None,
        job=job,
        on_provisional=options.on_provisional,
    )
    return replace(result, seconds={}) if options.is_batch else result


# The lambdas defer each import until its first call.
PARSIMONY: ForestModel[Settings, Result] = ForestModel(
    Settings,
    _run_parsimony,
    "splicewood.forests",
    lambda result: result_to_dict(result),
    lambda document, path: result_from_dict(document, path),
)
ORTHOLOGS: ForestModel[OrthologSettings, OrthologResult] = ForestModel(
    OrthologSettings,
    _run_posterior,
    "splicewood.orthologs",
    lambda result: encode_orthologs(result),
    lambda document, path: decode_orthologs(document, path),
)
MODELS: tuple[ForestModel[Any, Any], ...] = PARSIMONY, ORTHOLOGS


def get_model(settings: ModelSettings) -> ForestModel[Any, ForestSet]:
    """Return the model to which `settings` belong."""
    return next(model for model in MODELS if isinstance(settings, model.settings_type))


def run_model(
    family: Family,
    settings: ModelSettings,
    job: Job,
    reused: ReusedEstimates = NO_ESTIMATES,
    on_provisional: Callable[[ForestSet], None] | None = None,
) -> ForestSet:
    """Run the model to which `settings` belong."""
    return get_model(settings).run(family, settings, job, reused, RunOptions(on_provisional))


def encode_result(result: ForestSet) -> dict[str, Any]:
    """Return the JSON document of any model's `result`."""
    return get_model(result.evidence.settings).encode(result)


def decode_result(document: Mapping[str, Any], path: str | None) -> ForestSet:
    """Return the result in `document`, by the model of its `format`."""
    for model in MODELS:
        if isinstance(document, Mapping) and document.get("format") == model.document_format:
            result: ForestSet = model.decode(document, path)
            return result
    formats = " or ".join(model.document_format for model in MODELS)
    raise InputError(f"this is not a result with forests: its format is not {formats}", path)


def write_document(result: ForestSet, path: StrPath) -> None:
    """Write the JSON document of any model's `result` to `path`."""
    write_json(path, encode_result(result), result.family.paths)


def infer(
    family: Family, settings: Settings = _DEFAULT_SETTINGS, *, statuses: ArrayLike | None = None, job: Job | None = None
) -> Result:
    """Find the most parsimonious forests of transcript trees (Christinat & Moret 2012).

    Parameters
    ----------
    family : Family
        The gene tree and its transcripts.
    settings : Settings
        The costs, the model and the limits.
    statuses : array_like, optional
        (genes, exons) of `Status`, in place of the inferred ancestral exons.
    job : Job, optional
        Reports progress, and can cancel the run.

    Returns
    -------
    Result
        The ranked forests. After an early stop, the best forest so far with a lower bound.

    Raises
    ------
    NoForestError
        If no forest exists.
    StoppedError
        If `job` stops before a forest is found.

    Examples
    --------
    >>> import splicewood as sw
    >>> result = sw.infer(sw.example_family("MAG"))
    >>> result.cost, result.optimal
    (31.0, True)
    """
    return solve_family(family, settings, job or Job(), statuses, NO_ESTIMATES.estimate_ancestors)


def infer_with_dollo(
    family: Family, settings: Settings = _DEFAULT_SETTINGS, *, rates: Rates | None = None, job: Job | None = None
) -> Result:
    """Find the most parsimonious forests on the most probable exon history of a stochastic Dollo model.

    Parameters
    ----------
    family : Family
        The gene tree, with branch lengths, and its transcripts.
    settings : Settings
        As for `infer`. The time limit covers the fit and the forests.
    rates : Rates, optional
        The exon rates. By default, the family's own posterior medians.
    job : Job, optional
        Reports progress, and can cancel the run.

    Returns
    -------
    Result
        The forests, with the posterior of the exons in `ancestry`.

    Examples
    --------
    >>> import splicewood as sw
    >>> result = sw.infer_with_dollo(sw.example_family("simulated"))
    >>> result.ancestry.origin
    'posterior medians of this family'
    """
    return PARSIMONY.run(family, replace(settings, ancestors="dollo"), job or Job(), ReusedEstimates(rates))


def sweep(
    family: Family,
    grid: Grid = _DEFAULT_GRID,
    settings: Settings = _DEFAULT_SETTINGS,
    *,
    statuses: ArrayLike | None = None,
    job: Job | None = None,
) -> Sweep:
    """Find the forests of minimum cost at every point of a grid of costs.

    Parameters
    ----------
    family : Family
        The gene tree and its transcripts.
    grid : Grid
        The birth, death and change costs to combine.
    settings : Settings
        The model and the limits. The time limit covers all cells together.
    statuses : array_like, optional
        (genes, exons) of `Status`, in place of the inferred ancestral exons.
    job : Job, optional
        Reports progress, and can cancel the run.

    Returns
    -------
    Sweep
        One cell for each point. After an early stop, the remaining cells are "not solved".

    Examples
    --------
    >>> import splicewood as sw
    >>> grid = sw.Grid(birth=(5,), death=(1, 2), change=(3,))
    >>> [cell.cost for cell in sw.sweep(sw.example_family("MAG"), grid).cells]
    [31.0, 32.0]
    """
    return run_sweep(family, grid, settings, job or Job(), statuses, NO_ESTIMATES.estimate_ancestors)


def signal(
    family: Family,
    settings: Settings = _DEFAULT_SETTINGS,
    *,
    shuffles: int = 499,
    seed: int = 1,
    job: Job | None = None,
) -> Signal:
    """Test by permutation whether the transcripts fit the gene tree better than trees with shuffled leaves.

    Parameters
    ----------
    family : Family
        The gene tree and its transcripts.
    settings : Settings
        The costs and the model. The time limit covers all shuffles together.
    shuffles : int
        The number of permutations. Ancestral exons are inferred again for each.
    seed : int
        The seed of the permutations.
    job : Job, optional
        Reports progress, and can cancel the run.

    Returns
    -------
    Signal
        The observed cost, its null distribution and the p-value.

    Examples
    --------
    >>> import splicewood as sw
    >>> len(sw.signal(sw.example_family("MAG"), shuffles=9).null)
    9
    """
    return run_signal_test(family, settings, shuffles, seed, job or Job(), NO_ESTIMATES.estimate_ancestors)


def rank_trees(
    families: Mapping[str, Family], settings: Settings = _DEFAULT_SETTINGS, *, job: Job | None = None
) -> Ranking:
    """Rank candidate gene trees for the same transcripts by cost, and test each difference over resampled exons.

    A tree's cost is that of its best forest, plus a change for each exon that a gene gains or loses.

    Parameters
    ----------
    families : mapping of str to Family
        One family for each tree, by the name of the tree.
    settings : Settings
        The costs and the model. The time limit covers all trees together.
    job : Job, optional
        Reports progress, and can cancel the run.

    Returns
    -------
    Ranking
        The trees in the given order, each with its cost, p-value and rank. Ranks differ only if that is significant.

    Examples
    --------
    >>> import splicewood as sw
    >>> rows = [("a", "1", "e1 e2"), ("a", "2", "e1"), ("b", "1", "e1 e2"), ("b", "2", "e1"), ("c", "1", "e1")]
    >>> trees = {"ab": "((a,b),c);", "ac": "((a,c),b);"}
    >>> ranking = sw.rank_trees({name: sw.family_from(tree, rows) for name, tree in trees.items()})
    >>> [(rival.gene_events, rival.rank) for rival in ranking.rivals]
    [(1, 1), (2, 1)]
    """
    return rank_gene_trees(families, settings, job or Job(), NO_ESTIMATES.estimate_ancestors)
