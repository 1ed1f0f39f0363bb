import numpy as np
from numpy.typing import NDArray

from splicewood.pyx.dollo_branches import Branches

def tally_replicates(
    branches: Branches,
    parents: NDArray[np.int32],
    cells: NDArray[np.uint8],
    counts: NDArray[np.int64],
    detectable: NDArray[np.uint8],
    min_tips: int,
    required_leaf: int,
    is_variable_only: bool,
    leaf_keys: NDArray[np.uint64],
    pattern_keys: NDArray[np.uint64],
    seed: int,
) -> NDArray[np.int64] | None: ...
