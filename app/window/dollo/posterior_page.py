"""The posterior page, which updates while the chains run."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from PySide6.QtWidgets import QComboBox

from splicewood.app.figure.plot_canvas import Canvas
from splicewood.app.window.appearance import Appearance
from splicewood.app.window.dollo import plots
from splicewood.app.window.dollo.page import Page
from splicewood.app.window.dollo.session import Session
from splicewood.dollo import schema, tables
from splicewood.dollo.chains import Trace
from splicewood.dollo.descriptions import describe_run, describe_units
from splicewood.dollo.tables import TableData
from splicewood.io.table_files import Cell
from splicewood.layout.marks import format_display_name


class PosteriorPage(Page[schema.SampleDocument]):
    """Trace and density plots, updated while the chains run, above the table of estimates."""

    command, label, run_label = "sample", "Posterior", "Sample"
    placeholder_text = "Sample the rates until the chains converge."

    def __init__(self, session: Session, appearance: Appearance):
        super().__init__(session, appearance)
        self.group_box, self.parameter_box = QComboBox(), QComboBox()
        for box, tooltip in (self.group_box, "The group of characters"), (self.parameter_box, "The parameter to plot"):
            box.setToolTip(tooltip)
            box.setMinimumContentsLength(12)
            box.activated.connect(self._on_box_activated)
            self.header_layout.addWidget(box)
        session.live_trace_changed.connect(self._draw_live)

    def update_widgets(self) -> None:
        document, live_trace = self.document if self.has_result else None, self.session.live_trace
        _set_items(self.group_box, [name for name, _ in tables.list_analyses(document)] if document else [])
        if not live_trace:
            _set_items(self.parameter_box, list(document["parameters"]) if document else [])
        self.group_box.setEnabled(not live_trace)
        super().update_widgets()
        self._draw_live()

    def describe_status(self) -> str:
        return describe_run(self._get_analysis())

    def make_plotter(self) -> Callable[[Canvas], None]:
        return self._make_trace_plotter(self._get_trace(), "")

    def format_table(self) -> TableData:
        return tables.format_estimate_table(self._get_analysis())

    def build_plot_data(self) -> TableData:
        trace, index = self._get_trace(), self.parameter_box.currentIndex()

        def generate_rows() -> Iterator[Sequence[Cell]]:
            for chain, draws in enumerate(trace.draws[index].tolist(), 1):
                yield from ((chain, draw, value) for draw, value in enumerate(draws))

        return TableData(["chain", "draw", trace.quantities[index].name], generate_rows())

    def build_export_table(self) -> TableData:
        return tables.build_estimate_table(self.document)

    def _get_analysis(self) -> schema.AnalysisRecord:
        return tables.list_analyses(self.document)[self.group_box.currentIndex()][1]

    def _get_trace(self) -> Trace:
        return list(self.session.traces.values())[self.group_box.currentIndex()]

    def _make_trace_plotter(self, trace: Trace, group_name: str) -> Callable[[Canvas], None]:
        index = min(self.parameter_box.currentIndex(), len(trace.quantities) - 1)
        quantity = trace.quantities[index]
        group_name = group_name or (
            self.group_box.currentText() if self.group_box.currentIndex() > 0 and not self.session.live_trace else ""
        )
        units = describe_units(self.document) if self.has_result and not self._is_live() else ""
        meaning = quantity.description + (f" ({group_name})" if group_name else "")
        return partial(plots.draw_trace, draws=trace.draws[index], name=quantity.name, meaning=meaning, units=units)

    def _get_view_state(self) -> object:
        return self.group_box.currentIndex(), self.parameter_box.currentIndex()

    def _is_live(self) -> bool:
        return self.session.live_trace is not None

    def _on_box_activated(self) -> None:
        self.update_widgets()
        self.table.select_matching_row(
            lambda row: format_display_name(row[0].removesuffix(" *")) == self.parameter_box.currentText()
        )

    def _on_row_selected(self, row: Sequence[str]) -> None:
        self.parameter_box.setCurrentText(format_display_name(row[0].removesuffix(" *")))
        self.update_widgets()

    def _draw_live(self) -> None:
        if self.session.live_trace and self.isVisible():
            group, trace = self.session.live_trace
            _set_items(self.parameter_box, [quantity.name for quantity in trace.quantities])
            if self._displayed_state == (state := ("live", self._appearance.theme)):
                self.canvas.clear_data()
                self._make_trace_plotter(trace, group or "")(self.canvas)
            else:
                self.draw_plot(self._make_trace_plotter(trace, group or ""))
            self._displayed_state = state
            self._fill_table(tables.format_trace_table(trace))


def _set_items(box: QComboBox, names: Sequence[str]) -> None:
    """Set the items of `box` to `names`, keeping the current text if it is among them."""
    texts, current_text = list(map(format_display_name, names)), box.currentText()
    if texts != [box.itemText(index) for index in range(box.count())]:
        box.clear()
        box.addItems(texts)
        box.setCurrentText(current_text)
    box.setVisible(len(texts) > 1)
