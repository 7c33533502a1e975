"""Every sparse solver on operators as users write them, rightly and wrongly."""

import numpy as np
import pylops
import pytest
from numpy.testing import assert_allclose
from scipy.sparse.linalg import LinearOperator

import cssim
from cssim.reconstruction.sparse import matrices

N = 64
SUPPORT = [3, 17, 40]
BINS = np.sort(np.random.default_rng(0).choice(np.arange(1, 32), 16, replace=False))
SOLVERS = {
    "omp": lambda A, y: cssim.omp(A, y, 3),
    "cosamp": lambda A, y: cssim.cosamp(A, y, 3),
    "subspace_pursuit": lambda A, y: cssim.subspace_pursuit(A, y, 3),
    "iht": lambda A, y: cssim.iht(A, y, 3),
    "basis_pursuit": cssim.basis_pursuit,
    "lasso": lambda A, y: cssim.lasso(A, y, 0.01, refit=True),
    "oracle": lambda A, y: cssim.oracle(A, y, SUPPORT),
}


@pytest.fixture(params=SOLVERS)
def solve(request):
    return SOLVERS[request.param]


@pytest.fixture(params=["as a matrix", "matrix-free"], autouse=True)
def form(request, monkeypatch):
    if request.param == "matrix-free":
        monkeypatch.setattr(matrices, "DENSE_ENTRIES", 0)
    return request.param


def signal(values=(1.0, -2.0, 3.0)):
    x = np.zeros(N, np.result_type(*values))
    x[SUPPORT] = values
    return x


def back_transform(y):
    spectrum = np.zeros(N, complex)
    spectrum[BINS] = y
    return np.fft.ifft(spectrum, norm="forward")


def real_fft(forward, adjoint=lambda y: back_transform(y).real, dtype=complex):
    return LinearOperator((len(BINS), N), forward, adjoint, dtype=dtype)


ON_REAL_SIGNALS = {
    "drops the imaginary part": real_fft(lambda x: np.fft.rfft(x.real)[BINS]),
    "refuses complex input": real_fft(lambda x: np.fft.rfft(x)[BINS]),
    "is declared real": real_fft(lambda x: np.fft.rfft(x)[BINS], dtype=float),
    "has a complex adjoint": real_fft(lambda x: np.fft.rfft(x.real)[BINS], back_transform),
    "pylops": pylops.Restriction(N // 2 + 1, BINS, dtype=complex)
    @ pylops.signalprocessing.FFT(N, real=True),
}


@pytest.mark.parametrize("name", ON_REAL_SIGNALS)
def test_an_operator_from_real_signals_to_complex_measurements(solve, name):
    A = ON_REAL_SIGNALS[name]
    y = A.matvec(signal())
    result = solve(A, y)
    assert result.converged and result.coef.dtype == float
    assert_allclose(result.coef, signal(), atol=1e-4)
    assert result.residual == pytest.approx(np.linalg.norm(y - A.matvec(result.coef)), abs=1e-12)


def test_an_operator_that_conjugates(solve):
    B, C = np.random.default_rng(0).standard_normal((2, 40, 2 * N)).view(complex)
    A = LinearOperator(
        B.shape,
        lambda x: B @ x + 0.3 * C @ x.conj(),
        lambda y: B.conj().T @ y + 0.3 * C.T @ y.conj(),
        dtype=complex,
    )
    x = signal([1j, -2, 3 + 1j])
    result = solve(A, A.matvec(x))
    assert result.converged
    assert_allclose(result.coef, x, atol=1e-4)


@pytest.mark.parametrize(
    "adjoint",
    [
        lambda B, y: B.conj().T @ y / N,
        lambda B, y: B.conj().T @ y * 1.01,
        lambda B, y: B.T @ y,
        lambda B, y: np.full(N, np.nan),
    ],
)
def test_a_wrong_adjoint_is_refused(solve, adjoint):
    B = np.fft.fft(np.eye(N))[BINS]
    A = LinearOperator(B.shape, B.dot, lambda y: adjoint(B, y), dtype=complex)
    with pytest.raises(cssim.InputError, match="rmatvec is not the adjoint of its matvec"):
        solve(A, B @ signal())


def test_the_residual_is_that_of_the_users_own_products(solve):
    """This adjoint is too nearly right for the dot test."""
    B = np.random.default_rng(0).standard_normal((40, N))
    A = LinearOperator(B.shape, B.dot, lambda y: (1 + 2e-5) * y @ B, dtype=float)
    y = B @ signal()
    result = solve(A, y)
    assert result.residual == pytest.approx(np.linalg.norm(y - B @ result.coef), abs=1e-12)
    if result.gap is not None and result.converged:
        assert result.residual <= 1e-6 * np.linalg.norm(y)


def test_an_operator_in_single_precision_is_taken():
    B = np.random.default_rng(0).standard_normal((40, N), np.float32)
    A = LinearOperator(B.shape, lambda x: B @ np.float32(x), lambda y: np.float32(y) @ B)
    assert_allclose(cssim.omp(A, B @ signal(), 3).coef, signal(), atol=1e-5)
