"""The result store: the designs, trials, pictures and run records of a folder, in one file.

Work is named by its content (see `planning.fingerprint`), so a run finds by name what is done.
"""

import io
import json
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple, Self, get_args

import numpy as np

from cssim.core.codec import decode, encode
from cssim.core.errors import InputError
from cssim.core.validation import Array
from cssim.files.write import AnyPath, as_path
from cssim.study.storage import format_1
from cssim.study.storage.database import FORMAT_VERSION, Database
from cssim.study.storage.run_record import StartedRun
from cssim.tasks.pictures import Picture

FILE_NAME = "results.sqlite"
#: SQLite refuses a value above 1 GB, so arrays are stored in pieces of this many entries.
_PIECE_SIZE = 2**21


def study_folder(folder: AnyPath) -> Path:
    """Return the path of a folder that holds a store, or refuse it."""
    path = as_path(folder)
    if not (path / FILE_NAME).is_file():
        raise InputError(f"{path} holds no study: it has no {FILE_NAME}")
    return path


def origin_key(point: str) -> str:
    """Return the name of the object that says where a point's matrices came from."""
    return f"{point}/origin"


class StoredBatch(NamedTuple):
    """Trials `start` to `stop` of a point: what the task said about them, and their time."""

    start: int
    stop: int
    notes: list[str]
    seconds: float


