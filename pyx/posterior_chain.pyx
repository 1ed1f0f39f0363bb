"""A Markov chain of the two-level stochastic Dollo model: sweeps of forest and levels, and moves of the parameters.

A gene is in the family only if it has an annotated transcript. That is modelled as repeated annotation until one is
found. Given the number of failed attempts, which is sampled, the lineages are independent again.
"""

import numpy as np

from libc.math cimport INFINITY, exp, expm1, log
from libc.stdint cimport uint8_t, uint64_t
from libcpp.vector cimport vector

from splicewood.pyx.branch_traversal cimport UNMATCHED
from splicewood.pyx.cancellation cimport make_cancel_token, should_stop
from splicewood.pyx.posterior_sweep cimport CONSTITUTIVE, LEVEL_COUNT, GeneState, PosteriorSweep
from splicewood.pyx.rng cimport draw_integer, draw_normal, draw_uniform

cdef enum:  # as PARAMETER_NAMES in core/posterior/prior.py
    BIRTH, DEATH, ROOT, DEPTH, SPREAD, PRIVATE, POWER, REDRAW, SWITCH, LOSS, RARE, EVEN, COMMON
    PARAMETER_COUNT

cdef enum:  # bit flags of the terms of the log-likelihood that depend on a parameter
    PRESENCE = 1
    EXONS = 2
    LEVELS = 4
    TERM_COUNT = 3

cdef double PRIVATE_SPREAD = 1.0  # the standard deviation of the log private mass among genes
cdef double MIN_PROBABILITY = 1e-6  # of an event on a branch, so that no likelihood ratio rounds to 0

cdef struct LeafState:
    double depth_offset  # the species' shift of the logit annotation depth
    double private_offset  # the same, of the log private mass
    double depth_residual  # standard normal
    double private_residual  # standard normal
    int failure_count  # annotation attempts that found no transcript
    double depth  # the probability that one attempt finds a given transcript
    double private_mass  # the expected number of transcripts that are born at the leaf itself
    double seen  # the probability that a lineage alive here is found by the last attempt alone


cdef inline double compute_event_probability(double expected_count) noexcept nogil:
    return min(max(-expm1(-expected_count), MIN_PROBABILITY), 1 - MIN_PROBABILITY)


