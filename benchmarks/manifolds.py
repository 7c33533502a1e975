"""Rendering and refinement against NumPy, scikit-image and SciPy, at equal accuracy."""

import numpy as np
from common import clock, header, row
from scipy.optimize import least_squares
from scipy.spatial import cKDTree
from skimage.transform import SimilarityTransform, warp

import cssim
from cssim.signals.manifolds.moving_image import MovingImage
from cssim.signals.manifolds.pulses import Chirp, Pulse
from cssim.signals.manifolds.radar import SimulatedRadar
from cssim.signals.manifolds.shapes import Disk, Square

COUNT = 10_000
IMAGE = np.random.default_rng(0).random((32, 32))


def numpy_disks(model, centres):
    r = model.radius
    t = (np.arange(17) - centres[:, :, None]).clip(-r, r)
    strips = (abs(t) * np.sqrt(r * r - t * t) + r * r * np.arcsin(abs(t) / r)) / 2
    u, v = t[:, 0, :, None], t[:, 1, None]
    cut = np.sign(u * v) * (strips[:, 0, :, None] + strips[:, 1, None] - np.pi * r * r / 4)
    return np.diff(np.diff(np.where(u * u + v * v <= r * r, u * v, cut), axis=1), axis=2)


def numpy_squares(model, centres):
    half = model.side / 2
    overlaps = np.diff((np.arange(17) - centres[:, :, None]).clip(-half, half))
    return np.einsum("ni,nj->nij", overlaps[:, 0], overlaps[:, 1])


def numpy_pulses(model, delays):
    return np.exp(-((np.arange(128) - delays) ** 2) / (2 * model.width**2))


def numpy_chirps(model, delays):
    t = np.arange(128) - delays
    return numpy_pulses(model, delays) * np.cos(
        2 * np.pi * t * (model.frequency + model.rate * t / 2)
    )


def numpy_radar(model, azimuths):
    angle, (x, y, strength, faces, directivity) = np.radians(azimuths), model.scatterers.T
    delays = (x * np.cos(angle) + y * np.sin(angle)) / 299_792_458
    weights = strength * np.exp(directivity * (np.cos(angle - faces) - 1))
    return weights[:, None] @ np.exp(4j * np.pi * delays[:, :, None] * model.frequencies)


def skimage_warps(model, poses):
    centre = SimilarityTransform(translation=(-15.5, -15.5))
    motions = (
        centre
        + SimilarityTransform(scale=s, rotation=-np.radians(a), translation=(c + 15.5, r + 15.5))
        for r, c, a, s in poses
    )
    return np.array(
        [warp(IMAGE, np.linalg.inv(motion.params), order=1, clip=False) for motion in motions]
    )


def rendering(name, model, peer_name, peer, peer_count=COUNT):
    parameters = model.draw(COUNT, np.random.default_rng(0)).parameters
    ours, X = clock(lambda: model.render(parameters), repeats=5)
    theirs, expected = clock(lambda: peer(model, parameters[:peer_count]), repeats=3)
    assert np.allclose(X[:peer_count], expected.reshape(peer_count, -1), atol=1e-7)
    row(name, f"{1e3 * ours:.1f} ms", peer_name, f"{theirs * COUNT / peer_count / ours:.1f}x")


def refinement(name, model, M, noise, peer_count=200):
    rng = np.random.default_rng(0)
    Phi, truth = rng.normal(size=(M, model.n_features)) / 16, model.draw(COUNT, rng)
    Y = truth.X @ Phi.T + noise * rng.normal(size=(COUNT, M))
    ours, match = clock(lambda: cssim.ManifoldSearch(Phi, noise**2).fit(model).match(Y), repeats=2)
    grid = model.lattice()
    starts = grid[cKDTree(model.render(grid) @ Phi.T).query(Y[:peer_count])[1]]
    theirs, fits = clock(
        lambda: [
            least_squares(lambda p, y=y: Phi @ model.render(p) - y, start, method="lm")
            for y, start in zip(Y, starts, strict=False)
        ]
    )
    residuals = match.residual * (noise or 1)  # They were whitened.
    no_worse = np.array(
        [
            residual <= np.linalg.norm(fit.fun) * 1.0001 + 1e-7
            for residual, fit in zip(residuals, fits, strict=False)
            if (fit.x == fit.x.clip(*model.bounds.T)).all()  # SciPy's fastest method has no bounds
        ]
    )
    errors = abs(match.parameters - truth.parameters).max(axis=1)
    ratio = f"{theirs * COUNT / peer_count / ours:.0f}x"
    worst = "" if noise else f"{errors.max():.1g}"
    row(name, M, noise, f"{1e3 * ours:.0f} ms", ratio, f"{no_worse.mean():.1%}", worst)


def main():
    header("10,000 signals", "Rendering", "Peer", "Ratio")
    rendering("disk", Disk(), "NumPy", numpy_disks)
    rendering("square", Square(), "NumPy", numpy_squares)
    rendering("pulse", Pulse(), "NumPy", numpy_pulses)
    rendering("chirp", Chirp(), "NumPy", numpy_chirps)
    rendering("radar", SimulatedRadar(), "NumPy", numpy_radar, 1000)
    image = MovingImage(IMAGE, (-4, 4), (0, 360), (0.8, 1.2))
    rendering("32 x 32 image", image, "scikit-image", skimage_warps, 1000)
    print()
    header("Model", "M", "Noise", "10,000 fits", "vs SciPy", "Residual no larger", "Worst error")
    for name, model in ("square", Square(8)), ("disk", Disk()):
        for noise in (0, 0.05):
            refinement(name, model, 10, noise)


if __name__ == "__main__":
    main()
