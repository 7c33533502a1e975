"""The task of telling a signal from noise alone."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from cssim.acquisition.acquisition import project
from cssim.core.errors import InputError
from cssim.core.linalg import squared_norms
from cssim.core.registry import register
from cssim.core.validation import Array, check_range
from cssim.inference.smashed_filter import SmashedFilter, roc
from cssim.inference.whitener import Whitener
from cssim.sensing.base import Designer
from cssim.signals.base import SignalModel
from cssim.tasks.base import Metric, Task, Trials
from cssim.tasks.pictures import Curve
from cssim.tasks.sensor import Noise, Sensor

#: A filter and its threshold; or, for known signals, the whitener and the threshold.
Detector = tuple[SmashedFilter | Whitener, float]

_TINY = np.finfo(float).tiny


@register("task", "detect")
@dataclass(frozen=True)
class Detect(Task):
    """Detect a signal in noise with the smashed filter.

    A trial measures noise with its signal, and noise alone. The metrics are ``detection_rate``
    and the measured ``false_alarm_rate``. The threshold takes a quantiser for Gaussian noise.

    Parameters
    ----------
    false_alarm : float
        The rate for which the threshold is set.
    known : bool
        Whether the detector knows which signal to expect, in which case ``detection_theory``
        gives the closed form. If not, it tries every training signal.
    """

    false_alarm: float = 0.01
    known: bool = False

    def check(self, model: SignalModel, designer: Designer, noise: Noise) -> None:
        """Refuse a study without noise."""
        check_range(self.false_alarm, "false_alarm", 0, 1)
        if noise.snr_db is None and noise.signal_snr_db is None:
            raise InputError("detect needs noise: give noise.snr_db or noise.signal_snr_db")

    def metrics(self, model: SignalModel) -> list[Metric]:
        """Return the two rates, and the closed form if there is one."""
        theory = Metric("detection_theory", "mean", "Closed form", True, beside="detection_rate")
        return [
            Metric("detection_rate", "rate", "Probability of detection", higher_is_better=True),
            Metric("false_alarm_rate", "rate", "False-alarm rate"),
            *([theory] if self.known else []),
        ]

    def prepare(self, sensor: Sensor) -> Detector:
        """Set the threshold."""
        variances = sensor.acquisition.variances
        if self.known:
            whitener = Whitener(sensor.Phi, variances[0], variances[1], sensor.is_complex)
            return whitener, -ndtri(self.false_alarm)
        detector = SmashedFilter(sensor.Phi, *variances).fit(sensor.train.X)
        return detector, detector.threshold(self.false_alarm)

    def score(self, sensor: Sensor, prepared: Detector, trials: Trials) -> dict[str, Array]:
        """Compare both statistics with the threshold."""
        detector, threshold = prepared
        absent, present, lengths = _statistics(sensor, detector, trials)
        values = {"detection_rate": present > threshold, "false_alarm_rate": absent > threshold}
        if lengths is not None:
            values["detection_theory"] = ndtr(lengths - threshold)
        return values

    def pictures(self, sensor: Sensor, prepared: Detector, trials: Trials) -> list[Curve]:
        """Return the receiver operating characteristic."""
        rates = roc(*_statistics(sensor, prepared[0], trials)[:2])
        return [Curve("ROC", *rates, xlabel="False-alarm rate", ylabel="Probability of detection")]


def _statistics(
    sensor: Sensor, detector: SmashedFilter | Whitener, trials: Trials
) -> tuple[Array, Array, Array | None]:
    """Return each trial's statistic without and with its signal, and a known signal's length."""
    clean, is_complex = project(trials.signals.X, sensor.Phi), np.iscomplexobj(trials.signals.X)
    spoil, nothing = sensor.acquisition.spoil, np.zeros(clean.shape, clean.dtype)
    absent, present = (spoil(Y, trials.rng, is_complex) for Y in (nothing, clean))
    if isinstance(detector, SmashedFilter):
        return detector.statistic(absent), detector.statistic(present), None
    templates = detector(clean)
    lengths = np.maximum(np.sqrt(squared_norms(templates)), _TINY)
    absent, present = (np.vecdot(detector(Y), templates) / lengths for Y in (absent, present))
    return absent, present, lengths
