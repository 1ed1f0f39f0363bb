"""Pricing for the extended model: the value of every candidate under the master problem's duals, bottom-up."""

import numpy as np
from numpy.typing import NDArray

from splicewood.array_types import Floats
from splicewood.parsimony.extended.master import MasterProblem
from splicewood.pyx.extended_model import compute_distances, compute_profits

TOLERANCE = 1e-6
MAX_NODES_PER_ROUND = 10  # in each gene
MAX_NEW_CHILDREN = 3  # for each such node and child gene; each new child gets one new child in turn, recursively


class PricingRound:
    """A candidate's value is the maximum dual profit of its children and links, minus their changes and its deaths.

    A node's value is capped at its dual, and any `excess` is a negative reduced cost. `branching_duals` are the duals
    of
    the branching rows, by column.
    """

    def __init__(self, master: MasterProblem, duals: Floats, branching_duals: Floats):
        self._master, tree = master, master.tree
        self._cut_duals = np.maximum(duals[master.cut_rows], 0)
        self._branching_duals, self._link_duals = branching_duals, np.maximum(duals[: tree.root], 0)
        self._nodes = [np.array(list(gene_nodes.values()), int) for gene_nodes in master.node_indices]
        self._candidates = [np.array(list(gene_nodes), int) for gene_nodes in master.node_indices]
        self._cuts = master.cuts[self._cut_duals > 0].astype(float)
        self._cut_duals = self._cut_duals[self._cut_duals > 0]
        # the dual profit of each copy of a node from its cuts
        self._cut_profits = np.einsum("c,cn->n", self._cut_duals, self._cuts)
        self._values: list[Floats] = []
        self._profits: dict[int, Floats] = {}  # by child gene: (source nodes, child nodes)
        self.excess: list[Floats] = []
        supply_duals = duals[[node.supply_row for node in master.nodes]]
        leaf_counts = np.array(
            [
                len(gene_nodes) if not gene_children else 0
                for gene_nodes, gene_children in zip(self._nodes, tree.children, strict=True)
            ]
        )
        self.bound = float(supply_duals[: master.transcript_count].sum())
        self.bound += float((self._link_duals * master.supply[: tree.root]).sum())
        for gene, children in enumerate(tree.children):
            nodes, candidates = self._nodes[gene], self._candidates[gene]
            uncapped_values = self._compute_values(gene) if children else supply_duals[nodes]
            capped_values = uncapped_values.copy()
            if gene == tree.root:
                capped_values = np.minimum(uncapped_values, 0)
            else:
                capped_values[candidates] = np.minimum(uncapped_values[candidates], supply_duals[nodes])
            self._values.append(capped_values)
            self.excess.append(uncapped_values - capped_values)
            leaf_counts[gene] += leaf_counts[list(children)].sum()  # an upper bound on the gene's transcript count
            self.bound -= float(leaf_counts[gene] * self.excess[gene].max())

    def select_arcs(self) -> list[tuple[int, int]]:
        """Return the profitable arcs of the candidates with the largest excess, adding their nodes to the master
        problem.
        """
        master, arcs = self._master, []
        node_count = len(master.nodes)
        pending = [
            (gene, candidate, MAX_NEW_CHILDREN)
            for gene, excess in enumerate(self.excess)
            for candidate in _find_top_indices(excess, MAX_NODES_PER_ROUND).tolist()
            if excess[candidate] > TOLERANCE
        ]
        for gene, candidate, new_child_count in pending:
            master.job.raise_if_stopped()
            source = master.get_or_add_node(gene, candidate)
            for child in master.tree.children[gene]:
                bits = master.source_bits[child][candidate, None], master.child_bits[child]
                profits = self._values[child] - float(master.event_costs.change) * compute_distances(*bits)[0]
                existing = self._candidates[child]
                if source < node_count:
                    profits[existing] = self._profits[child][np.searchsorted(self._nodes[gene], source)]
                selected = [int(profits.argmax()), *existing[profits[existing] > 0].tolist()]
                profits[existing] = 0
                selected += [
                    other for other in _find_top_indices(profits, new_child_count).tolist() if profits[other] > 0
                ]
                for other in selected:
                    if other not in master.node_indices[child]:
                        pending.append((child, other, 1))
                    arcs.append((source, master.get_or_add_node(child, other)))
        return arcs

    def _compute_values(self, gene: int) -> Floats:
        master, candidates = self._master, self._candidates[gene]
        nodes = [master.nodes[node] for node in self._nodes[gene].tolist()]
        children, patterns = master.tree.children[gene], master.patterns[gene]
        reach_profits = np.column_stack([self._compute_child_profits(gene, child) for child in children])
        reach_profits[candidates] += self._branching_duals[np.array([node.reach_columns for node in nodes])]
        links = (patterns * self._link_duals[list(children)]).sum(axis=1) * (patterns.sum(axis=1) > 1)
        pattern_values = np.einsum("xc,pc->xp", reach_profits, patterns) + links - master.compute_pattern_costs(gene)
        pattern_values[candidates] += self._branching_duals[np.array([node.pattern_columns for node in nodes])]
        best: Floats = pattern_values.max(axis=1)
        best[candidates] += self._cut_profits[self._nodes[gene]]
        return best

    def _compute_child_profits(self, gene: int, child: int) -> Floats:
        """Return each candidate's total profit from `child`, or its best single profit if none is positive."""
        master, change = self._master, float(self._master.event_costs.change)
        sources, children = master.source_bits[child], master.child_bits[child]
        tails, heads, existing = self._nodes[gene], self._nodes[child], self._candidates[child]
        values = self._values[child]

        def scan_profits(rows: NDArray[np.uint64], columns: NDArray[np.intp]) -> Floats:
            order = columns[np.argsort(-values[columns], kind="stable")]
            row_profits = compute_profits(rows, children[order], values[order], change, master.job)
            master.job.raise_if_stopped()
            return row_profits

        all_candidates, source_candidates = np.arange(len(values)), self._candidates[gene]
        total, best = scan_profits(sources, all_candidates)
        # Arcs between existing nodes pay the duals of the cuts that contain both ends, and gain the branching duals.
        profits = values[existing] - change * compute_distances(sources[source_candidates], children[existing])
        profits -= np.einsum("ct,ch->th", self._cuts[:, tails] * self._cut_duals[:, None], self._cuts[:, heads])
        for (tail, head), dual in self._list_arc_duals(child):
            profits[np.searchsorted(tails, tail), np.searchsorted(heads, head)] += dual
        self._profits[child] = profits
        total[source_candidates], best[source_candidates] = scan_profits(
            sources[source_candidates], np.setdiff1d(all_candidates, existing, assume_unique=True)
        )
        total[source_candidates] += np.maximum(profits, 0).sum(axis=1)
        best[source_candidates] = np.maximum(best[source_candidates], profits.max(axis=1))
        child_profits: Floats = np.where(best > 0, total, best)
        return child_profits

    def _list_arc_duals(self, child: int) -> list[tuple[tuple[int, int], float]]:
        master = self._master
        if not self._branching_duals.any():
            return []
        branched_columns = set(np.flatnonzero(self._branching_duals).tolist())
        return [
            (arc, self._branching_duals[column])
            for arc, column in master.arcs.items()
            if column in branched_columns and master.nodes[arc[1]].gene == child
        ]


def _find_top_indices(values: Floats, count: int) -> NDArray[np.intp]:
    return np.argsort(-values, kind="stable")[:count]
