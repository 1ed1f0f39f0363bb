"""The top-level structure of a project file, and the camera state that its sections share."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta

from splicewood.errors import InputError
from splicewood.io.atomic import StrPath
from splicewood.io.json_files import make_document_header, read_json, write_json

type FitMode = Literal["auto", "page", "width", "none"]  # auto: fit the page, down to the minimum legible zoom
MAX_ZOOM = 12.0
type _Coordinate = Annotated[float, Meta(ge=-1e12, le=1e12)]


@dataclass(frozen=True, slots=True)
class Camera:
    """A view transform. `zoom` applies if `fit` is "none". `left` and `top` are in figure units, or None for the
    default.
    """

    fit: FitMode = "auto"
    zoom: Annotated[float, Meta(ge=1e-9, le=MAX_ZOOM)] = 1.0
    left: _Coordinate | None = None
    top: _Coordinate | None = None


FORMAT, VERSION, SUFFIX = "splicewood.project", 1, ".splicewood"
# Maps each result format to its workspace key and its field in that section.
_RESULT_FORMATS = {
    "splicewood.forests": ("forests", "result"),
    "splicewood.orthologs": ("forests", "result"),
    "splicewood.sweep": ("forests", "sweep"),
    "splicewood.batch": ("batch", "run"),
    "splicewood.orthologs.batch": ("batch", "run"),
}


class Project(NamedTuple):
    """Sections by workspace key. A result file is read as one section that contains only the result."""

    sections: dict[str, dict[str, Any]]
    active: str
    from_result: bool = False


def write_project(path: StrPath, project: Project, inputs: Iterable[StrPath] = ()) -> None:
    """Write `project` to `path` atomically. Raise `InputError` if `path` is one of `inputs`."""
    write_json(
        path,
        {**make_document_header(FORMAT, VERSION), "active": project.active, "workspaces": project.sections},
        inputs,
    )


def read_project(path: StrPath, known_workspaces: Collection[str] | None) -> Project:
    """Read a project or result file. Reject a workspace not in `known_workspaces`, if given: saving would drop it."""
    document = read_json(path)
    format_name, version, sections = (document.get(field) for field in ("format", "version", "workspaces"))
    if isinstance(format_name, str) and format_name in _RESULT_FORMATS:
        key, field = _RESULT_FORMATS[format_name]
        return Project({key: {field: document}}, key, from_result=True)
    if format_name != FORMAT:
        raise InputError("this is neither a splicewood project nor a result that the window can show", str(path))
    newer_version_error = InputError("this project was saved by a newer splicewood; update to open it", str(path))
    if isinstance(version, int) and version > VERSION:
        raise newer_version_error
    if version != VERSION or not isinstance(sections, dict) or not sections:
        raise InputError("this project is damaged: it lacks its version or its workspaces", str(path))
    if known_workspaces is not None and not all(key in known_workspaces for key in sections):
        raise newer_version_error
    if not all(isinstance(section, dict) for section in sections.values()):
        raise InputError("this project is damaged: a workspace is not a JSON object", str(path))
    active = str(document.get("active"))
    return Project(sections, active if active in sections else next(iter(sections)))
