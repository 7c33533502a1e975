"""The Donoho-Tanner phase transition of basis pursuit."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from cssim.core.errors import InputError
from cssim.core.validation import Array, as_numbers


def l1_transition(undersampling: ArrayLike, complex_data: bool = False) -> Array:
    """Return the ratio k / M up to which basis pursuit recovers most k-sparse vectors.

    Parameters
    ----------
    undersampling : array_like
        M / K, for a large Gaussian matrix of M rows and K columns. From 1 on, k may reach K.
    complex_data : bool
        Whether the coefficients and the matrix are complex.

    Returns
    -------
    ndarray of the same shape

    Notes
    -----
    With g the modulus of a standard normal vector in d = 1 or 2 dimensions and ``e = k / K``,
    the transition lies at ``M / K = min_t [e (d + t^2) + (1 - e) E max(g - t, 0)^2] / d``. The
    minimum is where ``e t = (1 - e) E max(g - t, 0)``, so t traces out the curve.

    References
    ----------
    D. L. Donoho and J. Tanner, "Counting faces of randomly projected polytopes when the projection
    radically lowers dimension", Journal of the American Mathematical Society 22(1), 2009.

    Examples
    --------
    >>> l1_transition([0.25, 0.5]).round(3).tolist()
    [0.267, 0.386]
    """
    share = as_numbers(undersampling, "undersampling")
    if share.dtype.kind == "c" or (share <= 0).any():
        raise InputError("undersampling is M / K, so it must be positive")
    t = np.linspace(8, 0, 8001)
    bell = np.exp(-(t**2) / 2)
    tail = np.sqrt(2 * np.pi) * ndtr(-t)
    # These are the mean and the mean square of max(g - t, 0).
    if complex_data:
        d = 2
        mean = tail
        mean_square = 2 * (bell - t * tail)
    else:
        d = 1
        mean = np.sqrt(2 / np.pi) * (bell - t * tail)
        mean_square = np.sqrt(2 / np.pi) * ((1 + t**2) * tail - t * bell)
    density = mean / (t + mean)
    rows = (density * (d + t**2) + (1 - density) * mean_square) / d
    return np.interp(share, rows, density / rows) / np.maximum(share, 1)
