"""Export of a result as a figure file. No display is required, and Qt is imported only when a figure is rendered."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from splicewood.app.figure.startup import ensure_application
from splicewood.errors import InputError
from splicewood.forests.forest_set import ForestSet
from splicewood.forests.tables import validate_solution_index
from splicewood.io.atomic import StrPath, check_output, write_atomically
from splicewood.io.output_kinds import make_figure_kind
from splicewood.jobs import Job
from splicewood.layout.cache import LayoutCache
from splicewood.layout.drawing import Page
from splicewood.layout.figure import Figure
from splicewood.layout.fitting import build_page, get_page_width
from splicewood.layout.marks import ExportablePage
from splicewood.layout.options import FigureOptions
from splicewood.layout.summary import SummaryPage
from splicewood.layout.theme import LIGHT, Theme
from splicewood.text import quote_name
lazy from splicewood.app.figure import devices
lazy from splicewood.app.figure.fonts import is_font_installed, measure_text

FORMATS = (".svg", ".pdf", ".png")
MAX_PAGES = 1000
MAX_CELLS = 10_000_000  # transcripts * columns * pages; about 50 bytes each in a vector file

type SolutionSelector = int | Literal["consensus", "all"]


def check_figure_path(path: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Raise `InputError` if `path` is not a valid figure output. Call this before a long solve."""
    if Path(path).suffix.lower() not in FORMATS:
        raise InputError(f"the figure path must end in {', '.join(FORMATS[:-1])} or {FORMATS[-1]}", str(path))
    check_output(path, inputs, make_figure_kind(path))


def export_figure(
    result: ForestSet,
    path: StrPath,
    solution: SolutionSelector = 0,
    *,
    options: FigureOptions | None = None,
    width_mm: float | None = None,
    dpi: float | None = None,
    theme: Theme = LIGHT,
) -> list[str]:
    """Write a figure of `result` to an SVG, PDF or PNG file.

    Parameters
    ----------
    result : ForestSet
        The forests to draw.
    path : str or path-like
        The output file. Its suffix selects the format.
    solution : int, "consensus" or "all"
        A zero-based solution index, the consensus, or all solutions as the pages of a PDF.
    options : FigureOptions, optional
        Display options. By default, the exon grid is folded if it has more than 60 exons.
    width_mm : float, optional
        The page width, in place of `options.width_mm`. The figure is laid out for it with no text under 6 points, or
        replaced by the summary figure if it cannot fit. By default, the figure has its natural size.
    dpi : float, optional
        The resolution of a PNG. The default is 300, or lower for a very large image.
    theme : Theme
        The colours.

    Returns
    -------
    list of str
        What was simplified to fit the width, or substituted.

    Raises
    ------
    InputError
        If an argument is invalid, or the figure exceeds the size limits.

    Examples
    --------
    >>> from pathlib import Path
    >>> import splicewood as sw
    >>> from splicewood.app.figure.export import export_figure
    >>> export_figure(sw.infer(sw.example_family("MAG")), "MAG.svg", width_mm=180)
    []
    >>> Path("MAG.svg").read_text(encoding="utf-8").count("<svg")
    1
    """
    ensure_application("offscreen")

    options = options or FigureOptions.from_family(result.family)
    return write_figure(LayoutCache(result, measure_text), path, solution, options, width_mm, dpi, theme)


def write_figure(
    cache: LayoutCache,
    path: StrPath,
    solution: SolutionSelector,
    options: FigureOptions,
    width_mm: float | None = None,
    dpi: float | None = None,
    theme: Theme = LIGHT,
    job: Job | None = None,
) -> list[str]:
    """Write a figure to `path` as `export_figure` does, reusing the layout data in `cache`."""
    inputs = cache.family.paths
    check_figure_path(path, inputs)
    for name, value in ("width_mm", width_mm), ("dpi", dpi):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{name} must be a positive, finite number, got {value}")
    suffix = Path(path).suffix.lower()
    solutions = _resolve_solutions(cache.result, solution, suffix)
    options = replace(options, width_mm=width_mm or options.width_mm)
    previous = None
    if len(solutions) > 1 and get_page_width(options) is None:
        if cache.reserved_extents is None:
            cache.precompute_extents(job or Job())
        previous = Page(Figure(cache, solutions[0], options), theme)
    first_page = build_page(cache, solutions[0], options, theme, previous)
    check_figure_size(first_page, len(solutions))

    def generate_pages() -> Iterator[ExportablePage]:
        yield first_page
        for page_number, index in enumerate(solutions[1:], 2):
            if job:
                job.report_progress(f"Drawing page {page_number:,} of {len(solutions):,}")
            yield build_page(previous.figure.cache if previous else cache, index, options, theme, previous)

    write_pages(generate_pages(), path, inputs, get_page_width(options), dpi, job)
    is_substituted = bool(options.font) and not is_font_installed(options.font)
    return (
        first_page.notes
        + [f"the font {quote_name(options.font)} is not installed, so another is used"] * is_substituted
    )


def write_pages(
    pages: Iterable[ExportablePage],
    path: StrPath,
    inputs: Sequence[str],
    width_mm: float | None = None,
    dpi: float | None = None,
    job: Job | None = None,
) -> None:
    """Write `pages` to `path` in the format given by its suffix. SVG and PNG contain only the first page."""

    check_figure_path(path, inputs)
    suffix = Path(path).suffix.lower()
    if suffix == ".pdf":
        data = devices.render_pdf(pages, width_mm, job)
    elif suffix == ".svg":
        data = devices.render_svg(next(iter(pages)), width_mm, job)
    else:
        first_page = next(iter(pages))
        data = devices.render_png(first_page, width_mm, dpi or devices.choose_default_dpi(first_page, width_mm), job)
    with write_atomically(path, inputs) as temporary_path:
        temporary_path.write_bytes(data)


def check_figure_size(page: Page | SummaryPage, page_count: int) -> None:
    """Raise `InputError` if `page_count` pages the size of `page` exceed `MAX_PAGES` or `MAX_CELLS`."""
    if page_count > MAX_PAGES:
        raise InputError(f"there are {page_count:,} solutions, and a PDF is limited to {MAX_PAGES:,} pages")
    cell_count = page_count * page.cell_count
    if cell_count > MAX_CELLS:
        suggestion = "List fewer solutions, collapse clades or fold exons"
        raise InputError(f"the figure would have {cell_count:,} cells, and the limit is {MAX_CELLS:,}. {suggestion}")


def _resolve_solutions(result: ForestSet, selector: SolutionSelector, suffix: str) -> Sequence[int | None]:
    if selector == "consensus":
        result.evidence.check_consensus()
        return [None]
    if selector == "all":
        if suffix != ".pdf":
            raise InputError(f"only a PDF can contain all solutions, got a {suffix} path")
        return range(len(result.solutions))
    return [validate_solution_index(result, selector)]
