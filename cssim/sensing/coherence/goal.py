"""Low coherence as the goal of patterns that some hardware can show."""

from collections.abc import Callable

import numpy as np

from cssim.core.linalg import squared_norms
from cssim.core.validation import Array, make_rng
from cssim.secants.certificate import Certificate
from cssim.sensing.coherence.descent import Criterion, descend
from cssim.sensing.coherence.objectives import PowerNorm
from cssim.sensing.optim.patterns.goal import Goal, MixedLoss
from cssim.sensing.optim.patterns.linear_estimate import to_single
from cssim.sensing.optim.patterns.loss import Extras

#: Patterns descend on the 4-norm of the inner products, or on the 18-norm for the largest one.
#: These are those norms as `PowerNorm`'s squarings.
_SQUARINGS = {"recovery": 0, "average": 0, "mutual": 3}


class CoherenceGoal(Goal):
    """To keep the projected atoms unlike each other.

    Parameters
    ----------
    atoms : ndarray of shape (K, N)
        Distinct unit atoms.
    criterion : {"recovery", "mutual", "average"}
    mu : float or None
        The mutual coherence that is promised.
    certify : callable
        Gives the certificate of (M, N) rows.
    """

    def __init__(
        self,
        atoms: Array,
        criterion: Criterion,
        mu: float | None,
        certify: Callable[[Array], Certificate],
    ) -> None:
        self._atoms = atoms
        self._criterion = criterion
        self._mu = mu
        self._certify = certify

    def loss(self, rows: Array) -> MixedLoss | None:
        """Return a norm of the projected atoms' inner products, if they have any."""
        if len(self._atoms) < 2:
            return None
        return _CoherenceLoss(self._atoms, _SQUARINGS[self._criterion])

    def finish(self, Phi: Array, mixing: Array) -> tuple[Array, Certificate]:
        """Design the mixing as a square matrix for the atoms that the patterns have projected."""
        projected = self._atoms @ Phi.T
        mixing = descend(projected, len(Phi), self._criterion, make_rng(0), mixing, self._mu)
        mixing = mixing / np.sqrt(squared_norms(projected @ mixing.T).mean())
        return mixing, self._certify(mixing @ Phi)


class _CoherenceLoss(MixedLoss):
    """The logarithm of a `PowerNorm`. All the atoms are known, so none needs to be spare."""

    steps = 300
    rate = 0.5

    def __init__(self, atoms: Array, squarings: int) -> None:
        self._norm = PowerNorm(to_single(atoms), squarings, evenness=0.0)

    def of_rows(self, rows: Array) -> tuple[float, Array]:
        value, gradient = self._norm(np.ascontiguousarray(rows.T, self._norm.Q.dtype))
        return value, gradient.T

    def spare_value(self, Phi: Array, extras: Extras) -> float:
        return self.of_rows(extras["mixing"] @ Phi)[0]
