"""A scroll area that zooms and pans a drawing of any size."""

from dataclasses import replace

from PySide6.QtCore import QEvent, QPoint, QPointF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QNativeGestureEvent, QResizeEvent, QTransform, QWheelEvent
from PySide6.QtWidgets import QAbstractScrollArea, QApplication, QFrame

from splicewood.layout.marks import Box, Viewport
from splicewood.project.file import MAX_ZOOM, Camera, FitMode

_PREFERRED_SCALE, _MAX_FIT_SCALE = 1.15, 1.9
_SCROLL_STEP, _ZOOM_PER_NOTCH = 32, 1.2


class ZoomArea(QAbstractScrollArea):
    """Dragging pans, and Ctrl+wheel zooms.

    A subclass calls `set_box`, and paints the region `get_visible_region()` with `get_transform()`.
    """

    zoomed = Signal()
    clicked = Signal(QPointF)

    def __init__(self) -> None:
        super().__init__()
        self.setFrameShape(QFrame.Shape.NoFrame)
        # a scroll bar that toggles would make fit-to-width oscillate
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.scale = 1.0
        self._box, self._centre_x = Box(0, 0, 1, 1), 0.0
        self._camera = Camera()
        self._applying_camera = False
        self._press_position: QPoint | None = None
        self.dragging = False

    def get_camera(self) -> Camera:
        """Return the zoom and the scroll position."""
        return self._camera

    def set_camera(self, camera: Camera) -> None:
        """Apply the zoom and the scroll position of `camera`."""
        self._camera = camera
        self._apply_camera()

    def set_box(self, box: Box, centre_x: float) -> None:
        """Set the drawing's bounds to `box`, keeping the scroll position. Centre on `centre_x` until the user pans."""
        self._box, self._centre_x = box, centre_x
        self._apply_camera()

    def set_fit_mode(self, fit: FitMode) -> None:
        """Set the fit mode, which is reapplied whenever the window or the drawing is resized."""
        self.set_camera(replace(self._camera, fit=fit))

    def zoom_by(self, factor: float, anchor: QPointF | None = None) -> None:
        """Zoom by `factor` about the viewport point `anchor`, by default the centre."""
        anchor = QPointF(self.viewport().rect().center()) if anchor is None else anchor
        x, y = self.map_to_drawing(anchor)
        scale = min(max(self.scale * factor, min(self._compute_fit_scale("page"), 0.5)), MAX_ZOOM)
        self.set_camera(Camera("none", scale, x - anchor.x() / scale, y - anchor.y() / scale))

    def scroll_to_point(self, x: float | None, y: float | None) -> None:
        """Centre on `x` and `y`, each unless it is None or already inside the viewport's margins."""
        box = self.get_visible_region().box
        inner_box = box.add_margin(-24 / self.scale)
        left = box.left if x is None or inner_box.left <= x <= inner_box.right else x - box.width / 2
        top = box.top if y is None or inner_box.top + box.height / 10 <= y <= inner_box.bottom else y - box.height / 2
        self.set_camera(replace(self._camera, left=left, top=top))

    def get_visible_region(self) -> Viewport:
        """Return the visible region of the drawing."""
        size = self.viewport().size()
        return Viewport(
            Box(*self.map_to_drawing(QPointF()), *self.map_to_drawing(QPointF(size.width(), size.height()))), self.scale
        )

    def get_transform(self) -> QTransform:
        """Return the drawing-to-viewport transform. A drawing narrower than the viewport is centred."""
        margin = max(0, (self.viewport().width() - self._box.width * self.scale) // 2)
        left = margin - self.horizontalScrollBar().value() - self._box.left * self.scale
        top = -self.verticalScrollBar().value() - self._box.top * self.scale
        return QTransform(self.scale, 0, 0, self.scale, round(left), round(top))

    def map_to_drawing(self, point: QPointF) -> tuple[float, float]:
        """Map `point` from viewport to drawing coordinates."""
        mapped = self.get_transform().inverted()[0].map(point)
        return mapped.x(), mapped.y()

    def _compute_fit_scale(self, fit: FitMode) -> float:
        width_scale = max(self.viewport().width(), 1) / self._box.width
        page_scale = min(width_scale, max(self.height() - 1, 1) / self._box.height)
        auto_scale = min(width_scale, max(page_scale, _PREFERRED_SCALE), _MAX_FIT_SCALE)
        return min({"width": width_scale, "page": page_scale, "auto": auto_scale}[fit], MAX_ZOOM)

    def _apply_camera(self) -> None:
        camera, box, size = self._camera, self._box, self.viewport().size()
        self.scale = camera.zoom if camera.fit == "none" else self._compute_fit_scale(camera.fit)
        left = self._centre_x - size.width() / self.scale / 2 if camera.left is None else camera.left
        self._applying_camera = True
        for bar, start, extent, visible_start, viewport_extent in (
            (self.horizontalScrollBar(), box.left, box.width, left, size.width()),
            (self.verticalScrollBar(), box.top, box.height, camera.top, size.height()),
        ):
            max_offset = max(0, int(extent * self.scale - 0.01) - viewport_extent)
            bar.setRange(0, max_offset)
            bar.setEnabled(max_offset > 0)
            bar.setPageStep(viewport_extent)
            bar.setSingleStep(_SCROLL_STEP)
            bar.setValue(
                0 if visible_start is None else round(min(max((visible_start - start) * self.scale, 0), max_offset))
            )
        self._applying_camera = False
        self.viewport().update()
        self.zoomed.emit()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        if not self._applying_camera:
            left, top = self.map_to_drawing(QPointF())
            self._camera = replace(self._camera, left=left, top=top if self.verticalScrollBar().value() else None)
        self.viewport().update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._apply_camera()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoom_by(_ZOOM_PER_NOTCH ** (event.angleDelta().y() / 120), event.position())
        else:
            super().wheelEvent(event)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QNativeGestureEvent) and event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture:
            self.zoom_by(1 + event.value(), event.position())
            return True
        return super().viewportEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.RightButton:
            self._press_position = event.position().toPoint()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._press_position is None:
            return
        displacement = event.position().toPoint() - self._press_position
        if self.dragging or displacement.manhattanLength() >= QApplication.startDragDistance():
            self.dragging, self._press_position = True, event.position().toPoint()
            self.viewport().setCursor(Qt.CursorShape.ClosedHandCursor)
            for bar, pixels in (
                (self.horizontalScrollBar(), displacement.x()),
                (self.verticalScrollBar(), displacement.y()),
            ):
                bar.setValue(bar.value() - pixels)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self.dragging:
            self.viewport().unsetCursor()
        elif self._press_position is not None and event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit(event.position())
        self._press_position, self.dragging = None, False
