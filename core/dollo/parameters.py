"""A model's free parameters and clock node heights as unconstrained coordinates, with their priors."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import permutations
from typing import Literal, NamedTuple

import numpy as np

from splicewood.array_types import Floats
from splicewood.dollo.dataset import Dataset
from splicewood.dollo.process import ParameterBatch, compute_stationary_distribution, normalise_distribution
from splicewood.dollo.settings import Model
from splicewood.errors import InputError
from splicewood.io.limits import check_limit
from splicewood.pyx.dollo_gamma import compute_gamma_rates
from splicewood.text import format_items, quote_name
from splicewood.tree import GeneTree

MAX_HEIGHTS = 1000


def compute_log_sigmoid(values: Floats) -> Floats:
    """Return log(1 / (1 + exp(-values)))."""
    return np.asarray(-np.logaddexp(0, -values))


class Clock:
    """Node heights above dated tips. An ancestor's *excess* is its height above its clade's oldest tip.

    Each non-root ancestor has the logit of the ratio of its excess to the largest that its parent allows.
    """

    def __init__(self, tree: GeneTree, tip_ages: Mapping[str, float] | None = None):
        self.ancestors = [node for node, children in enumerate(tree.children) if children]
        check_limit(len(self.ancestors), MAX_HEIGHTS, "ancestors whose heights are to be estimated", None)
        index_by_node = {node: index for index, node in enumerate(self.ancestors)}
        self._parent_indices = np.array([index_by_node[parent] for parent in tree.parents[:-1]])
        self._internal_nodes = np.array(self.ancestors[:-1], np.intp)
        levels, min_heights = np.zeros(len(tree)), get_tip_heights(tree, tip_ages)
        for node, parent in enumerate(tree.parents[:-1]):
            levels[parent] = max(levels[parent], levels[node] + 1)
            min_heights[parent] = max(min_heights[parent], min_heights[node])
        self._min_heights = min_heights[self.ancestors]
        self._gaps = self._min_heights[self._parent_indices] - min_heights[:-1]
        internal_levels, internal_parents = levels[self._internal_nodes], self._parent_indices[self._internal_nodes]
        # For each level, from the root down: its ancestors' indices, their parents' indices, and their gaps.
        self._levels = [
            (indices, internal_parents[indices], self._gaps[self._internal_nodes[indices]])
            for level in range(int(levels[-1]) - 1, 0, -1)
            for indices in [np.flatnonzero(internal_levels == level)]
        ]
        proportions = internal_levels / levels[self.ancestors][internal_parents]
        self.initial_logits: Floats = np.log(proportions / (1 - proportions))
        self.branch_count = len(tree) - 1

    def compute_excesses(self, logits: Floats, log_root: Floats) -> Floats:
        """Return the excesses as (points, ancestors), with the root last."""
        excesses = np.exp(np.column_stack([compute_log_sigmoid(logits), log_root]))
        for indices, parents, gaps in self._levels:
            excesses[:, indices] *= excesses[:, parents] + gaps
        return np.maximum(excesses, 1e-300)

    def compute_log_heights(self, excesses: Floats) -> Floats:
        """Return the log node heights as (points, ancestors)."""
        return np.asarray(np.log(excesses + self._min_heights))

    def compute_lengths(self, logits: Floats, excesses: Floats) -> Floats:
        """Return the branch lengths as (points, nodes)."""
        lengths = np.zeros((len(logits), self.branch_count + 1))
        lengths[:, :-1] = excesses[:, self._parent_indices] + self._gaps
        lengths[:, self._internal_nodes] *= np.exp(compute_log_sigmoid(-logits))
        return lengths

    def compute_log_prior(self, total_length: Floats) -> Floats:
        """Return the improper log prior of the heights: exponential branch lengths, with their rate integrated out."""
        return np.asarray(math.lgamma(self.branch_count) - self.branch_count * np.log(total_length))

    def compute_log_jacobian(self, logits: Floats, excesses: Floats) -> Floats:
        """Return the log Jacobian of the transform from `logits` and the root's log excess to the heights."""
        return np.asarray(np.log(excesses).sum(axis=1) + compute_log_sigmoid(-logits).sum(axis=1))

    def compute_gradient(
        self, logits: Floats, excesses: Floats, length_gradients: Floats, with_jacobian: bool
    ) -> Floats:
        """Convert `length_gradients`, taken in the branch lengths, to gradients in `logits` by the chain rule."""
        gradients, proportions = with_jacobian / excesses, np.exp(compute_log_sigmoid(logits))
        np.add.at(gradients.T, self._parent_indices, length_gradients[:, :-1].T)
        gradients[:, :-1] -= length_gradients[:, self._internal_nodes]
        for indices, parents, _ in reversed(self._levels):
            np.add.at(gradients.T, parents, (gradients[:, indices] * proportions[:, indices]).T)
        return np.asarray(
            (gradients * excesses)[:, :-1] * np.exp(compute_log_sigmoid(-logits)) - with_jacobian * proportions
        )


