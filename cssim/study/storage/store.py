"""The result store: one SQLite file that only grows, in which work is named by its content."""

import io
import json
import os
import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np

from cssim.core.errors import InputError
from cssim.core.validation import Array
from cssim.files.write import AnyPath, as_path
from cssim.tasks.pictures import Picture, restore

FILE_NAME = "results.sqlite"
FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"cssm")
_TABLES = f"""
BEGIN;
CREATE TABLE runs (id INTEGER PRIMARY KEY, record TEXT NOT NULL, outputs TEXT NOT NULL);
CREATE TABLE objects (key TEXT PRIMARY KEY, info TEXT NOT NULL, arrays BLOB NOT NULL);
CREATE TABLE batches (
    point TEXT, start INTEGER, stop INTEGER NOT NULL, notes TEXT NOT NULL, seconds REAL NOT NULL,
    PRIMARY KEY (point, start));
CREATE TABLE scores (
    point TEXT, metric TEXT, start INTEGER, type TEXT NOT NULL, data BLOB NOT NULL,
    PRIMARY KEY (point, metric, start));
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


def study_folder(folder: AnyPath) -> Path:
    """Return the path of a folder that holds a store, or refuse it."""
    path = as_path(folder)
    if not (path / FILE_NAME).is_file():
        raise InputError(f"{path} holds no study: it has no {FILE_NAME}")
    return path


class Store:
    """Finished work. Each addition is one transaction, so a killed run loses none.

    While it is open no other run can open it; the lock ends with the process.

    Parameters
    ----------
    folder : Path or None
        Where the file lies. None gives a temporary store.
    frozen : bool
        Only read it, and take no lock: for a folder that cannot be written.
    """

    def __init__(self, folder: Path | None, read_only: bool = False) -> None:
        parts = [folder, folder / FILE_NAME] if folder else []
        frozen = read_only and not all(os.access(part, os.W_OK) for part in parts)
        self.path = folder / FILE_NAME if folder else ""
        self._lock = threading.Lock()
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        address = f"{Path(self.path).absolute().as_uri()}?immutable=1" if frozen else self.path
        try:
            self._db = sqlite3.connect(address, timeout=0.2, check_same_thread=False, uri=frozen)
        except sqlite3.Error as error:
            raise InputError(f"cannot open {self.path}: {error}") from None
        try:
            self._prepare(frozen)
        except BaseException:
            self._db.close()
            raise

    def _prepare(self, frozen: bool) -> None:
        with self._transaction() as db:
            if not frozen:
                db.execute("PRAGMA locking_mode = EXCLUSIVE")
                db.execute("BEGIN EXCLUSIVE")
            owner, version, size = (
                db.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("application_id", "user_version", "schema_version")
            )
            db.commit()
            if size and owner != _APPLICATION_ID:
                raise InputError(f"{self.path} is a database of another program")
            if size and version != FORMAT_VERSION:
                raise InputError(
                    f"{self.path} has format version {version}, and this cssim reads version "
                    f"{FORMAT_VERSION}: update cssim, or choose another folder"
                )
            if frozen:
                return
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = NORMAL")
            if not size:
                db.executescript(_TABLES)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._db.close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._db:
                yield self._db
        except sqlite3.DatabaseError as error:
            name = getattr(error, "sqlite_errorname", "")
            if name.startswith("SQLITE_BUSY"):
                raise InputError(f"another run is using {self.path}; wait for it to end") from None
            if name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_READONLY")):
                raise InputError(f"cannot use {self.path} as a result store: {error}") from None
            raise OSError(
                f"cannot write {self.path or 'the temporary store'}: {error}. Finished batches "
                "are kept: make room, and run the same command again"
            ) from None

    def _select(self, query: str, *values: Any) -> list[Any]:
        with self._transaction() as db:
            return db.execute(query, values).fetchall()

    def add_batch(
        self, point: str, start: int, scores: Mapping[str, Array], notes: list[str], seconds: float
    ) -> None:
        """Keep the values of trials from `start` on, one array a metric."""
        stop = start + len(next(iter(scores.values())))
        rows = [(point, name, start, *_pack(values)) for name, values in scores.items()]
        with self._transaction() as db:
            row = (point, start, stop, json.dumps(notes), seconds)
            db.execute("INSERT INTO batches VALUES (?, ?, ?, ?, ?)", row)
            db.executemany("INSERT INTO scores VALUES (?, ?, ?, ?, ?)", rows)

    def batches(self, point: str, stop: int) -> list[tuple[int, int, list[str], float]]:
        """Return the start, stop, notes and seconds of a point's batches below trial `stop`."""
        query = "SELECT start, stop, notes, seconds FROM batches WHERE point = ? AND start < ?"
        rows = self._select(query + " ORDER BY start", point, stop)
        return [(low, high, json.loads(notes), seconds) for low, high, notes, seconds in rows]

    def scores(self, point: str, metric: str, start: int, stop: int) -> Array:
        """Return a metric's values for trials `start` to `stop`, all of which are finished."""
        query = """
            SELECT start, type, data FROM scores
            WHERE point = ?1 AND metric = ?2 AND start < ?4 AND start >= (
                SELECT max(start) FROM scores WHERE point = ?1 AND metric = ?2 AND start <= ?3)
            ORDER BY start"""
        rows = self._select(query, point, metric, start, stop)
        values = np.concatenate([np.frombuffer(data, kind) for _, kind, data in rows], dtype=float)
        return values[start - rows[0][0] : stop - rows[0][0]]

    def add_object(self, key: str, info: Any, arrays: list[Array]) -> None:
        """Keep a design or some pictures: JSON data, and arrays."""
        buffer = io.BytesIO()
        for array in arrays:
            np.save(buffer, array, allow_pickle=False)
        with self._transaction() as db:
            row = (key, json.dumps(info), buffer.getbuffer())
            db.execute("INSERT OR IGNORE INTO objects VALUES (?, ?, ?)", row)

    def info(self, key: str) -> Any:
        """Return an object's JSON data, or None if there is no such object."""
        rows = self._select("SELECT info FROM objects WHERE key = ?", key)
        return json.loads(rows[0][0]) if rows else None

    def arrays(self, key: str) -> list[Array]:
        """Return an object's arrays."""
        [(data,)] = self._select("SELECT arrays FROM objects WHERE key = ?", key)
        buffer, arrays = io.BytesIO(data), []
        while buffer.tell() < len(data):
            arrays.append(np.load(buffer, allow_pickle=False))
        return arrays

    def pictures(self, key: str) -> list[Picture]:
        """Return the pictures of a point."""
        return restore(self.info(key), self.arrays(key))

    def put_run(self, record: Any, run: int | None = None) -> int:
        """Keep the record of a new run, or complete that of `run`; return its number."""
        query = "INSERT INTO runs VALUES (?1, ?2, '[]') ON CONFLICT (id) DO UPDATE SET record = ?2"
        with self._transaction() as db:
            added = db.execute(query, (run, json.dumps(record))).lastrowid
        return run or added or 0

    def runs(self) -> list[int]:
        """Return the numbers of the runs, oldest first."""
        return [run for (run,) in self._select("SELECT id FROM runs ORDER BY id")]

    def record(self, run: int) -> Any:
        """Return a run's record."""
        return json.loads(self._select("SELECT record FROM runs WHERE id = ?", run)[0][0])

    def outputs(self) -> tuple[int | None, list[str]]:
        """Return the run whose tables and figures lie in the folder, and their names."""
        rows = self._select("SELECT id, outputs FROM runs WHERE outputs != '[]'")
        return (rows[0][0], json.loads(rows[0][1])) if rows else (None, [])

    def set_outputs(self, run: int, names: list[str]) -> None:
        """Record whose tables and figures lie in the folder."""
        with self._transaction() as db:
            db.execute("UPDATE runs SET outputs = iif(id = ?, ?, '[]')", (run, json.dumps(names)))


@np.errstate(all="ignore")
def _pack(values: Array) -> tuple[str, bytes]:
    """Return the type and bytes of the values, in half precision where that loses nothing."""
    exact = (np.array_equal(v.astype("<f2"), v, equal_nan=True) for v in (values[:8], values))
    kind = "<f2" if all(exact) else "<f8"  # the first few usually settle it
    return kind, values.astype(kind).tobytes()
