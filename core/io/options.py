"""Options that resolve ambiguous input."""

from dataclasses import dataclass
from typing import Literal

from splicewood.errors import InputError

type Shape = Literal["list", "long", "matrix"]
type NearMatches = Literal["refuse", "accept", "ignore"]


@dataclass(frozen=True, slots=True)
class Columns:
    """The shape of an exon table, and the 0-based index of the column for each role."""

    shape: Shape
    gene: int
    transcript: int
    exons: tuple[int, ...]  # list: usually one, else read left to right; long: one; matrix: one for each exon
    rank: int | None = None  # long: a number that orders a transcript's rows from 5' to 3'
    header_line: int = 1  # 1-based; the data start after it; 0 if there is no header
    variant: int | None = None  # long: the exon's variant, if any
    presence: int | None = None  # long: 1 or 0, if the table also has rows for absent exons

    def __post_init__(self) -> None:
        indices = self.used_indices
        if self.shape not in ("list", "long", "matrix"):
            raise InputError(f"shape must be list, long or matrix, got {self.shape!r}")
        if not self.exons or (self.shape == "long" and len(self.exons) > 1):
            raise InputError(f"choose one exon column, got {len(self.exons)}; only a list or a matrix may have several")
        if min(indices) < 0 or len(set(indices)) < len(indices):
            raise InputError("the gene, transcript and exon columns must be distinct, with no negative index")
        if self.header_line < (self.shape == "matrix"):
            raise InputError("a matrix needs a header, which names its exons")

    @property
    def used_indices(self) -> list[int]:
        """The indices of all columns that are read."""
        optional_columns = (self.rank, self.variant, self.presence)
        return [self.gene, self.transcript, *self.exons, *(column for column in optional_columns if column is not None)]


@dataclass(frozen=True, slots=True, kw_only=True)
class ReadOptions:
    """Options for reading a family. The defaults accept unambiguous input and reject ambiguous input."""

    tree: int | str | None = None  # selects one of several trees, by 1-based number or by name
    outgroup: tuple[str, ...] = ()  # root the tree between these leaves and the rest
    midpoint: bool = False  # root the tree at the midpoint of its longest path
    keep_root: bool = False  # accept the root as written
    sheet: str | None = None  # of a workbook
    columns: Columns | None = None  # overrides column detection
    encoding: str | None = None  # for text that is not Unicode or Windows-1252
    renames: tuple[tuple[str, str], ...] = ()  # (gene in the table, leaf of the tree)
    # The policy for a gene whose name nearly matches a leaf. "accept": match them if they differ only in case,
    # punctuation or a version suffix, and the match is unique. "ignore": treat them as distinct, so the gene may be
    # dropped; this also allows exons, or transcripts of a long table, that differ only in case.
    near_matches: NearMatches = "refuse"
    drop_unmatched: bool = False  # drop the table's genes that are not in the tree
    absent: str | None = None  # the word for absence in a matrix; its one other word is then presence
    counts: bool = False  # a character matrix holds copy numbers, so any number above 0 is presence

    def __post_init__(self) -> None:
        if isinstance(self.outgroup, str):
            object.__setattr__(self, "outgroup", (self.outgroup,))
        if bool(self.outgroup) + self.midpoint + self.keep_root > 1:
            raise InputError("choose one way to root the tree: an outgroup, the midpoint or the root as written")
        if self.near_matches not in ("refuse", "accept", "ignore"):
            raise InputError(f"near_matches must be refuse, accept or ignore, got {self.near_matches!r}")


DEFAULT_OPTIONS = ReadOptions()
