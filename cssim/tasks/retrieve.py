"""The task of finding a signal's neighbours from measurements."""

import weakref
from dataclasses import dataclass

import numpy as np

from cssim.acquisition.acquisition import Acquisition
from cssim.core.bounds import Count, checked
from cssim.core.errors import InputError
from cssim.core.linalg import as_real
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.inference.retrieval import Retriever, share_of_neighbours
from cssim.reconstruction.base import Kept
from cssim.search.nearest import Index, RememberingIndex
from cssim.signals.base import Samples, SignalModel
from cssim.tasks.base import Decode, Metric, Task, Trials
from cssim.tasks.sensor import Sensor, mixed

#: The index of each collection that is in use, by the collection's ``id``.
_indexes: dict[int, Index] = {}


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
    answers = "neighbours"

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
        found = prepared.predict(Y, self.k)
        return {"recall": share_of_neighbours(found, X, _index_of(sensor.train))}

    def keep(self, sensor: Sensor) -> Kept:
        """Keep the collection's measurements, and each item's place in the user's data."""
        rows = np.arange(len(sensor.train)) if sensor.train_rows is None else sensor.train_rows
        return {"measured": self.prepare(sensor).indexes_[0].samples, "rows": rows}

    def restore(self, acquisition: Acquisition, model: SignalModel, kept: Kept) -> Decode:
        """Return the function from readings to the (n, k) places of the nearest items."""
        index = Index(kept["measured"])
        return lambda Y: kept["rows"][index.query(as_real(mixed(Y, acquisition)), self.k)[0]]


def _index_of(collection: Samples) -> Index:
    """Return the index that finds the true neighbours once for all the matrices of a study."""
    key = id(collection)
    if key not in _indexes:
        _indexes[key] = RememberingIndex(collection.X)
        weakref.finalize(collection, _indexes.pop, key, None)
    return _indexes[key]
