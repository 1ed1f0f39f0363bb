from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

class BranchTraversal:
    gene_count: int
    transcript_count: int
    def __init__(self, parents: Sequence[int], transcript_genes: NDArray[np.int32]) -> None: ...
    def set_labels(self, labels: NDArray[np.int32]) -> None: ...
    def get_labels(self) -> NDArray[np.int32]: ...
