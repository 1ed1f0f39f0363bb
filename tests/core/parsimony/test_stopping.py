"""A stopped job keeps a valid forest and a valid bound."""

import itertools
import math

import pytest
from random_families import make_random_family

from splicewood import InputError, Job, Settings, family_from, infer
from splicewood.errors import StoppedError

FAMILY = make_random_family(5, max_genes=14, max_transcripts=90, max_exons=10)


def make_cancelling_job(report, settings):
    reports = itertools.count()
    job = Job(lambda _: next(reports) == report and job.cancel())
    return infer(FAMILY, settings, job=job)


def test_reported_bounds_converge_to_the_optimum():
    received_reports = []
    result = infer(FAMILY, job=Job(received_reports.append))
    costs, bounds = (
        [progress.cost for progress in received_reports],
        [progress.lower_bound for progress in received_reports],
    )
    assert costs == sorted(costs, reverse=True)
    assert bounds == sorted(bounds)
    assert costs[-1] == bounds[-1] == result.cost


def test_cancellation_at_any_report_leaves_a_valid_proof():
    received_reports = []
    best = infer(FAMILY, job=Job(received_reports.append))
    for report in range(len(received_reports) - 1):
        result = make_cancelling_job(report, Settings())
        assert result.proof.stopped == "cancelled"
        assert result.lower_bound <= best.cost <= result.cost
        assert result.optimal == (result.lower_bound == result.cost)
        assert (result.complete, result.proof.forced_links) == (False, None)


def test_the_shortest_time_limit_still_leaves_a_forest():
    for seed in range(60):
        family = make_random_family(seed, max_genes=12, max_transcripts=40)
        result = infer(family, Settings(time_limit=1e-9))
        assert result.proof.stopped == "time limit"
        assert result.lower_bound <= infer(family, Settings(max_solutions=1)).cost <= result.cost


def test_a_forbidden_change_is_never_returned():
    family = family_from("(a,b);", [("a", "long", "e1 e2=x"), ("b", "long", "e1 e2=y")])
    with pytest.raises(StoppedError, match="time limit"):
        infer(family, Settings(change=math.inf, time_limit=1e-9))


@pytest.mark.parametrize(
    "invalid_settings",
    [
        {"birth": -1},
        {"death": math.inf},
        {"change": math.nan},
        {"change": 0.0001},
        {"max_solutions": 0},
        {"time_limit": 0},
    ],
)
def test_invalid_settings_are_rejected(invalid_settings):
    with pytest.raises(InputError):
        Settings(**invalid_settings)
