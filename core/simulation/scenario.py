"""The settings of a simulation, and the gene tree shapes that they can generate."""

from dataclasses import dataclass
from random import Random
from typing import Literal, get_args

from splicewood.errors import InputError
from splicewood.io import limits
from splicewood.io.canonical import build_canonical_tree
from splicewood.io.raw_tree import RawTree
from splicewood.tree import GeneTree

type Shape = Literal["random", "balanced", "caterpillar"]
SHAPES: tuple[Shape, ...] = get_args(Shape.__value__)
RATES = ("birth_rate", "death_rate", "change_rate", "gain_rate", "loss_rate", "switch_rate")
MAX_RATE, MAX_ROOT_TRANSCRIPTS = 100, 1000


@dataclass(frozen=True, slots=True, kw_only=True)
class Scenario:
    """Rates are expected events on a branch of the tree's mean length."""

    genes: int = 12  # ignored, like `shape`, if a tree is given
    shape: Shape = "random"
    transcripts: int = 4  # of the root gene
    exons: int = 30  # of the root gene
    alternative: float = 0.3  # the fraction of exons, at the root and among new ones, that transcripts may skip
    birth_rate: float = 0.08  # for each transcript of the root gene, so that equal death_rate keeps the count stable
    death_rate: float = 0.08  # for each transcript
    change_rate: float = 0.1  # for each transcript
    gain_rate: float = 0.1  # for each gene, as are the next two
    loss_rate: float = 0.1
    switch_rate: float = 0.1  # of an exon between constitutive and alternative
    unannotated: float = 0.0  # the probability that a leaf's transcript is hidden; every gene keeps one
    seed: int = 1

    def __post_init__(self) -> None:
        if self.shape not in SHAPES:
            raise InputError(f"shape must be one of {', '.join(SHAPES)}, got {self.shape!r}")
        counts = ("genes", 1, limits.MAX_GENES), ("transcripts", 1, MAX_ROOT_TRANSCRIPTS)
        for name, minimum, maximum in *counts, ("exons", 1, limits.MAX_EXONS), ("seed", 0, 2**53):
            if not isinstance(value := getattr(self, name), int) or not minimum <= value <= maximum:
                raise InputError(f"{name} must be a whole number from {minimum} to {maximum:,}, got {value}")
        for name, maximum in *((rate, MAX_RATE) for rate in RATES), ("alternative", 1), ("unannotated", 1):
            if not 0 <= (value := getattr(self, name)) <= maximum:
                raise InputError(f"{name.replace('_', ' ')} must be from 0 to {maximum}, got {value}")
        if self.alternative_exons >= self.exons:
            raise InputError(f"{self.transcripts:,} distinct transcripts need {self.alternative_exons + 1} exons")

    @property
    def alternative_exons(self) -> int:
        """The number at the root: at least enough to distinguish its transcripts. One exon is always constitutive."""
        return max(min(round(self.alternative * self.exons), self.exons - 1), (self.transcripts - 1).bit_length())


def generate_tree(shape: Shape, gene_count: int, random: Random) -> GeneTree:
    """Return a tree with leaves g1, g2 and so on. Branch lengths are 1, or from 0.5 to 1.5 in a random (Yule) tree."""
    raw, names = RawTree(), dict[int, str]()
    pending = [(-1, gene_count)]
    while pending:
        parent, size = pending.pop()
        length = round(random.uniform(0.5, 1.5), 2) if shape == "random" else 1.0
        node = raw.add_node(parent, length=None if parent < 0 else length)
        if size == 1:
            names[node] = f"g{len(names) + 1:0{len(str(gene_count))}}"
        else:
            split = random.randint(1, size - 1) if shape == "random" else size // 2 if shape == "balanced" else 1
            pending += [(node, part) for part in sorted((split, size - split), reverse=True)]
    return build_canonical_tree(raw, names)
