"""Checks that turn a caller's arguments into clean values, or raise one clear error."""

import math
import numbers
import os
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cssim.core.errors import InputError, InputTypeError

Array = NDArray[Any]
Seed = int | np.random.SeedSequence | np.random.Generator | None

_CLEAN = np.dtype(float), np.dtype(complex)
# The built-in types come first, as they are much quicker to test.
_WHOLE, _REAL = (int, numbers.Integral), (float, int, numbers.Real)


def _converted(values: Any, name: str) -> tuple[Array, bool]:
    """Return the values as float64 or complex128 in C order, and whether they were integers."""
    if hasattr(values, "toarray"):
        values = values.toarray()
    if values is None or isinstance(values, str | os.PathLike):
        raise InputError(f"{name} must be an array, not {values!r}; cssim.read_array reads a file")
    if hasattr(values, "recordmask") and np.ma.is_masked(values):
        raise InputError(f"{name} has masked values: fill them in, or drop their rows")
    try:
        given = np.asarray(values)
        array = np.asarray(given, complex if given.dtype.kind == "c" else float, order="C")
    except (TypeError, ValueError) as error:
        kind = InputTypeError if isinstance(error, TypeError) else InputError
        hint = "; give some of the model's signals, as from sample(n)" * hasattr(values, "draw")
        raise kind(f"{name} is not a rectangular array of numbers: {error}{hint}") from None
    return array, given.dtype.kind in "biu"


def as_numbers(values: ArrayLike, name: str, check: bool = True) -> Array:
    """Return finite float64 or complex128 values in C order; a copy only where one is needed.

    Without `check` they may not be finite, for a caller that would see it in a smaller result.
    """
    if type(values) is np.ndarray and values.dtype in _CLEAN and values.flags.c_contiguous:
        array, whole = values, False
    else:
        array, whole = _converted(values, name)
    if whole or not check:
        return array
    # A finite sum clears every entry in one pass, with no array of flags.
    if math.isfinite(np.einsum("i->", array.reshape(-1).view(float))):
        return array
    if not (finite := np.isfinite(array)).all():
        place = tuple(int(k) for k in np.unravel_index(finite.argmin(), array.shape))
        found = "NaN" if np.isnan(array[place]) else "infinity"
        raise InputError(f"{name} contains {found}, first at index {list(place)}")
    return array


def as_rows(
    values: ArrayLike, name: str = "X", width: int | None = None, check: bool = True
) -> Array:
    """Return a non-empty (n, N) array as `as_numbers` does, with N equal to `width` if given."""
    array = as_numbers(values, name, check)
    if array.ndim != 2:
        raise InputError(
            f"{name} must be 2-D, one signal a row, but has shape {array.shape}. "
            "Reshape your data to (n, N)"
        )
    if not array.size:
        what = "feature" if len(array) else "sample"
        raise InputError(
            f"{name} has 0 {what}(s) (shape={array.shape}) while a minimum of 1 is required."
        )
    if width is not None and array.shape[1] != width:
        raise InputError(f"{name} has rows of length {array.shape[1]}, but {width} is expected")
    return array


def as_matrix(design: Any, name: str = "Phi", check: bool = True) -> Array:
    """Return the (M, N) matrix of a fitted design, or of an array."""
    if hasattr(design, "fit") and not hasattr(design, "components_"):
        raise InputError(f"{name} is a {type(design).__name__} that has not been fitted")
    return as_rows(getattr(design, "components_", design), name, check=check)


def read_only(array: Array) -> Array:
    """Return a read-only view, so that one compiled kernel serves read-only input too."""
    view = array.view()
    view.flags.writeable = False
    return view


def as_labels(labels: ArrayLike | None, n: int, name: str = "y") -> tuple[Array, Array]:
    """Return the sorted classes, and the (n,) index of each signal's class among them."""
    if labels is None:
        raise InputError(f"class labels are needed: pass {name}, one label a signal")
    array = np.asarray(labels)
    if array.size != n or array.squeeze().ndim > 1:
        raise InputError(f"{name} has shape {array.shape}, but {n} signals need {n} labels")
    array = array.ravel()
    given = np.array(labels, object).ravel() if isinstance(labels, list | tuple) else array
    try:
        if (missing := given != given).any():
            raise InputError(f"{name} contains NaN, first at index {missing.argmax()}")
        return np.unique(array, return_inverse=True)
    except TypeError:
        raise InputError(f"{name} mixes labels of different types, or lacks some") from None


def check_count(value: object, name: str, least: int = 1) -> int:
    """Return `value` if it is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, _WHOLE) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def check_range(
    value: object, name: str, low: float = 0.0, high: float = math.inf, closed: bool = False
) -> float:
    """Return `value` if it is a number in (low, high), or in [low, high) when `closed`."""
    if isinstance(value, _REAL) and not isinstance(value, bool):
        number = float(value)
        if low < number < high or (closed and number == low):
            return number
    interval = f"{'[' if closed else '('}{low:g}, {high:g})"
    raise InputError(f"{name} must be a number in {interval}, not {value!r}")


def check_choice(value: object, name: str, choices: Sequence[str]) -> None:
    """Refuse a `value` that is not among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def make_rng(random_state: Seed, purpose: str = "matrix") -> np.random.Generator:
    """Return the random numbers that a seed gives for one purpose.

    The stream differs from ``np.random.default_rng(seed)``, which may have made the user's data,
    and from that of any other purpose. Otherwise a random matrix could have the signals, or the
    noise, for its rows.

    Parameters
    ----------
    random_state : int, SeedSequence, Generator or None
        The seed. None draws fresh entropy, and a generator is used as it is.
    purpose : str
        What the numbers are for, such as "matrix", "signals", "noise", "split" or "probe".
    """
    if isinstance(random_state, np.random.Generator):
        return random_state
    try:
        if not isinstance(random_state, np.random.SeedSequence):
            random_state = np.random.SeedSequence(random_state)
    except (TypeError, ValueError):
        raise InputError(
            f"random_state must be a non-negative whole number or None, not {random_state!r}"
        ) from None
    key = (*random_state.spawn_key, zlib.crc32(f"cssim {purpose}".encode()))
    return np.random.default_rng(np.random.SeedSequence(random_state.entropy, spawn_key=key))
