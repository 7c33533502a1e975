"""The task of telling classes apart from measurements."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from cssim.acquisition.acquisition import Acquisition
from cssim.acquisition.settings import Noise
from cssim.core.bounds import checked
from cssim.core.errors import InputError
from cssim.core.registry import register
from cssim.core.validation import Array, as_labels, make_rng
from cssim.inference.gmlc import GMLC
from cssim.inference.mixture import MixtureClassifier
from cssim.inference.whitener import Whitener
from cssim.priors.learning import learn_prior
from cssim.reconstruction.base import Kept, Prior
from cssim.search.nearest import Index
from cssim.sensing.base import Designer
from cssim.signals.base import Samples, SignalModel
from cssim.tasks.base import Decode, Metric, Task, Trials
from cssim.tasks.sensor import Sensor, mixed

Classifier = GMLC | MixtureClassifier


@register("task", "classify")
@checked
@dataclass(frozen=True)
class Classify(Task):
    """Classify each signal from its measurements; the metric is ``error_rate``.

    Parameters
    ----------
    refine : bool
        Search each class's continuous manifold, instead of the training signals alone.
    classifier : {"gmlc", "mixture"}
        The class of the most likely training signal, or the most probable class under a mixture
        of Gaussians that is learned once for the training set.
    """

    refine: bool = False
    classifier: Literal["gmlc", "mixture"] = "gmlc"

    decoder_key = "classifier"
    needs_labels = True
    answers = "labels"

    def check(self, model: SignalModel, designer: Designer, noise: Noise) -> None:
        """Refuse signals without labels."""
        some = model.population or model.draw(1, make_rng(0, "probe"))
        if some.labels is None:
            raise InputError("classify needs labels: give the signal's labels, or use a union")
        as_labels(some.labels, len(some), "labels")
        if self.refine and (self.classifier != "gmlc" or not model.manifolds):
            raise InputError("classify with refine needs gmlc, and a union of continuous manifolds")

    def needs_matrix(self, model: SignalModel) -> bool:
        """Take an operator too."""
        return False

    def metrics(self, model: SignalModel) -> list[Metric]:
        """Return the error rate."""
        return [Metric("error_rate", "rate", "Probability of error")]

    def learns(self, model: SignalModel) -> bool:
        """Return whether there is a mixture to learn."""
        return self.classifier == "mixture"

    def learn(self, model: SignalModel, train: Samples) -> Prior:
        """Return the mixture of each class."""
        return learn_prior(train.X, train.labels, train.starts).to_arrays()

    def prepare(self, sensor: Sensor) -> Classifier:
        """Carry the classes over to their measurements."""
        covariance = sensor.acquisition.covariance
        if self.classifier == "mixture":
            return MixtureClassifier(sensor.Phi, covariance).fit_prior(self.learned(sensor))
        if self.refine:
            return GMLC(sensor.Phi, covariance).fit(sensor.model)
        # Whitening would undo the mixing, and with it the distances that the design keeps.
        classifier = GMLC(sensor.mixed_Phi) if sensor.hardware else GMLC(sensor.Phi, covariance)
        return classifier.fit(sensor.train.X, sensor.train.labels)

    def score(self, sensor: Sensor, prepared: Classifier, trials: Trials) -> dict[str, Array]:
        """Measure and classify."""
        if trials.signals.labels is None:
            raise InputError("classify needs labels for the test signals too")
        Y = sensor.measure(trials.signals.X, trials.rng)
        if self.classifier == "gmlc" and not self.refine:
            Y = sensor.mix(Y)
        return {"error_rate": prepared.predict(Y) != trials.signals.labels}

    def keep(self, sensor: Sensor) -> Kept:
        """Keep the mixtures, or the training signals' measurements and labels."""
        if self.refine:
            return {}
        classifier = self.prepare(sensor)
        if isinstance(classifier, MixtureClassifier):
            return classifier.keep()
        return {"measured": classifier.indexes_[0].samples, "labels": sensor.train.labels}

    def restore(self, acquisition: Acquisition, model: SignalModel, kept: Kept) -> Decode:
        """Return the function from readings to labels."""
        Phi = acquisition.Phi
        if self.classifier == "mixture":
            return MixtureClassifier(Phi, acquisition.covariance).restore(kept).predict
        if self.refine:
            return GMLC(Phi, acquisition.covariance).fit(model).predict
        index = Index(kept["measured"])
        noise = acquisition.covariance if acquisition.mixing is None else 0.0
        whitener = Whitener(Phi, noise, 0.0, np.iscomplexobj(acquisition.X))

        def decode(Y: Array) -> Array:
            nearest, _ = index.query(whitener.measurements(mixed(Y, acquisition)))
            return kept["labels"][nearest[:, 0]]

        return decode
