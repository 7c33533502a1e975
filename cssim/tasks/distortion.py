"""How well a design preserves secants that it has never seen."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cssim.core.errors import InputError
from cssim.core.linalg import UNPACKED, pieces, real_form
from cssim.core.parallel import thread_map
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.signals.base import SignalModel
from cssim.tasks._kernels import project_secants
from cssim.tasks.base import Metric, Task, Trials
from cssim.tasks.pictures import Histogram, Picture
from cssim.tasks.sensor import Sensor


@register("task", "distortion")
class SecantDistortion(Task):
    """The distortion ``| ||Phi v||^2 - 1 |`` of unit secants v between test signals.

    The design is measured as it was fitted, without the scaling that acquisition applies.
    """

    uses_pairs, uses_noise, uses_train = True, False, False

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
    is_complex = "c" in (trials.signals.X.dtype.kind, trials.partners.X.dtype.kind)
    starts, ends = (
        np.ascontiguousarray(end.X, complex if is_complex else float).view(float)
        for end in (trials.signals, trials.partners)
    )
    columns = real_form(Phi, is_complex).T
    (N, M), out = columns.shape, np.empty(len(starts))
    if not starts.shape == ends.shape == (len(out), N):
        raise InputError(f"the two ends of a secant must both have length {Phi.shape[1]}")
    # Few secants stay in the cache, and BLAS packs nothing for them; a large matrix needs more.
    height = max(12, 4096 // N) if 12 * columns.size <= UNPACKED else 128
    columns = np.ascontiguousarray(columns) if N < 128 else columns

    def project(part: slice) -> None:
        project_secants(starts[part], ends[part], columns, min(height, len(out)), out[part])

    thread_map(project, pieces(len(out), starts.size * (M + 16)))
    return out
