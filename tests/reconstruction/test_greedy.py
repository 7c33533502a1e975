import numpy as np
import pylops
import pytest
from numpy.testing import assert_allclose
from scipy.sparse.linalg import aslinearoperator
from sklearn.linear_model import orthogonal_mp

import cssim
from cssim.reconstruction.sparse import matrices
from cssim.reconstruction.sparse.oracle import oracle

GREEDY = [cssim.omp, cssim.cosamp, cssim.subspace_pursuit, cssim.iht]


def problem(M, K, k, n, noise=0.0, field=float):
    rng = np.random.default_rng(0)

    def normal(*shape):
        return rng.standard_normal((*shape, 1 + (field is complex))).view(field)[..., 0]

    A, X = normal(M, K), np.zeros((n, K), field)
    A /= np.linalg.norm(A, axis=0)
    np.put_along_axis(X, rng.random((n, K)).argsort()[:, :k], normal(n, k), axis=1)
    return A, X, X @ A.T + noise * normal(n, M)


# The shapes choose a Gram matrix, plain products, and a Gram matrix that is half mirrored.
@pytest.mark.parametrize(("M", "K", "n"), [(40, 300, 400), (41, 300, 2), (130, 300, 40)])
def test_omp_agrees_with_scikit_learn(M, K, n):
    A, _, Y = problem(M, K, 12, n, noise=0.05)
    expected = orthogonal_mp(A, Y.T, n_nonzero_coefs=15).T
    assert_allclose(cssim.omp(A, Y, 15).coef, expected, atol=1e-10)
    by_residual = cssim.omp(A, Y[:20], tol=0.4)
    assert_allclose(by_residual.coef, orthogonal_mp(A, Y[:20].T, tol=0.4**2).T, atol=1e-10)
    assert by_residual.converged.all()


@pytest.mark.parametrize(("M", "K", "n"), [(30, 200, 20), (30, 200, 1), (101, 400, 2)])
def test_complex_omp_agrees_with_its_definition(M, K, n):
    A, _, Y = problem(M, K, 8, n, noise=0.1, field=complex)
    for y, x in zip(Y, cssim.omp(A, Y, 10).coef, strict=True):
        support, r = [], y
        for _ in range(10):
            support.append(abs(A.conj().T @ r).argmax())
            fit = np.linalg.lstsq(A[:, support], y)[0]
            r = y - A[:, support] @ fit
        assert_allclose(x[support], fit, atol=1e-10)


def test_omp_keeps_its_precision_on_nearly_parallel_columns():
    A = np.vander(np.linspace(0, 1, 30), 9)  # condition number 6e5
    x = np.arange(1.0, 10)
    assert_allclose(cssim.omp(A, A @ x, 9).coef, x, rtol=1e-8)


@pytest.mark.parametrize("solver", GREEDY)
def test_recovery_rate_well_inside_the_transition(solver):
    A, X, Y = problem(64, 256, 9, 300)
    assert (np.linalg.norm(solver(A, Y, 9).coef - X, axis=1) < 1e-10).mean() >= 0.98


@pytest.mark.parametrize("solver", GREEDY)
@pytest.mark.parametrize("operator", [False, True])
def test_tolerance_alone_finds_the_sparsity(solver, operator, monkeypatch):
    if operator:
        monkeypatch.setattr(matrices, "DENSE_ENTRIES", 0)
    A, X, Y = problem(60, 100, 5, 3, noise=1e-4)
    result = solver(aslinearoperator(A), Y, tol=1e-3)
    assert result.converged.all() and (result.residual <= 1e-3).all()
    assert_allclose(result.coef, X, atol=1e-3)
    assert (np.count_nonzero(result.coef, axis=1) <= 7).all()
    assert not solver(aslinearoperator(A), Y, sparsity=2, tol=1e-3).converged.any()


@pytest.mark.parametrize("solver", GREEDY)
def test_with_noise_the_answer_is_a_least_squares_fit(solver):
    A, _, Y = problem(40, 100, 10, 50, noise=0.1)
    result = solver(A, Y, 10)
    assert result.converged.all() and (np.count_nonzero(result.coef, axis=1) == 10).all()
    assert abs((Y - result.coef @ A.T) @ A)[result.coef != 0].max() < 1e-12


def test_oracle_takes_indices_or_masks():
    A, X, Y = problem(20, 50, 4, 6, noise=0.1)
    indices = np.nonzero(X)[1].reshape(6, 4)
    fits = [np.linalg.lstsq(A[:, support], y)[0] for support, y in zip(indices, Y, strict=True)]
    for support in (indices, X != 0):
        assert_allclose(oracle(A, Y, support).coef[X != 0], np.ravel(fits))
    assert_allclose(oracle(A, Y[0], indices[0]).coef[indices[0]], fits[0])
    assert oracle(A, Y, np.arange(21)).limited
    for repeats in (2, 21):  # an index that is given again counts once
        result = oracle(A, Y, np.tile(indices, repeats))
        assert_allclose(result.coef[X != 0], np.ravel(fits))
        assert result.converged.all() and not result.limited


