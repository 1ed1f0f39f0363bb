"""`splicewood dollo`: multi-state stochastic Dollo models of characters on a tree."""

import argparse

from splicewood.app.cli.dollo import options
from splicewood.app.cli.input_options import add_counts_option, add_tree_options
lazy from splicewood.app.cli.dollo.commands import COMMANDS

_COMMAND_HELP = {
    "loglik": "the log-likelihood at given rates",
    "fit": "maximum-likelihood rates, with 95% intervals",
    "sample": "the posterior of the rates, for the tree or for each branch",
    "compare": "marginal likelihoods of trees, and Bayes factors between them",
    "ancestors": "ancestral states, and the gains and losses on each branch",
    "families": "exon rates shared by gene families, for 'infer --dollo-rates'",
    "simulate": "simulate a character matrix under the model",
}


def configure_parser(parser: argparse.ArgumentParser) -> None:
    """Add the Dollo subcommands and their arguments to `parser`."""
    parser.set_defaults(run=_run_command)
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, help_text in _COMMAND_HELP.items():
        subparser = subparsers.add_parser(
            name,
            help=help_text.replace("%", "%%"),
            description=f"{help_text[0].upper()}{help_text[1:]}.",
            allow_abbrev=False,
        )
        options.add_input_arguments(subparser, name)
        if name in ("loglik", "ancestors", "simulate"):
            options.add_rate_options(subparser, name)
        options.add_model_options(subparser, name)
        if name in ("sample", "compare", "ancestors", "families"):
            options.add_sampling_options(subparser)
        elif name == "fit":
            subparser.add_argument("--seed", type=int, metavar="N", help="has no effect: a fit draws no random numbers")
        options.add_output_options(subparser, name)
        if name not in ("families", "simulate"):
            add_counts_option(subparser)
        add_tree_options(subparser)


def _run_command(args: argparse.Namespace) -> int:
    return COMMANDS[args.command](args)
