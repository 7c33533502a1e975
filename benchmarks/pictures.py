"""Pictures under priors: Set11, total variation beside its peers, and a large picture.

Name the parts to run: set11, peers, large. The first needs set11/, bsd400/ and block_matrices/ in
CSSIM_DATA, and the second needs PyLops with PyProximal, and SigPy.
"""

import sys
import warnings
from functools import partial

import numpy as np
from common import clock, data_dir, header, peak_megabytes, row

import cssim
from cssim.files.read import source_files
from cssim.sensing.design_file import read_matrix
from cssim.signals.image import load_picture

#: Every method is stopped once its PSNR is this near to that of the converged answer, in decibels.
NEAR = 0.1


def pictures(folder):
    return [cssim.read_image(file) for file in source_files(data_dir() / folder)]


def quality(picture, estimate):
    """Score as the published tables do, after clipping to the range of the pixels."""
    return cssim.image_quality(picture, estimate.clip(0, 1))


def set11():
    seconds, prior = clock(partial(cssim.PatchPrior().fit, pictures("bsd400")))
    print(f"Learning the prior from bsd400: {seconds:.1f} s\n")
    tests = pictures("set11")
    header("rate", "prior", "PSNR", "SSIM", "s for all 11")
    for percent in (4, 10, 25):
        Phi = read_matrix(data_dir() / f"block_matrices/phi_0_{percent}_1089.mat")
        for name, each in {"tv": "tv", "patches": prior}.items():
            scores = []
            for picture in tests:
                sensor = cssim.ImageSensor(Phi, picture.shape)
                seconds, found = clock(partial(sensor.recover, sensor.measure(picture), prior=each))
                score = quality(picture, found.image)
                scores.append((score.psnr, score.ssim, seconds))
            psnr, ssim, seconds = np.mean(scores, axis=0)
            row(f"{percent}%", name, psnr, ssim, seconds * len(tests))


def by_pyproximal(project, start, step, n_steps, watch):
    import pylops
    import pyproximal

    class Fit(pyproximal.ProxOperator):
        def __call__(self, x):
            return True

        def prox(self, x, tau):
            return project(x.reshape(start.shape)).ravel()

    gradient = pylops.Gradient(start.shape, kind="forward", dtype="float32")
    x = pyproximal.optimization.primaldual.PrimalDual(
        Fit(),
        pyproximal.L21(ndim=2),
        gradient,
        start.ravel(),
        tau=step,
        mu=1 / (8 * step),
        niter=n_steps,
        callback=lambda x: watch(x.reshape(start.shape)),
    )
    return x.reshape(start.shape)


def by_sigpy(project, start, step, n_steps, watch):
    import sigpy

    # SigPy's own differences wrap round the picture, which costs accuracy, so those are masked.
    inside = np.ones((2, *start.shape), np.float32)
    inside[0, 0] = 0
    inside[1, :, 0] = 0
    gradient = sigpy.linop.FiniteDifference(start.shape)
    x = start.copy()

    def onto_unit_disks(_, field):
        field = field * inside
        return field / np.maximum(np.sqrt(field[0] ** 2 + field[1] ** 2), 1)

    method = sigpy.alg.PrimalDualHybridGradient(
        onto_unit_disks,
        lambda _, x: project(x),
        gradient,
        gradient.H,
        x,
        np.zeros_like(inside),
        tau=step,
        sigma=1 / (8 * step),
        max_iter=n_steps,
    )
    while not method.done():
        method.update()
        watch(x)
    return x


def projector(sensor, Y):
    """Return the projection onto the pictures that fit Y. Peers get it free of its set-up."""
    if isinstance(sensor.Phi, np.ndarray):
        Q, R = np.linalg.qr(sensor.Phi.T)
        readings = (Y @ np.linalg.inv(R)).astype(np.float32)
        Q = Q.astype(np.float32)
        grid = (-1, sensor.block[0], sensor.shape[1] // sensor.block[1], sensor.block[1])

        def project(x):
            blocks = x.reshape(grid).swapaxes(1, 2).reshape(len(Y), -1)
            return sensor.from_blocks(blocks + (readings - blocks @ Q) @ Q.T)

        return project
    M, N = sensor.Phi.shape

    def project_whole(x):
        step = sensor.Phi.rmatvec((Y[0] - sensor.Phi.matvec(x.ravel())) * (M / N))
        return x + step.reshape(x.shape).astype(np.float32)

    return project_whole


def fewest_steps(peer, project, start, picture, goal):
    """Return the fewest steps in which a peer reaches a PSNR, and the step size that does it."""
    best = (150, None)
    for step in (0.04, 0.02, 0.08, 0.01):
        errors = []
        peer(project, start, step, best[0], lambda x, e=errors: e.append(error_of(x, picture)))
        reached = np.flatnonzero(np.array(errors) <= 10 ** (-goal / 10))
        if len(reached):
            best = (int(reached[0]) + 1, step)
    return best


def error_of(estimate, picture):
    return np.mean((estimate.clip(0, 1) - picture) ** 2)


def peers():
    picture = load_picture("camera")
    designs = {
        "Hadamard, whole, 25%": cssim.Hadamard(picture.size // 4),
        "Hadamard, whole, 10%": cssim.Hadamard(picture.size // 10),
        "Gaussian, blocks of 32, 10%": cssim.Gaussian(102).draw(1024),
    }
    header("512 x 512", "by", "steps", "PSNR", "s", "times ours")
    for name, design in designs.items():
        sensor = cssim.ImageSensor(design, picture.shape)
        Y = sensor.measure(picture)
        goal = quality(picture, sensor.recover(Y).image).psnr - NEAR
        for n_steps in range(14, 100, 2):
            if quality(picture, sensor.recover(Y, steps=n_steps).image).psnr >= goal:
                break
        ours, found = clock(partial(sensor.recover, Y, steps=n_steps), 4)
        row(name, "cssim", n_steps, quality(picture, found.image).psnr, ours, 1.0)
        project = projector(sensor, Y)
        start = project(np.full(picture.shape, picture.mean(), np.float32))
        for label, peer in {"PyLops": by_pyproximal, "SigPy": by_sigpy}.items():
            n_steps, step = fewest_steps(peer, project, start, picture, goal)
            seconds, x = clock(partial(peer, project, start, step, n_steps, lambda x: None), 3)
            row(name, label, n_steps, quality(picture, x).psnr, seconds, seconds / ours)


def large():
    names = ("camera", "moon", "brick", "astronaut")
    tiles = [load_picture(name) for name in names]
    picture = np.block([[np.rot90(tile, turns) for tile in tiles] for turns in range(4)])
    prior = cssim.PatchPrior().fit([load_picture(name) for name in ("chelsea", "coffee", "coins")])
    designs = {
        "Gaussian, blocks of 32": cssim.Gaussian(256).draw(1024),
        "Hadamard, whole": cssim.Hadamard(picture.size // 4),
    }
    header("2,048 x 2,048 from 25%", "prior", "PSNR", "s", "peak MB so far")
    for name, design in designs.items():
        sensor = cssim.ImageSensor(design, picture.shape)
        Y = sensor.measure(picture)
        for label, each in {"tv": "tv", "patches": prior}.items():
            seconds, found = clock(partial(sensor.recover, Y, prior=each))
            psnr = -10 * np.log10(error_of(found.image, picture))
            row(name, label, psnr, seconds, round(peak_megabytes()))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {"set11": set11, "peers": peers, "large": large}
    for part in sys.argv[1:] or parts:
        parts[part]()
        print()
