"""The matrix A of a sparse problem, dense or matrix-free, with its columns scaled to unit norm."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from cssim.core.errors import InputError
from cssim.core.linalg import as_real
from cssim.core.parallel import blocks, serial_blas, thread_map
from cssim.core.validation import Array, as_numbers
from cssim.reconstruction.sparse import _matrix_kernels as kernels
from cssim.reconstruction.sparse._support_kernels import subtract_sparse

#: An operator with at most this many entries is solved as a matrix, exactly.
DENSE_ENTRIES = 2**22
_GRAM_BYTES = 2**29
_FLOATS = np.dtype(float), np.dtype(complex)


def as_floats(values: Any, name: str) -> Array:
    """Return a writable C-ordered array as `as_numbers` does, but not yet known to be finite."""
    if type(values) is not np.ndarray or values.dtype not in _FLOATS:
        values = as_numbers(values, name, check=False)
    if values.flags.carray:
        return values
    if values.ndim == 2 and values.size > 4096 and values.T.flags.carray:
        kernels.transpose(values.T, copy := np.empty(values.shape, values.dtype))
        return copy
    return values.copy()


def normalised(values: Array, name: str) -> tuple[Array, Array]:
    """Return finite rows at unit norm, (n, M), and their norms; a zero row is given norm 1."""
    rows = values.reshape(-1, values.shape[-1])
    unit, norms = np.empty(rows.shape, rows.dtype), np.empty(len(rows))
    if not kernels.normalise(rows, unit, norms):
        as_numbers(values, name)  # names the entry
    return unit, norms


def _probes(count: int, M: int, dtype: np.dtype[Any]) -> Array:
    parts = dtype.itemsize // 8
    return np.random.default_rng(0).standard_normal((count, M * parts)).view(dtype) / parts**0.5


@lru_cache(maxsize=32)
def _probe(M: int, dtype: np.dtype[Any]) -> Array:
    return _probes(1, M, dtype)[0]


class DenseSystem:
    """An (M, K) matrix in memory, acting on rows as if its columns were divided by `norms`.

    It is read in place and never changed. The pass that checks it also correlates it with a
    `signal`, (M,), which leaves `first`, (K,).
    """

    def __init__(self, entries: Array, signal: Array | None = None) -> None:
        (M, K), dtype = self.shape, self.dtype = entries.shape, entries.dtype
        self.norms, self.scales = np.empty(K), np.empty(K)
        self.first, self._marks = np.empty(K, dtype), np.empty(K, dtype)
        atoms, no_gram = np.empty((K, M), dtype), np.empty((0, K), dtype)
        self.matrix = kernels.Matrix(entries, self.scales, atoms, np.zeros(K, bool), no_gram)
        probe = _probe(M, dtype)
        signal = probe if signal is None else signal
        if not kernels.survey(
            entries, signal, probe, self.norms, self.scales, self.first, self._marks
        ):
            as_numbers(entries, "A")  # names the entry

    @cached_property
    def atoms(self) -> Array:
        """All the unit columns as rows, (K, M)."""
        entries, scales, atoms, ready, _ = self.matrix
        kernels.transpose(entries, atoms)
        np.multiply(parts := as_real(atoms), scales[:, None], out=parts)
        ready.fill(True)
        return atoms

    def correlate(self, R: Array) -> Array:
        """Return ``A^H r`` for each row r of R: (n, M) to (n, K)."""
        if len(R) > 8:  # enough to repay copying out every atom
            with serial_blas():
                return (R.conj() @ self.atoms.T).conj()
        C = np.zeros((len(R), self.shape[1]), self.dtype)
        for c, r in zip(C, R, strict=True):
            kernels.add_adjoint(c, self.matrix, r)
        return C

    def subtract(self, Y: Array, X: Array) -> Array:
        """Return the residuals ``y - A x``, (n, M), in time that follows the sparsity of X."""
        R = Y.copy()
        subtract_sparse(R, self.matrix, X)
        return R

    @cached_property
    def distinct(self) -> Array:
        """A (K,) mask without the columns that are a multiple of an earlier one."""
        kernels.mark_distinct(self.matrix, self._marks, mask := np.empty(self.shape[1], bool))
        return mask

    @cached_property
    def sketch(self) -> Array:
        """The unit columns in 16 bits, which stay in cache where the matrix does not."""
        sketch = np.empty((self.shape[0] * self.dtype.itemsize // 8, self.shape[1]), np.int16)
        kernels.quantise(self.matrix, sketch)
        return sketch

    def repays_gram(self, products: float) -> bool:
        """Say whether so many products with ``A^H`` repay a Gram matrix that is not huge."""
        M, K = self.shape
        entry = M / 8 + 30  # its sum by BLAS, then its memory, in multiply-adds of a product
        return products * M > K * entry and K * K * self.dtype.itemsize <= _GRAM_BYTES

    def expect(self, products: float) -> None:
        """Fetch every atom, as threads need; form the Gram matrix if so many products repay it."""
        atoms, (M, K) = self.atoms, self.shape
        if len(self.matrix.gram) or not self.repays_gram(products):
            return
        # A short sum costs less than mirroring its result, which NumPy does if given one array.
        gram, mirror = np.empty((K, K), self.dtype), M > 100
        conjugate = atoms.conj() if mirror else np.conj(atoms)

        def fill(rows: slice) -> None:
            end = rows.stop if mirror else K
            np.matmul(atoms[rows], conjugate[:end].T, out=gram[rows, :end])
            if mirror:
                gram[: rows.start, rows] = gram[rows, : rows.start].T.conj()

        thread_map(fill, blocks(K, max(128, 2**23 // (M * K)))[::-1])
        self.matrix = self.matrix._replace(gram=gram)


class OperatorSystem:
    """A linear operator, of which only products are used.

    The column norms are estimated from random products, and shrunk to their common level as far
    as chance explains their spread, so that columns of equal norm are treated equally.
    """

    @serial_blas()
    def __init__(self, operator: Any, dtype: np.dtype[Any]) -> None:
        self.operator, self.shape, self.dtype = operator, operator.shape, dtype
        self.scales = np.ones(self.shape[1])
        for count in (4, 16):  # a few probes show whether more are worth taking
            norms = normalised(as_floats(self._probe(count).T, "A"), "A")[1]
            logs = np.log(norms / np.sqrt(count))
            trust = max(0.0, 1 - 0.7 / count / max(logs.var(), 1e-300))
            if not trust:
                break
        spread = logs - logs.mean()
        beyond_chance = (spread > 1.6) | (spread < -5)
        self.norms = np.exp(logs.mean() + spread * np.where(beyond_chance, 1, trust))
        self.scales = 1 / self.norms

    def _probe(self, count: int) -> Array:
        """Return the correlations of all columns with some fixed Gaussian vectors."""
        return self.correlate(_probes(count, self.shape[0], self.dtype))

    @cached_property
    def distinct(self) -> Array:
        """A (K,) mask without the columns that are a multiple of an earlier one."""
        marks = np.abs(self._probe(3))
        marks = np.round(marks[1:] / np.maximum(marks[0], 1e-300), 9)
        mask = np.zeros(self.shape[1], bool)
        mask[np.unique(marks[0] + 1j * marks[1], return_index=True)[1]] = True
        return mask

    def _apply(self, product: Callable[[Array], Array], vector: Array) -> Array:
        """Apply a product; a real operator never meets complex values, which some would drop."""
        if self.dtype.kind == "c" and np.dtype(self.operator.dtype).kind != "c":
            return product(vector.real.copy()) + 1j * product(vector.imag.copy())
        return np.asarray(product(vector), self.dtype)

    def forward(self, x: Array) -> Array:
        """Return ``A x`` for one vector."""
        return self._apply(self.operator.matvec, x * self.scales)

    def adjoint(self, r: Array) -> Array:
        """Return ``A^H r`` for one vector."""
        return self._apply(self.operator.rmatvec, r) * self.scales

    def fit(self, y: Array, support: Array, start: Array, max_iter: int = 200) -> tuple[Array, int]:
        """Return the (K,) least-squares fit of y on some columns, by LSQR, and its iterations."""
        from scipy.sparse.linalg import LinearOperator, lsqr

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
    def spectral_norm(self) -> float:
        """An estimate from above of the largest singular value."""
        from scipy.sparse.linalg import LinearOperator, eigsh

        M = self.shape[0]
        square = LinearOperator((M, M), lambda r: self.forward(self.adjoint(r)), dtype=self.dtype)
        start = np.random.default_rng(0).standard_normal(M)
        top = eigsh(square, 1, v0=start, ncv=4, tol=0.01, return_eigenvectors=False)[0]
        return float(np.sqrt(1.02 * top))

    def correlate(self, R: Array) -> Array:
        """Return ``A^H r`` for each row r of R: (n, M) to (n, K)."""
        return np.stack([self.adjoint(r) for r in R])

    def subtract(self, Y: Array, X: Array) -> Array:
        """Return the residuals ``y - A x``, (n, M)."""
        return Y - np.stack([self.forward(x) for x in X])


System = DenseSystem | OperatorSystem


def as_system(A: Any, complex_data: bool = False) -> System:
    """Check a dense or sparse matrix, or an operator; prepare it for real or complex signals."""
    A = as_operand(A, complex_data)
    return DenseSystem(A) if isinstance(A, np.ndarray) else A


def as_operand(A: Any, complex_data: bool) -> Array | System:
    """Return a system that suits the signals, or else the entries of which to make a dense one."""
    if isinstance(A, System):
        if A.dtype.kind == "c" or not complex_data:
            return A
        A = A.matrix.entries if isinstance(A, DenseSystem) else A.operator
    if hasattr(A, "toarray") and not hasattr(A, "matvec") and np.prod(A.shape) > DENSE_ENTRIES:
        from scipy.sparse.linalg import aslinearoperator

        A = aslinearoperator(A)
    if hasattr(A, "matvec"):
        dtype = np.result_type(A.dtype, complex if complex_data else float)
        M, K = A.shape
        try:
            A.rmatvec(np.zeros(M))
        except NotImplementedError:
            raise InputError("A is an operator without an adjoint: define its rmatvec") from None
        if M * K > DENSE_ENTRIES:
            return OperatorSystem(A, dtype)
        basis = np.eye(min(M, K), dtype=np.result_type(A.dtype, float))
        with serial_blas():
            A = A.matmat(basis) if K < M else A.rmatmat(basis).T.conj()
    matrix = as_floats(A, "A")
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(f"A must be 2-D, (M, K), and not empty, but has shape {matrix.shape}")
    return matrix.astype(complex, copy=False) if complex_data else matrix
