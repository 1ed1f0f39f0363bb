"""`splicewood figure`: the figure of a saved project or result."""

import argparse

from splicewood.app.cli import EXIT_INTERRUPTED, EXIT_SUCCESS
from splicewood.app.cli.figure_options import (
    add_figure_options,
    parse_figure_options,
    parse_solution_selector,
    write_requested_figure,
)
from splicewood.app.cli.outputs import add_quiet_option, parse_output_path
from splicewood.errors import InputError
lazy from splicewood.analyses import run_model
lazy from splicewood.app.cli.terminal import run_with_progress
lazy from splicewood.app.figure.export import check_figure_path
lazy from splicewood.io.exclusions import apply_exclusions
lazy from splicewood.project.file import read_project
lazy from splicewood.project.forests import from_section


def configure_parser(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `figure` to `parser`."""
    parser.usage = "%(prog)s PROJECT --figure FILE [options]"
    parser.add_argument("path", metavar="PROJECT", help="a project of the window, or the JSON of infer or orthologs")
    parser.add_argument(
        "--figure",
        "-o",
        required=True,
        type=parse_output_path,
        metavar="FILE",
        help="the figure, as .svg, .pdf or .png",
    )
    parser.add_argument(
        "--solution",
        type=parse_solution_selector,
        metavar="N|all|consensus",
        help="the forest to draw (default: the saved one)",
    )
    parser.add_argument("--dpi", type=float, help="the resolution of a PNG (default: 300)")
    add_quiet_option(parser)
    add_figure_options(parser)
    parser.set_defaults(run=run_command, json=None)


def run_command(args: argparse.Namespace) -> int:
    """Draw the saved figure with the options in `args` applied, solving first if its result is missing or outdated."""
    sections = read_project(args.path, None).sections
    if "forests" not in sections:
        raise InputError("this file has no forest to draw", args.path)
    project = from_section(sections["forests"], args.path)
    check_figure_path(args.figure, [args.path, *project.family.paths])
    view, result, is_interrupted = project.view, project.result, False
    family = apply_exclusions(project.family, parse_figure_options(args, project.family, view.options).excluded)
    saved_index = view.solution
    if result is None or result.family != family or result.evidence.settings != project.settings:
        result, is_interrupted = run_with_progress(
            lambda job: run_model(family, project.settings, job, project.estimates), args.quiet
        )
        saved_index = 0
    solution = args.solution
    if solution is None:
        solution = "consensus" if view.consensus and result.evidence.has_support else saved_index
    write_requested_figure(args, project.family, result, args.figure, solution, view.options)
    return EXIT_INTERRUPTED if is_interrupted else EXIT_SUCCESS
