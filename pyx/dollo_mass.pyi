import numpy as np
from numpy.typing import NDArray

from splicewood.pyx.dollo_branches import Branches
from splicewood.pyx.dollo_plan import Plan

class Masses:
    def __init__(
        self,
        plan: Plan,
        detection: NDArray[np.float64],
        min_tips: int,
        categories: int = 1,
        tip_weights: NDArray[np.int32] | None = None,
        absence_detection: NDArray[np.float64] | None = None,
    ) -> None: ...
    def subtract_logs(
        self,
        branches: Branches,
        totals: NDArray[np.float64],
        births: NDArray[np.float64],
        gradients: NDArray[np.float64] | None = None,
    ) -> None: ...
