"""Builders of the documents that `schema` defines. JSON files, reports, tables and the window all read these."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import combinations, pairwise
from typing import Any, cast

from splicewood.dollo import schema
from splicewood.dollo.ancestry import Ancestors
from splicewood.dollo.branch_target import ROOT_RATIO
from splicewood.dollo.comparison import Comparison
from splicewood.dollo.dataset import Dataset
from splicewood.dollo.fitting import Fit
from splicewood.dollo.likelihood import Likelihood
from splicewood.dollo.observation import detect_ascertainment_bias
from splicewood.dollo.parameters import SHAPE
from splicewood.dollo.posterior import Posterior
from splicewood.dollo.predictive import PredictedCount, PredictiveCheck
from splicewood.dollo.process import Process
from splicewood.dollo.rates import Rates
from splicewood.dollo.selection import RateTest, Selection
from splicewood.dollo.settings import Model, Sampling
from splicewood.dollo.simulation import Simulation
from splicewood.family import Source
from splicewood.io.family_documents import make_gene_records
from splicewood.io.json_files import get_program_record, make_input_records, replace_surrogates

_MAX_PAIRWISE_GROUPS = 12  # with more groups, only consecutive groups are contrasted


def build_settings_record(model: Model, sampling: Sampling | None) -> schema.SettingsRecord:
    """Return the record of `model`, and of `sampling` unless it is None."""
    model_fields = asdict(model) | {"observed": model.rule, "births": model.births and list(model.births)}
    model_fields["tip_ages"] = model.tip_ages and dict(model.tip_ages)
    record: schema.SettingsRecord = {"model": cast(schema.ModelRecord, model_fields)}
    if sampling:
        record["sampling"] = cast(schema.SamplingRecord, asdict(sampling))
    return record


def build_loglik_document(likelihood: Likelihood, rates: Rates, birth_rate: float | None) -> schema.LoglikDocument:
    """Return the document of the log-likelihood at `rates` and `birth_rate`."""
    return {
        "format": "splicewood.dollo.loglik",
        **_build_header([likelihood.data], likelihood.model, selection=_infer_selection(rates, likelihood.model)),
        "process": _build_process_record(rates.process),
        "birth_rate": birth_rate,
        "patterns": likelihood.pattern_count,
        "log_likelihood": likelihood.log_likelihood(rates.to_batch(likelihood.data.tree, likelihood.model), birth_rate),
    }


def build_fit_document(fit: Fit, dataset: Dataset, model: Model) -> schema.FitDocument:
    """Return the document of `fit` and of its groups' fits."""
    return {
        "format": "splicewood.dollo.fit",
        **_build_header([dataset], model, selection=fit.selection, check=fit.check),
        "notes": list(fit.notes),
        **_build_fit_record(fit),
        "groups": [
            {**_build_group_record(name, group), **_build_fit_record(group)} for name, group in fit.groups.items()
        ],
    }


def build_sample_document(
    posterior: Posterior, datasets: Sequence[Dataset], model: Model, sampling: Sampling
) -> schema.SampleDocument:
    """Return the document of `posterior`, its groups' posteriors, and the contrasts between groups."""
    groups = posterior.groups
    pairs = combinations(groups, 2) if len(groups) <= _MAX_PAIRWISE_GROUPS else pairwise(groups)
    return {
        "format": "splicewood.dollo.sample",
        **_build_header(datasets, model, sampling, selection=posterior.selection, check=posterior.check),
        "characters": posterior.characters,
        "notes": list(posterior.notes),
        **_build_posterior_record(posterior),
        "groups": [
            {**_build_group_record(name, group), **_build_posterior_record(group)} for name, group in groups.items()
        ],
        "contrasts": [
            {
                "first": first,
                "second": second,
                "chance_greater": {
                    name: groups[first].compute_probability_greater(groups[second], name)
                    for name in posterior.parameters
                },
            }
            for first, second in pairs
        ],
    }


