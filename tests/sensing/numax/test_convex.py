import _thread
import logging
import os
import signal
import subprocess
import sys
import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import cssim
from cssim import NuMax

pytestmark = pytest.mark.filterwarnings("error::cssim.DesignWarning")


def optimum(V, low, high):
    """Solve the programme with cvxpy."""
    V = V / np.linalg.norm(V, axis=1, keepdims=True)
    P = cp.Variable((V.shape[1],) * 2, **{"hermitian" if np.iscomplexobj(V) else "symmetric": True})
    q = cp.sum(cp.multiply(V @ P, V.conj()), axis=1)
    q, trace = (cp.real(q), cp.real(cp.trace(P))) if np.iscomplexobj(V) else (q, cp.trace(P))
    limits = [P >> 0, q >= np.maximum(low, -1), q <= np.minimum(high, 1e3)]
    return cp.Problem(cp.Minimize(trace), limits).solve("CLARABEL")


def assert_optimal(design, value):
    found = design.certificate_
    assert found.converged
    assert found.lower_bound <= value * (1 + 1e-6)
    assert value * (1 - 1e-6) <= found.trace <= 1.002 * found.lower_bound
    assert found.trace == pytest.approx(np.linalg.norm(design.components_) ** 2)


def cloud(n=14, N=6, unit=0, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.standard_normal((n, N)) + unit * rng.standard_normal((n, N))) * 0.7 ** np.arange(N)


@pytest.mark.parametrize("solver", ["factored", "admm"])
@pytest.mark.parametrize(
    "X", [cloud(), cloud(unit=1j), cloud(6, 9)], ids=["real", "complex", "wide"]
)
def test_agrees_with_cvxpy(X, solver, ratios):
    design, (i, j) = NuMax(0.2, solver=solver).fit(X), np.triu_indices(len(X), 1)
    assert_optimal(design, optimum(X[i] - X[j], 0.8, 1.2))
    worst = np.abs(ratios(design, X) - 1).max()
    assert worst <= 0.2
    assert design.certificate_.distortion == pytest.approx(worst, abs=1e-10)
    assert design.certificate_.n_secants == len(i)


@pytest.mark.parametrize("solver", ["factored", "admm"])
def test_given_pairs_and_secants(solver):
    X, pairs = cloud(unit=1j), np.array([[0, 1], [2, 5], [3, 3], [9, 4], [7, 13], [1, 0]])
    V = X[pairs[:, 0]] - X[pairs[:, 1]]
    value = optimum(V[V.any(axis=1)], 0.9, 1.1)
    assert_optimal(NuMax(0.1, pairs=pairs, solver=solver).fit(X), value)
    design = NuMax(0.1, solver=solver).fit_secants(V * np.logspace(-9, 9, 6)[:, None])
    assert_optimal(design, value)
    assert design.certificate_.n_secants == 5


@pytest.mark.parametrize("solver", ["factored", "admm"])
@pytest.mark.parametrize("kind", ["inter-class", "directional"])
def test_class_aware_programmes(kind, solver):
    X, y = cloud(), np.array(list("abc") * 5)[:14]
    i, j = np.triu_indices(14, 1)
    low = np.where(y[i] != y[j], 0.7, -np.inf)
    high = np.where((y[i] != y[j]) == (kind == "inter-class"), 1.3, np.inf)
    design = NuMax(0.3, pairs=kind, solver=solver).fit(X, y)
    assert_optimal(design, optimum(X[i] - X[j], low, high))
    assert design.certificate_.n_secants == (91 if kind == "directional" else (y[i] != y[j]).sum())


def test_weights_and_bounds():
    X, (i, j), rng = cloud(), np.triu_indices(14, 1), np.random.default_rng(1)
    weights = rng.choice([0, 0.5, 1, 4], 91)
    reach = 0.2 / np.maximum(weights, 1e-9)
    assert_optimal(NuMax(0.2, weights=weights).fit(X), optimum(X[i] - X[j], 1 - reach, 1 + reach))
    low, high = rng.choice([np.nan, 0.5, 0.95], 91), rng.choice([np.nan, 1.1, np.inf], 91)
    value = optimum(X[i] - X[j], np.where(low > 0, low, 0.8), np.where(high > 0, high, 1.2))
    assert_optimal(NuMax(0.2, bounds=np.c_[low, high]).fit(X), value)


def test_sampled_and_neighbor_pairs(digits, ratios):
    X = digits[0][:300] + np.random.default_rng(0).random((300, 64)) / 100
    assert NuMax(0.2, n_pairs=500).fit(X).certificate_.n_secants == 500
    order = np.linalg.norm(X[:, None] - X, axis=2).argsort(1)[:, 1:4]
    pairs = np.unique(np.sort(np.c_[np.repeat(range(300), 3), order.ravel()], axis=1), axis=0)
    design = NuMax(0.2, pairs="neighbors", n_neighbors=3).fit(X)
    assert design.certificate_.n_secants == len(pairs)
    assert np.abs(ratios(design, X, pairs) - 1).max() <= 0.2


