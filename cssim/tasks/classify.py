"""The task of telling classes apart from measurements."""

from dataclasses import dataclass

import numpy as np

from cssim.core.errors import InputError
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.inference.gmlc import GMLC
from cssim.sensing.base import Designer
from cssim.signals.base import SignalModel
from cssim.tasks.base import Metric, Task, Trials
from cssim.tasks.sensor import Noise, Sensor


@register("task", "classify")
@dataclass(frozen=True)
class Classify(Task):
    """Classify each signal by generalised maximum likelihood; the metric is ``error_rate``.

    Parameters
    ----------
    refine : bool
        Search each class's continuous manifold, instead of the training signals alone.
    """

    refine: bool = False

    def check(self, model: SignalModel, designer: Designer, noise: Noise) -> None:
        """Refuse signals without labels."""
        if model.draw(1, np.random.default_rng(0)).labels is None:
            raise InputError("classify needs labels: give the signal's labels, or use a union")
        if self.refine and not model.manifolds:
            raise InputError("classify with refine needs a union of continuous manifolds")

    def metrics(self, model: SignalModel) -> list[Metric]:
        """Return the error rate."""
        return [Metric("error_rate", "rate", "Probability of error")]

    def prepare(self, sensor: Sensor) -> GMLC:
        """Index the classes' measurements."""
        classifier = GMLC(sensor.Phi, *sensor.acquisition.variances)
        if self.refine:
            return classifier.fit(sensor.model)
        return classifier.fit(sensor.train.X, sensor.train.labels)

    def score(self, sensor: Sensor, prepared: GMLC, trials: Trials) -> dict[str, Array]:
        """Measure and classify."""
        if trials.signals.labels is None:
            raise InputError("classify needs labels for the test signals too")
        labels = prepared.predict(sensor.measure(trials.signals.X, trials.rng))
        return {"error_rate": labels != trials.signals.labels}
