import numpy as np
from numpy.typing import NDArray

type _Floats = NDArray[np.float64]

class Density:
    @property
    def dimension(self) -> int: ...
    def evaluate(self, points: _Floats, gradients: _Floats | None = None) -> _Floats: ...

def run_trajectories(
    density: Density,
    state: _Floats,
    scales: _Floats,
    directions: _Floats,
    factors: _Floats,
    momenta: _Floats,
    step_sizes: _Floats,
    step_counts: NDArray[np.int64],
    thresholds: _Floats,
) -> tuple[_Floats, _Floats]: ...
