"""Collinear chaining of a gene's local alignments, by dynamic programming."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from splicewood.exons.aligner import Ints

# Bits per doubling of the change in diagonal between consecutive hits. It is small, so it only decides near-ties.
_SHIFT_PENALTY = 0.05


class Hit(NamedTuple):
    """Base indices of a gene and the columns that they align to, both in 5' to 3' order."""

    bases: Ints
    columns: Ints
    bit_score: float
    diagonal: int = 0  # the position of its first column, minus that of its first base in the genome


def find_best_chain(hits: Sequence[Hit], rank: Ints) -> list[Hit]:
    """Return the highest-scoring collinear subset of `hits`. Up to half of a hit is trimmed where it overlaps."""
    if not hits:
        return []
    hits = sorted(hits, key=lambda hit: (hit.bases[-1], -hit.bit_score))
    last_base = np.array([hit.bases[-1] for hit in hits])
    last_rank = np.array([rank[hit.columns[-1]] for hit in hits])
    first_base = np.array([hit.bases[0] for hit in hits])
    first_rank = rank[[hit.columns[0] for hit in hits]]
    if (last_base[:-1] < first_base[1:]).all() and (last_rank[:-1] < first_rank[1:]).all():
        return hits
    diagonals = np.array([hit.diagonal for hit in hits])
    best_scores, backpointers = np.zeros(len(hits)), [(-1, 0)] * len(hits)
    for index, hit in enumerate(hits):
        best_scores[index] = hit.bit_score
        overlaps = np.maximum(
            np.searchsorted(hit.bases, last_base[:index], "right"),
            np.searchsorted(rank[hit.columns], last_rank[:index], "right"),
        )
        chain_scores = np.where(
            2 * overlaps < len(hit.bases), best_scores[:index] + hit.bit_score * (1 - overlaps / len(hit.bases)), 0
        )
        chain_scores -= _SHIFT_PENALTY * np.log2(1 + np.abs(diagonals[:index] - hit.diagonal))
        if index and chain_scores.max() > hit.bit_score:
            predecessor = int(chain_scores.argmax())
            best_scores[index], backpointers[index] = (
                chain_scores[predecessor],
                (predecessor, int(overlaps[predecessor])),
            )
    chain, index = [], int(best_scores.argmax())
    while index >= 0:
        hit, (index, trim_count) = hits[index], backpointers[index]
        chain.append(hit._replace(bases=hit.bases[trim_count:], columns=hit.columns[trim_count:]))
    return chain[::-1]
