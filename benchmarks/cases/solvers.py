"""Solvers: one call on a batch, with all its set-up; the greedy ones also on one signal."""

from functools import partial

import numpy as np
import search
import sparse_numpy
import sparse_peers
from sklearn.linear_model import orthogonal_mp_gram

import cssim
from cases.base import COUNTS, Case, entry, labelled, saved, shape, signals, study, varied

#: M, K and the sparsity. The atoms are an input's signals less their mean, randomly projected.
SHAPES = {
    "COIL-20": varied(40, 140, 3),
    "radar": varied(60, 300, 5),
    "wide": varied(50, 2000, 4),
    "tall": varied(400, 100, 10),
    "Fashion": varied(200, 900, 12),
}
BATCHES = [*SHAPES]
SINGLES = [f"{name}, one signal" for name in SHAPES]


def problem(kind, name, scale, noise=0.0, **keys):
    """Return A, k, X, Y and the scenario. The batch grows, or for one signal the atoms."""
    name, single, _ = name.partition(", one signal")
    (M, K, k), rng = SHAPES[name], np.random.default_rng(0)
    n, K = (1, K * scale) if single else (varied(50 if name == "radar" else 300)[0] * scale, K)
    if name in ("wide", "tall"):
        A = rng.standard_normal((M, K))
    else:
        atoms = labelled(name, K)[0]
        A = rng.standard_normal((M, atoms.shape[1])) @ (atoms - atoms.mean(axis=0)).T
    A /= np.linalg.norm(A, axis=0)
    X = cssim.Sparse(cssim.Identity(K), k, complex_valued=name == "radar").sample(n)
    Y = X @ A.T + noise * rng.standard_normal((n, M))
    dictionary = {"kind": "file", "path": saved(A.T), "samples_axis": 0}
    signal = {"kind": "sparse", "sparsity": k, "dictionary": dictionary}
    task = {"kind": "reconstruct", "solver": {"kind": kind} | keys}
    return A, k, X, Y, study(signal, M, task, "orthonormal", trials=n, train=2)


def one_by_one(peers, Y, few):
    """Return peers that take the first few signals in turn."""
    some = Y[:few]
    return {
        name: (lambda solve=solve: np.array([solve(y) for y in some]), len(Y) / len(some))
        for name, solve in peers.items()
    }


def sized(A, Y):
    return f"{shape(A)}, {len(Y):,} signal{'s' * (len(Y) > 1)}"


def misfit(A, Y, few):
    return lambda X: np.linalg.norm(X[:few] @ A.T - Y[:few], axis=1).mean()


@entry("solver", *sparse_numpy.TWINS, inputs=SINGLES + BATCHES)
def greedy(kind, name, scale):
    A, k, _, Y, scenario = problem(kind, name, scale)
    singles = {"NumPy": partial(sparse_numpy.TWINS[kind], A, k=k)}
    peers = one_by_one(singles | (sparse_peers.omp(A, k) if kind == "omp" else {}), Y, 10)
    if kind == "omp" and len(Y) > 1 and A.dtype.kind == "f":
        peers["orthogonal_mp_gram"] = lambda: (
            orthogonal_mp_gram(A.T @ A, A.T @ Y.T, n_nonzero_coefs=k).T
        )
    solve = getattr(cssim, kind)
    return Case(sized(A, Y), lambda: solve(A, Y, k).coef, peers, scenario, error=misfit(A, Y, 10))


@entry("solver", "basis_pursuit", inputs=SINGLES + BATCHES)
def basis_pursuit(kind, name, scale):
    sigma = 0.01 * SHAPES[name.partition(",")[0]][0] ** 0.5
    A, _, _, Y, scenario = problem(kind, name, scale, 0.01, sigma=sigma)
    return Case(
        sized(A, Y),
        lambda: cssim.basis_pursuit(A, Y, sigma).coef,
        one_by_one(sparse_peers.basis_pursuit(A, sigma), Y, 3),
        scenario,
        error=lambda X: abs(X[:3]).sum(axis=1).mean(),
    )


@entry("solver", "lasso", inputs=SINGLES + BATCHES)
def lasso(kind, name, scale, penalty=0.03):
    A, _, X, Y, scenario = problem(kind, name, scale, 0.01, penalty=penalty)

    def objective(X):
        return np.linalg.norm(X[:5] @ A.T - Y[:5]) ** 2 / 2 + penalty * abs(X[:5]).sum()

    peers = one_by_one(sparse_peers.lasso(A, sparse_peers.lasso_options(X, Y, penalty)), Y, 5)
    ours = partial(cssim.lasso, A, Y, penalty, tol=sparse_peers.GAP)
    return Case(sized(A, Y), lambda: ours().coef, peers, scenario, error=objective)


@entry("solver", "oracle", inputs=BATCHES)
def oracle(kind, name, scale):
    A, k, X, Y, scenario = problem(kind, name, scale)
    supports = np.nonzero(X)[1].reshape(-1, k)

    def peer():
        B, found = A.T[supports], np.zeros_like(X)
        values = np.linalg.solve(B.conj() @ B.mT, B.conj() @ Y[:, :, None])[..., 0]
        np.put_along_axis(found, supports, values, axis=1)
        return found

    ours = partial(cssim.oracle, A, Y, supports)
    return Case(sized(A, Y), lambda: ours().coef, {"NumPy": peer}, scenario, error=misfit(A, Y, 10))


def searches():
    """Return other libraries' exact searches of real or complex rows, by name."""
    found = {"scikit-learn": search.scikit_learn(algorithm="brute"), "SciPy": search.scipy_tree(32)}
    return {
        name: lambda samples, queries, find=find: find(samples.view(float), queries.view(float))
        for name, find in found.items()
    }


def numpy_lmmse(Phi, X, Y):
    mean = X.mean(axis=0)
    centred = X - mean
    Z = centred @ Phi.T
    return mean + (Y - mean @ Phi.T) @ np.linalg.solve(Z.conj().T @ Z, Z.conj().T @ centred)


@entry("solver", "pseudo_inverse", "lmmse", "manifold_search", inputs=COUNTS)
def from_training(kind, name, scale):
    both, (M,) = signals(name, scale), varied(16)
    X, test = both[::2].copy(), both[1::2]
    Phi = cssim.Gaussian(M).fit(X).components_
    Y = test @ Phi.T
    solver, peers = {
        "pseudo_inverse": (cssim.PseudoInverse, {"NumPy": lambda: Y @ np.linalg.pinv(Phi).T}),
        "lmmse": (cssim.LMMSE, {"NumPy": lambda: numpy_lmmse(Phi, X, Y)}),
        "manifold_search": (
            cssim.ManifoldSearch,
            {name: lambda find=find: X[find(X @ Phi.T, Y)] for name, find in searches().items()},
        ),
    }[kind]
    signal = {"kind": "file", "path": saved(both), "samples_axis": 0}
    return Case(
        shape(both),
        lambda: solver(Phi).fit(X).predict(Y),
        peers,
        study(signal, M, {"kind": "reconstruct", "solver": kind}, train=len(X), trials=len(Y)),
        error=lambda found: np.linalg.norm(found - test) / np.linalg.norm(test),
        library=kind == "pseudo_inverse",
        growth=100 if kind == "manifold_search" else 10,
    )
