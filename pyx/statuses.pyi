import numpy as np
from numpy.typing import NDArray

def fill_ancestors(parents: NDArray[np.int32], statuses: NDArray[np.uint8]) -> None: ...
