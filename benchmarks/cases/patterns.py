"""Designers whose rows are the fixed patterns of some hardware: one fit, beside plain NumPy."""

import numpy as np
import scipy.fft
import scipy.linalg

import cssim
from cases.base import Case, job, shape, signals, varied
from cases.designers import runs

N = 8192
M = varied(32)


def walsh_rows(rows):
    """Return the Hadamard rows with the fewest changes of sign."""
    H = scipy.linalg.hadamard(N, np.int8)
    changes = (H[:, 1:] != H[:, :-1]).sum(axis=1)
    return H[changes.argsort()[:rows]] / N**0.5


def cosine_rows(rows):
    return scipy.fft.idct(np.eye(rows, N), norm="ortho", workers=-1)


def variable_density_rows(rows):
    frequencies = np.arange(1, N // 2)
    weights = 1.0 / frequencies**2
    rng = np.random.default_rng(0)
    chosen = rng.choice(frequencies, rows // 2, replace=False, p=weights / weights.sum())
    phases = np.outer(chosen, np.arange(N) * (2 * np.pi / N))
    return np.vstack([np.cos(phases), np.sin(phases)]) * (2 / N) ** 0.5


def sparse_binary_rows(rows, ones=4):
    rng = np.random.default_rng(0)
    Phi = np.zeros((rows, N))
    for column in Phi.T:
        column[rng.choice(rows, ones, replace=False)] = ones**-0.5
    return Phi


UNTRAINED = {
    "ordered_hadamard": (cssim.OrderedHadamard, walsh_rows),
    "low_frequency": (cssim.LowFrequency, cosine_rows),
    "variable_density": (cssim.VariableDensity, variable_density_rows),
    "sparse_binary": (cssim.SparseBinary, sparse_binary_rows),
}


@job("designer", *UNTRAINED, inputs=["no data"])
def untrained(kind, name, scale):
    rows = round(M * scale)
    designer, peer = UNTRAINED[kind]
    X = np.random.default_rng(0).random((4, N))
    return Case(
        f"{rows:,} x {N:,}",
        lambda: designer(rows).fit(X),
        {"NumPy": lambda: peer(rows)},
        *runs(X, rows, kind),
        largest_scale=N / 2 / M,
    )


def strongest_cosines(X):
    order = scipy.fft.dct(X, norm="ortho", workers=-1).var(axis=0).argsort()[::-1]
    return scipy.fft.idct(np.eye(X.shape[1])[order[:M]], norm="ortho")


def raking_signs(X, share=0.7):
    covariance = np.cov(X.T)
    covariance *= share / covariance.diagonal().mean()
    factor = np.linalg.cholesky(covariance + (1 - share) * np.eye(len(covariance)))
    return np.sign(np.random.default_rng(0).standard_normal((M, len(factor))) @ factor.T) / M**0.5


def pivot_samples(X):
    width = X.shape[1]
    _, axes = scipy.linalg.eigh(np.cov(X.T), subset_by_index=(width - M, width - 1))
    _, pivots = scipy.linalg.qr(axes.T, mode="r", pivoting=True)
    return np.eye(width)[pivots[:M]]


TRAINED = {
    "variance_order": (cssim.VarianceOrder, {"basis": "dct"}, strongest_cosines),
    "rakeness": (cssim.Rakeness, {}, raking_signs),
    "qr_pivots": (cssim.QRPivots, {}, pivot_samples),
}


@job("designer", *TRAINED, inputs=["patches"])
def trained(kind, name, scale):
    X = signals(name, 1000 * scale)
    designer, keys, peer = TRAINED[kind]
    return Case(
        shape(X),
        lambda: designer(M, **keys).fit(X).components_,
        {"NumPy": lambda: peer(X)},
        *runs(X, M, kind, **keys),
    )
