"""Random signs that are correlated as the signals are."""

import math
from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.bounds import Bounds, Count
from cssim.core.linalg import principal_axes
from cssim.core.problem import Candidates, Problem
from cssim.core.registry import register
from cssim.core.validation import Array, make_rng
from cssim.secants.points import Points
from cssim.sensing.base import PreparedDesigner, Rows


@register("designer", "rakeness")
class Rakeness(PreparedDesigner):
    """Random entries of plus or minus 1 / sqrt(M), biased to collect more of the signals' energy.

    Parameters
    ----------
    n_components : int, optional
        The number of rows M; by default N, or the number of training signals if that is less.
    random_state : int or None
        The seed.
    localisation : float
        The share t of a row's correlation that follows the signals. The default is the published
        one, and 0 gives independent signs.

    Notes
    -----
    The method asks for independent rows with the correlation ``t C + (1 - t) I``, where C is the
    signals' covariance scaled to a mean diagonal of 1. Each row here is the sign of a Gaussian
    vector of covariance ``s C + (1 - s) I``. Taking signs weakens correlations by the arcsine law,
    and ``s = sin(pi t / 2)`` makes up for that: if all samples have the same variance, the default
    gives each correlation to within 0.025. For complex signals C is the covariance's real part.

    References
    ----------
    Mangia, Rovatti and Setti, "Rakeness in the design of analog-to-information conversion of sparse
    and localized signals", IEEE Transactions on Circuits and Systems I 59(5), 2012.

    Examples
    --------
    >>> X = np.outer([1, 2, 4], [1, 1, -1, -1])
    >>> Phi = Rakeness(n_components=4, localisation=1).fit(X).components_
    >>> np.abs(Phi @ X[0])
    array([2., 2., 2., 2.])
    """

    is_random: ClassVar[bool] = True

    def __init__(
        self,
        n_components: Count | None = None,
        random_state: int | None = 0,
        localisation: Annotated[float, Bounds(ge=0, le=1)] = 0.5,
    ) -> None:
        self.n_components = n_components
        self.random_state = random_state
        self.localisation = localisation

    @classmethod
    def candidates(cls, problem: Problem) -> Candidates:
        """Suit what it was made for: recovering real waveforms from chipping sequences."""
        is_waveform = len(problem.shape) == 1 and not problem.is_complex
        suits = is_waveform and problem.task == "reconstruct" and problem.hardware == "signs"
        return [{}] if suits else []

    def _prepare(self, X: Array, y: ArrayLike | None) -> Rows:
        N = X.shape[1]
        deviations, axes = _real_axes(Points(X))
        deviations *= math.sqrt(N) / np.linalg.norm(deviations)

        def rows(design: Rakeness) -> Array:
            M = design._n_rows_for(X)
            rng = make_rng(design.random_state)
            share = math.sin(math.pi / 2 * design.localisation)
            # The symmetric square root of C does not depend on the signs chosen for its axes.
            like_signals = (rng.standard_normal((M, N)) @ axes * deviations) @ axes.T
            white = rng.standard_normal((M, N))
            gaussian = math.sqrt(share) * like_signals + math.sqrt(1 - share) * white
            return np.where(gaussian < 0, -1.0, 1.0) / math.sqrt(M)

        return rows


def _real_axes(points: Points) -> tuple[Array, Array]:
    """Return the roots of the eigenvalues of the points' real scatter, and its axes as columns."""
    points.require_secants()
    if len(points) >= points.width:
        values, axes = principal_axes(points.scatter().real)
        return np.sqrt(values.clip(0)), axes
    Z = points.Z
    parts = np.vstack([Z.real, Z.imag]) if Z.dtype.kind == "c" else Z
    axes, deviations, _ = np.linalg.svd(parts.T, full_matrices=False)
    return deviations, axes
