import numpy as np
from numpy.typing import NDArray

from splicewood.jobs import Job
from splicewood.pyx.encoding import Encoding

class Assignment:
    changes: int
    discarded_bound: int
    def __init__(self, encoding: Encoding, job: Job) -> None: ...
    def solve(self, topology: NDArray[np.int32], exhaustive: bool = False, max_ties: int = 1) -> NDArray[np.int32]: ...
