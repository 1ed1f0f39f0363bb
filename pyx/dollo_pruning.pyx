"""Pattern intensities by Felsenstein's (1981) pruning algorithm, their adjoints, and draws of histories.

An entry holds K + 1 numbers: the probability of its pattern given each live state of the parent, and the intensity of
the pattern among characters born on the branch or in its clade. After underflow, ExtendedFloat replaces double.
"""

from libc.math cimport INFINITY, M_LN2, log
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset
from libcpp.random cimport mt19937_64
from libcpp.vector cimport vector

from splicewood.pyx.dollo_branches cimport Branches
from splicewood.pyx.dollo_numbers cimport (
    SCALE_BITS,
    MAX_STATES,
    ManyStates,
    OneState,
    TwoStates,
    ExtendedFloat,
    assign,
    make_extended,
    to_double,
    number,
    add,
    multiply,
    state_tag,
)
from splicewood.pyx.dollo_plan cimport Pair, Plan, Step
from splicewood.pyx.dollo_random cimport Generator, draw_binomial

cdef enum:
    BIAS = 1023  # of a double's exponent
    SAFE_EXPONENT = BIAS - 800  # an intensity with a larger exponent is unaffected by underflow
    MAX_RUN_LENGTH = 1000  # a product of this many factors in [1, 2) cannot overflow

cdef struct Outputs:  # what a pass computes in addition to the total
    bint adjoints  # added to `Branches.adjoints`
    Generator* generator  # if set, the event counts of one draw of all histories are added to `Branches.adjoints`
    double* row_logs


def add_log_intensities(
    Plan plan,
    const double[:, ::1] allowed,
    Branches branches,
    double[::1] totals,
    double[:, ::1] gradients=None,
    double[::1] row_logs=None,
):
    """At each point, add the sum of count * log intensity to `totals`, and its gradient to `gradients`.

    `allowed` is (symbols, K): 1 where a symbol allows a live state. `row_logs` receives each row's log intensity at the
    last point.
    """
    cdef Py_ssize_t point, point_count = branches.all_deaths.shape[0]
    cdef Outputs outputs = Outputs(gradients is not None, NULL, NULL)
    validate_shapes(plan, allowed, branches, totals.shape[0])
    if (
        gradients is not None
        and (gradients.shape[0], gradients.shape[1]) != (point_count, branches.categories * plan.nodes)
    ) or (row_logs is not None and <size_t>row_logs.shape[0] != plan.roots.size()):
        raise ValueError("the shapes of gradients and row_logs must match plan and branches")
    if row_logs is not None:
        outputs.row_logs = &row_logs[0]
    cdef void* workspace = allocate_workspace(plan.pairs.size(), branches)
    with nogil:
        for point in range(point_count):
            branches.compute_tables(point)
            if outputs.adjoints:
                branches.clear_adjoints()
            totals[point] += dispatch_number_type(workspace, plan, &allowed[0, 0], branches, outputs)
            if outputs.adjoints:
                branches.add_length_gradient(point, &gradients[point, 0])
    free(workspace)


def count_events(Plan plan, const double[:, ::1] allowed, Branches branches, double[:, :, ::1] counts, seed=None):
    """Add the numbers of survivals (K, K), deaths (K) and births (K) to the (points, nodes, K * (K + 2)) `counts`.

    They are expectations given the patterns or, with `seed`, the totals of one draw of every character's history.
    """
    cdef Py_ssize_t point
    cdef int category, node, i
    cdef size_t index
    cdef mt19937_64 engine = mt19937_64(<uint64_t>(seed or 0))
    cdef Generator generator = Generator(engine(), &engine)
    cdef Outputs outputs = Outputs(seed is None, NULL, NULL)
    if seed is not None:
        outputs.generator = &generator
    validate_shapes(plan, allowed, branches, counts.shape[0])
    if (counts.shape[1], counts.shape[2]) != (plan.nodes, branches.stride):
        raise ValueError("the shape of counts must match plan and branches")
    cdef void* workspace = allocate_workspace(plan.pairs.size(), branches)
    with nogil:
        for point in range(counts.shape[0]):
            branches.compute_tables(point)
            branches.clear_adjoints()
            dispatch_number_type(workspace, plan, &allowed[0, 0], branches, outputs)
            for category in range(branches.categories):
                for node in range(plan.nodes):
                    for i in range(branches.stride):
                        index = <size_t>(category * (plan.nodes + 1) + node) * branches.stride + i
                        if branches.table[index] > 0:
                            counts[point, node, i] += branches.adjoints[index] * (
                                branches.table[index] if outputs.adjoints else 1
                            )
    free(workspace)