def build_compare_document(comparison: Comparison, model: Model, sampling: Sampling) -> schema.CompareDocument:
    """Return the document of `comparison`, with the trees in input order."""
    return {
        "format": "splicewood.dollo.compare",
        **_build_header(
            [tree.data for tree in comparison.trees],
            model,
            sampling,
            selection=comparison.selection,
            check=comparison.check,
        ),
        "notes": list(comparison.notes),
        "trees": [
            {
                "name": replace_surrogates(tree.data.name),
                "log_marginal": tree.log_marginal,
                "standard_error": tree.standard_error,
                "harmonic_mean": tree.harmonic_mean,
                "rank": tree.rank,
                "log10_bayes_factor": tree.log10_bayes_factor,
                "log10_error": tree.log10_error,
                "evidence": tree.evidence,
                "probability": tree.probability,
                "converged": tree.converged,
                "notes": list(tree.notes),
                "parameters": {
                    name: {"median": median, "low": low, "high": high}
                    for name, (median, low, high) in tree.parameters.items()
                },
                "cumulative": [
                    {"draws": draws, "log_marginal": log_marginal, "harmonic_mean": harmonic_mean}
                    for draws, log_marginal, harmonic_mean in tree.cumulative
                ],
            }
            for tree in comparison.trees
        ],
    }


def build_ancestors_document(
    ancestors: Ancestors, model: Model, sampling: Sampling | None, with_rows: bool = True
) -> schema.AncestorsDocument:
    """Return the document of the totals per branch and, if `with_rows`, of the posteriors per character."""
    rates, matrix = ancestors.rates, ancestors.data.matrix
    groups, characters = rates.groups.items(), ancestors.characters if with_rows else None
    has_lengths, intervals = model.clock or ancestors.data.tree.has_lengths, ancestors.intervals
    document: schema.AncestorsDocument = {
        "format": "splicewood.dollo.ancestors",
        **_build_header(
            [ancestors.data],
            model,
            sampling,
            [rates.source] if rates.source else [],
            selection=ancestors.selection or _infer_selection(rates, model),
            check=ancestors.check,
        ),
        "notes": [*rates.notes, *(f"{name}: {note}" for name, group in groups for note in group.notes)],
        "rates": {
            **_build_process_record(rates.process),
            "origin": rates.origin,
            "has_uncertainty": ancestors.has_rate_uncertainty,
            "groups": {
                name: _build_process_record(group.process) for name, group in groups if name in matrix.group_names
            },
        },
        "nodes": [
            {
                **record,
                "length": float(ancestors.lengths[node]) if has_lengths and record["parent"] is not None else None,
                "live": ancestors.live[node].round(6).tolist(),
                "gains": round(float(ancestors.gains[node]), 6),
                "losses": round(float(ancestors.losses[node]), 6),
                "changes": ancestors.changes[node].round(6).tolist(),
                "intervals": {
                    "live": intervals.live[node].tolist(),
                    "gains": intervals.gains[node].tolist(),
                    "losses": intervals.losses[node].tolist(),
                },
            }
            for node, record in enumerate(make_gene_records(ancestors.data.tree))
        ],
        "rows": [
            {
                "id": matrix.get_row_name(row),
                "count": count,
                "group": matrix.groups[row] if matrix.groups else None,
                "states": characters.states[row].round(6).tolist(),
                "born": characters.born[row].round(6).tolist(),
                "history": characters.history[row].tolist(),
            }
            for row, count in enumerate(matrix.counts.tolist())
        ]
        if characters
        else [],
    }
    if not characters:
        del document["rows"]
    return document


def build_simulate_document(
    simulation: Simulation,
    tree_source: Source,
    rates: Rates,
    model: Model,
    *,
    birth_rate: float | None,
    hidden: float,
    seed: int,
    with_rows: bool,
) -> schema.SimulateDocument:
    """Return the document of the parameters of `simulation` and, if `with_rows`, of its true histories."""
    histories = zip(simulation.born.tolist(), simulation.history.tolist(), strict=True) if with_rows else ()
    return {
        "format": "splicewood.dollo.simulate",
        **_build_header(
            [simulation.data], model, None, [tree_source], check_bias=False, selection=_infer_selection(rates, model)
        ),
        "process": _build_process_record(rates.process),
        "birth_rate": birth_rate,
        "hidden": hidden,
        "seed": seed,
        "nodes": make_gene_records(simulation.data.tree),
        "rows": [{"born": birth_node, "history": history} for birth_node, history in histories],
    }


