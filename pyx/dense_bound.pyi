from typing import Any

import numpy as np
from numpy.typing import NDArray

from splicewood.jobs import Job
from splicewood.pyx.encoding import Encoding

class DenseBound:
    def __init__(self, encoding: Encoding, space: Any, costs: tuple[int, int, int], link: bool, job: Job) -> None: ...
    def run_sinkhorn(self, temperature: float, pass_count: int) -> NDArray[np.float64]: ...
    def compute_feasible_duals(self, pass_count: int = 2) -> NDArray[np.float64] | None: ...
