import numpy as np
from numpy.typing import NDArray

from splicewood.jobs import Job
from splicewood.pyx.network import Network

class DualStabiliser:
    def __init__(
        self,
        network: Network,
        costs: tuple[int, int, int],
        link: bool,
        job: Job,
        initial_duals: NDArray[np.float64] | None = None,
    ) -> None: ...
    def run(self, temperature: float, pass_count: int) -> NDArray[np.float64]: ...
