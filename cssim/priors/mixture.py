"""A mixture of Gaussians with covariances of low rank, and its fit at one size."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from cssim.core.linalg import squared_norms
from cssim.core.parallel import blocks, thread_map
from cssim.core.rows import equal_rows
from cssim.core.validation import Array
from cssim.priors.clustering import hard_em, k_means, members, renumber
from cssim.priors.frame import LEAST_VARIANCE

#: Signals are grouped by this many leading principal coordinates. On MNIST and on an ECG, from 24
#: to 64 gave nearly equal errors, and the time of EM grows with the square.
_GROUPING_DIMENSIONS = 32
_EM_ROUNDS = 8
#: A signal counts towards up to this many components, by its probabilities in them raised to the
#: power 1 / `_SHARING_TEMPERATURE`. Neighbouring components then overlap, and each has more signals
#: to learn from. Shares under `_LEAST_SHARE` are dropped to save time.
_SHARED_AMONG = 3
_SHARING_TEMPERATURE = 6.0
_LEAST_SHARE = 0.1
#: Where the factors span nearly all of an axis, what they leave of it is mostly rounding error.
_LEAST_MISSED = 0.05


@dataclass(frozen=True)
class Mixture:
    """K Gaussians in the d coordinates of a `Frame`.

    Component k has the covariance ``factors[k].T @ factors[k] + diag(floor)``: a flat piece of the
    signals' manifold, thickened by a floor that all components share.

    Attributes
    ----------
    weights : ndarray of shape (K,)
        The components' probabilities.
    classes : ndarray of shape (K,)
        The index of each component's class.
    means : ndarray of shape (K, d)
    factors : ndarray of shape (K, r, d)
        Each component's principal axes, times their standard deviations, the strongest first.
    floor : ndarray of shape (d,)
    spread : ndarray of shape (d,)
        The variance of the signals about their components' means.
    """

    weights: Array
    classes: Array
    means: Array
    factors: Array
    floor: Array
    spread: Array

    @property
    def rank(self) -> int:
        """The number r of factors of a component."""
        return int(self.factors.shape[1])

    def simplified(self, rank: int, smoothing: float) -> "Mixture":
        """Return this mixture with at most `rank` factors, and the floor to go with them.

        As in probabilistic PCA, the variance that the factors leave unexplained becomes the floor
        in every direction, and is taken off the factors. So this is done once to a mixture.

        The floor also gets `smoothing` times the spread. New signals stray further from a component
        than those from which it was learned, and the more so the fewer those were.
        """
        factors = self.factors[:, :rank]
        squares = factors**2
        strengths = np.maximum(squares.sum(axis=2), LEAST_VARIANCE)
        weights = self.weights.astype(factors.dtype)[:, None] * np.ones_like(strengths)
        unexplained = np.maximum(self.spread - np.tensordot(weights, squares), 0)
        # The unexplained variance of an axis lies in that share of it which the factors miss.
        missed = 1 - np.tensordot(weights / strengths, squares)
        floor = unexplained / np.maximum(missed, _LEAST_MISSED)
        floor_along_factors = squares @ floor.astype(factors.dtype) / strengths
        shrinkage = np.sqrt(np.maximum(1 - floor_along_factors / strengths, 0))
        floor += smoothing * self.spread
        return replace(self, factors=factors * shrinkage[:, :, None], floor=floor)


def single_gaussian(Z: Array) -> Mixture:
    """Return the one Gaussian of (n, d) principal coordinates. Its estimate is the LMMSE."""
    d = Z.shape[1]
    variances = np.einsum("nd,nd->d", Z, Z, dtype=float) / len(Z)
    origin = np.zeros((1, d), Z.dtype)
    no_factors = np.zeros((1, 0, d), Z.dtype)
    return Mixture(np.ones(1), np.zeros(1, int), origin, no_factors, variances, variances)


def one_for_each(Z: Array, classes: Array) -> Mixture:
    """Return a mixture with a component on each distinct signal.

    Its spread is that of the steps between nearest neighbours. With little smoothing, its estimate
    is the nearest signal, moved to agree with the measurements.
    """
    copies = equal_rows(Z)
    keys = copies * (classes.max() + 1) + classes
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    distinct = Z[np.unique(copies)].astype(float)
    half_squares = squared_norms(distinct) / 2

    def squared_steps(part: slice) -> Array:
        closeness = distinct[part] @ distinct.T - half_squares
        np.fill_diagonal(closeness[:, part], -np.inf)
        return ((distinct[part] - distinct[closeness.argmax(axis=1)]) ** 2).sum(axis=0)

    spread = np.sum(thread_map(squared_steps, blocks(len(distinct), 256)), axis=0) / len(distinct)
    no_factors = np.zeros((len(first), 0, Z.shape[1]), Z.dtype)
    return Mixture(counts / len(Z), classes[first], Z[first], no_factors, spread, spread)


def fit_mixture(
    Z: Array, classes: Array, group_size: float, rank: int, rng: np.random.Generator
) -> Mixture:
    """Learn a mixture in which each class has its own components. It has no floor yet.

    Parameters
    ----------
    Z : ndarray of shape (n, d)
        Principal coordinates, the strongest first.
    classes : ndarray of shape (n,)
        The index of each signal's class.
    group_size : float
        About how many signals there are for each component. Every class gets one at least.
    rank : int
        The most factors of a component.
    rng : Generator
    """
    groups = []
    for rows in members(renumber(classes)):
        n_groups = round(len(rows) / group_size)
        leading = Z[rows, :_GROUPING_DIMENSIONS]
        groups += [(rows[own], shares) for own, shares in _share_out(leading, n_groups, rng)]

    K = len(groups)
    d = Z.shape[1]
    rank = min(rank, d, max(len(rows) for rows, _ in groups) - 1)
    means = np.empty((K, d), Z.dtype)
    variances = np.empty((K, d))
    factors = np.zeros((K, rank, d), Z.dtype)

    def fit_component(k: int) -> None:
        rows, shares = groups[k]
        shares = (shares / shares.sum()).astype(Z.dtype)
        deviations = Z[rows]
        means[k] = shares @ deviations
        deviations -= means[k]
        deviations *= np.sqrt(shares)[:, None]
        variances[k] = np.einsum("nd,nd->d", deviations, deviations)
        found = _leading_factors(deviations, rank)
        factors[k, : len(found)] = found

    thread_map(fit_component, range(K))
    weights = np.array([shares.sum() for _, shares in groups]) / len(Z)
    group_classes = classes[[rows[0] for rows, _ in groups]]
    return Mixture(weights, group_classes, means, factors, np.zeros(d), weights @ variances)


def _share_out(Z: Array, n_groups: int, rng: np.random.Generator) -> list[tuple[Array, Array]]:
    """Return for each group the indices of its points, and the share of each that it gets."""
    if n_groups <= 1:
        return [(np.arange(len(Z)), np.ones(len(Z)))]
    ranking = hard_em(Z, k_means(Z, n_groups, rng), _EM_ROUNDS)
    shares = softmax(ranking.scores[:, :_SHARED_AMONG] / _SHARING_TEMPERATURE, axis=1)
    shares[shares < _LEAST_SHARE] = 0
    shares /= shares.sum(axis=1, keepdims=True)
    points, places = np.nonzero(shares)
    labels = renumber(ranking.groups[points, places])
    return [(points[own], shares[points[own], places[own]]) for own in members(labels)]


def _leading_factors(deviations: Array, rank: int) -> Array:
    """Return at most `rank` rows F for which ``F.T @ F`` is near ``deviations.T @ deviations``.

    The leading principal coordinates of all signals are a good first guess at a component's own
    axes, so one step of subspace iteration from them is enough. F never overstates a variance.
    """
    if len(deviations) > rank > 0:
        guess = deviations.T @ deviations[:, :rank]
        guess /= np.maximum(np.abs(guess).max(axis=0), np.finfo(guess.dtype).tiny)
        deviations = np.linalg.qr(deviations @ guess)[0].T @ deviations
    rotation = np.linalg.eigh(deviations @ deviations.T)[1]
    return rotation.T[::-1][:rank] @ deviations
