import numpy as np
from numpy.typing import NDArray

CATEGORY_COUNT: int

def compute_gamma_rates(shapes: NDArray[np.float64]) -> NDArray[np.float64]: ...
