"""Tree input: selection from a file, rooting, pruning and branch length validation."""

import re
from collections.abc import Mapping
from dataclasses import replace

from splicewood.errors import InputError, TreeChoiceError, UnrootedTreeError
from splicewood.io import limits, nexus, phylosofs, phyloxml
from splicewood.io.atomic import StrPath
from splicewood.io.canonical import build_canonical_tree
from splicewood.io.files import InputFile
from splicewood.io.matching import check_distinct_leaves, find_near_matches
from splicewood.io.newick import TreeSpan, find_newick_trees, parse_newick
from splicewood.io.options import DEFAULT_OPTIONS, ReadOptions
from splicewood.io.raw_tree import RawTree, find_outgroup_branch, make_error_at, root_at_branch, root_at_midpoint
from splicewood.text import format_names, normalise_name, quote_name
from splicewood.tree import GeneTree

_PREAMBLE = re.compile(r"(?:\s*+(?:#|```)[^\n]*+)*+\s*+")  # comment lines or a code fence
_NEWICK = re.compile(r"""[(\[]|(?:'[^'\n]*+'|"[^"\n]*+"|[^\s(),;\[]++)(?:\[[^\]]*+\])?[ \t]*+;\s*+\Z""")


def read_tree(path: StrPath, options: ReadOptions = DEFAULT_OPTIONS, need_lengths: bool = False) -> GeneTree:
    """Read a rooted gene tree, with all its leaves.

    Parameters
    ----------
    path : str or path-like
        A Newick, NHX, NEXUS or phyloXML file.
    options : ReadOptions
        Settings for tree selection, rooting and the text encoding.
    need_lengths : bool
        Whether a missing or negative branch length raises `InputError`.

    Returns
    -------
    GeneTree
        The tree, with its genes in canonical postorder.

    Examples
    --------
    >>> import splicewood as sw
    >>> from pathlib import Path
    >>> _ = Path("unrooted.nwk").write_text("(a,b,c);")
    >>> sw.read_tree("unrooted.nwk", sw.ReadOptions(outgroup=("c",))).names
    ('c', 'a', 'b', 'a+b', 'a+c')
    """
    tree = root_tree(choose_tree(InputFile(path, options.encoding), options), options)
    return build_gene_tree(tree, {leaf: tree.names[leaf] for leaf in tree.list_leaves()}, need_lengths)


def is_tree(file: InputFile) -> bool:
    """Return whether `file` starts with Newick, NEXUS or phyloXML syntax."""
    return not file.is_workbook and (
        nexus.is_nexus(file.text)
        or phyloxml.is_phyloxml(file.text)
        or bool(_NEWICK.match(file.text, _skip_preamble(file.text)))
    )


def choose_tree(file: InputFile, options: ReadOptions) -> RawTree:
    """Parse the only tree of `file`, or the one that `options.tree` selects."""
    _check_is_tree(file)
    return parse_tree_text(file.text, file.path, options)


def parse_all_trees(file: InputFile, options: ReadOptions) -> list[tuple[str, RawTree]]:
    """Return (name, tree) for each tree of `file`, or only for `options.tree`. The name is "" if missing."""
    _check_is_tree(file)
    if phyloxml.is_phyloxml(file.text):
        trees = phyloxml.parse_phyloxml(file.text, file.path)
        return trees if options.tree is None else [_select_tree(trees, options.tree, file.path)]
    spans = _find_tree_spans(file.text, file.path)
    selected_spans = spans if options.tree is None else [_select_tree(spans, options.tree, file.path)]
    return [(span.name, _parse_span(file.text, file.path, span)) for span in selected_spans]


def _check_is_tree(file: InputFile) -> None:
    if not is_tree(file):
        reason = "this is not a tree: Newick starts with '(', NEXUS with '#NEXUS', and phyloXML with '<phyloxml'"
        raise (
            InputError(reason, file.path)
            if file.is_workbook
            else make_error_at(reason, file.path, file.text, _skip_preamble(file.text))
        )


def parse_tree_text(text: str, path: str | None, options: ReadOptions) -> RawTree:
    """Parse the only tree of `text`, or the one that `options.tree` selects."""
    if phyloxml.is_phyloxml(text):
        return _select_tree(phyloxml.parse_phyloxml(text, path), options.tree, path)[1]
    spans = _find_tree_spans(text, path)
    if len(spans) > 1 and options.tree is None:
        for span in spans[:2]:  # report a stray ';' as a syntax error, not as a second tree
            parse_newick(text, path, span.start, span.end)
    return _parse_span(text, path, _select_tree(spans, options.tree, path))


def _find_tree_spans(text: str, path: str | None) -> list[TreeSpan]:
    if nexus.is_nexus(text):
        span_iterator = nexus.find_nexus_trees(text, path)
    else:
        end = phylosofs.find_tree_end(text) or len(text.rstrip().removesuffix("```"))
        span_iterator = find_newick_trees(text, path, _skip_preamble(text), end)
    spans = []
    for span in span_iterator:
        spans.append(span)
        limits.check_limit(len(spans), limits.MAX_TREES, "trees in the file", path)
    if not spans:
        raise InputError("the file has no tree in it", path)
    return spans


def _parse_span(text: str, path: str | None, span: TreeSpan) -> RawTree:
    tree = parse_newick(text, path, span.start, span.end)
    for leaf in tree.list_leaves() if span.leaf_names else ():
        tree.names[leaf] = span.leaf_names.get(tree.names[leaf], tree.names[leaf])
    if span.is_unrooted:
        tree.is_rooted = False
    return tree


