"""What every kind of hardware shares."""

import importlib
import math
import pkgutil
import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from cssim.core.errors import InputError
from cssim.core.linalg import squared_norms, trace_of
from cssim.core.registry import registered
from cssim.core.validation import Array, make_rng

#: The shape of one signal before it is flattened to a row.
Shape = tuple[int, ...]

#: Scores that differ by less than this share of the largest count as equal.
_TIE = 1e-9
#: A share of energy this small is put down to rounding.
_ROUNDING = 1e-12


class Hardware(ABC):
    """A device that can show only some patterns; its typed parameters are its scenario keys.

    Patterns keep their physical values: 1 is a mirror that is fully on, and 0 one that is off.
    Two devices must compare equal if their parameters do, as frozen dataclasses will.

    A subclass needs only `project`, and is then given the best of several projections. To have its
    patterns designed, derive it from `Relaxable` or from `RowList`.
    """

    @property
    def frames_per_row(self) -> int:
        """The exposures that one pattern takes: two if it is signed, one for each sign."""
        return 1

    def check(self, M: int, shape: Shape, complex_signals: bool = False) -> None:  # noqa: B027
        """Raise `InputError` if the device cannot show M patterns on signals of this shape."""

    def most_rows(self, shape: Shape) -> int:
        """Return the largest number of patterns that is of any use."""
        return math.prod(shape)

    @abstractmethod
    def project(self, matrix: Array, shape: Shape) -> Array:
        """Return (M, N) patterns that the device can show and that are near the given rows.

        Patterns that it can show already come back unchanged. The matrix is complex if the
        signals are.
        """

    def allows(self, patterns: Array, shape: Shape) -> bool:
        """Return whether the device can show these (M, N) patterns as they are."""
        return np.allclose(self.project(patterns, shape), patterns, rtol=0, atol=1e-9)

    def scale(self, M: int, shape: Shape, complex_signals: bool = False) -> float:
        """Return the factor that gives a full pattern unit length."""
        return 1 / math.sqrt(math.prod(shape))


class Relaxable(Hardware):
    """Hardware whose entries can be designed by descent.

    A descent works on *relaxed* patterns, which may lie anywhere in the convex hull of the true
    ones. It pushes them ever harder toward true patterns, and rounds them at the end.
    """

    @property
    def half_range(self) -> float:
        """Half the distance from an entry's least value to its greatest, the unit of a step."""
        return 0.5

    @abstractmethod
    def relax(self, matrix: Array) -> Array:
        """Return relaxed patterns that lean toward some real rows, and are still free to move."""

    @abstractmethod
    def push(self, relaxed: Array, strength: float) -> Array:
        """Return (M, N) values moved into the hull, and by a share `strength` to its corners."""

    @abstractmethod
    def round(self, relaxed: Array) -> Array:
        """Return the true patterns that are nearest to relaxed ones, in double precision."""


def real_rows(matrix: Array) -> Array:
    """Return real rows that stand for complex ones on a device whose patterns are real."""
    return matrix.real + matrix.imag if matrix.dtype.kind == "c" else matrix


def break_ties(scores: Array, matrix: Array) -> Array:
    """Return scores in which equal ones differ at random, with a matrix for their seed.

    Otherwise every matrix of random signs would be moved onto the same first few places.
    """
    rng = make_rng(zlib.crc32(np.ascontiguousarray(matrix).data), "ties")
    return scores + _TIE * np.abs(scores).max() * rng.random(scores.shape)


def nearest_patterns(
    hardware: Hardware, rows: Array, shape: Shape, complex_signals: bool
) -> tuple[Array, Array]:
    """Move (M, N) rows onto a device, without looking at any signals.

    Returns the patterns and an (M, M) mixing. Where the patterns span the rows, the mixing gives
    those back. Otherwise it makes the patterns orthogonal, with the same total energy as the rows.
    """
    hardware.check(len(rows), shape, complex_signals)
    patterns = hardware.project(rows.astype(complex) if complex_signals else rows, shape)
    if np.shape(patterns) != rows.shape:
        name = type(hardware).__name__
        raise InputError(f"{name}.project gave shape {np.shape(patterns)}, not {rows.shape}")
    energy = trace_of(rows)
    lengths = np.maximum(squared_norms(patterns), np.finfo(float).tiny)
    multiples = np.einsum("ij,ij->i", rows, patterns.conj()) / lengths
    if np.abs(multiples) ** 2 @ lengths >= (1 - _ROUNDING) * energy:
        return patterns, np.diag(multiples)
    values, axes = np.linalg.eigh(patterns @ patterns.conj().T)
    is_spanned = values > _ROUNDING * values[-1]
    axes = axes[:, is_spanned]
    whitening = (axes / np.sqrt(values[is_spanned])) @ axes.conj().T
    coordinates = rows @ patterns.conj().T @ whitening
    if trace_of(coordinates) >= (1 - _ROUNDING) * energy:
        return patterns, coordinates @ whitening
    return patterns, whitening * math.sqrt(energy / max(is_spanned.sum(), 1))


def as_hardware(hardware: Any) -> Hardware:
    """Return the hardware that is given as an object, a name, or a dict with its ``kind``."""
    if isinstance(hardware, Hardware):
        return hardware
    options = dict(hardware) if isinstance(hardware, Mapping) else {"kind": hardware}
    kind = str(options.pop("kind", None)).lower()
    package = importlib.import_module(__package__)
    for module in pkgutil.iter_modules(package.__path__, f"{__package__}."):
        importlib.import_module(module.name)
    known = registered("hardware")
    if kind not in known:
        raise InputError(f"hardware must be one of {', '.join(known)}, not {hardware!r}")
    try:
        return known[kind](**options)
    except TypeError as error:
        raise InputError(f"the hardware {kind}: {error}") from None


def as_shape(shape: Any, N: int) -> Shape:
    """Return the checked shape of signals of length N, which is (N,) if none is given."""
    sides = (N,) if shape is None else tuple(np.atleast_1d(shape).tolist())
    if math.prod(sides) != N:
        raise InputError(f"shape is {' x '.join(map(str, sides))}, but the signals have length {N}")
    return sides
