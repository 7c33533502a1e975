"""Total variation: the prior that a picture consists of flat pieces."""

import numpy as np

from cssim.core.validation import Array
from cssim.priors.pictures._kernels import total_variation_steps

#: The steps towards the minimiser in one call. More would be wasted on a picture that moves on.
_STEPS = 4


class TotalVariationDenoiser:
    """Approaches ``argmin ||z - noisy||^2 / 2 + weight TV(z)``, for a run of similar pictures.

    ``TV(z)`` is the sum over the pixels of the length of the gradient, by forward differences.
    Each call takes a few steps from where the last one ended, so the answers become exact as the
    pictures settle.

    References
    ----------
    A. Chambolle, "An algorithm for total variation minimization and applications", Journal of
    Mathematical Imaging and Vision 20, 2004.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._dual = np.zeros((2, shape[0] + 1, shape[1] + 1), np.float32)

    def __call__(self, noisy: Array, weight: float) -> Array:
        """Return the next estimate, from an (h, w) float32 picture."""
        return total_variation_steps(noisy, weight, self._dual, _STEPS)
