"""Signal models: building one and drawing from it. Dictionaries: analysing a batch."""

from pathlib import Path

import manifolds
import numpy as np
import pywt
import random_designs
import scipy.fft
import scipy.io
import skimage.io
from common import data_dir
from skimage.feature import hog
from skimage.util import view_as_windows
from sklearn.datasets import load_digits
from sklearn.decomposition import MiniBatchDictionaryLearning

import cssim
from cases.base import Case, entry, labelled, saved, scratch, shape, signals, study, varied
from cssim.signals.coil import Coil20
from cssim.signals.descriptors import GradientHistograms
from cssim.signals.file import DataFile
from cssim.signals.image import Image
from cssim.signals.manifolds.radar import CVDomes

DRAWS = dict(zip(("small", "large"), varied(200, 8000), strict=True))
MANIFOLDS = {
    "disk": (cssim.Disk(5.5), {"radius": 5.5}, manifolds.numpy_disks),
    "square": (cssim.Square(5.5), {"side": 5.5}, manifolds.numpy_squares),
    "pulse": (cssim.Pulse(width=7), {"width": 7}, manifolds.numpy_pulses),
    "chirp": (cssim.Chirp(width=14), {"width": 14}, manifolds.numpy_chirps),
    "simulated_radar": (cssim.SimulatedRadar(size=96), {"size": 96}, manifolds.numpy_radar),
}
rng = np.random.default_rng(0)


