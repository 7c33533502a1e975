"""Rows that are trained on the task's own loss, under the sensor's noise."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from cssim.acquisition.hardware.base import Hardware, Shape, as_hardware, as_shape
from cssim.acquisition.settings import Noise
from cssim.core.bounds import Count
from cssim.core.errors import DesignWarning, InputError
from cssim.core.problem import Candidates, Problem
from cssim.core.registry import register, registered
from cssim.core.validation import Array, as_labels, make_rng
from cssim.sensing.base import PreparedDesigner
from cssim.sensing.optim.patterns.goal import orthonormalising
from cssim.sensing.optim.patterns.linear_estimate import LinearEstimate
from cssim.sensing.optim.patterns.optimise import optimise, spread
from cssim.sensing.trained import objectives
from cssim.sensing.trained.sensor import TrainingSensor, reading_variances

TaskName = Literal["reconstruct", "classify", "retrieve", "image"]

#: A sensor without noise is trained as if a reading had this share of a sample's variance: 40 dB.
_LEAST_NOISE = 1e-4
#: In a table of mixed units that would hide most features from a classifier, so the noise is at
#: most this share of the median feature's variance.
_FAINT_NOISE = 1e-3
#: The levels of the noise are set on about this many numbers of the training signals.
_CALIBRATION_NUMBERS = 2**20


class _Trained(NamedTuple):
    patterns: Array
    mixing: Array
    score: float | None


@register("designer", "trained")
class TaskTrained(PreparedDesigner):
    """Rows that minimise the task's own loss under the sensor's noise, free or on any hardware.

    In a study, the task, the hardware, the noise and the shape are the scenario's.

    Parameters
    ----------
    n_components : int, optional
        The number of rows M; by default the lesser of the signals' number and length.
    task : {"reconstruct", "classify", "retrieve", "image"}, optional
        By default ``reconstruct``. The rows suit `MixtureDecoder`, `MixtureClassifier`,
        `Retriever`, or a prior of pictures whose blocks X holds.
    hardware : str, dict or Hardware, optional
        The device, such as ``"signs"``. Without one, the rows have ``||Phi||_F^2 = M``.
    noise : dict, optional
        The keys of a scenario's ``noise``, such as ``{"photons": 300, "read_noise": 5}``. They
        mean what they do in `Acquisition`, whose ``offset`` may be among them.
    shape : tuple of int, optional
        The shape of one signal; by default (N,), or for ``image`` a square.
    random_state : int or None
        Seeds the split, the starts and the batches.

    Attributes
    ----------
    patterns_ : ndarray of shape (M, N)
        What the device shows; without hardware, the same as `components_`.
    mixing_ : ndarray of shape (M, M)
    components_ : ndarray of shape (M, N)
        ``mixing_ @ patterns_``.
    hardware_ : Hardware or None
    shape_ : tuple of int
    spare_loss_ : float or None
        The loss on spare training signals, which is never above that of the best start. It is
        None if the signals were too few to train on.

    Notes
    -----
    For ``reconstruct`` and ``classify``, a mixture of Gaussians is learned from each half of the
    signals. The rows then descend on the error that its posterior makes on the other half.

    References
    ----------
    M. Chen, W. Carson, M. Rodrigues, R. Calderbank and L. Carin, "Communications inspired linear
    discriminant analysis", ICML 2012.

    Examples
    --------
    The classes differ in the one feature that varies least, and one pixel finds it.

    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(200) % 2
    >>> X = 10 * rng.standard_normal((200, 6))
    >>> X[:, 4] = 5 * y + rng.standard_normal(200)
    >>> TaskTrained(1, task="classify", hardware="pixels").fit(X, y).patterns_
    array([[0., 0., 0., 0., 1., 0.]])
    """

    is_iterative = True
    needs_decoder = False
    needs_context: ClassVar[bool] = True
    makes_patterns: ClassVar[bool] = True

    def __init__(
        self,
        n_components: Count | None = None,
        task: TaskName | None = None,
        hardware: Hardware | str | None = None,
        noise: dict[str, Any] | None = None,
        *,
        shape: tuple[Count, ...] | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.n_components = n_components
        self.task = task
        self.hardware = hardware
        self.noise = noise
        self.shape = shape
        self.random_state = random_state

    @classmethod
    def candidates(cls, problem: Problem) -> Candidates:
        """Suit every task that it has a loss for."""
        return [{}] if problem.task in get_args(TaskName) else []

    def check(self, N: int, labels: ArrayLike | None = None) -> None:
        """Refuse, without fitting, a task, hardware or noise that cannot work on these signals."""
        super().check(N, labels)
        self._noise()
        shape = self._shape(N)
        hardware = self._hardware()
        if hardware is not None:
            hardware.check(self.n_components or hardware.most_rows(shape), shape)
        if self._task() == "classify" and len(as_labels(labels, np.asarray(labels).size)[0]) < 2:
            raise InputError("training for classify needs signals of two classes or more")

    def _task(self) -> str:
        if self.task is not None or self.context is None:
            return self.task or "reconstruct"
        known = registered("task")
        for name in get_args(TaskName):
            if name in known and type(self.context.task) is known[name]:
                return str(name)
        raise InputError(
            f"trained has no loss for this task: give it one of {', '.join(get_args(TaskName))}, "
            "as in {kind: trained, task: classify}"
        )

    def _hardware(self) -> Hardware | None:
        hardware = self.hardware or getattr(self.context, "hardware", None)
        return None if hardware is None else as_hardware(hardware)

    def _noise(self) -> Noise:
        if self.noise is None:
            return getattr(self.context, "noise", Noise())
        keys = list(vars(Noise()))
        if not isinstance(self.noise, Mapping) or not set(self.noise) <= {*keys, "offset"}:
            raise InputError(
                f"noise must be a dict with keys among {', '.join(keys)}, not {self.noise!r}"
            )
        return Noise(**{key: value for key, value in self.noise.items() if key != "offset"})

    def _shape(self, N: int) -> Shape:
        if self.shape is None and self.context is not None:
            return as_shape(self.context.model.shape, N)
        if self.shape is None and self._task() == "image":
            if math.isqrt(N) ** 2 != N:
                raise InputError(f"blocks of {N} pixels are not square: give shape=(height, width)")
            return math.isqrt(N), math.isqrt(N)
        return as_shape(self.shape, N)

    def _prepare(self, X: Array, y: ArrayLike | None) -> Callable[["TaskTrained"], _Trained]:
        objective = self._objective(X, y)
        if not objective.can_train:
            warnings.warn(
                f"TaskTrained needs about {5 * objectives.FEWEST_SIGNALS} different signals that "
                "do not overlap, so it returns its untrained first rows",
                DesignWarning,
                stacklevel=4,
            )
        return lambda design: _train(objective, design._n_rows_for(X), self.random_state)

    def _objective(self, X: Array, y: ArrayLike | None) -> objectives.Objective:
        n, N = X.shape
        task = self._task()
        noise = self._noise()
        if task == "image" and np.iscomplexobj(X):
            raise InputError("training for image needs real blocks: use task='reconstruct'")
        for model in noise.models():
            model.check(X)
        offset = 0.0 if self.context is None else self.context.model.offset_of(X)
        offset = (self.noise or {}).get("offset", offset)
        rng = make_rng(self.random_state, "split")
        sample = X[rng.permutation(n)[: max(100, _CALIBRATION_NUMBERS // N)]]
        sensor = TrainingSensor(sample, noise, self._hardware(), self._shape(N), offset, 0.0)
        kinds: dict[str, Callable[..., objectives.Objective]] = {
            "reconstruct": objectives.Reconstruction,
            "classify": objectives.Classification,
            "retrieve": objectives.Retrieval,
            "image": objectives.Blocks,
        }
        objective = kinds[task](X, sensor, self._window_starts(n), rng)
        least_variance = _LEAST_NOISE * (objective.covariance.variance or 1)
        variances = sample.var(axis=0)
        if task == "classify" and variances.any():
            least_variance = min(least_variance, _FAINT_NOISE * np.median(variances[variances > 0]))
        objective.sensor = replace(sensor, least_variance=least_variance)
        if isinstance(objective, objectives.Classification):
            objective.classes = as_labels(y, n)[1]
        if isinstance(objective, objectives.Retrieval) and self.context is not None:
            objective.k = getattr(self.context.task, "k", objective.k)
        return objective

    def _window_starts(self, n: int) -> Array | None:
        """Return cautious starts for a study's n training signals, if they are windows.

        They come in time order, from at least half of the recording.
        """
        population = None if self.context is None else self.context.model.population
        if population is None or population.starts is None:
            return None
        return np.arange(n) * max(1, int(np.ptp(population.starts)) // (2 * n))

    def _keep(self, result: _Trained) -> None:
        self.patterns_, self.mixing_, self.spare_loss_ = result
        self.components_ = self.mixing_ @ self.patterns_
        self.hardware_ = self._hardware()
        self.shape_ = self._shape(self.patterns_.shape[1])


def _train(objective: objectives.Objective, M: int, seed: int | None) -> _Trained:
    rng = make_rng(seed, "patterns")
    hardware = objective.sensor.hardware
    shape = objective.sensor.shape
    first_rows = objective.first_rows(M, rng)
    starts = first_rows
    guide = None
    if hardware is not None:
        hardware.check(M, shape, np.iscomplexobj(objective.X))
        guides = [_guide(objective, rows) for rows in first_rows]
        guide = guides[0]
        starts = [
            optimise(each, [spread(rows, rng)], hardware, shape, rng).patterns.astype(rows.dtype)
            for each, rows in zip(guides, first_rows, strict=True)
        ]
    patterns = starts[0]
    extras: dict[str, Array] = {}
    score = None
    if objective.can_train:
        loss = objective.loss(M)
        patterns, _, extras, score = optimise(loss, starts, hardware, shape, rng, guide=guide)
    if hardware is None:
        return _Trained(patterns, np.eye(M), score)
    patterns = hardware.project(patterns.astype(objective.X.dtype), shape)
    if "mixing" in extras:
        scale = hardware.scale(M, shape, np.iscomplexobj(objective.X))
        return _Trained(patterns, scale * extras["mixing"], score)
    return _Trained(patterns, _orthonormalising(patterns), score)


def _guide(objective: objectives.Objective, rows: Array) -> LinearEstimate:
    """Return the loss by which patterns first imitate some rows, under the sensor's noise."""
    noise = objective.sensor.noise_near(rows)
    variance = reading_variances(rows, noise).mean() + noise["signal"]
    return LinearEstimate(
        objective.covariance, rows, variance / (objective.covariance.variance or 1)
    )


def _orthonormalising(patterns: Array) -> Array:
    """Return the (M, M) mixing that makes patterns orthonormal, as far as they are independent."""
    mixing = orthonormalising(patterns)
    return np.vstack([mixing, np.zeros((len(patterns) - len(mixing), len(patterns)))])
