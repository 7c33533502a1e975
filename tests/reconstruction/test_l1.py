import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import hadamard
from scipy.optimize import linprog
from scipy.sparse.linalg import aslinearoperator
from sklearn.linear_model import Lasso

import cssim
from cssim.reconstruction.sparse import matrices
from cssim.reconstruction.sparse.l1.transition import l1_transition

RNG = np.random.default_rng(0)
TWICE = RNG.standard_normal((16, 20))
MATRICES = {
    "gaussian": RNG.standard_normal((16, 48)),
    "scaled": RNG.standard_normal((16, 48)) * np.logspace(-3, 3, 48),
    "coherent": np.cos(np.pi * np.outer(np.arange(16) + 0.5, np.arange(96)) / 96),
    "two bases": np.c_[np.eye(16), hadamard(16)],
    "signs": np.sign(RNG.standard_normal((16, 64))),
    "repeated": np.c_[TWICE, -TWICE, TWICE[:, :8] + TWICE[:, 8:16]],
    "low rank": RNG.standard_normal((16, 7)) @ RNG.standard_normal((7, 40)),
    "tall": RNG.standard_normal((30, 12)),
}


def sparse_signals(rng, n, K, k):
    X = np.zeros((n, K))
    np.put_along_axis(X, rng.random((n, K)).argsort()[:, :k], rng.standard_normal((n, k)), axis=1)
    return X


def linear_programme(A, y):
    return linprog(np.ones(2 * A.shape[1]), A_eq=np.c_[A, -A], b_eq=y).fun


@pytest.mark.parametrize("name", MATRICES)
@pytest.mark.parametrize("k", [2, 9])
def test_basis_pursuit_reaches_the_linear_programme(name, k):
    A = MATRICES[name]
    X = sparse_signals(np.random.default_rng(k), 6, A.shape[1], k)
    Y = np.r_[X, np.sign(X)] @ A.T  # equal magnitudes make ties along the path
    result = cssim.basis_pursuit(A, Y)
    assert result.converged.all()
    assert_allclose(abs(result.coef).sum(axis=1), [linear_programme(A, y) for y in Y], rtol=1e-6)
    assert (result.residual <= 1e-8 * np.linalg.norm(Y, axis=1)).all()


@given(seed=st.integers(0, 2**32 - 1), M=st.integers(1, 6), K=st.integers(1, 12))
def test_small_integer_problems_full_of_ties(seed, M, K):
    rng = np.random.default_rng(seed)
    A = rng.integers(-1, 2, (M, K))
    y = A @ rng.integers(-1, 2, K)
    result = cssim.basis_pursuit(A, y)
    assert result.converged and result.residual < 1e-9
    assert abs(result.coef).sum() == pytest.approx(linear_programme(A, y), abs=1e-8)


def test_two_copies_of_the_identity():
    result = cssim.basis_pursuit(np.c_[np.eye(4), np.eye(4)], [1, 1, 1, 0])
    assert result.residual < 1e-14 and abs(result.coef).sum() == pytest.approx(3, abs=1e-14)


@pytest.mark.parametrize("name", ["gaussian", "scaled", "coherent", "repeated"])
@pytest.mark.parametrize("field", [float, complex])
def test_optima_agree_with_cvxpy(name, field):
    rng, A = np.random.default_rng(1), MATRICES[name]
    y = rng.standard_normal(16)
    if field is complex:
        A, y = A * np.exp(6j * rng.random(A.shape)), y + 1j * rng.standard_normal(16)
    x = cp.Variable(A.shape[1], complex=field is complex)
    for sigma in (0, 1):
        fit = cp.norm(A @ x - y) <= sigma if sigma else A @ x == y
        best = cp.Problem(cp.Minimize(cp.norm1(x)), [fit]).solve(cp.CLARABEL)
        result = cssim.basis_pursuit(A, y, sigma)
        assert result.converged and result.residual <= sigma + 1e-5
        assert abs(result.coef).sum() == pytest.approx(best, rel=2e-5)
    best = cp.Problem(cp.Minimize(cp.sum_squares(A @ x - y) / 2 + cp.norm1(x))).solve(cp.CLARABEL)
    result = cssim.lasso(A, y, 1)
    assert result.converged
    assert result.residual**2 / 2 + abs(result.coef).sum() == pytest.approx(best, rel=2e-5)


# The large matrices go to coordinate descent, and the coherent one on from there to the path.
@pytest.mark.parametrize(("M", "K", "blur"), [(30, 80, 0), (150, 500, 0), (150, 500, 8)])
def test_lasso_agrees_with_scikit_learn_and_with_basis_pursuit(M, K, blur):
    rng = np.random.default_rng(0)
    A = rng.standard_normal((M, K))
    A += blur * np.roll(A, 1, axis=1) + blur * np.roll(A, 2, axis=1)
    Y = sparse_signals(rng, 3, K, 8) @ A.T + 0.1 * rng.standard_normal((3, M))
    expected = Lasso(20 / M, fit_intercept=False, tol=1e-12, max_iter=10**5).fit(A, Y.T).coef_
    result = cssim.lasso(A, Y, 20)
    assert result.converged.all()
    assert_allclose(result.coef, expected, atol=1e-6)
    same = cssim.basis_pursuit(A, Y[0], sigma=result.residual[0])
    assert same.converged
    assert_allclose(same.coef, expected[0], atol=1e-6)


