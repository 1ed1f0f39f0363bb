"""The columns of the edge table from `Network.get_edges` (see pyx/network.pxd)."""

import numpy as np
from numpy.typing import NDArray

from splicewood.array_types import NO_INDEX, Ints

LEFT, RIGHT, OUT, LEFT_LINK, RIGHT_LINK, DEATHS, CHANGES = range(7)
ROWS = slice(LEFT, DEATHS)
SIGNS = np.array([1.0, 1.0, -1.0, 1.0, 1.0])  # an edge's coefficient in each of its ROWS


def compute_row_sums(edges: Ints, flow: Ints, row_count: int) -> Ints:
    """Return the left-hand side of each of `row_count` rows under `flow`."""
    sums = np.bincount(edges[:, ROWS].ravel() + 1, (flow[:, None] * SIGNS).ravel(), row_count + 1)
    return sums[1:].astype(np.int32)


def sort_topologically(edges: Ints, steps: Ints) -> NDArray[np.intp]:
    """Return the indices of `edges` in an order in which each follows the edges into its input states."""
    return np.argsort(np.concatenate([steps, [NO_INDEX]])[edges[:, [LEFT, RIGHT]]].max(axis=1), kind="stable")
