"""The welcome screen: the open actions, the examples and the recent files."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction, QShowEvent
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel, QPushButton, QVBoxLayout, QWidget

from splicewood.app.window.appearance import load_application_icon
from splicewood.app.window.controls import create_label, escape_mnemonics, format_tooltip
from splicewood.app.window.preferences import get_recent_files
from splicewood.io.load import list_example_names

DOLLO_EXAMPLE = "Dollo model"
_WIDTH = 660
_EXAMPLE_DESCRIPTIONS = {
    "MAG": "Myelin-associated glycoprotein in five vertebrates, after Christinat & Moret (2012)",
    "simulated": "A simulated family of 30 genes, with branch lengths",
    DOLLO_EXAMPLE: "A simulated matrix of exons in four groups, with three trees",
}


def format_recent_entry(paths: Sequence[Path]) -> str:
    """Return the label of a recent entry, with the parent directory to distinguish equal file names."""
    return escape_mnemonics(f"{' + '.join(path.name for path in paths)}  ({paths[0].parent.name})")


class WelcomeScreen(QFrame):
    """Shown while no project is open. The first of `actions` is the primary button."""

    example_selected = Signal(str)
    files_selected = Signal(object)

    def __init__(self, actions: Sequence[QAction]):
        super().__init__()
        self.setObjectName("welcome")
        examples, self._recent_layout = _create_column("Examples"), QVBoxLayout()
        for name in *list_example_names(), DOLLO_EXAMPLE:
            examples.addWidget(_create_link(escape_mnemonics(name), partial(self.example_selected.emit, name)))
            if name in _EXAMPLE_DESCRIPTIONS:
                examples.addWidget(create_label(_EXAMPLE_DESCRIPTIONS[name], "muted", wrap=True))
        recent = _create_column("Recent")
        recent.addLayout(self._recent_layout)
        columns_layout = QHBoxLayout()
        columns_layout.setSpacing(36)
        for column in examples, recent:
            column.addStretch()
            columns_layout.addLayout(column, 1)

        page = QWidget()
        page.setFixedWidth(_WIDTH)
        layout = QVBoxLayout(page)
        layout.setSpacing(26)
        layout.addStretch(2)
        layout.addLayout(self._create_header())
        layout.addWidget(self._create_drop_zone(actions))
        layout.addLayout(columns_layout)
        layout.addStretch(3)
        QHBoxLayout(self).addWidget(page)

    def showEvent(self, event: QShowEvent) -> None:
        while item := self._recent_layout.takeAt(0):
            if widget := item.widget():
                widget.hide()
                widget.deleteLater()
        for paths in get_recent_files():
            title = self.fontMetrics().elidedText(
                format_recent_entry(paths), Qt.TextElideMode.ElideMiddle, _WIDTH // 2 - 40
            )
            link = _create_link(title, partial(self.files_selected.emit, paths))
            link.setToolTip(format_tooltip("\n".join(map(str, paths))))
            self._recent_layout.addWidget(link)
        if not self._recent_layout.count():
            self._recent_layout.addWidget(
                create_label("What you open or save will be listed here.", "muted", wrap=True)
            )

    @staticmethod
    def _create_header() -> QHBoxLayout:
        logo = QLabel()
        logo.setPixmap(load_application_icon().pixmap(72))
        title_layout = QVBoxLayout()
        title_layout.setSpacing(2)
        title_layout.addWidget(create_label("splicewood", "title"))
        title_layout.addWidget(create_label("Which isoforms are orthologous, and how they evolved", "muted"))
        row = QHBoxLayout()
        row.setSpacing(18)
        row.addWidget(logo)
        row.addLayout(title_layout, 1)
        return row

    @staticmethod
    def _create_drop_zone(actions: Sequence[QAction]) -> QFrame:
        zone = QFrame()
        zone.setObjectName("drop")
        buttons = QHBoxLayout()
        buttons.addStretch()
        for action in actions:
            button = QPushButton(action.text().replace("&", ""))
            button.setObjectName("primary" if action is actions[0] else "plain")
            button.clicked.connect(action.trigger)
            buttons.addWidget(button)
        buttons.addStretch()
        layout = QVBoxLayout(zone)
        layout.setContentsMargins(16, 30, 16, 30)
        layout.setSpacing(8)
        centre = Qt.AlignmentFlag.AlignHCenter
        layout.addWidget(create_label("Drop a gene tree and an exon table here"), alignment=centre)
        layout.addWidget(
            create_label("or a tree and a character matrix, a family folder, a project, or a saved result", "muted"),
            alignment=centre,
        )
        layout.addSpacing(12)
        layout.addLayout(buttons)
        return zone


def _create_column(heading: str) -> QVBoxLayout:
    column = QVBoxLayout()
    column.setSpacing(3)
    column.addWidget(create_label(heading, "heading"))
    return column


def _create_link(text: str, slot: Callable[[], object]) -> QPushButton:
    link = QPushButton(text)
    link.setObjectName("link")
    link.setCursor(Qt.CursorShape.PointingHandCursor)
    link.clicked.connect(lambda: slot())
    return link
