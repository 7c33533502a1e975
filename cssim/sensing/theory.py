"""What can be said about a design, or a number of rows, without any new data."""

import math
from typing import Annotated, Any

import numpy as np

from cssim.core.bounds import Bounds, Count, NonNegative, Share, checked
from cssim.core.errors import InputError
from cssim.core.validation import as_matrix


@checked
def jl_rows(n: Annotated[int, Bounds(ge=2)], delta: Share) -> int:
    """Return the Johnson-Lindenstrauss number of Gaussian rows for n points.

    Parameters
    ----------
    n : int
        The number of points.
    delta : float
        The distortion allowed, on squared lengths.

    Returns
    -------
    int
        The least M with ``M >= 4 ln(n) / (delta^2 / 2 - delta^3 / 3)``, at which some draw keeps
        every secant within delta. It does not depend on N, and may well be above it.

    References
    ----------
    Dasgupta and Gupta, "An elementary proof of a theorem of Johnson and Lindenstrauss", Random
    Structures and Algorithms 22(1), 2003.

    Examples
    --------
    >>> jl_rows(800, 0.4)
    456
    """
    rows = 4 * math.log(n) / (1 / 2 - delta / 3) / delta / delta  # delta**2 could underflow.
    if math.isinf(rows):
        raise InputError(f"delta = {delta:g} is too small: it asks for more than 1e308 rows")
    return math.ceil(rows)


@checked
def rank_bound(n_secants: Count, N: Count) -> int:
    """Return a number of rows that suffices for an optimum of the convex programme.

    Parameters
    ----------
    n_secants : int
        The number of secants S.
    N : int
        The signal length.

    Returns
    -------
    int
        ``ceil((sqrt(8 S + 1) - 1) / 2)``, or N if that is less. This is proposition 1 in
        Hegde, Sankaranarayanan and Baraniuk's paper.

    Examples
    --------
    >>> rank_bound(900, 256)
    42
    """
    return min((math.isqrt(8 * n_secants) + 1) // 2, N)


@checked
def cover_bound(design: Any, epsilon: NonNegative, delta: NonNegative | None = None) -> float:
    """Bound the distortion of any unit secant within `epsilon` of a training secant.

    Parameters
    ----------
    design : a fitted design, or array_like of shape (M, N)
    epsilon : float
        The distance between the two unit secants. If two signals a distance L apart are each
        within eta of a training signal, it is at most ``4 eta / L``.
    delta : float, optional
        The worst distortion of the training secants; by default that in the design's certificate.

    Returns
    -------
    float

    Notes
    -----
    This is proposition 2 in Hegde, Sankaranarayanan and Baraniuk's paper, in a form that can be
    computed. The projected lengths of the two secants differ by at most
    ``e = epsilon * ||Phi||_2``, so the new one lies between ``sqrt(1 - delta) - e`` and
    ``sqrt(1 + delta) + e``, and also between 0 and ``||Phi||_2``.
    """
    norm = float(np.linalg.norm(as_matrix(design), 2))
    if delta is None:
        delta = _certified_distortion(design)
    reach = epsilon * norm
    shortest = max(math.sqrt(max(1 - delta, 0)) - reach, 0)
    longest = min(math.sqrt(1 + delta) + reach, norm)
    return max(1 - shortest * shortest, longest * longest - 1)  # ** would raise on overflow.


def _certified_distortion(design: Any) -> float:
    """Return the worst distortion in a design's certificate, if it limits secants on both sides."""
    certificate = getattr(design, "certificate_", None)
    if certificate is None:
        raise InputError("this design has no certificate, so give its training delta")
    pairs = getattr(design, "pairs", None)
    if certificate.coherence is not None or (isinstance(pairs, str) and pairs == "directional"):
        raise InputError(
            "this design's certificate does not limit secants on both sides, "
            "so give its training delta"
        )
    return certificate.distortion
