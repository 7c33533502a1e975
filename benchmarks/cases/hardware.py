"""Hardware: moving given rows onto a device, and designing patterns for it."""

import numpy as np
import scipy.fft
import scipy.linalg
from sklearn.neighbors import NeighborhoodComponentsAnalysis

import cssim
from cases.base import Case, from_file, job, labelled, saved, shape, signals, study, varied

N = 8192
M = varied(16)
#: The peer's descent toward signs is tried with each of these numbers of steps in turn.
DESCENT_STEPS = (25, 50, 100, 200, 400, 800)


def levels(Phi, count):
    stretched = (Phi / abs(Phi).max(axis=1, keepdims=True) + 1) / 2
    return np.round(stretched * (count - 1)) / (count - 1)


def two_ones_a_column(Phi):
    return (Phi >= np.partition(Phi, -2, axis=0)[-2]).astype(float)


def strongest_unused(coefficients):
    """Return rows that each mark the largest coefficient that no earlier row has taken."""
    sizes = abs(coefficients)
    marks = np.zeros(sizes.shape)
    for place, row in enumerate(sizes):
        chosen = row.argmax()
        marks[place, chosen] = 1
        sizes[place:, chosen] = -1
    return marks


def hadamard(X):
    """Apply the Walsh-Hadamard transform of length N as two small matrix products."""
    outer, inner = (scipy.linalg.hadamard(side, float) for side in (N // 128, 128))
    return (outer @ X.reshape(len(X), -1, 128) @ inner).reshape(X.shape)


def cosines(Phi):
    marks = strongest_unused(scipy.fft.dct(Phi, norm="ortho", workers=-1))
    return scipy.fft.idct(marks, norm="ortho", workers=-1)


def waves(Phi):
    marks = strongest_unused(scipy.fft.rfft(Phi, workers=-1).view(float))
    return scipy.fft.irfft(marks.view(complex), workers=-1)


NEAREST = {
    "signs": np.sign,
    "binary": lambda Phi: (Phi > 0).astype(float),
    "grey": lambda Phi: levels(Phi, 256),
    "sparse": two_ones_a_column,
    "pixels": strongest_unused,
    "hadamard": lambda Phi: hadamard(strongest_unused(hadamard(Phi))),
    "dct": cosines,
    "fourier": waves,
}


@job("hardware", *NEAREST, inputs=["no data"])
def nearest(kind, name, scale):
    """Find the nearest patterns to Gaussian rows, and the mixing that makes them orthogonal."""
    rows = round(M * scale)
    Phi = cssim.Gaussian(rows).draw(N)
    X = np.random.default_rng(0).random((8, N))

    def peer():
        patterns = NEAREST[kind](Phi)
        values, axes = np.linalg.eigh(patterns @ patterns.T)
        return patterns, (axes / values**0.5) @ axes.T

    def ours():
        sensor = cssim.Acquisition(Phi, X, hardware=kind)
        return sensor.Phi, sensor.mixing

    def squared_sine(answer):
        patterns = answer[0]
        energies = np.vecdot(patterns, patterns) * np.vecdot(Phi, Phi)
        return 1 - np.mean(np.vecdot(patterns, Phi) ** 2 / energies)

    scenario = study(from_file(X), rows, hardware=kind, trials=100, pictures=[])
    return Case(shape(Phi), ours, {"NumPy": peer}, scenario, error=squared_sine)


def unexplained(covariance, Phi):
    """Return the share of the variance that the best linear estimate from Phi's readings misses."""
    cross = Phi @ covariance
    return 1 - np.vdot(cross, np.linalg.solve(cross @ Phi.T, cross)) / np.trace(covariance)


def greedy_pixels(X):
    """Add the pixel that explains the most of what is left, M times."""
    left = np.cov(X.T)
    chosen = []
    for _ in range(M):
        pixel = (np.vecdot(left, left) / left.diagonal().clip(1e-12)).argmax()
        left -= np.outer(left[pixel], left[pixel] / left[pixel, pixel])
        chosen.append(pixel)
    return np.eye(len(left))[chosen]


def descend_to_signs(X, steps):
    """Descend on the unexplained variance, while pushing the entries ever harder to -1 and 1."""
    covariance = np.cov(X.T)
    width = len(covariance)
    axes = scipy.linalg.eigh(covariance, subset_by_index=(width - M, width - 1))[1].T
    relaxed = 0.3 * axes / abs(axes).mean()
    velocity = np.zeros_like(relaxed)
    for push in np.linspace(0, 0.1, steps):
        cross = relaxed @ covariance
        decoder = np.linalg.solve(cross @ relaxed.T, cross)
        downhill = decoder @ covariance - (decoder @ decoder.T) @ cross
        velocity = 0.8 * velocity + 0.03 * downhill / downhill.std(axis=1, keepdims=True)
        relaxed = ((1 + push) * relaxed + velocity).clip(-1, 1)
    return np.sign(relaxed)


@job("designer", "buildable", inputs=["patches, pixels", "patches, signs"])
def buildable(kind, name, scale):
    """Make PCA buildable. The descent gets the fewest steps that match cssim's score, if any do."""
    source, hardware = name.split(", ")
    X = signals(source, 2000 * scale)
    covariance = np.cov(X.T)
    design = cssim.Buildable(cssim.PCA(M, on="points"), hardware)
    peer = {"NumPy, greedy": lambda: greedy_pixels(X)}
    if hardware == "signs":
        goal = unexplained(covariance, design.fit(X).patterns_)
        for steps in DESCENT_STEPS:
            if unexplained(covariance, descend_to_signs(X, steps)) <= goal:
                break
        peer = {"NumPy descent": lambda: descend_to_signs(X, steps)}
    sensing = {"kind": "pca", "on": "points"}
    keys = {"hardware": hardware, "train": len(X), "test": from_file(X[:4] / 2, "test")}
    return Case(
        shape(X),
        lambda: design.fit(X).patterns_,
        peer,
        study(from_file(X), M, sensing=sensing, trials=100, **keys),
        error=lambda Phi: unexplained(covariance, Phi),
    )


@job("designer", "trained", inputs=["ECG"])
def trained(kind, name, scale, rows=4):
    """Train rows to classify. Both sides are scored by the mixture classifier, on other signals."""
    both, labels = labelled(name, 2000 * scale)
    X, test = np.split(both, [len(both) // 2])
    y, truth = np.split(labels, [len(X)])

    def error_rate(Phi):
        return np.mean(cssim.MixtureClassifier(Phi).fit(X, y).predict(test @ Phi.T) != truth)

    peer = NeighborhoodComponentsAnalysis(rows, init="pca", random_state=0)
    signal = from_file(both) | {"labels": saved(labels, "y")}
    return Case(
        shape(X),
        lambda: cssim.TaskTrained(rows, task="classify").fit(X, y).components_,
        {"scikit-learn NCA": lambda: peer.fit(X, y).components_},
        study(signal, rows, "classify", kind, train=len(X), trials=100),
        error=error_rate,
        largest_scale=4,
    )
