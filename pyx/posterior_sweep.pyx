"""One Gibbs sweep over the forest and the exons' inclusion levels, at fixed rates. docs/posterior.md has the model.

At each branch, the matching of parts is resampled with one set of levels summed out, and then those levels are drawn.
On entering a clade the set is the gene's cluster, and on leaving it the gene alone. Summing them out is what lets a
transcript change its lineage together with the gene-level events that explain its exons.

Matchings are proposed from a table of surrogate odds, in which each pair of parts sums the levels out on its own. Only
the proposals that pass are evaluated exactly (delayed acceptance; Christen & Fox 2005).
"""

import numpy as np

from libc.math cimport fmin, log

from splicewood.pyx.branch_traversal cimport UNMATCHED
from splicewood.pyx.cancellation cimport should_stop
from splicewood.pyx.posterior_scores cimport (
    MIN_SURROGATE,
    apply_swap,
    combine_scores,
    compare_weights,
    merge_combined,
    merge_scores,
    multiply_arrays,
    multiply_ratios,
    scale_array,
    scale_by_ratios,
    sum_levels,
    sum_weights,
)
from splicewood.pyx.rng cimport draw_uniform
from splicewood.pyx.sankoff cimport popcount

cdef enum:
    RESCALE_INTERVAL = 16  # products between two rescalings; each factor is at least the redraw probability

cdef double MAX_ODDS = 1e200


