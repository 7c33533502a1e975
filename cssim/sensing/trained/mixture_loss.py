"""The error of the mixture decoder, or of its classifier, as a loss on the sensing matrix."""

from typing import NamedTuple

import numpy as np

from cssim.core.linalg import as_real, product, real_form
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
#: A descent draws its batches from at most this many signals of a half. If they are many, it is
#: lengthened until it has drawn each about this many times.
_MOST_TRAINING = 32_000
_LEAST_PASSES = 3
#: Means and factors keep this many principal coordinates, or three for each row if that is more.
_LEADING = 128
#: With more readings, a step costs more and gains less, so the steps shrink by this power of their
#: number. On MNIST, COIL-20, spectra and an ECG, 50 steps did as well as 150 at 32 to 64 rows.
_FULL_STEPS_UP_TO = 24
_FEWER_STEPS = 1.5
#: With fewer readings, classification gains from more steps, up to this multiple and this number.
_MORE_STEPS_TO_CLASSIFY = 1.7
_MOST_STEPS = 400
#: A shorter descent than this would only shake the rows, so none is made.
_FEWEST_STEPS = 10
#: Beyond this many readings, as many exchanges of rows are tried as cost the same.
_FULL_EXCHANGES_UP_TO = 48

#: The index of a half, some rows of its signals, and a generator for their noise.
_Job = tuple[int, Array, np.random.Generator]


class Half(NamedTuple):
    """A mixture that was learned from one half of the signals, and signals that it has not seen.

    Attributes
    ----------
    frame : Frame
    mixture : Mixture
    X : ndarray of shape (n, N)
        Signals of the other half and then the spare ones, less the frame's mean and in its units.
    classes : ndarray of shape (n,)
    n_training : int
        How many are of the other half.
    """

    frame: Frame
    mixture: Mixture
    X: Array
    classes: Array
    n_training: int


def learn_halves(
    X: Array, classes: Array, first: Array, second: Array, spare: Array, rng: np.random.Generator
) -> list[Half]:
    """Learn a mixture from each of two sets of rows, to be used on the other set and the spare.

    A mixture recovers its own training signals too well, and would teach the rows little on them.
    """
    X = as_real(X)
    parts = [
        (own, rng.permutation(other)[:_MOST_TRAINING])
        for own, other in ((first, second), (second, first))
    ]
    group_size = max(_SMALLEST_GROUP, len(first) / _COMPONENTS)
    learned = learn_one_size(X, classes, parts, group_size, rng)
    halves = []
    for (frame, mixture), (_, training) in zip(learned, parts, strict=True):
        rows = np.r_[training, spare]
        unseen = np.empty((len(rows), X.shape[1]), np.float32)
        for part in blocks(len(rows), _BATCH):
            unseen[part] = (X[rows[part]] - frame.mean) / frame.scale
        halves.append(Half(frame, mixture, unseen, classes[rows], len(training)))
    return halves


class MixtureLoss(Loss):
    """The posterior's squared error as a share of the signals' variance, or its log loss.

    Parameters
    ----------
    halves : list of Half
    classify : bool
        Whether the loss is that of classification.
    sensor : TrainingSensor
    M : int
        The rows of the matrix.
    dtype : type
        The precision of the work.
    """

    steps = 150
    rate = 0.4
    free_rate = 0.3
    exchanges = 300

    def __init__(
        self,
        halves: list[Half],
        classify: bool,
        sensor: TrainingSensor,
        M: int,
        dtype: type = np.float32,
    ) -> None:
        self._halves = halves
        self._classify = classify
        self._sensor = sensor
        self._is_complex = np.iscomplexobj(sensor.X)
        readings = 2 * M if self._is_complex else M
        leading = max(_LEADING, 3 * readings)
        self._models = [Model(half.frame, half.mixture, leading, dtype) for half in halves]
        self._coordinates = [
            half.X if classify else product(half.X, model.axes.T)
            for half, model in zip(halves, self._models, strict=True)
        ]
        steps = max(self.steps, _LEAST_PASSES * halves[0].n_training // _BATCH)
        multiple = (_FULL_STEPS_UP_TO / readings) ** _FEWER_STEPS
        multiple = min(multiple, _MORE_STEPS_TO_CLASSIFY if classify else 1)
        steps = min(int(steps * multiple), _MOST_STEPS)
        self.steps = steps if steps >= _FEWEST_STEPS else 0
        self.exchanges = int(self.exchanges * min(1, (_FULL_EXCHANGES_UP_TO / readings) ** 2))

    def refresh(self, Phi: Array, extras: Extras) -> Extras:
        """Return the sensor's noise for matrices near this one."""
        return self._sensor.noise_near(Phi)

    refit = refresh

    def gradient(
        self, Phi: Array, extras: Extras, rng: np.random.Generator
    ) -> tuple[float, Array, Extras]:
        """Return the loss on a batch from each half, and its gradient."""

        def of_half(job: _Job) -> tuple[float, Array, Array]:
            batch, value = self._decode(Phi, extras, *job)
            in_matrix, in_variances = batch.gradient()
            return value, in_matrix, in_variances / self._halves[job[0]].frame.scale ** 2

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
        return self._mean_value(Phi, extras, self._draw(rng))

    def spare_value(self, Phi: Array, extras: Extras) -> float:
        """Return the loss on the spare signals, as the mean over both mixtures."""
        generators = make_rng(0, "probe").spawn(len(self._halves))
        jobs = [
            (h, np.arange(half.n_training, len(half.X)), generators[h])
            for h, half in enumerate(self._halves)
        ]
        return self._mean_value(Phi, extras, jobs)

    def _mean_value(self, Phi: Array, extras: Extras, jobs: list[_Job]) -> float:
        return float(np.mean(thread_map(lambda job: self._decode(Phi, extras, *job)[1], jobs)))

    def _draw(self, rng: np.random.Generator) -> list[_Job]:
        """Return a batch from each half, with a generator for its noise."""
        return [
            (
                h,
                rng.integers(half.n_training, size=_BATCH),
                np.random.default_rng(rng.integers(2**63)),
            )
            for h, half in enumerate(self._halves)
        ]

    def _decode(
        self, Phi: Array, extras: Extras, h: int, rows: Array, rng: np.random.Generator
    ) -> tuple[Batch, float]:
        half = self._halves[h]
        model = self._models[h]
        # A complex number shares its variance between its real and imaginary parts.
        parts = 2 if self._is_complex else 1
        unit = parts * half.frame.scale**2
        variances = np.repeat(reading_variances(Phi, extras), parts) / unit
        on_signal = float(extras["signal"] / unit)
        readings = Readings(real_form(Phi, self._is_complex), variances, on_signal)
        X = half.X.take(rows, axis=0).astype(model.axes.dtype, copy=False)
        batch = Batch(model, readings, X, TEMPERATURE, rng)
        if self._classify:
            return batch, batch.class_loss(half.classes[rows])
        return batch, batch.squared_error(self._coordinates[h].take(rows, axis=0))
