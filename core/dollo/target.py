"""The likelihood and the posterior density as functions of a model's coordinates."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from splicewood.array_types import Floats
from splicewood.dollo.dataset import Dataset
from splicewood.dollo.likelihood import Likelihood
from splicewood.dollo.parameters import BIRTH_RATE, ParameterSpace, Quantity, UnpackedParameters
from splicewood.dollo.process import Process
from splicewood.dollo.settings import Model
from splicewood.errors import InputError
from splicewood.jobs import Job
from splicewood.mcmc.optimise import OptimisationResult, find_local_maximum, run_multistart
from splicewood.mcmc.samplers import Draws, TargetValues

_FINITE_DIFFERENCE_STEP = 1e-4


class Target:
    """The MCMC target distribution. Several data sets share their rates, but each has its own tree and birth rate."""

    def __init__(self, datasets: Sequence[Dataset], model: Model, job: Job):
        if model.clock and len(datasets) > 1:
            raise InputError("node heights can be estimated for one tree at a time")
        self.model, self.job, self.evaluation_count = model, job, 0
        self.likelihoods = [Likelihood(data, model, job=job) for data in datasets]
        self.character_count = sum(likelihood.character_count for likelihood in self.likelihoods)
        self.work = sum(likelihood.work for likelihood in self.likelihoods)
        if model.clock:
            time_scale = max(model.tip_ages.values()) if model.tip_ages else 1.0
        else:
            time_scale = float(np.mean([data.lengths.sum() for data in datasets]))
        self.space = ParameterSpace(datasets[0], model, self.likelihoods[0].state_count, time_scale)
        self.dimension, self.vanishing_axes = self.space.dimension, self.space.vanishing_axes

    def evaluate(self, coordinates: Floats) -> TargetValues:
        """Evaluate the densities at (points, dimension) `coordinates`."""
        return self._evaluate_unpacked(self.space.unpack(coordinates), with_gradients=False)[0]

    def evaluate_with_gradient(self, coordinates: Floats, *, posterior: bool) -> tuple[Floats, Floats]:
        """Return the log posterior density if `posterior`, otherwise the log-likelihood, and its gradient.

        The few rates use central differences; the many heights use one reverse-mode pass.
        """
        space, point_count = self.space, len(coordinates)
        shifts = _FINITE_DIFFERENCE_STEP * np.eye(space.rate_dimension, space.dimension)
        shifted = np.vstack([coordinates + shift for shift in (*shifts, *-shifts)])
        field_index = 0 if posterior else 1
        if space.clock:
            unpacked = space.unpack(coordinates)
            target_values, length_gradients = self._evaluate_unpacked(unpacked, with_gradients=True)
            values, shifted_values = target_values[field_index], self.evaluate(shifted)[field_index]
            length_gradients += posterior * unpacked.prior_derivative[:, None]
            logit_gradients = space.clock.compute_gradient(
                coordinates[:, space.rate_dimension :], unpacked.excesses, length_gradients, posterior
            )
        else:
            values, shifted_values = np.split(
                self.evaluate(np.vstack([coordinates, shifted]))[field_index], [point_count]
            )
            logit_gradients = np.zeros((point_count, 0))
        forward_values, backward_values = shifted_values.reshape(2, -1, point_count)
        with np.errstate(invalid="ignore"):
            gradient = np.hstack(
                [((forward_values - backward_values) / (2 * _FINITE_DIFFERENCE_STEP)).T, logit_gradients]
            )
            is_finite = np.isfinite(gradient.sum(axis=1))
        return np.where(is_finite, values, -np.inf), np.where(is_finite[:, None], gradient, 0)

    def compute_quantities(self, draws: Draws, rng: np.random.Generator) -> tuple[tuple[Quantity, ...], Floats]:
        """Return the reported quantities, and their (quantities, chains, draws) values at `draws`."""
        quantities, shape = self.space.quantities, draws.points.shape[:2]
        links = self.space.unpack(draws.points.reshape(-1, self.dimension)).links
        columns = [
            quantity.invert_link(link).reshape(shape) for quantity, link in zip(quantities, links.T, strict=True)
        ]
        if len(self.likelihoods) == 1:
            quantities += (BIRTH_RATE,)
            birth_rates = TargetValues(*draws.values.transpose(2, 0, 1)).birth_rate
            columns.append(birth_rates * rng.standard_gamma(self.character_count, shape) / self.character_count)
        return quantities, np.array(columns)

    def find_maximum(self, start: Floats | None = None, tolerance: float = 1e-6) -> OptimisationResult:
        """Return the maximum of the likelihood, or the local one that is reached from `start`."""
        objective = partial(self.evaluate_with_gradient, posterior=False)
        if start is None:
            return run_multistart(objective, self.find_initial_points())
        return find_local_maximum(objective, start, tolerance)

    def find_initial_points(self) -> list[Floats]:
        """Return initial points for the optimiser. Raise InputError if the likelihood is zero at every candidate."""
        initial_points = []
        for grid in self.space.build_start_grids():
            values = self.evaluate(grid).log_density
            if not np.isfinite(values).any():
                points = self.space.unpack(grid[len(grid) // 2][None]).points
                process = Process(points.deaths[0], points.rates[0], points.births[0])
                for likelihood in self.likelihoods:
                    lengths = points.lengths[0] if self.space.clock else likelihood.data.lengths
                    if not np.isfinite(likelihood.evaluate(process.to_batch(lengths)).log_likelihood[0]):
                        raise likelihood.make_zero_likelihood_error(process.to_batch(lengths))
            initial_points.append(grid[values.argmax()])
        return initial_points

    def _evaluate_unpacked(self, unpacked: UnpackedParameters, *, with_gradients: bool) -> tuple[TargetValues, Floats]:
        points = unpacked.points
        self.evaluation_count += len(points.deaths)
        evaluations = []
        for likelihood in self.likelihoods:
            batch = points if self.space.clock else points._replace(lengths=likelihood.data.lengths[None])
            if unpacked.category_rates is not None:
                batch = batch.expand_categories(unpacked.category_rates)
            evaluations.append(likelihood.evaluate(batch, with_gradients=with_gradients))
        log_likelihood = np.sum([evaluation.log_likelihood for evaluation in evaluations], axis=0)
        log_density = log_likelihood + unpacked.log_prior + unpacked.log_jacobian
        log_density[~np.isfinite(log_density)] = -np.inf
        length_gradients = np.zeros(0) if evaluations[0].length_gradients is None else evaluations[0].length_gradients
        if with_gradients and unpacked.category_rates is not None:
            by_category = length_gradients.reshape(*unpacked.category_rates.shape, -1)
            length_gradients = (by_category * unpacked.category_rates[:, :, None]).sum(axis=1)
        return TargetValues(
            log_density, log_likelihood, unpacked.log_prior, evaluations[0].birth_rate
        ), length_gradients
