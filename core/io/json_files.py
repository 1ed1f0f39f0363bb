"""JSON documents: common header fields, line-oriented writing, and validated reading."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, TypedDict

import msgspec
from msgspec import Meta

from splicewood.errors import InputError
from splicewood.family import Source
from splicewood.io import limits, output_kinds
from splicewood.io.atomic import StrPath, write_atomically
from splicewood.io.files import InputFile
from splicewood.text import escape_control_characters
from splicewood.version import __version__

type Index = Annotated[int, Meta(ge=0, lt=2**31)]


class Program(TypedDict):
    """What wrote the file."""

    name: str
    version: str


class InputRecord(TypedDict):
    """A file that was read, with the SHA-256 of its bytes as stored."""

    role: str
    path: str
    sha256: str


def get_program_record() -> Program:
    """Return the name and version of this program."""
    return {"name": "splicewood", "version": __version__}


def make_document_header(format_name: str, version: int) -> dict[str, Any]:
    """Return the header fields of a document of `format_name` and `version`."""
    return {"format": format_name, "version": version, "program": get_program_record()}


def make_input_records(sources: Iterable[Source]) -> list[InputRecord]:
    """Return the JSON records of `sources`."""
    return [
        {"role": source.role, "path": replace_surrogates(source.path), "sha256": source.sha256} for source in sources
    ]


def replace_surrogates(text: str) -> str:
    """Return `text` with the undecodable bytes of a file name replaced, since JSON must be valid Unicode."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def iterate_json_chunks(document: Mapping[str, Any], indent: bytes = b" ") -> Iterator[bytes]:
    """Yield `document` as JSON with one line per field and per list record, for line-oriented tools.

    A field may be an iterator of records, which is streamed.
    """
    encode = msgspec.json.Encoder().encode
    for field_index, (key, value) in enumerate(document.items()):
        yield (b",\n" if field_index else b"{\n") + indent + encode(key) + b": "
        if _is_record_list(value) or isinstance(value, Iterator):
            yield b"["
            for record_index, record in enumerate(value):
                yield (b",\n " if record_index else b"\n ") + indent + encode(record)
            yield b"\n" + indent + b"]"
        elif isinstance(value, dict) and any(map(_is_record_list, value.values())):
            yield from iterate_json_chunks(value, indent + b" ")
        else:
            yield encode(value)
    yield b"\n" + indent[1:] + b"}" if document else b"{}"
    if len(indent) == 1:
        yield b"\n"


def write_json(path: StrPath, document: Mapping[str, Any], inputs: Iterable[StrPath] = ()) -> None:
    """Atomically write `document` to `path` as JSON, with null for NaN and infinity. NumPy scalars are invalid."""
    kind = output_kinds.make_json_kind(document["format"]) if "format" in document else None
    with write_atomically(path, inputs, kind) as temporary_path, temporary_path.open("wb") as file:
        file.writelines(iterate_json_chunks(document))


def read_json(path: StrPath) -> dict[str, Any]:
    """Return the top-level object of the JSON file at `path`."""
    file = InputFile(path, max_bytes=limits.MAX_JSON_BYTES)
    try:
        return msgspec.json.decode(file.text, type=dict[str, Any])
    except MemoryError:
        raise InputError("there is not enough memory to read it", file.path) from None
    except (msgspec.MsgspecError, RecursionError, ValueError) as error:
        raise InputError(f"this is not a JSON file of splicewood's, or it is damaged: {error}", file.path) from None


def check_format_version(document: Mapping[str, object], expected_version: int, path: str | None) -> None:
    """Raise InputError unless the `version` of `document`, read from `path`, is `expected_version`."""
    if (version := validate_document(document.get("version"), int, path)) != expected_version:
        raise InputError(f"the file has version {version} of its format, which needs a newer splicewood", path)


def validate_document[T](document: object, document_type: type[T], path: str | None) -> T:
    """Validate `document` against `document_type`, and return the fields that the type declares."""
    try:
        return msgspec.convert(document, document_type)
    except msgspec.ValidationError as error:
        raise make_corrupt_file_error(str(error), path) from None


def generate_json_schema(document_type: object, title: str) -> dict[str, Any]:
    """Return the JSON Schema of `document_type`, with `title`."""
    schema = msgspec.json.schema(document_type)
    root_schema = schema["$defs"].pop(schema["$ref"].rpartition("/")[2]) | {"title": title}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **root_schema, "$defs": schema["$defs"]}


def make_corrupt_file_error(reason: str, path: str | None) -> InputError:
    """Return the error for a saved file at `path` that fails validation because of `reason`."""
    return InputError(f"the file is damaged: {escape_control_characters(reason[:300])}", path)


def _is_record_list(value: object) -> bool:
    return isinstance(value, Sequence) and len(value) > 0 and isinstance(value[0], dict)
