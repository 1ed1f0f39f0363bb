"""The columns of the exon grid, from 5' to 3'."""

import math
from itertools import pairwise

import numpy as np

from splicewood.array_types import Floats
from splicewood.layout.cache import LayoutCache
from splicewood.layout.cells import Cell, Cells
from splicewood.layout.marks import SMALL_FONT, Ints, Mask, format_display_name
from splicewood.layout.options import SCREEN_DENSITY, Density
from splicewood.layout.rich_text import RichText

COLUMN_WIDTH, FOLDED_COLUMN_WIDTH = SCREEN_DENSITY.column_width, 15.0
_MAX_NAME_WIDTH = 110.0  # on a page of a given width
_LABEL_PITCH = 9.0  # the minimum distance between vertical labels
WIDTH_PER_BASE, MIN_BASES, MAX_BASES = 0.15, 60, 600  # the minimum width fits the exon label


class Columns:
    """Grid columns: single exons, or folded runs of adjacent exons with equal states in all transcripts and genes.

    If `cells` is given, only its transcripts count, and exons that none of them includes have no column.
    """

    def __init__(
        self, cache: LayoutCache, left: float, fold: bool, by_length: bool, density: Density, cells: Cells | None = None
    ):
        family = cache.family
        states, variants = cells or cache.cells
        is_used = (variants >= 0).any(axis=0)
        is_run_start = np.ones(len(family.exons), bool)
        has_variants = np.array([len(variants) > 1 for variants in family.variants], bool)
        if fold or density.fold:
            is_run_start[1:] = has_variants[1:] | has_variants[:-1]
            for matrix in (states, cache.result.statuses) if cells is None else (states,):
                is_run_start[1:] |= (matrix[:, 1:] != matrix[:, :-1]).any(axis=0)
        bounds = pairwise([*np.flatnonzero(is_run_start).tolist(), len(is_run_start)])
        self.exons = [range(start, stop) for start, stop in bounds if is_used[start]]
        self.first_exons = np.array([run[0] for run in self.exons], np.intp)
        self.folded = np.array([len(run) > 1 for run in self.exons], bool)
        self.by_length = by_length and bool(family.exon_lengths)

        is_alternative = ((states == Cell.SKIPPED) | (states == Cell.INCLUDED)).any(axis=0)[self.first_exons]
        widths = np.where(is_alternative, density.column_width, density.constant_column_width)
        widths = widths * np.where(self.folded, FOLDED_COLUMN_WIDTH / COLUMN_WIDTH, 1)
        self.width_per_base = WIDTH_PER_BASE * density.column_width / COLUMN_WIDTH
        if self.by_length:
            lengths = [sum(family.exon_lengths[run.start : run.stop]) for run in self.exons]
            widths = self.width_per_base * np.clip(lengths, MIN_BASES, MAX_BASES)
        widths = np.maximum(widths, density.variant_column_width * has_variants[self.first_exons])
        self.edges: Floats = left + np.concatenate([[0], np.cumsum(widths)])
        self.centres: Floats = (self.edges[:-1] + self.edges[1:]) / 2
        self.left, self.right = left, float(self.edges[-1])

        names = cache.labels.exons
        self.names = [
            ", ".join(names[run.start : run.stop]) if len(run) < 3 else f"{names[run[0]]}…{names[run[-1]]}"
            for run in self.exons
        ]
        if math.isfinite(density.max_text_width):
            self.names = [
                RichText(name).elide_text(_MAX_NAME_WIDTH, SMALL_FONT, cache.measure_text).text for name in self.names
            ]
        self.is_thinned = self._thin_names(is_alternative, (variants >= 0).sum(axis=0)[self.first_exons])
        self.name_widths = np.array([cache.measure_text(name, SMALL_FONT) for name in self.names])
        self.has_vertical_labels = bool((self.name_widths > widths - 1).any())  # rotate only if a label overflows
        self.name_height = float(self.name_widths.max() if self.has_vertical_labels else SMALL_FONT.size) + 8
        self.letters = [abbreviate_variants(names) for names in family.variants]
        self.has_variant_letters = np.array([any(letters) for letters in self.letters], bool) & is_used  # by exon
        self.has_variant_letters[[exon for run in self.exons if len(run) > 1 for exon in run]] = False

    def _thin_names(self, is_alternative: Mask, usage_counts: Ints) -> bool:
        """Clear the names that would overlap, keeping alternative and common exons. Return whether any is cleared."""
        if (np.diff(self.centres) >= _LABEL_PITCH - 1e-6).all():
            return False
        is_blocked = np.zeros(len(self.names), bool)
        for column in np.lexsort((-usage_counts, ~is_alternative)).tolist():
            if is_blocked[column]:
                self.names[column] = ""
            else:
                is_blocked |= np.abs(self.centres - self.centres[column]) < _LABEL_PITCH - 1e-6
        return True

    def find_column(self, exon: int) -> int:
        """Return the index of the column that contains `exon`, or of a neighbour if it has none."""
        return max(int(np.searchsorted(self.first_exons, exon, "right")) - 1, 0)

    def find_range(self, left: float, right: float) -> slice:
        """Return the slice of columns that overlap the x range from `left` to `right`."""
        first, last = np.searchsorted(self.edges, [left, right], "right").tolist()
        return slice(max(first - 1, 0), min(last, len(self.exons)))


def abbreviate_variants(variants: tuple[str, ...]) -> list[str]:
    """Return a cell label for each of `variants`: initials if unique, else numbers. The unnamed variant has none."""
    initials = [format_display_name(name[:1].upper()[:1]) for name in variants]
    if len(set(initials)) == len(initials) and all(len(initial) < 2 for initial in initials):
        return initials
    return [str(index + (variants[0] != "")) if name else "" for index, name in enumerate(variants)]
