"""The work of a solve, on a worker thread: the model, its provisional results, and their layout."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from splicewood.analyses import ReusedEstimates, run_model
from splicewood.app.figure.fonts import measure_text
from splicewood.app.window.forests.isoform import list_counterparts
from splicewood.errors import InputError, SplicewoodError
from splicewood.family import Family
from splicewood.forests.evidence import Evidence, ModelSettings
from splicewood.forests.forest_set import ForestSet
from splicewood.jobs import Job
from splicewood.layout.cache import LayoutCache
from splicewood.layout.figure import Figure
from splicewood.layout.options import SCREEN_DENSITY, FigureOptions
from splicewood.parsimony.settings import Settings
from splicewood.posterior.result import OrthologResult
from splicewood.text import format_count

_PREVIEW_SETTINGS = Settings(link=False, max_solutions=1, time_limit=1)
_MIN_REFRESH_SECONDS = 1.0  # between provisional figures, so that a short run does not flicker


class _PreviewEvidence(Evidence):
    """Claims nothing of the parsimony forest that is shown until the chains have a result."""

    def __init__(self, result: _PreviewResult):
        self._result, self.settings, self.is_provisional = result, result.settings, True
        self.stopped, self.elapsed_seconds, self.event_costs, self.forced_links = None, 0.0, None, frozenset()
        self.has_sources = self.has_alternatives = self.has_support = self.shows_support = False
        self.support_label = ""

    def format_status(self, brief: bool = False) -> str:
        return "Provisional: a parsimony forest, without probabilities"

    def format_stop_notice(self) -> str | None:
        return None

    def format_heading(self, solution: int, is_consensus: bool) -> list[str]:
        return [self.format_status(), *self.describe_solution(solution)]

    def format_support(self, branch_support: float, tree_support: float) -> str:
        return ""

    def describe_run(self) -> list[str]:
        return [self.format_status()]

    def describe_solution(self, solution: int) -> list[str]:
        return [format_count(len(self._result.solutions[solution].trees), "transcript tree")]

    def list_skipped_checks(self) -> list[str]:
        return []

    def check_consensus(self) -> None:
        raise InputError("a provisional forest has no consensus")


@dataclass(frozen=True, eq=False)
class _PreviewResult(ForestSet):
    settings: ModelSettings  # of the run that it precedes

    @cached_property
    def evidence(self) -> Evidence:
        return _PreviewEvidence(self)


def solve_and_lay_out(
    family: Family,
    settings: ModelSettings,
    estimates: ReusedEstimates,
    job: Job,
    *,
    build_figure: Callable[[ForestSet, Job], Figure],
    on_provisional: Callable[[Figure], object],
    needs_preview: bool,
) -> Figure:
    """Return the figure of the result for `settings`, and pass provisional figures to `on_provisional`.

    If `needs_preview` is set, the first provisional figure is that of a parsimony forest.
    """
    next_refresh_time = time.monotonic() + _MIN_REFRESH_SECONDS / 2

    def publish_result(result: ForestSet) -> None:
        nonlocal next_refresh_time
        if time.monotonic() >= next_refresh_time:
            on_provisional(build_figure(result, job))
            next_refresh_time = time.monotonic() + _MIN_REFRESH_SECONDS

    if needs_preview:
        # The sampler does not depend on the preview, so a failure only leaves the canvas empty for longer.
        with suppress(SplicewoodError), job.suppress_progress():
            forests = run_model(family, _PREVIEW_SETTINGS, job)
            fields = forests.statuses, forests.solutions, forests.trees, forests.branches
            on_provisional(build_figure(_PreviewResult(family, *fields, settings), job))
        job.report_progress("sampling")
    result = run_model(family, settings, job, estimates, publish_result)
    job.report_progress("drawing")
    return build_figure(result, job)


def build_initial_figure(result: ForestSet, solution: int | None, options: FigureOptions, job: Job) -> Figure:
    """Build the layout cache and the first figure of `result`. This is slow, so call it on a worker thread."""
    layout_cache = LayoutCache(result, measure_text).restyle_labels(options, SCREEN_DENSITY)
    layout_cache.precompute_extents(job)
    if isinstance(result, OrthologResult):
        list_counterparts(result, 0)  # builds the indices that the first click on an isoform needs
    return Figure(layout_cache, solution, options)