cdef class PosteriorSweep(BranchTraversal):
    """`states` is (transcripts, columns) of 0, 1, or -1 if unknown. A subclass fills `genes`.

    `twin_groups` numbers the groups of identical transcripts, with -1 for none. Each further tree that holds members
    of one group divides the posterior by `twin_bonus`.
    """

    def __init__(self, parents, transcript_genes, states, inclusion, twin_groups, double twin_bonus, uint64_t seed):
        BranchTraversal.__init__(self, parents, transcript_genes)
        cdef int gene, first, second, column, part, group
        self.column_count, self.seed, self.inclusion = states.shape[1], seed, inclusion
        self.stride = max(4, (self.column_count + 3) // 4 * 4)
        self.twin_words = (twin_groups.max() + 64) // 64
        self.twin_bonuses = (twin_bonus ** np.minimum(np.arange(twin_groups.max() + 2), 40)).tolist()
        for first in range(LEVEL_COUNT):
            self.variances[first] = inclusion[first] * (1 - inclusion[first])
            for second in range(LEVEL_COUNT):
                covariance = min(inclusion[first], inclusion[second]) - inclusion[first] * inclusion[second]
                self.covariances[first][second] = covariance
                self.up_factors[first][second] = covariance / self.variances[first] if covariance else 0
        self.genes.resize(self.gene_count)
        self.depths.assign(self.gene_count, 0)
        for gene in range(self.gene_count - 2, -1, -1):
            self.depths[gene] = self.depths[self.parents[gene]] + 1
        self.levels.assign(self.gene_count * self.stride, CONSTITUTIVE)
        self.cluster_levels = self.levels
        self.cluster_origins.assign(self.gene_count * self.stride, 0)
        self.cluster_weights.assign(self.gene_count * LEVEL_COUNT * self.stride, 1)
        self.cluster_scores.resize(self.gene_count)
        self.scores.resize(self.gene_count)
        self.young_masses.resize(self.gene_count)
        self.inside_twins.resize(self.gene_count)
        self.outside_scores.resize(self.gene_count)
        self.outside_alive.resize(self.gene_count)
        self.outside_twins.resize(self.gene_count)
        self.weights.assign(LEVEL_COUNT * self.stride, 1)
        self.buffers.assign(9 * self.stride, 0)

        cdef const signed char[:, ::1] state_view = np.ascontiguousarray(states, np.int8)
        cdef const int[::1] group_view = np.ascontiguousarray(twin_groups, np.int32)
        cdef double probability
        cdef double* weights
        for gene in range(self.gene_count):
            if not self.children[gene].empty():
                continue
            self.cluster_scores[gene].assign(self.inside_counts[gene] * PARTIAL_COUNT * self.stride, 0)
            self.scores[gene].assign(self.inside_counts[gene] * self.stride, 0)
            self.young_masses[gene].assign(self.inside_counts[gene], 0)
            self.inside_twins[gene].assign(self.inside_counts[gene] * self.twin_words, 0)
            weights = &self.cluster_weights[gene * LEVEL_COUNT * self.stride]
            for part in range(self.inside_counts[gene]):
                first = self.first_transcripts[gene] + part
                group = group_view[first]
                if group >= 0:
                    self.inside_twins[gene][part * self.twin_words + group // 64] = 1ULL << (group % 64)
                for column in range(self.column_count):
                    for second in range(LEVEL_COUNT if state_view[first, column] >= 0 else 0):
                        probability = abs(1 - state_view[first, column] - self.inclusion[second])
                        weights[second * self.stride + column] *= probability
                        if 0 < second < CONSTITUTIVE:
                            self.cluster_scores[gene][(part * PARTIAL_COUNT + second - 1) * self.stride + column] = (
                                (2 * state_view[first, column] - 1) / probability
                            )
                self._normalise_weights(gene, weights)

    def get_levels(self):
        """Return (genes, columns) of levels."""
        levels = np.array(<uint8_t[:self.levels.size()]>self.levels.data())
        return levels.reshape(self.gene_count, self.stride)[:, :self.column_count]

    def set_levels(self, const uint8_t[:, :] levels):
        """Replace the levels. Each column must have one origin, and allow the leaves' transcripts."""
        cdef int gene, column
        for gene in range(self.gene_count):
            for column in range(self.column_count):
                self.levels[gene * self.stride + column] = levels[gene, column]
                if self.children[gene].empty():
                    self._select_scores(gene, column)

    cdef int update_leaf(self, int gene) except -1 nogil:
        """A hook after the move at a leaf, which may change the leaf's `GeneState`."""
        return 0

    cdef int refresh_messages(self) except -1 nogil:
        """Rebuild the inside of every clade, as is needed after a change of the rates or of the forest."""
        cdef int gene
        for gene in range(self.gene_count):
            if not self.children[gene].empty():
                self._build_inside(gene)
        return 0

    cdef double compute_exon_log_likelihood(self) except? 1 nogil:
        """Return the log-likelihood of the exons, relative to lone transcripts. This overwrites ancestors' `scores`."""
        cdef int gene, child, part, target, column, level, merge_count = 0, stride = self.stride
        cdef double total = 0
        cdef double* factors = &self.buffers[0]
        cdef double* variances = factors + stride
        cdef double* skews = variances + stride
        cdef double* likelihoods = skews + stride
        for column in range(stride):
            likelihoods[column] = 1
        for gene in range(self.gene_count):
            if self.children[gene].empty():
                continue
            self.scores[gene].resize(self.inside_counts[gene] * stride)
            self.visit_counts.assign(self.inside_counts[gene], 0)
            for child in self.children[gene]:
                for column in range(stride):
                    level = self.levels[gene * stride + column]
                    variances[column], skews[column] = self.variances[level], 1 - 2 * self.inclusion[level]
                    factors[column] = (self.genes[child].retention
                                       * self.up_factors[level][self.levels[child * stride + column]])
                for part in range(self.inside_counts[child]):
                    target = self.parent_parts[child][part]
                    self.visit_counts[target] += 1
                    if self.visit_counts[target] == 1:
                        multiply_arrays(&self.scores[gene][target * stride], &self.scores[child][part * stride],
                                        factors, stride)
                        continue
                    merge_scores(&self.scores[gene][target * stride], likelihoods, &self.scores[child][part * stride],
                                 factors, variances, skews, stride)
                    merge_count += 1
                    if merge_count % (2 * RESCALE_INTERVAL) == 0:
                        for column in range(stride):
                            total += log(likelihoods[column])
                            likelihoods[column] = 1
                self.work += 3 * stride * (self.inside_counts[child] + 2)
        for column in range(stride):
            total += log(likelihoods[column])
        return total

    cdef int enter_branch(self, int gene) except -1 nogil:
        cdef int child, column, index, stride = self.stride
        self._build_outside(gene)
        for index in range(LEVEL_COUNT * stride):
            self.weights[index] = self.cluster_weights[gene * LEVEL_COUNT * stride + index]
        self._resample_branch(gene, self.cluster_scores[gene].data())
        for column in range(self.column_count):
            index = gene * stride + column
            if self.children[gene].empty():
                self._select_scores(gene, column)
            elif self.levels[index] != self.cluster_levels[index]:
                # The new level moves down one branch; the rest of the cluster follows when the child is entered.
                for child in self.children[gene]:
                    if self.levels[child * stride + column] == self.cluster_levels[index]:
                        self.levels[child * stride + column] = self.levels[index]
                        self._select_scores(child, column)
        if self.children[gene].empty():
            self.update_leaf(gene)
        return 0

    cdef int leave_branch(self, int gene) except -1 nogil:
        if not self.children[gene].empty():
            self._build_presence(gene)
            self._merge_scores(gene, False, self.weights.data(), self.site_scores)
            self._resample_branch(gene, self.site_scores.data())
            self._merge_scores(gene, True, &self.cluster_weights[gene * LEVEL_COUNT * self.stride],
                               self.cluster_scores[gene])
        return 0

    cdef int _build_inside(self, int gene) except -1 nogil:
        self._build_presence(gene)
        return self._merge_scores(gene, True, &self.cluster_weights[gene * LEVEL_COUNT * self.stride],
                                  self.cluster_scores[gene])

    cdef int _build_presence(self, int gene) except -1 nogil:
        """Build the ancestor's `unseen` and `missed`, and its inside parts' `young_masses` and `inside_twins`."""
        cdef int child, part, target, word
        cdef GeneState* state = &self.genes[gene]
        cdef GeneState* below
        state.unseen = 1
        for child in self.children[gene]:
            state.unseen = max(state.unseen * self.genes[child].missed, 1 / MAX_ODDS)
        state.missed = 1 - state.survival * (1 - state.unseen)
        self.young_masses[gene].assign(self.inside_counts[gene], 0)
        self.inside_twins[gene].assign(self.inside_counts[gene] * self.twin_words, 0)
        for child in self.children[gene]:
            below = &self.genes[child]
            for part in range(self.inside_counts[child]):
                target = self.parent_parts[child][part]
                if self.fan_outs[gene][target] == 1:
                    self.young_masses[gene][target] = fmin(MAX_ODDS, (
                        (below.birth_mass + self.young_masses[child][part]) * below.missed
                        / (below.survival * state.unseen)
                    ))
                for word in range(self.twin_words):
                    self.inside_twins[gene][target * self.twin_words + word] |= (
                        self.inside_twins[child][part * self.twin_words + word]
                    )
        return 0

    cdef int _merge_scores(self, int gene, bint as_cluster, double* weights, vector[double]& merged) except -1 nogil:
        """Write the ancestor's `weights` and inside scores at each level: of its cluster, or else of it alone."""
        cdef int stride = self.stride, child, part, target, column, level, child_level, index, merge_count = 0
        cdef const uint8_t* levels = &self.levels[gene * stride]
        cdef int* origins = &self.cluster_origins[gene * stride]
        cdef double* fixed_factors = &self.buffers[0]  # (partial levels, stride)
        cdef double* cluster_factors = fixed_factors + PARTIAL_COUNT * stride
        cdef const double* child_weights
        cdef const double* fixed_scores
        cdef const double* moving_scores
        cdef double* output
        cdef GeneState* below
        cdef double retention
        merged.resize(self.inside_counts[gene] * PARTIAL_COUNT * stride)
        self.visit_counts.assign(self.inside_counts[gene], 0)
        for index in range(LEVEL_COUNT * stride):
            weights[index] = 1
        for column in range(stride):
            origins[column] = 0
        for child in self.children[gene]:
            below, child_weights = &self.genes[child], &self.cluster_weights[child * LEVEL_COUNT * stride]
            for column in range(stride):
                child_level, retention = self.levels[child * stride + column], self.genes[child].retention
                if as_cluster and child_level == levels[column]:
                    for level in range(LEVEL_COUNT):
                        index = level * stride + column
                        weights[index] *= below.transitions[level][level] * child_weights[index]
                    origins[column] += self.cluster_origins[child * stride + column]
                    cluster_factors[column], retention = retention, 0
                else:
                    for level in range(LEVEL_COUNT):
                        weights[level * stride + column] *= below.transitions[level][child_level]
                    if as_cluster:  # a cluster that absorbed this child could not return to its present extent
                        weights[child_level * stride + column] = 0
                    origins[column] += child_level > 0
                    cluster_factors[column] = 0
                for level in range(PARTIAL_COUNT):
                    fixed_factors[level * stride + column] = retention * self.up_factors[level + 1][child_level]
            for part in range(self.inside_counts[child]):
                target, fixed_scores = self.parent_parts[child][part], &self.scores[child][part * stride]
                self.visit_counts[target] += 1
                for level in range(PARTIAL_COUNT):
                    output = &merged[(target * PARTIAL_COUNT + level) * stride]
                    moving_scores = &self.cluster_scores[child][(part * PARTIAL_COUNT + level) * stride]
                    if self.visit_counts[target] == 1:
                        combine_scores(output, fixed_scores, fixed_factors + level * stride, moving_scores,
                                       cluster_factors, stride)
                    else:
                        merge_combined(output, weights + (level + 1) * stride, fixed_scores,
                                       fixed_factors + level * stride, moving_scores, cluster_factors,
                                       self.inclusion[level + 1], stride)
                merge_count += self.visit_counts[target] > 1
                if merge_count >= RESCALE_INTERVAL:
                    self._normalise_weights(gene, weights)
                    merge_count = 0
            merge_count += 2
            self.work += 9 * stride * (self.inside_counts[child] + 3)
        if as_cluster:
            self._normalise_weights(gene, weights)
            self.scores[gene].resize(self.inside_counts[gene] * stride)
            for column in range(stride):
                self.cluster_levels[gene * stride + column] = levels[column]
                for level in range(PARTIAL_COUNT):
                    fixed_factors[level * stride + column] = levels[column] == level + 1
            for part in range(self.inside_counts[gene]):
                sum_levels(&self.scores[gene][part * stride], &merged[part * PARTIAL_COUNT * stride], fixed_factors,
                           stride)
        return 0

    cdef int _build_outside(self, int gene) except -1 nogil:
        """Build the scores, twins and presence of the outside parts at the branch above `gene`."""
        cdef int parent = self.parents[gene], depth = self.depths[gene], count = self.outside_counts[gene]
        cdef GeneState* state = &self.genes[gene]
        if parent < 0:
            state.outside_mass = state.birth_mass
            return 0
        cdef int stride = self.stride, words = self.twin_words, inherited_count = self.outside_counts[parent]
        cdef int sibling, part, target, column, level, word
        cdef double* factors = &self.buffers[0]
        cdef double* variances = factors + stride
        cdef double* skews = variances + stride
        cdef double* unused_likelihoods = skews + stride
        cdef double siblings_missed = 1, alive
        cdef GeneState* other
        self.outside_scores[depth].resize(count * stride)
        self.outside_alive[depth].resize(count)
        self.outside_twins[depth].assign(count * words, 0)
        self.visit_counts.assign(count, 0)
        cdef double* scores = self.outside_scores[depth].data()
        for sibling in self.children[parent]:
            if sibling != gene:
                siblings_missed = max(siblings_missed * self.genes[sibling].missed, 1 / MAX_ODDS)
        state.outside_mass = state.birth_mass + self.genes[parent].outside_mass * siblings_missed * state.survival
        for column in range(stride):
            level = self.levels[parent * stride + column]
            variances[column], skews[column] = self.variances[level], 1 - 2 * self.inclusion[level]
            if inherited_count:
                factors[column] = (self.genes[parent].retention
                                   * self.up_factors[level][self.levels[self.parents[parent] * stride + column]])
        for target in range(inherited_count):
            multiply_arrays(scores + target * stride, &self.outside_scores[depth - 1][target * stride], factors, stride)
            alive = self.outside_alive[depth - 1][target]
            self.outside_alive[depth][target] = (
                state.survival * alive * siblings_missed / (1 - alive + alive * siblings_missed)
            )
            self.visit_counts[target] = 1
        for word in range(inherited_count * words):
            self.outside_twins[depth][word] = self.outside_twins[depth - 1][word]
        for sibling in self.children[parent]:
            if sibling == gene:
                continue
            other = &self.genes[sibling]
            for column in range(stride):
                unused_likelihoods[column] = 0
                factors[column] = self.genes[sibling].retention * (
                    self.up_factors[self.levels[parent * stride + column]][self.levels[sibling * stride + column]]
                )
            for part in range(self.inside_counts[sibling]):
                target = self.lineage_indices[self.lineages[sibling][part]]
                if self.visit_counts[target]:
                    merge_scores(scores + target * stride, unused_likelihoods, &self.scores[sibling][part * stride],
                                 factors, variances, skews, stride)
                    alive = 1
                else:
                    multiply_arrays(scores + target * stride, &self.scores[sibling][part * stride], factors, stride)
                    alive = self.genes[parent].outside_mass * other.survival * siblings_missed / other.missed
                    alive /= alive + other.birth_mass + self.young_masses[sibling][part]
                self.outside_alive[depth][target], self.visit_counts[target] = alive * state.survival, 1
                for word in range(words):
                    self.outside_twins[depth][target * words + word] |= self.inside_twins[sibling][part * words + word]
            self.work += 2 * stride * (self.inside_counts[sibling] + 2)
        self.work += stride * count
        return 0

    cdef int _resample_branch(self, int gene, const double* scores) except -1 nogil:
        """Resample the matching at `gene` with its level summed out over `weights`, and then draw that level."""
        cdef int stride = self.stride, parent = self.parents[gene]
        cdef int count = self.outside_counts[gene], column, level, parent_level, origin_count
        cdef uint8_t* levels = &self.levels[gene * stride]
        cdef const int* origins = &self.cluster_origins[gene * stride]
        cdef double* weights = self.weights.data()
        cdef double* covariances = &self.buffers[0]  # (partial levels, stride), for the moves below
        cdef GeneState* state = &self.genes[gene]
        cdef double remaining
        for column in range(stride):
            parent_level = self.levels[parent * stride + column] if parent >= 0 else 0
            # Dollo's rule: the move must keep the number of origins on the branches that it touches.
            origin_count = (parent_level == 0) if levels[column] else origins[column]
            weights[column] *= state.transitions[parent_level][0] * (origins[column] == origin_count)
            for level in range(1, LEVEL_COUNT):
                weights[level * stride + column] *= (
                    state.transitions[parent_level][level] * ((parent_level == 0) == origin_count)
                )
            for level in range(PARTIAL_COUNT):
                covariances[level * stride + column] = (
                    self.genes[gene].retention * self.covariances[parent_level][level + 1]
                )
        self._normalise_weights(gene, weights)
        self.owners.assign(count, UNMATCHED)
        if count:
            self._build_surrogate(gene, scores)
            self._resample_matching(gene, scores)
        for column in range(self.column_count):
            remaining = 0
            for level in range(LEVEL_COUNT):
                remaining += weights[level * stride + column]
            remaining *= draw_uniform(&self.seed)
            for level in range(LEVEL_COUNT):
                remaining -= weights[level * stride + column]
                if remaining < 0:
                    levels[column] = level
                    break
        self.work += 40 * stride
        return 0

    cdef int _build_surrogate(self, int gene, const double* scores) except -1 nogil:
        """Fill `outside_factors`, and `surrogate_odds` from the `weights` of the levels before any part is joined."""
        cdef int stride = self.stride, count = self.outside_counts[gene], depth = self.depths[gene]
        cdef int column, index, part, mate, lane, active_count
        cdef const double* outside_scores = self.outside_scores[depth].data()
        cdef double* mean_covariances = &self.buffers[4 * stride]  # (partial levels, stride)
        cdef double* slopes = &self.buffers[3 * stride]
        cdef float block_slopes[4]
        cdef float* odds
        cdef double alive
        self.outside_factors.resize(count)
        for mate in range(count):
            alive = self.outside_alive[depth][mate]
            self.outside_factors[mate] = alive / (1 - alive + alive * self.genes[gene].unseen)
        self.active_columns.clear()
        for column in range(stride):
            if self.buffers[column]:
                self.active_columns.push_back(column)
        active_count = self.active_columns.size()
        self.active_scores.assign((active_count + 3) // 4 * 4 * count, 0)
        for index in range(active_count):
            column = self.active_columns[index]
            for mate in range(count):
                self.active_scores[index * count + mate] = outside_scores[mate * stride + column]
        multiply_arrays(mean_covariances, self.buffers.data(), &self.weights[stride], PARTIAL_COUNT * stride)
        self.surrogate_odds.resize(self.inside_counts[gene] * (count + 1))
        for part in range(self.inside_counts[gene]):
            odds = &self.surrogate_odds[part * (count + 1) + 1]
            odds[-1] = 1
            alive = 1 / (self.genes[gene].outside_mass + self.young_masses[gene][part])
            for mate in range(count):
                odds[mate] = min(max(alive * self.outside_factors[mate], MIN_SURROGATE), 1 / MIN_SURROGATE)
            for index in range(self.twin_words):
                for mate in range(count if self.inside_twins[gene][part * self.twin_words + index] else 0):
                    if (self.inside_twins[gene][part * self.twin_words + index]
                            & self.outside_twins[depth][mate * self.twin_words + index]):
                        odds[mate] = min(odds[mate] * self.twin_bonuses[1], 1 / MIN_SURROGATE)
            sum_levels(slopes, scores + part * PARTIAL_COUNT * stride, mean_covariances, stride)
            for index in range((active_count + 3) // 4):
                for lane in range(4):
                    block_slopes[lane] = slopes[self.active_columns[min(4 * index + lane, active_count - 1)]]
                multiply_ratios(odds, block_slopes, &self.active_scores[4 * index * count], count)
        self.work += (self.inside_counts[gene] + 4) * (count * (active_count // 3 + 8) + 6 * stride)
        return 0

    cdef void _resample_matching(self, int gene, const double* scores) noexcept nogil:
        """Propose a free mate for each inside part, and a swap for each pair, keeping `weights` current."""
        cdef int stride = self.stride, count = self.outside_counts[gene], part, other, mate, level
        cdef int* mates = self.mates[gene].data()
        cdef int* owners = self.owners.data()
        cdef const float* odds  # indexed by a mate, which may be UNMATCHED
        cdef const float* other_odds
        cdef double total, ratio
        for part in range(self.inside_counts[gene]):
            if mates[part] != UNMATCHED:
                owners[mates[part]] = part
                for level in range(PARTIAL_COUNT):
                    scale_by_ratios(&self.weights[(level + 1) * stride], &self.buffers[level * stride],
                                    scores + (part * PARTIAL_COUNT + level) * stride,
                                    &self.outside_scores[self.depths[gene]][mates[part] * stride], stride)
            if part % RESCALE_INTERVAL == RESCALE_INTERVAL - 1:
                self._normalise_weights(gene, self.weights.data())
        for part in range(self.inside_counts[gene]):
            if part % RESCALE_INTERVAL == RESCALE_INTERVAL - 1:
                self._normalise_weights(gene, self.weights.data())
                if should_stop(&self.token):
                    return
            odds, total = &self.surrogate_odds[part * (count + 1) + 1], 1
            for mate in range(count):
                total += odds[mate] * (owners[mate] == UNMATCHED or owners[mate] == part)
            total, mate = total * draw_uniform(&self.seed) - 1, UNMATCHED
            for other in range(count if total > 0 else 0):
                if owners[other] == UNMATCHED or owners[other] == part:
                    total, mate = total - odds[other], other
                    if total <= 0:
                        break
            if mate != mates[part]:
                self._try_exchange(gene, part, UNMATCHED, mate, <double>odds[mate] / odds[mates[part]], scores)
            for other in range(part):
                if mates[other] != mates[part]:
                    other_odds = &self.surrogate_odds[other * (count + 1) + 1]
                    ratio = (<double>odds[mates[other]] * other_odds[mates[part]]
                             / (<double>odds[mates[part]] * other_odds[mates[other]]))
                    if draw_uniform(&self.seed) < ratio:
                        self._try_exchange(gene, part, other, mates[other], ratio, scores)
            self.work += 4 * part

    cdef void _try_exchange(self, int gene, int first, int second, int second_mate, double surrogate_ratio,
                            const double* scores) noexcept nogil:
        """Accept or reject giving `second_mate` to `first`, and its mate to `second`, which may be UNMATCHED."""
        cdef int stride = self.stride, first_mate = self.mates[gene][first], level, index
        cdef const double* outside_scores = self.outside_scores[self.depths[gene]].data()
        cdef double* weights = self.weights.data()
        cdef double* swapped = &self.buffers[4 * stride]  # (partial levels, stride)
        cdef const double* zeros = &self.buffers[8 * stride]
        cdef double ratio = self._get_join_odds(gene, first, second_mate) / self._get_join_odds(gene, first, first_mate)
        if second != UNMATCHED:
            ratio *= self._get_join_odds(gene, second, first_mate) / self._get_join_odds(gene, second, second_mate)
        for level in range(PARTIAL_COUNT):
            apply_swap(swapped + level * stride, weights + (level + 1) * stride, &self.buffers[level * stride],
                       scores + (first * PARTIAL_COUNT + level) * stride,
                       zeros if second == UNMATCHED else scores + (second * PARTIAL_COUNT + level) * stride,
                       zeros if first_mate == UNMATCHED else outside_scores + first_mate * stride,
                       zeros if second_mate == UNMATCHED else outside_scores + second_mate * stride, stride)
        ratio *= compare_weights(&self.buffers[7 * stride], weights, swapped, stride)
        self.work += 14 * stride
        if draw_uniform(&self.seed) * surrogate_ratio < ratio:
            for index in range(PARTIAL_COUNT * stride):
                weights[stride + index] = swapped[index]
            self.mates[gene][first] = second_mate
            if second != UNMATCHED:
                self.mates[gene][second] = first_mate
            if first_mate != UNMATCHED:
                self.owners[first_mate] = second
            if second_mate != UNMATCHED:
                self.owners[second_mate] = first

    cdef inline double _get_join_odds(self, int gene, int part, int mate) noexcept nogil:
        """Return the odds of joining `part` to `mate`, against leaving both apart, before their exons are compared."""
        if mate == UNMATCHED:
            return 1
        cdef int word, shared_count = 0, words = self.twin_words
        for word in range(words):
            shared_count += popcount(self.inside_twins[gene][part * words + word]
                                     & self.outside_twins[self.depths[gene]][mate * words + word])
        return (self.twin_bonuses[shared_count] * self.outside_factors[mate]
                / (self.genes[gene].outside_mass + self.young_masses[gene][part]))

    cdef void _normalise_weights(self, int gene, double* weights) noexcept nogil:
        """Scale each column's weights to sum to 1. If all have underflowed, the current level keeps the weight."""
        cdef int column, level, stride = self.stride
        cdef double* totals = &self.buffers[7 * stride]
        sum_weights(totals, weights, stride)
        for column in range(stride):
            if not totals[column] > 1e-300:
                totals[column] = 1
                for level in range(LEVEL_COUNT):
                    weights[level * stride + column] = level == self.levels[gene * stride + column]
        for column in range(stride):
            totals[column] = 1 / totals[column]
        for level in range(LEVEL_COUNT):
            scale_array(weights + level * stride, totals, stride)

    cdef inline void _select_scores(self, int gene, int column) noexcept nogil:
        """Copy the cluster's scores at the current level of `column` to `scores`."""
        cdef int part, stride = self.stride, level = self.levels[gene * stride + column]
        if 0 < level < CONSTITUTIVE:  # at the other levels, scores are multiplied by 0
            for part in range(self.inside_counts[gene]):
                self.scores[gene][part * stride + column] = (
                    self.cluster_scores[gene][(part * PARTIAL_COUNT + level - 1) * stride + column]
                )
