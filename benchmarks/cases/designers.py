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
from cases.base import COUNTS, Case, entry, labelled, saved, shape, signals, study, varied
from cssim.study.scenario.adapters import Transformer

(M,), NOISE = varied(12), (0.1, 0.16, 0.25)
RANDOM = {
    "gaussian": cssim.Gaussian,
    "rademacher": cssim.Rademacher,
    "sparse_random": cssim.SparseRandom,
    "orthonormal": cssim.Orthonormal,
    "hadamard": cssim.Hadamard,
    "fourier": cssim.Fourier,
}


def on_file(X, rows, kind, **keys):
    """Return the scenario and the command that fit a designer to X."""
    signal = {"kind": "file", "path": saved(X), "samples_axis": 0}
    test = {"kind": "file", "path": saved(X[:4] / 2, "test"), "samples_axis": 0}
    sets = [word for key, value in keys.items() for word in ("--set", f"{key}={value}")]
    return (
        study(signal, rows, sensing={"kind": kind} | keys, train=len(X), test=test, trials=100),
        ["design", signal["path"], "--samples-axis", 0, "--rows", rows, "--method", kind, *sets],
    )


@entry("designer", *RANDOM)
def random(kind, name, scale):
    (rows,), N = (varied(20), 1024) if name == "small" else (varied(100), 4096)
    rows *= scale
    design, (peer, draw) = RANDOM[kind](rows), random_designs.design_peers(rows, N)[RANDOM[kind]]
    X = np.random.default_rng(0).random((4, N))
    ours = (lambda: design.fit(X)) if peer == "scikit-learn" else lambda: design.draw(N)
    growth = 100 if kind == "orthonormal" else 10
    return Case(f"{rows} x {N:,}", ours, {peer: draw}, *on_file(X, rows, kind), growth=growth)


@entry("designer", "file")
def fixed(kind, name, scale):
    Phi = labelled("wide", (20 if name == "small" else 200) * scale)[0]
    path = saved(Phi, "Phi")
    ours, peers = lambda: cssim.FixedMatrix(path).fit(Phi[:2]), {"NumPy": lambda: np.load(path)}
    return Case(shape(Phi), ours, peers, *on_file(Phi[:4], len(Phi), kind, path=path), library=True)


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


