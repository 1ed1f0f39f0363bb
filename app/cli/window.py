"""`splicewood [FILE ...]`: the window."""

import argparse
from difflib import get_close_matches
from pathlib import Path

from splicewood.app.cli import COMMANDS
from splicewood.errors import InputError
lazy from splicewood.app.window import launch
lazy from splicewood.io.load import get_example_path


def configure_parser(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of the window to `parser`."""
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="a tree and a table, a directory, a result or a project"
    )
    parser.add_argument("--example", metavar="NAME", help="open a bundled family, such as MAG")
    parser.set_defaults(run=run_command)


def run_command(args: argparse.Namespace) -> int:
    """Open the window. Raise `InputError` if the first argument looks like a mistyped command."""
    if args.files and args.example:
        raise InputError("FILE and --example cannot be combined")
    for argument in args.files[:1]:
        if argument.isalpha() and not Path(argument).exists():
            suggestions = get_close_matches(argument, COMMANDS) or COMMANDS
            raise InputError(f"'{argument}' is neither a file nor a command. Try: splicewood {', '.join(suggestions)}")
    example = args.example
    if example is not None:
        example = get_example_path(example).name

    return launch.run(args.files, example)
