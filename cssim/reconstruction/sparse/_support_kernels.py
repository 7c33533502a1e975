"""Least squares on a support that grows and shrinks, which every compiled solver is built on.

An atom is a column of A. Atoms and signals have unit norm here, so tolerances are absolute.
``A_S`` stands for the atoms of the support, and G for their Gram matrix.

A matrix may have a ridge. It then acts as if the rows ``diag(sqrt(ridge))`` stood below it, and
zeros below each signal. The "misfit" is the norm of that longer residual,
``sqrt(||y - A x||^2 + sum(ridge |x|^2))``. Without a ridge it is the norm of the plain residual.
"""

import math
from typing import NamedTuple

import numpy as np

from cssim.core.jit import inlined, kernel
from cssim.core.validation import Array
from cssim.reconstruction.sparse._vector_kernels import (
    add_rows,
    borrow,
    clear,
    copy_into,
    correlate,
    energy,
    square,
)

#: Correlations and residuals below this are rounding error.
ROUNDING = 1e-13
#: A correlation or a coefficient below this counts as zero.
ZERO = 0.01 * ROUNDING
#: A squared misfit that is kept up to date by subtraction is good to about this.
SUBTRACTION_ERROR = 1e-10
#: An atom nearer than this to the span of the support depends on it.
_DEPENDENT = 1e-9
#: Nearer than this, the distance that the Gram matrix gives has lost four digits or more.
_NEAR_SPAN = 1e-2
#: The most corrections of a least-squares fit. A well-conditioned one needs at most one.
_CORRECTIONS = 5


class Atoms(NamedTuple):
    """An (M, K) matrix as the kernels read it."""

    #: (K, M), the columns as rows, scaled to unit norm.
    rows: Array
    #: (K, K) with ``gram[j, k] = <a_k, a_j>``. It has no rows if it was not worth forming.
    gram: Array
    #: (K,), or empty if there is no ridge. It is part of the unit norm, and of `gram`.
    ridge: Array


class Block(NamedTuple):
    """Some signals of a batch, and the arrays in which a solver leaves its answers to them."""

    #: The place of the first signal in the batch.
    start: int
    #: The signals at unit norm, and the norms that they were given with.
    Y: Array
    norms: Array
    #: The coefficients and the norms of the residuals, which start at zero. A solver ends by
    #: taking both to the scale of the given matrix and signals.
    X: Array
    residual: Array
    n_iter: Array
    converged: Array
    gap: Array


class Fit(NamedTuple):
    """Room for one signal's least-squares fit. The caller counts the atoms in use, as `size`."""

    #: The indices of the atoms in use, and their coefficients.
    support: Array
    coef: Array
    #: The lower triangle T is the inverse Cholesky factor of G, so ``inv(G) = T^H T``. With the
    #: inverse at hand every triangular solve is a product, which vectorises.
    factor: Array
    #: (M,), the residual that was last computed.
    residual: Array
    #: Working space, for a number for each atom in use.
    work: Array


def new_fit(A: Atoms, capacity: int) -> Fit:
    """Return room for a fit on up to `capacity` atoms."""
    dtype = A.rows.dtype
    # The factor's rows are padded, as rows whose length is a power of two collide in the cache.
    return Fit(
        np.empty(capacity, np.int64),
        np.empty(capacity, dtype),
        np.empty((capacity, capacity + 8), dtype),
        np.empty(A.rows.shape[1], dtype),
        np.empty(capacity, dtype),
    )


@inlined
def borrow_arrays(A: Atoms, fit: Fit) -> tuple[Atoms, Fit]:
    """Return a kernel's two arguments with views from `borrow` in place of their arrays."""
    return Atoms(borrow(A.rows), borrow(A.gram), borrow(A.ridge)), Fit(
        borrow(fit.support),
        borrow(fit.coef),
        borrow(fit.factor),
        borrow(fit.residual),
        borrow(fit.work),
    )


@inlined
def add_correlations(
    out: Array, A: Atoms, support: Array, coef: Array, size: int, scale: float, work: Array
) -> None:
    """Add ``scale * A^H A_S coef`` to `out`, (K,). `work`, (M,), is overwritten."""
    if len(A.gram) or size == 0:
        add_rows(out, A.gram, support, coef, size, scale)
        return
    clear(work, len(work))
    add_rows(work, A.rows, support, coef, size, scale)
    for k in range(len(out)):
        total = out.dtype.type(0)
        for m in range(len(work)):
            total += A.rows[k, m].conjugate() * work[m]
        out[k] += total
    if len(A.ridge):
        for p in range(size):
            out[support[p]] += scale * A.ridge[support[p]] * coef[p]


@inlined
def gram_row(out: Array, A: Atoms, support: Array, place: int) -> None:
    """Set ``out[:place + 1]`` to the inner products of the support's atoms with that at `place`."""
    atom = support[place]
    if len(A.gram):
        # The earlier atoms' rows are in the cache, and the new atom's row is not.
        for p in range(place + 1):
            out[p] = A.gram[support[p], atom].conjugate()
    else:
        correlate(out, A.rows, support, place + 1, A.rows[atom])
        if len(A.ridge):
            out[place] += A.ridge[atom]


@inlined
def add_solution(out: Array, factor: Array, size: int, right_side: Array) -> float:
    """Add ``inv(G) b`` to ``out[:size]``, for the right side b, and return ``b^H inv(G) b``."""
    total = 0.0
    for i in range(size):
        component = factor.dtype.type(0)
        for p in range(i + 1):
            component += factor[i, p] * right_side[p]
        for p in range(i + 1):
            out[p] += factor[i, p].conjugate() * component
        total += square(component)
    return total


