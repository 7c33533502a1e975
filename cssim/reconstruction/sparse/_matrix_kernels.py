"""A dense matrix as the sparse solvers read it: in place, with its columns taken at unit norm.

A pass over A runs along its rows, and a column is copied out only once a solver picks it, so a
call for one signal never copies the matrix.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from cssim.core.jit import helper, inlined, kernel
from cssim.core.validation import Array

_SKETCH_SCALE = 32767.0


class Matrix(NamedTuple):
    """An (M, K) matrix, and what is known of it so far."""

    #: (M, K), as given.
    entries: Array
    #: (K,), one over each column's norm.
    scales: Array
    #: (K, M), the unit columns as rows, of which only those marked in `ready` are filled in.
    atoms: Array
    ready: Array
    #: (K, K) with ``gram[j, k] = <a_k, a_j>``, or no rows if it was not worth forming.
    gram: Array


@inlined
def square(value: complex) -> float:
    """Return the squared modulus of a number."""
    if isinstance(value, complex):
        return value.real * value.real + value.imag * value.imag
    return value * value


@inlined
def energy(v: Array) -> float:
    """Return the squared norm of a vector."""
    total = 0.0
    for m in range(len(v)):
        total += square(v[m])
    return total


@helper
def _careful_norm(v: Array) -> float:
    """Return a norm whose square would overflow or vanish; a zero vector is given norm 1."""
    peak, total = 1e-300, 0.0
    for m in range(len(v)):
        peak = max(peak, abs(v[m]))
    for m in range(len(v)):
        total += (abs(v[m]) / peak) ** 2
    return peak * math.sqrt(total) if total else 1.0


@kernel
def normalise(rows: Array, unit: Array, norms: Array) -> bool:
    """Fill in the rows' norms, and the rows at unit norm; say whether all are finite."""
    total = 0.0
    for i in range(len(rows)):
        norm = math.sqrt(energy(rows[i]))
        norms[i] = norm = norm if 1e-140 < norm < 1e140 else _careful_norm(rows[i])
        total += norm
        for m in range(rows.shape[1]):
            unit[i, m] = rows[i, m] * (1.0 / norm)
    return math.isfinite(total)


@inlined
def four(v: Array, m: int, end: int) -> tuple[tuple[int, ...], tuple[Any, ...]]:
    """Return four places from m on, and v there; from `end` on, the last place and zeros.

    Loops that take four rows of a matrix at a time then need no remainder.
    """
    last, zero = end - 1, v.dtype.type(0)
    n, p, q = min(m + 1, last), min(m + 2, last), min(m + 3, last)
    values = v[m], v[n] if n > m else zero, v[p] if p > n else zero, v[q] if q > p else zero
    return (m, n, p, q), values


@kernel
def survey(
    entries: Array, u: Array, v: Array, norms: Array, scales: Array, first: Array, second: Array
) -> bool:
    """In one pass, find the norms and scales, ``first = A^H u`` and ``second = A^H v``.

    Say whether all entries are finite.
    """
    M, K = entries.shape
    for k in range(K):
        norms[k], first[k], second[k] = 0, 0, 0
    for start in range(0, M, 4):
        (m, n, p, q), (u0, u1, u2, u3) = four(u, start, M)
        v0, v1, v2, v3 = four(v, start, M)[1]
        u0, u1, u2, u3 = u0.conjugate(), u1.conjugate(), u2.conjugate(), u3.conjugate()
        v0, v1, v2, v3 = v0.conjugate(), v1.conjugate(), v2.conjugate(), v3.conjugate()
        w1, w2, w3 = float(n - m), float(p - n), float(q - p)  # zero for a repeated row
        for k in range(K):
            a, b, c, d = entries[m, k], entries[n, k], entries[p, k], entries[q, k]
            norms[k] += square(a) + w1 * square(b) + w2 * square(c) + w3 * square(d)
            first[k] += a * u0 + b * u1 + c * u2 + d * u3
            second[k] += a * v0 + b * v1 + c * v2 + d * v3
    extreme, total = 0, 0.0
    for k in range(K):
        norms[k] = math.sqrt(norms[k])
        extreme += 2 - (norms[k] > 1e-140) - (norms[k] < 1e140)
    for k in range(K if extreme else 0):
        if not 1e-140 < norms[k] < 1e140:
            norms[k] = _careful_norm(entries[:, k])
    for k in range(K):
        scales[k] = scale = 1.0 / norms[k]
        first[k], second[k] = first[k].conjugate() * scale, second[k].conjugate() * scale
        total += norms[k]
    return math.isfinite(total)


