"""The heat maps of a sweep, on which a click selects costs."""

from collections.abc import Collection

from PySide6.QtCore import QEvent, QObject, QPoint, Qt, Signal
from PySide6.QtGui import QHelpEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QFrame, QScrollArea, QToolTip

from splicewood.app.figure.heat_maps import HeatMap, compute_min_size, draw_heat_maps
from splicewood.app.figure.plot_canvas import Canvas
from splicewood.app.window.appearance import Appearance
from splicewood.app.window.controls import format_tooltip
from splicewood.parsimony.sweeps.result import Sweep
from splicewood.parsimony.sweeps.tables import arrange_maps, describe_cell

_KEY_OFFSETS = {Qt.Key.Key_Left: (-1, 0), Qt.Key.Key_Right: (1, 0), Qt.Key.Key_Down: (0, -1), Qt.Key.Key_Up: (0, 1)}


class SweepMaps(QScrollArea):
    """Shows one layer of the grid. The arrow keys select the adjacent cell."""

    cell_selected = Signal(int)  # an index into the sweep's cells

    def __init__(self, appearance: Appearance):
        super().__init__(widgetResizable=True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self._appearance, self._canvas = appearance, Canvas(appearance.theme)
        self._sweep: Sweep | None = None
        self._cells: list[list[int]] = []
        self._maps: list[HeatMap] = []
        self._selected_position: tuple[int, int] | None = None
        self.setWidget(view := self._canvas.widget)
        self.setAccessibleName("Heat maps of the sweep")
        view.setFocusProxy(self)
        view.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        view.viewport().installEventFilter(self)

    def draw_layer(self, sweep: Sweep, layer: int) -> None:
        """Draw the heat maps for `layer` of `sweep`."""
        canvas, size = self._canvas, compute_min_size(sweep)
        self._sweep, self._cells = sweep, arrange_maps(sweep)[layer]
        canvas.clear(self._appearance.theme)
        canvas.set_min_size(size.width(), size.height())
        self._maps = draw_heat_maps(canvas, sweep, [layer])

    def highlight_cells(self, cell: int | None, highlighted_cells: Collection[int] | None) -> None:
        """Outline `cell` if it is in this layer, and fade the cells that are not in `highlighted_cells`."""
        rows = enumerate(self._cells)
        self._selected_position = next(((cells.index(cell), row) for row, cells in rows if cell in cells), None)
        for heat_map in self._maps:
            heat_map.outlined_cell, heat_map.highlighted_cells = cell, highlighted_cells
        self._canvas.widget.viewport().update()

    def get_cell_centre(self, column: int, row: int, measure: int = 0) -> QPoint:
        """Return the viewport position of the centre of the cell at `column` and `row` in the map of `measure`."""
        point: QPoint = self._canvas.widget.mapFromScene(self._maps[measure].mapToScene(column, row))
        return point

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QMouseEvent) and event.type() == QEvent.Type.MouseButtonPress:
            if (
                event.button() == Qt.MouseButton.LeftButton
                and (cell := self._find_cell_at(event.position().toPoint())) >= 0
            ):
                self.setFocus()
                self.cell_selected.emit(cell)
                return True
        elif isinstance(event, QHelpEvent) and self._sweep:
            cell = self._find_cell_at(event.pos())
            QToolTip.showText(
                event.globalPos(), format_tooltip(*describe_cell(self._sweep.cells[cell])) if cell >= 0 else ""
            )
            return True
        return super().eventFilter(watched, event)

    def event(self, event: QEvent) -> bool:
        if (
            isinstance(event, QKeyEvent)
            and event.type() == QEvent.Type.ShortcutOverride
            and event.key() in _KEY_OFFSETS
        ):
            event.accept()  # overrides the shortcuts that step through the solutions
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in _KEY_OFFSETS or not self._cells:
            super().keyPressEvent(event)
            return
        (x, y), (dx, dy) = (
            self._selected_position or (0, 0),
            _KEY_OFFSETS[Qt.Key(event.key())] if self._selected_position else (0, 0),
        )
        if (cell := self._get_cell_index(x + dx, y + dy)) >= 0:
            self.cell_selected.emit(cell)

    def _find_cell_at(self, point: QPoint) -> int:
        scene_point = self._canvas.widget.mapToScene(point)
        positions = (heat_map.mapFromScene(scene_point) for heat_map in self._maps)
        return max(
            (self._get_cell_index(round(position.x()), round(position.y())) for position in positions), default=-1
        )

    def _get_cell_index(self, column: int, row: int) -> int:
        """Return the index of the cell at `column` and `row`, or -1 outside the map."""
        return self._cells[row][column] if 0 <= row < len(self._cells) and 0 <= column < len(self._cells[0]) else -1
