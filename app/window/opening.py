"""Load the user's files as the contents of workspaces."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtWidgets import QWidget

from splicewood.app.window.forests.workspace import Content, ForestWorkspace
from splicewood.app.window.runner import run_and_wait
from splicewood.app.window.welcome import DOLLO_EXAMPLE
from splicewood.app.window.workspace import Workspace
from splicewood.batch.outputs import find_run_file
from splicewood.errors import ChoiceError, InputError, NoTableError
from splicewood.family import Family
from splicewood.io.load import example_family, read_family
from splicewood.io.options import DEFAULT_OPTIONS
from splicewood.io.preview import detect_input_type
from splicewood.project.file import SUFFIX, read_project
from splicewood.project.forests import ForestProject
lazy from splicewood.app.window.batch.workspace import BatchWorkspace
lazy from splicewood.app.window.dollo.dialog import MatrixDialog
lazy from splicewood.app.window.dollo.workspace import DolloWorkspace
lazy from splicewood.app.window.exons.wizard import ExonWizard
lazy from splicewood.app.window.genome_dialog import run_genome_dialog
lazy from splicewood.app.window.importing.dialog import ImportDialog
lazy from splicewood.dollo import Dataset
lazy from splicewood.dollo.reading import example_files, read_rivals
lazy from splicewood.genomes.layout import is_genome_directory
lazy from splicewood.project.dollo import DolloProject

WORKSPACE_KEYS = ("forests", "dollo", "batch")
FILE_FILTERS = ["All files (*)", f"Projects (*{SUFFIX})", "Results (*.json)"]


class LoadedProject(NamedTuple):
    """The loaded contents of workspaces, and their origin."""

    contents: dict[type[Workspace], Any]
    recent_paths: tuple[Path, ...] = ()  # the entry for the recent files list
    project_path: Path | None = None  # the path that Save writes to
    active_index: int = 0
    is_modified: bool = False  # import options were set, which reopening the files would not restore


def get_workspace_class(key: str) -> type[Workspace]:
    """Return the workspace class for `key`. The imports are lazy because the Dollo workspace loads pyqtgraph."""
    if key == ForestWorkspace.key:
        return ForestWorkspace
    if key == "batch":
        return BatchWorkspace

    return DolloWorkspace


def open_example(name: str) -> LoadedProject:
    """Load the bundled family or character matrix `name`."""
    if name == DOLLO_EXAMPLE:
        return LoadedProject(build_dollo_contents(*read_rivals(*example_files())))
    return LoadedProject(_build_family_contents(example_family(name)))


def open_paths(parent: QWidget, paths: Sequence[Path]) -> LoadedProject | None:
    """Load `paths`, with the import dialog if they are incomplete or ambiguous. Return None if it is cancelled."""
    if len(paths) == 1 and is_genome_directory(paths[0]):
        output_directory = run_genome_dialog(parent, paths[0])
        return open_paths(parent, [output_directory]) if output_directory else None
    try:
        loaded = run_and_wait(parent, "Reading", lambda job: _read_paths(paths), cancellable=False)
    except NoTableError as error:
        family_directory = run_exon_wizard(parent, Path(error.path or ""))
        return open_paths(parent, [family_directory]) if family_directory else None
    if isinstance(loaded, LoadedProject):
        return loaded

    dialog = ImportDialog(parent, *loaded)
    accepted, family, input_paths, options = dialog.exec(), dialog.family, dialog.get_paths(), dialog.options
    dialog.deleteLater()
    if not accepted or family is None:
        return None
    return LoadedProject(
        _build_family_contents(family),
        tuple(path for path in input_paths if path),
        is_modified=options != DEFAULT_OPTIONS,
    )


def run_exon_wizard(parent: QWidget, annotations: Path | None = None) -> Path | None:
    """Run the exon wizard on `annotations`. Return the family directory that it wrote, or None if cancelled."""
    wizard = ExonWizard(parent, annotations)
    accepted, family_directory = wizard.exec(), wizard.rules.output.path
    wizard.deleteLater()
    return family_directory if accepted else None


def import_matrix(parent: QWidget) -> LoadedProject | None:
    """Prompt for a tree and a character matrix, and load them. Return None if cancelled."""
    dialog = MatrixDialog(parent)
    accepted, dataset, input_paths, options = dialog.exec(), dialog.dataset, dialog.get_paths(), dialog.options
    dialog.deleteLater()
    return (
        LoadedProject(build_dollo_contents(dataset), input_paths, is_modified=options != DEFAULT_OPTIONS)
        if accepted and dataset
        else None
    )


def build_dollo_contents(*datasets: Dataset) -> dict[type[Workspace], Any]:
    """Return the content of a Dollo workspace for `datasets`: one matrix on one or more trees."""
    return {get_workspace_class("dollo"): DolloProject.from_datasets(*datasets)}


def _read_matrix(*paths: Path) -> LoadedProject | None:
    """Read one of `paths` as a character matrix, and all trees in the others. Return None if every choice fails."""
    for matrix in reversed(paths):
        trees = [path for path in paths if path != matrix]
        with suppress(InputError):
            return LoadedProject(build_dollo_contents(*read_rivals(matrix, trees)), (*trees, matrix))
    return None


def _build_family_contents(family: Family) -> dict[type[Workspace], Any]:
    return {ForestWorkspace: Content(ForestProject.from_family(family))}


def _read_paths(paths: Sequence[Path]) -> LoadedProject | tuple[Path | None, Path | None]:
    """Return the contents of `paths`, or the tree and table paths (None if missing) for the import dialog."""
    if len(paths) == 1 and (run_path := find_run_file(paths[0])):
        return _read_project(run_path)
    file_types = ["json" if path.suffix == SUFFIX else detect_input_type(path) for path in paths]
    if file_types == ["json"]:
        return _read_project(paths[0])
    if len(paths) > 2 and file_types.count("tree") == len(paths) - 1 and "json" not in file_types:
        trees = [path for path, file_type in zip(paths, file_types, strict=True) if file_type == "tree"]
        (matrix,) = set(paths) - set(trees)
        return LoadedProject(build_dollo_contents(*read_rivals(matrix, trees)), (*trees, matrix))
    if "json" in file_types or len(paths) > 2:
        raise InputError("open one project, result or family directory, a tree and a table, or a matrix and its trees")
    if file_types in (["table"], ["table", "tree"], ["family", "tree"], ["table", "family"]):
        tree, table = [None, *reversed(paths)][-2:]
    else:
        tree, table = [*paths, None, None][:2]
    if tree is None or file_types == ["tree"]:
        return tree, table
    try:
        return LoadedProject(_build_family_contents(read_family(tree, table)), (tree, table) if table else (tree,))
    except InputError as error:
        if table and (loaded := _read_matrix(tree, table)):
            return loaded
        if not isinstance(error, ChoiceError):
            raise
        return tree, table


def _read_project(path: Path) -> LoadedProject:
    project = read_project(path, WORKSPACE_KEYS)
    workspace_classes = map(get_workspace_class, project.sections)
    contents = {
        workspace_class: workspace_class.decode_section(project.sections[workspace_class.key], str(path))
        for workspace_class in workspace_classes
    }
    return LoadedProject(
        contents, (path,), None if project.from_result else path, list(project.sections).index(project.active)
    )
