"""The light and dark themes of the window, and its icons."""

from functools import cache
from pathlib import Path

from PySide6.QtCore import QByteArray, QObject, QSize, Qt, Signal
from PySide6.QtGui import QAction, QColor, QIcon, QPainter, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication

from splicewood import resources
from splicewood.app.window.preferences import open_preferences
from splicewood.layout.theme import DARK, LIGHT, Theme, mix_colours

THEME_CHOICES = ("system", "light", "dark")
ICON_SIZE = QSize(18, 18)
_ICON_DIRECTORY = Path(resources.__file__).with_name("icons")


class Appearance(QObject):
    """The active theme. Custom-painted widgets connect to `changed`."""

    changed = Signal()

    def __init__(self, parent: QObject):
        super().__init__(parent)
        self.theme_choice = str(open_preferences().value("theme", "system"))
        self.theme = LIGHT
        self._apply_theme()
        QApplication.styleHints().colorSchemeChanged.connect(self._apply_theme)

    def set_theme(self, choice: str) -> None:
        """Apply `choice`, one of `THEME_CHOICES`, and store it in the preferences."""
        self.theme_choice = choice
        open_preferences().setValue("theme", choice)
        self._apply_theme()

    def set_icon(self, action: QAction, name: str) -> None:
        """Set the icon `name` on `action`, and recolour it when the theme changes."""
        action.setProperty("icon_name", name)
        action.setIcon(_render_icon(name, self.theme.foreground))
        action.setIconVisibleInMenu(False)

    def _apply_theme(self) -> None:
        is_system_dark = QApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        self.theme = DARK if self.theme_choice == "dark" or (self.theme_choice != "light" and is_system_dark) else LIGHT
        application, style_sheet = QApplication.instance(), _build_style_sheet(self.theme)
        if isinstance(application, QApplication) and application.styleSheet() != style_sheet:
            if not application.styleSheet():
                application.setStyle("Fusion")
            application.setPalette(_build_palette(self.theme))
            application.setStyleSheet(style_sheet)
        for action in self.parent().findChildren(QAction):  # type: ignore[union-attr]
            if name := action.property("icon_name"):
                action.setIcon(_render_icon(name, self.theme.foreground))
        self.changed.emit()


def load_application_icon() -> QIcon:
    """Load the application icon."""
    return QIcon(str(_ICON_DIRECTORY / "splicewood.svg"))


def get_accent_colour(theme: Theme) -> str:
    """Return the colour of links and of the default button in `theme`."""
    return theme.hues[0]


@cache
def _render_icon(name: str, colour: str) -> QIcon:
    renderer = QSvgRenderer(
        QByteArray((_ICON_DIRECTORY / f"{name}.svg").read_bytes().replace(b"currentColor", colour.encode()))
    )
    icon = QIcon()
    for ratio in 1, 2, 3:
        pixmap = QPixmap(ICON_SIZE * ratio)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            renderer.render(painter)
        icon.addPixmap(pixmap)
        with QPainter(disabled_pixmap := pixmap.copy()) as painter:
            painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_DestinationIn)
            painter.fillRect(disabled_pixmap.rect(), QColor(0, 0, 0, 80))
        icon.addPixmap(disabled_pixmap, QIcon.Mode.Disabled)
    return icon


def _get_toolbar_colour(theme: Theme) -> str:
    return mix_colours(theme.background, theme.tube, 0.55)


def _build_palette(theme: Theme) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(_get_toolbar_colour(theme)), QColor(_get_toolbar_colour(theme)))
    text_roles = (role.WindowText, role.Text, role.ButtonText, role.ToolTipText)
    colours = {
        **dict.fromkeys(text_roles, theme.foreground),
        **dict.fromkeys((role.Base, role.ToolTipBase), theme.background),
        **dict.fromkeys((role.Highlight, role.Link, role.LinkVisited, role.Accent), get_accent_colour(theme)),
        role.AlternateBase: _get_toolbar_colour(theme),
        role.HighlightedText: "#ffffff",
        role.PlaceholderText: mix_colours(theme.muted, theme.background, 0.2),
    }
    for colour_role, colour in colours.items():
        palette.setColor(colour_role, QColor(colour))
    for colour_role in text_roles:
        palette.setColor(
            QPalette.ColorGroup.Disabled, colour_role, QColor(mix_colours(theme.muted, theme.background, 0.45))
        )
    return palette


