"""`splicewood signal`: a permutation test of the cost on the gene tree, against trees with shuffled leaves."""

import argparse
import math
from collections import Counter
from collections.abc import Iterator
from statistics import median_low

from splicewood.app.cli import EXIT_INTERRUPTED, EXIT_SUCCESS
from splicewood.app.cli.input_options import add_column_options, add_tree_options
from splicewood.app.cli.model import (
    add_family_arguments,
    add_model_options,
    add_time_limit_option,
    load_family,
    parse_settings,
)
from splicewood.app.cli.outputs import add_quiet_option, check_outputs, emit_json, should_print_summary
from splicewood.app.cli.terminal import format_paragraphs, run_with_progress
from splicewood.text import format_count
lazy from splicewood.analyses import signal
lazy from splicewood.app.cli.summary import describe_family, format_bounds, format_cost
lazy from splicewood.parsimony.gene_trees.cost import get_gene_event_cost
lazy from splicewood.parsimony.gene_trees.documents import signal_to_dict
lazy from splicewood.parsimony.gene_trees.signal import Signal

_BIN_COUNT, _BAR_WIDTH = 12, 40


def configure_parser(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `signal` to `parser`."""
    add_family_arguments(parser)
    parser.add_argument(
        "--shuffles", type=int, default=499, metavar="N", help="the number of permutations (default: %(default)s)"
    )
    parser.add_argument("--seed", type=int, default=1, metavar="N", help="the random seed (default: %(default)s)")
    add_time_limit_option(parser, "all the shuffles together")
    parser.add_argument("--json", metavar="FILE", help="the test, with every shuffle's cost; - for standard output")
    add_quiet_option(parser)
    add_model_options(parser)
    add_tree_options(parser)
    add_column_options(parser)
    parser.set_defaults(run=run_command)


def run_command(args: argparse.Namespace) -> int:
    """Run the permutation test, print its summary, and return the exit status."""
    settings = parse_settings(args)
    family = load_family(args, settings)
    check_outputs([args.json], family.paths)

    options = {"shuffles": args.shuffles, "seed": args.seed}
    result, is_interrupted = run_with_progress(lambda job: signal(family, settings, **options, job=job), args.quiet)
    if args.json is not None:
        emit_json(signal_to_dict(result), args.json, family.paths)
    if should_print_summary(args):
        print(format_paragraphs(_describe_test(result)), "", *_format_histogram(result), sep="\n")
    return EXIT_INTERRUPTED if is_interrupted else EXIT_SUCCESS


def _describe_test(result: Signal) -> Iterator[tuple[str, str]]:
    yield from describe_family(result.family)
    event_cost = format_cost(get_gene_event_cost(result.settings))
    events = f"{format_count(result.gene_events, 'gene event')} (exon gains and losses) at {event_cost} each"
    yield "Cost", f"{format_bounds(result.observed)} on the gene tree, including {events}"
    costs = sorted(shuffle.cost for shuffle in result.null)
    cost_range = f"{format_cost(costs[0])} to {format_cost(costs[-1])}, median {format_cost(median_low(costs))}"
    stop_suffix = f" ({'interrupted' if result.stopped == 'cancelled' else 'out of time'})" * bool(result.stopped)
    yield "Null", f"{cost_range}, in {format_count(len(costs), 'shuffle')} of the leaves{stop_suffix}"
    relation, verb = ("<=", "may cost") if result.undecided else ("=", "cost")
    yield "Signal", f"p {relation} {result.p_value:.3g}: {result.as_cheap:,} of the shuffles {verb} as little"
    if unproven_count := sum(not shuffle.optimal for shuffle in result.null):
        shuffles = format_count(unproven_count, "shuffle")
        if result.undecided:
            yield "Caution", f"{shuffles} stopped short of a proof, and may cost less than is shown"
        else:
            yield "Note", f"the costs shown for {shuffles} are upper bounds; the p-value does not depend on them"


def _format_histogram(result: Signal) -> Iterator[str]:
    costs = [result.observed.cost, *(shuffle.cost for shuffle in result.null)]
    finite_costs = [round(cost * 1000) for cost in costs if cost < math.inf]
    min_cost, cost_step = (
        min(finite_costs, default=0),
        math.gcd(*(cost - finite_costs[0] for cost in finite_costs)) or 1,
    )
    bin_width = cost_step * ((max(finite_costs, default=0) - min_cost) // cost_step // _BIN_COUNT + 1)
    observed_bin, *null_bins = [
        (round(cost * 1000) - min_cost) // bin_width if cost < math.inf else _BIN_COUNT for cost in costs
    ]
    counts = Counter(null_bins)
    last_bin = max((bin_index for bin_index in (observed_bin, *null_bins) if bin_index < _BIN_COUNT), default=-1)
    for bin_index in [*range(last_bin + 1), *{_BIN_COUNT} & {observed_bin, *null_bins}]:
        bin_edges = (
            format_cost((min_cost + bin_index * bin_width + offset) / 1000) for offset in (0, bin_width - cost_step)
        )
        label = "no forest" if bin_index == _BIN_COUNT else " to ".join(dict.fromkeys(bin_edges))
        bar = "#" * math.ceil(_BAR_WIDTH * counts[bin_index] / max(counts.values()))
        yield f"{label:>18} {counts[bin_index]:>6,} {bar}{' <- the gene tree' * (bin_index == observed_bin)}".rstrip()
