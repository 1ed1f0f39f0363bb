"""The state of the forests workspace. Widgets call its methods and connect to its signals."""

from collections import deque
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QUndoStack
lazy import numpy as np
lazy from numpy.typing import NDArray

from splicewood.analyses import ReusedEstimates
from splicewood.app.window.forests.solving import build_initial_figure, solve_and_lay_out
from splicewood.app.window.runner import Runner
from splicewood.app.window.undo import StateCommand
from splicewood.errors import InputError
from splicewood.family import Family
from splicewood.forests.evidence import ModelSettings
from splicewood.forests.forest_set import ForestSet
from splicewood.io.exclusions import Exclusions, apply_exclusions
from splicewood.jobs import Job
from splicewood.layout.cache import LayoutCache
from splicewood.layout.emphasis import Target, find_changed_lanes
from splicewood.layout.figure import Figure
from splicewood.layout.marks import Mask
from splicewood.layout.options import FigureOptions, get_transcript_key, index_transcripts
from splicewood.parsimony.settings import Settings
from splicewood.posterior.settings import OrthologSettings
from splicewood.project.forests import ForestProject, View
lazy from splicewood.dollo import Rates

_RESULT_CACHE_SIZE = 6  # lets Undo restore a result without solving again
_MODIFIED_THRESHOLD_SECONDS = 10


class Request(NamedTuple):
    """The inputs of a solve, other than the family."""

    settings: ModelSettings
    excluded: Exclusions


class UndoState(NamedTuple):
    """The state that Undo restores. Each model keeps its settings while the other is active."""

    settings: Settings  # of parsimony
    ortholog_settings: OrthologSettings
    is_probabilistic: bool
    options: FigureOptions

    @property
    def active_settings(self) -> Settings | OrthologSettings:
        """The settings of the selected model."""
        return self.ortholog_settings if self.is_probabilistic else self.settings

    @property
    def request(self) -> Request:
        """The solve whose result this state shows."""
        return Request(self.active_settings, self.options.excluded)


