from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.linalg import aslinearoperator
from scipy.stats import poisson

from cssim import Fourier, Hadamard, InputError, NoiseModel
from cssim.acquisition.acquisition import Acquisition
from cssim.acquisition.operators import frobenius_norm
from cssim.acquisition.poisson import poisson_quantile
from cssim.core.linalg import real_form
from cssim.core.validation import make_rng
from cssim.inference.whitener import Whitener


def normal(rng, shape, is_complex=False):
    return rng.normal(size=shape) + (1j * rng.normal(size=shape) if is_complex else 0)


@given(gain=st.sampled_from([1e-200, 1e-8, 1.0, 1e8, 1e200]), is_complex=st.booleans())
def test_no_design_wins_by_amplifying(gain, is_complex):
    rng = np.random.default_rng(0)
    Phi, X = normal(rng, (3, 7), is_complex), normal(rng, (20, 7), is_complex)
    loud, plain = (Acquisition(g * Phi, X, snr_db=10, signal_snr_db=20) for g in (gain, 1))
    assert np.linalg.norm(loud.Phi) ** 2 == pytest.approx(3)
    np.testing.assert_allclose(loud.measure(X), plain.measure(X), atol=1e-12)


@pytest.mark.parametrize("is_complex", [False, True])
def test_noise_is_set_by_the_signals_alone(is_complex):
    rng = np.random.default_rng(0)
    X = 3 * normal(rng, (20_000, 6), is_complex)
    sensors = [Acquisition(normal(rng, (4, 6)), X, snr_db=10) for _ in range(2)]
    first, second = (sensor.measure(X, 5) - X @ sensor.Phi.T for sensor in sensors)
    np.testing.assert_allclose(first, second, atol=1e-12)
    assert np.mean(abs(first) ** 2) == pytest.approx(np.mean(abs(X) ** 2) / 10, rel=0.02)
    if is_complex:
        assert abs(np.mean(first**2)) < 0.02 * np.mean(abs(first) ** 2)  # circular


@pytest.mark.parametrize("snr_db", [None, 15])
@pytest.mark.parametrize("complex_signals", [False, True])
@pytest.mark.parametrize("complex_matrix", [False, True])
def test_whitened_noise_is_white(complex_matrix, complex_signals, snr_db):
    rng = np.random.default_rng(0)
    X = normal(rng, (40_000, 7), complex_signals)
    Phi = normal(rng, (3, 7), complex_matrix) * [[1], [5], [0.2]]
    sensor = Acquisition(Phi, X, snr_db=snr_db, signal_snr_db=5)
    whitener = Whitener(sensor.Phi, *sensor.variances, complex_signals)
    Y = sensor.measure(X)
    noise = whitener.measurements(Y) - whitener.signals(X)
    np.testing.assert_allclose(np.cov(noise.T), np.eye(noise.shape[1]), atol=0.03)
    power = np.mean(np.linalg.norm(Y - X @ sensor.Phi.T, axis=1) ** 2)
    assert power == pytest.approx(sensor.noise_power, rel=0.03)


@given(
    complex_matrix=st.booleans(),
    complex_signals=st.booleans(),
    N=st.sampled_from([1, 7, 300]),
    M=st.sampled_from([1, 5, 40]),
)
def test_measuring_is_its_formula_for_any_source_of_chance(complex_matrix, complex_signals, N, M):
    rng = np.random.default_rng(N)
    X = normal(rng, (9, N), complex_signals)
    sensor = Acquisition(normal(rng, (M, N), complex_matrix), X, snr_db=10, signal_snr_db=20)

    def noise(rng, like, variance):
        parts = like.itemsize // 8
        return (rng.normal(size=(9, parts * like.shape[1])) * (variance / parts) ** 0.5).view(
            like.dtype
        )

    rng, power = make_rng(3, "noise"), np.mean(abs(X) ** 2)
    Y = (X + noise(rng, X, power / 100)) @ sensor.Phi.T
    Y += noise(rng, Y, power / 10)
    for source in (3, SimpleNamespace(standard_normal=make_rng(3, "noise").standard_normal)):
        np.testing.assert_allclose(sensor.measure(X, source), Y, atol=1e-12)
    parts = X.view(float) @ real_form(sensor.Phi, complex_signals).T
    np.testing.assert_allclose(parts, (X @ sensor.Phi.T).view(float), atol=1e-12)


@pytest.mark.parametrize("bad", [np.nan, -np.inf])
@pytest.mark.parametrize("turn", [1, 1j])
@pytest.mark.parametrize(("n", "N", "M"), [(1, 3, 2), (4, 3, 1), (4, 60, 3), (4000, 60, 40)])
def test_a_bad_entry_is_named_even_where_the_matrix_ignores_it(n, N, M, turn, bad):
    X, Phi = np.ones((n, N)), turn * np.eye(M, N)
    sensor = Acquisition(Phi, X)
    X[-1, -1] = bad
    for attempt in (
        sensor.measure,
        partial(Acquisition, Phi, snr_db=3),
        partial(Acquisition, Phi, bits=3),
    ):
        with pytest.raises(InputError, match=rf"X contains .* index \[{n - 1}, {N - 1}\]"):
            attempt(X)


