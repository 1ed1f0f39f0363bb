"""The arguments of the Dollo commands. An omitted option is None, so that the library's default applies."""

import argparse

from splicewood.app.cli.outputs import add_quiet_option


def add_input_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    """Add the input file arguments of `command` to `parser`."""
    tree_help, matrix_help = (
        "Newick or NEXUS" + ", with branch lengths" * (command in ("loglik", "simulate")),
        "a character matrix: a table in either orientation, or NEXUS",
    )
    if command == "families":
        parser.add_argument(
            "directories", nargs="+", metavar="DIRECTORY", help="a family whose tree has branch lengths"
        )
    elif command == "simulate":
        parser.add_argument("tree", metavar="TREE", help=tree_help)
    else:
        if command == "compare":
            parser.add_argument("matrix", nargs="?", metavar="MATRIX", help=matrix_help)
            parser.add_argument("trees", nargs="*", metavar="TREE", help="a rooted tree, or a file of several")
        else:
            parser.add_argument("tree", nargs="?", metavar="TREE", help=tree_help)
            parser.add_argument("matrix", nargs="?", metavar="MATRIX", help=matrix_help)
        parser.add_argument("--example", action="store_true", help="use the bundled, simulated matrix and trees")


def add_rate_options(parser: argparse.ArgumentParser, command: str) -> None:
    """Add the options of `command` that specify fixed rates."""
    group = parser.add_argument_group("rates" + " (by default, their posterior)" * (command == "ancestors"))
    source_group = group.add_mutually_exclusive_group(required=command != "ancestors")
    source_group.add_argument(
        "--mu", type=_parse_numbers, metavar="RATE[,RATE]", help="the death rate, or one for each live state"
    )
    source_group.add_argument("--rates", metavar="FILE", help="read the rates from the JSON of a fit or a sample")
    group.add_argument("--kappa", type=float, metavar="K", help="state j is entered at rate kappa * pi[j]")
    equilibrium_group = group.add_mutually_exclusive_group()
    equilibrium_group.add_argument("--pi2", type=float, metavar="P", help="the equilibrium frequency of state 2 of 2")
    equilibrium_group.add_argument(
        "--pi", type=_parse_numbers, metavar="P,P,...", help="the equilibrium frequency of each state"
    )
    equilibrium_group.add_argument(
        "--q", type=_parse_matrix, metavar="ROW;ROW", help="any rate matrix, as in '0,1.2;0.5,0'"
    )
    if command == "loglik":
        group.add_argument(
            "--lambda", dest="birth_rate", type=float, metavar="RATE", help="the birth rate (default: integrated out)"
        )
    elif command == "simulate":
        size_group = group.add_mutually_exclusive_group(required=True)
        size_group.add_argument("--lambda", dest="birth_rate", type=float, metavar="RATE", help="the birth rate")
        size_group.add_argument("--characters", type=int, metavar="N", help="the number of characters to record")
        group.add_argument(
            "--hidden", type=float, default=0.0, metavar="FRACTION", help="the fraction of unknown cells"
        )
        group.add_argument("--seed", type=int, default=1, metavar="N", help="the random seed (default: 1)")


