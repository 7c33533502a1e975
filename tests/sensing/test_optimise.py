import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from cssim.acquisition.hardware.base import as_hardware
from cssim.sensing.optim.patterns.choice import Chooser
from cssim.sensing.optim.patterns.linear_estimate import Covariance, LinearEstimate
from cssim.sensing.optim.patterns.loss import Loss
from cssim.sensing.optim.patterns.optimise import optimise

SHAPE = (4, 4)
N = 16


def normal(rng, shape, dtype=float):
    values = rng.normal(size=shape)
    return values + 1j * rng.normal(size=shape) if dtype is complex else values


def signals(n, dtype=float, seed=0):
    rng = np.random.default_rng(seed)
    return normal(rng, (n, N), dtype) * 0.7 ** np.arange(N) @ normal(rng, (N, N), dtype) + 5


@pytest.mark.parametrize("n", [10, 60])
@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("has_rows", [False, True])
def test_linear_estimate_against_finite_differences(n, dtype, has_rows):
    rng = np.random.default_rng(1)
    rows, Phi, step = normal(rng, (3, 4, N), dtype)
    loss = LinearEstimate(Covariance(signals(n, dtype)), rows if has_rows else None)
    change = loss.spare_value(Phi + 1e-6 * step, {}) - loss.spare_value(Phi - 1e-6 * step, {})
    assert np.vdot(loss.gradient(Phi, {})[1], step).real == pytest.approx(change / 2e-6, rel=1e-5)


@pytest.mark.parametrize("dtype", [float, complex])
def test_linear_estimate_is_least_squares(dtype):
    X = signals(60, dtype)
    rows, Phi = normal(np.random.default_rng(1), (2, 4, N), dtype)
    centred = X - X.mean(axis=0)
    for target, loss_rows in ((centred, None), (centred @ rows.T, rows)):
        weights, errors = np.linalg.lstsq(centred @ Phi.T, target)[:2]
        loss = LinearEstimate(Covariance(X), loss_rows, noise=0)
        assert loss.spare_value(Phi, {}) == pytest.approx(errors.sum() / np.sum(abs(target) ** 2))
    assert_allclose(loss.mixing(Phi, rows), weights.T, atol=1e-6)


def test_the_floor_is_what_new_signals_have_outside_the_span():
    covariance = Covariance(np.random.default_rng(0).normal(size=(40, 200)))
    assert covariance.floor == pytest.approx(1, rel=0.1)


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("kind", ["pixels", "fourier"])
def test_choices_against_trying_them_all(kind, dtype):
    loss = LinearEstimate(Covariance(signals(60, dtype)), noise=0.05)
    menu = as_hardware(kind).menu(SHAPE, dtype is complex)
    chooser = Chooser(loss, menu)

    def error(chosen):
        return loss.spare_value(menu.rows(np.array(chosen)), {})

    greedy = []
    for _ in range(5):
        greedy.append(min(set(range(N)) - set(greedy), key=lambda k: error([*greedy, k])))
    assert chooser._greedy(5).tolist() == greedy
    gains = chooser.exchange_gains(np.array([1, 6, 11]))[1]
    assert gains[1, 9] / N == pytest.approx(error([1, 6, 11]) - error([1, 9, 11]))
    least = min(map(error, itertools.combinations(range(N), 3)))
    assert error(chooser.choose(3)) == pytest.approx(least, rel=0.01)


@pytest.mark.parametrize("dtype", [float, complex])
def test_lines_against_plain_greedy_choice(dtype):
    loss = LinearEstimate(Covariance(signals(60, dtype)), noise=0.05)
    menu = as_hardware({"kind": "fourier", "lines": True}).menu((8, 2), dtype is complex)
    chosen = []
    while len(chosen) < 10:
        before = loss.spare_value(menu.rows(np.array(chosen)), {}) if chosen else 1
        offers = [list(line[: 10 - len(chosen)]) for line in menu.lines if line[0] not in chosen]
        errors = [loss.spare_value(menu.rows(np.array(chosen + line)), {}) for line in offers]
        chosen += offers[np.argmax((before - np.array(errors)) / [len(line) for line in offers])]
    assert Chooser(loss, menu).choose(10).tolist() == chosen


class Autoencoder(Loss):
    """The error of a linear decoder that is trained with the matrix, on mini-batches."""

    extra_rates = {"decoder": 0.05}  # noqa: RUF012
    exchanges = 200
    steps = 400

    def __init__(self, train, spare):
        self.train = (train - train.mean(axis=0)) / train.std()
        self.spare = (spare - train.mean(axis=0)) / train.std()

    def gradient(self, Phi, extras, rng):
        X = self.train[rng.integers(len(self.train), size=128)]
        Y = X @ Phi.T
        errors = Y @ extras["decoder"] - X
        return np.mean(errors**2), extras["decoder"] @ errors.T @ X, {"decoder": Y.T @ errors}

    def value(self, Phi, extras, rng):
        return self.gradient(Phi, self.refit(Phi, extras), rng)[0]

    def refit(self, Phi, extras):
        return {"decoder": np.linalg.lstsq(self.train @ Phi.T, self.train)[0]}

    def spare_value(self, Phi, extras):
        return np.mean((self.spare @ Phi.T @ extras["decoder"] - self.spare) ** 2)


@pytest.mark.parametrize("kind", [None, "signs", "binary", "grey", "sparse", "pixels", "dct"])
def test_any_loss_is_lowered_on_any_hardware(kind):
    X = signals(600)
    loss = Autoencoder(X[:400], X[400:])
    hardware = kind and as_hardware(kind)
    rng = np.random.default_rng(0)
    guide = LinearEstimate(Covariance(X[:400]))
    result = optimise(loss, [rng.normal(size=(4, N))], hardware, SHAPE, rng, guide=guide)
    axes = np.linalg.svd(loss.train)[2][:4]
    least = loss.spare_value(axes, loss.refit(axes, {}))
    assert result.score < {None: 1.05, "grey": 1.2}.get(kind, 1.7) * least
    assert result.score == loss.spare_value(result.Phi, result.extras)
    if hardware:
        assert hardware.allows(result.patterns, SHAPE)
    else:
        assert np.sum(result.Phi**2) == pytest.approx(4)


@pytest.mark.parametrize("kind", [None, "signs", "pixels"])
def test_misleading_training_signals_leave_it_no_worse_than_its_start(kind):
    spare = signals(200, seed=1)
    loss = Autoencoder(signals(400), spare)
    loss.spare_value = lambda Phi, extras: LinearEstimate(Covariance(spare)).spare_value(Phi, {})
    hardware = kind and as_hardware(kind)
    rng = np.random.default_rng(0)
    start = optimise(
        LinearEstimate(Covariance(spare)), [rng.normal(size=(4, N))], hardware, SHAPE, rng
    )
    guide = LinearEstimate(Covariance(loss.train))
    starts = [rng.normal(size=(4, N)), start.patterns]
    assert optimise(loss, starts, hardware, SHAPE, rng, guide=guide).score <= start.score + 1e-12
