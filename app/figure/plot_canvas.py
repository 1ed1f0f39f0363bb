"""A themed pyqtgraph canvas, and export of its plots."""

import math
import textwrap
from collections.abc import Callable, Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PySide6.QtCore import QBuffer, QMarginsF, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import QFont, QImage, QPageSize, QPaintDevice, QPainter, QPdfWriter, QWheelEvent
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QApplication

from splicewood.errors import InputError

# isort: split
import pyqtgraph as pg  # after PySide6, or it may bind to another Qt

from splicewood.app.figure.export import check_figure_path
from splicewood.app.figure.fonts import get_qt_font
from splicewood.io import output_kinds
from splicewood.io.atomic import write_atomically
from splicewood.layout.marks import Font, format_display_name
from splicewood.layout.theme import LIGHT, Theme

_PNG_SCALE = 3
_MAX_SIDE = 4000
_TEXT_FONT = Font(12)
_MIN_PAGE_WIDTH, _MAX_PAGE_WIDTH = 80, 1000  # mm
_MIN_FONT_POINTS = 6
_MAX_LEGEND_PART = 64  # characters; longer text would be shortened as a name is


class _LayoutWidget(pg.GraphicsLayoutWidget):  # type: ignore[misc]
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # propagate to the enclosing scroll area


class Canvas:
    """A grid of plots. User-supplied text is escaped, never interpreted as markup.

    Sizes are given for the screen's font, and multiplied by `scale`. `max_width` is the page's width in that unit.
    """

    def __init__(self, theme: Theme, pixels_per_point: float = 1):
        self._pixels_per_point, self.scale, self.max_width = pixels_per_point, 1.0, math.inf
        self.widget = _LayoutWidget()
        self.widget.setAntialiasing(True)
        self.widget.ci.setContentsMargins(10, 8, 14, 6)
        self.clear(theme)

    def clear(self, theme: Theme) -> None:
        """Remove all panels and apply `theme`."""
        self.theme = theme
        grid = self.widget.ci.layout
        for column in range(grid.columnCount()):
            grid.setColumnStretchFactor(column, 0)
        for item in list(self.widget.ci.items):
            self.widget.ci.removeItem(item)
            item.deleteLater()
        self.widget.setBackground(theme.background)
        self.set_min_size(420, 220)

    def fit_page(self, width_mm: float) -> int:
        """Lay later plots out for a page of `width_mm`, in small type. Return its width in pixels."""
        dpi = self.widget.logicalDpiX()
        width: int = round(width_mm / 25.4 * dpi)
        self.scale = (math.ceil(_MIN_FONT_POINTS / 72 * dpi) + (width_mm > 120)) / _TEXT_FONT.size
        self.max_width = width / self.scale
        self.set_min_size(0, 260)
        return width

    def clear_data(self) -> None:
        """Clear the data but keep the panels, which is much faster than recreating them for each frame."""
        for item in self.widget.ci.items:
            if isinstance(item, pg.PlotItem):
                item.clear()

    def set_min_size(self, width: float, height: float) -> None:
        """Set the minimum size of the canvas. A smaller viewport scrolls."""
        width, height = self.scale * min(width, self.max_width), self.scale * height
        self.widget.setMinimumSize(round(min(width, _MAX_SIDE)), round(min(height, _MAX_SIDE)))

    def get_panel(self, row: int, column: int, title: str, x_label: str = "", stretch: int = 1) -> Any:
        """Return the PlotItem at `row` and `column`, creating it if needed. Its menu is disabled: that exporter is
        unreliable.
        """
        plot = self.widget.getItem(row, column) or self.widget.addPlot(row, column, enableMenu=False)
        plot.setTitle(self._format_html(title, self.theme.foreground, bold=True))
        plot.titleLabel.setMinimumWidth(0)
        plot.setMouseEnabled(False, False)
        plot.hideButtons()
        for side in "left", "bottom":
            axis = plot.getAxis(side)
            axis.setPen(self.make_pen(self.theme.separator))
            axis.setTextPen(self.theme.muted)
            axis.setTickFont(self.get_font())
            axis.enableAutoSIPrefix(False)
            axis.setStyle(maxTickLevel=0, tickLength=4)
        if x_label:
            self.set_axis_label(plot, "bottom", x_label)
        self.widget.ci.layout.setColumnStretchFactor(column, stretch)
        return plot

    def set_axis_label(self, plot: Any, side: str, name: str) -> None:
        """Set the label of the axis on `side` of `plot` to `name`."""
        plot.setLabel(side, self._format_html(name, self.theme.muted))

    def set_legend(self, row: int, column_count: int, entries: Iterable[tuple[str, str]]) -> None:
        """Show `entries`, pairs of text and colour, as a legend in `row`. It wraps at the page's width."""
        line_length, text = int((min(self.max_width, 900) - 40) / 6.6), ""
        remaining = line_length
        for entry_text, colour in entries:
            for part in textwrap.wrap(entry_text, min(line_length, _MAX_LEGEND_PART)):
                if len(part) > remaining:
                    text, remaining = text + "<br>", line_length
                text += "&nbsp;" * (4 if entry_text.startswith(part) else 1) * (
                    remaining < line_length
                ) + self._format_html(part, colour)
                remaining -= len(part) + 4
        label = self.widget.getItem(row, 0) or self.widget.addLabel("", row, 0, colspan=column_count)
        label.setText(text)
        label.setMinimumWidth(0)

    def make_pen(self, colour: str, width: float = 1, dashed: bool = False) -> Any:
        """Return a pen of `width` points, converted to the device pixels that pyqtgraph uses."""
        return pg.mkPen(colour, width=width * self._pixels_per_point, dash=[4, 4] if dashed else None)

    def add_curve(self, plot: Any, x: ArrayLike, y: ArrayLike, **style: Any) -> None:
        """Add a polyline through the points `x`, `y` to `plot`."""
        plot.addItem(pg.PlotCurveItem(np.asarray(x, float), np.asarray(y, float), **style))

    def add_scatter(self, plot: Any, x: ArrayLike, y: ArrayLike, **style: Any) -> None:
        """Add a scatter plot of `x`, `y`, uncached so that the symbols are exported as vectors."""
        plot.addItem(pg.ScatterPlotItem(x, y, useCache=False, antialias=True, **style))

    def add_bars(self, plot: Any, lengths: Sequence[float], colour: str) -> None:
        """Add one horizontal bar from zero for each of `lengths`."""
        plot.addItem(pg.BarGraphItem(x0=0, x1=lengths, y=range(len(lengths)), height=0.45, brush=colour, pen=colour))

    def add_text(self, plot: Any, text: str, colour: str, x: float, y: float, anchor: tuple[float, float]) -> None:
        """Add `text` to `plot` at the data coordinates `x`, `y`."""
        item = pg.TextItem(format_display_name(text), colour, anchor=anchor)
        item.setFont(self.get_font())
        item.setPos(x, y)
        plot.addItem(item, ignoreBounds=True)

    def set_row_labels(self, plot: Any, names: Sequence[str]) -> None:
        """Label the y positions 0, 1, ... of `plot` with `names`, from top to bottom."""
        plot.invertY(True)
        plot.setYRange(-0.6, len(names) - 0.4, padding=0)
        axis = plot.getAxis("left")
        axis.setTicks([[(row, format_display_name(name)[:28]) for row, name in enumerate(names)]])
        axis.setStyle(tickLength=0)

    def get_font(self) -> QFont:
        """Return the font of ticks and labels."""
        return get_qt_font(Font(round(_TEXT_FONT.size * self.scale)))

    def _format_html(self, text: str, colour: str, bold: bool = False) -> str:
        size = round(_TEXT_FONT.size * self.scale)
        style = f"color:{colour}; font-size:{size}px; font-family:{self.get_font().families()[0]}"
        weight = "bold" if bold else "normal"
        return f"<span style='{style}; font-weight:{weight}'>{escape(format_display_name(text))}</span>"


