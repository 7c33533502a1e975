"""Solvers: one call on a batch, with all its set-up."""

from functools import partial

import numpy as np
import search
import sparse_numpy
import sparse_peers
from mixture import peer_estimate
from sklearn.mixture import GaussianMixture

import cssim
from cases.base import Case, from_file, job, shape, signals, study, varied
from cssim.core.parallel import thread_count

#: M, K and the sparsity. The atoms are an input's signals less their mean, randomly projected.
SHAPES = {
    "patches": (varied(150), varied(700), varied(10)),
    "radar": (varied(40), varied(300), varied(4)),
}
#: A peer that takes one signal at a time gets only so many, and both sides are scored on those.
FEW = 5
NOISE = 0.01
PENALTY = 0.03


def sparse_problem(kind, name, scale, noise=0.0, **keys):
    """Return the matrix A, the sparsity k, coefficients X, measurements Y, and the scenario."""
    M, K, k = SHAPES[name]
    n = round(100 * scale)
    rng = np.random.default_rng(0)
    atoms = signals(name, K)
    A = rng.standard_normal((M, atoms.shape[1])) @ (atoms - atoms.mean(axis=0)).T
    A /= np.linalg.norm(A, axis=0)
    X = cssim.Sparse(cssim.Identity(K), k, complex_valued=name == "radar").sample(n)
    Y = X @ A.T + noise * rng.standard_normal((n, M))
    signal = {"kind": "sparse", "sparsity": k, "dictionary": from_file(A.T)}
    task = {"kind": "reconstruct", "solver": {"kind": kind} | keys}
    return A, k, X, Y, study(signal, M, task, "orthonormal", trials=n, train=2)


def one_by_one(peers, Y):
    """Return peers that take the first few signals in turn."""
    return {
        name: (lambda solve=solve: np.array([solve(y) for y in Y[:FEW]]), len(Y) / FEW)
        for name, solve in peers.items()
    }


def spams_peer(solve, A, Y, setting):
    """Return SPAMS on the whole batch as a peer, if the problem is real."""
    if np.iscomplexobj(A):
        return {}
    columns = np.asfortranarray(A)
    return {"SPAMS": lambda: solve(columns, Y, setting, thread_count())[:FEW].toarray()}


def size_of(A, Y):
    return f"{shape(A)}, {len(Y):,} signals"


def misfit(A, Y):
    return lambda X: np.linalg.norm(X[:FEW] @ A.T - Y[:FEW], axis=1).mean()


@job("solver", "omp", inputs=["patches", "radar"])
@job("solver", "cosamp", "subspace_pursuit", "iht", inputs=["patches"])
def greedy(kind, name, scale):
    A, k, _, Y, scenario = sparse_problem(kind, name, scale)
    peers = one_by_one({"NumPy": partial(sparse_numpy.TWINS[kind], A, k=k)}, Y)
    if kind == "omp":
        peers |= one_by_one(sparse_peers.omp(A, k), Y)
        peers |= spams_peer(sparse_peers.spams_omp, A, Y, k)
    solve = getattr(cssim, kind)
    return Case(size_of(A, Y), lambda: solve(A, Y, k).coef, peers, scenario, error=misfit(A, Y))


@job("solver", "basis_pursuit", inputs=["patches", "radar"])
def basis_pursuit(kind, name, scale):
    sigma = NOISE * SHAPES[name][0] ** 0.5
    A, _, _, Y, scenario = sparse_problem(kind, name, scale, NOISE, sigma=sigma)
    peers = one_by_one(sparse_peers.basis_pursuit(A, sigma), Y)
    peers |= spams_peer(sparse_peers.spams_basis_pursuit, A, Y, sigma)
    return Case(
        size_of(A, Y),
        lambda: cssim.basis_pursuit(A, Y, sigma).coef,
        peers,
        scenario,
        error=lambda X: abs(X[:FEW]).sum(axis=1).mean(),
    )


