from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from splicewood.array_types import Floats, Ints
from splicewood.jobs import Job
from splicewood.pyx.posterior_sweep import PosteriorSweep

class Chain(PosteriorSweep):
    sweep_count: int
    samples_leaves: bool
    def __init__(
        self,
        parents: Sequence[int],
        transcript_genes: Ints,
        states: NDArray[np.int8],
        inclusion: Sequence[float],
        twin_groups: Ints,
        twin_bonus: float,
        seed: int,
        log_lengths: Floats,
        constant_count: int,
        offsets: Floats,
    ) -> None: ...
    def set_prior(self, means: ArrayLike, deviations: ArrayLike) -> None: ...
    def set_offsets(self, offsets: Floats) -> None: ...
    def get_parameters(self) -> Floats: ...
    def set_parameters(self, parameters: ArrayLike) -> None: ...
    def get_residuals(self) -> Floats: ...
    def run(
        self, job: Job, thinning: int, labels: Ints, parameters: Floats, gene_values: NDArray[np.float32]
    ) -> int: ...
