"""Preferences that persist between runs of the application."""

from pathlib import Path

from PySide6.QtCore import QSettings

MAX_RECENT_FILES = 8


def open_preferences() -> QSettings:
    """Open the user's preferences file."""
    return QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "splicewood", "splicewood")


def get_recent_files() -> list[tuple[Path, ...]]:
    """Return the recent entries whose files exist, newest first. An entry is one path, or a tree and a table."""
    return [paths for paths in _read_recent_entries() if paths and all(path.exists() for path in paths)]


def add_recent_files(*paths: Path) -> None:
    """Insert `paths` as the first entry of the recent files list."""
    entry = tuple(path.absolute() for path in paths)
    entries = [entry, *(other for other in _read_recent_entries() if other != entry)][:MAX_RECENT_FILES]
    open_preferences().setValue("recent", ["\n".join(map(str, paths)) for paths in entries])
    set_last_directory(entry[0])


def clear_recent_files() -> None:
    """Clear the recent files list."""
    open_preferences().remove("recent")


def get_last_directory() -> Path:
    """Return the initial directory of file dialogs."""
    return Path(str(open_preferences().value("folder", str(Path.cwd()))))


def set_last_directory(path: Path) -> None:
    """Store the parent of `path` as the initial directory of file dialogs."""
    open_preferences().setValue("folder", str(path.absolute().parent))


def _read_recent_entries() -> list[tuple[Path, ...]]:
    entries = open_preferences().value("recent", [], list)
    return [tuple(map(Path, str(entry).splitlines())) for entry in entries] if isinstance(entries, list) else []
