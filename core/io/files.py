"""Size-limited reading of an input file, with decompression, decoding and a checksum."""

import gzip
import hashlib
import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

lazy from ftfy import guess_bytes

from splicewood.errors import InputError
from splicewood.family import Source
from splicewood.io import limits
from splicewood.io.atomic import StrPath
from splicewood.io.raw_tree import make_error_at
from splicewood.text import quote_name

_ENCODING_HINT = "Save it as UTF-8, or name its encoding (--encoding)"
GZIP_SIGNATURE = b"\x1f\x8b"
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_BLOCK_BYTES = 1 << 16
_PADDING_CHARACTERS = b" \t\n\r\v\f\0,;:|()[]{}'\"#\xc2\xa0"
_COMMENT_LINES = re.compile(rb"(?:\s*+#[^\n]*+)++\s*+")


@contextmanager
def convert_read_errors(path: str) -> Iterator[None]:
    """Convert I/O, gzip and memory errors within this block to an InputError about `path`."""
    try:
        yield
    except IsADirectoryError:
        raise InputError("expected a file, but this is a directory", path) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"the gzip file is damaged or cut short ({error})", path) from None
    except MemoryError:
        raise InputError("there is not enough memory to read it", path) from None
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", path) from None


def _is_padding(block: bytes) -> bool:
    """Return whether `block` has only whitespace and punctuation, or only comment lines after its first line."""
    if not block[:256].translate(None, _PADDING_CHARACTERS) and not block.translate(None, _PADDING_CHARACTERS):
        return True
    return bool(_COMMENT_LINES.fullmatch(block, block.find(b"\n") + 1))


def _read_blocks(stream: io.BufferedIOBase, max_bytes: int, max_lines: int | None, path: str) -> Iterator[bytes]:
    """Yield `stream` in blocks. Raise `LimitError` as soon as its size, a line or its padding exceeds the limit."""
    block = stream.read(_BLOCK_BYTES)
    is_text, is_json = (
        not block.startswith((GZIP_SIGNATURE, *_WORKBOOK_SIGNATURES)),
        bool(re.match(rb'\s*+\{\s*+"', block)),
    )
    total_bytes = line_bytes = padding_bytes = line_count = 0
    while block:
        total_bytes += len(block)
        limits.check_limit(total_bytes, max_bytes, "bytes", path)
        if is_text and _is_padding(block):
            padding_bytes += len(block)
            quantity = "bytes of only whitespace, separators, brackets, quotes or comment lines"
            limits.check_limit(padding_bytes, limits.MAX_PADDING_BYTES, quantity, path)
        if is_text and not is_json:
            line_bytes = 0 if b"\n" in block or b"\r" in block else line_bytes + len(block)
            limits.check_limit(line_bytes, limits.MAX_LINE_BYTES, "bytes in a line", path)
        if is_text and max_lines:
            line_count += block.count(b"\n") or block.count(b"\r")
            limits.check_limit(line_count, max_lines, "lines", path)
        yield block
        block = stream.read(_BLOCK_BYTES)


class InputFile:
    """The content of a plain or gzipped file, which is non-empty and within the size limit."""

    def __init__(
        self,
        path: StrPath,
        encoding: str | None = None,
        max_bytes: int | None = None,
        raw_bytes: bytes | None = None,
        max_lines: int | None = None,
    ):
        """Read `path`, unless `raw_bytes` already holds its content. `encoding` overrides detection."""
        self.path = os.fspath(path)
        self._encoding, self._max_bytes = encoding, max_bytes or limits.MAX_BYTES
        self._max_lines = max_lines
        if raw_bytes is None:
            with convert_read_errors(self.path), Path(path).open("rb") as file:
                limits.check_limit(os.fstat(file.fileno()).st_size, self._max_bytes, "bytes", self.path)
                raw_bytes = self._read_all(file)
        self.raw_bytes = self.data = raw_bytes
        if self.data.startswith(GZIP_SIGNATURE):
            with convert_read_errors(self.path):
                self.data = self._read_all(gzip.GzipFile(fileobj=io.BytesIO(self.data)))
        if not self.data:
            raise InputError("the file is empty", self.path)

    @property
    def is_workbook(self) -> bool:
        """Whether the data start with an xlsx or xls signature."""
        return self.data.startswith(_WORKBOOK_SIGNATURES)

    @cached_property
    def text(self) -> str:
        """The decoded text, with line endings normalised to LF."""
        with convert_read_errors(self.path):
            text = self._decode_text().removeprefix("\ufeff")
            if "\r" in text:
                text = text.replace("\r\n", "\n").replace("\r", "\n")
        if "\0" in text:
            raise make_error_at(
                f"this is not text: it has a NUL byte. {_ENCODING_HINT}", self.path, text, text.index("\0")
            )
        if not text or text.isspace():
            raise InputError("the file is empty", self.path)
        return text

    def iterate_lines(self) -> Iterator[str]:
        """Yield the lines block by block, so that reading only the first lines of a large file is cheap."""
        text, start = self.text, 0
        while start < len(text):
            if end := text.rfind("\n", start, start + _BLOCK_BYTES) + 1:
                yield from io.StringIO(text[start:end])
            else:  # StringIO would copy a long line at four bytes per character.
                end = text.find("\n", start) + 1 or len(text)
                yield text[start:end]
            start = end

    def to_source(self, role: str) -> Source:
        """Return the provenance record with `role`. Its path is absolute, so the working directory may change."""
        return Source(role, str(Path(self.path).absolute()), hashlib.sha256(self.raw_bytes).hexdigest())

    def _read_all(self, stream: io.BufferedIOBase) -> bytes:
        data = io.BytesIO()
        data.writelines(_read_blocks(stream, self._max_bytes, self._max_lines, self.path))
        return data.getvalue()

    def _decode_text(self) -> str:
        if self._encoding or self.data.isascii():
            try:
                return self.data.decode(self._encoding or "ascii")
            except LookupError:
                raise InputError(
                    f"{quote_name(self._encoding or '')} is not the name of an encoding (--encoding)"
                ) from None
            except ValueError as error:
                raise InputError(f"this is not {self._encoding} text ({error})", self.path) from None

        try:
            text, encoding = guess_bytes(self.data)
        except ValueError as error:
            raise InputError(f"the text is damaged ({error})", self.path) from None
        # Latin-1 text has at most two consecutive non-ASCII characters; a longer run indicates another encoding.
        if (
            not encoding.startswith("utf")
            and "\0" not in text
            and (non_ascii_run := re.search(r"[^\0-\x7f\xa0]{3}", text))
        ):
            raise make_error_at(
                f"the text encoding cannot be detected. {_ENCODING_HINT}", self.path, text, non_ascii_run.start()
            )
        return text
