import numpy as np
from numpy.typing import NDArray

from splicewood.pyx.dollo_branches import Branches
from splicewood.pyx.dollo_plan import Plan

def add_log_intensities(
    plan: Plan,
    allowed: NDArray[np.float64],
    branches: Branches,
    totals: NDArray[np.float64],
    gradients: NDArray[np.float64] | None = None,
    row_logs: NDArray[np.float64] | None = None,
) -> None: ...
def count_events(
    plan: Plan, allowed: NDArray[np.float64], branches: Branches, counts: NDArray[np.float64], seed: int | None = None
) -> None: ...
