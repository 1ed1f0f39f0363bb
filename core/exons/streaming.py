"""Chunked, cancellable reading of large files."""

from collections.abc import Iterator
from contextlib import contextmanager
from gzip import BadGzipFile
from pathlib import Path

lazy from isal import igzip, isal_zlib

from splicewood.errors import InputError, StoppedError
from splicewood.jobs import Halt, Job

_CHUNK_BYTES = 1 << 22


@contextmanager
def raise_on_halt() -> Iterator[None]:
    """Convert `Halt` to `StoppedError`, because a partial table is not a usable result."""
    try:
        yield
    except Halt as halt:
        raise StoppedError(halt.reason) from None


def is_gzip(path: Path) -> bool:
    """Return whether `path` starts with the gzip magic number."""
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def read_chunks(path: Path, job: Job) -> Iterator[bytes]:
    """Yield `path` in chunks of complete lines. A line longer than `_CHUNK_BYTES` may be split."""
    try:
        with igzip.IGzipFile(path) if is_gzip(path) else path.open("rb") as file:
            chunk = file.read(_CHUNK_BYTES).removeprefix(b"\xef\xbb\xbf")
            if b"\0" in chunk or (b"\r" in chunk and b"\n" not in chunk):
                raise InputError("this is not plain text in lines. Save it as UTF-8, with Unix line ends", str(path))
            while chunk:
                job.raise_if_stopped()
                chunk += file.readline(_CHUNK_BYTES)
                yield chunk if chunk.endswith(b"\n") else chunk + b"\n"
                chunk = file.read(_CHUNK_BYTES)
    except (BadGzipFile, EOFError, isal_zlib.error) as error:
        raise InputError(f"the gzip file is damaged or truncated ({error})", str(path)) from None
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", str(path)) from None
