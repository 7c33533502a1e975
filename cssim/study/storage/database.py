"""The SQLite file under a store: rows of bytes, each with a checksum.

SQLite can check its own structure, but not the data inside it. A flipped bit in a row of scores
would give other numbers in silence, so every row is checked whenever it is read.
"""

import os
import shutil
import sqlite3
import tempfile
import threading
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from cssim.core.errors import InputError
from cssim.core.forking import hold_during_fork

FORMAT_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"cssm")
_LAST_NUMBER = 2**63 - 1
_COLUMNS = """
    name TEXT NOT NULL, part TEXT NOT NULL, number INTEGER NOT NULL,
    checksum INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (name, part, number)"""

# One thread at a time is inside SQLite, and none at a fork: it has locks of its own.
_sqlite_lock = threading.RLock()
hold_during_fork(_sqlite_lock)


class Database(ExitStack):
    """An open file. Its rows that share a name and a number are the parts of one item of work.

    Parameters
    ----------
    path : Path or None
        None gives a temporary file.
    read_only : bool
        Leave the content of the file as it is. The folder then need not be writable.

    Attributes
    ----------
    version : int
        The format in which the file was found; 0 for a new file.
    """

    def __init__(self, path: Path | None, read_only: bool) -> None:
        super().__init__()
        self.path = path
        self.read_only = read_only
        try:
            with _sqlite_lock, self._plain_errors():
                self._connect()
                self._check()
        except BaseException:
            self.close()
            raise

    def _connect(self) -> None:
        """Open the file, and lock it against other runs for as long as it stays open."""
        path = self.path
        is_protected = False
        if path and self.read_only:
            is_protected = not all(os.access(part, os.W_OK) for part in (path, path.parent))
        if path and is_protected and Path(f"{path}-wal").exists():
            # A killed run left its latest work in the log. SQLite must write in order to read it.
            folder = self.enter_context(tempfile.TemporaryDirectory(prefix="cssim-"))
            for suffix in ("", "-wal"):
                shutil.copyfile(f"{path}{suffix}", Path(folder, path.name + suffix))
            path = Path(folder, path.name)
            is_protected = False
        self._connection = sqlite3.connect(
            file_uri(path or "") + ("?immutable=1" if is_protected else ""),
            uri=True,
            timeout=0.2,
            isolation_level=None,
            check_same_thread=False,
        )
        self.callback(self._disconnect)
        if not is_protected:
            self._connection.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT"
            )

    def _disconnect(self) -> None:
        with _sqlite_lock:
            self._connection.close()

    def _check(self) -> None:
        """Refuse a file that is not a sound store, before anything is written to it."""
        is_new = not self._pragma("schema_version")
        self.version = 0 if is_new else self._pragma("user_version")
        if not is_new and self._pragma("application_id") != _APPLICATION_ID:
            raise InputError(f"{self.path} is a database of another program")
        if not is_new and not 1 <= self.version <= FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {self.version}, and this cssim reads up to "
                f"version {FORMAT_VERSION}: update cssim, or choose another folder"
            )
        if self._pragma("integrity_check(1)") != "ok":
            raise self.damaged("its structure is broken")
        if not self.read_only:
            self._pragma("journal_mode = WAL")
            self._pragma("synchronous = NORMAL")

    def _pragma(self, text: str) -> Any:
        rows = self._connection.execute(f"PRAGMA {text}").fetchall()
        return rows[0][0] if rows else None

    @contextmanager
    def upgrade(self) -> Iterator[sqlite3.Connection]:
        """Replace the tables of a new or older file by today's, which the caller fills meanwhile.

        It happens wholly or not at all. If the file is only read, the table is a temporary one.
        """
        with self.transaction() as connection:
            old = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            old_tables = [name for (name,) in old]
            schema = "temp" if self.read_only else "main"
            connection.execute(f"CREATE TABLE {schema}.items ({_COLUMNS})")
            yield connection
            if not self.read_only:
                for table in {"runs", "objects", "batches", "scores"}.intersection(old_tables):
                    connection.execute(f"DROP TABLE {table}")
                self._pragma(f"application_id = {_APPLICATION_ID}")
                self._pragma(f"user_version = {FORMAT_VERSION}")

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Make all the changes inside, or none. An inner transaction joins the outer one."""
        with _sqlite_lock, self._plain_errors():
            if self._connection.in_transaction:
                yield self._connection
                return
            with self._connection:
                self._connection.execute("BEGIN")
                yield self._connection

    def write(self, name: str, part: str, number: int, data: bytes) -> None:
        """Add a row, or replace it."""
        row = (name, part, number, _checksum(name, part, number, data), data)
        with self.transaction() as connection:
            connection.execute("INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?)", row)

    def read(
        self, name: str, part: str, first: int = 0, last: int = _LAST_NUMBER
    ) -> dict[int, bytes]:
        """Return the data of the rows numbered from `first` to `last`, by number and in order."""
        query = """SELECT number, checksum, data FROM items
            WHERE name = ? AND part = ? AND number BETWEEN ? AND ? ORDER BY number"""
        with self.transaction() as connection:
            rows = connection.execute(query, (name, part, first, last)).fetchall()
        for number, checksum, data in rows:
            if checksum != _checksum(name, part, number, data):
                raise self.damaged("a checksum is wrong", "Run the scenario again to repair it")
        return {number: data for number, _, data in rows}

    def numbers(self, name: str, part: str) -> list[int]:
        """Return the numbers of the rows with this name and part, in order."""
        query = "SELECT number FROM items WHERE name = ? AND part = ? ORDER BY number"
        with self.transaction() as connection:
            return [number for (number,) in connection.execute(query, (name, part))]

    def last_number(self, name: str, part: str, at_most: int) -> int:
        """Return the largest number of a row that is at most `at_most`, or 0 if there is none."""
        query = "SELECT max(number) FROM items WHERE name = ? AND part = ? AND number <= ?"
        with self.transaction() as connection:
            return connection.execute(query, (name, part, at_most)).fetchone()[0] or 0

    def drop_damaged(self) -> int:
        """Delete every item that has a part with a wrong checksum, and return their count."""
        with self.transaction() as connection:
            rows = connection.execute("SELECT name, part, number, checksum, data FROM items")
            damaged = {
                (name, number)
                for name, part, number, checksum, data in rows
                if checksum != _checksum(name, part, number, data)
            }
            connection.executemany("DELETE FROM items WHERE name = ? AND number = ?", damaged)
        return len(damaged)

    def damaged(
        self, reason: object, advice: str = "Restore it from a copy, or choose another folder"
    ) -> InputError:
        """Return the error that refuses a damaged file."""
        return InputError(f"{self.path} is damaged: {reason}. {advice}")

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        """Say what an error of SQLite's means to the user."""
        try:
            yield
        except UnicodeDecodeError:  # SQLite's message quotes damaged text.
            raise self.damaged("its structure is broken") from None
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorname", "")
            if code.startswith("SQLITE_BUSY"):
                raise InputError(f"another run is using {self.path}; wait for it to end") from None
            if code.startswith(("SQLITE_NOTADB", "SQLITE_READONLY", "SQLITE_CANTOPEN")):
                raise InputError(f"cannot use {self.path} as a result store: {error}") from None
            if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                raise OSError(
                    f"cannot write {self.path or 'the temporary store'}: {error}. Finished batches "
                    "are kept: make room, and run the same command again"
                ) from None
            raise self.damaged(error) from None


def file_uri(path: os.PathLike[str] | str) -> str:
    r"""Return the address by which SQLite opens a file.

    Separators are escaped too. Otherwise SQLite would take the server in ``\\server\share`` for
    the host of a web address, and refuse it.
    """
    return "file:" + quote(os.fsencode(path), safe="")


def _checksum(name: str, part: str, number: int, data: bytes) -> int | None:
    """Return the CRC-32 of a row's key and data; None if damage has changed the data's type."""
    if not isinstance(data, bytes):
        return None
    return zlib.crc32(data, zlib.crc32(f"{name}\0{part}\0{number}\0".encode()))
