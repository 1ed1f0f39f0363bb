"""The topology search of Christinat & Moret (2012): lower bounds, topology enumeration and random restarts.

A topology is a multiset of *shapes*, and a shape is the set of leaf genes of one tree.
"""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t, uint64_t
from libc.string cimport memcmp
from libcpp.vector cimport vector

from splicewood.pyx.cancellation cimport CancelToken, make_cancel_token, should_stop
from splicewood.pyx.encoding cimport Encoding
from splicewood.pyx.hash_table cimport KeyTable, intern_key, reset_table
from splicewood.pyx.network cimport NONE
from splicewood.pyx.rng cimport draw_integer
from splicewood.pyx.topology_assignment cimport UNBOUNDED, Assignment, SearchLimits

cdef enum:
    MAX_SHAPE_WORDS = 2_000_000  # the shape cache is cleared above this size
    HEURISTIC_WORK_LIMIT = 20_000  # work units per stage, for a shape's bound or a random restart
    POLL_INTERVAL = 2_000  # enumeration steps between deadline checks

cdef enum Step:
    EXHAUSTED, FOUND, PAUSED

cdef struct ShapeSummary:
    int deaths
    int changes  # lower bound, over every choice of transcripts
    int root, last_leaf


cdef class _ShapeTable:
    """The shapes of the trees of one topology, with a cache of `ShapeSummary` values."""

    cdef Encoding encoding
    cdef Assignment assignment
    cdef int words
    cdef vector[uint64_t] genes  # (trees, words) one bit per gene
    cdef KeyTable keys
    cdef vector[ShapeSummary] summaries
    cdef vector[int] topology, gene_counts, first_child

    def __init__(self, Encoding encoding, job):
        self.encoding, self.assignment, self.words = encoding, Assignment(encoding, job), encoding.gene_count // 64 + 1
        self.genes.resize(encoding.transcript_count * self.words)
        reset_table(&self.keys, self.words)

    cdef int clear(self) except -1 nogil:
        self.genes.assign(self.genes.size(), 0)
        return 0

    cdef inline void toggle_gene(self, int tree, int transcript) noexcept nogil:
        """Toggle the gene of `transcript` in the shape of `tree`."""
        cdef int gene = self.encoding.transcript_genes[transcript]
        self.genes[tree * self.words + gene // 64] ^= 1ULL << (gene % 64)

    cdef inline bint is_duplicate(self, int tree) noexcept nogil:
        """Return whether `tree` has the same shape as the previous tree."""
        return tree and not memcmp(&self.genes[tree * self.words], &self.genes[(tree - 1) * self.words], 8 * self.words)

    cdef ShapeSummary* get_summary(self, int tree) except NULL nogil:
        if self.keys.keys.size() > MAX_SHAPE_WORDS:
            reset_table(&self.keys, self.words)
            self.summaries.clear()
        cdef const uint64_t* genes = &self.genes[tree * self.words]
        cdef int shape_index = intern_key(&self.keys, genes), gene, leaf_count = 0
        if shape_index < <int>self.summaries.size():
            return &self.summaries[shape_index]
        cdef ShapeSummary summary = ShapeSummary(0, 0, NONE, NONE)
        self.topology.assign(self.encoding.transcript_count, NONE)
        self.gene_counts.assign(self.encoding.gene_count, 0)  # the tree's leaves below each gene
        for gene in range(self.encoding.gene_count):
            if genes[gene // 64] >> (gene % 64) & 1:
                self.topology[self.encoding.first_transcript[gene]], self.gene_counts[gene] = 0, 1
                leaf_count, summary.last_leaf = leaf_count + 1, gene
        for gene in range(self.encoding.gene_count):
            if self.gene_counts[gene]:
                summary.deaths += self.encoding.children[gene].size()
                if self.gene_counts[gene] == leaf_count:
                    summary.root = gene
                    break
                self.gene_counts[self.encoding.parents[gene]] += self.gene_counts[gene]
                summary.deaths -= 1
        self.assignment.run(self.topology.data(), SearchLimits(UNBOUNDED, NULL, True, 1, HEURISTIC_WORK_LIMIT))
        summary.changes = min(self.assignment.changes, self.assignment.discarded_bound)
        self.summaries.push_back(summary)
        return &self.summaries[shape_index]

    cdef int is_linked(self, const int* topology, int gene) except -1 nogil:
        """Return whether each child of `gene` shares a tree with a sibling."""
        cdef int child, transcript, tree
        if self.encoding.children[gene].empty():
            return True
        self.first_child.assign(self.encoding.transcript_count, NONE)  # of each tree
        self.gene_counts.assign(self.encoding.gene_count, False)
        for child in self.encoding.children[gene]:
            for transcript in range(self.encoding.clade_start[child], self.encoding.first_transcript[child + 1]):
                tree = topology[transcript]
                if self.first_child[tree] == NONE:
                    self.first_child[tree] = child
                elif self.first_child[tree] != child:
                    self.gene_counts[child] = self.gene_counts[self.first_child[tree]] = True
        for child in self.encoding.children[gene]:
            if not self.gene_counts[child]:
                return False
        return True


cdef class Topologies:
    """Enumerates each topology with given tree and death counts once, adding one leaf gene at a time."""

    cdef readonly int64_t pruned_count  # partial or complete topologies pruned by the second bound
    cdef readonly bint has_more_deaths  # whether a topology with as many trees and more deaths may exist
    cdef Encoding encoding
    cdef _ShapeTable shapes
    cdef bint link
    cdef int tree_count, deaths
    cdef int cursor  # the transcript whose tree changes next
    cdef vector[int] topology  # (transcripts,) NONE after `cursor`
    cdef vector[int] used_tree_counts  # (transcripts + 1,) the number of trees used by the preceding transcripts

    def __init__(self, Encoding encoding, bint link, job):
        self.encoding, self.link, self.shapes, self.cursor = encoding, link, _ShapeTable(encoding, job), NONE

    def reset(self, int tree_count, int deaths):
        """Restart the enumeration for `tree_count` trees and `deaths` deaths."""
        self.tree_count, self.deaths, self.cursor, self.has_more_deaths = tree_count, deaths, 0, False
        self.topology.assign(self.encoding.transcript_count, NONE)
        self.used_tree_counts.assign(self.encoding.transcript_count + 1, 0)
        self.shapes.clear()

    def __iter__(self):
        cdef int step
        while step := self.advance(UNBOUNDED, NULL):
            if step == FOUND:
                yield np.array(self.topology, np.int32)

    cdef int advance(self, int max_changes, const CancelToken* token) except -1 nogil:
        """Advance to the next topology whose lower bound on changes is at most `max_changes`."""
        cdef int transcript, gene, tree, later_count, last_tree, cache_size = self.shapes.keys.size, _
        for _ in range(POLL_INTERVAL):
            transcript = self.cursor
            if transcript == NONE:
                return EXHAUSTED
            if token and self.shapes.keys.size != cache_size and should_stop(token):  # a cache miss is slow
                break
            gene, tree = self.encoding.transcript_genes[transcript], self.topology[transcript]
            if tree != NONE:
                self.shapes.toggle_gene(tree, transcript)
            elif transcript > self.encoding.first_transcript[gene]:
                tree = self.topology[transcript - 1]
            tree += 1
            # Symmetry breaking: a gene's transcripts take ascending trees, and the first among equal shapes.
            while tree < self.used_tree_counts[transcript] and self.shapes.is_duplicate(tree):
                tree += 1
            if self.used_tree_counts[transcript] + self.encoding.transcript_count - transcript == self.tree_count:
                tree = max(tree, self.used_tree_counts[transcript])
            later_count = self.encoding.first_transcript[gene + 1] - transcript - 1
            last_tree = min(self.used_tree_counts[transcript], self.tree_count - later_count - 1)
            if tree > last_tree:
                self.topology[transcript], self.cursor = NONE, transcript - 1
                continue
            self.topology[transcript] = tree
            self.shapes.toggle_gene(tree, transcript)
            self.used_tree_counts[transcript + 1] = max(self.used_tree_counts[transcript], tree + 1)
            if later_count or self._is_feasible(gene, max_changes):
                if transcript + 1 == self.encoding.transcript_count:
                    return FOUND
                self.cursor += 1
        return PAUSED

    cdef int _is_feasible(self, int leaf, int max_changes) except -1 nogil:
        """Return whether the partial topology up to gene `leaf` can be completed within the limits."""
        cdef int assigned_count = self.encoding.first_transcript[leaf + 1], deaths = 0, changes = 0, tree, gene, sibling
        cdef ShapeSummary* summary
        gene = leaf + 1
        while self.link and gene < self.encoding.gene_count and not self.encoding.children[gene].empty():
            if not self.shapes.is_linked(self.topology.data(), gene):
                return False
            gene += 1
        for tree in range(self.used_tree_counts[assigned_count]):
            summary = self.shapes.get_summary(tree)
            deaths, changes, gene = deaths + summary.deaths, changes + summary.changes, summary.last_leaf
            while gene != summary.root:  # a clade with unassigned genes is not yet a death
                for sibling in self.encoding.children[self.encoding.parents[gene]]:
                    deaths -= sibling > gene and self.encoding.first_transcript[sibling + 1] > assigned_count
                gene = self.encoding.parents[gene]
        if deaths > self.deaths:
            self.has_more_deaths |= changes <= max_changes
            return False
        if assigned_count == self.encoding.transcript_count and deaths < self.deaths:
            return False
        self.pruned_count += changes > max_changes
        return changes <= max_changes


cdef class TopologySearch:
    """Holds the incumbent forests. Costs are integers, and a forest above `max_cost` is infeasible."""

    cdef readonly double cost  # of the incumbent
    cdef readonly double discarded_bound  # lower bound on the cost of forests that the leaf assignment discarded
    cdef readonly int64_t refined_count, rechecked_count
    cdef readonly Topologies topologies
    cdef Encoding encoding
    cdef Assignment assignment
    cdef _ShapeTable shapes
    cdef CancelToken token
    cdef double birth, death, change, max_cost
    cdef bint link
    cdef int max_forests  # to retain
    cdef vector[int] best  # (transcripts,) one forest of that cost
    cdef vector[int] ties  # (forests, transcripts) enumerated forests of that cost
    cdef vector[int] suffix_bounds  # see SearchLimits
    cdef vector[int] tree_bounds  # (trees,)
    cdef vector[char] is_used  # (trees,)
    cdef uint64_t seed
    cdef vector[int] current  # (transcripts,) the topology of the local search
    cdef double current_cost

    def __init__(self, Encoding encoding, costs, double max_cost, bint link, int max_forests, job):
        self.encoding, self.max_cost, self.link, self.max_forests = encoding, max_cost, link, max_forests
        self.token = make_cancel_token(job)
        self.birth, self.death, self.change = costs
        self.topologies, self.shapes = Topologies(encoding, link, job), _ShapeTable(encoding, job)
        self.assignment = Assignment(encoding, job)
        self.cost = self.discarded_bound = INFINITY
        self.suffix_bounds.resize(encoding.transcript_count + 1)

    @property
    def cutoff(self):
        """The maximum cost of a forest that would be retained."""
        return self._compute_cutoff()

    def get_forests(self):
        """Return the incumbents, as (forests, transcripts)."""
        cdef vector[int]* forests = &self.best if self.ties.empty() else &self.ties
        return np.array(<int[:forests.size()]>forests.data()).reshape(-1, self.encoding.transcript_count)

    def draw_start(self, int tree_count):
        """Draw a random topology with `tree_count` trees, or as many as the link rule allows."""
        cdef int transcript, gene, used_count = 0, _
        self.current.clear()
        with nogil:
            for transcript in range(self.encoding.transcript_count):
                self.current.push_back(transcript
                                       - self.encoding.first_transcript[self.encoding.transcript_genes[transcript]])
                used_count = max(used_count, self.current.back() + 1)
            for _ in range(20 * tree_count if self.encoding.gene_count > 1 else 0):
                gene = draw_integer(&self.seed, self.encoding.gene_count - 1)
                transcript = self._draw_transcript(gene)
                if (
                    used_count < tree_count and self.current[transcript]
                    and self._extends_outside(self.current[transcript], gene)
                ):
                    self._swap_subtrees(self.current.data(), gene, self.current[transcript], used_count)
                    used_count += 1
            self.current_cost = INFINITY
            self._try_topology(self.current)

    def run_local_search(self, int move_count):
        """Try `move_count` random edge removals and branch swaps, accepting all but worsening ones.

        Return the number of improvements.
        """
        cdef vector[int] topology
        cdef int improvement_count = 0, gene, tree, other, _, __
        with nogil:
            for _ in range(move_count if self.encoding.gene_count > 1 else 0):
                if should_stop(&self.token):
                    break
                topology = self.current
                for __ in range(1 + draw_integer(&self.seed, 2)):
                    gene = draw_integer(&self.seed, self.encoding.gene_count - 1)
                    other = topology[self._draw_transcript(self.encoding.parents[gene])]
                    if not draw_integer(&self.seed, 3):
                        self._mark_used(topology)
                        for tree in range(self.encoding.transcript_count):
                            other = other if self.is_used[tree] else tree
                    self._swap_subtrees(topology.data(), gene, topology[self._draw_transcript(gene)], other)
                if topology != self.current:
                    improvement_count += self._try_topology(topology)
        return improvement_count

    def advance(self):
        """Advance `topologies` by one step, and return whether any remain."""
        cdef double topology_cost = self.birth * self.topologies.tree_count + self.death * self.topologies.deaths
        cdef int step = EXHAUSTED
        with nogil:
            if topology_cost <= self._compute_cutoff():
                step = self.topologies.advance(self._compute_max_changes(self._compute_cutoff() - topology_cost),
                                               &self.token)
            if step == FOUND:
                self._assign_leaves(self.topologies.topology.data(), topology_cost)
        return step != EXHAUSTED

    cdef double _compute_cutoff(self) noexcept nogil:
        return min(self.max_cost, self.cost
                   - (self.ties.size() == <size_t>self.max_forests * self.encoding.transcript_count))

    cdef int _compute_max_changes(self, double remaining_cost) noexcept nogil:
        """Return the number of changes that `remaining_cost` allows."""
        if remaining_cost < 0:
            return -1
        return <int>min(remaining_cost / self.change, <double>UNBOUNDED) if self.change else UNBOUNDED

    cdef int _assign_leaves(self, const int* topology, double topology_cost) except -1 nogil:
        """Run the published leaf assignment, then the exhaustive one if a discarded forest may be within the cutoff."""
        cdef int transcript, tree, changes, exhaustive
        self.refined_count += 1
        self.shapes.clear()
        self.tree_bounds.assign(self.encoding.transcript_count, 0)
        for transcript in range(self.encoding.transcript_count - 1, -1, -1):
            tree = topology[transcript]
            self.shapes.toggle_gene(tree, transcript)
            changes = 0 if should_stop(&self.token) else self.shapes.get_summary(tree).changes
            self.suffix_bounds[transcript] = self.suffix_bounds[transcript + 1] + changes - self.tree_bounds[tree]
            self.tree_bounds[tree] = changes
        for exhaustive in range(2):
            self.rechecked_count += exhaustive
            self.assignment.run(topology, SearchLimits(
                self._compute_max_changes(self._compute_cutoff() - topology_cost), self.suffix_bounds.data(),
                exhaustive, self.max_forests, INT64_MAX))
            self._update_incumbent(topology_cost)
            if self._compute_cost(topology_cost, self.assignment.discarded_bound) > self._compute_cutoff():
                break
        self.discarded_bound = min(self.discarded_bound,
                                   self._compute_cost(topology_cost, self.assignment.discarded_bound))
        if self._compute_cost(topology_cost, self.assignment.changes) <= self._compute_cutoff():
            self.assignment.trace_forests(&self.ties, self.max_forests
                                          - self.ties.size() // self.encoding.transcript_count)
        return 0

    cdef double _compute_cost(self, double topology_cost, int changes) noexcept nogil:
        return topology_cost + self.change * changes if changes < UNBOUNDED else INFINITY

    cdef int _update_incumbent(self, double topology_cost) except -1 nogil:
        if self._compute_cost(topology_cost, self.assignment.changes) < self.cost:
            self.cost = self._compute_cost(topology_cost, self.assignment.changes)
            self.best.clear()
            self.ties.clear()
            self.assignment.trace_forests(&self.best, 1)
        return 0

    cdef int _try_topology(self, vector[int]& topology) except -1 nogil:
        """Make `topology` current unless it costs more. Return whether it costs less."""
        cdef int gene, transcript, tree, changes = 0
        cdef double topology_cost = 0, previous_cost = self.current_cost
        cdef ShapeSummary* summary
        for gene in range(self.encoding.gene_count if self.link else 0):
            if not self.shapes.is_linked(topology.data(), gene):
                return False
        self.shapes.clear()
        for transcript in range(self.encoding.transcript_count):
            self.shapes.toggle_gene(topology[transcript], transcript)
        self._mark_used(topology)
        for tree in range(self.encoding.transcript_count):
            if self.is_used[tree]:
                summary = self.shapes.get_summary(tree)
                topology_cost += self.birth + self.death * summary.deaths
                changes += summary.changes
        if self._compute_cost(topology_cost, changes) > previous_cost:
            return False
        self.assignment.run(topology.data(),
                            SearchLimits(self._compute_max_changes(previous_cost - topology_cost), NULL, False, 1,
                                         HEURISTIC_WORK_LIMIT))
        if self.assignment.changes == UNBOUNDED:
            return False
        self._update_incumbent(topology_cost)
        self.current, self.current_cost = topology, self._compute_cost(topology_cost, self.assignment.changes)
        return self.current_cost < previous_cost

    cdef int _mark_used(self, vector[int]& topology) except -1 nogil:
        cdef int tree
        self.is_used.assign(self.encoding.transcript_count, False)
        for tree in topology:
            self.is_used[tree] = True
        return 0

    cdef int _draw_transcript(self, int gene) noexcept nogil:
        cdef int first = self.encoding.clade_start[gene]
        return first + draw_integer(&self.seed, self.encoding.first_transcript[gene + 1] - first)

    cdef bint _extends_outside(self, int tree, int gene) noexcept nogil:
        cdef int transcript
        for transcript in range(self.encoding.transcript_count):
            if self.current[transcript] == tree and not (
                    self.encoding.clade_start[gene] <= transcript < self.encoding.first_transcript[gene + 1]):
                return True
        return False

    cdef void _swap_subtrees(self, int* topology, int gene, int tree, int other) noexcept nogil:
        """Swap the subtrees of `tree` and `other` below `gene`. If `other` is unused, this removes an edge."""
        cdef int transcript
        for transcript in range(self.encoding.clade_start[gene], self.encoding.first_transcript[gene + 1]):
            if topology[transcript] == tree or topology[transcript] == other:
                topology[transcript] = tree + other - topology[transcript]
