"""Text and tables of a sweep, shared by the terminal, the window and files."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from splicewood.family import Family
from splicewood.io import table_files
from splicewood.io.atomic import StrPath
from splicewood.io.limits import check_limit
from splicewood.parsimony.schema import encode_cost, encode_count
from splicewood.parsimony.sweeps.grid import EVENTS, Grid
from splicewood.parsimony.sweeps.result import Cell, Group, Span, Sweep
from splicewood.text import format_count

MAX_LAYERS_DRAWN = 10
NO_FOREST, NOT_SOLVED = "\N{MULTIPLICATION SIGN}", "\N{MIDDLE DOT}"


class Measure(NamedTuple):
    """What one heat map shows of a cell with a forest: a value for its colour, if known, and a short label."""

    title: str
    value: Callable[[Cell], float | None]
    label: Callable[[Cell], str]

    def format_cell(self, cell: Cell) -> str:
        """Return the label of `cell`, or a symbol if it has no forest."""
        return self.label(cell) if cell.listed else NO_FOREST if cell.status == "no forest" else NOT_SOLVED


def _make_span_measure(title: str, get_span: Callable[[Cell], Span | None]) -> Measure:
    def format_label(cell: Cell) -> str:
        return format_span(get_span(cell)) + "?" * (cell.status == "not proven")

    return Measure(title, lambda cell: sum(get_span(cell) or ()) / 2, format_label)


def _compute_log_tie_count(cell: Cell) -> float | None:
    return math.log10(cell.forest_count or cell.listed) if cell.status == "optimal" else None


def _format_tie_count(cell: Cell) -> str:
    if cell.status != "optimal":
        return "?"
    count = cell.forest_count or cell.listed
    abbreviation = f"{count // 1000}k" if count < 10**6 else f"{Decimal(count):.0e}".replace("+", "")
    return (str(count) if count < 1000 else abbreviation) + "+" * (cell.forest_count is None)


MEASURES = (
    _make_span_measure("Trees", lambda cell: cell.trees),
    _make_span_measure("Ancestral transcripts", lambda cell: cell.ancestral),
    Measure("Optimal forests", _compute_log_tie_count, _format_tie_count),
)


def format_span(span: Span | None) -> str:
    """Return `4`, or `4-6` if the tied forests differ."""
    return "-".join(map(str, dict.fromkeys(span or ())))


def arrange_maps(sweep: Sweep) -> list[list[list[int]]]:
    """Return indices into the cells, by map, row and column, in the order of `Grid.layout`."""
    grid = sweep.grid
    strides = dict(zip(EVENTS, (len(grid.death) * len(grid.change), len(grid.change), 1), strict=True))
    column_offsets, row_offsets, layer_offsets = (
        [step * strides[event] for step in range(len(grid.get_axis(event)))] for event in grid.layout
    )
    return [[[layer + row + column for column in column_offsets] for row in row_offsets] for layer in layer_offsets]


def format_map_title(sweep: Sweep, measure: Measure, layer: int) -> str:
    """Return the title of the map of `measure` in `layer`, with the cost that is fixed there."""
    event = sweep.grid.layout[2]
    return f"{measure.title} ({event} {sweep.grid.get_axis(event)[layer]:.15g})"


def check_drawable(grid: Grid) -> None:
    """Raise `InputError` if `grid` has more than `MAX_LAYERS_DRAWN` layers, each of which takes a row of maps."""
    event = grid.layout[2]
    check_limit(len(grid.get_axis(event)), MAX_LAYERS_DRAWN, f"costs of a {event} in one figure", None)


def describe_cell(cell: Cell) -> list[str]:
    """Return a few lines that describe `cell`."""
    lines = [", ".join(f"{event} {cost:.15g}" for event, cost in zip(EVENTS, cell.costs, strict=True)).capitalize()]
    if not cell.listed:
        return [*lines, cell.status.capitalize()]
    proof = "optimal" if cell.status == "optimal" else f"not proven; at least {cell.lower_bound:.15g}"
    lines += [
        f"Cost {cell.cost:.15g} ({proof})",
        *(f"{measure.title}: {measure.format_cell(cell)}" for measure in MEASURES),
    ]
    lines += ["Has a link that only the link rule forces"] * bool(cell.forced_links)
    return lines if cell.complete else [*lines, f"From {format_count(cell.listed, 'listed forest')}"]


def format_members(family: Family, group: Group) -> list[str]:
    """Return the gene and name of each transcript of `group`, joined by a no-break space."""
    transcripts = map(family.transcripts.__getitem__, group.leaves)
    return [f"{family.tree.names[transcript.gene]}\xa0{transcript.name}" for transcript in transcripts]


def format_forced_note(sweep: Sweep, group: Group) -> str:
    """Return the prefix for a group that a forced link joins in some cells, or an empty string."""
    cell_count = len(sweep.get_forced_cells(group))
    return f"(forced link in {format_count(cell_count, 'cell')}) " if cell_count else ""


def format_cell_statuses(sweep: Sweep) -> str:
    """Return the number of cells with each status, as text."""
    statuses = Counter(cell.status for cell in sweep.cells)
    labels = {
        "optimal": "proven optimal",
        "not proven": "not proven optimal (?)",
        "no forest": f"without a forest ({NO_FOREST})",
        "not solved": f"not solved ({NOT_SOLVED})",
    }
    parts = [
        f"{'all' if count == len(sweep.cells) else f'{count:,}'} {labels[status]}"
        for status, count in statuses.most_common()
    ]
    stop_note = {None: "", "cancelled": "; interrupted"}.get(sweep.stopped, f"; stopped at the {sweep.stopped}")
    return f"{format_count(len(sweep.cells), 'cell')}: {', '.join(parts)}{stop_note}"


def iterate_caveats(sweep: Sweep) -> Iterator[str]:
    """Yield the caveats that apply to the maps and groups of `sweep`."""
    if sampled_count := sum(cell.status == "optimal" and not cell.complete for cell in sweep.cells):
        basis = "a sample of the optimal forests" if sweep.settings.model == "basic" else "one forest; others may tie"
        yield f"in {format_count(sampled_count, 'cell')}, the counts and the groups rest on {basis}"
    if forced_count := sum(bool(cell.forced_links) for cell in sweep.cells):
        yield f"in {format_count(forced_count, 'cell')}, the link rule forces a link: weak evidence of orthology"
    if unchecked_count := sum(cell.listed > 0 and cell.forced_links is None for cell in sweep.cells):
        yield f"in {format_count(unchecked_count, 'cell')}, it was not established which links the link rule forces"


def write_cells(sweep: Sweep, path: StrPath) -> None:
    """Write one row for each cell: as CSV or xlsx by the suffix of `path`, and otherwise as TSV."""

    def make_row(cell: Cell) -> Sequence[table_files.Cell]:
        count = encode_count(cell.forest_count)
        values = cell.status, cell.cost, cell.lower_bound, None if count is None else str(count), cell.listed
        spans = *(cell.trees or (None, None)), *(cell.ancestral or (None, None))
        return (
            *map(encode_cost, cell.costs),
            *values,
            *spans,
            None if cell.forced_links is None else bool(cell.forced_links),
        )

    header = [*EVENTS, "status", "cost", "lower_bound", "forest_count", "listed"]
    header += [f"{end}_{quantity}" for quantity in ("trees", "ancestral") for end in Span._fields] + ["forced_link"]
    table_files.write_table(path, header, map(make_row, sweep.cells), sweep.family.paths)


def write_groups(sweep: Sweep, path: StrPath) -> None:
    """Write one row for each transcript of each group, in the formats of `write_cells`."""
    family, total = sweep.family, sweep.cells_with_forests
    is_checked = any(cell.forced_links is not None for cell in sweep.cells)
    forced_counts = [len(sweep.get_forced_cells(group)) if is_checked else None for group in sweep.groups]
    rows = (
        (
            group_number,
            len(group.leaves),
            len(group.holds_in),
            len(group.holds_in) / total,
            family.tree.names[transcript.gene],
            name,
            count,
        )
        for group_number, (group, count) in enumerate(zip(sweep.groups, forced_counts, strict=True), 1)
        for transcript in map(family.transcripts.__getitem__, group.leaves)
        for name in transcript.names
    )
    table_files.write_table(
        path, ["group", "size", "cells", "share", "gene", "transcript", "forced_cells"], rows, family.paths
    )
