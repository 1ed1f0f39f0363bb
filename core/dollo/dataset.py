"""A tree with the characters of its leaves: the input of every Dollo analysis."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from splicewood.array_types import Floats
from splicewood.dollo.matrix import Matrix
from splicewood.errors import InputError
from splicewood.family import Source
from splicewood.text import quote_name
from splicewood.tree import GeneTree

type Labels = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Dataset:
    """A tree and a matrix whose taxa are the tree's leaves, in any order."""

    tree: GeneTree
    matrix: Matrix
    name: str = ""
    sources: tuple[Source, ...] = ()
    notes: tuple[str, ...] = ()  # warnings from reading
    state_names: Labels = ()  # of the live states; set only for an exon family

    def __post_init__(self) -> None:
        if sorted(self.tree.names[leaf] for leaf in self.tree.leaves) != sorted(self.matrix.taxa):
            raise InputError("the taxa of the matrix must be the leaves of the tree")
        if len(self.tree) < 3:
            raise self.matrix.make_error(f"the matrix needs at least two taxa, got {len(self.matrix.taxa)}")
        if not len(self.matrix.counts):
            raise self.matrix.make_error("the matrix has no characters")

    @cached_property
    def cells(self) -> NDArray[np.uint8]:
        """The matrix's cells, with columns in the order of the tree's leaves."""
        column_by_taxon = {taxon: index for index, taxon in enumerate(self.matrix.taxa)}
        return self.matrix.cells.take([column_by_taxon[self.tree.names[leaf]] for leaf in self.tree.leaves], axis=1)

    @cached_property
    def lengths(self) -> Floats:
        """The branch lengths; the root's is 0. Raises InputError if the tree lacks some."""
        return get_branch_lengths(
            self.tree, next((source.path for source in self.sources if source.role == "tree"), None)
        )

    def remove_lengths(self) -> Dataset:
        """Return the data set on the tree's topology."""
        return replace(self, tree=replace(self.tree, lengths=(None,) * len(self.tree)))

    def select_group(self, name: str) -> Dataset:
        """Return the data set restricted to the characters of group `name`."""
        return replace(self, matrix=self.matrix.select_rows(self.matrix.find_group_rows(name)))


def get_reference_lengths(tree: GeneTree) -> Floats:
    """Return the lengths that branch rates multiply: the tree's, raised to a thousandth of their mean, or else 1."""
    if not tree.has_lengths:
        return np.append(np.ones(tree.root), 0)
    lengths = get_branch_lengths(tree)[:-1]
    return np.append(np.maximum(lengths, lengths.mean() / 1000), 0)


def get_branch_lengths(tree: GeneTree, path: str | None = None) -> Floats:
    """Return the validated branch lengths of `tree`, with 0 for the root. Errors name `path`."""
    for name, length in zip(tree.names, tree.lengths[:-1], strict=False):
        if length is None:
            raise InputError(
                f"a Dollo model needs branch lengths, and the branch above {quote_name(name)} has none", path
            )
        if not 0 <= length < 1e100:
            raise InputError(f"the branch above {quote_name(name)} needs a length from 0 to 1e100, got {length}", path)
    if sum(filter(None, tree.lengths[:-1])) < 1e-100:
        raise InputError("a Dollo model needs branch lengths, and all of this tree's are zero", path)
    return np.array([*tree.lengths[:-1], 0.0], float)
