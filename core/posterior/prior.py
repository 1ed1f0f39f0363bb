"""The parameters of the probabilistic model, and their prior."""

from dataclasses import dataclass

INCLUSION_LEVELS = (0.0, 0.15, 0.5, 0.85, 1.0)  # the fraction of a gene's transcripts that include an exon
TWIN_BONUS = 8.0  # two lineages of one gene are never identical, so identical transcripts are likelier to be one

# Normal priors as (mean, standard deviation). Rates are per mean branch.
_DEFAULT_PARAMETERS = {
    "birth": (-1.0, 1.0),  # log rate of new lineages in a gene
    "death": (-2.5, 0.9),  # log rate for each lineage
    "root": (1.4, 0.9),  # log expected number of lineages in the root gene
    "depth": (0.3, 1.5),  # mean logit of the genes' annotation depths
    "depth_spread": (-0.2, 0.6),  # log standard deviation of those logits
    "private": (-1.9, 1.3),  # mean log expected number of a leaf's private transcripts
    "power": (-0.3, 1.4),  # logit of the exponent that turns branch lengths into times
    "redraw": (-3.6, 1.2),  # log rate at which a lineage redraws an exon from the gene's level
    "switch": (-4.0, 1.0),  # log rate at which a gene redraws an exon's level
    "loss": (-4.5, 0.9),  # log rate at which a gene loses an exon
    "rare": (-0.5, 1.4),  # this and the next two: log frequencies of the partial levels, relative to constitutive
    "even": (-0.2, 1.0),
    "common": (-0.5, 1.4),
}
PARAMETER_NAMES = tuple(_DEFAULT_PARAMETERS)


@dataclass(frozen=True)
class Prior:
    """Independent normal priors of `PARAMETER_NAMES`, and what is known of each species' annotation."""

    means: tuple[float, ...] = tuple(mean for mean, _ in _DEFAULT_PARAMETERS.values())
    deviations: tuple[float, ...] = tuple(deviation for _, deviation in _DEFAULT_PARAMETERS.values())
    species_offsets: tuple[tuple[str, float, float], ...] = ()  # of the logit depth and of the log private mass


DEFAULT_PRIOR = Prior()