def root_tree(tree: RawTree, options: ReadOptions) -> RawTree:
    """Return `tree` rooted as `options` specify. Raise `UnrootedTreeError` if a required root is missing."""
    tree = _remove_stem(tree)
    if options.outgroup:
        return root_at_branch(tree, _resolve_outgroup(tree, options.outgroup))
    if options.midpoint:
        _check_lengths(tree, range(1, len(tree)), "rooting at the midpoint")
        if len(tree) > 1 and not any(tree.lengths[1:]):
            raise InputError("every branch has length 0, so the tree has no midpoint", tree.path)
        return root_at_midpoint(tree)
    root_degree = tree.parents.count(0)
    if options.keep_root or tree.is_rooted or len(tree) <= 3 or (root_degree == 2 and tree.is_rooted is None):
        return tree
    evidence = "the file marks the tree as unrooted"
    if tree.is_rooted is None:
        evidence = f"the root has {root_degree:,} children, which is how unrooted trees are written"
    reason = f"{evidence}. Root it with --outgroup NAME or --midpoint, or give --keep-root if this root is meant"
    leaves = tuple(sorted({tree.names[leaf] for leaf in tree.list_leaves()}))
    has_lengths = any(tree.lengths[1:]) and all(length is not None and length >= 0 for length in tree.lengths[1:])
    raise UnrootedTreeError(reason, tree.path, leaves, has_lengths)


def build_gene_tree(tree: RawTree, genes: Mapping[int, str], need_lengths: bool = False) -> GeneTree:
    """Return the subtree induced by `genes`. Unless `need_lengths`, a negative branch length counts as missing."""
    check_distinct_leaves(tree, genes)
    if need_lengths:
        leaf_counts = [int(node in genes) for node in range(len(tree))]
        for node in reversed(range(1, len(tree))):
            leaf_counts[tree.parents[node]] += leaf_counts[node]
        _check_lengths(tree, [node for node in range(1, len(tree)) if 0 < leaf_counts[node] < len(genes)], "this model")
    lengths = [None if length is None or length < 0 else length for length in tree.lengths]
    return build_canonical_tree(replace(tree, lengths=lengths), genes)


def _skip_preamble(text: str) -> int:
    preamble = _PREAMBLE.match(text)
    return preamble.end() if preamble else 0


def _select_tree[T: (TreeSpan, tuple[str, RawTree])](trees: list[T], selector: int | str | None, path: str | None) -> T:
    if selector is None and len(trees) == 1:
        return trees[0]
    named_trees = [tree for tree in trees if tree[0] == selector]
    if len(named_trees) == 1:
        return named_trees[0]
    selector_text = str(selector)
    if selector_text.isdecimal() and len(selector_text) < 10 and 1 <= int(selector_text) <= len(trees):
        return trees[int(selector_text) - 1]
    names = tuple(tree[0] for tree in trees)
    problem = (
        f"the file holds {len(trees):,} trees" if selector is None else f"no unique tree is {quote_name(selector_text)}"
    )
    name_hint = f" or by name ({format_names(names, 3)})" if any(names) else ""
    raise TreeChoiceError(f"{problem}. Choose with --tree, by number (1 to {len(trees):,}){name_hint}", path, names)


def _remove_stem(tree: RawTree) -> RawTree:
    """Return `tree` without the unary nodes above its first split, which rerooting would turn into a leaf."""
    children = tree.list_children()
    new_root = 0
    while len(children[new_root]) == 1:
        new_root = children[new_root][0]
    if not new_root:
        return tree
    parents = [-1, *(parent - new_root for parent in tree.parents[new_root + 1 :])]
    columns = (tree.names[new_root:], tree.lengths[new_root:], tree.duplications[new_root:], tree.offsets[new_root:])
    return RawTree(tree.path, tree.text, tree.is_rooted, parents, *columns)


def _resolve_outgroup(tree: RawTree, outgroup: tuple[str, ...]) -> int:
    names = {tree.names[leaf] for leaf in tree.list_leaves()}
    outgroup_names = {
        normalise_name(part)
        for name in outgroup
        for part in ([name] if normalise_name(name) in names else name.split(","))
    }
    for name in sorted(outgroup_names - names):
        suggestions = find_near_matches([name], names).get(name)
        hint = (
            f"Did you mean {format_names(suggestions)}?"
            if suggestions
            else f"The leaves are {format_names(sorted(names))}"
        )
        raise InputError(f"the outgroup {quote_name(name)} is not a leaf of the tree. {hint}", tree.path)
    leaves = {leaf: tree.names[leaf] for leaf in tree.list_leaves() if tree.names[leaf] in outgroup_names}
    check_distinct_leaves(tree, leaves)
    node = find_outgroup_branch(tree, leaves)
    if node is None:
        raise InputError(
            f"no branch separates the outgroup {format_names(sorted(outgroup_names))} from all other leaves", tree.path
        )
    return node


def _check_lengths(tree: RawTree, nodes: range | list[int], purpose: str) -> None:
    for node in nodes:
        length = tree.lengths[node]
        if length is None or length < 0:
            branch = f"the branch to {quote_name(tree.names[node])}" if tree.names[node] else "this branch"
            problem = "no length" if length is None else f"a negative length ({length:g})"
            raise tree.make_error(f"{branch} has {problem}, and {purpose} needs branch lengths of 0 or more", node)
