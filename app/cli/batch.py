"""`splicewood batch`: every family of a genome."""

import argparse
import shlex
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from splicewood.app.cli import EXIT_INTERRUPTED, EXIT_PARTIAL_FAILURE, EXIT_SUCCESS
from splicewood.app.cli.input_options import add_column_options, add_tree_options, parse_read_options
from splicewood.app.cli.model import add_max_solutions_option, add_model_options, parse_settings
from splicewood.app.cli.outputs import STDOUT, add_quiet_option, check_outputs, emit_json, should_print_summary
from splicewood.app.cli.terminal import PARSIMONY_CAUTION, format_paragraphs, run_with_progress
from splicewood.batch.outputs import FAMILIES, RUN, SUMMARY, OutputSet
from splicewood.errors import InputError
from splicewood.io.files import InputFile
from splicewood.io.inputs import is_json
from splicewood.io.limits import MAX_JSON_BYTES
from splicewood.text import format_count
lazy from splicewood.batch.runner import BatchReport, run_batch
lazy from splicewood.batch.summary import PARSIMONY_OUTPUTS
lazy from splicewood.genomes.layout import is_genome_directory
lazy from splicewood.io.json_files import read_json


def configure_parser(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `batch` to `parser`."""
    parser.usage = "%(prog)s (DIRECTORY ... | MANIFEST | TREE TABLE) -o OUT [options]"
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="INPUT",
        help="family directories, their parent directory, a manifest, or a species tree and an exon table "
        "with a family column",
    )
    parser.add_argument(
        "--output", "-o", dest="out", required=True, metavar="OUT", help="the output directory; a rerun resumes"
    )
    parser.add_argument(
        "--shared-tree",
        "--species-tree",
        metavar="FILE",
        help="the tree for event totals, and for families without one (default: the tree of most families)",
    )
    group = parser.add_argument_group("workers")
    executor_group = group.add_mutually_exclusive_group()
    executor_group.add_argument(
        "--jobs", "-j", type=int, metavar="N", help="local processes (default: one for each core)"
    )
    executor_group.add_argument("--scheduler", metavar="ADDRESS", help="use this Dask cluster, as in tcp://HOST:8786")
    add_model_options(parser)

    group = parser.add_argument_group("limits for each family")
    add_max_solutions_option(group)
    group.add_argument(
        "--time-limit", type=float, metavar="SECONDS", help="stop, and keep the best forest (default: 60)"
    )

    group = parser.add_argument_group("outputs")
    group.add_argument("--json", metavar="FILE", help="a copy of OUT/run.json; - for standard output")
    add_quiet_option(group)
    add_tree_options(parser)
    add_column_options(parser)
    parser.set_defaults(run=run_command)


def run_command(args: argparse.Namespace) -> int:
    """Solve the families, print the summary, and return the exit status."""
    if is_genome_directory(Path(args.paths[0])):
        raise InputError("this is a directory of genomes: 'splicewood exons' builds its tables", args.paths[0])
    settings, options = parse_settings(args, max_solutions=args.max_solutions), parse_read_options(args)
    run = partial(run_batch, args.paths, args.out, settings, options)
    return run_batch_command(args, run, PARSIMONY_OUTPUTS, _describe_proofs)


def run_batch_command(
    args: argparse.Namespace,
    run: Callable[..., BatchReport],
    outputs: OutputSet,
    describe_results: Callable[[BatchReport], list[tuple[str, str]]],
    describe_input_problems: Callable[[BatchReport], list[tuple[str, str]]] = lambda _: [],
) -> int:
    """Call `run` with the keyword arguments of `run_batch`, print the summary, and return the exit status."""
    inputs, start_time = [*args.paths, *filter(None, [args.shared_tree])], time.monotonic()
    if args.json not in (None, STDOUT):
        _check_json_path(Path(args.json), Path(args.out), inputs, outputs)

    batch_options = {"shared_tree": args.shared_tree, "jobs": args.jobs, "scheduler": args.scheduler}
    report, _ = run_with_progress(lambda job: run(**batch_options, job=job), args.quiet)
    if args.json:
        emit_json(read_json(report.folder / RUN), args.json, inputs)
    if should_print_summary(args):
        print(
            _format_summary(
                report,
                time.monotonic() - start_time,
                outputs,
                [*describe_results(report), *describe_input_problems(report)],
            )
        )
    elif problems := [*describe_input_problems(report), *_describe_problems(report)]:
        print(format_paragraphs(problems), file=sys.stderr)
    return EXIT_INTERRUPTED if report.not_run else EXIT_PARTIAL_FAILURE if report.failed else EXIT_SUCCESS


def _check_json_path(path: Path, output_directory: Path, inputs: list[str], outputs: OutputSet) -> None:
    """Validate the `--json` `path`. The families' input files are not known yet, but none of them is JSON."""
    if output_directory.exists() or path.parent != output_directory:
        check_outputs([str(path)], inputs)
    is_output = path.name in outputs.tables and path.name != RUN and path.resolve().parent == output_directory.resolve()
    if is_output or (path.is_file() and path.stat().st_size and not is_json(InputFile(path, max_bytes=MAX_JSON_BYTES))):
        raise InputError("this file is not JSON, so it is not overwritten; choose another name", str(path))


def _describe_proofs(report: BatchReport) -> list[tuple[str, str]]:
    lines = []
    if report.unproven:
        lines.append(
            ("Unproven", f"{_format_family_count(report.unproven)} not proven optimal: see lower_bound and stopped")
        )
    elif report.solved:
        lines.append(("Proof", "every cost is proven optimal"))
    if report.with_forced_links:
        family_count_text = _format_family_count(report.with_forced_links)
        lines.append(
            ("Links", f"{family_count_text} with a link that only the link rule forces; it dates no transcript")
        )
    if report.solved:
        lines.append(("Caution", PARSIMONY_CAUTION))
    return lines


def _format_summary(
    report: BatchReport, seconds: float, outputs: OutputSet, result_lines: list[tuple[str, str]]
) -> str:
    reuse_note = f", {report.reused:,} of them by an earlier run" if report.reused else ""
    lines = [("Families", f"{report.solved:,} of {report.families:,} solved{reuse_note}; {seconds:,.1f} s")]
    lines += [*result_lines, *_describe_problems(report)]
    file_names = ", ".join([SUMMARY, *outputs.family_tables, RUN, f"{FAMILIES}/"])
    if report.earlier_tables:
        file_names = "summary.tsv, run.json"
    elif report.on_shared_tree is None:
        omitted = "totals or exon matrix" if outputs == PARSIMONY_OUTPUTS else "rates per branch"
        lines.append(("Pooled", f"no {omitted}: the families share no tree. See --shared-tree"))
    else:
        excluded_count = report.solved - report.on_shared_tree
        exclusion_note = f"; {excluded_count:,} with other leaves or another shape left out" if excluded_count else ""
        lines.append(("Pooled", f"{_format_family_count(report.on_shared_tree)} on the shared tree{exclusion_note}"))
        file_names += ", " + ", ".join(outputs.shared_tree_tables)
    lines.append(("Written", f"in {report.folder}: {file_names}"))
    if outputs == PARSIMONY_OUTPUTS:
        lines.append(("Browse", f"splicewood {shlex.quote(str(report.folder))}"))
    return format_paragraphs(lines)


def _describe_problems(report: BatchReport) -> list[tuple[str, str]]:
    """Return the labelled lines that `--quiet` does not suppress."""
    lines = []
    for index, row in enumerate(report.first_failures):
        lines.append(("" if index else "Failed", f"{row.family}: {row.status}"))
    if unlisted_count := report.failed - len(report.first_failures):
        lines.append(("", f"and {unlisted_count:,} more: see {report.folder / SUMMARY}"))
    if report.not_run:
        lines.append(("Stopped", f"{_format_family_count(report.not_run)} not run. The same command resumes"))
    earlier_outputs = (
        [f"{format_count(report.earlier_results, 'result')} in families/"] if report.earlier_results else []
    )
    if earlier_outputs := [*earlier_outputs, *report.earlier_tables]:
        lines.append(
            ("Earlier", f"kept from an earlier run, and not results of this one: {', '.join(earlier_outputs)}")
        )
    if report.archive_directory:
        lines.append(("Archived", f"the earlier tables are in {report.archive_directory}"))
    return lines


def _format_family_count(count: int) -> str:
    return format_count(count, "family", "families")
