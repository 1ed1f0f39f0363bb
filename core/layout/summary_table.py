"""The content of the summary figure: gene columns with clades collapsed, and one row for each lineage."""

from statistics import mode
from typing import NamedTuple

import numpy as np

from splicewood.forests.evidence import AgeRange
from splicewood.layout.cache import LayoutCache
from splicewood.layout.figure import build_copy_tags
from splicewood.layout.lanes import Lanes
from splicewood.layout.marks import Ints
from splicewood.layout.options import FigureOptions, find_ancestors, order_children
from splicewood.layout.rich_text import RichText, join_rich_texts

_MAX_PAIR_LENGTH = 24  # a clade with a longer name of two leaves shows only the first


class GeneColumns:
    """At most `max_count` columns, in display order. Each is a leaf, a clade, or adjacent children of a polytomy."""

    def __init__(self, cache: LayoutCache, options: FigureOptions, max_count: int):
        tree = cache.family.tree
        self.children = order_children(cache.family, options)
        self.leaf_counts = [0] * len(tree)
        for gene, children in enumerate(tree.children):
            self.leaf_counts[gene] = sum(self.leaf_counts[child] for child in children) or 1
        collapsed = set(find_ancestors(cache.family, options.collapsed))
        self.groups: list[tuple[int, ...]] = [(tree.root,)]
        self.forks: list[int] = []  # the expanded ancestors, parents first
        while len(self.groups) < max_count:
            clades = [
                gene for gene, *others in self.groups if tree.children[gene] and not others and gene not in collapsed
            ]
            if not clades:
                break
            gene = max(clades, key=self.leaf_counts.__getitem__)
            parts = np.array_split(self.children[gene], min(len(self.children[gene]), max_count - len(self.groups) + 1))
            index = self.groups.index((gene,))
            self.groups[index : index + 1] = [tuple(part.tolist()) for part in parts]
            self.forks.append(gene)

        self.column_by_gene = np.full(len(tree), -1)  # -1 for `forks`
        for column, group in enumerate(self.groups):
            self.column_by_gene[list(group)] = column
        for gene in reversed(range(tree.root)):
            if self.column_by_gene[gene] < 0:
                self.column_by_gene[gene] = self.column_by_gene[tree.parents[gene]]
        self.sizes = np.bincount(self.column_by_gene[list(tree.leaves)])
        self.spans = [(column, column) for column in self.column_by_gene.tolist()]  # each clade's first and last column
        for gene in reversed(self.forks):
            self.spans[gene] = self.spans[self.children[gene][0]][0], self.spans[self.children[gene][-1]][1]

        tags = build_copy_tags(tree)
        self.names: list[RichText] = []
        for (gene, *others), size in zip(self.groups, self.sizes.tolist(), strict=True):
            name = cache.labels.genes[gene]
            if others or (gene in cache.labels.first_leaf_names and len(name.text) > _MAX_PAIR_LENGTH):
                name = join_rich_texts([cache.labels.first_leaf_names.get(gene, name), " etc."])
            self.names.append(join_rich_texts([name, "" if others else tags[gene], f" ({size})" * (size > 1)]))


class LineageRow(NamedTuple):
    """One lineage of the summary."""

    tree_index: int  # within the solution
    transcript: int  # the representative, whose name and exons are shown
    annotated_counts: Ints  # by column
    absence_kinds: list[str]  # by column; "" where it is annotated
    age: AgeRange


def rank_lineages(lanes: Lanes, options: FigureOptions) -> list[int]:
    """Return the tree indices that merit a row, largest first. Lone transcripts do only if chosen, named or alone."""
    is_listed = lanes.is_tree_shown.copy()
    if not options.lineages and (lanes.leaf_counts > 1).any():
        is_listed &= (lanes.leaf_counts > 1) | np.isin(np.arange(len(is_listed)), list(lanes.lineage_names))
    order: list[int] = np.argsort(-lanes.leaf_counts, kind="stable").tolist()
    return [tree_index for tree_index in order if is_listed[tree_index]]


def build_lineage_rows(
    cache: LayoutCache, lanes: Lanes, options: FigureOptions, columns: GeneColumns, tree_indices: list[int]
) -> list[LineageRow]:
    """Return the rows of `tree_indices`.

    The representative is in the reference gene if possible, or else in human, or in the gene with the most transcripts.
    """
    result, genes = cache.result, cache.transcript_genes
    priorities = np.bincount(genes, minlength=len(cache.parents))
    priorities[[name.text.casefold().startswith(("homo sapiens", "human")) for name in cache.labels.genes]] += len(
        genes
    )
    priorities[[name == options.reference_gene for name in cache.family.tree.names]] += 4 * len(genes)
    rows = []
    for tree_index in tree_indices:
        tree = int(lanes.trees[tree_index])
        leaves = result.trees[tree].leaves
        representative = int(priorities[genes[leaves]].argmax())
        counts = np.bincount(columns.column_by_gene[genes[leaves]], minlength=len(columns.groups))
        first, last = columns.spans[result.trees[tree].root]
        kinds = []
        for column, group in enumerate(columns.groups):
            group_kinds = [] if counts[column] else [result.evidence.get_absence(tree, gene).kind for gene in group]
            kind = next((kind for kind in ("unannotated", "indistinct", *group_kinds) if kind in group_kinds), "")
            kinds.append("absent" if kind == "missing" and not first <= column <= last else kind)
        # Forced links date nothing, so the age is that of the largest part of the tree between them.
        birth_gene = mode(result.get_birth_genes(tree))
        age = result.evidence.get_age_range(tree) or AgeRange(birth_gene, birth_gene, birth_gene, 1)
        rows.append(LineageRow(tree_index, int(leaves[representative]), counts, kinds, age))
    return rows
