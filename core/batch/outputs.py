"""The files of a run's output directory, and copies of those that a rerun does not replace."""

import os
import shutil
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from splicewood.errors import InputError
from splicewood.io.atomic import write_atomically
from splicewood.io.directories import is_file

JOURNAL, FAMILIES = ".splicewood-journal", "families"
RUN, SUMMARY, TRANSCRIPTS = "run.json", "summary.tsv", "transcripts.tsv"
BRANCHES, MATRIX, TREE = "branches.tsv", "exon_matrix.tsv", "shared_tree.nwk"
FAMILY_BRANCHES = "family_branches.tsv"
RERUN_MARKER = "rerun_unfinished.txt"  # exists from the start of a rerun until it has written its tables
ARCHIVE_PREFIX = "earlier-"


class OutputSet(NamedTuple):
    """The tables that one command writes beside its summary."""

    command: str
    row_type: type[Any]  # of the summary: a Struct that starts with `family`, `status` and `source`
    family_tables: tuple[str, ...]
    shared_tree_tables: tuple[str, ...]  # written only if the families share a tree

    @property
    def tables(self) -> tuple[str, ...]:
        """The names of all files that describe the whole run."""
        return RUN, SUMMARY, *self.family_tables, *self.shared_tree_tables


def find_run_file(path: Path) -> Path | None:
    """Return the run.json for `path` if that is a run's output directory or its summary; otherwise None."""
    directory = path.parent if path.name == SUMMARY else path
    if is_file(directory / RUN) and os.path.lexists(directory / FAMILIES):
        return directory / RUN
    if is_file(directory / JOURNAL):
        raise InputError("this run has not finished. If it was killed, the same command resumes it", str(directory))
    return None


class Archive:
    """`directory` is the first unused `earlier-N` in `output_directory`. It is None until a file is added."""

    def __init__(self, output_directory: Path):
        self._output_directory = output_directory
        self.directory: Path | None = None

    def add_file(self, path: Path) -> None:
        """Copy `path`, which is in the output directory, to the same relative path in the archive."""
        self.directory = self.directory or self._create_directory()
        destination = self.directory / path.relative_to(self._output_directory)
        destination.parent.mkdir(exist_ok=True)
        with write_atomically(destination) as temporary:
            shutil.copyfile(path, temporary)

    def _create_directory(self) -> Path:
        candidates = (self._output_directory / f"{ARCHIVE_PREFIX}{number}" for number in count(1))
        directory = next(path for path in candidates if not path.exists(follow_symlinks=False))
        directory.mkdir()
        return directory
