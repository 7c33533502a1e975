"""The most likely signal behind each measurement: what search, GMLC and estimation share."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from cssim.core.errors import InputError
from cssim.core.parallel import blocks, serial_blas, thread_map
from cssim.core.validation import Array, as_rows, check_count, make_rng
from cssim.inference.whitener import Whitener
from cssim.search.nearest import Index
from cssim.search.refine import Refined, refine_from_many
from cssim.signals.base import Samples, SignalModel
from cssim.signals.manifolds.base import Manifold

_BLOCK_ENTRIES = 1 << 18
_DRAWN_SAMPLES = 4096


@dataclass(frozen=True)
class Match:
    """The best explanation of each of n measurements.

    Attributes
    ----------
    index : ndarray of shape (n,)
        The nearest sample; for a continuous model, the best of its manifolds.
    parameters : ndarray of shape (n, d), or None
        The place on the manifold. Where manifolds differ in d, the spare columns are NaN.
    residual : ndarray of shape (n,)
        ``||y - Phi x||`` of the answer, after whitening if noise variances were given.
    n_iter, converged : ndarray of shape (n,)
        The steps of the refinement, and whether it finished.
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
        noise_variance: float = 0.0,
        signal_noise_variance: float = 0.0,
        n_samples: int | None = None,
        n_starts: int = 4,
        max_iter: int = 50,
    ) -> None:
        self.Phi = Phi
        self.noise_variance = noise_variance
        self.signal_noise_variance = signal_noise_variance
        self.n_samples = n_samples
        self.n_starts = n_starts
        self.max_iter = max_iter

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params(deep=False))  # cloning Phi would forget its fit

    @serial_blas()  # BLAS's own threads would spin on, against the search's
    def _fit(self, X: ArrayLike | Samples | SignalModel) -> None:
        """Index the measurements of the samples, or of a grid on each manifold."""
        check_count(self.n_starts, "n_starts")
        check_count(self.max_iter, "max_iter", 0)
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
        self._grids = [manifold.lattice(self.n_samples) for manifold in self._manifolds]
        measured = list(map(self._measure, self._manifolds, self._grids))
        self.indexes_ = list(map(Index, measured or [self._whitener.signals(self._samples.X)]))

    def _as_samples(self, X: ArrayLike | Samples | SignalModel) -> Samples:
        if isinstance(X, SignalModel):
            n = _DRAWN_SAMPLES if self.n_samples is None else self.n_samples
            return X.population or X.draw(check_count(n, "n_samples"), make_rng(0, "templates"))
        return X if isinstance(X, Samples) else Samples(as_rows(X, check=False))

    def _check_fitted(self) -> None:
        if not hasattr(self, "indexes_"):
            raise InputError(f"this {type(self).__name__} has not been fitted: call fit first")

    def _whiten(self, Y: ArrayLike) -> Array:
        self._check_fitted()
        return self._whitener.measurements(Y)

    def match(self, Y: ArrayLike) -> Match:
        """Explain (n, M) measurements, and say how well: see `Match`."""
        targets = self._whiten(Y)
        n = len(targets)
        if not self._manifolds:
            index, distances = (column[:, 0] for column in self.indexes_[0].query(targets))
            known = self._samples.parameters
            places = None if known is None else known[index]
            return Match(index, places, np.sqrt(distances), np.zeros(n, int), np.ones(n, bool))
        fits = [self._refine(k, targets) for k in range(len(self._manifolds))]
        places = np.full((len(fits), n, max(grid.shape[1] for grid in self._grids)), np.nan)
        for slot, fit in zip(places, fits, strict=True):
            slot[:, : fit.parameters.shape[1]] = fit.parameters
        _, *outcomes = zip(*fits, strict=True)
        residual, n_iter, converged = map(np.array, outcomes)
        best = residual.argmin(axis=0), np.arange(n)
        return Match(best[0], places[best], np.sqrt(residual[best]), n_iter[best], converged[best])

    def _measure(self, manifold: Manifold, parameters: Array) -> Array:
        """Return whitened measurements of a manifold's signals, holding few of them at a time."""
        parts = blocks(len(parameters), _BLOCK_ENTRIES // manifold.n_features)
        return np.vstack(
            thread_map(lambda k: self._whitener.signals(manifold.render(parameters[k])), parts)
        )

    def _refine(self, k: int, targets: Array) -> Refined:
        """Descend on manifold k from the nearest grid points, and keep each target's best."""
        manifold, grid = self._manifolds[k], self._grids[k]
        starts = self.indexes_[k].query(targets, min(self.n_starts, len(grid)))[0]
        cell = 2 * (grid[0] - manifold.bounds[:, 0])

        def descend(part: slice) -> Refined:
            measure = partial(self._measure, manifold)
            box = manifold.bounds, manifold.periodic
            return refine_from_many(
                measure, targets[part], grid[starts[part]], cell, *box, self.max_iter
            )

        pieces = thread_map(descend, blocks(len(targets), 1000))
        return Refined(*map(np.concatenate, zip(*pieces, strict=True)))
