"""Least squares on a support that grows and shrinks: what every sparse solver is built on.

Atoms and signals have unit norm, so tolerances are absolute. The first t entries of `support` name
the atoms in use, all fetched, and the lower triangle of ``T[:t, :t]`` is the inverse Cholesky
factor of their Gram matrix, so ``inv(G) = T^H T``. Keeping the inverse turns every triangular
solve into a product, which vectorises.
"""

import math
from typing import NamedTuple

import numpy as np

from cssim.core.jit import helper, inlined, kernel
from cssim.core.validation import Array
from cssim.reconstruction.sparse._matrix_kernels import (
    Matrix,
    add_adjoint,
    energy,
    fetch,
    four,
    square,
)

#: Correlations and residuals below this are rounding error.
ROUNDING = 1e-13
#: A correlation or a coefficient below this counts as none.
ZERO = 0.01 * ROUNDING
#: A squared residual that is found by subtraction is good to about this.
ROUGH = 1e-10
#: An atom nearer than this to the span of the support depends on it.
_DEPENDENT = 1e-9


class Block(NamedTuple):
    """Some signals of a batch, and the arrays in which a method leaves its answer."""

    #: The place of the first signal in the batch.
    start: int
    #: The signals at unit norm, and their norms as given.
    Y: Array
    norms: Array
    #: Zero at first. A method ends by taking these two to the caller's scale.
    X: Array
    residual: Array
    n_iter: Array
    converged: Array
    gap: Array


@inlined
def pack(value: float, index: int, mask: int) -> int:
    """Return an integer that orders like a non-negative value and holds `index` in its low bits.

    The maximum of these vectorises where an argmax does not, and near-ties go to the lowest
    index whatever the rounding. The index is ``mask - (packed & mask)``; with a mask of 0 the
    integer is the value's own bits.
    """
    return int(np.float64(value).view(np.int64) | mask) - index


@helper
def index_mask(size: int) -> int:
    """Return the mask with which `pack` holds indices below `size`."""
    mask = 255
    while mask < size:
        mask = 2 * mask + 1
    return mask


@inlined
def add_rows(out: Array, rows: Array, which: Array, weights: Array, t: int, scale: float) -> None:
    """Add ``scale * weights[:t] @ rows[which[:t]]`` to `out`, four rows a pass."""
    for start in range(0, t, 4):
        (p, q, r, s), (a, b, c, d) = four(weights, start, t)
        i, j, k, m = which[p], which[q], which[r], which[s]
        a, b, c, d = scale * a, scale * b, scale * c, scale * d
        for n in range(len(out)):
            out[n] += a * rows[i, n] + b * rows[j, n] + c * rows[k, n] + d * rows[m, n]


@helper
def add_correlations(
    out: Array, r: Array, A: Matrix, support: Array, x: Array, t: int, scale: float
) -> None:
    """Add ``scale * A^H A_S x`` to `out`, (K,). r, (M,), is workspace."""
    if len(A.gram) or not t:
        add_rows(out, A.gram, support, x, t, scale)
    else:
        for m in range(len(r)):
            r[m] = 0
        add_rows(r, A.atoms, support, x, t, scale)
        add_adjoint(out, A, r)


@inlined
def correlate(out: Array, atoms: Array, support: Array, t: int, signal: Array) -> None:
    """Set ``out[:t] = A_S^H signal``."""
    for p in range(0, t, 4):  # four sums a pass; at the end some are repeats
        q, r, s = min(p + 1, t - 1), min(p + 2, t - 1), min(p + 3, t - 1)
        i, j, k, n = support[p], support[q], support[r], support[s]
        a = b = c = d = atoms.dtype.type(0)
        for m in range(len(signal)):
            a += atoms[i, m].conjugate() * signal[m]
            b += atoms[j, m].conjugate() * signal[m]
            c += atoms[k, m].conjugate() * signal[m]
            d += atoms[n, m].conjugate() * signal[m]
        out[p], out[q], out[r], out[s] = a, b, c, d


@inlined
def inner_products(out: Array, j: int, A: Matrix, support: Array, t: int) -> None:
    """Make atom j entry t of the support, and set ``out[:t + 1] = A_S^H a_j``."""
    support[t] = j
    if len(A.gram):
        for p in range(t + 1):
            out[p] = A.gram[j, support[p]]
    else:
        fetch(A, j)
        correlate(out, A.atoms, support, t + 1, A.atoms[j])


