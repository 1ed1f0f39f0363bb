import numpy as np
from numpy.typing import NDArray

from splicewood.jobs import Job

def compute_distances(sources: NDArray[np.uint64], children: NDArray[np.uint64]) -> NDArray[np.int32]: ...
def compute_profits(
    sources: NDArray[np.uint64], children: NDArray[np.uint64], values: NDArray[np.float64], change: float, job: Job
) -> NDArray[np.float64]: ...
def find_violated_cuts(
    tails: NDArray[np.int32],
    heads: NDArray[np.int32],
    capacimax_ties: NDArray[np.float64],
    node_count: int,
    leaves: NDArray[np.int32],
    min_flow: float,
    max_cuts: int,
) -> NDArray[np.bool_]: ...
