"""Painting of marks with a QPainter."""

import math
from collections.abc import Iterable
from functools import cache
from itertools import starmap

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPainterPath, QPen, QPolygonF, QTransform

from splicewood.app.figure.fonts import get_qt_font
from splicewood.array_types import Floats
from splicewood.layout.marks import Elbows, Mark, Raster, Rects, Shape, Symbols, Texts

_RING_WIDTH = 1.2
_MIDDLE_TO_BASELINE = 0.35  # fraction of the font size: half the height of a digit


def paint_marks(painter: QPainter, marks: Iterable[Mark]) -> None:
    """Draw `marks` in order, under the current transform of `painter`."""
    painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.TextAntialiasing)
    for mark in marks:
        match mark:
            case Rects() if len(mark.boxes):
                _paint_rects(painter, mark)
            case Elbows() if len(mark.endpoints):
                _paint_elbows(painter, mark)
            case Symbols() if len(mark.centres):
                _paint_symbols(painter, mark)
            case Texts() if mark.labels:
                _paint_texts(painter, mark)
            case Raster():
                _paint_raster(painter, mark)


def _set_fill(painter: QPainter, colour: str) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colour))


def _to_qt_rects(boxes: Floats) -> list[QRectF]:
    return list(starmap(QRectF, np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).tolist()))


def _paint_rects(painter: QPainter, mark: Rects) -> None:
    _set_fill(painter, mark.colour)
    if not mark.radius:
        painter.drawRects(_to_qt_rects(mark.boxes))
        return
    for rect in _to_qt_rects(mark.boxes):
        painter.drawRoundedRect(rect, mark.radius, mark.radius)


def _paint_elbows(painter: QPainter, mark: Elbows) -> None:
    pen = QPen(QColor(mark.colour), mark.width, c=Qt.PenCapStyle.FlatCap)
    if mark.dashed:
        pen.setDashPattern([1.8, 1.3])
    painter.setPen(pen)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    if not mark.radius:
        endpoints = mark.endpoints
        vertical, horizontal = (
            endpoints[endpoints[:, 1] != endpoints[:, 3]],
            endpoints[endpoints[:, 0] != endpoints[:, 2]],
        )
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, mark.width > 0)
        painter.drawLines(
            list(starmap(QLineF, vertical[:, [0, 1, 0, 3]].tolist() + horizontal[:, [0, 3, 2, 3]].tolist()))
        )
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        return
    for x0, y0, x1, y1 in mark.endpoints.tolist():
        path = QPainterPath(QPointF(x0, y0))
        if y0 != y1:
            radius = min(mark.radius, abs(y1 - y0), x1 - x0)
            path.lineTo(x0, y1 - math.copysign(radius, y1 - y0))
            path.quadTo(x0, y1, x0 + radius, y1)
        path.lineTo(x1, y1)
        painter.drawPath(path)


@cache
def _build_polygon(shape: Shape, radius: float) -> QPolygonF:
    cross_inset = 0.36
    corners: dict[Shape, list[tuple[float, float]]] = {
        "square": [(-1, -1), (1, -1), (1, 1), (-1, 1)],
        "dash": [(-1, -0.3), (1, -0.3), (1, 0.3), (-1, 0.3)],
        "up": [(0, -0.95), (1, 0.85), (-1, 0.85)],
        "down": [(0, 0.95), (1, -0.85), (-1, -0.85)],
        "star": [
            (math.sin(step * math.pi / 5) * distance, -math.cos(step * math.pi / 5) * distance)
            for step, distance in enumerate([1, 0.45] * 5)
        ],
        "cross": [
            corner
            for cosine, sine in [(1, 0), (0, 1), (-1, 0), (0, -1)]
            for x, y in [(cross_inset, 0), (1, 1 - cross_inset), (1 - cross_inset, 1)]
            for corner in [(cosine * x - sine * y, sine * x + cosine * y)]
        ],
    }
    return QPolygonF([QPointF(x * radius, y * radius) for x, y in corners[shape]])


def _paint_symbols(painter: QPainter, mark: Symbols) -> None:
    _set_fill(painter, mark.colour)
    if mark.shape == "ring":
        painter.setPen(QPen(QColor(mark.colour), _RING_WIDTH))
        painter.setBrush(Qt.BrushStyle.NoBrush)
    for x, y in mark.centres.tolist():
        if mark.shape in ("dot", "ring"):
            painter.drawEllipse(QPointF(x, y), mark.radius, mark.radius)
        else:
            painter.drawPolygon(_build_polygon(mark.shape, mark.radius).translated(x, y))


def _paint_texts(painter: QPainter, mark: Texts) -> None:
    painter.setPen(QColor(mark.colour))
    painter.setFont(get_qt_font(mark.font))
    baseline_offset, transform = mark.font.size * _MIDDLE_TO_BASELINE, painter.transform()
    if mark.vertical:
        painter.setTransform(QTransform().rotate(-90), combine=True)
    for x, y, text in mark.labels:
        painter.drawText(QPointF(-y, x + baseline_offset) if mark.vertical else QPointF(x, y + baseline_offset), text)
    if mark.vertical:
        painter.setTransform(transform)


def _paint_raster(painter: QPainter, mark: Raster) -> None:
    height, width = mark.pixels.shape
    image = QImage(mark.pixels.data, width, height, 4 * width, QImage.Format.Format_ARGB32_Premultiplied)
    painter.drawImage(QRectF(mark.box.left, mark.box.top, mark.box.width, mark.box.height), image)
