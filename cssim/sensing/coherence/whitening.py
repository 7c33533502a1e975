"""Duarte-Carvajalino and Sapiro's design for a dictionary."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.bounds import Count
from cssim.core.registry import register
from cssim.core.validation import Array, make_rng
from cssim.sensing.base import Designer
from cssim.sensing.coherence.atom_space import AtomSpace


@register("designer", "whitening")
class Whitening(Designer):
    """Whiten a dictionary's M leading directions (Duarte-Carvajalino and Sapiro); fit on atoms.

    Parameters
    ----------
    n_components : int, optional
        The number of rows M; by default N, or the number of atoms if that is less.
    random_state : int or None
        Chooses among directions that are equally strong, as all are in a tight frame.

    Notes
    -----
    With the unit atoms as the columns of ``D = U S V^H``, ``Phi`` is proportional to the first M
    rows of ``inv(S) U^H``, which brings the Gram matrix of ``Phi D`` nearest to the identity in
    the Frobenius norm. Ties are broken by a random subspace, since coordinate axes would leave
    some atoms unseen.

    References
    ----------
    Duarte-Carvajalino and Sapiro, "Learning to sense sparse signals: simultaneous sensing matrix
    and sparsifying dictionary optimization", IEEE Transactions on Image Processing 18(7), 2009.

    Examples
    --------
    >>> atoms = np.array([[1, 0], [0.8, 0.6]])
    >>> projected = Whitening(n_components=2).fit_transform(atoms)
    >>> np.allclose(projected @ projected.T, np.eye(2))
    True
    """

    learns_from: ClassVar[str] = "atoms"

    def __init__(self, n_components: Count | None = None, random_state: int | None = 0) -> None:
        self.n_components = n_components
        self.random_state = random_state

    def _design(self, X: Array, y: ArrayLike | None) -> Array:
        M = self._n_rows_for(X)
        space = AtomSpace(X)
        m = min(M, space.rank)
        values = space.singular_values
        W = np.eye(space.rank, m, dtype=X.dtype)
        tied = np.flatnonzero(np.isclose(values, values[m - 1], rtol=1e-8, atol=0))
        if tied[-1] >= m:  # The cut falls among equally strong directions.
            mixtures = space.random(m - tied[0], make_rng(self.random_state))[tied]
            W[tied, tied[0] :] = np.linalg.qr(mixtures)[0]
        return space.design(W, M)
