"""The posterior density of a Dollo model with a gain and a loss rate for each branch, and its gradient.

Time is in mean lifetimes. A branch has a *length*, its expected losses per character, and a *gain*, its births per unit
of that length. With E branches, the coordinates are:

- E log lengths, and E + 1 log *weights*: the births on a branch that survive it, and last the root's content.
- The hyperparameters, in the order of the enum below.
- With gamma rates, the inverse softplus of 1 / shape, in which small log rates are nearly linear; and the logit of the
  root's equilibration.
- The logs of the rates of the live states, relative to the first state's death rate.

At a root with two children, the data fix only the numbers of characters in both children and in each alone. Their logs
replace the three weights, and the logits of the inherited fractions of the last two replace the two lengths. This
straightens a narrow, curved ridge of the likelihood.
"""

import numpy as np

from cpython.ref cimport PyObject
from libc.math cimport INFINITY, M_PI, exp, expm1, fabs, isfinite, lgamma, log, log1p
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free
from libcpp.vector cimport vector

from splicewood.pyx.dollo_branches cimport Branches
from splicewood.pyx.dollo_gamma cimport GAMMA_CATEGORIES, compute_category_rates
from splicewood.pyx.dollo_mass cimport Masses
from splicewood.pyx.dollo_numbers cimport make_extended, to_double
from splicewood.pyx.dollo_plan cimport Plan
from splicewood.pyx.dollo_pruning cimport allocate_workspace, sum_log_intensities
from splicewood.pyx.hamiltonian cimport Density

cdef enum:
    LOG_LOSS  # the common loss rate
    LOG_GAIN  # the common gain; its prior is flat
    SLOPE  # of a branch's log gain on its log loss rate
    LOG_LOSS_SPREAD
    LOG_GAIN_SPREAD
    HYPERPARAMETER_COUNT

cdef double STEP = 1e-5  # of the central differences of the tables
cdef double MAX_COORDINATE = 60
cdef double LOG_ROOT_TWO_PI = log(2 * M_PI) / 2


