"""Designers: one fit."""

from functools import partial

import coherence
import numpy as np
import random_designs
from scipy.optimize import minimize
from scipy.sparse.linalg import svds
from sklearn.decomposition import PCA, TruncatedSVD
from threadpoolctl import threadpool_limits

import cssim
from cases.base import Case, from_file, job, saved, shape, signals, study, varied
from cssim.study.scenario.adapters import Transformer

M = varied(12)
#: The peer of `coherence_numax` restarts from perturbations of these sizes.
RESTARTS = (0.1, 0.16, 0.25)
RANDOM = {
    "gaussian": cssim.Gaussian,
    "rademacher": cssim.Rademacher,
    "sparse_random": cssim.SparseRandom,
    "orthonormal": cssim.Orthonormal,
    "hadamard": cssim.Hadamard,
    "fourier": cssim.Fourier,
}


def runs(X, rows, kind, **keys):
    """Return the scenario and the command that fit a designer to X."""
    signal = from_file(X)
    test = from_file(X[:4] / 2, "test")
    scenario = study(signal, rows, sensing={"kind": kind} | keys, train=len(X), test=test)
    command = ["design", signal["path"], "--samples-axis", 0, "--rows", rows, "--method", kind]
    for key, value in keys.items():
        command += ["--set", f"{key}={value}"]
    return scenario | {"trials": 100}, command


@job("designer", *RANDOM, inputs=["no data"])
def random(kind, name, scale):
    rows = round(varied(40) * scale)
    N = 4096 if kind == "orthonormal" else 8192
    design = RANDOM[kind](rows)
    peer, draw = random_designs.design_peers(rows, N)[RANDOM[kind]]
    X = np.random.default_rng(0).random((4, N))
    return Case(
        f"{rows:,} x {N:,}",
        lambda: design.fit(X),
        {peer: draw},
        *runs(X, rows, kind),
        growth=100 if kind == "orthonormal" else 10,
        largest_scale=N / varied(40),
    )


@job("designer", "file", inputs=["no data"])
def fixed(kind, name, scale):
    Phi = np.random.default_rng(0).random((round(varied(100) * scale), 8192))
    path = saved(Phi, "Phi")
    return Case(
        shape(Phi),
        lambda: cssim.FixedMatrix(path).fit(Phi[:2]),
        {"NumPy": lambda: np.load(path)},
        *runs(Phi[:4], len(Phi), kind, path=path),
    )


def secants(X, most=None):
    """Return the unit secants of all pairs, or of a sample of them."""
    if most is None or len(X) * (len(X) - 1) // 2 <= most:
        i, j = np.triu_indices(len(X), 1)
    else:
        i, j = np.random.default_rng(0).integers(len(X), size=(2, most))
    V = X[i[i != j]] - X[j[i != j]]
    return V / np.linalg.norm(V, axis=1, keepdims=True)


def span(X):
    """Return wide data in the coordinates of its span, and the map of a design back from them."""
    if len(X) >= X.shape[1]:
        return X, lambda Phi: Phi
    Q, R = np.linalg.qr((X - X[0]).T)
    return R.T, lambda Phi: Phi @ Q.conj().T


def leading(moment, rows):
    return np.linalg.eigh(moment)[1][:, ::-1][:, :rows].conj().T


def numpy_pca(X, most):
    Z, lift = span(X)
    V = secants(Z, most)
    return lift(leading(V.conj().T @ V, M).conj())


@job("designer", "pca", inputs=["patches", "radar"])
def pca(kind, name, scale):
    X = signals(name, 1000 * scale**0.5)
    n_pairs = round(varied(5000) * scale)
    return Case(
        f"{shape(X)}, {n_pairs:,} pairs",
        lambda: cssim.PCA(M, n_pairs=n_pairs).fit(X),
        {"NumPy": lambda: numpy_pca(X, n_pairs)},
        *runs(X, M, kind, n_pairs=n_pairs),
        largest_scale=40,
    )


