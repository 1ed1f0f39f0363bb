import numpy as np
from numpy.typing import NDArray

class Plan:
    def __init__(
        self, parents: NDArray[np.int32], cells: NDArray[np.int32], live: NDArray[np.uint8], counts: NDArray[np.float64]
    ) -> None: ...
    @property
    def entries(self) -> int: ...
