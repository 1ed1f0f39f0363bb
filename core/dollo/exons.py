"""Ancestral exons from a Dollo model. Reading an exon table as two live states is an extension of both papers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from splicewood.dollo.ancestry import reconstruct_characters
from splicewood.dollo.dataset import Dataset
from splicewood.dollo.likelihood import Likelihood
from splicewood.dollo.matrix import Matrix
from splicewood.dollo.posterior import Posterior, TraceCallback, sample_jointly
from splicewood.dollo.process import Process
from splicewood.dollo.rates import Rates, median_rates
from splicewood.dollo.settings import DEFAULT_SAMPLING, Model, Sampling
from splicewood.errors import InputError
from splicewood.family import Family
from splicewood.forests.arrays import FamilyArrays, compute_leaf_statuses
from splicewood.forests.forest_set import ExonAncestry
from splicewood.jobs import Job
from splicewood.text import format_count

EXON_MODEL = Model(states=2)
EXTENSION_NOTE = (
    "State 1 is an alternative exon and state 2 a constitutive one. This reading of exon tables is splicewood's own, "
    "so its rates are not the splice-site rates of Alekseyenko, Lee & Suchard."
)
FIT_GRACE_SECONDS = 1  # so that the shortest time limit still gives rates for a usual family


def make_exon_dataset(family: Family) -> Dataset:
    """Return the exons of `family` as characters: absent, alternative (1) or constitutive (2) in each gene."""
    tree, table = family.tree, next((source for source in family.sources if source.role != "tree"), None)
    cells = np.ascontiguousarray(compute_leaf_statuses(FamilyArrays(family))[list(tree.leaves)].T)
    taxa = tuple(tree.names[leaf] for leaf in tree.leaves)
    matrix = Matrix(taxa, ("0", "1", "2"), cells, np.ones(len(cells), np.int64), family.exons, source=table)
    data = Dataset(tree, matrix, family.name, family.sources, (EXTENSION_NOTE,), ("alternative", "constitutive"))
    return _extend_zero_length_leaves(data)


def _extend_zero_length_leaves(data: Dataset) -> Dataset:
    """Return `data` with zero-length leaf branches extended, if the likelihood would otherwise be zero."""
    tree = data.tree
    zero_length_leaves = {leaf for leaf in tree.leaves if tree.lengths[leaf] == 0}
    if not (zero_length_leaves and tree.has_lengths):
        return data
    process = Process.of(1 / data.lengths.sum(), kappa=1 / data.lengths.sum(), pi=(0.5, 0.5))
    if np.isfinite(Likelihood(data, EXON_MODEL).compute_log_intensities(process)).all():
        return data
    shortest = min(filter(None, tree.lengths[:-1]))
    lengths = tuple(shortest if node in zero_length_leaves else length for node, length in enumerate(tree.lengths))
    note = (
        f"Some genes differ in their exons though the tree puts no distance between them, so the model takes "
        f"{format_count(len(zero_length_leaves), 'leaf branch', 'leaf branches')} of length zero to be "
        f"{shortest:g} long, as the shortest other branch is."
    )
    return replace(data, tree=replace(tree, lengths=lengths), notes=(*data.notes, note))


def sample_families(
    families: Sequence[Family],
    model: Model = EXON_MODEL,
    sampling: Sampling = DEFAULT_SAMPLING,
    *,
    job: Job | None = None,
    watch: TraceCallback | None = None,
) -> Posterior:
    """Sample the posterior of the exon rates that several families share.

    Parameters
    ----------
    families : sequence of Family
        The families, with branch lengths in one unit.
    model : dollo.Model
        The model, which always has two live states: alternative and constitutive.
    sampling : dollo.Sampling
        The chains and their stopping rule.
    job : Job, optional
        Reports progress, and can cancel the run.
    watch : callable, optional
        Receives the traces while the chains run.

    Returns
    -------
    Posterior
        The draws, with their summaries and diagnostics.

    Examples
    --------
    >>> import splicewood as sw
    >>> sw.sample_families([sw.example_family("simulated")]).converged
    True
    """
    if not families:
        raise InputError("give at least one family")
    if model.branch_rates or model.gamma:
        raise InputError(
            "families share one rate for all branches and exons, so branch_rates and gamma must not be set"
        )
    job = job or Job()
    job.start(sampling.time_limit)
    return sample_jointly(
        list(map(make_exon_dataset, families)), replace(model, states=2), sampling, job, on_trace=watch
    )


def estimate_exon_ancestry(
    family: Family, time_limit: float | None, job: Job, rates: Rates | None = None
) -> tuple[NDArray[np.uint8], ExonAncestry]:
    """Return the most probable exon statuses, and their posterior, at `rates` or the family's posterior medians.

    The fit may exceed `time_limit` by `FIT_GRACE_SECONDS`.
    """
    data = make_exon_dataset(family)
    origin = "posterior medians of this family" if rates is None else f"{rates.origin} of another analysis"
    origin = "rates given" if rates and rates.origin == "given" else origin
    sampling = replace(DEFAULT_SAMPLING, time_limit=time_limit and time_limit + FIT_GRACE_SECONDS)
    rates = rates or median_rates(sample_families([family], sampling=sampling, job=job), EXON_MODEL)
    if rates.process.states != 2:
        raise InputError("exons need the rates of two live states, alternative and constitutive")
    job.start(None)
    exons = reconstruct_characters(data, EXON_MODEL, replace(rates, groups={}), job)
    process, (to_constitutive, to_alternative) = rates.process, rates.process.rates[[0, 1], [1, 0]].tolist()
    named_rates = {
        "death_of_alternative": float(process.deaths[0]),
        "death_of_constitutive": float(process.deaths[1]),
        "alternative_to_constitutive": to_constitutive,
        "constitutive_to_alternative": to_alternative,
        "born_constitutive": float(process.births[1]),
    }
    notes = (*(note for note in data.notes if note != EXTENSION_NOTE), *rates.notes)
    ancestry = ExonAncestry(exons.states.transpose(1, 0, 2).round(6), named_rates, origin, rates.source, notes)
    return exons.history.T, ancestry
