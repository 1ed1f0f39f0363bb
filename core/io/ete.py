"""Conversion from `ete3.Tree`. ete3 is imported lazily because its import is slow."""

lazy import ete3

from splicewood.errors import InputError
from splicewood.io import limits
from splicewood.io.raw_tree import RawTree
from splicewood.text import normalise_name


def from_ete(root: ete3.Tree) -> RawTree:
    """Convert the subtree of `root`. If all branch lengths are 1, ete3's default, they count as missing."""
    if not hasattr(root, "children"):
        raise TypeError(f"tree must be Newick text or an ete3.Tree, got {type(root).__name__}; see read_family")
    tree, stack = RawTree(), [(root, -1)]
    while stack:
        node, parent = stack.pop()
        name = normalise_name(str(node.name or ""))
        if not name and not node.children:
            raise InputError("a leaf has no name")
        is_duplication = getattr(node, "D", None) in ("Y", "T") or getattr(node, "evoltype", None) == "D"
        node_index = tree.add_node(parent, name, float(node.dist) if parent >= 0 else None, is_duplication)
        limits.check_limit(len(tree), limits.MAX_TREE_NODES, "nodes in the tree", None)
        stack += [(child, node_index) for child in node.children]
    if set(tree.lengths[1:]) == {1}:
        tree.lengths = [None] * len(tree)
    return tree
