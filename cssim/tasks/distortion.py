"""How well a design preserves secants that it has never seen."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cssim.acquisition.operators import Operator, project
from cssim.core.errors import InputError
from cssim.core.linalg import squared_norms, unit_rows
from cssim.core.parallel import blocks
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.signals.base import SignalModel
from cssim.tasks.base import Metric, Task, Trials
from cssim.tasks.pictures import Histogram, Picture
from cssim.tasks.sensor import Sensor

#: Secants are formed this many numbers at a time, so that they stay in the cache.
_BLOCK_NUMBERS = 2**16


@register("task", "distortion")
class SecantDistortion(Task):
    """The distortion ``| ||Phi v||^2 - 1 |`` of unit secants v between test signals.

    The design is measured as it was fitted, without the scaling that acquisition applies.
    """

    uses_pairs = True
    uses_noise = False
    uses_train = False
    uses_labels = False

    def needs_matrix(self, model: SignalModel) -> bool:
        """Take an operator too."""
        return False

    def metrics(self, model: SignalModel) -> Sequence[Metric]:
        """Return the mean distortion and its 99th percentile."""
        return [
            # A secant that the design misses altogether has distortion 1.
            Metric(
                "distortion", "mean", "Mean distortion of held-out secants", log=True, failure=1
            ),
            Metric(
                "distortion_q99", "quantile", "99th percentile of distortion", log=True, level=0.99
            ),
        ]

    def score(self, sensor: Sensor, prepared: Any, trials: Trials) -> dict[str, Array]:
        """Return each secant's distortion; NaN where its ends are identical."""
        distortion = abs(_squared_lengths(_as_built(sensor), trials) - 1)
        return {"distortion": distortion, "distortion_q99": distortion}

    def pictures(self, sensor: Sensor, prepared: Any, trials: Trials) -> Sequence[Picture]:
        """Return the histogram of the secants' squared lengths after projection."""
        lengths = np.minimum(_squared_lengths(_as_built(sensor), trials), 2)
        counts, edges = np.histogram(lengths[~np.isnan(lengths)], 50, (0, 2))
        axis = "Squared length of a unit secant after projection (2 or more at 2)"
        return [Histogram("Projected secants", axis, counts, edges)]


def _as_built(sensor: Sensor) -> Operator:
    """Return the design at its own scale, or what its patterns and their mixing make of it."""
    return sensor.mixed_Phi if sensor.hardware else sensor.matrix


@np.errstate(over="ignore", under="ignore", invalid="ignore")
def _squared_lengths(Phi: Operator, trials: Trials) -> Array:
    """Return ``||Phi v||^2 / ||v||^2`` for the secant v of each trial."""
    assert trials.partners is not None
    starts = trials.signals.X
    ends = trials.partners.X
    if starts.shape != ends.shape:
        raise InputError(f"the two ends of a secant must both have length {Phi.shape[1]}")
    lengths = np.empty(len(starts))
    for part in blocks(len(starts), max(32, _BLOCK_NUMBERS // starts.shape[1])):
        secants = starts[part] - ends[part]
        before = squared_norms(secants)
        if not np.all((before > 1e-200) & (before < 1e200)):  # Squares may overflow or vanish.
            secants = unit_rows(secants)
            before = squared_norms(secants)
        lengths[part] = squared_norms(project(secants, Phi)) / before
    return lengths
