"""Duplications in a gene tree, through ete3: by reconciliation with a species tree, or else by species overlap."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

lazy import ete3
lazy from ete3.phylo.reconciliation import get_reconciled_tree_zmasek

from splicewood.family import Family
from splicewood.io.limits import check_limit
from splicewood.io.metadata import add_species
from splicewood.text import format_count, format_items, quote_name
from splicewood.tree import GeneTree

MAX_DEPTH_SUM = 5_000_000  # over the leaves: ete3 stores the leaves of every clade
_SPECIES_PATTERNS = [re.compile(pattern) for pattern in (r"(\D+?)[_|.-]?\d.*", r"([^_|]+)[_|].+", r".+[_|]([^_|]+)")]


def mark_duplications(family: Family, species_tree: GeneTree | None = None) -> Family:
    """Return `family` with the duplications that its genes' species imply, unless its tree already marks any.

    The leaves of `species_tree` must be the species of `family`. A gene of unknown species is a species of its own.
    """
    tree = family.tree
    if not family.species and not species_tree:
        named_species, note = _infer_species_from_names(tree)
        if not named_species:
            return family
        family = replace(add_species(family, named_species), notes=(*family.notes, note))
    if any(tree.duplications):
        return family
    species = {leaf: family.species.get(tree.names[leaf], tree.names[leaf]) for leaf in tree.leaves}
    duplications = find_duplications(tree, species, species_tree)
    if not any(duplications):
        return family
    method = "reconciliation with the species tree" if species_tree else "species overlap"
    note = f"{format_count(sum(duplications), 'gene duplication')} found by {method}."
    return replace(family, tree=replace(tree, duplications=duplications), notes=(*family.notes, note))


def find_duplications(tree: GeneTree, species: Mapping[int, str], species_tree: GeneTree | None) -> tuple[bool, ...]:
    """Return whether each node of `tree` is a duplication, given the `species` of each leaf.

    A polytomy in either tree is taken as unresolved, so only species overlap makes a duplication there.
    """
    has_paralogs = len(set(species.values())) < len(species)
    if not has_paralogs and (species_tree is None or _is_congruent(tree, species, species_tree)):
        return (False,) * len(tree)
    depths = [0] * len(tree)
    for gene in reversed(range(tree.root)):
        depths[gene] = depths[tree.parents[gene]] + (len(tree.children[tree.parents[gene]]) - 1).bit_length()
    check_limit(sum(depths[leaf] for leaf in tree.leaves), MAX_DEPTH_SUM, "ancestors summed over genes", None)

    nodes, owners = _to_binary_ete(tree, species)
    # ete3 lists the smaller side of the root at every node, so an extra outgroup leaf avoids quadratic time.
    root, outgroup = ete3.PhyloTree(sp_naming_function=None), ete3.PhyloTree(sp_naming_function=None)
    outgroup.species = ""
    root.add_child(nodes[-1])
    root.add_child(outgroup)
    duplications = [False] * len(tree)
    for event in root.get_descendant_evol_events():
        if event.etype == "D" and event.node in owners:
            duplications[owners[event.node]] = True
    if species_tree:
        species_nodes, _ = _to_binary_ete(
            species_tree, {leaf: species_tree.names[leaf] for leaf in species_tree.leaves}
        )
        get_reconciled_tree_zmasek(nodes[-1].detach(), species_nodes[-1], inplace=True)
        for gene, species_node in enumerate(map_to_species_tree(tree, species, species_tree)):
            if len(tree.children[gene]) == 2 and len(species_tree.children[species_node]) <= 2:
                duplications[gene] |= nodes[gene].evoltype == "D"
    return tuple(duplications)


def map_to_species_tree(tree: GeneTree, species: Mapping[int, str], species_tree: GeneTree) -> list[int]:
    """Return the LCA mapping: for each node of `tree`, the common ancestor of its leaves' species."""
    leaf_by_name = {species_tree.names[leaf]: leaf for leaf in species_tree.leaves}
    mapping: list[int] = []
    for gene, children in enumerate(tree.children):
        mapping.append(
            species_tree.find_common_ancestor([mapping[child] for child in children])
            if children
            else leaf_by_name[species[gene]]
        )
    return mapping


def _is_congruent(tree: GeneTree, species: Mapping[int, str], species_tree: GeneTree) -> bool:
    """Return whether no node maps to the species node of its parent, which avoids the slow import of ete3."""
    mapping = map_to_species_tree(tree, species, species_tree)
    return all(mapping[gene] != mapping[tree.parents[gene]] for gene in range(tree.root))


def _to_binary_ete(
    tree: GeneTree, species: Mapping[int, str]
) -> tuple[list[ete3.PhyloTree], dict[ete3.PhyloTree, int]]:
    """Return the ete3 node of each node, and the inverse, which also covers the nodes that resolve polytomies."""
    nodes: list[ete3.PhyloTree] = []
    owners = {}
    for gene, children in enumerate(tree.children):
        queue = [nodes[child] for child in children]
        for index in range(0, 2 * len(children) - 2, 2):
            queue.append(parent := ete3.PhyloTree(sp_naming_function=None))
            parent.add_child(queue[index])
            parent.add_child(queue[index + 1])
            owners[parent] = gene
        if not children:
            queue.append(ete3.PhyloTree(sp_naming_function=None))
            queue[-1].species = species[gene]
        nodes.append(queue[-1])
    return nodes, owners


def _infer_species_from_names(tree: GeneTree) -> tuple[dict[str, str], str]:
    """Return each leaf's species as a part of its name (`Hu8`, `human_JNK1`, `JNK1_human`), and a note; or neither.

    A part is accepted only if the tree confirms it: two sister clades repeat at least two, and most, of its values.
    """
    names = [tree.names[leaf] for leaf in tree.leaves]
    for pattern in _SPECIES_PATTERNS:
        parts = [match[1] if (match := pattern.fullmatch(name)) else name for name in names]
        # Numbers and single letters distinguish copies, not species.
        is_plausible = all(len(part) > 1 and part[0].isalpha() for part in parts)
        if is_plausible and len(set(parts)) < len(parts) and _has_repeated_clade(tree, parts):
            examples = format_items([quote_name(part) for part in dict.fromkeys(parts)])
            note = f"Species were read from the genes' names: {examples}. A species column overrides this."
            return dict(zip(names, parts, strict=True)), note
    return {}, ""


def _has_repeated_clade(tree: GeneTree, leaf_species: Sequence[str]) -> bool:
    sets = {leaf: {name} for leaf, name in zip(tree.leaves, leaf_species, strict=True)}
    for gene, children in enumerate(tree.children):
        if children:
            sets[gene], *others = sorted((sets.pop(child) for child in children), key=len, reverse=True)
            for other in others:
                if len(other & sets[gene]) >= max(2, len(other) // 2 + 1):
                    return True
                sets[gene] |= other
    return False
