"""Transcript trees as Newick or NHX, one to a line.

A leaf is named `gene|transcript`, and an ancestor after its gene. An ancestor that lost all but one of its lineages
stays, as a node with one child. Lengths are the gene tree's. Plain Newick has one comment: the tag of a forced link.
"""

import re
from collections.abc import Collection, Iterable
from urllib.parse import quote as percent_encode

lazy import ete3

from splicewood.family import Family
from splicewood.forests.forest_set import Branch, ExonChange, ForestSet
from splicewood.forests.tables import validate_solution_index
from splicewood.io import newick
from splicewood.io.atomic import StrPath, write_text
from splicewood.io.output_kinds import TRANSCRIPT_TREES

type Feature = str | int | float | list[str]

_RESERVED_IN_NHX = re.compile(r"""[\s%:=;,|()\[\]'"]""")


def write_trees(result: ForestSet, path: StrPath, solutions: Iterable[int] = (0,), nhx: bool = False) -> None:
    """Write transcript trees as Newick, one to a line, with a blank line between solutions.

    Parameters
    ----------
    result : Result
        The forests.
    path : str or path-like
        The output file.
    solutions : iterable of int
        The indices of the forests to write, from 0.
    nhx : bool
        Whether to add exons, events and support as NHX tags.

    Examples
    --------
    >>> import splicewood as sw
    >>> result = sw.infer(sw.example_family("MAG"))
    >>> sw.write_trees(result, "trees.nwk")
    """
    forests = ("\n" * bool(position) + forest_newick(result, index, nhx) for position, index in enumerate(solutions))
    write_text(path, forests, result.family.paths, TRANSCRIPT_TREES)


def forest_newick(result: ForestSet, solution: int = 0, nhx: bool = False) -> str:
    """Return one forest's trees as Newick, in the order in which tables and figures number them.

    Parameters
    ----------
    result : Result
        The forests.
    solution : int
        The index of the forest, from 0.
    nhx : bool
        Whether to add exons, events and support as NHX tags.

    Returns
    -------
    str
        One tree to a line.

    Examples
    --------
    >>> import splicewood as sw
    >>> result = sw.infer(sw.example_family("MAG"))
    >>> len(sw.forest_newick(result).splitlines())
    6
    """
    trees = result.solutions[validate_solution_index(result, solution)].trees
    return "".join(
        _format_tree(result, index, {"solution": solution + 1, "tree": tree_number} if nhx else None)
        for tree_number, index in enumerate(trees, 1)
    )


def _format_tree(result: ForestSet, index: int, root_tags: dict[str, Feature] | None) -> str:
    """Return one tree as NHX, or as plain Newick if `root_tags` is None."""
    gene_tree, branches = result.family.tree, {branch.gene: branch for branch in result.history(index)}
    forced_genes = result.get_forced_links(index) or ()

    def format_label(gene: int) -> str:
        branch, length = branches[gene], gene_tree.lengths[gene]
        label = newick.quote_label(format_node_name(result.family, branch))
        label += "" if branch.born or length is None else f":{length:.12g}"
        if root_tags is not None:
            label += _format_nhx(
                (root_tags if branch.born else {}) | collect_features(result, index, branch, forced_genes)
            )
        elif gene in forced_genes:
            label += _format_nhx({"forced_link": "Y"})
        return label

    def get_children(gene: int) -> list[int]:
        return [child for child in gene_tree.children[gene] if child in branches]

    return newick.format_newick(result.trees[index].root, get_children, format_label)


def format_node_name(family: Family, branch: Branch) -> str:
    """Return the name of the node at the end of `branch`."""
    gene = family.tree.names[branch.gene]
    return gene if branch.transcript is None else f"{gene}|{family.transcripts[branch.transcript].name}"


def format_change(family: Family, change: ExonChange) -> str:
    """Return `+e5` for an inclusion, `-e5` for an exclusion, and `~e5=long` for a switch to that variant."""
    if change.after is None:
        return "-" + family.get_exon_label(change.exon, change.before or 0)
    return ("+" if change.before is None else "~") + family.get_exon_label(change.exon, change.after)


def collect_features(result: ForestSet, tree: int, branch: Branch, forced_genes: Collection[int]) -> dict[str, Feature]:
    """Return the non-empty NHX features of `branch` in `tree`."""
    family = result.family
    values: dict[str, Feature] = {
        "gene": family.tree.names[branch.gene],
        "transcript": "" if branch.transcript is None else family.transcripts[branch.transcript].name,
        "D": "Y" if family.tree.duplications[branch.gene] else "",
        "source": (branch.born and result.get_source_number(tree)) or "",
        "support": branch.support if result.evidence.has_support else "",
        "forced_link": "Y" if branch.gene in forced_genes else "",
        "exons": family.labels(branch.exons, branch.variants),
        "undetermined": [family.exons[exon] for exon in branch.undetermined],
        "changes": [format_change(family, change) for change in branch.changes],
        "deaths": [family.tree.names[child] for child in branch.deaths],
    }
    return {tag: value for tag, value in values.items() if value}


def _format_nhx(tags: dict[str, Feature]) -> str:
    """Return `tags` as an NHX comment. NHX has no quoting, so its punctuation is percent-encoded in values."""

    def format_value(value: Feature) -> str:
        if isinstance(value, list):
            return "|".join(map(format_value, value))
        if isinstance(value, str):
            return _RESERVED_IN_NHX.sub(lambda match: percent_encode(match[0]), value)
        return f"{value:.6g}"

    return "[&&NHX:" + ":".join(f"{tag}={format_value(value)}" for tag, value in tags.items()) + "]"


def to_ete(result: ForestSet, solution: int = 0) -> list[ete3.Tree]:
    """Convert one forest's trees to ete3.

    Parameters
    ----------
    result : Result
        The forests.
    solution : int
        The index of the forest, from 0.

    Returns
    -------
    list of ete3.Tree
        The trees, whose nodes have the NHX features as Python values.

    Examples
    --------
    >>> import splicewood as sw
    >>> result = sw.infer(sw.example_family("MAG"))
    >>> [len(tree) for tree in sw.to_ete(result)]
    [4, 2, 3, 3, 2, 1]
    """

    tree, roots = result.family.tree, []
    for index in result.solutions[solution].trees:
        nodes: dict[int, ete3.Tree] = {}
        forced_genes = result.get_forced_links(index) or ()
        for branch in reversed(result.history(index)):
            node = nodes[branch.gene] = ete3.Tree(name=format_node_name(result.family, branch))
            node.add_features(**collect_features(result, index, branch, forced_genes))
            if branch.born:
                roots.append(node)
            else:
                nodes[tree.parents[branch.gene]].add_child(node, dist=tree.lengths[branch.gene])
    return roots
