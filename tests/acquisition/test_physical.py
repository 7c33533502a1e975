import numpy as np
import pytest

import cssim
from cssim.acquisition.hardware.base import Hardware

RNG = np.random.default_rng(0)
SCENE = RNG.random((1, 40))
MANY = np.repeat(SCENE, 40_000, axis=0)


class Mirrors(Hardware):
    def __init__(self, low):
        self.low = low

    @property
    def frames_per_row(self):
        return 2 if self.low else 1

    def project(self, matrix, shape):
        return np.where(matrix > 0, 1.0, self.low)


@pytest.mark.parametrize("read_noise", [0, 5])
@pytest.mark.parametrize("low", [0, -1])
def test_counts_have_the_poisson_mean_and_variance(low, read_noise):
    rows = RNG.normal(size=(3, 40))
    noise = {"photons": 300, "read_noise": read_noise}
    sensor = cssim.Acquisition(rows, 2 * SCENE, hardware=Mirrors(low), **noise)
    patterns = np.where(rows > 0, 1.0, low)
    assert sensor.Phi == pytest.approx(patterns / 40**0.5)
    to_counts = 300 / (2 * SCENE.sum()) * 40**0.5
    counts = sensor.measure(MANY) * to_counts
    light = 150 * SCENE[0] / SCENE.sum()  # This scene is half as bright as the training signal.
    read = (2 if low else 1) * read_noise**2
    assert counts.mean(axis=0) == pytest.approx(patterns @ light, abs=0.3)
    assert counts.var(axis=0) == pytest.approx(abs(patterns) @ light + read, rel=0.03)
    assert sensor.noise_variance * to_counts**2 == pytest.approx(2 * abs(patterns) @ light + read)
    assert read_noise or np.allclose(counts, counts.round())


def test_free_rows_are_shown_with_their_largest_entry_fully_on():
    faint, full = (cssim.Acquisition([[a] * 39 + [1]], SCENE, photons=100) for a in (0.1, 1))
    assert full.noise_variance / (SCENE @ full.Phi.T)[0] ** 2 == pytest.approx(1 / 100)
    assert faint.noise_variance / (SCENE @ faint.Phi.T)[0] ** 2 > 1 / 20


def test_gain_errors_belong_to_the_sensor_and_decoders_are_not_told_them():
    X = np.ones((2, 4000))
    first, second = (
        cssim.Acquisition(np.eye(4000)[:1000], X, gain_error=0.02, serial_number=k) for k in (0, 1)
    )
    Y = first.measure(X, 5)
    assert np.array_equal(Y[0], Y[1]) and np.array_equal(Y, first.measure(X, 6))
    assert Y.std() == pytest.approx(0.02, rel=0.1) and not np.allclose(Y, second.measure(X))
    assert first.covariance == second.covariance and np.array_equal(first.Phi, second.Phi)


def test_mixing_leads_from_the_patterns_to_the_design():
    patterns = np.sign(RNG.normal(size=(3, 40)))
    sensor = cssim.Acquisition(patterns * [[1], [2], [3]], SCENE, hardware=Mirrors(-1))
    assert sensor.measure(SCENE) @ sensor.mixing.T == pytest.approx(SCENE @ patterns.T * [1, 2, 3])


def test_what_cannot_be_light_is_refused():
    with pytest.raises(cssim.InputError, match="never negative"):
        cssim.Acquisition(np.eye(40), SCENE, photons=10).measure(-SCENE)
    with pytest.raises(cssim.InputError, match="needs photons"):
        cssim.Acquisition(np.eye(40), SCENE, read_noise=1)
    study = {"signal": "chirp", "sensing": "gaussian", "measurements": 4, "task": "estimate"}
    with pytest.raises(cssim.InputError, match="noise: photons needs"):
        cssim.run(study | {"noise": {"photons": 10}})
