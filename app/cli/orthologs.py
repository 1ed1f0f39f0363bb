"""`splicewood orthologs`: orthologous isoforms with probabilities, for one family or many."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from splicewood.app.cli import EXIT_INTERRUPTED, EXIT_SUCCESS
from splicewood.app.cli.figure_options import add_figure_options, select_family, write_requested_figure
from splicewood.app.cli.genomes import add_orthogroups_option, is_genome_input, run_orthologs_on_genomes
from splicewood.app.cli.input_options import add_column_options, add_tree_options, parse_read_options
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
from splicewood.app.cli.rule_options import add_rule_options, parse_rules
from splicewood.errors import InputError
from splicewood.exons.rules import Rules
from splicewood.posterior.settings import (
    BATCH_MAX_WORK,
    BATCH_SOLUTION_COUNT,
    DEFAULT_SOLUTION_COUNT,
    DEFAULT_TIME_LIMIT,
    OrthologSettings,
)
lazy from splicewood.app.cli.batch import run_batch_command
lazy from splicewood.app.cli.ortholog_summary import describe_ortholog_run, format_ortholog_summary
lazy from splicewood.app.cli.terminal import run_with_progress
lazy from splicewood.app.figure.export import check_figure_path
lazy from splicewood.batch.orthologs import ORTHOLOG_OUTPUTS, run_ortholog_batch
lazy from splicewood.family import Family
lazy from splicewood.forests.newick import write_trees
lazy from splicewood.genomes.layout import EXAMPLE_NAME, get_example_genomes
lazy from splicewood.io.directories import is_directory
lazy from splicewood.io.load import get_example_path, read_family
lazy from splicewood.posterior.document import encode_orthologs
lazy from splicewood.posterior.inference import infer_orthologs
lazy from splicewood.posterior.result import OrthologResult
lazy from splicewood.posterior.tables import TABLES, write_ortholog_table

_FILE_OPTIONS = {
    "isoforms": "each isoform's group, age and orthologs, as .tsv, .csv or .xlsx",
    "pairs": "the probability of each pair of transcripts, in the same formats",
    "predicted": "isoforms that are predicted but not annotated, with their exons",
    "depths": "the fraction of each gene's transcripts that are annotated",
    "figure": "the summary forest, as .svg, .pdf or .png",
    "newick": "the summary forest's trees, one per line",
    "nhx": "the trees, with exons, events and probabilities",
}


def configure_parser(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `orthologs` to `parser`."""
    parser.usage = (
        "%(prog)s (TREE TABLE | DIRECTORY | --example NAME) [options]\n       %(prog)s INPUT ... -o OUT [options]"
    )
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="INPUT",
        help="a tree and an exon table, or a family or ThorAxe directory; with -o, a directory of genomes "
        "or transcriptomes, or any input of 'splicewood batch'",
    )
    parser.add_argument("--example", metavar="NAME", help="a bundled family, such as MAG; with -o, also genomes")

    group = parser.add_argument_group("sampling, for each family")
    group.add_argument("--seed", type=int, default=1, metavar="N", help="the seed of the chains (default: 1)")
    group.add_argument(
        "--time-limit",
        type=float,
        metavar="SECONDS",
        help=f"stop even if the chains do not agree; inf for no limit (default: {DEFAULT_TIME_LIMIT})",
    )
    group.add_argument(
        "--max-work",
        type=float,
        metavar="UNITS",
        help="the same, in about CPU seconds but counted in operations, so that the result is reproducible "
        f"(default: inf, or {BATCH_MAX_WORK} with -o)",
    )
    group.add_argument(
        "--max-solutions",
        type=int,
        metavar="N",
        help="the forests to keep: the summary, then distinct draws "
        f"(default: {DEFAULT_SOLUTION_COUNT}, or {BATCH_SOLUTION_COUNT} with -o)",
    )

    group = parser.add_argument_group("outputs of one family")
    group.add_argument(
        "--json", metavar="FILE", help="the whole result, or with -o a copy of OUT/run.json; - for standard output"
    )
    for option, help_text in _FILE_OPTIONS.items():
        group.add_argument(f"--{option}", type=parse_output_path, metavar="FILE", help=help_text)
    add_quiet_option(group)

    group = parser.add_argument_group("many families")
    group.add_argument("--output", "-o", dest="out", metavar="OUT", help="the output directory; a rerun resumes")
    group.add_argument(
        "--shared-tree",
        "--species-tree",
        metavar="FILE",
        help="the tree for rates per branch, and for families without one (default: the tree of most families)",
    )
    add_orthogroups_option(group)
    executor_group = group.add_mutually_exclusive_group()
    executor_group.add_argument(
        "--jobs", "-j", type=int, metavar="N", help="processes, or threads for one family (default: one for each core)"
    )
    executor_group.add_argument("--scheduler", metavar="ADDRESS", help="use this Dask cluster, as in tcp://HOST:8786")
    add_figure_options(parser)
    add_rule_options(parser, "filters for a directory of genomes")
    add_tree_options(parser)
    add_column_options(parser)
    parser.set_defaults(run=run_command)


