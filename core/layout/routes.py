"""The coordinates of the lanes of a solution within the gene tree."""

import numpy as np

from splicewood.array_types import Floats
from splicewood.layout.cache import LayoutCache
from splicewood.layout.lanes import Lanes
from splicewood.layout.marks import Ints, Mask, stack_columns
from splicewood.layout.tubes import Tubes

_BIRTH_INSET = 7.0


class Routes:
    """Lane coordinates: an elbow from (x0, y0), the parent's fork or the birth, to (x1, y1), the lane's fork or end."""

    def __init__(self, cache: LayoutCache, lanes: Lanes, tubes: Tubes, with_support: bool):
        order, self.row_height = lanes.order, tubes.density.row_height
        genes = lanes.gene[order]
        gene_start, gene_stop = lanes.starts[genes], lanes.starts[genes + 1]

        def compute_prefix_sums(values: Floats | Mask) -> tuple[Floats, Floats]:
            """Return, for each lane, the exclusive prefix sum of `values` within its gene, and the gene total."""
            sums = np.concatenate([[0.0], np.cumsum(values)])
            return sums[:-1] - sums[gene_start], sums[gene_stop] - sums[gene_start]

        lane_heights = cache.compute_lane_heights(lanes.branch[order], with_support)
        offsets, thickness = compute_prefix_sums(lane_heights)
        ancestor_y = (tubes.top + tubes.bottom)[genes] / 2 - thickness / 2 + offsets + lane_heights / 2
        rank = np.arange(len(order)) - gene_start

        # To avoid crossings, lanes with only lower children turn first, bottom to top, and then the rest, top to
        # bottom.
        turns_down_only = ~lanes.turns_up[order]
        down_rank, down_count = compute_prefix_sums(turns_down_only)
        turn_order = np.where(turns_down_only, down_count - 1 - down_rank, down_count + rank - down_rank)
        fork_x = (tubes.fork + tubes.end)[genes] / 2 + (
            turn_order - (gene_stop - gene_start - 1) / 2
        ) * tubes.density.lane_pitch

        self.x1, self.y1 = np.zeros((2, len(lanes)))
        self.x1[order] = np.where(tubes.is_tip[genes], 0, fork_x)
        self.y1[order] = np.where(tubes.is_tip[genes], tubes.first_row[genes] + rank * self.row_height, ancestor_y)
        self.x0: Floats = np.where(lanes.born, tubes.fork[lanes.gene] - _BIRTH_INSET, self.x1[lanes.parent])
        self.y0: Floats = np.where(lanes.born, self.y1, self.y1[lanes.parent])
        self.visible: Mask = tubes.visible[lanes.gene] & lanes.shown
        # A link is an elbow from the fork of a source lane to the birth of the derived tree.
        linked_lanes = self.linked_lanes = np.flatnonzero(
            (lanes.source >= 0) & self.visible & lanes.shown[lanes.source]
        )
        sources = lanes.source[linked_lanes]
        self.links = stack_columns(self.x1[sources], self.y1[sources], self.x0[linked_lanes], self.y0[linked_lanes])
        rows = order[tubes.is_tip[genes]]
        self.rows: Ints = rows[
            np.argsort(self.y1[rows], kind="stable")
        ]  # the lanes that end in the grid, from top to bottom
        self.row_y: Floats = self.y1[self.rows]

    def find_rows(self, top: float, bottom: float) -> Ints:
        """Return the lanes whose grid rows overlap the y range from `top` to `bottom`."""
        first, last = np.searchsorted(self.row_y, [top - self.row_height / 2, bottom + self.row_height / 2])
        return self.rows[first:last]
