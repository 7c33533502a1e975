"""NuMax for a dictionary: keep the projected atoms unlike each other."""

import math
import warnings
from dataclasses import replace
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.bounds import Count, NonNegative, Share
from cssim.core.errors import DesignWarning, InputError
from cssim.core.linalg import squared_norms, trace_of
from cssim.core.problem import Candidates, Problem
from cssim.core.progress import logger
from cssim.core.registry import register
from cssim.core.validation import Array, make_rng
from cssim.secants.certificate import Certificate
from cssim.sensing.base import Designer
from cssim.sensing.bisection import least_passing
from cssim.sensing.coherence.atom_space import AtomSpace, distinct_atoms
from cssim.sensing.coherence.descent import Criterion, descend
from cssim.sensing.coherence.goal import CoherenceGoal
from cssim.sensing.coherence.gram import GramProgramme
from cssim.sensing.coherence.measure import coherence, welch_bound
from cssim.sensing.optim import multipliers
from cssim.sensing.optim.deadline import Deadline


class _Result(NamedTuple):
    Phi: Array
    certificate: Certificate
    convex_certificate: Certificate | None


@register("designer", "coherence_numax")
class CoherenceNuMax(Designer):
    """A matrix under which a dictionary's atoms have low coherence; fit it on the (K, N) atoms.

    Parameters
    ----------
    mu : float, optional
        The mutual coherence allowed; the number of rows follows from it.
    n_components : int, optional
        The number of rows M, in place of `mu`; by default N, or the number of atoms if less.
    objective : {"rank", "trace"}
        With `mu`: as few rows as can be found, or the optimum of the convex programme. On a tight
        frame every feasible design has the same trace, so the programme removes no row.
    criterion : {"recovery", "mutual", "average"}
        With `n_components`: lower the 4-norm of the inner products, and with it the noise gain in
        a coherent dictionary, which recovers best; their largest modulus; or their mean modulus.
    tol : float
        With `mu`: how far the trace may be above its lower bound, as a share of it.
    max_iter : int
        With `mu`: the most rounds of the convex solver.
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

    References
    ----------
    Hegde, "A convex approach for designing good linear embeddings", a talk that proposes the
    convex programme.

    Elad, "Optimized projections for compressed sensing", IEEE Transactions on Signal Processing
    55(12), 2007.

    Examples
    --------
    Six atoms in three dimensions are least alike as the diagonals of an icosahedron.

    >>> design = CoherenceNuMax(mu=0.45).fit(np.eye(6))
    >>> design.components_.shape
    (3, 6)
    """

    is_iterative = True

    learns_from: ClassVar[str] = "atoms"

    def __init__(
        self,
        mu: Share | None = None,
        n_components: Count | None = None,
        *,
        objective: Literal["rank", "trace"] = "rank",
        criterion: Criterion = "recovery",
        tol: Share = 0.002,
        max_iter: Count = 300,
        max_time: NonNegative | None = None,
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

    @classmethod
    def candidates(cls, problem: Problem) -> Candidates:
        """Suit the recovery of signals that have a dictionary."""
        return [{}] if problem.task == "reconstruct" and problem.has_dictionary else []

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
        if self.mu is not None and self.n_components is not None:
            raise InputError("give mu or the number of rows (n_components), not both")

    def goal(self, X: Array, y: ArrayLike | None) -> CoherenceGoal:
        """Return the loss and the promise of this fit on validated atoms, for `Buildable`."""
        atoms = distinct_atoms(X)

        def certify(Phi: Array) -> Certificate:
            if self.mu is None:
                return _certify(Phi, atoms, "as built, promising no mu")
            failure = "" if _mutual(Phi, atoms) <= self.mu else "as built, mu is passed"
            return _certify(Phi, atoms, "certified as built", failure)

        criterion = self.criterion if self.mu is None else "mutual"
        return CoherenceGoal(atoms, criterion, self.mu, certify)

    def _design(self, X: Array, y: ArrayLike | None) -> _Result:
        self.check(X.shape[1])
        atoms = distinct_atoms(X)
        rng = make_rng(self.random_state)
        if self.mu is None:
            self._warn_unused(["objective", "tol", "max_iter", "max_time"], "without mu")
            Phi = descend(atoms, self._n_rows_for(X), self.criterion, rng)
            return _Result(Phi, _certify(Phi, atoms, "fit to M rows, promising no mu"), None)

        self._warn_unused(["criterion"], "with mu")
        with Deadline(self.max_time) as deadline:
            result = self._within(self.mu, atoms, rng, deadline)
        certificate = replace(result.certificate, interrupted=deadline.interrupted)
        if not certificate.converged:
            warnings.warn(f"CoherenceNuMax has {certificate}", DesignWarning, stacklevel=3)
        return result._replace(certificate=certificate)

    def _keep(self, result: _Result) -> None:
        self.components_ = np.ascontiguousarray(result.Phi)
        self.certificate_ = result.certificate
        self.convex_certificate_ = result.convex_certificate

    def _within(
        self, mu: float, atoms: Array, rng: np.random.Generator, deadline: Deadline
    ) -> _Result:
        """Solve the convex programme, and then remove rows if the objective is the rank."""
        rank = AtomSpace(atoms).rank
        basis = np.linalg.svd(atoms, full_matrices=False)[2][:rank].conj()
        Phi = _any_design_within(mu, basis, atoms, rng)
        programme = GramProgramme(atoms @ basis.T, mu, self.tol)
        convex_certificate = None
        try:
            solution = multipliers.solve(programme, np.eye(rank), self.tol, self.max_iter, deadline)
        except multipliers.ContradictionError:
            if self.objective == "trace":
                raise InputError(
                    f"mu = {mu:g} cannot be met with projected atoms of length 1: the least value "
                    f"known to work is {_rounded_up(_mutual(basis, atoms))}; "
                    'objective="rank" frees the lengths'
                ) from None
        else:
            optimum = solution.W.T @ basis
            convex_certificate = replace(
                _certify(optimum, atoms, "certified", solution.failure),
                lower_bound=solution.lower_bound,
                n_iter=solution.n_iter,
            )
            if self.objective == "trace":
                return _Result(optimum, convex_certificate, convex_certificate)
            if _mutual(optimum, atoms) <= mu:
                Phi = optimum
        Phi = _fewest_rows(Phi, atoms, mu, rng, deadline)
        certificate = _certify(Phi, atoms, "certified", deadline.reason_to_stop())
        return _Result(Phi, certificate, convex_certificate)


def _any_design_within(mu: float, basis: Array, atoms: Array, rng: np.random.Generator) -> Array:
    """Return a design within mu that has as many rows as `basis`, which spans the atoms."""
    unchanged = _mutual(basis, atoms)
    if unchanged <= mu:
        return basis
    Phi = descend(atoms, len(basis), "mutual", rng, start=basis, target=mu)
    least = min(unchanged, _mutual(Phi, atoms))
    if least > mu:
        raise InputError(
            f"mu = {mu:g} cannot be met: the least value known to work for this dictionary is "
            f"{_rounded_up(least)}, and none below {welch_bound(len(basis), len(atoms)):.4f} can"
        )
    return Phi


def _fewest_rows(
    Phi: Array, atoms: Array, mu: float, rng: np.random.Generator, deadline: Deadline
) -> Array:
    """Remove rows from a design within mu. Each descent starts from the smallest design so far."""

    def is_enough(M: int) -> bool:
        nonlocal Phi
        if deadline.reason_to_stop():
            return False
        trial = descend(atoms, M, "mutual", rng, start=Phi, target=mu)
        reached = _mutual(trial, atoms)
        logger.info("%d rows: mutual coherence %.4f", M, reached)
        if reached <= mu:
            Phi = trial
        return reached <= mu

    ruled_out = sum(welch_bound(M, len(atoms)) > mu for M in range(1, len(Phi)))
    least_passing(is_enough, ruled_out + 1, len(Phi) - 1)
    return Phi


def _mutual(Phi: Array, atoms: Array) -> float:
    """Return the mutual coherence of the projected atoms; 0 if there is only one."""
    return coherence(Phi @ atoms.T).mutual if len(atoms) > 1 else 0.0


def _rounded_up(mu: float) -> str:
    """Return a coherence to four decimals, far enough above it for a fit to meet that value."""
    return f"{math.ceil((mu + 2e-5) * 1e4) / 1e4:.4f}"


def _certify(Phi: Array, atoms: Array, success: str, failure: str = "") -> Certificate:
    return Certificate(
        distortion=float(np.abs(squared_norms(atoms @ Phi.T) - 1).max()),
        trace=trace_of(Phi),
        lower_bound=None,
        n_secants=math.comb(len(atoms), 2),
        converged=not failure,
        message=f"not converged ({failure})" if failure else success,
        coherence=_mutual(Phi, atoms),
        n_iter=1,
    )