def validate_plot_width(width_mm: float | None) -> None:
    """Raise `InputError` unless `width_mm` is None or a width that plots can be laid out for."""
    if width_mm is not None and not _MIN_PAGE_WIDTH <= width_mm <= _MAX_PAGE_WIDTH:
        raise InputError(f"a plot's width must be from {_MIN_PAGE_WIDTH} to {_MAX_PAGE_WIDTH} mm, got {width_mm:g}")


def export_plot(
    draw_plot: Callable[[Canvas], None], size: QSize, path: Path, inputs: Sequence[str], width_mm: float | None = None
) -> None:
    """Call `draw_plot` on a new light canvas, and write it in the format given by the suffix of `path`.

    The page has at least `size` or, with `width_mm`, that width and the height that the plot needs.
    """
    check_figure_path(path, inputs)
    validate_plot_width(width_mm)
    suffix = path.suffix.lower()
    canvas = Canvas(LIGHT, _PNG_SCALE if suffix == ".png" else 1)
    widget = canvas.widget
    widget.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
    size = size if width_mm is None else QSize(canvas.fit_page(width_mm), 0)
    widget.resize(size)
    draw_plot(canvas)
    size = size.expandedTo(widget.minimumSize())
    area = QRectF(0, 0, size.width(), size.height())
    widget.resize(size)
    widget.show()
    for _ in range(3):  # axes update their label widths only when painted
        widget.grab()
        QApplication.sendPostedEvents()

    def render_scene(device: QPaintDevice) -> None:
        with QPainter(device) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillRect(area, LIGHT.background)
            widget.scene().render(painter, area, area)

    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    # At any resolution other than the screen's, the axes would be scaled but not the data.
    dpi = widget.logicalDpiX()
    if suffix == ".svg":
        svg = QSvgGenerator()
        svg.setOutputDevice(buffer)
        svg.setTitle(path.stem)
        svg.setResolution(dpi)
        svg.setSize(size)
        svg.setViewBox(area)
        render_scene(svg)
    elif suffix == ".pdf":
        pdf = QPdfWriter(buffer)
        pdf.setResolution(dpi)
        pdf.setPageSize(QPageSize(QSizeF(size) / dpi, QPageSize.Unit.Inch, "", QPageSize.SizeMatchPolicy.ExactMatch))
        pdf.setPageMargins(QMarginsF())
        render_scene(pdf)
    else:
        image = QImage(size * _PNG_SCALE, QImage.Format.Format_ARGB32_Premultiplied)
        image.setDevicePixelRatio(_PNG_SCALE)
        render_scene(image)
        image.setDotsPerMeterX(round(_PNG_SCALE * dpi / 0.0254))
        image.setDotsPerMeterY(image.dotsPerMeterX())
        image.save(buffer, "PNG")  # type: ignore[call-overload]
    widget.hide()
    widget.deleteLater()
    with write_atomically(path, inputs, output_kinds.make_figure_kind(path)) as temporary_path:
        temporary_path.write_bytes(buffer.data().data())
