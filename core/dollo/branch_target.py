"""The posterior of the model with a gain and a loss rate for each branch, under a hierarchical log-normal prior."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from splicewood.array_types import Floats
from splicewood.dollo.dataset import Dataset, get_reference_lengths
from splicewood.dollo.likelihood import Likelihood, get_thread_pool, raise_if_stopped
from splicewood.dollo.parameters import (
    BIRTH_RATE,
    LOG_SHAPE_PRIOR,
    MAX_HEIGHTS,
    MAX_RATES,
    Quantity,
    build_process_quantities,
    format_branch_names,
    validate_births,
)
from splicewood.dollo.process import Process, compute_stationary_distribution
from splicewood.dollo.settings import Model
from splicewood.io.limits import check_limit
from splicewood.jobs import Job
from splicewood.mcmc.low_rank import LowRankSampler
from splicewood.mcmc.optimise import run_lbfgs
from splicewood.mcmc.samplers import Draws, TargetValues
from splicewood.pyx.dollo_density import BranchDensity
from splicewood.pyx.dollo_gamma import CATEGORY_COUNT
from splicewood.text import format_items, quote_name

MAX_BRANCHES = 2 * MAX_HEIGHTS
ROOT_RATIO = Quantity("root_ratio", "the root's content, relative to lambda / mu")
ROOT_EQUILIBRATION = Quantity("root_equilibration", "excess of slow characters at the root", is_proportion=True)
SPREADS = (
    Quantity("loss_spread", "standard deviation of the branches' log loss rates"),
    Quantity("gain_spread", "the same of their log gain rates, given the loss rates"),
)

# Normal priors are (mean, standard deviation); those of squared spreads are inverse gamma, (shape, scale).
_LOG_LOSSES_PRIOR = math.log(0.2), 2.0  # of the expected losses per character on a typical branch
_SPREAD_PRIORS, _LENGTH_SPREAD_PRIORS = ((1.0, 0.25), (1.0, 0.25)), ((2.0, 1.0), (1.5, 0.15))  # loss, then gain
# Without lengths, a branch with many losses is probably long, and so has proportionally many gains.
_SLOPE_PRIOR, _LENGTH_SLOPE_PRIOR = (-0.5, 0.7), (0.0, 0.25)
_ROOT_DEVIATION = 1.5
_LOG_DEATH_RATIO_PRIOR, _LOG_CHANGE_RATIO_PRIOR = (0.0, 1.5), (0.0, 3.0)
_MIN_THREAD_WORK = 50_000
_MAX_ROUNDS, _ROUND_ITERATIONS = 12, 150


class BranchMode(NamedTuple):
    """The posterior mode at fixed spreads."""

    point: Floats
    value: float  # the log posterior density
    log_likelihood: float
    converged: bool


class BranchTarget:
    """Rates are per unit of the tree's lengths or, if it has none, per branch. `BranchDensity` has the coordinates."""

    def __init__(self, data: Dataset, model: Model, job: Job, likelihood: Likelihood | None = None):
        tree = data.tree
        self.data, self.model, self.job, self.branch_count = data, model, job, len(tree) - 1
        check_limit(self.branch_count, MAX_BRANCHES, "branches whose rates are to be estimated", None)
        self.likelihood = likelihood or Likelihood(data, model, job=job)
        self.character_count, state_count = self.likelihood.character_count, self.likelihood.state_count
        self._category_count = CATEGORY_COUNT if model.gamma else 1
        self.work = self.likelihood.work * self._category_count
        self._births, self._log_lengths = (
            validate_births(model, state_count),
            np.log(get_reference_lengths(data.tree)[:-1]),
        )
        self._process_axes, process_priors = _index_process_rates(model, state_count)
        check_limit(len(process_priors), MAX_RATES, "rates to estimate", None)
        self.priors = np.array(
            [
                (_LOG_LOSSES_PRIOR[0] - self._log_lengths.mean(), _LOG_LOSSES_PRIOR[1]),
                (0, math.inf),
                _SLOPE_PRIOR if tree.has_lengths else _LENGTH_SLOPE_PRIOR,
                *(_SPREAD_PRIORS if tree.has_lengths else _LENGTH_SPREAD_PRIORS),
                *[LOG_SHAPE_PRIOR, (0, math.inf)] * bool(model.gamma),
                *process_priors,
            ]
        )
        self.density = self._build_density()
        self.dimension, self._hyper_offset = self.density.dimension, 2 * self.branch_count + 1
        self.spread_axes = slice(self._hyper_offset + 3, self._hyper_offset + 5)
        self._process_offset = self.dimension - len(process_priors)
        unit = "" if tree.has_lengths else ", per branch"
        self.quantities = (
            *build_process_quantities(data, model, state_count),
            *[ROOT_EQUILIBRATION] * bool(model.gamma),
            BIRTH_RATE,
            ROOT_RATIO,
            *SPREADS,
            *(Quantity(name, f"loss rate of the branch{unit}") for name in format_branch_names(tree, "loss")),
            *(Quantity(name, f"gain rate of the branch{unit}") for name in format_branch_names(tree, "gain")),
        )
        # The quantities that are proportional to the birth rate, which is integrated out.
        self.gain_indices = np.r_[self.quantities.index(BIRTH_RATE), -self.branch_count : 0]

    def evaluate(self, coordinates: Floats) -> TargetValues:
        """Evaluate the densities at (points, dimension) `coordinates`."""
        return TargetValues(*self.evaluate_with_gradients(coordinates, None).T)

    def evaluate_with_gradients(self, coordinates: Floats, gradients: Floats | None) -> Floats:
        """Return the fields of `TargetValues` as columns, and store the log density's gradients in `gradients`."""
        values, step = [], max(1, 50_000_000 // self.work)
        for start in range(0, len(coordinates), step):
            raise_if_stopped(self.job)
            rows = slice(start, start + step)
            values.append(self.density.evaluate(coordinates[rows], None if gradients is None else gradients[rows]))
        return np.vstack(values)

    def find_mode(self, start: Floats | None = None, tolerance: float = 0.01) -> BranchMode:
        """Return the mode at the spreads of `start`, or at spreads of 1. The joint mode would have them too small."""
        point = self._build_start() if start is None else start

        def evaluate_point(position: Floats) -> tuple[float, Floats]:
            raise_if_stopped(self.job)
            gradients = np.zeros((1, self.dimension))
            return float(self.density.evaluate(position[None], gradients)[0, 0]), gradients[0]

        for round_index in range(_MAX_ROUNDS):
            variances = self._estimate_variances(point)
            variances[self.spread_axes] = 0
            iterations = _ROUND_ITERATIONS if round_index or start is not None else 15
            point, value, converged = run_lbfgs(evaluate_point, point, variances, tolerance, iterations)
            if converged:
                break
        return BranchMode(point, value, float(self.density.evaluate(point[None])[0, 1]), converged)

    def add_gamma_coordinates(self, point: Floats) -> Floats:
        """Return a start for this target, which has gamma rates, from the `point` of one that has none."""
        return np.insert(point, self.spread_axes.stop, [-1.3, 0])

    def start_sampler(self, mode: BranchMode, chain_count: int, rng: np.random.Generator) -> LowRankSampler:
        """Return a sampler whose chains are warmed up from near `mode`."""
        densities = [self._build_density() for _ in range(chain_count)]
        executor = get_thread_pool() if self.work > _MIN_THREAD_WORK else None
        self.job.report_progress("tuning the sampler")
        scales = np.sqrt(self._estimate_variances(mode.point))
        return LowRankSampler(densities, mode.point, scales, rng, lambda: raise_if_stopped(self.job), executor)

    def compute_links(self, points: Floats, birth_rates: Floats) -> Floats:
        """Return (points, quantities) on their link scales, given the birth rate in the coordinates' unit."""
        size, state_count = self.branch_count, self.likelihood.state_count
        log_lengths, log_gains = np.hsplit(self.density.unpack(points), [size])
        log_mu, log_gain = (points[:, self._hyper_offset + index, None] for index in range(2))
        log_losses, log_scale = log_lengths - self._log_lengths, np.log(birth_rates)[:, None]
        log_rates = (
            log_mu[:, :, None] + np.column_stack([points[:, self._process_offset :], 0 * log_mu])[:, self._process_axes]
        )
        by_state = self.model.death == "by_state"
        links = [log_rates.diagonal(axis1=1, axis2=2) if by_state else log_mu]
        if state_count > 1:
            if self.model.changes == "free" and state_count > 2:
                is_change = ~np.eye(state_count, dtype=bool)
                links.append(log_rates[:, is_change])
                equilibrium = compute_stationary_distribution(np.exp(log_rates) * is_change).clip(1e-300)
            else:
                log_entries = log_rates[:, np.arange(state_count) - 1, np.arange(state_count)]
                links.append(np.logaddexp.reduce(log_entries, axis=1, keepdims=True))
                equilibrium = np.exp(log_entries - links[-1])
            log_odds = np.log(equilibrium / (equilibrium @ (1 - np.eye(state_count))))
            two_state_links = [log_odds[:, 1:], log_rates[:, [0, 1], [1, 0]], log_odds[:, 1:]]
            links += two_state_links if state_count == 2 else [log_odds]
        if self.model.gamma:
            shape_coordinates, equilibration_logits = points[:, self.spread_axes.stop : self._process_offset].T[
                :, :, None
            ]
            links += [-np.log(np.logaddexp(0, shape_coordinates)), equilibration_logits]
        links += [
            log_scale + log_gain + log_mu,
            log_gains[:, -1:] - log_gain,
            points[:, self.spread_axes],
            log_losses,
            log_scale + log_gains[:, :-1] + log_losses,
        ]
        return np.hstack(links)

    def compute_residuals(self, points: Floats) -> Floats:
        """Return (points, 2, branches): the deviations of the log loss and gain rates from their prior means."""
        size, (log_mu, log_gain, slope) = self.branch_count, points[:, self._hyper_offset :].T[:3, :, None]
        unpacked = self.density.unpack(points)
        loss_residuals = unpacked[:, :size] - self._log_lengths - log_mu
        return np.stack([loss_residuals, unpacked[:, size : 2 * size] - log_gain - slope * loss_residuals], axis=1)

    def compute_quantities(self, draws: Draws, rng: np.random.Generator) -> tuple[tuple[Quantity, ...], Floats]:
        """Return the reported quantities, and their (quantities, chains, draws) values at `draws`."""
        birth_rates = TargetValues(*draws.values.transpose(2, 0, 1)).birth_rate.ravel()
        birth_rates = birth_rates * rng.standard_gamma(self.character_count, len(birth_rates)) / self.character_count
        values = np.exp(self.compute_links(draws.points.reshape(-1, self.dimension), birth_rates).T)
        is_proportion = [quantity.is_proportion for quantity in self.quantities]
        values[is_proportion] /= 1 + values[is_proportion]
        return self.quantities, values.reshape(-1, *draws.points.shape[:2])

    def assess_identifiability(self) -> tuple[set[str], list[str]]:
        """Return the names of the quantities that no amount of data could identify, and notes that say why."""
        tree, model = self.data.tree, self.model
        losses, gains = format_branch_names(tree, "loss"), format_branch_names(tree, "gain")
        names, notes = set[str](), []
        if len(children := tree.children[tree.root]) == 2:
            names |= {
                ROOT_RATIO.name,
                ROOT_EQUILIBRATION.name,
                *(rates[node] for rates in (losses, gains) for node in children),
            }
            branch_names = format_items([quote_name(tree.names[node]) for node in children])
            notes.append(
                f"The data cannot separate the root's content from the rates of its two branches, to {branch_names}: "
                "a gain on one looks like a loss on the other. There the prior sets the intervals."
            )
        if model.taxon is not None:
            path, node = set(), next(leaf for leaf in tree.leaves if tree.names[leaf] == model.taxon)
            while node != tree.root:
                path.add(node)
                node = tree.parents[node]
            names |= {ROOT_RATIO.name, *((losses if node in path else gains)[node] for node in range(tree.root))}
            notes.append(
                f"Only characters of {quote_name(model.taxon)} were recorded, so the data say nothing of losses on its "
                "own lineage, or of gains elsewhere. There the prior sets the intervals."
            )
        if model.min_tip_count > 1:
            leaf_counts = [int(not children) for children in tree.children]
            for node, parent in enumerate(tree.parents[:-1]):
                leaf_counts[parent] += leaf_counts[node]
            names |= {gains[node] for node in range(tree.root) if leaf_counts[node] < model.min_tip_count}
            notes.append(
                f"Gains in clades of fewer than {model.min_tip_count} taxa were never recorded, so the prior sets "
                "their rates."
            )
        return names, notes

    def _build_density(self) -> BranchDensity:
        likelihood, tree = self.likelihood, self.data.tree
        return BranchDensity(
            likelihood.plans,
            likelihood.build_masses(self._category_count),
            likelihood.allowed,
            self.character_count,
            likelihood.log_constant,
            self._log_lengths,
            tree.children[tree.root],
            bool(self.model.gamma),
            self._process_axes,
            self._births,
            self.priors,
            _ROOT_DEVIATION,
        )

    def _count_events(self, lengths: Floats, gains: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the expected survivals, losses and gains on each branch, with all rates of the live states at 1."""
        state_count = self.likelihood.state_count
        uniform = np.full(state_count, 1 / state_count)
        process = Process(np.ones(state_count), np.ones((state_count, state_count)), uniform)
        counts = self.likelihood.count_events(process.to_batch(np.append(lengths, 0))._replace(gains=gains[None]))[0]
        survivals, losses, births = np.hsplit(counts, [state_count**2, state_count * (state_count + 1)])
        return survivals.sum(axis=1), losses.sum(axis=1), births.sum(axis=1)

    def _build_start(self) -> Floats:
        """Return a point from the counts of events at equal rates."""
        size, tree = self.branch_count, self.data.tree
        survivals, losses, gains = self._count_events(np.full(size, 0.2), np.ones(size + 1))
        point = np.zeros(self.dimension)
        point[:size] = np.log(np.log1p((losses + 1) / (survivals + 1)))[:-1]
        point[size : 2 * size + 1] = np.log(gains + 1)
        point[self._hyper_offset] = (point[:size] - self._log_lengths).mean()
        point[self._hyper_offset + 2] = self.priors[2, 0]
        if len(children := list(tree.children[tree.root])) == 2:
            point[children], inherited = 0, losses[children[::-1]]
            point[size:][children] = np.log(gains[children] + inherited + 1)
            point[2 * size] = math.log(max(gains[-1] - inherited.sum(), 0) + 1)
        point[self._hyper_offset + 1] = self.density.unpack(point[None])[0, size : 2 * size].mean()
        return point

    def _estimate_variances(self, point: Floats) -> Floats:
        """Return rough conditional variances of the coordinates, from the information in the counts of events."""
        size, tree = self.branch_count, self.data.tree
        log_lengths, log_gains = np.split(self.density.unpack(point[None])[0], [size])
        survivals, losses, _ = self._count_events(np.exp(log_lengths), np.exp(log_gains))
        loss_precision, gain_precision = np.exp(-2 * point[self.spread_axes])
        information = np.full(self.dimension, 1 + self.character_count / 8)
        information[:size] = (losses * survivals / (losses + survivals + 1))[:-1] + loss_precision + gain_precision
        information[size : 2 * size + 1] = np.exp(point[size : 2 * size + 1]) + gain_precision
        if len(children := list(tree.children[tree.root])) == 2:
            information[children] = 1 + loss_precision + gain_precision
        hyper_information = size * np.array([loss_precision, gain_precision, gain_precision, 2, 2]) + 4
        information[self._hyper_offset : self.spread_axes.stop] = hyper_information
        information[self.spread_axes.stop : self._process_offset] = 1 + self.character_count / 200
        return 1 / information


def _index_process_rates(model: Model, state_count: int) -> tuple[NDArray[np.int32], list[tuple[float, float]]]:
    """Return the `process_axes` of `BranchDensity`, and the prior of each of those coordinates."""
    axes, is_change = np.full((state_count, state_count), -1, np.int32), ~np.eye(state_count, dtype=bool)
    if model.changes == "free" and state_count > 2:
        axes[is_change] = np.arange(is_change.sum())
    else:
        axes[is_change] = np.nonzero(is_change)[1]
    priors = [_LOG_CHANGE_RATIO_PRIOR] * (int(axes.max()) + 1)
    for state in range(1, state_count if model.death == "by_state" else 1):
        axes[state, state] = len(priors)
        priors.append(_LOG_DEATH_RATIO_PRIOR)
    return axes, priors
