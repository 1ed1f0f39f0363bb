"""Both kernels against enumeration of every partition. SPLICEWOOD_FAMILIES=5000 runs more families."""

import math
import os

import numpy as np
import pytest
from oracle import Oracle
from random_families import make_random_family, make_random_settings, make_random_statuses

from splicewood import Job, Settings
from splicewood.forests.arrays import FamilyArrays, infer_statuses
from splicewood.parsimony.exact.column_generation import build_greedy_network
from splicewood.parsimony.exact.integer_costs import IntegerCosts
from splicewood.parsimony.exact.optimum import compute_forest_cost
from splicewood.parsimony.exact.state_space import build_state_space
from splicewood.pyx.dense_bound import DenseBound
from splicewood.pyx.histories import Histories
from splicewood.pyx.rematching import Rematching

FAMILY_COUNT = int(os.environ.get("SPLICEWOOD_FAMILIES", "80"))


class Problem:
    def __init__(self, seed, settings=None, **limits):
        self.family = make_random_family(seed, **limits)
        self.settings = settings or make_random_settings(seed)
        self.arrays = FamilyArrays(self.family)
        self.statuses = make_random_statuses(seed, self.family) if seed % 3 == 2 else infer_statuses(self.arrays)
        self.costs = IntegerCosts.from_settings(self.settings, self.family)
        self.encoding = self.arrays.encode(self.statuses)

    def compute_duals(self, max_size):
        space = build_state_space(self.arrays, self.statuses, max_size)
        bound = DenseBound(self.encoding, space, self.costs.as_tuple, self.settings.link, Job())
        for temperature in 0.2, 0.05, 0.01:
            bound.run_sinkhorn(temperature * (self.costs.birth + self.costs.death or 1), 30)
        return bound.compute_feasible_duals()

    def rematch(self):
        forest = build_greedy_network(self.encoding, self.costs)[1]
        search = Rematching(self.encoding, self.costs.as_tuple, self.settings.link, forest, Job())
        search.anneal(self.costs.birth + self.costs.death + 1, 0, 60)
        return search

    def compute_reduced_costs(self, oracle, forests, duals):
        transcript_count, (birth, death, change) = len(self.family.transcripts), self.costs.as_tuple
        for leaves in set().union(*forests):
            deaths, changes, linked_genes = oracle.count_events(leaves)
            links = [link for link, genes in enumerate(self.encoding.get_link_genes()) if genes[0] in linked_genes]
            rows = [*leaves, *(transcript_count + link for link in links)]
            yield leaves, birth + death * deaths + change * changes - duals[rows].sum()


def test_duals_are_feasible_and_forests_cost_what_is_claimed():
    bound_hits = forest_hits = count = 0
    for seed in range(FAMILY_COUNT):
        problem = Problem(seed)
        if len(problem.family.tree) == 1:
            continue
        oracle, settings, costs = Oracle(problem.family, problem.statuses), problem.settings, problem.costs
        forests = oracle.enumerate_forests()
        for max_size in 1, 4, 4096:
            duals = problem.compute_duals(max_size)
            reduced_costs = dict(problem.compute_reduced_costs(oracle, forests, duals))
            assert min(reduced_costs.values()) >= 0, seed
            assert duals[len(problem.family.transcripts) :].min() >= 0, seed
            assert settings.link or not duals[len(problem.family.transcripts) :].any(), seed
        for transcript in range(len(problem.family.transcripts)):  # with every exon, the DP is exact
            assert min(cost for leaves, cost in reduced_costs.items() if transcript in leaves) == 0, seed

        search = problem.rematch()
        labels = search.get_best_forest()
        forest = frozenset(tuple(np.flatnonzero(labels == tree).tolist()) for tree in set(labels))
        assert forest in forests
        assert not settings.link or len(oracle.find_linked_genes(forest)) == problem.family.tree.root, seed
        cost = costs.to_cost(search.best_cost) if search.best_cost <= costs.max_feasible_cost else math.inf
        assert float(oracle.compute_cost(forest, settings)) == cost, seed

        optimum = float(min(oracle.compute_cost(forest, settings) for forest in forests))
        assert costs.to_cost(math.ceil(duals.sum())) <= optimum <= cost, seed
        if optimum < math.inf:
            count += 1
            bound_hits += costs.to_cost(math.ceil(duals.sum())) >= 0.95 * optimum
            forest_hits += cost == optimum
    assert min(bound_hits, forest_hits) > 0.8 * count


@pytest.mark.parametrize("max_exons", [6, 200])
def test_larger_forests_cost_what_is_claimed_and_keep_their_links(max_exons):
    for seed in range(15):
        settings = Settings(birth=max(5, max_exons // 2))
        problem = Problem(seed, settings, max_genes=14, max_transcripts=70, max_exons=max_exons)
        search = problem.rematch()
        assert search.best_cost == compute_forest_cost(problem.encoding, problem.costs, search.get_best_forest())
        assert Histories(problem.encoding).add_forest(search.get_best_forest())[1]


def test_a_cancelled_pass_returns_no_duals():
    problem, job = Problem(1), Job()
    bound = DenseBound(problem.encoding, build_state_space(problem.arrays, problem.statuses, 64), (5, 1, 3), True, job)
    job.cancel()
    assert bound.compute_feasible_duals() is None
