from functools import cache

import numpy as np
import pytest
from scipy.sparse.linalg import aslinearoperator
from sklearn.datasets import load_digits

import cssim
from cssim import LMMSE, ManifoldSearch, MixtureDecoder
from cssim.core.parallel import on_one_thread
from cssim.priors.learning import learn_prior

DIGITS = np.random.default_rng(0).permutation(load_digits().data)
TRAIN, TEST = DIGITS[:600], DIGITS[1200:]
GAUSSIAN = np.random.default_rng(1).standard_normal((64, 64))


@cache
def digits_prior():
    return learn_prior(TRAIN)


def error(decoder, Y, X):
    return np.mean(np.abs(decoder.predict(Y) - X) ** 2)


@pytest.mark.parametrize("complex_signals", [False, True])
@pytest.mark.parametrize("complex_rows", [False, True])
@pytest.mark.parametrize("noise", [(0, 0), (0.3, 0), (0.3, 0.2), (np.array([0.1, 1, 2, 5]), 0)])
def test_one_component_is_lmmse(complex_signals, complex_rows, noise):
    rng = np.random.default_rng(2)

    def draw(shape, is_complex):
        return rng.standard_normal(shape) + (1j * rng.standard_normal(shape) if is_complex else 0)

    X = 3 + draw((80, 12), False) @ draw((12, 12), complex_signals) + draw((80, 12), False)
    X += draw(X.shape, complex_signals)
    Phi = draw((4, 12), complex_rows)
    Y = X[:9] @ Phi.T
    ours = MixtureDecoder(Phi, *noise, max_components=1).fit(X)
    assert not ours.bounded_
    assert ours.predict(Y) == pytest.approx(LMMSE(Phi, *noise).fit(X).predict(Y), abs=1e-5)


@pytest.mark.parametrize(("M", "most"), [(1, 1.02), (8, 0.85), (24, 0.85), (56, 1.02)])
@pytest.mark.parametrize("variance", [0, 100])
def test_beats_lmmse_and_manifold_search(M, most, variance):
    Phi = GAUSSIAN[:M]
    Y = TEST @ Phi.T + variance**0.5 * np.random.default_rng(3).standard_normal((len(TEST), M))
    rival = min(error(kind(Phi, variance).fit(TRAIN), Y, TEST) for kind in (LMMSE, ManifoldSearch))
    assert error(MixtureDecoder(Phi, variance).fit_prior(digits_prior()), Y, TEST) < most * rival


def test_full_matrix_is_exact_even_for_strange_signals():
    strange = np.vstack([TEST[:5], 100 * np.random.default_rng(4).standard_normal((5, 64))])
    decoder = MixtureDecoder(GAUSSIAN).fit_prior(digits_prior())
    assert decoder.predict(strange @ GAUSSIAN.T) == pytest.approx(strange, abs=1e-6)
    assert decoder.expected_error(TEST @ GAUSSIAN.T).max() < 1e-6


def test_subspace_is_exact_from_as_many_rows_as_it_has_dimensions():
    rng = np.random.default_rng(5)
    X = 7 + rng.standard_normal((150, 4)) @ rng.standard_normal((4, 64))
    for M in (4, 10):
        decoder = MixtureDecoder(GAUSSIAN[:M]).fit(X[:100])
        assert decoder.predict(X[100:] @ GAUSSIAN[:M].T) == pytest.approx(X[100:], abs=1e-6)


def test_complex_curve():
    t = np.random.default_rng(6).random((700, 1))
    X = np.exp(2j * np.pi * t * np.linspace(0, 4, 32))
    Phi = GAUSSIAN[:2, :32] + 1j * GAUSSIAN[2:4, :32]
    assert error(MixtureDecoder(Phi).fit(X[:500]), X[500:] @ Phi.T, X[500:]) < 1e-4
    assert error(LMMSE(Phi).fit(X[:500]), X[500:] @ Phi.T, X[500:]) > 0.1


def test_range_is_used_and_keeps_the_measurements():
    Phi = np.linalg.eigh(np.cov(TRAIN.T))[1].T[-20:]
    decoder = MixtureDecoder(Phi).fit_prior(digits_prior())
    Y = TEST @ Phi.T
    assert decoder.bounded_
    assert decoder.predict(Y) @ Phi.T == pytest.approx(Y)
    bounded = error(decoder, Y, TEST)
    decoder.bounded_ = False
    assert bounded < 0.85 * error(decoder, Y, TEST)


def test_expected_error_is_calibrated_and_ranks_the_signals():
    decoder = MixtureDecoder(GAUSSIAN[:10]).fit_prior(digits_prior())
    Y = TEST @ GAUSSIAN[:10].T
    expected = decoder.expected_error(Y)
    actual = ((decoder.predict(Y) - TEST) ** 2).sum(axis=1)
    assert expected.mean() == pytest.approx(actual.mean(), rel=0.15)
    sure = expected < np.median(expected)
    assert actual[sure].mean() < 0.75 * actual[~sure].mean()