@inlined
def ridge_energy(A: Atoms, support: Array, coef: Array, size: int) -> float:
    """Return ``sum(ridge |coef|^2)``."""
    total = 0.0
    if len(A.ridge):
        for p in range(size):
            total += A.ridge[support[p]] * square(coef[p])
    return total


@inlined
def find_residual(out: Array, A: Atoms, support: Array, coef: Array, size: int, y: Array) -> float:
    """Set ``out = y - A_S coef``, and return the misfit."""
    copy_into(out, y, len(y))
    add_rows(out, A.rows, support, coef, size, -1.0)
    return math.sqrt(energy(out, len(y)) + ridge_energy(A, support, coef, size))


@kernel
def refine(coef: Array, A: Atoms, fit: Fit, size: int, y: Array) -> float:
    """Move `coef` to the least-squares fit of y on the support, and return the misfit.

    The corrections come from the true residual, which wins back the digits that the Gram matrix
    loses. That residual is left in `fit`.
    """
    for corrections in range(_CORRECTIONS + 1):
        misfit = find_residual(fit.residual, A, fit.support, coef, size, y)
        if misfit < ZERO or corrections == _CORRECTIONS:
            break
        correlate(fit.work, A.rows, fit.support, size, fit.residual)
        if len(A.ridge):
            for p in range(size):
                fit.work[p] -= A.ridge[fit.support[p]] * coef[p]
        if add_solution(coef, fit.factor, size, fit.work) < (10 * ZERO) ** 2:
            break
    return misfit


@inlined
def append_atom(atom: int, A: Atoms, fit: Fit, size: int, for_ranking: bool) -> bool:
    """Put an atom after the `size` in use and extend the factor, unless it depends on them.

    The result says whether the atom was taken. A factor that is only `for_ranking` atoms need not
    be exact. It skips the costly care that an ill-conditioned support needs, and instead refuses
    an atom that would leave the normal equations with no correct digit.
    """
    fit.support[size] = atom
    gram_row(fit.work, A, fit.support, size)

    # The new row of the factor first holds the coefficients of the atom's projection on the span.
    row = fit.factor[size]
    clear(row, size)
    projected = add_solution(row, fit.factor, size, fit.work)
    distance = math.sqrt(max(fit.work[size].real - projected, 0.0))
    if distance < _NEAR_SPAN:
        amplification = energy(row, size)
        if for_ranking and amplification > 1 / _NEAR_SPAN:
            if distance**2 < ROUNDING * amplification:
                return False
        else:
            distance = refine(row, A, fit, size, A.rows[atom])
            if len(A.ridge):
                distance = math.sqrt(distance**2 + A.ridge[atom])
            if distance < _DEPENDENT:
                return False
    for p in range(size):
        row[p] = row[p].conjugate() * (-1.0 / distance)
    row[size] = 1.0 / distance
    return True


@inlined
def squared_misfit_of(fit: Fit, size: int, correlations: Array) -> float:
    """Return the squared misfit of a unit signal y by subtraction, given ``A^H y``."""
    squared_misfit = 1.0
    for p in range(size):
        squared_misfit -= (fit.coef[p].conjugate() * correlations[fit.support[p]]).real
    return squared_misfit


@kernel
def extend_fit(
    A: Atoms, fit: Fit, size: int, atoms: Array, y: Array, correlations: Array, for_ranking: bool
) -> int:
    """Add `atoms` to the fit of y on `size` atoms, until it is exact; return its new size.

    `correlations` is ``A^H y``, and `for_ranking` is passed to `append_atom`.
    """
    squared_misfit = squared_misfit_of(fit, size, correlations)
    for atom in atoms:
        if squared_misfit < SUBTRACTION_ERROR and refine(fit.coef, A, fit, size, y) <= ROUNDING:
            break
        if size < len(fit.support) and append_atom(atom, A, fit, size, for_ranking):
            component = fit.coef.dtype.type(0)
            for p in range(size + 1):
                component += fit.factor[size, p] * correlations[fit.support[p]]
            fit.coef[size] = 0
            for p in range(size + 1):
                fit.coef[p] += fit.factor[size, p].conjugate() * component
            squared_misfit -= square(component)
            size += 1
    return size


@inlined
def store_answer(
    block: Block, b: int, scales: Array, support: Array, coef: Array, size: int, misfit: float
) -> None:
    """Record signal b's coefficients and misfit. `scales` took the given columns to unit norm."""
    norm = block.norms[b]
    block.residual[b] = misfit * norm
    for p in range(size):
        block.X[b, support[p]] = coef[p] * (norm * scales[support[p]])


@kernel
def restore_scale(block: Block, scales: Array) -> None:
    """Take all coefficients and residual norms of a block to the scale of the given problem."""
    for b in range(len(block.X)):
        norm = block.norms[b]
        block.residual[b] *= norm
        for k in range(len(scales)):
            block.X[b, k] *= norm * scales[k]


@kernel
def subtract_products(R: Array, rows: Array, X: Array) -> None:
    """Subtract ``X @ rows`` from R, in time that follows the number of nonzero entries of X."""
    K = len(rows)
    support = np.empty(K, np.int64)
    coef = np.empty(K, X.dtype)
    for b in range(len(X)):
        size = np.int64(0)
        for k in range(K):
            support[size] = k
            size += X[b, k] != 0
        for p in range(size):
            coef[p] = X[b, support[p]]
        add_rows(R[b], rows, support, coef, size, -1.0)
