"""The smallest number of rows at which a designer meets delta, on its signals or on new ones."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from cssim.core.bounds import Share, checked
from cssim.core.errors import InputError
from cssim.core.linalg import unit_rows
from cssim.core.parallel import serial_blas
from cssim.core.progress import logger
from cssim.core.validation import Seed, as_matrix, as_rows, make_rng
from cssim.secants.certificate import audit
from cssim.secants.constraints import Constraints
from cssim.secants.frame import Frame
from cssim.secants.points import Points
from cssim.secants.scan import Scanner
from cssim.sensing.base import Designer
from cssim.sensing.bisection import least_passing
from cssim.sensing.promises.calibration import calibrate, split_for_calibration

#: The search starts with this many rows, and doubles them until they are enough.
_FIRST_ROWS = 8
#: Rows are nearly equal in length if the longest is less than this many times the shortest.
#: NuMax has 1.25 on white noise, and 1.45 to 2.2 on sentence vectors, spectra and pictures.
_NEARLY_EQUAL = 1.35


@checked
@serial_blas()
def smallest_design(
    designer: Any,
    X: ArrayLike,
    delta: Share,
    y: ArrayLike | None = None,
    *,
    coverage: Share | None = None,
    random_state: Seed = 0,
) -> Any:
    """Fit a designer with as few rows as keep every secant of X, or a share of new ones, in delta.

    Parameters
    ----------
    designer : Designer
        Or any linear scikit-learn transformer with ``n_components``. It is not changed.
    X : array_like of shape (n, N)
    delta : float
        The distortion allowed.
    y : array_like of shape (n,), optional
        Labels, for a designer that needs them.
    coverage : float in (0, 1), optional
        The share of the secants of new signals to keep within delta, with 95% confidence. Some of
        X is then set aside. The designer is fitted on the rest, and its matrix is multiplied by
        the factor that suits the spare signals best.
    random_state : int or None
        Chooses the spare signals.

    Returns
    -------
    Designer
        A fitted copy, whose ``n_components`` is M. With `coverage`, its ``certificate_`` states
        the promise.

    Raises
    ------
    InputError
        If the most rows that the designer can give do not reach delta, or there are too few
        signals to show the coverage: 0.99 takes 897, and 0.999 takes 8,985.

    Notes
    -----
    M is found by doubling and bisection, so M rows meet delta and M - 1 do not. Where distortion
    does not fall steadily with M, as with random draws, a smaller M may pass by luck.

    A coverage holds for signals that are drawn independently, from the same source as X. Near
    neighbours are a tiny share of all pairs, and fail more often: `cssim.coverage` reports them.

    Examples
    --------
    >>> import cssim
    >>> plane = [[0, 0, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1], [1, 1, 1, 1]]
    >>> smallest_design(cssim.PCA(), plane, delta=0.01).n_components
    2
    """
    signals = as_rows(X)
    N = signals.shape[1]
    if coverage is None:
        judge = partial(_judge_all, Scanner(Frame(signals), None), delta)
        return _fewest_rows(designer, X, y, N, judge, f"delta = {delta:g}")

    _require_fresh_fit(designer)
    fit, spare = split_for_calibration(signals, coverage, make_rng(random_state, "split"))
    if y is not None and len(np.asarray(y)) != len(signals):
        raise InputError(f"y has {len(np.asarray(y)):,} labels, for {len(signals):,} signals")
    training = X.iloc[fit] if hasattr(X, "iloc") else signals[fit]
    labels = None if y is None else np.asarray(y)[fit]
    judge = partial(_judge_spare, Points(signals[spare]), delta, coverage)
    aim = f"coverage {coverage:g} at delta = {delta:g}"
    design = _fewest_rows(designer, training, labels, N, judge, aim)
    if getattr(design, "training_digests_", None) is not None:
        design._validate(X)  # The design has now seen the spare signals too.
    return design


def _judge_all(scanner: Scanner, delta: float, design: Any) -> str:
    """Say how a design fails on the training secants, or return "" if it does not."""
    all_pairs = Constraints.of_kind("all", None)
    worst = audit(scanner, all_pairs, as_matrix(design), delta, enough=delta)[0]
    return "" if worst <= delta else f"a secant has distortion {worst:.3g}"


def _judge_spare(spare: Points, delta: float, coverage: float, design: Any) -> str:
    """Say how a design fails on spare secants. One that passes gets its scale and certificate."""
    Phi = as_matrix(design)
    factor, certificate = calibrate(Phi, spare, delta, coverage)
    if not certificate.converged and getattr(design, "has_free_gains", False):
        # Where no direction stands out, as in white noise, unequal gains have only fitted chance.
        gains = np.linalg.norm(Phi, axis=1)
        if gains.max() < _NEARLY_EQUAL * gains.min():
            design.components_ = unit_rows(Phi)
            factor, certificate = calibrate(design.components_, spare, delta, coverage)
    if not certificate.converged:
        return f"it keeps {certificate.held_out:.2%} of the spare secants, too few to be sure"
    design.components_ = factor * design.components_
    if hasattr(design, "mixing_"):
        design.mixing_ = factor * design.mixing_
    design.certificate_ = certificate
    return ""


def _require_fresh_fit(designer: Any) -> None:
    """Refuse parameters that refer to signals by their places, or that were learned from them."""
    for name, value in designer.get_params().items():
        by_place = name.rpartition("__")[2] in ("pairs", "weights", "bounds")
        if by_place and not isinstance(value, str | None):
            raise InputError(f"coverage sets some signals aside, so it cannot go with given {name}")
        if name.rpartition("__")[2] == "init" and value is not None:
            raise InputError("coverage cannot go with a warm start, which may have seen all of X")


def _fewest_rows(
    designer: Any, X: ArrayLike, y: ArrayLike | None, N: int, judge: Callable[[Any], str], aim: str
) -> Any:
    """Return the design with the fewest rows in which the `judge` finds no fault."""
    fit = designer.fitter(X, y) if isinstance(designer, Designer) else partial(_fit, designer, X, y)
    outcome: Any = None  # The design with the fewest rows so far, or the refusal to make it.
    fault = ""

    def is_enough(M: int) -> bool:
        nonlocal outcome, fault
        try:
            design = fit(M)
        except ValueError as refusal:
            # A file has only so many rows, and scikit-learn's PCA gives one a signal at most.
            if outcome is not None and not isinstance(outcome, ValueError):
                raise
            outcome = refusal
            return True
        if getattr(getattr(design, "certificate_", None), "interrupted", False):
            raise KeyboardInterrupt
        fault = judge(design)
        logger.info("%d rows: %s", M, fault or "enough")
        if not fault:
            outcome = design
        return not fault

    M = least_passing(is_enough, 1, N, first=_FIRST_ROWS)
    failure = f"{type(designer).__name__} does not reach {aim} even with"
    if M is None:
        raise InputError(f"{failure} all N = {N} rows: {fault}")
    if not isinstance(outcome, ValueError):
        return outcome
    if M == 1:
        raise outcome
    raise InputError(f"{failure} {M - 1} rows, and gives no more: {outcome}") from outcome


def _fit(estimator: Any, X: ArrayLike, y: ArrayLike | None, M: int) -> Any:
    return clone(estimator).set_params(n_components=M).fit(X, y)
