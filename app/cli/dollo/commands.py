"""The Dollo commands. Each validates its arguments and output paths, runs the analysis, and writes the outputs."""

import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

lazy from PySide6.QtCore import QSize

from splicewood import dollo
from splicewood.app.cli import EXIT_INTERRUPTED, EXIT_SUCCESS
from splicewood.app.cli.dollo.report import format_report
from splicewood.app.cli.input_options import parse_read_options
from splicewood.app.cli.outputs import STDOUT, check_outputs, emit_json, raise_failures
from splicewood.app.cli.terminal import run_with_progress
from splicewood.dollo import Dataset, Model, Process, Rates, Sampling, documents, schema, tables
from splicewood.dollo.branch_target import ROOT_RATIO
from splicewood.dollo.posterior import Posterior
from splicewood.dollo.reading import example_files
from splicewood.dollo.settings import parse_tip_ages
from splicewood.dollo.tables import build_log_paths
from splicewood.errors import InputError, SplicewoodError
from splicewood.io.files import InputFile
from splicewood.io.table_files import write_table
from splicewood.io.trees import read_tree
from splicewood.jobs import Job
from splicewood.text import escape_control_characters
lazy from splicewood.app.figure.export import check_figure_path
lazy from splicewood.app.figure.plot_canvas import export_plot, validate_plot_width
lazy from splicewood.app.figure.startup import ensure_application
lazy from splicewood.app.window.dollo.plots import select_plot
lazy from splicewood.dollo.exons import make_exon_dataset, sample_families
lazy from splicewood.io.load import read_family


class _OutputWriter:
    """Validates a command's output paths before the analysis, and continues with the others if one write fails."""

    def __init__(self, args: Namespace, datasets: Sequence[Dataset], extra_paths: Sequence[str] = ()):
        self._args = args
        self._input_paths = [source.path for dataset in datasets for source in dataset.sources]
        self._input_paths += [path for name in ("tree", "rates") if (path := getattr(args, name, None))]
        table_paths = [getattr(args, name, None) for name in ("table", "character_table")]
        if STDOUT in (*table_paths, getattr(args, "log", None)):
            raise InputError("expected a file name, got '-'; only --json writes to standard output")
        self._figure_path = getattr(args, "figure", None)
        if self._figure_path is not None:
            check_figure_path(self._figure_path, self._input_paths)
            validate_plot_width(args.width)
        elif getattr(args, "width", None) is not None or getattr(args, "plot", None):
            raise InputError("--width and --plot are valid only together with --figure")
        check_outputs([args.json, self._figure_path, *table_paths, *extra_paths], self._input_paths)
        self._written_paths: list[str] = []
        self._failures: list[str] = []

    def write_file(self, path: str | None, writer: Callable[[str, Sequence[str]], list[str] | None]) -> None:
        """Call `writer` on `path` unless it is None, and record the written paths or the error."""
        try:
            if path is not None:
                self._written_paths += writer(path, self._input_paths) or [path]
        except SplicewoodError as error:
            self._failures.append(str(error))

    def write_table(self, path: str | None, build_table: Callable[[], tables.TableData]) -> None:
        """Write the table from `build_table` to `path`, unless `path` is None."""
        self.write_file(path, lambda output_path, inputs: write_table(output_path, *build_table(), inputs))

    def write_report(self, document: schema.ResultDocument, is_interrupted: bool = False) -> int:
        """Write `document` as JSON, print its report, and return the exit status."""
        args = self._args

        def write_plot(path: str, inputs: Sequence[str]) -> None:
            ensure_application("offscreen")
            export_plot(
                select_plot(document, getattr(args, "plot", None)), QSize(800, 400), Path(path), inputs, args.width
            )

        self.write_file(self._figure_path, write_plot)
        if args.json == STDOUT:
            for note in () if args.quiet else tables.collect_notes(document):
                print(f"splicewood: {escape_control_characters(note)}", file=sys.stderr)
            emit_json(document, STDOUT)
        else:
            self.write_file(args.json, lambda output_path, inputs: emit_json(document, output_path, inputs))
            if not args.quiet:
                print(format_report(document, self._written_paths))
        raise_failures(self._failures)
        return EXIT_INTERRUPTED if is_interrupted else EXIT_SUCCESS