@entry("designer", "pca", inputs=COUNTS)
def pca(kind, name, scale):
    X = signals(name, scale)
    n_pairs = min(len(X) * (len(X) - 1) // 2, varied(20_000)[0] * scale)
    ours, peers = cssim.PCA(M, n_pairs=n_pairs), {"NumPy": lambda: numpy_pca(X, n_pairs)}
    runs, growth = on_file(X, M, kind, n_pairs=n_pairs), 1000 if len(X) < X.shape[1] else 10
    return Case(shape(X), lambda: ours.fit(X), peers, *runs, growth=growth)


def plain_adagio(X, principal):
    U, S = principal(X, M // 2), random_designs.signs(M - M // 2, X.shape[1])
    return np.vstack([U, (S - (S @ U.conj().T) @ U) / len(S) ** 0.5])


@entry("designer", "adagio", inputs=COUNTS)
def adagio(kind, name, scale):
    X = signals(name, scale)
    exact = "full" if len(X) < X.shape[1] else "covariance_eigh"
    ways = {
        "scikit-learn": lambda X, k: PCA(k, svd_solver=exact).fit(X).components_,
        "ARPACK": lambda X, k: svds(X - X.mean(axis=0), k, return_singular_vectors="vh")[2].conj(),
    }
    if np.iscomplexobj(X):
        ways["NumPy"] = lambda X, k: leading(np.cov(X.T), k)
        del ways["scikit-learn"]
    return Case(
        shape(X),
        lambda: cssim.Adagio(M).fit(X).components_,
        {name: partial(plain_adagio, X, way) for name, way in ways.items()},
        *on_file(X, M, kind),
        error=lambda Phi: 1 - np.var(X @ Phi[: M // 2].T, axis=0).sum() / np.var(X, axis=0).sum(),
        growth=1000 if len(X) < X.shape[1] else 10,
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
        W, Y = W + np.outer(change, mix.conj()), Y + np.outer(V @ change, mix.conj())
    return lift(W.T)


def ratios(Phi, X):
    return np.linalg.norm(secants(X) @ getattr(Phi, "components_", Phi).T, axis=1) ** 2


def worst(ratios):
    """Return the worst distortion, at the scale that makes it least."""
    return np.ptp(ratios) / (ratios.max() + ratios.min())


def mean_square(ratios):
    """Return the mean squared distortion, at the scale that makes it least."""
    return 1 - ratios.sum() ** 2 / (len(ratios) * (ratios @ ratios))


@entry("designer", "secant_avoidance", inputs=COUNTS)
def avoidance(kind, name, scale):
    X, steps = signals(name, scale, 60 if name == "COIL-20" else 150), 300
    return Case(
        shape(X),
        lambda: cssim.SecantAvoidance(M, steps).fit(X),
        {"NumPy": lambda: numpy_avoidance(X, steps)},
        *on_file(X, M, kind, n_steps=steps),
        error=lambda Phi: worst(ratios(Phi, X)),
        growth=100,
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
        if is_done(lengths := np.vecdot(Y, Y).real):
            raise StopIteration(w)
        peak = abs(off := lengths - 1).max()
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


@entry("designer", "numax", inputs=[*COUNTS, *(f"{name}, worst case" for name in COUNTS)])
def numax(kind, name, scale):
    """Each fit is scored on what it minimises, and the peer is told what score to stop at."""
    name, minimax, _ = name.partition(", worst case")
    X, keys = signals(name, scale, 60 if name == "COIL-20" else 150), {}
    score, powers = mean_square, [2]
    if minimax:
        score, powers, keys = worst, [8, 32, 128], {"objective": "worst"}
    design = cssim.NuMax(n_components=M, **keys)
    goal = score(ratios(design.fit(X), X)) if scale == 1 else None
    return Case(
        shape(X),
        lambda: design.fit(X),
        {"SciPy L-BFGS-B": lambda: scipy_rank_limited(X, powers, lambda r: score(r) <= goal)},
        *on_file(X, M, kind, **keys),
        error=lambda Phi: score(ratios(Phi, X)),
        growth=100,
    )


@entry("designer", "sklearn", inputs=("COIL-20", "Fashion"))
def transformer(kind, name, scale):
    X, svd = signals(name, scale), TruncatedSVD(M, random_state=0)
    ours, peers = lambda: Transformer(svd).fit(X), {"scikit-learn": lambda: svd.fit(X)}
    return Case(shape(X), ours, peers, *on_file(X, M, kind, name="TruncatedSVD"), library=True)


def numpy_whitening(atoms):
    values, vectors = np.linalg.eigh(atoms.T @ atoms)
    return (vectors[:, -M:] / values[-M:] ** 0.5).T


@entry("designer", "whitening", "elad", "coherence_numax")
def for_atoms(kind, name, scale):
    """Take as atoms Fashion-MNIST's images less their means, at every 16th or 8th pixel."""
    (K,), step = (varied(60), 16) if name == "small" else (varied(150), 8)
    atoms = labelled("Fashion", K * scale)[0][:, 5::step]
    atoms = atoms - atoms.mean(axis=1, keepdims=True) + 1e-3 * labelled("wide", 1)[0][0, 5:784:step]
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    keys = {"max_iter": 30} if kind == "elad" else {}
    design, peer = {
        "whitening": (cssim.Whitening(M), lambda: numpy_whitening(atoms)),
        "elad": (cssim.Elad(M, **keys), lambda: coherence.numpy_elad(M, atoms, 30)),
        "coherence_numax": (
            cssim.CoherenceNuMax(n_components=M),
            threadpool_limits.wrap(1)(lambda: coherence.scipy_descent(M, atoms, [0], NOISE)),
        ),
    }[kind]
    scenario, command = on_file(atoms, M, kind, **keys)
    signal = {"kind": "sparse", "sparsity": 2, "dictionary": scenario["signal"]}
    return Case(
        shape(atoms),
        lambda: design.fit(atoms).components_,
        {"SciPy L-BFGS-B" if kind == "coherence_numax" else "NumPy": peer},
        study(signal, M, sensing=scenario["sensing"][0], trials=100),
        command,
        error=lambda Phi: coherence.four_norm(Phi, atoms),
        library=kind == "whitening",
        growth=10 if kind == "whitening" else 100,
    )