@pytest.mark.parametrize("size", [64, 4096])  # solved as a matrix, and matrix-free
def test_pylops_operators(size):
    rng = np.random.default_rng(0)
    A = (
        pylops.Restriction(size, rng.permutation(size)[: size // 2])
        @ pylops.signalprocessing.DCT(size).H
    )
    x = np.zeros(size)
    x[[3, 17, 40]] = 1, -2, 3
    assert_allclose(cssim.omp(A, A @ x, 3).coef, x, atol=1e-10)
    assert_allclose(cssim.basis_pursuit(A, A @ x).coef, x, atol=1e-5)


def test_cosamp_goes_on_while_its_pruned_iterate_moves():
    rng = np.random.default_rng(0)
    A = rng.normal(size=(40, 140)) + rng.normal(size=(40, 3)) @ rng.normal(size=(3, 140))
    A /= np.linalg.norm(A, axis=0)
    Y = (rng.normal(size=(200, 140)) * (rng.random((200, 140)).argsort() < 3)) @ A.T

    def textbook(y):
        held, r = np.array([], int), y
        for _ in range(8):
            pulls = abs(r @ A)
            pulls[held] = 0
            merged = np.union1d(held, pulls.argsort()[-6:])
            fit = np.linalg.lstsq(A[:, merged], y)[0]
            kept = abs(fit).argsort()[-3:]
            held, r = merged[kept], y - A[:, merged[kept]] @ fit[kept]
        return np.linalg.norm(r)

    solved = np.array([textbook(y) for y in Y]) < 1e-9
    assert solved.mean() > 0.3 and (cssim.cosamp(A, Y[solved], 3).residual < 1e-9).all()


@pytest.mark.parametrize("solver", GREEDY)
def test_a_faint_coefficient_is_not_taken_for_an_exact_fit(solver):
    A, X, _ = problem(64, 128, 4, 20)
    X[np.arange(20), abs(X).argmax(axis=1)] = 1e-9
    assert_allclose(solver(A, X @ A.T, 4).coef, X, atol=1e-13)


@pytest.mark.parametrize("solver", [cssim.cosamp, cssim.subspace_pursuit])
def test_on_oversampled_waves_the_answer_is_still_a_least_squares_fit(solver):
    A = np.cos(np.pi * np.outer(np.arange(64) + 0.5, np.arange(256)) / 256)
    Y = problem(64, 256, 8, 30)[1] @ A.T
    result = solver(A, Y, 8)
    for y, x, residual in zip(Y, result.coef, result.residual, strict=True):
        fit = A[:, x != 0] @ np.linalg.lstsq(A[:, x != 0], y)[0]
        assert_allclose([residual, np.linalg.norm(y - A @ x)], np.linalg.norm(y - fit), atol=1e-8)


@pytest.mark.parametrize("solver", GREEDY)
@pytest.mark.parametrize("field", [float, complex])
@pytest.mark.parametrize("rule", [{"sparsity": 4}, {"tol": 0.6}])
@pytest.mark.parametrize("ridge", [0, 0.2])
def test_the_forms_for_matrices_and_for_operators_agree(solver, field, rule, ridge, monkeypatch):
    A, _, Y = problem(30, 80, 6, 5, noise=0.05, field=field)
    monkeypatch.setattr(matrices, "DENSE_ENTRIES", 0)
    monkeypatch.setattr(matrices, "estimate_column_norms", lambda _: np.ones(80))
    monkeypatch.setattr("cssim.reconstruction.sparse.greedy.cosamp._LSQR_STEPS", 100)
    forms = [matrices.prepare_matrix(form) for form in (A, aslinearoperator(A))]
    if ridge:
        forms = [form.with_ridge(np.linspace(0, ridge, 80)) for form in forms]
    compiled, matrix_free = (solver(form, Y, **rule) for form in forms)
    assert_allclose(matrix_free.coef, compiled.coef, atol=1e-9)
    assert_allclose(matrix_free.residual, compiled.residual, atol=1e-9)
    assert np.array_equal(matrix_free.n_iter, compiled.n_iter)
    assert np.array_equal(matrix_free.converged, compiled.converged)


@pytest.mark.parametrize("solver", GREEDY)
@pytest.mark.parametrize("n", [2, 200])  # Only the larger batch gets a Gram matrix.
def test_a_ridge_acts_as_rows_below_the_matrix(solver, n):
    A, _, Y = problem(30, 80, 6, n, noise=0.05)
    A[:, 1] = A[:, 0] + 1e-4 * A[:, 1]
    Y += 5 * A[:, 0]
    ridge = np.logspace(-9, 0, 80)
    result = solver(matrices.prepare_matrix(A).with_ridge(ridge), Y, 4)
    expected = solver(np.vstack([A, np.diag(ridge**0.5)]), np.pad(Y, ((0, 0), (0, 80))), 4)
    assert_allclose(result.coef, expected.coef, atol=1e-6)
    assert_allclose(result.residual, np.linalg.norm(Y - result.coef @ A.T, axis=1))