def add_model_options(parser: argparse.ArgumentParser, command: str) -> None:
    """Add the options of `command` for the observation rule and the free parameters."""
    group = parser.add_argument_group("the model")
    if command != "families":
        group.add_argument(
            "--observed",
            metavar="RULE",
            help="which characters were recorded: any, variable, min:R, taxon:NAME, or several as in variable,min:2 "
            "(any, unless the data contradict it)",
        )
    group.add_argument(
        "--births", type=_parse_numbers, metavar="P,P,...", help="state frequencies at birth (the equilibrium)"
    )
    if command not in ("families", "simulate"):
        group.add_argument(
            "--unknown",
            type=_normalise_choice,
            choices=("by_mask", "per_tip", "ignore"),
            help="the ascertainment correction for ? cells (by_mask); ignore is biased, as BEAST is",
        )
    if command in ("loglik", "simulate"):
        return
    group.add_argument(
        "--death",
        type=_normalise_choice,
        choices=("shared", "by_state"),
        help="one death rate, or one for each state (shared)",
    )
    if command == "families":
        return
    group.add_argument("--states", type=int, metavar="K", help="the number of live states (the highest in a cell)")
    group.add_argument(
        "--changes",
        type=_normalise_choice,
        choices=("equal_input", "free"),
        help="among three or more states: kappa * pi[j], or independent rates (equal_input)",
    )
    branch_group = group.add_mutually_exclusive_group()
    branch_group.add_argument(
        "--branch-rates",
        action="store_const",
        const=True,
        help="gain and loss rates for each branch ("
        + {
            "compare": "the default",
            "ancestors": "the default if one rate is rejected, or the tree has no lengths",
        }.get(command, "the default if the tree has no lengths")
        + ")",
    )
    branch_group.add_argument(
        "--fixed-lengths" if command == "compare" else "--one-rate",
        dest="branch_rates",
        action="store_const",
        const=False,
        help="one gain and one loss rate, on the branch lengths as written",
    )
    branch_group.add_argument(
        "--clock", action="store_true", help="estimate node heights, with mu = 1, on the topology"
    )
    group.add_argument(
        "--tip-ages", metavar="NAME=AGE,...", help="with --clock, the ages of older tips; mu is then estimated"
    )
    group.add_argument(
        "--gamma",
        action=argparse.BooleanOptionalAction,
        help="rates that vary between characters, in four categories (under branch rates, as a test decides)",
    )


def add_sampling_options(parser: argparse.ArgumentParser) -> None:
    """Add the options for the convergence targets and the limits of MCMC."""
    group = parser.add_argument_group("sampling")
    group.add_argument("--seed", type=int, metavar="N", help="the random seed (1)")
    group.add_argument("--chains", type=int, metavar="N", help="the number of chains (4)")
    group.add_argument("--ess", type=int, metavar="N", help="the target effective sample size (2000)")
    group.add_argument("--r-hat", type=float, metavar="R", help="the target R-hat (1.01)")
    group.add_argument("--max-draws", type=int, metavar="N", help="the maximum number of draws per chain (100000)")
    group.add_argument(
        "--time-limit", type=float, metavar="SECONDS", help="stop after this time, and keep the draws (600)"
    )


def add_output_options(parser: argparse.ArgumentParser, command: str) -> None:
    """Add the output options of `command`."""
    group = parser.add_argument_group("outputs")
    json_content = "the true histories" if command == "simulate" else "the whole result"
    group.add_argument("--json", metavar="FILE", help=f"{json_content}; - for standard output, without the summary")
    if command == "simulate":
        group.add_argument("--output", "-o", dest="table", required=True, metavar="FILE", help="the matrix, as a table")
    elif command != "loglik":
        table_content = {"compare": "trees", "ancestors": "branches"}.get(command, "estimates")
        group.add_argument("--table", metavar="FILE", help=f"the {table_content}, as .tsv, .csv or .xlsx")
    if command not in ("loglik", "simulate"):
        group.add_argument("--figure", metavar="FILE", help="a plot of the result, as .svg, .pdf or .png")
        group.add_argument("--width", type=float, metavar="MM", help="the width of the plot's page")
    if command in ("fit", "sample", "compare", "ancestors"):
        group.add_argument(
            "--plot",
            choices=("check", "cumulative") if command == "compare" else ("check",),
            help="draw the predictive check instead"
            + ", or the cumulative marginal likelihoods" * (command == "compare"),
        )
    if command in ("sample", "families"):
        group.add_argument("--log", metavar="NAME", help="the draws for Tracer, as NAME.1.log, NAME.2.log, ...")
    if command == "ancestors":
        detail_group = group.add_mutually_exclusive_group()
        detail_group.add_argument(
            "--characters", dest="character_table", metavar="FILE", help="a table of states by node"
        )
        detail_group.add_argument(
            "--branches-only", action="store_true", help="omit per-character records from the JSON"
        )
    add_quiet_option(group)


def _normalise_choice(text: str) -> str:
    return text.lower().replace("-", "_")


def _parse_numbers(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected comma-separated numbers, got {text!r}") from None


def _parse_matrix(text: str) -> list[tuple[float, ...]]:
    rows = list(map(_parse_numbers, text.split(";")))
    if any(len(row) != len(rows) for row in rows):
        raise argparse.ArgumentTypeError(f"expected a square rate matrix with rows separated by ';', got {text!r}")
    return rows