@inlined
def add_solution(x: Array, T: Array, t: int, g: Array) -> float:
    """Add ``inv(G) g`` to ``x[:t]``, and return ``g^H inv(G) g``."""
    size = 0.0
    for i in range(t):
        z = T.dtype.type(0)
        for p in range(i + 1):
            z += T[i, p] * g[p]
        for p in range(i + 1):
            x[p] += T[i, p].conjugate() * z
        size += square(z)
    return size


@inlined
def residual(r: Array, atoms: Array, support: Array, x: Array, t: int, y: Array) -> float:
    """Set ``r = y - A_S x``, and return its norm."""
    for m in range(len(y)):
        r[m] = y[m]
    add_rows(r, atoms, support, x, t, -1.0)
    return math.sqrt(energy(r))


@helper
def refine(
    x: Array, r: Array, g: Array, atoms: Array, support: Array, T: Array, t: int, y: Array
) -> float:
    """Move ``x[:t]`` to the least-squares fit of y; set the residual `r` and return its norm.

    Corrections come from the true residual, which wins back the digits that the Gram matrix
    loses. `g` is workspace.
    """
    for corrections in range(6):
        norm = residual(r, atoms, support, x, t, y)
        if norm < 1e-15 or corrections == 5:
            break
        correlate(g, atoms, support, t, r)
        if add_solution(x, T, t, g) < 1e-28:
            break
    return norm


@inlined
def append(
    j: int, r: Array, g: Array, A: Matrix, support: Array, T: Array, t: int, rough: bool
) -> bool:
    """Make atom j entry t of the support, unless it depends on the others. r and g are workspace.

    A `rough` factor only ranks atoms by their normal equations. It spares the costly care for an
    ill-conditioned support, and refuses an atom that would leave those equations no digits.
    """
    inner_products(g, j, A, support, t)
    row = T[t]
    for p in range(t):
        row[p] = 0
    distance = math.sqrt(max(g[t].real - add_solution(row, T, t, g), 0.0))
    if distance < 1e-2 and rough and energy(row[:t]) > 100:
        if distance**2 < 1e-13 * energy(row[:t]):
            return False
    elif distance < 1e-2:  # the subtraction cancelled, so measure it instead
        distance = refine(row, r, g, A.atoms, support, T, t, A.atoms[j])
        if distance < _DEPENDENT:
            return False
    for p in range(t):
        row[p] = row[p].conjugate() * (-1.0 / distance)
    row[t] = 1.0 / distance
    return True


@kernel
def subtract_sparse(R: Array, A: Matrix, X: Array) -> None:
    """Subtract ``X @ A.T`` from R, visiting only the entries of X that are not zero."""
    support, x = np.empty(X.shape[1], np.int64), np.empty(X.shape[1], X.dtype)
    for b in range(len(X)):
        t = np.int64(0)
        for j in range(X.shape[1]):
            support[t] = j
            t += X[b, j] != 0
        for p in range(t):
            x[p] = X[b, support[p]]
            fetch(A, support[p])
        add_rows(R[b], A.atoms, support, x, t, -1.0)


@inlined
def deliver(
    block: Block, b: int, scales: Array, support: Array, x: Array, t: int, norm: float
) -> None:
    """Record signal b's coefficients on a support and its residual norm, in the caller's scale."""
    block.residual[b] = norm * block.norms[b]
    for p in range(t):
        block.X[b, support[p]] = x[p] * (block.norms[b] * scales[support[p]])


@kernel
def rescale(block: Block, scales: Array) -> None:
    """Take all the coefficients and residual norms of a block to the caller's scale."""
    for b in range(len(block.X)):
        norm = block.norms[b]
        block.residual[b] *= norm
        for j in range(len(scales)):
            block.X[b, j] *= norm * scales[j]


@kernel
def judge_pursuit(
    converged: Array, residuals: Array, norms: Array, tol: float, by_sparsity: bool
) -> None:
    """Call converged what is within `tol`, and with `by_sparsity` also what ran to its end."""
    for b in range(len(converged)):
        reached = residuals[b] <= max(tol, 1e3 * ROUNDING * norms[b])
        converged[b] = reached or (converged[b] and by_sparsity)
