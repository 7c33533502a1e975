"""Other libraries' sparse solvers at their best settings.

`omp`, `basis_pursuit` and `lasso` return functions of one signal, by name. The SPAMS functions take
a whole batch of real signals, as SPAMS shares a Gram matrix among them.
"""

import contextlib
import io

import celer
import numpy as np
import pylops
import spams
import spgl1
from pylops.optimization import sparsity as pylops_sparsity
from sklearn.linear_model import lars_path, lasso_path, orthogonal_mp

GAP = 1e-6


def spams_omp(A, Y, k, threads=1):
    """Return sparse (n, K) coefficients; A has unit columns and Fortran order, as for all three."""
    return spams.omp(Y.T, A, L=k, numThreads=threads).T


def spams_lasso(A, Y, penalty, threads=1):
    return spams.lasso(Y.T, A, lambda1=penalty, mode=2, numThreads=threads).T


def spams_basis_pursuit(A, Y, sigma, threads=1):
    """Solve basis pursuit; with no noise, as a lasso whose residual is within our tolerance.

    That is over ten times faster than SPAMS's constrained mode, which goes on fitting rounding
    error until it holds nearly M atoms.
    """
    if sigma:
        return spams.lasso(Y.T, A, lambda1=sigma**2, mode=1, numThreads=threads).T
    return spams_lasso(A, Y, 0.1 * GAP, threads)


def omp(A, k):
    if A.dtype.kind == "f":
        F = np.asfortranarray(A)
        return {"orthogonal_mp": lambda y: orthogonal_mp(F, y, n_nonzero_coefs=k)}
    operator = pylops.MatrixMult(A, dtype=A.dtype)
    return {"pylops": lambda y: pylops_sparsity.omp(operator, y, niter_outer=k, sigma=0)[0]}


def basis_pursuit(A, sigma):
    def solve(y):
        with contextlib.redirect_stdout(io.StringIO()):
            options = {"opt_tol": GAP, "bp_tol": GAP, "iscomplex": A.dtype.kind == "c"}
            return spgl1.spgl1(A, y, sigma=sigma, **options)[0]

    return {"spgl1": solve}


def lasso_options(X, Y, penalty):
    """Convert our gap, relative to the objective, to the peers', relative to ||y||^2."""
    tol = GAP * penalty * abs(X).sum() / (abs(Y) ** 2).sum()
    return {"alphas": [penalty / Y.shape[1]], "tol": tol, "max_iter": 10**5, "check_input": False}


def lasso(A, options):
    (M, K), F, alpha = A.shape, np.asfortranarray(A), options["alphas"][0]
    if A.dtype.kind == "c":  # a complex lasso is a real group lasso on pairs
        pairs = np.stack([A.T, 1j * A.T], axis=1).reshape(2 * K, M).copy().view(float).T
        model = celer.GroupLasso(2, alpha / 2, tol=options["tol"], fit_intercept=False)
        return {"celer": lambda y: model.fit(pairs, y.view(float)).coef_.copy().view(complex)}
    model = celer.Lasso(alpha, tol=options["tol"], fit_intercept=False)
    lars = {"alpha_min": alpha, "method": "lasso", "return_path": False}
    return {
        "lasso_path": lambda y: lasso_path(F, y, precompute=False, **options)[1][:, 0],
        "lars_path": lambda y: lars_path(F, y, **lars)[2],
        "celer": lambda y: model.fit(F, y).coef_.copy(),
    }
