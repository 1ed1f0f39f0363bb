"""The batch workspace: a run's families beside its totals on the shared tree."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QKeySequence, QPainter, QPaintEvent
from PySide6.QtWidgets import QMenu, QMessageBox, QSplitter, QToolTip, QVBoxLayout, QWidget

from splicewood.app.figure.export import FORMATS, write_pages
from splicewood.app.figure.fonts import measure_text
from splicewood.app.figure.painting import paint_marks
from splicewood.app.window.appearance import Appearance
from splicewood.app.window.batch.families import AnyFamilyRow, FamilyTable
from splicewood.app.window.controls import (
    create_action,
    create_label,
    create_message_box,
    create_spacer,
    create_tool_bar,
    escape_mnemonics,
    format_tooltip,
    prompt_save_path,
    show_error_dialog,
)
from splicewood.app.window.forests.solving import build_initial_figure
from splicewood.app.window.forests.workspace import Content, ForestWorkspace
from splicewood.app.window.runner import run_and_wait
from splicewood.app.window.workspace import Host, Menus, Workspace
from splicewood.app.window.zoom_area import ZoomArea
from splicewood.batch.lookup import read_branch_events, read_member_names
from splicewood.batch.orthologs import OrthologRun
from splicewood.batch.outputs import RERUN_MARKER, RUN
from splicewood.batch.run_file import Run
from splicewood.batch.summary import OK
from splicewood.errors import SplicewoodError
from splicewood.forests.evidence import format_cost
from splicewood.jobs import Job
from splicewood.layout.theme import LIGHT, Theme
from splicewood.layout.totals import BarsPage, RatesPage, TotalsPage
from splicewood.project.batch import from_section, get_run_directory, to_section
from splicewood.project.forests import ForestProject
from splicewood.text import format_count

_MAX_FITTED_HEIGHT = 950  # a taller tree is illegible when fitted to the viewport


def build_totals_page(run: Run | OrthologRun, theme: Theme) -> BarsPage:
    """Lay out the event totals or the rates of `run`, which must have a shared tree."""
    assert run.shared_tree
    if isinstance(run, OrthologRun):
        return RatesPage(run.shared_tree, run.branches, measure_text, theme)
    return TotalsPage(run.shared_tree, run.branches, measure_text, theme)


class TotalsView(ZoomArea):
    """The event totals on the shared tree, with a tooltip for each branch."""

    def __init__(self, run: Run | OrthologRun, appearance: Appearance):
        super().__init__()
        self._run, self._appearance = run, appearance
        self.setAccessibleName("Events on the shared tree")
        appearance.changed.connect(self._update_layout)
        self._update_layout()
        if self.page.box.height < _MAX_FITTED_HEIGHT:
            self.set_fit_mode("page")

    def _update_layout(self) -> None:
        self.page = build_totals_page(self._run, self._appearance.theme)
        self._marks = list(self.page.generate_marks())
        self.set_box(self.page.box, 0)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), QColor(self.page.background))
            painter.setTransform(self.get_transform())
            paint_marks(painter, self._marks)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            node = self.page.find_branch(*self.map_to_drawing(QPointF(event.pos())))
            QToolTip.showText(
                event.globalPos(), "" if node is None else format_tooltip(*self.page.describe_branch(node)), self
            )
            return True
        return super().viewportEvent(event)


_TABLE_WIDTH = 700
_NO_RESULTS_TEXT = "This run solved no family, so there are no totals."
_NO_TREE_TEXT = (
    "The families share no tree, so there are no totals.\nRun the batch again with --shared-tree to get them."
)


class BatchWorkspace(Workspace):
    """The families of a batch run. A selected family opens in an adjacent tab."""

    key, label = "batch", "Families"

    def __init__(self, host: Host, content: Run | OrthologRun):
        super().__init__(host, content)
        self.run, self._directory = content, get_run_directory(content)
        self.table = FamilyTable(content.families, isinstance(content, OrthologRun), host.appearance)
        self.totals = TotalsView(content, host.appearance) if content.shared_tree else None
        self.table.opened.connect(self._open_family)
        self.table.search.textChanged.connect(self._load_member_names, Qt.ConnectionType.SingleShotConnection)
        self.branch_filter = create_action(self, "", self._clear_branch_filter)
        self.branch_filter.setToolTip("List all families again")
        self.branch_filter.setVisible(False)
        if self.totals:
            self.totals.clicked.connect(self._list_families_at)
        self.setFocusProxy(self.table)
        self._find_action = create_action(self, "&Find", self.table.search.setFocus, QKeySequence.StandardKey.Find)
        self._export_menu = QMenu("&Export the Tree", self)
        self._export_menu.menuAction().setEnabled(self.totals is not None)
        for suffix in FORMATS:
            self._export_menu.addAction(
                create_action(self, f"As &{suffix[1:].upper()}…", partial(self._export_tree, suffix))
            )

        top, bottom = create_tool_bar("top"), create_tool_bar("bottom")
        top.addActions(host.file_actions)
        top.addSeparator()
        top.addWidget(self.table.search)
        top.addAction(self.branch_filter)
        top.addWidget(create_label("  Click a family to open its forest, or a bar to list its families.", "muted"))
        bottom.addWidget(create_label(_format_overview(content)))
        bottom.addWidget(create_spacer())
        self._zoom_actions = []
        if totals := self.totals:
            keys = QKeySequence.StandardKey
            for icon, action in {
                "zoom-out": create_action(self, "Zoom &Out", partial(totals.zoom_by, 0.8), keys.ZoomOut),
                "zoom-in": create_action(self, "Zoom &In", partial(totals.zoom_by, 1.25), keys.ZoomIn, "Ctrl+="),
                "fit": create_action(self, "&Fit the Tree", partial(totals.set_fit_mode, "page"), "Ctrl+0"),
            }.items():
                host.appearance.set_icon(action, icon)
                bottom.addAction(action)
                self._zoom_actions.append(action)
        has_results = any(row.status == OK for row in content.families)
        splitter = QSplitter(handleWidth=1, childrenCollapsible=False)
        splitter.addWidget(self.table)
        splitter.addWidget(self.totals or _create_notice(_NO_TREE_TEXT if has_results else _NO_RESULTS_TEXT))
        splitter.setStretchFactor(int(self.totals is not None), 1)
        splitter.setSizes([_TABLE_WIDTH, _TABLE_WIDTH // 2])
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        for widget in top, splitter, bottom:
            layout.addWidget(widget, int(widget is splitter))

    @staticmethod
    def decode_section(section: dict[str, Any], path: str) -> Run | OrthologRun:
        return from_section(section, path)

    def create_encoder(self) -> Callable[[], dict[str, Any]]:
        return partial(to_section, self.run)

    def get_title(self) -> str:
        return self._directory.name

    def get_input_paths(self) -> list[str]:
        sources = self.run.sources if isinstance(self.run, Run) else ()
        return [str(self._directory / RUN), *(source.path for source in sources)]

    def get_menus(self) -> Menus:
        return {"File": [self._export_menu.menuAction()], "Edit": [self._find_action], "View": [*self._zoom_actions]}

    def _load_member_names(self, *_: object) -> None:
        show_error = partial(show_error_dialog, self, "Only the names of families are searched")
        self.runner.start_job(lambda job: read_member_names(self._directory), self.table.set_member_names, show_error)

    def _list_families_at(self, point: QPointF) -> None:
        assert self.totals
        if not (bar := self.totals.page.find_bar(*self.totals.map_to_drawing(point))):
            self._clear_branch_filter()
            return
        events = ("births", "deaths", "changes") if isinstance(self.run, Run) else ("births", "losses")
        branch, event = self.run.branches[bar[0]].branch, events[bar[1]]
        try:
            values = run_and_wait(
                self, "Reading", lambda job: read_branch_events(self._directory, branch, event), False
            )
        except SplicewoodError as error:
            show_error_dialog(self, "The families of this branch could not be listed", error)
            return
        self.table.set_branch_events(values)
        name = escape_mnemonics(self.totals.page.describe_branch(bar[0])[0])
        self.branch_filter.setText(f"{format_count(len(values), 'family', 'families')} with {event} in {name}  ✕")
        self.branch_filter.setVisible(True)

    def _clear_branch_filter(self) -> None:
        if self.branch_filter.isVisible():
            self.branch_filter.setVisible(False)
            self.table.set_branch_events(None)

    def _open_family(self, row: AnyFamilyRow) -> None:
        def load_content(job: Job) -> Content:
            if isinstance(self.run, Run):
                project = ForestProject.from_result(self.run.result(row.family))
            else:
                project = ForestProject.from_result(self.run.read_result(row.family), self.run.prior)
            assert project.result
            return Content(project, build_initial_figure(project.result, 0, project.view.options, job))

        if row.status != OK:
            text = row.status
            if row.earlier_json:
                text += f"\n\nThe result of an earlier run is kept in {self._directory / row.earlier_json}"
            create_message_box(self, QMessageBox.Icon.Warning, f"{row.family} was not solved", text).exec()
            return
        try:
            self.adjacent_workspace_requested.emit(
                ForestWorkspace, run_and_wait(self, "Reading", load_content, cancellable=False)
            )
        except SplicewoodError as error:
            show_error_dialog(self, "This family could not be opened", error)

    def _export_tree(self, suffix: str) -> None:
        if path := prompt_save_path(self, "Export the Tree", f"{self.get_title()}-totals", suffix, suffix[1:].upper()):
            try:
                write_pages([build_totals_page(self.run, LIGHT)], path, self.get_input_paths())
            except SplicewoodError as error:
                show_error_dialog(self, "The tree could not be exported", error)


def _create_notice(text: str) -> QWidget:
    label = create_label(text, "muted", wrap=True)
    label.setAlignment(Qt.AlignmentFlag.AlignCenter)
    label.setMargin(24)
    return label


def _format_overview(run: Run | OrthologRun) -> str:
    rows: Sequence[AnyFamilyRow] = run.families
    if isinstance(run, Run):
        labels, is_established = ("proven optimal", "not proven"), [row.optimal for row in run.families]
        costs = (f"{event} {format_cost(getattr(run.settings, event))}" for event in ("birth", "death", "change"))
        model = [f"Costs: {', '.join(costs)}", *filter(None, [run.settings.model_label])]
    else:
        labels, is_established = ("converged", "not converged"), [row.converged for row in run.families]
        model = [f"Probabilistic model, seed {run.settings.seed}"]
    counts = {
        labels[0]: is_established.count(True),
        labels[1]: is_established.count(False),
        "not solved": sum(row.status != OK for row in rows),
        "with only an earlier result": sum(row.earlier_json is not None for row in rows),
        "on the shared tree": sum(row.on_shared_tree is True for row in rows),
    }
    outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items() if count)
    if (get_run_directory(run) / RERUN_MARKER).exists():
        outcomes += "  ·  Earlier results: a rerun has not finished"
    return "  ·  ".join([f" {format_count(len(rows), 'family', 'families')}: {outcomes}", *model])
