"""Text with italic spans, for species names and titles."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from splicewood.layout.marks import Font, Label, Mark, TextMeasurer, Texts
from splicewood.text import escape_control_characters


class RichText(NamedTuple):
    """A line of text, and the start and stop offsets of its italic spans."""

    text: str
    italics: tuple[tuple[int, int], ...] = ()

    @classmethod
    def from_markup(cls, markup: str) -> RichText:
        """Parse `markup`, in which text between asterisks is italic."""
        parts = re.split(r"\*([^*\s](?:[^*]*[^*\s])?)\*", escape_control_characters(markup))
        return join_rich_texts(cls(part, ((0, len(part)),) * (index % 2)) for index, part in enumerate(parts))

    def slice_text(self, start: int, stop: int) -> RichText:
        """Return the characters from `start` to `stop`."""
        spans = ((max(first, start) - start, min(last, stop) - start) for first, last in self.italics)
        return RichText(self.text[start:stop], tuple((first, last) for first, last in spans if first < last))

    def iterate_spans(self) -> Iterator[tuple[str, bool]]:
        """Yield each span of the text, and whether it is italic."""
        bounds = [0, *(offset for span in self.italics for offset in span), len(self.text)]
        for index in range(len(bounds) - 1):
            if span := self.text[bounds[index] : bounds[index + 1]]:
                yield span, bool(index % 2)

    def measure_width(self, font: Font, measure_text: TextMeasurer) -> float:
        """Return the width of the text in `font`."""
        return sum(measure_text(span, font._replace(italic=is_italic)) for span, is_italic in self.iterate_spans())

    def elide_text(self, max_width: float, font: Font, measure_text: TextMeasurer) -> RichText:
        """Return the text, with its middle replaced by an ellipsis if it is wider than `max_width`."""
        elided, length, affix_length = self, len(self.text), int(min(len(self.text) / 2, max(max_width, 0) / 4 + 1))
        while affix_length and elided.measure_width(font, measure_text) > max_width:
            affix_length -= 1
            elided = join_rich_texts(
                [self.slice_text(0, affix_length), "…", self.slice_text(length - affix_length, length)]
            )
        return elided

    def wrap_text(self, max_width: float, font: Font, measure_text: TextMeasurer) -> list[RichText]:
        """Split the text at spaces into lines of at most `max_width`. Empty text has no lines."""
        if self.measure_width(font, measure_text) <= max_width:
            return [self] if self.text else []
        lines, start, stop = [], 0, 0
        for word in re.finditer(r"\S+", self.text):
            if stop > start and self.slice_text(start, word.end()).measure_width(font, measure_text) > max_width:
                lines.append(self.slice_text(start, stop))
                start = word.start()
            stop = word.end()
        return [line.elide_text(max_width, font, measure_text) for line in [*lines, self.slice_text(start, stop)]]


def join_rich_texts(parts: Iterable[RichText | str]) -> RichText:
    """Concatenate `parts`."""
    text = ""
    italics: list[tuple[int, int]] = []
    for part in parts:
        if isinstance(part, RichText):
            italics += [(start + len(text), stop + len(text)) for start, stop in part.italics]
        text += part if isinstance(part, str) else part.text
    return RichText(text, tuple(italics))


def generate_rich_text_marks(
    items: Iterable[tuple[float, float, RichText]],
    font: Font,
    colour: str,
    measure_text: TextMeasurer,
    vertical: bool = False,
) -> Iterator[Mark]:
    """Yield the marks of `items`, each an x, a y and a text, positioned like a `Label`."""
    fonts = font, font._replace(italic=True)
    labels: tuple[list[Label], list[Label]] = [], []
    for x, y, rich_text in items:
        offset = 0.0
        for span, is_italic in rich_text.iterate_spans():
            # SVG viewers drop leading spaces, so they become part of the offset.
            start = offset + measure_text(span[: len(span) - len(span.lstrip())], fonts[is_italic])
            if text := span.strip():
                labels[is_italic].append(Label(x, y - start, text) if vertical else Label(x + start, y, text))
            offset += measure_text(span, fonts[is_italic])
    for span_font, span_labels in zip(fonts, labels, strict=True):
        yield Texts(span_labels, span_font, colour, vertical)
