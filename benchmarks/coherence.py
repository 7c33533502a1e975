"""Designs for a dictionary: Elad's experiment, rows for a coherence, line packings, and speed.

`python benchmarks/coherence.py [quality|speed]`
"""

import sys

import numpy as np
from common import clock, header, row
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

import cssim
from cssim.signals.dictionaries.dct import DCT
from cssim.signals.dictionaries.gaussian import GaussianAtoms
from cssim.signals.sparse import Sparse

PUBLISHED = {16: 0.22, 24: 0.020, 32: 0.0008}  # Elad's OMP failure rates
PACKINGS = {  # the best known, from Sloane's and Cohn's tables
    (3, 6): 0.447214,
    (3, 8): 0.647589,
    (3, 10): 0.686141,
    (4, 8): 0.414214,
    (4, 12): 0.5,
    (5, 16): 0.447214,
    (6, 16): 0.333333,
}


def mutual(Phi, atoms):
    return cssim.coherence(Phi @ atoms.T).mutual


def least_mutual(M, atoms):
    return cssim.CoherenceNuMax(n_components=M, criterion="mutual").fit(atoms).components_


def failure_rate(design, atoms, signals):
    Phi = design.fit(atoms).components_
    coef = cssim.omp(Phi @ atoms.T, signals.X @ Phi.T, sparsity=4).coef
    error = np.linalg.norm(coef - signals.coef, axis=1) / np.linalg.norm(signals.coef, axis=1)
    return np.mean(error > 1e-4)


def elads_experiment(n_dictionaries=5, n=200_000):
    rates, coherences = np.zeros((2, n_dictionaries, len(PUBLISHED), 4))
    for seed in range(n_dictionaries):
        dictionary = GaussianAtoms(80, 120, seed)
        atoms, signals = dictionary.atoms, Sparse(dictionary, 4).draw(n, np.random.default_rng(1))
        for k, M in enumerate(PUBLISHED):
            designs = [cssim.Gaussian(M, seed), cssim.Whitening(M), cssim.Elad(M)]
            designs.append(cssim.CoherenceNuMax(n_components=M))
            rates[seed, k] = [failure_rate(design, atoms, signals) for design in designs]
            matrices = [design.components_ for design in designs[1:]] + [least_mutual(M, atoms)]
            coherences[seed, k] = [mutual(Phi, atoms) for Phi in matrices]
    ratios = rates[..., 3] / rates[..., 1:3].min(axis=-1)
    header("M", "Gaussian", "Whitening", "Elad", "Published", "CoherenceNuMax", "Ratio (range)")
    for k, M in enumerate(PUBLISHED):
        *others, ours = rates[:, k].mean(axis=0)
        spread = f"{ours / min(others):.2f} ({ratios[:, k].min():.2f} to {ratios[:, k].max():.2f})"
        row(M, *(f"{rate:.3g}" for rate in (*others, PUBLISHED[M], ours)), spread)
    print()
    header("M", "Whitening", "Elad", "recovery", "mutual", "mutual, worst dictionary")
    for k, M in enumerate(PUBLISHED):
        values = (*coherences[:, k].mean(axis=0), coherences[:, k, 3].max())
        row(M, *(f"{value:.3f}" for value in values))


def rows_for_a_coherence():
    dictionaries = {
        "Identity and DCT, 128 atoms in 64": (np.vstack([np.eye(64), DCT(64).atoms]), 0.3),
        "Gaussian, 120 atoms in 80": (GaussianAtoms(80, 120).atoms, 0.3),
    }
    print()
    header("Dictionary", "mu", "Rows, convex programme", "Rows, default")
    for name, (atoms, mu) in dictionaries.items():
        designs = [cssim.CoherenceNuMax(mu, objective=kind) for kind in ("trace", "rank")]
        row(name, mu, *(len(design.fit(atoms).components_) for design in designs))
    print()


def packings():
    header("Dimension", "Lines", "Best known", "Found", "Excess")
    for (M, K), best in PACKINGS.items():
        found = mutual(least_mutual(M, np.eye(K)), np.eye(K))
        row(M, K, f"{best:.6f}", f"{found:.6f}", f"{found / best - 1:.3%}")


def numpy_elad(M, atoms, rounds):
    K, inverse = len(atoms), np.linalg.pinv(atoms)
    W = np.random.default_rng(0).standard_normal((M, atoms.shape[1])).T
    for _ in range(rounds):
        U = atoms @ W
        U /= np.linalg.norm(U, axis=1, keepdims=True)
        G = U @ U.T
        size = np.abs(G)
        place = int(0.8 * K * (K - 1))
        level = np.partition(size.ravel(), place)[place]
        G *= np.clip(0.95 * level / size, 0.95, 1)
        np.fill_diagonal(G, 1)
        values, vectors = np.linalg.eigh(G)
        W = inverse @ (vectors[:, -M:] * values[-M:] ** 0.5)
    return W.T