class Store:
    """Finished work. Each addition is one transaction, so a killed run loses none.

    While a store is open no other run can open it. The lock ends with the process.

    Parameters
    ----------
    folder : Path or None
        Where the file lies. None gives a temporary store.
    read_only : bool
        Leave the file as it is, even if it has an older format. The folder need not be writable.
    """

    def __init__(self, folder: Path | None, read_only: bool = False) -> None:
        self.path = folder / FILE_NAME if folder else None
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        self._database = Database(self.path, read_only)
        if self._database.version < FORMAT_VERSION:
            try:
                self._upgrade()
            except BaseException:
                self._database.close()
                raise

    def _upgrade(self) -> None:
        """Lay out a new file, or bring the whole of a version 1 file into today's format."""
        with self._database.upgrade() as old:
            if self._database.version != 1:
                return
            try:
                for number, record, outputs in format_1.runs(old):
                    self.put_run(record, number)
                    self._write_value("run", "outputs", number, outputs)
                for key, info, arrays in format_1.objects(old):
                    self.add_object(key, info, arrays)
                for batch in format_1.batches(old):
                    self.add_batch(*batch)
            except (ValueError, LookupError, TypeError, SyntaxError, TokenError) as error:
                raise self._database.damaged(f"part of it cannot be read ({error})") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._database.close()

    def drop_damaged(self) -> int:
        """Forget whatever has a wrong checksum, so that it is done again; return how many items."""
        return self._database.drop_damaged()

    # Trials

    def add_batch(
        self, point: str, start: int, scores: Mapping[str, Array], notes: list[str], seconds: float
    ) -> None:
        """Keep the values of a point's trials from `start` on: an (n,) or (n, k) array a metric."""
        stop = start + len(next(iter(scores.values())))
        with self._database.transaction():
            self._write_value(point, "batch", start, [stop, notes, seconds])
            for metric, values in scores.items():
                self._database.write(point, f"scores/{metric}", start, _to_bytes(values))

    def batches(self, point: str, stop: int) -> list[StoredBatch]:
        """Return a point's batches that start below trial `stop`, in order."""
        rows = self._database.read(point, "batch", last=stop - 1)
        return [
            StoredBatch(start, *self._decode(point, "batch", start, data))
            for start, data in rows.items()
        ]

    def scores(self, point: str, metric: str, start: int, stop: int) -> Array:
        """Return a metric's values for trials `start` to `stop`, all of which are finished."""
        part = f"scores/{metric}"
        first = self._database.last_number(point, part, at_most=start)
        rows = self._database.read(point, part, first, stop - 1)
        values = np.concatenate([_from_bytes(data) for data in rows.values()], dtype=float)
        return values[start - first : stop - first]

    # Designs, priors and pictures

    def add_object(self, key: str, info: Any, arrays: Any) -> None:
        """Keep an object, unless it is there already.

        Parameters
        ----------
        key : str
        info : object
            A small description, which can be read without the arrays.
        arrays : object
            The bulk: a list or a dict of arrays, or a list of pictures.
        """
        with self._database.transaction():
            if key not in self:
                self._write_value(key, "info", 0, info)
                self._write_value(key, "arrays", 0, arrays)

    def __contains__(self, key: str) -> bool:
        return bool(self._database.numbers(key, "info"))

    def info(self, key: str) -> Any:
        """Return an object's description, or None if there is no such object."""
        return self._read_value(key, "info", 0) if key in self else None

    def arrays(self, key: str) -> Any:
        """Return an object's arrays."""
        return self._read_value(key, "arrays", 0)

    def read_object(self, key: str) -> tuple[Any, Any] | None:
        """Return an object's description and its arrays, or None if there is no such object."""
        return (self.info(key), self.arrays(key)) if key in self else None

    def pictures(self, key: str) -> list[Picture]:
        """Return the pictures of a point; none if they were damaged and have been dropped."""
        return self._read_value(key, "arrays", 0, get_args(Picture)) if key in self else []

    # Runs

    def put_run(self, record: StartedRun, run: int | None = None) -> int:
        """Keep the record of a new run, or complete that of `run`; return its number."""
        number = run or max(self.runs(), default=0) + 1
        with self._database.transaction():
            self._write_value("run", "record", number, record)
        return number

    def runs(self) -> list[int]:
        """Return the numbers of the runs, oldest first."""
        return self._database.numbers("run", "record")

    def record(self, run: int) -> Any:
        """Return a run's `RunRecord`, or its `StartedRun` if it never finished."""
        return self._read_value("run", "record", run)

    def outputs(self) -> tuple[int | None, list[str]]:
        """Return the run whose tables and figures lie in the folder, and the files' names."""
        for run in self._database.numbers("run", "outputs"):
            names = self._read_value("run", "outputs", run)
            if names:
                return run, names
        return None, []

    def set_outputs(self, run: int, names: list[str]) -> None:
        """Record whose tables and figures lie in the folder."""
        with self._database.transaction():
            earlier, _ = self.outputs()
            if earlier is not None:
                self._write_value("run", "outputs", earlier, [])
            self._write_value("run", "outputs", run, names)

    # Any value is one row of JSON, and further rows for the pieces of the arrays inside it.

    def _write_value(self, name: str, part: str, number: int, value: Any) -> None:
        arrays: dict[str, Array] = {}
        content = encode(value, arrays)
        shapes = {array_name: array.shape for array_name, array in arrays.items()}
        self._database.write(name, part, number, json.dumps([content, shapes]).encode())
        for array_name, array in arrays.items():
            entries = array.reshape(-1)
            for start in range(0, max(1, array.size), _PIECE_SIZE):
                piece = _to_bytes(entries[start : start + _PIECE_SIZE])
                self._database.write(name, f"{part}/{array_name}/{start}", number, piece)

    def _read_value(self, name: str, part: str, number: int, classes: Iterable[type] = ()) -> Any:
        return self._decode(name, part, number, self._read_row(name, part, number), classes)

    def _decode(
        self, name: str, part: str, number: int, data: bytes, classes: Iterable[type] = ()
    ) -> Any:
        content, shapes = json.loads(data)

        def read_piece(array_name: str, start: int) -> Array:
            return _from_bytes(self._read_row(name, f"{part}/{array_name}/{start}", number))

        def read_array(array_name: str) -> Array:
            piece = read_piece(array_name, 0)
            entries = np.empty(math.prod(shapes[array_name]), piece.dtype)
            entries[: len(piece)] = piece
            for start in range(len(piece), len(entries), max(1, len(piece))):
                entries[start : start + len(piece)] = read_piece(array_name, start)
            return entries.reshape(shapes[array_name])

        return decode(content, read_array, classes)

    def _read_row(self, name: str, part: str, number: int) -> bytes:
        rows = self._database.read(name, part, number, number)
        if not rows:
            raise self._database.damaged(f"it lacks {name}", "Run the scenario again to repair it")
        return rows[number]


def _to_bytes(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def _from_bytes(data: bytes) -> Array:
    return np.load(io.BytesIO(data), allow_pickle=False)
