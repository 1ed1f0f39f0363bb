"""`splicewood infer`: from a gene tree and an exon table to every optimal forest."""

import argparse
import sys
from collections.abc import Callable, Sequence
from typing import Literal

from splicewood.app.cli import EXIT_INTERRUPTED, EXIT_SUCCESS
from splicewood.app.cli.figure_options import (
    add_figure_options,
    parse_solution_selector,
    select_family,
    write_requested_figure,
)
from splicewood.app.cli.input_options import add_column_options, add_tree_options
from splicewood.app.cli.model import (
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
    should_print_summary,
    write_outputs,
)
from splicewood.errors import InputError
from splicewood.family import Family
from splicewood.parsimony.settings import Settings
lazy from splicewood.analyses import PARSIMONY, ReusedEstimates
lazy from splicewood.app.cli.summary import format_summary
lazy from splicewood.app.cli.terminal import run_with_progress
lazy from splicewood.app.figure.export import check_figure_path
lazy from splicewood.dollo import read_rates
lazy from splicewood.forests.newick import write_trees
lazy from splicewood.forests.tables import write_events, write_orthologs
lazy from splicewood.jobs import Job
lazy from splicewood.layout.cache import find_consensus
lazy from splicewood.parsimony.document import result_to_dict
lazy from splicewood.parsimony.result import Result


def configure_parser(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `infer` to `parser`."""
    add_family_arguments(parser)

    group = add_model_options(parser)
    group.add_argument(
        "--method",
        choices=["exact", "topology"],
        default="exact",
        help="topology is the published search, far slower (default: exact)",
    )
    group.add_argument(
        "--dollo-rates", metavar="FILE", help="the JSON of 'splicewood dollo families' (default: fit this family)"
    )

    group = parser.add_argument_group("limits")
    add_max_solutions_option(group)
    add_time_limit_option(group)

    group = parser.add_argument_group("outputs")
    group.add_argument("--json", metavar="FILE", help="the whole result; - for standard output, without the summary")
    group.add_argument("--figure", type=parse_output_path, metavar="FILE", help="the figure, as .svg, .pdf or .png")
    group.add_argument(
        "--orthologs", type=parse_output_path, metavar="FILE", help="each transcript's tree, as .tsv, .csv or .xlsx"
    )
    group.add_argument(
        "--events", type=parse_output_path, metavar="FILE", help="births, deaths and changes, in the same formats"
    )
    group.add_argument("--newick", type=parse_output_path, metavar="FILE", help="the transcript trees, one per line")
    group.add_argument(
        "--nhx", type=parse_output_path, metavar="FILE", help="the trees, with exons, events and support"
    )
    group.add_argument(
        "--solution",
        type=parse_solution_selector,
        default=0,
        metavar="N|all|consensus",
        help="the rank of the forest to write (default: 1). A figure of all must be a PDF",
    )
    add_quiet_option(group)
    add_figure_options(parser)
    add_tree_options(parser)
    add_column_options(parser)
    parser.set_defaults(run=run_command)


def run_command(args: argparse.Namespace) -> int:
    """Validate the arguments, solve the family, write the outputs, and return the exit status."""
    ancestors: Literal["parsimony", "dollo"] = "dollo" if _is_dollo_requested(args) else "parsimony"
    settings = parse_settings(args, max_solutions=args.max_solutions, ancestors=ancestors, method=args.method)
    input_family = load_family(args, settings)
    _check_outputs(args, input_family)
    family = select_family(args, input_family)

    result, is_interrupted = run_with_progress(lambda job: _run_inference(args, family, settings, job), args.quiet)
    written_paths, failures = _write_outputs(args, input_family, result)
    if should_print_summary(args):
        solution_index = args.solution if args.solution in range(len(result.solutions)) else 0
        solution_index = find_consensus(result) if args.solution == "consensus" else solution_index
        print(format_summary(result, solution_index, written_paths))
    elif not args.quiet and not result.optimal:
        print(
            f"splicewood: stopped early ({result.evidence.format_stop_reason()}), so the forest is not proven optimal",
            file=sys.stderr,
        )
    raise_failures(failures)
    return EXIT_INTERRUPTED if is_interrupted else EXIT_SUCCESS


def _run_inference(args: argparse.Namespace, family: Family, settings: Settings, job: Job) -> Result:
    rates = None if args.dollo_rates is None else read_rates(args.dollo_rates, for_exons=True)
    return PARSIMONY.run(family, settings, job, ReusedEstimates(rates))


def _is_dollo_requested(args: argparse.Namespace) -> bool:
    if args.dollo_rates is not None and args.ancestors == "parsimony":
        raise InputError("--dollo-rates requires --ancestors dollo, got --ancestors parsimony")
    return args.ancestors == "dollo" or args.dollo_rates is not None


def _check_outputs(args: argparse.Namespace, family: Family) -> None:
    per_forest_paths = [args.orthologs, args.events, args.newick, args.nhx]
    check_outputs([args.json, args.figure, *per_forest_paths], [*family.paths, *filter(None, [args.dollo_rates])])
    if args.model == "extended" and args.solution not in (0, "all"):
        raise InputError("the extended model gives one forest, so there is no other --solution and no consensus")
    if args.figure:
        check_figure_path(args.figure)
        if args.solution == "all" and not args.figure.lower().endswith(".pdf"):
            raise InputError("--solution all requires a PDF for --figure, with one page per forest", args.figure)


def _write_outputs(args: argparse.Namespace, input_family: Family, result: Result) -> tuple[list[str], list[str]]:
    """Write the outputs that `args` request. Return the written paths and the error messages."""

    def get_solution_indices() -> Sequence[int]:
        if args.solution == "consensus":
            result.evidence.check_consensus()
            return [find_consensus(result)]
        indices = range(len(result.solutions))
        if isinstance(args.solution, int) and args.solution not in indices:
            raise InputError(f"there is no solution {args.solution + 1:,}: the last is {len(indices):,}")
        return [args.solution] if isinstance(args.solution, int) else indices

    def write_json(path: str) -> None:
        emit_json(result_to_dict(result), path, result.family.paths)

    def write_figure(path: str) -> None:
        write_requested_figure(args, input_family, result, path, args.solution)

    writers: list[tuple[str | None, Callable[[str], None]]] = [
        (args.json if args.json != STDOUT else None, write_json),
        (args.orthologs, lambda path: write_orthologs(result, path, get_solution_indices())),
        (args.events, lambda path: write_events(result, path, get_solution_indices())),
        (args.newick, lambda path: write_trees(result, path, get_solution_indices())),
        (args.nhx, lambda path: write_trees(result, path, get_solution_indices(), nhx=True)),
        (args.figure, write_figure),
    ]
    written_paths, failures = write_outputs(writers)
    if args.json == STDOUT:  # last, since its reader may close the pipe
        write_json(STDOUT)
    return written_paths, failures
