import numpy as np
from numpy.typing import NDArray

def compute_similarities(
    exon_sets: NDArray[np.uint64], leaves: NDArray[np.int32], starts: NDArray[np.int64]
) -> NDArray[np.float64]: ...
