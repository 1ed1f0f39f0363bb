"""The gene trees that come with the orthogroups: the user's, and OrthoFinder's."""

from collections.abc import Sequence
from pathlib import Path

from splicewood.batch.family_input import InMemoryFile
from splicewood.genomes.layout import TREE_SUFFIXES, get_suffix
from splicewood.genomes.orthogroups import Orthogroup
from splicewood.io.directories import list_directory
from splicewood.io.files import convert_read_errors
from splicewood.text import fold_name, normalise_name

_DIRECTORY_NAMES = ("trees", "resolvedgenetrees", "genetrees")
_ORTHOFINDER_NAMES = ("Resolved_Gene_Trees", "Gene_Trees")  # used only if the user has no other tree


class UserTrees:
    """An index of the tree files in `directories`, by the name of their orthogroup. Trees are read on demand."""

    def __init__(self, directories: Sequence[Path]):
        tree_directories = sorted(
            (path.name in _ORTHOFINDER_NAMES, _DIRECTORY_NAMES.index(fold_name(path.name)), path)
            for directory in directories
            for path in list_directory(directory)
            if fold_name(path.name) in _DIRECTORY_NAMES
        )
        # For each directory: by name, the file and the offset of the tree's line, or None for a whole file.
        self._indices: list[dict[str, tuple[Path, int | None]]] = []
        for _, _, directory in tree_directories:
            self._indices.append(index := dict[str, tuple[Path, int | None]]())
            for path in sorted(list_directory(directory)):
                stem = normalise_name(Path(path.name.removesuffix(".gz")).stem)
                if path.name in (f"{name}.txt" for name in _ORTHOFINDER_NAMES):
                    index |= _index_lines(path)
                elif get_suffix(path) in (*TREE_SUFFIXES, ".xml", ".phyloxml"):
                    index[stem] = path, None
                    for name in stem.removesuffix("_tree"), Path(stem).stem:  # as in IQ-TREE's NAME.fa.treefile
                        if stem == f"{name}_tree" or not stem[-1].isdigit():
                            index.setdefault(name, (path, None))

    def read_tree(self, orthogroup: Orthogroup) -> InMemoryFile | None:
        """Return the tree of `orthogroup`, or None."""
        names = orthogroup.name, orthogroup.tree_name
        if not (location := next((index[name] for index in self._indices for name in names if name in index), None)):
            return None
        path, offset = location
        if offset is None:
            return InMemoryFile.from_path(path)
        with convert_read_errors(str(path)), path.open("rb") as file:
            file.seek(offset)
            return InMemoryFile(str(path), file.readline())


def _index_lines(path: Path) -> dict[str, tuple[Path, int | None]]:
    """Index the file of OrthoFinder 3, which has a line `NAME: TREE` for each orthogroup."""
    index: dict[str, tuple[Path, int | None]] = {}
    offset = 0
    with convert_read_errors(str(path)), path.open("rb") as file:
        for line in file:
            name, separator, _ = line.partition(b":")
            if separator:
                index[name.decode("utf-8-sig", "replace").strip()] = path, offset + len(name) + 1
            offset += len(line)
    return index
