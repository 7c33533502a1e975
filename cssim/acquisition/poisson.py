"""Poisson counts from uniform numbers, so that all designs can meet the same noise."""

import numpy as np
from scipy.special import ndtri, pdtr

from cssim.core.validation import Array

#: Above this mean the first guess is wrong by less than a thousandth of a standard deviation.
_LARGE_MEAN = 1e6


def poisson_quantile(uniform: Array, mean: Array) -> Array:
    """Return the least count whose Poisson distribution function reaches `uniform`.

    This is ``scipy.stats.poisson.ppf``, for arrays of one shape, in a fraction of its time.
    """
    shape = np.shape(mean)
    mean = np.ravel(mean)
    uniform = np.maximum(np.ravel(uniform), np.finfo(float).tiny)
    # The Cornish-Fisher expansion gives a first guess, which is then moved a count at a time.
    z = ndtri(uniform)
    counts = np.maximum(0, np.rint(mean + np.sqrt(mean) * z + (z * z - 1) / 6))
    unsure = np.flatnonzero(mean < _LARGE_MEAN)
    moving = unsure
    while len(moving):
        moving = moving[pdtr(counts[moving], mean[moving]) < uniform[moving]]
        counts[moving] += 1
    moving = unsure
    while len(moving):
        moving = moving[counts[moving] > 0]
        moving = moving[pdtr(counts[moving] - 1, mean[moving]) >= uniform[moving]]
        counts[moving] -= 1
    return counts.reshape(shape)
