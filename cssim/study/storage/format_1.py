"""Reading a store of format version 1, which had four tables and no checksums."""

import io
import json
from collections.abc import Iterator
from sqlite3 import Connection
from typing import Any

import numpy as np

from cssim.core.validation import Array
from cssim.tasks.pictures import Curve, Histogram, Montage

_PICTURE_CLASSES = {"Curve": Curve, "Histogram": Histogram, "Montage": Montage}


def runs(old: Connection) -> Iterator[tuple[int, Any, list[str]]]:
    """Yield each run's number, its record, and the names of its files in the folder."""
    for number, record, outputs in old.execute("SELECT id, record, outputs FROM runs"):
        yield number, json.loads(record), json.loads(outputs)


def objects(old: Connection) -> Iterator[tuple[str, Any, Any]]:
    """Yield the arguments of `Store.add_object` for each design and each set of pictures."""
    for key, text, data in old.execute("SELECT key, info, arrays FROM objects"):
        info = json.loads(text)
        buffer = io.BytesIO(data)
        arrays = []
        while buffer.tell() < len(data):
            arrays.append(np.load(buffer, allow_pickle=False))
        if "/pictures/" in key:
            yield key, {}, [_picture(fields, arrays) for fields in info]
        else:
            yield key, info, arrays


def batches(old: Connection) -> Iterator[tuple[str, int, dict[str, Array], list[str], float]]:
    """Yield the arguments of `Store.add_batch` for each batch."""
    query = "SELECT metric, type, data FROM scores WHERE point = ? AND metric = ? AND start = ?"
    metrics: dict[str, list[str]] = {}
    for point, metric in old.execute("SELECT DISTINCT point, metric FROM scores"):
        metrics.setdefault(point, []).append(metric)
    for point, start, _, notes, seconds in old.execute("SELECT * FROM batches"):
        rows = [old.execute(query, (point, name, start)).fetchone() for name in metrics[point]]
        scores = {metric: np.frombuffer(data, dtype) for metric, dtype, data in rows}
        yield point, start, scores, json.loads(notes), seconds


def _picture(fields: dict[str, Any], arrays: list[Array]) -> Any:
    """Build a picture from its fields, in which a whole number stands for one of the arrays."""

    def restore(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: restore(item) for name, item in value.items()}
        return value if isinstance(value, str | bool) else arrays[value]

    fields = restore(fields)
    return _PICTURE_CLASSES[fields.pop("type")](**fields)
