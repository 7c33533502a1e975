"""The smallest number of rows at which a designer meets delta."""

from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import clone

from cssim.core.errors import InputError
from cssim.core.parallel import serial_blas
from cssim.core.progress import logger
from cssim.core.validation import as_matrix, as_rows, check_range
from cssim.secants.certificate import audit
from cssim.secants.constraints import Constraints
from cssim.secants.frame import Frame
from cssim.secants.scan import Scanner
from cssim.sensing.base import PreparedDesigner


@serial_blas()
def smallest_design(designer: Any, X: ArrayLike, delta: float, y: ArrayLike | None = None) -> Any:
    """Fit a designer with as few rows as keep every secant of X within delta.

    Parameters
    ----------
    designer : Designer
        Or any linear scikit-learn transformer with ``n_components``. It is not changed.
    X : array_like of shape (n, N)
    delta : float in (0, 1)
    y : array_like of shape (n,), optional
        Labels, for a designer that needs them.

    Returns
    -------
    Designer
        A fitted copy, whose ``n_components`` is M.

    Raises
    ------
    InputError
        If even N rows do not reach delta.

    Notes
    -----
    M is found by doubling and bisection, so M rows meet delta and M - 1 do not. Where distortion
    does not fall steadily with M, as with random draws, a smaller M may pass by luck.
    """
    signals, delta = as_rows(X), check_range(delta, "delta", 0, 1)
    scanner, constraints = Scanner(Frame(signals), None), Constraints.of_kind("all", None)
    N = signals.shape[1]
    fit = designer.fitter(X, y) if isinstance(designer, PreparedDesigner) else None
    best, failed, passed = None, 0, N + 1
    while passed > failed + 1:
        M = min(max(2 * failed, 8), N) if best is None else (failed + passed) // 2
        design = fit(M) if fit else clone(designer).set_params(n_components=M).fit(X, y)
        worst = audit(scanner, constraints, as_matrix(design), delta, enough=delta)[0]
        logger.info("%d rows: worst distortion %s delta", M, "within" if worst <= delta else "over")
        if worst <= delta:
            best, passed = design, M
        else:
            failed = M
    if best is None:
        raise InputError(
            f"{type(designer).__name__} does not reach delta = {delta:g} even with all N = {N} "
            f"rows: a secant has distortion {worst:.3g}"
        )
    return best
