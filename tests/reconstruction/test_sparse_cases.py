"""What holds for every sparse solver: awkward input, and invariances as properties."""

import gc
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator
from threadpoolctl import threadpool_limits

import cssim
from cssim.reconstruction.sparse import matrices
from cssim.reconstruction.sparse.base import SparseSolver
from cssim.reconstruction.sparse.oracle import oracle
from cssim.signals.base import Samples
from cssim.signals.dictionaries.identity import Identity
from cssim.signals.sparse import Sparse
from cssim.study.scenario.catalogue import load_catalogue

GREEDY = [cssim.omp, cssim.cosamp, cssim.subspace_pursuit, cssim.iht]
SOLVERS = {
    name: solver()
    for name, solver in load_catalogue()["solver"].items()
    if issubclass(solver, SparseSolver)
}
every_solver = pytest.mark.parametrize("name", SOLVERS)
both_fields = pytest.mark.parametrize("field", [float, complex])
seeds = st.integers(0, 2**32 - 1)


def problem(field=float, n=3, M=32, K=64, k=3, seed=0):
    rng = np.random.default_rng(seed)

    def normal(*shape):
        return rng.standard_normal((*shape, 1 + (field is complex))).view(field)[..., 0]

    A, X = normal(M, K), np.zeros((n, K), field)
    A /= np.linalg.norm(A, axis=0)
    np.put_along_axis(X, rng.random((n, K)).argsort()[:, :k], normal(n, k), axis=1)
    return A, X, X @ A.T, 0.01 * normal(n, M)


def solve(name, A, Y, X, deviation=0.0, **options):
    """Solve as a study would, for true coefficients X and noise of a given standard deviation."""
    model = Sparse(Identity(A.shape[1]), max(1, np.count_nonzero(np.atleast_2d(X)[0])))
    matrix = matrices.prepare_matrix(A)
    power = A.shape[0] * deviation**2
    return replace(SOLVERS[name], **options).solve(matrix, Y, power, model, Samples(X, coef=X))


@pytest.fixture
def matrix_free(monkeypatch):
    monkeypatch.setattr(matrices, "DENSE_ENTRIES", 0)


def test_all_seven_solvers_are_covered():
    assert len(SOLVERS) == 7


@every_solver
@both_fields
@pytest.mark.parametrize("scale", [1e-200, 1e-8, 1, 1e8, 1e200])
def test_exact_recovery_at_any_scale(name, field, scale):
    A, X, Y, _ = problem(field)
    result = solve(name, A, Y * scale, X)
    assert_allclose(result.coef / scale, X, atol=1e-5)
    assert result.converged.all()
    unit = solve(name, A, Y, X)
    assert_allclose(result.coef / scale, unit.coef, atol=1e-10)


@every_solver
@both_fields
@settings(max_examples=8)
@given(seed=seeds, gain=st.floats(-6, 6), size=st.floats(-6, 6), angle=st.floats(0, 6))
def test_rescaling_and_turning(name, field, seed, gain, size, angle):
    A, X, Y, noise = problem(field, seed=seed)
    turn = np.exp(1j * angle) if field is complex else -1
    plain = solve(name, A, Y + noise, X, 0.01)
    moved = solve(name, A * 10**gain, (Y + noise) * 10**size * turn, X, 0.01 * 10**size)
    assert_allclose(moved.coef * 10 ** (gain - size) / turn, plain.coef, atol=1e-6)
    assert_allclose(moved.residual / 10**size, plain.residual, atol=1e-6)


@every_solver
@both_fields
@settings(max_examples=8)
@given(seed=seeds)
def test_reordering_and_repeating(name, field, seed):
    A, X, Y, noise = problem(field, seed=seed)
    rng, Y = np.random.default_rng(seed), Y + noise
    rows, columns, signals = rng.permutation(32), rng.permutation(64), rng.integers(3, size=7)
    plain = solve(name, A, Y, X, 0.01).coef
    moved = solve(name, A[rows][:, columns], Y[signals][:, rows], X[signals][:, columns], 0.01)
    assert_allclose(moved.coef, plain[signals][:, columns], atol=1e-5)


