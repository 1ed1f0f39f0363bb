"""The widgets that paint the figure and its legend."""

import math

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt, QTimer
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QPixmap, QResizeEvent
from PySide6.QtWidgets import QFrame, QToolTip

from splicewood.app.figure.painting import paint_marks
from splicewood.app.window.appearance import Appearance
from splicewood.app.window.controls import format_tooltip
from splicewood.app.window.forests.session import Session
from splicewood.app.window.runner import PROGRESS_DELAY_MS
from splicewood.app.window.zoom_area import ZoomArea
from splicewood.layout.details import summarise_target
from splicewood.layout.drawing import generate_figure_marks
from splicewood.layout.emphasis import Emphasis, Target, compute_emphasis
from splicewood.layout.legend import Legend, build_highlight_entries
from splicewood.layout.picking import locate_target, pick_target
from splicewood.layout.theme import Theme

_HOVER_DELAY_MS = 90  # avoids flicker while the pointer moves across the figure
_MIN_READABLE_SCALE = 0.9
_STALE_OVERLAY_OPACITY = 0.55  # of the overlay on a figure whose settings are out of date
_LEGEND_SCALE, _LEGEND_MARGIN = 1.2, 8


class Canvas(ZoomArea):
    """Lays out and paints only the visible region of the figure."""

    def __init__(self, session: Session, appearance: Appearance):
        super().__init__()
        self._session, self._appearance = session, appearance
        self.hovered: Target | None = None
        self.emphasis: Emphasis | None = None
        self._pointer_target: Target | None = None
        self._pixmap = QPixmap()
        self._cache_key: object = None
        self._hover_timer = QTimer(self, singleShot=True, interval=_HOVER_DELAY_MS)
        self._hover_timer.timeout.connect(self._update_hover)
        self._stale_timer = QTimer(self, singleShot=True, interval=PROGRESS_DELAY_MS)
        self._stale_timer.timeout.connect(self._repaint_if_stale)
        session.state_changed.connect(self._stale_timer.start)
        self.viewport().setMouseTracking(True)
        self.setAccessibleName("Figure")
        self.clicked.connect(self._select_target_at)
        session.figure_changed.connect(self._on_figure_changed)
        session.selection_changed.connect(self._on_selection_changed)
        appearance.changed.connect(self.viewport().update)

    def find_target_at(self, point: QPointF) -> Target | None:
        """Return the target at the viewport position `point`, if any."""
        figure = self._session.figure
        return pick_target(figure, self.get_visible_region(), *self.map_to_drawing(point)) if figure else None

    def navigate_to_target(self, target: Target) -> None:
        """Select `target`, scroll to it, and zoom in if the text is too small to read."""
        self._session.expand_ancestors(target)
        self._session.select_target(target)
        if figure := self._session.figure:
            if self.scale < _MIN_READABLE_SCALE / 2:
                self.zoom_by(_MIN_READABLE_SCALE / self.scale)
            self.scroll_to_point(*locate_target(figure, target))

    def _select_target_at(self, point: QPointF) -> None:
        self._session.select_target(self.find_target_at(point))

    def _on_figure_changed(self) -> None:
        if figure := self._session.figure:
            self.set_box(figure.box, figure.columns.left / 2)
        self._on_selection_changed()

    def _on_selection_changed(self) -> None:
        self.hovered = self._pointer_target = None
        self._update_emphasis()

    def _repaint_if_stale(self) -> None:
        if not self._session.is_current:
            self.viewport().update()

    def _update_hover(self) -> None:
        if self._pointer_target != self.hovered:
            self.hovered = self._pointer_target
            self._update_emphasis()

    def _update_emphasis(self) -> None:
        session = self._session
        if figure := session.figure:
            self.emphasis = compute_emphasis(
                figure.cache, figure.lanes, self.hovered or session.selected, session.changed_lanes
            )
        self._cache_key = None
        self.viewport().update()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, pixel_ratio = self._appearance.theme, self.devicePixelRatioF()
        # The progress bar's animation triggers many repaints, so the figure is cached as a pixmap.
        cache_key = self.get_transform(), self.viewport().size(), pixel_ratio, theme
        if cache_key != self._cache_key:
            self._cache_key = cache_key
            self._render_pixmap(theme, pixel_ratio)
        with QPainter(self.viewport()) as painter:
            painter.drawPixmap(0, 0, self._pixmap)
            if not self._session.is_current and not self._stale_timer.isActive():
                painter.setOpacity(_STALE_OVERLAY_OPACITY)
                painter.fillRect(event.rect(), QColor(theme.background))

    def _render_pixmap(self, theme: Theme, pixel_ratio: float) -> None:
        size = self.viewport().size() * pixel_ratio + QSize(1, 1)
        if self._pixmap.size() != size:
            self._pixmap = QPixmap(size)
        self._pixmap.setDevicePixelRatio(pixel_ratio)
        self._pixmap.fill(QColor(theme.background))
        if self._session.figure and self.emphasis:
            with QPainter(self._pixmap) as painter:
                painter.setTransform(self.get_transform())
                paint_marks(
                    painter,
                    generate_figure_marks(self._session.figure, self.get_visible_region(), theme, self.emphasis),
                )
                painter.resetTransform()
                self._paint_ticks(painter)

    def _paint_ticks(self, painter: QPainter) -> None:
        """Paint a tick beside the scroll bar for each lane that differs from the previous solution."""
        figure, changed, viewport = self._session.figure, self._session.changed_lanes, self.viewport()
        if figure and changed is not None and self.verticalScrollBar().maximum():
            heights = (figure.routes.y1[changed & figure.routes.visible] - figure.box.top) / figure.box.height
            for y in np.unique(np.round(heights * viewport.height() / 3) * 3).tolist():
                painter.fillRect(QRectF(viewport.width() - 7, y - 1, 7, 3), QColor(self._appearance.theme.hues[4]))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        if not self.dragging:
            target = self.find_target_at(event.position())
            self.viewport().setCursor(Qt.CursorShape.PointingHandCursor if target else Qt.CursorShape.ArrowCursor)
            self._set_pointer_target(target)

    def _set_pointer_target(self, target: Target | None) -> None:
        if target != self._pointer_target:
            self._pointer_target = target
            self._hover_timer.start()
            QToolTip.hideText()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        target = self.find_target_at(event.position())
        if target and target.gene is not None:
            self._session.toggle_clade(target.gene)
            self.navigate_to_target(Target(gene=target.gene))

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self._set_pointer_target(None)
        elif isinstance(event, QHelpEvent):
            figure, target = self._session.figure, self.find_target_at(QPointF(event.pos()))
            QToolTip.showText(
                event.globalPos(), format_tooltip(*summarise_target(figure, target)) if figure and target else "", self
            )
            return True
        return super().viewportEvent(event)


