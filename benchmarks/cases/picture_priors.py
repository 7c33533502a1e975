"""Recovering a picture under a prior, from a quarter of the readings of each block."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import pictures
from skimage.restoration import denoise_nl_means

import cssim
from cases.base import VARIANT, Case, job, mosaic, photographs, saved, scratch, shape, study

BLOCK = 20
M = BLOCK**2 // 4
#: The strengths of the denoiser in the peer's steps, for pixels in [0, 1].
NOISE_LEVELS = np.geomspace(0.15, 0.02, 20)


@cache
def sensed(n_photographs):
    """Return a picture, its sensor, its readings, and the projection onto what fits them."""
    picture = mosaic(n_photographs) / 255
    sensor = cssim.ImageSensor(cssim.Gaussian(M).draw(BLOCK**2), picture.shape)
    Y = sensor.measure(picture)
    return picture, sensor, Y, pictures.projector(sensor, Y)


def case(n_photographs, prior, prior_in_scenario, peers):
    picture, sensor, Y, _ = sensed(n_photographs)
    task = {"kind": "image", "prior": prior_in_scenario, "path": saved(picture, "picture")}
    return Case(
        shape(picture),
        lambda: sensor.recover(Y, prior=prior).image,
        peers,
        study({"kind": "patches", "size": BLOCK}, M, task, trials=1),
        error=lambda found: pictures.quality(picture, found).psnr,
        largest_scale=1,
    )


@cache
def primal_dual_peers(n_photographs):
    """Return the peers, each with the step size and the fewest steps that near cssim's PSNR."""
    picture, sensor, Y, project = sensed(n_photographs)
    goal = pictures.quality(picture, sensor.recover(Y).image).psnr - pictures.NEAR
    start = project(np.full(picture.shape, picture.mean(), np.float32))
    n_steps, step = pictures.fewest_steps(pictures.by_sigpy, project, start, picture, goal)
    # Both libraries run the same iteration, so the settings of one serve the other.
    ways = {"PyLops": pictures.by_pyproximal, "SigPy": pictures.by_sigpy}
    arguments = project, start, step, n_steps, lambda x: None
    return {name: partial(way, *arguments) for name, way in ways.items()}


@job("task", "image", inputs=["photographs, total variation"])
def total_variation(kind, name, scale):
    return case(4, "tv", "tv", primal_dual_peers(4))


@cache
def patch_prior():
    """Return a prior from photographs that no mosaic here holds, and its file."""
    others = photographs()[(VARIANT + np.arange(10, 16)) % 400]
    prior = cssim.PatchPrior(n_patches=30_000).fit(list(others))
    path = str(Path(scratch.name, "prior.npz"))
    prior.save(path)
    return prior, path


@job("task", "image", inputs=["photographs, patch prior"])
def patches(kind, name, scale):
    picture, _, _, project = sensed(1)

    def plug_and_play():
        x = project(np.full(picture.shape, picture.mean(), np.float32))
        for level in NOISE_LEVELS:
            x = project(denoise_nl_means(x, 5, 5, h=float(level)))
        return x

    return case(1, *patch_prior(), {"scikit-image, non-local means": plug_and_play})
