"""The matrix A of a sparse problem, in memory or matrix-free, with columns of unit norm.

Both forms act on rows as if each column of A were multiplied by its entry of ``scales``.
"""

import copy
from typing import Any, Self

import numpy as np
from scipy.sparse.linalg import LinearOperator, aslinearoperator, eigsh, lsqr

from cssim.acquisition.row_operator import RowOperator
from cssim.core.errors import InputError
from cssim.core.forking import cached_property
from cssim.core.parallel import blocks, serial_blas, thread_map
from cssim.core.rows import parallel_rows
from cssim.core.validation import Array, as_numbers, make_rng
from cssim.reconstruction.sparse._support_kernels import Atoms, subtract_products
from cssim.reconstruction.sparse._vector_kernels import normalise_rows
from cssim.reconstruction.sparse.operators import CheckedOperator, check_operator, gaussian_rows

#: An operator with at most this many entries is solved as a matrix, exactly.
DENSE_ENTRIES = 2**22
#: No larger Gram matrix is formed.
_GRAM_BYTES = 2**29
#: Columns that are not parallel all but never have parallel products with so many random vectors.
_PROBES_FOR_REPEATS = 6
#: The most LSQR iterations for an exact least-squares fit with an operator.
_LSQR_STEPS = 200


def to_unit_rows(rows: Array, given: Any, name: str) -> tuple[Array, Array]:
    """Return 2-D rows at unit norm, and their norms. A zero row is given the norm 1.

    If an entry is not finite, the error names its place in the array as it was `given`.
    """
    rows = np.require(rows, requirements=["C", "W"])  # Any other would be compiled for anew.
    unit = np.empty_like(rows)
    norms = np.empty(len(rows))
    normalise_rows(rows, unit, norms)
    if not np.isfinite(norms).all():
        as_numbers(given, name)
    return unit, norms


class DenseMatrix:
    """An (M, K) matrix in memory.

    Attributes
    ----------
    atoms : Atoms
        What the kernels read.
    norms, scales : ndarray of shape (K,)
        The norms of the given columns, and the factors that take the columns to unit norm.
    l1_weights : ndarray of shape (K,), or None
        The weight of each given coefficient in the l1 norm, if a study has learned them.
    operator : CheckedOperator or None
        The operator that the entries came from, by which the answers are checked.
    """

    def __init__(self, entries: Array, operator: CheckedOperator | None = None) -> None:
        self.shape = entries.shape
        self.dtype = entries.dtype
        self.operator = operator
        rows, self.norms = to_unit_rows(entries.T, entries, "A")
        self.scales = 1 / self.norms
        self.l1_weights: Array | None = None
        self.atoms = Atoms(rows, np.empty((0, len(rows)), self.dtype), np.empty(0))

    @property
    def has_ridge(self) -> bool:
        """Whether fits on this matrix are regularised, by `with_ridge`."""
        return len(self.atoms.ridge) > 0

    def with_ridge(self, ridge: Array) -> Self:
        """Return the matrix on which greedy solvers add ``sum(ridge |x|^2)`` to the misfit."""
        other = copy.copy(self)
        other.scales = 1 / np.hypot(self.norms, np.sqrt(ridge))
        rows = self.atoms.rows * (other.scales / self.scales)[:, None]
        other.atoms = Atoms(rows, np.empty((0, len(rows)), self.dtype), ridge * other.scales**2)
        return other

    def as_complex(self) -> Self:
        """Return the same matrix for complex signals."""
        other = copy.copy(self)
        other.dtype = np.dtype(complex)
        rows, gram, ridge = self.atoms
        other.atoms = Atoms(rows.astype(complex), gram.astype(complex), ridge)
        return other

    def correlate(self, R: Array) -> Array:
        """Return ``A^H r`` for each row r of R: (n, M) to (n, K)."""
        return (R.conj() @ self.atoms.rows.T).conj()

    def residuals(self, Y: Array, X: Array) -> Array:
        """Return ``y - A x`` for each pair of rows, (n, M)."""
        R = Y.copy()
        subtract_products(R, self.atoms.rows, X)
        return R

    @cached_property
    def distinct(self) -> Array:
        """A (K,) mask without the columns that are a multiple of an earlier one."""
        return parallel_rows(self.atoms.rows) == np.arange(self.shape[1])

    def expect_products(self, count: float) -> None:
        """Form the Gram matrix, if it is not huge and `count` products with ``A^H`` repay it."""
        M, K = self.shape
        # An entry costs its sum by BLAS and then its memory, here in multiply-adds of a product.
        entry_cost = M / 8 + 30
        repays = count * M > K * entry_cost and K * K * self.dtype.itemsize <= _GRAM_BYTES
        if repays and not len(self.atoms.gram):
            gram = _gram_matrix(self.atoms.rows)
            if self.has_ridge:
                gram[np.diag_indices(K)] += self.atoms.ridge
            self.atoms = self.atoms._replace(gram=gram)


