"""Simulated annealing over forests, whose move rejoins all trees across one branch by a linear assignment.

Inside and outside Sankoff profiles give the exact cost of joining any part inside the clade to any part outside it.
Noise on those costs takes the role of a temperature (Papandreou & Yuille 2011).

At a polytomy, a tree's deaths are a fixed cost that only several children together can repay, as in facility location.
There the search is an iterated local search. Each cycle returns to the best forest, opens new trees at a discount or
closes some at random, and then anneals, closing the trees that are unprofitable.
"""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport nth_element
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from splicewood.pyx.assignment cimport Arc, Assignment, solve_assignment
from splicewood.pyx.branch_traversal cimport UNMATCHED, BranchTraversal
from splicewood.pyx.cancellation cimport CancelToken, make_cancel_token, should_stop
from splicewood.pyx.encoding cimport Encoding
from splicewood.pyx.rng cimport draw_integer
from splicewood.pyx.sankoff cimport ProfileShape, count_conflicts, join_profiles, lift_profile, popcount

cdef enum:
    MAX_ARCS = 24  # per inside part, besides those to its mate and to the outside parts that hold a link
    NOISE_LEVELS = 1 << 30
    NO_GENE = -1
    MIN_CYCLE_WIDTH = 5  # children of a polytomy
    CYCLE_LENGTH = 10  # sweeps
    OPENING_END = 2  # the sweep of a cycle at which discounts end
    CLOSING_START = 5  # the sweep of a cycle from which unprofitable trees are closed

ctypedef pair[int, int] Member  # a child gene, and its inside part

cdef struct InsidePart:
    double joined_cost  # of its subtree, with the branch above the gene
    double separate_cost  # as a tree of its own

cdef struct OutsidePart:
    double extension_cost  # of extending the tree to the branch
    int path_link  # the gene on the path that the extension links, or NO_GENE
    int sibling_link  # the sibling of that gene, if the tree has only one and so would not link it otherwise