cdef int validate_shapes(Plan plan, const double[:, ::1] allowed, Branches branches, Py_ssize_t point_count) except -1:
    if (plan.nodes, plan.symbols, branches.states, branches.all_deaths.shape[0]) != (
        branches.nodes, allowed.shape[0], allowed.shape[1], point_count
    ):
        raise ValueError("the array shapes must match plan and branches")
    return 0


cdef void* allocate_workspace(size_t entry_count, Branches branches) except NULL:
    """Allocate the tables, the entries of every category, and one category's adjoints. The caller frees them."""
    cdef size_t size = branches.table.size() + entry_count * (branches.states + 1) * (branches.categories + 1)
    cdef void* workspace = malloc((size + branches.stride + entry_count) * sizeof(ExtendedFloat))
    if workspace == NULL:
        raise MemoryError
    return workspace


cdef double sum_log_intensities(
    void* workspace, Plan plan, const double* allowed, Branches branches, bint with_adjoints
) noexcept nogil:
    """Return the sum of count * log intensity at the current tables of `branches`."""
    return dispatch_number_type(workspace, plan, allowed, branches, Outputs(with_adjoints, NULL, NULL))


cdef double dispatch_number_type(
    void* workspace, Plan plan, const double* allowed, Branches branches, Outputs outputs
) noexcept nogil:
    cdef double total
    if branches.states == 1:
        total = evaluate_patterns(<OneState*>NULL, <double*>workspace, plan, allowed, branches, outputs)
    elif branches.states == 2:
        total = evaluate_patterns(<TwoStates*>NULL, <double*>workspace, plan, allowed, branches, outputs)
    else:
        total = evaluate_patterns(<ManyStates*>NULL, <double*>workspace, plan, allowed, branches, outputs)
    if total == -INFINITY:
        total = evaluate_patterns(<ManyStates*>NULL, <ExtendedFloat*>workspace, plan, allowed, branches, outputs)
    return total


cdef inline double evaluate_patterns(
    state_tag* tag, number* table, Plan plan, const double* allowed, Branches branches, Outputs outputs
) noexcept nogil:
    cdef int k = 1 if state_tag is OneState else 2 if state_tag is TwoStates else branches.states
    cdef int stride = k * (k + 2), category, i
    cdef size_t index, row, size = plan.pairs.size() * (k + 1)
    cdef number* all_values = table + branches.table.size()
    cdef number* adjoints = all_values + size * branches.categories
    cdef number* table_adjoints = adjoints + size
    cdef number* intensities = table_adjoints + stride  # (entries), set only at the roots: the sums over categories
    cdef number* values
    cdef number* adjoint
    cdef number root_adjoint
    cdef Step step
    cdef Step root_step = plan.steps.back()
    cdef double total
    for index in range(branches.scales.size()):
        for i in range(stride):
            assign(table + index * stride + i, branches.table[index * stride + i], branches.scales[index] * (i < k * k))
    for category in range(branches.categories):
        values, row = all_values + category * size, category * (plan.nodes + 1)
        for index in range(<size_t>plan.symbols + 1):
            for i in range(k):
                assign(values + index * (k + 1) + i, allowed[index * k + i] if index < <size_t>plan.symbols else 1, 0)
            assign(values + index * (k + 1) + k, 0, 0)
        for step in plan.steps:
            prune_clade(tag, k, step, plan.pairs.data(), table + (row + step.branch) * stride, values)
        for index in range(<size_t>root_step.first, <size_t>root_step.end):
            intensities[index] = (
                add(intensities[index], values[index * (k + 1) + k]) if category else values[index * (k + 1) + k]
            )
    total = sum_weighted_logs(plan, intensities)
    if outputs.row_logs != NULL:
        for index in range(plan.roots.size()):
            outputs.row_logs[index] = compute_log(intensities[plan.roots[index]])
    if outputs.generator != NULL and total != -INFINITY:
        draw_histories(table, all_values, <double*>adjoints, plan, branches, outputs.generator)
    if not outputs.adjoints or total == -INFINITY:
        return total

    for category in range(branches.categories):
        values = all_values + category * size
        memset(adjoints, 0, size * sizeof(number))
        for index in range(plan.roots.size()):
            root_adjoint = intensities[plan.roots[index]]
            if number is double:
                root_adjoint = plan.counts[index] / root_adjoint
            else:
                assign(&root_adjoint, plan.counts[index] / root_adjoint.mantissa, -root_adjoint.scale)
            adjoint = adjoints + <size_t>plan.roots[index] * (k + 1) + k
            adjoint[0] = add(adjoint[0], root_adjoint)
        for index in reversed(range(plan.steps.size())):
            step = plan.steps[index]
            row = category * (plan.nodes + 1) + step.branch
            propagate_adjoints(tag, k, step, plan.pairs.data(), table + row * stride, values, adjoints, table_adjoints)
            for i in range(stride):
                assign(&root_adjoint, 1, branches.scales[row] * (i < k * k))
                branches.adjoints[row * stride + i] += to_double(multiply(table_adjoints[i], root_adjoint))
    return total


