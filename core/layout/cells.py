"""The display state of each exon in each transcript."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from splicewood.family import Transcript
from splicewood.forests.arrays import Status
from splicewood.forests.forest_set import Branch, ForestSet


class Cell(IntEnum):
    """The state of a grid cell. The first three values equal those of the corresponding `Status`."""

    ABSENT = 0
    SKIPPED = 1
    CONSTITUTIVE = 2
    INCLUDED = 3
    UNDETERMINED = 4


class Cells(NamedTuple):
    """Cell states and variant indices, of shape (transcripts, exons)."""

    states: NDArray[np.uint8]
    variants: NDArray[np.int16]  # -1 where the transcript excludes the exon

    def select_exons(self, exons: NDArray[np.intp]) -> Cells:
        """Return the columns at the indices `exons`."""
        return Cells(self.states[:, exons], self.variants[:, exons])


def build_leaf_cells(result: ForestSet) -> Cells:
    """Return the cells of the extant transcripts of `result`."""
    return _build_cells(result, result.family.transcripts)


def build_ancestral_cells(result: ForestSet, branches: Sequence[Branch]) -> Cells:
    """Return the cells of the inferred transcripts of `branches`."""
    cells = _build_cells(result, branches)
    for row, branch in enumerate(branches):
        cells.states[row, list(branch.undetermined)] = Cell.UNDETERMINED
        cells.variants[row, list(branch.undetermined)] = -1
    return cells


def _build_cells(result: ForestSet, transcripts: Sequence[Transcript | Branch]) -> Cells:
    states = result.statuses[[transcript.gene for transcript in transcripts]]
    variants = np.full(states.shape, -1, np.int16)
    for row, transcript in enumerate(transcripts):
        variants[row].put(transcript.exons, transcript.variants)
    states[(variants >= 0) & (states != Status.CONSTITUTIVE)] = Cell.INCLUDED
    return Cells(states, variants)
