"""A paragraph for a paper's methods: the input, the model with its settings, the version and the references."""

from splicewood.forests.evidence import format_cost
from splicewood.forests.forest_set import ForestSet
from splicewood.io.exclusions import Exclusions
from splicewood.layout.captions import format_family_size
from splicewood.parsimony.settings import Settings
from splicewood.posterior.result import OrthologResult
from splicewood.version import __version__

_FORESTS_REFERENCE = (
    "Christinat Y, Moret BME (2012). Inferring transcript phylogenies. BMC Bioinformatics 13(Suppl 9):S1."
)
_DOLLO_REFERENCE = (
    "Alekseyenko AV, Lee CJ, Suchard MA (2008). Wagner and Dollo: a stochastic duet by composing two parsimonious "
    "solos. Systematic Biology 57(5):772\N{EN DASH}784."
)


def format_methods(result: ForestSet, excluded: Exclusions, has_shared_prior: bool) -> str:
    """Return the methods of `result`, which was inferred without `excluded`, followed by its references."""
    family, settings = result.family, result.evidence.settings
    sentences = [
        f"Transcript phylogenies of {family.name} ({format_family_size(family)}) were inferred with "
        f"splicewood {__version__}."
    ]
    if names := [*sorted(excluded.genes), *(f"{name} of {gene}" for gene, name in sorted(excluded.transcripts))]:
        sentences.append(f"The following were left out before the analysis: {', '.join(names)}.")
    if isinstance(result, OrthologResult):
        sentences += _describe_posterior(result, has_shared_prior)
    elif isinstance(settings, Settings):
        sentences += [*_describe_parsimony(settings), f"Result: {result.evidence.format_status()}."]
    uses_dollo = isinstance(result, OrthologResult) or result.ancestry is not None
    return "\n".join([" ".join(sentences), "", *[_DOLLO_REFERENCE] * uses_dollo, _FORESTS_REFERENCE])


def _describe_posterior(result: OrthologResult, has_shared_prior: bool) -> list[str]:
    evidence = result.evidence
    prior = ", and priors fitted jointly to the families of the run" * has_shared_prior
    lengths = "the gene tree's branch lengths" if result.family.tree.has_lengths else "equal branch lengths"
    outcome = "converged" if result.converged else f"had not converged when they were {evidence.format_stop_reason()}"
    return [
        "Transcript lineages (Christinat & Moret 2012) and their exons were modelled as a two-level stochastic Dollo "
        "process (after Alekseyenko et al. 2008), in which each gene's transcripts are annotated with a probability "
        f"that is estimated from the data. The model used {lengths}{prior}.",
        f"The posterior was sampled by Markov chain Monte Carlo ({evidence.format_effort()}).",
        f"The chains {outcome} ({evidence.format_error()}).",
        "The probability of a pair of transcripts is the fraction of draws in which they descend from one transcript.",
    ]


def _describe_parsimony(settings: Settings) -> list[str]:
    birth, death, change = map(format_cost, (settings.birth, settings.death, settings.change))
    ancestors = "a stochastic Dollo model (Alekseyenko et al. 2008)" if settings.ancestors == "dollo" else "parsimony"
    method = "the topology search" if settings.method == "topology" else "the exact method"
    return [
        f"Forests of minimum cost under the {settings.model} model of Christinat & Moret (2012) were sought by "
        f"{method}, with costs of {birth} for a birth, {death} for a death and {change} for an exon change, "
        f"{'with' if settings.link else 'without'} the rule that each gene shares a transcript tree with a sibling.",
        f"The exons of ancestral genes were inferred by {ancestors}. Annotations were taken as complete.",
    ]
