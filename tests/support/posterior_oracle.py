"""The probabilistic model of transcripts in plain Python: its posterior by enumeration, and a simulator."""

import itertools
import math

import numpy as np

from splicewood import Job
from splicewood.posterior.prior import INCLUSION_LEVELS, PARAMETER_NAMES
from splicewood.pyx.posterior_chain import Chain

INCLUSION = np.array(INCLUSION_LEVELS)
LEVEL_COUNT = len(INCLUSION)


class Model:
    """The rates of `parameters` on a gene tree in postorder."""

    def __init__(self, parents, lengths, parameters):
        values = dict(zip(PARAMETER_NAMES, parameters, strict=True))
        self.values, rates = values, {name: math.exp(value) for name, value in values.items()}
        self.parents, self.root = parents, len(parents) - 1
        self.children = [
            [child for child, parent in enumerate(parents) if parent == gene] for gene in range(len(parents))
        ]
        self.leaves = [gene for gene, children in enumerate(self.children) if not children]
        times = np.array(lengths, float) ** (1 / (1 + math.exp(-values["power"])))
        times /= times[:-1].mean()
        self.survival = np.exp(-rates["death"] * times)
        self.birth_masses = rates["birth"] * (1 - self.survival) / rates["death"]
        self.birth_masses[-1] = rates["root"]
        self.redraws = -np.expm1(-rates["redraw"] * times)
        frequencies = np.array([0, rates["rare"], rates["even"], rates["common"], 1])
        frequencies /= frequencies.sum()
        self.transitions = []
        for gene, time in enumerate(times):
            switch, kept = -math.expm1(-rates["switch"] * time), math.exp(-rates["loss"] * time) * (gene < self.root)
            matrix = kept * (switch * frequencies + (1 - switch) * np.eye(LEVEL_COUNT))
            matrix[:, 0], matrix[0, 1:], matrix[0, 0] = 1 - kept, (1 - kept) * frequencies[1:], 1
            self.transitions.append(matrix)

    def compute_inclusion(self, gene, state, before, after):
        """Return the probability that a lineage with `state` in the parent includes the exon in `gene`."""
        with np.errstate(invalid="ignore", divide="ignore"):
            if state:
                followed = np.where(after < before, np.divide(after, before), 1)
            else:
                followed = np.where(after > before, np.divide(after - before, 1 - before), 0)
        redraw = self.redraws[gene]
        return (1 - redraw) * followed + redraw * after

    def enumerate_histories(self):
        """Return every assignment of levels with one origin, and its prior mass."""
        levels = np.array(list(itertools.product(range(LEVEL_COUNT), repeat=len(self.parents))))
        above = np.column_stack([levels, np.zeros(len(levels), int)])[:, self.parents]
        masses = np.prod(
            [matrix[above[:, gene], levels[:, gene]] for gene, matrix in enumerate(self.transitions)], axis=0
        )
        is_valid = ((above == 0) & (levels > 0)).sum(axis=1) == 1
        return levels[is_valid], masses[is_valid]

    def compute_exon_likelihood(self, leaf_states, levels):
        """Return, for each row of `levels`, the likelihood of one lineage's `leaf_states`, by gene."""
        inclusion = INCLUSION[levels].T

        def prune(gene, state):
            likelihood = float(leaf_states.get(gene, -1) in (-1, state))
            for child in self.children[gene]:
                included = self.compute_inclusion(child, state, inclusion[gene], inclusion[child])
                likelihood = likelihood * (included * prune(child, 1) + (1 - included) * prune(child, 0))
            return likelihood

        return inclusion[-1] * prune(self.root, 1) + (1 - inclusion[-1]) * prune(self.root, 0)

    def compute_birth_intensities(self, genes):
        """Return, by gene of birth, the expected number of lineages annotated in exactly `genes`, without residuals."""
        depth = 1 / (1 + math.exp(-self.values["depth"]))

        def prune(gene):
            if not self.children[gene]:
                return depth if gene in genes else 1 - depth
            return math.prod(
                self.survival[child] * prune(child)
                + (1 - self.survival[child]) * self.get_clade(child).isdisjoint(genes)
                for child in self.children[gene]
            )

        private = [math.exp(self.values["private"]) * (not children) for children in self.children]
        return (self.birth_masses + private) * [
            prune(gene) * (self.get_clade(gene) >= genes) for gene in range(self.root + 1)
        ]

    def get_clade(self, gene):
        return {gene}.union(*map(self.get_clade, self.children[gene]))

    def simulate_lineages(self, rng):
        """Return (gene, lineage) of each annotated transcript and each leaf's depth; None if a gene has no lineage."""
        alive, identifiers, transcripts, depths = {}, itertools.count(), [], {}
        for gene in reversed(range(self.root + 1)):
            mass = self.birth_masses[gene] + (
                0 if self.children[gene] else math.exp(rng.normal(self.values["private"]))
            )
            alive[gene] = [
                lineage for lineage in alive.get(self.parents[gene], []) if rng.random() < self.survival[gene]
            ]
            alive[gene] += itertools.islice(identifiers, rng.poisson(mass))
        for gene in self.leaves:
            if not alive[gene]:
                return None
            depths[gene] = 1 / (1 + math.exp(-rng.normal(self.values["depth"], math.exp(self.values["depth_spread"]))))
            while not (annotated := [lineage for lineage in alive[gene] if rng.random() < depths[gene]]):
                pass
            transcripts += [(gene, lineage) for lineage in rng.permutation(annotated)]
        return transcripts, depths

    def simulate_levels(self, rng):
        """Return the levels of an exon that reaches a leaf."""
        masses = np.array([matrix[0, 1:].sum() for matrix in self.transitions])
        while True:
            origin, levels = rng.choice(len(masses), p=masses / masses.sum()), np.zeros(len(masses), np.uint8)
            for gene in reversed(range(origin + 1)):
                row = self.transitions[gene][0 if gene == origin else levels[self.parents[gene]]].copy()
                row[0] *= gene != origin
                if gene == origin or levels[self.parents[gene]]:
                    levels[gene] = np.searchsorted(row.cumsum(), rng.random() * row.sum())
            if levels[self.leaves].any():
                return levels

    def simulate_column(self, transcripts, levels, rng):
        """Return each transcript's state in an exon with these `levels`."""
        inclusion, lineage_count = INCLUSION[levels], max(lineage for _, lineage in transcripts) + 1
        states = {self.root: rng.random(lineage_count) < inclusion[-1]}
        for gene in reversed(range(self.root)):
            ends = inclusion[self.parents[gene]], inclusion[gene]
            after_zero, after_one = (self.compute_inclusion(gene, state, *ends) for state in (0, 1))
            states[gene] = rng.random(lineage_count) < np.where(states[self.parents[gene]], after_one, after_zero)
        return [states[gene][lineage] for gene, lineage in transcripts]


