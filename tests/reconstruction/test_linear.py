import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cssim.acquisition.acquisition import Acquisition
from cssim.reconstruction.linear import LMMSE, LMMSESolver, PseudoInverse
from cssim.signals.base import Samples


@given(white=st.sampled_from([0, 0.3]), coloured=st.sampled_from([0, 0.5]), M=st.integers(1, 6))
def test_lmmse_is_the_textbook_formula(white, coloured, M):
    rng = np.random.default_rng(M)
    X = rng.normal(size=(40, 6)) @ rng.normal(size=(6, 6)) + 100
    Phi, Y = rng.normal(size=(M, 6)), rng.normal(size=(5, M))
    mean, C = X.mean(axis=0), np.cov(X.T, bias=True)
    total = Phi @ (C + coloured * np.eye(6)) @ Phi.T + white * np.eye(M)
    expected = mean + (Y - Phi @ mean) @ np.linalg.solve(total, Phi @ C)
    np.testing.assert_allclose(LMMSE(Phi, white, coloured).fit(X).predict(Y), expected, atol=1e-5)


def test_lmmse_recovers_a_complex_subspace_exactly():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 4)).view(complex) @ rng.normal(size=(2, 16)).view(complex) + 1e4
    Phi = rng.normal(size=(5, 16)).view(complex)
    np.testing.assert_allclose(LMMSE(Phi).fit(X[:20]).predict(X[20:] @ Phi.T), X[20:], atol=1e-8)


@pytest.mark.parametrize("dtype", [float, complex])
def test_pseudo_inverse_is_least_squares_even_with_repeated_rows(dtype):
    rng = np.random.default_rng(0)
    Phi, Y = rng.normal(size=(3, 12)).view(dtype)[[0, 1, 2, 2]], rng.normal(size=(5, 4))
    np.testing.assert_allclose(PseudoInverse(Phi).predict(Y), np.linalg.lstsq(Phi, Y.T)[0].T)


@pytest.mark.parametrize("scale", [1e-150, 1, 1e150])
@pytest.mark.parametrize("spread", [1, 1e-7])
def test_lmmse_interpolates_at_any_scale_offset_and_condition(scale, spread):
    rng = np.random.default_rng(0)
    X = scale * ((rng.normal(size=(60, 3)) * [1, 1, spread]) @ rng.normal(size=(3, 9)) + 1e3)
    Phi = rng.normal(size=(3, 9))
    found = LMMSE(Phi).fit(X[:40]).predict(X[40:] @ Phi.T)
    np.testing.assert_allclose(found / scale, X[40:] / scale, rtol=0, atol=1e-9)


@pytest.mark.parametrize(("n", "N"), [(20_000, 30), (2500, 300)])
def test_lmmse_over_many_blocks_is_least_squares(n, N):
    rng = np.random.default_rng(0)
    X, Phi = rng.normal(size=(n, N)) + 5, rng.normal(size=(16, N))
    terms = np.column_stack([Y := X @ Phi.T, np.ones(n)])
    expected = terms @ np.linalg.lstsq(terms, X)[0]
    np.testing.assert_allclose(LMMSE(Phi).fit(X).predict(Y), expected, atol=1e-9)


@pytest.mark.parametrize("noise_variance", [0, 1])
def test_lmmse_of_constant_signals_is_their_mean(noise_variance):
    X, Phi = np.full((7, 4), 0.1), np.random.default_rng(0).normal(size=(2, 4))
    np.testing.assert_allclose(LMMSE(Phi, noise_variance).fit(X).predict([[5, -3]]), X[:1])


def test_lmmse_on_long_signals_needs_less_memory_than_they_take():
    rng = np.random.default_rng(0)
    X, Phi = rng.normal(size=(150, 30_000)), rng.normal(size=(30, 30_000))
    LMMSE(Phi).fit(X)
    tracemalloc.start()
    LMMSE(Phi).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes


def training_sets():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((400, 12)) @ rng.standard_normal((12, 12))
    t = rng.random((400, 1))
    return {
        "plain": (X + 50, True),
        "mixed units": (X * np.logspace(-6, 6, 12), True),
        "tiny": (1e-170 * X, True),
        "constant and repeated features": (np.c_[X[:, :5], X[:, :5], np.full((400, 2), 0.1)], True),
        "complex": (X + 1j * X[::-1], True),
        "smooth": (np.exp(-((np.linspace(0, 1, 12) - t) ** 2)), False),
        "constant": (np.ones((400, 12)), False),
        "few": (X[:50], False),
    }


@pytest.mark.parametrize("name", training_sets())
@pytest.mark.parametrize(("M", "snr_db"), [(3, None), (7, 20)])
def test_a_condensed_training_set_gives_the_same_lmmse(name, M, snr_db):
    X, is_condensed = training_sets()[name]
    sensor = Acquisition(np.random.default_rng(1).standard_normal((M, 12)), X, snr_db)
    Y = sensor.measure(X)
    assert bool(LMMSESolver().learn(None, Samples(X))) == is_condensed
    found = LMMSESolver().prepare(sensor, None, Samples(X))(Y, None).X
    expected = LMMSE(sensor.Phi, sensor.covariance).fit(X).predict(Y)
    assert np.all(abs(found - expected) <= 1e-8 * abs(X).max(axis=0))
