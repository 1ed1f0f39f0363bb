"""Look up a finished run's families in its pooled tables: by an event on a branch, or by the name of a member."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from splicewood.batch.outputs import FAMILY_BRANCHES, TRANSCRIPTS
from splicewood.errors import InputError
from splicewood.text import unescape_cell

_NAME_COLUMNS = "gene", "transcript"


def read_branch_events(directory: Path, branch: str, event: str) -> dict[str, float]:
    """Return the non-zero values of the column `event` on `branch`, by family."""
    path = directory / FAMILY_BRANCHES
    if not path.exists():
        raise InputError("this table is missing. Repeat the run's command to write it", str(path))
    try:
        return {
            family: float(value)
            for family, name, value in _iterate_rows(path, ("family", "branch", event))
            if name == branch and float(value)
        }
    except ValueError as error:
        raise InputError(
            f"this table needs a family, a branch and a number of {event} in each row", str(path)
        ) from error


def read_member_names(directory: Path) -> dict[str, str]:
    """Return the case-folded genes and transcripts of each family, each preceded by a newline."""
    names: defaultdict[str, set[str]] = defaultdict(set)
    for path in directory / "isoforms.tsv", directory / TRANSCRIPTS:
        for family, *members in _iterate_rows(path, ("family", *_NAME_COLUMNS)) if path.exists() else ():
            names[family].update(members)
    return {family: "\n".join(["", *members]).casefold() for family, members in names.items()}


def _iterate_rows(path: Path, columns: Sequence[str]) -> Iterator[list[str]]:
    """Yield the cells of `columns` in each row of the TSV at `path`. A missing cell is empty."""
    try:
        with path.open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file, delimiter="\t"):
                yield [unescape_cell(row.get(column) or "") for column in columns]
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f"this table cannot be read: {error}", str(path)) from error
