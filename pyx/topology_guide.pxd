"""The guide tree of a topology (Christinat & Moret 2012): the allowed pointers from a gene to its children.

A *topology* is stored like a forest, as a tree index per transcript, but only the gene set of each tree matters. A
*stage* is a leaf gene, or an ancestor with its first two or more children, which binarises polytomies.
"""

from libc.stdint cimport uint64_t
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

from splicewood.pyx.encoding cimport Encoding
from splicewood.pyx.network cimport NONE

cdef struct Group:  # the transcripts of a stage that have the same subtree
    int left  # the group of the left stage that they point into, or NONE
    int right  # the same for the right stage
    int start  # their first slot in a state
    int size  # their number of slots
    int inherited_count  # how many of them a later stage points to

cdef struct Stage:
    int gene  # index in the gene tree
    int left  # an earlier stage; NONE at a leaf
    int right  # the stage of the last child; NONE at a leaf
    int begin  # the first descendant transcript
    int end  # one past the last
    bint is_complete  # it includes all children of the gene
    bint is_closed  # no tree continues above it
    vector[Group] groups  # (groups,) ordered by left, then right
    vector[int] trees  # (slots,) the tree of each slot, group by group

cdef struct TreeSpan:
    int first  # the tree's first leaf transcript
    int last  # its last leaf transcript
    int left  # its group in the current stage's left child, or NONE
    int right  # the same for the right child

cdef struct Guide:
    vector[Stage] stages  # (stages,) in postorder
    vector[TreeSpan] spans  # (transcripts,) by tree index
    vector[uint64_t] sorted_trees  # (slots,) scratch: left group, right group and tree, 21 bits each


cdef inline int plan_stages(Guide* guide, Encoding encoding) except -1:
    cdef vector[int] last_stages = vector[int](encoding.gene_count, NONE)
    cdef Stage stage
    cdef int gene, parent
    stage.is_closed = True
    for gene in range(encoding.gene_count):
        stage.end = encoding.first_transcript[gene + 1]
        if encoding.children[gene].empty():
            stage.gene, stage.left, stage.right, stage.is_complete = gene, NONE, NONE, True
            stage.begin, last_stages[gene] = encoding.clade_start[gene], guide.stages.size()
            guide.stages.push_back(stage)
        parent = encoding.parents[gene]
        if parent >= 0 and last_stages[parent] == NONE:
            last_stages[parent] = last_stages[gene]
        elif parent >= 0:
            stage.gene, stage.left, stage.right = parent, last_stages[parent], last_stages[gene]
            stage.is_complete = encoding.children[parent].back() == gene
            stage.begin, last_stages[parent] = encoding.clade_start[parent], guide.stages.size()
            guide.stages.push_back(stage)
    return 0


cdef inline int build_guide(Guide* guide, const int* topology) except -1 nogil:
    """Fill the groups of `guide` for `topology`. A transcript whose tree is NONE is a singleton."""
    cdef int transcript_count = guide.stages.back().end, transcript, tree, stage_index, group, slot
    cdef Stage* stage
    guide.spans.assign(transcript_count, TreeSpan(transcript_count, NONE, NONE, NONE))
    for transcript in range(transcript_count):
        tree = topology[transcript]
        if tree != NONE:
            guide.spans[tree].first, guide.spans[tree].last = min(guide.spans[tree].first, transcript), transcript
    for stage_index in range(<int>guide.stages.size()):
        stage = &guide.stages[stage_index]
        stage.groups.clear()
        stage.trees.clear()
        if stage.left == NONE:
            stage.groups.push_back(Group(NONE, NONE, 0, stage.end - stage.begin, 0))
            for transcript in range(stage.begin, stage.end):
                stage.trees.push_back(topology[transcript])
        else:
            _fill_groups(guide, stage)
        stage.is_closed = True
        for group in range(<int>stage.groups.size()):
            for slot in range(stage.groups[group].start, stage.groups[group].start + stage.groups[group].size):
                if _continues_above(guide, stage, stage.trees[slot]):
                    stage.groups[group].inherited_count += 1
                    stage.is_closed = False
    return 0


cdef inline bint _continues_above(Guide* guide, Stage* stage, int tree) noexcept nogil:
    return tree != NONE and (guide.spans[tree].first < stage.begin or guide.spans[tree].last >= stage.end)


cdef inline int _fill_groups(Guide* guide, Stage* stage) except -1 nogil:
    cdef int side, group, slot, tree
    cdef Stage* child
    cdef TreeSpan* span
    for side in range(2):
        child = &guide.stages[stage.right if side else stage.left]
        for group in range(<int>child.groups.size()):
            for slot in range(child.groups[group].start, child.groups[group].start + child.groups[group].size):
                tree = child.trees[slot]
                if _continues_above(guide, child, tree):
                    span = &guide.spans[tree]
                    if span.left == NONE:
                        stage.trees.push_back(tree)
                    (&span.right if side else &span.left)[0] = group
    guide.sorted_trees.clear()
    for tree in stage.trees:
        span = &guide.spans[tree]
        guide.sorted_trees.push_back(<uint64_t>(span.left + 1) << 42 | <uint64_t>(span.right + 1) << 21 | tree)
    sort(guide.sorted_trees.begin(), guide.sorted_trees.end())
    for slot in range(<int>stage.trees.size()):
        stage.trees[slot] = guide.sorted_trees[slot] & ((1 << 21) - 1)
        span = &guide.spans[stage.trees[slot]]
        if not slot or guide.sorted_trees[slot] >> 21 != guide.sorted_trees[slot - 1] >> 21:
            stage.groups.push_back(Group(span.left, span.right, slot, 0, 0))
        stage.groups[stage.groups.size() - 1].size += 1
        span.left = span.right = NONE
    return 0
