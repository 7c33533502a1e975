"""Duarte-Carvajalino and Sapiro's design for a dictionary."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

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
        The number of rows M; by default N.
    random_state : int or None
        Chooses among directions that are equally strong, as all are in a tight frame.

    Notes
    -----
    With the unit atoms as the columns of ``D = U S V'``, ``Phi`` is proportional to the first M
    rows of ``inv(S) U'``, which brings the Gram matrix of ``Phi D`` nearest to the identity in
    the Frobenius norm. Ties are broken by a random subspace, since coordinate axes would leave
    some atoms unseen.
    """

    learns_from: ClassVar[str] = "atoms"

    def __init__(self, n_components: int | None = None, random_state: int | None = 0) -> None:
        self.n_components = n_components
        self.random_state = random_state

    def _design(self, X: Array, y: ArrayLike | None) -> Array:
        M, space, rng = self._n_rows(X.shape[1]), AtomSpace(X), make_rng(self.random_state)
        m, values = min(M, space.rank), space.singular_values
        W = np.eye(space.rank, m, dtype=X.dtype)
        tied = np.flatnonzero(np.isclose(values, values[m - 1], rtol=1e-8, atol=0))
        if tied[-1] >= m:
            W[tied, tied[0] :] = np.linalg.qr(space.random(m - tied[0], rng)[tied])[0]
        return space.design(W, M)
