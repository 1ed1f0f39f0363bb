"""Layout of a figure for a page of a given width, with a minimum text size."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from splicewood.errors import InputError
from splicewood.layout.cache import LayoutCache
from splicewood.layout.drawing import Page
from splicewood.layout.figure import MARGIN, Figure
from splicewood.layout.marks import SMALL_FONT
from splicewood.layout.options import SCREEN_DENSITY, WIDTH_PRESETS, Density, FigureOptions
from splicewood.layout.summary import SummaryPage
from splicewood.layout.theme import Theme
from splicewood.layout.tubes import HEADER_HEIGHT

MAX_HEIGHT_MM, _FULL_WIDTH_MM = 250.0, WIDTH_PRESETS["two-column"]  # a wider page may be proportionally higher
_MM_PER_POINT = 25.4 / 72
_ROUNDING_FACTOR = 1.005  # SVG and PDF round the page size, which must not reduce text below the minimum
_MIN_PAGE_WIDTH = 270.0  # figure units
_TEXT_ENLARGEMENTS = 1.17, 1.08  # tried before the minimum size, without simplification
_TIGHT_ROW_HEIGHT, _TIGHT_GENE_GAP, _MAX_COLUMN_WIDTH = 10.1, -1.8, 14.0

# Cumulative steps that narrow a figure, from the least loss of information to the most, each with its note.
_STEPS: tuple[tuple[str, dict[str, Any]], ...] = (
    ("", {"lane_pitch": 4.5, "max_branch_padding": 6, "column_width": 9, "constant_column_width": 9}),
    ("exons are folded", {"fold": True}),
    ("branch labels are abbreviated", {"max_event_width": 48, "max_named_changes": 3}),
    ("", {"constant_column_width": 4.5}),
    ("", {"max_event_width": 0, "lane_pitch": 3.6}),
    ("", {"max_named_changes": 2, "max_labelled_probability": 0.895}),
    ("names are shortened", {"max_name_length": 10, "constant_column_width": 3}),
    ("", {"max_named_changes": 1}),
    ("the genes' exon gains and losses are omitted", {"max_event_width": -1}),
    ("", {"column_width": 7.5}),
    ("", {"column_width": 6}),
    ("", {"max_named_changes": 0}),
    ("", {"column_width": 4.5, "constant_column_width": 2.2, "lane_pitch": 3}),
    ("", {"column_width": 3.4, "constant_column_width": 1.6, "max_name_length": 8}),
)
# A further step, taken only if the summary is refused.
_LAST_STEP = "only line styles show probabilities", {"max_labelled_probability": 0.0}


def build_page(
    cache: LayoutCache, solution: int | None, options: FigureOptions, theme: Theme, previous: Page | None = None
) -> Page | SummaryPage:
    """Return the page that `options` specify for `solution`, or for the consensus if it is None.

    If `options.width_mm` is set, the page is laid out so that, scaled to that width, no text is smaller than
    `options.font_points`. Raise `InputError` if that is impossible. Otherwise it has its natural size, and shares
    gene positions with `previous`.
    """
    if options.width_mm is None and options.kind != "summary":
        return Page(
            Figure(cache, solution, options, previous.figure if previous else None, standalone=not previous), theme
        )
    width_mm = get_page_width(options) or _FULL_WIDTH_MM
    validate_page_width(options)
    width = width_mm / _compute_mm_per_unit(options)
    aspect_ratio = MAX_HEIGHT_MM / min(width_mm, _FULL_WIDTH_MM) / _ROUNDING_FACTOR
    poster_factor = max(width_mm / _FULL_WIDTH_MM * FigureOptions().font_points / options.font_points, 1)
    factors = sorted({*_TEXT_ENLARGEMENTS, *(factor * poster_factor for factor in (*_TEXT_ENLARGEMENTS, 1))})[::-1]
    widths = [width / factor for factor in factors if factor > 1 and width / factor >= 1.5 * _MIN_PAGE_WIDTH] + [width]

    if options.kind != "summary":
        page = _fit_full_page(cache, solution, options, theme, widths, aspect_ratio)
        if page is None and options.kind == "full":
            page = _fit_full_page(cache, solution, options, theme, [width], math.inf)
            if page is None:
                raise InputError(
                    f"the full figure does not fit {width_mm:g} mm with text of {options.font_points:g} pt. Widen the "
                    "page, show fewer lineages, collapse clades, or draw the summary"
                )
        if page is not None:
            return page
    for page_width in widths[-2:] if poster_factor == 1 else widths:
        summary = SummaryPage(cache, solution, options, theme, page_width, page_width * aspect_ratio)
        if not summary.notes and not summary.is_thinned and summary.has_ages:
            break
    if options.kind == "auto":
        summary.notes.insert(0, f"the full figure does not fit {width_mm:g} mm, so this is the summary")
    return summary


def get_page_width(options: FigureOptions) -> float | None:
    """Return the width in mm of the page that `build_page` returns, or None if it has its natural size."""
    return options.width_mm or (_FULL_WIDTH_MM if options.kind == "summary" else None)


def validate_page_width(options: FigureOptions) -> None:
    """Raise `InputError` if the page is too narrow for any figure with text of `options.font_points`."""
    width_mm, min_width_mm = get_page_width(options), math.ceil(_MIN_PAGE_WIDTH * _compute_mm_per_unit(options))
    if width_mm and width_mm < min_width_mm:
        raise InputError(
            f"text of {options.font_points:g} pt needs a width of at least {min_width_mm} mm, got {width_mm:g} mm"
        )


def _compute_mm_per_unit(options: FigureOptions) -> float:
    return _ROUNDING_FACTOR * options.font_points * _MM_PER_POINT / SMALL_FONT.size


def _iterate_densities(widths: list[float], has_last_step: bool) -> Iterator[tuple[float, Density, list[str]]]:
    """Yield each page width and density to try, with the notes that describe it, in order of preference."""
    density = SCREEN_DENSITY
    notes: list[str] = []
    for width in widths:
        yield width, density, []
    for note, changes in (*_STEPS, _LAST_STEP) if has_last_step else _STEPS:
        density, notes = replace(density, **changes), notes + [note] * bool(note)
        yield widths[-1], density, notes


def _fit_full_page(
    cache: LayoutCache,
    solution: int | None,
    options: FigureOptions,
    theme: Theme,
    widths: list[float],
    aspect_ratio: float,
) -> Page | None:
    """Return the least simplified full figure that fits one of `widths` and `aspect_ratio`, if any."""
    figure = Figure(cache, solution, options, standalone=True)
    if len(figure.routes.rows) * _TIGHT_ROW_HEIGHT + len(figure.tubes.tips) * HEADER_HEIGHT > widths[-1] * aspect_ratio:
        return None

    def try_density(width: float, density: Density) -> Page | None:
        nonlocal figure
        density = replace(density, max_text_width=width - 2 * MARGIN)
        figure = Figure(figure.cache, solution, options, figure, True, density)
        if figure.box.width > width + 1e-6:
            return None
        page = Page(figure, theme, width)
        return page if page.box.width <= width + 1e-6 and page.box.height <= width * aspect_ratio else None

    for width, density, notes in _iterate_densities(
        widths, options.kind == "full" and cache.result.evidence.is_probabilistic
    ):
        page = try_density(width, density)
        if page is None and width == widths[-1] and figure.box.width <= width:
            gene_gap = density.gene_gap if options.ancestor_names else _TIGHT_GENE_GAP  # those names use the gap
            page = try_density(width, replace(density, row_height=_TIGHT_ROW_HEIGHT, gene_gap=gene_gap))
        if page is None:
            continue
        # Give the unused width to the exon columns, and the rest to the tree.
        for fraction in (1, 0.5) if page.figure.columns.is_thinned else (0.4,):
            columns, fitted = page.figure.columns, page.figure.density
            factor = 1 + fraction * _compute_unused_width(page) / (columns.right - columns.left)
            factor = min(factor, _MAX_COLUMN_WIDTH / fitted.column_width)
            widened = replace(
                fitted,
                column_width=fitted.column_width * factor,
                constant_column_width=fitted.constant_column_width * factor,
            )
            page = try_density(width, widened) or page
        for fraction in 1, 1, 0.6, 0.3:
            fitted, unused_width = page.figure.density, _compute_unused_width(page)
            if unused_width > 1:
                page = (
                    try_density(
                        width, replace(fitted, extra_tree_width=fitted.extra_tree_width + fraction * unused_width)
                    )
                    or page
                )
        page.notes = notes + ["some exons are unlabelled"] * page.figure.columns.is_thinned
        return page
    return None


def _compute_unused_width(page: Page) -> float:
    return page.box.right - MARGIN - page.figure.frame.right
