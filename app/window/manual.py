"""The viewer of the manual's Markdown pages."""

import re
from pathlib import Path

from PySide6.QtCore import QSize, Qt, QUrl
from PySide6.QtGui import QDesktopServices, QImage, QTextCursor, QTextDocument
from PySide6.QtWidgets import QDialog, QFrame, QHBoxLayout, QListWidget, QTextBrowser, QWidget

import splicewood

_PACKAGE_DIRECTORY = Path(splicewood.__file__).resolve().parent
_FIRST_PAGES = "guide.md", "orthologs.md", "formats.md"
_SIZE, _CONTENTS_WIDTH, _MARGIN = QSize(1180, 820), 280, 24


def find_manual_directory() -> Path:
    """Return the directory of the manual: inside an installed package, or `docs` in a source checkout."""
    installed_directory = _PACKAGE_DIRECTORY / "manual"
    return installed_directory if installed_directory.is_dir() else _PACKAGE_DIRECTORY.parent / "docs"


class _PageBrowser(QTextBrowser):
    def loadResource(self, kind: int, name: QUrl | str) -> object:
        resource = super().loadResource(kind, name)
        if kind != QTextDocument.ResourceType.ImageResource.value or resource is None:
            return resource
        image, pixel_ratio = QImage.fromData(resource), self.devicePixelRatioF()
        if not image.isNull():
            width = round(
                min(image.width(), max(self.window().width() - _CONTENTS_WIDTH - 3 * _MARGIN, 100)) * pixel_ratio
            )
            image = image.scaledToWidth(width, Qt.TransformationMode.SmoothTransformation)
            image.setDevicePixelRatio(pixel_ratio)
        return image


class ManualWindow(QDialog):
    """The list of pages beside the current page. Links to other files open in their own application."""

    def __init__(self, parent: QWidget):
        super().__init__(parent)
        self.setWindowTitle("splicewood Manual")
        self.resize(_SIZE.boundedTo(self.screen().availableSize()))
        paths = {path.name: path for path in sorted(find_manual_directory().glob("*.md"))}
        self._paths = [paths.pop(name) for name in _FIRST_PAGES if name in paths] + list(paths.values())
        self.contents, self.page = QListWidget(), _PageBrowser(openLinks=False)
        self.contents.addItems([path.read_text("utf-8").partition("\n")[0].lstrip("# ") for path in self._paths])
        self.contents.setFixedWidth(_CONTENTS_WIDTH)
        self.contents.setWordWrap(True)
        self.contents.setSpacing(3)
        self.page.document().setDocumentMargin(_MARGIN)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(1)
        for widget in self.contents, self.page:
            widget.setFrameShape(QFrame.Shape.NoFrame)
            layout.addWidget(widget)
        self.contents.currentRowChanged.connect(lambda row: self.page.setSource(QUrl.fromLocalFile(self._paths[row])))
        self.page.anchorClicked.connect(self.follow_link)
        self.contents.setCurrentRow(0)

    def follow_link(self, link: QUrl) -> None:
        """Show the page and the heading of `link`, which may be relative to the current page."""
        url = self.page.source().resolved(link)
        if (path := Path(url.toLocalFile())) not in self._paths:
            QDesktopServices.openUrl(url)
            return
        self.contents.setCurrentRow(self._paths.index(path))
        # Qt's Markdown reader creates no anchors for headings.
        block = self.page.document().begin()
        while block.isValid():
            anchor = re.sub(r"[^\w -]", "", block.text().lower()).replace(" ", "-")
            if block.blockFormat().headingLevel() and anchor == url.fragment():
                self.page.moveCursor(QTextCursor.MoveOperation.End)  # so that the heading scrolls to the top
                self.page.setTextCursor(QTextCursor(block))
                return
            block = block.next()
