"""Recovery by ADMM, which takes turns between a denoiser and a step towards the readings.

With z the denoiser's last output and e the last correction, one step is

    e <- correction(2 z - z_before - e)
    z <- denoise(z + e)

So e piles up what the denoiser keeps removing from the readings, until it no longer does.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cssim.core.progress import logger
from cssim.core.validation import Array
from cssim.priors.pictures.total_variation import TotalVariationDenoiser
from cssim.reconstruction.pictures.evidence import Evidence

#: Takes one (h, w) float32 plane of a canvas, and the strength with which to denoise it.
Denoiser = Callable[[Array, float], Array]

# Strengths are shares of the picture's contrast, which is the deviation of its pixels. The numbers
# were chosen on crops of pictures that are in neither a prior's training set nor a test set.

#: Total variation converges fastest if a step's weight is this over the root of M / N, and if each
#: move is stretched by a factor.
_TV_WEIGHT = 0.1
_TV_RELAXATION = 1.6
#: Total variation's penalty is this times the noise's deviation and the root of M / N.
_TV_PENALTY = 0.6
#: It has converged once a step moves the pixels by less than this.
TV_TOLERANCE = 2e-3
TV_MOST_STEPS = 500
#: A denoiser's recovery starts from total variation after this many steps.
_START_STEPS = 30
#: If that is nearly flat, its contrast counts as this share of what the readings suggest.
_LEAST_CONTRAST = 0.05

#: A denoiser is told that the noise falls from the first level to the last, in `STEPS` steps.
_FIRST_NOISE = 1.0
_LAST_NOISE = 0.12
_NOISE_FACTOR = 1.0
STEPS = 40
#: Each estimate is carried on by this share of its last move, which halves the steps needed.
_MOMENTUM = 0.4
#: The correction fades by this factor in a step, as less of it is needed at a lower level.
_FADE = 0.97
#: This last share of the estimates is averaged, as they vary with the grid of patches.
_AVERAGED = 0.25
#: The average is taken to be wrong by this share of the last level in what the readings see.
_FINAL_ERROR = 0.25
#: Pictures with more pixels take long enough for their progress to be shown.
_LARGE = 2**19


@dataclass(frozen=True)
class Outcome:
    """The `canvas`, the steps taken, and whether it `converged`, where there is a test for it."""

    canvas: Array
    n_steps: int
    converged: bool | None


def minimise_total_variation(evidence: Evidence, most_steps: int = TV_MOST_STEPS) -> Outcome:
    """Minimise ``TV(x)`` plus the weighted squared misfit; without noise, over the exact fits."""
    denoisers = [TotalVariationDenoiser(evidence.shape) for _ in evidence.level]
    weight = _TV_WEIGHT / evidence.share**0.5
    noise = max(evidence.noise(_LAST_NOISE), 1e-6)
    # A step weighs the squared misfit by deviation^2 / noise^2, so this choice sets the penalty.
    deviation = (weight * noise / (_TV_PENALTY * evidence.share**0.5)) ** 0.5
    estimate = evidence.flat_blocks()
    noisy = estimate.copy()
    for step in range(1, most_steps + 1):
        reflected = 2 * estimate - noisy
        fitted = reflected + evidence.correction(reflected, deviation)
        move = fitted - estimate
        converged = step > 1 and _size(move) <= TV_TOLERANCE
        if converged:
            break
        noisy += _TV_RELAXATION * move
        estimate = _denoise(denoisers, noisy, weight)
    return Outcome(evidence.fitted(reflected, deviation), step, converged)


def plug_and_play(evidence: Evidence, denoisers: Sequence[Denoiser], n_steps: int) -> Outcome:
    """Recover a picture with a denoiser for each plane, while the noise that it is told falls.

    References
    ----------
    S. V. Venkatakrishnan, C. A. Bouman and B. Wohlberg, "Plug-and-play priors for model based
    reconstruction", IEEE GlobalSIP 2013.
    """
    estimate = minimise_total_variation(evidence, _START_STEPS).canvas.astype(np.float32)
    contrast = max(_size(estimate - estimate.mean(axis=(0, 1))), _LEAST_CONTRAST)
    last = np.hypot(_LAST_NOISE * contrast, _NOISE_FACTOR * evidence.noise(_LAST_NOISE * contrast))
    levels = np.geomspace(last, max(_FIRST_NOISE * contrast, last), n_steps)[::-1].tolist()
    n_averaged = max(1, round(_AVERAGED * n_steps))

    ahead = estimate
    target = estimate
    total = np.zeros_like(estimate)
    for step, level in enumerate(levels):
        if estimate.size > _LARGE:
            logger.info("recovering a picture: step %d of %d", step + 1, n_steps)
        correction = evidence.correction(target, level)
        denoised = _denoise(denoisers, ahead + correction, level)
        before = ahead
        ahead = denoised + _MOMENTUM * (denoised - estimate)
        target = 2 * ahead - before - _FADE * correction
        estimate = denoised
        if step >= n_steps - n_averaged:
            total += estimate
    return Outcome(evidence.fitted(total / n_averaged, _FINAL_ERROR * last), n_steps, None)


def _denoise(denoisers: Sequence[Denoiser], canvas: Array, strength: float) -> Array:
    planes = [
        denoise(np.ascontiguousarray(canvas[:, :, k]), strength)
        for k, denoise in enumerate(denoisers)
    ]
    return planes[0][:, :, None] if len(planes) == 1 else np.stack(planes, axis=2)


def _size(canvas: Array) -> float:
    """Return the root mean square of the pixels."""
    return float(np.einsum("hwp,hwp->", canvas, canvas) / canvas.size) ** 0.5
