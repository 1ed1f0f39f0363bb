"""Aliases of the NumPy array types that all layers use."""

import numpy as np
from numpy.typing import NDArray

type Ints = NDArray[np.int32]
type Floats = NDArray[np.float64]

NO_INDEX = -1  # a missing entry in an array of indices
