import numpy as np
from numpy.typing import NDArray

class Encoding:
    gene_count: int
    transcript_count: int
    link_count: int
    charged: memoryview
    def __init__(
        self,
        parents: list[int],
        gene_of: list[int],
        starts: NDArray[np.int64],
        exons: NDArray[np.int32],
        variants: NDArray[np.int32],
        variant_counts: NDArray[np.int32],
        statuses: NDArray[np.uint8],
        scored: NDArray[np.int32],
    ) -> None: ...
    @property
    def slots(self) -> NDArray[np.int32]: ...
    def get_transcript_genes(self) -> list[int]: ...
    def get_link_genes(self) -> list[list[int]]: ...
