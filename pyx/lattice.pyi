import numpy as np
from numpy.typing import NDArray

from splicewood.jobs import Job

class Lattice:
    move_count: int
    def __init__(
        self,
        entries: NDArray[np.int32],
        flow: list[int],
        lower: list[int],
        upper: list[int],
        slack: list[int],
        may_increase: list[bool],
        job: Job,
    ) -> None: ...
    def find_components(self) -> list[NDArray[np.int32]]: ...
    def enumerate_points(
        self, component: NDArray[np.int32], max_points: int, max_moves: int
    ) -> tuple[NDArray[np.int32], bool]: ...
    def sample_points(
        self, component: NDArray[np.int32], point_count: int, max_moves: int, seed: int
    ) -> NDArray[np.int32]: ...
