"""Formatting of the labels and headings of a figure."""

from splicewood.family import Family
from splicewood.forests.forest_set import Branch, ExonChange
from splicewood.layout.labels import Labels
from splicewood.layout.marks import format_display_name
from splicewood.text import format_count

MINUS = "\N{MINUS SIGN}"
DELTA = "\N{GREEK CAPITAL LETTER DELTA}"


def format_change(labels: Labels, change: ExonChange) -> str:
    """Format `change` as `+5a`, `-5a` or `5a→long`, with a question mark if its branch is ambiguous."""
    if change.after is None:
        label = MINUS + labels.exons[change.exon]
    elif change.before is None:
        label = "+" + labels.format_exon(change.exon, change.after)
    else:
        label = f"{labels.exons[change.exon]}→{labels.family.variants[change.exon][change.after] or 'plain'}"
    return format_display_name(label) + ("" if change.certain else "?")


def format_branch_changes(labels: Labels, branch: Branch, max_named_changes: int) -> str:
    """Format the costed exon changes of `branch`, or their count if there are more than `max_named_changes`."""
    if len(branch.changes) > max_named_changes:
        return f"{DELTA}{len(branch.changes)}"
    return " ".join(format_change(labels, change) for change in branch.changes)


def format_family_size(family: Family) -> str:
    """Format the gene, transcript and exon counts of `family`."""
    sizes = [(len(family.tree.leaves), "gene"), (len(family.transcripts), "transcript"), (len(family.exons), "exon")]
    return ", ".join(format_count(*size) for size in sizes)
