"""What a task can show besides its metrics. These are data; the report draws them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, get_args

import numpy as np

from cssim.core.validation import Array

ROWS_TITLE = "Leading rows"


@dataclass(frozen=True)
class Montage:
    """Signals side by side: 1-D ones as lines, 2-D ones as images, complex ones by modulus.

    Attributes
    ----------
    title : str
    rows : dict of str to ndarray of shape (k, *shape)
        One strip for each caption, on a common scale. A single strip is folded into a square.
    """

    title: str
    rows: dict[str, Array]


@dataclass(frozen=True)
class Histogram:
    """Counts (b,) between edges (b + 1,). All designs' histograms of one title share a figure."""

    title: str
    xlabel: str
    counts: Array
    edges: Array


@dataclass(frozen=True)
class Curve:
    """A line through (x, y), such as an ROC. All designs' curves of one title share a figure."""

    title: str
    x: Array
    y: Array
    xlabel: str = field(default="", kw_only=True)
    ylabel: str = field(default="", kw_only=True)
    log_x: bool = field(default=False, kw_only=True)


Picture = Montage | Histogram | Curve
_KINDS = {kind.__name__: kind for kind in get_args(Picture)}


def flatten(pictures: Iterable[Picture]) -> tuple[list[dict[str, Any]], list[Array]]:
    """Split pictures into JSON data and the arrays to which that refers by number."""
    arrays: list[Array] = []

    def encode(value: Any) -> Any:
        if isinstance(value, dict):
            return {str(name): encode(item) for name, item in value.items()}
        if isinstance(value, str | bool):
            return value
        arrays.append(np.asarray(value))
        return len(arrays) - 1

    return [{"type": type(p).__name__} | encode(vars(p)) for p in pictures], arrays


def restore(data: list[dict[str, Any]], arrays: list[Array]) -> list[Picture]:
    """Return the pictures that `flatten` split."""

    def decode(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: decode(item) for name, item in value.items()}
        return value if isinstance(value, str | bool) else arrays[value]

    return [_KINDS[fields.pop("type")](**fields) for fields in map(decode, data)]
