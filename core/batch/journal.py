"""The crash-safe SQLite journal of the completed families in an output directory."""

import hashlib
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from splicewood.batch.outputs import FAMILIES, JOURNAL, RERUN_MARKER, RUN, Archive, OutputSet
from splicewood.batch.summary import PARSIMONY_OUTPUTS, SerialisedSummary
from splicewood.errors import InputError
from splicewood.family import Source
from splicewood.io.atomic import check_output, convert_write_errors, write_text
from splicewood.io.directories import is_file
from splicewood.io.json_files import replace_surrogates
from splicewood.text import escape_control_characters

NOT_RUN = "not run: the batch was interrupted"
_SCHEMA_SQL = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS done (file TEXT PRIMARY KEY, fingerprint, checksum, leaves, row, tree, tally);
    CREATE TABLE IF NOT EXISTS origins (file TEXT PRIMARY KEY, name, source);
    CREATE TABLE IF NOT EXISTS table_checksums (file TEXT PRIMARY KEY, sha256);
    CREATE TABLE IF NOT EXISTS run_values (name TEXT PRIMARY KEY, fingerprint, value);
    COMMIT;
    CREATE TEMP TABLE plan (name TEXT PRIMARY KEY, file TEXT, source, error, fingerprint, tree_path, tree_sha256);