@every_solver
@settings(max_examples=8)
@given(seed=seeds)
def test_shifting_y_out_of_the_range_of_a_changes_only_the_residual(name, seed):
    A, X, Y, _ = problem(seed=seed)
    result = solve(name, np.vstack([A, np.zeros(64)]), np.c_[Y, [2, 2, 2]], X)
    assert_allclose(result.coef, solve(name, A, Y, X).coef, atol=1e-8)
    assert (result.residual >= 2 - 1e-12).all()


@every_solver
@both_fields
def test_repeated_dependent_and_zero_columns(name, field):
    A, X, Y, _ = problem(field, n=10)
    wide = np.c_[A, -A, A[:, :8], np.zeros(32), (A[:, 0] + A[:, 1]) / 2]
    result = solve(name, wide, Y, np.pad(X, ((0, 0), (0, 74))))
    assert result.converged.all()
    assert_allclose(result.coef @ wide.T, Y, atol=1e-5)
    assert_allclose(abs(result.coef).sum(axis=1), abs(X).sum(axis=1), rtol=1e-5)


@every_solver
@both_fields
def test_zero_measurements_and_empty_batches(name, field):
    A, X, Y, _ = problem(field)
    Y[1] = 0
    for deviation in (0, 0.01):
        result = solve(name, A, Y, X, deviation)
        assert not result.coef[1].any() and result.residual[1] == 0 and result.converged.all()
    assert not solve(name, 0 * A, Y, X).coef.any()
    assert solve(name, A, Y[:0], X[:1]).coef.shape == (0, 64)


@every_solver
@both_fields
@pytest.mark.parametrize("n", [1, 5, 32])
def test_a_batch_is_its_signals_one_at_a_time(name, field, n):
    A, X, Y, noise = problem(field, n)
    batch = solve(name, A, Y + noise, X, 0.01)
    singles = [solve(name, A, y, x, 0.01) for y, x in zip(Y + noise, X, strict=True)]
    assert singles[0].coef.shape == (64,) and np.ndim(singles[0].residual) == 0
    assert_allclose(batch.coef, [single.coef for single in singles], atol=1e-9)
    assert_allclose(batch.residual, np.linalg.norm(Y + noise - batch.coef @ A.T, axis=1))


@pytest.mark.parametrize("name", [name for name in SOLVERS if name != "oracle"])
@both_fields
@pytest.mark.parametrize("operator", [False, True])
def test_two_iterations_are_not_called_converged(name, field, operator, request):
    A, X, Y, noise = problem(field, M=40, K=160, k=14)
    if operator:
        request.getfixturevalue("matrix_free")
    result = solve(name, aslinearoperator(A), Y + noise, X, 0.01, max_iter=2)
    assert not result.converged.any() and (result.n_iter == 2).all()
    assert_allclose(result.residual, np.linalg.norm(Y + noise - result.coef @ A.T, axis=1))


@every_solver
def test_partial_fourier_answer_turns_with_y(name):
    rng = np.random.default_rng(1)
    A = np.fft.fft(np.eye(64))[rng.permutation(64)[:28]]
    X, turn = problem(complex)[1], np.exp(0.7j)
    assert_allclose(solve(name, A, turn * X @ A.T, X).coef, turn * X, atol=1e-5)


@every_solver
@pytest.mark.parametrize(
    ("matrix", "signal"), [(float, float), (float, complex), (complex, complex)]
)
def test_operators_without_a_matrix(name, matrix, signal, matrix_free):
    A, X = problem(matrix, M=48)[0], problem(signal, n=2)[1]
    noise = problem(signal, n=2, M=48)[3]
    options = {"tol": 1e-6} if name in ("basis_pursuit", "lasso") else {}
    result = solve(name, aslinearoperator(A), X @ A.T, X, **options)
    assert_allclose(result.coef, X, atol=1e-4)
    assert result.converged.all()
    options |= {"penalty": 0.05} if name == "lasso" else {}
    free = solve(name, sparse.csr_array(A), X @ A.T + noise, X, 0.01, **options)
    assert_allclose(free.coef, solve(name, A, X @ A.T + noise, X, 0.01, **options).coef, atol=1e-4)


