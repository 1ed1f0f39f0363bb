"""The lanes of a solution. A lane is a transcript tree branch, drawn within a gene tree branch."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from splicewood.io.exclusions import TranscriptKey
from splicewood.layout.cache import LayoutCache
from splicewood.layout.marks import Ints, Mask
from splicewood.layout.options import FigureOptions, order_children
from splicewood.layout.theme import HUE_COUNT

_MAX_SIFTED_TREES = 60  # trees per gene; sifting takes quadratic time


class Lanes:
    """Arrays indexed by lane, ordered by tree and then by ascending gene."""

    def __init__(self, cache: LayoutCache, solution: int, options: FigureOptions):
        result = cache.result
        self.trees = np.array(result.solutions[solution].trees)
        self.branch = cache.get_branches(solution)
        self.gene, self.born = cache.gene[self.branch], cache.born[self.branch]
        self.transcript = cache.transcript[self.branch]
        self.tree_index: Ints = np.cumsum(self.born) - self.born  # trees are in postorder: the root is last
        self._gene_count = len(cache.parents)
        self._keys = self.tree_index * self._gene_count + self.gene
        self.parent = np.where(self.born, -1, self.find_lanes(self.tree_index, cache.parents[self.gene]))
        self.source = np.full(len(self.gene), -1)  # for a derived tree's root, its source lane in the parent gene
        source_numbers = np.array([result.get_source_number(tree) or 0 for tree in self.trees.tolist()])
        derived = np.flatnonzero(self.born)[source_numbers > 0]
        self.source[derived] = self.find_lanes(
            source_numbers[source_numbers > 0] - 1, cache.parents[self.gene[derived]]
        )
        self.transcript_lanes = np.empty(len(cache.transcript_genes), np.intp)
        self.transcript_lanes[self.transcript[self.transcript >= 0]] = np.flatnonzero(self.transcript >= 0)

        self._transcript_indices = cache.transcript_indices
        self.lineage_names = self._map_to_trees(options.lineage_names)
        self.custom_colours = tuple(sorted(set(options.colours.values())))
        tree_colours = cache.colours.assign_colours(solution)[self.trees]
        for tree_index, colour in self._map_to_trees(options.colours).items():
            tree_colours[tree_index] = HUE_COUNT + self.custom_colours.index(colour)
        self.colour_index: Ints = tree_colours[self.tree_index]
        self.leaf_counts = np.bincount(self.tree_index[self.transcript_lanes])  # by tree
        self.is_tree_shown: Mask = self.leaf_counts > options.hide_lone
        if chosen_trees := self._map_to_trees(dict.fromkeys(options.lineages, "")):
            self.is_tree_shown = np.isin(np.arange(len(self.trees)), list(chosen_trees))
        if not self.is_tree_shown.any():  # a forest of lone transcripts is not hidden entirely
            self.is_tree_shown[:] = True
        self.shown: Mask = self.is_tree_shown[self.tree_index]

        child_lanes = np.flatnonzero(~self.born)
        is_upper_child = np.zeros(self._gene_count, bool)
        is_upper_child[
            [child for children in order_children(cache.family, options) for child in children[: len(children) // 2]]
        ] = True
        self.turns_up, self.turns_down = np.zeros((2, len(self.gene)), bool)
        self.turns_up[self.parent[child_lanes[is_upper_child[self.gene[child_lanes]]]]] = True
        self.turns_down[self.parent[child_lanes[~is_upper_child[self.gene[child_lanes]]]]] = True

        is_fork = np.bincount(self.parent[child_lanes], minlength=len(self.gene)) > 1
        self.forced = ~self.born & is_fork[self.parent] & np.isin(self.gene, list(result.evidence.forced_links or ()))
        self._gene_order = (
            np.lexsort((self.tree_index, self.gene))
            if options.order_by_lineage
            else self._compute_order(cache.family.tree.parents)
        )
        self._gene_starts = np.searchsorted(self.gene[self._gene_order], np.arange(self._gene_count + 1))
        self.order = self._gene_order[self.shown[self._gene_order]]  # the shown lanes by gene, then from top to bottom
        self.starts = np.searchsorted(self.gene[self.order], np.arange(self._gene_count + 1))

    def __len__(self) -> int:
        return len(self.gene)

    def get_gene_lanes(self, gene: int) -> Ints:
        """Return the lanes of `gene`, including hidden ones, from top to bottom."""
        return self._gene_order[self._gene_starts[gene] : self._gene_starts[gene + 1]]

    def find_lanes(self, tree_indices: Ints, genes: Ints) -> Ints:
        """Return the lane of each pair of `tree_indices` and `genes`, or -1 where there is none."""
        keys = tree_indices * self._gene_count + genes
        lanes = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        return np.where(self._keys[lanes] == keys, lanes, -1)

    def find_descendant_transcript(self, lane: int) -> int:
        """Return a transcript that descends from `lane`. It identifies the lineage across solutions."""
        while self.transcript[lane] < 0:
            lane -= 1  # in postorder, a lane's last child comes just before it
        return int(self.transcript[lane])

    def _map_to_trees(self, values: Mapping[TranscriptKey, str]) -> dict[int, str]:
        """Return `values` by the tree index of each key. Of several keys in one tree, the greatest applies."""
        return {
            int(self.tree_index[self.transcript_lanes[self._transcript_indices[key]]]): values[key]
            for key in sorted(values)
            if key in self._transcript_indices
        }

    def _compute_order(self, parents: tuple[int, ...]) -> Ints:
        """Return the lane order, reducing crossings by greedy insertion and sifting (Matuszewski et al. 1999).

        Children inherit the order of their parent. A derived tree is placed next to the child of its source, so that
        its link adds no crossing.
        """
        roots: list[int] = self.gene[self.born].tolist()
        up_bitsets, down_bitsets = (
            self._build_gene_bitsets(self.turns_up, roots),
            self._build_gene_bitsets(self.turns_down, roots),
        )

        def compute_swap_gain(upper: int, lower: int) -> int:
            """Return the reduction in crossings from swapping the trees `upper` and `lower`."""
            shift = roots[upper] - roots[lower]
            if shift < 0:
                return -compute_swap_gain(lower, upper)
            crossings, swapped_crossings = (
                down_bitsets[upper] >> shift & up_bitsets[lower],
                up_bitsets[upper] >> shift & down_bitsets[lower],
            )
            return crossings.bit_count() - swapped_crossings.bit_count()

        def insert_tree(tree_indices: list[int], tree_index: int) -> None:
            best_index, best_gain, total_gain = len(tree_indices), 0, 0
            for index in range(len(tree_indices) - 1, -1, -1):
                total_gain += compute_swap_gain(tree_indices[index], tree_index)
                if total_gain > best_gain:
                    best_index, best_gain = index, total_gain
            tree_indices.insert(best_index, tree_index)

        leaf_counts = self.leaf_counts
        births = np.flatnonzero(self.born)
        births = births[np.lexsort((self.transcript[births], self.colour_index[births], -leaf_counts))]
        births_by_gene = defaultdict(list)
        for gene, tree_index in zip(self.gene[births].tolist(), self.tree_index[births].tolist(), strict=True):
            births_by_gene[gene].append(tree_index)
        derived = self.source >= 0
        source_by_tree = dict(
            zip(self.tree_index[derived].tolist(), self.tree_index[self.source[derived]].tolist(), strict=True)
        )
        lane_keys = set(self._keys.tolist())
        gene_count = self._gene_count
        order_by_gene: list[list[int]] = [[] for _ in parents]
        for gene in range(gene_count - 1, -1, -1):
            tree_indices = order_by_gene[gene] = [
                tree_index for tree_index in order_by_gene[parents[gene]] if tree_index * gene_count + gene in lane_keys
            ]
            born_trees = births_by_gene.get(gene, [])
            if born_trees and born_trees[0] in source_by_tree:
                for tree_index in reversed(born_trees):
                    tree_indices.insert(
                        tree_indices.index(source_by_tree[tree_index])
                        + (compute_swap_gain(source_by_tree[tree_index], tree_index) <= 0),
                        tree_index,
                    )
                continue
            if born_trees and leaf_counts[born_trees[0]] == 1:
                tree_indices += born_trees
                continue
            for tree_index in born_trees:
                insert_tree(tree_indices, tree_index)
            for tree_index in born_trees if 2 < len(tree_indices) <= _MAX_SIFTED_TREES else ():
                tree_indices.remove(tree_index)
                insert_tree(tree_indices, tree_index)
        flat_order = np.array([tree_index for tree_indices in order_by_gene for tree_index in tree_indices])
        return self.find_lanes(
            flat_order, np.repeat(np.arange(gene_count), [len(tree_indices) for tree_indices in order_by_gene])
        )

    def _build_gene_bitsets(self, mask: Mask, roots: list[int]) -> list[int]:
        """Return, for each tree, a bitset of the genes of its lanes in `mask`, as offsets from its root."""
        bitsets = [0] * len(roots)
        for tree_index, gene in zip(self.tree_index[mask].tolist(), self.gene[mask].tolist(), strict=True):
            bitsets[tree_index] |= 1 << roots[tree_index] - gene
        return bitsets