def _run_loglik(args: Namespace) -> int:
    rates = _parse_rates(args)
    assert rates is not None
    dataset = _read_dataset(args, rates)
    outputs = _OutputWriter(args, [dataset])
    likelihood = dollo.Likelihood(dataset, replace(_parse_model(args), states=rates.process.states))
    return outputs.write_report(documents.build_loglik_document(likelihood, rates, args.birth_rate))


def _run_fit(args: Namespace) -> int:
    model, dataset = _parse_model(args), _read_dataset(args)
    outputs = _OutputWriter(args, [dataset])
    fit, is_interrupted = run_with_progress(lambda job: dollo.fit(dataset, model, job=job), args.quiet)
    document = documents.build_fit_document(fit, dataset, model)
    outputs.write_table(args.table, lambda: tables.build_estimate_table(document))
    return outputs.write_report(document, is_interrupted)


def _run_sample(args: Namespace) -> int:
    model, sampling, dataset = _parse_model(args), _parse_sampling(args), _read_dataset(args)
    return _run_sampler(args, [dataset], model, lambda job: dollo.sample(dataset, model, sampling, job=job))


def _run_families(args: Namespace) -> int:
    model, sampling = replace(_parse_model(args), states=2), _parse_sampling(args)
    families = [
        read_family(directory, None, parse_read_options(args), need_lengths=True) for directory in args.directories
    ]
    datasets = list(map(make_exon_dataset, families))
    return _run_sampler(args, datasets, model, lambda job: sample_families(families, model, sampling, job=job))


def _run_sampler(
    args: Namespace, datasets: Sequence[Dataset], model: Model, sample_posterior: Callable[[Job], Posterior]
) -> int:
    sampling = _parse_sampling(args)
    log_paths_by_group = (
        build_log_paths(args.log, datasets[0].matrix.group_names, sampling.chains) if args.log is not None else {}
    )
    outputs = _OutputWriter(args, datasets, [path for paths in log_paths_by_group.values() for path in paths])
    posterior, is_interrupted = run_with_progress(sample_posterior, args.quiet)
    document = documents.build_sample_document(posterior, datasets, model, sampling)
    outputs.write_table(args.table, lambda: tables.build_estimate_table(document))
    outputs.write_file(args.log, lambda path, inputs: dollo.write_logs(posterior.traces, path, inputs))
    return outputs.write_report(document, is_interrupted)


def _run_compare(args: Namespace) -> int:
    model, sampling = _parse_model(args), _parse_sampling(args)
    if args.example == bool(args.matrix):
        raise InputError("give a matrix and the trees to compare, or --example")
    matrix, trees = example_files() if args.example else (args.matrix, args.trees)
    datasets = dollo.read_rivals(matrix, trees, parse_read_options(args), need_lengths=model.branch_rates is False)
    outputs = _OutputWriter(args, datasets)
    comparison, is_interrupted = run_with_progress(
        lambda job: dollo.compare(datasets, model, sampling, job=job), args.quiet
    )
    document = documents.build_compare_document(comparison, model, sampling)
    outputs.write_table(args.table, lambda: tables.build_comparison_table(document))
    return outputs.write_report(document, is_interrupted)