def _gram_matrix(rows: Array) -> Array:
    """Return ``rows @ rows.conj().T``, on all cores."""
    K, M = rows.shape
    # Rows that start on a cache line of 64 bytes are added up faster.
    memory = np.empty(K * K * rows.itemsize + 64, np.uint8)
    gram = np.ndarray((K, K), rows.dtype, memory, offset=-memory.ctypes.data % 64)
    conjugate = np.conj(rows)
    # Half of the matrix can be copied from the other half, but a short sum costs less than that.
    mirror = M > 100

    def fill(part: slice) -> None:
        end = part.stop if mirror else K
        np.matmul(rows[part], conjugate[:end].T, out=gram[part, :end])
        if mirror:
            gram[: part.start, part] = gram[part, : part.start].T.conj()

    longest_first = blocks(K, max(128, 2**23 // (M * K)))[::-1]
    thread_map(fill, longest_first)
    return gram


class MatrixFree:
    """An operator of which only products are used. It has the attributes of `DenseMatrix`.

    With a ridge, the rows ``diag(sqrt(ridge))`` are put below it, and `extend` puts zeros below a
    signal to match.
    """

    def __init__(self, operator: CheckedOperator) -> None:
        self.operator = operator
        self.shape = operator.products.shape
        self.dtype = operator.products.dtype
        self.norms = estimate_column_norms(operator.products)
        self.scales = 1 / self.norms
        self.l1_weights: Array | None = None
        self._ridge_rows = np.empty(0)

    @property
    def has_ridge(self) -> bool:
        """Whether fits on this matrix are regularised, by `with_ridge`."""
        return len(self._ridge_rows) > 0

    def with_ridge(self, ridge: Array) -> Self:
        """Return the matrix on which greedy solvers add ``sum(ridge |x|^2)`` to the misfit."""
        other = copy.copy(self)
        other.scales = 1 / np.hypot(self.norms, np.sqrt(ridge))
        other._ridge_rows = np.sqrt(ridge) * other.scales
        return other

    def as_complex(self) -> Self:
        """Return the same matrix for complex signals."""
        other = copy.copy(self)
        other.dtype = np.dtype(complex)
        return other

    def extend(self, y: Array) -> Array:
        """Return a signal with a zero for each row of the ridge."""
        return np.pad(y, (0, len(self._ridge_rows)))

    def forward(self, x: Array) -> Array:
        """Return ``A x`` for one vector."""
        product = self.operator.products.forward((x * self.scales)[None])[0]
        return np.concatenate([product, self._ridge_rows * x]) if self.has_ridge else product

    def adjoint(self, r: Array) -> Array:
        """Return ``A^H r`` for one vector."""
        M = self.shape[0]
        product = self.operator.products.backward(r[None, :M])[0] * self.scales
        return product + self._ridge_rows * r[M:] if self.has_ridge else product

    def correlate(self, R: Array) -> Array:
        """Return ``A^H r`` for each row r of R: (n, M) to (n, K)."""
        return self.operator.products.backward(R) * self.scales

    def residuals(self, Y: Array, X: Array) -> Array:
        """Return ``y - A x`` for each pair of rows, (n, M)."""
        return Y - self.operator.products.forward(X * self.scales)

    def fit(
        self, y: Array, support: Array, start: Array, max_iter: int = _LSQR_STEPS
    ) -> tuple[Array, int]:
        """Return the (K,) least-squares fit of y on some columns, by LSQR, and its iterations."""

        def spread(values: Array) -> Array:
            x = np.zeros(self.shape[1], self.dtype)
            x[support] = values
            return x

        columns = LinearOperator(
            (len(y), len(support)),
            lambda values: self.forward(spread(values)),
            lambda r: self.adjoint(r)[support],
            dtype=self.dtype,
        )
        options = {"atol": 1e-15, "btol": 1e-15, "conlim": 0, "iter_lim": max_iter}
        values, _, steps, *_ = lsqr(columns, y, x0=start[support], **options)
        return spread(values), steps

    @cached_property
    def distinct(self) -> Array:
        """A (K,) mask without the columns that are a multiple of an earlier one."""
        M, K = self.shape
        probes = gaussian_rows(make_rng(0, "probe"), _PROBES_FOR_REPEATS, M, self.dtype)
        return parallel_rows(self.correlate(probes).T) == np.arange(K)

    @cached_property
    def spectral_norm(self) -> float:
        """An estimate from above of the largest singular value."""

        # Complex vectors go in as pairs of real numbers, in case A is linear over the reals only.
        def apply_twice(parts: Array) -> Array:
            r = np.ascontiguousarray(parts).view(self.dtype)
            return np.ascontiguousarray(self.forward(self.adjoint(r))).view(float)

        size = self.shape[0] * self.dtype.itemsize // 8
        square = LinearOperator((size, size), apply_twice, dtype=float)
        start = make_rng(0, "probe").standard_normal(size)
        tol = 0.01
        largest = eigsh(square, 1, v0=start, ncv=4, tol=tol, return_eigenvectors=False)[0]
        return float(np.sqrt((1 + 2 * tol) * largest))


def estimate_column_norms(A: RowOperator) -> Array:
    """Estimate the (K,) column norms of an operator from at most 16 random products.

    Each estimate is shrunk towards the common level, as far as chance explains their spread, so
    that columns of equal norm are treated equally. A zero column is given the common level.
    """
    M, K = A.shape
    rng = make_rng(0, "probe")
    lengths = np.zeros(K)
    for count in range(1, 17):
        lengths = np.hypot(lengths, np.abs(A.backward(gaussian_rows(rng, 1, M, A.dtype))[0]))
        if count not in (4, 16):  # The first four products show whether more are worth taking.
            continue
        seen = lengths > 0
        if not seen.any():
            return np.ones(K)
        logs = np.log(lengths[seen] / np.sqrt(count))
        # By chance alone the variance of these logarithms is 0.5 to 0.65, divided by the count.
        trust = max(0.0, 1 - 0.7 / count / max(logs.var(), 1e-300))
        if not trust:
            break
    spread = logs - logs.mean()
    # A few columns may differ from the rest without raising the variance. Chance all but never
    # gives these values, and its lower tail is the longer one.
    beyond_chance = (spread > 1.6) | (spread < -5)
    norms = np.full(K, np.exp(logs.mean()))
    norms[seen] *= np.exp(spread * np.where(beyond_chance, 1, trust))
    return norms


PreparedMatrix = DenseMatrix | MatrixFree


@serial_blas()
def prepare_matrix(A: Any) -> PreparedMatrix:
    """Check an array, a sparse matrix or an operator, and prepare it for the solvers."""
    if isinstance(A, PreparedMatrix):
        return A
    is_sparse = hasattr(A, "toarray") and not hasattr(A, "matvec")
    if is_sparse and np.prod(A.shape) > DENSE_ENTRIES:
        A = aslinearoperator(A)
    if not hasattr(A, "matvec"):
        entries = as_numbers(A, "A", check=False)
        if entries.ndim != 2 or not entries.size:
            raise InputError(f"A must be 2-D, (M, K), and not empty, but has shape {entries.shape}")
        return DenseMatrix(entries)

    operator = check_operator(A)
    M, K = operator.products.shape
    if M * K > DENSE_ENTRIES or not operator.is_complex_linear:
        return MatrixFree(operator)
    if K <= M:
        return DenseMatrix(operator.products.forward(np.eye(K)).T, operator)
    return DenseMatrix(operator.products.backward(np.eye(M)).conj(), operator)
