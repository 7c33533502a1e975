"""Checks that turn a caller's arguments into clean values, or raise one clear error."""

import math
import os
import zlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cssim.core.errors import InputError, InputTypeError

Array = NDArray[Any]
Seed = int | np.random.SeedSequence | np.random.Generator | None

#: Labels such as doses of 0.5 and 1.5 are classes. More values than this, with fractions, are
#: taken for a measured quantity that was rounded.
_MOST_FRACTIONAL_CLASSES = 20


def as_numbers(values: ArrayLike, name: str, check: bool = True) -> Array:
    """Return finite float64 or complex128 values in C order, copying only where that is needed.

    With ``check=False``, NaN and infinity pass. That saves a pass over a large array, for a
    caller that will find them in a smaller result.
    """
    array = _convert(values, name)
    # The sum is finite only if every entry is, and it needs no array of flags.
    if not check or math.isfinite(np.einsum("i->", array.reshape(-1).view(float))):
        return array
    finite = np.isfinite(array)
    if not finite.all():
        place = tuple(int(k) for k in np.unravel_index(finite.argmin(), array.shape))
        found = "NaN" if np.isnan(array[place]) else "infinity"
        raise InputError(f"{name} contains {found}, first at index {list(place)}")
    return array


def _convert(values: Any, name: str) -> Array:
    """Return the values as float64 or complex128, in C order."""
    if hasattr(values, "toarray"):  # A SciPy sparse matrix.
        values = values.toarray()
    if values is None or isinstance(values, str | os.PathLike):
        raise InputError(f"{name} must be an array, not {values!r}; cssim.read_array reads a file")
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise InputError(f"{name} has masked values: fill them in, or drop their rows")
    try:
        given = np.asarray(values)
        return np.asarray(given, complex if given.dtype.kind == "c" else float, order="C")
    except (TypeError, ValueError) as error:
        message = f"{name} is not a rectangular array of numbers: {error}"
        if hasattr(values, "draw"):
            message += "; give some of the model's signals, as from sample(n)"
        kind = InputTypeError if isinstance(error, TypeError) else InputError
        raise kind(message) from None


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
    """Return a read-only view.

    Numba compiles a kernel once for writable arrays and again for read-only ones. Passing every
    input through here leaves one version to compile.
    """
    view = array.view()
    view.flags.writeable = False
    return view


def as_labels(labels: ArrayLike | None, n: int, name: str = "y") -> tuple[Array, Array]:
    """Return the sorted classes, and the (n,) index of each signal's class among them.

    Missing labels are refused, and so is a continuous quantity: it would put nearly every signal
    in a class of its own.
    """
    if labels is None:
        raise InputError(f"class labels are needed: pass {name}, one label a signal")
    array = np.asarray(labels)
    if array.size != n or array.squeeze().ndim > 1:
        raise InputError(f"{name} has shape {array.shape}, but {n} signals need {n} labels")
    array = array.ravel()
    # In a list of strings, NumPy would turn NaN into the text "nan".
    given = np.array(labels, object).ravel() if isinstance(labels, list | tuple) else array
    try:
        missing = given != given
        if missing.any():
            raise InputError(f"{name} contains NaN, first at index {missing.argmax()}")
        classes, index = np.unique(array, return_inverse=True)
    except TypeError:
        raise InputError(f"{name} mixes labels of different types, or lacks some") from None
    _refuse_continuous(classes, n, name)
    return classes, index


def _refuse_continuous(classes: Array, n: int, name: str) -> None:
    """Refuse labels that have fractions, unless they are a few values that repeat."""
    if len(classes) <= max(2, min(n // 2, _MOST_FRACTIONAL_CLASSES)):
        return
    for value in classes.tolist():
        if isinstance(value, float) and not value.is_integer():
            raise InputError(
                f"{name} looks continuous, with {len(classes):,} values such as {value:g} among "
                f"{n:,} signals, but classes are needed. Group the values, or give classes as "
                "whole numbers or text"
            )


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
