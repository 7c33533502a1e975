"""Signal models: building one and drawing from it. Dictionaries: analysing a batch."""

from pathlib import Path

import manifolds
import numpy as np
import pywt
import random_designs
import scipy.fft
import scipy.io
import skimage.io
import wfdb
from common import data_dir
from skimage.feature import hog
from skimage.util import view_as_windows
from sklearn.datasets import load_digits
from sklearn.decomposition import MiniBatchDictionaryLearning

import cssim
from cases.base import Case, ecg, from_file, job, mosaic, saved, scratch, shape, signals, study
from cssim.signals.coil import Coil20
from cssim.signals.descriptors import GradientHistograms
from cssim.signals.file import DataFile
from cssim.signals.image import Image
from cssim.signals.manifolds.radar import CVDomes

MANIFOLDS = {
    "disk": (cssim.Disk(5.5), {"radius": 5.5}, manifolds.numpy_disks),
    "square": (cssim.Square(5.5), {"side": 5.5}, manifolds.numpy_squares),
    "pulse": (cssim.Pulse(width=7), {"width": 7}, manifolds.numpy_pulses),
    "chirp": (cssim.Chirp(width=14), {"width": 14}, manifolds.numpy_chirps),
    "simulated_radar": (cssim.SimulatedRadar(size=96), {"size": 96}, manifolds.numpy_radar),
}
rng = np.random.default_rng(0)


#: A slow peer draws or describes only so many signals.
FEW = 1000