cdef class Chain(PosteriorSweep):
    """`log_lengths` are of the branches, and `offsets` is (genes, 2), as in `LeafState`.

    `constant_count` further exons are constitutive in every gene. A parameter whose deviation is 0 stays fixed.
    """

    cdef double parameters[PARAMETER_COUNT]
    cdef double means[PARAMETER_COUNT]
    cdef double deviations[PARAMETER_COUNT]
    cdef int constant_count
    cdef vector[double] log_lengths  # (genes,)
    cdef vector[LeafState] leaves  # (genes,) unused at ancestors
    cdef vector[int] span_counts  # (genes,) trees that pass through the branch, below their leaves' common ancestor
    cdef vector[int] root_counts  # (genes,) trees whose leaves have this common ancestor
    cdef vector[vector[uint8_t]] is_inherited  # (genes, inside parts) scratch: the lineage has an outside part
    cdef vector[double] transition_counts  # (genes, levels, levels)
    cdef vector[double] exon_losses  # (genes,) scratch: the probability that an exon of the parent reaches no leaf here
    cdef readonly long long sweep_count
    cdef public bint samples_leaves  # whether the leaves' parameters move

    def __init__(self, parents, transcript_genes, states, inclusion, twin_groups, double twin_bonus, uint64_t seed,
                 log_lengths, int constant_count, offsets):
        PosteriorSweep.__init__(self, parents, transcript_genes, states, inclusion, twin_groups, twin_bonus, seed)
        self.log_lengths, self.constant_count, self.samples_leaves = list(log_lengths), constant_count, True
        self.is_inherited.resize(self.gene_count)
        self.exon_losses.resize(self.gene_count)
        for depth_offset, private_offset in offsets:
            self.leaves.push_back(LeafState(depth_offset, private_offset, 0, 0, 0, 0, 0, 0))

    def set_prior(self, means, deviations):
        """Set the normal prior of the parameters."""
        self.means, self.deviations = means, deviations

    def set_offsets(self, const double[:, :] offsets):
        """Replace the species' offsets, keeping each leaf's depth and private mass."""
        cdef int gene
        cdef LeafState* leaf
        for gene in range(self.gene_count):
            leaf = &self.leaves[gene]
            leaf.depth_residual += (leaf.depth_offset - offsets[gene, 0]) / exp(self.parameters[SPREAD])
            leaf.private_residual += (leaf.private_offset - offsets[gene, 1]) / PRIVATE_SPREAD
            leaf.depth_offset, leaf.private_offset = offsets[gene, 0], offsets[gene, 1]

    def get_parameters(self):
        """Return the parameters, on the scale of the prior."""
        return np.array(self.parameters)

    def set_parameters(self, parameters):
        """Replace the parameters."""
        self.parameters = parameters

    def get_residuals(self):
        """Return (genes, 2): how far each leaf's logit depth and log private mass are from their means."""
        residuals = np.array([(leaf.depth_residual, leaf.private_residual) for leaf in self.leaves])
        return residuals * (exp(self.parameters[SPREAD]), PRIVATE_SPREAD)

    def run(self, job, int thinning, int[:, ::1] labels, double[:, ::1] parameters, float[:, :, ::1] gene_values):
        """Record a draw after every `thinning` sweeps. Return the number of draws, which is less if `job` stops.

        `gene_values` is (draws, 4, genes): the annotation depth; the probability that a lineage alive here and not
        annotated outside the clade was born on this branch; the probability that one alive in the parent and not
        annotated in the clade is alive here; and the time of the branch.
        """
        cdef int draw = 0, sweep = 0, index
        cdef GeneState* state
        self.token = make_cancel_token(job)
        with nogil:
            self._apply_parameters(PRESENCE | EXONS | LEVELS, True)
            while draw < labels.shape[0] and (self.sweep_count == 0 or not should_stop(&self.token)):
                self.refresh_messages()
                self.traverse()
                self._update_parameters(self.sweep_count % 2)
                self.sweep_count += 1
                sweep += 1
                if sweep % thinning:
                    continue
                self.write_labels(&labels[draw, 0])
                for index in range(PARAMETER_COUNT):
                    parameters[draw, index] = self.parameters[index]
                for index in range(self.gene_count):
                    state = &self.genes[index]
                    gene_values[draw, 0, index] = self.leaves[index].depth
                    gene_values[draw, 1, index] = state.birth_mass / state.outside_mass
                    gene_values[draw, 2, index] = state.survival * state.unseen / state.missed
                    gene_values[draw, 3, index] = state.time
                draw += 1
        return draw

    cdef int update_leaf(self, int gene) except -1 nogil:
        cdef LeafState* leaf = &self.leaves[gene]
        cdef GeneState* state = &self.genes[gene]
        cdef LeafState previous
        cdef double inherited_mass = state.outside_mass - leaf.private_mass
        cdef double branch_mass = state.birth_mass - leaf.private_mass, current, proposed
        cdef int move, part, lone_count = 0
        if not self.samples_leaves:
            return 0
        for part in range(self.inside_counts[gene]):
            lone_count += self.mates[gene][part] == UNMATCHED
        current = self._compute_leaf_density(gene, inherited_mass, lone_count)
        for move in range(3):
            previous = leaf[0]
            if move == 0:
                leaf.depth_residual += 1.5 * draw_normal(&self.seed)
            elif move == 1:
                leaf.private_residual += 2 * draw_normal(&self.seed)
            else:
                leaf.failure_count += (1 - 2 * draw_integer(&self.seed, 2)) * (1 + draw_integer(&self.seed, 2))
            proposed = -INFINITY
            if leaf.failure_count >= 0:
                proposed = self._compute_leaf_density(gene, inherited_mass, lone_count)
            if log(draw_uniform(&self.seed)) < proposed - current:
                current = proposed
            else:
                leaf[0] = previous
        state.unseen = leaf.seen * (1 - leaf.depth) / leaf.depth
        state.missed = 1 - state.survival * (1 - state.unseen)
        state.birth_mass, state.outside_mass = branch_mass + leaf.private_mass, inherited_mass + leaf.private_mass
        return 0

    cdef double _compute_leaf_density(self, int gene, double inherited_mass, int lone_count) noexcept nogil:
        """Return the log posterior of the leaf's parameters, given the lineages that reach it from outside."""
        cdef LeafState* leaf = &self.leaves[gene]
        cdef double unseen = self._apply_leaf_parameters(gene), mass = inherited_mass + leaf.private_mass
        cdef double product = 1, density = self.inside_counts[gene] * log(leaf.seen) + lone_count * log(mass)
        cdef int index
        for index in range(self.outside_counts[gene]):
            if self.owners[index] == UNMATCHED:
                product *= 1 - self.outside_alive[self.depths[gene]][index] * (1 - unseen)
                if product < 1e-200:
                    density, product = density + log(product), 1
        density -= (leaf.depth_residual * leaf.depth_residual + leaf.private_residual * leaf.private_residual) / 2
        return density + log(product) + mass * unseen - leaf.private_mass

    cdef double _apply_leaf_parameters(self, int gene) noexcept nogil:
        """Set the leaf's `depth`, `private_mass` and `seen`, and return its `unseen`."""
        cdef LeafState* leaf = &self.leaves[gene]
        cdef double logit = self.parameters[DEPTH] + leaf.depth_offset
        cdef int _
        logit += exp(self.parameters[SPREAD]) * leaf.depth_residual
        leaf.depth = min(max(1 / (1 + exp(-logit)), MIN_PROBABILITY), 1 - MIN_PROBABILITY)
        leaf.private_mass = exp(self.parameters[PRIVATE] + leaf.private_offset + PRIVATE_SPREAD * leaf.private_residual)
        leaf.seen = leaf.depth
        for _ in range(leaf.failure_count):
            leaf.seen *= 1 - leaf.depth
        return leaf.seen * (1 - leaf.depth) / leaf.depth

    cdef int _update_parameters(self, bint moves_exon_rates) except -1 nogil:
        """Move the exons' parameters, or else the lineages', by random-walk Metropolis."""
        cdef double likelihoods[TERM_COUNT]
        cdef double proposed[TERM_COUNT]
        cdef double previous, log_ratio
        cdef int move, index, terms, term, known_terms = 0, stale_terms = 0
        cdef bint has_stale_times = False
        self._count_events()
        self._apply_presence_parameters()
        # Moves that read only the counts are cheap beside a sweep of many columns, so they are repeated there.
        for move in range(PARAMETER_COUNT * (1 + min(self.column_count // 12, 3))):
            index = move % PARAMETER_COUNT
            if move > index and (index == POWER or index == REDRAW):
                continue
            if self.deviations[index] == 0 or (index >= POWER) != moves_exon_rates:
                continue
            terms = (PRESENCE if index < POWER else PRESENCE | EXONS | LEVELS if index == POWER
                     else EXONS if index == REDRAW else LEVELS)
            for term in range(TERM_COUNT):
                if (terms & ~known_terms) >> term & 1:
                    likelihoods[term] = self._compute_log_likelihood(1 << term)
            known_terms |= terms
            previous = self.parameters[index]
            self.parameters[index] += self._draw_step(index)
            log_ratio = self._compare_priors(index, previous)
            self._apply_parameters(terms, index == POWER or has_stale_times)
            for term in range(TERM_COUNT):
                if terms >> term & 1:
                    proposed[term] = self._compute_log_likelihood(1 << term)
                    log_ratio += proposed[term] - likelihoods[term]
            has_stale_times = False
            if log(draw_uniform(&self.seed)) < log_ratio:
                stale_terms &= ~terms
                for term in range(TERM_COUNT):
                    if terms >> term & 1:
                        likelihoods[term] = proposed[term]
            else:
                self.parameters[index], has_stale_times = previous, index == POWER
                stale_terms |= terms
        self._recentre(DEPTH)
        self._recentre(PRIVATE)
        self._recentre(SPREAD)
        self._apply_parameters(stale_terms | PRESENCE, has_stale_times)
        self.work += 1200 * self.gene_count
        return 0

    cdef double _draw_step(self, int index) noexcept nogil:
        """Return a step of a random scale, since the data may constrain a parameter far more than its prior does."""
        return self.deviations[index] * (0.15 + 1.85 * draw_uniform(&self.seed) ** 2) * draw_normal(&self.seed)

    cdef double _compare_priors(self, int index, double previous) noexcept nogil:
        cdef double before = (previous - self.means[index]) / self.deviations[index]
        cdef double after = (self.parameters[index] - self.means[index]) / self.deviations[index]
        return (before * before - after * after) / 2

    cdef void _recentre(self, int index) noexcept nogil:
        """Move a mean or the spread of the leaves' parameters while those stay fixed (Yu & Meng 2011)."""
        if self.deviations[index] == 0 or not self.samples_leaves:
            return
        cdef double previous = self.parameters[index], step = self._draw_step(index) / 2, residual
        cdef double scale = exp(-step) if index == SPREAD else 1
        cdef double shift = 0 if index == SPREAD else step / (
            PRIVATE_SPREAD if index == PRIVATE else exp(self.parameters[SPREAD])
        )
        cdef int gene
        self.parameters[index] += step
        cdef double log_ratio = self._compare_priors(index, previous)
        for gene in range(self.gene_count):
            if self.children[gene].empty():
                residual = self.leaves[gene].private_residual if index == PRIVATE else self.leaves[gene].depth_residual
                log_ratio += (residual * residual - (scale * residual - shift) ** 2) / 2 - step * (index == SPREAD)
        if not log(draw_uniform(&self.seed)) < log_ratio:
            self.parameters[index] = previous
            return
        for gene in range(self.gene_count):
            if index == PRIVATE:
                self.leaves[gene].private_residual -= shift
            else:
                self.leaves[gene].depth_residual = scale * self.leaves[gene].depth_residual - shift

    cdef int _count_events(self) except -1 nogil:
        """Count the sufficient statistics of the forest's shape, and of the levels."""
        cdef int gene, parent, part, above, column, level
        self.span_counts.assign(self.gene_count, 0)
        self.root_counts.assign(self.gene_count, 0)
        self.transition_counts.assign(self.gene_count * LEVEL_COUNT * LEVEL_COUNT, 0)
        for gene in range(self.gene_count - 1, -1, -1):
            parent = self.parents[gene]
            self.is_inherited[gene].assign(self.inside_counts[gene], 0)
            for part in range(self.inside_counts[gene]):
                above = self.parent_parts[gene][part] if parent >= 0 else 0
                if parent >= 0 and (self.is_inherited[parent][above] or self.fan_outs[parent][above] > 1):
                    self.is_inherited[gene][part] = True
                    self.span_counts[gene] += 1
                else:
                    self.root_counts[gene] += self.fan_outs[gene][part] != 1
            for column in range(self.column_count):
                level = self.levels[parent * self.stride + column] if parent >= 0 else 0
                self.transition_counts[
                    (gene * LEVEL_COUNT + level) * LEVEL_COUNT + self.levels[gene * self.stride + column]
                ] += 1
            level = CONSTITUTIVE if parent >= 0 else 0
            self.transition_counts[(gene * LEVEL_COUNT + level) * LEVEL_COUNT + CONSTITUTIVE] += self.constant_count
        return 0

    cdef void _apply_parameters(self, int terms, bint with_times) noexcept nogil:
        """Recompute what `terms` read from the parameters, and first the branch times if `with_times`."""
        cdef int root = self.gene_count - 1, gene, first, second
        cdef double power = 1 / (1 + exp(-self.parameters[POWER])), total = 0, rate, loss_rate, switch, loss
        cdef double frequencies[LEVEL_COUNT]
        cdef GeneState* state
        if with_times:
            for gene in range(root):
                self.genes[gene].time = exp(power * self.log_lengths[gene])
                total += self.genes[gene].time
            for gene in range(root):
                self.genes[gene].time *= root / total
        if terms & PRESENCE:
            self._apply_presence_parameters()
        if terms & EXONS:
            rate = exp(self.parameters[REDRAW])
            for gene in range(root):
                self.genes[gene].retention = 1 - compute_event_probability(rate * self.genes[gene].time)
        if terms & LEVELS:
            rate, loss_rate, total = exp(self.parameters[SWITCH]), exp(self.parameters[LOSS]), 0
            for first in range(1, LEVEL_COUNT):
                frequencies[first] = 1 if first == CONSTITUTIVE else exp(self.parameters[RARE + first - 1])
                total += frequencies[first]
            for first in range(1, LEVEL_COUNT):
                frequencies[first] /= total
            for gene in range(self.gene_count):
                state = &self.genes[gene]
                switch = compute_event_probability(rate * state.time)
                loss = compute_event_probability(loss_rate * state.time) if gene < root else 1
                state.transitions[0][0] = 1
                for first in range(1, LEVEL_COUNT):
                    # Gain and loss are at equilibrium, so the mass of origins on a branch equals the loss probability.
                    state.transitions[0][first], state.transitions[first][0] = loss * frequencies[first], loss
                    for second in range(1, LEVEL_COUNT):
                        state.transitions[first][second] = (1 - loss) * switch * frequencies[second]
                    state.transitions[first][first] += (1 - loss) * (1 - switch)

    cdef void _apply_presence_parameters(self) noexcept nogil:
        cdef int root = self.gene_count - 1, gene, child
        cdef double death = exp(self.parameters[DEATH]), equilibrium = exp(self.parameters[BIRTH]) / death
        cdef GeneState* state
        for gene in range(self.gene_count):
            state = &self.genes[gene]
            state.survival = 1 - compute_event_probability(death * state.time) if gene < root else 0
            state.birth_mass = equilibrium * (1 - state.survival) if gene < root else exp(self.parameters[ROOT])
            state.unseen = 1
            if self.children[gene].empty():
                state.unseen = self._apply_leaf_parameters(gene)
                state.birth_mass += self.leaves[gene].private_mass
            for child in self.children[gene]:
                state.unseen = max(state.unseen * self.genes[child].missed, 1e-200)
            state.missed = 1 - state.survival * (1 - state.unseen)
        self.genes[root].outside_mass = self.genes[root].birth_mass
        for gene in range(root - 1, -1, -1):
            state = &self.genes[gene]
            state.outside_mass = state.birth_mass + state.survival / state.missed * (
                self.genes[self.parents[gene]].outside_mass * self.genes[self.parents[gene]].unseen
            )

    cdef double _compute_log_likelihood(self, int term) except? 1 nogil:
        if term == EXONS:
            return self.compute_exon_log_likelihood()
        cdef double total = 0, visible_mass = 0, observed, lost
        cdef int gene, child, first, second
        cdef const double* counts
        cdef GeneState* state
        for gene in range(self.gene_count):
            state = &self.genes[gene]
            if term == PRESENCE:
                observed = self.leaves[gene].seen if self.children[gene].empty() else state.unseen
                total -= state.birth_mass * (1 - state.unseen)
                if self.span_counts[gene]:
                    total += self.span_counts[gene] * log(observed * state.survival / state.missed)
                if self.root_counts[gene]:
                    total += self.root_counts[gene] * log(observed * state.outside_mass)
                continue
            counts = &self.transition_counts[gene * LEVEL_COUNT * LEVEL_COUNT]
            for first in range(LEVEL_COUNT):
                for second in range(LEVEL_COUNT):
                    if counts[first * LEVEL_COUNT + second] and (first or second):
                        total += counts[first * LEVEL_COUNT + second] * log(state.transitions[first][second])
            lost = not self.children[gene].empty()  # the probability that an exon of this gene reaches no leaf
            for child in self.children[gene]:
                lost *= self.exon_losses[child]
            visible_mass += state.transitions[1][0] * (1 - lost)
            self.exon_losses[gene] = 1 - (1 - state.transitions[1][0]) * (1 - lost)
        # The rate of exon gain is integrated out, under a prior of 1 / rate.
        return total if term == PRESENCE else total - (self.column_count + self.constant_count) * log(visible_mass)
