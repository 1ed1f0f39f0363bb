import numpy as np
from numpy.typing import NDArray

STATE_LIMIT: int

class Branches:
    def __init__(
        self,
        lengths: NDArray[np.float64],
        rates: NDArray[np.float64],
        deaths: NDArray[np.float64],
        births: NDArray[np.float64],
        gains: NDArray[np.float64] | None = None,
        categories: int = 1,
    ) -> None: ...
    def compute_log_tables(
        self, point: int = 0, category: int = 0
    ) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]: ...