cdef inline void prune_clade(
    state_tag* tag, int states, Step step, Pair* pairs, number* branch, number* values
) noexcept nogil:
    """Compute the entries of the clade of `step`."""
    cdef int k = 1 if state_tag is OneState else 2 if state_tag is TwoStates else states
    cdef int i, j
    cdef Py_ssize_t entry
    cdef number[MAX_STATES] at_node
    cdef number[8] branch_copy
    cdef number* left
    cdef number* right
    cdef number* out
    cdef number total
    if state_tag is not ManyStates:  # a copy cannot alias the entries, so it stays in registers
        for i in range(k * (k + 2)):
            branch_copy[i] = branch[i]
        branch = branch_copy
    for entry in range(step.first, step.end):
        left, right = values + <size_t>pairs[entry].left * (k + 1), values + <size_t>pairs[entry].right * (k + 1)
        out = values + entry * (k + 1)
        for j in range(k):
            at_node[j] = multiply(left[j], right[j])
        total = multiply(branch[k * k + k], at_node[0])
        for j in range(1, k):
            total = add(total, multiply(branch[k * k + k + j], at_node[j]))
        out[k] = total if entry < step.one_live else add(total, left[k])
        for i in range(k):
            total = multiply(branch[i * k], at_node[0])
            for j in range(1, k):
                total = add(total, multiply(branch[i * k + j], at_node[j]))
            out[i] = total
    for entry in range(step.none_live, step.end):
        for i in range(k):
            values[entry * (k + 1) + i] = add(values[entry * (k + 1) + i], branch[k * k + i])


cdef inline void propagate_adjoints(
    state_tag* tag,
    int states,
    Step step,
    Pair* pairs,
    number* branch,
    number* values,
    number* adjoints,
    number* branch_adjoints,
) noexcept nogil:
    """Propagate the adjoints of the entries of `step` to its two subtrees, and set those of its branch's table."""
    cdef int k = 1 if state_tag is OneState else 2 if state_tag is TwoStates else states
    cdef int i, j
    cdef size_t left, right
    cdef Py_ssize_t entry
    cdef number[MAX_STATES + 1] adjoint
    cdef number[8] branch_copy, local_sums
    cdef number* sums = branch_adjoints
    cdef number at_node, left_value, right_value, product
    if state_tag is not ManyStates:
        for i in range(k * (k + 2)):
            branch_copy[i] = branch[i]
        branch, sums = branch_copy, local_sums
    for i in range(k * (k + 2)):
        assign(sums + i, 0, 0)
    for entry in range(step.first, step.end):
        left, right = <size_t>pairs[entry].left * (k + 1), <size_t>pairs[entry].right * (k + 1)
        for i in range(k + 1):
            adjoint[i] = adjoints[entry * (k + 1) + i]
        for j in range(k):
            left_value, right_value = values[left + j], values[right + j]
            product = multiply(left_value, right_value)
            at_node = multiply(adjoint[k], branch[k * k + k + j])
            sums[k * k + k + j] = add(sums[k * k + k + j], multiply(adjoint[k], product))
            for i in range(k):
                at_node = add(at_node, multiply(adjoint[i], branch[i * k + j]))
                sums[i * k + j] = add(sums[i * k + j], multiply(adjoint[i], product))
            adjoints[left + j] = add(adjoints[left + j], multiply(at_node, right_value))
            adjoints[right + j] = add(adjoints[right + j], multiply(at_node, left_value))
        if entry >= step.one_live:
            adjoints[left + k] = add(adjoints[left + k], adjoint[k])
    for entry in range(step.none_live, step.end):
        for i in range(k):
            sums[k * k + i] = add(sums[k * k + i], adjoints[entry * (k + 1) + i])
    if state_tag is not ManyStates:
        for i in range(k * (k + 2)):
            branch_adjoints[i] = sums[i]


