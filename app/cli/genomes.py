"""The options and summaries of `orthologs` and `exons` on a directory of genomes."""

import argparse
import shlex
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from splicewood.app.cli import EXIT_INTERRUPTED, EXIT_PARTIAL_FAILURE, EXIT_SUCCESS
from splicewood.app.cli.input_options import parse_read_options
from splicewood.app.cli.interrupts import write_stderr
from splicewood.app.cli.outputs import should_print_summary
from splicewood.errors import InputError
from splicewood.text import format_count
lazy from splicewood.app.cli.batch import run_batch_command
lazy from splicewood.app.cli.ortholog_summary import describe_ortholog_run
lazy from splicewood.app.cli.terminal import format_paragraphs, run_with_progress
lazy from splicewood.batch.runner import BatchReport
lazy from splicewood.exons.rules import Rules
lazy from splicewood.genomes.genome_set import PROBLEMS, InputSummary
lazy from splicewood.genomes.layout import is_genome_directory
lazy from splicewood.genomes.runner import GENOME_OUTPUTS, GenomeReport, run_genomes
lazy from splicewood.genomes.tables import build_genome_exons
lazy from splicewood.posterior.settings import OrthologSettings

_MAX_REPORTED_FAILURES = 5


def add_orthogroups_option(group: argparse._ActionsContainer) -> None:
    """Add `--orthogroups` to `group`."""
    group.add_argument(
        "--orthogroups",
        metavar="FILE",
        help="for a directory of genomes: OrthoFinder's Orthogroups.tsv or N0.tsv, Compara's homologies, or a table "
        "of family, species and gene (default: the one in the directory)",
    )


def is_genome_input(paths: Sequence[str], orthogroups: str | None) -> bool:
    """Return whether `paths` is one directory of genomes. Raise `InputError` if it must be one, but is not alone."""
    is_requested = orthogroups is not None or any(is_genome_directory(Path(path)) for path in paths[:10])
    if is_requested and len(paths) > 1:
        raise InputError("give a directory of genomes alone; name other files with --orthogroups and --species-tree")
    return is_requested


def run_orthologs_on_genomes(args: argparse.Namespace, settings: OrthologSettings, rules: Rules) -> int:
    """Run the probabilistic model on the directory in `args`, print the summary, and return the exit status."""

    def run(shared_tree: str | None, **keywords: Any) -> GenomeReport:
        arguments = args.paths[0], args.out, settings, rules, parse_read_options(args)
        return run_genomes(*arguments, orthogroups=args.orthogroups, species_tree=shared_tree, **keywords)

    def describe_results(report: BatchReport) -> list[tuple[str, str]]:
        assert isinstance(report, GenomeReport)
        return [_describe_inputs(report.inputs), *describe_ortholog_run(report)]

    def describe_problems(report: BatchReport) -> list[tuple[str, str]]:
        assert isinstance(report, GenomeReport)
        return _describe_input_problems(report.inputs, report.folder)

    outputs = GENOME_OUTPUTS._replace(family_tables=(*GENOME_OUTPUTS.family_tables, "isoforms.*.gff3 where annotated"))
    return run_batch_command(args, run, outputs, describe_results, describe_problems)


def run_exons_on_genomes(args: argparse.Namespace, rules: Rules) -> int:
    """Write the family directories of the directory in `args`, print the summary, and return the exit status."""
    keywords = {name: getattr(args, name) for name in ("orthogroups", "species_tree", "jobs", "scheduler")}
    options, start_time = parse_read_options(args), time.monotonic()
    report, _ = run_with_progress(
        lambda job: build_genome_exons(args.path, args.output, rules, options, **keywords, job=job), args.quiet
    )
    failures, problems = report.failures, _describe_input_problems(report.inputs, report.folder)
    for index, row in enumerate(failures[:_MAX_REPORTED_FAILURES]):
        problems.append(("" if index else "Failed", f"{row.family}: {row.status}"))
    if len(failures) > _MAX_REPORTED_FAILURES:
        problems.append(("", f"and {len(failures) - _MAX_REPORTED_FAILURES:,} more: see summary.tsv"))
    if report.not_run:
        problems.append(("Stopped", f"{format_count(report.not_run, 'table')} not built. The same command resumes"))
    if should_print_summary(args):
        counts = f"{len(report.families) - len(failures) - report.not_run:,} of {len(report.families):,} built"
        counts += f", {report.reused:,} of them by an earlier run" * bool(report.reused)
        lines = [("Tables", f"{counts}; {time.monotonic() - start_time:,.1f} s"), _describe_inputs(report.inputs)]
        lines += [*problems, ("Written", f"in {args.output}: summary.tsv, {PROBLEMS}, and a directory for each family")]
        print(format_paragraphs([*lines, ("Next", f"splicewood batch {shlex.quote(args.output)} -o forests")]))
    elif problems:
        write_stderr(format_paragraphs(problems) + "\n")
    return EXIT_INTERRUPTED if report.not_run else EXIT_PARTIAL_FAILURE if failures else EXIT_SUCCESS


def _describe_inputs(inputs: InputSummary) -> tuple[str, str]:
    return "Read", inputs.format_sources()


def _describe_input_problems(inputs: InputSummary, output_directory: Path) -> list[tuple[str, str]]:
    lines = [("", message) for message in inputs.list_messages()]
    count = format_count(inputs.problem_count, "row")
    return [("Problems", f"{count} in {output_directory / PROBLEMS}"), *lines] if inputs.problem_count or lines else []
