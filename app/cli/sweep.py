"""`splicewood sweep`: one family under a grid of costs."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from splicewood.app.cli import EXIT_INTERRUPTED, EXIT_SUCCESS
from splicewood.app.cli.figure_options import add_width_option
from splicewood.app.cli.input_options import add_column_options, add_tree_options
from splicewood.app.cli.model import (
    COST_HELP,
    add_family_arguments,
    add_max_solutions_option,
    add_model_options,
    add_time_limit_option,
    load_family,
    parse_settings,
)
from splicewood.app.cli.outputs import (
    STDOUT,
    add_quiet_option,
    check_outputs,
    emit_json,
    parse_output_path,
    raise_failures,
    write_outputs,
)
from splicewood.app.cli.terminal import LABEL_WIDTH, format_paragraphs, run_with_progress, wrap_paragraph
from splicewood.errors import InputError, NoForestError
from splicewood.parsimony.settings import Settings
from splicewood.parsimony.sweeps.grid import EVENTS, Grid, format_axis, parse_axis
from splicewood.text import format_count, format_items
lazy from splicewood.analyses import sweep
lazy from splicewood.app.cli.summary import describe_family
lazy from splicewood.app.figure.export import check_figure_path
lazy from splicewood.app.figure.heat_maps import export_heat_maps
lazy from splicewood.app.figure.startup import ensure_application
lazy from splicewood.parsimony.sweeps import tables
lazy from splicewood.parsimony.sweeps.document import sweep_to_dict
lazy from splicewood.parsimony.sweeps.result import Sweep
lazy from splicewood.parsimony.sweeps.tables import (
    MEASURES,
    arrange_maps,
    check_drawable,
    format_forced_note,
    format_map_title,
    format_members,
)

_MAX_PRINTED_GROUPS, _MAX_PRINTED_CELLS = 10, 600


def configure_parser(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `sweep` to `parser`."""
    add_family_arguments(parser)
    group = parser.add_argument_group(
        "the grid",
        "Each axis is a list (1,2,5) or a range (1:10, or 0:2:0.5 with its step). If you vary any cost, those that you "
        "do not name keep the defaults of infer.",
    )
    for event in EVENTS:
        text = f"{COST_HELP[event]} (default: {format_axis(Grid().get_axis(event))})"
        group.add_argument(f"--{event}", dest=f"{event}_axis", type=_parse_axis_argument, metavar="COSTS", help=text)
    add_model_options(parser, with_costs=False)
    group = parser.add_argument_group("limits")
    add_max_solutions_option(group)
    add_time_limit_option(group, "the whole grid")
    group = parser.add_argument_group("outputs")
    group.add_argument("--json", metavar="FILE", help="the whole sweep, which the window opens; - for standard output")
    group.add_argument("--figure", type=parse_output_path, metavar="FILE", help="the heat maps, as .svg, .pdf or .png")
    add_width_option(group)
    group.add_argument(
        "--cells", type=parse_output_path, metavar="FILE", help="a row for each cell, as .tsv, .csv or .xlsx"
    )
    group.add_argument(
        "--groups", type=parse_output_path, metavar="FILE", help="each ortholog group's cell count, in the same formats"
    )
    add_quiet_option(group)
    add_tree_options(parser)
    add_column_options(parser)
    parser.set_defaults(run=run_command)


def run_command(args: argparse.Namespace) -> int:
    """Run the sweep, write the outputs, and return the exit status."""
    settings, grid = parse_settings(args, max_solutions=args.max_solutions), _parse_grid(args)
    family = load_family(args, settings)
    check_outputs([args.json, args.figure, args.cells, args.groups], family.paths)
    if args.figure:
        check_figure_path(args.figure)
    elif args.width_mm:
        raise InputError("--width requires --figure FILE")
        check_drawable(grid)

    result, is_interrupted = run_with_progress(lambda job: sweep(family, grid, settings, job=job), args.quiet)

    def write_json(path: str) -> None:
        emit_json(sweep_to_dict(result), path, family.paths)

    writers: list[tuple[str | None, Callable[[str], None]]] = [
        (args.json if args.json != STDOUT else None, write_json),
        (args.cells, lambda path: tables.write_cells(result, path)),
        (args.groups, lambda path: tables.write_groups(result, path)),
        (args.figure, lambda path: _write_figure(result, path, args.width_mm)),
    ]
    written_paths, failures = write_outputs(writers)
    if args.json == STDOUT:
        write_json(STDOUT)
    elif not args.quiet:
        print("\n\n".join(_format_summary(result, written_paths)))
    raise_failures(failures)
    if all(cell.status == "no forest" for cell in result.cells):
        raise NoForestError("no forest exists without an exon change. Give changes a finite cost")
    return EXIT_INTERRUPTED if is_interrupted else EXIT_SUCCESS