@pytest.mark.parametrize("solver", ["factored", "admm"])
def test_reference_trace_of_squares(solver):
    design = NuMax(0.1, solver=solver).fit(cssim.Square(side=8, grid=True).population.X)
    assert design.certificate_.trace == pytest.approx(27.58, rel=0.003)
    assert abs(len(design.components_) - 19) <= 1


@pytest.mark.parametrize(("n", "delta", "trace"), [(800, 0.2, 63.10), (4000, 0.4, 62.25)])
def test_reference_traces_of_mnist(data_dir, n, delta, trace):
    X = cssim.read_signals(data_dir / "t10k-images-idx3-ubyte.gz").X[:n]
    design = NuMax(delta).fit(X)
    assert design.certificate_.trace == pytest.approx(trace, rel=0.003)
    assert design.certificate_.distortion == pytest.approx(cssim.distortion(design, X).worst)
    assert design.certificate_.distortion <= delta


@pytest.mark.parametrize("kind", ["plain", "clusters", "decades", "close", "curve", "binary"])
@given(
    seed=st.integers(0, 999),
    n=st.sampled_from([3, 12, 40, 250]),
    N=st.sampled_from([1, 2, 5, 30]),
    delta=st.sampled_from([0.02, 0.1, 0.5, 0.9, 0.99]),
)
def test_awkward_data_is_certified(kind, seed, n, N, delta, ratios):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, N))
    X = {
        "plain": X,
        "clusters": X + 1e6 * (np.arange(n) % 2)[:, None],
        "decades": X * np.logspace(-5, 5, N),
        "close": np.vstack([X, X[:2], X[0] + 1e-7 * X[1]]),
        "curve": np.cos(rng.random((n, 1)) * rng.uniform(0, 9, N) + X[0]),
        "binary": np.vstack([X > 1, X[:1] <= 1]) * 1.0,
    }[kind]
    design = NuMax(delta).fit(X)
    assert np.abs(ratios(design, X) - 1).max() <= delta
    assert design.certificate_.gap <= 0.002


@pytest.mark.parametrize("family", ["far copy", "fading columns", "far clusters", "disks"])
@settings(max_examples=6)
@example(seed=0, decades=4, delta=0.01)
@given(seed=st.integers(0, 999), decades=st.floats(1, 8), delta=st.sampled_from([0.01, 0.25]))
def test_ill_conditioned_families_are_certified_in_few_rounds(family, seed, decades, delta, ratios):
    rng = np.random.default_rng(seed)
    A = rng.standard_normal((60, 25))
    if family == "far copy":
        X = np.vstack([A, 0.9 * A[::-1] + 3 * 10**decades])
    elif family == "fading columns":
        X = A[:40] * (1 - decades / 20) ** np.arange(25)
    elif family == "far clusters":
        centres = 10**decades * rng.standard_normal((5, 12))
        X = rng.standard_normal((250, 12)) * 0.8 ** np.arange(12) + centres[np.arange(250) % 5]
    else:
        X = cssim.Disk().sample(40, seed)
    design = NuMax(delta, max_iter=200).fit(X)
    assert np.abs(ratios(design, X) - 1).max() <= delta
    assert design.certificate_.gap <= 0.002


def test_a_column_that_is_still_fading_is_no_row(data_dir):
    X = cssim.read_signals(data_dir / "COIL20.mat", "X", samples_axis=0).X
    assert NuMax(0.2).fit(X).n_components_ == 44


def test_a_very_narrow_band_is_certified(ratios):
    X = cssim.Disk().sample(100)
    design = NuMax(0.001, max_iter=300).fit(X)
    assert np.abs(ratios(design, X) - 1).max() <= 0.001
    assert design.certificate_.gap <= 0.002


def test_wide_data_needs_no_square_array():
    X = np.random.default_rng(0).standard_normal((30, 60_000))
    NuMax(0.3).fit(X[:, :40])
    tracemalloc.start()
    design = NuMax(0.3).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * X.nbytes
    assert cssim.distortion(design, X).worst <= 0.3


def test_truncation_keeps_the_leading_rows(digits):
    X = digits[0][:200]
    whole, cut = NuMax(0.3).fit(X), NuMax(0.3, n_components=5).fit(X)
    np.testing.assert_allclose(cut.components_, whole.components_[:5], atol=1e-12)
    assert cut.certificate_.lower_bound is None
    assert cut.certificate_.distortion == pytest.approx(cssim.distortion(cut, X).worst)
    with pytest.warns(cssim.DesignWarning, match="has rank"):
        assert NuMax(0.3, n_components=60).fit(X).components_.shape == whole.components_.shape


