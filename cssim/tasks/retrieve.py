"""The task of finding a signal's neighbours from measurements."""

from dataclasses import dataclass

from cssim.core.bounds import Count, checked
from cssim.core.errors import InputError
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.inference.retrieval import Retriever
from cssim.signals.base import SignalModel
from cssim.tasks.base import Metric, Task, Trials
from cssim.tasks.sensor import Sensor


@register("task", "retrieve")
@checked
@dataclass(frozen=True)
class Retrieve(Task):
    """Retrieve each test signal's nearest training signals from its measurements.

    The metric ``recall`` is the share of its k true neighbours among the k retrieved. Noise
    falls on the query; the collection is measured without it.

    Parameters
    ----------
    k : int
        The number of neighbours.
    """

    k: Count = 10

    uses_labels = False

    def needs_matrix(self, model: SignalModel) -> bool:
        """Take an operator too."""
        return False

    def metrics(self, model: SignalModel) -> list[Metric]:
        """Return the recall."""
        return [Metric("recall", "rate", f"Recall at {self.k}", higher_is_better=True)]

    def prepare(self, sensor: Sensor) -> Retriever:
        """Index the collection's measurements."""
        if self.k > len(sensor.train):
            raise InputError(f"k = {self.k} is more than the {len(sensor.train)} training signals")
        return Retriever(sensor.mixed_Phi).fit(sensor.train.X)

    def score(self, sensor: Sensor, prepared: Retriever, trials: Trials) -> dict[str, Array]:
        """Measure, retrieve and compare."""
        X = trials.signals.X
        Y = sensor.mix(sensor.measure(X, trials.rng))
        return {"recall": prepared.recall(Y, X, self.k)}