def plain_adagio(X, principal_axes):
    U = principal_axes(X, M // 2)
    S = random_designs.signs(M - M // 2, X.shape[1])
    return np.vstack([U, (S - (S @ U.conj().T) @ U) / len(S) ** 0.5])


@job("designer", "adagio", inputs=["patches", "wide"])
def adagio(kind, name, scale):
    X = signals(name, (1000 if name == "patches" else 100) * scale)
    is_wide = len(X) < X.shape[1]
    solver = "full" if is_wide else "covariance_eigh"
    ways = {
        "scikit-learn": lambda X, k: PCA(k, svd_solver=solver).fit(X).components_,
        "ARPACK": lambda X, k: svds(X - X.mean(axis=0), k, return_singular_vectors="vh")[2],
    }
    return Case(
        shape(X),
        lambda: cssim.Adagio(M).fit(X).components_,
        {name: partial(plain_adagio, X, way) for name, way in ways.items()},
        *runs(X, M, kind),
        error=lambda Phi: 1 - np.var(X @ Phi[: M // 2].T, axis=0).sum() / np.var(X, axis=0).sum(),
        growth=100 if is_wide else 10,
    )


def numpy_avoidance(X, steps):
    Z, lift = span(X)
    V = secants(Z)
    W = leading(V.conj().T @ V, M).conj().T
    Y = V @ W
    for alpha in 0.1 * np.geomspace(1, 0.1, steps):
        s = np.vecdot(Y, Y).real.argmin()
        mix = Y[s].conj() / np.linalg.norm(Y[s])
        turned = (1 - 2 * alpha) * np.linalg.norm(Y[s]) * (W @ mix) + alpha * V[s].conj()
        change = turned / np.linalg.norm(turned) - W @ mix
        W = W + np.outer(change, mix.conj())
        Y += np.outer(V @ change, mix.conj())
    return lift(W.T)


def ratios(Phi, X):
    return np.linalg.norm(secants(X) @ getattr(Phi, "components_", Phi).T, axis=1) ** 2


def worst(ratios):
    """Return the worst distortion, at the scale that makes it least."""
    return np.ptp(ratios) / (ratios.max() + ratios.min())


def mean_square(ratios):
    """Return the mean squared distortion, at the scale that makes it least."""
    return 1 - ratios.sum() ** 2 / (len(ratios) * (ratios @ ratios))


@job("designer", "secant_avoidance", inputs=["ECG"])
def avoidance(kind, name, scale):
    X = signals(name, varied(150))
    steps = round(300 * scale)
    return Case(
        f"{shape(X)}, {steps:,} steps",
        lambda: cssim.SecantAvoidance(M, steps).fit(X),
        {"NumPy": lambda: numpy_avoidance(X, steps)},
        *runs(X, M, kind, n_steps=steps),
        error=lambda Phi: worst(ratios(Phi, X)),
    )


@threadpool_limits.wrap(1)  # L-BFGS-B is many times slower with threaded BLAS
def scipy_rank_limited(X, powers, is_done):
    """Minimise p-norms of the distortions by L-BFGS-B, stopping once the ratios are good enough."""
    Z, lift = span(X)
    V = secants(Z)
    W = np.ascontiguousarray(leading(V.conj().T @ V, M).conj().T)
    W *= len(V) ** 0.5 / np.linalg.norm(V @ W)

    def objective(w, p):
        Y = V @ w.view(V.dtype).reshape(W.shape)
        lengths = np.vecdot(Y, Y).real
        if is_done(lengths):
            raise StopIteration(w)
        off = lengths - 1
        peak = abs(off).max()
        weights = off / peak**2
        if p > 2:
            weights *= np.maximum(abs(off) / peak, 1e-100 ** (1 / p)) ** (p - 2)
        total = weights @ off
        slope = ((Y.conj().T * weights) @ V).conj().T * (2 / total)
        return np.log(peak) + np.log(total) / p, slope.ravel().view(float)

    w = W.ravel().view(float)
    try:
        for p in powers:
            w = minimize(objective, w, p, "L-BFGS-B", jac=True, options={"maxiter": 100}).x
    except StopIteration as stop:
        w = stop.value
    return lift(w.view(V.dtype).reshape(W.shape).T)


@job("designer", "numax", inputs=["ECG", "radar", "ECG, worst case"])
def numax(kind, name, scale):
    """Each fit is scored on what it minimises, and the peer is told what score to stop at."""
    X = signals(name.removesuffix(", worst case"), varied(60) * scale)
    if name.endswith("worst case"):
        score = worst
        powers = [8, 32, 128]
        keys = {"objective": "worst"}
    else:
        score = mean_square
        powers = [2]
        keys = {}
    design = cssim.NuMax(n_components=M, **keys)
    goal = score(ratios(design.fit(X), X))
    return Case(
        shape(X),
        lambda: design.fit(X),
        {"SciPy L-BFGS-B": lambda: scipy_rank_limited(X, powers, lambda r: score(r) <= goal)},
        *runs(X, M, kind, **keys),
        error=lambda Phi: score(ratios(Phi, X)),
        growth=100,
    )


@job("designer", "sklearn", inputs=["patches"])
def transformer(kind, name, scale):
    X = signals(name, 1000 * scale)
    svd = TruncatedSVD(M, random_state=0)
    return Case(
        shape(X),
        lambda: Transformer(svd).fit(X),
        {"scikit-learn": lambda: svd.fit(X)},
        *runs(X, M, kind, name="TruncatedSVD"),
    )


def numpy_whitening(atoms):
    values, vectors = np.linalg.eigh(atoms.T @ atoms)
    return (vectors[:, -M:] / values[-M:] ** 0.5).T


@job("designer", "whitening", inputs=["patches"])
@job("designer", "elad", "coherence_numax", inputs=["ECG"])
def for_atoms(kind, name, scale):
    """Take as atoms an input's signals, each less its mean."""
    atoms = signals(name, varied(700 if kind == "whitening" else 150) * scale)
    atoms = atoms - atoms.mean(axis=1, keepdims=True)
    atoms += 1e-3 * np.random.default_rng(0).standard_normal(atoms.shape)  # None may be zero.
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    keys = {}
    if kind == "whitening":
        design = cssim.Whitening(M)
        peers = {"NumPy": lambda: numpy_whitening(atoms)}
    elif kind == "elad":
        keys = {"max_iter": 30}
        design = cssim.Elad(M, **keys)
        peers = {"NumPy": lambda: coherence.numpy_elad(M, atoms, 30)}
    else:
        design = cssim.CoherenceNuMax(n_components=M)
        descend = threadpool_limits.wrap(1)(coherence.scipy_descent)
        peers = {"SciPy L-BFGS-B": lambda: descend(M, atoms, [0], RESTARTS)}
    scenario, command = runs(atoms, M, kind, **keys)
    signal = {"kind": "sparse", "sparsity": 2, "dictionary": scenario["signal"]}
    return Case(
        shape(atoms),
        lambda: design.fit(atoms).components_,
        peers,
        study(signal, M, sensing=scenario["sensing"][0], trials=100),
        command,
        error=lambda Phi: coherence.four_norm(Phi, atoms[:1000]),
        growth=10 if kind == "whitening" else 100,
    )
