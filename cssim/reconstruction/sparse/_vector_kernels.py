"""Compiled operations on vectors, from which the sparse solvers' kernels are built."""

import math
from typing import Any

import numba
import numpy as np

from cssim.core.jit import inlined, kernel
from cssim.core.validation import Array


@numba.njit(locals={"address": numba.types.voidptr}, forceinline=True)
def borrow(array: Array) -> Array:
    """Return a view of a C-ordered array that does not keep it alive.

    Numba counts references to an array each time that it is passed to a function, which takes
    half the time of a small problem. It keeps no count for such a view. So borrow only the
    arguments that a kernel got from Python, where they outlive the call.
    """
    address: Any = array.ctypes.data
    return numba.carray(address, array.shape, array.dtype)


@inlined
def square(value: complex) -> float:
    """Return the squared modulus of a number."""
    if isinstance(value, complex):
        return value.real * value.real + value.imag * value.imag
    return value * value


@inlined
def energy(vector: Array, count: int) -> float:
    """Return the squared norm of ``vector[:count]``."""
    total = 0.0
    for i in range(count):
        total += square(vector[i])
    return total


@inlined
def copy_into(out: Array, values: Array, count: int) -> None:
    """Set ``out[:count] = values[:count]``. Numba's own slice assignment is far slower."""
    for i in range(count):
        out[i] = values[i]


@inlined
def clear(out: Array, count: int) -> None:
    """Set ``out[:count]`` to zero."""
    for i in range(count):
        out[i] = 0


@kernel
def normalise_rows(rows: Array, unit: Array, norms: Array) -> None:
    """Fill in the rows' norms, and the rows at unit norm. A zero row is given the norm 1."""
    length = rows.shape[1]
    for i in range(len(rows)):
        norm = math.sqrt(energy(rows[i], length))
        if not 1e-140 < norm < 1e140:
            # The squares may have overflowed or vanished, so divide by the largest entry first.
            peak = 1e-300
            for m in range(length):
                peak = max(peak, abs(rows[i, m]))
            total = 0.0
            for m in range(length):
                total += (abs(rows[i, m]) / peak) ** 2
            norm = peak * math.sqrt(total) if total else 1.0
        norms[i] = norm
        for m in range(length):
            unit[i, m] = rows[i, m] * (1.0 / norm)


@inlined
def _term(which: Array, weights: Array, place: int, count: int, scale: float) -> tuple[int, Any]:
    """Return the row and the weight of one term of `add_rows`; past the end the weight is zero."""
    last = min(place, count - 1)
    return which[last], weights[last] * (scale if place < count else 0.0)


@inlined
def add_rows(
    out: Array, rows: Array, which: Array, weights: Array, count: int, scale: float
) -> None:
    """Add ``scale * weights[:count] @ rows[which[:count]]`` to `out`.

    The solvers spend most of their time here. Four rows are added in each pass over `out`. A
    solver calls it again and again with one more row, so the rows are taken backwards when their
    count is odd: each call then starts with those that the last one left in the cache.
    """
    last_group = (count - 1) // 4 * 4
    for done in range(0, count, 4):
        place = last_group - done if count % 2 else done
        i0, w0 = _term(which, weights, place, count, scale)
        i1, w1 = _term(which, weights, place + 1, count, scale)
        i2, w2 = _term(which, weights, place + 2, count, scale)
        i3, w3 = _term(which, weights, place + 3, count, scale)
        for n in range(len(out)):
            out[n] += w0 * rows[i0, n] + w1 * rows[i1, n] + w2 * rows[i2, n] + w3 * rows[i3, n]


@inlined
def correlate(out: Array, rows: Array, which: Array, count: int, vector: Array) -> None:
    """Set ``out[:count] = rows[which[:count]].conj() @ vector``, four rows in each pass."""
    for p0 in range(0, count, 4):
        # The last pass repeats the last row where it has fewer than four.
        p1 = min(p0 + 1, count - 1)
        p2 = min(p0 + 2, count - 1)
        p3 = min(p0 + 3, count - 1)
        i0, i1, i2, i3 = which[p0], which[p1], which[p2], which[p3]
        sum0 = sum1 = sum2 = sum3 = rows.dtype.type(0)
        for m in range(len(vector)):
            sum0 += rows[i0, m].conjugate() * vector[m]
            sum1 += rows[i1, m].conjugate() * vector[m]
            sum2 += rows[i2, m].conjugate() * vector[m]
            sum3 += rows[i3, m].conjugate() * vector[m]
        out[p0], out[p1], out[p2], out[p3] = sum0, sum1, sum2, sum3


# A loop that looks for the place of the largest float does not vectorise, but one that takes the
# largest integer does. The bits of a non-negative float, read as an integer, are in the same order
# as the float. A "key" is that integer with its lowest bits replaced by an index. Values that
# differ only by rounding then go to the lowest index, on every machine.


@inlined
def to_bits(value: float) -> int:
    """Return an integer that is ordered as a non-negative value is."""
    return int(np.float64(value).view(np.int64))


@inlined
def from_bits(bits: int) -> float:
    """Undo `to_bits`."""
    return float(np.int64(bits).view(np.float64))


@inlined
def index_mask(size: int) -> int:
    """Return the mask of the bits in which a key holds an index below `size`."""
    mask = 255
    while mask < size:
        mask = 2 * mask + 1
    return mask


@inlined
def make_key(value: float, index: int, mask: int) -> int:
    """Return an integer that is ordered as a non-negative value is, and that holds an index."""
    return (to_bits(value) | mask) - index


@inlined
def index_in(key: int, mask: int) -> int:
    """Return the index that a key holds."""
    return mask - (key & mask)


@kernel
def find_largest(out: Array, count: int, values: Array, allowed: Array, least: float) -> int:
    """List the indices of the `count` allowed values of largest modulus, largest first.

    Values of at most `least` are left out. The result is the length of the list.
    """
    if count == 0:
        return 0
    mask = index_mask(len(values))
    key_to_beat = make_key(least * least, 0, mask)
    found = 0
    for index in range(len(values)):
        key = make_key(square(values[index]), index, mask)
        if key > key_to_beat and allowed[index]:
            found = min(found + 1, count)
            place = found - 1
            while place and out[place - 1] < key:
                out[place] = out[place - 1]
                place -= 1
            out[place] = key
            if found == count:
                key_to_beat = out[count - 1]
    for place in range(found):
        out[place] = index_in(out[place], mask)
    return found
