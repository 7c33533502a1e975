"""Taking the designs of a study out of its store.

A fitted matrix is there already. A drawn one is not, so the store keeps each point's *origin*: the
hardware, and the designer and the seed from which any of its matrices can be drawn again.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from cssim.acquisition.hardware.base import as_hardware, nearest_patterns
from cssim.acquisition.operators import as_counted_rows
from cssim.core.bounds import Whole, check
from cssim.core.errors import InputError
from cssim.core.parallel import serial_blas
from cssim.core.registry import registered
from cssim.core.validation import Array, as_rows
from cssim.files.contents import shortlist
from cssim.sensing.base import Designer
from cssim.sensing.design_file import hardware_options
from cssim.study.planning.fingerprint import fingerprint
from cssim.study.planning.plan import Point
from cssim.study.planning.versions import code_version
from cssim.study.scenario.catalogue import import_own
from cssim.study.storage.run_record import PointRecord, RunRecord
from cssim.study.storage.store import Store, study_folder
from cssim.study.trials.schedule import Schedule
from cssim.study.trials.score_job import Batch
from cssim.study.trials.seeds import matrix_seed

#: A run without a folder holds each point's first matrix in memory, and this many bytes of others.
_MOST_FURTHER_BYTES = 2**26

#: The description and the arrays of an object in the store.
Stored = tuple[dict[str, Any], list[Array]]
#: Returns the object with a key, or None if there is none.
Read = Callable[[str], Stored | None]


class StudiedDesign(Designer):
    """A design as a study scored it. Fitting it again changes nothing.

    Parameters
    ----------
    name : str
        Its point of the study, in words.
    """

    is_learned: ClassVar[bool] = False
    is_from_outside: ClassVar[bool] = True

    def __init__(self, name: str) -> None:
        self.name = name

    def __sklearn_clone__(self) -> Self:
        return copy(self)  # A plain clone would forget the matrix.

    def _design(self, X: Array, y: ArrayLike | None) -> Array:
        return as_rows(self.components_, "the design", width=X.shape[1])


def keep_origins(points: Iterable[Point], store: Store) -> None:
    """Store what `StudyDesigns` needs to know of some finished points, besides their fits."""
    for point in points:
        if _origin_key(point.key) not in store:
            store.add_object(_origin_key(point.key), *_origin(point))


def design_of(point: Point, store: Store) -> Designer:
    """Return the first design of a finished point."""
    origin, first = _origin(point)
    if point.fits:
        return _as_design(point.name, origin, *_read(store, point.design_keys[0]) or ({}, []))
    if origin["designer"]:
        first = _redraw(origin, 0)
    return _as_design(point.name, origin, {}, first or _first_draw(point))


class StudyDesigns:
    """The designs of one run: in its folder or, if it has none, in memory."""

    def __init__(self, record: RunRecord, store: Store) -> None:
        self._points = [point for point in record["points"] if point["trials"]]
        self._versions = record["versions"]
        self._folder = store.path and store.path.parent.absolute()
        self._held = {} if self._folder else _hold(self._points, store)

    def find(self, label: str, M: int | None, settings: Mapping[str, Any], draw: int) -> Designer:
        """Return one design, as `Results.design` describes."""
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
            origin, first = read(_origin_key(point["key"])) or ({}, [])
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
                return _as_design(point["name"], origin, *fitted)
        if draw == 0 and first:
            return _as_design(point["name"], origin, {}, first)
        self._check_redrawing(point, origin)
        return _as_design(point["name"], origin, {}, _redraw(origin, draw))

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
            yield lambda key: _read(store, key)


def _origin_key(point_key: str) -> str:
    return f"{point_key}/origin"


def _read(store: Store, key: str) -> Stored | None:
    return (store.info(key), store.arrays(key)) if key in store else None


def _hold(points: list[PointRecord], store: Store) -> dict[str, Any]:
    """Read the objects that are to outlast a temporary store."""
    needed = [_origin_key(point["key"]) for point in points]
    needed += [key for point in points for key in list(point["fit_seconds"])[:1]]
    held: dict[str, Any] = {key: _read(store, key) for key in dict.fromkeys(needed)}
    room = _MOST_FURTHER_BYTES
    for key in (key for point in points for key in point["fit_seconds"]):
        if room > 0 and key not in held:
            held[key] = _read(store, key)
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

    def identity(point: PointRecord) -> str:
        fits = list(point["fit_seconds"])
        return fingerprint(fits or read(_origin_key(point["key"])) or point["key"])

    first = points[0]
    if all(point["M"] == first["M"] and identity(point) == identity(first) for point in points):
        return first
    names = shortlist([f"({point['name']})" for point in points])
    has_one_setting = all(point["swept"] == first["swept"] for point in points)
    choice = "M" if has_one_setting else "M and settings"
    raise InputError(f"several designs are called {first['sensing']}, so choose {choice}: {names}")


def _origin(point: Point) -> Stored:
    """Return a point's origin and, if only a plug-in could draw it again, its first matrix."""
    recipe = point.recipe
    source = point.source
    hardware = recipe.hardware
    if hardware is None and recipe.designer.makes_patterns:
        hardware = getattr(recipe.designer, "hardware", None)
    origin = {
        "shape": source.model.shape,
        "hardware": hardware and hardware_options(as_hardware(hardware)),
        "schedule": [recipe.schedule.period, recipe.schedule.rolling],
        "designer": None,
    }
    if point.fits:
        return origin, []
    parts = filter(None, [recipe.designer, hardware])
    is_ours = all(type(part).__module__.startswith("cssim.") for part in parts)
    if not (is_ours and hasattr(recipe.designer, "draw")):
        return origin, [] if recipe.matrix_free else _first_draw(point)
    parameters = recipe.designer_for(source, 0).get_params()
    if parameters.get("shape", ()) is None:
        parameters["shape"] = source.model.shape
    kinds = {component: kind for kind, component in registered("designer").items()}
    return origin | {
        "designer": kinds[type(recipe.designer)],
        "parameters": parameters,
        "seeds": [source.seed, getattr(recipe.designer, "random_state", 0)],
        "is_complex": np.iscomplexobj(source.train(0).X),
    }, []