def drawing(n, model, peers, signal):
    """Return the case of drawing n signals. Its scenario draws them as the ends of secants."""
    return Case(f"{n:,} signals", lambda: model.draw(n, rng), peers, study(signal, trials=n // 2))


def render(model, peer, n):
    return peer(model, rng.uniform(*model.bounds.T, (n, len(model.bounds))))


@job("signal", *MANIFOLDS, inputs=["rendered"])
def manifold(kind, name, scale):
    n = round(2000 * scale)
    model, keys, peer = MANIFOLDS[kind]
    share = min(n, FEW if kind == "simulated_radar" else 20 * FEW)
    peers = {"NumPy": (lambda: render(model, peer, share), n / share)}
    return drawing(n, model, peers, {"kind": kind} | keys)


@job("signal", "moving_image", inputs=["rendered"])
def moving_image(kind, name, scale):
    n = round(FEW * scale)
    keys = {"shift": (-3, 3), "rotation": (0, 90), "scale": (0.7, 1.1)}
    model = cssim.MovingImage(manifolds.IMAGE, **keys)
    peers = {"scikit-image": (lambda: render(model, manifolds.skimage_warps, FEW), n / FEW)}
    return drawing(n, model, peers, {"kind": kind, "path": saved(manifolds.IMAGE)} | keys)


@job("signal", "union", inputs=["rendered"])
def union(kind, name, scale):
    n = round(2000 * scale)
    members = {member: MANIFOLDS[member] for member in ("disk", "square")}

    def peer():
        X = np.empty((n, 16, 16))
        which = rng.integers(2, size=n)
        for index, (model, _, plain) in enumerate(members.values()):
            X[which == index] = render(model, plain, (which == index).sum())

    model = cssim.Union([model for model, _, _ in members.values()])
    specs = [{"kind": member} | keys for member, (_, keys, _) in members.items()]
    return drawing(n, model, {"NumPy": peer}, {"kind": kind, "members": specs})


@job("signal", "sparse", "compressible", inputs=["300 spikes"])
def in_dictionary(kind, name, scale):
    n = round(2000 * scale)
    spikes = cssim.Identity(300)
    signal = {"kind": kind, "dictionary": {"kind": "identity", "size": 300}}
    if kind == "sparse":
        peers = {"NumPy": lambda: random_designs.numpy_sparse(n, 300, 11)}
        return drawing(n, cssim.Sparse(spikes, 11), peers, signal | {"sparsity": 11})
    peers = {"NumPy": lambda: random_designs.numpy_compressible(n, 300)}
    return drawing(n, cssim.Compressible(spikes), peers, signal)


def reading(size, ours, peers, signal, **options):
    """Return the case of reading a file. Its scenario does little else."""
    return Case(size, ours, peers, study(signal, 2, train=100, trials=100), **options)


@job("signal", "file", inputs=["patches"])
def data_file(kind, name, scale):
    X = signals(name, 2000 * scale)
    signal = from_file(X)
    path = signal["path"]
    return reading(
        shape(X), lambda: DataFile(path, samples_axis=0), {"NumPy": lambda: np.load(path)}, signal
    )


@job("signal", "digits", inputs=["its one size"])
def digits(kind, name, scale):
    return reading("1,797 x 64", cssim.Digits, {"scikit-learn": load_digits}, kind, largest_scale=1)


@job("signal", "coil20", inputs=["its one size"])
def coil20(kind, name, scale):
    path = data_dir() / "COIL20.mat"
    peers = {"SciPy": lambda: scipy.io.loadmat(path)}
    signal = {"kind": kind, "path": str(path)}
    return reading("1,440 x 1,024", lambda: Coil20(path), peers, signal, largest_scale=1)


@job("signal", "cvdomes", inputs=["radar"])
def cvdomes(kind, name, scale):
    """Read simulated returns from a file laid out as the real ones are."""
    X = signals(name, 5000 * scale)
    path = Path(scratch.name, "dome.mat")
    scipy.io.savemat(path, {"data": {"azim": np.linspace(0, 360, len(X)), "hh": X.T}})
    peers = {"SciPy": lambda: scipy.io.loadmat(path)}
    signal = {"kind": kind, "path": str(path), "size": 64}
    return reading(shape(X), lambda: CVDomes(path, size=64), peers, signal)


@job("signal", "recording", inputs=["ECG"])
def recording(kind, name, scale):
    samples = np.resize(ecg(), round(200_000 * scale))
    wfdb.wrsamp("long", 360, ["mV"], ["lead"], samples[:, None], fmt=["16"], write_dir=scratch.name)
    record = Path(scratch.name, "long")
    path = record.with_suffix(".hea")
    peers = {"wfdb": lambda: wfdb.rdrecord(str(record))}
    signal = {"kind": kind, "path": str(path), "window": 256}
    return reading(f"{len(samples):,} samples", lambda: cssim.Recording(path, 256), peers, signal)


def picture_file(count):
    """Return the path of a PNG file of about `count` photographs, and its size."""
    picture = mosaic(count)
    path = Path(scratch.name, "mosaic.png")
    skimage.io.imsave(path, picture)
    return path, shape(picture)


@job("signal", "image", inputs=["photographs"])
def image(kind, name, scale):
    path, size = picture_file(16 * scale)
    # The scenario takes a small part, as recovering a picture would outweigh reading it.
    signal = {"kind": kind, "path": saved(mosaic(1)[:64, :64])}
    task = {"kind": "image", "solver": {"kind": "basis_pursuit", "max_iter": 2}}
    return Case(
        size,
        lambda: Image(path=path),
        {"scikit-image": lambda: skimage.io.imread(path) / 255},
        study(signal, 1000, task, "hadamard", trials=1),
    )


@job("signal", "patches", inputs=["photographs"])
def patches(kind, name, scale):
    path, size = picture_file(4 * scale)

    def peer():
        X = view_as_windows(skimage.io.imread(path) / 255, 8, 4).reshape(-1, 64)
        return X[X.any(axis=1)]

    signal = {"kind": kind, "path": str(path), "stride": 4}
    return reading(size, lambda: cssim.Patches(8, path, stride=4), {"scikit-image": peer}, signal)


@job("signal", "gradient_histograms", inputs=["patches"])
def descriptors(kind, name, scale):
    images = signals(name, FEW * scale).reshape(-1, 24, 24)
    options = {"orientations": 8, "pixels_per_cell": (4, 4), "cells_per_block": (6, 6)}

    def peer():
        return [hog(image, **options) for image in images[:FEW]]

    return Case(
        shape(images),
        lambda: GradientHistograms(cssim.Dataset(images), cells=6),
        {"scikit-image": (peer, len(images) / FEW)},
        study({"kind": kind, "images": from_file(images), "cells": 6}),
    )


DICTIONARIES = "identity", "dct", "fourier", "wavelet", "gabor", "union", "gaussian", "file"


@job("dictionary", *DICTIONARIES, inputs=["patches"])
def dictionary(kind, name, scale):
    X = signals(name, FEW * scale)
    N = X.shape[1]

    def cosines():
        return scipy.fft.dct(X, norm="ortho", workers=-1)

    def wavelets():
        return np.hstack(pywt.wavedec(X, "db4", "periodization", level=3))

    # For each kind: its class, its keys, and its peers, unless that is a product with its atoms.
    build, keys, peers = {
        "identity": (cssim.Identity, {"size": N}, {"NumPy": X.copy}),
        "dct": (cssim.DCT, {"size": N}, {"SciPy": cosines}),
        "fourier": (
            cssim.FourierBasis,
            {"size": N},
            {"SciPy": lambda: scipy.fft.fft(X, workers=-1)},
        ),
        "wavelet": (cssim.Wavelet, {"size": N, "levels": 3}, {"PyWavelets": wavelets}),
        "gabor": (cssim.Gabor, {"size": N}, {}),
        "union": (
            lambda parts: cssim.DictionaryUnion([cssim.Identity(N), cssim.DCT(N)]),
            {"parts": [{"kind": "identity", "size": N}, {"kind": "dct", "size": N}]},
            {"SciPy": lambda: np.hstack([X, cosines()])},
        ),
        "gaussian": (cssim.GaussianAtoms, {"size": N, "n_atoms": 2 * N}, {}),
        "file": (cssim.AtomFile, {"path": saved(X[:FEW] + 0.1), "samples_axis": 0}, {}),
    }[kind]
    made = build(**keys)
    adjoint = made.atoms.conj().T
    signal = {"kind": "sparse", "sparsity": 3, "dictionary": {"kind": kind} | keys}
    return Case(
        shape(X),
        lambda: made.analyze(X),
        peers or {"NumPy product": lambda: X @ adjoint},
        study(signal, trials=len(X) // 2),
    )


@job("dictionary", "learned", inputs=["ECG"])
def learned(kind, name, scale):
    X = signals(name, 300 * scale)
    keys = {"n_atoms": 32, "n_train": len(X), "epochs": 1}
    atoms = {"kind": kind, "signal": from_file(X)} | keys
    peer = MiniBatchDictionaryLearning(32, alpha=0.1, max_iter=1, random_state=0)
    return Case(
        shape(X),
        lambda: cssim.LearnedAtoms(cssim.Dataset(X), **keys).atoms,
        {"scikit-learn": lambda: peer.fit(X / np.linalg.norm(X, axis=1).mean())},
        study({"kind": "sparse", "sparsity": 3, "dictionary": atoms}, trials=100),
    )
