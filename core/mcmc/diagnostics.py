"""Rank-normalised split R-hat and effective sample sizes (Vehtari, Gelman, Simpson, Carpenter & Buerkner 2021)."""

# ArviZ computes the same statistics, but takes too long to import (0.8 s) for a 0.2 s command. The tests compare them.
import math
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from splicewood.array_types import Floats


class Diagnostics(NamedTuple):
    """The convergence diagnostics of one quantity."""

    bulk_ess: float
    tail_ess: float
    r_hat: float  # infinite if the chains are constant


def compute_diagnostics(draws: Floats) -> Diagnostics:
    """Return the bulk ESS, the tail ESS and R-hat of (chains, draws) `draws`."""
    half_length = draws.shape[1] // 2
    split_chains = np.vstack([draws[:, :half_length], draws[:, -half_length:]])
    low, median, high = compute_quantiles(split_chains, 0.05, 0.5, 0.95)
    scores = _normalise_ranks(split_chains)
    tail_ess = min(compute_ess((split_chains <= quantile).astype(float)) for quantile in (low, high))
    return Diagnostics(
        compute_ess(scores),
        tail_ess,
        max(_compute_r_hat(scores), _compute_r_hat(_normalise_ranks(abs(split_chains - median)))),
    )


def compute_quantiles(draws: Floats, *probabilities: float) -> list[float]:
    """Return the quantiles of the pooled `draws` at `probabilities`, by linear interpolation."""
    sorted_draws = np.sort(draws, axis=None)
    return [
        float(q)
        for q in np.interp(
            np.array(probabilities) * (len(sorted_draws) - 1), np.arange(len(sorted_draws)), sorted_draws
        )
    ]


def compute_ess(draws: Floats) -> float:
    """Return the ESS of the mean of (chains, draws) `draws`, by Geyer's (1992) initial monotone sequence."""
    draw_count = draws.shape[1]
    within, pooled = _compute_variances(draws)
    if not within > 0:
        return 1.0
    fft_size = 1 << (2 * draw_count - 1).bit_length()
    power_spectrum = abs(np.fft.rfft(draws - draws.mean(axis=1, keepdims=True), fft_size)) ** 2
    correlations = 1 - (within - np.fft.irfft(power_spectrum.mean(axis=0), fft_size)[:draw_count] / draw_count) / pooled
    correlations[0] = 1
    pair_sums = np.minimum.accumulate(correlations[: draw_count // 2 * 2].reshape(-1, 2).sum(axis=1))
    return draws.size / max(2 * float(pair_sums[pair_sums > 0].sum()) - 1, 1 / math.log10(draws.size))


def _compute_variances(draws: Floats) -> tuple[float, float]:
    within = float(draws.var(axis=1, ddof=1).mean())
    between = float(draws.mean(axis=1).var(ddof=1)) if len(draws) > 1 else 0.0
    return within, within * (1 - 1 / draws.shape[1]) + between


def _compute_r_hat(draws: Floats) -> float:
    within, pooled = _compute_variances(draws)
    return math.sqrt(pooled / within) if within > 1e-20 else math.inf


def _normalise_ranks(draws: Floats) -> Floats:
    _, value_indices, tie_counts = np.unique(draws.ravel(), return_inverse=True, return_counts=True)
    doubled_ranks = 2 * np.cumsum(tie_counts) - tie_counts - 1
    return _build_score_table(draws.size)[doubled_ranks][value_indices].reshape(draws.shape)


@lru_cache(maxsize=2)
def _build_score_table(count: int) -> Floats:
    """Return the normal scores of ranks 1, 1.5, 2, ..., `count`. Half ranks occur because ties are averaged."""
    probabilities = (np.arange(count) / 2 + 0.625) / (count + 0.25)
    lower_scores = np.array(list(map(NormalDist().inv_cdf, probabilities.tolist())))
    return np.concatenate([lower_scores, -lower_scores[-2::-1]])
