"""Dynamic programming over Sankoff profiles: a labelling algorithm in one postorder pass over the gene tree.

Each step generates candidate joins, and subclasses select the labels to retain. The value of a subtree is its reduced
cost: its cost minus the duals of its transcripts and links.
"""

from libc.string cimport memcpy
from libcpp.algorithm cimport nth_element, sort

from splicewood.pyx.cancellation cimport make_cancel_token, should_stop
from splicewood.pyx.hash_table cimport get_key, intern_key, reset_table
from splicewood.pyx.network cimport NONE
from splicewood.pyx.sankoff cimport count_conflicts, join_profiles, lift_profile

cdef size_t MAX_STEP_BYTES = 320_000_000  # ranking the candidates can double this
cdef size_t MAX_DENSE_PAIRS = 250_000  # in one step, before max_partners applies


cdef class ProfileDP:
    """Base class of the DPs. `costs` is (birth, death, change), and `duals` has one value per row of `network`."""

    def __init__(self, Network network, costs, const double[::1] duals, job):
        self.network, self.encoding, self.shape = network, network.encoding, network.encoding.shape
        self.birth, self.death, self.change = costs
        self.duals = duals
        self.job, self.token = job, make_cancel_token(job)

    cdef int run_pass(self) except -1 nogil:
        cdef LabelRange label_range
        cdef int gene, position, child_count
        self.finished = True
        self.label_ranges.resize(self.encoding.gene_count)
        self._bound_link_duals()
        for gene in range(self.encoding.gene_count):
            self.gene = gene
            child_count = self.encoding.children[gene].size()
            if child_count == 0:
                self._add_leaf_labels()
                continue
            label_range = self.label_ranges[self.encoding.children[gene][0]]
            for position in range(1, child_count):
                self._generate_candidates(label_range, position)
                label_range.first = self.labels.size()
                if self.finished:
                    self.select_labels()
                label_range.end = self.labels.size()
                if not self.finished or should_stop(&self.token):
                    self.finished = False
                    return 0
            self.label_ranges[gene] = label_range
        return 0

    cdef int start_step(self) except -1 nogil:
        """Initialise a step, before its candidates are generated."""
        return 0

    cdef int select_labels(self) except -1 nogil:
        """Select among `candidates`, calling `add_label` in ascending order of value."""
        return 0

    cdef int rank_profiles(self, int first) except -1 nogil:
        """Fill `best_candidate` and `ranking` for the profiles from index `first` on."""
        cdef int index, out
        self.best_candidate.assign(self.profiles.size, NONE)
        for index in range(<int>self.candidates.size()):
            out = self.candidates[index].edge.out
            if out >= first and (
                self.best_candidate[out] == NONE
                or self.candidates[index].value < self.candidates[self.best_candidate[out]].value
            ):
                self.best_candidate[out] = index
        self.ranking.clear()
        for out in range(first, self.profiles.size):
            self.ranking.push_back(ValueIndex(self.candidates[self.best_candidate[out]].value, out))
        sort(self.ranking.begin(), self.ranking.end())
        return 0

    cdef int add_label(self, int profile, double value, int row, Edge origin) except -1 nogil:
        cdef uint64_t* words = get_key(&self.profiles, profile)
        self.labels.push_back(Label(value, self.words.size(), self.step, self.width, row, 0, origin))
        self.words.insert(self.words.end(), words, words + self.width)
        return 0

    cdef int commit_label(self, int label) except -1 nogil:
        """Return the row of `label`, first adding it and its uncommitted descendants to the network."""
        cdef vector[int] stack
        cdef Label* top
        if self.labels[label].row == NONE:
            stack.push_back(label)
        while not stack.empty():
            top = &self.labels[stack.back()]
            if top.origin.left != NONE and self.labels[top.origin.left].row == NONE:
                stack.push_back(top.origin.left)
            elif top.origin.right != NONE and self.labels[top.origin.right].row == NONE:
                stack.push_back(top.origin.right)
            else:
                top.row = self.network.add_state(top.step, &self.words[top.profile], top.width)
                self.commit_edge(top.origin, top.row)
                stack.pop_back()
        return self.labels[label].row

    cdef int commit_edge(self, Edge edge, int out_row) except -1 nogil:
        if edge.left != NONE:
            edge.left = self.commit_label(edge.left)
        if edge.right != NONE:
            edge.right = self.commit_label(edge.right)
        edge.out = out_row
        return self.network.add_edge(edge)

    cdef double _get_link_dual(self, int gene) noexcept nogil:
        cdef int link = self.encoding.gene_links[gene]
        return self.duals[self.encoding.transcript_count + link] if link != NONE else 0

    cdef int _bound_link_duals(self) except -1 nogil:
        cdef int gene, child
        cdef double best, second, dual, ancestor_bound
        self.max_link_duals.assign(self.encoding.gene_count, 0)
        for gene in range(self.encoding.gene_count - 1, -1, -1):
            best = second = 0
            for child in self.encoding.children[gene]:
                second = max(second, min(best, self._get_link_dual(child)))
                best = max(best, self._get_link_dual(child))
            # A link at a higher ancestor is reachable at the cost of the deaths on the path.
            ancestor_bound = self.max_link_duals[gene] - self.death * (<int>self.encoding.children[gene].size() - 1)
            for child in self.encoding.children[gene]:
                dual = self._get_link_dual(child)
                self.max_link_duals[child] = max(ancestor_bound, dual + (second if dual == best else best))
        return 0

    cdef int _add_leaf_labels(self) except -1 nogil:
        cdef int gene = self.gene, transcript, changes
        cdef vector[ValueIndex] order
        cdef ValueIndex entry
        cdef Label label
        cdef size_t start = self.words.size()
        cdef int first = self.encoding.first_transcript[gene]
        cdef int transcript_count = self.encoding.first_transcript[gene + 1] - first
        cdef vector[int] leaf_changes
        self.words.resize(start + transcript_count * self.shape.size)
        for transcript in range(transcript_count):
            changes = lift_profile(self.shape, &self.encoding.allowed[gene, 0], &self.encoding.charged[gene, 0],
                                   &self.encoding.observed[first + transcript, 0],
                                   &self.words[start + transcript * self.shape.size])
            leaf_changes.push_back(changes)
            order.push_back(ValueIndex(self.change * changes - self.duals[first + transcript], transcript))
        sort(order.begin(), order.end())
        self.label_ranges[gene].first = self.labels.size()
        label.step, label.width = NONE, self.shape.size
        for entry in order:
            if entry.first <= self.death + self.max_link_duals[gene] + self.margin:
                label.value, label.row = entry.first, first + entry.second
                label.leaf_changes = leaf_changes[entry.second]
                label.profile = start + entry.second * self.shape.size
                self.labels.push_back(label)
        self.label_ranges[gene].end = self.labels.size()
        return 0

    cdef int _generate_candidates(self, LabelRange left, int position) except -1 nogil:
        """Generate the joins of the preceding children's labels (`left`) with those of the child at `position`."""
        cdef vector[int]* children = &self.encoding.children[self.gene]
        cdef int later_count = children.size() - position - 1, left_levels = min(position, later_count + 2)
        cdef int child, left_label, right_label, changes
        self.step = children[0][position]
        self.is_last_step = later_count == 0
        self.levels = min(position + 1, later_count + 1)
        self.width = self.levels * self.shape.size + (not self.is_last_step)
        self.scratch.resize(self.width)
        self.empty_profile.resize(self.shape.size)
        self.candidates.clear()
        reset_table(&self.profiles, self.width)
        self.start_step()

        # Above `max_value`, replacing the subtree with deaths improves any tree that contains it.
        self.max_value = self.death * (1 - later_count) + self.max_link_duals[self.gene]
        for child in range(position + 1, position + 1 + later_count):
            self.max_value = max(self.max_value, self.death * (position + 1) + self._get_link_dual(children[0][child]))
        self.max_value += self.margin

        cdef LabelRange right = self.label_ranges[self.step]
        cdef const uint64_t* allowed = &self.encoding.allowed[self.gene, 0]
        cdef uint64_t* joined = self.scratch.data()
        cdef uint64_t* left_profile
        cdef uint64_t* right_profile
        cdef int right_link = self.encoding.transcript_count + self.encoding.gene_links[self.step], left_link = NONE
        cdef double right_dual = self._get_link_dual(self.step), left_dual = 0, value, left_value
        cdef bint needs_join
        cdef int index, right_count = right.end - right.first
        cdef vector[ValueIndex] partners
        cdef bint is_sparse = (
            0 < self.max_partners < right_count and <size_t>(left.end - left.first) * right_count > MAX_DENSE_PAIRS)
        if position == 1 and not self.is_last_step:
            left_link = self.encoding.transcript_count + self.encoding.gene_links[children[0][0]]
            left_dual = self._get_link_dual(children[0][0])

        for left_label in range(left.first, left.end):
            left_profile = &self.words[self.labels[left_label].profile]
            left_value = self.labels[left_label].value - left_dual
            if is_sparse:
                self._select_partners(left_label, right, partners)
            for index in range(self.max_partners if is_sparse else right_count):
                right_label = right.first + (
                    (left_label + partners[index].second) % right_count if is_sparse else index)
                value = left_value + self.labels[right_label].value - right_dual
                if value > self.max_value:
                    break
                right_profile = &self.words[self.labels[right_label].profile]
                changes = count_conflicts(self.shape, allowed, left_profile, right_profile)
                value += self.change * changes
                if value <= self.max_value:
                    join_profiles(self.shape, allowed, left_profile, left_levels, right_profile, joined, self.levels)
                    changes += self.labels[left_label].leaf_changes + self.labels[right_label].leaf_changes
                    self._add_candidate(Edge(left_label, right_label, NONE, left_link, right_link, 0, changes), value,
                                        False)
            needs_join = position == 1 or left_profile[self.labels[left_label].width - 1]
            if not (needs_join and self.is_last_step):
                join_profiles(self.shape, allowed, left_profile, left_levels, self.empty_profile.data(), joined,
                              self.levels)
                self._add_candidate(
                    Edge(left_label, NONE, NONE, left_link, NONE, 1, self.labels[left_label].leaf_changes),
                    left_value + self.death, needs_join)
            if (left_label % 256 == 255 or right_count > 256) and should_stop(&self.token) or (
                self.candidates.size() * sizeof(Candidate) + (self.profiles.keys.size() + self.words.size()) * 8
                > MAX_STEP_BYTES
            ):
                self.finished = False
                return 0

        if not self.is_last_step:  # subtrees that start at this child, and must be joined with a later one
            for right_label in range(right.first, right.end):
                join_profiles(self.shape, allowed, self.empty_profile.data(), 1,
                              &self.words[self.labels[right_label].profile], joined, self.levels)
                self._add_candidate(
                    Edge(NONE, right_label, NONE, NONE, right_link, position, self.labels[right_label].leaf_changes),
                    self.labels[right_label].value + position * self.death - right_dual, True)
        elif self.gene != self.encoding.gene_count - 1:  # subtrees that span a single child
            for child in children[0]:
                for left_label in range(self.label_ranges[child].first, self.label_ranges[child].end):
                    memcpy(joined, &self.words[self.labels[left_label].profile], 8 * self.shape.size)
                    self._add_candidate(
                        Edge(left_label, NONE, NONE, NONE, NONE, position, self.labels[left_label].leaf_changes),
                        self.labels[left_label].value + position * self.death, True)
        return 0

    cdef int _select_partners(self, int label, LabelRange right, vector[ValueIndex]& partners) except -1 nogil:
        """Partition `partners`, as (value, offset), so that the `max_partners` lowest-value joins of `label` are first.

        Offsets into `right` are cyclic and start at `label`, so that different labels break ties differently.
        """
        cdef int offset, changes, right_count = right.end - right.first
        cdef const uint64_t* profile = &self.words[self.labels[label].profile]
        cdef const uint64_t* allowed = &self.encoding.allowed[self.gene, 0]
        cdef Label* partner
        partners.resize(right_count)
        for offset in range(right_count):
            partner = &self.labels[right.first + (label + offset) % right_count]
            changes = count_conflicts(self.shape, allowed, profile, &self.words[partner.profile])
            partners[offset] = ValueIndex(partner.value + self.change * changes, offset)
        nth_element(partners.begin(), partners.begin() + self.max_partners, partners.end())
        return 0

    cdef int _add_candidate(self, Edge edge, double value, bint needs_join) except -1 nogil:
        """Add a candidate with the profile in `scratch`. If `needs_join`, it spans one child and cannot end a tree."""
        cdef uint64_t* profile = self.scratch.data()
        cdef int changes
        if not self.is_last_step:
            profile[self.width - 1] = needs_join
        else:
            if not needs_join and value + self.birth <= self.margin:
                self.candidates.push_back(Candidate(edge, value + self.birth))
            if self.gene == self.encoding.gene_count - 1:
                return 0
            changes = lift_profile(self.shape, &self.encoding.allowed[self.gene, 0],
                                   &self.encoding.charged[self.gene, 0], profile,
                                   profile)
            edge.changes += changes
            value += self.change * changes
        if value <= self.max_value:
            edge.out = intern_key(&self.profiles, profile)
            self.candidates.push_back(Candidate(edge, value))
        return 0
