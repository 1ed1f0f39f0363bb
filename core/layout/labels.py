"""The displayed names of genes, transcripts and exons: defaults from the input, overridden by the user's renames."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from splicewood.family import Family
from splicewood.layout.marks import MAX_NAME_LENGTH, format_display_name
from splicewood.layout.options import SCREEN_DENSITY, FigureOptions, index_transcripts
from splicewood.layout.rich_text import RichText, join_rich_texts
from splicewood.naming.clades import find_lineage, name_ancestors
from splicewood.naming.coordinates import ExonCoordinates
from splicewood.naming.exon_numbers import number_exons
from splicewood.tree import GeneTree

# A binomial or trinomial with Latin endings, which excludes common names such as house_mouse, and an optional suffix.
_SPECIES = re.compile(
    r"(?P<genus>[A-Za-z][a-z]*(?:a|o|us|um|is|ys|es|os|as|on|ps|x|ur|er)|[Pp]an)"
    r"(?P<epithets>(?:[_ ](?!alpha|beta|gamma|delta)[a-z]{2,}(?:a|ae|i|s|um|x|or|er|o|le|se|ur|on)){1,2})"
    r"(?:[_ |](?P<suffix>.+))?"
)
_ACCESSION = re.compile(r"[0-9]{5}")
_TOKEN = re.compile(r"[^\W_]+")


class DefaultNames(NamedTuple):
    """The names that the input gives, by index. They are not yet shortened."""

    genes: list[RichText]
    transcripts: list[str]
    exons: list[str]


def build_default_names(family: Family, reference_gene: str | None) -> DefaultNames:
    """Return the names of the items of `family`. `reference_gene` gives the exon numbers."""
    genes = [format_species_name(name) for name in family.tree.names]
    for gene, text in _name_leaves(family).items():
        genes[gene] = text
    for gene, name in name_ancestors(family).items():
        genes[gene] = RichText(format_display_name(name))
    return DefaultNames(genes, _name_transcripts(family), number_exons(family, reference_gene))


def _name_leaves(family: Family) -> dict[int, RichText]:
    """Name each gene that has an accession after its species, with its symbol or accession where that is ambiguous."""
    tree = family.tree
    species = {
        leaf: format_species_name(family.species[name])
        for leaf in tree.leaves
        if (name := tree.names[leaf]) in family.species and _ACCESSION.search(name) and not find_lineage(name)
        if not name.startswith(family.species[name])
    }
    symbols = {leaf: format_display_name(family.symbols.get(tree.names[leaf], "")) for leaf in species}
    species_counts = Counter(family.species.values())
    symbol_counts = Counter((species[leaf], symbols[leaf]) for leaf in species)
    names = {}
    for leaf, text in species.items():
        is_distinct = symbols[leaf] and symbol_counts[text, symbols[leaf]] == 1
        suffix = symbols[leaf] if is_distinct else format_display_name(tree.names[leaf])
        is_only_gene = species_counts[family.species[tree.names[leaf]]] == 1
        names[leaf] = text if is_only_gene else join_rich_texts([text, " ", suffix])
    return names


def _name_transcripts(family: Family) -> list[str]:
    """Return the annotated name of each transcript, or its identifier if it has none that is unique in its gene."""
    if not family.metadata:
        return [transcript.name for transcript in family.transcripts]
    rows = [family.list_metadata(index)[0] for index in range(len(family.transcripts))]
    counts = Counter((row.gene, name) for row in rows for name in {row.name, row.transcript})
    return [row.name if row.name and counts[row.gene, row.name] == 1 else row.transcript for row in rows]


class Labels:
    """The text of every gene, transcript and exon in a figure. Identifiers longer than `max_length` are shortened."""

    def __init__(self, family: Family, options: FigureOptions, max_length: int = SCREEN_DENSITY.max_name_length):
        self.family, self.coordinates = family, ExonCoordinates(family)
        tree, defaults = family.tree, build_default_names(family, options.reference_gene)
        self.genes = [
            RichText.from_markup(format_display_name(options.gene_names[name])) if name in options.gene_names else text
            for name, text in zip(tree.names, defaults.genes, strict=True)
        ]
        self.first_leaf_names: dict[int, RichText] = {}  # for each ancestor that is named after two leaves
        self._name_unlabelled_ancestors(tree)

        self.transcripts: list[str] = []
        for _, indices in groupby(range(len(family.transcripts)), lambda index: family.transcripts[index].gene):
            self.transcripts += shorten_names([defaults.transcripts[index] for index in indices], max_length)
        index_by_key = index_transcripts(family) if options.transcript_names else {}
        for key in sorted(index_by_key.keys() & options.transcript_names.keys()):
            self.transcripts[index_by_key[key]] = format_display_name(options.transcript_names[key])
        self.exons = [
            format_display_name(options.exon_names.get(name, text))
            for name, text in zip(family.exons, shorten_names(defaults.exons, min(max_length, 18)), strict=True)
        ]

    def format_exon(self, exon: int, variant: int) -> str:
        """Return the name of `exon`, with that of `variant` if it has one: `e5=long`."""
        variant_name = self.family.variants[exon][variant]
        return f"{self.exons[exon]}={format_display_name(variant_name)}" if variant_name else self.exons[exon]

    def format_row(self, transcript: int) -> str:
        """Return the name of `transcript`, the number of identical ones merged into it, and its isoform fraction."""
        merged_count = len(self.family.transcripts[transcript].names) - 1
        label = self.transcripts[transcript] + (f" (+{merged_count})" if merged_count else "")
        fraction = self.family.isoform_fractions[transcript] if self.family.metadata else None
        return label if fraction is None else f"{label} · {'<1%' if 0 < fraction < 0.01 else f'{fraction:.0%}'}"

    def _name_unlabelled_ancestors(self, tree: GeneTree) -> None:
        """Replace each generated name `a+b` by the displayed names of both leaves, or their genera if unique."""
        leaves = {entry.gene: format_species_name(entry.gene) for entry in self.family.left_out}
        leaves |= {tree.names[leaf]: self.genes[leaf] for leaf in tree.leaves}
        genus_counts = Counter(name.text.split(" ")[0] for name in leaves.values())

        def abbreviate_name(name: RichText) -> RichText:
            genus = name.text.split(" ")[0]
            return name.slice_text(0, len(genus)) if name.italics and genus_counts[genus] == 1 else name

        for gene, name in enumerate(tree.names):
            pair = name.split("+")
            is_generated = len(pair) == 2 and all(leaf_name in leaves for leaf_name in pair)
            if tree.children[gene] and is_generated and self.genes[gene] == format_species_name(name):
                first, second = (abbreviate_name(leaves[leaf_name]) for leaf_name in pair)
                self.genes[gene] = join_rich_texts([first, " + " if first.italics else "+", second])
                self.first_leaf_names[gene] = first


def format_species_name(name: str) -> RichText:
    """Return `name` with a leading scientific name capitalised and in italics: `mus_musculus` is *Mus musculus*."""
    name = format_display_name(name)
    if not (match := _SPECIES.fullmatch(name)):
        return RichText(name)
    species = match["genus"].capitalize() + match["epithets"].replace("_", " ")
    return RichText(f"{species} {match['suffix']}" if match["suffix"] else species, ((0, len(species)),))


def shorten_names(names: Sequence[str], max_length: int) -> list[str]:
    """Shorten the `names` that exceed `max_length` to the parts that distinguish them. Distinct names stay distinct."""
    long_names = [name for name in dict.fromkeys(names) if len(name) > max_length]
    short_names = set(names) - set(long_names)
    for candidates in _iterate_abbreviations(long_names, max_length) if long_names else ():
        if len(set(candidates) - short_names) == len(long_names):
            replacements = dict(zip(long_names, candidates, strict=True))
            return [format_display_name(replacements.get(name, name)) for name in names]
    return [format_display_name(name) for name in names]


def _iterate_abbreviations(names: list[str], max_length: int) -> Iterator[list[str]]:
    """Yield abbreviations of all `names`: first each one's rarest token, then ever longer ends of it."""
    tokens = [list(_TOKEN.finditer(name)) for name in names]
    if len(names) > 1 and all(len(name_tokens) > 1 for name_tokens in tokens):
        # Tokens are counted with their predecessor, so that the 2 of transcript_2 differs from that of support_2.
        keys = [list(pairwise(["", *(token[0] for token in name_tokens)])) for name_tokens in tokens]
        counts = Counter(key for name_keys in keys for key in set(name_keys))
        candidates = []
        for name, name_tokens, name_keys in zip(names, tokens, keys, strict=True):
            index = min(
                range(len(name_keys)), key=lambda index: (counts[name_keys[index]], not name_keys[index][1].isdigit())
            )
            start, stop = name_tokens[index].span()
            if name_keys[index][0][:1].isalpha() and stop - name_tokens[index - 1].start() + 2 <= max_length:
                start = name_tokens[index - 1].start()
            candidates.append("…" * (start > 0) + name[start:stop] + "…" * (stop < len(name)))
        if max(map(len, candidates)) <= max_length:
            yield candidates
    for length in range(max_length, min(max(map(len, names)), MAX_NAME_LENGTH), 2):
        head = (length - 1) // 2
        for head_length in (0, length - 1, head) if len(names) > 1 or length < 16 else (head,):
            yield [
                name if len(name) <= length else f"{name[:head_length]}…{name[len(name) - length + 1 + head_length :]}"
                for name in names
            ]
