import numpy as np
from numpy.typing import NDArray

from splicewood.jobs import Job
from splicewood.pyx.network import Network
from splicewood.pyx.profile_dp import ProfileDP

class GreedyHeuristic(ProfileDP):
    def __init__(self, network: Network, costs: tuple[int, int, int], job: Job) -> None: ...
    def run(self) -> NDArray[np.int32]: ...
