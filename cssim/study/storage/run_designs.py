"""Finding a design of a finished run by its label, its M and its setting."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from cssim.core.bounds import Whole, check
from cssim.core.errors import InputError
from cssim.files.contents import shortlist
from cssim.study.planning.versions import code_version
from cssim.study.storage.run_record import PointRecord, RunRecord
from cssim.study.storage.store import Store, origin_key, study_folder
from cssim.study.trials.schedule import Schedule

if TYPE_CHECKING:  # Designers are slow to import, and most readers of results need none.
    from cssim.sensing.base import Designer

#: A run without a folder holds each point's first matrix in memory, and this many bytes of others.
_MOST_FURTHER_BYTES = 2**26

#: Stands for `Store.read_object`.
Read = Callable[[str], tuple[Any, Any] | None]


class RunDesigns:
    """The designs of one run: in its folder or, if it has none, in memory."""

    def __init__(self, record: RunRecord, store: Store) -> None:
        self._points = [point for point in record["points"] if point["trials"]]
        self._versions = record["versions"]
        self._folder = store.path and store.path.parent.absolute()
        self._held = {} if self._folder else _hold(self._points, store)

    def find(self, label: str, M: int | None, settings: Mapping[str, Any], draw: int) -> "Designer":
        """Return one design, as `Results.design` describes."""
        from cssim.study.storage.designs import as_design, redraw

        check(draw, "draw", Whole)
        points = _narrow(self._points, "the design", label, lambda point: point["sensing"])
        for key, value in settings.items():
            if key not in points[0]["swept"]:
                swept = shortlist(list(points[0]["swept"])) or "none"
                raise InputError(f"{key} is not a swept key; the study has {swept}")
            points = _narrow(points, f"{key} =", value, lambda point: point["swept"][key])  # noqa: B023
        if M is not None:
            points = _narrow(points, f"{label} with M =", M, lambda point: point["M"])
        with self._reader() as read:
            point = _only_design(points, read)
            origin, first = read(origin_key(point["key"])) or ({}, [])
            fits = list(point["fit_seconds"])
            count = len(fits) or Schedule(*origin.get("schedule", [1])).count(point["trials"])
            if draw >= count:
                raise InputError(f"{point['name']} has the draws 0 to {count - 1}, not {draw}")
            if fits:
                fitted = read(fits[draw])
                if fitted is None:
                    raise InputError(
                        f"draw {draw} of {point['name']} was not kept: run the study with out"
                    )
                return as_design(point["name"], origin, *fitted)
        if draw == 0 and first:
            return as_design(point["name"], origin, {}, first)
        self._check_redrawing(point, origin)
        return as_design(point["name"], origin, {}, redraw(origin, draw))

    def _check_redrawing(self, point: PointRecord, origin: dict[str, Any]) -> None:
        """Refuse to draw a matrix again unless it is sure to be the one that was scored."""
        if (self._versions["code"], self._versions["numpy"]) != (code_version(), np.__version__):
            raise InputError(
                f"{point['name']} was drawn, and not stored, by another release of cssim or "
                "NumPy, whose random numbers may differ: run the scenario again"
            )
        if not origin.get("designer"):
            raise InputError(
                f"{point['name']} is drawn by a plug-in, so at most its first matrix is kept"
            )

    @contextmanager
    def _reader(self) -> Iterator[Read]:
        if self._folder is None:
            yield self._held.get
            return
        with Store(study_folder(self._folder), read_only=True) as store:
            yield store.read_object


def _hold(points: list[PointRecord], store: Store) -> dict[str, Any]:
    """Read the objects that are to outlast a temporary store."""
    needed = [origin_key(point["key"]) for point in points]
    needed += [key for point in points for key in list(point["fit_seconds"])[:1]]
    held: dict[str, Any] = {key: store.read_object(key) for key in dict.fromkeys(needed)}
    room = _MOST_FURTHER_BYTES
    for key in (key for point in points for key in point["fit_seconds"]):
        if room > 0 and key not in held:
            held[key] = store.read_object(key)
            room -= sum(array.nbytes for array in held[key][1])
    return held


def _narrow(
    points: list[PointRecord], what: str, wanted: Any, value_of: Callable[[PointRecord], Any]
) -> list[PointRecord]:
    """Return the points that have a value, or list the values that there are."""
    found = [point for point in points if value_of(point) == wanted]
    if not found:
        known = shortlist(list(dict.fromkeys(repr(value_of(point)) for point in points)))
        raise InputError(f"the study has not scored {what} {wanted!r}, only {known or 'nothing'}")
    return found


def _only_design(points: list[PointRecord], read: Read) -> PointRecord:
    """Return one of some points if all have the same matrices, or else ask for a choice."""
    from cssim.study.planning.fingerprint import fingerprint

    def identity(point: PointRecord) -> str:
        fits = list(point["fit_seconds"])
        return fingerprint(fits or read(origin_key(point["key"])) or point["key"])

    first = points[0]
    if all(point["M"] == first["M"] and identity(point) == identity(first) for point in points):
        return first
    names = shortlist([f"({point['name']})" for point in points])
    has_one_setting = all(point["swept"] == first["swept"] for point in points)
    choice = "M" if has_one_setting else "M and settings"
    raise InputError(f"several designs are called {first['sensing']}, so choose {choice}: {names}")