def get_tip_heights(tree: GeneTree, tip_ages: Mapping[str, float] | None) -> Floats:
    """Return the age of each dated leaf, and 0 for every other node."""
    heights, leaf_by_name = np.zeros(len(tree)), {tree.names[leaf]: leaf for leaf in tree.leaves}
    for taxon, age in (tip_ages or {}).items():
        if taxon not in leaf_by_name:
            choices = format_items([quote_name(name) for name in sorted(leaf_by_name)])
            raise InputError(f"tip_ages names {quote_name(taxon)}, which is not one of the taxa: {choices}")
        heights[leaf_by_name[taxon]] = age
    return heights


# A rate times the tree length stays within 1e-8 to 1e8, so that every posterior is proper and every maximum finite.
LOG_RANGE = math.log(1e8)
DEATH_SHAPE = DEATH_RATE = 0.001
MAX_RATES = 150
LOG_SHAPE_PRIOR = 0.5, 1.5  # the mean and the standard deviation


@dataclass(frozen=True, slots=True)
class Quantity:
    """A reported parameter. It is estimated on a link scale: the logit for a proportion, otherwise the log."""

    name: str
    description: str
    centre: float = 0.0  # of its range, on the link scale
    is_proportion: bool = False
    node: int | None = None  # set if the quantity is a node height

    def invert_link(self, link: Floats) -> Floats:
        """Apply the inverse link function to `link`."""
        return np.exp(
            compute_log_sigmoid(link)
            if self.is_proportion
            else np.where(np.isfinite(link), np.minimum(link, 700), link)
        )


BIRTH_RATE = Quantity("lambda", "birth rate")
SHAPE = Quantity("shape", "gamma shape of the rates between characters")


class UnpackedParameters(NamedTuple):
    """The model parameters, priors and reported quantities at a batch of coordinates."""

    points: ParameterBatch
    log_prior: Floats  # a density on rates, proportions and heights
    log_jacobian: Floats
    links: Floats  # (points, quantities)
    prior_derivative: Floats  # of the log prior, in the tree length
    excesses: Floats  # of the clock
    category_rates: Floats | None  # (points, categories), which `points` does not include


