"""Observation masses: the intensity of all characters that are detected in at least `min_tips` tips.

An entry holds, for j from 1 to `min_tips` and each live state of the parent, the probability of detection in j or more
tips; then the mass of the characters born on the branch or in its clade.
"""

from libc.math cimport log

from splicewood.pyx.dollo_branches cimport Branches
from splicewood.pyx.dollo_numbers cimport (
    MAX_STATES, ManyStates, OneState, TwoStates, make_extended, state_tag, to_double
)
from splicewood.pyx.dollo_plan cimport Plan, Step


cdef class Masses:
    """The masses of the rows of `plan`, with a workspace. Not thread-safe.

    `detection` is (symbols, K): the probability that a tip with this symbol detects a character in this live state. A
    tip counts `tip_weights[symbol]` times towards `min_tips`. With `absence_detection`, each symbol's probability of
    detecting absence, characters that are absent in no tip are excluded.
    """

    def __init__(
        self,
        Plan plan,
        const double[:, ::1] detection,
        int min_tips,
        int categories=1,
        const int[::1] tip_weights=None,
        const double[::1] absence_detection=None,
    ):
        cdef int k = detection.shape[1], state, tips, category
        cdef size_t symbol, entry
        if (
            plan.symbols != detection.shape[0]
            or min(min_tips, categories) < 1
            or (tip_weights is not None and tip_weights.shape[0] != plan.symbols)
            or (absence_detection is not None and absence_detection.shape[0] != plan.symbols)
        ):
            raise ValueError("the array shapes must match plan, and min_tips and categories must be positive")
        self.plan, self.states, self.categories, self.min_tips = plan, k, categories, min_tips
        self.adjoints.resize(plan.pairs.size() * (k * <size_t>min_tips + 1))
        self.invariant_adjoints.resize(0 if absence_detection is None else plan.pairs.size() * (k + 2))
        self.values.resize(categories * self.adjoints.size())
        self.invariant.resize(categories * self.invariant_adjoints.size())
        self.row_adjoints.resize(plan.roots.size())
        for category in range(categories):
            for symbol in range(<size_t>plan.symbols):
                entry = category * plan.pairs.size() + symbol
                for tips in range(1 if tip_weights is None else min(min_tips, tip_weights[symbol])):
                    for state in range(k):
                        self.values[entry * (k * min_tips + 1) + tips * k + state] = detection[symbol, state]
                if absence_detection is not None:
                    for state in range(k + 1):
                        self.invariant[entry * (k + 2) + state] = absence_detection[symbol]

    def subtract_logs(self, Branches branches, double[::1] totals, double[::1] births, double[:, ::1] gradients=None):
        """At each point, subtract the sum of count * log mass from `totals`, and its gradient from `gradients`.

        The sum of count / mass, which estimates the birth rate, is added to `births`.
        """
        cdef Py_ssize_t point, point_count = branches.all_deaths.shape[0]
        cdef bint with_adjoints = gradients is not None
        if (self.plan.nodes, self.states, self.categories, totals.shape[0], births.shape[0]) != (
            branches.nodes, branches.states, branches.categories, point_count, point_count
        ) or (
            with_adjoints
            and (gradients.shape[0], gradients.shape[1]) != (point_count, self.categories * branches.nodes)
        ):
            raise ValueError("the array shapes must match plan and branches")
        with nogil:
            for point in range(point_count):
                branches.compute_tables(point)
                if with_adjoints:
                    branches.clear_adjoints()
                totals[point] += self.evaluate(branches, with_adjoints)
                births[point] += self.birth_rate
                if with_adjoints:
                    branches.add_length_gradient(point, &gradients[point, 0])

    cdef double evaluate(self, Branches branches, bint with_adjoints) noexcept nogil:
        """Return minus the sum of count * log mass at the current tables of `branches`."""
        if self.min_tips == 1 and self.states == 1:
            return evaluate_masses(<OneState*>NULL, self, branches, with_adjoints)
        if self.min_tips == 1 and self.states == 2:
            return evaluate_masses(<TwoStates*>NULL, self, branches, with_adjoints)
        return evaluate_masses(<ManyStates*>NULL, self, branches, with_adjoints)


cdef inline double compute_point_mass(const double* tails, int tips, int k) noexcept nogil:
    """Return the probability of detection in exactly `tips` tips, from the tail probabilities with stride `k`."""
    return (tails[(tips - 1) * k] if tips else 1) - tails[tips * k]


