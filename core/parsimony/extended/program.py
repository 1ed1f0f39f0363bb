"""The extended model's LP over all its candidates, solved by column and cut generation for branch and bound."""

import math
from collections.abc import Callable

import numpy as np

from splicewood.array_types import Floats, Ints
from splicewood.jobs import Halt
from splicewood.parsimony.exact.flow_lp import INTEGRALITY_TOLERANCE, Vertex, bound_rounding_error
from splicewood.parsimony.extended.candidates import Candidates
from splicewood.parsimony.extended.forest import LabelledForest, Lineages, Node
from splicewood.parsimony.extended.master import MasterProblem
from splicewood.parsimony.extended.pricing import PricingRound

MIN_BOUND_GAIN = 0.03  # cut generation stops if three rounds raise the bound by less than this


class ExtendedLP:
    """Each solve generates arcs and cuts until none is violated. If `frozen`, it generates none and proves no bound."""

    def __init__(self, master: MasterProblem, candidates: Candidates, on_round: Callable[[float], None]):
        """`on_round` receives a lower bound under the current branching."""
        self.master, self._candidates, self._on_round = master, candidates, on_round
        self.frozen, self.max_cut_rounds = False, math.inf
        self.lower, self.upper = np.zeros(0), np.zeros(0)
        self._branching: dict[int, tuple[int, range]] = {}  # by column: its row, and two penalised slack columns
        self._penalty = 1.0

    def add_forest(self, forest: LabelledForest) -> None:
        """Add the arcs of `forest`, mapping each transcript to its nearest candidate. This keeps the LP feasible."""
        master, lineages, is_counted = self.master, forest.lineages, self._candidates.is_counted
        nodes, gene_offsets = [], np.searchsorted(lineages.genes, lineages.genes).tolist()
        for node, (gene, state) in enumerate(zip(lineages.genes.tolist(), forest.states, strict=True)):
            master.job.raise_if_stopped()
            candidate = node - gene_offsets[node]
            if master.tree.children[gene]:
                candidate = int((self._candidates.states[gene] != state)[:, is_counted[gene]].sum(axis=1).argmin())
            nodes.append(master.get_or_add_node(gene, candidate))
        sources = lineages.sources.tolist()
        master.add_arcs([(nodes[source], node) for source, node in zip(sources, nodes, strict=True) if source >= 0])
        self._penalty = max(self._penalty, 10.0 * sum(master.event_costs.as_tuple) * (1 + forest.changes.max()))

    def set_edge_bounds(self, edge: int, lower: float, upper: float) -> None:
        """Bound the column `edge`, with penalised slack so that the LP always has duals for pricing."""
        master = self.master
        if edge not in self._branching:
            row = master.add_rows(np.zeros(1), math.inf, [[edge]])[0]
            self._branching[edge] = row, master.add_columns(np.full(2, self._penalty), [[row], [row]], [[1.0], [-1.0]])
        self.lower[edge], self.upper[edge] = lower, upper
        master.simplex.set_row_bounds(self._branching[edge][0], lower, upper)

    def solve(self, cutoff: float) -> Vertex | None:
        """Return the optimal vertex, or None if no forest within the bounds costs at most `cutoff`."""
        master, bounds = self.master, [-math.inf] * 3
        while True:
            solution = master.simplex.solve()
            assert solution is not None, "the first forest is always feasible"
            flow, value = solution.values, float((master.costs * solution.values).sum())
            bound = value - bound_rounding_error(value)
            if self.frozen:
                break
            branching_duals, constant = self._get_branching_duals(solution.duals)
            pricing = PricingRound(master, solution.duals, branching_duals)
            bound = pricing.bound + constant - bound_rounding_error(value)
            self._on_round(bound)
            if bound > cutoff:
                break
            if not master.add_arcs(pricing.select_arcs()):
                bounds.append(bound)
                if (
                    len(bounds) - 3 > self.max_cut_rounds
                    or bound - bounds[-4] < MIN_BOUND_GAIN
                    or not master.add_cuts(flow)
                ):
                    break
        if bound > cutoff:
            return None
        if any(flow[columns].sum() > INTEGRALITY_TOLERANCE for _, columns in self._branching.values()):
            if self.frozen:
                return None
            raise Halt("precision limit")
        added_count = len(flow) - len(self.lower)
        self.lower, self.upper = (
            np.pad(self.lower, (0, added_count)),
            np.pad(self.upper, (0, added_count), constant_values=math.inf),
        )
        return Vertex(flow, solution.duals, np.zeros(0), bound)

    def compute_cost(self, flow: Ints) -> int:
        """Return the cost of the integral `flow`."""
        return round(float((self.master.costs[: len(flow)] * flow).sum()))

    def select_branching_column(self, vertex: Vertex, *, greedy: bool = False) -> int:
        """Return a column to branch on, preferring reach columns, which constrain more than arcs do."""
        reach_columns = [column for node in self.master.nodes for column in node.reach_columns]
        fractional_columns = np.intersect1d(vertex.fractional_edges, reach_columns)
        fractional_columns = fractional_columns if len(fractional_columns) else vertex.fractional_edges
        fractions = vertex.flow[fractional_columns] % 1
        return int(fractional_columns[np.argmax(fractions if greedy else -np.abs(fractions - 0.5))])

    def decode_lineages(self, flow: Ints) -> Lineages:
        """Return the forest of the integral `flow`. A node's children go round-robin to the copies that reach their
        gene.
        """
        master, tree = self.master, self.master.tree
        flow = np.pad(flow, (0, len(master.costs) - len(flow)))
        unassigned_copies = [[(node.gene, index)] for index, node in enumerate(master.nodes[: master.transcript_count])]
        leaves = [copies[0] for copies in unassigned_copies]
        reaching_copies: dict[tuple[int, int], list[Node]] = {}
        for index, node in enumerate(master.nodes[master.transcript_count :], master.transcript_count):
            patterns = np.repeat(master.patterns[node.gene], flow[node.pattern_columns], axis=0)
            unassigned_copies.append([(node.gene, index + copy * len(master.nodes)) for copy in range(len(patterns))])
            for child, reaches in zip(tree.children[node.gene], patterns.T, strict=True):
                reaching_copies[index, child] = [
                    copy for copy, is_reached in zip(unassigned_copies[-1], reaches, strict=True) if is_reached
                ]
        source_nodes: dict[Node, Node] = {}
        for (tail, head), column in master.arcs.items():
            for _ in range(flow[column]):
                copies = reaching_copies[tail, master.nodes[head].gene]
                copies.append(copies.pop(0))
                source_nodes[unassigned_copies[head].pop()] = copies[-1]
        return Lineages.from_sources(leaves, source_nodes)

    def _get_branching_duals(self, duals: Floats) -> tuple[Floats, float]:
        """Return the branching rows' duals by column, and their contribution to the bound."""
        branching_duals, constant = np.zeros(len(self.master.costs)), 0.0
        for column, (row, _) in self._branching.items():
            limit = self.lower[column] if duals[row] > 0 else self.upper[column]
            if limit < math.inf:
                branching_duals[column] = duals[row]
                constant += duals[row] * limit
        return branching_duals, constant
