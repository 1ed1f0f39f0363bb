"""Column generation for the flow LP (Gilmore & Gomory 1961; Lübbecke & Desrosiers 2005).

The restricted master problem is initialised with dual stabilisation, and then alternates with the pricing problem.
"""

import contextlib
import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from splicewood.array_types import Floats, Ints
from splicewood.errors import StoppedError
from splicewood.jobs import Halt, Job
from splicewood.parsimony.exact.flow_lp import FlowLP, Vertex, bound_rounding_error, round_duals
from splicewood.parsimony.exact.integer_costs import IntegerCosts
from splicewood.pyx.dual_stabilisation import DualStabiliser
from splicewood.pyx.encoding import Encoding
from splicewood.pyx.enumeration import Enumeration
from splicewood.pyx.greedy import GreedyHeuristic
from splicewood.pyx.network import Network
from splicewood.pyx.pricing import Pricing

BEAM_WIDTH = 300  # new profiles per step in heuristic pricing; exact pricing runs when that adds no column
# The LP needs about 500 bytes per edge. The per-transcript limit applies above 10,000 transcripts.
MAX_EDGES, MAX_EDGES_PER_TRANSCRIPT = 1_000_000, 100


@dataclass(frozen=True, slots=True)
class Certificate:
    """Duals under which every tree's reduced cost is at least `-violation_bound`, and the resulting lower bound."""

    duals: Floats
    violation_bound: float
    bound: float


def generate_columns(master: FlowLP, on_round: Callable[[Vertex, float], None]) -> Certificate:
    """Solve the LP relaxation by column generation, calling `on_round` with each vertex and lower bound."""
    while True:
        vertex = master.solve()
        assert vertex is not None, "the initial forest is always feasible"
        duals = vertex.duals.copy()
        duals[: master.transcript_count].clip(
            max=master.event_costs.birth, out=duals[: master.transcript_count]
        )  # singletons
        pricing = _solve_pricing(master, duals, BEAM_WIDTH)
        if not pricing.is_exact and len(master.network) == len(master.edges):
            pricing = _solve_pricing(master, duals, sys.maxsize)
        bound = _compute_lower_bound(master, duals, pricing.violation_bound) if pricing.is_exact else 0
        on_round(vertex, bound)
        if not master.add_new_columns():
            return Certificate(duals, pricing.violation_bound, bound)


def build_gap_lp(master: FlowLP, certificate: Certificate, cutoff: float) -> FlowLP:
    """Return an LP in which every forest that costs at most `cutoff` is one flow, at its exact cost."""
    return FlowLP(enumerate_columns(master, certificate, cutoff), master.event_costs, master.links_required, master.job)


def enumerate_columns(master: FlowLP, certificate: Certificate, cutoff: float) -> Network:
    """Return the network of all trees whose reduced cost allows a forest that costs at most `cutoff`."""
    network = Network(master.network.encoding)
    enumeration = Enumeration(network, master.event_costs.as_tuple, certificate.duals, master.job)
    enumeration.run(cutoff - certificate.bound + 2 * certificate.violation_bound)
    if not enumeration.finished or is_too_large(network):
        raise Halt(master.job.stop_reason or "size limit")
    return network


def is_too_large(network: Network) -> bool:
    """Return whether the LP of `network` would exceed the memory budget."""
    return bool(len(network) > max(MAX_EDGES, MAX_EDGES_PER_TRANSCRIPT * network.encoding.transcript_count))


def _solve_pricing(master: FlowLP, duals: Floats, beam_width: int) -> Pricing:
    pricing = Pricing(master.network, master.event_costs.as_tuple, duals, master.job)
    pricing.run(beam_width)
    if not pricing.finished or is_too_large(master.network):
        raise Halt(master.job.stop_reason or "size limit")
    return pricing


def _compute_lower_bound(master: FlowLP, duals: Floats, violation_bound: float) -> float:
    """Return the Lagrangian bound, or Farley's (1990) if higher, when each tree may violate by `violation_bound`."""
    dual_objective = float((duals * master.supply).sum())
    birth = master.event_costs.birth
    farley_bound = dual_objective * birth / (birth + violation_bound) if birth else 0
    return max(dual_objective - violation_bound * master.transcript_count, farley_bound) - bound_rounding_error(
        dual_objective
    )


# Dual stabilisation parameters, which affect only the running time.
TEMPERATURE = 0.08  # relative to `IntegerCosts.scale`
SEED_MARGIN = 0.07  # of reduced cost, relative to the same
SINKHORN_PASSES = 60
INITIAL_BEAM_WIDTH = 60
MAX_ROUNDS = 30
MIN_GROWTH = 1.01


def initialise_master_problem(
    network: Network, costs: IntegerCosts, link: bool, job: Job, duals: Floats | None, *, enumerate_trees: bool
) -> FlowLP:
    """Return the initial restricted master problem, from the greedy `network` and any feasible `duals`.

    If `enumerate_trees`, it includes the trees of low reduced cost under those duals.
    """
    with contextlib.suppress(MemoryError):
        grown = _enumerate_seed(network, costs, duals, job) if duals is not None and enumerate_trees else network
        duals = _stabilise_duals(grown, costs, link, job, duals)
        # The LP of a stopped job is never solved, so it needs no large network.
        if not is_too_large(grown) and (grown is network or not job.stop_reason):
            return FlowLP(grown, costs, link, job, duals)
    # The grown network is over the memory budget, or a failed allocation has left it inconsistent.
    return FlowLP(build_greedy_network(network.encoding, costs)[0], costs, link, job)


def _enumerate_seed(greedy_network: Network, costs: IntegerCosts, duals: Floats, job: Job) -> Network:
    network = Network(greedy_network.encoding)
    enumeration = Enumeration(network, costs.as_tuple, duals, job)
    enumeration.run(SEED_MARGIN * costs.scale)
    if not enumeration.finished or is_too_large(network):
        return greedy_network
    del enumeration
    GreedyHeuristic(network, costs.as_tuple, Job()).run()
    return network


def build_greedy_network(encoding: Encoding, costs: IntegerCosts) -> tuple[Network, Ints]:
    """Return a network with a forest that satisfies the link rule, and that forest."""
    network = Network(encoding)
    # The greedy heuristic is fast and ignores the deadline, so that a forest exists under any time limit.
    heuristic = GreedyHeuristic(network, costs.as_tuple, Job())
    forest = heuristic.run()
    if not heuristic.finished:
        raise StoppedError("the family is too large: the transcript pairs of sibling genes exceed the memory limit")
    return network, forest


def _stabilise_duals(
    network: Network, costs: IntegerCosts, link: bool, job: Job, initial_duals: Floats | None
) -> Floats:
    """Add columns under stabilised duals, and return those. Vertex duals oscillate and generate unused columns."""
    temperature = TEMPERATURE * costs.scale
    stabiliser = DualStabiliser(network, costs.as_tuple, link, job, initial_duals)
    if initial_duals is None:
        stabiliser.run(3 * temperature, SINKHORN_PASSES)
    else:
        temperature /= 3
    for _ in range(MAX_ROUNDS):
        if job.stop_reason or is_too_large(network):
            break
        edge_count = len(network)
        Pricing(network, costs.as_tuple, stabiliser.run(temperature, SINKHORN_PASSES), job).run(INITIAL_BEAM_WIDTH)
        if len(network) < edge_count * MIN_GROWTH:
            break
    duals = stabiliser.run(temperature, SINKHORN_PASSES // 6)
    return round_duals(np.nan_to_num(duals, posinf=0, neginf=0))
