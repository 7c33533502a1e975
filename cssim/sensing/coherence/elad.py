"""Elad's optimised projections."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh, get_lapack_funcs

from cssim.core.bounds import Count, Share
from cssim.core.linalg import as_real, inner, product
from cssim.core.memory import require_memory
from cssim.core.registry import register
from cssim.core.validation import Array, make_rng
from cssim.sensing.base import Designer
from cssim.sensing.coherence._kernels import normalise, shrink
from cssim.sensing.coherence.atom_space import AtomSpace, distinct_atoms

#: A Cholesky pivot below this marks a direction that the unit atoms hardly use. Typical ones are
#: near sqrt(K / M), which is at least 1.
_WEAK_PIVOT = 0.5
#: Eigenvalues are raised to this, as shrinking can make a Gram matrix indefinite.
_LEAST_EIGENVALUE = 1e-4


def _whiten(A: Array, moment: Array) -> Array | None:
    """Return ``A @ inv(L)^H`` for ``moment = L L^H``, or None if it has a weak direction."""
    potrf, trtri = get_lapack_funcs(("potrf", "trtri"), [moment])
    factor, failed = potrf(moment, lower=True)
    if failed or factor.diagonal().real.min() < _WEAK_PIVOT:
        return None
    return A @ trtri(factor, lower=True)[0].conj().T


def _leading_root(G: Array, U: Array) -> Array:
    """Return a (K, M) square root of G's leading part, given that G is close to ``U U^H``.

    Then U's columns nearly span the leading eigenvectors, and one Nystrom step from them takes
    the place of an eigendecomposition. If U has a weak direction, G is decomposed after all.
    """
    basis = _whiten(U, inner(U, U))
    if basis is not None:
        image = product(G, basis)
        root = _whiten(image, inner(basis, image))
        if root is not None:
            return root
    K, M = U.shape
    values, vectors = eigh(G, subset_by_index=(K - M, K - 1), check_finite=False)
    return vectors * np.sqrt(values.clip(_LEAST_EIGENVALUE))


@register("designer", "elad")
class Elad(Designer):
    """Elad's design, which shrinks the largest inner products of projected atoms; fit on atoms.

    Parameters
    ----------
    n_components : int, optional
        The number of rows M; by default N, or the number of atoms if that is less.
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

    References
    ----------
    Elad, "Optimized projections for compressed sensing", IEEE Transactions on Signal Processing
    55(12), 2007.

    Examples
    --------
    >>> import cssim
    >>> atoms = cssim.GaussianAtoms(20, 30).atoms
    >>> designs = Elad(n_components=12).fit(atoms), cssim.Gaussian(12).fit(atoms)
    >>> ours, random = (cssim.coherence(design.transform(atoms).T) for design in designs)
    >>> ours.mutual < random.mutual
    True
    """

    is_iterative = True

    learns_from: ClassVar[str] = "atoms"

    def __init__(
        self,
        n_components: Count | None = None,
        fraction: Share = 0.2,
        shrinkage: Share = 0.95,
        max_iter: Count = 1000,
        random_state: int | None = 0,
    ) -> None:
        self.n_components = n_components
        self.fraction = fraction
        self.shrinkage = shrinkage
        self.max_iter = max_iter
        self.random_state = random_state

    def _design(self, X: Array, y: ArrayLike | None) -> Array:
        M = self._n_rows_for(X)
        require_memory(2 * X.itemsize * len(X) ** 2, f"Elad's Gram matrix of {len(X):,} atoms")
        space = AtomSpace(distinct_atoms(X))
        K = len(space.basis)
        single = np.complex64 if space.is_complex else np.float32
        Q = space.basis.astype(single)
        start = space.random(min(M, space.rank), make_rng(self.random_state))
        W = (space.singular_values[:, None] * start).astype(single)
        lengths = np.empty(K, np.float32)
        # The diagonal's ones sort last, so this many off-diagonal entries are below the threshold.
        n_below = int((1 - self.fraction) * K * (K - 1))
        for _ in range(self.max_iter):
            U = product(Q, W)
            normalise(as_real(U), lengths)
            G = product(U, U.conj().T.copy())
            moduli = np.abs(G).ravel()
            moduli.partition(n_below)
            shrink(G, float(moduli[n_below]), float(self.shrinkage))
            W = inner(Q, _leading_root(G, U))  # This is least squares, as Q is orthonormal.
        self.n_iter_ = self.max_iter
        return space.design(W.astype(X.dtype), M)