def _parse_axis_argument(text: str) -> list[float]:
    try:
        return parse_axis(text)
    except InputError as error:
        raise argparse.ArgumentTypeError(error.reason) from None


def _parse_grid(args: argparse.Namespace) -> Grid:
    explicit_axes = {event: axis for event in EVENTS if (axis := getattr(args, f"{event}_axis")) is not None}
    has_varied_axis = any(len(axis) > 1 for axis in explicit_axes.values())
    return Grid(
        *(
            explicit_axes.get(event, [getattr(Settings(), event)] if has_varied_axis else Grid().get_axis(event))
            for event in EVENTS
        )
    )


def _write_figure(result: Sweep, path: str, width_mm: float | None) -> None:
    ensure_application("offscreen")
    export_heat_maps(result, Path(path), width_mm)


def _format_summary(result: Sweep, written_paths: Sequence[str]) -> Iterator[str]:
    grid = "; ".join(f"{event} {format_axis(result.grid.get_axis(event))}" for event in EVENTS)
    solve_summary = f"{format_count(result.solves, 'solve')} in {max(result.seconds, 0.01):,.2f} s"
    yield format_paragraphs(
        [
            *describe_family(result.family),
            ("Grid", grid),
            ("Result", f"{tables.format_cell_statuses(result)}; {solve_summary}"),
        ]
    )
    if len(result.cells) <= _MAX_PRINTED_CELLS:
        yield from _format_maps(result)
    if result.groups:
        yield "\n".join(_format_groups(result))
    footer = [("Caution", caution) for caution in tables.iterate_caveats(result)]
    if len(result.cells) > _MAX_PRINTED_CELLS:
        footer.append(("Cells", "too many to print; --cells FILE lists them"))
    if footer := footer + [("Written", ", ".join(written_paths))] * bool(written_paths):
        yield format_paragraphs(footer)


def _format_maps(result: Sweep) -> Iterator[str]:
    column_event, row_event, _ = result.grid.layout
    for layer, rows in enumerate(arrange_maps(result)):
        for measure in MEASURES:
            table = [
                [f"{row_event} \\ {column_event}", *(f"{cost:.15g}" for cost in result.grid.get_axis(column_event))]
            ]
            for cost, row in zip(result.grid.get_axis(row_event), rows, strict=True):
                table.append([f"{cost:.15g}", *(measure.format_cell(result.cells[cell]) for cell in row)])
            widths = [max(map(len, column)) for column in zip(*table, strict=True)]
            lines = ("  ".join(map(str.rjust, line, widths, strict=True)) for line in table)
            yield "\n".join([format_map_title(result, measure, layer), *lines])


def _format_groups(result: Sweep) -> Iterator[str]:
    feasible_cell_count = result.cells_with_forests
    stable_group_count = sum(len(group.holds_in) == feasible_cell_count for group in result.groups)
    yield (
        "Ortholog groups, and the cells in which each holds "
        f"({stable_group_count:,} of {len(result.groups):,} hold in all)"
    )
    for group in result.groups[:_MAX_PRINTED_GROUPS]:
        text = format_forced_note(result, group) + format_items(format_members(result.family, group))
        yield wrap_paragraph(f"{f'{len(group.holds_in)}/{feasible_cell_count}':{LABEL_WIDTH - 1}} ", text)
    if len(result.groups) > _MAX_PRINTED_GROUPS:
        yield f"and {len(result.groups) - _MAX_PRINTED_GROUPS:,} more; --groups FILE lists them all"
