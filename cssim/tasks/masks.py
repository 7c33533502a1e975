"""A picture of the samples or frequencies that a design has chosen."""

import numpy as np
from scipy.sparse.linalg import aslinearoperator

from cssim.acquisition.operators import Operator
from cssim.acquisition.transforms import CosineTransform, FourierTransform
from cssim.core.validation import Array, make_rng
from cssim.tasks.pictures import Montage

#: An entry below this share of the largest is rounding error.
_ROUNDING = 1e-11


def mask_pictures(Phi: Operator, shape: tuple[int, ...], complex_signals: bool) -> list[Montage]:
    """Return the mask of a design that measures single samples or frequencies; else nothing.

    The M rows of such a design span M samples or M waves, however they are mixed. So a random
    combination of them has no more than M nonzero entries in that basis.
    """
    M, N = Phi.shape
    if M >= N:
        return []
    combination = aslinearoperator(Phi).rmatvec(make_rng(0, "probe").standard_normal(M))[None]

    def support(coefficients: Array) -> Array:
        sizes = np.abs(coefficients).reshape(shape)
        return sizes > _ROUNDING * sizes.max()

    samples = support(combination)
    cosines = support(CosineTransform(shape).analyse(combination))
    waves = support(FourierTransform(shape, complex_signals).analyse(combination))
    masks = {
        "Chosen samples": samples,
        "Chosen frequencies, with zero in the middle": np.fft.fftshift(waves),
        "Chosen cosines, from zero upward": cosines,
    }
    for title, mask in masks.items():
        if mask.sum() <= M:
            return [Montage(title, {"": mask[None].astype(float)})]
    return []