class LegendStrip(QFrame):
    """The legend, fixed below the canvas. Its height fits the entries wrapped to its width."""

    def __init__(self, session: Session, appearance: Appearance):
        super().__init__()
        self.setObjectName("legend")
        self._session, self._appearance = session, appearance
        self._legend: Legend | None = None
        self._cache_key: object = None
        for signal in session.figure_changed, session.selection_changed, appearance.changed:
            signal.connect(self._update_layout)

    def _update_layout(self) -> None:
        figure, selected, theme = self._session.figure, self._session.selected, self._appearance.theme
        if figure is None:
            return
        is_exon_selected = selected is not None and selected.transcript is None and selected.exon is not None
        cache_key = id(figure.cache), figure.options, figure.consensus, is_exon_selected, theme, self.width()
        if cache_key != self._cache_key:
            extra_entries = build_highlight_entries(theme, len(figure.cache.result.solutions) > 1, is_exon_selected)
            self._legend = Legend(
                figure,
                theme,
                self.width() / _LEGEND_SCALE - 2 * _LEGEND_MARGIN,
                brief=True,
                extra_entries=extra_entries,
            )
            self._cache_key = cache_key
            self.setFixedHeight(math.ceil((self._legend.height + _LEGEND_MARGIN) * _LEGEND_SCALE))
            self.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_layout()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.contentsRect(), QColor(self._appearance.theme.background))
            if self._legend:
                painter.scale(_LEGEND_SCALE, _LEGEND_SCALE)
                paint_marks(painter, self._legend.generate_marks(_LEGEND_MARGIN, _LEGEND_MARGIN / 2))
