"""Atomic file output that never replaces an input, a stream, or a file of another kind."""

import errno
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple
lazy import fcntl
lazy import shutil
lazy import tempfile

from splicewood.errors import InputError

type StrPath = str | os.PathLike[str]

_STANDARD_STREAMS = {"/dev/stdin": 0, "/dev/stdout": 1, "/dev/stderr": 2}
_MAX_SYMLINK_DEPTH = 40

_temporary_paths: set[Path] = set()
_confirmed_files: set[tuple[int, ...]] = set()


class OutputKind(NamedTuple):
    """A type of output file. `matches` tests whether an existing, non-empty file is of this type."""

    description: str
    matches: Callable[[BinaryIO], bool]


def check_output(path: StrPath, inputs: Iterable[StrPath] = (), kind: OutputKind | None = None) -> None:
    """Raise InputError if `path` is one of `inputs`, is not writable, or is a non-empty file of another `kind`."""
    with convert_write_errors(path):
        descriptor = find_descriptor(path)
        status = get_file_status(path) if descriptor is None else os.fstat(descriptor)
        if status and not stat.S_ISCHR(status.st_mode) and any(_is_same_file(status, source) for source in inputs):
            raise InputError("this file is an input, so it is not overwritten; choose another name", str(path))
        if status and stat.S_ISDIR(status.st_mode):
            raise InputError("this is a directory; specify a file name", str(path))
        if descriptor is not None:
            if os.name == "posix" and fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
                raise InputError(f"cannot write here: file descriptor {descriptor} is read-only", str(path))
            return
        required_paths = [Path(path)] if status else []
        if not is_stream(path):
            directory = Path(os.path.realpath(path)).parent
            directory_status = get_file_status(directory)
            if not (directory_status and stat.S_ISDIR(directory_status.st_mode)):
                raise InputError("cannot write here: the directory does not exist", str(path))
            required_paths.append(directory)
        if not all(os.access(required_path, os.W_OK) for required_path in required_paths):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        if (
            kind
            and status
            and status.st_size
            and not is_stream(path)
            and _get_file_version(status) not in _confirmed_files
        ):
            with Path(path).open("rb") as file:
                if not kind.matches(file):
                    reason = f"this file is not {kind.description}, so it is not overwritten"
                    raise InputError(f"{reason}; choose another name, or delete it", str(path))


def confirm_replacement(path: StrPath) -> None:
    """Record the user's confirmation that the current version of `path` may be replaced, regardless of its kind."""
    with suppress(OSError):
        _confirmed_files.add(_get_file_version(Path(path).stat()))


@contextmanager
def write_atomically(path: StrPath, inputs: Iterable[StrPath] = (), kind: OutputKind | None = None) -> Iterator[Path]:
    """Yield a temporary path with the suffix of `path`. On success it replaces `path`, or is appended to a stream."""
    check_output(path, inputs, kind)
    with convert_write_errors(path):
        target, is_stream_target = Path(os.path.realpath(path)), is_stream(path)
        directory = Path(tempfile.gettempdir()) if is_stream_target else target.parent
        temporary_path = directory / f".splicewood-{os.urandom(6).hex()}{Path(path).suffix}"
        _temporary_paths.add(temporary_path)
        try:
            temporary_path.touch(0o600 if is_stream_target else 0o666, exist_ok=False)
            yield temporary_path
            if is_stream_target:
                _append_to_stream(temporary_path, path)
                return
            with temporary_path.open("rb+") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, temporary_path)
            temporary_path.replace(target)
        finally:
            temporary_path.unlink(missing_ok=True)
            _temporary_paths.discard(temporary_path)


def remove_temporary_files() -> None:
    """Delete the temporary files of writes in progress, before an exit that skips `finally` blocks."""
    for path in list(_temporary_paths):
        with suppress(OSError):
            path.unlink()


def write_text(
    path: StrPath, text: str | Iterable[str], inputs: Iterable[StrPath] = (), kind: OutputKind | None = None
) -> None:
    """Atomically write `text`, a string or an iterable of chunks, to `path` as UTF-8."""
    with (
        write_atomically(path, inputs, kind) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="") as file,
    ):
        file.writelines([text] if isinstance(text, str) else text)


def get_file_status(path: StrPath) -> os.stat_result | None:
    """Return None if `path` does not exist. Unlike `Path.exists`, raise OSError if that cannot be determined."""
    try:
        return Path(path).stat()
    except FileNotFoundError, NotADirectoryError:
        return None


def find_descriptor(path: StrPath) -> int | None:
    """Return the file descriptor that `path` names, as /dev/stdout and /dev/fd/3 do, also through symbolic links."""
    link = Path(path)
    for _ in range(_MAX_SYMLINK_DEPTH):
        if link.as_posix() in _STANDARD_STREAMS:
            return _STANDARD_STREAMS[link.as_posix()]
        if link.name.isdecimal():
            directory = Path(os.path.realpath(link.parent))
            if directory == Path("/dev/fd") or directory.full_match(f"/proc/{os.getpid()}/**/fd"):
                return int(link.name)
        if not link.is_symlink():
            break
        link = link.parent / link.readlink()
    return None


def is_stream(path: StrPath) -> bool:
    """Return whether `path` is a file descriptor, a pipe or a device."""
    return find_descriptor(path) is not None or (
        Path(path).exists() and not (Path(path).is_file() or Path(path).is_dir())
    )


@contextmanager
def convert_write_errors(path: StrPath) -> Iterator[None]:
    """Convert an OSError within this block to an InputError about writing `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write here: {error.strerror or error}", str(path)) from error


def _append_to_stream(source: Path, path: StrPath) -> None:
    # Reopening /dev/stdout would lose the offset and the append mode of a shell's redirection.
    descriptor = find_descriptor(path)
    if descriptor in (1, 2):
        (sys.stdout if descriptor == 1 else sys.stderr).flush()
    with source.open("rb") as file, open(path if descriptor is None else os.dup(descriptor), "wb") as stream:  # noqa: PTH123
        shutil.copyfileobj(file, stream)


def _get_file_version(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def _is_same_file(status: os.stat_result, source: StrPath) -> bool:
    try:
        return os.path.samestat(status, Path(source).stat())
    except OSError, ValueError:
        return False
