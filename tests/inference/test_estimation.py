import numpy as np
import pytest

import cssim
from cssim import InputError
from cssim.acquisition.acquisition import Acquisition
from cssim.inference.estimation import ParameterEstimator, cramer_rao
from cssim.signals.manifolds.function import FunctionManifold
from cssim.signals.manifolds.pulses import Chirp
from cssim.signals.manifolds.shapes import Disk


def test_the_bound_for_a_tone_is_rife_and_boorstyns():
    N, variance = 16, 0.3
    model = FunctionManifold(
        lambda rate, phase: 2 * np.exp(1j * (rate * np.arange(N) + phase)),
        {"rate": (0, 1), "phase": (0, 6)},
    )
    bound = cramer_rao(np.eye(N), model, [[0.4, 1]], variance)
    assert bound[0, 0] == pytest.approx(6 * variance / (4 * N * (N**2 - 1)))


@pytest.mark.parametrize("model", [Disk(), Chirp(analytic=True)], ids=["disk", "chirp"])
@pytest.mark.parametrize("noise", [{"snr_db": 45}, {"snr_db": 55, "signal_snr_db": 45}])
def test_the_error_meets_the_bound_at_high_snr(model, noise):
    rng = np.random.default_rng(0)
    truth = model.draw(3000, rng)
    sensor = Acquisition(rng.normal(size=(12, model.n_features)), truth.X, **noise)
    found = (
        ParameterEstimator(sensor.Phi, *sensor.variances)
        .fit(model)
        .predict(sensor.measure(truth.X))
    )
    bound = cramer_rao(sensor.Phi, model, truth.parameters, *sensor.variances)
    assert np.mean((found - truth.parameters) ** 2 / bound) == pytest.approx(1, abs=0.08)


def test_only_undetermined_parameters_have_no_bound():
    model = FunctionManifold(lambda a, b, c: [a + b, 2 * c], dict.fromkeys("abc", (0, 1)))
    bound = cramer_rao(np.eye(2), model, [[0.5, 0.5, 0.5]], 1)
    np.testing.assert_allclose(bound, [[np.inf, np.inf, 0.25]])


def test_samples_give_the_nearest_ones_parameters():
    estimator = ParameterEstimator(np.eye(3))
    assert estimator.fit(np.eye(3), [10, 20, 30]).predict([[0, 0.9, 0.2]]).tolist() == [[20]]
    with pytest.raises(InputError, match="no parameters"):
        estimator.fit(np.eye(3))


def test_the_bound_is_refused_outside_the_manifold():
    with pytest.raises(cssim.InputError, match="delay = 5 is outside its range, 32 to 96"):
        cramer_rao(np.eye(128), cssim.Pulse(), [40, 5], 0.1)