cdef double evaluate_masses(state_tag* tag, Masses masses, Branches branches, bint with_adjoints) noexcept nogil:
    cdef int k = masses.states, category
    cdef size_t size = masses.adjoints.size(), invariant_size = masses.invariant_adjoints.size()
    cdef size_t stride = k * masses.min_tips + 1, row, entry
    cdef double total = 0, mass, invariant_mass
    cdef double* values
    for category in range(masses.categories):
        compute_masses(tag, masses.plan, masses.min_tips, branches, category, &masses.values[category * size])
        if invariant_size:
            compute_invariant_masses(masses.plan, branches, category, &masses.invariant[category * invariant_size])
    masses.birth_rate = 0
    for row in range(masses.row_adjoints.size()):
        mass, invariant_mass, entry = 0, 0, masses.plan.roots[row]
        for category in range(masses.categories):
            mass += masses.values[category * size + (entry + 1) * stride - 1]
            if invariant_size:
                invariant_mass += masses.invariant[category * invariant_size + (entry + 1) * (k + 2) - 1]
        # The lower bound keeps cancellation error from inflating the likelihood as mu tends to 0.
        mass = max(mass - invariant_mass, 1e-13 * mass)
        total -= masses.plan.counts[row] * log(mass)
        masses.row_adjoints[row] = -masses.plan.counts[row] / mass
        masses.birth_rate -= masses.row_adjoints[row]
    for category in range(masses.categories if with_adjoints else 0):
        masses.adjoints.assign(size, 0)
        masses.invariant_adjoints.assign(invariant_size, 0)
        for row in range(masses.row_adjoints.size()):
            entry = masses.plan.roots[row]
            masses.adjoints[(entry + 1) * stride - 1] += masses.row_adjoints[row]
            if invariant_size:
                masses.invariant_adjoints[(entry + 1) * (k + 2) - 1] -= masses.row_adjoints[row]
        values = &masses.values[category * size]
        add_mass_adjoints(tag, masses.plan, masses.min_tips, branches, category, values, masses.adjoints.data())
        if invariant_size:
            values = &masses.invariant[category * invariant_size]
            add_invariant_adjoints(masses.plan, branches, category, values, masses.invariant_adjoints.data())
    return total


cdef void compute_masses(
    state_tag* tag, Plan plan, int min_tip_count, Branches branches, int category, double* values
) noexcept nogil:
    cdef int k = 1 if state_tag is OneState else 2 if state_tag is TwoStates else branches.states
    cdef int min_tips = min_tip_count if state_tag is ManyStates else 1
    cdef int mass_offset = k * min_tips, tips, other_tips, i, j
    cdef size_t stride = mass_offset + 1, entry, left, right
    cdef double[MAX_STATES] at_node
    cdef double* out
    cdef const double* branch
    cdef double scale_factor, partial_sum
    cdef Step step
    for step in plan.steps:
        branch = &branches.table[get_table_offset(branches, category, step)]
        scale_factor = get_survival_scale(branches, category, step)
        for entry in range(<size_t>step.first, <size_t>step.end):
            left, right = plan.pairs[entry].left * stride, plan.pairs[entry].right * stride
            out = values + entry * stride
            for tips in range(min_tips):
                for j in range(k):
                    at_node[j] = values[left + tips * k + j]
                    for other_tips in range(tips + 1):
                        at_node[j] += values[right + (tips - other_tips) * k + j] * compute_point_mass(
                            values + left + j, other_tips, k
                        )
                for i in range(k):
                    partial_sum = branch[i * k] * at_node[0]
                    for j in range(1, k):
                        partial_sum += branch[i * k + j] * at_node[j]
                    out[tips * k + i] = scale_factor * partial_sum
            partial_sum = values[left + mass_offset] + values[right + mass_offset]
            for j in range(k):
                partial_sum += branch[k * k + k + j] * at_node[j]
            out[mass_offset] = partial_sum


