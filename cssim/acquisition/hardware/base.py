"""What every kind of hardware shares."""

import importlib
import math
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from cssim.core.errors import InputError
from cssim.core.registry import registered
from cssim.core.validation import Array

#: The shape of one signal before it is flattened to a row.
Shape = tuple[int, ...]


class Hardware(ABC):
    """A device that can show only some patterns; its typed parameters are its scenario keys.

    Patterns keep their physical values: 1 is a mirror that is fully on, and 0 one that is off.
    """

    @property
    def frames_per_row(self) -> int:
        """The exposures that one pattern takes: two if it is signed, one for each sign."""
        return 1

    def check(self, M: int, shape: Shape, complex_signals: bool = False) -> None:  # noqa: B027
        """Raise `InputError` if the device cannot show M patterns on signals of this shape."""

    @abstractmethod
    def project(self, matrix: Array, shape: Shape) -> Array:
        """Return (M, N) patterns that the device can show and that are near the given rows.

        Patterns that it can show already come back unchanged.
        """

    def allows(self, patterns: Array, shape: Shape) -> bool:
        """Return whether the device can show these (M, N) patterns as they are."""
        return np.allclose(self.project(patterns, shape), patterns, rtol=0, atol=1e-9)

    def scale(self, M: int, N: int) -> float:
        """Return the factor that gives a full pattern unit length."""
        return 1 / math.sqrt(N)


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
