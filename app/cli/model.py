"""The arguments that specify a family and its model, shared by all commands that solve forests."""

import argparse
from typing import Any

from splicewood.app.cli.input_options import parse_read_options
from splicewood.errors import InputError
from splicewood.family import Family
from splicewood.io.load import get_example_path, read_family
from splicewood.parsimony.settings import DEFAULT_TIME_LIMIT, DEFAULT_TOTAL_TIME_LIMIT, EXTENDED_TIME_LIMIT, Settings

COST_HELP = {
    "birth": "the cost of a transcript birth",
    "death": "the cost of a transcript death",
    "change": "the cost of an exon change, or inf to forbid changes",
}


def add_family_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that specify a family to `parser`: a tree and a table, a directory, or an example."""
    parser.usage = "%(prog)s (TREE TABLE | DIRECTORY | --example NAME) [options]"
    parser.add_argument(
        "path", nargs="?", metavar="TREE", help="Newick, NHX or NEXUS; or a family or ThorAxe DIRECTORY"
    )
    parser.add_argument("table", nargs="?", metavar="TABLE", help="each gene's transcripts, as exons: TSV, CSV or xlsx")
    parser.add_argument("--example", metavar="NAME", help="a bundled family, such as MAG")


def add_model_options(parser: argparse.ArgumentParser, *, with_costs: bool = True) -> argparse._ArgumentGroup:
    """Add the model options to `parser`, and return their group, which a command may extend."""
    group = parser.add_argument_group("the model")
    for event, text in COST_HELP.items() if with_costs else ():
        default = getattr(Settings(), event)
        help_text = f"{text} (default: {default})"
        group.add_argument(f"--{event}", type=float, default=default, metavar="COST", help=help_text)
    group.add_argument("--no-link", action="store_true", help="let sibling genes share no transcript")
    group.add_argument(
        "--model",
        choices=["basic", "extended"],
        default="basic",
        help="extended: below the root, a new transcript costs the changes from its source, not a birth",
    )
    group.add_argument(
        "--ancestors", choices=["parsimony", "dollo"], help="the source of ancestral exons; dollo needs branch lengths"
    )
    return group


def add_max_solutions_option(group: argparse._ArgumentGroup) -> None:
    """Add --max-solutions to `group`, for a command that enumerates tied forests."""
    text = "sample this many forests if more are optimal (default: %(default)s)"
    group.add_argument("--max-solutions", type=int, default=Settings().max_solutions, metavar="N", help=text)


def add_time_limit_option(group: argparse._ActionsContainer, scope: str | None = None) -> None:
    """Add --time-limit. `scope` names what it covers, in a command that runs many solves."""
    default = f"{DEFAULT_TIME_LIMIT}, or {EXTENDED_TIME_LIMIT} with --model extended"
    if scope is None:
        text = f"stop after this time, and keep the best forest; inf for no limit (default: {default})"
    else:
        text = f"for {scope}; inf for no limit (default: {DEFAULT_TOTAL_TIME_LIMIT}; for each solve, {default})"
    group.add_argument("--time-limit", type=float, metavar="SECONDS", help=text)


def parse_settings(args: argparse.Namespace, **overrides: Any) -> Settings:
    """Return the `Settings` from the model options and --time-limit in `args`, updated with `overrides`."""
    fields = {event: getattr(args, event) for event in COST_HELP if event in args}
    fields |= {"link": not args.no_link, "time_limit": args.time_limit, "ancestors": args.ancestors or "parsimony"}
    return Settings(**fields | {"model": args.model} | overrides)


def load_family(args: argparse.Namespace, settings: Settings) -> Family:
    """Read the family that `args` specify, with branch lengths if `settings` require them."""
    if (args.example is None) == (args.path is None):
        raise InputError("give a tree and a table, or a directory, or --example MAG; see --help")
    path = args.path if args.example is None else get_example_path(args.example)
    return read_family(path, args.table, parse_read_options(args), need_lengths=settings.needs_branch_lengths)
