"""Precision and recall of inferred ortholog pairs."""

from collections import Counter
from collections.abc import Hashable, Iterable
from math import comb
from typing import NamedTuple


class Accuracy(NamedTuple):
    """Counts of the pairs of transcripts that share a tree."""

    correct: int
    inferred: int
    true: int

    @property
    def precision(self) -> float:
        """The fraction of inferred pairs that are true; 1 if there are none."""
        return self.correct / self.inferred if self.inferred else 1.0

    @property
    def recall(self) -> float:
        """The fraction of true pairs that are inferred; 1 if there are none."""
        return self.correct / self.true if self.true else 1.0

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return 2 * self.correct / (self.inferred + self.true) if self.inferred + self.true else 1.0


def accuracy(true: Iterable[Hashable], inferred: Iterable[Hashable]) -> Accuracy:
    """Compare an inferred grouping of transcripts with the true one, by pairs.

    Parameters
    ----------
    true, inferred : iterable of hashable
        A tree label for each transcript, as `Simulation.tree_of` and `Result.tree_of` give.

    Returns
    -------
    Accuracy
        The pair counts, with precision, recall and F1.

    Examples
    --------
    >>> import splicewood as sw
    >>> score = sw.accuracy([0, 0, 0, 1], [0, 0, 1, 1])
    >>> score.precision, round(score.recall, 2)
    (0.5, 0.33)
    """
    label_pairs = list(zip(true, inferred, strict=True))
    return Accuracy(
        _count_pairs(label_pairs),
        _count_pairs(label for _, label in label_pairs),
        _count_pairs(label for label, _ in label_pairs),
    )


def _count_pairs(labels: Iterable[Hashable]) -> int:
    return sum(comb(size, 2) for size in Counter(labels).values())
