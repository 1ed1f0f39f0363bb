"""Column enumeration: fill an empty network with every tree whose reduced cost is at most a margin."""

from libc.math cimport INFINITY
from libcpp.algorithm cimport reverse
from libcpp.vector cimport vector

from splicewood.pyx.cancellation cimport should_stop
from splicewood.pyx.network cimport NONE
from splicewood.pyx.profile_dp cimport Candidate, ProfileDP, ValueIndex, compute_dominance_gap

cdef size_t MAX_CANDIDATES = 4_000_000


cdef class Enumeration(ProfileDP):
    """Requires feasible duals (no tree has a negative reduced cost). Each tree has one path, at its exact cost."""

    cdef vector[Candidate] retained  # from all steps; `out` is a label index

    def run(self, double margin):
        """Enumerate the trees of reduced cost at most `margin`. The network is valid only if `finished`."""
        self.margin = margin
        with nogil:
            self.run_pass()
            if self.finished:
                self._commit_within_margin()

    cdef int select_labels(self) except -1 nogil:
        cdef vector[ValueIndex] pareto_front
        cdef vector[int] profile_labels = vector[int](self.profiles.size, NONE)
        cdef vector[double] value_limits = vector[double](self.profiles.size, -INFINITY)
        cdef ValueIndex entry, other
        cdef Candidate candidate
        cdef double dominance_value  # the value above which another subtree dominates this one
        cdef size_t visited_count = 0
        self.rank_profiles(0)
        for entry in self.ranking:
            visited_count += 1
            if visited_count % 256 == 0 and should_stop(&self.token):
                return 0
            dominance_value = INFINITY
            for other in pareto_front:
                dominance_value = min(dominance_value, other.first
                                      + compute_dominance_gap(self, other.second, entry.second))
                if entry.first > dominance_value + self.margin:
                    break
            else:
                if entry.first < dominance_value:
                    pareto_front.push_back(entry)
                value_limits[entry.second] = min(dominance_value, entry.first) + self.margin
                profile_labels[entry.second] = self.labels.size()
                self.add_label(entry.second, entry.first, NONE, self.candidates[self.best_candidate[entry.second]].edge)
        for candidate in self.candidates:
            if candidate.edge.out == NONE:
                self.retained.push_back(candidate)
            elif candidate.value <= value_limits[candidate.edge.out]:
                candidate.edge.out = profile_labels[candidate.edge.out]
                self.retained.push_back(candidate)
            if self.retained.size() > MAX_CANDIDATES:
                self.finished = False
                break
        return 0

    cdef int _commit_within_margin(self) except -1 nogil:
        """Commit, from the root down, each candidate whose best complete tree is within `margin`."""
        cdef vector[double] best_tree_values = vector[double](self.labels.size(), INFINITY)  # (labels,)
        cdef Candidate candidate
        cdef double value
        reverse(self.retained.begin(), self.retained.end())
        for candidate in self.retained:
            value = candidate.value
            if candidate.edge.out != NONE:
                value += best_tree_values[candidate.edge.out] - self.labels[candidate.edge.out].value
            if value <= self.margin:
                if candidate.edge.left != NONE:
                    best_tree_values[candidate.edge.left] = min(best_tree_values[candidate.edge.left], value)
                if candidate.edge.right != NONE:
                    best_tree_values[candidate.edge.right] = min(best_tree_values[candidate.edge.right], value)
                self.commit_edge(candidate.edge, self.commit_label(candidate.edge.out) if candidate.edge.out != NONE
                                 else NONE)
        return 0
