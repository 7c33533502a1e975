"""Splitting points into groups that each look Gaussian, by k-means and hard EM.

The points have few dimensions, such as the leading principal coordinates of signals or the pixels
of a small patch, so every group has a full covariance.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from cssim.core.linalg import product, squared_norms
from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array

#: k-means takes this many steps, on a sample of this many points or of this many for each centre.
#: With 6 steps, rare shapes of an ECG got too few centres, and EM did not repair that.
_K_MEANS_STEPS = 20
_K_MEANS_POINTS = 8000
_POINTS_PER_CENTRE = 40
#: A round of EM lets a point move to this many groups, those most like its own.
_CANDIDATES = 12
#: A covariance is estimated as if its group had this many more points with the pooled variances.
#: That keeps it invertible in a group with fewer points than dimensions.
_PSEUDO_POINTS = 4
#: EM stops once a round moves less than this share of the points.
_SETTLED = 0.01


class Gaussians(NamedTuple):
    """K groups of points: their (K,) sizes, (K, d) means and (K, d, d) covariances."""

    counts: Array
    means: Array
    covariances: Array


class Ranking(NamedTuple):
    """For each of n points, some groups that it may belong to, the most likely first.

    Attributes
    ----------
    groups : ndarray of shape (n, m)
    scores : ndarray of shape (n, m)
        The log probability of each, up to a constant.
    """

    groups: Array
    scores: Array


def members(labels: Array) -> list[Array]:
    """Return the indices that carry each of the labels 0, 1, ..., ``labels.max()``."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.cumsum(np.bincount(labels))[:-1])


def renumber(labels: Array) -> Array:
    """Return the labels as 0, 1, 2, ..., so that no group is empty."""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


def k_means(Z: Array, n_groups: int, rng: np.random.Generator) -> Array:
    """Return the (n,) labels of a rough k-means of (n, d) points, in at most `n_groups` groups."""
    sample = Z[rng.permutation(len(Z))[: max(_K_MEANS_POINTS, _POINTS_PER_CENTRE * n_groups)]]
    centres = sample[:n_groups]
    labels = np.full(len(sample), -1)
    for _ in range(_K_MEANS_STEPS):
        before = labels
        labels = renumber(_nearest_centres(sample, centres))
        if np.array_equal(labels, before):
            break
        shares = (1 / np.bincount(labels)[labels]).astype(Z.dtype)
        centres = csr_array((shares, (labels, np.arange(len(sample))))) @ sample
    return renumber(_nearest_centres(Z, centres))


