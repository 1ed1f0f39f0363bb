"""Discovery of the tree and the exon table in a family directory or a ThorAxe directory."""

import os
import stat
from pathlib import Path

from splicewood.errors import InputError, NoTableError
from splicewood.io.atomic import StrPath, get_file_status
from splicewood.io.files import convert_read_errors
from splicewood.text import format_names

PATH_TABLE = "path_table.csv"
FASTA_SUFFIXES = (".fa", ".fasta", ".fna", ".fas", ".ffn", ".fsa")
_TREE_SUFFIXES = (".nwk", ".newick", ".nh", ".nhx", ".tre", ".tree", ".treefile", ".nex", ".nexus", ".xml", ".phyloxml")
_TABLE_SUFFIXES = (".tsv", ".csv", ".xlsx", ".txt")


def is_directory(path: StrPath) -> bool:
    """Return whether `path` is a directory; False if it is inaccessible, so that opening it reports the cause."""
    return os.path.isdir(path)  # noqa: PTH112


def is_file(path: StrPath) -> bool:
    """Return whether `path` is a regular file. Raise InputError if it is inaccessible."""
    with convert_read_errors(str(path)):
        status = get_file_status(path)
    return status is not None and stat.S_ISREG(status.st_mode)


def list_directory(directory: Path) -> list[Path]:
    """Return the entries of `directory`, or none if it does not exist. Raise InputError if it is unreadable."""
    with convert_read_errors(str(directory)):
        status = get_file_status(directory)
        return list(directory.iterdir()) if status and stat.S_ISDIR(status.st_mode) else []


def find_files(directory: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """Return the visible entries of `directory` that have one of `suffixes`, gzipped or not, sorted."""
    paths = (path for path in list_directory(directory) if not path.name.startswith((".", "~$")))
    return sorted(path for path in paths if path.name.lower().removesuffix(".gz").endswith(suffixes))


def find_table(directory: Path) -> Path:
    """Return the path of the exon table in `directory`. Raise InputError if there is none."""
    table_path = _find_by_stem(directory, "exons", _TABLE_SUFFIXES)
    for name in (
        PATH_TABLE,
        f"thoraxe/{PATH_TABLE}",
        "s_exon_table.csv",
        "thoraxe/s_exon_table.csv",
        "transcripts.txt",
    ):
        table_path = table_path or (directory / name if is_file(directory / name) else None)
    if table_path:
        return table_path
    has_sources = find_files(directory, FASTA_SUFFIXES) or _find_by_stem(directory, "coordinates", _TABLE_SUFFIXES)
    if any((directory / name).exists() for name in ("Ensembl", "exonstable.tsv", "genes.tsv")) or (
        has_sources and find_tree_file(directory)
    ):
        raise NoTableError(
            "this directory has annotations or sequences, but no exon table yet: 'splicewood exons' builds one",
            str(directory),
        )
    raise InputError(f"this directory has neither exons.tsv nor ThorAxe's {PATH_TABLE}", str(directory))


def find_tree_file(directory: Path) -> Path | None:
    """Return the file in `directory` named `tree` with a tree suffix, or None."""
    return _find_by_stem(directory, "tree", _TREE_SUFFIXES)


def find_tree_for_table(directory: Path, table_path: Path) -> Path:
    """Return the tree for `table_path`: that of `directory`, else Ensembl's, else the one that ThorAxe wrote."""
    ensembl_directory = find_ensembl_directory(table_path)
    tree_path = find_tree_file(directory)
    if not tree_path and ensembl_directory and is_file(ensembl_directory / "exonstable.tsv"):
        tree_path = find_tree_file(ensembl_directory)
    tree_path = tree_path or find_tree_file(table_path.parent / "phylosofs")
    if not tree_path:
        raise InputError("this directory has no tree.nwk. Add one, or give a tree file first", str(directory))
    return tree_path


def find_ensembl_directory(table_path: Path) -> Path | None:
    """Return the Ensembl download directory of the ThorAxe table at `table_path`, or None."""
    ancestors = table_path.resolve().parents[:3] if is_thoraxe(table_path) else ()
    return next((directory / "Ensembl" for directory in ancestors if (directory / "Ensembl").is_dir()), None)


def is_thoraxe(table_path: Path) -> bool:
    """Return whether `table_path` has the name of a ThorAxe output file."""
    return table_path.name in (PATH_TABLE, "s_exon_table.csv", "transcripts.txt")


def derive_family_name(path: Path) -> str:
    """Return the last component of `path` that is not a generic name, such as `exons` or `tree`."""
    generic_names = {"exons", "tree", "table", "transcripts", "path_table", "s_exon_table", "thoraxe", "phylosofs"}
    if not (path.is_file() or path.is_dir()):
        return ""  # a pipe
    path = path.resolve()
    names = [
        path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem,
        *(parent.name for parent in path.parents),
    ]
    return next(name for name in names if name.lower() not in generic_names)


def _find_by_stem(directory: Path, stem: str, suffixes: tuple[str, ...]) -> Path | None:
    if os.path.lexists(default_path := directory / (stem + suffixes[0])):
        return default_path
    names = {stem + suffix for suffix in suffixes}
    matches = sorted(path for path in list_directory(directory) if path.name.lower().removesuffix(".gz") in names)
    if len(matches) > 1:
        reason = (
            f"several files match {stem}.*: {format_names([path.name for path in matches])}. Give the files by name"
        )
        raise InputError(reason, str(directory))
    return next(iter(matches), None)