@pytest.mark.parametrize("solver", GREEDY)
@pytest.mark.parametrize("operator", [False, True])
def test_columns_of_any_scale_keep_the_support(solver, operator, request):
    A, X, Y, _ = problem(M=48)
    scales = np.logspace(-3, 3, 64)
    if operator:
        request.getfixturevalue("matrix_free")
    assert_allclose(solver(aslinearoperator(A * scales), Y, 3).coef * scales, X, atol=1e-9)


def test_zero_columns_of_an_operator_do_not_disturb_the_others(matrix_free):
    A = problem(M=48, K=3000)[0] * 1e-6 * (np.arange(3000) % 2)
    norms = matrices.prepare_matrix(aslinearoperator(A)).norms
    assert np.ptp(norms) == 0 and norms[0] == pytest.approx(1e-6, rel=0.4)


def test_a_few_huge_columns_of_an_operator_are_noticed(matrix_free):
    A, X, Y, _ = problem(M=48, K=3000)
    scales = np.where(np.arange(3000) == 7, 1e3, 1)
    assert_allclose(cssim.omp(aslinearoperator(A * scales), Y, 3).coef * scales, X, atol=1e-9)


@pytest.mark.parametrize("n", [1, 30, 300])
def test_threads_do_not_change_a_bit(n):
    A, _, Y, _ = problem(n=n, M=200, K=700, k=14)
    answers = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            answers.append(cssim.omp(A, Y, 20).coef)
    assert (answers[0] == answers[1]).all()


def test_a_prepared_real_matrix_still_takes_complex_signals():
    A, X = 3 * problem()[0], problem(complex)[1]
    assert_allclose(cssim.omp(matrices.prepare_matrix(A), X @ A.T, 3).coef, X, atol=1e-12)


@pytest.mark.parametrize("solver", GREEDY)
def test_sparsity_limits(solver):
    for M in (4, 8, 16):
        A, _, Y, _ = problem(M=M, k=10)
        result = solver(A, Y, 10)
        assert result.limited == (M < 10)
        assert (np.count_nonzero(result.coef, axis=1) <= min(M, 10)).all()
    assert not solver(A, Y, 0).coef.any()
    with pytest.raises(cssim.InputError, match="sparsity 65 is above the number of atoms, 64"):
        solver(A, Y, 65)


@every_solver
def test_any_array_layout_or_type_and_inputs_unchanged(name):
    rng, X = np.random.default_rng(0), 10 * abs(np.sign(problem()[1]))
    A = rng.integers(-9, 9, (96, 64))
    Y = X @ A.T
    frozen = np.asfortranarray(A, float)
    frozen.flags.writeable = False
    for form in (A.astype(np.int8), np.float32(A), frozen, np.repeat(A, 2, 1)[:, ::2], 1.0 * A):
        assert_allclose(solve(name, form, Y, X).coef, X, atol=1e-9)
        assert (form == A).all() and (Y == X @ A.T).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda A, Y: cssim.omp(A, Y.T, 3), r"Y has shape \(32, 3\), but A has 32 rows"),
        (lambda A, Y: cssim.omp(A[0], Y, 3), "A must be 2-D"),
        (lambda A, Y: cssim.omp([[1, 2], [3]], Y, 1), "A is not a rectangular"),
        (lambda A, Y: cssim.omp(A * np.nan, Y, 3), "A contains NaN"),
        (lambda A, Y: cssim.iht(A, Y + np.inf, 3), "Y contains infinity"),
        (lambda A, Y: cssim.omp(A, Y, 2.5), "sparsity must be a whole number"),
        (lambda A, Y: cssim.cosamp(A, Y, tol=-1), "tol must be"),
        (lambda A, Y: cssim.lasso(A, Y, -1), "penalty must be"),
        (lambda A, Y: cssim.lasso(A, Y, 1, max_iter=0), "max_iter must be"),
        (lambda A, Y: cssim.basis_pursuit(A, Y, np.nan), "sigma must be"),
        (lambda A, Y: cssim.omp(LinearOperator(A.shape, A.dot), Y, 3), "without an adjoint"),
        (lambda A, Y: oracle(A, Y, [1, 64]), "indices below 64"),
        (lambda A, Y: oracle(A, Y, [1, -1]), "indices below 64"),
        (lambda A, Y: oracle(A, Y, [[1], [2]]), "there are 3 signals"),
    ],
)
def test_bad_input_is_named(call, message):
    A, _, Y, _ = problem()
    with pytest.raises(cssim.InputError, match=message):
        call(A, Y)