def run_command(args: argparse.Namespace) -> int:
    """Run the model on one family or on many, write the outputs, and return the exit status."""
    settings = OrthologSettings(args.seed, args.time_limit, args.max_solutions, args.max_work)
    if (args.example is None) != bool(args.paths):
        raise InputError("give a tree and a table, or a directory, or --example MAG; see --help")
    if args.example is not None:
        args.paths = [
            str(get_example_genomes() if args.example.lower() == EXAMPLE_NAME else get_example_path(args.example))
        ]
    has_genomes = is_genome_input(args.paths, args.orthogroups)
    if has_genomes and args.out is None:
        raise InputError("a directory of genomes requires -o OUT")
    if not has_genomes and parse_rules(args) != Rules():
        raise InputError("the filters apply to a directory of genomes, not to an exon table")
    return _run_family(args, settings) if args.out is None else _run_families(args, settings, has_genomes)


def _run_families(args: argparse.Namespace, settings: OrthologSettings, has_genomes: bool) -> int:
    for option in _FILE_OPTIONS:
        if getattr(args, option) is not None:
            raise InputError(f"--{option} is for one family; with -o, the tables and each family's JSON are in OUT")
    figure_parser = argparse.ArgumentParser()
    add_figure_options(figure_parser)
    if any(getattr(args, name) != default for name, default in vars(figure_parser.parse_args([])).items()):
        raise InputError("--leave-out and the options of the figure are for one family, not for -o")
    if has_genomes:
        return run_orthologs_on_genomes(args, settings, parse_rules(args))
    run = partial(run_ortholog_batch, args.paths, args.out, settings, parse_read_options(args))
    return run_batch_command(args, run, ORTHOLOG_OUTPUTS, describe_ortholog_run)


def _run_family(args: argparse.Namespace, settings: OrthologSettings) -> int:
    input_family = _load_family(args)
    family = select_family(args, input_family)
    check_outputs([args.json, *(getattr(args, option) for option in _FILE_OPTIONS)], family.paths)
    if args.figure:
        check_figure_path(args.figure)
    result, is_interrupted = run_with_progress(
        lambda job: infer_orthologs(family, settings, thread_count=args.jobs, job=job), args.quiet
    )
    written_paths, failures = _write_outputs(args, input_family, result)
    if should_print_summary(args):
        print(format_ortholog_summary(result, written_paths))
    elif notice := result.evidence.format_stop_notice():
        print(f"splicewood: {notice}", file=sys.stderr)
    raise_failures(failures)
    return EXIT_INTERRUPTED if is_interrupted else EXIT_SUCCESS


def _load_family(args: argparse.Namespace) -> Family:
    if len(args.paths) > 2 or (len(args.paths) == 2 and any(is_directory(path) for path in args.paths)):
        raise InputError("several families require -o OUT")
    for option, value in (("--scheduler", args.scheduler), ("--shared-tree", args.shared_tree)):
        if value is not None:
            raise InputError(f"{option} requires -o OUT")
    if args.jobs is not None and args.jobs < 1:
        raise InputError(f"--jobs must be at least 1, got {args.jobs}")
    path, options = args.paths[0], parse_read_options(args)
    try:
        return read_family(path, args.paths[1] if len(args.paths) > 1 else None, options)
    except InputError as error:
        if error.line is None and is_directory(path) and any(Path(path).glob("*/")):
            raise InputError(
                f"{error.reason.rstrip('.')}. A directory of families requires -o OUT", error.path
            ) from None
        raise


def _write_outputs(
    args: argparse.Namespace, input_family: Family, result: OrthologResult
) -> tuple[list[str], list[str]]:
    """Write the outputs that `args` request. Return the written paths and the error messages."""

    def write_json(path: str) -> None:
        emit_json(encode_orthologs(result), path, result.family.paths)

    writers: list[tuple[str | None, Callable[[str], None]]] = [
        (args.json if args.json != STDOUT else None, write_json),
        *((getattr(args, table), partial(write_ortholog_table, result, table)) for table in TABLES),
        (args.newick, lambda path: write_trees(result, path)),
        (args.nhx, lambda path: write_trees(result, path, nhx=True)),
        (args.figure, lambda path: write_requested_figure(args, input_family, result, path, 0)),
    ]
    written_paths, failures = write_outputs(writers)
    if args.json == STDOUT:  # last, since its reader may close the pipe
        write_json(STDOUT)
    return written_paths, failures
