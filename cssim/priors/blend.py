"""Choosing, for one matrix, how much to trust each of several estimates."""

import numpy as np
from scipy.optimize import nnls

from cssim.core.validation import Array

#: An estimate that lowers the blend's error by less than this share is not worth computing.
_WORTHWHILE = 0.005


def blend_weights(errors: Array) -> Array:
    """Return the (J,) weights of the average of J estimates that has the least squared error.

    The weights are not negative and add up to 1, so one estimate alone is among the choices.

    Parameters
    ----------
    errors : ndarray of shape (J, ...)
        Each estimate of the spare signals, less the truth.

    Examples
    --------
    >>> blend_weights(np.array([[1.0, 0], [-3, 0], [1, 5]])).round(2).tolist()
    [0.75, 0.25, 0.0]
    """
    errors = errors.reshape(len(errors), -1)
    gram = errors @ errors.T
    if not gram.diagonal().all():
        return np.eye(len(gram))[gram.diagonal().argmin()]
    weights = _least_on_simplex(gram, np.ones(len(gram), bool))
    allowed = (1 + _WORTHWHILE) * (weights @ gram @ weights)
    for j in np.argsort(weights)[:-1]:
        others = (weights > 0) & (np.arange(len(gram)) != j)
        if weights[j] > 0 and others.any():
            fewer = _least_on_simplex(gram, others)
            if fewer @ gram @ fewer <= allowed:
                weights = fewer
    return weights


def _least_on_simplex(gram: Array, used: Array) -> Array:
    """Minimise ``w' gram w`` over weights that add up to 1 and are zero outside `used`.

    The non-negative minimiser of ``w' gram w + (sum(w) - 1)^2`` is a multiple of the answer. It is
    found with each estimate's error scaled to length 1, as their sizes may differ vastly.
    """
    sizes = np.sqrt(gram.diagonal()[used])
    values, vectors = np.linalg.eigh(gram[np.ix_(used, used)] / np.outer(sizes, sizes))
    system = np.vstack([(vectors * np.sqrt(values.clip(1e-12))).T, sizes.min() / sizes])
    weights = np.zeros(len(gram))
    weights[used] = nnls(system, np.eye(len(system))[-1])[0] * sizes.min() / sizes
    return weights / weights.sum()
