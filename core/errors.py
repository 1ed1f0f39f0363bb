"""Exceptions with user-facing messages."""

from collections.abc import Mapping
from typing import NamedTuple


class SplicewoodError(Exception):
    """A failure that is reported as a message, without a traceback."""


class InputError(SplicewoodError, ValueError):
    """An invalid file or setting, with an optional path, line and column."""

    def __init__(self, reason: str, path: str | None = None, line: int | None = None, column: int | None = None):
        super().__init__(reason, path, line, column)
        self.reason, self.path, self.line, self.column = reason, path, line, column

    def __str__(self) -> str:
        location_parts = [self.path, self.line and f"line {self.line}", self.column and f"column {self.column}"]
        location = ", ".join(str(part) for part in location_parts if part)
        return f"{location}: {self.reason}" if location else self.reason


class NoTableError(InputError):
    """A directory has annotations but no exon table."""


class NoForestError(SplicewoodError):
    """It is proven that no forest exists: exon changes are forbidden, but the link rule requires one."""


class StoppedError(SplicewoodError):
    """A job was cancelled or timed out before it had any result."""


class ChoiceError(InputError):
    """Ambiguous input that a field of `ReadOptions` resolves. Attributes list the valid choices."""

    def __reduce__(self) -> tuple[object, ...]:
        # Subclasses have their own signatures, which the default would call with `args`.
        return Exception.__new__, (type(self), *self.args), self.__dict__


class UnrootedTreeError(ChoiceError):
    """The tree is unrooted. Set `outgroup`, `midpoint` (if `has_lengths`) or `keep_root`."""

    def __init__(self, reason: str, path: str | None, leaves: tuple[str, ...], has_lengths: bool):
        super().__init__(reason, path)
        self.leaves, self.has_lengths = leaves, has_lengths


class TreeChoiceError(ChoiceError):
    """The file contains several trees, named in `trees` ("" if unnamed). Set `tree`."""

    def __init__(self, reason: str, path: str | None, trees: tuple[str, ...]):
        super().__init__(reason, path)
        self.trees = trees


class SheetChoiceError(ChoiceError):
    """Several sheets of the workbook could be the exon table. Set `sheet`."""

    def __init__(self, reason: str, path: str | None, sheets: tuple[str, ...]):
        super().__init__(reason, path)
        self.sheets = sheets


class ColumnsError(ChoiceError):
    """The column roles cannot be detected. Set `columns`; `preview_table` shows the cells."""


class AbsenceChoiceError(ChoiceError):
    """One of a matrix's `words` may mean absence. Set `absent` to it, or to "0" if all are variants."""

    def __init__(self, reason: str, path: str | None, line: int | None, words: tuple[str, ...]):
        super().__init__(reason, path, line)
        self.words = words


class NameReport(NamedTuple):
    """The result of matching a table's gene names to a tree's leaf names. All fields are sorted."""

    matched: Mapping[str, str]  # leaf name by gene name
    unmatched_genes: tuple[str, ...]  # in the table only
    unmatched_leaves: tuple[str, ...]  # in the tree only, so pruned
    near: Mapping[str, tuple[str, ...]]  # by unmatched gene: similar leaf names, best match first


class NamesError(ChoiceError):
    """The table's genes and the tree's leaves differ; `report` lists the mismatches."""

    def __init__(self, reason: str, path: str | None, line: int | None, report: NameReport):
        super().__init__(reason, path, line)
        self.report = report


class GenesNotInTreeError(NamesError):
    """Some genes of the table are not leaves. Set `renames`, `near_matches="accept"` or `drop_unmatched`."""


class NearMatchError(NamesError):
    """An unmatched gene's name nearly matches a leaf's. Set `renames` or `near_matches`."""