def _run_ancestors(args: Namespace) -> int:
    model, sampling, rates = _parse_model(args), _parse_sampling(args), _parse_rates(args)
    if rates and (model.branch_rates or model.gamma is not None):
        raise InputError("--branch-rates and --gamma choose a model to estimate, so they exclude --mu and --rates")
    dataset = _read_dataset(args, rates)
    outputs, has_json_rows = _OutputWriter(args, [dataset]), args.json is not None and not args.branches_only
    per_character = has_json_rows or args.character_table is not None
    ancestors, is_interrupted = run_with_progress(
        lambda job: dollo.ancestors(dataset, model, sampling, rates=rates, per_character=per_character, job=job),
        args.quiet,
    )
    document = documents.build_ancestors_document(ancestors, model, None if rates else sampling, has_json_rows)
    outputs.write_table(args.table, lambda: tables.build_branch_table(document))
    outputs.write_table(args.character_table, lambda: tables.build_character_table(ancestors))
    return outputs.write_report(document, is_interrupted)


def _run_simulate(args: Namespace) -> int:
    model, rates, outputs = _parse_model(args), _parse_rates(args), _OutputWriter(args, [])
    assert rates is not None
    tree = read_tree(args.tree, parse_read_options(args), need_lengths=ROOT_RATIO.name not in rates.values)
    options = {"birth_rate": args.birth_rate, "hidden": args.hidden, "seed": args.seed}
    simulation, is_interrupted = run_with_progress(
        lambda job: dollo.simulate(tree, rates, characters=args.characters, observed=model.rule, job=job, **options),
        args.quiet,
    )
    outputs.write_table(args.table, lambda: tables.build_matrix_table(simulation.data.matrix))
    source = InputFile(args.tree).to_source("tree")
    document = documents.build_simulate_document(
        simulation, source, rates, model, **options, with_rows=args.json is not None
    )
    return outputs.write_report(document, is_interrupted)


def _read_dataset(args: Namespace, rates: Rates | None = None) -> Dataset:
    if (args.tree is not None) if args.example else (args.matrix is None):
        raise InputError("give a tree and a matrix, or --example")
    example_matrix, trees = example_files()
    tree, matrix = (trees[0], example_matrix) if args.example else (args.tree, args.matrix)
    has_one_rate = ROOT_RATIO.name not in rates.values if rates else args.branch_rates is False
    need_lengths = has_one_rate and not getattr(args, "clock", False)
    return dollo.read_dataset(tree, matrix, parse_read_options(args), need_lengths=need_lengths)


def _get_explicit_settings(args: Namespace, settings_type: type[Model | Sampling]) -> dict[str, Any]:
    return {
        field.name: value for field in fields(settings_type) if (value := getattr(args, field.name, None)) is not None
    }


def _parse_model(args: Namespace) -> Model:
    settings = _get_explicit_settings(args, Model)
    if "tip_ages" in settings:
        settings["tip_ages"] = parse_tip_ages(settings["tip_ages"])
    return Model(**settings)


def _parse_sampling(args: Namespace) -> Sampling:
    return Sampling(**_get_explicit_settings(args, Sampling))


def _parse_rates(args: Namespace) -> Rates | None:
    if args.mu is None:
        dependent_options = [args.kappa, args.pi2, args.pi, args.q, args.rates and args.births]
        if any(value is not None for value in dependent_options):
            raise InputError("--kappa, --pi2, --pi, --q and --births are valid only together with --mu")
        rates = None if args.rates is None else dollo.read_rates(args.rates)
        if rates and not getattr(args, "clock", False) and any(name.startswith("height(") for name in rates.values):
            raise InputError("these rates were fitted on a clock, so they are not in the unit of this tree", args.rates)
        return rates
    pi = args.pi if args.pi2 is None else (1 - args.pi2, args.pi2)
    return Rates(Process.of(args.mu, kappa=args.kappa, pi=pi, rates=args.q, births=args.births))


COMMANDS: dict[str, Callable[[Namespace], int]] = {
    "loglik": _run_loglik,
    "fit": _run_fit,
    "sample": _run_sample,
    "families": _run_families,
    "compare": _run_compare,
    "ancestors": _run_ancestors,
    "simulate": _run_simulate,
}
