"""Detection of links that exist only because of the link rule."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from splicewood.array_types import NO_INDEX, Ints
from splicewood.parsimony.exact.branch_and_bound import BranchAndBound
from splicewood.parsimony.exact.column_generation import build_gap_lp
from splicewood.parsimony.exact.edges import CHANGES, DEATHS, LEFT_LINK, OUT, RIGHT_LINK
from splicewood.parsimony.exact.flow_lp import FlowLP
from splicewood.parsimony.exact.optimum import Optimum

WORK_LIMIT = 1_000_000  # work units allowed in addition to half of those that the job has spent


class _WorkLimitError(Exception):
    """The check exceeded its work limit."""


class Witness(NamedTuple):
    """An optimal forest without the link rule."""

    events: tuple[int, ...]  # births, deaths and changes
    unlinked_genes: frozenset[int]


class LinkCheck(NamedTuple):
    """The effect of the link rule on an optimum."""

    forced_links: frozenset[int] | None  # None if not established
    is_redundant: bool  # the rule is proven not to increase the cost
    witnesses: tuple[Witness, ...] = ()  # together, they link every gene that is not forced


UNCHECKED, REDUNDANT = LinkCheck(None, False), LinkCheck(frozenset(), True)


def check_links(optimum: Optimum) -> LinkCheck:
    """Re-solve without the link rule. This removes the rule from `optimum.master` permanently."""
    master = optimum.master
    if optimum.certificate.bound > optimum.cost - 1 and not optimum.certificate.duals[master.link_rows].any():
        return REDUNDANT
    work_limit = 1.5 * master.job.work_units + WORK_LIMIT

    def should_continue(*_: object) -> bool:
        if master.job.work_units > work_limit:
            raise _WorkLimitError
        return True

    try:
        return _solve_without_rule(optimum, should_continue)
    except _WorkLimitError:
        return UNCHECKED


def _solve_without_rule(optimum: Optimum, should_continue: Callable[..., bool]) -> LinkCheck:
    master = optimum.master
    encoding = master.network.encoding
    master.require_links(range(encoding.link_count), False)
    relaxed = Optimum(master, optimum.forest, should_continue)
    relaxed.prove_optimality()
    if relaxed.cost == optimum.cost:
        return REDUNDANT

    program = build_gap_lp(master, relaxed.certificate, relaxed.cost)
    candidate_links, satisfied_links = _collect_links(program, program.edges), set[int]()
    link_genes, witnesses = encoding.get_link_genes(), []

    def list_unlinked_genes(links: set[int]) -> frozenset[int]:
        return frozenset(gene for link in set(range(len(link_genes))) - links for gene in link_genes[link])

    for link in [NO_INDEX, *sorted(candidate_links)]:  # one unconstrained optimum covers most links
        if link in satisfied_links:
            continue
        required_links = [link] if link != NO_INDEX else []
        program.require_links(required_links, True)
        if vertex := BranchAndBound(program, relaxed.cost, should_continue).find_first_leaf():
            flow, edges = vertex.integral_flow, program.edges
            satisfied_links |= (links := _collect_links(program, edges[flow > 0]))
            events = flow @ np.column_stack([edges[:, OUT] == NO_INDEX, edges[:, [DEATHS, CHANGES]]])
            witnesses.append(Witness(tuple(events.tolist()), list_unlinked_genes(links)))
        program.require_links(required_links, False)
    return LinkCheck(list_unlinked_genes(satisfied_links), False, tuple(witnesses))


def _collect_links(program: FlowLP, edges: Ints) -> set[int]:
    rows = np.unique(edges[:, [LEFT_LINK, RIGHT_LINK]])
    return set((rows[rows != NO_INDEX] - program.link_rows.start).tolist())