@pytest.mark.parametrize("turn", [1, 1 + 1j])
@pytest.mark.parametrize("shape", [(5, 5), (9, 5)])
@pytest.mark.parametrize("entries", [0, 100])
def test_zero_penalty_is_least_squares(turn, shape, entries, monkeypatch):
    monkeypatch.setattr(matrices, "DENSE_ENTRIES", entries)
    rng = np.random.default_rng(0)
    A, y = turn * rng.standard_normal(shape), rng.standard_normal(shape[0])
    result = cssim.lasso(aslinearoperator(A), y, 0)
    assert result.converged
    assert_allclose(result.coef, np.linalg.lstsq(A, y)[0], atol=1e-9)


@pytest.mark.parametrize("turn", [1, 1j])
@pytest.mark.parametrize("entries", [0, 1000])
def test_limits_of_sigma_and_penalty(turn, entries, monkeypatch):
    monkeypatch.setattr(matrices, "DENSE_ENTRIES", entries)
    A, y = turn * MATRICES["tall"], np.arange(30.0)
    operator = aslinearoperator(A)
    for result in cssim.basis_pursuit(operator, y, 1e3), cssim.lasso(operator, y, 1e4):
        assert result.converged and not result.coef.any()
    infeasible = cssim.basis_pursuit(operator, y, 1)
    assert not infeasible.converged
    assert_allclose(infeasible.coef, np.linalg.lstsq(A, y)[0], atol=1e-5)


def test_normalize_solves_the_problem_of_unit_columns():
    A, y = MATRICES["scaled"], np.arange(16.0)
    norms = np.linalg.norm(A, axis=0)
    for solver in cssim.basis_pursuit, cssim.lasso:
        assert_allclose(solver(A, y, 2, normalize=True).coef * norms, solver(A / norms, y, 2).coef)


def test_refit_undoes_the_shrinkage():
    A, x = MATRICES["gaussian"], np.zeros(48)
    x[[4, 20]] = 3, -2
    assert abs(cssim.lasso(A, A @ x, 2).coef - x).max() > 0.05
    for result in (
        cssim.lasso(A, A @ x, 2, refit=True),
        cssim.basis_pursuit(A, A @ x, 1, refit=True),
    ):
        assert_allclose(result.coef, x, atol=1e-12)
        assert result.residual < 1e-12 and result.converged


def test_transition_has_its_published_values():
    expected = [0.189, 0.267, 0.386, 0.573, 1, 0.5]
    assert_allclose(l1_transition([0.1, 0.25, 0.5, 0.8, 1, 2]), expected, atol=1e-3)


@pytest.mark.parametrize(("field", "n"), [(float, 100), (complex, 16)])
def test_recovery_changes_at_the_transition(field, n):
    rng, (M, K) = np.random.default_rng(0), (50, 100)
    A = rng.standard_normal((M, K, 1 + (field is complex))).view(field)[..., 0]
    rates = []
    for offset in (-0.12, 0.12):
        X = sparse_signals(rng, n, K, round(M * (l1_transition(0.5, field is complex) + offset)))
        errors = np.linalg.norm(cssim.basis_pursuit(A, X @ A.T).coef - X, axis=1)
        rates.append((errors < 1e-3).mean())
    assert rates[0] > 0.85 and rates[1] < 0.15


@pytest.mark.parametrize("k", [0, 10, 30, 70])
def test_a_greedy_guess_is_taken_only_where_it_is_the_optimum(k, monkeypatch):
    """The short columns are easy for a greedy search, and costly in the l1 norm."""
    rng = np.random.default_rng(k)
    A = rng.standard_normal((128, 512)) * np.where(np.arange(512) < 20, 0.05, 1)
    Y = sparse_signals(rng, 12, 512, k) @ A.T
    result = cssim.basis_pursuit(A, Y)
    monkeypatch.setattr("cssim.reconstruction.sparse.l1.methods._PATH_ENTRIES", np.inf)
    path = cssim.basis_pursuit(A, Y)
    assert result.converged.all()
    assert_allclose(result.coef, path.coef, atol=1e-7)
    assert abs(result.coef[0]).sum() == pytest.approx(linear_programme(A, Y[0]), rel=1e-6)
    if k == 10:
        assert result.n_iter.min() < k <= path.n_iter.min()


def test_descent_soon_gives_way_to_the_path_on_coherent_columns():
    rng = np.random.default_rng(0)
    A = rng.standard_normal((128, 512)).cumsum(axis=1)
    A /= np.linalg.norm(A, axis=0)
    result = cssim.lasso(A, sparse_signals(rng, 20, 512, 5) @ A.T, 0.03)
    assert result.converged.all() and result.n_iter.max() < 400 and np.median(result.n_iter) < 150
