"""Heat maps of a sweep, for the window and for export."""

import math
import textwrap
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QGuiApplication, QPainter, QPen, QTransform

from splicewood.app.figure.devices import MM_PER_INCH
from splicewood.errors import InputError

# isort: split
import pyqtgraph as pg  # after PySide6, or it may bind to another Qt

from splicewood.app.figure import fonts
from splicewood.app.figure.plot_canvas import Canvas, export_plot
from splicewood.forests.evidence import format_cost
from splicewood.layout.marks import MAX_NAME_LENGTH, Font
from splicewood.layout.theme import Theme, mix_colours
from splicewood.parsimony.sweeps.result import Sweep
from splicewood.parsimony.sweeps.tables import (
    MEASURES,
    Measure,
    arrange_maps,
    check_drawable,
    format_cell_statuses,
    format_map_title,
    iterate_caveats,
)

_FONT = Font(10)
_MAX_LABELLED_CELLS, _MAX_TICKS = 20, 12  # cells along an axis
_CELL_HEIGHT, _FRAME_SIZE = 16, QSize(52, 95)
_MIN_WIDTH, _MARGINS, _CHARACTER_WIDTH = 190, 44, 8


def draw_heat_maps(
    canvas: Canvas, sweep: Sweep, layers: Sequence[int], column_count: int = len(MEASURES)
) -> list[HeatMap]:
    """Draw the heat maps of each of `layers` on `canvas`, in rows of `column_count`, and return their items."""
    items: list[HeatMap] = []
    maps, widths = arrange_maps(sweep), _compute_map_widths(sweep)
    for layer in layers:
        for column, (measure, width) in enumerate(zip(MEASURES, widths, strict=True)):
            plot = canvas.get_panel(
                *divmod(len(items), column_count),
                format_map_title(sweep, measure, layer),
                _format_x_label(sweep, measure),
                width,
            )
            plot.setMinimumWidth(width)
            plot.setPreferredWidth(width)
            _draw_axes(canvas, plot, sweep)
            plot.addItem(cells := HeatMap(canvas.theme, canvas.theme.hues[column], sweep, measure, maps[layer]))
            plot.layout.activate()
            items.append(cells)
    return items


def compute_min_size(sweep: Sweep) -> QSize:
    """Return the minimum size of one row of heat maps at which the labels fit their cells."""
    row_count = min(len(sweep.grid.get_axis(sweep.grid.layout[1])), _MAX_LABELLED_CELLS)
    return QSize(sum(_compute_map_widths(sweep)) + _MARGINS, max(row_count, 4) * _CELL_HEIGHT + _FRAME_SIZE.height())