cdef class Rematching(BranchTraversal):
    """`costs` is (birth, death, change). If `link`, `forest` must satisfy the link rule, which every move preserves."""

    cdef readonly double best_cost
    cdef readonly long long work  # roughly in nanoseconds, but independent of the machine
    cdef vector[int] best_labels

    cdef Encoding encoding
    cdef ProfileShape shape
    cdef object job
    cdef CancelToken token
    cdef bint link
    cdef double birth, death, change, noise
    cdef uint64_t seed
    cdef bint has_cycles  # whether the gene tree has a wide polytomy
    cdef int cycle, phase  # odd cycles open trees, and even ones close them; `phase` counts a cycle's sweeps
    cdef vector[uint64_t] inherited_slots  # (genes, words) slots that hold the same exon in the parent
    cdef vector[int] link_counts  # (genes,) trees that link each gene to a sibling
    cdef vector[vector[InsidePart]] inside_parts  # (genes, parts)
    cdef vector[vector[uint64_t]] inside_profiles  # (genes, parts * shape.size) lifted to the parent
    cdef vector[vector[OutsidePart]] outside_parts  # (genes, parts)
    cdef vector[vector[uint64_t]] outside_profiles  # (genes, parts * shape.size) at the parent

    cdef vector[vector[const uint64_t*]] terms  # (parts, terms) profiles to sum
    cdef vector[uint64_t] profile_sum, lowered_profiles
    cdef vector[int] sibling_counts, columns, required_parts
    cdef vector[uint64_t] column_profiles  # (columns, shape.size)
    cdef vector[double] column_costs  # (columns,)
    cdef Assignment assignment

    def __init__(self, Encoding encoding, costs, bint link, forest, job):
        super().__init__(encoding.parents, encoding.transcript_genes)
        self.encoding, self.shape, self.link = encoding, encoding.shape, link
        self.birth, self.death, self.change = costs
        self.job, self.token = job, make_cancel_token(job)
        slots = encoding.slots
        is_inherited = slots == slots[encoding.parents]
        self.inherited_slots = np.packbits(is_inherited, axis=1, bitorder="little").view("<u8").ravel().tolist()
        self.inside_parts.resize(self.gene_count)
        self.inside_profiles.resize(self.gene_count)
        self.outside_parts.resize(self.gene_count)
        self.outside_profiles.resize(self.gene_count)
        self.best_labels.resize(self.transcript_count)
        self.best_cost = INFINITY
        self.has_cycles = np.bincount(np.add(encoding.parents, 1)).max() >= MIN_CYCLE_WIDTH
        self.phase = CLOSING_START
        self._load_forest(forest)

    cdef _load_forest(self, forest):
        self.set_labels(forest)
        cdef int gene, part
        with nogil:
            self.link_counts.assign(self.gene_count, 0)
            for gene in range(self.gene_count):
                self._compute_inside(gene)
                for part in self.parent_parts[gene]:
                    self.link_counts[gene] += self.fan_outs[self.parents[gene]][part] > 1
            self._record_forest()

    def anneal(self, double initial_noise, double final_noise, int sweep_count):
        """Continue for `sweep_count` sweeps over the branches, with noise whose amplitude changes linearly."""
        cdef int sweep
        with nogil:
            for sweep in range(sweep_count):
                if should_stop(&self.token):
                    break
                self.noise = initial_noise + (final_noise - initial_noise) * (sweep + 1) / sweep_count
                if self.has_cycles:
                    self._advance_cycle()
                self.traverse()
                self._record_forest()

    cdef int _advance_cycle(self) except -1 nogil:
        self.phase += 1
        if self.phase == CYCLE_LENGTH:
            self.cycle, self.phase = self.cycle + 1, 0
            with gil:
                self._load_forest(np.array(self.best_labels, np.int32))
        self.noise *= 1 - self.phase / <double>CYCLE_LENGTH
        return 0

    def get_best_forest(self):
        """Return the forest of cost `best_cost`, as the first transcript of each transcript's tree."""
        _, first_transcripts, trees = np.unique(self.best_labels, return_index=True, return_inverse=True)
        return first_transcripts[trees].astype(np.int32)

    cdef int enter_branch(self, int gene) except -1 nogil:
        # A stop is permanent, so the rest of the traversal never needs the outside parts that are skipped here.
        if self.parents[gene] >= 0 and not should_stop(&self.token):
            self._compute_outside(gene)
            self._rematch_branch(gene)
        return 0

    cdef int leave_branch(self, int gene) except -1 nogil:
        if not self.children[gene].empty():
            self._compute_inside(gene)
        if self.children[gene].size() > 2 and (self.phase >= CLOSING_START or self.phase == self.cycle % 2 == 0):
            self._close_trees(gene)
        return 0

    cdef int _close_trees(self, int gene) except -1 nogil:
        """Split each tree that starts at `gene` into its children's parts, if it is selected and no link breaks."""
        cdef vector[vector[Member]] members = vector[vector[Member]](self.inside_counts[gene])
        cdef int child, part, lineage_count = self.lineage_counts[gene]
        cdef double saving
        cdef Member member
        for child in self.children[gene]:
            for part in range(self.inside_counts[child]):
                members[self.parent_parts[child][part]].push_back(Member(child, part))
        for part in range(self.inside_counts[gene]):
            if self.mates[gene][part] != UNMATCHED or members[part].size() < 2:
                continue
            saving = self.inside_parts[gene][part].separate_cost
            if self.phase == 0 and not draw_integer(&self.seed, 1 + self.inside_counts[gene] // 2):
                saving = INFINITY
            for member in members[part]:
                saving -= self.inside_parts[member.first][member.second].separate_cost
                if self.link and self.link_counts[member.first] == 1:
                    saving = -INFINITY
            if saving > 0:
                for member in members[part]:
                    self.link_counts[member.first] -= 1
                    self.lineages[member.first][member.second] = self.lineage_counts[gene]
                    self.lineage_counts[gene] += 1
        if self.lineage_counts[gene] > lineage_count:
            self._merge_children(gene, self.mates[gene])
            for part in range(self.inside_counts[gene]):
                if self.mates[gene][part] >= self.outside_counts[gene]:
                    self.mates[gene][part] = UNMATCHED
            self._compute_inside(gene)
        return 0

    cdef int _record_forest(self) except -1 nogil:
        cdef double cost = 0
        cdef InsidePart part
        for part in self.inside_parts[self.gene_count - 1]:
            cost += part.separate_cost
        if cost < self.best_cost:
            self.best_cost = cost
            self.write_labels(self.best_labels.data())
        return 0

    cdef int _clear_terms(self, int part_count) except -1 nogil:
        cdef int part
        self.terms.resize(max(self.terms.size(), <size_t>part_count))
        for part in range(part_count):
            self.terms[part].clear()
        return 0

    cdef int _sum_terms(self, int gene, int part, uint64_t* profile) except -1 nogil:
        """Write the first level of the sum of `terms[part]` at `gene` to `profile`, and return the conflict count."""
        cdef int term_count = self.terms[part].size(), index, levels = 1, joined_levels, conflict_count = 0
        cdef const uint64_t* allowed = &self.encoding.allowed[gene, 0]
        self.profile_sum.resize(max(self.profile_sum.size(), <size_t>term_count * self.shape.size))
        cdef uint64_t* total = self.profile_sum.data() if term_count > 2 else profile
        memcpy(total, self.terms[part][0], 8 * self.shape.size)
        for index in range(1, term_count):
            joined_levels = min(index + 1, term_count - index)
            conflict_count += count_conflicts(self.shape, allowed, total, self.terms[part][index])
            join_profiles(self.shape, allowed, total, levels, self.terms[part][index], total, joined_levels)
            levels = joined_levels
        if total != profile:
            memcpy(profile, total, 8 * self.shape.size)
        self.work += (10 + term_count * (term_count + 16) // 4) * self.shape.size
        return conflict_count

    cdef int _compute_inside(self, int gene) except -1 nogil:
        cdef int count = self.inside_counts[gene], size = self.shape.size, child, index, part
        cdef int child_count = self.children[gene].size()
        cdef uint64_t* profile
        self.inside_parts[gene].assign(count, InsidePart(0, 0))
        self.inside_profiles[gene].resize(count * size)
        cdef InsidePart* parts = self.inside_parts[gene].data()
        self._clear_terms(count)
        for child in self.children[gene]:
            for index in range(self.inside_counts[child]):
                part = self.parent_parts[child][index]
                self.terms[part].push_back(&self.inside_profiles[child][index * size])
                parts[part].joined_cost += self.inside_parts[child][index].joined_cost
                parts[part].separate_cost = self.inside_parts[child][index].separate_cost
        for part in range(count):
            if not child_count:
                self.terms[part].push_back(&self.encoding.observed[self.first_transcripts[gene] + part, 0])
            profile = &self.inside_profiles[gene][part * size]
            parts[part].joined_cost += self.change * self._sum_terms(gene, part, profile)
            parts[part].joined_cost += self.death * (child_count - self.fan_outs[gene][part])
            if self.fan_outs[gene][part] != 1:
                parts[part].separate_cost = self.birth + parts[part].joined_cost
            parts[part].joined_cost += self.change * lift_profile(
                self.shape, &self.encoding.allowed[gene, 0], &self.encoding.charged[gene, 0], profile, profile)
        return 0

    cdef int _lower_profile(self, int gene, const uint64_t* profile, uint64_t* lowered) noexcept nogil:
        """Propagate an outside `profile` down the branch of `gene`. Return the changes incurred under every state."""
        cdef const uint64_t* allowed = &self.encoding.allowed[gene, 0]
        cdef const uint64_t* charged = &self.encoding.charged[gene, 0]
        cdef int words = self.shape.words, word, plane, offset, count = 0
        cdef uint64_t is_charged, unchanged
        for word in range(words):
            is_charged = unchanged = 0
            for plane in range(self.shape.planes):
                offset = plane * words + word
                lowered[offset] = charged[offset] & ~(profile[offset] & self.inherited_slots[gene * words + word])
                is_charged |= charged[offset]
                unchanged |= lowered[offset] & allowed[offset]
            count += popcount(is_charged & ~unchanged)
            for plane in range(self.shape.planes):
                offset = plane * words + word
                lowered[offset] = allowed[offset] & unchanged & ~lowered[offset]
        return count

    cdef int _compute_outside(self, int gene) except -1 nogil:
        cdef int parent = self.parents[gene], count = self.outside_counts[gene], size = self.shape.size
        cdef int above_count = self.outside_counts[parent], sibling_count = self.children[parent].size() - 1
        cdef int sibling, index, part
        cdef InsidePart inside
        cdef bint is_opening = sibling_count > 1 and self.phase < OPENING_END and self.cycle % 2 == 1
        # Cycles vary the fraction of trees that may open without paying their deaths, and the discount on every join.
        cdef int opening_interval = 1 << 2 * (self.cycle % 3)
        cdef double discount = self.change if is_opening and self.cycle % 4 == 1 else 0
        self.outside_parts[gene].resize(count)
        self.outside_profiles[gene].resize(count * size)
        self.lowered_profiles.resize(above_count * size)
        self.sibling_counts.assign(count, 0)
        cdef OutsidePart* parts = self.outside_parts[gene].data()
        self._clear_terms(count)
        for part in range(above_count):
            parts[part] = self.outside_parts[parent][part]
            parts[part].extension_cost += self.death * sibling_count + self.change * self._lower_profile(
                parent, &self.outside_profiles[parent][part * size], &self.lowered_profiles[part * size])
            self.terms[part].push_back(&self.lowered_profiles[part * size])
        for sibling in self.children[parent]:
            for index in range(self.inside_counts[sibling] if sibling != gene else 0):
                part = self.lineage_indices[self.lineages[sibling][index]]
                self.terms[part].push_back(&self.inside_profiles[sibling][index * size])
                self.sibling_counts[part] += 1
                parts[part] = OutsidePart(-self.death, gene, sibling if self.sibling_counts[part] == 1 else NO_GENE)
                if self.terms[part].size() == 1:  # the tree's root moves up to the parent
                    inside = self.inside_parts[sibling][index]
                    parts[part].extension_cost = (
                        self.birth + inside.joined_cost - inside.separate_cost + self.death * (sibling_count - 1))
                    if is_opening and not draw_integer(&self.seed, opening_interval):
                        parts[part].extension_cost -= self.death * (sibling_count - 0.5)
                parts[part].extension_cost -= discount
        for part in range(count):
            self._sum_terms(parent, part, &self.outside_profiles[gene][part * size])
        return 0

    cdef int _rematch_branch(self, int gene) except -1 nogil:
        """Replace `mates[gene]`. If that breaks a link, solve again with its current outside part required."""
        cdef vector[int]* mates = &self.mates[gene]
        cdef int mate
        self.required_parts.clear()
        self._count_links(gene, mates[0], -1)
        while True:
            self._solve_matching(gene)
            self._count_links(gene, self.assignment.row_columns, 1)
            mate = self._find_broken_link(gene)
            if mate == UNMATCHED:
                mates[0] = self.assignment.row_columns
                return 0
            self._count_links(gene, self.assignment.row_columns, -1)
            self.required_parts.push_back(mate)

    cdef void _count_links(self, int gene, vector[int]& mates, int step) noexcept nogil:
        cdef int mate
        for mate in mates:
            if mate != UNMATCHED:
                self.link_counts[self.outside_parts[gene][mate].path_link] += step
                if self.outside_parts[gene][mate].sibling_link != NO_GENE:
                    self.link_counts[self.outside_parts[gene][mate].sibling_link] += step

    cdef int _find_broken_link(self, int gene) noexcept nogil:
        """Return a current mate that provides a link whose count is 0, or UNMATCHED."""
        cdef OutsidePart part
        cdef int mate
        for mate in self.mates[gene]:
            if self.link and mate != UNMATCHED:
                part = self.outside_parts[gene][mate]
                if not self.link_counts[part.path_link] or (
                    part.sibling_link != NO_GENE and not self.link_counts[part.sibling_link]
                ):
                    return mate
        return UNMATCHED

    cdef int _solve_matching(self, int gene) except -1 nogil:
        """Put the outside part of each inside part in `assignment.row_columns`."""
        cdef int row_count = self.inside_counts[gene], size = self.shape.size, row, part, offset, mate
        cdef const uint64_t* allowed = &self.encoding.allowed[self.parents[gene], 0]
        cdef vector[Arc]* arcs = &self.assignment.arcs
        cdef double min_row_cost = INFINITY, reward = 1
        cdef size_t start, index
        cdef bint is_stopped = False
        for row in range(row_count):
            min_row_cost = min(min_row_cost, self._get_row_cost(gene, row))
        self.columns.clear()
        self.column_costs.clear()
        self.column_profiles.clear()
        for part in range(self.outside_counts[gene]):
            if self.outside_parts[gene][part].extension_cost + min_row_cost < self.noise:
                self.columns.push_back(part)
                self.column_costs.push_back(self.outside_parts[gene][part].extension_cost)
                for offset in range(size):
                    self.column_profiles.push_back(self.outside_profiles[gene][part * size + offset] | ~allowed[offset])
        arcs.clear()
        self.assignment.starts.assign(1, 0)
        for row in range(row_count):
            start, mate = arcs.size(), self.mates[gene][row]
            is_stopped = is_stopped or (row % 256 == 255 and should_stop(&self.token))
            if not is_stopped:
                self._add_improving_arcs(gene, row)
            if arcs.size() > start + MAX_ARCS:
                nth_element(arcs.begin() + start, arcs.begin() + start + MAX_ARCS, arcs.end())
                arcs.resize(start + MAX_ARCS)
            if mate != UNMATCHED:
                self._add_arc(gene, row, mate)
                reward += abs(arcs.back().first)
            for part in self.required_parts:
                if part != mate:
                    self._add_arc(gene, row, part)
            self.assignment.starts.push_back(arcs.size())
        # `reward` exceeds the cost range between the current matching, which has every required part, and any other.
        for index in range(0 if self.required_parts.empty() else arcs.size()):
            reward += max(0, -arcs[0][index].first)
        for part in self.required_parts:
            for index in range(arcs.size()):
                if arcs[0][index].second == part:
                    arcs[0][index].first -= reward
        self.work += 500 + <long long>row_count * (40 + self.columns.size() * (1 if size == 2 else 2 * size))
        self.work += 10 * solve_assignment(&self.assignment, self.outside_counts[gene])
        return 0

    cdef inline double _get_row_cost(self, int gene, int row) noexcept nogil:
        return self.inside_parts[gene][row].joined_cost - self.inside_parts[gene][row].separate_cost

    cdef inline double _draw_noise(self) noexcept nogil:
        return self.noise * (2.0 * draw_integer(&self.seed, NOISE_LEVELS) / NOISE_LEVELS - 1)

    cdef int _add_arc(self, int gene, int row, int part) except -1 nogil:
        cdef int conflict_count = count_conflicts(
            self.shape, &self.encoding.allowed[self.parents[gene], 0],
            &self.outside_profiles[gene][part * self.shape.size], &self.inside_profiles[gene][row * self.shape.size])
        cdef double cost = self._get_row_cost(gene, row) + self.outside_parts[gene][part].extension_cost
        self.assignment.arcs.push_back(Arc(cost + self.change * conflict_count + self._draw_noise(), part))
        return 0

    cdef int _add_improving_arcs(self, int gene, int row) except -1 nogil:
        """Add the arcs of negative cost from `row`, except to its mate."""
        cdef const uint64_t* allowed = &self.encoding.allowed[self.parents[gene], 0]
        cdef const uint64_t* inside = &self.inside_profiles[gene][row * self.shape.size]
        cdef const uint64_t* outside = self.column_profiles.data()
        cdef const double* column_costs = self.column_costs.data()
        cdef uint64_t not_excluded = inside[0], not_included = inside[1]
        cdef ProfileShape shape = self.shape
        cdef double row_cost = self._get_row_cost(gene, row), limit = self.noise - row_cost, change = self.change, cost
        cdef size_t column
        cdef int conflict_count
        for column in range(self.columns.size()):
            if shape.size == 2:  # the common shape: one word, and no variants
                conflict_count = popcount((outside[0] & not_included) | (outside[1] & not_excluded))
            else:
                conflict_count = count_conflicts(shape, allowed, outside, inside)
            outside += shape.size
            cost = column_costs[column] + change * conflict_count
            if cost < limit and self.columns[column] != self.mates[gene][row]:
                cost += row_cost + self._draw_noise()
                self.work += 10
                if cost < 0:
                    self.assignment.arcs.push_back(Arc(cost, self.columns[column]))
        return 0