class Session(QObject):
    """A family, the requested settings, and the figure of the latest result.

    `input_family` is the whole input. `family` is that of the figure, without the exclusions, and targets index it.
    """

    state_changed = Signal()
    family_changed = Signal()
    figure_changed = Signal()
    selection_changed = Signal()
    failed = Signal(object)  # a SplicewoodError

    def __init__(self, parent: QObject, runner: Runner, undo_stack: QUndoStack, project: ForestProject):
        super().__init__(parent)
        self.input_family, self.family = project.family, project.result.family if project.result else project.family
        is_probabilistic = isinstance(project.settings, OrthologSettings)
        self.state = UndoState(
            project.parsimony_settings, project.ortholog_settings, is_probabilistic, project.view.options
        )
        self.prior, self._species = project.prior, project.species
        self._runner, self._undo_stack = runner, undo_stack
        self.figure: Figure | None = None
        self.changed_lanes: Mask | None = None  # the lanes that differ from the previous solution
        self.selected: Target | None = None
        self.solution, self.consensus = 0, False
        self._shown_request: Request | None = None
        self._result_cache: dict[Request, tuple[LayoutCache, int]] = {}
        self._dollo_rates: Rates | None = None
        self._dollo_result: ForestSet | None = None  # its ancestral exons do not depend on the costs

    @property
    def is_current(self) -> bool:
        """Whether the figure's result has the requested settings and exclusions."""
        return self._shown_request == self.state.request

    @property
    def is_provisional(self) -> bool:
        """Whether the figure is that of an unfinished run."""
        return self.figure is not None and self.figure.cache.result.evidence.is_provisional

    @property
    def dollo_statuses(self) -> NDArray[np.uint8] | None:
        """The ancestral exons of the Dollo model, if they are requested and computed."""
        dollo_result = self._dollo_result if self.state.settings.ancestors == "dollo" else None
        return dollo_result.statuses if dollo_result and dollo_result.family is self.family else None

    def create_project(self, view: View) -> ForestProject:
        """Return the project to save, with the panels and the camera of `view`. A provisional result is omitted."""
        state, result = self.state, self.figure.cache.result if self.figure and not self.is_provisional else None
        selected = self.selected if result else remap_target(self.selected, self.family, self.input_family)
        view = replace(view, solution=self.solution if result else 0, consensus=self.consensus, selected=selected)
        inactive_settings = state.settings if state.is_probabilistic else state.ortholog_settings
        return ForestProject(
            self.input_family, state.active_settings, result, view, None, inactive_settings, self.prior, self._species
        )

    def restore_view(self, figure: Figure | None, view: View) -> None:
        """Restore the saved `figure` and `view`, and solve if `figure` is None or out of date."""
        self.selected, self.consensus = view.selected, view.consensus
        if figure:
            self.figure, request = figure, None
            with suppress(InputError):  # if everything is excluded, the solve below reports it
                if figure.cache.family == apply_exclusions(self.input_family, view.options.excluded):
                    request = Request(figure.cache.result.evidence.settings, view.options.excluded)
            self._show_result(request, figure.cache, view.solution)
        if not self.is_current:
            self.start_solve()

    def start_solve(self) -> None:
        """Start a solve with the requested settings, cancelling any running solve."""
        request, needs_preview = self.state.request, self.state.is_probabilistic and self.figure is None
        provisional_figures: deque[Figure] = deque(maxlen=1)

        def build_figure(result: ForestSet, job: Job) -> Figure:
            return build_initial_figure(result, self._get_shown_solution(result, 0), self.state.options, job)

        def compute_figure(job: Job) -> Figure:
            family, dollo_result = apply_exclusions(self.input_family, request.excluded), self._dollo_result
            dollo_result = dollo_result if dollo_result and dollo_result.family == family else None
            return solve_and_lay_out(
                family,
                request.settings,
                ReusedEstimates(self._dollo_rates, dollo_result, prior=self.prior, species=self._species),
                job,
                build_figure=build_figure,
                on_provisional=provisional_figures.append,
                needs_preview=needs_preview,
            )

        def show_provisional_figure() -> None:
            if provisional_figures:
                self._on_solved(request, provisional_figures.pop())

        on_solved = partial(self._on_solved, request)
        self._runner.start_job(compute_figure, on_solved, self.failed.emit, show_provisional_figure)

    def set_settings(self, settings: Settings | OrthologSettings) -> None:
        """Apply `settings` and select their model as an undoable command, and solve."""
        if isinstance(settings, Settings):
            state = self.state._replace(settings=settings, is_probabilistic=False)
        else:
            state = self.state._replace(ortholog_settings=settings, is_probabilistic=True)
        self._push_command("Change Settings", state)

    def select_model(self, is_probabilistic: bool) -> None:
        """Select the probabilistic model or parsimony as an undoable command, and solve unless its result is cached."""
        self._push_command("Change Model", self.state._replace(is_probabilistic=is_probabilistic))

    def use_dollo_rates(self, rates: Rates) -> None:
        """Use a Dollo model with `rates` for the ancestral exons of all later solves."""
        self._dollo_rates, self._dollo_result = rates, None
        self._result_cache = {
            request: entry for request, entry in self._result_cache.items() if not entry[0].result.ancestry
        }
        self.set_settings(replace(self.state.settings, ancestors="dollo"))
        self._undo_stack.resetClean()
        self.start_solve()

    def set_options(self, undo_label: str, options: FigureOptions) -> None:
        """Apply the figure `options` as an undoable command named `undo_label`."""
        self._push_command(undo_label, self.state._replace(options=options))

    def toggle_clade(self, gene: int) -> None:
        """Collapse or expand the clade of `gene`."""
        options, name = self.state.options, self.family.tree.names[gene]
        if self.family.tree.children[gene]:
            undo_label = "Expand Clade" if name in options.collapsed else "Collapse Clade"
            self.set_options(undo_label, replace(options, collapsed=options.collapsed ^ {name}))

    def expand_ancestors(self, target: Target) -> None:
        """Expand the collapsed clades that contain `target`."""
        gene, options, ancestors = target.gene, self.state.options, set()
        if gene is None and target.transcript is not None:
            gene = self.family.transcripts[target.transcript].gene
        while gene is not None and (gene := self.family.tree.parents[gene]) >= 0:
            ancestors.add(self.family.tree.names[gene])
        self.set_options("Expand Clade", replace(options, collapsed=options.collapsed - ancestors))

    def show_solution(self, solution: int) -> None:
        """Show the solution at index `solution`, clamped to the valid range."""
        if self.figure:
            solution = min(max(solution, 0), len(self.figure.cache.result.solutions) - 1)
            if solution != self.solution or self.consensus:
                self.solution, self.consensus = solution, False
                self._update_figure(self.figure.cache)

    def set_consensus_visible(self, visible: bool) -> None:
        """Show the consensus if `visible`, and otherwise the current solution."""
        self.consensus = visible
        if self.figure:
            self._update_figure(self.figure.cache)

    def select_target(self, target: Target | None) -> None:
        """Select `target`, or clear the selection if it is None."""
        self.selected = target
        self.selection_changed.emit()

    def clear_highlights(self) -> None:
        """Clear the selection and the highlighted differences."""
        self.changed_lanes = self.selected = None
        self.selection_changed.emit()
        self.figure_changed.emit()

    def apply_state(self, state: UndoState) -> None:
        """Apply `state` without pushing an undo command."""
        previous_state, self.state = self.state, state
        self.state_changed.emit()
        if state.options != previous_state.options and self.figure:
            self._update_figure(self.figure.cache)
        if state.request == previous_state.request:
            return
        if state.request in self._result_cache:
            self._runner.discard_job()
            self._show_result(state.request, *self._result_cache[state.request])
        else:
            self.start_solve()

    def _push_command(self, undo_label: str, state: UndoState) -> None:
        if state != self.state:
            self._undo_stack.push(StateCommand(undo_label, self.state, state, self.apply_state))

    def _get_shown_solution(self, result: ForestSet, solution: int) -> int | None:
        """Return `solution`, or None if the consensus is requested and `result` has one that is not a solution."""
        evidence = result.evidence
        return None if self.consensus and not (evidence.is_probabilistic or evidence.is_provisional) else solution

    def _on_solved(self, request: Request, figure: Figure) -> None:
        evidence = figure.cache.result.evidence
        if evidence.elapsed_seconds > _MODIFIED_THRESHOLD_SECONDS and not evidence.is_provisional:
            self._undo_stack.resetClean()
        self.figure, self.changed_lanes = figure, None
        self._show_result(request, figure.cache, 0)

    def _show_result(self, request: Request | None, layout_cache: LayoutCache, solution: int) -> None:
        self._shown_request, self.solution = request, solution
        self._dollo_result = layout_cache.result if layout_cache.result.ancestry else self._dollo_result
        self._update_figure(layout_cache)

    def _update_figure(self, layout_cache: LayoutCache) -> None:
        old_figure, solution = self.figure, self._get_shown_solution(layout_cache.result, self.solution)
        new_figure = Figure(layout_cache, solution, self.state.options, old_figure)
        if (
            old_figure is None
            or old_figure.cache.result is not layout_cache.result
            or old_figure.consensus != new_figure.consensus
        ):
            self.changed_lanes = None
        elif old_figure.solution != new_figure.solution:
            self.changed_lanes = find_changed_lanes(old_figure.lanes, new_figure.lanes)
        self.figure = new_figure
        if self._shown_request and not self.is_provisional:
            self._result_cache.pop(self._shown_request, None)
            self._result_cache[self._shown_request] = new_figure.cache, self.solution
        if len(self._result_cache) > _RESULT_CACHE_SIZE:
            del self._result_cache[next(iter(self._result_cache))]
        old_family, self.family = self.family, layout_cache.family
        if old_family is not self.family and old_family != self.family:
            self.selected = remap_target(self.selected, old_family, self.family)
            self.family_changed.emit()
            self.selection_changed.emit()
        self.figure_changed.emit()


def remap_target(target: Target | None, source: Family, destination: Family) -> Target | None:
    """Return the target in `destination` with the names of `target` in `source`, or None if one is missing."""
    if target is None or source is destination:
        return target
    transcript, gene, exon = target.transcript, target.gene, target.exon
    try:
        return Target(
            None if transcript is None else index_transcripts(destination)[get_transcript_key(source, transcript)],
            None if gene is None else destination.tree.names.index(source.tree.names[gene]),
            None if exon is None else destination.exons.index(source.exons[exon]),
        )
    except KeyError, ValueError:
        return None
