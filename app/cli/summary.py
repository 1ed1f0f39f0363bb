"""The text summary of a result."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import accumulate

from splicewood.app.cli.terminal import LABEL_WIDTH, PARSIMONY_CAUTION, format_paragraphs, wrap_paragraph
from splicewood.family import Family
from splicewood.forests.evidence import format_percent
from splicewood.forests.forest_set import ExonChange
from splicewood.forests.newick import format_change
from splicewood.io.omissions import format_left_out, format_lost_genes
from splicewood.jobs import StopReason
from splicewood.naming.clades import list_gene_names
from splicewood.parsimony.result import Result
from splicewood.text import format_count, format_items
lazy from splicewood.parsimony.gene_trees.cost import Bounds

_MAX_TREES = 10


def format_summary(result: Result, solution: int = 0, written_paths: Sequence[str] = ()) -> str:
    """Format the cost and optimality of `result`, its forest at index `solution`, its warnings, and `written_paths`."""
    header = [
        *describe_family(result.family),
        *_describe_ancestry(result),
        *_describe_model(result),
        ("Cost", _describe_cost(result)),
        ("Events", _describe_events(result, solution)),
        ("Ties", _describe_ties(result)),
        *([("Search", str(result.proof.topologies))] if result.proof.topologies else []),
    ]
    footer = [
        *_describe_warnings(result, solution),
        ("Caution", PARSIMONY_CAUTION),
        *([("Written", ", ".join(written_paths))] if written_paths else []),
    ]
    return "\n\n".join(
        filter(
            None, [format_paragraphs(header), "\n".join(_format_forest(result, solution)), format_paragraphs(footer)]
        )
    )


def join_truncated(items: Sequence[str], max_length: int) -> str:
    """Join as many of `items` as fit in `max_length` characters, followed by the number of the others."""
    item_count = bisect_right(list(accumulate(len(item) + 2 for item in items)), max_length)
    return format_items(items, max(1, item_count))


def format_cost(value: float) -> str:
    """Format `value` with at most three decimals, without trailing zeros."""
    return f"{round(value, 3):,.15g}"


def format_bounds(bounds: Bounds) -> str:
    """Format the minimum cost, or the interval of `bounds` if optimality is not proven."""
    if bounds.optimal:
        return format_cost(bounds.cost) if bounds.cost < math.inf else "no forest"
    return f"{format_cost(bounds.lower_bound)} to {format_cost(bounds.cost)} (not proven)"


def describe_family(family: Family) -> Iterator[tuple[str, str]]:
    """Yield the (label, text) paragraphs for the size of `family` and for what was excluded from its input."""
    sizes = [(len(family.tree.leaves), "gene"), (len(family.transcripts), "transcript"), (len(family.exons), "exon")]
    yield "Family", (f"{family.name}: " if family.name else "") + ", ".join(format_count(*size) for size in sizes)
    if family.pruned_leaves:
        leaves = format_count(len(family.pruned_leaves), "leaf", "leaves")
        yield "Pruned", f"{leaves} without transcripts: {join_truncated(family.pruned_leaves, 90)}"
    if family.dropped_genes:
        genes = format_count(len(family.dropped_genes), "gene")
        yield "Dropped", f"{genes} not in the tree: {join_truncated(family.dropped_genes, 90)}"
    if family.left_out:
        yield "Left out", f"by 'splicewood exons', {format_left_out(family.left_out)}"
    if family.lost_genes:
        yield "Lost", format_lost_genes(family.lost_genes)
    if family.notes:
        yield "Input", " ".join(family.notes)


def _describe_ancestry(result: Result) -> Iterator[tuple[str, str]]:
    if ancestry := result.ancestry:
        rates = ", ".join(f"{name.replace('_', ' ')} {rate:.3g}" for name, rate in ancestry.rates.items())
        yield "Exons", f"the most probable history under a Dollo model, at the {ancestry.origin}: {rates}"
        yield from (("Caution", note) for note in ancestry.notes)


def _describe_model(result: Result) -> Iterator[tuple[str, str]]:
    if result.settings.model == "extended":
        yield "Model", f"extended, with {result.settings.format_time_limit()}"


def format_stop_suffix(reason: StopReason | None) -> str:
    """Format `reason` as a parenthesised suffix, which is empty if `reason` is None."""
    return "" if not reason else " (interrupted)" if reason == "cancelled" else f" (stopped at the {reason})"


def _describe_cost(result: Result) -> str:
    if result.optimal:
        return f"{format_cost(result.cost)}, proven optimal in {max(result.seconds['solve'], 0.001):,.3f} s"
    stop_suffix = format_stop_suffix(result.proof.stopped)
    return (
        f"{format_cost(result.cost)}, NOT proven optimal{stop_suffix}; "
        f"no forest costs less than {format_cost(result.lower_bound)}"
    )


def _describe_events(result: Result, solution: int) -> str:
    text = ", ".join(
        f"{events} at {format_cost(cost)}" for events, cost, _ in result.evidence.list_event_costs(solution)
    )
    return text if result.settings.link else f"{text}; without the link rule"


def _describe_ties(result: Result) -> str:
    solution_count, forest_count = len(result.solutions), result.proof.forest_count
    if not result.optimal:
        return f"not known; this is {'the best forest' if solution_count == 1 else 'one of the best forests'} found"
    if not result.lists_ties:
        return "not looked for; other forests may cost the same"
    if result.complete:
        return (
            "none: this is the only optimal forest"
            if solution_count == 1
            else f"{solution_count:,} optimal forests, all listed"
        )
    stop_suffix = format_stop_suffix(result.proof.stopped)
    support_note = "shares are estimated from these uniform draws"
    if not result.has_shares:
        support_note = (
            "no shares are given, as the list is not a uniform sample" if solution_count > 1 else "no shares are given"
        )
    if forest_count is None:
        listed = format_count(solution_count, "optimal forest")
        return f"{listed} listed, and there may be more{stop_suffix}; {support_note}"
    total = f"{forest_count:,}" if forest_count < 10**12 else f"about {Decimal(forest_count):.1e}"
    return f"{total} optimal forests, of which {solution_count:,} listed{stop_suffix}; {support_note}"


def _format_forest(result: Result, solution: int) -> Iterator[str]:
    family, forest, solution_count = result.family, result.solutions[solution], len(result.solutions)
    title = f"Forest {solution + 1:,} of {solution_count:,}" if solution_count > 1 else "Forest"
    if solution_count > 1 and solution == 0:
        title += ", the best ranked" + ("" if result.complete else " of the sample")
    yield f"{title} (similarity index {forest.index:.3f})"
    names = list_gene_names(family)
    largest_trees = sorted(enumerate(forest.trees, 1), key=lambda entry: -len(result.trees[entry[1]].leaves))[
        :_MAX_TREES
    ]
    for tree_number, tree_index in sorted(largest_trees):
        tree = result.trees[tree_index]
        details = [_format_birth(result, tree_index, names)]
        if source_number := result.get_source_number(tree_index):
            source_changes = [
                _format_change(family, change) for change in result.branches[int(tree.branches[-1])].changes
            ]
            details[0] += f" from tree\xa0{source_number} " + (
                f"by {join_truncated(source_changes, 60)}" if source_changes else "as a copy"
            )
        if result.evidence.shows_support:
            details.append(f"in {format_percent(tree.support)} of optimal forests")
        if tree.deaths:
            details.append(f"lost or unannotated on {format_count(tree.deaths, 'branch', 'branches')}")
        changes = [
            f"{_format_change(family, change)}\xa0in\xa0{names[branch.gene]}"
            for branch in (reversed(result.history(tree_index)[:-1]) if tree.changes else ())
            for change in branch.changes
        ]
        if changes:
            details.append(join_truncated(changes, 60))
        leaves = join_truncated([format_transcript(family, leaf) for leaf in tree.leaves.tolist()], 120)
        yield wrap_paragraph(f"{f'Tree {tree_number}':{LABEL_WIDTH}}", leaves)
        yield wrap_paragraph(" " * (LABEL_WIDTH + 2), "; ".join(details))
    if omitted_count := len(forest.trees) - len(largest_trees):
        yield f"and {format_count(omitted_count, 'more tree')}, none larger; --orthologs FILE lists them all"


def _format_change(family: Family, change: ExonChange) -> str:
    return format_change(family, change) + "?" * (not change.certain)


def _format_birth(result: Result, tree: int, names: Sequence[str]) -> str:
    if not result.has_forced_link(tree):
        record = result.trees[tree]
        if len(record.leaves) == 1 and record.source is None:
            return f"no ortholog found among the annotated transcripts; counted as a birth in {names[record.root]}"
        return f"born in {names[record.root]}" + " or earlier" * (record.source is None)
    birth_genes = [names[gene] for gene in dict.fromkeys(result.get_birth_genes(tree))]
    return f"joined by a forced link; its parts are born in {join_truncated(birth_genes, 60)}"


def format_transcript(family: Family, index: int) -> str:
    """Format the transcript at `index` as its gene and its name, which stay on one line."""
    row = family.list_metadata(index)[0]
    return f"{row.gene}\xa0{row.name or row.transcript}"


def _describe_warnings(result: Result, solution: int) -> Iterator[tuple[str, str]]:
    family, forced_links = result.family, result.proof.forced_links
    if forced_links:
        siblings: dict[int, list[str]] = {}
        for gene in sorted(forced_links):
            siblings.setdefault(family.tree.parents[gene], []).append(family.tree.names[gene])
        links = [
            " with ".join(names if len(names) == 2 else [", ".join(names), "a sibling"]) for names in siblings.values()
        ]
        yield (
            "Forced",
            f"only the link rule joins {join_truncated(links, 100)}: weak evidence of orthology (see --no-link)",
        )
    elif forced_links is None and result.settings.link:
        yield "Forced", "it was not established which links only the link rule makes"
    if twins := result.find_separated_twins(solution):
        trees = result.tree_of(solution)
        # One representative transcript per tree.
        groups = [{int(trees[twin]): format_transcript(family, twin) for twin in reversed(group)} for group in twins]
        examples = [" = ".join(list(group.values())[:2]) for group in groups]
        yield "Twins", f"identical, yet in different trees, so perhaps orthologs: {join_truncated(examples, 120)}"
