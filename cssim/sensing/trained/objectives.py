"""For each task, what its training shares between all M: the split, the model and the starts."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache

import numpy as np

from cssim.core.forking import cached_property
from cssim.core.linalg import complete_rows, product
from cssim.core.validation import Array
from cssim.priors.clustering import members
from cssim.sensing.baselines.pca import PCA
from cssim.sensing.optim.patterns.linear_estimate import Covariance, LinearEstimate
from cssim.sensing.optim.patterns.loss import Loss
from cssim.sensing.trained.block_loss import BlockLoss
from cssim.sensing.trained.mixture_loss import Half, MixtureLoss, learn_halves
from cssim.sensing.trained.retrieval_loss import Collection, RetrievalLoss
from cssim.sensing.trained.sensor import TrainingSensor
from cssim.signals.spare import spare_split, window_starts

#: A fifth of the signals is spare, but no more than this many are scored.
_MOST_SPARE = 2000
#: The first rows and the covariance come from at most this many signals.
_MOST_FOR_STARTS = 20_000
#: Discriminants are sought among this many principal axes, or two for each row if that is more.
_AXES_FOR_DISCRIMINANTS = 100
#: Each axis gets this share of the mean variance on top, so that faint ones do not take over. But
#: a faint one may be what tells the classes apart, so a further start has next to no ridge.
_RIDGE = 0.1
_LEAST_RIDGE = 1e-12
#: Retrieval is trained on a collection of at most this many.
_LARGEST_COLLECTION = 10_000
#: Each side of a split needs this many signals, or a descent would only fit their accidents.
FEWEST_SIGNALS = 10


class Objective(ABC):
    """A task and its training signals.

    Parameters
    ----------
    X : ndarray of shape (n, N)
    sensor : TrainingSensor
    starts : ndarray of shape (n,), or None
        Where the signals begin, if they are windows of a recording.
    rng : Generator
        For the split and the model.

    Attributes
    ----------
    can_train : bool
        Whether there are enough different signals. If not, all serve to find the first rows.
    """

    def __init__(
        self, X: Array, sensor: TrainingSensor, starts: Array | None, rng: np.random.Generator
    ) -> None:
        self.X = X
        self.sensor = sensor
        self._rng = rng
        self._starts = window_starts(X) if starts is None else starts
        # Neighbouring windows are nearly alike, so a longer stretch of them is set aside.
        most = _MOST_SPARE if self._starts is None else max(_MOST_SPARE, len(X) // 10)
        self.fit, spare = spare_split(X, min(len(X) // 5, most), rng, self._starts)
        self.spare = rng.permutation(spare)[:_MOST_SPARE]
        distinct = len(np.unique(X[self.spare[: 10 * FEWEST_SIGNALS]], axis=0))
        self.can_train = min(distinct, len(self.fit)) >= FEWEST_SIGNALS
        rows = self.fit if self.can_train else np.arange(len(X))
        self._sampled = np.sort(rng.permutation(rows)[:_MOST_FOR_STARTS])
        sample = X[self._sampled]
        self.covariance = Covariance(sample)
        self._principal = PCA(on="points").fitter(sample)

    @abstractmethod
    def loss(self, M: int) -> Loss:
        """Return the loss on a matrix of M rows."""

    def first_rows(self, M: int, rng: np.random.Generator) -> list[Array]:
        """Return some (M, N) orthonormal rows to start from, the safest first."""
        return [self._principal_rows(M)]

    def _principal_rows(self, M: int) -> Array:
        rows = self._principal(min(M, self.X.shape[1])).components_
        return np.linalg.qr(rows.T)[0].T

    def _mixed_rows(self, M: int, kept: int, rng: np.random.Generator) -> Array:
        """Return `kept` principal axes, and random combinations of the weaker ones up to 2 M.

        A signal has only some of those axes, and a nonlinear decoder can tell which.
        """
        leading, weaker = np.split(self._principal_rows(2 * M), [kept])
        variances = np.vecdot(weaker, self.covariance.times(weaker)).real.clip(1e-12)
        weights = rng.standard_normal((M - kept, len(weaker))) * variances**0.25
        return np.linalg.qr(np.vstack([leading, weights @ weaker]).T)[0].T


class Reconstruction(Objective):
    """The squared error of the mixture decoder."""

    classes: Array | None = None

    def loss(self, M: int) -> Loss:
        """Return the loss through the posterior of the two halves' mixtures."""
        return MixtureLoss(self._halves, self.classes is not None, self.sensor, M)

    def first_rows(self, M: int, rng: np.random.Generator) -> list[Array]:
        """Return the principal axes, and rows that mix some or all of them."""
        return [self._principal_rows(M), *(self._mixed_rows(M, kept, rng) for kept in (M // 2, 0))]

    @cached_property
    def _halves(self) -> list[Half]:
        starts = None if self._starts is None else self._starts[self.fit]
        parts = spare_split(self.X[self.fit], len(self.fit) // 2, self._rng, starts)
        first, second = (self.fit[part] for part in parts)
        if not len(second):  # A short recording has no two stretches that do not overlap.
            first = second = self.fit
        classes = np.zeros(len(self.X), int) if self.classes is None else self.classes
        return learn_halves(self.X, classes, first, second, self.spare, self._rng)


class Classification(Reconstruction):
    """The log loss of the mixture classifier. Set `classes` to the signals' class indices."""

    classes: Array

    def first_rows(self, M: int, rng: np.random.Generator) -> list[Array]:
        """Return Fisher's discriminants followed by principal axes, and principal axes alone."""
        count = max(2 * M, min(len(self._sampled) // 4, _AXES_FOR_DISCRIMINANTS))
        axes = self._principal_rows(count)
        starts = [np.vstack([rows, axes])[:M] for rows in self._discriminants(count)]
        return [*(complete_rows(np.linalg.qr(rows.T)[0].T, M) for rows in starts), axes[:M]]

    @cached_property
    def _discriminants(self) -> Callable[[int], list[Array]]:
        return cache(self._find_discriminants)

    def _find_discriminants(self, count: int) -> list[Array]:
        """Return Fisher's discriminants among `count` principal axes, for each ridge."""
        axes = self._principal_rows(count)
        sample = self.X[self._sampled]
        Z = product(sample - sample.mean(axis=0), axes.T)
        Z /= np.abs(Z).max() or 1
        variances = np.mean(abs(Z) ** 2, axis=0)
        groups = [rows for rows in members(self.classes[self._sampled]) if len(rows)]
        means = np.array([Z[rows].sum(axis=0) / len(rows) ** 0.5 for rows in groups])
        variances /= variances.mean() or 1
        has_faint_axes = variances.min() < _RIDGE / 2
        found = []
        for ridge in (_RIDGE, _LEAST_RIDGE) if has_faint_axes else (_RIDGE,):
            whitening = (variances + ridge) ** -0.5
            directions = np.linalg.svd(means * whitening, full_matrices=False)[2][: len(groups) - 1]
            found.append((directions.conj() * whitening) @ axes)
        return found


class Retrieval(Objective):
    """The ranking of each signal's `k` nearest neighbours."""

    k = 10

    def loss(self, M: int) -> Loss:
        """Return the ranking loss."""
        estimate = LinearEstimate(self.covariance)
        return RetrievalLoss(self._collection, self._principal_rows(M), estimate, self.sensor)

    @cached_property
    def _collection(self) -> Collection:
        rows = self._rng.permutation(self.fit)[:_LARGEST_COLLECTION]
        return Collection(self.X[rows], self.X[self.spare], self.k)


class Blocks(Objective):
    """The error in blocks of pictures."""

    def loss(self, M: int) -> Loss:
        """Return the loss of a decoder that adapts to each block."""
        return self._loss

    def first_rows(self, M: int, rng: np.random.Generator) -> list[Array]:
        """Return rows of which half are principal axes, and the principal axes alone."""
        return [self._mixed_rows(M, (M + 1) // 2, rng), self._principal_rows(M)]

    @cached_property
    def _loss(self) -> Loss:
        fit = self._rng.permutation(self.fit)
        return BlockLoss(self.X, fit, self.spare, self.sensor.shape, self.sensor)