def _build_header(
    datasets: Sequence[Dataset],
    model: Model,
    sampling: Sampling | None = None,
    extra_sources: Sequence[Source] = (),
    *,
    check_bias: bool = True,
    selection: Selection | None = None,
    check: PredictiveCheck | None = None,
) -> schema.Document:
    sources = [*(source for dataset in datasets for source in dataset.sources), *extra_sources]
    header: schema.Document = {
        "version": schema.VERSION,
        "program": get_program_record(),
        "settings": build_settings_record(model, sampling),
        "inputs": {
            "files": make_input_records(dict.fromkeys(sources)),
            "notes": list(dict.fromkeys(note for dataset in datasets for note in dataset.notes)),
            "doubts": detect_ascertainment_bias(datasets[0], model) if check_bias else [],
            "state_names": list(datasets[0].state_names),
        },
        "characters": datasets[0].matrix.characters,
        "notes": [],
    }
    if selection:
        header["selection"] = {
            "branch_rates": bool(selection.model.branch_rates),
            "gamma": bool(selection.model.gamma),
            "uses_lengths": datasets[0].tree.has_lengths and not model.clock,
            "branch_test": _build_test_record(selection.branch_test),
            "gamma_test": _build_test_record(selection.gamma_test),
        }
    if check:
        header["check"] = {
            "replicates": check.replicates,
            "taxa": list(map(_build_count_record, check.taxa)),
            "patterns": list(map(_build_count_record, check.patterns)),
        }
    return header


def _infer_selection(rates: Rates, model: Model) -> Selection:
    has_branch_rates = ROOT_RATIO.name in rates.values and not model.clock
    return Selection(replace(model, branch_rates=has_branch_rates, gamma=SHAPE.name in rates.values))


def _build_test_record(test: RateTest | None) -> schema.RateTestRecord | None:
    return None if test is None else {"gain": round(test.gain, 2), "threshold": round(test.threshold, 2)}


def _build_count_record(count: PredictedCount) -> schema.PredictedCountRecord:
    return {
        "taxa": list(count.taxa),
        "observed": count.observed,
        "expected": round(count.expected, 2),
        "low": round(count.low, 2),
        "high": round(count.high, 2),
        "deviation": round(count.deviation, 2),
    }


def _build_group_record(name: str, group: Fit | Posterior) -> schema.GroupRecord:
    return {"name": name, "characters": group.characters, "notes": list(group.notes)}


def _build_fit_record(fit: Fit) -> schema.FitRecord:
    return {
        "log_likelihood": fit.log_likelihood,
        "converged": fit.converged,
        "parameters": {
            name: {
                "meaning": parameter.quantity.description,
                "estimate": parameter.estimate,
                "low": parameter.low,
                "high": _encode_bound(parameter.high),
                "identified": parameter.identified,
            }
            for name, parameter in fit.parameters.items()
        },
    }


def _build_posterior_record(posterior: Posterior) -> schema.PosteriorRecord:
    return {
        "converged": posterior.converged,
        "stopped": posterior.stopped,
        "method": posterior.method,
        "draws": posterior.trace.draws.shape[2],
        "evaluations": posterior.evaluations,
        "seconds": round(posterior.seconds, 6),
        "parameters": {
            name: {
                "meaning": summary.quantity.description,
                "median": summary.median,
                "low": summary.low,
                "high": summary.high,
                "ess": round(summary.ess, 1),
                "r_hat": _encode_bound(summary.r_hat),
                "identified": summary.identified,
            }
            for name, summary in posterior.parameters.items()
        },
    }


def _build_process_record(process: Process) -> schema.ProcessRecord:
    return {"mu": process.deaths.tolist(), "rates": process.rates.tolist(), "births": process.births.tolist()}


def _encode_bound(value: float) -> schema.Bound:
    return value if math.isfinite(value) else "inf"


def parse_settings_record(record: schema.SettingsRecord) -> tuple[Model, Sampling]:
    """Parse a `record` from `build_settings_record`. Raise `InputError` if a value is out of range."""
    # Records that lack these keys are of analyses with one rate.
    model_fields: dict[str, Any] = {"branch_rates": False, "gamma": False, **record["model"]}
    return Model(**model_fields), Sampling(**record.get("sampling", {}))
