"""The convex programme beside cvxpy, and the search for the fewest rows.

python benchmarks/numax_speed.py [cvxpy] [traces] [fewest]
"""

import functools
import sys

import numpy as np
from common import clock, data_dir, header, mnist, row

import cssim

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
    if name == "COIL-20":
        return cssim.read_signals(data_dir() / "COIL20.mat", "X", samples_axis=0).X
    return SQUARES if name == "squares" else mnist()[0][: int(name.split("-")[1])].copy()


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
    factored = [(*case, "factored") for case in [*CASES, ("COIL-20", 0.2)]]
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


if __name__ == "__main__":
    for part in sys.argv[1:] or ["cvxpy", "traces", "fewest"]:
        {"cvxpy": cvxpy, "traces": traces, "fewest": fewest}[part]()
        print()
