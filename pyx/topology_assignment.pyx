"""The leaf assignment of Christinat & Moret (2012): a DP over the states of each gene, along a guide tree.

A *state* lists a gene's transcripts, each with pointers into the lists of its children. The published DP retains only
the best pair of child states for each state, and so can miss the optimum. `discarded_bound` is a lower bound on the
assignments that it discards.
"""

import numpy as np

from libc.stdint cimport INT64_MAX, int64_t, uint64_t
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

from splicewood.pyx.cancellation cimport make_cancel_token, should_stop
from splicewood.pyx.encoding cimport Encoding
from splicewood.pyx.hash_table cimport get_key, intern_key, pack_pair, reset_table
from splicewood.pyx.network cimport NONE
from splicewood.pyx.sankoff cimport count_conflicts, join_profiles, lift_profile
from splicewood.pyx.topology_guide cimport Group, Stage, build_guide, plan_stages
from splicewood.pyx.topology_matching cimport Matching, Option, Row, reduce_options, set_skip_costs, sort_options

cdef enum:
    MAX_BYTES = 200_000_000  # of states; vector capacity can double this
    # above this the tables are freed between runs, so that stages do not retain peak capacity
    MAX_RETAINED_BYTES = 1_000_000
    POLL_INTERVAL = 20_000


