"""A study's matrices as ordinary fitted designs.

A fitted matrix is there already. A drawn one is not, so the store keeps each point's *origin*: the
hardware, and the designer and the seed from which any of its matrices can be drawn again.
"""

from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from cssim.acquisition.hardware.base import as_hardware, nearest_patterns
from cssim.acquisition.operators import as_counted_rows
from cssim.core.errors import InputError
from cssim.core.parallel import serial_blas
from cssim.core.registry import kind_of, registered
from cssim.core.validation import Array, as_rows
from cssim.sensing.base import Designer
from cssim.sensing.design_file import hardware_options
from cssim.study.planning.plan import Point
from cssim.study.scenario.catalogue import import_own
from cssim.study.storage.store import Store, origin_key
from cssim.study.trials.score_job import Batch
from cssim.study.trials.seeds import matrix_seed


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
    """Store what `RunDesigns` needs to know of some finished points, besides their fits."""
    for point in points:
        if origin_key(point.key) not in store:
            store.add_object(origin_key(point.key), *_origin(point))


def design_of(point: Point, store: Store) -> Designer:
    """Return the first design of a finished point."""
    origin, first = _origin(point)
    if point.fits:
        key = point.design_keys[0]
        return as_design(point.name, origin, store.info(key), store.arrays(key))
    if origin["designer"]:
        first = redraw(origin, 0)
    return as_design(point.name, origin, {}, first or _first_draw(point))


def _origin(point: Point) -> tuple[dict[str, Any], list[Array]]:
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
    return origin | {
        "designer": kind_of(type(recipe.designer), "designer"),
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
def redraw(origin: dict[str, Any], draw: int) -> list[Array]:
    """Return the arrays of one draw of one of cssim's own designers."""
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


def as_design(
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