def export_heat_maps(sweep: Sweep, path: Path, width_mm: float | None = None) -> None:
    """Write the heat maps of all layers of `sweep` to `path`, as SVG, PDF or PNG. They wrap to fit `width_mm`."""
    check_drawable(sweep.grid)
    layers, row_size = range(len(arrange_maps(sweep))), compute_min_size(sweep)
    width, column_count = max(round(1.1 * row_size.width()), 1100), len(MEASURES)
    if width_mm:
        pixels_per_mm, map_width = (
            QGuiApplication.primaryScreen().logicalDotsPerInchX() / MM_PER_INCH,
            max(_compute_map_widths(sweep)),
        )
        width = round(width_mm * pixels_per_mm)
        column_count = min((width - _MARGINS) // map_width, column_count)
        if column_count < 1:
            min_width_mm = math.ceil((map_width + _MARGINS) / pixels_per_mm)
            raise InputError(f"these heat maps need a width of at least {min_width_mm} mm, got {width_mm:g} mm")
    row_count = math.ceil(len(layers) * len(MEASURES) / column_count)
    notes = [note for note in (sweep.family.name, format_cell_statuses(sweep), *iterate_caveats(sweep)) if note]
    lines = [line for note in notes for line in textwrap.wrap(note, min(width // _CHARACTER_WIDTH, MAX_NAME_LENGTH))]
    legend_rows = [[line] for line in lines] if width_mm else [notes]

    def draw_plot(canvas: Canvas) -> None:
        canvas.set_min_size(0, 0)
        draw_heat_maps(canvas, sweep, layers, column_count)
        for row, texts in enumerate(legend_rows, row_count):
            canvas.set_legend(row, column_count, [(text, canvas.theme.muted) for text in texts])

    height = row_count * round(1.25 * row_size.height()) + 12 + 28 * len(legend_rows)
    export_plot(draw_plot, QSize(width, height), path, sweep.family.paths)


def _format_x_label(sweep: Sweep, measure: Measure) -> str:
    """Return the x-axis label, with the range of the colour scale if there are too many cells to label."""
    x_event, y_event, _ = sweep.grid.layout
    cells_with_value = [cell for cell in sweep.cells if cell.listed and measure.value(cell) is not None]
    if (
        not cells_with_value
        or max(len(sweep.grid.get_axis(event)) for event in (x_event, y_event)) <= _MAX_LABELLED_CELLS
    ):
        return x_event
    minimum, maximum = (
        measure.format_cell(extremum(cells_with_value, key=lambda cell: measure.value(cell) or 0))
        for extremum in (min, max)
    )
    return f"{x_event} (faintest {minimum}, strongest {maximum})"


def _compute_map_widths(sweep: Sweep) -> list[int]:
    column_count = len(sweep.grid.get_axis(sweep.grid.layout[0]))
    if column_count > _MAX_LABELLED_CELLS:
        return [_MIN_WIDTH + _FRAME_SIZE.width()] * len(MEASURES)
    labels = ({measure.format_cell(cell) for cell in sweep.cells} for measure in MEASURES)
    label_widths = (max(fonts.measure_text(label, _FONT) for label in measure_labels) for measure_labels in labels)
    return [max(_MIN_WIDTH, round(column_count * (width + 5))) + _FRAME_SIZE.width() for width in label_widths]


def _draw_axes(canvas: Canvas, plot: Any, sweep: Sweep) -> None:
    x_event, y_event, _ = sweep.grid.layout
    for side, event, set_range in ("bottom", x_event, plot.setXRange), ("left", y_event, plot.setYRange):
        costs, axis = sweep.grid.get_axis(event), plot.getAxis(side)
        ticks = [(index, format_cost(cost)) for index, cost in enumerate(costs)]
        axis.setTicks([ticks[:: -(-len(ticks) // _MAX_TICKS)]])
        axis.setStyle(tickLength=0)
        axis.setPen(pg.mkPen(None))
        set_range(-0.5, len(costs) - 0.5, padding=0.005)
    canvas.set_axis_label(plot, "left", y_event)


class HeatMap(pg.GraphicsObject):  # type: ignore[misc]
    """The cells of one heat map, each a unit square centred on (column, row). Labels that do not fit are omitted."""

    def __init__(self, theme: Theme, hue: str, sweep: Sweep, measure: Measure, cells: Sequence[Sequence[int]]):
        super().__init__()
        self.highlighted_cells: Collection[int] | None = None  # other cells are faded
        self.outlined_cell: int | None = None
        self._theme, self._bounds = theme, QRectF(-0.5, -0.5, len(cells[0]), len(cells))
        values = {index: measure.value(cell) for index, cell in enumerate(sweep.cells) if cell.listed}
        defined_values = {index: value for index, value in values.items() if value is not None}
        minimum = min(defined_values.values(), default=0)
        value_range = max(defined_values.values(), default=0) - minimum or 1
        self._cells = [
            (
                index,
                QRectF(column - 0.5, row - 0.5, 1, 1),
                mix_colours(
                    theme.background, hue, round(0.12 + 0.88 * (defined_values[index] - minimum) / value_range, 2)
                )
                if index in defined_values
                else theme.tube,
                measure.format_cell(sweep.cells[index]),
            )
            for row, indices in enumerate(cells)
            for column, index in enumerate(indices)
        ]

    def boundingRect(self) -> QRectF:
        return self._bounds

    def paint(self, painter: QPainter, *_: object) -> None:
        theme, to_pixels, outline = self._theme, painter.worldTransform(), None
        painter.setWorldTransform(QTransform())
        painter.setFont(fonts.get_qt_font(_FONT))
        for index, square, colour, label in self._cells:
            box, is_faded = (
                to_pixels.mapRect(square),
                self.highlighted_cells is not None and index not in self.highlighted_cells,
            )
            outline = box if index == self.outlined_cell else outline
            fill = mix_colours(theme.tube, theme.background, 0.7) if is_faded else colour
            painter.fillRect(box.adjusted(0.4, 0.4, -0.4, -0.4), QColor(fill))
            if box.height() > _FONT.size and box.width() > fonts.measure_text(label, _FONT):
                painter.setPen(QColor(theme.separator if is_faded else theme.choose_text_colour(colour)))
                painter.drawText(box, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextDontClip, label)
        if outline:
            painter.setPen(QPen(QColor(theme.foreground), 2))
            painter.drawRect(outline)