def scipy_descent(M, atoms, doublings, noise=()):
    """Minimise p-norms by L-BFGS-B in the same whitened coordinates, with powers by squaring.

    With weights of the `noise` gain, go through those until it is below that of Gaussian rows.
    """
    Q, singular_values, axes = np.linalg.svd(atoms, full_matrices=False)
    costs = singular_values[:, None] ** -2
    scales = (1 + 0.1 * bool(noise) * costs / costs[:M].mean()) ** -0.5  # a preconditioner
    Q, costs = Q * scales.T, costs * scales**2

    def objective(w, count, weight):
        W = w.reshape(-1, M)
        E = Q @ W
        lengths = np.linalg.norm(E, axis=1, keepdims=True)
        U = E / lengths
        G = U @ U.T - np.eye(len(U))
        peak = np.abs(G).max()
        weights = t = (G / peak) ** 2
        for _ in range(count):
            weights = np.maximum(weights, 1e-20) ** 2
        total = np.vdot(weights, t)
        gradient = (weights * G) @ U * (2 / (total * peak**2))
        gradient -= U * np.sum(U * gradient, axis=1, keepdims=True)
        value = np.log(peak) + np.log(total) / (2 + 2 ** (count + 1))
        if not weight:
            return value, (Q.T @ (gradient / lengths)).ravel()
        power, inverse_sum = np.vdot(W, costs * W), np.sum(lengths**-2)
        slope = Q.T @ (gradient / lengths - 2 * weight / inverse_sum * U / lengths**3)
        slope += 2 * weight / power * costs * W
        return value + weight * np.log(power * inverse_sum), slope.ravel()

    w = (scales * np.random.default_rng(0).standard_normal((len(scales), M))).ravel()
    options = {"maxiter": 250, "gtol": 0}  # the default stops far short of our accuracy
    options |= {"ftol": 1e-6} if noise else {}
    for count in doublings:
        for weight in noise or [0]:
            w = minimize(objective, w, (count, weight), "L-BFGS-B", jac=True, options=options).x
            Phi = (w.reshape(-1, M) * scales / singular_values[:, None]).T @ axes
            gain = np.vdot(Phi, Phi) * np.mean(np.linalg.norm(atoms @ Phi.T, axis=1) ** -2)
            if gain <= atoms.shape[1] * M / (M - 2):
                break
    return Phi


def four_norm(Phi, atoms):
    U = atoms @ Phi.T
    U /= np.linalg.norm(U, axis=1, keepdims=True)
    return np.mean((U @ U.T)[np.triu_indices(len(U), 1)] ** 4) ** 0.25


def race(name, atoms, ours, peer, score, thread_counts=(1,)):
    ours()
    mine, Phi = clock(ours, 2)
    results = []
    for threads in thread_counts:  # L-BFGS-B is many times slower with threaded BLAS
        with threadpool_limits(threads):
            results.append(clock(peer))
    theirs, other = min(results, key=lambda result: result[0])
    scores = (f"{score(matrix, atoms):.4f}" for matrix in (Phi, other))
    row(
        name, len(atoms), len(Phi), f"{mine:.3g}", f"{theirs:.3g}", f"{theirs / mine:.1f}x", *scores
    )


def speed(N, K, M, rounds):
    atoms = GaussianAtoms(N, K).atoms
    race(
        f"Elad, {rounds:,} rounds",
        atoms,
        lambda: cssim.Elad(M, max_iter=rounds).fit(atoms).components_,
        lambda: numpy_elad(M, atoms, rounds),
        four_norm,
        (1, None),
    )
    race(
        "recovery",
        atoms,
        lambda: cssim.CoherenceNuMax(n_components=M).fit(atoms).components_,
        lambda: scipy_descent(M, atoms, [0]),
        four_norm,
    )
    race(
        "mutual",
        atoms,
        lambda: least_mutual(M, atoms),
        lambda: scipy_descent(M, atoms, [0, 3, 5, 7, 9]),
        mutual,
    )


if __name__ == "__main__":
    if "speed" not in sys.argv:
        elads_experiment()
        rows_for_a_coherence()
        packings()
    if "quality" not in sys.argv:
        header("Design", "K", "M", "cssim (s)", "Peer (s)", "Ratio", "Score", "Peer's score")
        speed(80, 120, 24, 1000)
        speed(256, 512, 64, 50)