cdef class BranchDensity(Density):
    """`log_lengths` are the logs of the tree's own lengths, which the loss rates multiply.

    `process_axes` is (K, K): the index among the last coordinates of each rate of change and, on the diagonal, of each
    death rate; -1 is a rate of 1. `births` is None for the equilibrium. `priors` has a row for each coordinate after
    the weights: a normal's mean and deviation or, for a spread, the shape and scale of its square's inverse gamma.
    """

    cdef object owners  # keeps the objects of `plans` and `masses` alive
    cdef vector[PyObject*] plans, masses
    cdef void* workspace
    cdef Branches branches
    cdef const double[:, ::1] allowed, priors
    cdef const double[::1] tree_log_lengths
    cdef const int32_t[:, ::1] process_axes
    cdef double[:, ::1] lengths, gains, deaths, births
    cdef double[:, :, ::1] rates
    cdef vector[int] root_children  # empty unless there are two
    cdef int branch_count, categories, gamma_offset, process_offset
    cdef bint has_equilibrium_births
    cdef double character_count, log_constant, root_deviation, log_prior, log_prior_constant
    cdef double[GAMMA_CATEGORIES] category_rates
    # For each node. `weight_slopes` is the derivative of log(weight / gain) in the log length.
    cdef vector[double] log_lengths, log_gains, weight_slopes
    cdef vector[double] shifted_point, base_table, scratch
    cdef vector[int64_t] base_scales

    def __init__(
        self,
        plans,
        masses,
        const double[:, ::1] allowed,
        double character_count,
        double log_constant,
        const double[::1] log_lengths,
        root_children,
        bint has_gamma,
        const int32_t[:, ::1] process_axes,
        births,
        const double[:, ::1] priors,
        double root_deviation,
    ):
        cdef int k = allowed.shape[1], node_count = log_lengths.shape[0] + 1, index
        cdef Plan plan
        cdef Masses mass
        self.branch_count, self.categories = node_count - 1, GAMMA_CATEGORIES if has_gamma else 1
        self.gamma_offset = 2 * node_count - 1 + HYPERPARAMETER_COUNT
        self.process_offset = self.gamma_offset + 2 * has_gamma
        self.dimension = self.process_offset + np.max(process_axes) + 1
        if (
            np.shape(priors) != (self.dimension - 2 * node_count + 1, 2)
            or np.shape(process_axes) != (k, k)
            or not all(0 <= child < self.branch_count for child in root_children)
        ):
            raise ValueError("priors, process_axes and root_children must match the tree and the states")
        self.owners = tuple(plans), tuple(masses)
        for plan in self.owners[0]:
            if (plan.nodes, plan.symbols) != (node_count, allowed.shape[0]):
                raise ValueError("each plan must match log_lengths and allowed")
            self.plans.push_back(<PyObject*>plan)
        for mass in self.owners[1]:
            if (mass.plan.nodes, mass.states, mass.categories) != (node_count, k, self.categories):
                raise ValueError("masses must match log_lengths, allowed and has_gamma")
            self.masses.push_back(<PyObject*>mass)
        self.allowed, self.priors, self.process_axes, self.tree_log_lengths = allowed, priors, process_axes, log_lengths
        self.character_count, self.log_constant, self.root_deviation = character_count, log_constant, root_deviation
        self.root_children = root_children if len(root_children) == 2 else ()
        self.lengths, self.gains = np.zeros((2, 1, self.categories * node_count))
        self.rates, self.deaths = np.zeros((1, k, k)), np.ones((1, k))
        self.has_equilibrium_births = births is None
        self.births = np.ones((1, k)) if births is None else np.array([births], float)
        self.branches = Branches(self.lengths, self.rates, self.deaths, self.births, self.gains, self.categories)
        self.workspace = allocate_workspace(max([plan.entries for plan in self.owners[0]]), self.branches)
        self.log_lengths.resize(node_count)
        self.log_gains.resize(node_count)
        self.weight_slopes.resize(node_count)
        self.scratch.resize(k * k)
        self.category_rates[0] = 1
        self.log_prior_constant = -node_count * 2 * LOG_ROOT_TWO_PI + LOG_ROOT_TWO_PI - log(root_deviation)
        for index in range(priors.shape[0]):
            if index in (LOG_LOSS_SPREAD, LOG_GAIN_SPREAD):
                self.log_prior_constant += log(2) + priors[index, 0] * log(priors[index, 1]) - lgamma(priors[index, 0])
            elif index != LOG_GAIN and not self.is_equilibration(2 * node_count - 1 + index):
                self.log_prior_constant -= LOG_ROOT_TWO_PI + log(priors[index, 1])

    def __dealloc__(self):
        free(self.workspace)

    def unpack(self, const double[:, ::1] points):
        """Return the E log lengths and the E + 1 log gains at each of `points`."""
        cdef int size = self.branch_count, index
        cdef Py_ssize_t row
        cdef double[:, ::1] values = np.empty((points.shape[0], 2 * size + 1))
        if points.shape[1] != self.dimension:
            raise ValueError(f"points must have {self.dimension} columns, got {points.shape[1]}")
        for row in range(points.shape[0]):
            self.set_parameters(&points[row, 0])
            for index in range(size):
                values[row, index] = self.log_lengths[index]
            for index in range(size + 1):
                values[row, size + index] = self.log_gains[index]
        return np.asarray(values)

    cdef inline bint is_equilibration(self, int axis) noexcept nogil:
        return self.categories > 1 and axis == self.gamma_offset + 1

    cdef void evaluate_point(self, const double* point, double* values, double* gradient) noexcept nogil:
        cdef int size = self.branch_count, axis
        cdef size_t index
        cdef double log_likelihood = self.log_constant, birth_rate = 0, total_weight = 0, log_density
        values[0] = -INFINITY
        for axis in range(self.dimension):
            if not fabs(point[axis]) < MAX_COORDINATE:
                return
        log_density = self.set_parameters(point)
        if not isfinite(log_density):
            return
        self.branches.compute_tables(0)
        self.branches.clear_adjoints()
        for index in range(self.plans.size()):
            log_likelihood += sum_log_intensities(
                self.workspace, <Plan>self.plans[index], &self.allowed[0, 0], self.branches, gradient != NULL
            )
        for index in range(self.masses.size()):
            log_likelihood += (<Masses>self.masses[index]).evaluate(self.branches, gradient != NULL)
            birth_rate += (<Masses>self.masses[index]).birth_rate
        # The likelihood is invariant to the gains' scale. An auxiliary gamma density, which integrates to 1, fixes it.
        for axis in range(size, 2 * size + 1):
            total_weight += exp(point[axis])
        log_density += log_likelihood + self.character_count * log(total_weight) - total_weight
        log_density -= lgamma(self.character_count)
        values[1], values[2], values[3] = log_likelihood, self.log_prior, birth_rate
        if gradient != NULL:
            self.compute_branch_gradient(point, gradient)
            self.compute_shared_gradient(point, gradient)
            for axis in range(size, 2 * size + 1):
                gradient[axis] += (self.character_count / total_weight - 1) * exp(point[axis])
            for axis in range(self.dimension):
                if not isfinite(gradient[axis]):
                    return
        if isfinite(log_density):
            values[0] = log_density

    cdef double set_parameters(self, const double* point) noexcept nogil:
        """Set the arrays that `branches` reads. Return the log prior plus the log Jacobian."""
        cdef int size = self.branch_count, count = self.categories, node, category, side
        cdef double[GAMMA_CATEGORIES] root_weights
        cdef double equilibration, root_total = 1, root_rate = 1, log_jacobian = 0
        cdef double log_odds, length, weight, survival, lost
        root_weights[0] = 1
        if count > 1:
            compute_category_rates(1 / compute_softplus(point[self.gamma_offset]), self.category_rates)
            equilibration, root_total, root_rate = compute_sigmoid(point[self.gamma_offset + 1]), 0, 0
            for category in range(count):
                root_weights[category] = exp(-equilibration * log(self.category_rates[category])) / count
                root_total += root_weights[category]
                root_rate += root_weights[category] * self.category_rates[category]
            root_rate /= root_total
        for node in range(size):
            self.log_lengths[node], self.log_gains[node] = point[node], point[size + node]
        self.log_gains[size] = point[2 * size] - log(root_total)
        for side in range(<int>self.root_children.size()):
            node = self.root_children[side]
            log_odds = point[size + node] - compute_softplus(-point[node]) - point[2 * size]
            length = compute_softplus(log_odds)
            self.log_lengths[self.root_children[1 - side]] = log(length / root_rate)
            self.log_gains[node] -= compute_softplus(point[node])
            self.log_gains[size] += length
            log_jacobian += log_odds - length - log(length)
        for node in range(size):
            length, weight, survival = exp(self.log_lengths[node]), 0, 0
            for category in range(count):
                self.lengths[0, category * (size + 1) + node] = length * self.category_rates[category]
                lost = -expm1(-length * self.category_rates[category])
                weight += lost / self.category_rates[category]
                survival += 1 - lost
            self.weight_slopes[node] = length * survival / weight
            self.log_gains[node] -= log(weight / count)
            weight = exp(self.log_gains[node]) / count
            for category in range(count):
                self.gains[0, category * (size + 1) + node] = weight / self.category_rates[category]
        for category in range(count):
            self.gains[0, category * (size + 1) + size] = exp(self.log_gains[size]) * root_weights[category]
        if self.births.shape[1] > 1:
            self.set_process(point + self.process_offset)
        self.log_prior = self.compute_log_prior(point)
        return self.log_prior + log_jacobian

    cdef void set_process(self, const double* log_rates) noexcept nogil:
        """Set the rates of the live states, and their equilibrium by state reduction."""
        cdef int k = self.births.shape[1], i, j, m
        cdef double* flow = self.scratch.data()
        cdef double total
        for i in range(k):
            for j in range(k):
                flow[i * k + j] = 1 if self.process_axes[i, j] < 0 else exp(log_rates[self.process_axes[i, j]])
                self.rates[0, i, j] = flow[i * k + j]
            self.deaths[0, i] = flow[i * k + i]
        if not self.has_equilibrium_births:
            return
        for m in range(k - 1, 0, -1):
            total = 0
            for j in range(m):
                total += flow[m * k + j]
            for i in range(m):
                flow[i * k + m] /= total
                for j in range(m):
                    flow[i * k + j] += flow[i * k + m] * flow[m * k + j]
        total = 0
        for m in range(k):
            self.births[0, m] = m == 0
            for i in range(m):
                self.births[0, m] += self.births[0, i] * flow[i * k + m]
            total += self.births[0, m]
        for m in range(k):
            self.births[0, m] /= total

    cdef double compute_log_prior(self, const double* point) noexcept nogil:
        cdef int size = self.branch_count, node, index
        cdef const double* hyper = point + 2 * size + 1
        cdef double loss_precision = exp(-2 * hyper[LOG_LOSS_SPREAD]), gain_precision = exp(-2 * hyper[LOG_GAIN_SPREAD])
        cdef double loss_residual, log_shape, residual = (self.log_gains[size] - hyper[LOG_GAIN]) / self.root_deviation
        cdef double total = self.log_prior_constant - residual * residual / 2
        total -= size * (hyper[LOG_LOSS_SPREAD] + hyper[LOG_GAIN_SPREAD])
        for node in range(size):
            loss_residual = self.log_lengths[node] - self.tree_log_lengths[node] - hyper[LOG_LOSS]
            residual = self.log_gains[node] - hyper[LOG_GAIN] - hyper[SLOPE] * loss_residual
            total -= (loss_precision * loss_residual * loss_residual + gain_precision * residual * residual) / 2
        for index in range(self.priors.shape[0]):
            if index == LOG_LOSS_SPREAD or index == LOG_GAIN_SPREAD:
                total -= 2 * self.priors[index, 0] * hyper[index] + self.priors[index, 1] * exp(-2 * hyper[index])
            elif self.is_equilibration(2 * size + 1 + index):  # uniform on (0, 1)
                total += hyper[index] - 2 * compute_softplus(hyper[index])
            elif self.is_equilibration(2 * size + 2 + index):  # the shape, which is log-normal
                log_shape = -log(compute_softplus(hyper[index]))
                residual = (log_shape - self.priors[index, 0]) / self.priors[index, 1]
                total += log_shape - compute_softplus(-hyper[index]) - residual * residual / 2
            elif index != LOG_GAIN:
                residual = (hyper[index] - self.priors[index, 0]) / self.priors[index, 1]
                total -= residual * residual / 2
        return total

    cdef void compute_branch_gradient(self, const double* point, double* gradient) noexcept nogil:
        """Set the derivatives in the lengths, the weights and the hyperparameters, by the chain rule."""
        cdef int size = self.branch_count, node, category, index, side
        cdef const double* hyper = point + 2 * size + 1
        cdef double* hyper_gradient = gradient + 2 * size + 1
        cdef double loss_precision = exp(-2 * hyper[LOG_LOSS_SPREAD]), gain_precision = exp(-2 * hyper[LOG_GAIN_SPREAD])
        cdef double loss_residual, residual, in_length, in_gain, log_odds, fraction, slope
        cdef double[2] in_log_odds
        for index in range(HYPERPARAMETER_COUNT):
            if index >= LOG_LOSS_SPREAD:
                hyper_gradient[index] = 2 * (self.priors[index, 1] * exp(-2 * hyper[index]) - self.priors[index, 0])
                hyper_gradient[index] -= size
            elif index != LOG_GAIN:
                hyper_gradient[index] = (self.priors[index, 0] - hyper[index]) / self.priors[index, 1] ** 2
        hyper_gradient[LOG_GAIN] = (self.log_gains[size] - hyper[LOG_GAIN]) / self.root_deviation / self.root_deviation
        gradient[2 * size] = -hyper_gradient[LOG_GAIN]
        for category in range(self.categories):
            gradient[2 * size] += self.branches.compute_log_gain_derivative(category, size)
        for node in range(size):
            loss_residual = self.log_lengths[node] - self.tree_log_lengths[node] - hyper[LOG_LOSS]
            residual = self.log_gains[node] - hyper[LOG_GAIN] - hyper[SLOPE] * loss_residual
            in_gain = -gain_precision * residual
            in_length = -loss_precision * loss_residual - hyper[SLOPE] * in_gain
            hyper_gradient[LOG_LOSS] -= in_length
            hyper_gradient[LOG_GAIN] -= in_gain
            hyper_gradient[SLOPE] -= in_gain * loss_residual
            hyper_gradient[LOG_LOSS_SPREAD] += loss_precision * loss_residual * loss_residual
            hyper_gradient[LOG_GAIN_SPREAD] += gain_precision * residual * residual
            for category in range(self.categories):
                in_gain += self.branches.compute_log_gain_derivative(category, node)
                in_length += self.lengths[0, category * (size + 1) + node] * (
                    self.branches.compute_length_derivative(0, category, node)
                )
            gradient[node], gradient[size + node] = in_length - in_gain * self.weight_slopes[node], in_gain
        for side in range(<int>self.root_children.size()):
            node = self.root_children[side]
            log_odds = point[size + node] - compute_softplus(-point[node]) - point[2 * size]
            fraction = compute_sigmoid(log_odds)
            slope = fraction / compute_softplus(log_odds)
            in_log_odds[side] = (gradient[self.root_children[1 - side]] - 1) * slope + 1
            in_log_odds[side] += (gradient[2 * size] - 1) * fraction
        for side in range(<int>self.root_children.size()):
            node = self.root_children[side]
            fraction = compute_sigmoid(point[node])
            gradient[node] = in_log_odds[side] * (1 - fraction) - gradient[size + node] * fraction
            gradient[size + node] += in_log_odds[side]
            gradient[2 * size] -= in_log_odds[side]

    cdef void compute_shared_gradient(self, const double* point, double* gradient) noexcept nogil:
        """Set the derivatives in the few coordinates that enter every table.

        The adjoints are applied to central differences of the tables, so the patterns are not visited again.
        """
        cdef int axis, direction, i, k = self.branches.states, stride = self.branches.stride
        cdef size_t row, index
        cdef double total, unit
        if self.gamma_offset == self.dimension:
            return
        self.shifted_point.assign(point, point + self.dimension)
        self.base_table, self.base_scales = self.branches.table, self.branches.scales
        for axis in range(self.gamma_offset, self.dimension):
            gradient[axis] = 0
            for direction in range(-1, 2, 2):
                self.shifted_point[axis] = point[axis] + direction * STEP
                total = self.set_parameters(self.shifted_point.data())
                self.branches.compute_tables(0)
                for row in range(self.base_scales.size()):
                    unit = to_double(make_extended(1, self.branches.scales[row] - self.base_scales[row]))
                    for i in range(stride):
                        index = row * stride + i
                        total += self.branches.adjoints[index] * (
                            self.branches.table[index] * (unit if i < k * k else 1) - self.base_table[index]
                        )
                gradient[axis] += direction * total / (2 * STEP)
            self.shifted_point[axis] = point[axis]


cdef inline double compute_sigmoid(double value) noexcept nogil:
    return 1 / (1 + exp(-value))


cdef inline double compute_softplus(double value) noexcept nogil:
    return max(value, 0.0) + log1p(exp(-fabs(value)))
