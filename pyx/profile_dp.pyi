import numpy as np
from numpy.typing import NDArray

from splicewood.jobs import Job
from splicewood.pyx.network import Network

class ProfileDP:
    network: Network
    finished: bool
    def __init__(self, network: Network, costs: tuple[int, int, int], duals: NDArray[np.float64], job: Job) -> None: ...
