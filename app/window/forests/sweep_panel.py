"""The panel below the figure that runs a sweep over a grid of costs."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QComboBox,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QMenu,
    QPushButton,
    QSizePolicy,
    QSplitter,
    QVBoxLayout,
    QWidget,
)

from splicewood.analyses import sweep
from splicewood.app.figure.export import FORMATS
from splicewood.app.figure.heat_maps import export_heat_maps
from splicewood.app.window.appearance import Appearance
from splicewood.app.window.banner import Banner
from splicewood.app.window.controls import (
    create_action,
    create_label,
    format_sentence,
    format_tooltip,
    prompt_save_path,
    show_error_dialog,
)
from splicewood.app.window.forests.canvas import Canvas
from splicewood.app.window.forests.session import Session, remap_target
from splicewood.app.window.forests.sweep_maps import SweepMaps
from splicewood.app.window.runner import Runner
from splicewood.app.window.table import Column, Table
from splicewood.errors import InputError, SplicewoodError
from splicewood.forests.evidence import format_cost
from splicewood.io.json_files import write_json
from splicewood.layout.emphasis import Target
from splicewood.parsimony.settings import Settings
from splicewood.parsimony.sweeps import tables
from splicewood.parsimony.sweeps.document import sweep_to_dict
from splicewood.parsimony.sweeps.grid import EVENTS, Grid, format_axis, parse_axis
from splicewood.parsimony.sweeps.result import Group, Sweep

type Writer = Callable[[Sweep, Path], None]

_AXIS_HELP = "A list such as 1, 2, 5 or a range such as 1:10, or 0:2:0.5 with its step"
_TABLE_WIDTH = 420
# Menu text, file name tag, file extension and writer.
_EXPORTS: list[tuple[str, str, str, Writer]] = [
    *((f"Heat Maps ({suffix[1:].upper()})", "sweep", suffix, export_heat_maps) for suffix in FORMATS),
    ("Cells (TSV)", "sweep-cells", ".tsv", tables.write_cells),
    ("Ortholog Groups (TSV)", "sweep-groups", ".tsv", tables.write_groups),
    ("Sweep (JSON)", "sweep", ".json", lambda sweep, path: write_json(path, sweep_to_dict(sweep), sweep.family.paths)),
]


class SweepPanel(QWidget):
    """Selecting a cell applies its costs. Selecting a group shows it in the figure, and fades the cells without it."""

    sweep_finished = Signal()

    def __init__(
        self, session: Session, canvas: Canvas, appearance: Appearance, runner: Runner, saved_sweep: Sweep | None
    ):
        super().__init__()
        self._session, self._canvas, self._runner = session, canvas, runner
        self.sweep = saved_sweep
        self._group: Group | None = None
        grid = saved_sweep.grid if saved_sweep else Grid(change=[session.state.settings.change])
        self.axes = {event: QLineEdit(format_axis(grid.get_axis(event))) for event in EVENTS}
        self.start_button, self.export_button, self.layer = QPushButton("Sweep"), QPushButton("Export"), QComboBox()
        self.status, self.maps = create_label(style="muted"), SweepMaps(appearance)
        support_column = Column("Holds in", lambda group: len(group.holds_in), self._format_cell_count)
        self.groups = Table(
            [support_column, Column("Size", lambda group: len(group.leaves)), Column("Group", self._format_members)]
        )
        self.groups.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.banner = Banner(self.maps, runner)
        self._build_layout()

        for box in self.axes.values():
            box.returnPressed.connect(self.run_sweep)
        self.start_button.clicked.connect(self.run_sweep)
        self.layer.activated.connect(self._draw_maps)
        self.maps.cell_selected.connect(self._apply_cell_costs)
        self.groups.row_selected.connect(self._select_group)
        appearance.changed.connect(self._draw_maps)
        session.state_changed.connect(self._update_highlights)
        session.family_changed.connect(self._update_highlights)
        session.selection_changed.connect(self._on_selection_changed)
        self._show_sweep()

    def run_sweep(self) -> None:
        """Start a sweep over the entered grid, with the session's other settings."""
        try:
            grid = Grid(*(parse_axis(box.text()) for box in self.axes.values()))
        except InputError as error:
            self._show_error(error)
            return
        session = self._session
        family, settings, statuses = session.family, session.state.settings, session.dollo_statuses
        self._runner.start_job(
            lambda job: sweep(family, grid, settings, statuses=statuses, job=job),
            self._on_sweep_finished,
            self._show_error,
        )

    def _build_layout(self) -> None:
        bar = QHBoxLayout()
        bar.setContentsMargins(10, 5, 10, 5)
        bar.setSpacing(8)
        for event, box in self.axes.items():
            label = QLabel(event.title())
            label.setBuddy(box)
            box.setFixedWidth(96)
            box.setToolTip(_AXIS_HELP)
            bar.addWidget(label)
            bar.addWidget(box)
        self.start_button.setObjectName("primary")
        self.status.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.export_button.setMenu(menu := QMenu(self.export_button))
        for text, name_tag, suffix, write in _EXPORTS:
            menu.addAction(create_action(self, f"{text}…", partial(self._export_sweep, name_tag, suffix, write)))
        for widget in self.start_button, self.layer, self.status, self.export_button:
            bar.addWidget(widget, int(widget is self.status))
        body = QSplitter(handleWidth=1, childrenCollapsible=False)
        body.addWidget(self.maps)
        body.addWidget(self.groups)
        body.setStretchFactor(0, 1)
        body.setSizes([1, _TABLE_WIDTH])
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addLayout(bar)
        layout.addWidget(body, 1)

    def _on_sweep_finished(self, sweep_result: Sweep) -> None:
        if self.sweep and all(cell.status == "not solved" for cell in sweep_result.cells):
            return
        self.sweep, self._group = sweep_result, None
        self._show_sweep()
        self.sweep_finished.emit()

    def _show_error(self, error: SplicewoodError) -> None:
        self.banner.show_error(format_sentence(error))

    def _show_sweep(self) -> None:
        self.export_button.setEnabled(self.sweep is not None)
        self.layer.clear()
        if self.sweep:
            event = self.sweep.grid.layout[2]
            self.layer.addItems([f"{event.title()} {format_cost(cost)}" for cost in self.sweep.grid.get_axis(event)])
            self.groups.set_rows(self.sweep.groups)
        self.layer.setVisible(self.layer.count() > 1)
        self._draw_maps()

    def _draw_maps(self) -> None:
        if self.sweep:
            self.maps.draw_layer(self.sweep, self.layer.currentIndex())
            self._update_highlights()

    def _get_cell_settings(self, sweep_result: Sweep, cell: int) -> Settings:
        """Return the settings of `cell`, with the session's current limits."""
        current_settings = self._session.state.settings
        sweep_settings = replace(
            sweep_result.settings, max_solutions=current_settings.max_solutions, time_limit=current_settings.time_limit
        )
        return sweep_result.cells[cell].costs.apply_to(sweep_settings)

    def _update_highlights(self) -> None:
        if not (sweep_result := self.sweep):
            return
        current_settings = self._session.state.settings
        is_same_input = not self._session.state.is_probabilistic and sweep_result.family == self._session.family
        same_model = is_same_input and all(
            getattr(current_settings, name) == getattr(sweep_result.settings, name)
            for name in ("link", "ancestors", "model")
        )
        matching_indices = (
            index
            for index, cell in enumerate(sweep_result.cells)
            if cell.costs == (current_settings.birth, current_settings.death, current_settings.change)
        )
        highlighted_cells = set(self._group.holds_in) if self._group else None
        self.maps.highlight_cells(next(matching_indices, None) if same_model else None, highlighted_cells)
        lines = [
            format_sentence(line)
            for line in (tables.format_cell_statuses(sweep_result), *tables.iterate_caveats(sweep_result))
        ]
        hint = "Click a cell to open it." if same_model else "The sweep is of another model or input than the figure."
        self.status.setText(" ".join([*lines, hint] if same_model else [hint, *lines]))
        self.status.setToolTip(format_tooltip(*lines, hint))

    def _apply_cell_costs(self, cell: int) -> None:
        if self.sweep:
            self._session.set_settings(self._get_cell_settings(self.sweep, cell))

    def _select_group(self, group: Group) -> None:
        self._group = group
        if self.sweep and (target := remap_target(Target(group.leaves[0]), self.sweep.family, self._session.family)):
            self._canvas.navigate_to_target(target)
        self._update_highlights()

    def _on_selection_changed(self) -> None:
        selected = self.sweep and remap_target(self._session.selected, self._session.family, self.sweep.family)
        if self._group and not (selected and selected.transcript in self._group.leaves):
            self._group = None
            self.groups.clearSelection()
            self._update_highlights()

    def _format_cell_count(self, cell_count: int) -> str:
        return f"{cell_count:,} of {self.sweep.cells_with_forests if self.sweep else 0:,}"

    def _format_members(self, group: Group) -> str:
        assert self.sweep
        note = tables.format_forced_note(self.sweep, group)
        return note + ", ".join(tables.format_members(self.sweep.family, group)).replace("\xa0", " ")

    def _export_sweep(self, name_tag: str, suffix: str, write: Writer) -> None:
        stem, format_name = f"{self._session.family.name}-{name_tag}", suffix[1:].upper()
        if self.sweep and (path := prompt_save_path(self, "Export the Sweep", stem, suffix, format_name)):
            try:
                write(self.sweep, path)
                self.banner.show_transient_message(f"Exported {path.name}")
            except SplicewoodError as error:
                show_error_dialog(self, "The sweep was not exported", error)
