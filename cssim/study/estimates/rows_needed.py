"""The number of measurements at which a metric's curve meets a target."""

import math

import numpy as np

from cssim.core.validation import Array

#: A value this near to its target, relatively, meets it: 0.1 + 0.2 exceeds 0.3 only by rounding.
ROUNDING = 1e-9


def rows_needed(
    rows: Array, curve: Array, target: float, higher_is_better: bool
) -> tuple[float, float, float]:
    """Return the M from which on a curve meets a target, with an interval.

    Parameters
    ----------
    rows : ndarray of shape (k,)
        The values of M, ascending.
    curve : ndarray of shape (k, 3)
        The estimate at each, and the ends of its interval.
    target : float
    higher_is_better : bool

    Returns
    -------
    M : float
        Interpolated between the last M that fails and the next, and rounded up; NaN if the last
        one fails.
    low, high : float
        One more than the last M whose whole interval fails; and the first M from which on every
        whole interval passes, or infinity. They assume nothing between the values of M.
    """
    shortfall = target - curve if higher_is_better else curve - target
    meets = shortfall <= ROUNDING * abs(target)
    misses = shortfall > ROUNDING * abs(target)  # NaN neither meets nor misses.
    first = _after_last(~meets[:, 0])
    first_sure = _after_last(~(meets[:, 1] & meets[:, 2]))
    first_possible = _after_last(misses[:, 1] & misses[:, 2])
    if first == len(rows):
        M = math.nan
    elif first == 0:
        M = rows[0]
    else:
        around = slice(first - 1, first + 1)
        M = _crossing(rows[around], curve[around, 0], target, higher_is_better)
    low = rows[first_possible - 1] + 1 if first_possible else 1
    high = rows[first_sure] if first_sure < len(rows) else math.inf
    return float(M), float(low), float(high)


def _after_last(flags: Array) -> int:
    """Return the index after the last true flag, or 0 if there is none."""
    return int(np.flatnonzero(flags)[-1]) + 1 if flags.any() else 0


def _crossing(rows: Array, values: Array, target: float, higher_is_better: bool) -> int:
    """Return the first whole M at which a line between two points of a curve meets the target."""
    levels = np.array([*values, target])
    if not np.isfinite(levels).all():
        return rows[1]
    if not higher_is_better and levels.min() > 0:  # Errors fall geometrically with M.
        levels = np.log(levels)
    before, after, goal = levels
    M = math.ceil(rows[0] + (goal - before) / (after - before) * (rows[1] - rows[0]) - ROUNDING)
    return min(max(M, rows[0] + 1), rows[1])
