"""The sparse solvers beside their fastest peers, on one thread and at equal accuracy.

    python benchmarks/sparse_solvers.py [spams] [other_peers] [numpy_versions]

cssim is timed on whole calls, with its checks, its Gram matrix and its certificate, in batches that
take it 0.1 s or more. SPAMS solves the same batches. The other peers take one signal at a time, and
are timed on the first few.
"""

import os

os.environ["NUMBA_NUM_THREADS"] = "1"

import math
import sys
import warnings
from functools import partial

import numpy as np
import sparse_numpy
import sparse_peers
from common import clock, header, row
from numpy.linalg import norm
from threadpoolctl import threadpool_limits

import cssim

#: M, K and the sparsity.
SIZES = [(64, 256, 8), (128, 512, 16), (256, 1024, 32), (512, 2048, 64)]
NOISE = 0.01
PENALTY = 0.03
LEAST_SECONDS = 0.1
#: No batch is smaller, as a Gram matrix alone could fill the time.
FEWEST_SIGNALS = 500


def problem(M, K, sparsity, n, field=float, coherent=False):
    """Return A, X, and measurements without and with noise. A is Gaussian, or oversampled waves."""
    rng = np.random.default_rng(0)

    def normal(*shape):
        values = rng.standard_normal(shape)
        return (values + 1j * rng.standard_normal(shape)) / 2**0.5 if field is complex else values

    if coherent:
        angles = np.pi * np.outer(np.arange(M) + 0.5, np.arange(K)) / K
        A = np.exp(2j * angles) if field is complex else np.cos(angles)
    else:
        A = normal(M, K)
    A /= norm(A, axis=0)
    X = np.zeros((n, K), field)
    np.put_along_axis(X, rng.random((n, K)).argsort()[:, :sparsity], normal(n, sparsity), axis=1)
    Y = X @ A.T
    return A, X, Y, Y + NOISE * normal(n, M)


def long_batch(solve, Y, fewest):
    """Return a batch that takes `solve` the least time to measure, by repeating Y as needed."""
    solve(Y[:2])
    n = fewest
    while True:
        batch = np.resize(Y, (n, Y.shape[1]))
        seconds = clock(partial(solve, batch), 2)[0]
        if seconds >= LEAST_SECONDS:
            return batch
        n = math.ceil(n * 1.3 * LEAST_SECONDS / seconds)


def l1_norms(A, Y, X):
    return abs(X).sum(axis=1)


def lasso_objectives(A, Y, X):
    return norm(X @ A.T - Y, axis=1) ** 2 / 2 + PENALTY * l1_norms(A, Y, X)


def accuracy(name, A, Y, ours, theirs):
    """Say how two solvers' answers compare, by what the problem asks for."""
    if name in sparse_numpy.TWINS:
        shares = [np.mean(norm(X @ A.T - Y, axis=1) < 1e-6) for X in (ours, theirs)]
        return "exact: {:.3f} and {:.3f}".format(*shares)
    objective = lasso_objectives if name == "lasso" else l1_norms
    excess = objective(A, Y, ours).sum() / objective(A, Y, theirs).sum() - 1
    residuals = [norm(X @ A.T - Y, axis=1).max() for X in (ours, theirs)]
    return "objective {:+.0e}; residual {:.3g} and {:.3g}".format(excess, *residuals)


def spams():
    header("solver", "problem", "signals", "s", "SPAMS, s", "ratio", "ours and SPAMS's")
    for (M, K, k), coherent in [*((size, False) for size in SIZES), (SIZES[0], True)]:
        A, _, clean, noisy = problem(M, K, k, 2000, coherent=coherent)
        columns = np.asfortranarray(A)
        jobs = [
            ("omp", clean, k),
            ("lasso", noisy, PENALTY),
            ("basis_pursuit", clean, 0.0),
            ("basis_pursuit", noisy, NOISE * M**0.5),
        ]
        for name, signals, setting in jobs:

            def solve(Y, name=name, A=A, setting=setting):
                return getattr(cssim, name)(A, Y, setting).coef

            Y = long_batch(solve, signals, FEWEST_SIGNALS)
            peer = partial(getattr(sparse_peers, f"spams_{name}"), columns, Y, setting)
            # The two take turns, so that a slow spell of the machine strikes both.
            seconds = peer_seconds = math.inf
            for _ in range(3):
                taken, ours = clock(partial(solve, Y))
                seconds = min(seconds, taken)
                taken, theirs = clock(peer)
                peer_seconds = min(peer_seconds, taken)
            checked = slice(2000)
            quality = accuracy(
                name, A, Y[checked], ours[checked], theirs.tocsr()[checked].toarray()
            )
            label = name + (" with noise" if name == "basis_pursuit" and setting else "")
            size = f"{M} x {K}" + (", coherent" if coherent else "")
            ratio = f"{peer_seconds / seconds:.1f}x"
            row(label, size, len(Y), seconds, peer_seconds, ratio, quality)


def compare(name, label, A, signals, setting, peers, few):
    """Print a row for a batch, against the fastest of some peers that take one signal a call."""

    def solve(Y):
        return getattr(cssim, name)(A, Y, setting).coef

    Y = long_batch(solve, signals, 20)
    seconds, ours = clock(partial(solve, Y), 2)
    runs = {
        key: clock(lambda peer=peer: np.array([peer(y) for y in Y[:few]]), 2)
        for key, peer in peers.items()
    }
    fastest = min(runs, key=lambda key: runs[key][0])
    peer_seconds, theirs = runs[fastest]
    ratio = (peer_seconds / few) / (seconds / len(Y))
    quality = accuracy(name, A, Y[:few], ours[:few], theirs)
    row(name, label, len(Y), seconds, fastest, f"{ratio:.1f}x", quality)


def other_peers():
    """Time complex problems, which SPAMS does not take."""
    header("solver", "complex problem", "signals", "s", "peer", "ratio", "ours and the peer's")
    for M, K, k in SIZES[::2]:
        A, X, clean, noisy = problem(M, K, k, 500, complex)
        size = f"{M} x {K}"
        sigma = NOISE * M**0.5
        lassos = sparse_peers.lasso(A, sparse_peers.lasso_options(X, noisy, PENALTY))
        compare("omp", size, A, clean, k, sparse_peers.omp(A, k), 5)
        compare("lasso", size, A, noisy, PENALTY, lassos, 5)
        compare("basis_pursuit", size, A, clean, 0.0, sparse_peers.basis_pursuit(A, 0.0), 5)
        peers = sparse_peers.basis_pursuit(A, sigma)
        compare("basis_pursuit", f"{size}, with noise", A, noisy, sigma, peers, 5)


def numpy_versions():
    """Time the solvers that no peer has, beside the same algorithms in NumPy."""
    header("solver", "problem", "signals", "s", "peer", "ratio", "ours and NumPy's")
    for name in "cosamp", "subspace_pursuit", "iht":
        for field in float, complex:
            for M, K, k in SIZES[::2]:
                A, _, Y, _ = problem(M, K, k, 500, field)
                twin = {"NumPy": partial(sparse_numpy.TWINS[name], A, k=k)}
                compare(name, f"{M} x {K}, {field.__name__}", A, Y, k, twin, 20)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tables = [spams, other_peers, numpy_versions]
    with threadpool_limits(1):
        for table in [table for table in tables if table.__name__ in sys.argv] or tables:
            table()
            print()
