"""Reconstruction by the nearest point of a manifold."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from cssim.acquisition.acquisition import Acquisition
from cssim.core.bounds import Count, checked
from cssim.core.problem import Candidates, Problem
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.inference.matcher import Match, Matcher
from cssim.reconstruction.base import Recover, Recovery, Solver
from cssim.signals.base import Samples, SignalModel


class ManifoldSearch(Matcher):
    """Recover signals as ``argmin_x ||y - Phi x||`` over samples or over a manifold.

    The search finds the nearest samples in measurement space. On a parametric model it then
    descends continuously from them, so that the grid does not limit the accuracy. `match` also
    gives the parameters, the residual and whether each descent converged.

    Parameters
    ----------
    Phi : array_like of shape (M, N), or a fitted design
        The matrix that made the measurements, at the scale at which it made them.
    noise_variance, signal_noise_variance : float
        The variances of an entry of w and of e in ``y = Phi (x + e) + w``. The first may also be
        one variance for each row. They whiten the noise, and say how large a residual may be.
    n_samples : int, optional
        The number of grid points on each manifold; by default as many as its length calls for.
    n_starts : int
        The number of nearest grid points from which a descent starts. More are tried where the
        residual is larger than the noise can explain.
    max_iter : int
        The most steps of a descent; 0 keeps the nearest grid point.

    References
    ----------
    R. G. Baraniuk and M. B. Wakin, "Random projections of smooth manifolds", Foundations of
    Computational Mathematics 9(1), 2009.

    Examples
    --------
    >>> from cssim import Disk, Gaussian
    >>> Phi = Gaussian(6).draw(256)
    >>> X = Disk().sample(3)
    >>> np.allclose(ManifoldSearch(Phi).fit(Disk()).predict(X @ Phi.T), X, atol=1e-5)
    True
    """

    def fit(self, X: ArrayLike | Samples | SignalModel, y: None = None) -> Self:
        """Index the measurements of (n, N) signals, or of a signal model."""
        self._fit(X)
        return self

    def predict(self, Y: ArrayLike) -> Array:
        """Return the (n, N) signals for (n, M) measurements."""
        return self.signals(self.match(Y))

    def signals(self, match: Match) -> Array:
        """Return the (n, N) signals that a `match` stands for."""
        if not self._manifolds or match.parameters is None:
            return self._samples.X[match.index]
        if len(self._manifolds) == 1:
            return self._manifolds[0].render(match.parameters)
        X: Array = np.empty((len(match.index), self._manifolds[0].n_features), self._dtype)
        for k in np.unique(match.index):
            manifold = self._manifolds[k]
            chosen = match.index == k
            X[chosen] = manifold.render(match.parameters[chosen, : len(manifold.bounds)])
        return X


@register("solver", "manifold_search")
@checked
@dataclass(frozen=True)
class ManifoldSolver(Solver):
    """The nearest point of a continuous model, or else the nearest training signal.

    Parameters
    ----------
    refine : bool
        Search a continuous model itself. If false, only the training signals are searched.
    n_samples : int, optional
        The number of grid points on each manifold; by default as many as its length calls for.
    n_starts : int
        The number of nearest grid points from which a descent starts at first.
    """

    refine: bool = True
    n_samples: Count | None = None
    n_starts: Count = 4

    @classmethod
    def candidates(cls, problem: Problem) -> Candidates:
        """Suit continuous models."""
        return [{}] if problem.has_manifolds else []

    def prepare(self, acquisition: Acquisition, model: SignalModel, train: Samples) -> Recover:
        """Index the model's measurements."""
        continuous = self.refine and bool(model.manifolds)
        search = ManifoldSearch(
            acquisition.Phi, *acquisition.variances, self.n_samples, self.n_starts
        ).fit(model if continuous else train)

        def recover(Y: Array, truth: Samples) -> Recovery:
            match = search.match(Y)
            return Recovery(search.signals(match), match.converged if continuous else None)

        return recover
