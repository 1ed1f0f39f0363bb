"""Text descriptions of a result's settings and convergence, shared by the command line and the window."""

from collections.abc import Iterable

from splicewood.dollo import schema
from splicewood.dollo.branch_target import ROOT_RATIO
from splicewood.dollo.documents import parse_settings_record
from splicewood.dollo.settings import Model
from splicewood.dollo.tables import format_number

_UNKNOWN_CORRECTION_DESCRIPTIONS = {
    "by_mask": "",
    "per_tip": "unknown cells at a rate for each taxon",
    "ignore": "unknown cells not corrected for",
}


def describe_model(document: schema.Document) -> str:
    """Describe the observation rule of `document`, and each model setting that differs from its default."""
    model, _ = parse_settings_record(document["settings"])
    clauses = [
        f"characters recorded if live in {describe_rule(model)}",
        _UNKNOWN_CORRECTION_DESCRIPTIONS[model.unknown],
        "a death rate for each state" if model.death == "by_state" else "",
        f"newborns in shares {_format_numbers(model.births)}" if model.births else "",
        describe_branches(document),
    ]
    return "; ".join(filter(None, clauses))


def describe_branches(document: schema.Document) -> str:
    """Describe how the rates in `document` vary between branches and between characters."""
    model, selection = document["settings"]["model"], document.get("selection")
    if selection and selection["branch_rates"]:
        text = (
            "gain and loss rates for each branch"
            if selection["uses_lengths"]
            else "free branch lengths, with gains and losses for each"
        )
    elif model["clock"]:
        text = "node heights on a clock, with " + ("dated tips" if model.get("tip_ages") else "mu = 1")
    else:
        text = "branch lengths as written"
    return text + "; gamma rates between characters" * bool(selection and selection["gamma"])


def describe_tests(document: schema.Document) -> str:
    """Describe the likelihood-ratio tests of `document`, or return "" if it has none."""
    selection = document.get("selection")
    tests = [("branches", selection["branch_test"]), ("characters", selection["gamma_test"])] if selection else []
    return "; ".join(
        f"one rate for all {subject} is {'not ' * (test['gain'] <= test['threshold'])}rejected "
        f"(log-likelihood gain {test['gain']:,.1f}, threshold {test['threshold']:,.1f})"
        for subject, test in tests
        if test
    )


def describe_check(check: schema.CheckRecord) -> str:
    """Describe how many of the counts in `check` are within their predictive intervals."""
    taxa, patterns = (
        sum(count["low"] <= count["observed"] <= count["high"] for count in counts)
        for counts in (check["taxa"], check["patterns"])
    )
    pattern_text = f" and {patterns} of {len(check['patterns'])} common patterns" * bool(check["patterns"])
    return f"the counts of {taxa} of {len(check['taxa'])} taxa{pattern_text} are within their 95% predictive intervals"


def describe_ancestor_rates(document: schema.AncestorsDocument) -> str:
    """Describe the rates on which the counts in `document` rest."""
    rates = document["rates"]
    values = (
        "each group has its own"
        if rates["groups"]
        else "each branch has its own"
        if schema.has_branch_rates(document)
        else describe_rates(rates)
    )
    if rates.get("has_uncertainty"):
        return f"averaged over the posterior of the rates ({values})"
    return f"{rates['origin']} ({values}); the intervals omit their uncertainty"


def describe_rule(model: Model) -> str:
    """Describe the taxa in which a character must be live to be recorded under `model`."""
    conditions = [model.taxon, f"at least {model.min_tip_count} taxa" if model.min_tip_count > 1 else None]
    return (" and ".join(filter(None, conditions)) or "any taxon") + ", but not all" * model.is_variable_only


def describe_time_unit(document: schema.Document) -> str:
    """Describe the unit of time of the rates and heights in `document`."""
    model = document["settings"]["model"]
    unit = "unit of the tree's branch lengths"
    if model.get("tip_ages"):
        unit = "unit of the tip ages"
    elif "selection" in document and schema.has_branch_rates(document) and not document["selection"]["uses_lengths"]:
        unit = "branch"
    elif model["clock"]:
        unit = f"mean lifetime of a character (1 / {'mu1' if model['death'] == 'by_state' else 'mu'})"
    return unit


def describe_units(document: schema.ResultDocument) -> str:
    """Describe the units of the rates in `document`, which depend on whether node heights were estimated."""
    unit = describe_time_unit(document)
    has_birth_rate = (schema.has_estimates(document) and "lambda" in document["parameters"]) or document.get(
        "birth_rate"
    ) is not None
    births = "lambda and the gain rates are" if schema.has_branch_rates(document) else "lambda is"
    return (
        f"rates are events per character per {unit}" + f"; {births} new characters per the same unit" * has_birth_rate
    )


def describe_run(analysis: schema.AnalysisRecord) -> str:
    """Describe the convergence of `analysis`, which is a fit or an MCMC run."""
    if not schema.is_posterior(analysis):
        if ROOT_RATIO.name in analysis["parameters"]:
            kind = "penalised maximum" if analysis["converged"] else "best point found"
            return (
                f"log-likelihood {analysis['log_likelihood']:,.2f} at the {kind}; intervals by Laplace's approximation"
            )
        return f"{'maximum' if analysis['converged'] else 'best'} log-likelihood {analysis['log_likelihood']:,.4f}"
    min_ess = min(parameter["ess"] for parameter in analysis["parameters"].values())
    max_r_hat = max(float(parameter["r_hat"]) for parameter in analysis["parameters"].values())
    return (
        f"{'converged' if analysis['converged'] else 'NOT converged'} after {analysis['draws']:,} draws in each chain "
        f"({analysis['method']}); least ESS {min_ess:,.0f}, greatest R-hat {max_r_hat:.3f}"
    )


def describe_rates(process: schema.ProcessRecord) -> str:
    """Describe the death rates of `process` and, if it has two live states, its transition rates."""
    death_rates, rates = process["mu"], process["rates"]
    text = f"mu {_format_numbers(death_rates if len(set(death_rates)) > 1 else death_rates[:1])}"
    if len(rates) == 2:
        return f"{text}, q12 {format_number(rates[0][1])}, q21 {format_number(rates[1][0])}"
    return text + (f", {len(rates)} live states" if len(rates) > 2 else "")


def _format_numbers(values: Iterable[float]) -> str:
    return " / ".join(map(format_number, values))
