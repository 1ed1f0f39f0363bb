"""The restricted master problem of the extended model, over the candidates and arcs generated so far.

Columns count the copies of a node that reach a *pattern* of child genes, those that *reach* one child gene, and the
*arcs* from sources to children. Rows give each node one incoming arc for each copy, and require an outgoing arc into a
gene exactly if the node reaches it. A *cut* is a set of nodes around a leaf, which the leaf's lineage must enter: the
set has no more arcs within it than copies of ancestors.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from splicewood.array_types import NO_INDEX, Floats, Ints
from splicewood.jobs import Halt, Job
from splicewood.parsimony.exact.integer_costs import IntegerCosts
from splicewood.parsimony.exact.linear_program import Simplex
from splicewood.parsimony.extended.candidates import Candidates
from splicewood.parsimony.extended.forest import VariableExons
from splicewood.pyx.extended_model import compute_distances, find_violated_cuts

MAX_CUTS_PER_ROUND, MAX_CUT_CELLS = 100, 50_000_000
MAX_ARCS = 300_000  # each takes a row and a column of the LP, about 1.5 kB in all
MIN_LEAF_FLOW = 0.99  # a leaf whose maximum flow is below this gets a cut


@dataclass(frozen=True, slots=True)
class Node:
    """A candidate in the LP. The tuples have an entry for each child gene."""

    gene: int
    candidate: int
    supply_row: int
    pattern_columns: range = range(0)
    reach_columns: range = range(0)
    demand_rows: range = range(0)


class MasterProblem:
    """The first nodes are the leaf transcripts. The link row of a gene has the gene's index."""

    def __init__(self, exons: VariableExons, candidates: Candidates, event_costs: IntegerCosts, link: bool, job: Job):
        self.tree, self.event_costs, self.job = exons.tree, event_costs, job
        tree, states = self.tree, candidates.states
        is_counted = candidates.is_counted & candidates.is_counted[list(tree.parents)]
        self.source_bits = [
            exons.encode_states(states[tree.parents[child]], child, is_counted[child]) for child in range(tree.root)
        ]
        self.child_bits = [exons.encode_states(states[child], child, is_counted[child]) for child in range(tree.root)]
        self.patterns = [
            np.array(list(itertools.product((0, 1), repeat=len(children)))[1:]) for children in tree.children
        ]
        self.simplex, self.costs, self.supply = Simplex(job), np.zeros(0), np.zeros(0)
        self.add_rows(np.full(tree.root, float(link)), math.inf)
        leaves = [(leaf, candidate) for leaf in tree.leaves for candidate in range(len(states[leaf]))]
        rows = self.add_rows(np.ones(len(leaves)), 1)
        self.transcript_count = len(leaves)
        self.nodes = [Node(*leaf, row) for leaf, row in zip(leaves, rows, strict=True)]
        self.node_indices: list[dict[int, int]] = [{} for _ in states]  # by gene and candidate
        for index, (leaf, candidate) in enumerate(leaves):
            self.node_indices[leaf][candidate] = index
        self.arcs: dict[tuple[int, int], int] = {}  # the column, by source and child
        self.cuts: NDArray[np.bool_] = np.zeros((0, len(leaves)), bool)
        self.cut_rows: Ints = np.zeros(0, np.int32)

    def add_rows(self, lower: Floats, upper: float, columns: ArrayLike | None = None, signs: ArrayLike = 1.0) -> range:
        """Add rows, and return their indices."""
        first_index, self.supply = len(self.supply), np.append(self.supply, lower)
        self.simplex.add_rows(lower, np.full(len(lower), upper), None if columns is None else np.array(columns), signs)
        return range(first_index, len(self.supply))

    def add_columns(self, costs: Floats, rows: ArrayLike, signs: ArrayLike) -> range:
        """Add columns, and return their indices."""
        first_index, self.costs = len(self.costs), np.append(self.costs, costs)
        self.simplex.add_columns(costs, np.zeros(len(costs)), np.full(len(costs), math.inf), np.array(rows), signs)
        return range(first_index, len(self.costs))

    def compute_pattern_costs(self, gene: int) -> Floats:
        """Return the cost of each pattern of `gene`: its deaths, and a birth at the root."""
        deaths = (1 - self.patterns[gene]).sum(axis=1)
        costs: Floats = float(self.event_costs.death) * deaths + self.event_costs.birth * (gene == self.tree.root)
        return costs

    def get_or_add_node(self, gene: int, candidate: int) -> int:
        """Return the node of `candidate` in `gene`, adding it if it is new."""
        if candidate not in self.node_indices[gene]:
            children, patterns = self.tree.children[gene], self.patterns[gene]
            child_count, zeros = len(children), np.zeros(len(children))
            supply_row = self.add_rows(np.zeros(1), 0)[0] if gene != self.tree.root else NO_INDEX
            sum_rows, demand_rows = self.add_rows(zeros, 0), self.add_rows(zeros, math.inf)
            reach = self.add_columns(zeros, np.column_stack([sum_rows, demand_rows]), [1.0, -1.0])
            links = np.where(patterns * (patterns.sum(axis=1, keepdims=True) > 1), children, NO_INDEX)
            rows = np.column_stack([np.full(len(patterns), supply_row), np.where(patterns, sum_rows, NO_INDEX), links])
            columns = self.add_columns(
                self.compute_pattern_costs(gene), rows, np.repeat([-1.0, 1.0], [1 + child_count, child_count])
            )
            self.node_indices[gene][candidate] = len(self.nodes)
            self.nodes.append(Node(gene, candidate, supply_row, columns, reach, demand_rows))
        return self.node_indices[gene][candidate]

    def add_arcs(self, arcs: list[tuple[int, int]]) -> bool:
        """Add the (source, child) `arcs`. Return False if none is new."""
        self.cuts = np.pad(self.cuts, ((0, 0), (0, len(self.nodes) - self.cuts.shape[1])))
        pairs = [pair for pair in dict.fromkeys(arcs) if pair not in self.arcs]
        if not pairs:
            return False
        if len(self.arcs) + len(pairs) > MAX_ARCS or len(pairs) * len(self.cuts) > MAX_CUT_CELLS:
            raise Halt("size limit")
        arc_fields = []
        for source, child in ((self.nodes[tail], self.nodes[head]) for tail, head in pairs):
            self.job.raise_if_stopped()
            gene, child_index = child.gene, self.tree.children[source.gene].index(child.gene)
            bits = self.source_bits[gene][source.candidate, None], self.child_bits[gene][child.candidate, None]
            arc_fields.append(
                (
                    compute_distances(*bits)[0, 0],
                    source.reach_columns[child_index],
                    source.demand_rows[child_index],
                    child.supply_row,
                )
            )
        table = np.array(arc_fields)
        limit_rows = self.add_rows(np.zeros(len(pairs)), math.inf, table[:, 1:2])
        tails, heads = np.array(pairs).T
        cut_entries = np.where((self.cuts[:, heads] & self.cuts[:, tails]).T, self.cut_rows, NO_INDEX)
        rows = np.column_stack([limit_rows, table[:, 2:], cut_entries])
        signs = np.repeat([-1.0, 1.0, -1.0], [1, 2, len(self.cuts)])
        columns = self.add_columns(float(self.event_costs.change) * table[:, 0], rows, signs)
        self.arcs.update(zip(pairs, columns, strict=True))
        return True

    def add_cuts(self, flow: Floats) -> bool:
        """Add cuts that `flow` violates. Return False if there is none."""
        if self.cuts.size > MAX_CUT_CELLS:
            return False
        copies = [(NO_INDEX, index, column) for index, node in enumerate(self.nodes) for column in node.pattern_columns]
        tails, heads, columns = np.array([*copies, *((*arc, column) for arc, column in self.arcs.items())], np.int32).T
        is_in_root = np.array([node.gene == self.tree.root for node in self.nodes])
        used = np.flatnonzero((flow[columns] > 0) & ((tails != NO_INDEX) | is_in_root[heads]))
        leaves = np.roll(np.arange(self.transcript_count, dtype=np.int32), -len(self.cuts))
        cuts = find_violated_cuts(
            tails[used], heads[used], flow[columns[used]], len(self.nodes), leaves, MIN_LEAF_FLOW, MAX_CUTS_PER_ROUND
        )
        cut_entries = np.where(cuts[:, heads] & (cuts[:, tails] | (tails == NO_INDEX)), columns, NO_INDEX)
        rows = self.add_rows(np.zeros(len(cuts)), math.inf, cut_entries, np.where(tails == NO_INDEX, 1.0, -1.0))
        self.cuts, self.cut_rows = np.concatenate([self.cuts, cuts]), np.append(self.cut_rows, rows).astype(np.int32)
        return bool(rows)
