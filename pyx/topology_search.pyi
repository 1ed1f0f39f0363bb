from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from splicewood.jobs import Job
from splicewood.pyx.encoding import Encoding

class Topologies:
    pruned_count: int
    has_more_deaths: bool
    def __init__(self, encoding: Encoding, link: bool, job: Job) -> None: ...
    def reset(self, tree_count: int, deaths: int) -> None: ...
    def __iter__(self) -> Iterator[NDArray[np.int32]]: ...

class TopologySearch:
    cost: float
    discarded_bound: float
    cutoff: float
    refined_count: int
    rechecked_count: int
    topologies: Topologies
    def __init__(
        self, encoding: Encoding, costs: tuple[int, int, int], max_cost: float, link: bool, max_forests: int, job: Job
    ) -> None: ...
    def get_forests(self) -> NDArray[np.int32]: ...
    def draw_start(self, tree_count: int) -> None: ...
    def run_local_search(self, move_count: int) -> int: ...
    def advance(self) -> bool: ...