cdef void draw_histories(
    number* table, number* all_values, double* flows, Plan plan, Branches branches, Generator* generator
) noexcept nogil:
    """Draw every character's history by stochastic traceback. Characters that share an entry are split multinomially.

    `flows` counts, for each entry, the characters with each live state at the parent, and those not yet born there.
    """
    cdef int k = branches.states, stride = branches.stride, category, i, j, offset
    cdef size_t index, row, left, right, size = plan.pairs.size() * (k + 1)
    cdef Py_ssize_t entry
    cdef number[MAX_STATES + 1] terms
    cdef number[MAX_STATES + 2] tails
    cdef number* values
    cdef double remaining, count
    cdef Step step
    cdef vector[double] unassigned = plan.counts
    for category in range(branches.categories):
        values = all_values + category * size
        memset(flows, 0, size * sizeof(double))
        for row in range(plan.roots.size()):
            index = <size_t>plan.roots[row] * (k + 1) + k
            tails[0] = values[index]
            for i in range(category + 1, branches.categories):
                tails[0] = add(tails[0], all_values[i * size + index])
            count = draw_binomial(generator, unassigned[row], divide(values[index], tails[0]))
            flows[index] += count
            unassigned[row] -= count
        for index in reversed(range(plan.steps.size())):
            step = plan.steps[index]
            row = <size_t>(category * (plan.nodes + 1) + step.branch) * stride
            for entry in range(step.first, step.end):
                left, right = <size_t>plan.pairs[entry].left * (k + 1), <size_t>plan.pairs[entry].right * (k + 1)
                for i in range(k + 1):
                    remaining = flows[entry * (k + 1) + i]
                    if remaining == 0:
                        continue
                    # The last alternative to a live state at the node is death, or else birth further down.
                    offset = i * k if i < k else k * k + k
                    assign(&tails[k], 0, 0)
                    if i < k and entry >= step.none_live:
                        tails[k] = table[row + k * k + i]
                    elif i == k and entry >= step.one_live:
                        tails[k] = values[left + k]
                    for j in reversed(range(k)):
                        terms[j] = multiply(table[row + offset + j], multiply(values[left + j], values[right + j]))
                        tails[j] = add(terms[j], tails[j + 1])
                    for j in range(k):
                        count = draw_binomial(generator, remaining, divide(terms[j], tails[j]))
                        branches.adjoints[row + offset + j] += count
                        flows[left + j] += count
                        flows[right + j] += count
                        remaining -= count
                    if i < k:
                        branches.adjoints[row + k * k + i] += remaining
                    else:
                        flows[left + k] += remaining


cdef inline double divide(number a, number b) noexcept nogil:
    if number is double:
        return a / b
    else:
        return to_double(make_extended(a.mantissa / b.mantissa, a.scale - b.scale))


cdef inline double compute_log(number a) noexcept nogil:
    if number is double:
        return log(a)
    else:
        return log(a.mantissa) + a.scale * (SCALE_BITS * M_LN2)


cdef inline double sum_weighted_logs(Plan plan, number* intensities) noexcept nogil:
    """Return the sum of count * log intensity, or -inf on underflow. Mantissas are multiplied, exponents added."""
    cdef size_t row = 0, end, row_count = plan.roots.size()
    cdef const double* counts = plan.counts.data()
    cdef double total = 0, count, product, mantissa
    cdef uint64_t bits
    cdef int64_t exponents
    cdef number intensity
    while row < row_count:
        count, product, exponents, end = counts[row], 1, 0, min(row_count, row + <size_t>MAX_RUN_LENGTH)
        while row < end and counts[row] == count:
            intensity = intensities[plan.roots[row]]
            if number is double:
                mantissa = intensity
            else:
                mantissa = intensity.mantissa
                exponents += SCALE_BITS * intensity.scale
            memcpy(&bits, &mantissa, 8)
            if not SAFE_EXPONENT < bits >> 52 < 2 * BIAS + 1:
                return -INFINITY
            exponents += <int64_t>(bits >> 52) - BIAS
            bits = (bits << 12 >> 12) | (<uint64_t>BIAS << 52)
            memcpy(&mantissa, &bits, 8)
            product *= mantissa
            row += 1
        total += count * (log(product) + exponents * M_LN2)
    return total