class ParameterSpace:
    """Coordinates are the logs of rates and of the root's excess; the equilibrium; the log shape; the logits."""

    def __init__(self, data: Dataset, model: Model, state_count: int, total_length: float):
        self.state_count, self.clock = state_count, Clock(data.tree, model.tip_ages) if model.clock else None
        self._has_gamma, self._has_unit_death = bool(model.gamma), model.clock and not model.tip_ages
        self._lengths = np.zeros((1, 0)) if model.clock else data.lengths[None]
        self._total_length, self._centre = total_length, -math.log(total_length)
        self._births = validate_births(model, state_count)
        self._has_death_by_state = model.death == "by_state" and state_count > 1
        self._has_free_changes = model.changes == "free" and state_count > 2
        self._death_count = (state_count if self._has_death_by_state else 1) - self._has_unit_death
        self._change_count = state_count * (state_count - 1) if self._has_free_changes else int(state_count > 1)
        self._log_coordinate_count = self._death_count + self._change_count + model.clock
        self._equilibrium_end = self._log_coordinate_count + (0 if self._has_free_changes else state_count - 1)
        self.rate_dimension = self._equilibrium_end + self._has_gamma
        check_limit(self.rate_dimension, MAX_RATES, "rates to estimate", None)
        self.dimension = self.rate_dimension + (len(self.clock.initial_logits) if self.clock else 0)
        # Axes of rates that can be 0 with a positive likelihood, because other rates compensate.
        self.vanishing_axes = range(
            0 if self._has_death_by_state else self._death_count,
            self._death_count + self._change_count * self._has_free_changes,
        )
        description = "node height, in " + ("mean lifetimes" if self._has_unit_death else "the unit of the tip ages")
        self.quantities = (
            *build_process_quantities(data, model, state_count, self._centre),
            *(
                Quantity(format_height_name(data.tree, node), description, -self._centre, node=node)
                for node in (self.clock.ancestors if self.clock else ())
            ),
        )

    def build_start_grids(self) -> list[Floats]:
        """Return grids of coordinates. The optimiser starts from the best point of each grid."""
        grids = []
        for contrast in (0, 2, -2) if self._has_death_by_state else (0,):
            rows = []
            for scale in np.arange(-6.0, 13, 1.5):
                for change_offset in (-2, 0, 2) if self._change_count else (0,):
                    row = np.zeros(self.dimension)
                    row[: self._death_count + self._change_count] = 0 if self._has_unit_death else scale
                    row[self._death_count : self._death_count + self._change_count] += change_offset
                    row[: min(1, self._death_count)] += contrast
                    if self.clock:
                        row[self._log_coordinate_count - 1], row[self.rate_dimension :] = (
                            scale - 3 if self._has_unit_death else 0,
                            self.clock.initial_logits,
                        )
                    rows.append(row)
            grids.append(np.array(rows))
        return grids

    def unpack(self, coordinates: Floats) -> UnpackedParameters:
        """Return the processes, lengths, priors and reported quantities at (points, dimension) `coordinates`."""
        point_count, state_count = len(coordinates), self.state_count
        # Nearly the identity within the range; the cubic term shortens the tails of a flat posterior outside it.
        scaled = coordinates[:, : self._log_coordinate_count] / LOG_RANGE
        warped = scaled + scaled**3 / 3
        log_values = self._centre + LOG_RANGE * np.tanh(warped)
        log_jacobian = (np.log(4 + 4 * scaled**2) - 2 * np.logaddexp(warped, -warped)).sum(axis=1)
        log_deaths, log_changes = (
            log_values[:, : self._death_count],
            log_values[:, self._death_count : self._death_count + self._change_count],
        )
        log_jacobian += log_deaths.sum(axis=1) + log_changes.sum(axis=1)

        lengths, tree_length, log_prior = self._lengths, np.full(point_count, self._total_length), np.zeros(point_count)
        excesses = log_heights = np.zeros((point_count, 0))
        if self.clock:
            logits = coordinates[:, self.rate_dimension :]
            excesses = self.clock.compute_excesses(logits, log_values[:, -1] - 2 * self._centre)
            lengths, log_heights = (
                self.clock.compute_lengths(logits, excesses),
                self.clock.compute_log_heights(excesses),
            )
            tree_length = lengths.sum(axis=1)
            log_prior += self.clock.compute_log_prior(tree_length)
            log_jacobian += self.clock.compute_log_jacobian(logits, excesses)
        log_prior += _compute_gamma_log_density(
            log_deaths, DEATH_SHAPE, np.full(point_count, DEATH_RATE)
        ) + _compute_gamma_log_density(log_changes, 0.5, tree_length)
        changes = np.exp(log_changes)
        prior_derivative = (
            self._change_count / 2 - (self.clock.branch_count if self.clock else 0)
        ) / tree_length - changes.sum(axis=1)
        deaths = np.ones((point_count, state_count))
        if self._death_count:
            deaths[:, int(self._has_unit_death) :] = np.exp(log_deaths)

        links = [log_deaths, log_changes]
        rates, equilibrium = np.zeros((point_count, state_count, state_count)), np.ones((point_count, 1))
        if self._has_free_changes:
            rates[:, ~np.eye(state_count, dtype=bool)] = changes
            equilibrium = compute_stationary_distribution(rates)
        elif state_count > 1:
            log_odds = np.column_stack(
                [np.zeros(point_count), coordinates[:, self._log_coordinate_count : self._equilibrium_end]]
            )
            log_frequencies = log_odds - np.logaddexp.reduce(log_odds, axis=1, keepdims=True)
            equilibrium = np.exp(log_frequencies)
            rates += (changes * equilibrium)[:, None, :]
            log_prior += math.lgamma(state_count)
            log_jacobian += log_frequencies.sum(axis=1)
            if state_count == 2:
                links += [log_odds[:, 1:], log_changes + log_frequencies[:, ::-1], log_odds[:, 1:]]
        if state_count > 2:
            proportions = equilibrium.clip(1e-300)
            links.append(np.log(proportions) - np.log(proportions @ (1 - np.eye(state_count))))
        births = equilibrium if self._births is None else np.tile(self._births, (point_count, 1))
        category_rates = None
        if self._has_gamma:
            log_shape, (mean, deviation) = coordinates[:, self._equilibrium_end], LOG_SHAPE_PRIOR
            category_rates = compute_gamma_rates(np.exp(log_shape.clip(-50, 50)))
            log_prior -= ((log_shape - mean) / deviation) ** 2 / 2 + math.log(deviation * math.tau**0.5) + log_shape
            log_jacobian += log_shape
            links.append(log_shape[:, None])
        return UnpackedParameters(
            ParameterBatch(lengths, rates, deaths, births),
            log_prior,
            log_jacobian,
            np.hstack([*links, log_heights]),
            prior_derivative,
            excesses,
            category_rates,
        )