def _nearest_centres(Z: Array, centres: Array) -> Array:
    half_squares = squared_norms(centres) / 2

    def search(part: slice) -> Array:
        closeness = Z[part] @ centres.T
        closeness -= half_squares
        return closeness.argmax(axis=1)

    return np.concatenate(thread_map(search, blocks(len(Z), 2**18 // len(centres) + 1)))


def fit_gaussians(Z: Array, labels: Array, zero_mean: bool = False) -> Gaussians:
    """Return the Gaussian of each group of (n, d) points. No group may be empty."""
    groups = members(labels)
    counts = np.bincount(labels)
    d = Z.shape[1]
    means = np.zeros((len(groups), d))
    scatters = np.empty((len(groups), d, d))

    def fit(part: slice) -> None:
        for k in range(part.start, part.stop):
            points = Z[groups[k]]
            if not zero_mean:
                means[k] = points.mean(axis=0, dtype=float)
            centred = points - means[k]
            scatters[k] = centred.T @ centred

    thread_map(fit, blocks(len(groups), 16))
    pooled = np.einsum("kii->i", scatters) / len(Z)
    energy = pooled.sum() + squared_norms(means).mean()
    pooled += 1e-12 * (energy or 1.0)  # A direction in which no group varies needs a variance too.
    scatters += _PSEUDO_POINTS * np.diag(pooled)
    scatters /= (counts + _PSEUDO_POINTS)[:, None, None]
    return Gaussians(counts, means, scatters)


def hard_em(Z: Array, labels: Array, max_rounds: int, zero_mean: bool = False) -> Ranking:
    """Improve a grouping of (n, d) points by turns of `fit_gaussians` and moving each point.

    A point is compared with a few groups only, so a round costs about the same for any number of
    groups. Groups that lose all their points vanish.

    Parameters
    ----------
    Z : ndarray of shape (n, d)
        The points. Single precision is enough, and twice as fast.
    labels : ndarray of shape (n,)
        The groups to start from, as whole numbers from 0.
    max_rounds : int
    zero_mean : bool
        Whether every Gaussian is centred on the origin.

    Returns
    -------
    Ranking
        ``renumber(ranking.groups[:, 0])`` are the new labels.
    """
    for _ in range(max_rounds):
        before = renumber(labels)
        groups, scores = _score_candidates(Z, before, zero_mean)
        labels = groups[np.arange(len(Z)), scores.argmax(axis=1)]
        if np.mean(labels != before) < _SETTLED:
            break
    order = np.argsort(-scores, axis=1, kind="stable")
    return Ranking(np.take_along_axis(groups, order, 1), np.take_along_axis(scores, order, 1))


def _score_candidates(Z: Array, labels: Array, zero_mean: bool) -> tuple[Array, Array]:
    """Return each point's candidate groups, its own first, and its log probability in them."""
    gaussians = fit_gaussians(Z, labels, zero_mean)
    counts, means, covariances = gaussians
    d = Z.shape[1]
    whiteners = np.concatenate(
        thread_map(
            lambda part: np.linalg.inv(np.linalg.cholesky(covariances[part])),
            blocks(len(counts), 64),
        )
    )
    log_peaks = np.log(counts) + np.log(np.einsum("kii->ki", whiteners)).sum(axis=1)
    candidates = _similar_groups(gaussians, whiteners, log_peaks)
    whiteners = whiteners.astype(Z.dtype)
    means = means.astype(Z.dtype)
    groups = members(labels)
    distances = np.empty((len(Z), candidates.shape[1]))

    def measure(part: slice) -> None:
        for k in range(part.start, part.stop):
            stacked = whiteners[candidates[k]]
            shifts = stacked @ (means[candidates[k]] - means[k])[:, :, None]
            for piece in blocks(counts[k], 256):
                rows = groups[k][piece]
                white = stacked.reshape(-1, d) @ (Z[rows] - means[k]).T
                white = white.reshape(len(stacked), d, -1)
                white -= shifts
                distances[rows] = np.einsum("kdn,kdn->nk", white, white)

    thread_map(measure, blocks(len(counts), 8))
    distances[:, 0] = _without_the_point(distances[:, 0], counts[labels], d, zero_mean)
    return candidates[labels], log_peaks[candidates][labels] - distances / 2


def _similar_groups(gaussians: Gaussians, whiteners: Array, log_peaks: Array) -> Array:
    """Return for each group itself and those in which its points are most likely, on average.

    The average follows from the group's first two moments, with no pass over its points.
    """
    counts, means, covariances = gaussians
    K = len(counts)
    precisions = whiteners.mT @ whiteners
    second_moments = covariances + means[:, :, None] * means[:, None, :]
    gradients = np.einsum("kij,kj->ki", precisions, means)
    distances = product(second_moments.reshape(K, -1), precisions.reshape(K, -1).T)
    distances += np.vecdot(gradients, means) - 2 * means @ gradients.T
    misfit = distances / 2 - log_peaks
    np.fill_diagonal(misfit, -np.inf)
    return np.argsort(misfit, axis=1)[:, :_CANDIDATES]


def _without_the_point(distances: Array, counts: Array, d: int, zero_mean: bool) -> Array:
    """Turn squared Mahalanobis distances to the own group into those of a fit without the point.

    A point stretches its own group's covariance towards itself, so without this it would hardly
    ever leave a small group. The Sherman-Morrison formula gives the distance, and the change of
    the log determinant is added to it.
    """
    stretch = 1 if zero_mean else counts / np.maximum(counts - 1, 1)
    total = counts + _PSEUDO_POINTS
    remaining = np.maximum(1 - stretch * distances / total, 1e-6)
    shrinkage = 1 - 1 / total
    log_determinant = np.log(remaining) - d * np.log(shrinkage)
    return stretch**2 * shrinkage * distances / remaining + log_determinant
