"""How close an estimate of a picture is: PSNR and SSIM."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.bounds import Positive, checked
from cssim.core.errors import InputError
from cssim.core.validation import Array, as_numbers
from cssim.reconstruction.pictures._kernels import SSIM_WINDOW as SSIM_WINDOW
from cssim.reconstruction.pictures._kernels import mean_similarities

#: The PSNR of rounding error, which stands for an infinite one in a mean.
EXACT_DB = 320.0


@dataclass(frozen=True)
class ImageQuality:
    """The peak signal-to-noise ratio `psnr`, in decibels, and the structural similarity `ssim`."""

    psnr: float
    ssim: float


@checked
def image_quality(
    original: ArrayLike, estimate: ArrayLike, data_range: Positive | None = None
) -> ImageQuality:
    """Score an estimate of a grey image by PSNR and SSIM, as scikit-image defines them.

    Parameters
    ----------
    original, estimate : array_like of shape (h, w)
        At least 7 x 7. A complex original is compared by modulus; of a real one's estimate, the
        real part counts.
    data_range : float, optional
        The span from black to white. For an original of whole numbers it is by default the range
        of their type, such as 255 or 65,535, without the negative half if that is unused. It is 1
        for an original within [0, 1], and otherwise the original's own span.

    References
    ----------
    Z. Wang, A. C. Bovik, H. R. Sheikh and E. P. Simoncelli, "Image quality assessment: from error
    visibility to structural similarity", IEEE Transactions on Image Processing 13, 2004.

    Examples
    --------
    >>> round(image_quality(np.eye(8), np.eye(8) + 0.1).psnr)
    20
    """
    truth = as_numbers(original, "original")
    guess = as_numbers(estimate, "estimate")
    if truth.shape != guess.shape or truth.ndim != 2 or min(truth.shape) < SSIM_WINDOW:
        raise InputError(
            f"the images must be grey, of one shape and at least 7 x 7, not {truth.shape} "
            f"and {guess.shape}"
        )
    if np.iscomplexobj(truth):
        truth = abs(truth)
        guess = abs(guess)
    span = data_range or _default_range(truth, np.asarray(original).dtype)
    if not span:
        raise InputError("the original is all one grey: give data_range")
    pair = truth[None] / span, guess.real[None] / span
    return ImageQuality(float(psnr(*pair)[0]), float(ssim(*pair)[0]))


def _default_range(picture: Array, stored_as: np.dtype) -> float:
    # 64-bit integers are what NumPy makes of any whole numbers, so they imply no range.
    if stored_as.kind in "iu" and stored_as.itemsize < 8:
        limits = np.iinfo(stored_as)
        return limits.max - (limits.min if picture.min() < 0 else 0)
    if picture.min() >= 0 and picture.max() <= 1:
        return 1.0
    return float(np.ptp(picture))


def psnr(originals: Array, estimates: Array) -> Array:
    """Return the (n,) PSNR in decibels of (n, h, w) pictures that run from black 0 to white 1."""
    with np.errstate(divide="ignore"):  # A perfect estimate has an infinite PSNR.
        return -10 * np.log10(np.mean((originals - estimates) ** 2, axis=(1, 2)))


def ssim(originals: Array, estimates: Array) -> Array:
    """Return the (n,) mean SSIM of (n, h, w) pictures that run from black 0 to white 1."""
    return mean_similarities(*(np.ascontiguousarray(X, float) for X in (originals, estimates)))
