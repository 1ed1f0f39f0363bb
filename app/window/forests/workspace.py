"""The forests workspace, which assembles the widgets and the actions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import shiboken6
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QFileDialog, QSplitter, QToolBar, QToolButton, QVBoxLayout, QWidget

from splicewood.app.window.appearance import Appearance
from splicewood.app.window.banner import Banner
from splicewood.app.window.controls import (
    create_action,
    create_spacer,
    create_tool_bar,
    format_sentence,
    prompt_open_paths,
    show_error_dialog,
)
from splicewood.app.window.forests.alignment_pane import AlignmentPane
from splicewood.app.window.forests.canvas import Canvas, LegendStrip
from splicewood.app.window.forests.costs import CostsBar, prompt_for_limits, prompt_for_sampler_limits
from splicewood.app.window.forests.curation import Curation
from splicewood.app.window.forests.exports import Exports
from splicewood.app.window.forests.finder import Finder
from splicewood.app.window.forests.session import Session
from splicewood.app.window.forests.side_panel import SidePanel
from splicewood.app.window.forests.solving import build_initial_figure
from splicewood.app.window.forests.stepper import Stepper
from splicewood.app.window.forests.sweep_dock import SweepDock
from splicewood.app.window.forests.view_actions import TopBars, ViewActions
from splicewood.app.window.workspace import Host, Menus, Workspace
from splicewood.errors import SplicewoodError, StoppedError
from splicewood.jobs import Job
from splicewood.layout.figure import Figure
from splicewood.project.forests import PANELS, ForestProject, View, from_section, to_section
lazy from splicewood.dollo import read_rates

_PANEL_WIDTH, _ALIGNMENT_HEIGHT = 400, 230


class Content(NamedTuple):
    """A project, and the figure of its result if it has one."""

    project: ForestProject
    figure: Figure | None = None


class ForestWorkspace(Workspace):
    """The model's controls at the top, the figure and its side panel in the centre, and the stepper at the bottom."""

    key, label = "forests", "Transcript forests"

    def __init__(self, host: Host, content: Content):
        super().__init__(host, content)
        project, appearance = content.project, host.appearance
        session = self.session = Session(self, self.runner, self.undo_stack, project)
        self.canvas = Canvas(session, appearance)
        self.legend = LegendStrip(session, appearance)
        self.curation = Curation(self, session)
        self.panel = SidePanel(session, self.canvas, self.curation, appearance)
        self.alignment = AlignmentPane(session, appearance)
        self.show_alignment = create_action(self, "Align&ment of the Selection", lambda: self.alignment.open_pane())
        self.banner = Banner(self.canvas, self.runner)
        self.banner.get_time_limit = lambda: session.state.active_settings.seconds_allowed
        self.banner.has_provisional_result = lambda: session.is_provisional
        self.costs = CostsBar(session)
        self.finder = Finder(session, self.canvas)
        self.exports = Exports(self, session, self.banner.show_transient_message)
        self.panel.inspector.copy_requested.connect(self.exports.copy_isoform.trigger)
        selection_actions = *self.curation.selection_actions, self.exports.copy_isoform
        self.view = ViewActions(
            self, session, self.canvas, selection_actions, [self.exports.copy_figure, self.exports.figure]
        )
        self.sweeps = SweepDock(session, self.canvas, appearance, project.sweep)
        self._bottom_bar = create_tool_bar("bottom")
        self.stepper = Stepper(self, self._bottom_bar, session, self.canvas, appearance)

        keys = QKeySequence.StandardKey
        self.probabilistic, self.parsimony = (
            create_action(self, text, partial(session.select_model, is_probabilistic), key, checkable=True)
            for text, is_probabilistic, key in (
                ("Pro&babilities", True, "Ctrl+Shift+B"),
                ("Parsimon&y", False, "Ctrl+Shift+P"),
            )
        )
        self.probabilistic.setToolTip("The probability of each ortholog, allowing for unannotated transcripts")
        self.parsimony.setToolTip("The forests of lowest cost and their ties, taking the annotations as complete")
        models = QActionGroup(self)
        models.addAction(self.probabilistic)
        models.addAction(self.parsimony)
        self.solve = create_action(self, "&Solve Again", session.start_solve, "Ctrl+R", "F5")
        self.cancel = create_action(self, "Cancel Sol&ve", self.runner.cancel_job, "Ctrl+.")
        self.limits = create_action(self, "Li&mits and Method…", self._edit_limits)
        self.dollo_rates = create_action(self, "Use Saved &Dollo Rates…", self._use_dollo_rates)
        self.dollo_rates.setEnabled(project.family.tree.has_lengths)
        self.deselect = create_action(self, "Clear &Highlights", self._clear_highlights, "Esc")
        self.show_panel = create_action(self, "Side &Panel", self._toggle_panel, "F9", checkable=True)
        self.figure_options = create_action(self, "&Figure Options", self._show_figure_options, "F7")
        self._find_actions = [
            create_action(self, "&Find", self.finder.focus_search_box, keys.Find),
            create_action(self, "Find &Next", lambda: self.finder.step_match(1), keys.FindNext),
            create_action(self, "Find &Previous", lambda: self.finder.step_match(-1), keys.FindPrevious),
        ]
        self._build_layout(host)

        for box in self.costs.boxes.values():
            box.entered.connect(self.canvas.setFocus)
        self.runner.busy_changed.connect(self.cancel.setEnabled)
        session.figure_changed.connect(self._on_figure_changed)
        session.state_changed.connect(self._update_model_controls)
        session.family_changed.connect(partial(self._replace_alignment_pane, appearance))
        session.failed.connect(self._show_error)
        self.cancel.setEnabled(False)
        self.exports.update_enabled()
        self._update_model_controls()
        self.setFocusProxy(self.canvas)
        self.show_panel.setChecked(project.view.panel is not None)
        self.panel.setCurrentIndex(PANELS.index(project.view.panel or PANELS[0]))
        self._toggle_panel()
        self.canvas.set_camera(project.view.camera)
        session.restore_view(content.figure, project.view)
        self.sweeps.sweep_finished.connect(self.undo_stack.resetClean)
        self.sweeps.set_panel_visible(project.view.sweep)

    @staticmethod
    def decode_section(section: dict[str, Any], path: str) -> Content:
        project = from_section(section, path)
        result, view = project.result, project.view
        return Content(project, build_initial_figure(result, view.solution, view.options, Job()) if result else None)

    def create_encoder(self) -> Callable[[], dict[str, Any]]:
        panel = PANELS[self.panel.currentIndex()] if self.show_panel.isChecked() else None
        has_sweep_panel = self.sweeps.toggle_action.isChecked()
        view = View(self.session.state.options, camera=self.canvas.get_camera(), panel=panel, sweep=has_sweep_panel)
        return partial(to_section, replace(self.session.create_project(view), sweep=self.sweeps.sweep))

    def shut_down(self) -> None:
        super().shut_down()
        self.sweeps.runner.shut_down()

    def get_title(self) -> str:
        return self.session.family.name

    def get_input_paths(self) -> list[str]:
        return list(self.session.family.paths)

    def get_menus(self) -> Menus:
        exports, view, stepper = self.exports, self.view, self.stepper
        zoom_actions = view.zoom_in, view.zoom_out, view.fit_page, view.fit_width
        step_actions = stepper.previous, stepper.next, stepper.first, stepper.last, stepper.next_change
        solve_actions = self.solve, self.cancel, self.limits, self.dollo_rates
        return {
            "File": [exports.figure, exports.data.menuAction()],
            "Edit": [
                exports.copy_figure,
                exports.copy_trees,
                exports.copy_isoform,
                exports.copy_methods,
                None,
                *self._find_actions,
                self.deselect,
            ],
            "View": [
                *view.toggles.values(),
                None,
                view.collapse,
                view.expand_all,
                None,
                *zoom_actions,
                None,
                self.show_panel,
                self.show_alignment,
            ],
            "Curate": [*self.curation.get_menu_entries(), None, self.figure_options],
            "Solutions": [
                self.probabilistic,
                self.parsimony,
                None,
                *step_actions,
                stepper.consensus,
                None,
                *solve_actions,
                None,
                self.sweeps.toggle_action,
            ],
        }

    def _build_layout(self, host: Host) -> None:
        view, top, bottom = self.view, TopBars(), self._bottom_bar

        def add_actions(bar: QToolBar, **actions: QAction) -> None:
            for icon, action in actions.items():
                host.appearance.set_icon(action, icon.replace("_", "-"))
                bar.addAction(action)

        top.files.addActions(host.file_actions)
        add_actions(top.files, export=self.exports.figure)
        self.exports.figure.setIconText("Export")
        if isinstance(button := top.files.widgetForAction(self.exports.figure), QToolButton):
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        top.files.addSeparator()
        top.files.addActions(host.undo_actions)
        top.files.addSeparator()
        top.files.addActions([self.probabilistic, self.parsimony])
        self._costs_action = top.settings.addWidget(self.costs)
        add_actions(top.settings, limits=self.limits, sweep=self.sweeps.toggle_action)
        top.search.addWidget(self.finder)
        bottom.addWidget(create_spacer())
        add_actions(bottom, lengths=view.toggles["branch_lengths"], fold=view.toggles["fold"])
        bottom.addSeparator()
        add_actions(bottom, zoom_out=view.zoom_out, zoom_in=view.zoom_in, fit=view.fit_page, fit_width=view.fit_width)

        main_splitter = QSplitter(handleWidth=1, childrenCollapsible=False)
        figure_splitter = self._figure_splitter = QSplitter(
            Qt.Orientation.Vertical, handleWidth=3, childrenCollapsible=False
        )
        # Assemble from the outside in: each change of parent applies the style sheet to all descendants again.
        body, figure_area = QWidget(), QWidget()
        _stack_widgets(self, top, self.sweeps)
        self.sweeps.addWidget(body)
        _stack_widgets(body, main_splitter, bottom)
        main_splitter.addWidget(figure_splitter)
        figure_splitter.addWidget(figure_area)
        _stack_widgets(figure_area, self.canvas, self.legend)
        figure_splitter.addWidget(self.alignment)
        figure_splitter.setStretchFactor(0, 1)
        figure_splitter.setSizes([1, _ALIGNMENT_HEIGHT])
        main_splitter.addWidget(self.panel)
        main_splitter.setStretchFactor(0, 1)
        main_splitter.setSizes([1, _PANEL_WIDTH])

    def _update_model_controls(self) -> None:
        is_probabilistic = self.session.state.is_probabilistic
        (self.probabilistic if is_probabilistic else self.parsimony).setChecked(True)
        self._costs_action.setVisible(not is_probabilistic)

    def _replace_alignment_pane(self, appearance: Appearance) -> None:
        old_pane, self.alignment = self.alignment, AlignmentPane(self.session, appearance)
        self._figure_splitter.replaceWidget(1, self.alignment)
        self.alignment.hide()
        shiboken6.delete(old_pane)  # immediately, so that it receives no signal about the new family

    def _edit_limits(self) -> None:
        state = self.session.state
        if state.is_probabilistic:
            self.session.set_settings(prompt_for_sampler_limits(self, state.ortholog_settings))
        else:
            self.session.set_settings(prompt_for_limits(self, state.settings))

    def _use_dollo_rates(self) -> None:
        for path in prompt_open_paths(
            self, "Use Saved Dollo Rates", ["Results (*.json)"], QFileDialog.FileMode.ExistingFile
        ):
            try:
                self.session.use_dollo_rates(read_rates(path, for_exons=True))
            except SplicewoodError as error:
                show_error_dialog(self, "These rates cannot be used", error)

    def _clear_highlights(self) -> None:
        self.session.clear_highlights()
        self.canvas.setFocus()

    def _show_figure_options(self) -> None:
        self.show_panel.setChecked(True)
        self._toggle_panel()
        self.panel.setCurrentWidget(self.panel.figure_options)

    def _toggle_panel(self) -> None:
        self.panel.setVisible(self.show_panel.isChecked())

    def _on_figure_changed(self) -> None:
        self.exports.update_enabled()
        if self.session.figure and self.session.is_current and not self.runner.busy:
            evidence = self.session.figure.cache.result.evidence
            if not (notice := evidence.format_stop_notice()):
                self.banner.hide_message()
            elif evidence.stopped == "cancelled":
                self.banner.show_error(notice, "Solve Again", self.session.start_solve)
            else:
                self.banner.show_error(notice, "Limits…", self._edit_limits)

    def _show_error(self, error: SplicewoodError) -> None:
        stale_notice = (
            " The picture is that of the earlier settings."
            if self.session.figure and not self.session.is_current
            else ""
        )
        if isinstance(error, StoppedError):
            self.banner.show_error(
                f"Stopped before a forest was found.{stale_notice}", "Solve Again", self.session.start_solve
            )
        else:
            self.banner.show_error(
                format_sentence(error) + stale_notice, "Undo" if self.undo_stack.canUndo() else "", self.undo_stack.undo
            )


def _stack_widgets(container: QWidget, *widgets: QWidget) -> None:
    layout = QVBoxLayout(container)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(0)
    for widget in widgets:
        layout.addWidget(widget, int(isinstance(widget, QSplitter | Canvas)))
