"""Checksums of generated files, so that a rerun replaces only files that are unmodified."""

import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from splicewood.errors import InputError
from splicewood.io.atomic import (
    StrPath,
    check_output,
    convert_write_errors,
    get_file_status,
    write_atomically,
    write_text,
)

type Checksums = set[tuple[str, str]]  # (SHA-256, file name)


@dataclass(frozen=True)
class OutputDirectory:
    """The files that `command` writes to `path`. Their checksums are kept there in the format of `sha256sum`."""

    path: Path
    command: str
    file_names: Sequence[str]
    # Version 0.1.0 stored no checksums. This returns the names of its unmodified output files.
    find_unmodified_legacy_files: Callable[[Path], Collection[str]]

    @property
    def checksum_path(self) -> Path:
        """The checksum file, which is specific to `command`."""
        return self.path / f".splicewood-{self.command}.sha256"

    def check_replaceable(self, inputs: Sequence[StrPath] = ()) -> Checksums:
        """Return the existing files' checksums. Raise `InputError` if one is an input, modified or not `command`'s."""
        with convert_write_errors(self.path):
            if not self.path.is_dir():
                if get_file_status(self.path):
                    raise InputError("cannot write here: this is a file; give the name of a directory", str(self.path))
                return set()
            paths = {name: self.path / name for name in self.file_names}
            for path in paths.values():
                check_output(path, inputs)
            actual_checksums = _compute_checksums({name: path for name, path in paths.items() if path.is_file()})
            if self.checksum_path.is_file():
                lines = self.checksum_path.read_text("utf-8", "replace").splitlines()
                unmodified_names: Collection[str] = {
                    name for digest, name in actual_checksums if f"{digest}  {name}" in lines
                }
            else:
                unmodified_names = self.find_unmodified_legacy_files(self.path) if actual_checksums else ()
            if modified_names := [
                name for name, path in paths.items() if path.exists() and name not in unmodified_names
            ]:
                raise self.make_modified_error(modified_names)
        return actual_checksums

    def make_modified_error(self, names: Sequence[str]) -> InputError:
        """Return the error for the modified files in `names`."""
        have_verb, be_verb, pronoun = ("has", "was", "it") if len(names) == 1 else ("have", "were", "them")
        return InputError(
            f"{', '.join(names)} {have_verb} changed since 'splicewood {self.command}' wrote {pronoun}, "
            f"or {be_verb} not written by that command, and {be_verb} not overwritten. "
            f"Choose another output directory, or move or delete {pronoun}",
            str(self.path),
        )

    @contextmanager
    def stage_files(self, inputs: Sequence[StrPath] = ()) -> Iterator[dict[str, Path]]:
        """Yield a temporary path for each file name. No file is replaced until all have been written."""
        previous_checksums = self.check_replaceable(inputs)
        with convert_write_errors(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            staged_paths = {name: stack.enter_context(write_atomically(self.path / name)) for name in self.file_names}
            yield staged_paths
            current_checksums = _compute_checksums(staged_paths)
            # Both versions are recorded during the renames, so that an interrupted run can be repeated.
            self._write_checksums(previous_checksums | current_checksums)
        self._write_checksums(current_checksums)

    def _write_checksums(self, checksums: Checksums) -> None:
        write_text(self.checksum_path, [f"{digest}  {name}\n" for digest, name in sorted(checksums)])


def _compute_checksums(paths: Mapping[str, Path]) -> Checksums:
    checksums = set()
    for name, path in paths.items():
        with path.open("rb") as file:
            checksums.add((hashlib.file_digest(file, "sha256").hexdigest(), name))
    return checksums
