from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from splicewood.pyx.dollo_mass import Masses
from splicewood.pyx.dollo_plan import Plan
from splicewood.pyx.hamiltonian import Density

class BranchDensity(Density):
    def __init__(
        self,
        plans: Sequence[Plan],
        masses: Sequence[Masses],
        allowed: NDArray[np.float64],
        character_count: float,
        log_constant: float,
        log_lengths: NDArray[np.float64],
        root_children: Sequence[int],
        has_gamma: bool,
        process_axes: NDArray[np.int32],
        births: NDArray[np.float64] | None,
        priors: NDArray[np.float64],
        root_deviation: float,
    ) -> None: ...
    def unpack(self, points: NDArray[np.float64]) -> NDArray[np.float64]: ...
