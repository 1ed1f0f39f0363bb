"""The summary figure: lineages by genes, with the age and the exon structure of each lineage."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from splicewood.forests.evidence import format_percent
from splicewood.layout.cache import LayoutCache
from splicewood.layout.cells import Cell, Cells
from splicewood.layout.columns import Columns
from splicewood.layout.figure import MARGIN, describe_hidden_lineages
from splicewood.layout.grid_marks import generate_cell_marks, generate_column_header, generate_letter_marks
from splicewood.layout.heading import Heading
from splicewood.layout.lanes import Lanes
from splicewood.layout.legend_box import LegendBox, LegendEntry, make_swatch_entry
from splicewood.layout.marks import (
    BADGE_FONT,
    SMALL_FONT,
    Box,
    Elbows,
    Label,
    Mark,
    Rects,
    Symbols,
    Texts,
    apply_font_family,
    format_display_name,
    stack_columns,
)
from splicewood.layout.options import Density, FigureOptions
from splicewood.layout.rich_text import RichText, generate_rich_text_marks, join_rich_texts
from splicewood.layout.summary_table import GeneColumns, LineageRow, build_lineage_rows, rank_lineages
from splicewood.layout.theme import Theme, customise_theme, mix_colours
from splicewood.layout.tree_marks import ABSENCE_SYMBOLS, CROSS_RADIUS, SQUARE_RADIUS
from splicewood.text import format_count

_ROW_HEIGHT, _MIN_PITCH, _MAX_PITCH, _CELL_RADIUS, _GAP = 14.0, 11.0, 15.0, 4.5, 10.0
_LEVEL_HEIGHT, _MAX_TREE_HEIGHT, _MAX_GENE_NAME_WIDTH = 7.0, 56.0, 150.0
_ABSENT_RADIUS = 0.9
_MIN_WIDTH_WITH_AGES = 480.0  # on a narrower page, only the shading shows ages
_MAX_EXON_FRACTION = 0.45  # of the width left for genes and exons, if genes need the rest


class SummaryPage:
    """The summary of `solution`, `width` wide. Lineages that exceed `max_height` are counted in the last row."""

    def __init__(
        self,
        cache: LayoutCache,
        solution: int | None,
        options: FigureOptions,
        theme: Theme,
        width: float,
        max_height: float,
    ):
        self._width = width = width - 2 * MARGIN
        self.has_ages = width >= _MIN_WIDTH_WITH_AGES
        self._density = Density(max_name_length=22 if self.has_ages else 9, max_text_width=width)
        cache = self._cache = cache.restyle_labels(options, self._density)
        self._options, self._evidence = options, cache.result.evidence
        index = cache.consensus if solution is None else solution
        lanes = self._lanes = Lanes(cache, index, options)
        self._theme = customise_theme(theme, lanes.custom_colours, options.palette == "grey")
        self._caption = [*self._evidence.format_heading(index, solution is None), *describe_hidden_lineages(lanes)]
        ranked_trees = rank_lineages(lanes, options)
        if options.kind == "auto" and np.count_nonzero(lanes.is_tree_shown) * _ROW_HEIGHT < 0.6 * max_height:
            # In place of the full figure, lone transcripts get rows too, if there is space.
            ranked_trees += [
                index for index in np.flatnonzero(lanes.is_tree_shown).tolist() if index not in ranked_trees
            ]
        row_count = min(len(ranked_trees), max(int(max_height / _ROW_HEIGHT), 1))
        while True:
            self._arrange_page(ranked_trees[:row_count], len(ranked_trees) - row_count)
            if self.box.height <= max_height or row_count == 1:
                break
            row_count = max(row_count - math.ceil((self.box.height - max_height) / _ROW_HEIGHT), 1)
        self.background, self.title = theme.background, self._heading.title
        self.description = f"{'. '.join(self._caption)}."
        self.is_thinned = self._exons.is_thinned
        self.cell_count = row_count * (len(self.genes.groups) + len(self._exons.exons))

    def _arrange_page(self, tree_indices: list[int], omitted_count: int) -> None:
        cache, options, lanes, width = self._cache, self._options, self._lanes, self._width
        tree_indices = sorted(tree_indices)
        # Names, ages and exons do not depend on the gene columns, and determine the width that is left for them.
        root_column = GeneColumns(cache, options, 1)
        rows = build_lineage_rows(cache, lanes, options, root_column, tree_indices)
        self._badge_width = max(cache.measure_text(str(max(tree_indices) + 1), BADGE_FONT) + 4, 10)
        self._names = [self._elide_text(self._format_name(row), 0.22 * width) for row in rows]
        self._ages = [self._format_age(row, root_column, 0.21 * width) for row in rows if self.has_ages]
        age_title = "Born in" if self._evidence.is_probabilistic else "Born by"
        self._titles = ["Lineage", age_title][: 1 + self.has_ages]
        self._age_left = self._badge_width + 3 + max(self._measure_widest(self._names), 46) + _GAP
        self._left = self._age_left + (max(self._measure_widest(self._ages), 42) + _GAP if self.has_ages else -4)

        variants = cache.cells.variants[[row.transcript for row in rows]]
        states = np.where((variants == variants[0]).all(axis=0) & (len(rows) > 1), Cell.CONSTITUTIVE, Cell.INCLUDED)
        self._cells = Cells(np.where(variants >= 0, states, Cell.ABSENT).astype(np.uint8), variants)
        available_width = width - self._left - 2 * _GAP - 12
        spare_width = available_width - _MAX_PITCH * root_column.sizes[0]
        fold = options.fold or self._build_exon_columns(0, 1, False).right > spare_width
        exon_width = self._build_exon_columns(0, 1, fold).right
        gene_width = available_width - min(exon_width, _MAX_EXON_FRACTION * available_width)
        self.genes = GeneColumns(cache, options, max(int(gene_width / _MIN_PITCH), 1))
        self._pitch = min(gene_width / len(self.genes.groups), _MAX_PITCH)
        self._x = self._left + (np.arange(len(self.genes.groups)) + 0.5) * self._pitch
        self._right = self._left + len(self.genes.groups) * self._pitch
        exon_scale = min((available_width - (self._right - self._left)) / exon_width, 1.7)
        self._exons = self._build_exon_columns(self._right + 2 * _GAP, exon_scale, fold)
        self.rows = build_lineage_rows(cache, lanes, options, self.genes, tree_indices)
        self._y = (np.arange(len(rows)) + 0.5) * _ROW_HEIGHT + 2

        is_other = lanes.is_tree_shown.copy()
        is_other[tree_indices] = False
        other_genes = cache.transcript_genes[is_other[lanes.tree_index[lanes.transcript_lanes]]]
        self.other_counts = np.bincount(self.genes.column_by_gene[other_genes], minlength=len(self._x))
        self._other_label = "Others" if omitted_count else "Lone"
        count_width = cache.measure_text(str(self.other_counts.max()), SMALL_FONT)
        self._has_vertical_counts = count_width > self._pitch - 1.5
        self._bottom = len(rows) * _ROW_HEIGHT + 4
        if len(other_genes):
            self._bottom += max(_ROW_HEIGHT, count_width * self._has_vertical_counts + 5)

        self._gene_names = [self._elide_text(name, _MAX_GENE_NAME_WIDTH) for name in self.genes.names]
        self._tree_bottom = -self._measure_widest(self._gene_names) - 7
        self._levels = dict.fromkeys(range(len(cache.parents)), 0)
        for gene in reversed(self.genes.forks):
            self._levels[gene] = 1 + max(self._levels[child] for child in self.genes.children[gene])
        level_count = self._levels[cache.family.tree.root]
        self._level_height = min(_LEVEL_HEIGHT, _MAX_TREE_HEIGHT / max(level_count, 1))
        header_height = max(level_count * self._level_height + 5 - self._tree_bottom, self._exons.name_height)

        omission = f"{format_count(omitted_count, 'smaller lineage')} and lone transcripts are counted in the last row"
        self.notes = [omission] * bool(omitted_count) + ["clades are collapsed"] * bool(self.genes.sizes.max() > 1)
        self._heading = Heading(cache, options, self._caption + [omission] * bool(omitted_count), width)
        fits_beside = self._heading.width + _GAP < self._left
        top = max(header_height, self._heading.height + 14) if fits_beside else header_height + self._heading.height
        self._legend = LegendBox(cache, self._theme)
        if options.legend:
            self._legend.arrange_sections(self._build_legend_sections(), width)
        self.box = Box(0, -top, width, self._bottom + (self._legend.height + 14) * options.legend).add_margin(MARGIN)

    def _build_exon_columns(self, left: float, scale: float, fold: bool) -> Columns:
        density = replace(
            self._density, column_width=10.5 * scale, constant_column_width=9 * scale, variant_column_width=0
        )
        return Columns(self._cache, left, fold, self._options.exon_lengths, density, self._cells)

    def _format_name(self, row: LineageRow) -> RichText:
        name = self._lanes.lineage_names.get(row.tree_index)
        return RichText(format_display_name(name) if name else self._cache.labels.transcripts[row.transcript])

    def _format_age(self, row: LineageRow, genes: GeneColumns, max_width: float) -> RichText:
        gene, labels = row.age.likeliest, self._cache.labels
        name = labels.genes[gene]
        if gene in labels.first_leaf_names and gene == self._cache.family.tree.root:
            name = RichText("root or earlier" if self._evidence.is_probabilistic else "the root")
        elif (
            gene in labels.first_leaf_names
            and self._measure_widest([name]) > max_width - 32 * self._evidence.is_probabilistic
        ):
            name = RichText(f"clade of {genes.leaf_counts[gene]} genes")
        suffix = f" ({format_percent(min(row.age.probability, 0.99))})" if self._evidence.is_probabilistic else ""
        return join_rich_texts(
            [self._elide_text(name, max_width - self._cache.measure_text(suffix, SMALL_FONT)), suffix]
        )

    def _elide_text(self, text: RichText, max_width: float) -> RichText:
        return text.elide_text(max_width, SMALL_FONT, self._cache.measure_text)

    def _measure_widest(self, texts: list[RichText]) -> float:
        return max(text.measure_width(SMALL_FONT, self._cache.measure_text) for text in texts)

    def generate_marks(self, scale: float = math.inf) -> Iterator[Mark]:
        """Yield all marks of the page, at any `scale`."""
        theme = self._theme
        yield Rects(stack_columns(*self.box.add_margin(1)), theme.background)
        for marks in (
            self._heading.generate_marks(0, self.box.top + MARGIN, theme),
            self._generate_header_marks(),
            *(self._generate_row_marks(index) for index in range(len(self.rows))),
            self._generate_exon_marks(),
            self._generate_count_marks(),
        ):
            yield from apply_font_family(marks, self._options.font)
        if self._options.legend:
            yield Rects(stack_columns(0, self._bottom + 6, self._width, self._bottom + 6.6), theme.separator)
            yield from self._legend.generate_marks(0, self._bottom + 14)

    def _generate_header_marks(self) -> Iterator[Mark]:
        theme, genes = self._theme, self.genes
        titles = [Label(x, -7, title) for x, title in zip((0, self._age_left), self._titles, strict=False)]
        yield Texts(titles, BADGE_FONT, theme.muted)
        yield Rects(stack_columns(0, -1, self._right, -0.4), theme.separator)
        names = [(x, -4.0, name) for x, name in zip(self._x.tolist(), self._gene_names, strict=True)]
        yield from generate_rich_text_marks(
            names, SMALL_FONT, theme.foreground, self._cache.measure_text, vertical=True
        )
        yield from generate_column_header(self._exons, slice(None), 0, theme)
        name_tops = np.array([-7 - self._measure_widest([name]) for name in self._gene_names])
        yield Rects(stack_columns(self._x - 0.3, self._tree_bottom, self._x + 0.3, name_tops), theme.separator)
        x_by_gene = {gene: float(x) for x, group in zip(self._x, genes.groups, strict=True) for gene in group}
        for gene in reversed(genes.forks):
            children, y = genes.children[gene], self._tree_bottom - self._levels[gene] * self._level_height
            x = x_by_gene[gene] = (x_by_gene[children[0]] + x_by_gene[children[-1]]) / 2
            edges = {
                (x_by_gene[child], self._tree_bottom - self._levels[child] * self._level_height, x, y)
                for child in children
            }
            yield Elbows(np.array(sorted(edges)), theme.muted, 0.9)
            if self._cache.family.tree.duplications[gene]:
                yield Symbols(stack_columns(x, y), "square", theme.foreground, SQUARE_RADIUS - 0.6)

    def _get_colour_index(self, row: LineageRow) -> int:
        return int(self._lanes.colour_index[self._lanes.transcript_lanes[row.transcript]])

    def _generate_row_marks(self, index: int) -> Iterator[Mark]:
        theme, row, y, measure_text = self._theme, self.rows[index], float(self._y[index]), self._cache.measure_text
        colour, number = theme.palette[self._get_colour_index(row)], str(row.tree_index + 1)
        yield Rects(stack_columns(0, y - 5, self._badge_width, y + 5), colour, 3)
        badge = Label((self._badge_width - measure_text(number, BADGE_FONT)) / 2, y, number)
        yield Texts([badge], BADGE_FONT, theme.choose_text_colour(colour))
        texts = [(self._badge_width + 3, y, self._names[index])]
        texts += [(self._age_left, y, self._ages[index])] if self.has_ages else []
        yield from generate_rich_text_marks(texts, SMALL_FONT, theme.foreground, measure_text)

        for gene, shade in zip((row.age.oldest, row.age.likeliest), self._shades, strict=True):
            left, right = self._x[list(self.genes.spans[gene])]
            yield Rects(stack_columns(left - self._pitch / 2, y - 6.2, right + self._pitch / 2, y + 6.2), shade, 3)
        for x, count, size, kind in zip(
            self._x, row.annotated_counts, self.genes.sizes, row.absence_kinds, strict=True
        ):
            yield from _generate_presence_marks(x, y, count / size, colour, theme) if count else ()
            if kind == "absent":
                yield Symbols(stack_columns(x, y), "dot", theme.constitutive, _ABSENT_RADIUS)
            elif kind:
                symbol_colour = theme.muted if ABSENCE_SYMBOLS[kind][0] == "cross" else colour
                yield Symbols(stack_columns(x, y), ABSENCE_SYMBOLS[kind][0], symbol_colour, CROSS_RADIUS + 0.4)
        column = self.genes.column_by_gene[self._cache.transcript_genes[row.transcript]]
        if self.genes.sizes[column] == 1:
            yield Symbols(stack_columns(self._x[column], y), "dot", theme.choose_text_colour(colour), 1.4)

    @property
    def _shades(self) -> tuple[str, str]:
        """The shading of the oldest plausible clade of birth, and of the likeliest."""
        return mix_colours(self._theme.tube, self._theme.background, 0.4), mix_colours(
            self._theme.tube, self._theme.separator, 0.35
        )

    def _generate_exon_marks(self) -> Iterator[Mark]:
        exons, theme = self._exons, self._theme
        cells = self._cells.select_exons(exons.first_exons)
        colour_indices = np.array([self._get_colour_index(row) for row in self.rows])
        is_included = cells.states > 0
        first, last = is_included.argmax(axis=1), -1 - is_included[:, ::-1].argmax(axis=1)
        yield Rects(
            stack_columns(exons.centres[first], self._y - 0.35, exons.centres[last], self._y + 0.35), theme.constitutive
        )
        row, column = np.nonzero(is_included)
        spans = stack_columns(exons.edges[column], exons.edges[column + 1])
        yield from generate_cell_marks(cells.states[row, column], spans, self._y[row], colour_indices[row], theme)
        yield from generate_letter_marks(
            exons, cells, exons.first_exons, exons.centres, self._y, colour_indices, theme, self._cache.measure_text
        )

    def _generate_count_marks(self) -> Iterator[Mark]:
        if not self.other_counts.any():
            return
        top, labels = len(self.rows) * _ROW_HEIGHT + 4, []
        y = (top + self._bottom) / 2 + 1
        for x, count in zip(self._x.tolist(), self.other_counts.tolist(), strict=True):
            half_width = self._cache.measure_text(str(count), SMALL_FONT) / 2
            position = (x, y + half_width) if self._has_vertical_counts else (x - half_width, y)
            labels += [Label(*position, str(count))] if count else []
        yield Rects(stack_columns(0, top, self._right, top + 0.6), self._theme.separator)
        name = f"{self._other_label.removesuffix('s')} transcripts" if self.has_ages else self._other_label
        yield Texts([Label(0, y, name)], SMALL_FONT, self._theme.muted)
        yield Texts(labels, SMALL_FONT, self._theme.muted, self._has_vertical_counts)

    def _build_legend_sections(self) -> dict[str, list[LegendEntry]]:
        legend, theme, hue = self._legend, self._theme, self._theme.lineage_hues[0]

        def make_presence_entry(text: str, fraction: float, has_dot: bool = False) -> LegendEntry:
            def draw_symbol(x: float, y: float) -> Iterator[Mark]:
                yield from _generate_presence_marks(x + _CELL_RADIUS, y, fraction, hue, theme)
                if has_dot:
                    yield Symbols(stack_columns(x + _CELL_RADIUS, y), "dot", theme.choose_text_colour(hue), 1.4)

            return LegendEntry(2 * _CELL_RADIUS, draw_symbol, text)

        kinds = {kind for row in self.rows for kind in row.absence_kinds}
        presence = [make_presence_entry("annotated", 1), make_presence_entry("the one whose exons are shown", 1, True)]
        presence += [make_presence_entry("annotated in part of a clade of (n) genes", 0.5)] * bool(
            self.genes.sizes.max() > 1
        )
        presence += [
            legend.make_symbol_entry(text, shape, theme.muted if shape == "cross" else hue, CROSS_RADIUS)
            for kind, (shape, text) in ABSENCE_SYMBOLS.items()
            if kind in kinds - {"absent"}
        ]
        absent_text = "probably lost or never there" if self._evidence.is_probabilistic else "not annotated"
        presence += [legend.make_symbol_entry(absent_text, "dot", theme.constitutive, _ABSENT_RADIUS)] * (
            "absent" in kinds
        )
        ages = [
            make_swatch_entry(
                self._shades[1],
                "likeliest clade of birth" if self._evidence.is_probabilistic else "clade of birth, at the latest",
            )
        ]
        if any(row.age.oldest != row.age.likeliest for row in self.rows):
            ages.append(make_swatch_entry(self._shades[0], "oldest in the 90% range"))
        if any(self._cache.result.has_forced_link(int(self._lanes.trees[row.tree_index])) for row in self.rows):
            ages.append(make_presence_entry("unshaded: joined only by the link rule", 1))
        exons = [legend.make_cell_entry("differs between rows" if len(self.rows) > 1 else "included", Cell.INCLUDED)]
        exons += [legend.make_cell_entry("in every row", Cell.CONSTITUTIVE)] * bool(
            (self._cells.states == Cell.CONSTITUTIVE).any()
        )
        exons += [legend.make_text_entry("a…c", "a run of exons")] * bool(self._exons.folded.any())
        exons += [legend.make_cell_entry("variant", Cell.INCLUDED, letter="V")] * bool(
            self._exons.has_variant_letters.any()
        )
        genes = [
            legend.make_symbol_entry("duplication", "square", theme.foreground, SQUARE_RADIUS),
            legend.make_text_entry("[a] [b]", "its copies: paralogs"),
        ] * any(self._cache.family.tree.duplications)
        return {"Transcripts": presence, "Age": ages, "Exons": exons, "Genes": genes}


def _generate_presence_marks(x: float, y: float, fraction: float, colour: str, theme: Theme) -> Iterator[Mark]:
    """Yield a square centred on `x`, `y`, filled from the bottom to `fraction` of its height."""
    box = Box(x, y, x, y).add_margin(_CELL_RADIUS)
    yield Rects(stack_columns(*box), colour, 1.5)
    if fraction < 1:
        inner = box.add_margin(-0.8)
        yield Rects(stack_columns(*inner[:3], inner.bottom - max(fraction, 0.12) * inner.height), theme.background)
