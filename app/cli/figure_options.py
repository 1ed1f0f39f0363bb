"""The options that curate and size a figure, shared by the commands that draw forests."""

import argparse
import math
import sys
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

from splicewood.errors import InputError
from splicewood.family import Family
from splicewood.text import fold_name, format_names, normalise_name, quote_name
lazy from splicewood.app.figure.export import export_figure
lazy from splicewood.forests.forest_set import ForestSet
lazy from splicewood.io.exclusions import Exclusions, TranscriptKey, apply_exclusions
lazy from splicewood.layout.cache import find_consensus
lazy from splicewood.layout.fitting import validate_page_width
lazy from splicewood.layout.labels import Labels
lazy from splicewood.layout.options import WIDTH_PRESETS, FigureOptions, get_transcript_key

type SolutionSelector = int | Literal["all", "consensus"]

# Options whose `dest` is a field of `FigureOptions`, and whose default is None.
_SWITCHES = {
    "caption": "the lines under the title",
    "legend": "the legend",
    "hide_lone": "hide lineages of one transcript",
    "order_by_lineage": "order rows by lineage number",
    "fold": "one column for exons that go together",
    "branch_lengths": "draw the tree to scale",
    "ancestor_names": "name the ancestors",
}
_VALUES = {
    "width_mm": "width",
    "kind": "layout",
    "title": "title",
    "font": "font",
    "font_points": "font-size",
    "palette": "palette",
}
_LISTS = {
    "lineage": ("LINEAGE", "show only these lineages"),
    "label": ("NAME=TEXT", "relabel a gene, transcript or exon; *text* is italic in a gene's name"),
    "name_lineage": ("LINEAGE=NAME", "name a lineage"),
    "colour": ("LINEAGE=#RRGGBB", "colour a lineage"),
    "rotate": ("CLADE", "reverse the children of a clade"),
    "collapse": ("CLADE", "collapse a clade"),
}


def add_width_option(group: argparse._ActionsContainer) -> None:
    """Add `--width` to `group`."""
    text = "lay the figure out for this width: millimetres, one-column (85) or two-column (180)"
    group.add_argument("--width", dest="width_mm", type=_parse_width, metavar="MM", help=text)


def add_figure_options(parser: argparse.ArgumentParser) -> None:
    """Add the figure options, and `--leave-out`, to `parser`."""
    group = parser.add_argument_group(
        "the figure",
        "A LINEAGE is its number or one of its transcripts, as NAME or GENE:NAME. A CLADE is an ancestor's name, or "
        "GENE+GENE. Options with either, --label and --leave-out can be repeated.",
    )
    add_width_option(group)
    group.add_argument(
        "--layout",
        dest="kind",
        choices=["auto", "full", "summary"],
        help="auto: the summary if the full figure does not fit --width",
    )
    group.add_argument("--title", metavar="TEXT", help="the heading; *text* is italic")
    group.add_argument("--font", metavar="FAMILY", help="the font (default: Arial)")
    group.add_argument(
        "--font-size", dest="font_points", type=float, metavar="PT", help="the smallest text at --width (default: 6)"
    )
    group.add_argument("--palette", choices=["colour", "grey"], help="the colours of lineages")
    for name, text in _SWITCHES.items():
        group.add_argument(f"--{name.replace('_', '-')}", action=argparse.BooleanOptionalAction, help=text)
    for name, (metavar, text) in _LISTS.items():
        group.add_argument(f"--{name.replace('_', '-')}", action="append", default=[], metavar=metavar, help=text)
    group.add_argument("--reference", metavar="GENE", help="the gene whose transcripts and exons give the names")
    group.add_argument(
        "--leave-out",
        action="append",
        default=[],
        metavar="NAME",
        help="solve without this gene, clade or transcript; affects every output",
    )


def parse_solution_selector(text: str) -> SolutionSelector:
    """Parse the value `text` of `--solution`: a rank from 1, which becomes an index, `all` or `consensus`."""
    if text in ("all", "consensus"):
        return "all" if text == "all" else "consensus"
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a rank from 1, all or consensus, got {text!r}")
    return int(text) - 1


