"""Elad's optimised projections."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh, get_lapack_funcs

from cssim.core.linalg import as_real, inner, product
from cssim.core.memory import require_memory
from cssim.core.registry import register
from cssim.core.validation import Array, check_count, check_range, make_rng
from cssim.sensing.base import Designer
from cssim.sensing.coherence._kernels import normalise, shrink
from cssim.sensing.coherence.atom_space import AtomSpace, distinct_atoms


def _whiten(A: Array, moment: Array) -> Array | None:
    """Return ``A @ inv(L)'`` for ``moment = L L'``, or None if the moment is weak somewhere."""
    potrf, trtri = get_lapack_funcs(("potrf", "trtri"), [moment])
    factor, failed = potrf(moment, lower=True)
    if failed or factor.diagonal().real.min() < 0.5:
        return None
    return A @ trtri(factor, lower=True)[0].conj().T


def _leading_root(G: Array, U: Array) -> Array:
    """Return a (K, M) square root of G's leading part, given that G is close to ``U U'``.

    Then U's columns nearly span the leading eigenvectors, and one Nystrom step from them takes
    the place of an eigendecomposition. Weak directions in U need the real one.
    """
    if (basis := _whiten(U, inner(U, U))) is not None:
        image = product(G, basis)
        if (root := _whiten(image, inner(basis, image))) is not None:
            return root
    K, M = U.shape
    values, vectors = eigh(G, subset_by_index=(K - M, K - 1), check_finite=False)
    return vectors * np.sqrt(values.clip(1e-4))


@register("designer", "elad")
class Elad(Designer):
    """Elad's design, which shrinks the largest inner products of projected atoms; fit on atoms.

    Parameters
    ----------
    n_components : int, optional
        The number of rows M; by default N.
    fraction : float
        The share of the inner products that is shrunk in each round.
    shrinkage : float
        The factor by which they shrink.
    max_iter : int
        The number of rounds.
    random_state : int or None
        The seed of the Gaussian start.

    Notes
    -----
    Each round normalises the projected atoms, shrinks their Gram matrix, cuts it back to rank M,
    and fits ``Phi`` to its square root by least squares. The defaults are the published ones.
    Repeated atoms count once.
    """

    learns_from: ClassVar[str] = "atoms"

    def __init__(
        self,
        n_components: int | None = None,
        fraction: float = 0.2,
        shrinkage: float = 0.95,
        max_iter: int = 1000,
        random_state: int | None = 0,
    ) -> None:
        self.n_components = n_components
        self.fraction = fraction
        self.shrinkage = shrinkage
        self.max_iter = max_iter
        self.random_state = random_state

    def check(self, N: int, labels: ArrayLike | None = None) -> None:
        """Refuse, without fitting, parameters that cannot work."""
        super().check(N)
        check_range(self.fraction, "fraction", high=1)
        check_range(self.shrinkage, "shrinkage", high=1)
        check_count(self.max_iter, "max_iter")

    def _design(self, X: Array, y: ArrayLike | None) -> Array:
        self.check(X.shape[1])
        M, self.n_iter_ = self._n_rows(X.shape[1]), self.max_iter
        require_memory(2 * X.itemsize * len(X) ** 2, f"Elad's Gram matrix of {len(X):,} atoms")
        space = AtomSpace(distinct_atoms(X))
        K, single = len(space.basis), np.complex64 if space.is_complex else np.float32
        start = space.random(min(M, space.rank), make_rng(self.random_state))
        Q, W = space.basis.astype(single), (space.singular_values[:, None] * start).astype(single)
        lengths, place = np.empty(K, np.float32), int((1 - self.fraction) * K * (K - 1))
        for _ in range(self.n_iter_):
            U = product(Q, W)
            normalise(as_real(U), lengths)
            G = product(U, U.conj().T.copy())
            sizes = np.abs(G).ravel()
            sizes.partition(place)
            shrink(G, float(sizes[place]), float(self.shrinkage))
            W = inner(Q, _leading_root(G, U))
        return space.design(W.astype(X.dtype), M)
