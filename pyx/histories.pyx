"""Sankoff scoring and ancestral reconstruction of forests, memoised across forests by hash consing.

A *clade* is a gene with the descendant transcripts of one tree. A *branch* is a clade with the states of its parent
transcript.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from splicewood.pyx.encoding cimport Encoding
from splicewood.pyx.hash_table cimport KeyTable, get_key, intern_key, pack_pair, reset_table
from splicewood.pyx.network cimport NONE
from splicewood.pyx.sankoff cimport ProfileShape, backtrack_states, count_conflicts, join_profiles, lift_profile

cdef struct Clade:  # the columns of Histories.get_clades
    int gene
    int transcript  # at a leaf gene, else NONE
    int prefix  # the clade of the same gene without the last child, or NONE
    int child  # the last child's clade
    int child_count
    int deaths, changes  # below the gene; deaths are not kept for extended forests
    int inherited_count, root_count  # the number of forests in which it is a subtree, and a whole tree

cdef struct Branch:  # the columns of Histories.get_branches
    int clade
    int parent_state, state  # indices into Histories.get_states; parent_state is NONE at the root of a tree
    int first_child  # offset into Histories.child_branches

cdef struct Lineage:  # a tree that continues above a gene
    int tree, clade

cdef struct ExtensionCache:  # a clade's most recent extension; avoids most hash lookups for similar forests
    int prefix, clade


cdef object _copy_to_array(const void* data, size_t row_count, size_t row_bytes, dtype):
    table = np.empty((row_count, row_bytes // np.dtype(dtype).itemsize), dtype)
    cdef unsigned char[:, ::1] view = table.view(np.uint8)
    if row_count:
        memcpy(&view[0, 0], data, row_count * row_bytes)
    return table


cdef class Histories:
    cdef Encoding encoding
    cdef ProfileShape shape
    cdef vector[Clade] clade_list  # transcripts first
    cdef KeyTable clade_keys
    cdef vector[ExtensionCache] extension_cache  # (clades,)
    cdef vector[char] is_scored  # (clades,)
    cdef vector[uint64_t] profiles  # (clades, 2, size) once scored
    cdef vector[uint64_t] scratch
    cdef vector[Branch] branch_list
    cdef KeyTable branch_keys
    cdef vector[int] child_branches
    cdef KeyTable state_keys

    def __init__(self, Encoding encoding):
        self.encoding, self.shape = encoding, encoding.shape
        reset_table(&self.clade_keys, 1)
        reset_table(&self.branch_keys, 1)
        reset_table(&self.state_keys, 2 * self.shape.size)
        cdef int transcript, offset
        for transcript in range(encoding.transcript_count):
            self._add_clade(Clade(encoding.transcript_genes[transcript], transcript, NONE, NONE, 0, 0, 0, 0, 0))
            self.is_scored[transcript] = True
            for offset in range(2 * self.shape.size):
                self.profiles[<size_t>transcript * 2 * self.shape.size + offset] = encoding.observed[
                    transcript, offset % self.shape.size]

    def add_forest(self, const int32_t[::1] forest):
        """Add `forest`, given as the first transcript of each transcript's tree.

        Return the root clade of each tree, ordered by first transcript, and whether the link rule is satisfied.
        """
        cdef int transcript_count = self.encoding.transcript_count, gene, child, tree, clade, transcript
        cdef vector[int] current_clades = vector[int](transcript_count, NONE)  # (trees,) its clade at the current gene
        cdef vector[int] roots = vector[int](transcript_count, NONE)
        cdef vector[int] last_leaf = vector[int](transcript_count, NONE)
        cdef vector[Lineage] open_clades  # of the genes whose parent is not yet visited
        cdef vector[int] first_open = vector[int](self.encoding.gene_count + 1, 0), end_open = first_open, gene_trees
        cdef bint is_linked = True, has_sibling
        cdef int offset
        with nogil:
            for transcript in range(transcript_count):
                tree = forest[transcript]
                if (
                    last_leaf[tree] != NONE
                    and self.encoding.transcript_genes[last_leaf[tree]] == self.encoding.transcript_genes[transcript]
                ):
                    raise ValueError(f"tree {tree} of forest has two transcripts of the same gene")
                last_leaf[tree] = transcript
            for gene in range(self.encoding.gene_count):
                gene_trees.clear()
                for transcript in range(self.encoding.first_transcript[gene], self.encoding.first_transcript[gene + 1]):
                    gene_trees.push_back(forest[transcript])
                    current_clades[forest[transcript]] = transcript
                for child in self.encoding.children[gene]:
                    for offset in range(first_open[child], end_open[child]):
                        tree = open_clades[offset].tree
                        if current_clades[tree] == NONE:
                            gene_trees.push_back(tree)
                        current_clades[tree] = self._extend_clade(gene, current_clades[tree], open_clades[offset].clade)
                for child in self.encoding.children[gene]:
                    has_sibling = False
                    for offset in range(first_open[child], end_open[child]):
                        has_sibling |= self.clade_list[current_clades[open_clades[offset].tree]].child_count > 1
                    is_linked &= has_sibling
                if not self.encoding.children[gene].empty():
                    open_clades.resize(first_open[self.encoding.children[gene][0]])
                first_open[gene] = open_clades.size()
                for tree in gene_trees:
                    clade, current_clades[tree] = current_clades[tree], NONE
                    self._score_clade(clade)
                    if (
                        self.encoding.clade_start[gene] <= tree
                        and last_leaf[tree] < self.encoding.first_transcript[gene + 1]
                    ):
                        roots[tree] = clade
                        self.clade_list[clade].root_count += 1
                    else:
                        open_clades.push_back(Lineage(tree, clade))
                        self.clade_list[clade].inherited_count += 1
                end_open[gene] = open_clades.size()
        by_transcript = np.asarray(<int[:transcript_count]>roots.data())
        return by_transcript[by_transcript != NONE], is_linked

    def add_lineages(self, const int32_t[::1] genes, const int32_t[::1] sources):
        """Return the branch of each transcript of an extended forest, whose sources may have several children per gene.

        `genes` must be in ascending order. `sources` is NONE at the root.
        """
        result = np.empty(genes.shape[0], np.int32)
        cdef int32_t[::1] branches = result
        cdef vector[int] clades = vector[int](genes.shape[0], NONE)
        cdef int node, source, transcript = 0
        with nogil:
            for node in range(genes.shape[0]):
                source = sources[node]
                if self.encoding.children[genes[node]].empty():
                    clades[node] = transcript
                    transcript += 1
                self._score_clade(clades[node])
                if source != NONE:
                    clades[source] = self._extend_clade(genes[source], clades[source], clades[node])
            for node in range(genes.shape[0] - 1, -1, -1):
                source = sources[node]
                branches[node] = self._intern_branch(
                    clades[node], self.branch_list[branches[source]].state if source != NONE else NONE)
        return result

    def list_branches(self, const int32_t[::1] roots):
        """Return the branches of the trees with root clades `roots`, in postorder, and each tree's start offset."""
        cdef vector[int] indices, stack
        starts = np.zeros(roots.shape[0] + 1, np.int64)
        cdef int64_t[::1] start = starts
        cdef Py_ssize_t tree
        cdef int branch, child
        with nogil:
            for tree in range(roots.shape[0] - 1, -1, -1):  # built in reverse order
                stack.push_back(self._intern_branch(roots[tree], NONE))
                while not stack.empty():
                    branch = stack.back()
                    stack.pop_back()
                    indices.push_back(branch)
                    self._expand_branch(branch)
                    for child in range(self.clade_list[self.branch_list[branch].clade].child_count - 1, -1, -1):
                        stack.push_back(self.child_branches[self.branch_list[branch].first_child + child])
                start[tree] = indices.size()
        return np.asarray(<int[:indices.size()]>indices.data())[::-1].copy(), indices.size() - starts

    def list_leaves(self, const int32_t[::1] branches, const int64_t[::1] branch_starts):
        """Return the transcripts of the trees from `list_branches`, and each tree's start offset."""
        cdef vector[int] indices
        starts = np.zeros(branch_starts.shape[0], np.int64)
        cdef int64_t[::1] start = starts
        cdef Py_ssize_t tree, offset
        with nogil:
            for tree in range(start.shape[0] - 1):
                for offset in range(branch_starts[tree], branch_starts[tree + 1]):
                    if self.branch_list[branches[offset]].clade < self.encoding.transcript_count:
                        indices.push_back(self.branch_list[branches[offset]].clade)
                start[tree + 1] = indices.size()
        return np.array(<int[:indices.size()]>indices.data()), starts

    def count_events(self, const int32_t[::1] roots):
        """Return (trees, 2): the death and change counts of the trees with root clades `roots`."""
        table = np.empty((roots.shape[0], 2), np.int64)
        cdef int64_t[:, ::1] events = table
        cdef Py_ssize_t tree
        for tree in range(roots.shape[0]):
            events[tree, 0], events[tree, 1] = self.clade_list[roots[tree]].deaths, self.clade_list[roots[tree]].changes
        return table

    def get_clades(self):
        """Return the (clades, 9) table of `Clade` fields."""
        return _copy_to_array(self.clade_list.data(), self.clade_list.size(), sizeof(Clade), np.int32)

    def get_branches(self):
        """Return (branches, 3): clade, parent state and state."""
        return _copy_to_array(self.branch_list.data(), self.branch_list.size(), sizeof(Branch), np.int32)[:, :3]

    def get_states(self):
        """Return (states, 2, planes, words): the selected states, and the union of all most parsimonious ones."""
        table = _copy_to_array(self.state_keys.keys.data(), self.state_keys.size, 16 * self.shape.size, np.uint64)
        return table.reshape(-1, 2, self.shape.planes, self.shape.words)

    cdef int _add_clade(self, Clade clade) except -1 nogil:
        self.clade_list.push_back(clade)
        self.extension_cache.push_back(ExtensionCache(NONE, NONE))
        self.is_scored.push_back(False)
        self.profiles.resize(self.profiles.size() + 2 * self.shape.size)
        return 0

    cdef int _extend_clade(self, int gene, int prefix, int child) except -1 nogil:
        if self.extension_cache[child].clade != NONE and self.extension_cache[child].prefix == prefix:
            return self.extension_cache[child].clade
        cdef uint64_t key = pack_pair(prefix, child)
        cdef int clade = self.encoding.transcript_count + intern_key(&self.clade_keys, &key)
        cdef int child_count = 1 + (self.clade_list[prefix].child_count if prefix != NONE else 0)
        if clade == <int>self.clade_list.size():
            self._add_clade(Clade(gene, NONE, prefix, child, child_count, 0, 0, 0, 0))
        self.extension_cache[child] = ExtensionCache(prefix, clade)
        return clade

    cdef int _score_clade(self, int clade_index) except -1 nogil:
        if self.is_scored[clade_index]:
            return 0
        self.is_scored[clade_index] = True
        cdef Clade* clade = &self.clade_list[clade_index]
        cdef Clade* child
        cdef int size = self.shape.size, prefix_clade = clade_index, joined_count, levels = 1, next_levels
        self.scratch.assign((clade.child_count + 3) * size, 0)
        cdef uint64_t* lifted = self.scratch.data()
        cdef uint64_t* profile = lifted + size
        cdef const uint64_t* allowed = &self.encoding.allowed[clade.gene, 0]
        clade.deaths = self.encoding.children[clade.gene].size() - clade.child_count
        for joined_count in range(1, clade.child_count + 1):
            child = &self.clade_list[self.clade_list[prefix_clade].child]
            clade.deaths += child.deaths
            clade.changes += child.changes + lift_profile(
                self.shape, &self.encoding.allowed[child.gene, 0], &self.encoding.charged[child.gene, 0],
                &self.profiles[<size_t>self.clade_list[prefix_clade].child * 2 * size], lifted)
            clade.changes += count_conflicts(self.shape, allowed, profile, lifted)
            next_levels = max(2, min(joined_count, clade.child_count - joined_count + 2))
            join_profiles(self.shape, allowed, profile, levels, lifted, profile, next_levels)
            levels, prefix_clade = next_levels, self.clade_list[prefix_clade].prefix
        memcpy(&self.profiles[<size_t>clade_index * 2 * size], profile, 16 * size)
        return 0

    cdef int _intern_branch(self, int clade, int parent_state) except -1 nogil:
        cdef uint64_t key = pack_pair(clade, parent_state)
        cdef int branch = intern_key(&self.branch_keys, &key), gene = self.clade_list[clade].gene
        cdef const uint64_t* charged
        cdef const uint64_t* parent_states
        if branch == <int>self.branch_list.size():
            self.scratch.assign(4 * self.shape.size, 0)
            charged = parent_states = &self.scratch[2 * self.shape.size]
            if parent_state != NONE:
                charged, parent_states = &self.encoding.charged[gene, 0], get_key(&self.state_keys, parent_state)
            backtrack_states(self.shape, &self.encoding.allowed[gene, 0], charged,
                             &self.profiles[<size_t>clade * 2 * self.shape.size], parent_states, self.scratch.data())
            self.branch_list.push_back(
                Branch(clade, parent_state, intern_key(&self.state_keys, self.scratch.data()), NONE))
        return branch

    cdef int _expand_branch(self, int branch) except -1 nogil:
        """Create the child branches of `branch` in reverse order, unless they exist."""
        cdef int prefix_clade = self.branch_list[branch].clade
        if self.branch_list[branch].first_child == NONE:
            self.branch_list[branch].first_child = self.child_branches.size()
            while prefix_clade >= self.encoding.transcript_count:
                self.child_branches.push_back(
                    self._intern_branch(self.clade_list[prefix_clade].child, self.branch_list[branch].state))
                prefix_clade = self.clade_list[prefix_clade].prefix
        return 0
