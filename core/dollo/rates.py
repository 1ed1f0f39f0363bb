"""One set of rates for ancestral reconstruction: given, posterior medians, or read from a saved document."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from splicewood.dollo import schema
from splicewood.dollo.estimates import build_batch, build_process
from splicewood.dollo.posterior import Posterior
from splicewood.dollo.process import ParameterBatch, Process
from splicewood.dollo.settings import DEFAULT_MODEL, Model
from splicewood.errors import InputError
from splicewood.family import Source
from splicewood.io.atomic import StrPath
from splicewood.io.files import InputFile
from splicewood.io.json_files import make_corrupt_file_error, read_json, validate_document
from splicewood.tree import GeneTree

type Origin = Literal["given", "posterior medians", "maximum-likelihood estimates", "penalised-likelihood estimates"]


@dataclass(frozen=True, eq=False)
class Rates:
    """A process, with the origin of its parameters."""

    process: Process
    origin: Origin = "given"
    values: Mapping[str, float] = field(
        default_factory=dict
    )  # the estimates by name, including node heights or branch rates
    notes: tuple[str, ...] = ()
    source: Source | None = None  # the saved analysis
    groups: Mapping[str, Rates] = field(default_factory=dict)

    def to_batch(self, tree: GeneTree, model: Model = DEFAULT_MODEL) -> ParameterBatch:
        """Return these rates on `tree`, as a batch of one point."""
        return build_batch(tree, model, [self.values], [self.process])


def median_rates(posterior: Posterior, model: Model) -> Rates:
    """Return the rates at the posterior medians.

    Parameters
    ----------
    posterior : Posterior
        The result of `sample` or `sample_families`.
    model : Model
        The model that was sampled.

    Returns
    -------
    Rates
        The rates of all characters and, in `groups`, of each group.

    Examples
    --------
    >>> import splicewood as sw
    >>> from splicewood import dollo
    >>> posterior = sw.sample_families([sw.example_family("simulated")], sampling=dollo.Sampling(ess=100))
    >>> dollo.median_rates(posterior, dollo.Model(states=2)).origin
    'posterior medians'
    """
    values = {name: summary.median for name, summary in posterior.parameters.items()}
    groups = {name: median_rates(group, model) for name, group in posterior.groups.items()}
    return Rates(build_process(values, model.births), "posterior medians", values, posterior.notes, groups=groups)


def read_rates(path: StrPath, *, for_exons: bool = False) -> Rates:
    """Read the rates from the JSON output of `dollo sample`, `dollo families` or `dollo fit`.

    Parameters
    ----------
    path : str or path-like
        The JSON file.
    for_exons : bool
        Whether to require rates that apply to a gene family: two live states, and no clock.

    Returns
    -------
    Rates
        The posterior medians or the maximum-likelihood estimates.

    Examples
    --------
    >>> import subprocess, sys
    >>> from splicewood import dollo
    >>> from splicewood.dollo.reading import example_files
    >>> matrix, trees = example_files()
    >>> command = [sys.executable, "-m", "splicewood", "dollo", "fit", trees[0], matrix, "--json", "fit.json"]
    >>> _ = subprocess.run(command, check=True, capture_output=True)
    >>> dollo.read_rates("fit.json").origin
    'maximum-likelihood estimates'
    """
    source = InputFile(path).to_source("rates")
    return replace(parse_rates(read_json(path), source.path, for_exons=for_exons), source=source)


def parse_rates(document: Mapping[str, Any], path: str | None = None, *, for_exons: bool = False) -> Rates:
    """Return the rates in a parsed sample or fit `document`. Errors name `path`."""
    if document.get("format") not in ("splicewood.dollo.sample", "splicewood.dollo.fit"):
        raise InputError("this is not the JSON of 'splicewood dollo families', 'sample' or 'fit'", path)
    if validate_document(document.get("version"), int, path) != schema.VERSION:
        raise InputError("the file's version of its format needs a newer splicewood", path)
    validated: schema.EstimateDocument
    origin: Origin
    if document["format"] == "splicewood.dollo.sample":
        validated, origin = validate_document(document, schema.SampleDocument, path), "posterior medians"
    else:
        validated = validate_document(document, schema.FitDocument, path)
        has_prior = schema.has_branch_rates(validated)
        origin = "penalised-likelihood estimates" if has_prior else "maximum-likelihood estimates"
    model = validated["settings"]["model"]
    births = None if model["births"] is None else tuple(model["births"])
    if for_exons and model["clock"]:
        raise InputError("these rates were fitted on a clock, so they are not in the unit of a gene tree", path)
    if for_exons and (schema.has_branch_rates(validated) or "shape" in validated["parameters"]):
        raise InputError("exons need one rate for all branches and characters; fit with --one-rate --no-gamma", path)

    def parse_section(section: schema.EstimateDocument | schema.GroupFit | schema.GroupPosterior) -> Rates:
        values = {name: schema.get_point_estimate(entry) for name, entry in section["parameters"].items()}
        if not (model["clock"] or "mu" in values or "mu1" in values):
            raise make_corrupt_file_error("it has no death rate", path)
        try:
            return Rates(build_process(values, births), origin, values, tuple(section["notes"]))
        except InputError as error:
            raise make_corrupt_file_error(error.reason, path) from None

    overall_rates = parse_section(validated)
    if for_exons and overall_rates.process.states != 2:
        raise InputError("exons need the rates of two live states, alternative and constitutive", path)
    if for_exons and not validated["inputs"]["state_names"]:
        note = "The rates are a matrix's, whose state 1 is taken as alternative and state 2 as constitutive."
        overall_rates = replace(overall_rates, notes=(*overall_rates.notes, note))
    return replace(overall_rates, groups={group["name"]: parse_section(group) for group in validated["groups"]})