def select_family(args: argparse.Namespace, family: Family) -> Family:
    """Validate the figure options in `args`, and return `family` without what `--leave-out` names."""
    for name in (*_SWITCHES, *_VALUES, *_LISTS):
        if getattr(args, name) not in (None, []) and not args.figure:
            raise InputError(f"--{_VALUES.get(name, name).replace('_', '-')} requires --figure FILE")
    if not args.figure and not args.leave_out:
        return family
    return apply_exclusions(family, parse_figure_options(args, family).excluded)


def write_requested_figure(
    args: argparse.Namespace,
    family: Family,
    result: ForestSet,
    path: str,
    solution: SolutionSelector,
    base: FigureOptions | None = None,
) -> None:
    """Draw `solution` of `result` to `path` with the options in `args`. `family` is the input before `--leave-out`."""
    index = solution if isinstance(solution, int) else find_consensus(result) if solution == "consensus" else 0
    if index >= len(result.solutions):
        raise InputError(f"there is no solution {index + 1:,}: the last is {len(result.solutions):,}")
    lineage_keys = [
        get_transcript_key(result.family, int(result.trees[tree].leaves[0])) for tree in result.solutions[index].trees
    ]
    options = parse_figure_options(args, family, base, lineage_keys)
    notes = export_figure(result, path, solution, options=options, dpi=getattr(args, "dpi", None))
    if notes and not args.quiet:
        print(f"splicewood: in the figure, {'; '.join(notes)}", file=sys.stderr)


def parse_figure_options(
    args: argparse.Namespace,
    family: Family,
    base: FigureOptions | None = None,
    lineage_keys: list[TranscriptKey] | None = None,
) -> FigureOptions:
    """Return `base` updated from `args`. Raise `InputError` for a name that `family` lacks.

    `lineage_keys` has one transcript of each lineage, by number. Without it, lineage numbers are skipped.
    """
    base = base or FigureOptions.from_family(family)
    index = _NameIndex(family, base, lineage_keys)
    fields: dict[str, Any] = {
        name: getattr(args, name) for name in (*_SWITCHES, *_VALUES) if getattr(args, name) is not None
    }
    if args.lineage:
        fields["lineages"] = {key for name in args.lineage for key in index.find_lineages(name, "--lineage")}
    if args.reference:
        fields["reference_gene"] = index.find_gene(args.reference, "--reference", is_clade=False)
    for field, option, names in ("rotated", "--rotate", args.rotate), ("collapsed", "--collapse", args.collapse):
        fields[field] = getattr(base, field) | {index.find_gene(name, option, is_clade=True) for name in names}
    for field, option, pairs in (
        ("lineage_names", "--name-lineage", args.name_lineage),
        ("colours", "--colour", args.colour),
    ):
        fields[field] = dict(getattr(base, field))
        for name, value in _split_pairs(pairs, option):
            fields[field] |= dict.fromkeys(index.find_lineages(name, option), value)
    for kind in "gene", "transcript", "exon":
        fields[f"{kind}_names"] = dict(getattr(base, f"{kind}_names"))
    for name, value in _split_pairs(args.label, "--label"):
        kind, keys = index.find_items(name, "--label", ("gene", "transcript", "exon"))
        fields[f"{kind}_names"] |= dict.fromkeys(keys, value)
    excluded: dict[str, set[Any]] = {"gene": set(base.excluded.genes), "transcript": set(base.excluded.transcripts)}
    for name in args.leave_out:
        kind, keys = index.find_items(name, "--leave-out", ("gene", "transcript"))
        excluded[kind].update(keys)
    options = replace(
        base, **fields, excluded=Exclusions(frozenset(excluded["gene"]), frozenset(excluded["transcript"]))
    )
    validate_page_width(options)
    return options