@pytest.mark.parametrize(("unit", "offset"), [(1e-30, 0), (1e30, 0), (3, 1e6), (1, np.arange(64))])
@pytest.mark.parametrize("variance", [0, 50])
def test_units_and_offset_change_nothing(unit, offset, variance):
    Phi = GAUSSIAN[:10]
    plain = MixtureDecoder(Phi, variance).fit(TRAIN[:120]).predict(TEST @ Phi.T)
    moved = MixtureDecoder(Phi, variance * unit**2).fit(unit * TRAIN[:120] + offset)
    estimates = moved.predict((unit * TEST + offset) @ Phi.T)
    assert np.mean(((estimates - offset) / unit - plain) ** 2) < 1e-5


def test_threads_change_nothing():
    def decode():
        return MixtureDecoder(GAUSSIAN[:12]).fit(DIGITS[:1200]).predict(TEST @ GAUSSIAN[:12].T)

    assert np.array_equal(decode(), on_one_thread(decode))


def test_only_the_row_space_matters_without_noise():
    Phi = GAUSSIAN[:6]
    plain = MixtureDecoder(Phi).fit_prior(digits_prior()).predict(TEST @ Phi.T)
    repeated = np.vstack([Phi, Phi[0] - 2 * Phi[1], np.zeros(64), Phi])
    for other in (repeated, Phi * np.logspace(-4, 4, 6)[:, None], aslinearoperator(Phi)):
        decoder = MixtureDecoder(other).fit_prior(digits_prior())
        assert np.mean((decoder.predict((other @ TEST.T).T) - plain) ** 2) < 1e-5


def test_rows_of_zeros_give_the_mean():
    decoder = MixtureDecoder(np.zeros((2, 64))).fit_prior(digits_prior())
    assert decoder.predict([[0, 0]])[0] == pytest.approx(TRAIN.mean(axis=0), abs=0.05)


@pytest.mark.parametrize("distinct", [1, 2, 3, 5, 9])
@pytest.mark.parametrize("copies", [1, 20])
def test_very_few_signals(distinct, copies):
    X = np.tile(TRAIN[:distinct], (copies, 1))
    Phi = GAUSSIAN[:12]
    decoder = MixtureDecoder(Phi).fit(X)
    assert decoder.predict(TEST @ Phi.T) @ Phi.T == pytest.approx(TEST @ Phi.T, abs=1e-5)
    assert error(decoder, TEST @ Phi.T, TEST) < error(LMMSE(Phi).fit(X), TEST @ Phi.T, TEST)
    assert np.isfinite(decoder.expected_error(TEST[:3] @ Phi.T)).all()


def test_far_apart_clusters_keep_their_detail():
    def spread_out(X):
        return X + 1e5 * (np.arange(len(X)) % 2)[:, None] * GAUSSIAN[-1]

    Phi = GAUSSIAN[:16]
    train, test = spread_out(TRAIN), spread_out(TEST)
    ours = error(MixtureDecoder(Phi).fit(train), test @ Phi.T, test)
    assert ours < error(LMMSE(Phi).fit(train), test @ Phi.T, test)


def test_mistakes_get_one_clear_message():
    with pytest.raises(cssim.InputError, match="has not been fitted"):
        MixtureDecoder(GAUSSIAN).predict(TEST)
    with pytest.raises(cssim.InputError, match="length 64, but Phi has 10 columns"):
        MixtureDecoder(GAUSSIAN[:, :10]).fit(TRAIN)
    with pytest.raises(cssim.InputError, match="max_components must be"):
        MixtureDecoder(GAUSSIAN, max_components=0).fit(TRAIN)
    with pytest.raises(cssim.InputError, match="rows of length 64, but 5"):
        MixtureDecoder(GAUSSIAN[:5]).fit_prior(digits_prior()).predict(TEST)


def test_signals_unlike_any_in_training_are_left_to_the_single_gaussian():
    rng = np.random.default_rng(7)
    pulses = np.exp(-((np.linspace(0, 1, 64) - rng.random((1040, 1))) ** 2) / 0.01)
    pulses += 0.01 * rng.standard_normal(pulses.shape)
    train = pulses[:1000]
    strange = pulses[1000:1020] - 2 * pulses[1020:]
    Y = strange @ GAUSSIAN[:8].T
    linear = error(LMMSE(GAUSSIAN[:8]).fit(train), Y, strange)
    assert error(MixtureDecoder(GAUSSIAN[:8]).fit(train), Y, strange) < 1.1 * linear
