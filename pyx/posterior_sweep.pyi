import numpy as np
from numpy.typing import NDArray

from splicewood.pyx.branch_traversal import BranchTraversal

class PosteriorSweep(BranchTraversal):
    column_count: int
    work: float
    def get_levels(self) -> NDArray[np.uint8]: ...
    def set_levels(self, levels: NDArray[np.uint8]) -> None: ...
