"""The rooted gene tree, as arrays."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class GeneTree:
    """A tree with genes indexed in postorder, so that the root is last and each clade is a contiguous range.

    There are no unary nodes. The order is canonical: it depends only on the topology and the leaf names.
    """

    names: tuple[str, ...]
    parents: tuple[int, ...]  # -1 at the root
    lengths: tuple[float | None, ...]  # of the branch to the parent; None if missing
    duplications: tuple[bool, ...]

    def __len__(self) -> int:
        return len(self.names)

    @property
    def root(self) -> int:
        """The index of the root."""
        return len(self) - 1

    @property
    def has_lengths(self) -> bool:
        """Whether every branch has a length, and not all of them are zero."""
        return None not in self.lengths[:-1] and any(self.lengths[:-1])

    @cached_property
    def children(self) -> tuple[tuple[int, ...], ...]:
        """The child indices of each gene, in ascending order."""
        children: list[list[int]] = [[] for _ in self.names]
        for gene, parent in enumerate(self.parents[:-1]):
            children[parent].append(gene)
        return tuple(map(tuple, children))

    @cached_property
    def leaves(self) -> tuple[int, ...]:
        """The leaf indices, in ascending order."""
        return tuple(gene for gene, children in enumerate(self.children) if not children)

    def find_common_ancestor(self, genes: Collection[int]) -> int:
        """Return the most recent common ancestor of `genes`."""
        ancestor, last = min(genes), max(genes)
        while ancestor < last:  # in postorder, the first ancestor at or after all of them is common to them
            ancestor = self.parents[ancestor]
        return ancestor
