"""A brute-force reference implementation of the basic model, for small families."""

import itertools
import math
from fractions import Fraction
from functools import cache

from splicewood import Status

ABSENT, ALTERNATIVE, CONSTITUTIVE = Status


def list_ancestors(tree, gene):
    """Return `gene` followed by its ancestors."""
    path = [gene]
    while tree.parents[path[-1]] >= 0:
        path.append(tree.parents[path[-1]])
    return path


def find_spanning_subtree(tree, genes):
    """Return the nodes of the minimal subtree that connects `genes`, in postorder."""
    paths = [list_ancestors(tree, gene) for gene in genes]
    subtree_root = min(set.intersection(*map(set, paths)))
    return sorted({gene for path in paths for gene in path if gene <= subtree_root})


def compute_reference_statuses(family):
    """Return the statuses by [gene][exon], by enumerating every history of each exon."""
    tree = family.tree
    table = [[ABSENT] * len(family.exons) for _ in tree.names]
    for exon in range(len(family.exons)):
        leaf_states = {}
        for leaf in tree.leaves:
            contains_exon = [exon in transcript.exons for transcript in family.transcripts if transcript.gene == leaf]
            if any(contains_exon):
                leaf_states[leaf] = [CONSTITUTIVE if all(contains_exon) else ALTERNATIVE]
        span = find_spanning_subtree(tree, leaf_states)
        for history in find_optimal_histories(
            tree, {gene: leaf_states.get(gene, [ALTERNATIVE, CONSTITUTIVE]) for gene in span}
        )[1]:
            for gene in span:
                if table[gene][exon] != ALTERNATIVE:
                    table[gene][exon] = history[gene]
    return table


def find_optimal_histories(tree, choices, is_free=lambda gene: False):
    """Return the minimum change count and all histories with it. `choices` maps genes, in postorder, to states."""
    scored_histories = []
    for states in itertools.product(*choices.values()):
        history = dict(zip(choices, states, strict=True))
        changed = [gene for gene in list(choices)[:-1] if history[gene] != history[tree.parents[gene]]]
        scored_histories.append((sum(not is_free(gene) for gene in changed), history))
    minimum = min(changes for changes, _ in scored_histories)
    return minimum, [history for changes, history in scored_histories if changes == minimum]


class Oracle:
    """A transcript tree is a sorted tuple of transcripts, and a forest is a frozenset of trees."""

    def __init__(self, family, statuses=None):
        self.family, self.tree = family, family.tree
        self.statuses = compute_reference_statuses(family) if statuses is None else statuses
        self.count_events = cache(self._count_events)

    def find_exon_histories(self, leaves, exon):
        transcripts = {self.family.transcripts[leaf].gene: self.family.transcripts[leaf] for leaf in leaves}
        variants = list(range(len(self.family.variants[exon])))
        choices = {}
        for gene in find_spanning_subtree(self.tree, transcripts):
            if gene in transcripts:
                choices[gene] = [dict(zip(transcripts[gene].exons, transcripts[gene].variants, strict=True)).get(exon)]
            else:
                choices[gene] = [[None], [None, *variants], variants][self.statuses[gene][exon]]
        return find_optimal_histories(self.tree, choices, lambda gene: self.is_free(gene, exon))

    def is_free(self, gene, exon):
        parent_status, child_status = self.statuses[self.tree.parents[gene]][exon], self.statuses[gene][exon]
        return child_status == ABSENT or (parent_status, child_status) == (ABSENT, CONSTITUTIVE)

    def _count_events(self, leaves):
        """Return the death count, change count and linked genes of the tree with `leaves`."""
        span = find_spanning_subtree(self.tree, [self.family.transcripts[leaf].gene for leaf in leaves])
        deaths, linked = 0, set()
        for gene in span:
            reached = [child for child in self.tree.children[gene] if child in span]
            deaths += len(self.tree.children[gene]) - len(reached)
            linked.update(reached if len(reached) > 1 else ())
        return deaths, sum(self.find_exon_histories(leaves, exon)[0] for exon in range(len(self.family.exons))), linked

    def find_linked_genes(self, forest):
        return set().union(*(self.count_events(leaves)[2] for leaves in forest))

    def compute_cost(self, forest, settings):
        """Return the exact cost of `forest` under `settings`, or infinity if it is infeasible."""
        deaths = sum(self.count_events(leaves)[0] for leaves in forest)
        changes = sum(self.count_events(leaves)[1] for leaves in forest)
        if (settings.link and len(self.find_linked_genes(forest)) < self.tree.root) or (
            changes and settings.change == math.inf
        ):
            return math.inf
        counts_and_costs = [(len(forest), settings.birth), (deaths, settings.death), (changes, settings.change)]
        return sum(count * Fraction(str(cost)) for count, cost in counts_and_costs if count)

    def enumerate_forests(self):
        genes = [transcript.gene for transcript in self.family.transcripts]
        forests = [frozenset()]
        for new_leaf, gene in enumerate(genes):
            forests = [
                forest - {leaves} | {(*leaves, new_leaf)}
                for forest in forests
                for leaves in [(), *forest]
                if not leaves or genes[leaves[-1]] != gene
            ]
        return forests

    def find_optima(self, settings):
        """Return the minimum cost under `settings`, and the set of optimal forests."""
        costs = {forest: self.compute_cost(forest, settings) for forest in self.enumerate_forests()}
        minimum = min(costs.values())
        return float(minimum), {forest for forest, cost in costs.items() if cost == minimum < math.inf}

    def compute_similarity_index(self, forest):
        total = 0
        for leaves in forest:
            exons = [exon for leaf in leaves for exon in self.family.transcripts[leaf].exons]
            total += Fraction(sum(exons.count(exon) > 1 for exon in exons), len(set(exons)))
        return total / len(self.family.transcripts)


def extract_forests(result):
    """Return the solutions of `result` in the oracle's representation."""
    return [
        frozenset(tuple(result.trees[tree].leaves.tolist()) for tree in solution.trees) for solution in result.solutions
    ]