def test_repeated_rows_are_whitened_once():
    whitener = Whitener([[1, 2, 3], [1, 2, 3]], 0, 1, False)
    assert whitener.measurements([[1, 1]]).shape == (1, 1)


def test_quantiser_levels_and_saturation():
    sensor = Acquisition([[1]], [[0], [8]], bits=2)
    assert sensor.measure([[-5], [1.9], [2.1], [5], [8], [99]]).ravel().tolist() == [
        1,
        1,
        3,
        5,
        7,
        7,
    ]


@given(bits=st.integers(6, 20), is_complex=st.booleans())
def test_quantiser_error_is_step_squared_over_twelve(bits, is_complex):
    X = normal(np.random.default_rng(bits), (4000, 4), is_complex)
    sensor = Acquisition(np.eye(4), X, bits=bits)
    assert np.mean(abs(sensor.measure(X) - X) ** 2, axis=0) == pytest.approx(
        sensor.noise_variance, rel=0.1
    )


@pytest.mark.parametrize(
    ("Phi", "options", "message"),
    [
        (np.zeros((2, 3)), {}, "all zeros"),
        (np.full((2, 3), np.nan), {}, "Phi contains NaN"),
        (np.eye(3), {"bits": 0}, "bits"),
        (np.eye(3), {"bits": 64}, r"in \[1, 52\]"),
        (np.eye(3), {"bits": 4}, "all equal"),
        (np.eye(3), {"snr_db": np.nan}, "snr_db"),
        (np.eye(4), {"snr_db": 3}, "length 3, but 4"),
    ],
)
def test_bad_input(Phi, options, message):
    with pytest.raises(InputError, match=message):
        Acquisition(Phi, np.ones((5, 3)), **options)


def test_each_row_has_a_range_of_its_own():
    X = np.random.default_rng(0).random((2000, 2)) * [1000, 1] + [0, 500]
    sensor = Acquisition(np.eye(2), X, bits=4)
    assert np.all(abs(sensor.measure(X) - X).max(axis=0) <= np.array([1000, 1]) / 32)


def test_the_noise_does_not_saturate_the_quantiser():
    X = np.random.default_rng(0).random((20_000, 2)) * [1, 1e-3]
    sensor = Acquisition(np.eye(2), X, snr_db=10, bits=8)
    assert np.var(sensor.measure(X) - X, axis=0) == pytest.approx(sensor.noise_variance, rel=0.04)


def test_the_power_is_taken_about_the_offset():
    X = np.random.default_rng(0).normal(size=(50, 3))
    moved = Acquisition(np.eye(3), X + 1000, snr_db=0, offset=1000 + X.mean())
    assert moved.noise_variance == pytest.approx(X.var())


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize(("design", "N"), [(Hadamard, 128), (Fourier, 100), (Hadamard, 100)])
def test_an_operator_measures_as_its_matrix_does(design, N, is_complex):
    X = normal(np.random.default_rng(0), (30, N), is_complex)
    noise = {"snr_db": 20, "signal_snr_db": 10}
    M = 50 if (design, N) == (Hadamard, 100) else 80  # Rows that are not orthogonal, and few.
    sensors = [
        Acquisition(make(N, is_complex), X, **noise)
        for make in (design(M).operator, design(M).draw)
    ]
    np.testing.assert_allclose(*(sensor.measure(X) for sensor in sensors), atol=1e-10)
    whitened = [Whitener(each.Phi, each.covariance, 0, is_complex).signals(X) for each in sensors]
    np.testing.assert_allclose(*(Z @ Z.T for Z in whitened), atol=1e-7)


def test_the_norm_of_any_operator_is_estimated():
    A = np.random.default_rng(0).normal(size=(300, 400))
    assert frobenius_norm(aslinearoperator(A)) == pytest.approx(np.linalg.norm(A), rel=0.03)


def test_the_variance_of_a_plug_in_is_measured_for_each_reading():
    class Speckle(NoiseModel):
        def add_noise(self, Y, X, sensor, rng):
            return Y * (1 + 0.1 * rng.standard_normal(Y.shape))

    sensor = Acquisition(np.eye(2), [[1, 10], [-1, 10]], model=Speckle(), snr_db=40, power=100)
    assert sensor.noise_variance == pytest.approx([0.02, 1.01], rel=0.15)


@given(st.integers(0, 99), st.sampled_from([0, 1e-3, 0.7, 30, 1e5]))
def test_poisson_counts_are_scipys_quantiles(seed, scale):
    uniform, mean = np.random.default_rng(seed).random((2, 20, 3))
    expected = poisson.ppf(uniform, scale * mean) if scale else 0 * mean
    np.testing.assert_array_equal(poisson_quantile(uniform, scale * mean), expected)
