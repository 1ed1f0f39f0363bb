"""A likelihood-ratio test of the default observation rule against the narrower rules that every row satisfies."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from splicewood.dollo.branch_target import BranchMode, BranchTarget
from splicewood.dollo.dataset import Dataset
from splicewood.dollo.matrix import build_allowed_states
from splicewood.dollo.settings import MAX_MIN_TIP_COUNT, Model
from splicewood.dollo.target import Target
from splicewood.errors import ChoiceError
from splicewood.jobs import Job
from splicewood.mcmc.optimise import OptimisationResult
from splicewood.text import quote_name

# Gains in log-likelihood. Under `any`, all rows satisfy a narrower rule with a probability of about exp(-gain).
_MIN_GAIN_TO_REJECT = math.log(1000)
_MIN_GAIN_TO_EXTEND = math.log(20)  # of a further term, once `any` is rejected
_MIN_GAIN_TO_REFIT = 0.1
_MAX_TAXON_TERMS = 10
_TOLERANCE = 1e-2

type _Optimum = OptimisationResult | BranchMode


class ObservationRuleError(ChoiceError):
    """The data contradict the default observation rule. Set `Model.observed`; `suggested_rule` fits."""

    def __init__(self, reason: str, path: str | None, suggested_rule: str, evidence: str):
        super().__init__(reason, path)
        self.suggested_rule, self.evidence = suggested_rule, evidence


def check_default_rule(datasets: Sequence[Dataset], model: Model, job: Job) -> None:
    """Raise `ObservationRuleError` if `model.observed` is None and the matrix was evidently filtered.

    `datasets` share one matrix, which is tested on the maximum-likelihood tree. Exon tables are never filtered.
    """
    if model.observed is not None or datasets[0].state_names or not (terms := _list_satisfied_terms(datasets[0])):
        return
    job.report_progress("checking the observation rule")
    if model.unknown == "per_tip":
        model = replace(model, unknown="by_mask")  # supports combined rules
    optima = [_find_optimum(data, model, job) for data in datasets]
    data, optimum = max(zip(datasets, optima, strict=True), key=lambda pair: pair[1].value)

    selected: list[str] = []
    while True:  # forward selection
        candidates = []
        for term in terms:
            kinds = {rule_term.partition(":")[0] for rule_term in (*selected, term)}
            if len(kinds) == len(selected) or ({"min", "taxon"} <= kinds and len(data.matrix.taxa) > MAX_MIN_TIP_COUNT):
                continue
            refit = _find_optimum(data, replace(model, observed=",".join([*selected, term])), job, optimum)
            if refit is not optimum:
                # Bonferroni correction for the choice of the taxon that is always live.
                penalty = math.log(len(data.matrix.taxa)) if term.startswith("taxon:") else 0
                candidates.append((refit.value - optimum.value - penalty, term, refit))
        gain, term, optimum = max(candidates, key=lambda candidate: candidate[0], default=(0.0, "", optimum))
        if gain < (_MIN_GAIN_TO_EXTEND if selected else _MIN_GAIN_TO_REJECT):
            break
        selected.append(term)
    if selected:
        rule = ",".join(term for term in terms if term in selected)
        conditions = " and ".join(terms[term] for term in selected)
        evidence = (
            f"the matrix looks filtered: all {data.matrix.characters:,} characters are {conditions}, which is "
            "improbable under the default observation rule, and would bias the rates"
        )
        argument = rule if all(char.isalnum() or char in ":,._-" for char in rule) else quote_name(rule)
        raise ObservationRuleError(
            f"{evidence}. Give --observed {argument}, which fits, or --observed any if no characters were left out",
            data.matrix.source.path if data.matrix.source else None,
            rule,
            evidence,
        )


def _find_optimum(data: Dataset, model: Model, job: Job, start: _Optimum | None = None) -> _Optimum:
    """Return the likelihood's maximum, penalised under branch rates; or `start`, if `model` is no better there."""
    target = BranchTarget(data, model, job) if model.branch_rates else Target([data], model, job)
    if start is not None:
        values = target.evaluate(start.point[None])
        if (
            not (values.log_density if model.branch_rates else values.log_likelihood)[0]
            > start.value + _MIN_GAIN_TO_REFIT
        ):
            return start
    point = None if start is None else start.point
    return target.find_mode(point) if isinstance(target, BranchTarget) else target.find_maximum(point, _TOLERANCE)


def _list_satisfied_terms(data: Dataset) -> dict[str, str]:
    """Return the observation rule terms that every row of `data` satisfies, mapped to their descriptions."""
    matrix, terms = data.matrix, {}
    allowed = build_allowed_states(matrix.symbols, matrix.states)
    if (~allowed[:, 1:].any(axis=1))[matrix.cells].any(axis=1).all():
        terms["variable"] = "absent in some taxon"
    live = (~allowed[:, 0])[matrix.cells]
    if (min_count := min(int(live.sum(axis=1).min()), MAX_MIN_TIP_COUNT)) > 1:
        terms[f"min:{min_count}"] = f"live in at least {min_count} taxa"
    for column in np.flatnonzero(live.all(axis=0))[:_MAX_TAXON_TERMS]:
        terms[f"taxon:{matrix.taxa[column]}"] = f"live in {quote_name(matrix.taxa[column])}"
    return terms