def build_process_quantities(data: Dataset, model: Model, state_count: int, centre: float = 0.0) -> list[Quantity]:
    """Return the quantities of the live states' process under `model`, and last the gamma shape if it has one."""
    states = range(1, state_count + 1)
    labels = dict(zip(states, data.state_names or [f"state {number}" for number in states], strict=False))
    if model.death == "by_state" and state_count > 1:
        deaths = [Quantity(f"mu{state}", f"death rate ({labels[state]})", centre) for state in states]
    else:
        deaths = [Quantity("mu", "death rate", centre)]
    quantities = deaths[int(model.clock and not model.tip_ages) :]
    if model.changes == "free" and state_count > 2:
        quantities += [
            Quantity(f"q{source}_{destination}", f"rate from {labels[source]} to {labels[destination]}", centre)
            for source, destination in permutations(states, 2)
        ]
    elif state_count > 1:
        quantities.append(Quantity("kappa", "scale of the changes of state", centre))
    if state_count > 1:
        reported_states = states[1:] if state_count == 2 else states
        quantities += [
            Quantity(f"pi{state}", f"equilibrium share ({labels[state]})", is_proportion=True)
            for state in reported_states
        ]
    if state_count == 2:
        # The paper's two states are an exon's sequence without and with its splice sites.
        gain, loss = ("", "") if data.state_names else (" (splice-site gain)", " (splice-site loss)")
        quantities += [
            Quantity("q12", f"rate from {labels[1]} to {labels[2]}{gain}", centre),
            Quantity("q21", f"rate from {labels[2]} to {labels[1]}{loss}", centre),
            Quantity("ratio", "q12 / q21" + ("" if data.state_names else " (splice-site retention)")),
        ]
    return quantities + [SHAPE] * bool(model.gamma)


def validate_births(model: Model, state_count: int) -> Floats | None:
    """Return the birth probabilities of `model`, or None if they are the equilibrium."""
    births = None if model.births is None else normalise_distribution(model.births, "births")
    if births is not None and len(births) != state_count:
        raise InputError(f"births needs {state_count} probabilities, one per live state, got {len(births)}")
    return births


def format_height_name(tree: GeneTree, node: int) -> str:
    """Return the parameter name of the height of `node`."""
    return f"height({'root' if node == tree.root and 'root' not in tree.names else tree.names[node]})"


def format_branch_names(tree: GeneTree, kind: Literal["loss", "gain"]) -> list[str]:
    """Return the parameter name of the `kind` rate of the branch above each node but the root."""
    return [f"{kind}({name})" for name in tree.names[:-1]]


def _compute_gamma_log_density(log_values: Floats, shape: float, rate: Floats) -> Floats:
    """Return the log density of independent gamma variables, given as (points, variables) `log_values`."""
    log_constant = shape * np.log(rate) - math.lgamma(shape)
    return np.asarray(
        log_values.shape[1] * log_constant
        + (shape - 1) * log_values.sum(axis=1)
        - rate * np.exp(log_values).sum(axis=1)
    )
