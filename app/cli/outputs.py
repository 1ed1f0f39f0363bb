"""Validation and writing of a command's outputs."""

import argparse
import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from splicewood.errors import InputError, SplicewoodError
from splicewood.io import output_kinds
from splicewood.io.atomic import OutputKind, check_output, find_descriptor, is_stream
lazy from splicewood.io.json_files import iterate_json_chunks, write_json

STDOUT = "-"

_INPUT_OPTIONS = {
    "path",
    "paths",
    "table",
    "tree",
    "trees",
    "matrix",
    "directories",
    "rates",
    "dollo_rates",
    "shared_tree",
    "gene_tree",
}
# The `format` of each command's --json, where it differs from the command's name.
_JSON_FORMATS = {"infer": "forests", "rank": "ranking", "simulate": "simulation", "dollo.families": "dollo.sample"}
# The kinds of each command's tables and trees, by the `dest` of their options.
_OPTION_KINDS = {
    "orthologs": {
        "pairs": output_kinds.PAIR_TABLE,
        "isoforms": output_kinds.ISOFORM_TABLE,
        "predicted": output_kinds.PREDICTED_ISOFORM_TABLE,
        "depths": output_kinds.DEPTH_TABLE,
        "newick": output_kinds.TRANSCRIPT_TREES,
        "nhx": output_kinds.TRANSCRIPT_TREES,
    },
    "infer": {
        "orthologs": output_kinds.ORTHOLOG_TABLE,
        "events": output_kinds.EVENT_TABLE,
        "newick": output_kinds.TRANSCRIPT_TREES,
        "nhx": output_kinds.TRANSCRIPT_TREES,
    },
    "sweep": {"cells": output_kinds.SWEEP_CELL_TABLE, "groups": output_kinds.SWEEP_GROUP_TABLE},
    "dollo.fit": {"table": output_kinds.ESTIMATE_TABLE},
    "dollo.sample": {"table": output_kinds.ESTIMATE_TABLE},
    "dollo.families": {"table": output_kinds.ESTIMATE_TABLE},
    "dollo.compare": {"table": output_kinds.COMPARISON_TABLE},
    "dollo.ancestors": {"table": output_kinds.BRANCH_TABLE, "character_table": output_kinds.CHARACTER_TABLE},
    "dollo.simulate": {"table": output_kinds.SIMULATED_MATRIX},
}


def add_quiet_option(group: argparse._ActionsContainer) -> None:
    """Add `--quiet` to `group`."""
    group.add_argument("--quiet", "-q", action="store_true", help="suppress the summary and the progress line")


def should_print_summary(args: argparse.Namespace) -> bool:
    """Return whether to print the summary: not with `--quiet`, or if `--json` uses standard output."""
    return not args.quiet and args.json != STDOUT


def parse_output_path(text: str) -> str:
    """Return the path for the value `text` of an output option other than --json: `-` is standard output."""
    return "/dev/stdout" if text == STDOUT else text


@contextmanager
def validate_and_redirect_outputs(command: str, args: argparse.Namespace) -> Iterator[None]:
    """Check the output options before `command` runs. If one is stdout, print the summary to stderr."""
    if command == "dollo":
        command += f".{args.command}"
    elif command == "orthologs" and args.out is not None:
        command += ".batch"
    kinds: dict[str, OutputKind | None] = {
        "json": output_kinds.make_json_kind(f"splicewood.{_JSON_FORMATS.get(command, command)}"),
        "figure": output_kinds.make_figure_kind(getattr(args, "figure", None) or ""),
        **_OPTION_KINDS.get(command, {}),
    }
    output_directory = getattr(args, "out", None) or getattr(args, "output", None)
    inputs = list(_find_input_paths(args, {*kinds, "log", "out", "output"}))
    writes_to_stdout = False
    for option, kind in kinds.items():
        path = getattr(args, option, None)
        if path is None or (option, path) == ("json", STDOUT):
            continue
        setattr(args, option, path := parse_output_path(path))
        directory = Path(path).parent
        # The command creates its output directory.
        if not output_directory or directory.exists() or directory.resolve() != Path(output_directory).resolve():
            check_output(path, inputs, kind)
        writes_to_stdout |= find_descriptor(path) == 1
    if (log_name := getattr(args, "log", None)) is not None:
        _check_logs(log_name, inputs)
    if writes_to_stdout and args.json == STDOUT:
        raise InputError("--json - requires exclusive use of standard output; write the other outputs to files")
    with redirect_stdout(sys.stderr if writes_to_stdout else sys.stdout):
        yield


def _find_input_paths(args: argparse.Namespace, output_options: Collection[str]) -> Iterator[str]:
    """Yield the arguments that name inputs, and the usual input files in each that is a directory."""
    for option in _INPUT_OPTIONS - set(output_options):
        value = getattr(args, option, None)
        for path in value if isinstance(value, list) else [value]:
            if isinstance(path, str):
                yield from (path, *(str(Path(path, name)) for name in ("exons.tsv", "genes.tsv", "tree.nwk")))


def _check_logs(log_name: str, inputs: Collection[str]) -> None:
    """Check every existing file that `log_name` can expand to, since the number of logs depends on the data."""
    if is_stream(parse_output_path(log_name)):
        raise InputError("--log writes one file for each chain: expected a file name, got a stream", log_name)
    stem = Path(log_name.removesuffix(".log"))
    for path in stem.parent.glob("*.log"):
        if re.fullmatch(rf"{re.escape(stem.name)}(\.group\d+-[\w-]*)?\.\d+\.log", path.name):
            check_output(path, inputs, output_kinds.TRACE_LOG)


def check_outputs(paths: Iterable[str | None], inputs: Collection[str]) -> None:
    """Raise `InputError` if one of `paths` is not writable, is one of `inputs`, or occurs twice."""
    paths_by_target: dict[Path, str] = {}
    for path in paths:
        if path is not None and path != STDOUT:
            check_output(path, inputs)
            target = Path(os.path.realpath(path))
            if target in paths_by_target and not (is_stream(path) and is_stream(paths_by_target[target])):
                raise InputError("two outputs have this path", path)
            paths_by_target[target] = path


def write_outputs(writers: Iterable[tuple[str | None, Callable[[str], None]]]) -> tuple[list[str], list[str]]:
    """Call each of `writers` whose path is not None, continuing after errors. Return the written paths and errors."""
    written_paths: list[str] = []
    failures: list[str] = []
    requested_writers = [(path, write) for path, write in writers if path is not None]
    # Streams come last, since their readers may block or exit.
    for path, write in sorted(requested_writers, key=lambda writer: is_stream(writer[0])):
        try:
            write(path)
            written_paths.append(path)
        except SplicewoodError as error:
            if isinstance(error.__cause__, BrokenPipeError) and find_descriptor(path) == 1 and not failures:
                raise error.__cause__ from None
            failures.append(str(error))
    return written_paths, failures


def raise_failures(failures: Iterable[str]) -> None:
    """Raise one `SplicewoodError` with a line for each distinct message in `failures`, if there are any."""
    if messages := dict.fromkeys(failures):
        raise SplicewoodError("\nsplicewood: ".join(messages))


def emit_json(document: Mapping[str, Any], target: str, inputs: Iterable[str] = ()) -> None:
    """Write `document` to the file `target`, or to standard output if `target` is `-`."""
    if target == STDOUT:
        sys.stdout.flush()
        sys.stdout.buffer.writelines(iterate_json_chunks(document))
    else:
        write_json(target, document, inputs)
