"""The rates at which a live character changes state and dies."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from splicewood.array_types import Floats
from splicewood.errors import InputError
from splicewood.pyx.dollo_branches import STATE_LIMIT, Branches


class ParameterBatch(NamedTuple):
    """A batch of processes with their branch lengths, in the layout of the kernels."""

    lengths: Floats  # (points, categories * nodes), or one row if shared
    rates: Floats  # (points, K, K); the diagonal is not read
    deaths: Floats  # (points, K)
    births: Floats  # (points, K)
    gains: Floats | None = None  # (points, categories * nodes): the relative birth rates; by default 1
    categories: int = 1

    def select_points(self, rows: slice) -> ParameterBatch:
        """Return the points in the slice `rows`."""
        lengths = self.lengths[rows] if len(self.lengths) > 1 else self.lengths
        gains = None if self.gains is None else self.gains[rows]
        return ParameterBatch(lengths, self.rates[rows], self.deaths[rows], self.births[rows], gains, self.categories)

    def repeat_point(self, count: int) -> ParameterBatch:
        """Return `count` copies of the only point."""
        rates, deaths, births = (np.repeat(values, count, axis=0) for values in (self.rates, self.deaths, self.births))
        gains = None if self.gains is None else np.repeat(self.gains, count, axis=0)
        return ParameterBatch(self.lengths, rates, deaths, births, gains, self.categories)

    def expand_categories(self, category_rates: Floats, equilibration: Floats | None = None) -> ParameterBatch:
        """Return the mixture in which all rates but the birth rate are multiplied by one of `category_rates`.

        These are (points, categories), and equally probable at birth. A category's content at the root is
        proportional to its rate to the power of -`equilibration`, which is 1 by default.
        """
        point_count, category_count = category_rates.shape
        lengths = self.lengths[:, None] * category_rates[:, :, None]
        gains = np.ones_like(lengths) if self.gains is None else np.repeat(self.gains[:, None], category_count, axis=1)
        gains /= category_count * category_rates[:, :, None]
        if equilibration is not None:
            gains[:, :, -1] *= category_rates ** (1 - equilibration[:, None])
        return self._replace(
            lengths=lengths.reshape(point_count, -1), gains=gains.reshape(point_count, -1), categories=category_count
        )

    def compute_log_transitions(self, point: int = 0) -> tuple[Floats, Floats, Floats]:
        """Return the logs of survival (K, K), death (K) and birth weight (K), for each category and node."""
        branches = Branches(*self)
        tables = [branches.compute_log_tables(point, category) for category in range(self.categories)]
        survival, death, birth_weights = map(np.array, zip(*tables, strict=True))
        return survival, death, birth_weights


@dataclass(frozen=True, eq=False)
class Process:
    """A Markov process on K live states with death. `Process.of` builds and validates one."""

    deaths: Floats  # (K)
    rates: Floats  # (K, K), from row to column, with a zero diagonal
    births: Floats  # (K): the probability of each state at birth

    @classmethod
    def of(
        cls,
        mu: ArrayLike,
        *,
        kappa: float | None = None,
        pi: ArrayLike | None = None,
        rates: ArrayLike | None = None,
        births: ArrayLike | None = None,
    ) -> Process:
        """Build a process from the death rate `mu` (shared, or one per state) and the rates of state changes.

        A change into state j has rate `kappa * pi[j]`, or `rates` gives the full matrix. The birth states follow the
        stationary distribution of the changes unless `births` is given.
        """
        if (kappa is None) != (pi is None) or (kappa is not None and rates is not None):
            raise InputError("give kappa together with the equilibrium (pi2 or pi), or else a rate matrix")
        if kappa is not None and pi is not None:
            equilibrium = normalise_distribution(pi, "the equilibrium (pi)")
            changes = np.tile(kappa * equilibrium, (len(equilibrium), 1))
            births = equilibrium if births is None else births
        else:
            changes = np.array([[0]] if rates is None else rates, float)
        if changes.ndim != 2 or not 1 <= len(changes) == changes.shape[1] <= STATE_LIMIT:
            raise InputError(f"the rate matrix must be square, with at most {STATE_LIMIT} live states")
        state_count = len(changes)
        np.fill_diagonal(changes, 0)
        deaths = np.array(mu, float).ravel()
        if len(deaths) not in (1, state_count):
            hint = "; several live states need kappa and pi2, or a rate matrix" if state_count == 1 else ""
            raise InputError(
                f"there are {len(deaths)} death rates for {state_count} live state{'s' * (state_count > 1)}{hint}"
            )
        deaths = np.resize(deaths, state_count)
        if not all(((values == 0) | ((values > 1e-100) & (values < 1e100))).all() for values in (deaths, changes)):
            raise InputError("every rate must be 0, or a positive number from 1e-100 to 1e100")

        reachable = (changes > 0) | np.eye(state_count, dtype=bool)
        for _ in range(state_count.bit_length()):
            reachable = reachable @ reachable
        if not (reachable @ (deaths > 0)).all():
            raise InputError("mu must be positive: death must be reachable from every live state")
        if births is None:
            if not reachable.all(axis=0).any():
                raise InputError("rates has no unique stationary distribution, so births must be given")
            births = compute_stationary_distribution(changes[None])[0]
        birth_probabilities = normalise_distribution(births, "births")
        if len(birth_probabilities) != state_count:
            raise InputError(
                f"births needs {state_count} probabilities, one per live state, got {len(birth_probabilities)}"
            )
        return cls(deaths, changes, birth_probabilities)

    @property
    def states(self) -> int:
        """The number of live states."""
        return len(self.deaths)

    def to_batch(self, lengths: Floats) -> ParameterBatch:
        """Return this process with the branch `lengths`, as a batch of one point."""
        return ParameterBatch(lengths[None], self.rates[None], self.deaths[None], self.births[None])


def normalise_distribution(probabilities: ArrayLike, parameter_name: str) -> Floats:
    """Validate that `probabilities` sum to about 1, and normalise them. Errors name `parameter_name`."""
    values = np.array(probabilities, float).ravel()
    if not ((values >= 0).all() and abs(values.sum() - 1) < 0.011):
        raise InputError(f"{parameter_name} must be probabilities that sum to 1, got {values.tolist()}")
    values /= values.sum()
    return values


def compute_stationary_distribution(rates: Floats) -> Floats:
    """Return the stationary distribution of each matrix in `rates`, whose diagonals must be zero."""
    state_count = rates.shape[1]
    generator = rates - rates.sum(axis=2)[:, :, None] * np.eye(state_count)
    generator[:, :, 0] = 1  # the normalisation constraint replaces a redundant balance equation
    probabilities: Floats = np.linalg.solve(generator.transpose(0, 2, 1), np.eye(state_count)[0]).clip(0)
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    return np.ascontiguousarray(probabilities)