def drawn(n, model, peers, signal):
    return Case(f"{n:,} signals", lambda: model.draw(n, rng), peers, study(signal, trials=n // 2))


def render(model, peer, n):
    return peer(model, rng.uniform(*model.bounds.T, (n, len(model.bounds))))


@entry("signal", *MANIFOLDS)
def manifold(kind, name, scale):
    n, (model, keys, peer) = DRAWS[name] * scale, MANIFOLDS[kind]
    few = min(n, 1000) if kind == "simulated_radar" else n
    peers = {"NumPy": (lambda: render(model, peer, few), n / few)}
    return drawn(n, model, peers, {"kind": kind} | keys)


@entry("signal", "moving_image")
def moving_image(kind, name, scale):
    n, keys = DRAWS[name] * scale, {"shift": (-3, 3), "rotation": (0, 90), "scale": (0.7, 1.1)}
    model = cssim.MovingImage(manifolds.IMAGE, **keys)
    peers = {"scikit-image": (lambda: render(model, manifolds.skimage_warps, 100), n / 100)}
    return drawn(n, model, peers, {"kind": kind, "path": saved(manifolds.IMAGE)} | keys)


@entry("signal", "union")
def union(kind, name, scale):
    n, members = DRAWS[name] * scale, [MANIFOLDS["disk"], MANIFOLDS["square"]]

    def peer():
        X, which = np.empty((n, 16, 16)), rng.integers(2, size=n)
        for k, (model, _, plain) in enumerate(members):
            X[which == k] = render(model, plain, (which == k).sum())

    signal = {"kind": kind, "members": [{"kind": k} | MANIFOLDS[k][1] for k in ("disk", "square")]}
    return drawn(n, cssim.Union([member[0] for member in members]), {"NumPy": peer}, signal)


@entry("signal", "sparse", "compressible")
def in_dictionary(kind, name, scale):
    n, spikes = DRAWS[name] * scale, cssim.Identity(300)
    signal = {"kind": kind, "dictionary": {"kind": "identity", "size": 300}}
    if kind == "sparse":
        peers = {"NumPy": lambda: random_designs.numpy_sparse(n, 300, 11)}
        return drawn(n, cssim.Sparse(spikes, 11), peers, signal | {"sparsity": 11})
    peers = {"NumPy": lambda: random_designs.numpy_compressible(n, 300)}
    return drawn(n, cssim.Compressible(spikes), peers, signal)


def read(size, ours, name, peer, signal):
    return Case(size, ours, {name: peer}, study(signal, 2, trials=100), library=True)


@entry("signal", "file", inputs=("COIL-20", "radar", "Fashion"))
def data_file(kind, name, scale):
    path = saved(X := signals(name, scale))
    signal = {"kind": kind, "path": path, "samples_axis": 0}
    return read(shape(X), lambda: DataFile(path, None, 0), "NumPy", lambda: np.load(path), signal)


@entry("signal", "digits", inputs=("its one size",))
def digits(kind, name, scale):
    return read("1,797 x 64", cssim.Digits, "scikit-learn", load_digits, kind)


@entry("signal", "coil20", inputs=("its one size",))
def coil20(kind, name, scale):
    path = data_dir() / "COIL20.mat"
    signal = {"kind": kind, "path": str(path)}
    return read(
        "1,440 x 1,024", lambda: Coil20(path), "SciPy", lambda: scipy.io.loadmat(path), signal
    )


@entry("signal", "cvdomes")
def cvdomes(kind, name, scale):
    """Read simulated returns from a file laid out as the real ones are."""
    X, path = labelled("radar", DRAWS[name] * scale)[0], Path(scratch.name, "dome.mat")
    scipy.io.savemat(path, {"data": {"azim": np.linspace(0, 360, len(X)), "hh": X.T}})
    signal = {"kind": kind, "path": str(path)}
    return read(shape(X), lambda: CVDomes(path), "SciPy", lambda: scipy.io.loadmat(path), signal)


def picture_file(name, scale):
    """Return the path of a PNG mosaic of Fashion-MNIST, and its size."""
    across = 4 if name == "small" else 24
    tiles = labelled("Fashion", across * across * scale)[0].reshape(-1, across, 28, 28)
    picture = (255 * tiles.swapaxes(1, 2).reshape(-1, across * 28)).astype(np.uint8)
    skimage.io.imsave(path := Path(scratch.name, "mosaic.png"), picture)
    return path, shape(picture)


@entry("signal", "image")
def image(kind, name, scale):
    path, size = picture_file(name, scale)
    task = {"kind": "image", "solver": {"kind": "basis_pursuit", "max_iter": 2}}
    scenario = study({"kind": kind, "path": str(path)}, 3000, task, "hadamard", trials=1)
    peers = {"scikit-image": lambda: skimage.io.imread(path) / 255}
    return Case(size, lambda: Image(path=path), peers, scenario, library=True)


@entry("signal", "patches")
def patches(kind, name, scale):
    path, size = picture_file(name, scale)

    def peer():
        X = view_as_windows(skimage.io.imread(path) / 255, 8, 4).reshape(-1, 64)
        return X[X.any(axis=1)]

    signal = {"kind": kind, "path": str(path), "stride": 4}
    return read(size, lambda: cssim.Patches(8, path, stride=4), "scikit-image", peer, signal)


@entry("signal", "gradient_histograms")
def descriptors(kind, name, scale):
    images = labelled("Fashion", varied(100 if name == "small" else 2000)[0] * scale)[0].reshape(
        -1, 28, 28
    )
    options = {"orientations": 8, "pixels_per_cell": (4, 4), "cells_per_block": (7, 7)}
    source = {"kind": "file", "path": saved(images), "samples_axis": 0}
    return Case(
        shape(images),
        lambda: GradientHistograms(cssim.Dataset(images), cells=7),
        {"scikit-image": (lambda: [hog(x, **options) for x in images[:100]], len(images) / 100)},
        study({"kind": kind, "images": source, "cells": 7}),
    )


@entry("dictionary", "identity", "dct", "fourier", "wavelet", "gabor", "union", "gaussian", "file")
def dictionary(kind, name, scale):
    X = labelled("Fashion", varied(100 if name == "small" else 2000)[0] * scale)[0]
    X = X[:, 352:448].copy() if name == "small" else X
    N, pixels = X.shape[1], {"size": X.shape[1]}
    parts = [{"kind": "identity"} | pixels, {"kind": "dct"} | pixels]
    levels = {"wavelet": "db4", "mode": "periodization", "level": 3}
    build, keys, peers = {
        "identity": (cssim.Identity, pixels, {"NumPy": X.copy}),
        "dct": (cssim.DCT, pixels, {"SciPy": lambda: scipy.fft.dct(X, norm="ortho", workers=-1)}),
        "fourier": (cssim.FourierBasis, pixels, {"SciPy": lambda: scipy.fft.fft(X, workers=-1)}),
        "wavelet": (
            cssim.Wavelet,
            pixels | {"levels": 3},
            {"PyWavelets": lambda: np.hstack(pywt.wavedec(X, **levels))},
        ),
        "gabor": (cssim.Gabor, pixels, {}),
        "union": (
            lambda parts: cssim.DictionaryUnion([cssim.Identity(N), cssim.DCT(N)]),
            {"parts": parts},
            {"SciPy": lambda: np.hstack([X, scipy.fft.dct(X, norm="ortho", workers=-1)])},
        ),
        "gaussian": (cssim.GaussianAtoms, pixels | {"n_atoms": 2 * N}, {}),
        "file": (cssim.AtomFile, {"path": saved(X[:100] + 0.1), "samples_axis": 0}, {}),
    }[kind]
    made = build(**keys)
    adjoint = made.atoms.conj().T
    signal = {"kind": "sparse", "sparsity": 3, "dictionary": {"kind": kind} | keys}
    return Case(
        shape(X),
        lambda: made.analyze(X),
        peers | {"NumPy product": lambda: X @ adjoint},
        study(signal, trials=len(X) // 2),
        library=kind not in ("wavelet", "gabor"),
    )


@entry("dictionary", "learned")
def learned(kind, name, scale):
    X = labelled("Fashion", (100 if name == "small" else 300) * scale)[0][:, 100:700:20] + 0.01
    keys = {"n_atoms": 32, "n_train": len(X), "epochs": 1}
    source = {"kind": "file", "path": saved(X), "samples_axis": 0}
    signal = {
        "kind": "sparse",
        "sparsity": 3,
        "dictionary": {"kind": kind, "signal": source} | keys,
    }
    peer = MiniBatchDictionaryLearning(32, alpha=0.1, max_iter=1, random_state=0)
    return Case(
        shape(X),
        lambda: cssim.LearnedAtoms(cssim.Dataset(X), **keys),
        {"scikit-learn": lambda: peer.fit(X / np.linalg.norm(X, axis=1).mean())},
        study(signal, trials=100),
        library=True,
    )
