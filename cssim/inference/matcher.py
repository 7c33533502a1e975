"""The most likely signal behind each measurement: what search, GMLC and estimation share."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri
from sklearn.base import BaseEstimator

from cssim.core.bounds import Count, Whole, check_parameters
from cssim.core.errors import InputError
from cssim.core.linalg import squared_norms
from cssim.core.parallel import blocks, serial_blas, thread_map
from cssim.core.validation import Array, as_rows, make_rng
from cssim.inference.whitener import Whitener
from cssim.search.grid import GridSearch
from cssim.search.nearest import Index
from cssim.search.refine import Refined
from cssim.signals.base import Samples, SignalModel
from cssim.signals.manifolds.base import Manifold

#: The entries of signals that a thread renders at a time, which fit its cache.
_BLOCK_ENTRIES = 2**18
#: The measurements that a thread fits at a time.
_BLOCK_TARGETS = 1000
#: The number of signals that stand for an endless model that is not a manifold.
_DRAWN_SAMPLES = 4096
#: Noise explains a residual that it exceeds with at least this probability. So at most one right
#: answer in 10,000 is called unconverged.
_LEAST_PROBABILITY = 1e-4
#: Rounding explains a residual of this share of the measurements' typical length. It allows for
#: measurements that were stored as float32.
_ROUNDING = 1e-6
#: The rounds of further starts for a residual that nothing explains, as ranks among the nearest
#: grid points. Most such fits are mended by the first round, and the last limits the time.
_RETRIES = (range(1, 16), range(16, 64), range(64, 256), range(256, 1024))


@dataclass(frozen=True)
class Match:
    """The best explanation of each of n measurements.

    Attributes
    ----------
    index : ndarray of shape (n,)
        The nearest sample or, for a continuous model, the nearest of its manifolds.
    parameters : ndarray of shape (n, d), or None
        The place on the manifold. Where manifolds differ in d, the spare columns are NaN.
    residual : ndarray of shape (n,)
        ``||y - Phi x||`` of the answer, after whitening if noise variances were given.
    n_iter : ndarray of shape (n,)
        The steps of the descent that gave the answer.
    converged : ndarray of shape (n,)
        Whether that descent finished, with a residual that the given noise can explain. A search
        among samples is exact, and always counts as converged.
    """

    index: Array
    parameters: Array | None
    residual: Array
    n_iter: Array
    converged: Array


class Matcher(BaseEstimator):
    """Finds the signal whose measurements are nearest, among samples or on manifolds.

    Attributes
    ----------
    indexes_ : list of Index
        The whitened measurements of the samples, or of each manifold's grid.
    labels_ : ndarray, or None
        The model's own label for each value of `Match.index`.
    """

    def __init__(
        self,
        Phi: Any,
        noise_variance: Any = 0.0,
        signal_noise_variance: float = 0.0,
        n_samples: Count | None = None,
        n_starts: Count = 4,
        max_iter: Whole = 50,
    ) -> None:
        self.Phi = Phi
        self.noise_variance = noise_variance
        self.signal_noise_variance = signal_noise_variance
        self.n_samples = n_samples
        self.n_starts = n_starts
        self.max_iter = max_iter

    def __sklearn_clone__(self) -> Self:
        # Scikit-learn would clone a design given as Phi, and the clone would not be fitted.
        return type(self)(**self.get_params(deep=False))

    @serial_blas()  # Idle threads of BLAS would spin, and take the cores from the search.
    def _fit(self, X: ArrayLike | Samples | SignalModel) -> None:
        """Index the measurements of the samples, or of a grid on each manifold."""
        check_parameters(self)
        self._manifolds = X.manifolds if isinstance(X, SignalModel) else ()
        if self._manifolds:
            is_complex = any(manifold.dtype is complex for manifold in self._manifolds)
            self.labels_ = getattr(X, "labels", None)
        else:
            self._samples = self._as_samples(X)
            is_complex = np.iscomplexobj(self._samples.X)
            self.labels_ = self._samples.labels
        self._dtype = complex if is_complex else float
        self._whitener = Whitener(
            self.Phi, self.noise_variance, self.signal_noise_variance, is_complex
        )
        self._searches = [self._grid_search(manifold) for manifold in self._manifolds]
        if self._manifolds:
            self.indexes_ = [search.index for search in self._searches]
        else:
            self.indexes_ = [Index(self._whitener.signals(self._samples.X))]

    def _as_samples(self, X: ArrayLike | Samples | SignalModel) -> Samples:
        if isinstance(X, SignalModel):
            n = self.n_samples or _DRAWN_SAMPLES
            return X.population or X.draw(n, make_rng(0, "templates"))
        return X if isinstance(X, Samples) else Samples(as_rows(X, check=False))

    def _grid_search(self, manifold: Manifold) -> GridSearch:
        model = partial(_measure, self._whitener, manifold)
        grid = manifold.lattice(self.n_samples)
        return GridSearch(model, grid, manifold.bounds, manifold.periodic)

    def _check_fitted(self) -> None:
        if not hasattr(self, "indexes_"):
            raise InputError(f"this {type(self).__name__} has not been fitted: call fit first")

    def _whiten(self, Y: ArrayLike) -> Array:
        self._check_fitted()
        return self._whitener.measurements(Y)

    def match(self, Y: ArrayLike) -> Match:
        """Explain (n, M) measurements, and say how well: see `Match`."""
        targets = self._whiten(Y)
        return self._match_manifolds(targets) if self._manifolds else self._match_samples(targets)

    def _match_samples(self, targets: Array) -> Match:
        found, distances = self.indexes_[0].query(targets)
        index = found[:, 0]
        known = self._samples.parameters
        return Match(
            index,
            parameters=None if known is None else known[index],
            residual=np.sqrt(distances[:, 0]),
            n_iter=np.zeros(len(index), int),
            converged=np.ones(len(index), bool),
        )

    def _match_manifolds(self, targets: Array) -> Match:
        tolerance = self._explained_residual()
        fits = [self._descend(search, targets) for search in self._searches]
        for ranks in _RETRIES:
            least = np.min([fit.residual for fit in fits], axis=0)
            unexplained = np.flatnonzero(np.sqrt(least) > tolerance)
            for search, fit in zip(self._searches, fits, strict=True):
                for part in blocks(len(unexplained), _BLOCK_TARGETS * 16 // ranks.stop):
                    rows = unexplained[part]
                    outcome = search.retry(targets[rows], ranks, tolerance, self.max_iter)
                    if outcome is not None:
                        tried, rivals = outcome
                        fit.improve(rows[tried], rivals)
        return _best_of(fits, tolerance)

    def _descend(self, search: GridSearch, targets: Array) -> Refined:
        """Fit each target on one manifold, from its `n_starts` nearest grid points."""
        points, _ = search.nearest_points(targets, self.n_starts)
        parts = thread_map(
            lambda part: search.descend(targets[part], points[part], self.max_iter),
            blocks(len(targets), _BLOCK_TARGETS),
        )
        return Refined(*(np.concatenate(field) for field in zip(*parts, strict=True)))

    def _explained_residual(self) -> float:
        """Return the longest whitened residual that noise and rounding can leave at the truth."""
        typical_energy = max(squared_norms(index.samples).mean() for index in self.indexes_)
        length = _ROUNDING * math.sqrt(typical_energy)
        if self._whitener.is_noisy:
            # Whitened noise has a chi-squared energy, with a degree of freedom for each coordinate.
            length += math.sqrt(chdtri(self.indexes_[0].samples.shape[1], _LEAST_PROBABILITY))
        return length


def _measure(whitener: Whitener, manifold: Manifold, parameters: Array) -> Array:
    """Return whitened measurements of a manifold's signals, holding few signals at a time."""
    parts = blocks(len(parameters), _BLOCK_ENTRIES // manifold.n_features)
    return np.vstack(
        thread_map(lambda part: whitener.signals(manifold.render(parameters[part])), parts)
    )


def _best_of(fits: list[Refined], tolerance: float) -> Match:
    """Return, for each measurement, the best of its fits on several manifolds."""
    index = np.argmin([fit.residual for fit in fits], axis=0)
    n = len(index)
    parameters = np.full((n, max(fit.parameters.shape[1] for fit in fits)), np.nan)
    residual = np.empty(n)
    n_iter = np.empty(n, int)
    finished = np.empty(n, bool)
    for k, fit in enumerate(fits):
        won = index == k
        parameters[won, : fit.parameters.shape[1]] = fit.parameters[won]
        residual[won] = np.sqrt(fit.residual[won])
        n_iter[won] = fit.n_iter[won]
        finished[won] = fit.converged[won]
    return Match(index, parameters, residual, n_iter, finished & (residual <= tolerance))
