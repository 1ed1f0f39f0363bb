"""The pricing problem of column generation: add edges of negative reduced cost to the network.

An existing state is valued by its dual rather than by its best subtree. Each violated dual constraint is then detected
at its own step, so one pass generates columns throughout the gene tree instead of one whole tree.
"""

from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

from splicewood.pyx.cancellation cimport should_stop
from splicewood.pyx.hash_table cimport get_key, intern_key
from splicewood.pyx.network cimport NONE, Edge
from splicewood.pyx.profile_dp cimport Candidate, ProfileDP, ValueIndex, compute_dominance_gap
from splicewood.pyx.sankoff cimport count_excess_changes

cdef double TOLERANCE = 1e-6  # above the dual feasibility tolerance of HiGHS, so existing columns never price out


cdef class Pricing(ProfileDP):
    cdef readonly bint is_exact  # the beam width discarded no profile
    # if is_exact and finished, every reduced cost of a tree is >= -violation_bound
    cdef readonly double violation_bound

    cdef size_t beam_width
    cdef int state_count  # the step's first profiles are those of the network's existing states
    cdef double violation  # the maximum in the current step
    cdef vector[char] has_new_edge  # (labels,) whether this pass has added an edge from the label

    def run(self, size_t beam_width):
        """Run one pricing pass, retaining at most `beam_width` new profiles per step."""
        self.beam_width, self.is_exact = beam_width, True
        with nogil:
            self.run_pass()

    cdef int start_step(self) except -1 nogil:
        cdef int index
        self.state_count = self.network.step_rows[self.step].size()
        for index in range(self.state_count):
            intern_key(&self.profiles, get_key(&self.network.profiles[self.step], index))
        return 0

    cdef int select_labels(self) except -1 nogil:
        cdef vector[ValueIndex] pareto_front
        cdef ValueIndex entry
        cdef Edge origin
        cdef int state
        self.violation = 0
        self._add_violated_edges()
        for state in range(self.state_count):
            pareto_front.push_back(ValueIndex(-self.duals[self._get_row(state)], state))
        self._extend_front(pareto_front)
        self._add_substitution_edges(pareto_front)
        self.violation_bound += self.violation
        sort(pareto_front.begin(), pareto_front.end())
        for entry in pareto_front:
            if entry.first > self.max_value:
                break
            if entry.second >= self.state_count:
                origin = self.candidates[self.best_candidate[entry.second]].edge
            self.add_label(entry.second, entry.first, self._get_row(entry.second), origin)
        return 0

    cdef int _add_violated_edges(self) except -1 nogil:
        """Add the violated edges. To limit the LP's size, those that need new states are added once per endpoint."""
        cdef vector[ValueIndex] violated
        cdef vector[char] out_has_new_edge = vector[char](self.state_count + 1, False)
        cdef Candidate* candidate
        cdef ValueIndex entry
        cdef Edge edge
        cdef double reduced_cost
        cdef int index
        for index in range(<int>self.candidates.size()):
            candidate = &self.candidates[index]
            if candidate.edge.out < self.state_count:
                reduced_cost = candidate.value + (self.duals[self._get_row(candidate.edge.out)]
                                                  if candidate.edge.out != NONE else 0)
                self.violation = max(self.violation, -reduced_cost)
                if reduced_cost < -TOLERANCE:
                    violated.push_back(ValueIndex(reduced_cost, index))
        sort(violated.begin(), violated.end())
        self.has_new_edge.resize(self.labels.size(), False)
        for entry in violated:
            edge = self.candidates[entry.second].edge
            if (
                not (self._is_new(edge.left) or self._is_new(edge.right))
                or not out_has_new_edge[edge.out + 1]
                or self._needs_edge(edge.left)
                or self._needs_edge(edge.right)
            ):
                out_has_new_edge[edge.out + 1] = True
                if edge.left != NONE:
                    self.has_new_edge[edge.left] = True
                if edge.right != NONE:
                    self.has_new_edge[edge.right] = True
                self.commit_edge(edge, self._get_row(edge.out))
        return 0

    cdef int _extend_front(self, vector[ValueIndex]& pareto_front) except -1 nogil:
        """Append the non-dominated new profiles to `pareto_front`."""
        cdef ValueIndex entry, other
        cdef double value_gap
        cdef size_t visited_count = 0
        self.rank_profiles(self.state_count)
        for entry in self.ranking:
            visited_count += 1
            if visited_count % 256 == 0 and should_stop(&self.token):
                self.is_exact = False
                break
            for other in pareto_front:
                value_gap = entry.first - other.first
                if value_gap >= 0 and compute_dominance_gap(self, other.second, entry.second) <= value_gap:
                    break
            else:
                if pareto_front.size() - self.state_count == self.beam_width:
                    self.is_exact = False
                    break
                pareto_front.push_back(entry)
        return 0

    cdef int _add_substitution_edges(self, vector[ValueIndex]& pareto_front) except -1 nogil:
        """Add an edge from each new profile that dominates a state to that state, at the cost of the dominance gap.

        The profile's value is raised to its value with that edge, so the violation does not recur at later steps.
        """
        cdef vector[ValueIndex] dominators = vector[ValueIndex](self.state_count, ValueIndex(-TOLERANCE, NONE))
        cdef double reduced_cost, min_reduced_cost
        cdef int index, state, profile
        cdef Edge edge
        for index in range(self.state_count, <int>pareto_front.size()):
            if index % 256 == 255 and should_stop(&self.token):
                return 0
            profile, min_reduced_cost = pareto_front[index].second, 0
            for state in range(self.state_count):
                reduced_cost = pareto_front[index].first - pareto_front[state].first
                if reduced_cost < 0:
                    reduced_cost += compute_dominance_gap(self, profile, state)
                    if reduced_cost < -TOLERANCE:
                        min_reduced_cost = min(min_reduced_cost, reduced_cost)
                    if reduced_cost < dominators[state].first:
                        dominators[state] = ValueIndex(reduced_cost, profile)
            pareto_front[index].first -= min_reduced_cost
            self.violation = max(self.violation, -min_reduced_cost)
        for state in range(self.state_count):
            profile = dominators[state].second
            if profile != NONE:
                edge = self.candidates[self.best_candidate[profile]].edge
                edge.changes += count_excess_changes(
                    self.shape, self.levels, get_key(&self.profiles, profile), get_key(&self.profiles, state))
                self.commit_edge(edge, self._get_row(state))
        return 0

    cdef int _get_row(self, int profile) noexcept nogil:
        return self.network.step_rows[self.step][profile] if 0 <= profile < self.state_count else NONE

    cdef bint _is_new(self, int label) noexcept nogil:
        return label != NONE and not 0 <= self.labels[label].row < self.duals.shape[0]

    cdef bint _needs_edge(self, int label) noexcept nogil:
        return label != NONE and not self._is_new(label) and not self.has_new_edge[label]