class _NameIndex:
    """Lookup of the names that users type: identifiers or displayed names, exact or else ignoring case."""

    def __init__(self, family: Family, options: FigureOptions, lineage_keys: list[TranscriptKey] | None):
        self._family, self._lineage_keys = family, lineage_keys
        tree, labels = family.tree, Labels(family, options)
        self._entries: list[tuple[str, str, Any]] = []  # name, kind, key
        for name, label in zip(tree.names, labels.genes, strict=True):
            self._entries += [(alias, "gene", name) for alias in (name, label.text, f"gene:{name}")]
        for name, text in zip(family.exons, labels.exons, strict=True):
            self._entries += [(alias, "exon", name) for alias in (name, text, f"exon:{name}")]
        for transcript, text in zip(family.transcripts, labels.transcripts, strict=True):
            gene = tree.names[transcript.gene]
            for name in *transcript.names, text:
                self._entries += [(alias, "transcript", (gene, transcript.name)) for alias in (name, f"{gene}:{name}")]

    def find_items(self, name: str, option: str, kinds: tuple[str, ...]) -> tuple[str, list[Any]]:
        """Return the one of `kinds` that `name` belongs to, and the keys of all its items with that name."""
        name, entries = normalise_name(name), [entry for entry in self._entries if entry[1] in kinds]
        matches = [entry for entry in entries if entry[0] == name] or [
            entry for entry in entries if entry[0].casefold().replace("_", " ") == name.casefold().replace("_", " ")
        ]
        if not matches and "gene" in kinds and "+" in name:
            genes = [self.find_gene(part, option, is_clade=False) for part in name.split("+")]
            return "gene", [self._find_common_ancestor(genes)]
        if not matches:
            known_names = list(dict.fromkeys(key if isinstance(key, str) else ":".join(key) for _, _, key in entries))
            similar_names = [known for known in known_names if fold_name(name) in fold_name(known)] or known_names
            raise InputError(
                f"{option}: no {' or '.join(kinds)} is named {quote_name(name)}; try {format_names(similar_names)}"
            )
        if len(matched_kinds := sorted({kind for _, kind, _ in matches})) > 1:
            raise InputError(
                f"{option}: {quote_name(name)} is ambiguous ({', '.join(matched_kinds)}); write gene:NAME, exon:NAME "
                "or GENE:TRANSCRIPT"
            )
        return matched_kinds[0], list(dict.fromkeys(key for _, _, key in matches))

    def find_gene(self, name: str, option: str, is_clade: bool) -> str:
        """Return the identifier of the gene `name`, which must be an ancestor if `is_clade` is set, or else a leaf."""
        tree = self._family.tree
        identifier: str = self.find_items(name, option, ("gene",))[1][0]
        if bool(tree.children[tree.names.index(identifier)]) != is_clade:
            expected = "an ancestor, or GENE+GENE" if is_clade else "a leaf of the tree"
            raise InputError(f"{option}: expected {expected}, got {quote_name(name)}")
        return identifier

    def find_lineages(self, name: str, option: str) -> list[TranscriptKey]:
        """Return a transcript of each lineage that `name` identifies. A number is a lineage, not a transcript."""
        if not (name.isascii() and name.isdecimal() and len(name) < 7):
            return self.find_items(name, option, ("transcript",))[1]
        if self._lineage_keys is None:
            return []
        if not 1 <= int(name) <= len(self._lineage_keys):
            raise InputError(f"{option}: lineages are numbered from 1 to {len(self._lineage_keys)}, got {name}")
        return [self._lineage_keys[int(name) - 1]]

    def _find_common_ancestor(self, names: list[str]) -> str:
        tree = self._family.tree
        genes = set(map(tree.names.index, names))
        while len(genes) > 1:
            genes = genes - {min(genes)} | {tree.parents[min(genes)]}
        return tree.names[genes.pop()]


def _split_pairs(pairs: Iterable[str], option: str) -> list[tuple[str, str]]:
    parts = [(pair[:1], *pair[1:].partition("=")) for pair in pairs]
    for first, rest, separator, _ in parts:
        if not separator:
            raise InputError(f"{option}: expected NAME=VALUE, got {quote_name(first + rest)}")
    return [(first + rest, value.strip()) for first, rest, _, value in parts]


def _parse_width(text: str) -> float:
    try:
        width = WIDTH_PRESETS.get(text) or float(text.lower().removesuffix("mm"))
    except ValueError:
        width = math.nan
    if not 0 < width <= 5000:
        raise argparse.ArgumentTypeError(f"expected millimetres up to 5000, one-column or two-column, got {text!r}")
    return width