cdef class Assignment:
    def __init__(self, Encoding encoding, job):
        self.encoding, self.job, self.token = encoding, job, make_cancel_token(job)
        plan_stages(&self.guide, encoding)
        self.tables.resize(self.guide.stages.size())
        self.levels, self.has_no_exons = 1, not np.any(encoding.allowed)
        for gene in range(encoding.gene_count):
            self.levels = max(self.levels, <int>(encoding.children[gene].size() + 1) // 2)
        self.scratch.resize(1 + 2 * self.levels * encoding.shape.size)

    def solve(self, const int[::1] topology, bint exhaustive=False, int max_ties=1):
        """Return (forests, transcripts): up to `max_ties` of the best assignments found for `topology`."""
        if (
            topology.shape[0] != self.encoding.transcript_count
            or not 0 <= min(topology) <= max(topology) < topology.shape[0]
        ):
            raise ValueError("topology must have a tree index in [0, transcript_count) for every transcript")
        cdef vector[int] forests
        with nogil:
            self.run(&topology[0], SearchLimits(UNBOUNDED, NULL, exhaustive, max_ties, INT64_MAX))
            self.trace_forests(&forests, max_ties)
        return np.array(forests, np.int32).reshape(-1, self.encoding.transcript_count)

    cdef int run(self, const int* topology, SearchLimits limits) except -1 nogil:
        """Run the DP. If `limits.max_changes` is UNBOUNDED, an assignment is found even after truncation."""
        cdef int stage_index, state
        cdef int pending_changes = 0  # the minimum changes of the stages that are filled but not yet consumed
        if self.stored_bytes > MAX_RETAINED_BYTES:
            self.tables.clear()
            self.tables.resize(self.guide.stages.size())
        self.limits, self.changes, self.discarded_bound, self.stored_bytes = limits, UNBOUNDED, UNBOUNDED, 0
        build_guide(&self.guide, topology)
        reset_table(&self.profiles, 1 + self.levels * self.encoding.shape.size)
        for stage_index in range(<int>self.tables.size()):
            self.stage, self.table = &self.guide.stages[stage_index], &self.tables[stage_index]
            self.table.states.clear()
            self.table.order.clear()
            self.table.derivations.clear()
            self.table.slots.clear()
            if self.stage.left == NONE:
                self._fill_leaf()
            else:
                pending_changes -= self.tables[self.stage.left].order[0] >> 32
                pending_changes -= self.tables[self.stage.right].order[0] >> 32
                self.outside_bound = pending_changes + (limits.suffix_bounds[self.stage.end] if limits.suffix_bounds
                                                        else 0)
                self._fill_ancestor()
            if self.table.states.empty():
                break
            for state in range(<int>self.table.states.size()):
                self.table.order.push_back(pack_pair(self.table.states[state].changes, state))
            sort(self.table.order.begin(), self.table.order.end())
            pending_changes += self.table.order[0] >> 32
        else:
            self.changes = pending_changes
        return 0

    cdef int _fill_leaf(self) except -1 nogil:
        cdef int transcript, profile = 0
        self.table.states.push_back(State(0, 0, 1))
        self.table.derivations.push_back(Derivation(NONE, NONE, NONE))
        for transcript in range(self.stage.begin, self.stage.end):
            if not self.stage.is_closed:
                profile = self._intern_profile(&self.encoding.observed[transcript, 0])
            self.table.slots.push_back(Slot(profile, NONE, NONE))
        return 0

    cdef int _fill_ancestor(self) except -1 nogil:
        cdef Table* left_table = &self.tables[self.stage.left]
        cdef Table* right_table = &self.tables[self.stage.right]
        cdef int slot_count = self.stage.trees.size(), changes
        cdef uint64_t left, right
        self.limit, self.work_units, self.next_poll, self.is_truncated = (
            self.limits.max_changes - self.outside_bound, 0, 0, False
        )
        self.selected.resize(slot_count)
        self.key.assign(max(1, slot_count), 0)
        reset_table(&self.table.keys, self.key.size())
        for left in left_table.order:
            for right in right_table.order:
                changes = (left >> 32) + (right >> 32)
                if changes > self.limit:
                    break
                self.derivation = Derivation(<int>left, <int>right, NONE)
                changes -= self._list_options()
                changes += reduce_options(&self.matching, &self.guide.stages[self.stage.right])
                if changes <= self.limit:
                    sort_options(&self.matching)
                    self._enumerate_matchings(0, 0, changes)
                if self._should_truncate():
                    self.discarded_bound = min(self.discarded_bound, <int>((left >> 32) + (right_table.order[0] >> 32))
                                               + self.outside_bound)
                    return 0
        return 0

    cdef bint _should_truncate(self) noexcept nogil:
        if self.work_units >= self.next_poll and (self.limits.max_changes < UNBOUNDED or not self.table.states.empty()):
            self.is_truncated |= (self.work_units >= self.limits.max_work or should_stop(&self.token)
                                  or self.stored_bytes + 8 * <int64_t>self.profiles.keys.size() > MAX_BYTES)
            self.next_poll = min(self.work_units + POLL_INTERVAL, self.limits.max_work)
        return self.is_truncated

    cdef const uint64_t* _get_profile(self, int stage, int state, int slot) noexcept nogil:
        cdef Table* table = &self.tables[stage]
        cdef size_t first = table.states[state].derivation * self.guide.stages[stage].trees.size()
        return get_key(&self.profiles, table.slots[first + slot].profile)

    cdef int _list_options(self) except -1 nogil:
        """Build `matching` for the states in `derivation`. Return the total skip cost included in its options."""
        cdef Matching* matching = &self.matching
        cdef Stage* left_stage = &self.guide.stages[self.stage.left]
        cdef Stage* right_stage = &self.guide.stages[self.stage.right]
        cdef int group_count = self.stage.groups.size(), skip_cost = 0, group = 0, first_group, source, left, right
        cdef int begin
        cdef int _
        cdef const uint64_t* allowed = &self.encoding.allowed[self.stage.gene, 0]
        cdef const uint64_t* left_profile
        cdef const uint64_t* right_profile
        cdef Group child_group, right_group
        matching.rows.clear()
        matching.options.clear()
        matching.capacities.clear()
        matching.is_used.assign(right_stage.trees.size(), False)
        for child_group in self.stage.groups:
            matching.capacities.push_back(child_group.size)
        for child_group in left_stage.groups:
            matching.capacities.push_back(child_group.size - child_group.inherited_count
                                          if child_group.inherited_count else 0)

        for source in range(<int>left_stage.groups.size()):
            child_group = left_stage.groups[source]
            if not child_group.inherited_count:
                continue
            while self.stage.groups[group].left != source:
                group += 1
            first_group = group
            for left in range(child_group.start, child_group.start + child_group.size):
                left_profile, begin, group = self._get_profile(self.stage.left, self.derivation.left,
                                                               left), matching.options.size(), first_group
                while group < group_count and self.stage.groups[group].left == source:
                    if self.stage.groups[group].right == NONE:
                        matching.options.push_back(Option(left_profile[0], group, NONE))
                    else:
                        right_group = right_stage.groups[self.stage.groups[group].right]
                        for right in range(right_group.start, right_group.start + right_group.size):
                            right_profile = self._get_profile(self.stage.right, self.derivation.right, right)
                            matching.options.push_back(Option(
                                left_profile[0] + right_profile[0]
                                + count_conflicts(self.encoding.shape, allowed, left_profile + 1, right_profile + 1),
                                group, right))
                    group += 1
                matching.options.resize(matching.options.size() + (child_group.inherited_count < child_group.size))
                matching.rows.push_back(Row(left, begin, matching.options.size()))
            if child_group.inherited_count < child_group.size:
                skip_cost += set_skip_costs(matching, matching.rows.size() - child_group.size,
                                            child_group.inherited_count, group_count + source)

        for group in range(group_count):
            if self.stage.groups[group].left == NONE:
                right_group = right_stage.groups[self.stage.groups[group].right]
                for _ in range(self.stage.groups[group].size):
                    matching.rows.push_back(
                        Row(NONE, matching.options.size(), matching.options.size() + right_group.size))
                    for right in range(right_group.start, right_group.start + right_group.size):
                        right_profile = self._get_profile(self.stage.right, self.derivation.right, right)
                        matching.options.push_back(Option(right_profile[0], group, right))
        self.work_units += 1 + matching.options.size()
        return skip_cost

    cdef int _enumerate_matchings(self, int row_index, int first, int changes) except -1 nogil:
        """Enumerate the matchings of the rows from `row_index` on, starting at option `first`. Recurses once per row.
        """
        cdef Matching* matching = &self.matching
        if row_index == <int>matching.rows.size():
            return self._add_derivation(changes)
        cdef Row row = matching.rows[row_index]
        cdef Option option
        cdef int offset, unused_count = 0
        self.work_units += row.end - row.begin
        if row.left == NONE:
            for offset in range(row.begin + first, row.end):
                unused_count += not matching.is_used[matching.options[offset].right]
        for offset in range(row.begin + first, row.end):
            option = matching.options[offset]
            if (
                changes + option.changes > self.limit
                or (row.left == NONE and unused_count < matching.capacities[option.group])
            ):
                break
            if not matching.capacities[option.group] or (option.right != NONE and matching.is_used[option.right]):
                continue
            unused_count -= 1
            matching.capacities[option.group] -= 1
            if option.group < <int>self.stage.groups.size():
                self.selected[self.stage.groups[option.group].start + matching.capacities[option.group]] = Slot(
                    0, row.left, option.right)
            if option.right != NONE:
                matching.is_used[option.right] = True
            # Symmetry breaking: the rows of a group without left pointers select options in ascending order.
            first = offset - row.begin + 1 if row.left == NONE and matching.capacities[option.group] else 0
            self._enumerate_matchings(row_index + 1, first, changes + option.changes)
            if option.right != NONE:
                matching.is_used[option.right] = False
            matching.capacities[option.group] += 1
            if self._should_truncate():
                break
        return 0

    cdef int _add_derivation(self, int changes) except -1 nogil:
        """Record `selected` as a derivation of its state, unless the state has one with fewer changes."""
        cdef Table* table = self.table
        cdef bint is_single_state = self.stage.is_closed or self.has_no_exons
        cdef bint is_lossless = is_single_state or self.limits.exhaustive
        cdef int slot_count = self.selected.size(), slot, state_index
        cdef Group group
        self.work_units += slot_count * (4 + self.profiles.width // 4)
        self.canonical = self.selected
        for group in self.stage.groups:
            if group.left == NONE and not is_lossless:  # canonicalise the order, which depends on the costs
                sort(self.canonical.begin() + group.start, self.canonical.begin() + group.start + group.size,
                     _compare_profiles)
            if group.inherited_count:
                for slot in range(group.start, group.start + group.size):
                    self.canonical[slot].profile = self._compute_profile(self.canonical[slot])
                if is_lossless:
                    sort(self.canonical.begin() + group.start, self.canonical.begin() + group.start + group.size,
                         _compare_profiles)
        for slot in range(slot_count):
            self.key[slot] = (self.canonical[slot].profile if is_lossless
                              else pack_pair(self.canonical[slot].left, self.canonical[slot].right))
        state_index = intern_key(&table.keys, self.key.data())
        if state_index == <int>table.states.size():
            table.states.push_back(State(UNBOUNDED, NONE, 0))
            self.stored_bytes += sizeof(State) + 8 * (slot_count + 4)
        cdef State* state = &table.states[state_index]
        if not is_lossless:
            self.discarded_bound = min(self.discarded_bound, max(changes, state.changes) + self.outside_bound)
        if changes < state.changes:
            state[0] = State(changes, NONE, 0)
        if changes == state.changes and state.derivation_count < (self.limits.max_ties if is_lossless else 1):
            table.derivations.push_back(Derivation(self.derivation.left, self.derivation.right, state.derivation))
            table.slots.insert(table.slots.end(), self.canonical.begin(), self.canonical.end())
            state.derivation, state.derivation_count = table.derivations.size() - 1, state.derivation_count + 1
            self.stored_bytes += sizeof(Derivation) + slot_count * sizeof(Slot)
        if is_single_state:
            self.limit = state.changes - (state.derivation_count == self.limits.max_ties)
        return 0

    cdef int _compute_profile(self, Slot slot) except -1 nogil:
        cdef int width = self.profiles.width
        cdef uint64_t* profile = self.scratch.data() + width
        memset(profile, 0, 8 * (width - 1))
        if slot.left != NONE:
            memcpy(profile, self._get_profile(self.stage.left, self.derivation.left, slot.left) + 1, 8 * (width - 1))
        if slot.right != NONE:
            join_profiles(self.encoding.shape, &self.encoding.allowed[self.stage.gene, 0], profile, self.levels,
                          self._get_profile(self.stage.right, self.derivation.right, slot.right) + 1, profile,
                          self.levels)
        return self._intern_profile(profile)

    cdef int _intern_profile(self, const uint64_t* profile) except -1 nogil:
        cdef uint64_t* key = self.scratch.data()
        cdef int gene = self.stage.gene
        memset(key, 0, 8 * self.profiles.width)
        if self.stage.is_complete:
            key[0] = lift_profile(self.encoding.shape, &self.encoding.allowed[gene, 0],
                                  &self.encoding.charged[gene, 0], profile, key + 1)
        else:
            memcpy(key + 1, profile, 8 * (self.profiles.width - 1))
        return intern_key(&self.profiles, key)

    cdef int trace_forests(self, vector[int]* forests, int max_forests) except -1 nogil:
        """Append up to `max_forests` optimal assignments to `forests`. The last run must have found one."""
        cdef int stage_count = self.tables.size(), advanced_stage = stage_count, stage_index, slot, tree_count, tree, _
        cdef vector[int] states = vector[int](stage_count, 0), derivations = states
        cdef vector[vector[int]] slot_trees = vector[vector[int]](stage_count)
        cdef Stage* stage
        cdef Slot pointers
        cdef Derivation derivation
        for _ in range(max_forests):
            tree_count = 0
            forests.resize(forests.size() + self.encoding.transcript_count)
            for stage_index in range(stage_count):
                slot_trees[stage_index].assign(self.guide.stages[stage_index].trees.size(), NONE)
            for stage_index in range(stage_count - 1, -1, -1):
                stage = &self.guide.stages[stage_index]
                if stage_index < advanced_stage:
                    derivations[stage_index] = self.tables[stage_index].states[states[stage_index]].derivation
                derivation = self.tables[stage_index].derivations[derivations[stage_index]]
                if stage.left != NONE:
                    states[stage.left], states[stage.right] = derivation.left, derivation.right
                for slot in range(<int>stage.trees.size()):
                    tree = slot_trees[stage_index][slot]
                    if tree == NONE:
                        tree, tree_count = tree_count, tree_count + 1
                    pointers = self.tables[stage_index].slots[derivations[stage_index] * stage.trees.size() + slot]
                    if pointers.left != NONE:
                        slot_trees[stage.left][pointers.left] = tree
                    if pointers.right != NONE:
                        slot_trees[stage.right][pointers.right] = tree
                    if stage.left == NONE:
                        forests[0][forests.size() - self.encoding.transcript_count + stage.begin + slot] = tree
            # mixed-radix increment: advance the lowest stage that has another derivation
            for advanced_stage in range(stage_count):
                derivations[advanced_stage] = (
                    self.tables[advanced_stage].derivations[derivations[advanced_stage]].previous
                )
                if derivations[advanced_stage] != NONE:
                    break
            else:
                break
        return 0


cdef bint _compare_profiles(const Slot& first, const Slot& other) noexcept nogil:
    if first.profile != other.profile:
        return first.profile < other.profile
    return first.left < other.left if first.left != other.left else first.right < other.right
