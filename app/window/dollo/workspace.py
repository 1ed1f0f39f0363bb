"""The top-level widget of the Dollo workspace."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QSplitter, QTabWidget, QToolButton, QVBoxLayout

from splicewood.app.window.banner import Banner
from splicewood.app.window.controls import (
    create_action,
    create_tool_bar,
    format_sentence,
    prompt_open_paths,
    show_error_dialog,
)
from splicewood.app.window.dollo.exports import ExportActions
from splicewood.app.window.dollo.page import AnyPage
from splicewood.app.window.dollo.pages import AncestorsPage, BranchesPage, CheckPage, FitPage, GroupsPage, TreesPage
from splicewood.app.window.dollo.posterior_page import PosteriorPage
from splicewood.app.window.dollo.session import Session
from splicewood.app.window.dollo.settings_panel import SettingsPanel
from splicewood.app.window.runner import run_and_wait
from splicewood.app.window.workspace import Host, Menus, Workspace
from splicewood.dollo import ObservationRuleError
from splicewood.dollo.reading import read_alternative_trees
from splicewood.errors import SplicewoodError
from splicewood.io.options import DEFAULT_OPTIONS
from splicewood.layout.marks import format_display_name
from splicewood.project.dollo import PAGE_KEYS, DolloProject, from_section, to_section


class DolloWorkspace(Workspace):
    """The settings panel on the left, and a tab for each kind of result."""

    key, label = "dollo", "Dollo model"

    def __init__(self, host: Host, content: DolloProject):
        super().__init__(host, content)
        session = self.session = Session(self, self.runner, self.undo_stack, content)
        self.tabs = QTabWidget()
        page_types: tuple[type[AnyPage], ...] = (
            PosteriorPage,
            BranchesPage,
            GroupsPage,
            CheckPage,
            FitPage,
            TreesPage,
            AncestorsPage,
        )
        self.pages = {
            key: page_type(session, host.appearance) for key, page_type in zip(PAGE_KEYS, page_types, strict=True)
        }
        for page in self.pages.values():
            self.tabs.addTab(page, page.label)
        self.tabs.setTabVisible(PAGE_KEYS.index("groups"), bool(session.dataset.matrix.groups))
        self.tabs.setCurrentWidget(self.pages[content.page])
        self.banner = Banner(self.tabs, self.runner)
        self.exports = ExportActions(self, lambda: self.page, self.get_input_paths, self.banner.show_transient_message)
        self.run_action = create_action(
            self, "&Run This Page", lambda: session.run_command(self.page.command), "Ctrl+R", "F5"
        )
        self.cancel_action = create_action(self, "&Cancel", self.runner.cancel_job, "Ctrl+.")
        self.add_trees_action = create_action(self, "&Add Rival Trees…", self._add_trees)
        self.remove_trees_action = create_action(self, "Re&move All Rivals", self._remove_trees)
        self.settings_panel = SettingsPanel(session, self.add_trees_action)
        self._build_layout(host)

        for signal in session.results_changed, session.state_changed, self.tabs.currentChanged:
            signal.connect(self._update_actions)
        session.state_changed.connect(self.banner.hide_message)
        session.failed.connect(self._show_error)
        self._update_actions()
        if not content.results:
            session.run_command("sample")

    @property
    def page(self) -> AnyPage:
        """The page of the current tab."""
        return self.pages[PAGE_KEYS[self.tabs.currentIndex()]]

    @staticmethod
    def decode_section(section: dict[str, Any], path: str) -> DolloProject:
        return from_section(section, path)

    def create_encoder(self) -> Callable[[], dict[str, Any]]:
        (model, sampling, datasets), session = self.session.state, self.session
        page = PAGE_KEYS[self.tabs.currentIndex()]
        return partial(
            to_section, DolloProject(datasets, model, sampling, session.results.copy(), session.traces, page)
        )

    def get_title(self) -> str:
        dataset = self.session.dataset
        return (
            Path(dataset.matrix.source.path).stem if dataset.matrix.source and not dataset.state_names else dataset.name
        )

    def get_input_paths(self) -> list[str]:
        return [source.path for dataset in self.session.state.datasets for source in dataset.sources]

    def get_menus(self) -> Menus:
        return {
            "File": [self.exports.plot_menu.menuAction(), self.exports.data_menu.menuAction()],
            "Analysis": [self.run_action, self.cancel_action, None, self.add_trees_action, self.remove_trees_action],
        }

    def _build_layout(self, host: Host) -> None:
        toolbar, export_action = create_tool_bar("top"), self.exports.plot_menu.menuAction()
        toolbar.addActions(host.file_actions)
        host.appearance.set_icon(export_action, "export")
        export_action.setIconText("Export")
        toolbar.addAction(export_action)
        if isinstance(button := toolbar.widgetForAction(export_action), QToolButton):
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
            button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        toolbar.addSeparator()
        toolbar.addActions(host.undo_actions)
        splitter = QSplitter(handleWidth=1, childrenCollapsible=False)
        splitter.addWidget(self.settings_panel)
        splitter.addWidget(self.tabs)
        layout = QVBoxLayout(self)
        layout.setSpacing(0)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(toolbar)
        layout.addWidget(splitter, 1)

    def _show_error(self, error: SplicewoodError) -> None:
        if not isinstance(error, ObservationRuleError):
            self.banner.show_error(format_sentence(error), "Close", self.banner.hide)
            return
        rule = error.suggested_rule
        text = (
            f"{format_sentence(error.evidence)} The rule that fits is {format_display_name(rule)}. "
            "If no characters were left out, choose \u201cany taxon (not checked)\u201d on the left."
        )
        self.banner.show_error(text, "Use This Rule", partial(self._run_with_rule, rule))

    def _run_with_rule(self, rule: str) -> None:
        state = self.session.state
        # A combined rule does not support per_tip.
        unknown = "by_mask" if state.model.unknown == "per_tip" and "," in rule else state.model.unknown
        model = replace(state.model, observed=rule, unknown=unknown)
        self.session.push_state("Change Settings", state._replace(model=model))
        self.session.run_command(self.page.command)

    def _update_actions(self) -> None:
        self.exports.update_actions()
        self.tabs.setTabVisible(PAGE_KEYS.index("branches"), self.pages["branches"].has_result)
        self.cancel_action.setEnabled(self.runner.busy)
        self.remove_trees_action.setEnabled(len(self.session.state.datasets) > 1)

    def _add_trees(self) -> None:
        paths = prompt_open_paths(self, "Add Rival Trees", ["All files (*)"], QFileDialog.FileMode.ExistingFiles)
        dataset = self.session.dataset
        try:
            if paths:
                self.session.add_trees(
                    run_and_wait(
                        self, "Reading", lambda job: read_alternative_trees(dataset, paths, DEFAULT_OPTIONS), False
                    )
                )
                self.tabs.setCurrentWidget(self.pages["trees"])
        except SplicewoodError as error:
            show_error_dialog(self, "The trees were not added", error)

    def _remove_trees(self) -> None:
        self.session.push_state("Remove Trees", self.session.state._replace(datasets=(self.session.dataset,)))