"""
_SOLVED_SQL = "FROM plan CROSS JOIN done USING (file) WHERE error IS NULL"
_TEMPORARY_FILES = f".splicewood-{'[0-9a-f]' * 12}.*"
_RERUN_NOTICE = "A rerun has not finished: the tables here are those of an earlier run. The same command resumes it.\n"
_PARTIAL_FILE = ".unfinished"


class _SavedRow(msgspec.Struct):
    family: str
    json: str | None = None
    on_shared_tree: bool | None = None


class _SavedFamilies(msgspec.Struct):
    families: list[_SavedRow]


class _SavedFormat(msgspec.Struct):
    format: str


class Journal:
    """Table `done` persists across runs; the temporary table `plan` has this run's families, in order."""

    def __init__(self, output_directory: Path, database: sqlite3.Connection, outputs: OutputSet):
        self.output_directory, self._database, self._outputs = output_directory, database, outputs
        self._decode_row = msgspec.msgpack.Decoder(outputs.row_type).decode
        self.archive = Archive(output_directory)

    def claim_directory(self) -> None:
        """Record the command of this run. Raise InputError if the directory holds the results of another."""
        saved = self.get_value("command", b"")
        # Journals from before the record are those of `batch`.
        has_results = self._database.execute("SELECT 1 FROM done").fetchone() or is_file(self.output_directory / RUN)
        command = saved.decode() if saved else PARSIMONY_OUTPUTS.command
        if command != self._outputs.command and (saved or has_results):
            reason = f"this directory holds a run of 'splicewood {command}'. Choose another directory"
            raise InputError(reason, str(self.output_directory))
        self.store_value("command", b"", self._outputs.command.encode())

    def get_value(self, name: str, fingerprint: bytes) -> bytes | None:
        """Return the value that `store_value` saved as `name`, if it had this `fingerprint`."""
        query = "SELECT value FROM run_values WHERE name = ? AND fingerprint = ?"
        row = self._database.execute(query, (name, fingerprint)).fetchone()
        return row[0] if row else None

    def store_value(self, name: str, fingerprint: bytes, value: bytes) -> None:
        """Save and commit `value`, which holds for the whole run, with the `fingerprint` of its inputs."""
        self._database.execute("INSERT OR REPLACE INTO run_values VALUES (?, ?, ?)", (name, fingerprint, value))
        self.commit()

    def register_families(self, families: Iterable[tuple[str, str, str]]) -> None:
        """Register each family's name, file name and source, and remove the temporary files of a killed run."""
        rows = (
            (name, file, escape_control_characters(replace_surrogates(source)), NOT_RUN)
            for name, file, source in families
        )
        self._database.executemany("INSERT INTO plan (name, file, source, error) VALUES (?, ?, ?, ?)", rows)
        (self.output_directory / FAMILIES).mkdir(exist_ok=True)
        for path in self.output_directory / FAMILIES / _PARTIAL_FILE, *self.output_directory.glob(_TEMPORARY_FILES):
            path.unlink(missing_ok=True)
        if is_file(self.output_directory / RUN):
            write_text(self.output_directory / RERUN_MARKER, _RERUN_NOTICE)

    def try_reuse_result(self, name: str, fingerprint: bytes, tree: Source) -> bool:
        """Record the `fingerprint` and `tree` of family `name`, and return whether an intact result can be reused."""
        query = "SELECT file, checksum FROM plan JOIN done USING (file) WHERE name = ? AND done.fingerprint = ?"
        row = self._database.execute(query, (name, fingerprint)).fetchone()
        try:
            is_intact = (
                row is not None and zlib.crc32((self.output_directory / FAMILIES / row[0]).read_bytes()) == row[1]
            )
        except OSError:
            is_intact = False
        update = "UPDATE plan SET error = ?, fingerprint = ?, tree_path = ?, tree_sha256 = ? WHERE name = ?"
        values = None if is_intact else NOT_RUN, fingerprint, os.fsencode(tree.path), tree.sha256, name
        self._database.execute(update, values)
        if is_intact:
            self._record_origin(name)
        return is_intact

    def store_result(self, name: str, json: bytes, summary: SerialisedSummary) -> None:
        """Save the result of family `name`, without fsync: the checksum detects corruption after a power failure."""
        file, fingerprint = self._get_plan_entry(name)
        path, partial_path = self.output_directory / FAMILIES / file, self.output_directory / FAMILIES / _PARTIAL_FILE
        if is_file(path) and not self._is_result_of(name, path):
            self.archive.add_file(path)
        try:
            partial_path.write_bytes(json)
            partial_path.replace(path)
        except OSError:
            partial_path.unlink(missing_ok=True)
            raise
        self._record_origin(name)
        values = file, fingerprint, zlib.crc32(json), summary.leaf_count, summary.row, summary.tree, summary.statistics
        self._database.execute("INSERT OR REPLACE INTO done VALUES (?, ?, ?, ?, ?, ?, ?)", values)
        self._database.execute("UPDATE plan SET error = NULL WHERE name = ?", (name,))

    def record_failure(self, name: str, error: str) -> None:
        """Record `error` for family `name` in this run only. Any earlier result is retained."""
        self._database.execute(
            "UPDATE plan SET error = ? WHERE name = ?", (escape_control_characters(replace_surrogates(error)), name)
        )

    def commit(self) -> None:
        """Commit the stored results, so that they persist if the process is killed."""
        self._database.commit()

    def iterate_rows(self) -> Iterator[tuple[Any, bytes | None]]:
        """Yield each family's summary row, with its serialised tree if it was solved."""
        query = "SELECT name, file, source, error, row, tree FROM plan LEFT JOIN done USING (file) ORDER BY plan.rowid"
        for name, file, source, error, row, tree in self._database.execute(query):
            if error is None:
                yield msgspec.structs.replace(self._decode_row(row), source=source, json=f"{FAMILIES}/{file}"), tree
            else:
                is_retained = (
                    row and self._decode_row(row).family == name and is_file(self.output_directory / FAMILIES / file)
                )
                earlier_json = f"{FAMILIES}/{file}" if is_retained else None
                yield self._outputs.row_type(name, error, source, earlier_json=earlier_json), None

    def count_earlier_results(self) -> int:
        """Return the number of JSON files of earlier runs that this run neither reused nor replaced."""
        query = "SELECT file FROM done EXCEPT SELECT file FROM plan WHERE error IS NULL"
        return sum(is_file(self.output_directory / FAMILIES / file) for (file,) in self._database.execute(query))

    def archive_tables(self, rows: Iterable[Any]) -> None:
        """Archive the existing tables if one was edited, or if they hold a result that `rows` do not replace."""
        paths = [path for name in self._outputs.tables if is_file(path := self.output_directory / name)]
        checksums = dict(self._database.execute("SELECT file, sha256 FROM table_checksums"))
        if paths and (
            self.output_directory / RUN not in paths
            or any(checksums.get(path.name) != _hash_file(path) for path in paths)
            or not self._is_complete_replacement(rows)
        ):
            for path in paths:
                self.archive.add_file(path)

    def finish_run(self) -> None:
        """Remove the rerun marker, and record the tables' checksums so that the next run detects edits."""
        (self.output_directory / RERUN_MARKER).unlink(missing_ok=True)
        rows = (
            (name, _hash_file(path)) for name in self._outputs.tables if is_file(path := self.output_directory / name)
        )
        self._database.execute("DELETE FROM table_checksums")
        self._database.executemany("INSERT INTO table_checksums VALUES (?, ?)", rows)

    def iterate_statistics(self) -> Iterator[tuple[str, bytes, bytes]]:
        """Return the name, serialised tree and serialised statistics of each solved family."""
        return self._database.execute(f"SELECT name, tree, tally {_SOLVED_SQL} ORDER BY plan.rowid")

    def iterate_trees(self) -> Iterator[bytes]:
        """Return the serialised tree of each solved family."""
        return (tree for (tree,) in self._database.execute(f"SELECT tree {_SOLVED_SQL}"))

    def find_shared_tree_candidates(self) -> list[str]:
        """Return the paths of the families' tree file with the most leaves, and of the most frequent one."""
        query = f"""SELECT tree_path, min(plan.rowid) AS first_row, leaves, count(*) AS use_count
            {_SOLVED_SQL} GROUP BY tree_sha256"""
        sort_orders = "leaves DESC, use_count DESC", "use_count DESC, leaves DESC"
        rows = (
            row
            for order in sort_orders
            for row in self._database.execute(f"{query} ORDER BY {order}, first_row LIMIT 1")
        )
        return list(dict.fromkeys(os.fsdecode(row[0]) for row in rows))

    def _is_complete_replacement(self, rows: Iterable[Any]) -> bool:
        if self.archive.directory:  # a family's JSON was overwritten by another family's
            return False
        saved = msgspec.json.decode((self.output_directory / RUN).read_bytes(), type=_SavedFamilies).families
        unreplaced = {row.family: bool(row.on_shared_tree) for row in saved if row.json}
        for row in rows:
            if row.json and (row.on_shared_tree or not unreplaced.get(row.family)):
                unreplaced.pop(row.family, None)
        return not unreplaced

    def _record_origin(self, name: str) -> None:
        query = "INSERT OR REPLACE INTO origins SELECT file, name, source FROM plan WHERE name = ?"
        self._database.execute(query, (name,))

    def _is_result_of(self, name: str, path: Path) -> bool:
        """Return False if `path` is a user's file, or the result of another family with the same file name."""
        query = """SELECT origins.name = plan.name AND origins.source = plan.source
            FROM plan JOIN origins USING (file) WHERE plan.name = ?"""
        if row := self._database.execute(query, (name,)).fetchone():
            return bool(row[0])
        try:  # a killed run may have written the file without committing its origin
            return msgspec.json.decode(path.read_bytes(), type=_SavedFormat).format.startswith("splicewood")
        except msgspec.DecodeError:
            return False

    def _get_plan_entry(self, name: str) -> tuple[str, bytes]:
        row = self._database.execute("SELECT file, fingerprint FROM plan WHERE name = ?", (name,)).fetchone()
        return row[0], row[1]


