"""What basis pursuit and the lasso share as components of a study."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator

from cssim.core.bounds import Count, Share
from cssim.core.validation import Array
from cssim.reconstruction.sparse.base import SparseSolver
from cssim.reconstruction.sparse.greedy.omp import omp
from cssim.reconstruction.sparse.l1.methods import IMAGE_TOL
from cssim.reconstruction.sparse.matrices import DenseMatrix, PreparedMatrix
from cssim.reconstruction.sparse.training import SparseModel, learn_model
from cssim.signals.dictionaries.base import Dictionary


@dataclass(frozen=True, kw_only=True)
class L1Solver(SparseSolver):
    """An l1 solver as a component of a study."""

    refit: bool = False
    normalize: bool = False
    tol: Share | None = None
    max_iter: Count | None = None
    adapt: bool = True

    def learn_data_set(
        self, X: Array, dictionary: Dictionary, Phi: Array | LinearOperator
    ) -> SparseModel | None:
        """Learn what is left of the signals after M atoms, the most that an l1 answer needs."""
        if not self.adapt:
            return None
        return learn_model(X, dictionary, Phi, min(Phi.shape[0], dictionary.n_atoms), omp)

    def regularise(self, A: PreparedMatrix, ridge: Array) -> PreparedMatrix:
        """Weight the l1 norm by one over the coefficients' spread, as a Laplace prior does."""
        A = copy.copy(A)
        A.l1_weights = np.sqrt(ridge)
        return A

    def options(self, A: PreparedMatrix) -> dict[str, Any]:
        """Return the keyword arguments that both l1 functions take."""
        return {
            "tol": self.tol or (1e-6 if isinstance(A, DenseMatrix) else IMAGE_TOL),
            "max_iter": self.max_iter,
            "refit": self.refit,
            "normalize": self.normalize,
        }
