"""NuMax for a dictionary: keep the projected atoms unlike each other."""

import warnings
from dataclasses import replace
from typing import ClassVar, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.errors import DesignWarning, InputError
from cssim.core.linalg import trace_of
from cssim.core.progress import logger
from cssim.core.registry import register
from cssim.core.validation import Array, check_choice, check_count, check_range, make_rng
from cssim.secants.certificate import Certificate
from cssim.sensing.base import Designer
from cssim.sensing.coherence.atom_space import AtomSpace, distinct_atoms
from cssim.sensing.coherence.descent import Criterion, descend
from cssim.sensing.coherence.gram import GramProgramme
from cssim.sensing.coherence.measure import coherence, welch_bound
from cssim.sensing.optim import multipliers
from cssim.sensing.optim.deadline import Deadline


@register("designer", "coherence_numax")
class CoherenceNuMax(Designer):
    """A matrix under which a dictionary's atoms have low coherence; fit it on the (K, N) atoms.

    Parameters
    ----------
    mu : float in (0, 1), optional
        The mutual coherence allowed; the number of rows follows from it.
    n_components : int, optional
        The number of rows M, in place of `mu`; by default N.
    objective : {"rank", "trace"}
        With `mu`: as few rows as can be found, or the optimum of the convex programme. On a tight
        frame every feasible design has the same trace, so the programme removes no row.
    criterion : {"recovery", "mutual", "average"}
        With `n_components`: lower the 4-norm of the inner products, and with it the noise gain in
        a coherent dictionary, which recovers best; their largest modulus; or their mean modulus.
    tol : float
        How far the trace may be above its lower bound, as a share of it.
    max_iter : int
        The most rounds of the convex solver.
    max_time : float, optional
        Seconds after which a fit to `mu` returns the best design so far, as after Ctrl-C.
    random_state : int or None
        Seeds the starts of the descents.

    Attributes
    ----------
    components_ : ndarray of shape (M, N)
    certificate_ : Certificate
        Its ``coherence`` is that of the projected atoms, and its ``distortion`` the most by which
        one's squared length is off 1. Zero and repeated atoms are left out.
    convex_certificate_ : Certificate or None
        That of the convex optimum, if `mu` was given and it has one.

    Notes
    -----
    With ``P = Phi^H Phi`` and the atoms d scaled to length 1, the convex programme is::

        minimise trace(P)  subject to  P >= 0,  d_i^H P d_i = 1,  |d_i^H P d_j| <= mu.

    When rows are removed, the projected atoms may take other lengths than 1.
    """

    learns_from: ClassVar[str] = "atoms"

    def __init__(
        self,
        mu: float | None = None,
        n_components: int | None = None,
        *,
        objective: Literal["rank", "trace"] = "rank",
        criterion: Criterion = "recovery",
        tol: float = 0.002,
        max_iter: int = 300,
        max_time: float | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.mu = mu
        self.n_components = n_components
        self.objective = objective
        self.criterion = criterion
        self.tol = tol
        self.max_iter = max_iter
        self.max_time = max_time
        self.random_state = random_state

    @property
    def description(self) -> str:
        """Which kind of fit this is, in a word or two."""
        if self.mu is None:
            return self.criterion
        return "fewest rows" if self.objective == "rank" else "convex"

    @property
    def n_iter_(self) -> int:
        """Rounds of the convex solver, and descents."""
        return self.certificate_.n_iter

    def check(self, N: int, labels: ArrayLike | None = None) -> None:
        """Refuse, without fitting, parameters that cannot work on atoms of length N."""
        super().check(N)
        check_choice(self.objective, "objective", ("rank", "trace"))
        check_choice(self.criterion, "criterion", get_args(Criterion))
        check_range(self.tol, "tol", 0, 1)
        check_count(self.max_iter, "max_iter")
        if self.max_time is not None:
            check_range(self.max_time, "max_time", closed=True)
        if self.mu is not None:
            check_range(self.mu, "mu", 0, 1)
            if self.n_components is not None:
                raise InputError("give mu or the number of rows (n_components), not both")

    def _design(self, X: Array, y: ArrayLike | None) -> Array:
        self.check(X.shape[1])
        atoms, rng = distinct_atoms(X), make_rng(self.random_state)
        self.convex_certificate_: Certificate | None = None
        if self.mu is None:
            Phi = descend(atoms, self._n_rows(X.shape[1]), self.criterion, rng)
            self.certificate_ = _certify(Phi, atoms, "fit to M rows, promising no mu")
            return Phi
        with Deadline(self.max_time) as deadline:
            Phi = self._within(self.mu, atoms, rng, deadline)
        self.certificate_ = replace(self.certificate_, interrupted=deadline.interrupted)
        if not self.certificate_.converged:
            warnings.warn(f"CoherenceNuMax has {self.certificate_}", DesignWarning, stacklevel=3)
        return Phi

    def _within(
        self, mu: float, atoms: Array, rng: np.random.Generator, deadline: Deadline
    ) -> Array:
        rank, own = AtomSpace(atoms).rank, _mutual(atoms.T)
        Phi = np.linalg.svd(atoms, full_matrices=False)[2][:rank].conj()
        axes = Phi.T
        if own > mu:
            Phi = descend(atoms, rank, "mutual", rng, start=Phi, target=mu)
            if (least := min(own, _mutual(Phi @ atoms.T))) > mu:
                raise InputError(
                    f"mu = {mu:g} cannot be met: the least value known to work for this dictionary "
                    f"is {_up(least)}, and none below {welch_bound(rank, len(atoms)):.4f} can"
                )
        programme = GramProgramme(atoms @ axes, mu, self.tol)
        try:
            solution = multipliers.solve(programme, np.eye(rank), self.tol, self.max_iter, deadline)
        except multipliers.ContradictionError:
            if self.objective == "trace":
                raise InputError(
                    f"mu = {mu:g} cannot be met with projected atoms of length 1: the least value "
                    f'known to work is {_up(own)}; objective="rank" frees the lengths'
                ) from None
        else:
            optimum = np.ascontiguousarray((axes @ solution.W).T)
            found = _certify(optimum, atoms, "certified", solution.failure)
            self.certificate_ = self.convex_certificate_ = replace(
                found, lower_bound=solution.lower_bound, n_iter=solution.n_iter
            )
            if self.objective == "trace":
                return optimum
            Phi = optimum if _mutual(optimum @ atoms.T) <= mu else Phi
        Phi = _fewest_rows(Phi, atoms, mu, rng, deadline)
        self.certificate_ = _certify(Phi, atoms, "certified", deadline.reason_to_stop())
        return np.ascontiguousarray(Phi)


def _fewest_rows(
    Phi: Array, atoms: Array, mu: float, rng: np.random.Generator, deadline: Deadline
) -> Array:
    """Bisect between a design within mu and the most rows that the Welch bound rules out."""
    failed = sum(welch_bound(M, len(atoms)) > mu for M in range(1, len(Phi)))
    while len(Phi) > failed + 1 and not deadline.reason_to_stop():
        M = (len(Phi) + failed) // 2
        trial = descend(atoms, M, "mutual", rng, start=Phi, target=mu)
        reached = _mutual(trial @ atoms.T)
        logger.info("%d rows: mutual coherence %.4f", M, reached)
        Phi, failed = (trial, failed) if reached <= mu else (Phi, M)
    return Phi


def _mutual(A: Array) -> float:
    return coherence(A).mutual if A.shape[1] > 1 else 0.0


def _up(value: float) -> str:
    return f"{np.ceil(value * 1e4 + 0.2) / 1e4:.4f}"


def _certify(Phi: Array, atoms: Array, success: str, failure: str = "") -> Certificate:
    A = Phi @ atoms.T
    return Certificate(
        distortion=float(np.abs((np.abs(A) ** 2).sum(0) - 1).max()),
        trace=trace_of(Phi),
        lower_bound=None,
        n_secants=len(atoms) * (len(atoms) - 1) // 2,
        converged=not failure,
        message=f"not converged ({failure})" if failure else success,
        coherence=_mutual(A),
        n_iter=1,
    )
