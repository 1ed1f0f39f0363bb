"""Font selection and text measurement for figures."""

import threading
from functools import lru_cache

from PySide6.QtGui import QFont, QFontDatabase, QFontMetricsF

from splicewood.layout.marks import Font

# Journals require Arial. The fallbacks are metric-compatible, so an SVG has the same layout on other systems.
FONT_FAMILIES = ["Arial", "Helvetica", "Liberation Sans", "Arimo", "Nimbus Sans", "sans-serif"]
_REFERENCE_SIZE = 100  # pixels; metrics at small sizes are rounded


def get_qt_font(font: Font) -> QFont:
    """Return the QFont for `font`, sized in pixels and unhinted so that it scales linearly with the figure."""
    return _create_font(font, threading.get_ident())


def is_font_installed(family: str) -> bool:
    """Return whether the font `family` is installed."""
    return QFontDatabase.hasFamily(family)


@lru_cache(100_000)  # each solve of a family measures the same labels
def measure_text(text: str, font: Font) -> float:
    """Return the width of `text` in `font`, in pixels."""
    return (
        QFontMetricsF(get_qt_font(font._replace(size=_REFERENCE_SIZE))).horizontalAdvance(text)
        * font.size
        / _REFERENCE_SIZE
    )


@lru_cache(256)
def _create_font(font: Font, thread_id: int) -> QFont:
    """Create a QFont, cached per `thread_id` because QFont is not thread-safe."""
    qfont = QFont([font.family, *FONT_FAMILIES] if font.family else FONT_FAMILIES)
    qfont.setStyleHint(QFont.StyleHint.SansSerif)
    qfont.setPixelSize(font.size)
    qfont.setBold(font.bold)
    qfont.setItalic(font.italic)
    qfont.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    return qfont
