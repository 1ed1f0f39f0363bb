"""Likelihood-ratio tests of one rate for all branches and for all characters, and the model that follows from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from splicewood.dollo.ascertainment import check_default_rule
from splicewood.dollo.branch_target import MAX_BRANCHES, BranchTarget
from splicewood.dollo.dataset import Dataset
from splicewood.dollo.likelihood import Likelihood
from splicewood.dollo.matrix import build_allowed_states, find_distinct_rows
from splicewood.dollo.settings import Model
from splicewood.dollo.target import Target
from splicewood.jobs import Job

_Z_999 = 3.0902  # both tests have a level of at most 0.001
_TOLERANCE = 0.1
_MIN_CHARACTERS_PER_CELL = 10  # of the table of all patterns, for the chi-squared approximation


class RateTest(NamedTuple):
    """The gain in log-likelihood from freeing some rates, and the least gain that rejects their equality."""

    gain: float
    threshold: float
    leaves_misfit: bool = False  # whether the freer model itself fails a goodness-of-fit test

    @property
    def is_rejected(self) -> bool:
        """Whether equal rates fit much worse."""
        return self.gain > self.threshold


@dataclass(frozen=True)
class Selection:
    """The model that an analysis used, in which `branch_rates` and `gamma` are not None, and the tests that it ran."""

    model: Model
    branch_test: RateTest | None = None
    gamma_test: RateTest | None = None

    @property
    def notes(self) -> tuple[str, ...]:
        """A warning for each assumption that `model` keeps although its test rejects it."""
        notes = []
        if self.branch_test and self.branch_test.is_rejected and not self.model.branch_rates:
            assumption = "A clock" if self.model.clock else "One rate for all branches"
            notes.append(
                f"{assumption} fits much worse than a rate for each branch (by {self.branch_test.gain:,.0f} log "
                "units), so these figures may be far off. Use branch rates (--branch-rates; the default of compare)."
            )
        if self.gamma_test and self.gamma_test.leaves_misfit:
            notes.append(
                "Even gamma rates with a rate for each branch do not fit the counts of the patterns. Some characters "
                "may have been gained twice or miscalled, which a Dollo model reads as an older gain and extra losses."
            )
        elif self.gamma_test and self.gamma_test.is_rejected and not self.model.gamma:
            notes.append(
                f"Rates vary between characters (by {self.gamma_test.gain:,.0f} log units), which this model ignores. "
                "Use gamma rates (--gamma)."
            )
        return tuple(notes)


def select_model(data: Dataset, model: Model, job: Job, *, follows_tests: bool) -> Selection:
    """Check the observation rule, and resolve the fields of `model` that are None.

    A tree without lengths has branch rates, and these have gamma rates if the test says so. Otherwise, only
    `follows_tests` replaces one rate when it is rejected. Groups are tested with separate rates.
    """
    if model.branch_rates is None and not (model.clock or data.tree.has_lengths):
        model = replace(model, branch_rates=True)
    check_default_rule([data], model, job)
    simplest = replace(model, branch_rates=bool(model.branch_rates), gamma=bool(model.gamma))
    tests_gamma = model.gamma is None and model.branch_rates is not False
    if not (model.branch_rates is None or tests_gamma) or data.tree.root > MAX_BRANCHES:
        return Selection(simplest)
    partitions = [data.select_group(name) for name in data.matrix.group_names] or [data]
    branch_test, gamma_test = run_rate_tests(partitions, model, job, tests_branches=model.branch_rates is None)
    follows_tests = (follows_tests and not model.clock) or bool(model.branch_rates)
    # With few taxa, any misfit can pass for rate variation, and the deep ancestors then depend on the gamma's form.
    needs_gamma = bool(gamma_test and gamma_test.is_rejected and not gamma_test.leaves_misfit)
    selected = replace(
        simplest,
        branch_rates=simplest.branch_rates or bool(follows_tests and branch_test and branch_test.is_rejected),
        gamma=simplest.gamma or (follows_tests and needs_gamma),
    )
    return Selection(selected, branch_test, gamma_test)


def run_rate_tests(
    partitions: Sequence[Dataset], model: Model, job: Job, *, tests_branches: bool
) -> tuple[RateTest | None, RateTest | None]:
    """Test one rate for all branches if `tests_branches`, and one for all characters if `model.gamma` is None.

    The alternatives are fitted with a weak penalty, which makes both tests conservative.
    """
    job.report_progress("testing whether rates vary")
    free_model = replace(model, clock=False, tip_ages=None, branch_rates=True, gamma=bool(model.gamma))
    free_value = gamma_value = 0.0
    leaves_misfit = False
    for data in partitions:
        target = BranchTarget(data.remove_lengths() if model.clock else data, free_model, job)
        mode = target.find_mode(tolerance=_TOLERANCE)
        free_value += mode.log_likelihood
        if model.gamma is None:
            target = BranchTarget(target.data, replace(free_model, gamma=True), job, target.likelihood)
            value = target.find_mode(target.add_gamma_coordinates(mode.point), _TOLERANCE).log_likelihood
            gamma_value, leaves_misfit = (
                gamma_value + value,
                leaves_misfit or _fails_deviance_test(target.likelihood, value),
            )
    gamma_test = None
    if model.gamma is None:
        gamma_test = RateTest(max(0.0, gamma_value - free_value), _compute_threshold(len(partitions)), leaves_misfit)
        if gamma_test.is_rejected:
            free_value, model = gamma_value, replace(model, gamma=True)
    if not tests_branches:
        return None, gamma_test
    one_rate_value = sum(Target([data], model, job).find_maximum().value for data in partitions)
    threshold = _compute_threshold(len(partitions) * (2 * partitions[0].tree.root - 1))
    return RateTest(max(0.0, free_value - one_rate_value), threshold), gamma_test


def _fails_deviance_test(likelihood: Likelihood, log_likelihood: float) -> bool:
    """Return whether the saturated model fits much better. False if cells are uncertain, or the table is sparse."""
    matrix, total = likelihood.data.matrix, likelihood.character_count
    cell_count = (likelihood.state_count + 1) ** len(matrix.taxa)
    is_certain = np.array(
        [symbol.isdigit() or (symbol == "+" and likelihood.state_count == 1) for symbol in matrix.symbols]
    )
    if total < _MIN_CHARACTERS_PER_CELL * cell_count or not is_certain[matrix.cells].all():
        return False
    states = build_allowed_states(matrix.symbols, likelihood.state_count).argmax(axis=1).astype(np.uint8)
    counts = np.bincount(find_distinct_rows(states[matrix.cells])[1], matrix.counts)
    return bool(counts @ np.log(counts / total) - math.log(total) - log_likelihood > _compute_threshold(cell_count))


def _compute_threshold(degrees_of_freedom: int) -> float:
    """Return half the chi-squared quantile, by Wilson & Hilferty's (1931) approximation."""
    variance = 2 / (9 * degrees_of_freedom)
    return degrees_of_freedom * (1 - variance + _Z_999 * math.sqrt(variance)) ** 3 / 2