cdef void add_mass_adjoints(
    state_tag* tag, Plan plan, int min_tip_count, Branches branches, int category, double* values, double* adjoints
) noexcept nogil:
    """Add the reverse-mode derivative of `compute_masses` to `branches.adjoints`."""
    cdef int k = 1 if state_tag is OneState else 2 if state_tag is TwoStates else branches.states
    cdef int min_tips = min_tip_count if state_tag is ManyStates else 1
    cdef int mass_offset = k * min_tips, tips, other_tips, i, j
    cdef size_t stride = mass_offset + 1, index, entry, left, right
    cdef const double* out
    cdef const double* branch
    cdef double* branch_adjoints
    cdef double scale_factor, partial_sum, at_node, point_mass
    cdef Step step
    for index in reversed(range(plan.steps.size())):
        step = plan.steps[index]
        branch = &branches.table[get_table_offset(branches, category, step)]
        branch_adjoints = &branches.adjoints[get_table_offset(branches, category, step)]
        scale_factor = get_survival_scale(branches, category, step)
        for entry in range(<size_t>step.first, <size_t>step.end):
            left, right = plan.pairs[entry].left * stride, plan.pairs[entry].right * stride
            out = adjoints + entry * stride
            adjoints[left + mass_offset] += out[mass_offset]
            adjoints[right + mass_offset] += out[mass_offset]
            for tips in range(min_tips):
                for j in range(k):
                    partial_sum = out[mass_offset] * branch[k * k + k + j] if tips == min_tips - 1 else 0
                    for i in range(k):
                        partial_sum += out[tips * k + i] * scale_factor * branch[i * k + j]
                    at_node = values[left + tips * k + j]
                    for other_tips in range(tips + 1):
                        point_mass = compute_point_mass(values + left + j, other_tips, k)
                        at_node += values[right + (tips - other_tips) * k + j] * point_mass
                        adjoints[right + (tips - other_tips) * k + j] += partial_sum * point_mass
                        adjoints[left + (tips - other_tips) * k + j] += partial_sum * compute_point_mass(
                            values + right + j, other_tips, k
                        )
                    for i in range(k):
                        branch_adjoints[i * k + j] += out[tips * k + i] * scale_factor * at_node
                    if tips == min_tips - 1:
                        branch_adjoints[k * k + k + j] += out[mass_offset] * at_node


cdef void compute_invariant_masses(Plan plan, Branches branches, int category, double* values) noexcept nogil:
    """Compute the mass of the characters that are detected as live in some tip and as absent in none.

    An entry holds that event's probability for each live state, the probability that any tip is known, and the mass.
    """
    cdef int k = branches.states, i, j
    cdef size_t stride = k + 2, entry
    cdef double* out
    cdef const double* left
    cdef const double* right
    cdef const double* branch
    cdef double scale_factor, at_node
    cdef Step step
    for step in plan.steps:
        branch = &branches.table[get_table_offset(branches, category, step)]
        scale_factor = get_survival_scale(branches, category, step)
        for entry in range(<size_t>step.first, <size_t>step.end):
            left, right = values + plan.pairs[entry].left * stride, values + plan.pairs[entry].right * stride
            out = values + entry * stride
            for i in range(k):
                out[i] = 0
            out[k] = left[k] + right[k] - left[k] * right[k]
            out[k + 1] = left[k + 1] * (1 - right[k]) + right[k + 1] * (1 - left[k])
            for j in range(k):
                at_node = left[j] * right[j] + left[j] * (1 - right[k]) + right[j] * (1 - left[k])
                out[k + 1] += branch[k * k + k + j] * at_node
                for i in range(k):
                    out[i] += scale_factor * branch[i * k + j] * at_node


cdef void add_invariant_adjoints(
    Plan plan, Branches branches, int category, const double* values, double* adjoints
) noexcept nogil:
    """Add the reverse-mode derivative of `compute_invariant_masses` to `branches.adjoints`."""
    cdef int k = branches.states, i, j
    cdef size_t stride = k + 2, index, entry, left, right
    cdef const double* out
    cdef const double* branch
    cdef double* branch_adjoints
    cdef double scale_factor, partial_sum, at_node
    cdef Step step
    for index in reversed(range(plan.steps.size())):
        step = plan.steps[index]
        branch_adjoints = &branches.adjoints[get_table_offset(branches, category, step)]
        branch = &branches.table[get_table_offset(branches, category, step)]
        scale_factor = get_survival_scale(branches, category, step)
        for entry in range(<size_t>step.first, <size_t>step.end):
            left, right = plan.pairs[entry].left * stride, plan.pairs[entry].right * stride
            out = adjoints + entry * stride
            adjoints[left + k + 1] += out[k + 1] * (1 - values[right + k])
            adjoints[right + k + 1] += out[k + 1] * (1 - values[left + k])
            for j in range(k):
                at_node = values[left + j] * (values[right + j] + 1 - values[right + k])
                at_node += values[right + j] * (1 - values[left + k])
                partial_sum = out[k + 1] * branch[k * k + k + j]
                branch_adjoints[k * k + k + j] += out[k + 1] * at_node
                for i in range(k):
                    partial_sum += out[i] * scale_factor * branch[i * k + j]
                    branch_adjoints[i * k + j] += out[i] * scale_factor * at_node
                adjoints[left + j] += partial_sum * (values[right + j] + 1 - values[right + k])
                adjoints[right + j] += partial_sum * (values[left + j] + 1 - values[left + k])


cdef inline size_t get_table_offset(Branches branches, int category, Step step) noexcept nogil:
    return <size_t>(category * (branches.nodes + 1) + step.branch) * branches.stride


cdef inline double get_survival_scale(Branches branches, int category, Step step) noexcept nogil:
    return to_double(make_extended(1, branches.scales[category * (branches.nodes + 1) + step.branch]))