@both_fields
@given(seed=seeds, M=st.integers(1, 9), K=st.integers(1, 20), n=st.sampled_from([1, 3, 12]))
def test_a_prepared_matrix_acts_as_its_unit_columns(field, seed, M, K, n):
    unit, _, _, R = problem(field, n, M, K, 1, seed)
    norms = 10 ** np.random.default_rng(seed).uniform(-250, 250, K)
    matrix = matrices.DenseMatrix(unit * norms)
    assert_allclose(matrix.norms, norms, rtol=1e-14)
    assert_allclose(matrix.correlate(R), R @ unit.conj(), atol=1e-15)
    assert_allclose(matrix.residuals(R, np.ones((n, K), field)), R - unit.sum(axis=1), atol=1e-13)


@both_fields
@given(seed=seeds)
def test_of_parallel_columns_only_the_first_is_distinct(field, seed):
    rng, A = np.random.default_rng(seed), problem(field, K=40, seed=seed)[0]
    A[:, 0], A[:, 1], A[:, 2] = 0, A[:, 3] + 1e-5 * A[:, 4], A[::-1, 5].conj()
    picks = rng.integers(40, size=300)
    factors = rng.standard_normal((300, 1 + (field is complex))).view(field)[:, 0]
    firsts = np.sort(np.unique(picks, return_index=True)[1])
    assert np.array_equal(
        matrices.prepare_matrix(A[:, picks] * factors).distinct.nonzero()[0], firsts
    )


@pytest.mark.parametrize("n", [1, 3])
@pytest.mark.parametrize("row", [0, 6])
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_one_bad_entry_is_found_wherever_it_is(n, row, value, name):
    A, _, Y, _ = problem(n=n, M=7)
    bad_A, bad_Y = A.copy(), Y.copy()
    bad_A[row, 63] = bad_Y[-1, row] = value
    with pytest.raises(cssim.InputError, match=rf"A contains {name}, first at index \[{row}, 63"):
        cssim.omp(bad_A, 0 * Y, 2)
    with pytest.raises(cssim.InputError, match=rf"Y contains {name}, .* \[{n - 1}, {row}"):
        oracle(A, bad_Y, [1])


def test_a_gram_matrix_is_formed_only_for_a_batch_that_repays_it():
    A, _, Y, _ = problem(n=300, M=50, K=1500)
    matrix = matrices.prepare_matrix(A)
    few = cssim.omp(matrix, Y, 3)
    assert not matrix.atoms.gram.size
    many = cssim.omp(matrix, np.tile(Y, (2, 1)), 3)
    assert_allclose(matrix.atoms.gram[::100], A.T[::100] @ A, atol=1e-14)
    assert_allclose(many.coef[:300], few.coef, atol=1e-12)


@pytest.mark.parametrize("solver", [cssim.iht, cssim.basis_pursuit])
def test_threads_do_not_change_a_bit_with_an_operator(solver):
    A = cssim.Hadamard(2**14).operator(2**15)  # long enough for BLAS to share out a norm
    y = A @ Sparse(Identity(2**15), 50).sample(1)[0]
    answers = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            answers.append(solver(A, y, max_iter=5).coef)
    assert (answers[0] == answers[1]).all()


@every_solver
@pytest.mark.parametrize("shape", [(32, 64), (128, 512)])
def test_a_call_leaves_no_memory_behind(name, shape):
    A, X, Y, _ = problem(float, 50, *shape)
    solve(name, A, Y, X)
    tracemalloc.start()
    for _ in range(5):
        solve(name, A, Y, X)
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 2 * A.nbytes + 10_000
