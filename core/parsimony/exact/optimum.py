"""The proof of optimality: column generation, then branch and bound until the incumbent meets the lower bound."""

import math
from collections.abc import Callable

import numpy as np

from splicewood.array_types import Ints
from splicewood.parsimony.exact.branch_and_bound import BranchAndBound, select_largest_fraction
from splicewood.parsimony.exact.column_generation import Certificate, build_gap_lp, generate_columns
from splicewood.parsimony.exact.flow_lp import FlowLP, Vertex
from splicewood.parsimony.exact.integer_costs import IntegerCosts
from splicewood.pyx.encoding import Encoding
from splicewood.pyx.histories import Histories

DIVE_NODES = 100
DIVE_ROUNDS = (16, 32, 64, 128)  # column generation rounds that run the diving heuristic


def compute_forest_cost(encoding: Encoding, costs: IntegerCosts, forest: Ints) -> int:
    """Return the cost of `forest`, in the units of `costs`."""
    histories = Histories(encoding)
    roots, _ = histories.add_forest(forest)
    deaths, changes = histories.count_events(roots).sum(axis=0).tolist()
    return int(costs.birth * len(roots) + costs.death * deaths + costs.change * changes)


class Optimum:
    """The incumbent `forest` with its `cost`, and the lower `bound`. All remain valid after a `Halt`."""

    certificate: Certificate  # set by `prove_optimality`

    def __init__(self, master: FlowLP, forest: Ints, on_progress: Callable[[Optimum], object], bound: int = 0):
        self.master, self.forest, self._on_progress = master, forest, on_progress
        self._round_count = 0
        encoding = master.network.encoding
        self.cost = compute_forest_cost(encoding, master.event_costs, forest)
        # Transcripts of one gene are in different trees.
        self.bound = max(bound, master.event_costs.birth * int(np.bincount(encoding.get_transcript_genes()).max()))

    @property
    def cutoff(self) -> int:
        """The maximum cost of an improving feasible forest."""
        return int(min(self.cost - 1, self.master.event_costs.max_feasible_cost))

    @property
    def proven(self) -> bool:
        """Whether the incumbent is optimal, or the problem is infeasible."""
        return self.bound > self.cutoff

    def prove_optimality(self) -> None:
        """Solve the relaxation, then branch and bound with a doubling gap. The first gap usually suffices."""
        self.certificate = generate_columns(self.master, self._record_round)
        gap = 0
        while not self.proven:
            target = min(self.bound + gap, self.cutoff)
            self._run_branch_and_bound(build_gap_lp(self.master, self.certificate, target), target)
            self.bound = min(target + 1, self.cost)
            gap = 2 * gap + 1

    def _record_round(self, vertex: Vertex, bound: float) -> None:
        self.bound = max(self.bound, math.ceil(bound))
        self._round_count += 1
        if not len(vertex.fractional_edges):
            self._update_incumbent(self.master, vertex)
        elif self._round_count in DIVE_ROUNDS:
            # Dive in a copy, so that the master problem retains its basis.
            master = self.master
            self._run_dive(FlowLP(master.network, master.event_costs, master.links_required, master.job, vertex.duals))
        self._on_progress(self)

    def _run_dive(self, program: FlowLP) -> None:
        """Run the diving heuristic on `program`, to have a good incumbent if the proof is interrupted."""
        nodes = iter(range(DIVE_NODES))
        if vertex := BranchAndBound(
            program, self.cutoff, lambda: next(nodes, None) is not None, select_largest_fraction
        ).find_first_leaf():
            self._update_incumbent(program, vertex)

    def _run_branch_and_bound(self, program: FlowLP, target: int) -> None:
        self._run_dive(program)
        search = BranchAndBound(program, min(target, self.cutoff), self._should_continue)
        for vertex in search.iterate_leaves():
            self._update_incumbent(program, vertex)
            search.cutoff = self.cutoff

    def _should_continue(self) -> bool:
        self._on_progress(self)
        return not self.proven

    def _update_incumbent(self, program: FlowLP, vertex: Vertex) -> None:
        if program.compute_cost(vertex.integral_flow) < self.cost:
            forest = program.decompose_flow(vertex.integral_flow)
            self.forest, self.cost = forest, compute_forest_cost(program.network.encoding, program.event_costs, forest)
