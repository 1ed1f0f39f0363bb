"""A depth-first traversal that cuts a forest at each branch of the gene tree, for a subclass to rejoin.

At a branch, each lineage has an inside part (its transcripts in the clade), an outside part (the rest), or both. Any
partial matching of inside parts to outside parts is a forest. A subclass overrides two hooks, which may change
`mates[gene]`, and are also called at the root, where there are no outside parts:

- `enter_branch` runs before the clade is visited. Outside part t < `outside_counts[parent]` continues the parent's
  outside part t. Inside part i of a sibling belongs to outside part `lineage_indices[lineages[sibling][i]]`.
- `leave_branch` runs afterwards, when the inside parts have been rebuilt from the children's through `parent_parts`.
  The outside parts are those of `enter_branch`.

The traversal itself takes time linear in the number of parts.
"""

import numpy as np


cdef class BranchTraversal:
    """`transcript_genes` is sorted. The forest starts with each transcript alone."""

    def __init__(self, parents, transcript_genes):
        self.parents, self.gene_count, self.transcript_count = list(parents), len(parents), len(transcript_genes)
        self.first_transcripts = np.searchsorted(transcript_genes, np.arange(self.gene_count)).tolist()
        self.inside_counts = np.bincount(transcript_genes, minlength=self.gene_count).tolist()
        self.outside_counts.assign(self.gene_count, 0)
        self.lineage_counts.assign(self.gene_count, 0)
        self.children.resize(self.gene_count)
        self.parent_parts.resize(self.gene_count)
        self.fan_outs.resize(self.gene_count)
        self.mates.resize(self.gene_count)
        self.lineages.resize(self.gene_count)
        self.sibling_lineages.resize(self.gene_count)
        cdef int gene
        for gene in range(self.gene_count - 1):
            self.children[self.parents[gene]].push_back(gene)
        BranchTraversal.set_labels(self, np.arange(self.transcript_count, dtype=np.int32))

    def set_labels(self, const int[::1] labels):
        """Replace the forest. `labels` are below `transcript_count`, and distinct within each gene."""
        cdef int gene, part
        for gene in range(self.gene_count):
            if self.children[gene].empty():
                self.lineages[gene].resize(self.inside_counts[gene])
                self.fan_outs[gene].assign(self.inside_counts[gene], 0)
                for part in range(self.inside_counts[gene]):
                    self.lineages[gene][part] = labels[self.first_transcripts[gene] + part]
            else:
                self.lineage_counts[gene] = self.transcript_count
                self._merge_children(gene, self.lineages[gene])

    def get_labels(self):
        """Return the tree of each transcript. Trees are numbered in the order of their first transcripts."""
        labels = np.empty(self.transcript_count, np.int32)
        cdef int[::1] view = labels
        self.write_labels(&view[0])
        return labels

    cdef int enter_branch(self, int gene) except -1 nogil:
        return 0

    cdef int leave_branch(self, int gene) except -1 nogil:
        return 0

    cdef int traverse(self) except -1 nogil:
        """Visit every branch once."""
        cdef vector[int] path, next_children
        cdef int gene = self.gene_count - 1, index
        self._open_gene(gene)
        path.push_back(gene)
        next_children.push_back(0)
        while not path.empty():
            gene, index = path.back(), next_children.back()
            if index < <int>self.children[gene].size():
                next_children[path.size() - 1] += 1
                path.push_back(self.children[gene][index])
                next_children.push_back(0)
                self._open_gene(path.back())
            else:
                self._close_gene(gene)
                path.pop_back()
                next_children.pop_back()
        return 0

    cdef int write_labels(self, int* labels) except -1 nogil:
        """Write the labels of `get_labels`. This must not be called from a hook."""
        cdef int gene, part, parent
        for gene in range(self.gene_count - 1, -1, -1):
            parent = self.parents[gene]
            self.lineages[gene].resize(self.inside_counts[gene])
            for part in range(self.inside_counts[gene]):
                self.lineages[gene][part] = part if parent < 0 else self.lineages[parent][self.parent_parts[gene][part]]
                if self.children[gene].empty():
                    labels[self.first_transcripts[gene] + part] = self.lineages[gene][part]
        return 0

    cdef int _open_gene(self, int gene) except -1 nogil:
        cdef int parent = self.parents[gene], count = 0, other, part, lineage
        self.mates[gene].assign(self.inside_counts[gene], UNMATCHED)
        if parent >= 0:
            count = self.outside_counts[parent]
            self.lineage_indices.assign(self.lineage_counts[parent], UNMATCHED)
            self.sibling_lineages[gene].clear()
            for lineage in range(count):
                self.lineage_indices[lineage] = lineage
            for other in self.children[parent]:
                for part in range(self.inside_counts[other] if other != gene else 0):
                    lineage = self.lineages[other][part]
                    if self.lineage_indices[lineage] == UNMATCHED:
                        self.lineage_indices[lineage] = count
                        self.sibling_lineages[gene].push_back(lineage)
                        count += 1
            for part in range(self.inside_counts[gene]):
                self.mates[gene][part] = self.lineage_indices[self.lineages[gene][part]]
        self.outside_counts[gene], self.lineage_counts[gene] = count, count + self.inside_counts[gene]
        self.enter_branch(gene)
        for other in self.children[gene]:
            self.lineages[other].resize(self.inside_counts[other])
            for part in range(self.inside_counts[other]):
                lineage = self.mates[gene][self.parent_parts[other][part]]
                self.lineages[other][part] = count + self.parent_parts[other][part] if lineage < 0 else lineage
        return 0

    cdef int _close_gene(self, int gene) except -1 nogil:
        cdef int parent = self.parents[gene], part, mate
        if not self.children[gene].empty():
            self._merge_children(gene, self.mates[gene])
            for part in range(self.inside_counts[gene]):
                if self.mates[gene][part] >= self.outside_counts[gene]:
                    self.mates[gene][part] = UNMATCHED
        self.leave_branch(gene)
        self.lineages[gene].resize(self.inside_counts[gene])
        for part in range(self.inside_counts[gene] if parent >= 0 else 0):
            mate = self.mates[gene][part]
            if mate == UNMATCHED:
                mate = self.lineage_counts[parent]
                self.lineage_counts[parent] += 1
            elif mate >= self.outside_counts[parent]:
                mate = self.sibling_lineages[gene][mate - self.outside_counts[parent]]
            self.lineages[gene][part] = mate
        return 0

    cdef int _merge_children(self, int gene, vector[int]& identifiers) except -1 nogil:
        """Rebuild the inside parts of `gene` from its children's, and put their identifiers in `identifiers`."""
        cdef int child, part, lineage
        self.lineage_indices.assign(self.lineage_counts[gene], UNMATCHED)
        identifiers.clear()
        self.fan_outs[gene].clear()
        for child in self.children[gene]:
            self.parent_parts[child].resize(self.inside_counts[child])
            for part in range(self.inside_counts[child]):
                lineage = self.lineages[child][part]
                if self.lineage_indices[lineage] == UNMATCHED:
                    self.lineage_indices[lineage] = identifiers.size()
                    identifiers.push_back(lineage)
                    self.fan_outs[gene].push_back(0)
                self.parent_parts[child][part] = self.lineage_indices[lineage]
                self.fan_outs[gene][self.lineage_indices[lineage]] += 1
        self.inside_counts[gene] = identifiers.size()
        return 0
