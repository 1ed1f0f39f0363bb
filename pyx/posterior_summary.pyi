import numpy as np
from numpy.typing import NDArray

from splicewood.array_types import Floats, Ints

def count_pairs(labels: Ints, batch_count: int, min_probability: float) -> tuple[Ints, Floats]: ...
def average_births(
    labels: Ints, parents: Ints, transcript_genes: Ints, birth_hazards: NDArray[np.float32]
) -> Floats: ...
def improve_forest(
    labels: Ints,
    transcript_genes: Ints,
    starts: NDArray[np.int64],
    partners: Ints,
    probabilities: Floats,
    threshold: float,
) -> None: ...
