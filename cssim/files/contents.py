"""What the reader of any format returns: named arrays that are loaded on demand."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from cssim.core.errors import InputError
from cssim.core.memory import require_memory
from cssim.core.validation import Array

#: Where a file keeps its signals, when nothing else tells. MATLAB's users keep them either way,
#: and so do the authors of an "ambiguous" table. A "recording" is one long signal in each column.
Convention = Literal["rows", "columns", "ambiguous", "matlab", "recording"]

_NAMES_IN_A_MESSAGE = 30


def shape_text(shape: tuple[int, ...]) -> str:
    """Return a shape as people write it: "28 x 28"."""
    return " x ".join(f"{size:,}" for size in shape) or "1"


def describe(n: int, shape: tuple[int, ...]) -> str:
    """Return a phrase such as "10,000 signals of 28 x 28"."""
    noun = "signal" if n == 1 else "signals"
    return f"{n:,} {noun} of {shape_text(shape)}"


def shortlist(names: Sequence[str]) -> str:
    """Join names for a message, leaving off the end of a long list."""
    text = ", ".join(names[:_NAMES_IN_A_MESSAGE])
    n_more = len(names) - _NAMES_IN_A_MESSAGE
    return f"{text} and {n_more:,} more" if n_more > 0 else text


@dataclass(frozen=True)
class StoredArray:
    """An array in a file, whose size is known before it is read.

    Attributes
    ----------
    shape : tuple of int
        Its shape.
    load : callable
        Reads the values.
    itemsize : int
        The bytes that one value takes.
    stacked : bool
        Whether the format itself puts the signals first, as the pages of a TIFF file do.
    row_names, column_names : tuple of str, or None
        The names that a table gives to its rows and columns.
    """

    shape: tuple[int, ...]
    load: Callable[[], Array]
    itemsize: int = 8
    stacked: bool = False
    row_names: tuple[str, ...] | None = None
    column_names: tuple[str, ...] | None = None

    @classmethod
    def of(cls, array: Array, stacked: bool = False) -> "StoredArray":
        """Wrap an array that is in memory already."""
        return cls(array.shape, lambda: array, array.itemsize, stacked)

    @property
    def size(self) -> int:
        """The number of values."""
        return math.prod(int(size) for size in self.shape)

    @property
    def is_vector(self) -> bool:
        """Whether at most one axis is longer than 1."""
        return self.size == max(self.shape, default=1)

    def read(self) -> Array:
        """Load the array in this machine's byte order, unless it cannot fit in memory."""
        require_memory(self.size * self.itemsize, f"an array of {shape_text(self.shape)}")
        array = self.load()
        return array.astype(array.dtype.newbyteorder("="), copy=False)

    def read_numbers(self) -> Array:
        """Load the array, and refuse it if it is empty or holds anything but numbers."""
        array = self.read()
        if array.dtype.kind not in "biufc":
            found = "text" if array.dtype.kind in "SU" else array.dtype
            raise InputError(f"the array holds {found}")
        if not array.size:
            raise InputError(f"the array is empty ({shape_text(array.shape)})")
        return array


@dataclass(frozen=True)
class Contents:
    """The arrays of one file or folder.

    Attributes
    ----------
    entries : dict
        The arrays, by key. Each column of a table is one.
    convention : str
        Where the file keeps its signals, when nothing else tells.
    main : callable or None
        Returns the signals of a table or folder, without the entries named in its argument.
    labels : str or None
        The key of the entry that the format marks as labels.
    left_out : tuple of str
        The columns of a table that are not part of the signals.
    coordinates : tuple of str
        The keys of entries that only describe an axis, and are never chosen by default.
    white : int or None
        The value of a white pixel, where an image file states it.
    """

    entries: dict[str, StoredArray]
    convention: Convention = "rows"
    main: Callable[[Collection[str]], StoredArray] | None = None
    labels: str | None = None
    left_out: tuple[str, ...] = ()
    coordinates: tuple[str, ...] = ()
    white: int | None = None

    def listing(self) -> str:
        """Return the keys with their shapes, for a message."""
        return shortlist([f"{k} ({shape_text(entry.shape)})" for k, entry in self.entries.items()])

    def find(self, key: str) -> str | None:
        """Return the name under which `key` is stored; "a/b" and "a.b" are the same."""
        spellings = (key, str(key).strip("/").replace("/", "."))
        return next((name for name in spellings if name in self.entries), None)

    def select(self, key: str | None, without: Collection[str] = ()) -> StoredArray:
        """Return the entry named `key`, or else the only one that is not in `without`."""
        if key is None and self.main:
            return self.main(without)
        hint = ""
        if self.convention == "matlab":
            hint = (
                ". Empty structs, tables and strings are not read: "
                "convert the last two with table2array or cellstr"
            )
        unused = [name for name in self.entries if name not in without]
        if not unused:
            raise InputError(f"it holds no array of numbers{hint}")
        if key is None:
            candidates = [name for name in unused if name not in self.coordinates] or unused
            if len(candidates) > 1:
                raise InputError(
                    f"it holds several arrays: {self.listing()}. Choose one with key (--key)"
                )
            return self.entries[candidates[0]]
        name = self.find(key)
        if name is None:
            raise InputError(f"it has no array {key!r}; it holds {self.listing()}{hint}")
        return self.entries[name]
