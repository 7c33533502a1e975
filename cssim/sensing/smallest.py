"""The smallest number of rows at which a designer meets delta."""

from functools import partial
from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import clone

from cssim.core.bounds import Share, checked
from cssim.core.errors import InputError
from cssim.core.parallel import serial_blas
from cssim.core.progress import logger
from cssim.core.validation import as_matrix, as_rows
from cssim.secants.certificate import audit
from cssim.secants.constraints import Constraints
from cssim.secants.frame import Frame
from cssim.secants.scan import Scanner
from cssim.sensing.base import Designer
from cssim.sensing.bisection import least_passing

#: The search starts with this many rows, and doubles them until they are enough.
_FIRST_ROWS = 8


@checked
@serial_blas()
def smallest_design(designer: Any, X: ArrayLike, delta: Share, y: ArrayLike | None = None) -> Any:
    """Fit a designer with as few rows as keep every secant of X within delta.

    Parameters
    ----------
    designer : Designer
        Or any linear scikit-learn transformer with ``n_components``. It is not changed.
    X : array_like of shape (n, N)
    delta : float
        The distortion allowed.
    y : array_like of shape (n,), optional
        Labels, for a designer that needs them.

    Returns
    -------
    Designer
        A fitted copy, whose ``n_components`` is M.

    Raises
    ------
    InputError
        If the most rows that the designer can give do not reach delta.

    Notes
    -----
    M is found by doubling and bisection, so M rows meet delta and M - 1 do not. Where distortion
    does not fall steadily with M, as with random draws, a smaller M may pass by luck.

    Examples
    --------
    >>> import cssim
    >>> plane = [[0, 0, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1], [1, 1, 1, 1]]
    >>> smallest_design(cssim.PCA(), plane, delta=0.01).n_components
    2
    """
    signals = as_rows(X)
    N = signals.shape[1]
    scanner = Scanner(Frame(signals), None)
    all_pairs = Constraints.of_kind("all", None)
    fit = designer.fitter(X, y) if isinstance(designer, Designer) else partial(_fit, designer, X, y)
    outcome: Any = None  # The design with the fewest rows so far, or the refusal to make it.
    worst = 0.0

    def is_enough(M: int) -> bool:
        nonlocal outcome, worst
        try:
            design = fit(M)
        except ValueError as refusal:
            # A file has only so many rows, and scikit-learn's PCA gives one a signal at most.
            if outcome is not None and not isinstance(outcome, ValueError):
                raise
            outcome = refusal
            return True
        worst = audit(scanner, all_pairs, as_matrix(design), delta, enough=delta)[0]
        logger.info("%d rows: worst distortion %s delta", M, "within" if worst <= delta else "over")
        if worst <= delta:
            outcome = design
        return worst <= delta

    M = least_passing(is_enough, 1, N, first=_FIRST_ROWS)
    failure = f"{type(designer).__name__} does not reach delta = {delta:g} even with"
    if M is None:
        raise InputError(f"{failure} all N = {N} rows: a secant has distortion {worst:.3g}")
    if not isinstance(outcome, ValueError):
        return outcome
    if M == 1:
        raise outcome
    raise InputError(f"{failure} {M - 1} rows, and gives no more: {outcome}") from outcome


def _fit(estimator: Any, X: ArrayLike, y: ArrayLike | None, M: int) -> Any:
    return clone(estimator).set_params(n_components=M).fit(X, y)
