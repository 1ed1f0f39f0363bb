"""Names for the unlabelled ancestors of a gene tree, by LCA mapping to the bundled taxonomy."""

import re
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

from splicewood import resources
from splicewood.family import Family

type Lineage = tuple[str, ...]  # taxa from the root of the taxonomy downwards


class Taxonomy(NamedTuple):
    """The bundled clades. Keys of `lineages` are genera and common names, in lower case."""

    lineages: dict[str, Lineage]
    sides: dict[str, int]  # for each taxon, the index of its side of its parent's first split; -1 if disputed
    side_counts: dict[str, int]  # for each clade; 1 if its first split is not listed


class _Mapping(NamedTuple):
    """The smallest taxon that contains a node's species, and the sides of its first split that they are on."""

    lineage: Lineage
    sides: frozenset[int]


@cache
def load_taxonomy() -> Taxonomy:
    """Read the bundled taxonomy."""
    lineages: dict[str, Lineage] = {}
    sides, side_counts = {}, {}
    for clade, members in _read_entries("clades.txt"):  # parents precede their members
        side_counts[clade] = members.count("|") + 1
        placed, _, unplaced = members.partition(";")
        for index, side in enumerate([unplaced, *placed.split("|")], -1):
            for member in side.split():
                lineages[member], sides[member] = (*lineages.get(clade, (clade,)), member), index
    by_name = {name.lower(): lineage for name, lineage in lineages.items() if name not in side_counts}
    for genus, names in _read_entries("common_names.txt"):
        by_name |= dict.fromkeys(names.split(), lineages[genus])
    return Taxonomy(by_name, sides, side_counts)


def _read_entries(file_name: str) -> list[list[str]]:
    text = (Path(resources.__file__).with_name("taxonomy") / file_name).read_text(encoding="utf-8")
    return [line.split(":") for line in text.splitlines() if not line.startswith("#")]


def find_lineage(name: str) -> Lineage:
    """Return the lineage of the genus or common name that `name` starts with; empty if it is unknown.

    A common name must not be followed by a lower-case word, since a mouse deer is not a mouse.
    """
    lineages, words = load_taxonomy().lineages, re.split(r"[_ |.-]+", name)
    for count in 2, 1:
        key, suffix = "_".join(words[:count]).lower(), "".join(words[count : count + 1])
        if key in lineages and (key == lineages[key][-1].lower() or not (suffix.isalpha() and suffix[1:].islower())):
            return lineages[key]
    return ()


def list_gene_names(family: Family) -> list[str]:
    """Return the name of each node of the tree of `family`, with clade names in place of generated ones."""
    clade_names = name_ancestors(family)
    return [clade_names.get(gene, name) for gene, name in enumerate(family.tree.names)]


def name_ancestors(family: Family) -> dict[int, str]:
    """Return distinct clade names, by gene index, for the ancestors that the tree does not label.

    A speciation is named after a clade only if it is that clade's first split, or "within" it if it is the only such
    ancestor. An ancestor of a gene of unknown species has no name.
    """
    tree, taxonomy = family.tree, load_taxonomy()
    leaf_names = {tree.names[leaf] for leaf in tree.leaves} | {entry.gene for entry in family.left_out}
    mappings: list[_Mapping] = []
    symbols: list[str] = []  # the symbol that all named genes of the clade share; "?" if they differ
    names, inexact_genes = {}, set()
    for gene, children in enumerate(tree.children):
        name = tree.names[gene]
        if not children:
            mappings.append(_Mapping(find_lineage(family.species.get(name, name)), frozenset()))
            symbols.append(family.symbols.get(name, "").upper())
            continue
        mapping = _merge_mappings([mappings[child] for child in children], taxonomy)
        mappings.append(mapping)
        child_symbols = {symbols[child] for child in children} - {""}
        symbols.append("?" if len(child_symbols) > 1 else "".join(child_symbols))
        first, _, second = name.partition("+")
        if not (mapping.lineage and first in leaf_names and second in leaf_names):
            continue
        clade = mapping.lineage[-1]
        is_crown = len(mapping.sides) == taxonomy.side_counts.get(clade, 1) > 1
        if tree.duplications[gene]:
            names[gene] = f"{clade} duplication"
        elif is_crown and all(mappings[child] != mapping for child in children):
            names[gene] = clade
        elif not is_crown:
            names[gene] = f"part of {clade}"
            inexact_genes.add(gene)

    # Without a duplication between them, nodes of one name contradict the species tree, and none is that clade.
    copies = [tree.root] * len(tree)
    for gene in reversed(range(tree.root)):
        copies[gene] = gene if tree.duplications[tree.parents[gene]] else copies[tree.parents[gene]]
    copy_counts = Counter((name, copies[gene]) for gene, name in names.items())
    counts = Counter([*names.values(), *tree.names])
    has_symbols = symbols[tree.root] == "?"
    names = {
        gene: f"{name} ({symbols[gene]})" if counts[name] > 1 and has_symbols and symbols[gene].strip("?") else name
        for gene, name in names.items()
        if counts[name] == 1 or (gene not in inexact_genes and copy_counts[name, copies[gene]] == 1)
    }
    counts, numbers = Counter([*names.values(), *tree.names]), Counter[str]()
    for gene, name in reversed(names.items()):
        if counts[name] > 1:
            numbers[name] += 1
            names[gene] = f"{name} {numbers[name]}"
    return names


def _merge_mappings(mappings: list[_Mapping], taxonomy: Taxonomy) -> _Mapping:
    lineage = mappings[0].lineage
    for mapping in mappings[1:]:
        lineage = tuple(first for first, second in zip(lineage, mapping.lineage, strict=False) if first == second)
    sides: set[int] = set()
    for mapping in mappings if lineage else ():
        sides |= mapping.sides if mapping.lineage == lineage else {taxonomy.sides[mapping.lineage[len(lineage)]]}
    return _Mapping(lineage, frozenset(sides - {-1}))