@kernel
def transpose(A: Array, out: Array) -> None:
    """Copy ``A.T`` to `out`, in tiles, which is several times faster than NumPy."""
    M, K = A.shape
    for first in range(0, K, 64):
        for m in range(0, M - 7, 8):
            for j in range(first, min(first + 64, K)):
                for i in range(8):
                    out[j, m + i] = A[m + i, j]
    for m in range(M - M % 8, M):
        for j in range(K):
            out[j, m] = A[m, j]


@inlined
def fetch(A: Matrix, j: int) -> None:
    """Fill in atom j, unless that is done."""
    if not A.ready[j]:
        scale = A.scales[j]
        for m in range(len(A.entries)):
            A.atoms[j, m] = A.entries[m, j] * scale
        A.ready[j] = True


@kernel
def add_adjoint(out: Array, A: Matrix, r: Array) -> None:
    """Add ``A^H r`` to `out`, (K,), four rows a pass."""
    entries, scales, (M, K) = A.entries, A.scales, A.entries.shape
    for start in range(0, M, 4):
        (m, n, p, q), (r0, r1, r2, r3) = four(r, start, M)
        for k in range(K):
            a, b = entries[m, k].conjugate(), entries[n, k].conjugate()
            c, d = entries[p, k].conjugate(), entries[q, k].conjugate()
            out[k] += scales[k] * (a * r0 + b * r1 + c * r2 + d * r3)


@helper
def _parallel(A: Matrix, i: int, j: int) -> bool:
    """Say whether one of two atoms is a multiple of the other."""
    fetch(A, i)
    fetch(A, j)
    overlap = A.atoms.dtype.type(0)
    for m in range(len(A.entries)):
        overlap += A.atoms[i, m].conjugate() * A.atoms[j, m]
    return energy(A.atoms[i]) + energy(A.atoms[j]) - 2 * abs(overlap) < 1e-12


@kernel
def mark_distinct(A: Matrix, marks: Array, distinct: Array) -> None:
    """Clear `distinct` where a column is a multiple of an earlier one, and set it elsewhere.

    Such columns meet a random vector equally, so they are found by hashing those `marks`.
    """
    K, size = len(marks), 256
    while size < 4 * K:
        size *= 2
    keys, table = np.empty(K, np.int64), np.zeros(size, np.int32)
    for k in range(K):
        keys[k] = math.sqrt(square(marks[k])) * 2.0**30
    for k in range(K):
        slot, new = keys[k] & (size - 1), True
        while new and table[slot]:
            earlier = table[slot] - 1
            new = keys[earlier] != keys[k] or not _parallel(A, earlier, k)
            slot = (slot + 1) & (size - 1)
        distinct[k] = new
        if new:
            table[slot] = k + 1


@kernel
def quantise(A: Matrix, sketch: Array) -> None:
    """Store the unit columns in 16 bits; a complex row becomes its real and imaginary rows."""
    entries, scales = A.entries, A.scales
    for m in range(len(entries)):
        for k in range(len(scales)):
            value = entries[m, k] * scales[k]
            if isinstance(value, complex):
                sketch[2 * m, k] = np.int32(value.real * _SKETCH_SCALE)
                sketch[2 * m + 1, k] = np.int32(value.imag * _SKETCH_SCALE)
            else:
                sketch[m, k] = np.int32(value * _SKETCH_SCALE)
