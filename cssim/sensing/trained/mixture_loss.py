"""The error of the mixture decoder, or of its classifier, as a loss on the sensing matrix."""

from typing import NamedTuple

import numpy as np

from cssim.core.linalg import as_real, real_form
from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array, make_rng
from cssim.priors.frame import Frame
from cssim.priors.learning import TEMPERATURE, learn_one_size
from cssim.priors.mixture import Mixture
from cssim.sensing.optim.patterns.loss import Extras, Loss
from cssim.sensing.trained.batch import Batch, Model, Readings
from cssim.sensing.trained.sensor import TrainingSensor, reading_variances

#: Each half's mixture has at most this many components, and at least this many signals for each.
_COMPONENTS = 160
_SMALLEST_GROUP = 12
#: The signals that each half gives to a step.
_BATCH = 256
#: Means and factors keep this many principal coordinates, or three for each row if that is more.
_LEADING = 128
#: With more readings, a step's work on each component's M x M covariance takes over, so fewer
#: steps are taken: as many as cost the same.
_FULL_STEPS_UP_TO = 48


class Half(NamedTuple):
    """A mixture that was learned from one half of the signals, and the rows of the other half."""

    frame: Frame
    mixture: Mixture
    unseen: Array


def learn_halves(
    X: Array, classes: Array, first: Array, second: Array, rng: np.random.Generator
) -> list[Half]:
    """Learn a mixture from each of two sets of rows, to be used on the other set.

    A mixture recovers its own training signals too well, and would teach the rows little on them.
    """
    halves = []
    for own, other in ((first, second), (second, first)):
        group_size = max(_SMALLEST_GROUP, len(own) / _COMPONENTS)
        learned = learn_one_size(as_real(X), classes, own, rng.permutation(other), group_size, rng)
        halves.append(Half(*learned, other))
    return halves


class MixtureLoss(Loss):
    """The posterior's squared error as a share of the signals' variance, or its log loss.

    Parameters
    ----------
    X : ndarray of shape (n, N)
        Real or complex signals.
    classes : ndarray of shape (n,), or None
        With class indices the loss is that of classification.
    halves : list of Half
    spare : ndarray
        The rows that neither half holds.
    sensor : TrainingSensor
    M : int
        The rows of the matrix.
    dtype : type
        The precision of the work.
    """

    steps = 400
    rate = 0.4
    free_rate = 0.3
    exchanges = 300

    def __init__(
        self,
        X: Array,
        classes: Array | None,
        halves: list[Half],
        spare: Array,
        sensor: TrainingSensor,
        M: int,
        dtype: type = np.float32,
    ) -> None:
        self._X = as_real(X)
        self._is_complex = np.iscomplexobj(X)
        self._classes = classes
        self._halves = halves
        self._spare = spare
        self._sensor = sensor
        self._dtype = dtype
        readings = 2 * M if self._is_complex else M
        leading = max(_LEADING, 3 * readings)
        self._models = [Model(half.frame, half.mixture, leading, dtype) for half in halves]
        self._temperature = TEMPERATURE
        share = min(1, (_FULL_STEPS_UP_TO / readings) ** 2)
        self.steps = int(self.steps * share)
        self.exchanges = int(self.exchanges * share)

    def refresh(self, Phi: Array, extras: Extras) -> Extras:
        """Return the sensor's noise for matrices near this one."""
        return self._sensor.noise_near(Phi)

    refit = refresh

    def gradient(
        self, Phi: Array, extras: Extras, rng: np.random.Generator
    ) -> tuple[float, Array, Extras]:
        """Return the loss on a batch from each half, and its gradient."""

        def of_half(job: tuple[Model, Array, np.random.Generator]) -> tuple[float, Array, Array]:
            batch, value = self._decode(Phi, extras, *job)
            in_matrix, in_variances = batch.gradient()
            return value, in_matrix, in_variances / job[0].frame.scale ** 2

        values, in_matrix, in_variances = zip(*thread_map(of_half, self._draw(rng)), strict=True)
        gradient = np.mean(in_matrix, axis=0, dtype=float)
        if self._is_complex:  # This undoes `real_form`. Photon noise is for real signals only.
            pairs = gradient.view(complex)
            gradient = (pairs[::2] - 1j * pairs[1::2]).conj()
        elif extras["slope"].any():
            direction = np.where(Phi < 0, -1, 1)
            gradient += direction * np.outer(np.mean(in_variances, axis=0), extras["slope"])
        return float(np.mean(values)), gradient, {}

    def value(self, Phi: Array, extras: Extras, rng: np.random.Generator) -> float:
        """Return the loss on a batch from each half."""
        values = thread_map(lambda job: self._decode(Phi, extras, *job)[1], self._draw(rng))
        return float(np.mean(values))

    def spare_value(self, Phi: Array, extras: Extras) -> float:
        """Return the loss on the spare signals, as the mean over both mixtures."""
        parts = [self._spare[part] for part in blocks(len(self._spare), 4 * _BATCH)]
        jobs = [(model, rows) for model in self._models for rows in parts]
        generators = make_rng(0, "probe").spawn(len(jobs))
        values = thread_map(
            lambda j: self._decode(Phi, extras, *jobs[j], generators[j])[1], range(len(jobs))
        )
        return float(np.average(values, weights=[len(rows) for _, rows in jobs]))

    def _draw(self, rng: np.random.Generator) -> list[tuple[Model, Array, np.random.Generator]]:
        """Return for each half its model, a batch of rows, and a generator for their noise."""
        return [
            (model, rng.choice(half.unseen, _BATCH), np.random.default_rng(rng.integers(2**63)))
            for model, half in zip(self._models, self._halves, strict=True)
        ]

    def _decode(
        self, Phi: Array, extras: Extras, model: Model, rows: Array, rng: np.random.Generator
    ) -> tuple[Batch, float]:
        frame = model.frame
        # A complex number shares its variance between its real and imaginary parts.
        parts = 2 if self._is_complex else 1
        unit = parts * frame.scale**2
        variances = np.repeat(reading_variances(Phi, extras), parts) / unit
        on_signal = float(extras["signal"] / unit)
        readings = Readings(real_form(Phi, self._is_complex), variances, on_signal)
        X = self._X[rows]
        X -= frame.mean
        X /= frame.scale
        batch = Batch(model, readings, X.astype(self._dtype), self._temperature, rng)
        if self._classes is None:
            return batch, batch.squared_error()
        return batch, batch.class_loss(self._classes[rows])
