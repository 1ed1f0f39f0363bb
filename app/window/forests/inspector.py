"""The details of the selected item, as rich text."""

import math
import textwrap
from html import escape
from itertools import pairwise

from PySide6.QtCore import QUrl, Signal
from PySide6.QtGui import QImage, QPainter, QResizeEvent, QTextDocument
from PySide6.QtWidgets import QFrame, QTextBrowser

from splicewood.app.figure.painting import paint_marks
from splicewood.app.window.appearance import get_accent_colour
from splicewood.app.window.forests.isoform import (
    Counterpart,
    compare_isoforms,
    describe_age,
    find_selected_isoform,
    list_counterparts,
)
from splicewood.forests.evidence import format_probability
from splicewood.layout.details import SPLICING_HEADING, Link, Section, build_details
from splicewood.layout.emphasis import Target
from splicewood.layout.excerpt import Excerpt
from splicewood.layout.figure import Figure
from splicewood.layout.rich_text import RichText
from splicewood.layout.theme import Theme
from splicewood.posterior.result import OrthologResult

_MARGIN, _GRID_SCALE, _MAX_SECTION_ITEMS, _MAX_DIFFERENCE_LENGTH = 12, 1.15, 100, 90
_COUNTERPART_HEADINGS = {
    "ortholog": "Orthologs",
    "paralog": "Paralogs",
    "nearest": "No clear counterpart",
    "alternative": "Also possible",
}
_MAX_COUNTERPARTS = 30  # of each kind; the copied table has all


