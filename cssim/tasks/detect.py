"""The task of telling a signal from noise alone."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from cssim.acquisition.settings import Noise
from cssim.core.bounds import Share, checked
from cssim.core.errors import InputError
from cssim.core.linalg import unit_rows
from cssim.core.parallel import blocks
from cssim.core.registry import register
from cssim.core.validation import Array, make_rng
from cssim.inference.smashed_filter import SmashedFilter, roc
from cssim.inference.whitener import Whitener
from cssim.sensing.base import Designer
from cssim.signals.base import SignalModel
from cssim.tasks.base import Metric, Task, Trials
from cssim.tasks.pictures import Curve
from cssim.tasks.sensor import Sensor

#: Takes (n, M) measurements and the (n, N) signals to expect, and gives (n,) test statistics.
Statistic = Callable[[Array, Array], Array]

#: A simulated threshold rests on this many false alarms, so its rate is right to about 5%.
_SIMULATED_ALARMS = 400
#: Below this rate, the simulation would take millions of trials for every matrix.
_LEAST_SIMULATED_RATE = 1e-4


@dataclass(frozen=True)
class Detector:
    """A test statistic, and the threshold above which a signal is reported."""

    statistic: Statistic
    threshold: float


@register("task", "detect")
@checked
@dataclass(frozen=True)
class Detect(Task):
    """Detect a signal in noise with the smashed filter.

    A trial measures noise with its signal, and noise alone. The metrics are ``detection_rate``
    and the measured ``false_alarm_rate``. With a quantiser or noise that is not Gaussian, the
    threshold is set by running the sensor with no signal.

    Parameters
    ----------
    false_alarm : float
        The rate for which the threshold is set.
    known : bool
        Whether the detector knows which signal to expect, in which case ``detection_theory``
        gives the closed form for Gaussian noise. If not, it tries every training signal.
    """

    false_alarm: Share = 0.01
    known: bool = False

    uses_labels = False

    def check(self, model: SignalModel, designer: Designer, noise: Noise) -> None:
        """Refuse a study without noise, or with a threshold that cannot be set."""
        if not noise.models():
            raise InputError("detect needs noise: give noise.snr_db or noise.signal_snr_db")
        if not noise.is_gaussian and self.false_alarm < _LEAST_SIMULATED_RATE:
            raise InputError(
                f"this sensor's threshold has to be simulated, so false_alarm must be at least "
                f"{_LEAST_SIMULATED_RATE:g}"
            )

    def needs_matrix(self, model: SignalModel) -> bool:
        """Take an operator too."""
        return False

    def metrics(self, model: SignalModel) -> list[Metric]:
        """Return the two rates, and the closed form if there is one."""
        metrics = [
            Metric("detection_rate", "rate", "Probability of detection", higher_is_better=True),
            Metric("false_alarm_rate", "rate", "False-alarm rate"),
        ]
        theory = Metric("detection_theory", "mean", "Closed form", True, beside="detection_rate")
        return [*metrics, theory] if self.known else metrics

    def prepare(self, sensor: Sensor) -> Detector:
        """Choose the statistic, and set its threshold."""
        if self.known:
            statistic = _matched_filter(sensor)
            if sensor.noise.is_gaussian:
                return Detector(statistic, -ndtri(self.false_alarm))
        else:
            bank = SmashedFilter(sensor.Phi, sensor.acquisition.covariance).fit(sensor.train.X)

            def statistic(Y: Array, expected: Array) -> Array:
                return bank.statistic(Y)

            if sensor.noise.is_gaussian:
                return Detector(statistic, bank.threshold(self.false_alarm))
        return Detector(statistic, _simulated_threshold(sensor, statistic, self.false_alarm))

    def score(self, sensor: Sensor, prepared: Detector, trials: Trials) -> dict[str, Array]:
        """Compare both statistics with the threshold."""
        absent, present = _statistics(sensor, prepared, trials)
        values = {
            "detection_rate": present > prepared.threshold,
            "false_alarm_rate": absent > prepared.threshold,
        }
        if self.known:
            values["detection_theory"] = np.full(len(trials), np.nan)
            if sensor.noise.is_gaussian:
                lengths = np.linalg.norm(_whitener(sensor).signals(trials.signals.X), axis=1)
                values["detection_theory"] = ndtr(lengths - prepared.threshold)
        return values

    def pictures(self, sensor: Sensor, prepared: Detector, trials: Trials) -> list[Curve]:
        """Return the receiver operating characteristic."""
        rates = roc(*_statistics(sensor, prepared, trials))
        return [Curve("ROC", *rates, xlabel="False-alarm rate", ylabel="Probability of detection")]


def _whitener(sensor: Sensor) -> Whitener:
    return Whitener(sensor.Phi, sensor.acquisition.covariance, 0.0, sensor.is_complex)


def _matched_filter(sensor: Sensor) -> Statistic:
    """Return the correlation with a known signal, which is standard normal in Gaussian noise."""
    whitener = _whitener(sensor)
    return lambda Y, expected: np.vecdot(whitener(Y), unit_rows(whitener.signals(expected)))


def _statistics(sensor: Sensor, detector: Detector, trials: Trials) -> tuple[Array, Array]:
    """Return each trial's statistic without its signal, and with it."""
    X = trials.signals.X
    absent = sensor.measure(np.zeros(X.shape, X.dtype), trials.rng)
    present = sensor.measure(X, trials.rng)
    return detector.statistic(absent, X), detector.statistic(present, X)


def _simulated_threshold(sensor: Sensor, statistic: Statistic, false_alarm: float) -> float:
    """Return the statistic that the sensor exceeds at this rate when there is no signal."""
    rng = make_rng(0, "calibration")
    train = sensor.train.X
    values = []
    for part in blocks(math.ceil(_SIMULATED_ALARMS / false_alarm), 2**21 // train.shape[1]):
        expected = train[np.arange(part.start, part.stop) % len(train)]
        values.append(statistic(sensor.measure(np.zeros_like(expected), rng), expected))
    return float(np.quantile(np.concatenate(values), 1 - false_alarm, method="higher"))
