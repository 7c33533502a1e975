"""Recovery by ADMM, which takes turns between a denoiser and a step towards the readings.

With z the denoiser's last output and e the last correction, one step is

    e <- correction(2 z - z_before - e)
    z <- denoise(z + e)

So e piles up what the denoiser keeps removing from the readings, until it no longer does.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cssim.core.progress import logger
from cssim.core.validation import Array
from cssim.priors.pictures.total_variation import TotalVariationDenoiser
from cssim.reconstruction.pictures.evidence import Evidence

#: Takes one (h, w) float32 plane of a canvas, and the strength with which to denoise it.
Denoiser = Callable[[Array, float], Array]

# Strengths are shares of the picture's contrast, which is the deviation of its pixels. Several
# scale with the root of M / N, the share of a white error that the readings see. The numbers were
# chosen on crops of pictures that are in neither a prior's training set nor a test set.

#: Total variation converges fastest if a step's weight is this over the root of M / N, and if each
#: move is stretched by a factor.
_TV_WEIGHT = 0.1
_TV_RELAXATION = 1.6
#: Its penalty is the noise's deviation, times the root of M / N, times a factor. That runs from the
#: first value, for faint noise, to the second, for noise as strong as the readings.
_TV_PENALTY = (0.4, 1.15)
#: It has converged once a step moves the pixels by less than this.
_TV_TOLERANCE = 2e-3
_TV_MOST_STEPS = 500

#: A denoiser's recovery starts from total variation after this many steps.
_START_STEPS = 30
#: If that is nearly flat, its contrast counts as this share of what the readings suggest.
_LEAST_CONTRAST = 0.05
#: A denoiser is first told of noise at this level. The level falls to the next one, joined by a
#: share of the sensor's noise, over the root of M / N.
_FIRST_LEVEL = 0.8
_LAST_LEVEL = 0.04
_SHARE_OF_NOISE = 0.6
#: That takes this many steps over the root of M / N, within a range.
_STEPS = 11
_STEP_RANGE = (20, 60)
#: Each estimate is carried on by this share of its last move. At 0.6 some recoveries diverge.
_MOMENTUM = 0.25
#: The correction fades by this factor in a step, as less of it is needed at a lower level.
FADE = 0.97
#: An unknown denoiser gets a faster fade. That gained over 1 dB for non-local means, whose bias
#: would pile up, and cost the patch prior 0.25 dB.
CAUTIOUS_FADE = 0.85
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


def minimise_total_variation(evidence: Evidence, most_steps: int | None = None) -> Outcome:
    """Minimise ``TV(x)`` plus the weighted squared misfit; without noise, over the exact fits."""
    denoisers = [TotalVariationDenoiser(evidence.shape) for _ in evidence.level]
    root = evidence.share**0.5
    weight = _TV_WEIGHT / root
    noise = max(evidence.noise(_LAST_LEVEL / root), 1e-6)
    penalty = noise * root * np.interp(noise, (0, 1), _TV_PENALTY)
    # A step weighs TV by `weight`, and the squared misfit by deviation^2 / noise^2.
    deviation = noise * (weight / penalty) ** 0.5
    estimate = evidence.flat_blocks()
    noisy = estimate.copy()
    reflected = np.empty_like(estimate)
    for step in range(1, (most_steps or _TV_MOST_STEPS) + 1):
        # New arrays would take as long as the arithmetic, so these are updated in place.
        np.subtract(estimate, noisy, out=reflected)
        reflected += estimate
        move = evidence.correction(reflected, deviation)
        move += reflected
        move -= estimate
        converged = step > 1 and _size(move) <= _TV_TOLERANCE
        if converged:
            break
        move *= _TV_RELAXATION
        noisy += move
        estimate = _denoise(denoisers, noisy, weight)
    return Outcome(evidence.fitted(reflected, deviation), step, converged)


def plug_and_play(
    evidence: Evidence,
    make_denoiser: Callable[[int, int], Denoiser],
    n_steps: int | None,
    fade: float,
) -> Outcome:
    """Recover a picture with a denoiser, while the level of noise that it is told falls.

    ``make_denoiser(plane, n_steps)`` gives the denoiser of one plane of the canvas.

    References
    ----------
    S. V. Venkatakrishnan, C. A. Bouman and B. Wohlberg, "Plug-and-play priors for model based
    reconstruction", IEEE GlobalSIP 2013.
    """
    estimate = minimise_total_variation(evidence, _START_STEPS).canvas.astype(np.float32)
    contrast = max(_size(estimate - estimate.mean(axis=(0, 1))), _LEAST_CONTRAST)
    root = evidence.share**0.5
    without_noise = _LAST_LEVEL * contrast / root
    last = math.hypot(without_noise, _SHARE_OF_NOISE * evidence.noise(without_noise) / root)
    n_steps = n_steps or round(np.clip(_STEPS / root, *_STEP_RANGE))
    levels = np.geomspace(last, max(_FIRST_LEVEL * contrast, last), n_steps)[::-1].tolist()
    denoisers = [make_denoiser(plane, n_steps) for plane in range(evidence.shape[2])]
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
        target = 2 * ahead - before - fade * correction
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