@pytest.mark.parametrize(
    ("limit", "reason"), [({"max_iter": 2}, "max_iter"), ({"max_time": 0}, "max_time")]
)
def test_a_stopped_fit_says_why_and_can_go_on(digits, limit, reason):
    X = digits[0][:400]
    with pytest.warns(cssim.DesignWarning, match=reason):
        stopped = NuMax(0.1, **limit).fit(X)
    assert not stopped.certificate_.converged
    assert stopped.certificate_.distortion == pytest.approx(cssim.distortion(stopped, X).worst)
    cold, warm = NuMax(0.1).fit(X), NuMax(0.1, init=stopped).fit(X)
    assert stopped.certificate_.lower_bound <= cold.certificate_.trace
    assert warm.certificate_.trace == pytest.approx(cold.certificate_.trace, rel=0.002)
    stopped.set_params(warm_start=True, max_iter=1000, max_time=None).fit(X)
    np.testing.assert_array_equal(stopped.components_, warm.components_)


def test_ctrl_c_leaves_the_design_so_far(digits, caplog, monkeypatch):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    logger = logging.getLogger("cssim.progress")
    monkeypatch.setattr(logger, "info", lambda *_: _thread.interrupt_main())
    try:
        with pytest.warns(cssim.DesignWarning, match="interrupted"):
            found = NuMax(0.1).fit(digits[0][:400]).certificate_
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, previous)
    assert (found.interrupted, found.converged, found.n_iter) == (True, False, 1)


def test_the_number_of_threads_changes_no_bit():
    script = (
        "import cssim, hashlib; X = cssim.Disk().sample(1200); print([hashlib.md5(d.fit(X)"
        ".components_).hexdigest() for d in (cssim.NuMax(0.6), cssim.NuMax(n_components=30))])"
    )
    printed = {
        subprocess.check_output(
            [sys.executable, "-c", script],
            env=os.environ | {"NUMBA_NUM_THREADS": count, "OPENBLAS_NUM_THREADS": count},
        )
        for count in ("1", "3")
    }
    assert len(printed) == 1


TWICE = [[0, 1], [0, 1], [2, 3]]


@pytest.mark.parametrize(
    ("options", "X", "y", "message"),
    [
        ({}, [[0, np.nan], [1, 1]], None, r"NaN, first at index \[0, 1\]"),
        ({}, [[0, 1]], None, "1 sample"),
        ({}, np.ones((5, 2)), None, "all 5 points are equal"),
        ({"delta": 1}, cloud(), None, r"delta must be a number in \(0, 1\)"),
        ({"n_components": 7}, cloud(), None, "above the signal length N = 6"),
        ({"solver": "sdp"}, cloud(), None, "solver must be one of"),
        ({"objective": "worst"}, cloud(), None, "needs n_components"),
        ({"max_gain": 0.5}, cloud(), None, "max_gain"),
        ({"pairs": "inter-class"}, cloud(), None, "needs class labels"),
        ({"pairs": "inter-class"}, cloud(), [1] * 14, "needs two classes"),
        ({"pairs": "directional"}, cloud(), [0, 1], "14 signals need 14 labels"),
        ({"pairs": "directional"}, cloud(), cloud()[:, 0], "looks continuous"),
        ({"pairs": "inter-class", "n_components": 2}, cloud(), cloud()[:, 0], "looks continuous"),
        ({"boost": 1}, cloud(), cloud()[:, 0], "looks continuous"),
        ({"weights": [1, 2]}, cloud(), None, "there are 91 pairs"),
        ({"pairs": TWICE, "weights": [1, -1, 1]}, cloud(), None, r"weights\[1\] is -1"),
        ({"pairs": TWICE, "bounds": [1.2, 0.8]}, cloud(), None, r"hold for the pair \[0, 1\]"),
        ({"pairs": TWICE, "bounds": [0, 1]}, cloud(), None, "a matrix of zeros would do"),
        ({"pairs": TWICE, "bounds": [[2, 3], [0, 1], [1, 2]]}, cloud(), None, "cannot all hold"),
        ({"init": np.eye(3)}, cloud(), None, "start from"),
    ],
)
def test_bad_input(options, X, y, message):
    with pytest.raises(cssim.InputError, match=message):
        NuMax(**options).fit(X, y)


def test_directional_classes_that_start_far_from_their_limit(ratios):
    X, y = cloud(250, 5), np.arange(250) % 2
    design = NuMax(0.5, pairs="directional").fit(X, y)
    assert ratios(design, X, np.argwhere(y[:, None] > y)).min() >= 0.5
    assert design.certificate_.gap <= 0.002


def test_a_narrow_band_keeps_no_needless_rows():
    squares = cssim.Square(side=8, size=16, grid=True).population.X
    design = cssim.NuMax(delta=0.01).fit(squares)
    assert design.certificate_.converged and len(design.components_) <= 45  # The talk has 40.
