"""The legend of a figure, with an entry for each symbol that it uses."""

from collections.abc import Iterable, Iterator

import numpy as np

from splicewood.forests.forest_set import ExonChange
from splicewood.layout.captions import DELTA, MINUS
from splicewood.layout.cells import Cell
from splicewood.layout.columns import FOLDED_COLUMN_WIDTH, MAX_BASES, MIN_BASES
from splicewood.layout.figure import Figure
from splicewood.layout.legend_box import LegendBox, LegendEntry, make_swatch_entry
from splicewood.layout.marks import (
    Viewport,
    format_display_name,
)
from splicewood.layout.posterior_marks import get_posterior_colours
from splicewood.layout.theme import SINGLETON_INDEX, Theme
from splicewood.layout.tree_marks import (
    ABSENCE_SYMBOLS,
    CROSS_RADIUS,
    DOT_RADIUS,
    HIGH_PROBABILITY,
    LOW_SUPPORT,
    SQUARE_RADIUS,
    STAR_RADIUS,
    THIN_LINE_WIDTH,
    TRIANGLE_RADIUS,
    build_death_lines,
    get_status_colours,
)


class Legend(LegendBox):
    """The legend of the symbols that `figure` uses. A `brief` legend, for the screen, is the same for all solutions."""

    def __init__(
        self, figure: Figure, theme: Theme, width: float, brief: bool = False, extra_entries: Iterable[LegendEntry] = ()
    ):
        super().__init__(figure.cache, figure.customise_theme(theme))
        self._figure, self._brief = figure, brief
        sections = {
            "Lineages": self._generate_name_entries(),
            "Transcripts": self._generate_lineage_entries(),
            "Probability": self._generate_probability_entries(),
            "Exons": self._generate_exon_entries(),
            "Genes": self._generate_gene_entries(),
            "Posterior": self._generate_posterior_entries(),
            "Variants": self._generate_variant_entries(),
            "Highlight": extra_entries,
        }
        self.arrange_sections(sections, width)

    def _generate_name_entries(self) -> Iterator[LegendEntry]:
        lanes = self._figure.lanes
        for tree_index, name in () if self._brief else sorted(lanes.lineage_names.items()):
            if lanes.is_tree_shown[tree_index]:
                colour = self._theme.palette[lanes.colour_index[lanes.born][tree_index]]
                yield self.make_badge_entry(format_display_name(name), colour, str(tree_index + 1))

    def _generate_lineage_entries(self) -> Iterator[LegendEntry]:
        figure, theme, hue = self._figure, self._theme, self._theme.lineage_hues[0]
        lanes, visible = figure.lanes, figure.routes.visible
        yield self.make_badge_entry("lineage of orthologs" + " and paralogs" * figure.cache.family.has_paralogs, hue)
        if self._brief or (lanes.colour_index[visible] == SINGLETON_INDEX).any():
            yield self.make_line_entry("lone transcript", theme.singleton)
        yield self.make_symbol_entry("ancestor", "dot", hue, DOT_RADIUS)
        if not figure.cache.result.evidence.has_sources:
            yield self.make_symbol_entry("birth, at the latest", "star", hue, STAR_RADIUS)
        else:
            text = "transcript of the root gene" if lanes.shown.all() else "birth, or transcript of the root gene"
            yield self.make_symbol_entry(text, "star", hue, STAR_RADIUS)
            if len(figure.routes.linked_lanes):
                yield self.make_link_entry("birth, linked to its source")
        evidence = figure.cache.result.evidence
        if self._brief:
            kinds = {"lost", "unannotated"} if evidence.is_probabilistic else {"missing"}
        else:
            kinds = set(build_death_lines(figure, Viewport(figure.box))[2])
        for kind, (shape, text) in ABSENCE_SYMBOLS.items():
            if kind in kinds:
                yield self.make_symbol_entry(text, shape, hue, CROSS_RADIUS)
        changes = [] if self._brief else self._list_changes()
        is_counted = [len(branch_changes) > figure.density.max_named_changes for branch_changes in changes]
        certainties = [
            change.certain
            for items, counted in zip(changes, is_counted, strict=True)
            if not counted
            for change in items
        ]
        if self._brief or any(is_counted):
            yield self.make_text_entry(f"{DELTA}3", "three exon changes")
        if self._brief or certainties:
            yield self.make_text_entry(f"+e {MINUS}e", "exon e added, dropped")
        if (self._brief or certainties) and any(len(names) > 1 for names in figure.cache.family.variants):
            yield self.make_text_entry("e→v", "switch of variant")
        if self._brief or not all(certainties):
            yield self.make_text_entry("?", "may lie elsewhere")
        if figure.cache.result.evidence.forced_links if self._brief else lanes.forced[visible].any():
            yield self.make_line_entry("link forced by the link rule: dates nothing", hue, dashed=True)
        if figure.consensus and evidence.shows_support and not evidence.is_probabilistic:
            yield self.make_text_entry("80%", figure.cache.result.evidence.support_label)
            yield self.make_line_entry("below 50%", hue, THIN_LINE_WIDTH)
        if any(len(transcript.names) > 1 for transcript in figure.cache.family.transcripts):
            yield self.make_text_entry("(+1)", "identical transcripts")
        if figure.cache.family.major_isoforms:
            yield self.make_text_entry("· 60%", "of its gene's expression")

    def _generate_probability_entries(self) -> Iterator[LegendEntry]:
        figure, hue = self._figure, self._theme.lineage_hues[0]
        if not figure.cache.result.evidence.is_probabilistic:
            return
        threshold = figure.density.max_labelled_probability + 0.004  # the first percentage without a label
        has_labels = figure.density.max_labelled_probability > 0
        if has_labels:
            yield self.make_text_entry("80%", f"of a shared lineage, if below {threshold:.0%}")
        yield self.make_line_entry(f"below {HIGH_PROBABILITY:.0%}", hue, THIN_LINE_WIDTH)
        yield self.make_line_entry(f"below {LOW_SUPPORT:.0%}", hue, THIN_LINE_WIDTH, dashed=True)
        if has_labels and (self._brief or (figure.lanes.colour_index[figure.routes.visible] == SINGLETON_INDEX).any()):
            yield self.make_symbol_entry("of being alone, if lone", "star", self._theme.singleton, STAR_RADIUS)

    def _list_changes(self) -> list[tuple[ExonChange, ...]]:
        cache, branches = self._figure.cache, self._figure.lanes.branch[self._figure.routes.visible]
        return [
            branch.changes
            for branch in cache.result.branches.decode_many(branches[cache.has_changes[branches]].tolist())
        ]

    def _generate_exon_entries(self) -> Iterator[LegendEntry]:
        figure = self._figure
        yield self.make_cell_entry("constitutive", Cell.CONSTITUTIVE)
        yield self.make_cell_entry("included", Cell.INCLUDED)
        yield self.make_cell_entry("skipped", Cell.SKIPPED)
        yield self.make_cell_entry("absent from the gene", Cell.ABSENT)
        if figure.columns.has_variant_letters.any():
            yield self.make_cell_entry("variant", Cell.INCLUDED, letter="V")
        if figure.tubes.collapsed.any():
            yield self.make_cell_entry("undetermined", Cell.UNDETERMINED, letter="?")
        if figure.columns.by_length:
            text = f"100 bases, to scale from {MIN_BASES} to {MAX_BASES}"
            yield self.make_cell_entry(text, Cell.CONSTITUTIVE, 100 * figure.columns.width_per_base)
        elif figure.columns.folded.any():
            yield self.make_cell_entry("a run of exons that go together", Cell.CONSTITUTIVE, FOLDED_COLUMN_WIDTH)

    def _generate_gene_entries(self) -> Iterator[LegendEntry]:
        figure, theme = self._figure, self._theme
        events = figure.cache.gene_events.values() if figure.tubes.shows_events else ()
        if any(gained for gained, _ in events):
            yield self.make_symbol_entry("exon gained by the gene", "up", theme.muted, TRIANGLE_RADIUS)
        if any(lost for _, lost in events):
            yield self.make_symbol_entry("exon lost by the gene", "down", theme.muted, TRIANGLE_RADIUS)
        if any(figure.cache.family.tree.duplications):
            yield self.make_symbol_entry("duplication", "square", theme.foreground, SQUARE_RADIUS)
            yield self.make_text_entry("[a] [b]", "its copies: paralogs")

    def _generate_posterior_entries(self) -> Iterator[LegendEntry]:
        for status, colour in get_posterior_colours(self._theme).items() if self._figure.posterior_rows.genes else ():
            yield make_swatch_entry(colour, status.name.lower())

    def _generate_variant_entries(self) -> Iterator[LegendEntry]:
        family, columns, labels = self._figure.cache.family, self._figure.columns, self._figure.labels
        for exon in () if self._brief else np.flatnonzero(columns.has_variant_letters).tolist():
            for variant, letter in enumerate(columns.letters[exon]):
                if letter != family.variants[exon][variant]:
                    yield self.make_text_entry(letter, labels.format_exon(exon, variant))


def build_highlight_entries(theme: Theme, changed: bool, exon: bool) -> list[LegendEntry]:
    """Return the legend entries for the screen-only highlight colours."""
    swatches = [(theme.changed, "changed by the last step")] if changed else []
    if exon:
        swatches += [(colour, f"exon {status.name.lower()}") for status, colour in get_status_colours(theme).items()]
    return [make_swatch_entry(colour, text) for colour, text in swatches]
