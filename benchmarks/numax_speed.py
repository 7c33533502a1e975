"""The convex programme beside cvxpy, and the search for the fewest rows.

python benchmarks/numax_speed.py [cvxpy] [traces] [fewest] [awkward]
"""

import functools
import os
import sys
from pathlib import Path

import numpy as np
from common import clock, data_dir, header, mnist, row

import cssim

FASHION = Path(os.environ.get("CSSIM_FASHION", "/usr/share/datasets/fashion-mnist"))
SQUARES = cssim.Square(side=8, grid=True).population.X
#: Data and delta.
CASES = [
    ("squares", 0.1),
    ("MNIST-800", 0.4),
    ("MNIST-800", 0.2),
    ("MNIST-800", 0.1),
    ("MNIST-4000", 0.4),
    ("MNIST-10000", 0.4),
]


@functools.cache
def data(name):
    if name == "squares":
        return SQUARES
    if name == "COIL-20":
        return cssim.read_signals(data_dir() / "COIL20.mat", "X", samples_axis=0).X
    if "-" not in name:
        return np.load(data_dir() / f"{name}.npz")["X"].astype(float)
    kind, n = name.split("-")[0], int(name.split("-")[1])
    if kind == "disks":
        return cssim.Disk().sample(n)
    if kind == "Fashion":
        return cssim.read_array(FASHION / "train-images-idx3-ubyte.gz")[:n].reshape(n, -1) / 255
    return mnist()[0][:n].copy()


def repeats(X):
    return 2 if len(X) < 1000 else 1


def timed_fit(X, delta, **options):
    cssim.NuMax(0.5, **options).fit(cssim.Disk().sample(250))
    cssim.nearest(X[:2000, :16], X[:2000, :16], 7)
    seconds, design = clock(lambda: cssim.NuMax(delta, **options).fit(X), repeats(X))
    assert design.certificate_.converged
    assert cssim.distortion(design, X).worst <= delta
    return seconds, design


def cvxpy():
    """Squares at delta 0.1; SCS works in the span of the secants, and gets 150 s after set-up.

    The ratios count no more than 150 s for it.
    """
    import cvxpy as cp

    i, j = np.triu_indices(len(SQUARES), 1)
    V = SQUARES[i] - SQUARES[j]
    V = V @ np.linalg.svd(V, full_matrices=False)[2][: np.linalg.matrix_rank(V)].T
    V /= np.linalg.norm(V, axis=1, keepdims=True)
    P = cp.Variable((V.shape[1],) * 2, PSD=True)
    ratios = (V[:, :, None] * V[:, None]).reshape(len(V), -1) @ cp.vec(P, order="C")
    problem = cp.Problem(cp.Minimize(cp.trace(P)), [ratios >= 0.9, ratios <= 1.1])
    theirs, _ = clock(lambda: problem.solve("SCS", eps=1e-4, time_limit_secs=150))
    header("Solver", "Seconds", "Trace", "Distortion", "Times faster")
    row("cvxpy with SCS", theirs, problem.value, np.abs(ratios.value - 1).max(), "")
    for solver in ("factored", "admm"):
        seconds, design = timed_fit(SQUARES, 0.1, solver=solver)
        found = design.certificate_
        row(solver, seconds, found.trace, found.distortion, round(min(theirs, 150) / seconds))


def traces():
    header("Data", "delta", "Solver", "Rows", "Trace", "Gap to bound", "Seconds")
    others = [("COIL-20", 0.2), ("Fashion-10000", 0.3), ("disks-10000", 0.1)]
    factored = [(*case, "factored") for case in CASES + others]
    admm = [(*case, "admm") for case in CASES[:2]]
    for name, delta, solver in factored + admm:
        seconds, design = timed_fit(data(name), delta, solver=solver)
        found = design.certificate_
        row(name, delta, solver, len(design.components_), found.trace, f"{found.gap:.2%}", seconds)


def fewest():
    header("Data", "delta", "Rows", "Gain", "Seconds")
    for name, delta in CASES:
        seconds, design = timed_fit(data(name), delta, objective="rank", max_gain=None)
        row(name, delta, len(design.components_), design.certificate_.gain, seconds)


def awkward():
    """Ill-conditioned problems: narrow bands, fading features and clusters that lie far apart."""
    rng = np.random.default_rng(0)
    A = rng.standard_normal((60, 25))
    cloud = rng.standard_normal((2000, 50)) * 0.95 ** np.arange(50)
    centres = 1e7 * rng.standard_normal((5, 50))
    header("Data", "delta", "Rows", "Rounds", "Seconds")
    for name, X, delta in [
        ("60 noise points, and a copy 3e5 away", np.vstack([A, 0.9 * A[::-1] + 3e5]), 0.25),
        ("40 points, column k times 0.8^k", A[:40] * 0.8 ** np.arange(25), 0.01),
        ("100 disks", data("disks-100"), 0.001),
        ("2,000 points in one cloud", cloud, 0.2),
        ("The same in five clusters 1e7 apart", cloud + centres[np.arange(2000) % 5], 0.2),
    ]:
        seconds, design = timed_fit(X, delta)
        row(name, delta, design.n_components_, design.n_iter_, seconds)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (cvxpy, traces, fewest, awkward)}
    for name in sys.argv[1:] or parts:
        parts[name]()
        print()
