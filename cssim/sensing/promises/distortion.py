"""The distortion of a design on a data set, or on a whole manifold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.errors import InputError
from cssim.core.parallel import blocks, serial_blas
from cssim.core.validation import Array, make_rng
from cssim.secants.distortion import Distortion, distortion_of_signals, open_design, require_length
from cssim.sensing.promises.atlas import Atlas
from cssim.sensing.promises.search import SecantSearch
from cssim.signals.base import SignalModel

#: The starts of the search on the simplest manifold. A fit takes fewer, and other random numbers,
#: so this is a second opinion on a design that was fitted to the same manifold.
_STARTS = 4000
_LATTICE_POINTS = 1500
#: The mean is that of so many random pairs, which are rendered in blocks of the second size.
_RANDOM_PAIRS = 10_000
_BLOCK = 500


@dataclass(frozen=True)
class SearchedDistortion(Distortion):
    """The distortion that a search of a manifold found. A worse secant may exist.

    The `mean` is that of random pairs, and `n_secants` counts all that the search measured.

    Attributes
    ----------
    n_starts : int
        The number of secants from which the search climbed.
    ends : tuple of two dicts
        The parameters at the two ends of the worst secant. In a union, "manifold" is the index of
        the member.
    """

    n_starts: int
    ends: tuple[dict[str, float], ...]

    def __str__(self) -> str:
        return (
            f"worst distortion {self.worst:.6g} over {self.n_secants:,} secants in a search from "
            f"{self.n_starts:,} starts, mean {self.mean:.4g} on random pairs"
        )


@serial_blas()
def distortion(Phi: Any, X: ArrayLike | SignalModel, pairs: Any = None) -> Distortion:
    """Measure a design on the secants of a data set, or search a manifold for its worst secant.

    Parameters
    ----------
    Phi : array_like of shape (M, N), or a fitted design or Pipeline
        The sensing matrix. In a scikit-learn Pipeline it is the step that has ``components_``, or
        the product of several in a row. Earlier steps, such as a scaler, prepare the signals whose
        secants are measured. Later steps, such as a classifier, play no part.
    X : array_like of shape (n, N), or a signal model
        Signals, real or complex; a finite model stands for all its signals. A manifold, or a
        `cssim.Union` of them, is searched over all pairs of its parameters.
    pairs : array_like of shape (S, 2), or {"inter-class", "directional"}, optional
        For signals, the pairs to measure; by default all n (n - 1) / 2, a tile at a time. For a
        union of manifolds, a kind of pairs as for `cssim.NuMax`.

    Returns
    -------
    Distortion
        With ``worst``, ``mean`` and ``n_secants``. A search adds its ``n_starts``, and the
        parameters at the worst secant's ``ends``.

    Notes
    -----
    The unit secant of two points is ``v = (x_i - x_j) / ||x_i - x_j||`` and its distortion is
    ``| ||Phi v||^2 - 1 |``, in float64. Identical points are skipped. Points that are merely close
    are subtracted before they are projected, so that nothing cancels.

    Examples
    --------
    A circle has secants in every direction, so this matrix shrinks one to ``0.9^2``:

    >>> import cssim
    >>> circle = cssim.FunctionManifold(lambda t: [np.cos(t), np.sin(t)], {"t": (0, 6.3)})
    >>> round(distortion(np.diag([1, 0.9]), circle).worst, 6)
    0.19
    """
    if not isinstance(X, SignalModel):
        return distortion_of_signals(Phi, X, pairs)
    if X.population is not None:
        return distortion_of_signals(Phi, X.population.X, pairs)
    matrix, earlier_steps = open_design(Phi)
    if earlier_steps:
        raise InputError("on a manifold, a Pipeline must begin with its matrix: give it signals")
    require_length(matrix, X.n_features)
    return _search(matrix, Atlas(X), "all" if pairs is None else pairs)


def _search(Phi: Array, atlas: Atlas, kind: Any) -> SearchedDistortion:
    rng = make_rng(0, "second opinion")
    search = SecantSearch(atlas, kind, rng, _LATTICE_POINTS)
    search.use(Phi)
    worst = search.thorough(int(_STARTS * atlas.intricacy)).worst(1)

    ends = atlas.random_places((_RANDOM_PAIRS, 2), rng)
    deviations = (
        np.concatenate([search.ratios(ends[part]) for part in blocks(len(ends), _BLOCK)]) - 1
    )
    below, above = (search.has_limit(ends, np.full(len(ends), side)) for side in (-1, 1))
    # A secant that strays only to a side that is free has no distortion.
    distortions = np.abs(deviations) * np.where(deviations > 0, above, below)
    return SearchedDistortion(
        worst=max(float(worst.distortions[0]), 0.0),
        mean=float(np.nanmean(distortions[below | above])),
        n_secants=search.n_secants,
        n_starts=search.n_starts,
        ends=tuple(map(atlas.parameters_at, worst.ends[0])),
    )