@serial_blas()
def _first_draw(point: Point) -> list[Array]:
    sensor = Batch(point.recipe, 0, 1, {}).sensor(point.source, 0)
    sensor.matrix_free = False
    return _shown_on(sensor.hardware, sensor.matrix, sensor.model.shape, sensor.is_complex)


@serial_blas()
def _redraw(origin: dict[str, Any], draw: int) -> list[Array]:
    import_own()
    designer = registered("designer")[origin["designer"]](**origin["parameters"])
    if designer.is_random:
        seed, own_seed = origin["seeds"]
        designer.random_state = matrix_seed(seed, draw, own_seed)
    is_complex = origin["is_complex"]
    matrix = designer.draw(int(np.prod(origin["shape"])), is_complex)
    rows = as_counted_rows(matrix, is_complex, designer.n_components)
    return _shown_on(origin["hardware"], rows, origin["shape"], is_complex)


def _shown_on(hardware: Any, rows: Array, shape: tuple[int, ...], is_complex: bool) -> list[Array]:
    """Return the arrays that the store would hold for drawn rows."""
    if hardware is None:
        return [rows]
    patterns, mixing = nearest_patterns(as_hardware(hardware), rows, shape, is_complex)
    return [mixing @ patterns, patterns, mixing]


def _as_design(
    name: str, origin: dict[str, Any], info: dict[str, Any], arrays: list[Array]
) -> Designer:
    """Return a fitted designer that owns copies of these arrays."""
    design: Any = StudiedDesign(name)
    design.components_ = arrays[0].copy()
    design.n_features_in_ = arrays[0].shape[1]
    # A drawn matrix has seen no signals, and of an older fit nothing is known.
    design.training_digests_ = info.get("digests") if info else np.empty(0, np.uint64)
    if "shape" in origin:
        design.shape_ = origin["shape"]
    if len(arrays) > 1:
        design.patterns_ = arrays[1].copy()
        design.mixing_ = arrays[2].copy()
        design.hardware_ = origin.get("hardware")
        with suppress(InputError):  # The hardware of an absent plug-in stays a dict of its options.
            design.hardware_ = as_hardware(design.hardware_)
    return design
