import numpy as np
from numpy.typing import NDArray

from splicewood.jobs import Job
from splicewood.pyx.branch_traversal import BranchTraversal
from splicewood.pyx.encoding import Encoding

class Rematching(BranchTraversal):
    best_cost: float
    work: int
    def __init__(
        self, encoding: Encoding, costs: tuple[int, int, int], link: bool, forest: NDArray[np.int32], job: Job
    ) -> None: ...
    def anneal(self, initial_noise: float, final_noise: float, sweep_count: int) -> None: ...
    def get_best_forest(self) -> NDArray[np.int32]: ...
