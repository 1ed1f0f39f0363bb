"""The shared tree of a batch, with bars on each branch for its events or their rates."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from splicewood.array_types import Floats
from splicewood.layout.labels import format_species_name
from splicewood.layout.marks import (
    TITLE_FONT,
    Box,
    Elbows,
    Font,
    Label,
    Mark,
    Rects,
    TextMeasurer,
    Texts,
    stack_columns,
)
from splicewood.layout.rich_text import generate_rich_text_marks
from splicewood.layout.theme import Theme
from splicewood.text import format_count
from splicewood.tree import GeneTree

EVENTS = ("births", "deaths", "exon changes")
_NAME_FONT, _NUMBER_FONT, _NOTE_FONT = Font(12, True), Font(10), Font(11)
_MARGIN, _HEADER_HEIGHT, _ROW_HEIGHT, _LINE_HEIGHT, _BAR_WIDTH, _GAP = 16.0, 92.0, 50.0, 11.5, 30.0, 4.0


class BranchTotals(Protocol):
    """The event counts of one branch, as a batch reports them."""

    @property
    def families(self) -> int: ...
    @property
    def births(self) -> int: ...
    @property
    def deaths(self) -> int: ...
    @property
    def changes(self) -> int: ...
    @property
    def births_at_family_root(self) -> int: ...
    @property
    def mean_births(self) -> float: ...
    @property
    def mean_deaths(self) -> float: ...
    @property
    def mean_changes(self) -> float: ...


class BranchRates(Protocol):
    """The expected events of one branch, as a run of the probabilistic model reports them."""

    @property
    def families(self) -> int: ...
    @property
    def annotated_births(self) -> float: ...
    @property
    def births(self) -> float: ...
    @property
    def birth_rate(self) -> float | None: ...
    @property
    def lineages(self) -> float: ...
    @property
    def losses(self) -> float: ...
    @property
    def loss_rate(self) -> float | None: ...
    @property
    def depth(self) -> float | None: ...


class Series(NamedTuple):
    """One bar for each node."""

    legend: str
    fractions: Floats  # of the full bar width
    labels: list[str]


class BarsPage:
    """A cladogram of the shared tree, with up to three bars on each branch."""

    title: str

    def __init__(
        self, tree: GeneTree, series: Sequence[Series], notes: Sequence[str], measure_text: TextMeasurer, theme: Theme
    ):
        self.background, self._theme, self._measure_text = theme.background, theme, measure_text
        self._tree, self._series, self._notes = tree, series, notes
        self._names = [format_species_name(name) for name in tree.names]
        self._bar_offsets = (len(series) - 0.3 - np.arange(len(series))) * _LINE_HEIGHT
        label_width = max(measure_text(label, _NUMBER_FONT) for bars in series for label in bars.labels)
        self._branch_width = _BAR_WIDTH + 3 * _GAP + label_width
        depths = [0] * len(tree)
        for node in reversed(range(tree.root)):
            depths[node] = depths[tree.parents[node]] + 1
        self._left = _MARGIN + _GAP + self._branch_width * (np.array(depths) - 1.0)  # the start x of each branch
        self._leaf_x = float(self._left.max()) + self._branch_width
        self._y = np.zeros(len(tree))
        self._y[list(tree.leaves)] = _HEADER_HEIGHT + _ROW_HEIGHT * (np.arange(len(tree.leaves)) + 0.95)
        for node, children in enumerate(tree.children):
            if children:
                self._y[node] = (self._y[children[0]] + self._y[children[-1]]) / 2
        self.description = " ".join(self._notes)
        name_width = max(self._names[leaf].measure_width(_NAME_FONT, measure_text) for leaf in tree.leaves)
        right = max(
            self._leaf_x + 2 * _GAP + name_width, *(_MARGIN + measure_text(note, _NOTE_FONT) for note in self._notes)
        )
        self.box = Box(0, 0, right + _MARGIN, float(self._y.max()) + 2 * _MARGIN)

    def find_branch(self, x: float, y: float) -> int | None:
        """Return the node whose branch, bars or name contain the point `x`, `y`, if any."""
        right = self._left + self._branch_width
        right[list(self._tree.leaves)] = self.box.right
        is_hit = (self._left <= x) & (x < right) & (self._y - 3 * _LINE_HEIGHT - _GAP <= y) & (y <= self._y + 2 * _GAP)
        return int(is_hit.argmax()) if is_hit.any() else None

    def find_bar(self, x: float, y: float) -> tuple[int, int] | None:
        """Return the node and the series index of the bar at `x`, `y`, or of the nearest bar of its branch."""
        if (node := self.find_branch(x, y)) is None or node == self._tree.root:
            return None
        return node, int(np.abs(self._y[node] - self._bar_offsets - y).argmin())

    def describe_branch(self, node: int) -> list[str]:
        """Return the tooltip lines for the branch of `node`."""
        raise NotImplementedError

    def generate_marks(self, scale: float = math.inf) -> Iterator[Mark]:
        """Yield all marks of the page, at any `scale`."""
        theme, tree, left, y = self._theme, self._tree, self._left[:-1], self._y[:-1]
        yield Rects(stack_columns(*self.box.add_margin(1)), theme.background)
        yield from self._generate_heading_marks()
        right = left + self._branch_width
        right[list(tree.leaves[: tree.root])] = self._leaf_x
        yield Elbows(stack_columns(left, self._y[list(tree.parents[:-1])], right, y), theme.singleton, 1.6, radius=3)
        names = [(self._leaf_x + 2 * _GAP, self._y[leaf], self._names[leaf]) for leaf in tree.leaves]
        yield from generate_rich_text_marks(names, _NAME_FONT, theme.foreground, self._measure_text)
        for bars, offset, bar_colour in zip(self._series, self._bar_offsets, self._colours, strict=False):
            centre_y, start, fractions = y - offset, left + _GAP, bars.fractions[:-1]
            end = start + 1 + (_BAR_WIDTH - 1) * fractions
            yield Rects(stack_columns(start, centre_y - 4, end, centre_y + 4), bar_colour)
            for colour, mask in (theme.foreground, fractions > 0), (theme.singleton, fractions == 0):
                labels = [
                    Label(end[index] + 3, centre_y[index], bars.labels[index])
                    for index in np.flatnonzero(mask).tolist()
                ]
                yield Texts(labels, _NUMBER_FONT, colour)

    @property
    def _colours(self) -> tuple[str, ...]:
        return self._theme.hues[2], self._theme.hues[1], self._theme.hues[0]

    def _generate_heading_marks(self) -> Iterator[Mark]:
        theme, x = self._theme, _MARGIN
        yield Texts([Label(x, _MARGIN + 8, self.title)], TITLE_FONT, theme.foreground)
        yield Texts(
            [Label(x, _MARGIN + 28 + 15 * index, note) for index, note in enumerate(self._notes)],
            _NOTE_FONT,
            theme.muted,
        )
        for (text, _, _), colour in zip(self._series, self._colours, strict=False):
            yield Rects(stack_columns(x, _HEADER_HEIGHT - 15, x + 14, _HEADER_HEIGHT - 7), colour)
            yield Texts([Label(x + 19, _HEADER_HEIGHT - 11, text)], _NOTE_FONT, theme.foreground)
            x += 37 + self._measure_text(text, _NOTE_FONT)


class TotalsPage(BarsPage):
    """The event counts of a parsimony batch, on a common scale."""

    title = "Events on the shared tree"

    def __init__(self, tree: GeneTree, branches: Sequence[BranchTotals], measure_text: TextMeasurer, theme: Theme):
        self._branches = branches
        self._counts = np.array([(row.births - row.births_at_family_root, row.deaths, row.changes) for row in branches])
        max_count = max(1, self._counts.max())
        series = [
            Series(format_count(int(counts.sum()), event[:-1]), counts / max_count, [f"{count:,}" for count in counts])
            for event, counts in zip(EVENTS, self._counts.T, strict=True)
        ]
        root_birth_count = sum(branch.births_at_family_root for branch in branches)
        notes = (
            "Summed over the families, each by its first forest. Raw counts follow annotation depth.",
            f"Not drawn: branch lengths, and {format_count(root_birth_count, 'transcript')} at the root of a family.",
        )
        super().__init__(tree, series, notes, measure_text, theme)

    def describe_branch(self, node: int) -> list[str]:
        """Return the tooltip lines for the branch of `node`: its name and event totals."""
        row = self._branches[node]
        means = row.mean_births - row.births_at_family_root, row.mean_deaths, row.mean_changes
        lines = [self._names[node].text, f"In {format_count(row.families, 'family', 'families')}"]
        for event, count, mean in zip(EVENTS, self._counts[node].tolist(), means, strict=True):
            # The mean birth count cannot be split into births at a family root and other births.
            has_mean = event != "births" or not row.births_at_family_root
            lines.append(
                format_count(count, event[:-1]) + f" ({mean:,.1f} on average over the listed forests)" * has_mean
            )
        root_births_text = (
            f"{format_count(row.births_at_family_root, 'transcript')} at the root of a family: born here or earlier"
        )
        return (
            [*lines[:2], root_births_text]
            if node == self._tree.root
            else lines + [root_births_text] * bool(row.births_at_family_root)
        )


class RatesPage(BarsPage):
    """The birth and loss rates of a run of the probabilistic model, each on its own scale."""

    title = "Rates on the shared tree"

    def __init__(self, tree: GeneTree, branches: Sequence[BranchRates], measure_text: TextMeasurer, theme: Theme):
        self._branches = branches
        if tree.has_lengths:
            rates = [(row.birth_rate, row.loss_rate) for row in branches]
        else:
            rates = [
                (
                    row.births / row.families if row.families else None,
                    row.losses / row.lineages if row.lineages else None,
                )
                for row in branches
            ]
        series = []
        for legend, column in zip(("births per family", "losses per lineage"), zip(*rates, strict=True), strict=True):
            values = np.array([rate or 0.0 for rate in column])
            labels = ["n/a" if rate is None else f"{float(f'{rate:.2g}'):g}" for rate in column]
            series.append(Series(legend, values / (values.max() or 1), labels))
        notes = (
            f"Expected events per {'unit of branch length' if tree.has_lengths else 'branch'}, allowing for "
            "annotation depth.",
            "Each colour has its own scale. Branches are not to scale.",
        )
        super().__init__(tree, series, notes, measure_text, theme)

    def describe_branch(self, node: int) -> list[str]:
        """Return the tooltip lines for the branch of `node`: its name, expected events and annotation depth."""
        row = self._branches[node]
        lines = [
            self._names[node].text,
            f"In {format_count(row.families, 'family', 'families')}",
            f"{row.births:,.1f} expected births, {row.annotated_births:,.1f} of them annotated",
            f"{row.losses:,.1f} expected losses of {row.lineages:,.1f} lineages",
        ]
        return lines if row.depth is None else [*lines, f"Mean annotation depth {row.depth:.0%}"]