def enumerate_forests(transcript_genes):
    """Return every partition with at most one transcript of a gene in a tree, as canonical labels."""
    forests = [()]
    for gene in transcript_genes:
        forests = [
            (*labels, label)
            for labels in forests
            for label in range(max(labels, default=-1) + 2)
            if (gene, label) not in zip(transcript_genes, labels, strict=False)
        ]
    return forests


def count_twin_trees(labels, twin_groups):
    """Return the number of distinct (tree, group of identical transcripts) pairs."""
    return len({pair for pair in zip(labels, twin_groups, strict=True) if pair[1] >= 0})


def make_chain(parents, lengths, genes, states, twin_groups, twin_bonus, seed, constant_count=0):
    """Return a chain whose exons start at an even level in every gene."""
    chain = Chain(
        parents,
        np.array(genes, np.int32),
        np.array(states, np.int8),
        INCLUSION_LEVELS,
        np.array(twin_groups, np.int32),
        twin_bonus,
        seed,
        np.log(lengths),
        constant_count,
        np.zeros((len(parents), 2)),
    )
    chain.set_levels(np.full((len(parents), len(states[0])), 2, np.uint8))
    return chain


def run_chain(chain, draw_count, thinning):
    """Return the labels, parameters and gene values of further draws."""
    labels, parameters = (
        np.empty((draw_count, chain.transcript_count), np.int32),
        np.empty((draw_count, len(PARAMETER_NAMES))),
    )
    gene_values = np.empty((draw_count, 4, chain.gene_count), np.float32)
    chain.run(Job(), thinning, labels, parameters, gene_values)
    return labels, parameters, gene_values
