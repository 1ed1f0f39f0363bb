"""The actions that change the view of the figure, and the tool bars that hold them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QGridLayout, QMenu, QSizePolicy, QWidget

from splicewood.app.window.controls import create_action, create_tool_bar
from splicewood.app.window.forests.canvas import Canvas
from splicewood.app.window.forests.session import Session
from splicewood.layout.emphasis import Target
from splicewood.layout.tubes import has_lengths

_TOGGLE_OPTIONS = {
    "branch_lengths": ("Branch &Lengths", "Ctrl+L"),
    "fold": ("&Fold Exons That Go Together", "Ctrl+I"),
    "exon_lengths": ("Exon Widt&hs by Length", "Ctrl+Shift+L"),
    "ancestor_names": ("Names of &Ancestors", "Ctrl+Shift+A"),
    "gene_events": ("Exons &Gained and Lost by Genes", "Ctrl+Shift+E"),
}
_ZOOM_STEP = 1.25


class ViewActions(QObject):
    """Actions that mirror the session's state. The context menu adds `selection_actions`, if enabled, and others."""

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        canvas: Canvas,
        selection_actions: Sequence[QAction],
        extra_actions: list[QAction],
    ):
        super().__init__(parent)
        self._session, self._canvas = session, canvas
        self.toggles = {
            name: create_action(parent, text, partial(self._toggle_option, name), key, checkable=True)
            for name, (text, key) in _TOGGLE_OPTIONS.items()
        }
        self.toggles["branch_lengths"].setEnabled(has_lengths(session.family.tree))
        self.toggles["exon_lengths"].setEnabled(bool(session.family.exon_lengths))
        self.collapse = create_action(parent, "&Collapse Clade", self._toggle_clade, "Ctrl+J")
        self.expand_all = create_action(parent, "&Expand All Clades", self._expand_all, "Ctrl+Shift+J")
        standard_keys = QKeySequence.StandardKey
        self.zoom_in = create_action(
            parent, "Zoom &In", lambda: canvas.zoom_by(_ZOOM_STEP), standard_keys.ZoomIn, "Ctrl+="
        )
        self.zoom_out = create_action(
            parent, "Zoom &Out", lambda: canvas.zoom_by(1 / _ZOOM_STEP), standard_keys.ZoomOut
        )
        self.fit_page = create_action(parent, "Fit the &Whole Figure", lambda: canvas.set_fit_mode("page"), "Ctrl+0")
        self.fit_width = create_action(parent, "Fit the Wi&dth", lambda: canvas.set_fit_mode("width"), "Ctrl+1")

        self._menu = QMenu(parent)
        self._selection_actions, self._extra_actions = [*selection_actions, self.collapse], extra_actions
        canvas.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        canvas.customContextMenuRequested.connect(self._show_context_menu)
        session.state_changed.connect(self._update_actions)
        session.selection_changed.connect(self._update_actions)
        self._update_actions()

    def _get_selected_clade(self) -> int | None:
        gene = (self._session.selected or Target()).gene
        return gene if gene is not None and self._session.family.tree.children[gene] else None

    def _toggle_option(self, name: str) -> None:
        action, options = self.toggles[name], self._session.state.options
        self._session.set_options(action.iconText(), replace(options, **{name: action.isChecked()}))  # type: ignore[arg-type]

    def _toggle_clade(self) -> None:
        if (gene := self._get_selected_clade()) is not None:
            self._session.toggle_clade(gene)
            self._canvas.navigate_to_target(Target(gene=gene))

    def _expand_all(self) -> None:
        self._session.set_options("Expand All Clades", replace(self._session.state.options, collapsed=frozenset()))

    def _show_context_menu(self, point: QPoint) -> None:
        self._session.select_target(self._canvas.find_target_at(QPointF(point)))
        self._menu.clear()
        applicable_actions = [action for action in (*self._selection_actions, self.expand_all) if action.isEnabled()]
        for group in applicable_actions, list(self.toggles.values()), self._extra_actions:
            self._menu.addActions(group)
            self._menu.addSeparator()
        self._menu.popup(self._canvas.viewport().mapToGlobal(point))

    def _update_actions(self) -> None:
        options, gene = self._session.state.options, self._get_selected_clade()
        for name, action in self.toggles.items():
            action.setChecked(getattr(options, name))
        self.collapse.setEnabled(gene is not None)
        is_collapsed = gene is not None and self._session.family.tree.names[gene] in options.collapsed
        self.collapse.setText("Expand &Clade" if is_collapsed else "&Collapse Clade")
        self.expand_all.setEnabled(bool(options.collapsed))


_MATCH_COUNT_WIDTH = 40  # for the match count beside the search box


class TopBars(QWidget):
    """The top tool bars. In a narrow window the settings wrap to a second row, as a tool bar hides overflow."""

    def __init__(self) -> None:
        super().__init__()
        self.files, self.settings, self.search = create_tool_bar("top"), create_tool_bar("top"), create_tool_bar("top")
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(0)
        self._grid.setColumnStretch(2, 1)
        for column, bar in enumerate([self.files, self.settings, self.search]):
            bar.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Preferred)
            self._grid.addWidget(bar, 0, column)
        self._wrapped = False

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.LayoutRequest):
            self._update_wrapping()
        return super().event(event)

    def _update_wrapping(self) -> None:
        required_width = sum(bar.sizeHint().width() for bar in (self.files, self.settings, self.search))
        wrapped = self.width() < required_width + _MATCH_COUNT_WIDTH
        if wrapped != self._wrapped:
            self._wrapped = wrapped
            self._grid.removeWidget(self.settings)
            row, column, column_span = (1, 0, 3) if wrapped else (0, 1, 1)
            self._grid.addWidget(self.settings, row, column, 1, column_span)
            self.updateGeometry()
