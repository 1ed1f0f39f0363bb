"""A parsed tree before pruning, and rerooting that preserves missing branch lengths."""

from collections.abc import Collection
from dataclasses import dataclass, field

from splicewood.errors import InputError
from splicewood.tree import GeneTree


@dataclass
class RawTree:
    """Node 0 is the root, and every parent comes before its children."""

    path: str | None = None
    text: str = ""  # the source text, for error positions
    is_rooted: bool | None = None  # None unless the file declares it
    parents: list[int] = field(default_factory=list)
    names: list[str] = field(default_factory=list)  # "" if unnamed
    lengths: list[float | None] = field(default_factory=list)
    duplications: list[bool] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)  # into `text`

    def __len__(self) -> int:
        return len(self.parents)

    @classmethod
    def from_gene_tree(cls, tree: GeneTree) -> RawTree:
        """Return `tree` in reverse postorder, so that gene `index` is node `tree.root - index`."""
        return cls(
            is_rooted=True,
            parents=[-1 if parent < 0 else tree.root - parent for parent in reversed(tree.parents)],
            names=list(reversed(tree.names)),
            lengths=list(reversed(tree.lengths)),
            duplications=list(reversed(tree.duplications)),
            offsets=[0] * len(tree),
        )

    def add_node(
        self, parent: int, name: str = "", length: float | None = None, duplication: bool = False, offset: int = 0
    ) -> int:
        """Append a child of `parent`, and return its index."""
        self.parents.append(parent)
        self.names.append(name)
        self.lengths.append(length)
        self.duplications.append(duplication)
        self.offsets.append(offset)
        return len(self.parents) - 1

    def list_children(self) -> list[list[int]]:
        """Return the child indices of each node."""
        children: list[list[int]] = [[] for _ in self.parents]
        for node in range(1, len(self)):
            children[self.parents[node]].append(node)
        return children

    def list_leaves(self) -> list[int]:
        """Return the indices of the leaves."""
        ancestors = set(self.parents)
        return [node for node in range(len(self)) if node not in ancestors]

    def make_error(self, reason: str, node: int) -> InputError:
        """Return an error at the source position of `node`."""
        return make_error_at(reason, self.path, self.text, self.offsets[node])


def make_error_at(reason: str, path: str | None, text: str, offset: int) -> InputError:
    """Return an error with the line and column of `offset` in `text`."""
    if not text:
        return InputError(reason, path)
    return InputError(reason, path, text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset))


def find_outgroup_branch(tree: RawTree, outgroup: Collection[int]) -> int | None:
    """Return the node whose branch separates the leaves in `outgroup` from all others, or None."""
    outgroup_counts, ingroup_counts = [0] * len(tree), [0] * len(tree)
    for leaf in tree.list_leaves():
        (outgroup_counts if leaf in outgroup else ingroup_counts)[leaf] = 1
    for node in reversed(range(1, len(tree))):
        outgroup_counts[tree.parents[node]] += outgroup_counts[node]
        ingroup_counts[tree.parents[node]] += ingroup_counts[node]
    valid_splits = ((outgroup_counts[0], 0), (0, ingroup_counts[0])) if ingroup_counts[0] else ()
    return next(
        (node for node in range(1, len(tree)) if (outgroup_counts[node], ingroup_counts[node]) in valid_splits), None
    )


def root_at_branch(tree: RawTree, node: int) -> RawTree:
    """Return `tree` rooted at the middle of the branch above `node`; unchanged if the root is on that branch."""
    if tree.parents[node] == 0 and tree.parents.count(0) == 2:
        return tree
    length = tree.lengths[node]
    return _reroot_tree(tree, node, None if length is None else length / 2)


def root_at_midpoint(tree: RawTree) -> RawTree:
    """Return `tree` with midpoint rooting (Farris 1972). No branch length may be missing or negative."""
    lengths = [length or 0.0 for length in tree.lengths]
    # by node: the distance to its deepest leaf, and the child on that path
    heights, deepest_children = [0.0] * len(tree), [-1] * len(tree)
    diameter, diameter_node = 0.0, 0
    for node in reversed(range(1, len(tree))):
        parent, path_length = tree.parents[node], heights[node] + lengths[node]
        if deepest_children[parent] >= 0 and heights[parent] + path_length > diameter:
            diameter, diameter_node = heights[parent] + path_length, parent
        if deepest_children[parent] < 0 or path_length > heights[parent]:
            heights[parent], deepest_children[parent] = path_length, node
    # A midpoint that coincides with a node makes that node the root, since no incident branch is preferable.
    radius, tolerance = diameter / 2, diameter * 1e-12
    node = diameter_node
    while heights[node] > radius + tolerance:
        node = deepest_children[node]
    if heights[node] >= radius - tolerance:
        return _reroot_tree(tree, node, 0.0, on_node=True)
    return _reroot_tree(tree, node, radius - heights[node])


def _reroot_tree(tree: RawTree, node: int, distance: float | None, on_node: bool = False) -> RawTree:
    """Return `tree` rooted at `node` if `on_node`, otherwise at a new node `distance` above it."""
    children = tree.list_children()
    rooted_tree = RawTree(tree.path, tree.text, is_rooted=True)
    # Entries are (node, the neighbour that it is reached from, new parent, new branch length).
    stack: list[tuple[int, int, int, float | None]] = [(node, -1, -1, None)]
    if not on_node:
        length, parent = tree.lengths[node], tree.parents[node]
        rooted_tree.add_node(-1, offset=tree.offsets[node])
        stack = [(node, parent, 0, distance), (parent, node, 0, None if length is None else length - (distance or 0))]
    while stack:
        old_node, origin, parent, length = stack.pop()
        # Names and duplication flags describe clades, which change along the path to the old root.
        is_same_clade = origin == tree.parents[old_node]
        name, duplication = (tree.names[old_node], tree.duplications[old_node]) if is_same_clade else ("", False)
        new_node = rooted_tree.add_node(parent, name, length, duplication, tree.offsets[old_node])
        stack += [(child, old_node, new_node, tree.lengths[child]) for child in children[old_node] if child != origin]
        if old_node and not is_same_clade:
            stack.append((tree.parents[old_node], old_node, new_node, tree.lengths[old_node]))
    return rooted_tree
