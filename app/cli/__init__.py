"""The command line. Each command is a module with `configure_parser(parser)`, imported only when the command runs."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from splicewood.errors import NoForestError, SplicewoodError
from splicewood.version import __version__
lazy from splicewood.app.cli.interrupts import handle_interrupts, redirect_to_null, write_stderr
lazy from splicewood.app.cli.outputs import validate_and_redirect_outputs

COMMANDS = {
    "orthologs": "find orthologous isoforms, with probabilities that allow for incomplete annotations",
    "infer": "find every most parsimonious forest of transcript trees",
    "sweep": "solve a grid of costs, and report which ortholog groups are stable",
    "signal": "test whether the transcripts fit the gene tree better than by chance",
    "rank": "rank alternative gene trees by their minimum cost",
    "simulate": "simulate a family whose true forest is known",
    "exons": "build a family's exon table from annotations and sequences",
    "batch": "solve every family of a genome, and sum their events on the species tree",
    "dollo": "stochastic Dollo models: rates, ancestral states and tests between trees",
    "figure": "draw the figure of a saved project or result",
}

EXIT_SUCCESS, EXIT_PARTIAL_FAILURE, EXIT_INVALID_INPUT, EXIT_NO_FOREST, EXIT_INTERRUPTED, EXIT_BROKEN_PIPE = (
    0,
    1,
    2,
    3,
    130,
    141,
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv`, or open the window, and return the exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    # Starting OpenBLAS's threads takes longer than a typical solve, and the matrices are too small to benefit.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # skips the final garbage collection, which is 10% of a short run
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    with handle_interrupts() as handler:
        try:
            status = _run_command(arguments)
            sys.stdout.flush()
            return EXIT_INTERRUPTED if handler.is_interrupted else status
        except SplicewoodError as error:
            message, status = str(error), EXIT_NO_FOREST if isinstance(error, NoForestError) else EXIT_INVALID_INPUT
        except MemoryError:
            message, status = "there is not enough memory for this input", EXIT_INVALID_INPUT
        except KeyboardInterrupt:
            message, status = "interrupted", EXIT_INTERRUPTED
        except OSError as error:
            # Standard output is full, or its pipe or terminal is closed.
            redirect_to_null(sys.stdout)
            if isinstance(error, BrokenPipeError) and not handler.is_interrupted:
                return EXIT_BROKEN_PIPE
            message, status = (
                ("interrupted", EXIT_INTERRUPTED) if handler.is_interrupted else (str(error), EXIT_INVALID_INPUT)
            )
        write_stderr(f"splicewood: {message}\n")
    return status


def _run_command(arguments: list[str]) -> int:
    if arguments and arguments[0] in COMMANDS:
        module_name = arguments.pop(0)
        description = COMMANDS[module_name][0].upper() + COMMANDS[module_name][1:] + "."
        parser = argparse.ArgumentParser(f"splicewood {module_name}", description=description, allow_abbrev=False)
    else:
        module_name = "window"
        parser = argparse.ArgumentParser(
            "splicewood",
            usage="splicewood [FILE ... | --example NAME]\n       splicewood COMMAND ...",
            description="How a gene family's transcripts evolved. Without a command, the window opens.",
            epilog="commands (each has --help):\n" + "\n".join(f"  {name:16}{text}" for name, text in COMMANDS.items()),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        parser.add_argument("--version", action="version", version=f"splicewood {__version__}")
    import_module(f"{__name__}.{module_name}").configure_parser(parser)
    # Allow options between positional arguments. argparse does not support that with subparsers.
    args = (parser.parse_args if parser._subparsers else parser.parse_intermixed_args)(arguments)

    with validate_and_redirect_outputs(module_name, args):
        status: int = args.run(args)
    return status