def _hash_file(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


@contextmanager
def open_journal(
    output_directory: Path, inputs: list[str], outputs: OutputSet = PARSIMONY_OUTPUTS
) -> Iterator[Journal]:
    """Lock the journal of `output_directory`. Raise InputError if an output would replace an unrelated file."""
    path = output_directory / JOURNAL
    with convert_write_errors(output_directory):
        if output_directory.exists() and not output_directory.is_dir():
            raise InputError("this is a file; give a directory for the results", str(output_directory))
        for name in () if is_file(path) else (*outputs.tables, FAMILIES):
            if os.path.lexists(output_directory / name):
                raise InputError(
                    f"{name} exists, and no batch run made it. Choose another directory", str(output_directory)
                )
        output_directory.mkdir(parents=True, exist_ok=True)
        for name in outputs.tables:
            check_output(output_directory / name, inputs)
        try:
            database = sqlite3.connect(path, timeout=1)
            try:
                database.executescript(_SCHEMA_SQL)
                journal = Journal(output_directory, database, outputs)
                journal.claim_directory()
                yield journal
            finally:
                try:
                    database.commit()
                finally:
                    database.close()
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise InputError("another run is writing to this directory", str(output_directory)) from None
            is_corrupt = error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
            raise InputError(f"{error}{'. Choose another directory' if is_corrupt else ''}", str(path)) from None
