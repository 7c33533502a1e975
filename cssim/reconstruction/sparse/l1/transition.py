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
    """
    share = as_numbers(undersampling, "undersampling")
    if share.dtype.kind == "c" or (share <= 0).any():
        raise InputError("undersampling is M / K, so it must be positive")
    t = np.linspace(8, 0, 8001)
    bell, tail = np.exp(-(t**2) / 2), np.sqrt(2 * np.pi) * ndtr(-t)
    if complex_data:
        d, first, second = 2, tail, 2 * (bell - t * tail)
    else:
        d, scale = 1, np.sqrt(2 / np.pi)
        first, second = scale * (bell - t * tail), scale * ((1 + t**2) * tail - t * bell)
    density = first / (t + first)
    rows = (density * (d + t**2) + (1 - density) * second) / d
    return np.interp(share, rows, density / rows) / np.maximum(share, 1)
