"""How well a design preserves secants that it has never seen."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cssim.core.errors import InputError
from cssim.core.linalg import as_real, measure, pieces, squared_norms, unit_rows
from cssim.core.parallel import thread_map
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.signals.base import SignalModel
from cssim.study.pictures import Histogram, Picture
from cssim.study.sensor import Sensor
from cssim.study.tasks._kernels import subtract
from cssim.study.tasks.base import Metric, Task, Trials

_IN_CACHE = 2**16  # entries of the secants that are formed at once


@register("task", "distortion")
class SecantDistortion(Task):
    """The distortion ``| ||Phi v||^2 - 1 |`` of unit secants v between test signals.

    The design is measured as it was fitted, without the scaling that acquisition applies.
    """

    uses_pairs, uses_noise, uses_train = True, False, False

    def metrics(self, model: SignalModel) -> Sequence[Metric]:
        """Return the mean distortion and its 99th percentile."""
        return [
            Metric("distortion", "mean", "Mean distortion of held-out secants", log=True),
            Metric(
                "distortion_q99", "quantile", "99th percentile of distortion", log=True, level=0.99
            ),
        ]

    def score(self, sensor: Sensor, prepared: Any, trials: Trials) -> dict[str, Array]:
        """Return each secant's distortion; NaN where its ends are identical."""
        distortion = abs(_squared_lengths(sensor.matrix, trials) - 1)
        return {"distortion": distortion, "distortion_q99": distortion}

    def pictures(self, sensor: Sensor, prepared: Any, trials: Trials) -> Sequence[Picture]:
        """Return the histogram of the secants' squared lengths after projection."""
        lengths = np.minimum(_squared_lengths(sensor.matrix, trials), 2)
        counts, edges = np.histogram(lengths[~np.isnan(lengths)], 50, (0, 2))
        axis = "Squared length of a unit secant after projection (2 or more at 2)"
        return [Histogram("Projected secants", axis, counts, edges)]


def _squared_lengths(Phi: Array, trials: Trials) -> Array:
    assert trials.partners is not None
    kind = np.result_type(trials.signals.X, trials.partners.X, float)
    starts, ends = (np.ascontiguousarray(end.X, kind) for end in (trials.signals, trials.partners))
    if starts.shape != ends.shape:
        raise InputError(f"the ends of the secants have shapes {starts.shape} and {ends.shape}")
    n, N = starts.shape
    before, after, height = np.empty(n), np.empty(n), _IN_CACHE // N + 16

    def project(part: slice) -> None:
        space = np.empty((min(height, part.stop - part.start), N), kind)
        for first in range(part.start, part.stop, height):
            rows = slice(first, min(first + height, part.stop))
            secants, squares = space[: rows.stop - first], before[rows]
            subtract(as_real(starts[rows]), as_real(ends[rows]), as_real(secants), squares)
            if not 1e-200 < squares.min() <= squares.max() < 1e200:  # they overflow or vanish
                odd = ~((squares > 1e-200) & (squares < 1e200))
                secants[odd] = unit_rows(secants[odd])
                squares[odd] = np.where(secants[odd].any(axis=1), 1, np.nan)
            after[rows] = squared_norms(measure(secants, Phi))

    thread_map(project, pieces(n, starts.size * (len(Phi) + 16)))
    return after / before