class Inspector(QTextBrowser):
    """Rich text with a small exon grid, and links to targets in the figure."""

    target_selected = Signal(object)  # a Target
    copy_requested = Signal()
    resized = Signal()

    def __init__(self) -> None:
        super().__init__(openLinks=False)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.document().setDocumentMargin(_MARGIN)
        self._targets: list[Target] = []
        self._grid_image = QImage()
        self.anchorClicked.connect(self._follow_link)

    def show_details(self, figure: Figure, target: Target | None, theme: Theme) -> None:
        """Show the details of `target`, or of the solution if it is None."""
        target_details, self._targets = build_details(figure, target), []
        parts = [
            f"<h3>{escape(target_details.title)}</h3><p>{'<br>'.join(map(escape, target_details.summary_lines))}</p>"
        ]
        result, sections = figure.cache.result, target_details.sections
        if isinstance(result, OrthologResult) and target:
            if (transcript := find_selected_isoform(figure, target)) is not None:
                parts += self._format_isoform(figure, result, transcript, theme)
                sections = [
                    section
                    for section in sections
                    if section.heading.startswith(("Exon changes", SPLICING_HEADING)) or figure.solution
                ]
            elif target == Target(gene=target.gene) and target.gene in result.species:
                low, median, high = map(format_probability, result.posterior.depths[target.gene].tolist())
                text = f"{median} of its transcripts are annotated (95% range: {low} to {high})"
                sections = [Section("Annotation depth", [text]), *sections]
        if target_details.rows:
            heading = "Transcripts" if target and target.transcript is None else "Exons, from its birth on"
            parts += [_format_heading(heading, theme), self._render_excerpt(figure, target_details.rows, theme)]
        parts += [self._format_section(section, theme) for section in sections if section.items]
        self.setHtml("".join(parts))

    def loadResource(self, kind: int, name: QUrl | str) -> object:
        return self._grid_image if kind == QTextDocument.ResourceType.ImageResource.value else None

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.resized.emit()

    def _follow_link(self, url: QUrl) -> None:
        if url.fragment() == "copy":
            self.copy_requested.emit()
        else:
            self.target_selected.emit(self._targets[int(url.fragment())])

    def _format_link(self, link: Link, theme: Theme) -> str:
        self._targets.append(link.target)
        return _format_anchor(str(len(self._targets) - 1), link.text, theme)

    def _format_isoform(self, figure: Figure, result: OrthologResult, transcript: int, theme: Theme) -> list[str]:
        def format_row(counterpart: Counterpart) -> str:
            other, gene = counterpart.transcript, _format_rich_text(figure.labels.genes[counterpart.gene])
            link = self._format_link(Link(figure.labels.transcripts[other], Target(other)), theme)
            differences = compare_isoforms(figure, transcript, other)
            note = textwrap.shorten(differences, _MAX_DIFFERENCE_LENGTH, placeholder=" …")
            prefix = "Nearest:" if counterpart.absence else gene
            text = f"{prefix} {link} <span style='color:{theme.muted}'>{escape(note)}</span>"
            absence = (
                f"<tr><td colspan=2>{gene}: {escape(counterpart.absence)}</td></tr>" if counterpart.absence else ""
            )
            style = f"padding:0 0 3px {12 if absence else 0}px"
            probability = escape(format_probability(counterpart.probability))
            return f"{absence}<tr><td style='{style}'>{text}</td><td align=right width=44>{probability}</td></tr>"

        parts = [self._format_section(Section("Age", [*describe_age(figure, result, transcript)], False), theme)]
        counterparts = list_counterparts(result, transcript)
        for kind, heading in _COUNTERPART_HEADINGS.items():
            if rows := [counterpart for counterpart in counterparts if counterpart.kind == kind]:
                table = f"<table width=100% cellspacing=0>{''.join(map(format_row, rows[:_MAX_COUNTERPARTS]))}</table>"
                parts += [_format_heading(heading, theme), table]
                if len(rows) > _MAX_COUNTERPARTS:
                    parts.append(f"<div>and {len(rows) - _MAX_COUNTERPARTS:,} more, in the copied table</div>")
        return [*parts, f"<p>{_format_anchor('copy', 'Copy as a table', theme)}</p>"]

    def _render_excerpt(self, figure: Figure, rows: list[tuple[int, str]], theme: Theme) -> str:
        width = max(self.width() - 2 * _MARGIN - self.verticalScrollBar().sizeHint().width() - 2, 100)
        excerpt, pixel_ratio = Excerpt(figure, rows, theme, width / _GRID_SCALE), self.devicePixelRatioF()
        height = math.ceil(excerpt.height * _GRID_SCALE) + 1
        self._grid_image = QImage(
            round(width * pixel_ratio), round(height * pixel_ratio), QImage.Format.Format_ARGB32_Premultiplied
        )
        self._grid_image.setDevicePixelRatio(pixel_ratio)
        self._grid_image.fill(theme.background)
        with QPainter(self._grid_image) as painter:
            painter.scale(_GRID_SCALE, _GRID_SCALE)
            paint_marks(painter, excerpt.generate_marks())
        image = f"<img src='grid{self._grid_image.cacheKey()}' width={width} height={height}>"
        return f"<div>{image}</div>" + ("" if excerpt.is_complete else "<div>Only the first part is shown.</div>")

    def _format_section(self, section: Section, theme: Theme) -> str:
        items = [
            self._format_link(item, theme) if isinstance(item, Link) else escape(item)
            for item in section.items[:_MAX_SECTION_ITEMS]
        ]
        if len(section.items) > _MAX_SECTION_ITEMS:
            items.append(f"and {len(section.items) - _MAX_SECTION_ITEMS:,} more")
        if section.inline:
            return f"{_format_heading(section.heading, theme)}<div>{', '.join(items)}</div>"
        lines = (f"<div style='margin:0 0 2px 12px; text-indent:-12px'>{item}</div>" for item in items)
        return _format_heading(section.heading, theme) + "".join(lines)


def _format_heading(text: str, theme: Theme) -> str:
    return f"<div style='margin:12px 0 3px 0; color:{theme.muted}'><b>{escape(text)}</b></div>"


def _format_anchor(fragment: str, text: str, theme: Theme) -> str:
    return f"<a href='#{fragment}' style='color:{get_accent_colour(theme)}; text-decoration:none'>{escape(text)}</a>"


def _format_rich_text(text: RichText) -> str:
    bounds = [0, *(bound for span in text.italics for bound in span), len(text.text)]
    parts = (escape(text.text[start:stop]) for start, stop in pairwise(bounds))
    return "".join(f"<i>{part}</i>" if index % 2 else part for index, part in enumerate(parts))