@job("solver", "lasso", inputs=["patches", "radar"])
def lasso(kind, name, scale):
    A, _, X, Y, scenario = sparse_problem(kind, name, scale, NOISE, penalty=PENALTY)
    peers = one_by_one(sparse_peers.lasso(A, sparse_peers.lasso_options(X, Y, PENALTY)), Y)
    peers |= spams_peer(sparse_peers.spams_lasso, A, Y, PENALTY)

    def objective(X):
        return np.linalg.norm(X[:FEW] @ A.T - Y[:FEW]) ** 2 / 2 + PENALTY * abs(X[:FEW]).sum()

    return Case(
        size_of(A, Y),
        lambda: cssim.lasso(A, Y, PENALTY, tol=sparse_peers.GAP).coef,
        peers,
        scenario,
        error=objective,
    )


@job("solver", "oracle", inputs=["patches"])
def oracle(kind, name, scale):
    A, k, X, Y, scenario = sparse_problem(kind, name, scale)
    supports = np.nonzero(X)[1].reshape(-1, k)

    def peer():
        B = A.T[supports]
        values = np.linalg.solve(B.conj() @ B.mT, B.conj() @ Y[:, :, None])[..., 0]
        found = np.zeros_like(X)
        np.put_along_axis(found, supports, values, axis=1)
        return found

    ours = partial(cssim.oracle, A, Y, supports)
    return Case(size_of(A, Y), lambda: ours().coef, {"NumPy": peer}, scenario, error=misfit(A, Y))


def faiss_nearest(samples, queries, k=1):
    """Return the (q, k) indices of the nearest samples, by the fastest peer in search.py.

    faiss works in float32, and the conversion is part of its job here.
    """
    samples, queries = (X.view(float).astype(np.float32) for X in (samples, queries))
    return search.faiss_search(samples, k, 4096)(queries)


def numpy_lmmse(Phi, X, Y):
    mean = X.mean(axis=0)
    centred = X - mean
    Z = centred @ Phi.T
    return mean + (Y - mean @ Phi.T) @ np.linalg.solve(Z.conj().T @ Z, Z.conj().T @ centred)


def scikit_learn_mixture(Phi, X, Y):
    """Give the peer single precision, which is quicker."""
    model = GaussianMixture(32, reg_covar=1e-5, random_state=0)
    return peer_estimate(model.fit(X.astype(np.float32)), Phi, Y)


@job("solver", "lmmse", inputs=["patches", "radar"])
@job("solver", "pseudo_inverse", "manifold_search", "mixture", inputs=["ECG"])
def from_training(kind, name, scale):
    both = signals(name, 2000 * scale)
    X = both[::2].copy()
    test = both[1::2]
    Phi = cssim.Gaussian(varied(16)).fit(X).components_
    Y = test @ Phi.T
    nearest = {"faiss": lambda: X[faiss_nearest(X @ Phi.T, Y)[:, 0]]}
    solver, peers = {
        "pseudo_inverse": (cssim.PseudoInverse, {"NumPy": lambda: Y @ np.linalg.pinv(Phi).T}),
        "lmmse": (cssim.LMMSE, {"NumPy": lambda: numpy_lmmse(Phi, X, Y)}),
        "manifold_search": (cssim.ManifoldSearch, nearest),
        "mixture": (
            cssim.MixtureDecoder,
            {"scikit-learn": lambda: scikit_learn_mixture(Phi, X, Y)},
        ),
    }[kind]
    task = {"kind": "reconstruct", "solver": kind}
    return Case(
        shape(both),
        lambda: solver(Phi).fit(X).predict(Y),
        peers,
        study(from_file(both), len(Phi), task, train=len(X), trials=len(Y)),
        error=lambda found: np.linalg.norm(found - test) / np.linalg.norm(test),
        growth=100 if kind == "manifold_search" else 10,
        largest_scale=40 if kind == "manifold_search" else 300,
    )
