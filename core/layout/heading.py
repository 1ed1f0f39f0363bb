"""The title of a figure, and the caption lines below it."""

from collections.abc import Iterator, Sequence

from splicewood.layout.cache import LayoutCache
from splicewood.layout.marks import TEXT_FONT, TITLE_FONT, Mark, format_display_name
from splicewood.layout.options import FigureOptions
from splicewood.layout.rich_text import RichText, generate_rich_text_marks
from splicewood.layout.theme import Theme

_TITLE_HEIGHT, _LINE_HEIGHT = 20.0, 13.5


class Heading:
    """The title and the `caption` lines that `options` request, wrapped to `max_width`."""

    def __init__(self, cache: LayoutCache, options: FigureOptions, caption: Sequence[str], max_width: float):
        self._measure_text = cache.measure_text
        default_title = RichText(format_display_name(cache.family.name) or "Transcript forest")
        title = default_title if options.title is None else RichText.from_markup(options.title)
        self.title = title.text or default_title.text
        paragraphs = [(title, TITLE_FONT, _TITLE_HEIGHT)]
        paragraphs += [(RichText(line), TEXT_FONT, _LINE_HEIGHT) for line in caption if options.caption]
        self._lines = []
        self.width = self.height = 0.0
        for index, (text, font, line_height) in enumerate(paragraphs):
            for line in text.wrap_text(max_width, font, self._measure_text):
                self._lines.append((self.height + line_height / 2 - 1, line, font, index > 1))
                self.width = max(self.width, line.measure_width(font, self._measure_text))
                self.height += line_height
        self.height += 5 * bool(self._lines)

    def generate_marks(self, left: float, top: float, theme: Theme) -> Iterator[Mark]:
        """Yield the lines, with their top left corner at `left`, `top`."""
        for y, line, font, is_muted in self._lines:
            colour = theme.muted if is_muted else theme.foreground
            yield from generate_rich_text_marks([(left, top + y, line)], font, colour, self._measure_text)