def _build_style_sheet(theme: Theme) -> str:
    border_colour, toolbar_colour, blue = (
        mix_colours(theme.separator, theme.background, 0.3),
        _get_toolbar_colour(theme),
        get_accent_colour(theme),
    )
    red = theme.hues[1]
    return f"""
        QToolBar {{ border: none; padding: 4px 6px; spacing: 3px; background: {toolbar_colour}; }}
        QToolBar#top {{ border-bottom: 1px solid {border_colour}; }}
        QToolBar#bottom, #legend {{ border-top: 1px solid {border_colour}; }}
        QToolBar::separator {{ background: {border_colour}; width: 1px; margin: 4px 7px; }}
        QToolBar > QToolButton {{ border: none; border-radius: 5px; padding: 4px; }}
        QToolBar > QToolButton:hover {{ background: {mix_colours(toolbar_colour, theme.separator, 0.5)}; }}
        QToolBar > QToolButton:checked, QToolBar > QToolButton:pressed {{ background: {theme.focus}; }}
        QToolBar > QToolButton::menu-indicator {{ image: none; }}
        QScrollBar {{ background: {theme.background}; border: none; }}
        QScrollBar:vertical {{ width: 12px; }}
        QScrollBar:horizontal {{ height: 12px; }}
        QScrollBar::handle {{ background: {theme.separator}; border-radius: 4px; margin: 2px; }}
        QScrollBar::handle:vertical {{ min-height: 28px; }}
        QScrollBar::handle:horizontal {{ min-width: 28px; }}
        QScrollBar::handle:hover {{ background: {theme.singleton}; }}
        QScrollBar::handle:disabled {{ background: none; }}
        QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
        QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
        QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
        QAbstractScrollArea::corner {{ background: {theme.background}; border: none; }}
        QSplitter::handle {{ background: {border_colour}; }}
        QTabWidget::pane {{ border: none; }}
        QTabBar {{ qproperty-drawBase: 0; }}
        QTabBar::tab {{ padding: 7px 11px; border-bottom: 2px solid {border_colour}; color: {theme.muted}; }}
        QTabBar::tab:selected {{ border-bottom-color: {blue}; color: {theme.foreground}; }}
        QTableView {{ gridline-color: {theme.tube}; selection-background-color: {theme.focus};
            selection-color: {theme.foreground}; }}
        QTreeView::item {{ padding: 3px 0; }}
        QHeaderView::section {{ background: {toolbar_colour}; border: none; border-right: 1px solid {theme.tube};
            border-bottom: 1px solid {border_colour}; padding: 3px 4px; }}
        QToolTip {{ background: {theme.background}; color: {theme.foreground};
            border: 1px solid {theme.separator}; padding: 4px; }}
        QProgressBar {{ border: none; background: {theme.tube}; max-height: 6px; }}
        QProgressBar::chunk {{ background: {blue}; }}
        #banner {{ background: {theme.background}; border: 1px solid {blue}; border-radius: 7px; }}
        #banner[error="true"] {{ border-color: {red}; }}
        #trouble {{ background: {mix_colours(red, theme.background, 0.87)}; border-radius: 5px; }}
        #good {{ background: {mix_colours(theme.hues[2], theme.background, 0.87)}; border-radius: 5px; }}
        #muted {{ color: {theme.muted}; }}
        #heading {{ color: {theme.muted}; font-weight: bold; }}
        #title {{ font-size: 30px; font-weight: bold; }}
        #welcome {{ background: {theme.background}; }}
        #drop {{ border: 2px dashed {theme.separator}; border-radius: 10px; background: {toolbar_colour}; }}
        QPushButton#primary {{ background: {blue}; color: #ffffff; border: none; border-radius: 5px;
            padding: 7px 16px; }}
        QPushButton#primary:hover,
        QPushButton#primary:focus {{ background: {mix_colours(blue, theme.foreground, 0.25)}; }}
        QPushButton#plain {{ background: {theme.background}; border: 1px solid {theme.separator}; border-radius: 5px;
            padding: 6px 16px; }}
        QPushButton#plain:hover, QPushButton#plain:focus {{ border-color: {blue}; }}
        QPushButton#link {{ border: none; border-radius: 5px; color: {blue}; text-align: left; padding: 5px 0; }}
        QPushButton#link:hover, QPushButton#link:focus {{ background: {toolbar_colour}; }}
    """
