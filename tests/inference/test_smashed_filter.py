import numpy as np
import pytest
from scipy.stats import norm

from cssim import InputError, SmashedFilter
from cssim.acquisition.acquisition import Acquisition
from cssim.signals.manifolds.pulses import Chirp

TRIALS = 40_000
NOISES = [{"snr_db": 0}, {"signal_snr_db": 0}, {"snr_db": 3, "signal_snr_db": 3}]


def set_up(count, noise, analytic=False):
    templates = Chirp(24, 3, analytic=analytic).sample(count)
    sensor = Acquisition(np.random.default_rng(1).normal(size=(5, 24)), templates, **noise)
    return templates, sensor, SmashedFilter(sensor.Phi, *sensor.variances).fit(templates)


def near(rate):
    return pytest.approx(rate, abs=4 * np.sqrt(rate * (1 - rate) / TRIALS))


@pytest.mark.parametrize("analytic", [False, True])
@pytest.mark.parametrize("noise", NOISES)
def test_two_templates_err_as_the_closed_form_says(noise, analytic):
    templates, sensor, smashed = set_up(2, noise, analytic)
    white, coloured = sensor.variances
    gap = sensor.Phi @ (templates[0] - templates[1])
    covariance = white * np.eye(5) + coloured * sensor.Phi @ sensor.Phi.T
    distance = np.sqrt((1 + analytic) * np.vdot(gap, np.linalg.solve(covariance, gap)).real)
    assert smashed.error_probability() == pytest.approx(norm.sf(distance / 2))
    truth = np.arange(TRIALS) % 2
    errors = smashed.predict(sensor.measure(templates[truth])) != truth
    assert errors.mean() == near(norm.sf(distance / 2))


@pytest.mark.parametrize("noise", NOISES)
def test_one_template_meets_its_rates(noise):
    templates, sensor, smashed = set_up(1, noise, analytic=True)
    absent, present = (sensor.measure(np.tile(k * templates, (TRIALS, 1)), k) for k in (0, 1))
    assert smashed.detect(absent, 0.05).mean() == near(0.05)
    assert smashed.detect(present, 0.05).mean() == near(smashed.detection_probability(0.05))
    curve = smashed.roc(absent, present)
    assert np.interp(0.2, *curve) == pytest.approx(smashed.detection_probability(0.2), abs=0.01)


def test_many_templates_keep_the_false_alarm_rate():
    _, sensor, smashed = set_up(50, NOISES[2])
    absent = sensor.measure(np.zeros((TRIALS, 24)), 7)
    assert smashed.detect(absent, 0.02).mean() == pytest.approx(0.02, rel=0.2)
    assert smashed.threshold(1e-9) > smashed.threshold(1e-5) > smashed.threshold(0.02)


def test_formulas_refuse_what_they_do_not_cover():
    with pytest.raises(InputError, match="need noise"):
        SmashedFilter(np.eye(3)).fit(np.ones(3)).threshold(0.1)
    with pytest.raises(InputError, match="for 2 template"):
        SmashedFilter(np.eye(3), 1).fit(np.eye(3)).error_probability()
