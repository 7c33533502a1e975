"""The measured l1 phase transition at N = 400, beside Donoho and Tanner's.

For each M, a logistic curve is fitted to the successes at sparsities around the transition, over
fresh Gaussian matrices; the measured transition is where it crosses one half.
"""

import numpy as np
from common import header, row
from sklearn.linear_model import LogisticRegression

import cssim
from cssim.reconstruction.sparse.l1.transition import l1_transition

N, MATRICES, SIGNALS = 400, 10, 40


def measured(M, rng):
    shares, successes = [], []
    for _ in range(MATRICES):
        A = rng.standard_normal((M, N))
        k = np.rint(M * (l1_transition(M / N) + rng.uniform(-0.1, 0.1, SIGNALS)))
        X = rng.standard_normal((SIGNALS, N)) * (rng.random((SIGNALS, N)).argsort() < k[:, None])
        errors = np.linalg.norm(cssim.basis_pursuit(A, X @ A.T).coef - X, axis=1)
        shares.extend(k / M)
        successes.extend(errors < 1e-4 * np.linalg.norm(X, axis=1))
    fit = LogisticRegression(C=1e6).fit(np.c_[shares], successes)
    return float(-fit.intercept_[0] / fit.coef_[0, 0])


if __name__ == "__main__":
    header("M / N", "theory, k / M", "measured", "difference")
    rng = np.random.default_rng(0)
    for share in (0.1, 0.25, 0.5, 0.8):
        theory, found = float(l1_transition(share)), measured(round(share * N), rng)
        row(share, f"{theory:.3f}", f"{found:.3f}", f"{found - theory:+.3f}")
