"""`splicewood rank`: rank alternative gene trees for one exon table by cost, and test the differences."""

import argparse
from collections.abc import Iterator

from splicewood.app.cli import EXIT_INTERRUPTED, EXIT_SUCCESS
from splicewood.app.cli.input_options import add_column_options, add_tree_options, parse_read_options
from splicewood.app.cli.model import add_model_options, add_time_limit_option, parse_settings
from splicewood.app.cli.outputs import add_quiet_option, check_outputs, emit_json, should_print_summary
from splicewood.app.cli.terminal import format_paragraphs, run_with_progress
from splicewood.io.load import read_rivals
from splicewood.text import escape_control_characters
lazy from splicewood.analyses import rank_trees
lazy from splicewood.app.cli.summary import format_bounds, format_cost
lazy from splicewood.parsimony.gene_trees.cost import get_gene_event_cost
lazy from splicewood.parsimony.gene_trees.documents import ranking_to_dict
lazy from splicewood.parsimony.gene_trees.ranking import SIGNIFICANCE_LEVEL, Ranking


def configure_parser(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `rank` to `parser`."""
    parser.usage = "%(prog)s TABLE TREE [TREE ...] [options]"
    parser.add_argument("table", metavar="TABLE", help="the exon table, or a family directory")
    parser.add_argument("trees", nargs="+", metavar="TREE", help="Newick, NHX or NEXUS; a file may have several")
    add_time_limit_option(parser, "all the trees together")
    parser.add_argument("--json", metavar="FILE", help="the ranking; - for standard output")
    add_quiet_option(parser)
    add_model_options(parser)
    add_tree_options(parser)
    add_column_options(parser)
    parser.set_defaults(run=run_command)


def run_command(args: argparse.Namespace) -> int:
    """Solve the family on each tree, print the ranking, and return the exit status."""
    settings = parse_settings(args)
    families = read_rivals(args.table, args.trees, parse_read_options(args), need_lengths=settings.needs_branch_lengths)
    inputs = {path for family in families.values() for path in family.paths}
    check_outputs([args.json], inputs)

    ranking, is_interrupted = run_with_progress(lambda job: rank_trees(families, settings, job=job), args.quiet)
    if args.json is not None:
        emit_json(ranking_to_dict(ranking), args.json, inputs)
    if should_print_summary(args):
        print(*_format_table(ranking), "", format_paragraphs(_describe_ranking(ranking)), sep="\n")
    return EXIT_INTERRUPTED if is_interrupted else EXIT_SUCCESS


def _format_table(ranking: Ranking) -> Iterator[str]:
    rows = [("Rank", "Cost", "Gene events", "p", "Tree")]
    for rival in sorted(ranking.rivals, key=lambda rival: (rival.rank, rival.bounds.cost)):
        event_count = "" if rival.gene_events is None else f"{rival.gene_events:,}"
        p_value = f"{rival.p_value:.2f}" if rival.resample_count else ""
        name = escape_control_characters(rival.name)
        rows.append((str(rival.rank), format_bounds(rival.bounds), event_count, p_value, name))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join([*map(str.rjust, row[:-1], widths[:-1], strict=True), row[-1]])


def _describe_ranking(ranking: Ranking) -> Iterator[tuple[str, str]]:
    worse_count, other_count = sum(rival.rank > 1 for rival in ranking.rivals), len(ranking.rivals) - 1
    if not worse_count:
        yield "Result", "no tree is significantly better than another, so all share rank 1"
    else:
        others = "the other" if other_count == 1 else f"{worse_count:,} of the other {other_count:,}"
        yield "Result", f"the cheapest tree is significantly better than {others}"
    yield "Test", f"p is against the cheapest tree, over resampled exons; the level is {SIGNIFICANCE_LEVEL}"
    event_cost = format_cost(get_gene_event_cost(ranking.settings))
    yield "Cost", f"the best forest, plus {event_cost} for each exon that a gene gains or loses"
    if ranking.stopped:
        reason = "interrupted" if ranking.stopped == "cancelled" else "out of time"
        yield "Caution", f"{reason}: an unfinished solve or test can hide a difference"
